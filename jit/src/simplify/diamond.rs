//! Diamonds: two edges of one branch that meet again in a region, with little or nothing in between.
//!
//! ```text
//!       If c
//!      /    \
//!   Edge    Edge    →    Select(c, a, b)
//!      \    /
//!      Region ← Phi(a, b)
//! ```
//!
//! The values of the arms float, so collapsing a diamond computes both. An effect can stay only if the other arm has
//! its twin: nothing that may trap is ever run on a guess.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{Graph, NodeId, Op};
use crate::tuning::{MAX_TWIN_EFFECTS, MIN_COLLAPSED_SHARE, MISPREDICTION_COST};
use crate::x64::Class;

struct Diamond {
    branch: NodeId,
    region: NodeId,
    /// The inputs of the region that the true and the false arm are.
    positions: [usize; 2],
    /// The effects of the two arms, which do the same things in the same order.
    twins: SmallVec<[NodeId; 2], MAX_TWIN_EFFECTS>,
}

impl Diamond {
    /// The diamond that has input `position` of `region` as one of its arms.
    fn at(graph: &Graph, region: NodeId, position: usize) -> Option<Diamond> {
        let is_access = |node: NodeId| matches!(graph.op(node), Op::Load(_) | Op::Store(_));
        let above = |&node: &NodeId| is_access(node).then(|| graph.input(node, 0));
        let edge =
            std::iter::successors(Some(graph.input(region, position)), above).take(MAX_TWIN_EFFECTS + 1).last()?;
        let branch = matches!(graph.op(edge), Op::Edge { .. }).then(|| graph.input(edge, 0))?;
        let (mut ends, mut twins) = ((graph.op(branch) == Op::If).then(|| graph.edges(branch))?, SmallVec::new());
        loop {
            let [first, second] = [graph.control_uses(ends[0]).next()?, graph.control_uses(ends[1]).next()?];
            ends = [first.user, second.user];
            if ends == [region; 2] {
                return Some(Diamond { branch, region, positions: [first.position, second.position], twins });
            }
            // The twin that is kept reports the traps of both, so it must at least name the right function.
            let are_twins = is_access(ends[0])
                && graph.op(ends[0]) == graph.op(ends[1])
                && graph.ty(graph.input(ends[0], 2)) == graph.ty(graph.input(ends[1], 2))
                && graph.origins.are_in_one_activation(graph.origin_of(ends[0]), graph.origin_of(ends[1]));
            are_twins.then(|| twins.push(ends))?;
        }
    }

    /// The pairs of values that the branch chooses between.
    fn choices<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = [NodeId; 2]> + 'a {
        let operands = self.twins.iter().flat_map(move |twins| {
            (1..graph.inputs(twins[0]).len()).map(move |position| twins.map(|twin| graph.input(twin, position)))
        });
        let merged = graph.phis(self.region).map(|phi| self.positions.map(|position| graph.input(phi, position + 1)));
        operands.chain(merged).filter(|pair| pair[0] != pair[1] && !self.twins.contains(pair))
    }

    /// The instructions that it takes to compute both arms and choose, if that can be done within `budget`.
    fn cost(&self, graph: &Graph, budget: u32) -> Option<u32> {
        let (mut cost, mut pending, mut counted) = (0, SmallVec::<NodeId, 16>::new(), SmallVec::<NodeId, 16>::new());
        let compared = graph.comparison(graph.input(self.branch, 1)).map(|(_, [left, _])| graph.ty(left));
        for pair in self.choices(graph) {
            // There is no choosing between memory states, and only a float comparison makes a mask for floats.
            graph.value_type(pair[0]).filter(|&ty| Class::of(ty) == Class::Int || compared == Some(ty))?;
            pending.extend(pair);
            cost = Some(cost + 1).filter(|&cost| cost <= budget)?;
        }
        while let Some(node) = pending.pop() {
            let is_in_arm = graph.position(node) > graph.position(self.branch) && graph.op(node).floats();
            if is_in_arm && !counted.contains(&node) {
                counted.push(node);
                pending.extend(graph.inputs(node));
                cost = Some(cost + graph.op(node).latency()).filter(|&cost| cost <= budget)?;
            }
        }
        Some(cost)
    }

    /// Returns the position of the input that stands for both arms afterwards.
    fn collapse(self, s: &mut Simplifier) -> usize {
        let ([mut control, condition], edges) = (s.graph.operands(self.branch), s.graph.edges(self.branch));
        let probability = s.graph.probability(edges[0]);
        let choose = |s: &mut Simplifier, pair: [NodeId; 2]| {
            if pair[0] == pair[1] { pair[0] } else { s.select(condition, pair, probability) }
        };
        for [kept, twin] in self.twins {
            s.graph.continue_from(kept);
            for position in 1..s.graph.inputs(kept).len() {
                let operand = choose(s, [kept, twin].map(|effect| s.graph.input(effect, position)));
                s.set_input(kept, position, operand);
            }
            s.set_input(kept, 0, std::mem::replace(&mut control, kept));
            s.replace(twin, kept);
        }
        let (kept, gone) = (self.positions[0].min(self.positions[1]), self.positions[0].max(self.positions[1]));
        s.graph.continue_from(self.region);
        for phi in s.graph.phis(self.region).collect::<Vec<_>>() {
            let value = choose(s, self.positions.map(|position| s.graph.input(phi, position + 1)));
            s.set_input(phi, kept + 1, value);
        }
        s.set_input(self.region, kept, control);
        s.remove_merge_inputs(self.region, &[gone]);
        edges.into_iter().chain([self.branch]).for_each(|node| s.kill(node));
        kept
    }
}

/// Collapses each diamond that ends at `region` and is within its `budget`, and then any that was around it.
fn collapse_all(s: &mut Simplifier, region: NodeId, budget: impl Fn(&Graph, &Diamond) -> u32) -> Option<NodeId> {
    let arity = s.graph.inputs(region).len();
    for mut position in (0..arity).rev() {
        while position < s.graph.inputs(region).len()
            && let Some(diamond) = Diamond::at(&s.graph, region, position)
            && diamond.cost(&s.graph, budget(&s.graph, &diamond)).is_some()
        {
            position = diamond.collapse(s);
        }
    }
    (s.graph.inputs(region).len() < arity).then_some(region)
}

/// `if c {} else {}` → nothing, and the same when both arms do just the same.
pub fn remove_empty_diamond(s: &mut Simplifier, region: NodeId) -> Option<NodeId> {
    collapse_all(s, region, |_, _| 0)
}

/// `phi(a, b)` after `if c` → `c ? a : b`, when the arms cost less than the branch's mispredictions would.
pub fn collapse_diamond(s: &mut Simplifier, region: NodeId) -> Option<NodeId> {
    collapse_all(s, region, |graph, diamond| {
        let [first, second] = graph.edges(diamond.branch).map(|edge| graph.probability(edge));
        let mispredicted = first.min(second);
        if mispredicted < MIN_COLLAPSED_SHARE { 0 } else { (mispredicted * MISPREDICTION_COST) as u32 }
    })
}
