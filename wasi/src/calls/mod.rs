//! The WASI calls, grouped by what they work on. Each is a method of [`Call`] with the guest's raw parameters.
//!
//! A parameter whose name ends in `_out` is the address at which the guest wants a result.

#![expect(clippy::too_many_arguments, reason = "WASI fixes the signatures")]

mod clock;
mod fd;
mod filestat;
mod open;
mod path;
mod poll;
mod process;
mod readdir;
mod socket;
mod transfer;

use std::fs::File;
use std::path::Path;

pub(crate) use readdir::Listing;

use crate::context::WasiCtx;
use crate::errno::Result;
use crate::memory::GuestMemory;
use crate::rights::Rights;

/// What one call from the guest works with.
pub(crate) struct Call<'a> {
    pub wasi: &'a mut WasiCtx,
    pub memory: GuestMemory<'a>,
}

impl Call<'_> {
    fn file(&self, fd: u32, needed: Rights) -> Result<&File> {
        self.wasi.descriptors.get(fd)?.as_file(needed)
    }

    /// A guest's path and the directory that it must stay beneath. Only cap-primitives may resolve the pair.
    fn beneath(&self, fd: u32, needed: Rights, path: u32, length: u32) -> Result<(&File, &Path)> {
        Ok((self.wasi.descriptors.get(fd)?.as_directory(needed)?, self.memory.path(path, length)?))
    }
}
