//! Chooses the block of each floating node.
//!
//! The producer has already scheduled the code with registers in mind, so a node stays where the bytecode had it
//! unless the profile shows a colder block: up out of a loop, or down into the rare path that alone needs it.

use smallvec::SmallVec;

use super::{BlockId, Cfg, Schedule, is_cheap};
use crate::graph::{Graph, NodeId, Use};
use crate::ids::IdVec;
use crate::tuning::{COLDER, MAX_CHEAP_HOIST, MAX_HOIST};

/// Moves the `floating` nodes from their earliest blocks to their best.
pub fn place_late(graph: &mut Graph, schedule: &mut Schedule, floating: Vec<NodeId>, max_copies: usize) {
    let mut placer = Placer { copies_left: max_copies, graph, schedule };
    floating.into_iter().rev().for_each(|node| placer.place(node));
}

/// Finds the nodes that control depends on, and puts each in the first block that has all its inputs.
///
/// Returns the floating ones, inputs first.
pub fn place_early(graph: &Graph, block_of: &mut IdVec<NodeId, Option<BlockId>>) -> Vec<NodeId> {
    let mut pinned: Vec<NodeId> = graph.ids().filter(|&node| block_of[node].is_some()).collect();
    let (mut floating, mut path) = (Vec::new(), Vec::new());
    while let Some(root) = pinned.pop() {
        path.push((root, 0));
        while let Some((node, next_input)) = path.last_mut() {
            let Some(&input) = graph.inputs(*node).get(*next_input) else {
                if *node != root {
                    block_of[*node] = Some(earliest_block(graph, block_of, *node));
                    floating.push(*node);
                }
                path.pop();
                continue;
            };
            *next_input += 1;
            if block_of[input].is_none() && graph.op(input).floats() {
                path.push((input, 0));
            } else if block_of[input].is_none() {
                block_of[input] = block_of[graph.input(input, 0)];
                pinned.push(input);
            }
        }
    }
    floating
}

/// The inputs' blocks lie on one dominator path, so the last in reverse postorder is the deepest.
fn earliest_block(graph: &Graph, block_of: &IdVec<NodeId, Option<BlockId>>, node: NodeId) -> BlockId {
    graph.inputs(node).iter().filter_map(|&input| block_of[input]).max().unwrap_or(Cfg::ENTRY)
}

struct Placer<'a> {
    graph: &'a mut Graph,
    schedule: &'a mut Schedule,
    copies_left: usize,
}

impl Placer<'_> {
    /// Moves `node` from its earliest block to its best. Its users have been placed.
    fn place(&mut self, node: NodeId) {
        // Selection makes these afresh wherever they are used.
        if self.graph.inputs(node).is_empty() {
            return;
        }
        let (graph, schedule) = (&*self.graph, &*self.schedule);
        let mut uses: SmallVec<(BlockId, Use), 8> =
            graph.uses(node).filter_map(|used| Some((schedule.block_of_use(graph, used)?, used))).collect();
        let earliest = schedule.block(node);
        let latest = uses.iter().map(|&(block, _)| block).reduce(|a, b| schedule.cfg.dominators.common(a, b));
        let best = self.best_block(node, earliest, latest.expect("a scheduled node has a scheduled user"));
        self.schedule.block_of[node] = Some(best);
        if uses.len() > 1 && is_cheap(self.graph, node) {
            uses.sort_unstable_by_key(|&(block, _)| block);
            self.copy_into_users(node, best, &uses);
        }
    }

    fn best_block(&self, node: NodeId, earliest: BlockId, latest: BlockId) -> BlockId {
        let cfg = &self.schedule.cfg;
        let home = self.home_block(node, earliest, latest);
        if is_cheap(self.graph, node) {
            let is_near = |block: &BlockId| *block >= home || latest.0 - block.0 <= MAX_CHEAP_HOIST;
            return cfg.colder_dominators(latest, earliest).take_while(is_near).last().unwrap_or(latest);
        }
        // Sinking any other node keeps all its inputs alive in place of its result.
        let start = if cfg.frequency(latest) <= COLDER * cfg.frequency(home) { latest } else { home };
        cfg.colder_dominators(start, earliest)
            .take_while(|block| start.0 - block.0 <= MAX_HOIST)
            .last()
            .unwrap_or(start)
    }

    /// Where the bytecode had `node`: in the last dominator that began before it.
    fn home_block(&self, node: NodeId, earliest: BlockId, latest: BlockId) -> BlockId {
        let cfg = &self.schedule.cfg;
        cfg.dominators
            .nearest(latest, |block| {
                block <= earliest || self.graph.position(cfg.blocks[block].head) <= self.graph.position(node)
            })
            .max(earliest)
    }

    /// Value numbering merges equal nodes from separate rare paths into one above them all. This undoes that.
    fn copy_into_users(&mut self, node: NodeId, shared: BlockId, uses: &[(BlockId, Use)]) {
        let by_block = || uses.chunk_by(|a, b| a.0 == b.0);
        let apart: f32 = by_block().map(|uses| self.schedule.cfg.frequency(uses[0].0)).sum();
        if apart > COLDER * self.schedule.cfg.frequency(shared) || uses.len() > self.copies_left {
            return;
        }
        self.copies_left -= uses.len();
        self.schedule.block_of[node] = Some(uses[0].0);
        self.graph.continue_from(node);
        let inputs: SmallVec<NodeId, 2> = self.graph.inputs(node).into();
        for uses in by_block().skip(1) {
            let copy = self.graph.add(self.graph.op(node), self.graph.value_type(node), &inputs);
            self.graph.facts[copy] = self.graph.facts[node];
            self.schedule.block_of.push(Some(uses[0].0));
            uses.iter().for_each(|&(_, used)| self.graph.set_input(used.user, used.position, copy));
        }
    }
}
