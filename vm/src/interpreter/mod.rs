//! The first tier: a register-style interpreter that profiles as it runs.
//!
//! A function is translated at its first call into a stream of [`Step`]s. Each is the address of its handler followed
//! by operands, and each handler ends by jumping to the next. Handlers are generated machine code, so they share the
//! stack, the calling convention and the traps of compiled code.

mod counters;
mod operands;
mod step;
mod stream;
mod translate;

pub use counters::Counters;
use skerry_jit::abi::frame::interpreted;
use skerry_jit::bytecode::{self, BlockIndex, EdgeIndex};
use skerry_jit::ids::IdVec;
pub use step::{Action, Addressing, Callee, Direction, Input, Output, Step, Zeroing};

use crate::Result;
use crate::module::{Function, ModuleData};

/// A function as the interpreter runs it. Positions in the stream are byte offsets.
pub struct Translation {
    stream: Box<[u32]>,
    pub counters: Counters,
    /// The position of each step that can trap or call, with its offset in the module.
    origins: Box<[(u32, u32)]>,
    block_starts: IdVec<BlockIndex, u32>,
    /// The loop headers, in order.
    loops: Box<[BlockIndex]>,
    /// In order.
    catches: Box<[Catch]>,
    pub frame: interpreted::Layout,
}

/// Where an exception from one call goes.
#[derive(Clone, Copy)]
pub struct Catch {
    /// The call's offset in the module.
    call: u32,
    pub edge: EdgeIndex,
    pub target: BlockIndex,
    /// Where the target expects the exception.
    pub slot: i32,
}

impl Translation {
    pub fn new(module: &ModuleData, function: &Function) -> Result<Translation> {
        let body = bytecode::decode(&module.info, function.index, &function.code, function.offset, None);
        translate::translate(module, function.index, &body)
    }

    /// The address of the first step.
    pub fn start(&self) -> usize {
        self.stream.as_ptr().expose_provenance()
    }

    /// The address of the first step of `block`.
    pub fn start_of(&self, block: BlockIndex) -> usize {
        self.start() + self.block_starts[block] as usize
    }

    /// The address of the handler of the step at `address`.
    pub fn handler_at(&self, address: usize) -> usize {
        let word = (address - self.start()) / size_of::<u32>();
        self.stream[word] as usize | (self.stream[word + 1] as usize) << 32
    }

    /// The loop whose first step is at `address`. Of several that start together, any describes the same state.
    pub fn loop_at(&self, address: usize) -> BlockIndex {
        self.loops[self.loops.partition_point(|&header| self.start_of(header) < address)]
    }

    /// The address of the step that makes the call at `offset` in the module. Steps that find its callee come first.
    pub fn call_at(&self, offset: u32) -> usize {
        self.start() + self.origins[self.origins.partition_point(|&(_, origin)| origin <= offset) - 1].0 as usize
    }

    /// What the step at `address` does with an exception from its call, if it catches.
    pub fn catch_at(&self, address: usize) -> Option<Catch> {
        Some(self.catches[self.catches.binary_search_by_key(&self.origin_of(address), |catch| catch.call).ok()?])
    }

    /// The offset in the module of the step at `address`.
    pub fn origin_of(&self, address: usize) -> u32 {
        bytecode::origin_at(&self.origins, address - self.start())
    }
}
