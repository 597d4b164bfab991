//! Rules for floats. Each holds for both zeros, both infinities and every NaN, so nothing is fused or regrouped.
//!
//! Arithmetic may give a NaN any sign, but must make it quiet. `neg`, `abs` and `select` must keep its bits.

use super::Simplifier;
use crate::graph::{Estimate, Graph, NodeId, Op};
use crate::operator::BinaryOp::{Copysign, FAdd, FDiv, FMax, FMin, FMul, FSub};
use crate::operator::UnaryOp::{Abs, Convert, Neg, Reinterpret, Resize, Sqrt};
use crate::operator::{Condition, Type, Unary};

impl Graph {
    fn float_constant(&self, node: NodeId) -> Option<f64> {
        Some(self.ty(node).float_value(self.constant(node)?))
    }

    /// Whether `node` was an integer, and so is neither a NaN nor -0.
    pub(super) fn is_converted(&self, node: NodeId) -> bool {
        matches!(self.op(node), Op::Unary(Unary { op: Convert(_), .. }))
    }

    pub(super) fn is_never_nan(&self, node: NodeId) -> bool {
        self.is_converted(node) || self.float_constant(node).is_some_and(|value| !value.is_nan())
    }

    /// Whether `node` cannot be a signalling NaN, because arithmetic made it. A choice only passes that along.
    fn is_quiet(&self, node: NodeId) -> bool {
        let is_computed = |node: NodeId| match self.op(node) {
            Op::Binary(op) => op != Copysign,
            Op::Unary(unary) => !matches!(unary.op, Abs | Neg | Reinterpret),
            _ => self.is_never_nan(node),
        };
        match self.op(node) {
            Op::Select(_) => self.inputs(node)[1..].iter().copied().all(is_computed),
            _ => is_computed(node),
        }
    }
}

/// `neg(neg(x))` → `x`, and `abs(neg(x))` or `abs(abs(x))` → `abs(x)`.
pub fn drop_sign_change(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Unary(outer), [inner]) = (s.graph.op(node), s.graph.operands(node)) else { return None };
    match outer.op {
        Neg => s.graph.unary(inner, Neg),
        Abs => s.graph.unary(inner, Neg).or(s.graph.unary(inner, Abs)).map(|x| s.unary(outer, x)),
        _ => None,
    }
}

/// `a + neg(b)` → `a - b`, `a - neg(b)` → `a + b`, and `neg(a) * neg(b)` → `a * b`.
pub fn absorb_negation(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Binary(op), [left, right]) = (s.graph.op(node), s.graph.operands(node)) else { return None };
    match (op, s.graph.unary(left, Neg), s.graph.unary(right, Neg)) {
        (FAdd, _, Some(b)) => Some(s.binary(FSub, left, b)),
        (FAdd, Some(b), _) => Some(s.binary(FSub, right, b)),
        (FSub, _, Some(b)) => Some(s.binary(FAdd, left, b)),
        (FMul, Some(a), Some(b)) => Some(s.binary(FMul, a, b)),
        _ => None,
    }
}

/// `x * 1`, `x - 0` and `x + -0` → `x`, when that is quiet already. `x + 0` turns -0 into +0, which a converted
/// integer never is.
pub fn drop_neutral_operand(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Binary(op), [x, operand]) = (s.graph.op(node), s.graph.operands(node)) else { return None };
    let neutral = match op {
        FMul => 1.0,
        FSub => 0.0,
        _ if s.graph.is_converted(x) && s.graph.constant(operand) == Some(0) => 0.0,
        _ => -0.0,
    };
    (s.graph.constant(operand)? == s.graph.ty(node).float_bits(neutral) && s.graph.is_quiet(x)).then_some(x)
}

/// `x * 2` → `x + x`
pub fn double_by_adding(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [x, factor] = s.graph.operands(node);
    (s.graph.float_constant(factor)? == 2.0).then(|| s.binary(FAdd, x, x))
}

/// `x / 4` → `x * 0.25`. Only a power of two has an exact reciprocal.
pub fn divide_by_power_of_two(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let ([x, divisor], ty) = (s.graph.operands(node), s.graph.ty(node));
    let divisor = s.graph.float_constant(divisor)?;
    let reciprocal = ty.float_bits(divisor.recip());
    let has_no_fraction = divisor.is_normal() && divisor.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
    (has_no_fraction && ty.float_value(reciprocal) * divisor == 1.0).then(|| s.binary_with(FMul, x, reciprocal))
}

/// `min(x, c)` → `c < x ? c : x`, which is one instruction. `c` may be neither a NaN nor a zero, and `x` must be quiet.
pub fn bound_by_comparing(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [x, bound] = s.graph.operands(node);
    s.graph.float_constant(bound).filter(|value| value.abs() > 0.0 && s.graph.is_quiet(x))?;
    let past = match s.graph.op(node) {
        Op::Binary(FMin) => Condition::FGt,
        Op::Binary(FMax) => Condition::FLt,
        _ => return None,
    };
    let is_past = s.compare(past, x, bound);
    Some(s.select(is_past, [bound, x], Estimate::EVEN.0))
}

/// `demote(promote(a) + promote(b))` → `a + b`, and `demote(promote(x))` → `x` when that is quiet.
///
/// An `f64` has more than twice the precision, so rounding twice does no harm to one operation. It does to a chain.
pub fn compute_in_single_precision(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let wide = s.graph.unary(node, Resize).filter(|_| s.graph.ty(node) == Type::F32)?;
    match s.graph.op(wide) {
        Op::Binary(op @ (FAdd | FSub | FMul | FDiv)) => {
            let [left, right] = s.graph.operands(wide);
            let (left, right) = (narrowed(s, left)?, narrowed(s, right)?);
            Some(s.binary(op, left, right))
        }
        Op::Unary(Unary { op: Sqrt, .. }) => {
            let x = narrowed(s, s.graph.input(wide, 0))?;
            Some(s.unary(Unary { op: Sqrt, from: Type::F32, to: Type::F32 }, x))
        }
        _ => s.graph.unary(wide, Resize).filter(|&x| s.graph.is_quiet(x)),
    }
}

/// The `f32` that is equal to an `f64`, if one is at hand.
fn narrowed(s: &mut Simplifier, wide: NodeId) -> Option<NodeId> {
    match s.graph.float_constant(wide) {
        Some(value) => (f64::from(value as f32) == value).then(|| s.constant(Type::F32, Type::F32.float_bits(value))),
        None => s.graph.unary(wide, Resize),
    }
}
