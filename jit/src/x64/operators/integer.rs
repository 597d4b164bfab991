//! Integer arithmetic. Every 32-bit result is written by a 32-bit instruction, which clears the upper half.

use crate::operator::{Access, BinaryOp, Sign, Trap, Type, Unary, UnaryOp};
use crate::x64;
use crate::x64::forms::{self, Alu};
use crate::x64::{Address, Assembler, Cc, Reg, Source, Width};

/// The instruction for `op`, if it is one of those that can work in memory and that set the flags by their result.
pub fn alu_for(op: BinaryOp) -> Option<Alu> {
    Some(match op {
        BinaryOp::Add => Alu::Add,
        BinaryOp::Sub => Alu::Sub,
        BinaryOp::And => Alu::And,
        BinaryOp::Or => Alu::Or,
        BinaryOp::Xor => Alu::Xor,
        _ => return None,
    })
}

/// Whether [`binary`](super::binary) ends with one of those. It has shorter ways for some operands.
pub fn leaves_flags_of_result(op: BinaryOp, result: Reg, left: Reg, right: Source) -> bool {
    let is_in_place = result == left || right == Source::Reg(result);
    alu_for(op).is_some()
        && (is_in_place || op != BinaryOp::Add)
        && !matches!((op, right), (BinaryOp::And, Source::Imm(0xff | 0xffff)) | (BinaryOp::Xor, Source::Imm(-1)))
}

pub(super) fn binary(asm: &mut Assembler, op: BinaryOp, ty: Type, result: Reg, left: Reg, right: Source) {
    // Two-address instructions overwrite their left operand, so let that be the one already in place.
    let swap = op.is_commutative() && !matches!(op, BinaryOp::MulHigh(_)) && right == Source::Reg(result);
    let (left, right) = if swap { (result, Source::Reg(left)) } else { (left, right) };
    match (op, right) {
        (BinaryOp::Add, Source::Imm(value)) if result != left => {
            asm.op(forms::LEA, ty, result, Address::at(left, value))
        }
        (BinaryOp::Add, Source::Reg(right)) if result != left => {
            asm.op(forms::LEA, ty, result, Address::indexed(left, right, 0, 0));
        }
        (BinaryOp::And, Source::Imm(0xff)) => asm.op(forms::MOVZX_8, Width::W32, result, left),
        (BinaryOp::And, Source::Imm(0xffff)) => asm.op(forms::MOVZX_16, Width::W32, result, left),
        (BinaryOp::Xor, Source::Imm(-1)) => {
            asm.mov(ty, result, left);
            asm.op1(forms::NOT, ty, result);
        }
        (BinaryOp::Mul, Source::Imm(value)) => {
            asm.op(forms::IMUL_IMM, ty, result, left);
            asm.imm32(value);
        }

        (BinaryOp::Sub, _) => {
            asm.mov(ty, result, left);
            asm.alu(Alu::Sub, ty, result, right);
        }
        _ if let Some(alu) = alu_for(op) => {
            let right = load_first(asm, ty, result, left, right);
            asm.alu(alu, ty, result, right);
        }
        (BinaryOp::Mul, _) => {
            let right = load_first(asm, ty, result, left, right);
            asm.op(forms::IMUL, ty, result, right);
        }
        (BinaryOp::MulHigh(Sign::Signed), _) => asm.op1(forms::IMUL_WIDE, ty, right),
        (BinaryOp::MulHigh(Sign::Unsigned), _) => asm.op1(forms::MUL_WIDE, ty, right),
        (BinaryOp::Div(sign) | BinaryOp::Rem(sign), _) => divide(asm, op, sign, ty, right.reg()),

        (_, Source::Imm(count)) => shift_by_constant(asm, op, ty, result, left, count as u32 % ty.bits()),
        (BinaryOp::Shl, _) => asm.op3(forms::SHLX, ty, result, right.reg(), left),
        (BinaryOp::Shr(Sign::Signed), _) => asm.op3(forms::SARX, ty, result, right.reg(), left),
        (BinaryOp::Shr(Sign::Unsigned), _) => asm.op3(forms::SHRX, ty, result, right.reg(), left),
        (BinaryOp::Rotl | BinaryOp::Rotr, _) => {
            asm.mov(ty, result, left);
            asm.op1(if op == BinaryOp::Rotl { forms::ROL_CL } else { forms::ROR_CL }, ty, result);
        }
        _ => unreachable!("{op:?} is not an integer operator"),
    }
}

/// For a commutative operator: puts one operand in `result` and returns the other.
///
/// If `result` is not `left`, a memory operand goes first, because `result` may be part of its address.
fn load_first(asm: &mut Assembler, ty: Type, result: Reg, left: Reg, right: Source) -> Source {
    let (first, second) = match right {
        Source::Mem(_) if result != left => (right, Source::Reg(left)),
        _ => (Source::Reg(left), right),
    };
    asm.mov(ty, result, first);
    second
}

fn shift_by_constant(asm: &mut Assembler, op: BinaryOp, ty: Type, result: Reg, left: Reg, count: u32) {
    let form = match op {
        BinaryOp::Shl => forms::SHL_IMM,
        BinaryOp::Shr(Sign::Signed) => forms::SAR_IMM,
        BinaryOp::Shr(Sign::Unsigned) => forms::SHR_IMM,
        _ => {
            asm.op(forms::RORX, ty, result, left);
            return asm.imm8((if op == BinaryOp::Rotr { count } else { ty.bits() - count } % ty.bits()) as u8);
        }
    };
    asm.mov(ty, result, left);
    asm.op1(form, ty, result);
    asm.imm8(count as u8);
}

/// Divides `rax`, leaving the quotient there and the remainder in `rdx`.
fn divide(asm: &mut Assembler, op: BinaryOp, sign: Sign, ty: Type, divisor: Reg) {
    asm.op(forms::TEST, ty, divisor, divisor);
    asm.trap_if(Cc::Equal, Trap::IntegerDivideByZero);
    if sign == Sign::Unsigned {
        x64!(asm ; xor edx, edx);
        return asm.op1(forms::DIV, ty, divisor);
    }
    // `idiv` faults on MIN / -1, where the quotient must trap differently and the remainder must be zero.
    let done = asm.new_label();
    asm.alu(Alu::Cmp, ty, divisor, Source::Imm(-1));
    asm.unless(Cc::NotEqual, |asm| {
        if op == BinaryOp::Div(sign) {
            asm.op1(forms::NEG, ty, Reg::RAX);
            asm.trap_if(Cc::Overflow, Trap::IntegerOverflow);
        } else {
            x64!(asm ; xor edx, edx);
        }
        asm.jump(done);
    });
    match Width::from(ty) {
        Width::W32 => x64!(asm ; cdq),
        _ => x64!(asm ; cqo),
    }
    asm.op1(forms::IDIV, ty, divisor);
    asm.bind(done);
}

pub(super) fn unary(asm: &mut Assembler, Unary { op, to, .. }: Unary, result: Reg, operand: Source, temp: Option<Reg>) {
    match op {
        UnaryOp::Abs => {
            let negated = temp.expect("it asked for one");
            asm.mov(to, negated, operand);
            asm.mov(to, result, operand);
            asm.op1(forms::NEG, to, negated);
            asm.op(forms::CMOVO.on(Cc::NoSign), to, result, negated);
        }
        UnaryOp::Clz => asm.op(forms::LZCNT, to, result, operand),
        UnaryOp::Ctz => asm.op(forms::TZCNT, to, result, operand),
        UnaryOp::Popcnt => asm.op(forms::POPCNT, to, result, operand),
        UnaryOp::SignExtend(bits) => asm.load(Access { ty: to, bytes: bits / 8, sign: Sign::Signed }, result, operand),
        UnaryOp::Low32 => asm.op(forms::MOV, Width::W32, result, operand),
        _ => unreachable!("{op:?} is not an integer operator"),
    }
}
