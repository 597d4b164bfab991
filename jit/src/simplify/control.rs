//! Rules for control, and the removal of what can no longer be reached.
//!
//! A branch with a known condition is only noted at first. Once the worklist is empty, all such branches are cut
//! together and everything that they made unreachable goes at once. No rule ever sees half-dead code, so none has to
//! guard against a loop that only its own back edge keeps alive, or a value that depends on itself.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{Graph, NodeId, Op};
use crate::operator::Type;

impl Graph {
    /// The edge that `branch` takes on `operand`, if that is known.
    pub fn decided_edge(&self, branch: Op, operand: NodeId) -> Option<u32> {
        let Op::Switch(arms) = branch else { return self.facts[operand].truth().map(|holds| u32::from(!holds)) };
        let (arms, index) = (&self.switches[arms], self.facts[operand].as_constant(Type::I32)?);
        arms.get(index as usize).or(arms.last()).copied()
    }
}

/// Notes a branch whose outcome is known, for the next sweep.
pub fn decide_branch(s: &mut Simplifier, branch: NodeId) -> Option<NodeId> {
    let edge = s.graph.decided_edge(s.graph.op(branch), s.graph.input(branch, 1))?;
    s.decided.push((branch, edge));
    None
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

/// Cuts the decided branches, then removes all control that the start no longer leads to, with all that uses it.
pub fn remove_dead_control(s: &mut Simplifier) {
    for (branch, taken) in std::mem::take(&mut s.decided) {
        cut_branch(s, branch, taken);
    }
    let reachable = s.graph.reachable_control();
    let mut dead = Vec::new();
    for node in s.graph.ids() {
        match s.graph.op(node) {
            op if op.is_control() && !reachable[node] => dead.push(node),
            op if op.is_merge() => remove_merge_inputs(s, node, |input| !reachable[input]),
            _ => {}
        }
    }
    while let Some(node) = dead.pop() {
        if s.graph.op(node) != Op::Dead {
            dead.extend(s.graph.uses(node).map(|used| used.user));
            s.kill(node);
        }
    }
}

/// Joins the taken edge to the control above the branch, and cuts the others loose.
fn cut_branch(s: &mut Simplifier, branch: NodeId, taken: u32) {
    // A branch can be noted more than once.
    if s.graph.op(branch) == Op::Dead {
        return;
    }
    let is_taken = |&edge: &NodeId| matches!(s.graph.op(edge), Op::Edge { index, .. } if index == taken);
    let edge = s.graph.uses(branch).map(|used| used.user).find(is_taken).expect("a branch has all its edges");
    s.replace(edge, s.graph.input(branch, 0));
    s.kill(branch);
    *s.fired.entry("decide_branch").or_default() += 1;
}

/// Removes the dead inputs of a region, and the same column of each of its phis.
fn remove_merge_inputs(s: &mut Simplifier, region: NodeId, is_dead: impl Fn(NodeId) -> bool) {
    let positions = (0..s.graph.inputs(region).len()).rev();
    let dead: SmallVec<[usize; 4]> = positions.filter(|&position| is_dead(s.graph.input(region, position))).collect();
    if dead.is_empty() {
        return;
    }
    for phi in s.graph.phis(region).collect::<Vec<_>>() {
        s.unnumber(phi);
        for &position in &dead {
            let value = s.graph.input(phi, position + 1);
            s.graph.swap_remove_input(phi, position + 1);
            s.enqueue_if_unused(value);
        }
        s.enqueue(phi);
    }
    dead.iter().for_each(|&position| s.graph.swap_remove_input(region, position));
    // A loop is left with one input, so it is a loop no more.
    s.graph.set_op(region, Op::Region);
    s.enqueue(region);
}
