//! Rules for arithmetic on vectors, and for lanes that come from scalars.

use super::Simplifier;
use crate::graph::{Graph, NodeId, Op};
use crate::operator::Lane::{F32, F64, I8, I16, I32, I64};
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::VectorKind::{self, *};
use crate::operator::{BinaryOp, Half, Lane, Type, Unary, UnaryOp, VectorOp};

impl Graph {
    pub fn vector_op(&self, node: NodeId) -> Option<(VectorOp, &[NodeId])> {
        if let Op::Vector(op) = self.op(node) { Some((op, self.inputs(node))) } else { None }
    }

    /// The operands of `node`, if it is a `kind` on any lanes.
    pub fn vector<const N: usize>(&self, node: NodeId, kind: VectorKind) -> Option<[NodeId; N]> {
        self.vector_op(node).filter(|(op, _)| op.kind == kind).map(|_| self.operands(node))
    }

    /// The bits that `node` has in every `lane`, if it is such a constant.
    pub(super) fn splat_constant(&self, node: NodeId, lane: Lane) -> Option<u64> {
        self.vector_constant(node).filter(|&bits| bits == lane.splat(bits as u64)).map(|bits| bits as u64 & lane.mask())
    }
}

impl Simplifier {
    /// `op(left, right)`, for a constant `right`.
    pub(super) fn vector_with(&mut self, op: VectorOp, left: NodeId, right: u128) -> NodeId {
        let right = self.vector_constant(right);
        self.vector(op, &[left, right])
    }
}

/// `c + x` → `x + c`
pub fn vector_constant_to_right(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (op, &[x, y]) = s.graph.vector_op(node)? else { return None };
    let swapped =
        op.swapped().filter(|_| s.graph.vector_constant(x).is_some() && s.graph.vector_constant(y).is_none())?;
    Some(s.vector(swapped, &[y, x]))
}

/// `splat(1)` → `[1, 1, 1, 1]`, and so for the other moves between constant lanes and constant scalars.
pub fn fold_lanes(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind, lane }, inputs) = s.graph.vector_op(node)?;
    let (vector, scalar) = (s.graph.vector_constant(inputs[0]), s.graph.constant(inputs[inputs.len() - 1]));
    let start = |index: u8| u32::from(index) * lane.bits();
    let bits = match kind {
        Splat => lane.splat(scalar?),
        ZeroFill => scalar?.into(),
        Replace(index) => vector? ^ (vector? ^ lane.splat(scalar?)) & u128::from(lane.mask()) << start(index),
        Extract(index, _) => {
            let scalar = s.constant(lane.scalar(), (vector? >> start(index)) as u64);
            return extended(s, node, scalar);
        }
        _ => return None,
    };
    Some(s.vector_constant(bits))
}

/// `extract(splat(x), 1)` → `x` and `extract(replace(v, 1, x), 1)` → `x`
pub fn extract_scalar(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind: Extract(index, _), lane }, &[vector]) = s.graph.vector_op(node)? else { return None };
    let (inner, &[.., scalar]) = s.graph.vector_op(vector)? else { return None };
    [Splat.on(lane), Replace(index).on(lane)].contains(&inner).then(|| extended(s, node, scalar))?
}

/// What `extraction` gives for a lane that is the low bits of `scalar`.
fn extended(s: &mut Simplifier, extraction: NodeId, scalar: NodeId) -> Option<NodeId> {
    let (VectorOp { kind, lane }, _) = s.graph.vector_op(extraction)?;
    Some(match (kind, lane) {
        (Extract(_, Signed), _) => {
            s.unary(Unary { op: UnaryOp::SignExtend(lane.bits() as u8), from: Type::I32, to: Type::I32 }, scalar)
        }
        (_, I8 | I16) => s.binary_with(BinaryOp::And, scalar, lane.mask()),
        _ => scalar,
    })
}

/// `extend_low_s(extend_low_s(x))` → `extend_twice(x)`
pub fn merge_extensions(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    const EXTEND: VectorKind = Extend(Half::Low, Signed);
    let (VectorOp { kind: EXTEND, lane }, &[inner]) = s.graph.vector_op(node)? else { return None };
    let (_, &[x]) = s.graph.vector_op(inner).filter(|&(op, _)| op == EXTEND.on(lane.halved()))? else { return None };
    Some(s.vector(ExtendTwice.on(lane), &[x]))
}

/// `extmul(x, y)` → `extend(x) * extend(y)`, so that the extensions can be shared, hoisted or done by loads.
///
/// For unsigned `I32` lanes and for `I64` ones, that product would be slower.
pub fn split_widening_product(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind: ExtendMul(half, sign), lane }, &[x, y]) = s.graph.vector_op(node)? else { return None };
    (lane == I16 || (lane, sign) == (I32, Signed)).then(|| {
        let factors = [x, y].map(|factor| s.vector(Extend(half, sign).on(lane), &[factor]));
        s.vector(Mul.on(lane), &factors)
    })
}

/// `extend_s(x) * extend_s(y)` → `dot(extend_u(x), extend_u(y))` for `I32` lanes, at half the cost.
///
/// The dot product takes the low half of each lane as signed, and adds the product of the zeros above. A factor below
/// 2^15 is in that form already.
pub fn multiply_by_dot(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let extended = |factor| match s.graph.vector_op(factor)? {
        (VectorOp { kind: Extend(half, Signed), lane: I32 }, &[x]) => Some((Some(half), x)),
        _ => None,
    };
    let narrow = |factor| extended(factor).or_else(|| s.graph.lanes_fit(factor, I32, 15).then_some((None, factor)));
    let (VectorOp { kind: Mul, lane: I32 }, &[x, y]) = s.graph.vector_op(node)? else { return None };
    let factors =
        [narrow(x)?, narrow(y)?].map(|(half, x)| half.map_or(x, |half| s.vector(Extend(half, Unsigned).on(I32), &[x])));
    Some(s.vector(Dot.on(I32), &factors))
}

/// `x << n` → `x << vector(n & 31)`, so that the count can be made ready once for many shifts, or before a loop.
pub fn prepare_shift_count(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (VectorOp { kind, lane }, &[x, count]) = s.graph.vector_op(node)? else { return None };
    let by_vector = match (kind, lane) {
        _ if s.graph.constant(count).is_some() => return None,
        (_, I8) | (Shr(Signed), I64) => return None,
        (Shl, _) => ShlByVector,
        (Shr(sign), _) => ShrByVector(sign),
        _ => return None,
    };
    let count = s.binary_with(BinaryOp::And, count, u64::from(lane.bits() - 1));
    let count = s.vector(ZeroFill.on(I32), &[count]);
    Some(s.vector(by_vector.on(lane), &[x, count]))
}

/// `swizzle(x, i)` → `relaxed_swizzle(x, add_sat_u(i, 0x70))`, so that lookups by the same indexes share that sum.
pub fn prepare_indexes(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [x, indexes] = s.graph.vector(node, Swizzle)?;
    let indexes = s.vector_with(AddSat(Unsigned).on(I8), indexes, VectorOp::SWIZZLE_BIAS);
    Some(s.vector(RelaxedSwizzle.on(I8), &[x, indexes]))
}

/// `store(extract(v))` → `store(reinterpret(extract(v)))` with a float lane, which need not leave its register file.
pub fn store_lane_as_float(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Store(field), [_, _, _, value]) = (s.graph.op(node), s.graph.operands(node)) else { return None };
    let (VectorOp { kind: kind @ Extract(..), lane: lane @ (I32 | I64) }, &[vector]) = s.graph.vector_op(value)? else {
        return None;
    };
    s.graph.sole_user(value).filter(|_| field.access.is_whole())?;
    let float = if lane == I32 { F32 } else { F64 };
    let extracted = s.vector(kind.on(float), &[vector]);
    let bits = s.unary(Unary { op: UnaryOp::Reinterpret, from: float.scalar(), to: lane.scalar() }, extracted);
    s.set_input(node, 3, bits);
    Some(node)
}
