//! Iterative global value numbering: the rules that make the graph simpler, and what applies them.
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
//! otherwise the older operand on the left. The few that add branches or phis run once a round, and rounds are limited.

mod arithmetic;
mod bits;
mod choice;
mod comparison;
mod control;
mod counter;
mod dead_control;
mod diamond;
mod division;
mod edit;
mod float;
mod memory;
mod merge;
mod numbering;
mod phi;
mod regroup;
pub mod rules;
mod split;
#[cfg(test)]
pub mod tests;
mod vector;
mod vector_bits;
mod vector_bytes;
mod vector_masks;
mod worklist;

use std::hash::BuildHasher;

use dead_control::Decision;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
pub use merge::Row;
pub use regroup::regroup_chains;
use rules::RuleSet;
use worklist::Worklist;

use crate::CompileError;
use crate::graph::{Estimate, Facts, Graph, NodeId, Op, VectorId};
use crate::ids::IdVec;
use crate::operator::{BinaryOp, Condition, Type, Unary, VectorOp, VectorWidth};
use crate::tuning::{LEAST_PROBABILITY, MAX_GRAPH_EDGES, MAX_PHI_NARROWINGS, MAX_RULE_NESTING};

/// Owns the graph while it is built and simplified, and keeps its nodes unique.
#[derive(Default)]
pub struct Simplifier {
    pub graph: Graph,
    /// The floating nodes and phis, by operator and inputs. A node leaves while its inputs change.
    numbering: HashTable<NodeId>,
    hasher: DefaultHashBuilder,
    vector_ids: HashMap<u128, VectorId>,
    worklist: Worklist,
    /// Wide nodes wait until that is empty, so as to be visited once for many changes to their inputs.
    deferred: Vec<NodeId>,
    /// How many rules are waiting for a node that they asked for.
    nesting: u32,
    marks: IdVec<NodeId, Marks>,
    decided: Vec<Decision>,
    /// How often each rule has applied.
    pub fired: HashMap<&'static str, u64>,
    /// How often any has.
    pub changes: u64,
    /// That count when the last run ended with nothing left to do.
    settled_at: Option<u64>,
    /// Whether [`Simplifier::start_again`] has been called since this was cleared.
    pub is_rebuilt: bool,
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
        self.vector_ids.clear();
        self.is_rebuilt = false;
        self.forget_nodes();
    }

    /// Starts an empty graph for the same function, and returns the old one.
    pub fn start_again(&mut self) -> Graph {
        self.forget_nodes();
        self.is_rebuilt = true;
        self.graph.take_nodes()
    }

    pub fn check_size(&self) -> Result<(), CompileError> {
        if self.graph.edge_count() > MAX_GRAPH_EDGES { Err(CompileError::TooLarge) } else { Ok(()) }
    }

    fn forget_nodes(&mut self) {
        self.numbering.clear();
        self.worklist.clear();
        self.deferred.clear();
        self.marks.clear();
        self.decided.clear();
        (self.nesting, self.settled_at) = (0, None);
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
        let simpler = self.rewrite(node, rules::local);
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
        while let Some(value) = self.rewrite(node, rules::local) {
            if value != node {
                self.graph.kill(node);
                return (inputs[0], value);
            }
        }
        (node, node)
    }

    /// `op` on 128-bit vectors.
    pub fn vector(&mut self, op: VectorOp, inputs: &[NodeId]) -> NodeId {
        self.node(Op::Vector(op), op.result(VectorWidth::Bits128), inputs)
    }

    pub fn vector_constant(&mut self, bits: u128) -> NodeId {
        let id = *self.vector_ids.entry(bits).or_insert_with(|| self.graph.vectors.push(bits));
        self.node(Op::VectorConst(id), Type::V128, &[])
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

    /// 1 if the truth of `condition` is `polarity`, and otherwise 0.
    pub fn boolean(&mut self, condition: NodeId, polarity: bool) -> NodeId {
        let zero = self.constant(Type::I32, 0);
        self.compare(if polarity { Condition::Ne } else { Condition::Eq }, condition, zero)
    }

    /// The first of `values` if `condition` holds, which it does with this `probability`, and otherwise the second.
    pub fn select(&mut self, condition: NodeId, values: [NodeId; 2], probability: f32) -> NodeId {
        self.node(Op::Select(Estimate(probability)), self.graph.ty(values[0]), &[condition, values[0], values[1]])
    }

    /// Adds a branch on `condition`, and returns its edges for true and for false.
    pub fn fork(&mut self, control: NodeId, condition: NodeId, probability: f32) -> [NodeId; 2] {
        let branch = self.add(Op::If, None, &[control, condition]);
        self.enqueue(branch);
        let probability = probability.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
        [(0, probability), (1, 1.0 - probability)].map(|(index, probability)| {
            self.add(Op::Edge { index, probability: Estimate(probability) }, None, &[branch])
        })
    }

    /// Notes that `branch` always takes `edge`. The next sweep cuts it, and counts that for `rule`.
    pub fn decide(&mut self, branch: NodeId, edge: u32, rule: &'static str) {
        self.decided.push(Decision { branch, edge, rule });
    }

    /// Records that a rule, or a pass that works like one, has changed something.
    pub fn count(&mut self, rule: &'static str) {
        *self.fired.entry(rule).or_default() += 1;
        self.changes += 1;
    }

    /// Adds to what is known of `node`, and returns whether that was news.
    pub fn assume(&mut self, node: NodeId, facts: Facts) -> bool {
        let narrowed = self.graph.facts[node].and(facts);
        std::mem::replace(&mut self.graph.facts[node], narrowed) != narrowed
    }

    /// Updates the facts of `node`, and returns whether they changed.
    fn narrow(&mut self, node: NodeId) -> bool {
        let graph = &self.graph;
        if graph.op(node) != Op::Phi {
            return graph.infer(node, |input| graph.facts[input]).is_some_and(|facts| self.assume(node, facts));
        }
        let may_narrow = matches!(graph.value_type(node), Some(Type::I32 | Type::I64))
            && self.marks[node].narrowings < MAX_PHI_NARROWINGS;
        let changed = may_narrow && self.assume(node, phi::facts(graph, node));
        self.marks[node].narrowings += u8::from(changed);
        changed
    }

    fn rewrite(&mut self, node: NodeId, rules: RuleSet) -> Option<NodeId> {
        rules(self.graph.op(node)).iter().find_map(|rule| (rule.apply)(self, node).inspect(|_| self.count(rule.name)))
    }
}
