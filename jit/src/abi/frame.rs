//! Stack frames, as offsets from the frame pointer.
//!
//! ```text
//!          interpreted             compiled
//!   +16 …  the caller's transfer area
//!   + 8    return address
//!     0    the caller's frame pointer
//!   - 8    profile                 spill slots
//!   -16    saved step              …
//!   -24 …  locals, operand stack   …
//!          saved registers         …
//!    rsp   transfer area for calls
//! ```
//!
//! Everything from offset 0 upward is the same in both tiers, so one kind of frame can replace the other in place.

use super::WORD;
use super::registers::CALLEE_SAVED;
use crate::x64::Reg;

/// The caller's frame pointer; zero in the outermost guest frame.
pub const CALLER_FRAME: i32 = 0;
/// The address at which the caller goes on.
pub const RETURN_ADDRESS: i32 = WORD;

/// This word of the caller's transfer area.
pub fn incoming(word: u32) -> i32 {
    2 * WORD + WORD * word as i32
}

/// This spill slot of a compiled frame. A vector also takes those with the next lower numbers.
pub fn spill_slot(slot: u32) -> i32 {
    -WORD * (slot as i32 + 1)
}

/// The frame of an interpreted function.
pub mod interpreted {
    use super::{CalleeSaved, WORD};
    use crate::operator::Type;

    /// The address of the function's profile.
    pub const PROFILE: i32 = -WORD;
    /// The step that is making a call.
    pub const SAVED_STEP: i32 = -2 * WORD;

    /// Where one function's frame has the rest.
    #[derive(Clone, Copy, Debug)]
    pub struct Layout {
        pub variables: u32,
        /// Every variable has room for one of these: a vector if the function has any, and otherwise a word.
        pub widest: Type,
        /// A function that catches must put back the callee-saved registers, which the unwound frames have changed.
        pub saves_registers: bool,
        pub transfer_words: u32,
    }

    impl Layout {
        /// A local, or past the locals a position on the operand stack.
        pub fn variable(self, index: u32) -> i32 {
            SAVED_STEP - WORD * (self.widest.words() * (index + 1)) as i32
        }

        /// The start of the variables and of their image. One is spare, so that locals can be zeroed in pairs.
        pub fn lowest_variable(self) -> i32 {
            self.variable(self.variables)
        }

        /// Where the [`CalleeSaved`] registers are, if it saves them.
        pub fn saved_registers(self) -> Option<i32> {
            self.saves_registers.then(|| self.lowest_variable() - size_of::<CalleeSaved>() as i32)
        }

        /// The bytes below the frame pointer.
        pub fn size(self) -> i32 {
            WORD * self.transfer_words as i32 - self.saved_registers().unwrap_or(self.lowest_variable())
        }
    }
}

/// The frame of the stub that calls into another instance or the host.
pub mod foreign {
    use super::WORD;

    /// The calling instance's context.
    pub const CALLER_CONTEXT: i32 = -WORD;
    /// The function being called.
    pub const CALLEE: i32 = -2 * WORD;
}

/// The callee-saved registers, in order.
pub type CalleeSaved = [u64; CALLEE_SAVED.count()];

/// The offset of each register in a [`CalleeSaved`] that is at `start`.
pub fn callee_saved_at(start: i32) -> impl Iterator<Item = (Reg, i32)> {
    CALLEE_SAVED.iter().zip((start..).step_by(WORD as usize))
}

/// The registers as a stub saves them for Rust. A general one fills only the low half of its place.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(8))]
pub struct SavedRegisters([u128; Reg::COUNT]);

impl SavedRegisters {
    pub fn offset(reg: Reg) -> i32 {
        (size_of::<u128>() * reg.index()) as i32
    }

    pub fn get(&self, reg: Reg) -> u128 {
        self.0[reg.index()]
    }

    pub fn set(&mut self, reg: Reg, bits: u128) {
        self.0[reg.index()] = bits;
    }
}

/// The profile: an array of counters that the interpreter bumps.
pub mod profile {
    /// Calls and loop iterations left until the interpreter next asks whether to compile. Signed.
    pub const COUNTDOWN: usize = 0;
    /// The address of the function's cell, so that a frame can be named.
    pub const CELL: usize = 1;
    /// The number of calls.
    pub const ENTRIES: usize = 2;
    /// The first of one counter for each edge of the body.
    pub const EDGES: usize = 3;

    /// How many different callees an indirect call site remembers.
    pub const TRACKED_CALLEES: usize = 4;
    /// A site is a (cell, count) pair for each tracked callee, then the count of all others.
    pub const CALL_SITE_WORDS: usize = 2 * TRACKED_CALLEES + 1;

    /// The first word of call site `site` in a body with `edges` edges.
    pub fn call_site(edges: usize, site: usize) -> usize {
        EDGES + edges + site * CALL_SITE_WORDS
    }

    /// The first of the two words of select `site`, which count a false and a true condition.
    pub fn select_site(edges: usize, call_sites: usize, site: usize) -> usize {
        call_site(edges, call_sites) + 2 * site
    }
}
