//! An open descriptor: what it refers to, and the checks that stand between a call and the host's handle.

use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsFd, BorrowedFd};

use crate::abi::{FdFlags, FileType};
use crate::calls::Listing;
use crate::errno::{Errno, Result};
use crate::rights::Rights;

pub(crate) struct Descriptor {
    pub object: Object,
    pub flags: FdFlags,
    pub rights: Rights,
    /// The most that a descriptor opened through this one may have.
    pub inheritable: Rights,
}

pub(crate) enum Object {
    Stream(Stream),
    File(File, FileType),
    Directory(Directory),
}

/// A standard stream. The guest can move bytes through it, but cannot seek, resize or really close it.
#[derive(Clone, Copy, Default)]
pub(crate) enum Stream {
    /// Is always at its end, and discards what is written.
    #[default]
    Null,
    /// Shared with the host and with other processes, so its flags must stay as they are.
    Host(BorrowedFd<'static>),
}

pub(crate) struct Directory {
    pub handle: File,
    /// The guest's name for it, if the host gave it.
    pub preopen_name: Option<OsString>,
    /// The entries that `fd_readdir` is going through.
    pub listing: Option<Listing>,
}

impl Descriptor {
    pub fn stream(stream: Stream, direction: Rights) -> Self {
        Self::new(Object::Stream(stream), Rights::STREAM | direction, Rights::empty())
    }

    pub fn file(handle: File, file_type: FileType, allowed: Rights) -> Self {
        let mut rights = Rights::FILE & allowed;
        // A guest's `isatty` looks for a character device that cannot seek.
        if file_type == FileType::CharacterDevice && handle.is_terminal() {
            rights -= Rights::FD_SEEK | Rights::FD_TELL;
        }
        Self::new(Object::File(handle, file_type), rights, Rights::empty())
    }

    pub fn directory(handle: File, preopen_name: Option<OsString>, allowed: Rights) -> Self {
        let directory = Directory { handle, preopen_name, listing: None };
        Self::new(Object::Directory(directory), Rights::DIRECTORY & allowed, allowed)
    }

    fn new(object: Object, rights: Rights, inheritable: Rights) -> Self {
        Self { object, flags: FdFlags::empty(), rights, inheritable }
    }

    pub fn file_type(&self) -> FileType {
        match &self.object {
            Object::Stream(Stream::Host(handle)) if handle.is_terminal() => FileType::CharacterDevice,
            Object::Stream(_) => FileType::Unknown,
            Object::File(_, file_type) => *file_type,
            Object::Directory(_) => FileType::Directory,
        }
    }

    /// Checks rights. Where POSIX has an error for the same mistake, that is the one reported.
    pub fn require(&self, needed: Rights) -> Result {
        self.rights.require(needed).map_err(|not_capable| {
            let missing = needed - self.rights;
            match self.object {
                Object::Directory(_) if missing.intersects(Rights::CONTENTS) => Errno::IsDirectory,
                Object::Stream(_) if missing.intersects(Rights::FD_SEEK | Rights::FD_TELL) => Errno::NotSeekable,
                _ if missing.intersects(Rights::FD_READ | Rights::FD_WRITE) => Errno::BadDescriptor,
                Object::Stream(_) if !Rights::STREAM.contains(missing) => Errno::Invalid,
                _ => not_capable,
            }
        })
    }

    /// The host's handle, if there is one, for a call that any kind of descriptor takes.
    pub fn host_fd(&self, needed: Rights) -> Result<Option<BorrowedFd<'_>>> {
        self.require(needed)?;
        Ok(match &self.object {
            Object::Stream(Stream::Null) => None,
            Object::Stream(Stream::Host(handle)) => Some(*handle),
            Object::File(handle, _) | Object::Directory(Directory { handle, .. }) => Some(handle.as_fd()),
        })
    }

    /// The host's handle, for a call that takes a file or directory.
    pub fn as_file(&self, needed: Rights) -> Result<&File> {
        self.require(needed)?;
        match &self.object {
            Object::File(handle, _) | Object::Directory(Directory { handle, .. }) => Ok(handle),
            Object::Stream(_) => Err(Errno::Invalid),
        }
    }

    /// The host's handle, for a call that resolves a path.
    pub fn as_directory(&self, needed: Rights) -> Result<&File> {
        let Object::Directory(directory) = &self.object else { return Err(Errno::NotDirectory) };
        self.require(needed)?;
        Ok(&directory.handle)
    }
}
