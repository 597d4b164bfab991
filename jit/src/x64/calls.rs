//! The sequences around a call that both tiers share.

use super::forms::{self, Alu};
use super::{Address, Assembler, Cc, Reg, Source, Width};
use crate::abi::context::{Context, FuncRef, FunctionCell};
use crate::abi::registers::{CALLEE, CALLEE_CELL, CONTEXT, STACK};
use crate::abi::{PROBE_INTERVAL, WORD};
use crate::x64;

/// Starts a frame with nothing in it.
pub fn push_frame(asm: &mut Assembler) {
    x64!(asm ; push rbp ; mov rbp, rsp);
}

/// Grows a new frame by more than [`PROBE_INTERVAL`] bytes, touching the stack on the way. Destroys `size`.
pub fn allocate_probed(asm: &mut Assembler, size: Reg) {
    let (probe, interval) = (asm.here(), Source::Imm(PROBE_INTERVAL));
    asm.alu(Alu::Sub, Width::W64, STACK, interval);
    asm.op(forms::TEST, Width::W32, size, Address::at(STACK, 0));
    asm.alu(Alu::Sub, Width::W64, size, interval);
    asm.alu(Alu::Cmp, Width::W64, size, interval);
    asm.jump_if(Cc::Above, probe);
    asm.alu(Alu::Sub, Width::W64, STACK, size);
}

/// Calls the function of the cell in [`CALLEE_CELL`].
pub fn call_cell(asm: &mut Assembler) {
    asm.op1(forms::CALL, Width::W64, Address::at(CALLEE_CELL, FunctionCell::ENTRY));
}

/// Calls the reference in [`CALLEE`], by way of the foreign stub unless it belongs to the running instance.
pub fn call_reference(asm: &mut Assembler) {
    asm.load_word(CALLEE_CELL, Address::at(CALLEE, FuncRef::CELL));
    asm.alu(Alu::Cmp, Width::W64, CONTEXT, Address::at(CALLEE, FuncRef::CONTEXT));
    asm.op(forms::CMOVO.on(Cc::NotEqual), Width::W64, CALLEE_CELL, Address::at(CONTEXT, Context::FOREIGN_CELL));
    call_cell(asm);
}

/// Calls the builtin whose number is in [`CALLEE`].
pub fn call_builtin(asm: &mut Assembler) {
    asm.op1(forms::CALL, Width::W64, Address::at(CONTEXT, Context::CALL_BUILTIN));
}

/// Leaves the frame, pops a known number of arguments and returns.
pub fn return_popping(asm: &mut Assembler, words: u32) {
    match words {
        0 => x64!(asm ; leave ; ret),
        // Validation allows 1,000 parameters, which fits.
        _ => x64!(asm ; leave ; ret (words as i32 * WORD) as i16),
    }
}

/// Leaves the frame, pops as many arguments as `rcx` says and returns.
pub fn return_popping_rcx(asm: &mut Assembler) {
    x64!(asm ; leave ; pop rdx ; lea rsp, [rsp + rcx * 8] ; push rdx ; ret);
}
