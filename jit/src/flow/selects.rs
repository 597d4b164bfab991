//! Turns a select back into a branch, when it nearly always chooses one way and the other is in the way.
//!
//! A select waits for its condition and both values, where a predicted branch waits for none of them. But a profile
//! is short, and a branch that stops being predictable costs far more than this can save. So a select goes only when
//! that spares real work, or when it holds a loop's value that rarely changes, such as a running maximum.

use hashbrown::HashSet;

use super::FlowCache;
use super::rebuild::rebuild;
use super::versions::Versions;
use crate::CompileError;
use crate::graph::{Graph, NodeId, Op};
use crate::simplify::Simplifier;
use crate::tuning::{MAX_INVARIANT_DEPTH, MAX_RARE_SHARE, MIN_SPARED_LATENCY};

pub fn branch_on_biased_selects(s: &mut Simplifier, cache: &mut FlowCache) -> Result<(), CompileError> {
    let savings: Vec<(NodeId, u32)> = s.graph.ids().filter_map(|node| Some((node, saving(&s.graph, node)?))).collect();
    if savings.is_empty() {
        return Ok(());
    }
    let flow = cache.take(s);
    let gain = |&(select, cycles): &(NodeId, u32)| {
        Some(flow.cfg().frequency(flow.placement.block_of[select]?) * cycles as f32)
    };
    if !flow.is_worth_rebuilding(savings.iter().filter_map(gain).sum()) {
        cache.put_back(s, flow);
        return Ok(());
    }
    let branching: HashSet<NodeId> = savings.into_iter().map(|(select, _)| select).collect();
    branching.iter().for_each(|_| s.count("branch_on_biased_select"));
    let versions = Versions::new(flow.cfg());
    rebuild(s, flow, &versions, &branching)
}

/// The cycles that a branch would save, if `node` is a select that should become one.
fn saving(graph: &Graph, node: NodeId) -> Option<u32> {
    let Op::Select(probability) = graph.op(node) else { return None };
    let [condition, a, b] = graph.operands(node);
    let (rare, usual, share) = if probability.0 < 0.5 { (a, b, probability.0) } else { (b, a, 1.0 - probability.0) };
    if share > MAX_RARE_SHARE {
        return None;
    }
    let spared = exclusive_latency(graph, rare, MAX_INVARIANT_DEPTH);
    let is_recurrence =
        graph.is_loop_phi(usual) && graph.input(usual, 2) == node && graph.inputs(condition).contains(&usual);
    (spared >= MIN_SPARED_LATENCY || is_recurrence).then_some(spared + 1)
}

/// The time taken by the operations that only `node`'s one user needs.
fn exclusive_latency(graph: &Graph, node: NodeId, depth: u32) -> u32 {
    if depth == 0 || !graph.op(node).floats() || graph.sole_user(node).is_none() {
        return 0;
    }
    graph.op(node).latency()
        + graph.inputs(node).iter().map(|&input| exclusive_latency(graph, input, depth - 1)).sum::<u32>()
}
