//! Global code motion (Click, 1995): gives every node that matters a block, and a position in it.
//!
//! Control nodes make the blocks, and phis and projections follow their control. A floating node may go anywhere on
//! the dominator path from its inputs down to its uses. Nodes that no control node depends on get no block at all,
//! which also disposes of cycles of phis that feed only each other.

mod cfg;
mod dominators;
mod order;
mod place;

use std::fmt::Write;

pub use cfg::{BlockId, Cfg};
use dominators::Dominators;

use crate::graph::{Graph, NodeId, Op, Use};
use crate::ids::{Groups, IdVec};

#[derive(Default)]
pub struct Schedule {
    pub cfg: Cfg,
    pub block_of: IdVec<NodeId, Option<BlockId>>,
    /// Each block's nodes in order: its head, its phis, the rest, and its terminator if it has one.
    pub nodes: Groups<BlockId, NodeId>,
}

/// The first half of a schedule, which is all that an analysis of the control flow needs.
pub struct Placement {
    pub cfg: Cfg,
    /// A floating node is in the first block that has all its inputs.
    pub block_of: IdVec<NodeId, Option<BlockId>>,
    /// The floating nodes, inputs first.
    floating: Vec<NodeId>,
}

impl Placement {
    pub fn earliest(graph: &Graph) -> Placement {
        let mut block_of = IdVec::filled(None, graph.len());
        let cfg = Cfg::new(graph, &mut block_of);
        Placement { floating: place::place_early(graph, &mut block_of), cfg, block_of }
    }
}

impl Schedule {
    /// May add copies of cheap nodes to `graph`, after which it can be simplified no more.
    pub fn new(graph: &mut Graph) -> Schedule {
        Schedule::with_copies(graph, Placement::earliest(graph))
    }

    pub fn with_copies(graph: &mut Graph, placement: Placement) -> Schedule {
        Schedule::finish(placement, graph.len(), graph)
    }

    pub fn without_copies(graph: &mut Graph, placement: Placement) -> Schedule {
        Schedule::finish(placement, 0, graph)
    }

    fn finish(Placement { cfg, block_of, floating }: Placement, max_copies: usize, graph: &mut Graph) -> Schedule {
        let mut schedule = Schedule { cfg, block_of, nodes: Groups::default() };
        place::place_late(graph, &mut schedule, floating, max_copies);
        schedule.nodes = order::order_nodes(graph, &schedule);
        schedule
    }

    pub fn phis(&self, graph: &Graph, block: BlockId) -> impl Iterator<Item = NodeId> {
        self.nodes[block][1..].iter().copied().take_while(|&node| graph.op(node) == Op::Phi)
    }

    /// The block of a node that is known to have one.
    pub fn block(&self, node: NodeId) -> BlockId {
        self.block_of[node].expect("the node is scheduled")
    }

    /// Where `used` needs its value, if its user matters. A phi needs each input at the end of a predecessor.
    pub fn block_of_use(&self, graph: &Graph, used: Use) -> Option<BlockId> {
        let block = self.block_of[used.user]?;
        let is_merged = graph.op(used.user) == Op::Phi && used.position > 0;
        Some(if is_merged { self.cfg.predecessors[block][used.position - 1] } else { block })
    }

    /// Checks that every input is computed before it is used.
    pub fn verify(&self, graph: &Graph) -> Result<(), String> {
        let mut is_computed = IdVec::filled(false, graph.len());
        for user in self.cfg.blocks.ids().flat_map(|block| &self.nodes[block]).copied() {
            for (position, &input) in graph.inputs(user).iter().enumerate().filter(|_| !graph.op(user).is_merge()) {
                let needed_in = self.block_of_use(graph, Use { user, position });
                let dominates = self.block_of[input]
                    .zip(needed_in)
                    .is_some_and(|(from, to)| self.cfg.dominators.dominates(from, to));
                if !dominates || !(is_computed[input] || graph.op(user) == Op::Phi) {
                    return Err(format!("{input:?} is not computed before {user:?} uses it"));
                }
            }
            is_computed[user] = true;
        }
        Ok(())
    }

    /// The graph as text, in scheduled order. Nodes are named by `name`.
    pub fn describe(&self, graph: &Graph, name: impl Fn(NodeId) -> String) -> String {
        let mut text = String::new();
        for (id, block) in self.cfg.blocks.iter() {
            _ = writeln!(text, "{id:?}: x{:.2} -> {:?}", block.frequency, &self.cfg.successors[id]);
            for &node in self.nodes[id].iter().filter(|&&node| graph.constant(node).is_none()) {
                _ = writeln!(text, "  {}", graph.describe(node, &name));
            }
        }
        text
    }
}

/// Whether `node` is one quick instruction on one variable, so that moving it keeps as many values alive as before.
pub fn is_cheap(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Unary(unary) => !unary.from.is_float() && !unary.to.is_float(),
        Op::Binary(_) | Op::Compare(..) => {
            let constant = graph.input(node, 1);
            graph.constant(constant).is_some() && !graph.ty(constant).is_float()
        }
        op => matches!(op, Op::Const(_) | Op::VectorConst(_) | Op::Context),
    }
}
