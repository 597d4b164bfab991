//! Hoisting, peeling and unrolling. All three leave alone a cycle that has several entries.
//!
//! Pure values need no hoisting, since scheduling places them by frequency. These passes are for effects, which are
//! pinned, and for the cost of going round.

use hashbrown::{HashMap, HashSet};

use super::rebuild::rebuild;
use super::versions::{VersionId, Versions};
use super::{Flow, FlowCache};
use crate::CompileError;
use crate::graph::{Graph, NodeId, Op};
use crate::schedule::{BlockId, Cfg};
use crate::simplify::Simplifier;
use crate::tuning::{
    COLDER, JUMP_COST, MAX_INVARIANT_DEPTH, MAX_LOOP_BLOCKS, MAX_PEELED_SIZE, MAX_UNROLLED_SIZE, MAX_UNROLLING,
    MIN_HOISTING_TRIPS, MIN_LOOP_GAIN, MIN_UNROLLED_TRIPS,
};

/// A loop whose header dominates all of it.
struct Loop {
    header: BlockId,
    /// In reverse postorder, so the header is first.
    blocks: Vec<BlockId>,
}

impl Loop {
    /// The loops of modest size that go round at least this often, inner ones first.
    fn all(graph: &Graph, cfg: &Cfg, trips: f32) -> Vec<Loop> {
        let is_busy = |&header: &BlockId| graph.is_loop_with(cfg.blocks[header].head, trips);
        cfg.blocks.ids().rev().filter(is_busy).filter_map(|header| Loop::at(cfg, header)).collect()
    }

    fn at(cfg: &Cfg, header: BlockId) -> Option<Loop> {
        let latch = Some(cfg.predecessors[header][1]).filter(|&latch| cfg.dominators.dominates(header, latch))?;
        let (mut blocks, mut pending) = (vec![header], vec![latch]);
        while let Some(block) = pending.pop() {
            if !blocks.contains(&block) {
                (blocks.len() + cfg.predecessors[block].len() <= MAX_LOOP_BLOCKS).then(|| blocks.push(block))?;
                pending.extend(&cfg.predecessors[block]);
            }
        }
        blocks.sort_unstable();
        Some(Loop { header, blocks })
    }

    fn entry(&self, cfg: &Cfg) -> BlockId {
        cfg.predecessors[self.header][0]
    }

    fn latch(&self, cfg: &Cfg) -> BlockId {
        cfg.predecessors[self.header][1]
    }

    fn size(&self, flow: &Flow) -> u32 {
        self.blocks.iter().map(|&block| flow.sizes[block]).sum()
    }

    /// The instructions that it runs for each entry to the function.
    fn work(&self, flow: &Flow) -> f32 {
        self.blocks.iter().map(|&block| flow.cfg().frequency(block) * flow.sizes[block] as f32).sum()
    }

    /// Whether a value that is used in the loop is the same in every iteration.
    fn is_invariant(&self, graph: &Graph, flow: &Flow, node: NodeId, depth: u32) -> bool {
        // Hoisting a load has not yet moved the values that are computed from it.
        let follows_inputs =
            || graph.inputs(node).iter().all(|&input| self.is_invariant(graph, flow, input, depth - 1));
        flow.block(node) < self.header || (graph.op(node).floats() && depth > 0 && follows_inputs())
    }

    fn has_invariant_operands(&self, graph: &Graph, flow: &Flow, node: NodeId) -> bool {
        graph.inputs(node)[1..].iter().all(|&input| self.is_invariant(graph, flow, input, MAX_INVARIANT_DEPTH))
    }

    /// Adds a version of the whole loop whose back edge leads to `next`, and returns its header.
    fn copy(&self, cfg: &Cfg, versions: &mut Versions, next: VersionId) -> VersionId {
        let copies: HashMap<BlockId, VersionId> =
            self.blocks.iter().map(|&block| (block, versions.add(cfg, block))).collect();
        for block in &self.blocks {
            versions
                .redirect(copies[block], |to| if to == self.header { Some(next) } else { copies.get(&to).copied() });
        }
        copies[&self.header]
    }
}

/// Moves an invariant effect to the loop's entry if it is the first thing there that can be seen, or is a load that
/// cannot trap. Loads may pass each other: between two writes, any that fails may be the one to be reported.
pub fn hoist_effects(s: &mut Simplifier, cache: &mut FlowCache) {
    if !s.graph.has_loop_with(MIN_HOISTING_TRIPS) {
        return;
    }
    let (mut flow, mut has_hoisted) = (cache.take(s), false);
    for found in Loop::all(&s.graph, flow.cfg(), MIN_HOISTING_TRIPS) {
        let (header, frequency) = (flow.cfg().blocks[found.header].head, flow.cfg().frequency(found.header));
        for &block in &found.blocks {
            let (mut is_first, mut follows_only_loads) = (block == found.header, block == found.header);
            let is_usual = flow.cfg().frequency(block) >= COLDER * frequency;
            for node in s.graph.chain_from(flow.cfg().blocks[block].head).skip(1).collect::<Vec<_>>() {
                let may_move = match s.graph.op(node) {
                    Op::Load(field) => {
                        follows_only_loads || (is_usual && s.graph.is_always_readable(field, s.graph.input(node, 2)))
                    }
                    Op::Check(_) | Op::Divide(_) | Op::Truncate(_) => is_first,
                    _ => false,
                };
                if may_move && found.has_invariant_operands(&s.graph, &flow, node) {
                    s.move_effect_before(node, header);
                    flow.placement.block_of[node] = Some(found.entry(flow.cfg()));
                    s.count("hoist_invariant_effect");
                    has_hoisted = true;
                } else {
                    is_first = false;
                    follows_only_loads &= matches!(s.graph.op(node), Op::Load(_));
                }
            }
        }
    }
    if has_hoisted {
        s.run();
    } else {
        cache.put_back(s, flow);
    }
}

/// Gives a loop's first iteration a copy of its own. That dominates the rest, so each invariant load, check and branch
/// that every iteration makes is then redundant.
pub fn peel_loops(s: &mut Simplifier, cache: &mut FlowCache) -> Result<(), CompileError> {
    copy_loops(s, cache, "peel_loop", MIN_HOISTING_TRIPS, |graph, flow, found, versions| {
        let (cfg, size) = (flow.cfg(), found.size(flow));
        let leaves = |block: BlockId| cfg.successors[block].iter().any(|next| !found.blocks.contains(next));
        let is_saved = |block: BlockId, node: NodeId| {
            let op = graph.op(node);
            (matches!(op, Op::Load(_) | Op::Check(_) | Op::Divide(_) | Op::Truncate(_))
                || (op == Op::If && leaves(block)))
                && found.has_invariant_operands(graph, flow, node)
        };
        let always_run = found.blocks.iter().filter(|&&block| cfg.dominators.dominates(block, found.latch(cfg)));
        let saved = always_run
            .flat_map(|&block| graph.chain_from(cfg.blocks[block].head).filter(move |&node| is_saved(block, node)));
        let gain = saved.count() as f32 * cfg.frequency(found.latch(cfg));
        (size <= MAX_PEELED_SIZE && gain >= MIN_LOOP_GAIN * found.work(flow) && flow.is_worth_copying(gain, size)).then(
            || {
                let first = found.copy(cfg, versions, VersionId::original(found.header));
                versions.redirect(VersionId::original(found.entry(cfg)), |_| Some(first));
                gain
            },
        )
    })
}

/// Strings copies of a loop together, each with its own exits. That saves the jump back, which is much of a small loop,
/// and the moves of values that only pass from one phi to the next, as those of a sliding window do.
pub fn unroll_loops(s: &mut Simplifier, cache: &mut FlowCache) -> Result<(), CompileError> {
    copy_loops(s, cache, "unroll_loop", MIN_UNROLLED_TRIPS, |graph, flow, found, versions| {
        let (cfg, size, header) = (flow.cfg(), found.size(flow), flow.cfg().blocks[found.header].head);
        let passed_on = |&phi: &NodeId| {
            Some(graph.input(phi, 2)).filter(|&next| graph.op(next) == Op::Phi && graph.input(next, 0) == header)
        };
        let window =
            |phi: NodeId| std::iter::successors(Some(phi), passed_on).take(MAX_UNROLLING as usize).count() as u32;
        let moves = graph.phis(header).filter_map(|phi| passed_on(&phi)).count();
        let wanted = graph.phis(header).map(window).max().unwrap_or(1).max(2);
        let (factor, gain) =
            (wanted.min(MAX_UNROLLED_SIZE / size.max(1)), (moves as f32 + JUMP_COST) * cfg.frequency(found.latch(cfg)));
        (factor > 1 && gain >= MIN_LOOP_GAIN * found.work(flow) && flow.is_worth_copying(gain, size * (factor - 1)))
            .then(|| {
                let second =
                    (1..factor).fold(VersionId::original(found.header), |next, _| found.copy(cfg, versions, next));
                versions.redirect(VersionId::original(found.latch(cfg)), |_| Some(second));
                gain
            })
    })
}

/// Has `plan` add versions of each busy innermost loop that calls nothing, and return what they gain.
fn copy_loops(
    s: &mut Simplifier,
    cache: &mut FlowCache,
    rule: &'static str,
    trips: f32,
    plan: impl Fn(&Graph, &Flow, &Loop, &mut Versions) -> Option<f32>,
) -> Result<(), CompileError> {
    if !s.graph.has_loop_with(trips) {
        return Ok(());
    }
    let (graph, flow) = (&s.graph, cache.take(s));
    let (cfg, mut versions) = (flow.cfg(), Versions::new(flow.cfg()));
    let is_plain = |found: &Loop| {
        let calls = |block: BlockId| {
            graph.chain_from(cfg.blocks[block].head).any(|node| matches!(graph.op(node), Op::Call(..)))
        };
        let usually_calls =
            |&block: &BlockId| calls(block) && cfg.frequency(block) >= MIN_LOOP_GAIN * cfg.frequency(found.header);
        !found.blocks[1..].iter().any(|&block| cfg.is_loop(block)) && !found.blocks.iter().any(usually_calls)
    };
    let loops = Loop::all(graph, cfg, trips).into_iter().filter(is_plain);
    let gains: Vec<f32> = loops.filter_map(|found| plan(graph, &flow, &found, &mut versions)).collect();
    if gains.is_empty() || !flow.is_worth_rebuilding(gains.iter().sum()) {
        cache.put_back(s, flow);
        return Ok(());
    }
    gains.iter().for_each(|_| s.count(rule));
    rebuild(s, flow, &versions, &HashSet::new())
}
