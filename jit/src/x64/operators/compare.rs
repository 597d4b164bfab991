//! Comparisons, and what consumes their flags.

use crate::abi::registers::FLOAT_SCRATCH;
use crate::operator::{Condition, Sign, Type};
use crate::x64::forms::{self, Alu};
use crate::x64::{Address, Assembler, Cc, Class, Reg, Source, Width};

/// Compares, and returns the test of the flags that holds when `condition` does.
///
/// At most one operand is in memory. For floats that is the right one, and there are no immediates.
pub fn compare(asm: &mut Assembler, condition: Condition, ty: Type, left: Source, right: Source) -> Cc {
    if ty.is_float() {
        return compare_floats(asm, condition, ty, left.reg(), right);
    }
    match (left, right) {
        (Source::Reg(left), Source::Imm(0)) => asm.op(forms::TEST, ty, left, left),
        _ => asm.alu(Alu::Cmp, ty, left, right),
    }
    integer_cc(condition)
}

/// The test of the flags that holds when `condition` does, after a comparison of integers.
pub fn integer_cc(condition: Condition) -> Cc {
    match condition {
        Condition::Eq => Cc::Equal,
        Condition::Ne => Cc::NotEqual,
        Condition::Lt(Sign::Signed) => Cc::Less,
        Condition::Le(Sign::Signed) => Cc::LessOrEqual,
        Condition::Gt(Sign::Signed) => Cc::Greater,
        Condition::Ge(Sign::Signed) => Cc::GreaterOrEqual,
        Condition::Lt(Sign::Unsigned) => Cc::Below,
        Condition::Le(Sign::Unsigned) => Cc::BelowOrEqual,
        Condition::Gt(Sign::Unsigned) => Cc::Above,
        Condition::Ge(Sign::Unsigned) => Cc::AboveOrEqual,
        _ => unreachable!("{condition:?} does not compare integers"),
    }
}

/// A NaN sets the flags as both "below" and "equal" do, so only the "above" tests can be used as they are.
fn compare_floats(asm: &mut Assembler, condition: Condition, ty: Type, left: Reg, right: Source) -> Cc {
    let cc = match condition {
        Condition::FGt => Cc::Above,
        Condition::FGe => Cc::AboveOrEqual,
        Condition::FNotGt => Cc::BelowOrEqual,
        Condition::FNotGe => Cc::Below,
        Condition::FApart => Cc::NotEqual,
        Condition::FNotApart => Cc::Equal,
        Condition::FOrdered => Cc::NoParity,
        Condition::FUnordered => Cc::Parity,
        Condition::FEq | Condition::FNe => {
            // The mask of an equality test is itself a NaN when it holds, which gives one flag in place of two.
            compare_into_mask(asm, Condition::FEq, ty, left, right);
            asm.op(forms::VUCOMI, ty, FLOAT_SCRATCH, FLOAT_SCRATCH);
            return if condition == Condition::FEq { Cc::Parity } else { Cc::NoParity };
        }
        _ => {
            let first = if let Source::Reg(right) = right { right } else { FLOAT_SCRATCH };
            asm.mov(ty, first, right);
            return compare_floats(asm, condition.swapped(), ty, first, left.into());
        }
    };
    asm.op(forms::VUCOMI, ty, left, right);
    cc
}

/// `result = cc ? 1 : 0`.
pub fn set_if(asm: &mut Assembler, cc: Cc, result: Reg) {
    asm.op1(forms::SETO.on(cc), Width::W32, result);
    asm.op(forms::MOVZX_8, Width::W32, result, result);
}

/// `result = cc ? x + step : x`, for a `step` of 1 or -1. Without a `temp`, `cc` must be the carry or its absence.
pub fn add_if(asm: &mut Assembler, cc: Cc, ty: Type, result: Reg, (x, step): (Reg, i32), temp: Option<Reg>) {
    if let Some(stepped) = temp {
        asm.op(forms::LEA, ty, stepped, Address::at(x, step));
        return select(asm, cc, ty, result, stepped.into(), x.into());
    }
    // Stepping on no carry is stepping always, and stepping back on a carry.
    let on_carry = cc == Cc::Below;
    asm.mov(ty, result, x);
    asm.alu(
        if on_carry == (step > 0) { Alu::Adc } else { Alu::Sbb },
        ty,
        result,
        Source::Imm(if on_carry { 0 } else { -1 }),
    );
}

/// `result = first < second ? first : second` for floats, or the same with `>`.
pub fn bound(asm: &mut Assembler, condition: Condition, ty: Type, result: Reg, first: Reg, second: Source) {
    asm.op3(if condition == Condition::FLt { forms::VMIN } else { forms::VMAX }, ty, result, first, second);
}

/// `result = left condition right ? if_true : if_false`, all of them floats of one type.
pub fn blend(
    asm: &mut Assembler,
    condition: Condition,
    ty: Type,
    result: Reg,
    (left, right): (Reg, Source),
    [if_true, if_false]: [Reg; 2],
) {
    compare_into_mask(asm, condition, ty, left, right);
    asm.op3(forms::VBLENDV, ty, result, if_false, if_true);
    asm.imm8(FLOAT_SCRATCH.number() << 4);
}

/// Sets all the bits of the scratch register's first lane if `condition` holds, and otherwise clears them.
fn compare_into_mask(asm: &mut Assembler, condition: Condition, ty: Type, left: Reg, right: Source) {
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
    let predicate = plain(condition).or_else(|| Some(plain(condition.negated())? | NEGATED));
    asm.op3(forms::VCMP, ty, FLOAT_SCRATCH, left, right);
    asm.imm8(predicate.expect("the condition compares floats"));
}

/// `result = cc ? if_true : if_false`. An operand in memory may or may not be read, and is not addressed by `result`.
pub fn select(asm: &mut Assembler, cc: Cc, ty: Type, result: Reg, if_true: Source, if_false: Source) {
    let (cc, chosen, otherwise) =
        if if_true == Source::Reg(result) { (cc.negated(), if_false, if_true) } else { (cc, if_true, if_false) };
    asm.mov(ty, result, otherwise);
    if result.class() == Class::Float {
        asm.unless(cc.negated(), |asm| asm.mov(ty, result, chosen));
    } else {
        asm.op(forms::CMOVO.on(cc), ty, result, chosen);
    }
}
