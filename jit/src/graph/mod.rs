//! The sea of nodes.
//!
//! Control, values and memory states are all edges between nodes. Anything that may trap or write is a link in the
//! control chain, so its order is explicit and an unused load still runs. Everything else floats, and gets a place
//! only when the graph is scheduled. Memory states tell a load which write it sees.
//!
//! Nodes live in one vector and their inputs in another. Each input is also a link in a list of the uses of the node
//! that it names, so changing an input takes constant time and no node allocates.

mod facts;
mod node;
mod patterns;
mod print;
mod verify;

pub use facts::Facts;
pub use node::{
    Callee, Estimate, Exit, ExitId, Field, FrameState, NodeId, OnThrow, Op, Resume, Slice, Surprise, SwitchId, VectorId,
};
pub use verify::verify;

use std::mem::take;

use crate::ids::{IdVec, Span};
use crate::operator::Type;
use crate::origins::Origins;

const NO_LINK: u32 = u32::MAX;

#[derive(Clone)]
struct Node {
    op: Op,
    ty: Option<Type>,
    inputs: Span,
    first_use: u32,
    origin: u32,
    position: u32,
}

/// An input's membership in a list of uses.
#[derive(Clone, Copy)]
struct Link {
    user: NodeId,
    previous: u32,
    next: u32,
}

/// One input of one node.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub user: NodeId,
    pub position: usize,
}

#[derive(Clone, Default)]
pub struct Graph {
    nodes: IdVec<NodeId, Node>,
    inputs: Vec<NodeId>,
    links: Vec<Link>,
    pub facts: IdVec<NodeId, Facts>,
    /// For each switch, the edge that each arm takes.
    pub switches: IdVec<SwitchId, Vec<u32>>,
    pub exits: IdVec<ExitId, Exit>,
    /// No two are equal.
    pub vectors: IdVec<VectorId, u128>,
    pub origins: Origins,
    /// Where new nodes are said to come from.
    pub origin: u32,
    /// The [position](Graph::position) of new nodes, once the graph has been built.
    pub position: Option<u32>,
    /// The bytes that the first memory is sure to have.
    pub least_heap_size: u64,
}

impl Graph {
    pub const START: NodeId = NodeId(0);

    /// Leaves only the start node, and keeps the buffers.
    pub fn reset(&mut self) {
        self.nodes.clear();
        self.inputs.clear();
        self.links.clear();
        self.facts.clear();
        self.switches.clear();
        self.exits.clear();
        self.vectors.clear();
        (self.origins, self.origin, self.position) = (Origins::default(), 0, None);
        self.add(Op::Start, None, &[]);
    }

    /// Takes the nodes, and leaves an empty graph with the same tables.
    pub fn take_nodes(&mut self) -> Graph {
        let (nodes, inputs, links) = (take(&mut self.nodes), take(&mut self.inputs), take(&mut self.links));
        let old = Graph { nodes, inputs, links, facts: take(&mut self.facts), ..Graph::default() };
        (self.origin, self.position) = (0, None);
        self.add(Op::Start, None, &[]);
        old
    }

    /// The number of ids in use, those of dead nodes included.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The number of inputs that nodes have ever had, which is what the graph's memory grows with.
    pub fn edge_count(&self) -> usize {
        self.inputs.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        self.nodes.ids()
    }

    pub fn op(&self, node: NodeId) -> Op {
        self.nodes[node].op
    }

    pub fn set_op(&mut self, node: NodeId, op: Op) {
        self.nodes[node].op = op;
    }

    /// The type of the node's value, if it has one.
    pub fn value_type(&self, node: NodeId) -> Option<Type> {
        self.nodes[node].ty
    }

    /// The type of a node that has a value.
    pub fn ty(&self, node: NodeId) -> Type {
        self.nodes[node].ty.expect("the node has a value")
    }

    pub fn origin_of(&self, node: NodeId) -> u32 {
        self.nodes[node].origin
    }

    /// Where the node comes in the order that the function was written in, which scheduling keeps by default.
    pub fn position(&self, node: NodeId) -> u32 {
        self.nodes[node].position
    }

    /// Has new nodes take the origin and the position of `node`.
    pub fn continue_from(&mut self, node: NodeId) {
        (self.origin, self.position) = (self.origin_of(node), Some(self.position(node)));
    }

    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        &self.inputs[self.nodes[node].inputs.range()]
    }

    pub fn input(&self, node: NodeId, position: usize) -> NodeId {
        self.inputs(node)[position]
    }

    /// The inputs of a node that is known to have `N`.
    pub fn operands<const N: usize>(&self, node: NodeId) -> [NodeId; N] {
        self.inputs(node).try_into().expect("the operator fixes the number of inputs")
    }

    pub fn uses(&self, node: NodeId) -> impl Iterator<Item = Use> {
        let mut next = self.nodes[node].first_use;
        std::iter::from_fn(move || {
            let link = self.links.get(next as usize)?;
            let position = (std::mem::replace(&mut next, link.next) - self.nodes[link.user].inputs.start) as usize;
            Some(Use { user: link.user, position })
        })
    }

    pub fn is_used(&self, node: NodeId) -> bool {
        self.nodes[node].first_use != NO_LINK
    }

    /// The nodes that control flows to from `node`.
    pub fn control_uses(&self, node: NodeId) -> impl Iterator<Item = Use> {
        self.uses(node).filter(|used| self.op(used.user).takes_control_at(used.position))
    }

    pub fn phis(&self, region: NodeId) -> impl Iterator<Item = NodeId> {
        self.uses(region).map(|used| used.user).filter(|&user| self.op(user) == Op::Phi)
    }

    /// Adds a node exactly as given. The [`Simplifier`](crate::simplify::Simplifier) is the usual way to get one.
    pub fn add(&mut self, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> NodeId {
        let position = self.position.unwrap_or(self.nodes.len() as u32);
        let node = self.nodes.push(Node {
            op,
            ty,
            inputs: Span::default(),
            first_use: NO_LINK,
            origin: self.origin,
            position,
        });
        self.set_inputs(node, inputs);
        self.facts.push(Facts::unknown(ty.unwrap_or(Type::I64)));
        node
    }

    pub fn set_inputs(&mut self, node: NodeId, inputs: &[NodeId]) {
        let span = Span::append(&mut self.inputs, inputs.iter().copied());
        std::mem::replace(&mut self.nodes[node].inputs, span).range().for_each(|edge| self.unlink(edge));
        for edge in span.range() {
            self.links.push(Link { user: node, previous: NO_LINK, next: NO_LINK });
            self.link(edge);
        }
    }

    pub fn set_input(&mut self, node: NodeId, position: usize, input: NodeId) {
        let edge = self.nodes[node].inputs.range().nth(position).expect("the node has that input");
        self.unlink(edge);
        self.inputs[edge] = input;
        self.link(edge);
    }

    /// Removes an input by moving the last one into its position.
    pub fn swap_remove_input(&mut self, node: NodeId, position: usize) {
        let last = self.nodes[node].inputs.end as usize - 1;
        self.set_input(node, position, self.inputs[last]);
        self.unlink(last);
        self.nodes[node].inputs.end -= 1;
    }

    /// Removes a node. Anything that still uses it must be removed too.
    pub fn kill(&mut self, node: NodeId) {
        take(&mut self.nodes[node].inputs).range().for_each(|edge| self.unlink(edge));
        self.nodes[node].op = Op::Dead;
    }

    fn link(&mut self, edge: usize) {
        let next = std::mem::replace(&mut self.nodes[self.inputs[edge]].first_use, edge as u32);
        (self.links[edge].previous, self.links[edge].next) = (NO_LINK, next);
        if let Some(next) = self.links.get_mut(next as usize) {
            next.previous = edge as u32;
        }
    }

    fn unlink(&mut self, edge: usize) {
        let Link { previous, next, .. } = self.links[edge];
        match self.links.get_mut(previous as usize) {
            Some(previous) => previous.next = next,
            None => self.nodes[self.inputs[edge]].first_use = next,
        }
        if let Some(next) = self.links.get_mut(next as usize) {
            next.previous = previous;
        }
    }

    /// Whether control can reach each node from the start.
    pub fn reachable_control(&self) -> IdVec<NodeId, bool> {
        let (mut reached, mut pending) = (IdVec::filled(false, self.len()), vec![Graph::START]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                pending.extend(self.control_uses(node).map(|used| used.user));
            }
        }
        reached
    }
}
