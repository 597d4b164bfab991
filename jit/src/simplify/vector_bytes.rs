//! Rules for the vector operators that only move or clear bytes: shuffles, but also masks, shifts and extensions.
//!
//! All are read as a list of where each byte comes from, so that any two can be put together. A list is written back
//! as an `And` or a `RelaxedSwizzle` if it has one source, and a `Shuffle` if two. Selection picks the instruction.

use std::array::from_fn;

use super::Simplifier;
use crate::graph::{Graph, NodeId};
use crate::operator::Sign::Unsigned;
use crate::operator::VectorKind::{self, *};
use crate::operator::{Half, Lane, Type, VectorOp};
use crate::tuning::MAX_LANE_SEARCH;
use crate::x64::operators::Permutation;

/// For each byte of a vector: which byte of which node it is, unless it is zero.
type Bytes = [Option<(NodeId, u8)>; 16];

/// The index that makes either swizzle give zero.
const CLEARED: u8 = 0x80;

/// The bytes of `node` as its own.
fn own_bytes(graph: &Graph, node: NodeId) -> Bytes {
    let is_zero = graph.vector_constant(node) == Some(0);
    from_fn(|byte| (!is_zero).then_some((node, byte as u8)))
}

/// The bytes of `node` as those of its inputs if it only moves them, and otherwise as its own.
pub(super) fn input_bytes(graph: &Graph, node: NodeId) -> Bytes {
    moved_bytes(graph, node, own_bytes).unwrap_or_else(|| own_bytes(graph, node))
}

/// The bytes of `node`, if it only moves those that `bytes_of` gives for its inputs.
fn moved_bytes(graph: &Graph, node: NodeId, bytes_of: fn(&Graph, NodeId) -> Bytes) -> Option<Bytes> {
    let (VectorOp { kind, lane }, inputs) = graph.vector_op(node).filter(|_| graph.ty(node) == Type::V128)?;
    let (size, last) = (usize::from(lane.bytes()), inputs[inputs.len() - 1]);
    let mask = || graph.vector_constant(last).map(|bits| bits.to_le_bytes().map(usize::from));
    let whole_bytes = || mask().filter(|mask| mask.iter().all(|byte| matches!(byte, 0 | 0xff)));
    let input = |position: usize| bytes_of(graph, inputs[position]);
    let pick = |index: &dyn Fn(usize) -> Option<usize>| {
        let bytes = input(0);
        from_fn(|byte| *bytes.get(index(byte)?)?)
    };
    let extracted = || match graph.vector_op(last)? {
        (VectorOp { kind: Extract(index, _), lane: from }, &[vector]) if from == lane => {
            let bytes = bytes_of(graph, vector);
            Some(from_fn(|byte| bytes[usize::from(index) * size + byte % size]))
        }
        _ => None,
    };
    Some(match kind {
        Shuffle => {
            let (mask, both) = (mask()?, [input(0), input(1)]);
            mask.map(|index| both.as_flattened()[index])
        }
        Swizzle => mask().map(|mask| pick(&|byte| Some(mask[byte])))?,
        RelaxedSwizzle => mask().map(|mask| pick(&|byte| Some(mask[byte] & 0x8f)))?,
        And => {
            let mask = whole_bytes()?;
            pick(&|byte| (mask[byte] != 0).then_some(byte))
        }
        Bitselect => {
            let (mask, [ones, zeros]) = (whole_bytes()?, [input(0), input(1)]);
            from_fn(|byte| if mask[byte] != 0 { ones[byte] } else { zeros[byte] })
        }
        Or => {
            let (a, b) = (input(0), input(1));
            (0..16).all(|byte| a[byte].and(b[byte]).is_none()).then(|| from_fn(|byte| a[byte].or(b[byte])))?
        }
        Shl | Shr(Unsigned) => {
            let count = graph.constant(last).filter(|count| count % 8 == 0)? as usize / 8 % size;
            let source = |byte: usize| if kind == Shl { byte.checked_sub(count) } else { Some(byte + count) };
            pick(&|byte| source(byte).filter(|source| source / size == byte / size))
        }
        Extend(half, Unsigned) => {
            let start = if half == Half::Low { 0 } else { 8 };
            pick(&|byte| (byte % size < size / 2).then_some(start + byte / size * size / 2 + byte % size))
        }
        Splat => extracted()?,
        Replace(index) => {
            let (new, old): (Bytes, Bytes) = (extracted()?, input(0));
            from_fn(|byte| if byte / size == usize::from(index) { new[byte] } else { old[byte] })
        }
        _ => return None,
    })
}

/// The simplest node that has some [`Bytes`].
enum Plan {
    Constant(u128),
    Same(NodeId),
    /// `And` or `RelaxedSwizzle`, with its mask.
    FromOne(VectorKind, NodeId, u128),
    FromTwo([NodeId; 2], u128),
}

impl Plan {
    /// Gives none if it would take more than one instruction.
    fn of(graph: &Graph, bytes: Bytes) -> Option<Plan> {
        let mask = |of: &dyn Fn(NodeId, u8) -> u8, zero| {
            u128::from_le_bytes(bytes.map(|b| b.map_or(zero, |(x, at)| of(x, at))))
        };
        let sources = || bytes.iter().flatten().map(|&(source, _)| source);
        if sources().all(|source| graph.vector_constant(source).is_some()) {
            let byte_of = |source, at| graph.vector_constant(source).map_or(0, |bits| (bits >> (8 * at)) as u8);
            return Some(Plan::Constant(mask(&byte_of, 0)));
        }
        let a = sources().next()?;
        if let Some(b) = sources().find(|&source| source != a) {
            let mask = mask(&|source, at| if source == a { at } else { 16 + at }, 0);
            let is_from_both = sources().filter(|source| [a, b].contains(source)).count() == 16;
            return (is_from_both && Permutation::of_two(mask).is_some()).then_some(Plan::FromTwo([a, b], mask));
        }
        let is_in_place = (0..).zip(bytes).all(|(byte, source)| source.is_none_or(|(_, at)| at == byte));
        Some(match (is_in_place, sources().count()) {
            (true, 16) => Plan::Same(a),
            (true, _) => Plan::FromOne(And, a, mask(&|_, _| 0xff, 0)),
            _ => Plan::FromOne(RelaxedSwizzle, a, mask(&|_, at| at, CLEARED)),
        })
    }

    fn build(self, s: &mut Simplifier) -> NodeId {
        match self {
            Plan::Constant(bits) => s.vector_constant(bits),
            Plan::Same(x) => x,
            Plan::FromOne(kind, x, mask) => s.vector_with(kind.on(Lane::I8), x, mask),
            Plan::FromTwo([a, b], mask) => {
                let mask = s.vector_constant(mask);
                s.vector(VectorOp::SHUFFLE, &[a, b, mask])
            }
        }
    }
}

/// `shuffle(x, y, [0, 0, 1, 1, ..])` → `swizzle(x, [0, 0, 1, 1, ..])`, and so for whatever has a simpler plan.
///
/// A lane that is extracted only to be put into a vector need not pass through a general register.
pub fn simplify_shuffle(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind, .. }, _) = s.graph.vector_op(node)?;
    let plan = Plan::of(&s.graph, moved_bytes(&s.graph, node, own_bytes)?)?;
    let is_simpler = match plan {
        Plan::Constant(_) | Plan::Same(_) => true,
        Plan::FromOne(planned, ..) => planned != kind && !matches!(kind, Shl | Shr(_) | Extend(..)),
        Plan::FromTwo(..) => kind != Shuffle,
    };
    is_simpler.then(|| plan.build(s))
}

/// `extend_u(shuffle(x))` → `swizzle(x)`, `x << 8 | x >> 24` → `swizzle(x)`, and so for any two moves that are one.
pub fn compose_shuffles(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let composed = moved_bytes(&s.graph, node, input_bytes)?;
    let plan = Plan::of(&s.graph, composed).filter(|_| Some(composed) != moved_bytes(&s.graph, node, own_bytes))?;
    Some(plan.build(s))
}

/// `extract(shuffle(x, y), 1)` → `extract(y, 3)`, and `extract(replace(v, 0, x), 1)` → `extract(v, 1)`.
pub fn extract_from_source(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind: Extract(index, sign), lane }, &[vector]) = s.graph.vector_op(node)? else { return None };
    let earlier = |&(vector, index): &(NodeId, u8)| source_of_lane(&s.graph, vector, lane, index);
    let mut sources = std::iter::successors(earlier(&(vector, index)), earlier);
    let (source, index) = sources.by_ref().take(MAX_LANE_SEARCH).last()?;
    // An extraction that had to go on from there would cross a long chain a few links at a time.
    sources.next().is_none().then(|| s.vector(Extract(index, sign).on(lane), &[source]))
}

/// The input of `vector` that has this lane of it as a whole one of its own, and which that is.
fn source_of_lane(graph: &Graph, vector: NodeId, lane: Lane, index: u8) -> Option<(NodeId, u8)> {
    if let (VectorOp { kind: Replace(replaced), lane: shape }, &[rest, _]) = graph.vector_op(vector)?
        && (shape == lane && replaced != index)
    {
        return Some((rest, index));
    }
    let (size, bytes) = (lane.bytes(), moved_bytes(graph, vector, own_bytes)?);
    let bytes = &bytes[usize::from(index * size)..][..usize::from(size)];
    let (source, start) = bytes[0].filter(|(_, start)| start % size == 0)?;
    (start..).zip(bytes).all(|(at, &byte)| byte == Some((source, at))).then_some((source, start / size))
}

/// `shuffle(x, y)` → `swizzle(x) | swizzle(y)`, or a blend if no byte moves, when no one instruction does it.
pub fn split_shuffle(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [a, b, mask] = s.graph.vector(node, Shuffle)?;
    let mask = s.graph.vector_constant(mask).filter(|&mask| Permutation::of_two(mask).is_none())?.to_le_bytes();
    if (0..).zip(mask).all(|(byte, index)| index % 16 == byte) {
        let from_a = s.vector_constant(u128::from_le_bytes(mask.map(|index| if index < 16 { 0xff } else { 0 })));
        return Some(s.vector(Blend.on(Lane::I8), &[a, b, from_a]));
    }
    let parts = [(a, 0), (b, 1)].map(|(source, side)| {
        let mask = mask.map(|index| if index / 16 == side { index % 16 } else { CLEARED });
        s.vector_with(RelaxedSwizzle.on(Lane::I8), source, u128::from_le_bytes(mask))
    });
    Some(s.vector(Or.on(Lane::I8), &parts))
}
