//! Iterative global value numbering: the one place where the graph is made simpler.
//!
//! Each node is given three things, in this order:
//! 1. its [`Facts`], from those of its inputs; a node that can have only one value becomes that constant;
//! 2. a rewrite, from the first [rule](rules) that applies;
//! 3. an identity: if an equal node exists, that one is used.
//!
//! The builder asks for every node through [`Simplifier::node`], so inputs are simplified before their users and
//! most nodes are never looked at again. [`Simplifier::run`] then works through a list of the nodes whose inputs have
//! changed, which starts with the phis of loops, until it is empty.
//!
//! It ends because facts only narrow, a bounded number of times, and every rule either removes a node, replaces an
//! operator with cheaper ones, or moves towards the canonical form: constants on the right and outermost, and
//! otherwise the older operand on the left.

mod arithmetic;
mod comparison;
mod control;
mod division;
mod memory;
mod phi;
mod rules;
#[cfg(test)]
pub mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use smallvec::SmallVec;

use crate::graph::{Facts, Graph, NodeId, Op, Use};
use crate::ids::{Id, IdVec};
use crate::operator::{BinaryOp, Condition, Type, Unary};
use crate::tuning::{MAX_DEAD_CONTROL_SWEEPS, MAX_PHI_NARROWINGS, MAX_RULE_NESTING};

/// Lowest id first, so that a node waits for its inputs, and a wide phi is visited once for all of them.
type Worklist = BinaryHeap<Reverse<NodeId>>;

/// Owns the graph while it is built and simplified, and keeps its nodes unique.
#[derive(Default)]
pub struct Simplifier {
    pub graph: Graph,
    /// The floating nodes and phis, by operator and inputs. A node leaves while its inputs change.
    numbering: HashTable<NodeId>,
    hasher: DefaultHashBuilder,
    worklist: Worklist,
    /// How many rules are waiting for a node that they asked for.
    nesting: u32,
    marks: IdVec<NodeId, Marks>,
    /// Branches whose condition is known, and the edge that each takes.
    decided: Vec<(NodeId, u32)>,
    /// How often each rule has applied.
    pub fired: HashMap<&'static str, u64>,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    is_queued: bool,
    is_numbered: bool,
    narrowings: u8,
}

impl Simplifier {
    /// Starts an empty graph, and keeps the buffers.
    pub fn reset(&mut self) {
        self.graph.reset();
        self.numbering.clear();
        self.worklist.clear();
        self.marks.clear();
        self.decided.clear();
        self.fired.clear();
        self.nesting = 0;
        self.marks.push(Marks::default());
    }

    /// Adds a node with its facts, and does nothing more to it.
    pub fn add(&mut self, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> NodeId {
        let node = self.graph.add(op, ty, inputs);
        self.marks.push(Marks::default());
        self.narrow(node);
        node
    }

    /// The simplest node that computes what this floating one would.
    pub fn node(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let hash = self.hasher.hash_one((op, inputs));
        if let Some(equal) = self.find_equal(hash, op, Some(ty), inputs) {
            return equal;
        }
        let node = self.add(op, Some(ty), inputs);
        // Rules ask for nodes, and that runs rules. A long chain of them goes on from the worklist.
        if self.nesting == MAX_RULE_NESTING {
            self.enqueue(node);
            return node;
        }
        self.nesting += 1;
        let simpler = self.rewrite(node);
        self.nesting -= 1;
        let Some(simpler) = simpler else {
            self.number(hash, node);
            return node;
        };
        self.graph.kill(node);
        simpler
    }

    /// Adds an effect. Returns the control that follows it and its value, for which no node may be needed.
    pub fn effect(&mut self, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> (NodeId, NodeId) {
        let node = self.add(op, ty, inputs);
        let Some(value) = self.rewrite(node) else { return (node, node) };
        self.graph.kill(node);
        (inputs[0], value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> NodeId {
        self.node(Op::Const(bits & ty.mask()), ty, &[])
    }

    pub fn unary(&mut self, unary: Unary, operand: NodeId) -> NodeId {
        self.node(Op::Unary(unary), unary.to, &[operand])
    }

    pub fn binary(&mut self, op: BinaryOp, left: NodeId, right: NodeId) -> NodeId {
        self.node(Op::Binary(op), self.graph.ty(left), &[left, right])
    }

    /// `left op right`, for a constant `right`.
    pub fn binary_with(&mut self, op: BinaryOp, left: NodeId, right: u64) -> NodeId {
        let right = self.constant(self.graph.ty(left), right);
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, condition: Condition, left: NodeId, right: NodeId) -> NodeId {
        self.node(Op::Compare(condition, self.graph.ty(left)), Type::I32, &[left, right])
    }

    /// Has [`Simplifier::run`] look at `node`.
    pub fn enqueue(&mut self, node: NodeId) {
        if !std::mem::replace(&mut self.marks[node].is_queued, true) {
            self.worklist.push(Reverse(node));
        }
    }

    /// Simplifies until no rule applies, or control has been swept as often as is allowed.
    pub fn run(&mut self) {
        self.run_in_order(|worklist| Some(worklist.pop()?.0));
    }

    fn run_in_order(&mut self, mut next: impl FnMut(&mut Worklist) -> Option<NodeId>) {
        for node in self.graph.ids() {
            self.enqueue_if_unused(node);
        }
        for sweeps in 0.. {
            while let Some(node) = next(&mut self.worklist) {
                self.marks[node].is_queued = false;
                self.visit(node);
            }
            if self.decided.is_empty() || sweeps == MAX_DEAD_CONTROL_SWEEPS {
                break;
            }
            control::remove_dead_control(self);
        }
    }

    fn visit(&mut self, node: NodeId) {
        let op = self.graph.op(node);
        if op == Op::Dead {
            return;
        }
        if !op.is_control() && !self.graph.is_used(node) {
            return self.kill(node);
        }
        self.graph.origin = self.graph.origin_of(node);
        if self.narrow(node) {
            self.enqueue_users(node);
        }
        let first_new = self.graph.len();
        if let Some(simpler) = self.rewrite(node).or_else(|| self.identify(node)) {
            self.replace(node, simpler);
        }
        (first_new..self.graph.len()).for_each(|new| self.enqueue_if_unused(NodeId::new(new)));
    }

    /// Updates the facts of `node`, and returns whether they changed.
    fn narrow(&mut self, node: NodeId) -> bool {
        let graph = &self.graph;
        let Some(ty @ (Type::I32 | Type::I64)) = graph.value_type(node) else { return false };
        let input = |position: usize| graph.facts[graph.input(node, position)];
        let facts = match graph.op(node) {
            Op::Const(bits) => Facts::constant(ty, bits),
            Op::Load(field) => Facts::of_load(field.access),
            Op::Unary(unary) => Facts::of_unary(unary, input(0)),
            Op::Binary(op) => Facts::of_binary(op, ty, input(0), input(1)),
            Op::Divide(op) => Facts::of_binary(op, ty, input(1), input(2)),
            Op::Compare(condition, operands) => {
                let outcome = Facts::decide(condition, operands, input(0), input(1));
                outcome.map_or(Facts::range(ty, 0, 1), |holds| Facts::constant(ty, holds.into()))
            }
            Op::Select => input(1).union(input(2)),
            Op::Phi if self.marks[node].narrowings < MAX_PHI_NARROWINGS => phi::facts(graph, node),
            _ => return false,
        };
        let narrowed = graph.facts[node].and(facts);
        let changed = std::mem::replace(&mut self.graph.facts[node], narrowed) != narrowed;
        self.marks[node].narrowings += u8::from(changed && self.graph.op(node) == Op::Phi);
        changed
    }

    fn rewrite(&mut self, node: NodeId) -> Option<NodeId> {
        rules::for_op(self.graph.op(node)).iter().find_map(|rule| {
            let simpler = (rule.apply)(self, node)?;
            *self.fired.entry(rule.name).or_default() += 1;
            Some(simpler)
        })
    }

    fn hash_of(graph: &Graph, hasher: &DefaultHashBuilder, node: NodeId) -> u64 {
        hasher.hash_one((graph.op(node), graph.inputs(node)))
    }

    fn find_equal(&self, hash: u64, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> Option<NodeId> {
        let graph = &self.graph;
        self.numbering
            .find(hash, |&other| {
                graph.op(other) == op && graph.value_type(other) == ty && graph.inputs(other) == inputs
            })
            .copied()
    }

    fn number(&mut self, hash: u64, node: NodeId) {
        self.marks[node].is_numbered = true;
        self.numbering.insert_unique(hash, node, |&other| Self::hash_of(&self.graph, &self.hasher, other));
    }

    /// An existing node that is equal to `node`. If there is none, later ones will find this.
    fn identify(&mut self, node: NodeId) -> Option<NodeId> {
        let (op, ty) = (self.graph.op(node), self.graph.value_type(node));
        if self.marks[node].is_numbered || !(op.floats() || (op == Op::Phi && ty.is_some())) {
            return None;
        }
        let hash = Self::hash_of(&self.graph, &self.hasher, node);
        let equal = self.find_equal(hash, op, ty, self.graph.inputs(node));
        if equal.is_none() {
            self.number(hash, node);
        }
        equal
    }

    /// Must come before any change to a node's inputs.
    fn unnumber(&mut self, node: NodeId) {
        if std::mem::take(&mut self.marks[node].is_numbered) {
            let hash = Self::hash_of(&self.graph, &self.hasher, node);
            self.numbering.find_entry(hash, |&other| other == node).expect("a numbered node is in the table").remove();
        }
    }

    fn enqueue_users(&mut self, node: NodeId) {
        for Use { user, .. } in self.graph.uses(node) {
            if !std::mem::replace(&mut self.marks[user].is_queued, true) {
                self.worklist.push(Reverse(user));
            }
        }
    }

    fn enqueue_if_unused(&mut self, node: NodeId) {
        let op = self.graph.op(node);
        let may_go = !self.graph.is_used(node) && op != Op::Dead && !op.is_control();
        if may_go {
            self.enqueue(node);
        }
    }

    /// Moves the uses of `node` to `value`, except that control goes round an effect, and removes `node`.
    fn replace(&mut self, node: NodeId, value: NodeId) {
        let control = if self.graph.op(node).is_effect() { self.graph.input(node, 0) } else { value };
        let uses: SmallVec<[Use; 8]> = self.graph.uses(node).collect();
        for Use { user, position } in uses {
            self.unnumber(user);
            let replacement = if self.graph.op(user).takes_control_at(position) { control } else { value };
            self.graph.set_input(user, position, replacement);
            self.enqueue(user);
            // Some rules look through an input for a constant.
            if self.graph.op(user).floats() && self.graph.constant(value).is_some() {
                self.enqueue_users(user);
            }
        }
        self.kill(node);
    }

    fn kill(&mut self, node: NodeId) {
        self.unnumber(node);
        let inputs: SmallVec<[NodeId; 4]> = self.graph.inputs(node).into();
        self.graph.kill(node);
        inputs.into_iter().for_each(|input| self.enqueue_if_unused(input));
    }
}
