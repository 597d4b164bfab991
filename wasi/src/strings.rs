//! The arguments or the environment, kept in the form in which the guest receives them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::context::BuildError;
use crate::errno::{Errno, Result};
use crate::memory::GuestMemory;

/// Strings laid end to end, each followed by a NUL.
#[derive(Default)]
pub(crate) struct StringList {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl StringList {
    pub fn new(strings: impl IntoIterator<Item: AsRef<OsStr>>) -> std::result::Result<Self, BuildError> {
        let mut list = Self::default();
        for string in strings {
            let string = string.as_ref();
            if string.as_bytes().contains(&0) {
                return Err(BuildError::Nul(string.to_owned()));
            }
            list.starts.push(list.bytes.len());
            list.bytes.extend_from_slice(string.as_bytes());
            list.bytes.push(0);
        }
        Ok(list)
    }

    pub fn write_sizes(&self, memory: &mut GuestMemory, count_out: u32, size_out: u32) -> Result {
        memory.write_size(count_out, self.starts.len())?;
        memory.write_size(size_out, self.bytes.len())
    }

    /// Copies the strings to `buffer`, and the address of each to the array at `pointers`.
    pub fn write(&self, memory: &mut GuestMemory, pointers: u32, buffer: u32) -> Result {
        memory.write(buffer, &self.bytes)?;
        for (index, start) in self.starts.iter().enumerate() {
            let slot = u32::try_from(pointers as usize + index * size_of::<u32>()).map_err(|_| Errno::Fault)?;
            memory.write_size(slot, buffer as usize + start)?;
        }
        Ok(())
    }
}
