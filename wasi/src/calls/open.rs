//! `path_open`: the one call that makes a descriptor.

use bitflags::bitflags;
use cap_primitives::fs::{self as sandbox, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::Call;
use super::path::follow_symlinks;
use crate::abi::{FdFlags, FileType, parse_flags};
use crate::descriptor::Descriptor;
use crate::errno::{Errno, Result};
use crate::rights::Rights;

bitflags! {
    #[derive(Clone, Copy)]
    struct OpenFlags: u16 {
        const CREATE = 1 << 0;
        const DIRECTORY = 1 << 1;
        const EXCLUSIVE = 1 << 2;
        const TRUNCATE = 1 << 3;
    }
}

impl OpenFlags {
    fn rights_needed(self) -> Rights {
        let mut needed = Rights::PATH_OPEN;
        needed.set(Rights::PATH_CREATE_FILE, self.contains(Self::CREATE));
        needed.set(Rights::PATH_FILESTAT_SET_SIZE, self.contains(Self::TRUNCATE));
        needed
    }

    fn to_host(self) -> OFlags {
        // A terminal that the guest opens must not become the host's own.
        let mut host = OFlags::NOCTTY;
        host.set(OFlags::CREATE, self.contains(Self::CREATE));
        host.set(OFlags::DIRECTORY, self.contains(Self::DIRECTORY));
        host.set(OFlags::EXCL, self.contains(Self::EXCLUSIVE));
        host.set(OFlags::TRUNC, self.contains(Self::TRUNCATE));
        host
    }
}

impl Call<'_> {
    pub fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        open_flags: u32,
        rights: u64,
        _inheritable: u64,
        fd_flags: u32,
        fd_out: u32,
    ) -> Result {
        let open_flags: OpenFlags = parse_flags(open_flags)?;
        let fd_flags: FdFlags = parse_flags(fd_flags)?;
        // Kernels before 6.4 would create a regular file and then fail.
        if open_flags.contains(OpenFlags::CREATE | OpenFlags::DIRECTORY) {
            return Err(Errno::Invalid);
        }
        self.memory.check_array(fd_out, 1, size_of::<u32>())?;
        let (directory, path) = self.beneath(fd, open_flags.rights_needed(), path, length)?;

        let asked = Rights::from_bits_truncate(rights);
        let inheritable = self.wasi.descriptors.get(fd)?.inheritable;
        inheritable.require(asked & (Rights::FD_READ | Rights::FD_WRITE))?;
        let writes = asked.contains(Rights::FD_WRITE);
        let reads = asked.contains(Rights::FD_READ) || !writes;

        let mut options = OpenOptions::new();
        // As custom flags, these escape Rust's rule, which POSIX lacks, that only a writer may create a file.
        options.read(reads).write(writes).custom_flags((open_flags.to_host() | fd_flags.to_host()).bits() as i32);
        options._cap_fs_ext_follow(follow_symlinks(lookup)?);
        let handle = sandbox::open(directory, path, &options)?;

        let mut descriptor = match FileType::from_mode(rustix::fs::fstat(&handle)?.st_mode) {
            FileType::Directory => Descriptor::directory(handle, None, inheritable),
            file_type => {
                let mut withheld = Rights::empty();
                withheld.set(Rights::FD_READ, !reads);
                withheld.set(Rights::FD_WRITE, !writes);
                Descriptor::file(handle, file_type, inheritable - withheld)
            }
        };
        descriptor.flags = fd_flags;
        let opened = self.wasi.descriptors.insert(descriptor);
        self.memory.write_size(fd_out, opened)
    }
}
