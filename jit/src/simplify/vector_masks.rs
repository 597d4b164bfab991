//! Rules for comparisons of vectors, and for what uses their masks.
//!
//! A comparison of integers that takes a negation is written with one, which its user can then often absorb.

use super::Simplifier;
use crate::graph::{Graph, NodeId};
use crate::operator::Condition::{Eq, Ge, Gt, Le, Lt, Ne};
use crate::operator::Lane::{I8, I32};
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::VectorKind::*;
use crate::operator::{Lane, Type, VectorOp};
use crate::tuning::MAX_VECTOR_BITS_DEPTH;

/// Whether each `lane` of `node` is all ones or zero.
fn is_mask(graph: &Graph, node: NodeId, lane: Lane, depth: u32) -> bool {
    let Some((op, inputs)) = graph.vector_op(node) else { return false };
    let is_as_wide = op.lane.bytes() >= lane.bytes();
    match op.kind {
        Compare(_) => is_as_wide,
        Shr(Signed) => is_as_wide && graph.constant(inputs[1]) == Some(u64::from(op.lane.bits() - 1)),
        Not | And | AndNot | Or | Xor if depth < MAX_VECTOR_BITS_DEPTH => {
            inputs.iter().all(|&input| is_mask(graph, input, lane, depth + 1))
        }
        _ => false,
    }
}

/// `x != y` → `!(x == y)`, and so for the orders that are no cheaper than that.
///
/// Signed lanes have instructions for the strict orders. Unsigned ones are compared with their minimum or maximum.
pub fn expose_negation(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind: Compare(condition), lane }, &[x, y]) = s.graph.vector_op(node)? else { return None };
    matches!(condition, Ne | Le(Signed) | Ge(Signed) | Lt(Unsigned) | Gt(Unsigned)).then(|| {
        let opposite = s.vector(Compare(condition.negated()).on(lane), &[x, y]);
        s.vector(Not.on(I8), &[opposite])
    })
}

/// `!(x >= 26)` → `x <= 25` without sign, and `!(x > 25)` → `x < 26` with it, unless the constant would wrap.
pub fn step_past_limit(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [comparison] = s.graph.vector(node, Not)?;
    let (VectorOp { kind: Compare(condition), lane }, &[x, y]) = s.graph.vector_op(comparison)? else { return None };
    let (step, last) = match condition {
        Ge(Unsigned) => (-1, 0),
        Le(Unsigned) => (1, lane.mask()),
        Gt(Signed) => (1, lane.sign_bit() - 1),
        Lt(Signed) => (-1, lane.sign_bit()),
        _ => return None,
    };
    let limit = s.graph.splat_constant(y, lane).filter(|&limit| limit != last)?;
    Some(s.vector_with(Compare(condition.swapped()).on(lane), x, lane.splat(limit.wrapping_add_signed(step))))
}

/// `!!x` → `x`, and `!(x < y)` → `x !< y` for floats, which is one instruction too.
pub fn invert_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [inverted] = s.graph.vector(node, Not)?;
    match s.graph.vector_op(inverted)? {
        (VectorOp { kind: Not, .. }, &[x]) => Some(x),
        (VectorOp { kind: Compare(condition), lane }, &[x, y]) if lane.is_float() => {
            Some(s.vector(Compare(condition.negated()).on(lane), &[x, y]))
        }
        _ => None,
    }
}

/// `x & !y` → `andnot(x, y)`, `andnot(x, !y)` → `x & y`, and `select(x, y, !m)` → `select(y, x, m)`.
pub fn absorb_inversion(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (op, inputs) = s.graph.vector_op(node)?;
    let inverse = |input| s.graph.vector(input, Not).map(|[x]| x);
    match (op.kind, inputs) {
        (And, &[x, y]) => {
            let (kept, cleared) = inverse(y).map(|y| (x, y)).or_else(|| Some((y, inverse(x)?)))?;
            Some(s.vector(AndNot.on(I8), &[kept, cleared]))
        }
        (AndNot, &[x, y]) => inverse(y).map(|y| s.vector(And.on(I8), &[x, y])),
        (Bitselect | Blend, &[x, y, mask]) => inverse(mask).map(|mask| s.vector(op, &[y, x, mask])),
        _ => None,
    }
}

/// `bitselect(x, 0, m)` → `x & m`, `bitselect(0, y, m)` → `andnot(y, m)`, and otherwise a blend if `m` is a mask.
pub fn select_whole_lanes(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [x, y, mask] = s.graph.vector(node, Bitselect)?;
    match [x, y].map(|value| s.graph.vector_constant(value)) {
        [_, Some(0)] => Some(s.vector(And.on(I8), &[x, mask])),
        [Some(0), _] => Some(s.vector(AndNot.on(I8), &[y, mask])),
        _ => {
            let lane = [I32, I8].into_iter().find(|&lane| is_mask(&s.graph, mask, lane, 0))?;
            Some(s.vector(Blend.on(lane), &[x, y, mask]))
        }
    }
}

/// `any_true(m)` → `bitmask(m) != 0` and `all_true(m)` → `bitmask(m) == 0xffff`, for a mask `m`.
///
/// Any other vector is first compared with zero. This takes no more steps than `ptest`, and a branch can fuse with it.
pub fn test_by_bitmask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind: kind @ (AnyTrue | AllTrue), lane }, &[x]) = s.graph.vector_op(node)? else { return None };
    let (mask, is_inverted) = match s.graph.vector(x, Not) {
        _ if !is_mask(&s.graph, x, lane, 0) => (s.vector_with(Compare(Eq).on(lane), x, 0), true),
        Some([inverse]) => (inverse, true),
        None => (x, false),
    };
    let all_bytes = Type::I32.mask() >> (32 - s.graph.ty(x).bits() / 8);
    let limit = s.constant(Type::I32, if (kind == AllTrue) == is_inverted { 0 } else { all_bytes });
    let bits = s.vector(Bitmask.on(I8), &[mask]);
    Some(s.compare(if kind == AllTrue { Eq } else { Ne }, bits, limit))
}
