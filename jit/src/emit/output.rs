//! What the compiler hands to the runtime.

use std::fmt::Write;

use crate::allocate::Location;
use crate::bytecode::{BlockIndex, EdgeIndex, Variable, origin_at};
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
    /// Where each run of instructions starts, with the offset in the module that it stands for. Sorted.
    pub origins: Vec<(u32, u32)>,
    /// Sorted by offset.
    pub exits: Vec<SideExit>,
}

/// A call whose target the runtime fills in, and changes whenever the callee gets new code.
#[derive(Clone, Copy, Debug)]
pub struct DirectCall {
    /// The offset after the call. The four bytes before it are the distance from there to the target.
    pub end: u32,
    pub callee: u32,
}

/// How to turn a compiled frame into an interpreted one. An exit's only code is a call to the shared stub.
#[derive(Debug)]
pub struct SideExit {
    /// The offset after that call.
    pub end: u32,
    /// Where the interpreter goes on.
    pub block: BlockIndex,
    /// The edge that the profile said was never taken, unless the exit is a planned one.
    pub surprise: Option<EdgeIndex>,
    pub variables: Box<[(Variable, Location)]>,
    /// Where the caller's value of each callee-saved register is.
    pub preserved: Box<[(Reg, Location)]>,
}

impl Code {
    /// The offset in the module that the instruction at `offset` stands for.
    pub fn origin_of(&self, offset: u32) -> u32 {
        origin_at(&self.origins, offset as usize)
    }

    /// The assembly, with each instruction's offset in the module beside it.
    pub fn describe(&self) -> String {
        x64::disassemble(&self.bytes[..self.instruction_bytes]).iter().fold(
            String::new(),
            |mut text, (offset, line)| {
                _ = writeln!(text, "{:#9x}  {offset:5x}  {line}", self.origin_of(*offset));
                text
            },
        )
    }
}
