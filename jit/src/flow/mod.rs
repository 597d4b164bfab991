//! The passes that need to see whole paths: blocks, dominators, loops and their frequencies.
//!
//! A rule of the [`Simplifier`] looks at a few neighbouring nodes. These passes ask [what is known](known) at a
//! point, or give a block [several versions](versions), and then leave the simplifier to reap what that exposes.

mod known;
pub mod loops;
mod rebuild;
pub mod redundancy;
pub mod selects;
#[cfg(test)]
pub mod tests;
pub mod thread;
mod versions;

use crate::graph::{Graph, NodeId};
use crate::ids::IdVec;
use crate::schedule::{BlockId, Cfg, Placement};
use crate::simplify::Simplifier;
use crate::tuning::{COPY_RETURN, MAX_TWICE_SEARCHED_NODES, MIN_REBUILD_GAIN, SMALL_FUNCTION};

/// The blocks of the graph being optimized, kept from one pass to the next for as long as it does not change.
#[derive(Default)]
pub struct FlowCache(Option<(u64, Flow)>);

impl FlowCache {
    fn take(&mut self, s: &Simplifier) -> Flow {
        let is_current =
            |(changes, flow): &(u64, Flow)| *changes == s.changes && flow.placement.block_of.len() == s.graph.len();
        self.0.take().filter(is_current).map_or_else(|| Flow::new(&s.graph), |(_, flow)| flow)
    }

    /// Keeps a `flow` whose graph has not been changed.
    fn put_back(&mut self, s: &Simplifier, flow: Flow) {
        self.0 = Some((s.changes, flow));
    }

    pub fn take_placement(&mut self, s: &Simplifier) -> Placement {
        self.take(s).placement
    }
}

/// A graph's blocks, with each value in the first block that could compute it, and what running each block costs.
struct Flow {
    placement: Placement,
    /// How many instructions each block has, more or less.
    sizes: IdVec<BlockId, u32>,
    /// Their total, and how many run for each entry to the function.
    size: u32,
    work: f32,
}

impl Flow {
    fn new(graph: &Graph) -> Flow {
        let placement = Placement::earliest(graph);
        let mut sizes = IdVec::filled(0, placement.cfg.blocks.len());
        for node in graph.ids().filter(|&node| graph.op(node).is_instruction()) {
            placement.block_of[node].into_iter().for_each(|block| sizes[block] += 1);
        }
        let work = sizes.iter().map(|(block, &size)| placement.cfg.frequency(block) * size as f32).sum();
        Flow { size: sizes.values().sum(), sizes, work, placement }
    }

    fn cfg(&self) -> &Cfg {
        &self.placement.cfg
    }

    fn block(&self, node: NodeId) -> BlockId {
        self.placement.block_of[node].expect("whatever control depends on has a block")
    }

    /// Whether running `gain` fewer instructions for each entry is worth `size` more of them in the code.
    fn is_worth_copying(&self, gain: f32, size: u32) -> bool {
        gain / self.work >= COPY_RETURN * size as f32 / (self.size + SMALL_FUNCTION) as f32
    }

    /// Whether that `gain` is worth going over the whole graph again.
    fn is_worth_rebuilding(&self, gain: f32) -> bool {
        gain >= MIN_REBUILD_GAIN * self.work
    }
}

/// How many rounds a pass may take that could go on finding more. A large function is too slow to go over twice.
fn rounds(s: &Simplifier) -> usize {
    if s.graph.len() <= MAX_TWICE_SEARCHED_NODES { 2 } else { 1 }
}
