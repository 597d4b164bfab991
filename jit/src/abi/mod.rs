//! The machine model that both tiers and the runtime agree on.
//!
//! Register roles, frame layouts and structure offsets are defined here and nowhere else.

pub mod context;
pub mod convention;
pub mod exception;
pub mod frame;
pub mod registers;

/// The size of a stack slot, a table element and a profile counter.
pub const WORD: i32 = 8;

/// The size of a WebAssembly page, as a shift.
pub const PAGE_SHIFT: u32 = 16;

/// The address space behind an unchecked memory: any 32-bit address plus any 32-bit offset plus the widest access.
pub const HEAP_RESERVATION: usize = (8 << 30) + (64 << 10);

/// The most that a 64-bit memory can hold. Code checks an index against this, and guard pages do the rest.
pub const MAX_MEMORY64_SIZE: u64 = 64 << 30;

/// How far past an index that has passed that check another may be, and need no check of its own.
pub const MEMORY64_SLACK: u64 = u32::MAX as u64;

/// The address space behind a 64-bit memory: any index that passes, plus that slack, an offset and the widest access.
pub const MEMORY64_RESERVATION: usize = MAX_MEMORY64_SIZE as usize + HEAP_RESERVATION;

/// The inaccessible bytes below the guest stack.
pub const STACK_GUARD: usize = 1 << 20;

/// A frame larger than this touches the stack at this interval, so that it cannot step over the guard.
pub const PROBE_INTERVAL: i32 = STACK_GUARD as i32 / 2;
