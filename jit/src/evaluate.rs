//! What each operator computes, for folding constants. Values are bits, as [`Type`] describes.
//!
//! An operator that would trap gives `None`. So does one whose result is a NaN that it made: which NaN that is
//! belongs to the processor, and leaving it to run keeps the tiers alike.

use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::{BinaryOp, Condition, Sign, Type, Unary, UnaryOp};

/// For one addition, subtraction, multiplication, division or square root, rounding to `f64` and then to `f32` gives
/// what `f32` arithmetic does, because `f64` has more than twice the precision.
fn number(ty: Type, value: f64) -> Option<u64> {
    (!value.is_nan()).then(|| ty.float_bits(value))
}

/// The integer that `bits` are.
fn integer(ty: Type, sign: Sign, bits: u64) -> i128 {
    if sign == Signed { ty.signed(bits).into() } else { bits.into() }
}

impl BinaryOp {
    pub fn evaluate(self, ty: Type, left: u64, right: u64) -> Option<u64> {
        let count = right as u32 % ty.bits();
        let rotate_left = |count: u32| left << count | left >> ((ty.bits() - count) % ty.bits());
        let (x, y) = (ty.float_value(left), ty.float_value(right));
        let bits = match self {
            BinaryOp::Add => left.wrapping_add(right),
            BinaryOp::Sub => left.wrapping_sub(right),
            BinaryOp::Mul => left.wrapping_mul(right),
            BinaryOp::MulHigh(sign) => {
                (integer(ty, sign, left).wrapping_mul(integer(ty, sign, right)) >> ty.bits()) as u64
            }
            BinaryOp::Div(sign) => {
                let quotient = integer(ty, sign, left).checked_div(integer(ty, sign, right))?;
                (quotient == integer(ty, sign, quotient as u64)).then_some(quotient as u64)?
            }
            BinaryOp::Rem(sign) => integer(ty, sign, left).checked_rem(integer(ty, sign, right))? as u64,
            BinaryOp::And => left & right,
            BinaryOp::Or => left | right,
            BinaryOp::Xor => left ^ right,
            BinaryOp::Shl => left << count,
            BinaryOp::Shr(sign) => (integer(ty, sign, left) >> count) as u64,
            BinaryOp::Rotl => rotate_left(count),
            BinaryOp::Rotr => rotate_left((ty.bits() - count) % ty.bits()),
            BinaryOp::FAdd => number(ty, x + y)?,
            BinaryOp::FSub => number(ty, x - y)?,
            BinaryOp::FMul => number(ty, x * y)?,
            BinaryOp::FDiv => number(ty, x / y)?,
            BinaryOp::FMin | BinaryOp::FMax if x.is_nan() || y.is_nan() => return None,
            BinaryOp::FMin => number(ty, std::cmp::min_by(x, y, f64::total_cmp))?,
            BinaryOp::FMax => number(ty, std::cmp::max_by(x, y, f64::total_cmp))?,
            BinaryOp::Copysign => left & !ty.sign_bit() | right & ty.sign_bit(),
        };
        Some(bits & ty.mask())
    }
}

impl Unary {
    pub fn evaluate(self, operand: u64) -> Option<u64> {
        let Unary { op, from, to } = self;
        let x = from.float_value(operand);
        let clamped =
            |sign| (x as i128).clamp(integer(to, sign, limits(to, sign).0), integer(to, sign, limits(to, sign).1));
        let bits = match op {
            UnaryOp::Clz => u64::from(operand.leading_zeros() - (64 - from.bits())),
            UnaryOp::Ctz => u64::from(operand.trailing_zeros().min(from.bits())),
            UnaryOp::Popcnt => u64::from(operand.count_ones()),
            UnaryOp::SignExtend(bits) => ((operand << (64 - bits)) as i64 >> (64 - bits)) as u64,
            UnaryOp::Low32 => operand & Type::I32.mask(),
            UnaryOp::Reinterpret => operand,
            UnaryOp::Abs if !to.is_float() => to.signed(operand).unsigned_abs(),
            UnaryOp::Abs => operand & !to.sign_bit(),
            UnaryOp::Neg => operand ^ to.sign_bit(),
            UnaryOp::Ceil => number(to, x.ceil())?,
            UnaryOp::Floor => number(to, x.floor())?,
            UnaryOp::Trunc => number(to, x.trunc())?,
            UnaryOp::Nearest => number(to, x.round_ties_even())?,
            UnaryOp::Sqrt => number(to, x.sqrt())?,
            UnaryOp::Resize => number(to, x)?,
            // Going by way of `f64` would round a 64-bit integer twice.
            UnaryOp::Convert(sign) if to == Type::F32 => (integer(from, sign, operand) as f32).to_bits().into(),
            UnaryOp::Convert(sign) => (integer(from, sign, operand) as f64).to_bits(),
            UnaryOp::Truncate(sign) => (!x.is_nan() && clamped(sign) == x as i128).then_some(x as i128 as u64)?,
            UnaryOp::Saturate(sign) => clamped(sign) as u64,
        };
        Some(bits & to.mask())
    }
}

/// The bits of the least and the greatest integer.
fn limits(ty: Type, sign: Sign) -> (u64, u64) {
    if sign == Unsigned { (0, ty.mask()) } else { (ty.sign_bit(), ty.sign_bit() - 1) }
}

impl Condition {
    pub fn evaluate(self, ty: Type, left: u64, right: u64) -> bool {
        let order = |sign| integer(ty, sign, left).cmp(&integer(ty, sign, right));
        let (x, y) = (ty.float_value(left), ty.float_value(right));
        match self {
            Condition::Eq => left == right,
            Condition::Lt(sign) => order(sign).is_lt(),
            Condition::Le(sign) => order(sign).is_le(),
            Condition::FEq => x == y,
            Condition::FLt => x < y,
            Condition::FLe => x <= y,
            Condition::FGt => x > y,
            Condition::FGe => x >= y,
            Condition::FApart => x.partial_cmp(&y).is_some_and(std::cmp::Ordering::is_ne),
            Condition::FOrdered => x.partial_cmp(&y).is_some(),
            _ => !self.negated().evaluate(ty, left, right),
        }
    }
}
