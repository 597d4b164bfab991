//! Rules for branches, regions and loops.

use smallvec::SmallVec;

use super::Simplifier;
use super::counter::Counter;
use crate::graph::{Graph, NodeId, Op};
use crate::operator::{BinaryOp, Condition, Type};
use crate::tuning::{MAX_EMPTY_LOOP_SIZE, MAX_SPLIT_CONDITION_SHARE, WIDE_MERGE};

/// Notes a branch whose outcome is known, for the next sweep.
pub fn decide_branch(s: &mut Simplifier, branch: NodeId) -> Option<NodeId> {
    let edge = s.graph.decided_edge(s.graph.op(branch), s.graph.facts[s.graph.input(branch, 1)])?;
    s.decide(branch, edge, "decide_branch");
    None
}

/// `if a & b` → `if a { if b }` when that nearly always holds, and the same for an `a | b` that nearly never does.
///
/// Both branches are then as easy to predict as the one was, and neither comparison has to be made into a number.
pub fn branch_on_each_condition(s: &mut Simplifier, branch: NodeId) -> Option<NodeId> {
    let (graph, [control, operand]) = (&s.graph, s.graph.operands(branch));
    let (combined, is_negated) = match graph.comparison(operand) {
        Some((condition @ (Condition::Eq | Condition::Ne), [value, zero])) if graph.constant(zero) == Some(0) => {
            (value, condition == Condition::Eq)
        }
        _ => (operand, false),
    };
    let is_and = graph.binary(combined, BinaryOp::And).is_some();
    let parts = graph.binary(combined, if is_and { BinaryOp::And } else { BinaryOp::Or })?;
    // The edge that is taken when neither part settles the matter alone, and the other.
    let (edges, usual) = (graph.edges(branch), usize::from(is_and == is_negated));
    let (rare_edge, rare_share) = (edges[1 - usual], graph.probability(edges[1 - usual]));
    let is_condition = |part: NodeId| graph.ty(part) == Type::I32 && graph.facts[part].is_boolean();
    let spares_work = parts.iter().any(|&part| graph.comparison(part).is_some());
    if rare_share > MAX_SPLIT_CONDITION_SHARE || !parts.into_iter().all(is_condition) || !spares_work {
        return None;
    }
    graph.sole_user(operand).and(graph.sole_user(combined))?;
    let (after_rare, mut ways) = (graph.control_uses(rare_edge).next()?, [control; 3]);
    for (part, number) in parts.into_iter().zip(1..) {
        let settles = s.boolean(part, !is_and);
        [ways[number], ways[0]] = s.fork(ways[0], settles, rare_share / 2.0);
    }
    let rare = s.add(Op::Region, None, &ways[1..]);
    s.set_input(after_rare.user, after_rare.position, rare);
    s.replace(edges[usual], ways[0]);
    [rare_edge, branch].into_iter().for_each(|node| s.kill(node));
    Some(branch)
}

/// A check of a condition that is zero → nothing.
pub fn drop_passing_check(s: &mut Simplifier, check: NodeId) -> Option<NodeId> {
    let [control, condition] = s.graph.operands(check);
    (!s.graph.facts[condition].truth()?).then_some(control)
}

/// `region(c)` → `c`, with each of its phis becoming its one value.
pub fn dissolve_region(s: &mut Simplifier, region: NodeId) -> Option<NodeId> {
    let &[control] = s.graph.inputs(region) else { return None };
    for phi in s.graph.phis(region).collect::<Vec<_>>() {
        s.replace(phi, s.graph.input(phi, 1));
    }
    Some(control)
}

/// `region(region(a, b), c)` → `region(a, b, c)`, and with it `phi(phi(1, 2), 3)` → `phi(1, 2, 3)`.
///
/// The inner phis may have no users but the outer ones, since they cease to be.
pub fn flatten_regions(s: &mut Simplifier, outer: NodeId) -> Option<NodeId> {
    let (graph, arity) = (&s.graph, s.graph.inputs(outer).len());
    let only_feeds_outer = |phi: NodeId, position: usize| {
        let is_outer_phi = |user: NodeId| graph.op(user) == Op::Phi && graph.input(user, 0) == outer;
        graph.uses(phi).all(|used| is_outer_phi(used.user) && used.position == position + 1)
    };
    let (position, &inner) = graph.inputs(outer).iter().enumerate().find(|&(position, &inner)| {
        graph.op(inner) == Op::Region
            && arity + graph.inputs(inner).len() <= WIDE_MERGE
            && graph.phis(inner).all(|phi| only_feeds_outer(phi, position))
    })?;
    let (inner_phis, edges): (Vec<NodeId>, usize) = (graph.phis(inner).collect(), graph.inputs(inner).len());
    for phi in graph.phis(outer).collect::<Vec<_>>() {
        let mut inputs: SmallVec<NodeId, 16> = s.graph.inputs(phi).into();
        let value = inputs.remove(position + 1);
        let is_merged = inner_phis.contains(&value);
        inputs.extend((1..=edges).map(|column| if is_merged { s.graph.input(value, column) } else { value }));
        s.set_inputs(phi, &inputs);
    }
    let mut inputs: SmallVec<NodeId, 16> = s.graph.inputs(outer).into();
    inputs.remove(position);
    inputs.extend(s.graph.inputs(inner));
    s.set_inputs(outer, &inputs);
    inner_phis.into_iter().chain([inner]).for_each(|node| s.kill(node));
    Some(outer)
}

/// A loop with no effects, whose values nothing else uses, and that is sure to end → one pass through it.
pub fn remove_empty_loop(s: &mut Simplifier, header: NodeId) -> Option<NodeId> {
    let (graph, (branch, index)) = (&s.graph, s.graph.latch_of(header)?);
    let varying = (graph.input(branch, 0) == header).then(|| values_kept_inside(graph, header, branch))??;
    let ends = |phi| Counter::of(graph, phi).is_some_and(|counter| counter.ends_loop(graph, &varying));
    if graph.phis(header).any(ends) {
        s.decide(branch, 1 - index, "remove_empty_loop");
    }
    None
}

/// All that depends on the phis of a loop, if nothing uses any of it but the loop's one `branch`.
fn values_kept_inside(graph: &Graph, header: NodeId, branch: NodeId) -> Option<Vec<NodeId>> {
    let (mut values, mut searched): (Vec<NodeId>, usize) = (graph.phis(header).collect(), 0);
    while let Some(&value) = values.get(searched) {
        for user in graph.value_users(value) {
            if user != branch && !values.contains(&user) {
                (graph.op(user).floats() && values.len() < MAX_EMPTY_LOOP_SIZE).then(|| values.push(user))?;
            }
        }
        searched += 1;
    }
    Some(values)
}
