//! Rules for masks, shifts and changes of width.

use super::Simplifier;
use crate::graph::{Facts, NodeId, Op};
use crate::operator::BinaryOp::{And, Or, Rotl, Shl, Shr, Sub, Xor};
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::{Type, Unary, UnaryOp};

/// `x & 255` → `x`, when the bits that it clears are clear already.
pub fn drop_redundant_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (x, mask) = s.graph.with_constant(node, And)?;
    (s.graph.facts[x].zeros | mask == u64::MAX).then_some(x)
}

/// `x << (n & 31)` → `x << n`, since shifts take their count modulo the width.
pub fn drop_count_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Binary(op), [x, count]) = (s.graph.op(node), s.graph.operands(node)) else { return None };
    let (unmasked, mask) = s.graph.with_constant(count, And)?;
    let read = u64::from(s.graph.ty(node).bits() - 1);
    (mask & read == read).then(|| s.binary(op, x, unmasked))
}

/// `(x << 2) << 3` → `x << 5`, as long as the sum is less than the width.
pub fn combine_shifts(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Binary(op), width) = (s.graph.op(node), u64::from(s.graph.ty(node).bits())) else { return None };
    let (inner, second) = s.graph.with_constant(node, op)?;
    let (x, first) = s.graph.with_constant(inner, op)?;
    let total = first % width + second % width;
    (total < width).then(|| s.binary_with(op, x, total))
}

/// `(x << 24) >> 24` → `extend8_s(x)`, or without sign `x & 255`.
pub fn extend_by_shifts(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Binary(Shr(sign)), ty) = (s.graph.op(node), s.graph.ty(node)) else { return None };
    let (inner, count) = s.graph.with_constant(node, Shr(sign))?;
    let (x, _) = s.graph.with_constant(inner, Shl).filter(|&(_, first)| first == count)?;
    match (sign, u64::from(ty.bits()).checked_sub(count)?) {
        (Signed, kept @ (8 | 16 | 32)) => {
            Some(s.unary(Unary { op: UnaryOp::SignExtend(kept as u8), from: ty, to: ty }, x))
        }
        (Unsigned, kept @ 1..=32) => Some(s.binary_with(And, x, (1 << kept) - 1)),
        _ => None,
    }
}

/// `x << 5 | x >> 27` → `rotl(x, 5)`
pub fn form_rotation(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let ([a, b], width) = (s.graph.binary(node, Or)?, u64::from(s.graph.ty(node).bits()));
    let halves = |left, right| Some((s.graph.with_constant(left, Shl)?, s.graph.with_constant(right, Shr(Unsigned))?));
    let ((x, up), (same, down)) = halves(a, b).or_else(|| halves(b, a))?;
    (x == same && up % width + down % width == width).then(|| s.binary_with(Rotl, x, up))
}

/// `(x ^ m) - m` → `abs(x)`, where `m` is `x >> 31`. WebAssembly has no such operator, so producers write this.
pub fn absolute_by_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let ([flipped, mask], ty) = (s.graph.binary(node, Sub)?, s.graph.ty(node));
    let (x, count) = s.graph.with_constant(mask, Shr(Signed))?;
    let operands = s.graph.binary(flipped, Xor)?;
    (count % u64::from(ty.bits()) == u64::from(ty.bits() - 1) && (operands == [x, mask] || operands == [mask, x]))
        .then(|| s.unary(Unary { op: UnaryOp::Abs, from: ty, to: ty }, x))
}

/// `wrap(extend(x))` → `x`, `reinterpret(reinterpret(x))` → `x`, and `extend_u(wrap(x))` → `x` when that fits.
pub fn undo_extension(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [inner] = s.graph.operands(node);
    let (Op::Unary(second), Op::Unary(first)) = (s.graph.op(node), s.graph.op(inner)) else { return None };
    let [x] = s.graph.operands(inner);
    let undoes = match second {
        Unary::WRAP => first == Unary::ZERO_EXTEND || first == Unary::SIGN_EXTEND,
        Unary::ZERO_EXTEND => first == Unary::WRAP && s.graph.facts[x].fits_32_bits(),
        _ => second.op == UnaryOp::Reinterpret && first.op == UnaryOp::Reinterpret,
    };
    undoes.then_some(x)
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
