//! The order of blocks in memory (after Pettis and Hansen, 1990).
//!
//! Edges become fall-throughs hottest first, which strings blocks into chains. The chains then follow each other in
//! the order of their first blocks, with the cold ones last.

use crate::allocate::Allocation;
use crate::ids::IdVec;
use crate::machine::{MachineCode, MachineOp};
use crate::schedule::{BlockId, Cfg};
use crate::tuning::{COLD_BLOCK, JUMP_BONUS};

#[derive(Default)]
pub struct Layout {
    /// The blocks that have code.
    pub order: Vec<BlockId>,
    /// Where going to each block leads: to itself, or past it if it does nothing but jump.
    pub destinations: IdVec<BlockId, BlockId>,
}

impl Layout {
    /// The blocks in reverse postorder.
    pub fn plain(code: &MachineCode, cfg: &Cfg, allocation: &Allocation) -> Layout {
        let mut destinations: IdVec<BlockId, BlockId> = cfg.blocks.ids().collect();
        // A loop's header stays, so that even an empty loop has somewhere to jump to.
        for block in cfg.blocks.ids().rev().filter(|&block| !cfg.is_loop(block)) {
            let first = code.first_inst(block);
            if code.insts[first].op == MachineOp::Jump && allocation.moves[first].is_empty() {
                destinations[block] = destinations[cfg.successors[block][0]];
            }
        }
        Layout { order: cfg.blocks.ids().filter(|&block| destinations[block] == block).collect(), destinations }
    }

    pub fn follow_hot_edges(&mut self, code: &MachineCode, cfg: &Cfg) {
        let mut edges: Vec<(f32, BlockId, BlockId)> = Vec::new();
        for &from in &self.order {
            let weight = |to: BlockId| match code.insts[code.terminator(from)].op {
                MachineOp::Jump => Some(JUMP_BONUS * cfg.frequency(from)),
                MachineOp::Branch(_) => Some(cfg.frequency(to)),
                _ => None,
            };
            edges
                .extend(cfg.successors[from].iter().filter_map(|&to| Some((weight(to)?, from, self.destinations[to]))));
        }
        edges.sort_by(|a, b| b.0.total_cmp(&a.0));

        let is_cold = |block: BlockId| cfg.frequency(block) < COLD_BLOCK;
        let mut next: IdVec<BlockId, Option<BlockId>> = IdVec::filled(None, cfg.blocks.len());
        let mut is_first: IdVec<BlockId, bool> = IdVec::filled(true, cfg.blocks.len());
        // For a block at either end of a chain, the block at the other end.
        let mut other_end: IdVec<BlockId, BlockId> = cfg.blocks.ids().collect();
        for (_, from, to) in edges {
            if next[from].is_none() && is_first[to] && other_end[from] != to && is_cold(from) == is_cold(to) {
                (next[from], is_first[to]) = (Some(to), false);
                let (first, last) = (other_end[from], other_end[to]);
                (other_end[first], other_end[last]) = (last, first);
            }
        }
        let chain = |first: BlockId| std::iter::successors(Some(first), |&block| next[block]);
        let mut firsts: Vec<BlockId> = self.order.iter().copied().filter(|&block| is_first[block]).collect();
        firsts.sort_by_cached_key(|&first| (is_cold(first), chain(first).min()));
        self.order = firsts.into_iter().flat_map(chain).collect();
    }
}
