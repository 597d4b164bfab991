//! The basic blocks that the graph's control nodes form, with their dominators and frequencies.

use super::Dominators;
use crate::graph::{Graph, NodeId, Op, Use};
use crate::ids::{Groups, Id, IdVec, define_id};
use crate::tuning::COLDER;

define_id!(
    /// A block of a [`Cfg`]. Blocks are numbered in reverse postorder, so only an edge to a loop goes backward.
    BlockId,
    "b"
);

/// Frequencies are products along paths of any length, and must stay finite and above zero.
const FREQUENCY_RANGE: (f32, f32) = (1e-20, 1e20);

#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// The start, region, loop or edge node that begins it.
    pub head: NodeId,
    /// Its terminator, or if it flows into a merge its last control node.
    pub last: NodeId,
    /// Which input of that merge it is.
    pub merge_position: usize,
    /// How often it runs for each time that the function does.
    pub frequency: f32,
    /// The nearest dominator that runs markedly less often.
    pub colder_dominator: Option<BlockId>,
}

/// Every edge of a branch starts a block of its own, so no edge leads from a fork straight to a merge.
#[derive(Default)]
pub struct Cfg {
    pub blocks: IdVec<BlockId, Block>,
    /// In the order of the head's inputs.
    pub predecessors: Groups<BlockId, BlockId>,
    /// In the order of the terminator's edges.
    pub successors: Groups<BlockId, BlockId>,
    pub dominators: Dominators,
}

impl Cfg {
    pub const ENTRY: BlockId = BlockId(0);

    /// Also records the block of each control node in `block_of`.
    pub fn new(graph: &Graph, block_of: &mut IdVec<NodeId, Option<BlockId>>) -> Cfg {
        let next = NextControl::new(graph);
        let mut cfg = Cfg { blocks: postorder(graph, &next).into_iter().rev().collect(), ..Cfg::default() };
        for (id, block) in cfg.blocks.iter() {
            chain_upward(graph, *block).for_each(|node| block_of[node] = Some(id));
        }
        let block = |node: NodeId| block_of[node].expect("all control is reachable");
        let mut edges = Vec::new();
        for &Block { head, last, .. } in cfg.blocks.values() {
            cfg.predecessors.push(graph.inputs(head).iter().map(|&input| block(input)));
            edges.extend(next.all(graph, last).map(|used| (edge_index(graph, used.user), block(used.user))));
            edges.sort_unstable();
            cfg.successors.push(edges.drain(..).map(|(_, successor)| successor));
        }
        cfg.dominators = Dominators::new(cfg.blocks.len(), &cfg.predecessors);
        cfg.estimate_frequencies(graph);
        cfg
    }

    pub fn frequency(&self, block: BlockId) -> f32 {
        self.blocks[block].frequency
    }

    /// How likely `from` is to go on to its successor `to`.
    pub fn probability(&self, from: BlockId, to: BlockId) -> f32 {
        if self.successors[from].len() == 1 { 1.0 } else { (self.frequency(to) / self.frequency(from)).min(1.0) }
    }

    pub fn is_loop(&self, block: BlockId) -> bool {
        self.predecessors[block].iter().any(|&predecessor| predecessor >= block)
    }

    pub fn has_loops(&self) -> bool {
        self.blocks.ids().any(|block| self.is_loop(block))
    }

    /// The dominators of `block` that are ever colder, nearest first, as far up as `limit`.
    pub fn colder_dominators(&self, block: BlockId, limit: BlockId) -> impl Iterator<Item = BlockId> {
        let colder = |block: &BlockId| self.blocks[*block].colder_dominator;
        std::iter::successors(colder(&block), colder).take_while(move |&dominator| dominator >= limit)
    }

    /// A loop knows its trip count, so one pass over the forward edges is enough.
    fn estimate_frequencies(&mut self, graph: &Graph) {
        for block in self.blocks.ids().skip(1) {
            let forward = self.predecessors[block].iter().filter(|&&predecessor| predecessor < block);
            let factor = match graph.op(self.blocks[block].head) {
                Op::Edge { probability: factor, .. } | Op::Loop { trips: factor } => factor.0,
                _ => 1.0,
            };
            let frequency = factor * forward.map(|&predecessor| self.frequency(predecessor)).sum::<f32>();
            let frequency = frequency.clamp(FREQUENCY_RANGE.0, FREQUENCY_RANGE.1);
            let parent = self.dominators.parent(block);
            let colder_dominator = std::iter::once(parent)
                .chain(self.colder_dominators(parent, Cfg::ENTRY))
                .find(|&dominator| self.frequency(dominator) <= COLDER * frequency);
            self.blocks[block] = Block { frequency, colder_dominator, ..self.blocks[block] };
        }
    }
}

fn edge_index(graph: &Graph, node: NodeId) -> u32 {
    if let Op::Edge { index, .. } = graph.op(node) { index } else { 0 }
}

/// The control nodes of `block`, from its last to its head.
pub fn chain_upward(graph: &Graph, block: Block) -> impl Iterator<Item = NodeId> {
    std::iter::successors(Some(block.last), move |&node| (node != block.head).then(|| graph.input(node, 0)))
}

/// Where control goes from each node that is not a branch. Searching for that among its other users takes longer.
struct NextControl(IdVec<NodeId, Option<(NodeId, u32)>>);

impl NextControl {
    fn new(graph: &Graph) -> NextControl {
        let mut next = IdVec::filled(None, graph.len());
        for user in graph.ids() {
            let op = graph.op(user);
            let inputs =
                (0..).zip(graph.inputs(user)).take_while(|&(position, _)| op.takes_control_at(position as usize));
            inputs.for_each(|(position, &input)| next[input] = Some((user, position)));
        }
        NextControl(next)
    }

    fn any(&self, node: NodeId) -> Option<Use> {
        self.0[node].map(|(user, position)| Use { user, position: position as usize })
    }

    fn all(&self, graph: &Graph, node: NodeId) -> impl Iterator<Item = Use> {
        let edges = matches!(graph.op(node), Op::If | Op::Switch(_)).then(|| graph.uses(node));
        self.any(node).filter(|_| edges.is_none()).into_iter().chain(edges.into_iter().flatten())
    }
}

/// The block that starts at `head`.
fn follow_chain(graph: &Graph, next: &NextControl, head: NodeId) -> Block {
    let mut block = Block { head, last: head, merge_position: 0, frequency: 1.0, colder_dominator: None };
    while let Some(Use { user, position }) = next.any(block.last) {
        if graph.op(user).starts_block() {
            block.merge_position = position;
            break;
        }
        block.last = user;
    }
    block
}

/// The likeliest edge of a branch is searched last, which puts it first in reverse postorder. Back edges are not
/// searched, so that a cycle with several entries starts at its loop node.
fn postorder(graph: &Graph, next: &NextControl) -> Vec<Block> {
    enum Step {
        Visit(NodeId),
        Finish(Block),
    }
    let probability = |step: &Step| match *step {
        Step::Visit(head) => graph.probability(head),
        Step::Finish(_) => 1.0,
    };
    let (mut order, mut steps) = (Vec::new(), vec![Step::Visit(Graph::START)]);
    let mut is_visited = vec![false; graph.len()];
    while let Some(step) = steps.pop() {
        match step {
            Step::Finish(block) => order.push(block),
            Step::Visit(head) if std::mem::replace(&mut is_visited[head.index()], true) => {}
            Step::Visit(head) => {
                let block = follow_chain(graph, next, head);
                steps.push(Step::Finish(block));
                let first = steps.len();
                let is_forward = |used: &Use| used.position == 0 || graph.op(used.user) == Op::Region;
                steps.extend(next.all(graph, block.last).filter(is_forward).map(|used| Step::Visit(used.user)));
                steps[first..].sort_by(|a, b| probability(b).total_cmp(&probability(a)));
            }
        }
    }
    order
}
