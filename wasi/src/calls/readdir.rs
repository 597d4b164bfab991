//! Listing a directory.
//!
//! Cookie 0 takes a snapshot, and any other cookie is an index into it. A guest that deletes entries as it goes thus
//! misses none, and cookies stay small enough for the 32-bit `telldir` of C guests, which the kernel's would not.

use std::fs::File;

use rustix::fs::{RawDir, SeekFrom, seek};

use super::Call;
use crate::abi::{FileType, Record};
use crate::descriptor::Object;
use crate::errno::{Errno, Result};
use crate::rights::Rights;

const KERNEL_BUFFER_BYTES: usize = 32 << 10;

/// A directory's entries, laid out as the guest reads them.
#[derive(Default)]
pub(crate) struct Listing {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Listing {
    fn read(directory: &File) -> Result<Self> {
        seek(directory, SeekFrom::Start(0))?;
        let mut buffer = Box::new_uninit_slice(KERNEL_BUFFER_BYTES);
        let mut entries = RawDir::new(directory, &mut buffer);
        let mut listing = Self::default();
        while let Some(entry) = entries.next().transpose()? {
            listing.push(entry.file_name().to_bytes(), entry.ino(), entry.file_type().into());
        }
        Ok(listing)
    }

    fn push(&mut self, name: &[u8], inode: u64, file_type: FileType) {
        self.starts.push(self.bytes.len());
        let next_cookie = self.starts.len() as u64;
        let header = Record::<24>::zeroed()
            .with(0, next_cookie.to_le_bytes())
            .with(8, inode.to_le_bytes())
            .with(16, (name.len() as u32).to_le_bytes())
            .with(20, [file_type as u8]);
        self.bytes.extend_from_slice(&header.0);
        self.bytes.extend_from_slice(name);
    }

    fn starting_at(&self, cookie: u64) -> &[u8] {
        self.starts.get(cookie as usize).map_or(&[], |&start| &self.bytes[start..])
    }
}

impl Call<'_> {
    /// Fills the whole buffer, even if that cuts an entry: a buffer with room left tells the guest that it has all.
    pub fn fd_readdir(&mut self, fd: u32, buffer: u32, capacity: u32, cookie: u64, size_out: u32) -> Result {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        let Object::Directory(directory) = &mut descriptor.object else { return Err(Errno::NotDirectory) };
        descriptor.rights.require(Rights::FD_READDIR)?;
        let listing = match &mut directory.listing {
            Some(listing) if cookie != 0 => listing,
            outdated => outdated.insert(Listing::read(&directory.handle)?),
        };
        let size = self.memory.write_truncated(buffer, capacity, listing.starting_at(cookie))?;
        self.memory.write_size(size_out, size)
    }
}
