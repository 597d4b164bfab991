//! The bit-manipulation instructions that do the work of several operators. Only the optimizer asks for them.

use crate::operator::Type;
use crate::x64::forms::{self, Alu};
use crate::x64::{Assembler, Reg, Source, Width};

/// What to do with the lowest bit that is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LowestBit {
    Clear,
    Isolate,
}

pub fn lowest_bit(asm: &mut Assembler, action: LowestBit, ty: Type, result: Reg, operand: Source) {
    asm.op_into_extra(if action == LowestBit::Clear { forms::BLSR } else { forms::BLSI }, ty, result, operand);
}

/// Keeps the low `count` bits. Given a `temp`, it takes the count modulo the width.
pub fn low_bits(asm: &mut Assembler, ty: Type, result: Reg, (operand, count): (Source, Reg), temp: Option<Reg>) {
    if let Some(temp) = temp {
        asm.mov(Type::I32, temp, count);
        asm.alu(Alu::And, Width::W32, temp, Source::Imm(ty.bits() as i32 - 1));
    }
    asm.op3(forms::BZHI, ty, result, temp.unwrap_or(count), operand);
}
