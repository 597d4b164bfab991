//! Rules that follow from which bits of a vector are known to be clear.

use smallvec::SmallVec;

use super::Simplifier;
use super::vector_bytes::input_bytes;
use crate::graph::{Graph, NodeId};
use crate::operator::Lane::{I8, I16, I32, I64};
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::VectorKind::*;
use crate::operator::{Lane, Type, VectorOp};
use crate::tuning::MAX_VECTOR_BITS_DEPTH;

/// The bits of `node` that may be set.
fn possible_bits(graph: &Graph, node: NodeId, depth: u32) -> u128 {
    let Some((VectorOp { kind, lane }, inputs)) = graph.vector_op(node).filter(|_| depth < MAX_VECTOR_BITS_DEPTH)
    else {
        return graph.vector_constant(node).unwrap_or(u128::MAX);
    };
    let input = |position: usize| possible_bits(graph, inputs[position], depth + 1);
    // Those of any number that is no greater than the input.
    let up_to = |position| {
        let bits = input(position);
        let in_any_lane = (0..u128::BITS).step_by(lane.bits() as usize).fold(0, |any, at| any | (bits >> at) as u64);
        lane.splat((in_any_lane & lane.mask()).checked_ilog2().map_or(0, |top| u64::MAX >> (63 - top)))
    };
    match kind {
        And => input(0) & input(1),
        AndNot => input(0),
        Or | Xor => input(0) | input(1),
        Min(Unsigned) => up_to(0) & up_to(1),
        SubSat(Unsigned) => up_to(0),
        Shr(Unsigned) if let Some(count) = graph.constant(inputs[1]) => {
            let count = count % u64::from(lane.bits());
            input(0) >> count & lane.splat(lane.mask() >> count)
        }
        _ => u128::from_le_bytes(input_bytes(graph, node).map(|byte| if byte.is_some() { 0xff } else { 0 })),
    }
}

impl Graph {
    /// Whether each `lane` of `node` is known to fit in so many `bits`, unsigned.
    pub(super) fn lanes_fit(&self, node: NodeId, lane: Lane, bits: u32) -> bool {
        possible_bits(self, node, 0) & lane.splat(u64::MAX << bits) == 0
    }
}

/// `x & [15, ..]` → `x`, when the bits that it clears are clear already.
pub fn drop_vector_mask(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [x, mask] = s.graph.vector(node, And)?;
    let cleared = !s.graph.vector_constant(mask)?;
    (possible_bits(&s.graph, x, 0) & cleared == 0).then_some(x)
}

/// `convert_u(x)` → `convert_s(x)` when `x` is never negative, and so for the others that have a cheaper twin.
///
/// An unsigned extension composes with shuffles. A product of fractions overflows only if both are negative. The two
/// swizzles agree on the indexes below 16, which is what a lookup by half a byte has.
pub fn skip_impossible_case(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind, lane }, inputs) = s.graph.vector_op(node)?;
    let (twin, costly_bits) = match kind {
        Convert(Unsigned) => (Convert(Signed), I32.sign_bits()),
        Extend(half, Signed) => (Extend(half, Unsigned), lane.halved().sign_bits()),
        FractionMul => (RelaxedFractionMul, I16.sign_bits()),
        // These are the bits of an index that the relaxed one ignores.
        Swizzle => (RelaxedSwizzle, I8.splat(0b0111_0000)),
        _ => return None,
    };
    let inputs = SmallVec::<NodeId, 2>::from(inputs);
    (possible_bits(&s.graph, *inputs.last()?, 0) & costly_bits == 0).then(|| s.vector(twin.on(lane), &inputs))
}

/// `x * y` → `mul_low(x, y)` for `I64` lanes below 2^32.
///
/// If only `y` is that small, it is `mul_low(x, y) + (mul_low(x >> 32, y) << 32)`, which saves one product of three.
pub fn multiply_small_lanes(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind: Mul, lane: I64 }, &[x, y]) = s.graph.vector_op(node)? else { return None };
    let (large, small) = match [x, y].map(|factor| s.graph.lanes_fit(factor, I64, 32)) {
        [true, true] => return Some(s.vector(MulLow.on(I64), &[x, y])),
        [false, true] => (x, y),
        [true, false] => (y, x),
        [false, false] => return None,
    };
    let (low, half) = (s.vector(MulLow.on(I64), &[large, small]), s.constant(Type::I32, 32));
    let high = s.vector(Shr(Unsigned).on(I64), &[large, half]);
    let high = s.vector(MulLow.on(I64), &[high, small]);
    let high = s.vector(Shl.on(I64), &[high, half]);
    Some(s.vector(Add.on(I64), &[low, high]))
}
