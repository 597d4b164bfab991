//! Rights: which calls a descriptor allows.
//!
//! A descriptor starts with the rights that suit what it refers to, within what its folder lets it inherit, and can
//! only lose them. Of the rights that `path_open` is asked for, only reading and writing count: the common runtimes
//! ignore the others, so toolchains do not ask for them with care.

use bitflags::bitflags;

use crate::errno::{Errno, Result};

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct Rights: u64 {
        const FD_DATASYNC = 1 << 0;
        const FD_READ = 1 << 1;
        const FD_SEEK = 1 << 2;
        const FD_FDSTAT_SET_FLAGS = 1 << 3;
        const FD_SYNC = 1 << 4;
        const FD_TELL = 1 << 5;
        const FD_WRITE = 1 << 6;
        const FD_ADVISE = 1 << 7;
        const FD_ALLOCATE = 1 << 8;
        const PATH_CREATE_DIRECTORY = 1 << 9;
        const PATH_CREATE_FILE = 1 << 10;
        const PATH_LINK_SOURCE = 1 << 11;
        const PATH_LINK_TARGET = 1 << 12;
        const PATH_OPEN = 1 << 13;
        const FD_READDIR = 1 << 14;
        const PATH_READLINK = 1 << 15;
        const PATH_RENAME_SOURCE = 1 << 16;
        const PATH_RENAME_TARGET = 1 << 17;
        const PATH_FILESTAT_GET = 1 << 18;
        const PATH_FILESTAT_SET_SIZE = 1 << 19;
        const PATH_FILESTAT_SET_TIMES = 1 << 20;
        const FD_FILESTAT_GET = 1 << 21;
        const FD_FILESTAT_SET_SIZE = 1 << 22;
        const FD_FILESTAT_SET_TIMES = 1 << 23;
        const PATH_SYMLINK = 1 << 24;
        const PATH_REMOVE_DIRECTORY = 1 << 25;
        const PATH_UNLINK_FILE = 1 << 26;
        const POLL_FD_READWRITE = 1 << 27;
    }
}

impl Rights {
    /// What a standard stream allows besides its one direction.
    pub const STREAM: Self = Self::FD_FDSTAT_SET_FLAGS.union(Self::FD_FILESTAT_GET).union(Self::POLL_FD_READWRITE);

    /// The rights over a file's bytes, which mean nothing for a directory.
    pub const CONTENTS: Self = Self::FD_READ
        .union(Self::FD_WRITE)
        .union(Self::FD_SEEK)
        .union(Self::FD_TELL)
        .union(Self::FD_ADVISE)
        .union(Self::FD_ALLOCATE)
        .union(Self::FD_FILESTAT_SET_SIZE);

    pub const FILE: Self = Self::CONTENTS
        .union(Self::STREAM)
        .union(Self::FD_DATASYNC)
        .union(Self::FD_SYNC)
        .union(Self::FD_FILESTAT_SET_TIMES);

    pub const DIRECTORY: Self = Self::all().difference(Self::CONTENTS);

    pub fn require(self, needed: Self) -> Result {
        if self.contains(needed) { Ok(()) } else { Err(Errno::NotCapable) }
    }
}
