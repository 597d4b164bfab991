//! Regroups chains of one associative integer operator within loops, so that the operand which is ready last is
//! applied last.
//!
//! A loop runs no faster than the longest chain from one of its phis back to itself. In `((x + a) + b) + c` with `x` on
//! that chain, all three additions are on it too, and in `x + ((a + b) + c)` only one is. Operands that do not change
//! in the loop end up together, so their sum leaves it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Simplifier;
use crate::graph::{Graph, NodeId, Op};
use crate::ids::IdVec;
use crate::operator::BinaryOp::{self, Add, And, Or, Xor};
use crate::tuning::{MAX_RECURRENCE_SEARCH, MAX_REGROUPED_OPERANDS, MIN_HOISTING_TRIPS};

/// When a value is ready: the position of the latest loop that it varies in, then the cycles into an iteration.
type Time = (u32, u32);

/// A counter does not wait for the rest of its loop, and so runs ahead of it by about this many cycles.
const HEAD_START: u32 = 32;

pub fn regroup_chains(s: &mut Simplifier) {
    if !s.graph.has_loop_with(MIN_HOISTING_TRIPS) {
        return;
    }
    let mut nodes: Vec<NodeId> = s.graph.ids().filter(|&node| s.graph.op(node) != Op::Dead).collect();
    // This puts nearly every input first. The rest count as ready from the start, which can only spoil the estimate.
    nodes.sort_by_key(|&node| s.graph.position(node));
    let (mut times, mut has_changed) = (IdVec::filled((0, 0), s.graph.len()), false);
    for node in nodes {
        times[node] = time_of(&s.graph, &times, node);
        if let Op::Binary(op @ (Add | And | Or | Xor)) = s.graph.op(node)
            && times[node].0 > 0
            && !is_link(&s.graph, op, node)
        {
            has_changed |= regroup(s, &mut times, op, node).is_some();
        }
    }
    if has_changed {
        s.run();
    }
}

fn time_of(graph: &Graph, times: &IdVec<NodeId, Time>, node: NodeId) -> Time {
    let (op, inputs) = (graph.op(node), graph.inputs(node));
    if graph.is_loop_phi(node) && graph.value_type(node).is_some() && graph.is_loop_with(inputs[0], MIN_HOISTING_TRIPS)
    {
        let cycles = match inputs[2] {
            next if graph.split_offset(next).0 == Some(node) => 0,
            next if is_computed_from(graph, next, node) => HEAD_START,
            _ => HEAD_START / 2,
        };
        return (graph.position(inputs[0]), cycles);
    }
    // Control says which loop an effect is in, but nothing waits for it.
    let time = |(position, &input): (usize, &NodeId)| {
        if graph.is_loop_with(input, MIN_HOISTING_TRIPS) {
            (graph.position(input), 0)
        } else if op.takes_control_at(position) || graph.value_type(input).is_none() {
            (times[input].0, 0)
        } else {
            times[input]
        }
    };
    let (level, cycles) = inputs.iter().enumerate().map(time).max().unwrap_or_default();
    (level, cycles.saturating_add(op.latency()))
}

/// Whether `value` needs `phi` within one iteration. When that is too much work to find out, it is taken to.
fn is_computed_from(graph: &Graph, value: NodeId, phi: NodeId) -> bool {
    let (mut found, mut searched) = (vec![value], 0);
    while let Some(&node) = found.get(searched) {
        let is_in_iteration = graph.position(node) >= graph.position(phi) && !graph.is_loop_phi(node);
        for &input in graph.inputs(node).iter().filter(|&&input| is_in_iteration && graph.value_type(input).is_some()) {
            if found.len() == MAX_RECURRENCE_SEARCH {
                return true;
            }
            found.extend((!found.contains(&input)).then_some(input));
        }
        searched += 1;
    }
    found.contains(&phi)
}

/// Whether `node` is only a step towards a larger result of `op`.
fn is_link(graph: &Graph, op: BinaryOp, node: NodeId) -> bool {
    graph.op(node) == Op::Binary(op) && graph.sole_user(node).is_some_and(|user| graph.op(user) == Op::Binary(op))
}

/// Combines the two earliest operands, over and over, if that gives the result sooner.
fn regroup(s: &mut Simplifier, times: &mut IdVec<NodeId, Time>, op: BinaryOp, root: NodeId) -> Option<()> {
    // An address has its parts added for nothing as they are.
    if s.graph.uses(root).any(|used| used.position == 2 && matches!(s.graph.op(used.user), Op::Load(_) | Op::Store(_)))
    {
        return None;
    }
    let (mut operands, mut pending) = (BinaryHeap::new(), s.graph.inputs(root).to_vec());
    while let Some(node) = pending.pop() {
        if is_link(&s.graph, op, node) && operands.len() + pending.len() < MAX_REGROUPED_OPERANDS {
            pending.extend(s.graph.inputs(node));
        } else {
            operands.push(Reverse((times[node], node)));
        }
    }
    let (level, cycles) = combine(operands.clone(), |first, _| first).0;
    let invariants = operands.iter().filter(|Reverse((time, _))| time.0 < level).count();
    let groups_invariants = invariants > 1 && !has_invariant_link(&s.graph, times, op, root);
    if (level, cycles) >= times[root] && !groups_invariants {
        return None;
    }
    s.graph.continue_from(root);
    let (time, result) = combine(operands, |first, second| {
        // Each step goes as soon as it can, so that its operands need no registers meanwhile.
        s.graph.position = Some(s.graph.position(first).max(s.graph.position(second)));
        s.binary(op, first, second)
    });
    (times.len()..s.graph.len()).for_each(|_| _ = times.push(time));
    (result != root).then(|| {
        s.replace(root, result);
        s.count("regroup_chain");
    })
}

fn has_invariant_link(graph: &Graph, times: &IdVec<NodeId, Time>, op: BinaryOp, root: NodeId) -> bool {
    graph.inputs(root).iter().any(|&input| is_link(graph, op, input) && times[input].0 < times[root].0)
}

fn combine(
    mut operands: BinaryHeap<Reverse<(Time, NodeId)>>,
    mut apply: impl FnMut(NodeId, NodeId) -> NodeId,
) -> (Time, NodeId) {
    loop {
        let Reverse(first) = operands.pop().expect("a chain has operands");
        let Some(Reverse(((level, cycles), second))) = operands.pop() else { return first };
        operands.push(Reverse(((level, cycles.saturating_add(1)), apply(first.1, second))));
    }
}
