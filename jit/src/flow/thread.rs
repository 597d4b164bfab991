//! Jump threading: a path on which a branch's outcome is already known gets its own copy of the way there, without
//! the branch.
//!
//! ```text
//!   t = 0    t = x          t = 0    t = x
//!       \    /                |        |
//!       merge       →       merge'   merge
//!        if t                 |       if t
//!       /    \                |      /    \
//!    false   true             +--false    true
//! ```
//!
//! The search goes backward from the branch, following the tested value up through phis, until it meets edges that
//! settle the outcome. All edges with one outcome share one copy. Going round a loop's back edge turns a state machine
//! into one loop for each state, and can leave a cycle with several entries.

use std::collections::BinaryHeap;

use hashbrown::{HashMap, HashSet};

use super::known::{Known, Test};
use super::rebuild::rebuild;
use super::versions::{VersionId, Versions};
use super::{Flow, FlowCache};
use crate::CompileError;
use crate::graph::{Facts, Graph, NodeId, Op};
use crate::ids::IdVec;
use crate::schedule::BlockId;
use crate::simplify::Simplifier;
use crate::tuning::{
    BRANCH_COST, LEAST_PROBABILITY, MAX_SPLIT_DEPTH, MAX_THREADED_BLOCKS, MAX_THREADED_SIZE, MIN_THREADED_LOOP_SHARE,
    SWITCH_COST,
};

/// A block serves one branch in each round, so a chain of flags takes several.
pub fn thread_jumps(s: &mut Simplifier, cache: &mut FlowCache) -> Result<(), CompileError> {
    for _ in 0..super::rounds(s) {
        if !s.graph.ids().any(|node| may_be_threaded(&s.graph, node)) {
            break;
        }
        let flow = cache.take(s);
        let mut threader = Threader {
            graph: &s.graph,
            flow: &flow,
            versions: Versions::new(flow.cfg()),
            is_claimed: IdVec::filled(false, flow.cfg().blocks.len()),
            shortcuts: HashMap::new(),
            gain: 0.0,
            threaded: Vec::new(),
        };
        let mut blocks: Vec<BlockId> = flow.cfg().blocks.ids().collect();
        blocks.sort_by(|&a, &b| flow.cfg().frequency(b).total_cmp(&flow.cfg().frequency(a)));
        blocks.into_iter().for_each(|block| threader.consider(block));
        let Threader { mut versions, shortcuts, gain, threaded, .. } = threader;
        if threaded.is_empty() || !flow.is_worth_rebuilding(gain) {
            cache.put_back(s, flow);
            break;
        }
        for version in versions.0.ids() {
            let from = versions.0[version].block;
            versions.redirect(version, |to| shortcuts.get(&(from, to)).copied());
        }
        threaded.into_iter().for_each(|rule| s.count(rule));
        rebuild(s, flow, &versions, &HashSet::new())?;
    }
    Ok(())
}

/// The value that a branch's operand is a function of, by way of a few operations with constants.
fn subject_of(graph: &Graph, operand: NodeId) -> NodeId {
    let inner = |&node: &NodeId| {
        let mut variables = graph.inputs(node).iter().copied().filter(|&input| graph.constant(input).is_none());
        variables.next().filter(|_| graph.op(node).floats() && variables.next().is_none())
    };
    std::iter::successors(Some(operand), inner).take(MAX_SPLIT_DEPTH + 1).last().unwrap_or(operand)
}

/// A value can be known on some paths and not others only if it is a phi, or something else tests it too.
fn may_be_threaded(graph: &Graph, branch: NodeId) -> bool {
    matches!(graph.op(branch), Op::If | Op::Switch(_)) && {
        let (operand, subject) = (graph.input(branch, 1), subject_of(graph, graph.input(branch, 1)));
        graph.op(subject) == Op::Phi || graph.sole_user(subject).is_none() || graph.sole_user(operand).is_none()
    }
}

/// A block from which the tested value flows on to the branch.
#[derive(Clone, Copy)]
struct Approach {
    /// The value, as it is called in this block.
    subject: NodeId,
    /// How likely control is to get from here to the branch.
    reach: f32,
}

/// An edge on which the outcome is known.
#[derive(Clone, Copy)]
struct Seed {
    from: BlockId,
    to: BlockId,
    outcome: u32,
    /// How often it leads to the branch.
    flow: f32,
}

#[derive(Default)]
struct Search {
    approaches: HashMap<BlockId, Approach>,
    /// The edges along which the value flows from one approach to the next.
    links: Vec<(BlockId, BlockId)>,
    seeds: Vec<Seed>,
}

impl Search {
    /// The blocks that lie between `seeds` and the branch.
    fn blocks_after(&self, seeds: &[Seed]) -> Vec<BlockId> {
        let mut blocks: Vec<BlockId> = seeds.iter().map(|seed| seed.to).collect();
        blocks.sort_unstable();
        blocks.dedup();
        while let Some(&(_, to)) = self.links.iter().find(|(from, to)| blocks.contains(from) && !blocks.contains(to)) {
            blocks.push(to);
        }
        blocks
    }
}

struct Threader<'a> {
    graph: &'a Graph,
    flow: &'a Flow,
    versions: Versions,
    is_claimed: IdVec<BlockId, bool>,
    /// Where each seed leads in place of its block's original.
    shortcuts: HashMap<(BlockId, BlockId), VersionId>,
    gain: f32,
    /// The name of each thing that has been done.
    threaded: Vec<&'static str>,
}

impl Threader<'_> {
    fn consider(&mut self, block: BlockId) {
        let (cfg, branch) = (self.flow.cfg(), self.flow.cfg().blocks[block].last);
        let could_pay = self.flow.is_worth_copying(cfg.frequency(block) * SWITCH_COST, 1);
        if !could_pay || self.is_claimed[block] || !may_be_threaded(self.graph, branch) {
            return;
        }
        // Threading a loop's header for a few of its runs would only spoil the loop for other passes.
        let mut search = self.search(block, true);
        let crosses_header = search.blocks_after(&search.seeds).iter().any(|&block| cfg.is_loop(block));
        let flow: f32 = search.seeds.iter().map(|seed| seed.flow).sum();
        if crosses_header && flow < MIN_THREADED_LOOP_SHARE * cfg.frequency(block) {
            search = self.search(block, false);
        }
        let mut seeds = std::mem::take(&mut search.seeds);
        seeds.sort_by_key(|seed| seed.outcome);
        let is_threaded =
            seeds.chunk_by(|a, b| a.outcome == b.outcome).filter(|seeds| self.thread(block, &search, seeds)).count()
                > 0;
        if is_threaded {
            let ways = &mut self.versions.0[VersionId::original(block)].ways;
            let total: f32 = ways.iter().map(|way| way.probability).sum();
            ways.iter_mut().for_each(|way| way.probability /= total.max(f32::MIN_POSITIVE));
        }
    }

    /// The edge that the branch which ends `block` takes if its subject is `value`, as that is at the end of `from`.
    fn outcome(&self, block: BlockId, from: BlockId, value: NodeId) -> Option<u32> {
        let (graph, branch) = (self.graph, self.flow.cfg().blocks[block].last);
        let known = Known { graph, cfg: self.flow.cfg(), block_of: &self.flow.placement.block_of, block: from };
        let operand = graph.input(branch, 1);
        let (subject, test) = (subject_of(graph, operand), Test::of(graph, operand));
        if graph.op(branch) == Op::If && test.value == subject {
            return known.outcome(test.with_value(value)).map(|holds| u32::from(!holds));
        }
        graph.decided_edge(graph.op(branch), facts_if(graph, operand, subject, known.facts(value)))
    }

    fn search(&self, block: BlockId, crosses_headers: bool) -> Search {
        let (graph, cfg, mut search) = (self.graph, self.flow.cfg(), Search::default());
        let subject = subject_of(graph, graph.input(cfg.blocks[block].last, 1));
        search.approaches.insert(block, Approach { subject, reach: 1.0 });
        // Last block first, so that all the ways on from one have been added up by its turn.
        let mut pending = BinaryHeap::from([block]);
        while let Some(to) = pending.pop() {
            let Approach { subject, reach } = search.approaches[&to];
            let is_merged_here = graph.op(subject) == Op::Phi && self.flow.block(subject) == to;
            if (self.flow.block(subject) == to && !is_merged_here) || (cfg.is_loop(to) && !crosses_headers) {
                continue;
            }
            for (position, &from) in cfg.predecessors[to].iter().enumerate() {
                let subject = if is_merged_here { graph.input(subject, position + 1) } else { subject };
                let reach = reach * cfg.probability(from, to);
                if let Some(outcome) = self.outcome(block, from, subject) {
                    search.seeds.push(Seed { from, to, outcome, flow: reach * cfg.frequency(from) });
                    continue;
                }
                let has_room =
                    search.approaches.len() < MAX_THREADED_BLOCKS && self.flow.sizes[from] <= MAX_THREADED_SIZE;
                if has_room && !self.is_claimed[from] && !search.approaches.contains_key(&from) {
                    search.approaches.insert(from, Approach { subject, reach: 0.0 });
                    pending.push(from);
                }
                if let Some(approach) =
                    search.approaches.get_mut(&from).filter(|known| known.subject == subject && from != block)
                {
                    approach.reach += reach;
                    search.links.push((from, to));
                }
            }
        }
        search
    }

    /// Copies the way from `seeds`, which agree on the outcome, to the branch that ends `block`, if that pays.
    fn thread(&mut self, block: BlockId, search: &Search, seeds: &[Seed]) -> bool {
        let (cfg, blocks) = (self.flow.cfg(), search.blocks_after(seeds));
        let is_switch = self.graph.op(cfg.blocks[block].last) != Op::If;
        let (flow, size) =
            (seeds.iter().map(|seed| seed.flow).sum::<f32>(), blocks.iter().map(|&block| self.flow.sizes[block]).sum());
        let gain = flow * if is_switch { SWITCH_COST } else { BRANCH_COST };
        if size > MAX_THREADED_SIZE || !self.flow.is_worth_copying(gain, size) {
            return false;
        }
        let mut copy = |copied: BlockId| {
            if copied == block {
                self.versions.add_decided(cfg, block, seeds[0].outcome)
            } else {
                self.versions.add(cfg, copied)
            }
        };
        let copies: HashMap<BlockId, VersionId> = blocks.iter().map(|&copied| (copied, copy(copied))).collect();
        for &from in &blocks {
            self.is_claimed[from] = true;
            self.versions.redirect(copies[&from], |to| search.links.contains(&(from, to)).then(|| copies[&to]));
        }
        self.shortcuts.extend(seeds.iter().map(|seed| ((seed.from, seed.to), copies[&seed.to])));
        let remaining = &mut self.versions.0[VersionId::original(block)].ways[seeds[0].outcome as usize].probability;
        *remaining = (*remaining - flow / cfg.frequency(block)).max(*remaining * LEAST_PROBABILITY.sqrt());
        self.gain += gain;
        self.threaded.push(if is_switch { "thread_switch" } else { "thread_branch" });
        true
    }
}

/// What is known of `node`, which is a function of `subject` alone, if `facts` are known of that.
fn facts_if(graph: &Graph, node: NodeId, subject: NodeId, facts: Facts) -> Facts {
    if node == subject {
        return facts;
    }
    graph.infer(node, |input| facts_if(graph, input, subject, facts)).unwrap_or(graph.facts[node])
}
