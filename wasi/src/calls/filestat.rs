//! Reading and changing a file's attributes, through a descriptor or a path.

use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, UNIX_EPOCH};

use bitflags::bitflags;
use cap_primitives::fs::{self as sandbox, FollowSymlinks, Metadata, MetadataExt, SystemTimeSpec};
use cap_primitives::time::SystemTime;
use rustix::fs::{Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use super::Call;
use super::clock::timespec;
use super::path::follow_symlinks;
use crate::abi::{FileType, Record, parse_flags, timestamp};
use crate::descriptor::Object;
use crate::errno::{Errno, Result};
use crate::rights::Rights;

impl Call<'_> {
    pub fn fd_filestat_get(&mut self, fd: u32, stat_out: u32) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let stat = if let Object::Stream(_) = descriptor.object {
            // Whatever file is behind a stream, the guest was not given that file.
            descriptor.require(Rights::FD_FILESTAT_GET)?;
            bare_filestat(descriptor.file_type())
        } else {
            filestat(&Metadata::from_file(descriptor.as_file(Rights::FD_FILESTAT_GET)?)?)
        };
        self.memory.write(stat_out, &stat.0)
    }

    pub fn path_filestat_get(&mut self, fd: u32, lookup: u32, path: u32, length: u32, stat_out: u32) -> Result {
        let (directory, path) = self.beneath(fd, Rights::PATH_FILESTAT_GET, path, length)?;
        let mut follow = follow_symlinks(lookup)?;
        // Such an ending asks for a directory, through a link if need be. cap-primitives drops it unless it follows.
        if matches!(path.as_os_str().as_bytes(), [.., b'/'] | [.., b'/', b'.']) {
            follow = FollowSymlinks::Yes;
        }
        let stat = filestat(&sandbox::stat(directory, path, follow)?);
        self.memory.write(stat_out, &stat.0)
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Result {
        Ok(rustix::fs::ftruncate(self.file(fd, Rights::FD_FILESTAT_SET_SIZE)?, size)?)
    }

    pub fn fd_filestat_set_times(&mut self, fd: u32, accessed: u64, modified: u64, flags: u32) -> Result {
        let [last_access, last_modification] = new_times(accessed, modified, flags)?.map(NewTime::for_descriptor);
        let handle = self.file(fd, Rights::FD_FILESTAT_SET_TIMES)?;
        Ok(rustix::fs::futimens(handle, &Timestamps { last_access, last_modification })?)
    }

    pub fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Result {
        let [accessed, modified] = new_times(accessed, modified, flags)?.map(NewTime::for_path);
        let (directory, path) = self.beneath(fd, Rights::PATH_FILESTAT_SET_TIMES, path, length)?;
        Ok(match follow_symlinks(lookup)? {
            FollowSymlinks::Yes => sandbox::set_times(directory, path, accessed, modified),
            FollowSymlinks::No => sandbox::set_times_nofollow(directory, path, accessed, modified),
        }?)
    }
}

fn bare_filestat(file_type: FileType) -> Record<64> {
    Record::zeroed().with(16, [file_type as u8])
}

fn filestat(metadata: &Metadata) -> Record<64> {
    bare_filestat(FileType::from_mode(metadata.mode()))
        .with(0, metadata.dev().to_le_bytes())
        .with(8, metadata.ino().to_le_bytes())
        .with(24, metadata.nlink().to_le_bytes())
        .with(32, metadata.size().to_le_bytes())
        .with(40, timestamp(metadata.atime(), metadata.atime_nsec()).to_le_bytes())
        .with(48, timestamp(metadata.mtime(), metadata.mtime_nsec()).to_le_bytes())
        .with(56, timestamp(metadata.ctime(), metadata.ctime_nsec()).to_le_bytes())
}

bitflags! {
    struct TimeFlags: u16 {
        const ACCESSED = 1 << 0;
        const ACCESSED_NOW = 1 << 1;
        const MODIFIED = 1 << 2;
        const MODIFIED_NOW = 1 << 3;
    }
}

enum NewTime {
    Unchanged,
    Now,
    At(u64),
}

/// What the guest wants as the times of last access and last modification.
fn new_times(accessed: u64, modified: u64, flags: u32) -> Result<[NewTime; 2]> {
    let flags: TimeFlags = parse_flags(flags)?;
    let choose = |time, given, now| match (flags.contains(given), flags.contains(now)) {
        (false, false) => Ok(NewTime::Unchanged),
        (false, true) => Ok(NewTime::Now),
        (true, false) => Ok(NewTime::At(time)),
        (true, true) => Err(Errno::Invalid),
    };
    Ok([
        choose(accessed, TimeFlags::ACCESSED, TimeFlags::ACCESSED_NOW)?,
        choose(modified, TimeFlags::MODIFIED, TimeFlags::MODIFIED_NOW)?,
    ])
}

impl NewTime {
    fn for_descriptor(self) -> Timespec {
        match self {
            Self::Unchanged => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            Self::Now => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
            Self::At(time) => timespec(time),
        }
    }

    fn for_path(self) -> Option<SystemTimeSpec> {
        match self {
            Self::Unchanged => None,
            Self::Now => Some(SystemTimeSpec::SymbolicNow),
            Self::At(time) => Some(SystemTime::from_std(UNIX_EPOCH + Duration::from_nanos(time)).into()),
        }
    }
}
