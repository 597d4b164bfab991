//! Float arithmetic.

use crate::abi::registers::FLOAT_SCRATCH;
use crate::operator::{BinaryOp, Condition, Type, Unary, UnaryOp};
use crate::x64::forms::{self, Form};
use crate::x64::{Assembler, Cc, Reg, Source};

/// The immediate of a rounding instruction. All have the bit that keeps it from signalling an inexact result.
#[derive(Clone, Copy)]
pub(super) enum Rounding {
    Nearest = 8,
    Floor,
    Ceil,
    Trunc,
}

/// The immediate of an instruction that compares floats into a mask.
pub(super) fn predicate(condition: Condition) -> u8 {
    use Condition::*;
    // A predicate's negation differs from it in this bit.
    const NEGATED: u8 = 4;
    let plain = |condition| match condition {
        FEq => Some(0),
        FLt => Some(1),
        FLe => Some(2),
        FUnordered => Some(3),
        FNotApart => Some(8),
        FNotGe => Some(9),
        FNotGt => Some(10),
        _ => None,
    };
    plain(condition).or_else(|| Some(plain(condition.negated())? | NEGATED)).expect("the condition compares floats")
}

/// `result = operand op mask`.
fn mask(asm: &mut Assembler, form: Form, result: Reg, operand: Reg, mask: u64) {
    let mask = asm.constant(mask);
    asm.op3(form, Type::F32, result, operand, mask);
}

pub(super) fn binary(asm: &mut Assembler, op: BinaryOp, ty: Type, result: Reg, left: Reg, right: Source) {
    match op {
        BinaryOp::FAdd => asm.op3(forms::VADD, ty, result, left, right),
        BinaryOp::FSub => asm.op3(forms::VSUB, ty, result, left, right),
        BinaryOp::FMul => asm.op3(forms::VMUL, ty, result, left, right),
        BinaryOp::FDiv => asm.op3(forms::VDIV, ty, result, left, right),
        BinaryOp::FMin => min_or_max(asm, (forms::VMIN, forms::VOR), ty, result, left, right.reg()),
        BinaryOp::FMax => min_or_max(asm, (forms::VMAX, forms::VAND), ty, result, left, right.reg()),
        BinaryOp::Copysign => {
            mask(asm, forms::VAND, FLOAT_SCRATCH, right.reg(), ty.sign_bit());
            mask(asm, forms::VAND, result, left, ty.sign_bit() - 1);
            asm.op3(forms::VOR, ty, result, result, FLOAT_SCRATCH);
        }
        _ => unreachable!("{op:?} is not a float operator"),
    }
}

/// The instructions return their second operand for a NaN or two zeros. WebAssembly wants the NaN, and -0 below +0.
fn min_or_max(asm: &mut Assembler, (ordered, equal): (Form, Form), ty: Type, result: Reg, left: Reg, right: Reg) {
    let done = asm.new_label();
    asm.op(forms::VUCOMI, ty, left, right);
    asm.unless(Cc::NotEqual, |asm| {
        asm.unless(Cc::Parity, |asm| {
            asm.op3(equal, ty, result, left, right);
            asm.jump(done);
        });
        asm.op3(forms::VADD, ty, result, left, right);
        asm.jump(done);
    });
    asm.op3(ordered, ty, result, left, right);
    asm.bind(done);
}

/// The operand also supplies the unused upper lanes, so the result does not wait for its register's old value.
pub(super) fn unary(asm: &mut Assembler, Unary { op, from, .. }: Unary, result: Reg, operand: Reg) {
    let mut round = |mode: Rounding| {
        asm.op3(forms::VROUND, from, result, operand, operand);
        asm.imm8(mode as u8);
    };
    match op {
        UnaryOp::Nearest => round(Rounding::Nearest),
        UnaryOp::Floor => round(Rounding::Floor),
        UnaryOp::Ceil => round(Rounding::Ceil),
        UnaryOp::Trunc => round(Rounding::Trunc),
        UnaryOp::Abs => mask(asm, forms::VAND, result, operand, from.sign_bit() - 1),
        UnaryOp::Neg => mask(asm, forms::VXOR, result, operand, from.sign_bit()),
        UnaryOp::Sqrt => asm.op3(forms::VSQRT, from, result, operand, operand),
        UnaryOp::Resize => asm.op3(forms::VRESIZE, from, result, operand, operand),
        _ => unreachable!("{op:?} is not a float operator"),
    }
}
