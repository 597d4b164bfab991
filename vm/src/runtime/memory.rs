//! A linear memory.

use std::ptr::NonNull;

use skerry_jit::abi::context::Extent;
use skerry_jit::abi::{HEAP_RESERVATION, MAX_MEMORY64_SIZE, MEMORY64_RESERVATION, PAGE_SHIFT};

use super::os::Mapping;
use crate::types::Limits;
use crate::{Error, MemoryType, Result};

const HUGE_PAGE: usize = 2 << 20;
/// Below this size, clearing whole huge pages costs more than they save.
const HUGE_PAGES_FROM: usize = 4 * HUGE_PAGE;

pub struct LinearMemory {
    ty: MemoryType,
    mapping: Mapping,
    /// Whether the mapping covers every address that code can form. If not, it fits the size and moves to grow.
    guarded: bool,
    /// Where code reads the base and size. It lives as long as the store.
    extent: NonNull<Extent>,
}

impl LinearMemory {
    /// # Safety
    /// `extent` must stay valid, and be written by nothing else, for as long as the memory lives.
    pub unsafe fn new(ty: MemoryType, guarded: bool, extent: NonNull<Extent>) -> Result<Self> {
        if !ty.limits.allows(ty.minimum(), max_pages(ty)) {
            let limit = ty.maximum().unwrap_or(u64::MAX).min(max_pages(ty));
            return Err(Error::msg(format!("a memory cannot start with {} pages: the limit is {limit}", ty.minimum())));
        }
        let reservation = if ty.is_64() { MEMORY64_RESERVATION } else { HEAP_RESERVATION };
        let size = (ty.minimum() as usize) << PAGE_SHIFT;
        // The kernel aligns a whole number of huge pages to one. A mapping cannot be empty.
        let (reserved, open) =
            if guarded { (reservation.next_multiple_of(HUGE_PAGE), size) } else { (size.max(1), size.max(1)) };
        let mapping = Mapping::reserve(reserved).and_then(|mapping| mapping.open(0..open).map(|()| mapping));
        let mapping = mapping.map_err(|error| Error::msg(format!("cannot reserve a memory: {error}")))?;
        let mut memory = Self { ty, mapping, guarded, extent };
        memory.publish(0, size);
        Ok(memory)
    }

    fn publish(&mut self, old_size: usize, size: usize) {
        if (old_size + 1..=size).contains(&HUGE_PAGES_FROM) {
            self.mapping.prefer_huge_pages();
        }
        // SAFETY: the extent is ours to write.
        unsafe { self.extent.write(Extent { base: self.mapping.start(), length: size }) };
    }

    pub fn extent(&self) -> NonNull<Extent> {
        self.extent
    }

    fn size(&self) -> usize {
        // SAFETY: the extent outlives the memory.
        unsafe { self.extent.read() }.length
    }

    pub fn pages(&self) -> u64 {
        (self.size() >> PAGE_SHIFT) as u64
    }

    /// Its type, with the present size as the minimum.
    pub fn current_type(&self) -> MemoryType {
        MemoryType { limits: Limits { min: self.pages(), ..self.ty.limits } }
    }

    /// Whether an access to `address` faults in order to trap.
    pub fn is_guarding(&self, address: usize) -> bool {
        self.guarded && self.mapping.contains(address)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: that many bytes are open, and guest code cannot run while the store is borrowed.
        unsafe { std::slice::from_raw_parts(self.mapping.start(), self.size()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.start(), self.size()) }
    }

    /// Adds `extra` pages and returns the old number, unless the limit or the system forbids it.
    pub fn grow(&mut self, extra: u64) -> Option<u64> {
        let (old_pages, old_size) = (self.pages(), self.size());
        let pages = old_pages.checked_add(extra).filter(|&pages| self.ty.limits.allows(pages, max_pages(self.ty)))?;
        let size = (pages as usize) << PAGE_SHIFT;
        if extra > 0 {
            if self.guarded { self.mapping.open(old_size..size) } else { self.mapping.enlarge(size) }.ok()?;
            self.publish(old_size, size);
        }
        Some(old_pages)
    }
}

fn max_pages(ty: MemoryType) -> u64 {
    (if ty.is_64() { MAX_MEMORY64_SIZE } else { 1 << u32::BITS }) >> PAGE_SHIFT
}

/// The `length` positions from `start`, if they all lie below `limit`.
pub fn checked_range(start: u64, length: u64, limit: usize) -> Option<std::ops::Range<usize>> {
    let end = start.checked_add(length).filter(|&end| end <= limit as u64)?;
    Some(start as usize..end as usize)
}

/// Copies `length` items between two lists, or nothing if either range is out of bounds.
pub fn checked_copy<T: Copy>(to: &mut [T], to_start: u64, from: &[T], from_start: u64, length: u64) -> Option<()> {
    let (target, source) = (checked_range(to_start, length, to.len())?, checked_range(from_start, length, from.len())?);
    to[target].copy_from_slice(&from[source]);
    Some(())
}
