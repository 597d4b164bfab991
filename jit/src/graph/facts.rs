//! What is known about an integer: its range, and which of its bits are fixed.
//!
//! Facts start as "anything" and only narrow, so they are true at every moment and iteration can stop at any time.
//! A floating node's must hold wherever it could be computed. So a phi's must hold for any input that may replace it.

use super::{Graph, NodeId, Op};
use crate::operator::{Access, BinaryOp, Condition, Sign, Type, Unary, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The bounds of the value read as a signed number of its type.
    pub min: i64,
    pub max: i64,
    /// The bits that are known to be clear, and to be set.
    pub zeros: u64,
    pub ones: u64,
}

impl Facts {
    pub fn unknown(ty: Type) -> Facts {
        Facts { min: ty.signed(ty.sign_bit()), max: ty.signed(ty.sign_bit() - 1), zeros: !ty.mask(), ones: 0 }
    }

    pub fn constant(ty: Type, bits: u64) -> Facts {
        Facts { min: ty.signed(bits), max: ty.signed(bits), zeros: !bits, ones: bits }
    }

    /// A signed range. One that does not fit the type has wrapped, and says nothing.
    pub fn range(ty: Type, min: i128, max: i128) -> Facts {
        let all = Facts::unknown(ty);
        if min < all.min.into() || max > all.max.into() {
            return all;
        }
        let (min, max) = (min as i64, max as i64);
        // Both ends, and so everything between, agree above their highest differing bit.
        let shared = !u64::MAX.checked_shr((min ^ max).leading_zeros()).unwrap_or(0);
        Facts { min, max, zeros: !(min as u64) & shared | all.zeros, ones: min as u64 & shared & ty.mask() }
    }

    pub fn bits(ty: Type, zeros: u64, ones: u64) -> Facts {
        let (zeros, ones) = (zeros | !ty.mask(), ones & ty.mask());
        let free_sign = ty.sign_bit() & !zeros & !ones;
        Facts { min: ty.signed(ones | free_sign), max: ty.signed(!zeros & !free_sign), zeros, ones }
    }

    /// What is true of a value that is one or the other.
    pub fn union(self, other: Facts) -> Facts {
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        Facts { min, max, zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    /// What is true given both. They can contradict each other only in code that never runs, where `self` will do.
    pub fn and(self, other: Facts) -> Facts {
        let (min, max) = (self.min.max(other.min), self.max.min(other.max));
        let (zeros, ones) = (self.zeros | other.zeros, self.ones | other.ones);
        if min <= max && zeros & ones == 0 { Facts { min, max, zeros, ones } } else { self }
    }

    pub fn as_constant(self, ty: Type) -> Option<u64> {
        (self.min == self.max).then_some(self.min as u64 & ty.mask())
    }

    pub fn is_boolean(self) -> bool {
        self.min >= 0 && self.max <= 1
    }

    /// Whether the upper half of an `I64` is zero.
    pub fn fits_32_bits(self) -> bool {
        self.zeros >> 32 == Type::I32.mask()
    }

    /// Whether an `I32` counts as true, if that is known.
    pub fn truth(self) -> Option<bool> {
        Facts::decide(Condition::Ne, Type::I32, self, Facts::constant(Type::I32, 0))
    }

    /// What is true of these values when they also stand in `condition` to one of the `other`.
    pub fn given(self, condition: Condition, ty: Type, other: Facts) -> Facts {
        let (sign, is_below, is_strict) = match condition {
            Condition::Eq => return self.and(other),
            Condition::Ne if other.min == other.max && self.min < self.max => {
                let (min, max) =
                    (self.min + i64::from(self.min == other.min), self.max - i64::from(self.max == other.min));
                return self.and(Facts::range(ty, min.into(), max.into()));
            }
            Condition::Lt(sign) | Condition::Le(sign) => (sign, true, condition == Condition::Lt(sign)),
            Condition::Gt(sign) | Condition::Ge(sign) => (sign, false, condition == Condition::Gt(sign)),
            _ => return self,
        };
        let ((min, max), (other_min, other_max), gap) =
            (self.bounds(ty, sign), other.bounds(ty, sign), i128::from(is_strict));
        let (min, max) = if is_below { (min, max.min(other_max - gap)) } else { (min.max(other_min + gap), max) };
        if min <= max { self.and(Facts::range(ty, min, max)) } else { self }
    }

    /// The bounds of the value read with `sign`.
    pub fn bounds(self, ty: Type, sign: Sign) -> (i128, i128) {
        match sign {
            Sign::Signed => (self.min.into(), self.max.into()),
            _ if self.min >= 0 || self.max < 0 => {
                ((self.min as u64 & ty.mask()).into(), (self.max as u64 & ty.mask()).into())
            }
            _ => (self.ones.into(), (!self.zeros).into()),
        }
    }

    pub fn of_load(access: Access) -> Facts {
        let bits = u32::from(access.bytes) * 8;
        match access.sign {
            _ if access.is_whole() => Facts::unknown(access.ty),
            Sign::Signed => Facts::range(access.ty, -(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            Sign::Unsigned => Facts::range(access.ty, 0, (1 << bits) - 1),
        }
    }

    pub fn of_unary(Unary { op, from, to }: Unary, operand: Facts) -> Facts {
        let (min, max) = operand.bounds(from, Sign::Signed);
        match op {
            UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt => Facts::range(to, 0, from.bits().into()),
            UnaryOp::Abs => Facts::range(to, 0, max.max(-min)),
            UnaryOp::SignExtend(bits) => {
                let extended = Facts::of_load(Access { ty: to, bytes: bits / 8, sign: Sign::Signed });
                if min >= extended.min.into() && max <= extended.max.into() {
                    Facts::range(to, min, max)
                } else {
                    extended
                }
            }
            UnaryOp::Low32 => {
                let (min, max) = if to == Type::I32 { (min, max) } else { operand.bounds(from, Sign::Unsigned) };
                Facts::range(to, min, max).and(Facts::bits(to, operand.zeros, operand.ones))
            }
            _ => Facts::unknown(to),
        }
    }

    pub fn of_binary(op: BinaryOp, ty: Type, left: Facts, right: Facts) -> Facts {
        let ((left_min, left_max), (right_min, right_max)) =
            (left.bounds(ty, Sign::Signed), right.bounds(ty, Sign::Signed));
        let low_zeros = |count: u32| Facts::bits(ty, !u64::MAX.checked_shl(count).unwrap_or(0), 0);
        let (left_zeros, right_zeros) = (left.zeros.trailing_ones(), right.zeros.trailing_ones());
        let count = right.as_constant(ty).map(|count| count as u32 % ty.bits());
        match (op, count) {
            (BinaryOp::Add, _) => {
                Facts::range(ty, left_min + right_min, left_max + right_max).and(low_zeros(left_zeros.min(right_zeros)))
            }
            (BinaryOp::Sub, _) => {
                Facts::range(ty, left_min - right_max, left_max - right_min).and(low_zeros(left_zeros.min(right_zeros)))
            }
            (BinaryOp::Mul, _) if left_min >= 0 && right_min >= 0 => {
                Facts::range(ty, left_min * right_min, left_max * right_max).and(low_zeros(left_zeros + right_zeros))
            }
            (BinaryOp::Mul, _) => low_zeros(left_zeros + right_zeros),
            (BinaryOp::And, _) => Facts::bits(ty, left.zeros | right.zeros, left.ones & right.ones),
            (BinaryOp::Or, _) => Facts::bits(ty, left.zeros & right.zeros, left.ones | right.ones),
            (BinaryOp::Xor, _) => {
                let known = (left.zeros | left.ones) & (right.zeros | right.ones);
                Facts::bits(ty, known & !(left.ones ^ right.ones), known & (left.ones ^ right.ones))
            }
            (BinaryOp::Shl, Some(count)) => Facts::range(ty, left_min << count, left_max << count).and(Facts::bits(
                ty,
                !(!left.zeros << count),
                left.ones << count,
            )),
            (BinaryOp::Shr(sign), Some(count)) => {
                let (min, max) = left.bounds(ty, sign);
                Facts::range(ty, min >> count, max >> count)
            }
            (BinaryOp::Shr(_), None) | (BinaryOp::Div(Sign::Unsigned), _) if left_min >= 0 => {
                Facts::range(ty, 0, left_max)
            }
            (BinaryOp::Rem(Sign::Unsigned), _) if right_min >= 0 => Facts::range(ty, 0, (right_max - 1).max(0)),
            _ => Facts::unknown(ty),
        }
    }

    /// The outcome of comparing integers, if it is the same for all that fit the facts.
    pub fn decide(condition: Condition, ty: Type, left: Facts, right: Facts) -> Option<bool> {
        match condition {
            Condition::Eq => {
                let differ = left.max < right.min
                    || right.max < left.min
                    || left.zeros & right.ones | left.ones & right.zeros != 0;
                let are_one_value = [left.max, right.min, right.max] == [left.min; 3];
                (differ || are_one_value).then_some(!differ)
            }
            Condition::Lt(sign) => {
                let ((left_min, left_max), (right_min, right_max)) = (left.bounds(ty, sign), right.bounds(ty, sign));
                (left_max < right_min || left_min >= right_max).then_some(left_max < right_min)
            }
            Condition::Gt(_) => Facts::decide(condition.swapped(), ty, right, left),
            Condition::Ne | Condition::Le(_) | Condition::Ge(_) => {
                Facts::decide(condition.negated(), ty, left, right).map(|holds| !holds)
            }
            _ => None,
        }
    }
}

impl Graph {
    /// What follows for the integer `node` from what `facts` says of its inputs. A phi has rules of its own.
    pub fn infer(&self, node: NodeId, mut facts: impl FnMut(NodeId) -> Facts) -> Option<Facts> {
        let ty = self.value_type(node).filter(|ty| matches!(ty, Type::I32 | Type::I64))?;
        let mut input = |position: usize| facts(self.input(node, position));
        Some(match self.op(node) {
            Op::Const(bits) => Facts::constant(ty, bits),
            Op::Load(field) => Facts::of_load(field.access),
            Op::Unary(unary) => Facts::of_unary(unary, input(0)),
            Op::Binary(op) => Facts::of_binary(op, ty, input(0), input(1)),
            Op::Divide(op) => Facts::of_binary(op, ty, input(1), input(2)),
            Op::Compare(condition, operands) => {
                let outcome = Facts::decide(condition, operands, input(0), input(1));
                outcome.map_or(Facts::range(ty, 0, 1), |holds| Facts::constant(ty, holds.into()))
            }
            Op::Select(_) => match input(0).truth() {
                Some(holds) => input(if holds { 1 } else { 2 }),
                None => input(1).union(input(2)),
            },
            _ => return None,
        })
    }

    /// What `node` computes if its inputs have these bits, unless one is not known or it would trap.
    pub fn evaluate(&self, node: NodeId, bits: impl Fn(NodeId) -> Option<u64>) -> Option<u64> {
        let input = |position: usize| bits(self.input(node, position));
        match self.op(node) {
            Op::Unary(unary) => unary.evaluate(input(0)?),
            Op::Truncate(unary) => unary.evaluate(input(1)?),
            Op::Binary(op) => op.evaluate(self.ty(node), input(0)?, input(1)?),
            Op::Divide(op) => op.evaluate(self.ty(node), input(1)?, input(2)?),
            Op::Compare(condition, operands) => Some(condition.evaluate(operands, input(0)?, input(1)?).into()),
            Op::Select(_) => input(if input(0)? != 0 { 1 } else { 2 }),
            _ => None,
        }
    }

    /// The edge that `branch` takes on an operand with these facts, if they settle that.
    pub fn decided_edge(&self, branch: Op, operand: Facts) -> Option<u32> {
        let Op::Switch(arms) = branch else { return operand.truth().map(|holds| u32::from(!holds)) };
        let (arms, (min, max)) = (&self.switches[arms], operand.bounds(Type::I32, Sign::Unsigned));
        let [first, last] = [min, max].map(|index| (index as usize).min(arms.len() - 1));
        (first == last).then(|| arms[first])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(facts: Facts, ty: Type, bits: u64) -> bool {
        (facts.min..=facts.max).contains(&ty.signed(bits)) && bits & facts.zeros == 0 && bits & facts.ones == facts.ones
    }

    /// A value, and facts that are true of it.
    fn sample(random: &mut fastrand::Rng, ty: Type) -> (u64, Facts) {
        let mut value = || match random.u8(..4) {
            0 => random.u64(..40),
            1 => random.u64(..40).wrapping_neg(),
            2 => ty.sign_bit().wrapping_add(random.u64(..5)).wrapping_sub(2),
            _ => random.u64(..) >> random.u32(..64) << random.u32(..8),
        } & ty.mask();
        let (bits, other) = (value(), value());
        let exact = Facts::constant(ty, bits);
        (bits, if random.u8(..3) == 0 { exact } else { exact.union(Facts::constant(ty, other)) })
    }

    #[test]
    fn facts_admit_what_operators_compute() {
        use BinaryOp::*;
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..100_000 {
            let (ty, sign) = ([Type::I32, Type::I64][round % 2], [Sign::Signed, Sign::Unsigned][round / 2 % 2]);
            let ((x, left), (y, right)) = (sample(&mut random, ty), sample(&mut random, ty));
            for op in [Add, Sub, Mul, And, Or, Xor, Shl, Shr(sign), Div(sign), Rem(sign)] {
                let facts = Facts::of_binary(op, ty, left, right);
                assert!(
                    op.evaluate(ty, x, y).is_none_or(|bits| admits(facts, ty, bits)),
                    "{op:?} {x:x} {y:x} {facts:x?}"
                );
            }
            let same = |op| Unary { op, from: ty, to: ty };
            let resize = if ty == Type::I32 { [Unary::ZERO_EXTEND, Unary::SIGN_EXTEND] } else { [Unary::WRAP; 2] };
            for unary in [same(UnaryOp::Abs), same(UnaryOp::Clz), same(UnaryOp::SignExtend(8)), resize[0], resize[1]] {
                assert!(admits(Facts::of_unary(unary, left), unary.to, unary.evaluate(x).unwrap()), "{unary:?} {x:x}");
            }
            for condition in
                [Condition::Eq, Condition::Lt(sign), Condition::Gt(sign)].into_iter().flat_map(|c| [c, c.negated()])
            {
                assert!(!condition.evaluate(ty, x, y) || admits(left.given(condition, ty, right), ty, x));
                assert!(
                    Facts::decide(condition, ty, left, right).is_none_or(|holds| holds == condition.evaluate(ty, x, y))
                );
            }
        }
    }
}
