//! The table that keeps floating nodes and phis unique.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;

use super::Simplifier;
use crate::graph::{Graph, NodeId, Op};
use crate::operator::Type;

impl Simplifier {
    fn hash_of(graph: &Graph, hasher: &DefaultHashBuilder, node: NodeId) -> u64 {
        hasher.hash_one((graph.op(node), graph.inputs(node)))
    }

    pub(super) fn find_equal(&self, hash: u64, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> Option<NodeId> {
        let graph = &self.graph;
        self.numbering
            .find(hash, |&other| {
                graph.op(other) == op && graph.value_type(other) == ty && graph.inputs(other) == inputs
            })
            .copied()
    }

    pub(super) fn number(&mut self, hash: u64, node: NodeId) {
        self.marks[node].is_numbered = true;
        self.numbering.insert_unique(hash, node, |&other| Self::hash_of(&self.graph, &self.hasher, other));
    }

    /// An existing node that is equal to `node`. If there is none, later ones will find this.
    pub(super) fn identify(&mut self, node: NodeId) -> Option<NodeId> {
        let (op, ty) = (self.graph.op(node), self.graph.value_type(node));
        if self.marks[node].is_numbered || !(op.floats() || (op == Op::Phi && ty.is_some())) {
            return None;
        }
        let hash = Self::hash_of(&self.graph, &self.hasher, node);
        let equal = self.find_equal(hash, op, ty, self.graph.inputs(node));
        if equal.is_none() {
            self.number(hash, node);
        }
        equal
    }

    /// Must come before any change to a node's inputs.
    pub(super) fn unnumber(&mut self, node: NodeId) {
        if std::mem::take(&mut self.marks[node].is_numbered) {
            let hash = Self::hash_of(&self.graph, &self.hasher, node);
            self.numbering.find_entry(hash, |&other| other == node).expect("a numbered node is in the table").remove();
        }
    }
}
