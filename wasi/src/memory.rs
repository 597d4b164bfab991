//! Bounds-checked access to the guest's memory. An address outside it is `Errno::Fault`.
//!
//! Nothing here copies a buffer or allocates: system calls read and write the guest's bytes in place.

use std::ffi::OsStr;
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use smallvec::SmallVec;

use crate::abi::Record;
use crate::errno::{Errno, Result};

/// One transfer uses at most this many non-empty buffers. More make it a short transfer, which WASI allows.
const MAX_BUFFERS: usize = 32;

/// Linux's limit on a path, checked here because a path is copied on its way to the kernel.
const MAX_PATH_BYTES: u32 = 4095;

const IOVEC_SIZE: usize = 8;

/// The buffers of one transfer, which always fit on the stack.
type Buffers<T> = SmallVec<T, MAX_BUFFERS>;

pub(crate) struct GuestMemory<'a>(pub &'a mut [u8]);

impl GuestMemory<'_> {
    /// Where an array of `count` elements of `size` bytes lies.
    fn locate(&self, address: u32, count: u32, size: usize) -> Result<Range<usize>> {
        let start = address as usize;
        let end = start + count as usize * size;
        if end <= self.0.len() { Ok(start..end) } else { Err(Errno::Fault) }
    }

    /// Checks an array ahead of a step that cannot be undone.
    pub fn check_array(&self, address: u32, count: u32, size: usize) -> Result {
        self.locate(address, count, size).map(drop)
    }

    pub fn bytes_mut(&mut self, address: u32, length: u32) -> Result<&mut [u8]> {
        let range = self.locate(address, length, 1)?;
        Ok(&mut self.0[range])
    }

    pub fn path(&self, address: u32, length: u32) -> Result<&Path> {
        let range = self.locate(address, length, 1)?;
        if length > MAX_PATH_BYTES {
            return Err(Errno::NameTooLong);
        }
        Ok(OsStr::from_bytes(&self.0[range]).as_ref())
    }

    pub fn read<const SIZE: usize>(&self, address: u32) -> Result<Record<SIZE>> {
        let range = self.locate(address, 1, SIZE)?;
        let mut record = Record::zeroed();
        record.0.copy_from_slice(&self.0[range]);
        Ok(record)
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result {
        let range = self.locate(address, 1, bytes.len())?;
        self.0[range].copy_from_slice(bytes);
        Ok(())
    }

    /// Writes as much of `bytes` as `capacity` allows, and says how much that was.
    pub fn write_truncated(&mut self, address: u32, capacity: u32, bytes: &[u8]) -> Result<usize> {
        let buffer = self.bytes_mut(address, capacity)?;
        let length = bytes.len().min(buffer.len());
        buffer[..length].copy_from_slice(&bytes[..length]);
        Ok(length)
    }

    pub fn write_size(&mut self, address: u32, size: usize) -> Result {
        let size = u32::try_from(size).map_err(|_| Errno::Overflow)?;
        self.write(address, &size.to_le_bytes())
    }

    pub fn write_u64(&mut self, address: u32, value: u64) -> Result {
        self.write(address, &value.to_le_bytes())
    }

    /// Where the first non-empty buffers of an iovec array lie.
    fn iovecs(&self, address: u32, count: u32) -> Result<impl Iterator<Item = Result<Range<usize>>>> {
        let (iovecs, _) = self.0[self.locate(address, count, IOVEC_SIZE)?].as_chunks::<IOVEC_SIZE>();
        Ok(iovecs
            .iter()
            .map(|&bytes| Record(bytes))
            .map(|iovec| (u32::from_le_bytes(iovec.field(0)), u32::from_le_bytes(iovec.field(4))))
            .filter(|&(_, length)| length != 0)
            .take(MAX_BUFFERS)
            .map(|(start, length)| self.locate(start, length, 1)))
    }

    /// The buffers that a write takes its bytes from.
    pub fn gather(&self, iovecs: u32, count: u32) -> Result<Buffers<IoSlice<'_>>> {
        self.iovecs(iovecs, count)?.map(|range| Ok(IoSlice::new(&self.0[range?]))).collect()
    }

    /// The buffers that a read fills. The list ends before the first that overlaps an earlier one.
    pub fn scatter(&mut self, iovecs: u32, count: u32) -> Result<Buffers<IoSliceMut<'_>>> {
        let mut ranges = Buffers::<(usize, Range<usize>)>::new();
        for (position, range) in self.iovecs(iovecs, count)?.enumerate() {
            let range = range?;
            if ranges.iter().any(|(_, earlier)| earlier.start < range.end && range.start < earlier.end) {
                break;
            }
            ranges.push((position, range));
        }

        // Splitting buffers off the end of memory, highest first, shows the borrow checker that they are disjoint.
        ranges.sort_unstable_by_key(|(_, range)| range.start);
        let mut buffers: Buffers<_> = ranges.iter().map(|_| IoSliceMut::new(&mut [])).collect();
        let mut rest = &mut *self.0;
        for (position, range) in ranges.iter().rev() {
            let (below, buffer) = rest[..range.end].split_at_mut(range.start);
            buffers[*position] = IoSliceMut::new(buffer);
            rest = below;
        }
        Ok(buffers)
    }
}
