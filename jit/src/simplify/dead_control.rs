//! The removal of what can no longer be reached.
//!
//! A branch with a known outcome is only noted at first. Once the worklist is empty, all such branches are cut
//! together and everything that they made unreachable goes at once. No rule ever sees half-dead code, so none has to
//! guard against a loop that only its own back edge keeps alive, or a value that depends on itself.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{Estimate, Graph, NodeId, Op, Use};
use crate::ids::IdVec;
use crate::tuning::STATIC_TRIPS;

/// A branch that is known to take one edge, and the rule that found that out.
#[derive(Clone, Copy)]
pub struct Decision {
    pub branch: NodeId,
    pub edge: u32,
    pub rule: &'static str,
}

/// Cuts the decided branches, then removes all control that the start no longer leads to, with all that uses it.
pub fn sweep(s: &mut Simplifier) {
    for decision in std::mem::take(&mut s.decided) {
        cut_branch(s, decision);
    }
    let reachable = s.graph.reachable_control();
    let (mut dead, mut lost_loop_entry) = (Vec::new(), false);
    for node in s.graph.ids() {
        match s.graph.op(node) {
            op if op.is_control() && !reachable[node] => dead.push(node),
            op if op.is_merge() => {
                lost_loop_entry |= op != Op::Region && !reachable[s.graph.input(node, 0)];
                remove_dead_inputs(s, node, &reachable);
            }
            _ => {}
        }
    }
    while let Some(node) = dead.pop() {
        if s.graph.op(node) != Op::Dead {
            dead.extend(s.graph.uses(node).map(|used| used.user));
            s.kill(node);
        }
    }
    if lost_loop_entry {
        find_loops_again(s);
    }
}

/// Joins the taken edge to the control above the branch, and cuts the others loose.
fn cut_branch(s: &mut Simplifier, Decision { branch, edge: taken, rule }: Decision) {
    // A branch can be noted more than once, or have been removed since.
    if s.graph.op(branch) == Op::Dead {
        return;
    }
    let is_taken = |&edge: &NodeId| matches!(s.graph.op(edge), Op::Edge { index, .. } if index == taken);
    let edge = s.graph.uses(branch).map(|used| used.user).find(is_taken).expect("a branch has all its edges");
    s.replace(edge, s.graph.input(branch, 0));
    s.kill(branch);
    s.count(rule);
}

fn remove_dead_inputs(s: &mut Simplifier, merge: NodeId, reachable: &IdVec<NodeId, bool>) {
    let positions = (0..s.graph.inputs(merge).len()).rev();
    let dead: SmallVec<usize, 4> = positions.filter(|&position| !reachable[s.graph.input(merge, position)]).collect();
    if !dead.is_empty() {
        s.remove_merge_inputs(merge, &dead);
        // A loop is left with one input, so it is a loop no more.
        s.graph.set_op(merge, Op::Region);
    }
}

/// A cycle with several entries has lost the one that its loop node stood at. This gives each cycle a loop node again.
fn find_loops_again(s: &mut Simplifier) {
    let retreating = retreating_edges(&s.graph);
    for merge in s.graph.ids().filter(|&node| s.graph.op(node).is_merge()).collect::<Vec<_>>() {
        let arity = s.graph.inputs(merge).len();
        let (back, forward): (Vec<usize>, Vec<usize>) =
            (0..arity).partition(|position| retreating[merge].contains(position));
        if back.is_empty() {
            s.graph.set_op(merge, Op::Region);
            continue;
        }
        let phis: Vec<NodeId> = s.graph.phis(merge).collect();
        let sides = [&forward, &back].map(|positions| {
            let inputs: Vec<NodeId> = positions.iter().map(|&position| s.graph.input(merge, position)).collect();
            (s.add(Op::Region, None, &inputs), positions)
        });
        for phi in phis {
            let [entry, back] = sides.map(|(region, positions)| {
                let values = positions.iter().map(|&position| s.graph.input(phi, position + 1));
                let inputs: Vec<NodeId> = std::iter::once(region).chain(values).collect();
                s.add(Op::Phi, s.graph.value_type(phi), &inputs)
            });
            s.set_inputs(phi, &[merge, entry, back]);
            [entry, back].into_iter().for_each(|phi| s.enqueue(phi));
        }
        s.set_inputs(merge, &sides.map(|(region, _)| region));
        sides.into_iter().for_each(|(region, _)| s.enqueue(region));
        if s.graph.op(merge) == Op::Region {
            s.graph.set_op(merge, Op::Loop { trips: Estimate(STATIC_TRIPS) });
        }
    }
}

/// For each merge, the inputs by which a depth-first search from the start comes back to it.
fn retreating_edges(graph: &Graph) -> IdVec<NodeId, SmallVec<usize, 1>> {
    let mut retreating: IdVec<NodeId, SmallVec<usize, 1>> = IdVec::filled(SmallVec::new(), graph.len());
    let (mut is_visited, mut is_on_path) = (IdVec::filled(false, graph.len()), IdVec::filled(false, graph.len()));
    let mut path = vec![(Graph::START, graph.control_uses(Graph::START))];
    while let Some((node, uses)) = path.last_mut() {
        match uses.next() {
            Some(Use { user, position }) if is_on_path[user] => retreating[user].push(position),
            Some(Use { user, .. }) if is_visited[user] => {}
            Some(Use { user, .. }) => {
                (is_visited[user], is_on_path[user]) = (true, true);
                path.push((user, graph.control_uses(user)));
            }
            None => {
                is_on_path[*node] = false;
                path.pop();
            }
        }
    }
    retreating
}
