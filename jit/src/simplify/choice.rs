//! Rules for selects. A diamond that has collapsed is a select too, so they serve for both.

use super::Simplifier;
use crate::graph::{Estimate, Graph, NodeId, Op};
use crate::operator::Sign::Signed;
use crate::operator::{BinaryOp, Condition, Type, Unary, UnaryOp};

/// `1 ? a : b` → `a`, and `c ? a : a` → `a`.
pub fn decide_select(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [condition, if_true, if_false] = s.graph.operands(node);
    let takes_first = if_true == if_false || s.graph.facts[condition].truth()?;
    Some(if takes_first { if_true } else { if_false })
}

/// `x == 0 ? a : b` → `x ? b : a`, and `x != 0 ? a : b` → `x ? a : b`.
pub fn select_on_value(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Select(Estimate(probability)), [tested, a, b]) = (s.graph.op(node), s.graph.operands(node)) else {
        return None;
    };
    let (condition, [x, zero]) = s.graph.comparison(tested)?;
    match (condition, s.graph.ty(x), s.graph.constant(zero)?) {
        (Condition::Ne, Type::I32, 0) => Some(s.select(x, [a, b], probability)),
        (Condition::Eq, Type::I32, 0) => Some(s.select(x, [b, a], 1.0 - probability)),
        _ => None,
    }
}

/// `x == y ? y : x` → `x`, and `x ? x : 0` → `x`. Not for floats, whose two zeros are equal.
pub fn choose_between_equals(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [tested, a, b] = s.graph.operands(node);
    if tested == a && s.graph.constant(b) == Some(0) {
        return Some(a);
    }
    match s.graph.comparison(tested).filter(|&(_, compared)| compared == [a, b] || compared == [b, a])? {
        (Condition::Eq, _) => Some(b),
        (Condition::Ne, _) => Some(a),
        _ => None,
    }
}

/// `c ? x + 1 : x` → `x + (c != 0)`, `c ? x - 1 : x` → `x - (c != 0)`, and so `c ? 1 : 0` → `c != 0`.
pub fn add_condition(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let ([tested, a, b], ty) = (s.graph.operands(node), s.graph.ty(node));
    let ((base, a_offset), (other_base, b_offset)) = (s.graph.split_offset(a), s.graph.split_offset(b));
    let difference = ty.signed(a_offset.wrapping_sub(b_offset));
    if !matches!(ty, Type::I32 | Type::I64) || base != other_base || !matches!(difference, 1 | -1) {
        return None;
    }
    // Starting from the arm that adds nothing leaves no other addition.
    let (start, polarity, step) = if a_offset == 0 { (a, false, -difference) } else { (b, true, difference) };
    let flag = s.boolean(tested, polarity);
    let flag = if ty == Type::I64 { s.unary(Unary::ZERO_EXTEND, flag) } else { flag };
    Some(s.binary(if step == 1 { BinaryOp::Add } else { BinaryOp::Sub }, start, flag))
}

/// `x & -(a < b)` → `a < b ? x : 0`
pub fn select_by_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [left, right] = s.graph.operands(node);
    let mask_of = |mask| s.graph.negation(mask).filter(|&flag| s.graph.comparison(flag).is_some());
    let (x, flag) = mask_of(right).map(|flag| (left, flag)).or_else(|| Some((right, mask_of(left)?)))?;
    let zero = s.constant(Type::I32, 0);
    Some(s.select(flag, [x, zero], Estimate::EVEN.0))
}

/// `x < 0 ? -x : x` → `abs(x)`. A float must be neither a NaN nor -0, whose signs the comparison does not see.
pub fn absolute_value(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let ([tested, a, b], ty) = (s.graph.operands(node), s.graph.ty(node));
    let (condition, [x, limit]) = s.graph.comparison(tested)?;
    let (if_negative, otherwise) = match (condition, s.graph.ty(x).signed(s.graph.constant(limit)?)) {
        (Condition::Lt(Signed), 0 | 1) | (Condition::Le(Signed), -1 | 0) | (Condition::FLt, 0) => (a, b),
        (Condition::Gt(Signed), -1 | 0) | (Condition::Ge(Signed), 0 | 1) | (Condition::FGe, 0) => (b, a),
        _ => return None,
    };
    let negated = s
        .graph
        .negation(if_negative)
        .or(s.graph.unary(if_negative, UnaryOp::Neg).filter(|_| s.graph.is_converted(x)))?;
    (negated == x && otherwise == x).then(|| s.unary(Unary { op: UnaryOp::Abs, from: ty, to: ty }, x))
}

/// A select that gives a constant integer when a float is at or past the same number.
struct Clip {
    float: NodeId,
    bound: i64,
    is_upper: bool,
    otherwise: NodeId,
}

impl Clip {
    fn of(graph: &Graph, node: NodeId) -> Option<Clip> {
        let [tested, a, b] = matches!(graph.op(node), Op::Select(_)).then(|| graph.operands(node))?;
        let (condition, [float, limit]) = graph.comparison(tested)?;
        let (condition, bound, otherwise) =
            if graph.constant(a).is_some() { (condition, a, b) } else { (condition.negated(), b, a) };
        let (bound, limit) = (graph.ty(node).signed(graph.constant(bound)?), graph.constant(limit)?);
        let is_upper = match condition {
            Condition::FGt | Condition::FGe => true,
            Condition::FLt | Condition::FLe => false,
            _ => return None,
        };
        // Both float types hold every integer of 24 bits.
        let is_same_number = bound.unsigned_abs() < 1 << 24 && graph.ty(float).float_bits(bound as f64) == limit;
        is_same_number.then_some(Clip { float, bound, is_upper, otherwise })
    }
}

/// `x >= 127.0 ? 127 : x <= -128.0 ? -128 : extend8_s(trunc_sat(x))` → `min(max(trunc_sat(x), -128), 127)`
///
/// A NaN passes both tests and converts to 0, so the bounds must enclose that.
pub fn clip_after_converting(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (outer, ty) = (Clip::of(&s.graph, node)?, s.graph.ty(node));
    let inner = Clip::of(&s.graph, outer.otherwise)
        .filter(|inner| inner.float == outer.float && inner.is_upper != outer.is_upper && !ty.is_float())?;
    let (low, high) = if outer.is_upper { (inner.bound, outer.bound) } else { (outer.bound, inner.bound) };
    let converted = match s.graph.op(inner.otherwise) {
        Op::Unary(Unary { op: UnaryOp::SignExtend(bits), from, .. }) => {
            (from == ty && low >= -(1 << (bits - 1)) && high < 1 << (bits - 1))
                .then(|| s.graph.input(inner.otherwise, 0))?
        }
        _ => inner.otherwise,
    };
    if s.graph.unary(converted, UnaryOp::Saturate(Signed))? != outer.float || low > 0 || high < 0 {
        return None;
    }
    Some([(Condition::Lt(Signed), low), (Condition::Gt(Signed), high)].into_iter().fold(
        converted,
        |x, (past, bound)| {
            let bound = s.constant(ty, bound as u64);
            let is_past = s.compare(past, x, bound);
            s.select(is_past, [bound, x], Estimate::EVEN.0)
        },
    ))
}
