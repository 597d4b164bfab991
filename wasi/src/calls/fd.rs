//! Calls that manage a descriptor: its number, flags, rights and position, and its file's storage.

use std::num::NonZeroU64;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, Advice, FallocateFlags, SeekFrom};

use super::Call;
use crate::abi::{FdFlags, Record, parse_flags};
use crate::descriptor::{Descriptor, Directory, Object};
use crate::errno::{Errno, Result};
use crate::rights::Rights;

impl Call<'_> {
    pub fn fd_close(&mut self, fd: u32) -> Result {
        self.wasi.descriptors.remove(fd).map(drop)
    }

    pub fn fd_renumber(&mut self, from: u32, to: u32) -> Result {
        self.wasi.descriptors.renumber(from, to)
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, stat_out: u32) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let stat = Record::<24>::zeroed()
            .with(0, [descriptor.file_type() as u8])
            .with(2, descriptor.flags.bits().to_le_bytes())
            .with(8, descriptor.rights.bits().to_le_bytes())
            .with(16, descriptor.inheritable.bits().to_le_bytes());
        self.memory.write(stat_out, &stat.0)
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Result {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        descriptor.require(Rights::FD_FDSTAT_SET_FLAGS)?;
        // Linux fixes the synchronization flags when it opens a file.
        let fixed = descriptor.flags - FdFlags::APPEND - FdFlags::NONBLOCK;
        let flags = parse_flags::<FdFlags>(flags)? | fixed;
        if !(fixed | FdFlags::APPEND | FdFlags::NONBLOCK).contains(flags) {
            return Err(Errno::NotSupported);
        }
        // A stream only remembers its flags: setting them would change them for every process that shares it.
        if let Object::File(handle, _) = &descriptor.object {
            fs::fcntl_setfl(handle, flags.to_host())?;
        }
        descriptor.flags = flags;
        Ok(())
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: u32, rights: u64, inheritable: u64) -> Result {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        let (rights, inheritable) = (Rights::from_bits_retain(rights), Rights::from_bits_retain(inheritable));
        descriptor.rights.require(rights)?;
        descriptor.inheritable.require(inheritable)?;
        (descriptor.rights, descriptor.inheritable) = (rights, inheritable);
        Ok(())
    }

    pub fn fd_prestat_get(&mut self, fd: u32, stat_out: u32) -> Result {
        let name = preopen_name(self.wasi.descriptors.get(fd)?)?;
        // The tag at offset 0 stays zero, which says "directory".
        let stat = Record::<8>::zeroed().with(4, (name.len() as u32).to_le_bytes());
        self.memory.write(stat_out, &stat.0)
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buffer: u32, capacity: u32) -> Result {
        let name = preopen_name(self.wasi.descriptors.get(fd)?)?;
        if name.len() > capacity as usize {
            return Err(Errno::NameTooLong);
        }
        self.memory.write(buffer, name)
    }

    pub fn fd_seek(&mut self, fd: u32, offset: i64, whence: u32, position_out: u32) -> Result {
        let target = match (whence, offset) {
            (0, _) => SeekFrom::Start(offset.try_into().map_err(|_| Errno::Invalid)?),
            (1, 0) => return self.fd_tell(fd, position_out),
            (1, _) => SeekFrom::Current(offset),
            (2, _) => SeekFrom::End(offset),
            _ => return Err(Errno::Invalid),
        };
        let position = fs::seek(self.file(fd, Rights::FD_SEEK)?, target)?;
        self.memory.write_u64(position_out, position)
    }

    pub fn fd_tell(&mut self, fd: u32, position_out: u32) -> Result {
        // The right to seek implies the right to tell.
        let handle = self.file(fd, Rights::FD_SEEK).or_else(|_| self.file(fd, Rights::FD_TELL))?;
        let position = fs::tell(handle)?;
        self.memory.write_u64(position_out, position)
    }

    pub fn fd_advise(&mut self, fd: u32, offset: u64, length: u64, advice: u32) -> Result {
        let handle = self.file(fd, Rights::FD_ADVISE)?;
        let advice = match advice {
            0 => Advice::Normal,
            1 => Advice::Sequential,
            2 => Advice::Random,
            3 => Advice::WillNeed,
            4 => Advice::DontNeed,
            5 => Advice::NoReuse,
            _ => return Err(Errno::Invalid),
        };
        Ok(fs::fadvise(handle, offset, NonZeroU64::new(length), advice)?)
    }

    pub fn fd_allocate(&mut self, fd: u32, offset: u64, length: u64) -> Result {
        Ok(fs::fallocate(self.file(fd, Rights::FD_ALLOCATE)?, FallocateFlags::empty(), offset, length)?)
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Result {
        Ok(fs::fdatasync(self.file(fd, Rights::FD_DATASYNC)?)?)
    }

    pub fn fd_sync(&mut self, fd: u32) -> Result {
        Ok(fs::fsync(self.file(fd, Rights::FD_SYNC)?)?)
    }
}

/// Guests find their folders by asking about each descriptor from 3 up, until one is `BadDescriptor`.
fn preopen_name(descriptor: &Descriptor) -> Result<&[u8]> {
    match &descriptor.object {
        Object::Directory(Directory { preopen_name: Some(name), .. }) => Ok(name.as_bytes()),
        _ => Err(Errno::BadDescriptor),
    }
}
