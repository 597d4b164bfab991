//! Rules for loads and checks. One can go only if an earlier effect has already trapped wherever it would.

use super::Simplifier;
use crate::graph::{NodeId, Op};
use crate::tuning::MAX_EFFECT_SEARCH;

/// `store(p, x); load(p)` → `x`, when the load's state is that very store.
pub fn forward_store(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [_, state, address] = s.graph.operands(node);
    let (Op::Load(loaded), Op::Store(stored)) = (s.graph.op(node), s.graph.op(state)) else { return None };
    let [_, _, stored_address, value] = s.graph.operands(state);
    (loaded == stored && loaded.access.is_whole() && address == stored_address).then_some(value)
}

/// `load(p); load(p)` → one load when both see the same state, and the same for two checks of one condition.
///
/// The search stays below the nearest merge, so whatever it finds has run.
pub fn reuse_earlier_effect(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (graph, op) = (&s.graph, s.graph.op(node));
    let above = |&control: &NodeId| graph.inputs(control).first().copied().filter(|_| !graph.op(control).is_merge());
    let mut earlier = std::iter::successors(above(&node), above).take(MAX_EFFECT_SEARCH);
    earlier.find(|&other| graph.op(other) == op && graph.inputs(other)[1..] == graph.inputs(node)[1..])
}
