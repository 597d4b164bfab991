//! What is known about a phi, and rules that remove one.
//!
//! Replacing a phi with one of its inputs would make `x = x + 1` out of a loop that has lost its entry. That cannot
//! happen here, because such a loop is swept away before any of these rules sees it.

use smallvec::SmallVec;

use super::Simplifier;
use super::counter::Counter;
use crate::graph::{Facts, Graph, NodeId, Op};
use crate::tuning::MAX_PHI_CYCLE;

/// `phi(x, x, itself)` → `x`
pub fn single_value(s: &mut Simplifier, phi: NodeId) -> Option<NodeId> {
    let mut values = s.graph.inputs(phi)[1..].iter().copied().filter(|&value| value != phi);
    values.next().filter(|&first| values.all(|value| value == first))
}

/// `p = phi(x, q)` with `q = phi(p, x)` → `x`: only one value ever enters the cycle.
pub fn single_value_in_cycle(s: &mut Simplifier, phi: NodeId) -> Option<NodeId> {
    let (graph, entering) = (&s.graph, s.graph.input(phi, 1));
    if !graph.is_loop_phi(phi) {
        return None;
    }
    let (mut cycle, mut searched) = (SmallVec::<NodeId, MAX_PHI_CYCLE>::from([phi]), 0);
    while let Some(&member) = cycle.get(searched) {
        for &value in &graph.inputs(member)[1..] {
            if value != entering && !cycle.contains(&value) {
                if graph.op(value) != Op::Phi || cycle.len() == MAX_PHI_CYCLE {
                    return None;
                }
                cycle.push(value);
            }
        }
        searched += 1;
    }
    Some(entering)
}

/// Whatever is true of every input, and for a loop's counter what its start, step and limit imply.
pub fn facts(graph: &Graph, phi: NodeId) -> Facts {
    let merged = graph.inputs(phi)[1..].iter().map(|&value| graph.facts[value]).reduce(Facts::union);
    let merged = merged.expect("a phi has a value");
    Counter::of(graph, phi).map_or(merged, |counter| merged.and(counter.facts(graph)))
}

/// `phi(extend(a), extend(b))` → `extend(phi(a, b))`, and the same for any other conversion.
///
/// Only when the phi is the sole user of each: otherwise this adds a node.
pub fn sink_conversion(s: &mut Simplifier, phi: NodeId) -> Option<NodeId> {
    let (graph, (&region, values)) = (&s.graph, s.graph.inputs(phi).split_first()?);
    let Op::Unary(unary) = graph.op(values[0]) else { return None };
    let is_alike = |&value: &NodeId| graph.op(value) == Op::Unary(unary) && graph.sole_user(value).is_some();
    if unary.from == unary.to || graph.op(region) != Op::Region || !values.iter().all(is_alike) {
        return None;
    }
    let inputs: Vec<NodeId> =
        std::iter::once(region).chain(values.iter().map(|&value| graph.input(value, 0))).collect();
    let merged = s.add(Op::Phi, Some(unary.from), &inputs);
    Some(s.unary(unary, merged))
}
