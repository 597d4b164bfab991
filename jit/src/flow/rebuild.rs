//! Makes the graph again, with its blocks in the [`Versions`] that a pass has asked for.
//!
//! Copying a block in place would give its values two definitions, and leave each use to find the right one. Building
//! afresh solves that as the builder solves it for locals: such a value is a variable that edges carry to where it is
//! live, and it gets a phi where they disagree. Loop nodes go wherever edges now retreat to.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::Flow;
use super::versions::{Version, VersionId, Versions};
use crate::CompileError;
use crate::graph::{Estimate, Graph, NodeId, Op};
use crate::ids::{Groups, IdVec};
use crate::liveness::{self, Accesses};
use crate::schedule::{BlockId, Schedule};
use crate::simplify::{Row, Simplifier};

/// The selects in `branching` become diamonds on the way.
pub fn rebuild(
    s: &mut Simplifier,
    flow: Flow,
    versions: &Versions,
    branching: &HashSet<NodeId>,
) -> Result<(), CompileError> {
    let schedule = Schedule::without_copies(&mut s.graph, flow.placement);
    let ordering = versions.order(&schedule.cfg);
    let mut counts = IdVec::filled(0, schedule.cfg.blocks.len());
    ordering.versions.iter().for_each(|&version| counts[versions.0[version].block] += 1);
    let live = live_variables(&s.graph, &schedule, |block| counts[block] > 1)?;
    let old = s.start_again();
    let mut rebuilder = Rebuilder {
        new: IdVec::filled(Graph::START, old.len()),
        old: &old,
        schedule: &schedule,
        versions,
        branching,
        live,
        s,
        control: Graph::START,
        arrivals: versions.0.ids().map(|_| Vec::new()).collect(),
    };
    let mut loops = Vec::new();
    for &version in &ordering.versions {
        if let Some(mut start) = rebuilder.merge_arrivals(version) {
            if let Some(trips) = ordering.trips[version] {
                start = rebuilder.s.open_loop(&start, trips, |_| true);
                loops.push((version, start.clone()));
            }
            rebuilder.enter(versions.0[version].block, &start);
        }
        rebuilder.copy_block(&versions.0[version]);
        rebuilder.s.check_size()?;
    }
    for (version, start) in loops {
        let back = rebuilder.merge_arrivals(version);
        rebuilder.s.close_loop(&start, back.as_deref());
    }
    s.run();
    Ok(())
}

/// For each block, the values that it needs on entry and that come from a block which `has_versions`.
fn live_variables(
    graph: &Graph,
    schedule: &Schedule,
    has_versions: impl Fn(BlockId) -> bool,
) -> Result<Groups<BlockId, NodeId>, CompileError> {
    let (mut uses, mut definitions) = (Vec::new(), Vec::new());
    for block in schedule.cfg.blocks.ids().filter(|&block| has_versions(block)) {
        for &node in &schedule.nodes[block] {
            let as_value = graph.uses(node).filter(|used| {
                !graph.op(used.user).takes_control_at(used.position)
                    && (graph.op(used.user), used.position) != (Op::Phi, 0)
            });
            let users = as_value.filter_map(|used| schedule.block_of_use(graph, used));
            uses.extend(users.filter(|&user| user != block).map(|user| (node, user)));
            definitions.push((node, block));
        }
    }
    let variables = graph.len();
    let accesses = Accesses {
        variables,
        exposed_uses: Groups::new(variables, &uses),
        definitions: Groups::new(variables, &definitions),
    };
    liveness::live_in(schedule.cfg.blocks.len(), &schedule.cfg.predecessors, &accesses)
}

struct Rebuilder<'a> {
    old: &'a Graph,
    schedule: &'a Schedule,
    versions: &'a Versions,
    branching: &'a HashSet<NodeId>,
    live: Groups<BlockId, NodeId>,
    s: &'a mut Simplifier,
    /// What stands for each old node in the version being made.
    new: IdVec<NodeId, NodeId>,
    control: NodeId,
    /// The edges that wait for each version: control, then the values of its old phis and of its live variables.
    arrivals: IdVec<VersionId, Vec<Vec<NodeId>>>,
}

impl Rebuilder<'_> {
    fn merge_arrivals(&mut self, version: VersionId) -> Option<Row> {
        let arrivals = std::mem::take(&mut self.arrivals[version]);
        self.s.graph.origin = self.old.origin_of(self.schedule.cfg.blocks[self.versions.0[version].block].head);
        (!arrivals.is_empty()).then(|| self.s.merge(&arrivals))
    }

    fn enter(&mut self, block: BlockId, start: &[NodeId]) {
        self.control = start[0];
        let variables = self.schedule.phis(self.old, block).chain(self.live[block].iter().copied());
        for (variable, &value) in variables.zip(&start[1..]) {
            self.new[variable] = value;
        }
    }

    fn copy_block(&mut self, version: &Version) {
        let (old, mut branch) = (self.old, None);
        for &node in self.schedule.nodes[version.block][1..].iter().filter(|&&node| old.op(node) != Op::Phi) {
            let (op, ty) = (old.op(node), old.value_type(node));
            let mut inputs: SmallVec<NodeId, 8> = old.inputs(node).iter().map(|&input| self.new[input]).collect();
            if op.is_control() {
                inputs[0] = self.control;
            }
            self.s.graph.origin = old.origin_of(node);
            match op {
                Op::If | Op::Switch(_) if version.ways.len() == 1 => {}
                Op::If | Op::Switch(_) => branch = Some(self.s.add(op, ty, &inputs)),
                Op::Select(probability) if self.branching.contains(&node) => {
                    self.new[node] = self.diamond(&inputs, probability)
                }
                _ if op.floats() => self.new[node] = self.s.node(op, old.ty(node), &inputs),
                _ if op.is_effect() => {
                    (self.control, self.new[node]) = self.s.effect(op, ty, &inputs);
                    // Other facts may rest on a counter's range, which a copy's inputs need not be within.
                    if matches!(op, Op::Load(_)) && self.control != inputs[0] {
                        self.s.assume(self.control, old.facts[node]);
                    }
                }
                _ => self.new[node] = self.s.add(op, ty, &inputs),
            }
        }
        branch.into_iter().for_each(|branch| self.s.enqueue(branch));
        for (index, way) in (0..).zip(&version.ways) {
            let edge = Op::Edge { index, probability: Estimate(way.probability) };
            let control = branch.map_or(self.control, |branch| self.s.add(edge, None, &[branch]));
            let (to, column) =
                (self.versions.0[way.to].block, 1 + self.schedule.cfg.blocks[version.block].merge_position);
            let merged = self.schedule.phis(old, to).map(|phi| old.input(phi, column));
            let values = merged.chain(self.live[to].iter().copied()).map(|value| self.new[value]);
            self.arrivals[way.to].push(std::iter::once(control).chain(values).collect());
        }
    }

    /// A branch and a phi for a select with these `inputs`.
    fn diamond(&mut self, inputs: &[NodeId], Estimate(probability): Estimate) -> NodeId {
        let [if_true, if_false] = self.s.fork(self.control, inputs[0], probability);
        let merged = self.s.merge(&[[if_true, inputs[1]], [if_false, inputs[2]]]);
        self.control = merged[0];
        merged[1]
    }
}
