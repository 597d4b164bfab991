//! Small questions about a node's shape, which rules and instruction selection match with.

use super::{Field, Graph, NodeId, Op};
use crate::operator::{BinaryOp, Condition, Sign, Type, Unary, UnaryOp, VectorWidth};

impl Graph {
    pub fn constant(&self, node: NodeId) -> Option<u64> {
        if let Op::Const(bits) = self.op(node) { Some(bits) } else { None }
    }

    pub fn vector_constant(&self, node: NodeId) -> Option<u128> {
        if let Op::VectorConst(id) = self.op(node) { Some(self.vectors[id]) } else { None }
    }

    /// The width that a vector operator works at: that of its result, or else of its operand.
    pub fn width_of(&self, node: NodeId) -> VectorWidth {
        match (self.ty(node), self.ty(self.input(node, 0))) {
            (Type::Vector(width), _) | (_, Type::Vector(width)) => width,
            _ => unreachable!("{node:?} has no vector"),
        }
    }

    /// `x` and `y`, if `node` is `x op y`.
    pub fn binary(&self, node: NodeId, op: BinaryOp) -> Option<[NodeId; 2]> {
        (self.op(node) == Op::Binary(op)).then(|| self.operands(node))
    }

    /// `x` and `c`, if `node` is `x op c` for a constant `c`.
    pub fn with_constant(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, u64)> {
        let [x, constant] = self.binary(node, op)?;
        Some((x, self.constant(constant)?))
    }

    /// `x`, if `node` is `op x`.
    pub fn unary(&self, node: NodeId, op: UnaryOp) -> Option<NodeId> {
        matches!(self.op(node), Op::Unary(Unary { op: found, .. }) if found == op).then(|| self.input(node, 0))
    }

    /// `x`, if `node` is `0 - x`.
    pub fn negation(&self, node: NodeId) -> Option<NodeId> {
        let [zero, x] = self.binary(node, BinaryOp::Sub)?;
        (self.constant(zero) == Some(0)).then_some(x)
    }

    /// `node` as a variable part, which a constant lacks, plus a constant.
    pub fn split_offset(&self, node: NodeId) -> (Option<NodeId>, u64) {
        match (self.constant(node), self.with_constant(node, BinaryOp::Add)) {
            (Some(bits), _) => (None, bits),
            (_, Some((base, offset))) => (Some(base), offset),
            _ => (Some(node), 0),
        }
    }

    pub fn comparison(&self, node: NodeId) -> Option<(Condition, [NodeId; 2])> {
        if let Op::Compare(condition, _) = self.op(node) { Some((condition, self.operands(node))) } else { None }
    }

    /// The users of the node's value or state, once for each input.
    pub fn value_users(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.uses(node).filter(|used| !self.op(used.user).takes_control_at(used.position)).map(|used| used.user)
    }

    /// The user of the node's value or state, if there is just one.
    pub fn sole_user(&self, node: NodeId) -> Option<NodeId> {
        let mut users = self.value_users(node);
        users.next().filter(|_| users.next().is_none())
    }

    /// The node that control flows to from one that is not a branch.
    pub fn next_control(&self, node: NodeId) -> Option<NodeId> {
        self.control_uses(node).next().map(|used| used.user)
    }

    /// The control nodes of the block that starts at `head`, in order.
    pub fn chain_from(&self, head: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(head), |&node| self.next_control(node).filter(|&next| !self.op(next).starts_block()))
    }

    /// The edges of an `If`, for true and for false.
    pub fn edges(&self, branch: NodeId) -> [NodeId; 2] {
        let mut edges = [branch; 2];
        for edge in self.control_uses(branch).map(|used| used.user) {
            if let Op::Edge { index, .. } = self.op(edge) {
                edges[index as usize] = edge;
            }
        }
        edges
    }

    /// How likely control is to take `edge`. Anything other than an edge is certain.
    pub fn probability(&self, edge: NodeId) -> f32 {
        if let Op::Edge { probability, .. } = self.op(edge) { probability.0 } else { 1.0 }
    }

    /// Whether `node` is a loop that goes round at least `trips` times each time that it is entered.
    pub fn is_loop_with(&self, node: NodeId, trips: f32) -> bool {
        matches!(self.op(node), Op::Loop { trips: found } if found.0 >= trips)
    }

    /// Whether any loop goes round at least `trips` times.
    pub fn has_loop_with(&self, trips: f32) -> bool {
        self.ids().any(|node| self.is_loop_with(node, trips))
    }

    /// The `If` that a loop's back edge comes straight from, if it does, and which of its edges that is.
    pub fn latch_of(&self, header: NodeId) -> Option<(NodeId, u32)> {
        let back_edge = self.input(header, 1);
        let (Op::Edge { index, .. }, &[branch]) = (self.op(back_edge), self.inputs(back_edge)) else { return None };
        (self.op(branch) == Op::If).then_some((branch, index))
    }

    pub fn is_loop_phi(&self, node: NodeId) -> bool {
        self.op(node) == Op::Phi && matches!(self.op(self.input(node, 0)), Op::Loop { .. })
    }

    /// Whether `field` at `address` can be read at any point, with no check before it and without trapping.
    pub fn is_always_readable(&self, field: Field, address: NodeId) -> bool {
        if !field.is_relative {
            return self.op(address) == Op::Context;
        }
        let (_, highest) = self.facts[address].bounds(self.ty(address), Sign::Unsigned);
        highest + i128::from(field.offset) + i128::from(field.access.bytes) <= self.least_heap_size.into()
    }
}
