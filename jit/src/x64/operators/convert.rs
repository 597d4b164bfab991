//! Conversions between integers and floats. AVX2 has only the signed ones, and they report failure as `MIN`.

use crate::abi::registers::FLOAT_SCRATCH;
use crate::operator::{Sign, Trap, Type, Unary, UnaryOp};
use crate::x64::forms::{self, Alu};
use crate::x64::{Assembler, Cc, Label, Reg, Source, Width};

pub(super) fn needs_temp(Unary { op, from, to }: Unary) -> bool {
    match op {
        UnaryOp::Convert(Sign::Unsigned) => from == Type::I64,
        UnaryOp::Truncate(Sign::Unsigned) | UnaryOp::Saturate(Sign::Unsigned) => to == Type::I32,
        _ => false,
    }
}

pub(super) fn between_classes(asm: &mut Assembler, unary: Unary, result: Reg, operand: Reg, temp: Option<Reg>) {
    let Unary { op, from, to } = unary;
    match op {
        UnaryOp::Reinterpret if to.is_float() => asm.op(forms::VMOV_FROM_INT, to, result, operand),
        UnaryOp::Reinterpret => asm.op(forms::VMOV_TO_INT, to, operand, result),
        UnaryOp::Convert(Sign::Signed) => signed_to_float(asm, from.into(), to, result, operand),
        UnaryOp::Convert(Sign::Unsigned) => match temp {
            None => signed_to_float(asm, Width::W64, to, result, operand),
            Some(temp) => u64_to_float(asm, to, result, operand, temp),
        },
        UnaryOp::Truncate(sign) | UnaryOp::Saturate(sign) => {
            let done = asm.new_label();
            truncate_in_range(asm, unary, result, operand, temp, done);
            if op == UnaryOp::Truncate(sign) {
                trap_out_of_range(asm, unary, sign, operand);
            } else {
                clamp(asm, unary, sign, result, operand);
            }
            asm.bind(done);
        }
        _ => unreachable!("{op:?} is not a conversion"),
    }
}

fn signed_to_float(asm: &mut Assembler, from: Width, to: Type, result: Reg, operand: Reg) {
    // The upper lanes come from a second operand. A fresh zero keeps the result from waiting on older work.
    asm.mov_bits(FLOAT_SCRATCH, 0);
    asm.op3(
        if to == Type::F32 { forms::VINT_TO_F32 } else { forms::VINT_TO_F64 },
        from,
        result,
        FLOAT_SCRATCH,
        operand,
    );
}

/// From 2^63 up, converts half and doubles it. The bit shifted out is kept, so that it rounds only once.
fn u64_to_float(asm: &mut Assembler, to: Type, result: Reg, operand: Reg, temp: Reg) {
    signed_to_float(asm, Width::W64, to, result, operand);
    asm.op(forms::TEST, Width::W64, operand, operand);
    asm.unless(Cc::NoSign, |asm| {
        asm.mov(Type::I64, temp, operand);
        asm.op1(forms::SHR_IMM, Width::W64, temp);
        asm.imm8(1);
        asm.unless(Cc::AboveOrEqual, |asm| asm.alu(Alu::Or, Width::W64, temp, Source::Imm(1)));
        signed_to_float(asm, Width::W64, to, result, temp);
        asm.op3(forms::VADD, to, result, result, result);
    });
}

/// Converts, and jumps to `done` if that plainly worked. Otherwise the operand is NaN, out of range or signed `MIN`.
fn truncate_in_range(asm: &mut Assembler, unary: Unary, result: Reg, operand: Reg, temp: Option<Reg>, done: Label) {
    let Unary { op, from, to } = unary;
    let convert = if from == Type::F32 { forms::VF32_TO_INT } else { forms::VF64_TO_INT };
    if matches!(op, UnaryOp::Truncate(Sign::Signed) | UnaryOp::Saturate(Sign::Signed)) {
        asm.op(convert, to, result, operand);
        asm.alu(Alu::Cmp, to, result, Source::Imm(1));
        return asm.jump_if(Cc::NoOverflow, done);
    }
    asm.op(convert, Width::W64, result, operand);
    if let Some(temp) = temp {
        asm.op(forms::MOV, Width::W32, temp, result);
        asm.alu(Alu::Cmp, Width::W64, temp, result);
        return asm.jump_if(Cc::Equal, done);
    }
    asm.op(forms::TEST, Width::W64, result, result);
    asm.jump_if(Cc::NoSign, done);
    let top_bit = asm.constant(from.float_bits(2f64.powi(63)));
    asm.op3(forms::VSUB, from, FLOAT_SCRATCH, operand, top_bit);
    asm.op(convert, Width::W64, result, FLOAT_SCRATCH);
    asm.op1(forms::BTC_IMM, Width::W64, result);
    asm.imm8(63);
    asm.jump_if(Cc::AboveOrEqual, done);
}

fn compare_with(asm: &mut Assembler, ty: Type, operand: Reg, value: f64) {
    let constant = asm.constant(ty.float_bits(value));
    asm.op(forms::VUCOMI, ty, operand, constant);
}

fn trap_out_of_range(asm: &mut Assembler, Unary { from, to, .. }: Unary, sign: Sign, operand: Reg) {
    compare_with(asm, from, operand, 0.0);
    asm.trap_if(Cc::Parity, Trap::InvalidConversionToInteger);
    if sign == Sign::Unsigned {
        return asm.trap(Trap::IntegerOverflow);
    }
    asm.trap_if(Cc::Above, Trap::IntegerOverflow);
    let min = -(2f64.powi(to.bits() as i32 - 1));
    // Only an f64 has values between i32::MIN - 1 and i32::MIN.
    let lowest = if (from, to) == (Type::F64, Type::I32) { (min - 1.0).next_up() } else { min };
    compare_with(asm, from, operand, lowest);
    asm.trap_if(Cc::Below, Trap::IntegerOverflow);
}

fn clamp(asm: &mut Assembler, Unary { from, to, .. }: Unary, sign: Sign, result: Reg, operand: Reg) {
    let max = if sign == Sign::Signed { to.mask() >> 1 } else { to.mask() };
    compare_with(asm, from, operand, 0.0);
    asm.mov_bits(result, 0);
    asm.unless(Cc::Parity, |asm| {
        asm.mov_bits(result, max);
        asm.unless(Cc::Above, |asm| asm.mov_bits(result, !max & to.mask()));
    });
}
