//! Rules for constants, canonical order and integer arithmetic.

use super::Simplifier;
use crate::graph::{Graph, NodeId, Op};
use crate::operator::BinaryOp;

fn binary(graph: &Graph, node: NodeId) -> (BinaryOp, [NodeId; 2]) {
    let Op::Binary(op) = graph.op(node) else { unreachable!("the rule is listed for binary operators") };
    (op, graph.operands(node))
}

/// `2 + 3` → `5`, and anything else that can have only one value.
pub fn fold_constant(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (graph, ty) = (&s.graph, s.graph.ty(node));
    // An effect that has only one possible value may still trap.
    let known = graph.facts[node].as_constant(ty).filter(|_| graph.op(node).floats());
    let bits = known.or_else(|| graph.evaluate(node, |input| graph.constant(input)))?;
    Some(s.constant(ty, bits))
}

/// `c + x` → `x + c`, and `y + x` → `x + y`, so that both orders get one number.
pub fn order_operands(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (op, [left, right]) = binary(&s.graph, node);
    let rank = |operand: NodeId| (s.graph.constant(operand).is_some(), operand);
    (op.is_commutative() && rank(left) > rank(right)).then(|| s.binary(op, right, left))
}

/// `x + 0` → `x`, `x << 32` → `x`, `x & x` → `x`, `x ^ x` → `0`, and the like.
pub fn drop_identity(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    use BinaryOp::*;
    let ((op, [left, right]), ty) = (binary(&s.graph, node), s.graph.ty(node));
    match (op, s.graph.constant(right)) {
        (Add | Sub | Or | Xor, Some(0)) | (Mul, Some(1)) => Some(left),
        (_, Some(count)) if op.is_shift() && count % u64::from(ty.bits()) == 0 => Some(left),
        (And | Or, _) if left == right => Some(left),
        (Sub | Xor, _) if left == right => Some(s.constant(ty, 0)),
        _ => None,
    }
}

/// `(x + a) + b` → `x + (a + b)` for constants, and the same for the bitwise operators.
pub fn combine_constants(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (op, _) = binary(&s.graph, node);
    let (inner, outer_constant) = s.graph.with_constant(node, op)?;
    let (x, inner_constant) = s.graph.with_constant(inner, op)?;
    Some(s.binary_with(op, x, op.evaluate(s.graph.ty(node), inner_constant, outer_constant)?))
}

/// `x - c` → `x + -c`, so that other rules need know only addition.
pub fn subtract_constant(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (x, constant) = s.graph.with_constant(node, BinaryOp::Sub)?;
    Some(s.binary_with(BinaryOp::Add, x, constant.wrapping_neg()))
}

/// `x * 8` → `x << 3`
pub fn multiply_by_power_of_two(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (x, factor) = s.graph.with_constant(node, BinaryOp::Mul)?;
    factor.is_power_of_two().then(|| s.binary_with(BinaryOp::Shl, x, factor.ilog2().into()))
}

/// `(x + y) - y` → `x`, `(x - y) + y` → `x`, `x - (x - y)` → `y`, and `x + (0 - y)` → `x - y`.
pub fn cancel_terms(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (graph, (op, [left, right])) = (&s.graph, binary(&s.graph, node));
    let minus = |difference, term| graph.binary(difference, BinaryOp::Sub).filter(|&[_, y]| y == term).map(|[x, _]| x);
    if op == BinaryOp::Add {
        let negated =
            [(left, right), (right, left)].into_iter().find_map(|(x, other)| Some((x, graph.negation(other)?)));
        return minus(left, right)
            .or(minus(right, left))
            .or_else(|| negated.map(|(x, y)| s.binary(BinaryOp::Sub, x, y)));
    }
    match (graph.binary(left, BinaryOp::Add), graph.binary(right, BinaryOp::Sub)) {
        (Some([x, y] | [y, x]), _) if y == right => Some(x),
        (_, Some([x, y])) if x == left => Some(y),
        _ => None,
    }
}

/// `x * 33` → `(x << 5) + x`, and `x * 31` → `(x << 5) - x`: two cycles in place of three.
pub fn multiply_by_shifting(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (x, factor) = s.graph.with_constant(node, BinaryOp::Mul)?;
    let neighbours = [(factor.wrapping_sub(1), BinaryOp::Add), (factor.wrapping_add(1), BinaryOp::Sub)];
    let (power, op) = neighbours.into_iter().find(|&(power, _)| (power & s.graph.ty(node).mask()).is_power_of_two())?;
    let shifted = s.binary_with(BinaryOp::Shl, x, power.ilog2().into());
    Some(s.binary(op, shifted, x))
}
