//! What the compiler hands to the runtime.

use std::fmt::Write;

use crate::allocate::Location;
use crate::bytecode::{Variable, origin_at};
use crate::graph::{Resume, Surprise, VectorId};
use crate::ids::IdVec;
use crate::machine::Constant;
use crate::origins::Origins;
use crate::x64::{self, Reg};

/// A compiled function. It starts at its first byte, and offsets count from there.
#[derive(Debug, Default)]
pub struct Code {
    /// It must be placed at a multiple of [`Assembled::ALIGNMENT`](x64::Assembled::ALIGNMENT).
    pub bytes: Vec<u8>,
    /// How many of those are instructions. Constants and jump tables follow.
    pub instruction_bytes: usize,
    /// The offsets of 64-bit words to which the code's address must be added.
    pub absolutes: Vec<u32>,
    pub calls: Vec<DirectCall>,
    /// Where each run of instructions starts, with its origin. Sorted.
    pub(super) origins: Vec<(u32, u32)>,
    pub(super) activations: Origins,
    /// Sorted by offset.
    pub exits: Vec<SideExit>,
    /// The offset after each call that catches, and where an exception lands in its place. Sorted.
    pub(crate) landings: Vec<(u32, u32)>,
    /// The bytes between the frame pointer and the stack pointer.
    pub frame_size: i32,
    pub(super) vectors: IdVec<VectorId, u128>,
}

/// A call whose target the runtime fills in, and changes whenever the callee gets new code.
#[derive(Clone, Copy, Debug)]
pub struct DirectCall {
    /// The offset after the call. The four bytes before it are the distance from there to the target.
    pub end: u32,
    pub callee: u32,
}

/// How to turn a compiled frame into interpreted ones. An exit's only code is a call to the shared stub.
#[derive(Debug)]
pub struct SideExit {
    /// The offset after that call.
    pub end: u32,
    /// A planned exit has none.
    pub surprise: Option<Surprise>,
    /// The innermost first, then the callers that it was inlined into.
    pub frames: Box<[ExitFrame]>,
    /// Where the caller's value of each callee-saved register is.
    pub preserved: Box<[(Reg, Location)]>,
}

/// One of the frames that a [`SideExit`] makes.
#[derive(Debug)]
pub struct ExitFrame {
    pub function: u32,
    pub resume: Resume,
    pub variables: Box<[(Variable, Location)]>,
}

impl Code {
    /// The function and the offset in the module of each activation at the instruction at `offset`, innermost first.
    pub fn frames_at(&self, offset: u32) -> impl Iterator<Item = (u32, u32)> {
        self.activations.frames(origin_at(&self.origins, offset as usize))
    }

    /// Where an exception from the call that ends at `offset` lands, if that catches.
    pub fn landing_after(&self, offset: u32) -> Option<u32> {
        Some(self.landings[self.landings.binary_search_by_key(&offset, |&(end, _)| end).ok()?].1)
    }

    /// The bits of a constant that one of its exits names.
    pub fn bits_of(&self, constant: Constant) -> u128 {
        match constant {
            Constant::Bits(bits) => bits.into(),
            Constant::Vector(id) => self.vectors[id],
        }
    }

    pub fn inlined_calls(&self) -> usize {
        self.activations.inlined_calls()
    }

    /// The assembly, with each instruction's offset in the module beside it.
    pub fn describe(&self) -> String {
        x64::disassemble(&self.bytes[..self.instruction_bytes]).iter().fold(
            String::new(),
            |mut text, (offset, line)| {
                let (_, origin) = self.frames_at(*offset).next().expect("some function is running");
                _ = writeln!(text, "{origin:#9x}  {offset:5x}  {line}");
                text
            },
        )
    }
}
