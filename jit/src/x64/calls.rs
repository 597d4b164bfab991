//! The sequences around a call that both tiers share.

use super::forms::{self, Alu};
use super::{Address, Assembler, Cc, Reg, Source, Width};
use crate::abi::context::{Context, FuncRef, FunctionCell};
use crate::abi::registers::{CALLEE, CALLEE_CELL, CONTEXT, STACK};
use crate::abi::{PROBE_INTERVAL, WORD, frame};
use crate::operator::Type;
use crate::x64;

/// How control goes to a callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    Call,
    /// For a tail call, once the frame has been left.
    Jump,
}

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
pub fn call_cell(asm: &mut Assembler, transfer: Transfer) {
    asm.op1(
        if transfer == Transfer::Call { forms::CALL } else { forms::JMP },
        Width::W64,
        Address::at(CALLEE_CELL, FunctionCell::ENTRY),
    );
}

/// Calls the reference in [`CALLEE`], by way of the foreign stub unless it belongs to the running instance.
pub fn call_reference(asm: &mut Assembler, transfer: Transfer) {
    asm.load_word(CALLEE_CELL, Address::at(CALLEE, FuncRef::CELL));
    asm.alu(Alu::Cmp, Width::W64, CONTEXT, Address::at(CALLEE, FuncRef::CONTEXT));
    asm.op(forms::CMOVO.on(Cc::NotEqual), Width::W64, CALLEE_CELL, Address::at(CONTEXT, Context::FOREIGN_CELL));
    call_cell(asm, transfer);
}

/// Calls the builtin whose number is in [`CALLEE`].
pub fn call_builtin(asm: &mut Assembler) {
    asm.op1(forms::CALL, Width::W64, Address::at(CONTEXT, Context::CALL_BUILTIN));
}

/// Leaves the frame, pops a known number of words and returns.
pub fn return_popping(asm: &mut Assembler, words: u32) {
    match words {
        0 => x64!(asm ; leave ; ret),
        // Validation allows 1,000 parameters of two words, which fits.
        _ => x64!(asm ; leave ; ret (words as i32 * WORD) as i16),
    }
}

/// Leaves the frame, pops as many words as `rcx` says and returns.
pub fn return_popping_rcx(asm: &mut Assembler) {
    x64!(asm ; leave ; pop rdx ; lea rsp, [rsp + rcx * 8] ; push rdx ; ret);
}

/// Leaves the frame for a tail call, whose `new` bytes of arguments at the stack pointer replace the function's `old`.
///
/// Both end at the same address, where the results will go. No argument, callee or callee-saved register changes.
pub fn leave_with_arguments(asm: &mut Assembler, old: Source, new: Source) {
    // Every general register is taken, so two are set aside in vector registers that hold no argument.
    x64!(asm ; vmovq xmm13, rax ; vmovq xmm14, rbx);
    asm.mov(Type::I32, Reg::RAX, new);
    asm.mov(Type::I32, Reg::RBX, old);
    let word = WORD;
    x64!(asm
        ; lea rbx, [rbp + rbx + frame::incoming(0)]
        ; push QWORD [rbp + frame::RETURN_ADDRESS]
        ; mov rbp, [rbp + frame::CALLER_FRAME]
        // The two places may overlap, so the highest word goes first.
        ; copy:
        ; sub rbx, word
        ; vmovq xmm12, QWORD [rsp + rax]
        ; vmovq QWORD [rbx], xmm12
        ; sub eax, word
        ; jns BYTE <copy
        ; mov rsp, rbx
        ; vmovq rax, xmm13
        ; vmovq rbx, xmm14
    );
}

/// Leaves the frame for a tail call whose arguments are in place.
pub fn leave(asm: &mut Assembler) {
    x64!(asm ; leave);
}
