//! Division by a constant, as multiplication by its reciprocal (Granlund and Montgomery, 1994).

use super::Simplifier;
use crate::graph::{NodeId, Op};
use crate::operator::BinaryOp::{Add, And, Div, Mul, MulHigh, Rem, Shr, Sub};
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::{Sign, Type, Unary};

/// `x / c` → a multiplication and shifts, and `x % c` → `x - x / c * c`.
///
/// Dividing by 0 and by -1 can trap, so those stay.
pub fn divide_by_constant(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let Op::Divide(op @ (Div(sign) | Rem(sign))) = s.graph.op(node) else { return None };
    let ([_, x, divisor], ty) = (s.graph.operands(node), s.graph.ty(node));
    let bits = s.graph.constant(divisor).filter(|&bits| bits != 0 && (sign == Unsigned || bits != ty.mask()))?;
    let is_negative = sign == Signed && ty.signed(bits) < 0;
    let magnitude = if is_negative { ty.signed(bits).unsigned_abs() } else { bits };
    let sign = if s.graph.facts[x].min >= 0 { Unsigned } else { sign };
    if op == Rem(Unsigned) && bits.is_power_of_two() {
        return Some(s.binary_with(And, x, bits - 1));
    }
    let quotient = match sign {
        _ if magnitude == 1 => x,
        Unsigned => unsigned_quotient(s, x, magnitude),
        Signed => signed_quotient(s, x, magnitude),
    };
    Some(match op {
        Rem(_) => {
            let multiple = s.binary_with(Mul, quotient, magnitude);
            s.binary(Sub, x, multiple)
        }
        _ if is_negative => {
            let zero = s.constant(ty, 0);
            s.binary(Sub, zero, quotient)
        }
        _ => quotient,
    })
}

/// A multiplier and the least shift with `x * multiplier >> (width + shift) == x / divisor` for `x` up to 2^`precision`.
///
/// The multiplier is the reciprocal rounded up, and its error times `x` must stay below one unit of the result.
/// It has at most one bit more than the precision.
fn reciprocal(divisor: u64, width: u32, precision: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let rounded_up = |shift: u32| (u128::MAX >> (128 - width - shift)) / divisor + 1;
    let error = |shift: u32| {
        rounded_up(shift).wrapping_mul(divisor).wrapping_sub(1u128.checked_shl(width + shift).unwrap_or(0))
    };
    let shift = (0..=width)
        .find(|&shift| error(shift) < 1 << (width + shift - precision))
        .expect("the divisor's own width is enough");
    (rounded_up(shift), shift)
}

/// `x * multiplier >> (width + shift)` for a multiplier that fits the width. It is read as unsigned.
fn scaled_product(s: &mut Simplifier, sign: Sign, x: NodeId, multiplier: u64, shift: u32) -> NodeId {
    if s.graph.ty(x) == Type::I32 {
        let wide = s.unary(if sign == Signed { Unary::SIGN_EXTEND } else { Unary::ZERO_EXTEND }, x);
        let product = s.binary_with(Mul, wide, multiplier);
        let shifted = s.binary_with(Shr(sign), product, (32 + shift).into());
        return s.unary(Unary::WRAP, shifted);
    }
    let mut high = s.binary_with(MulHigh(sign), x, multiplier);
    if sign == Signed && (multiplier as i64) < 0 {
        // The instruction took the multiplier for 2^64 less than it is.
        high = s.binary(Add, high, x);
    }
    s.binary_with(Shr(sign), high, shift.into())
}

fn unsigned_quotient(s: &mut Simplifier, x: NodeId, divisor: u64) -> NodeId {
    if divisor.is_power_of_two() {
        return s.binary_with(Shr(Unsigned), x, divisor.ilog2().into());
    }
    let ty = s.graph.ty(x);
    let (_, highest) = s.graph.facts[x].bounds(ty, Unsigned);
    let (multiplier, shift) = reciprocal(divisor, ty.bits(), (highest | 1).ilog2() + 1);
    if multiplier <= ty.mask().into() {
        return scaled_product(s, Unsigned, x, multiplier as u64, shift);
    }
    // Shifting out the divisor's factors of two leaves a dividend that needs less precision.
    if divisor.is_multiple_of(2) {
        let shifted = s.binary_with(Shr(Unsigned), x, divisor.trailing_zeros().into());
        return unsigned_quotient(s, shifted, divisor >> divisor.trailing_zeros());
    }
    // The multiplier's top bit is worth one more `x`. Halving first keeps that sum from overflowing.
    let high = scaled_product(s, Unsigned, x, multiplier as u64 & ty.mask(), 0);
    let difference = s.binary(Sub, x, high);
    let half = s.binary_with(Shr(Unsigned), difference, 1);
    let sum = s.binary(Add, half, high);
    s.binary_with(Shr(Unsigned), sum, (shift - 1).into())
}

/// Shifts round down and division rounds towards zero, so a negative dividend needs a correction.
fn signed_quotient(s: &mut Simplifier, x: NodeId, divisor: u64) -> NodeId {
    let width = s.graph.ty(x).bits();
    let sign_fill = s.binary_with(Shr(Signed), x, (width - 1).into());
    if divisor.is_power_of_two() {
        let bias = s.binary_with(Shr(Unsigned), sign_fill, (width - divisor.ilog2()).into());
        let biased = s.binary(Add, x, bias);
        return s.binary_with(Shr(Signed), biased, divisor.ilog2().into());
    }
    let (multiplier, shift) = reciprocal(divisor, width, width - 1);
    let rounded_down = scaled_product(s, Signed, x, multiplier as u64, shift);
    s.binary(Sub, rounded_down, sign_fill)
}
