//! Executable memory: one arena for the process, handed out in chunks.
//!
//! With all code in one range, any two pieces can call each other directly, and the fault handler can tell guest
//! code by its address without taking a lock.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::os::CodeViews;

/// Below 2 GiB, the reach of a direct call.
const ARENA_SIZE: usize = 1 << 30;
const CHUNK_SIZE: usize = 16 << 10;
/// Chunks grow with their owner up to this size, so that a large program's code stays together.
const LARGE_CHUNK_SIZE: usize = 1 << 20;

struct Arena {
    views: CodeViews,
    /// The start and end of each free run, as offsets.
    free: Mutex<BTreeMap<usize, usize>>,
}

static ARENA: OnceLock<Arena> = OnceLock::new();

/// Maps the arena, unless that has been done.
pub fn initialize() -> io::Result<()> {
    static MAPPING: Mutex<()> = Mutex::new(());
    let _only_one = MAPPING.lock();
    if ARENA.get().is_none() {
        let views = CodeViews::map(ARENA_SIZE)?;
        ARENA.get_or_init(|| Arena { views, free: Mutex::new(BTreeMap::from([(0, ARENA_SIZE)])) });
    }
    Ok(())
}

/// Whether `address` is in generated code. This is safe to call from a signal handler.
pub fn is_generated(address: usize) -> bool {
    ARENA.get().is_some_and(|arena| address.wrapping_sub(arena.views.executable) < ARENA_SIZE)
}

fn arena() -> &'static Arena {
    ARENA.get().expect("making an engine maps the arena")
}

impl Arena {
    fn take(&self, size: usize) -> Option<Range<usize>> {
        let mut free = self.free.lock();
        let (&start, &end) = free.iter().find(|&(start, end)| end - start >= size)?;
        free.remove(&start);
        if start + size < end {
            free.insert(start + size, end);
        }
        Some(start..start + size)
    }

    fn give_back(&self, chunk: Range<usize>) {
        let mut free = self.free.lock();
        let end = free.remove(&chunk.end).unwrap_or(chunk.end);
        let before = free.range(..chunk.start).next_back().filter(|&(_, &end)| end == chunk.start);
        let start = before.map_or(chunk.start, |(&start, _)| start);
        free.insert(start, end);
    }
}

/// The arena is full.
#[derive(Debug, thiserror::Error)]
#[error("out of memory for generated code")]
pub struct OutOfCodeMemory;

/// The chunks of one owner. Dropping it frees them, so the owner must outlive every use of its code.
#[derive(Default)]
pub struct CodeSpace {
    chunks: Vec<Range<usize>>,
    /// What is left of the last chunk.
    unused: Range<usize>,
}

impl CodeSpace {
    /// Reserves `size` bytes, lets `write` fill them knowing their address, and returns that address.
    pub fn add(
        &mut self,
        size: usize,
        alignment: usize,
        write: impl FnOnce(&mut [u8], usize),
    ) -> Result<usize, OutOfCodeMemory> {
        let mut start = self.unused.start.next_multiple_of(alignment);
        if start + size > self.unused.end {
            let so_far: usize = self.chunks.iter().map(Range::len).sum();
            let wanted = size.max(so_far.min(LARGE_CHUNK_SIZE)).next_multiple_of(CHUNK_SIZE);
            self.unused = arena().take(wanted).ok_or(OutOfCodeMemory)?;
            self.chunks.push(self.unused.clone());
            start = self.unused.start;
        }
        self.unused.start = start + size;
        let views = &arena().views;
        // SAFETY: the bytes are in a chunk of ours, and nothing else knows of them yet.
        write(
            unsafe { std::slice::from_raw_parts_mut((views.writable + start) as *mut u8, size) },
            views.executable + start,
        );
        Ok(views.executable + start)
    }

    /// Adds code that needs no relocation.
    pub fn add_bytes(&mut self, code: &[u8], alignment: usize) -> Result<usize, OutOfCodeMemory> {
        self.add(code.len(), alignment, |bytes, _| bytes.copy_from_slice(code))
    }

    pub fn contains(&self, address: usize) -> bool {
        let offset = address.wrapping_sub(arena().views.executable);
        self.chunks.iter().any(|chunk| chunk.contains(&offset))
    }

    /// Points the patchable call that ends at `call_end` to `target`, while other threads may be running it.
    pub fn redirect_call(&mut self, call_end: usize, target: usize) {
        assert!(self.contains(call_end - 1));
        let views = &arena().views;
        let field = call_end - size_of::<u32>() - views.executable + views.writable;
        let shift = field % size_of::<u64>() * 8;
        // SAFETY: the word is aligned and in a chunk of ours, and `&mut self` makes this its only writer.
        let word = unsafe { AtomicU64::from_ptr((field & !7) as *mut u64) };
        let distance = u64::from(target.wrapping_sub(call_end) as u32);
        let others = word.load(Ordering::Relaxed) & !(u64::from(u32::MAX) << shift);
        word.store(others | distance << shift, Ordering::Release);
    }
}

impl Drop for CodeSpace {
    fn drop(&mut self) {
        for chunk in self.chunks.drain(..) {
            // SAFETY: the chunk came from the arena, and the owner of its code is going away.
            unsafe { arena().views.discard(chunk.clone()) };
            arena().give_back(chunk);
        }
    }
}
