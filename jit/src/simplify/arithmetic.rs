//! Rules for arithmetic. Floats are only ever folded: almost no identity holds for both zeros and every NaN.

use super::Simplifier;
use crate::graph::{Facts, Graph, NodeId, Op};
use crate::operator::{BinaryOp, Type, Unary, UnaryOp};

impl Graph {
    /// `x` and `c`, if `node` is `x op c` for a constant `c`.
    pub fn with_constant(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, u64)> {
        (self.op(node) == Op::Binary(op)).then(|| Some((self.input(node, 0), self.constant(self.input(node, 1))?)))?
    }
}

fn binary(graph: &Graph, node: NodeId) -> (BinaryOp, [NodeId; 2]) {
    let Op::Binary(op) = graph.op(node) else { unreachable!("the rule is listed for binary operators") };
    (op, graph.operands(node))
}

/// `2 + 3` → `5`, and anything else that can have only one value.
pub fn fold_constant(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (graph, ty) = (&s.graph, s.graph.ty(node));
    let constant = |position: usize| graph.constant(graph.input(node, position));
    let bits = match graph.op(node) {
        Op::Divide(op) => op.evaluate(ty, constant(1)?, constant(2)?)?,
        Op::Truncate(unary) => unary.evaluate(constant(1)?)?,
        _ if let Some(bits) = graph.facts[node].as_constant(ty) => bits,
        Op::Unary(unary) => unary.evaluate(constant(0)?)?,
        Op::Binary(op) => op.evaluate(ty, constant(0)?, constant(1)?)?,
        Op::Compare(condition, operands) => condition.evaluate(operands, constant(0)?, constant(1)?).into(),
        _ => return None,
    };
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

/// `x & 255` → `x`, when the bits that it clears are clear already.
pub fn drop_redundant_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (x, mask) = s.graph.with_constant(node, BinaryOp::And)?;
    (s.graph.facts[x].zeros | mask == u64::MAX).then_some(x)
}

/// `x << (n & 31)` → `x << n`, since shifts take their count modulo the width.
pub fn drop_count_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (op, [x, count]) = binary(&s.graph, node);
    let (unmasked, mask) = s.graph.with_constant(count, BinaryOp::And)?;
    let read = u64::from(s.graph.ty(node).bits() - 1);
    (mask & read == read).then(|| s.binary(op, x, unmasked))
}

/// `wrap(extend(x))` → `x`, and `reinterpret(reinterpret(x))` → `x`.
pub fn undo_extension(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [inner] = s.graph.operands(node);
    let (Op::Unary(second), Op::Unary(first)) = (s.graph.op(node), s.graph.op(inner)) else { return None };
    let undoes = match second {
        Unary::WRAP => first == Unary::ZERO_EXTEND || first == Unary::SIGN_EXTEND,
        _ => second.op == UnaryOp::Reinterpret && first.op == UnaryOp::Reinterpret,
    };
    undoes.then(|| s.graph.input(inner, 0))
}

/// `extend8_s(x)` → `x` when it fits already, and `extend_s(x)` → `extend_u(x)`, which is free, when it is not negative.
pub fn drop_redundant_extension(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [x] = s.graph.operands(node);
    let Facts { min, max, .. } = s.graph.facts[x];
    match s.graph.op(node) {
        Op::Unary(Unary { op: UnaryOp::SignExtend(bits), from, to }) if from == to => {
            (min >= -(1 << (bits - 1)) && max < 1 << (bits - 1)).then_some(x)
        }
        Op::Unary(Unary { op: UnaryOp::SignExtend(_), to: Type::I64, .. }) => {
            (min >= 0).then(|| s.unary(Unary::ZERO_EXTEND, x))
        }
        _ => None,
    }
}
