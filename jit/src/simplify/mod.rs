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
mod phi;
mod regroup;
pub mod rules;
mod split;
#[cfg(test)]
pub mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use dead_control::Decision;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
pub use merge::Row;
pub use regroup::regroup_chains;
use rules::RuleSet;
use smallvec::SmallVec;

use crate::CompileError;
use crate::graph::{Estimate, Facts, Graph, NodeId, Op};
use crate::ids::{Id, IdVec};
use crate::operator::{BinaryOp, Condition, Type, Unary};
use crate::tuning::{LEAST_PROBABILITY, MAX_GRAPH_EDGES, MAX_PHI_NARROWINGS, MAX_ROUNDS, MAX_RULE_NESTING, WIDE_MERGE};

/// Lowest id first, so that a node waits for its inputs.
type Worklist = BinaryHeap<Reverse<NodeId>>;

fn lowest(worklist: &mut Worklist) -> Option<NodeId> {
    Some(worklist.pop()?.0)
}

/// Owns the graph while it is built and simplified, and keeps its nodes unique.
#[derive(Default)]
pub struct Simplifier {
    pub graph: Graph,
    /// The floating nodes and phis, by operator and inputs. A node leaves while its inputs change.
    numbering: HashTable<NodeId>,
    hasher: DefaultHashBuilder,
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

    /// Has [`Simplifier::run`] look at `node`.
    pub fn enqueue(&mut self, node: NodeId) {
        if !std::mem::replace(&mut self.marks[node].is_queued, true) {
            if self.graph.inputs(node).len() > WIDE_MERGE {
                self.deferred.push(node)
            } else {
                self.worklist.push(Reverse(node))
            }
        }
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

    /// Simplifies until no rule applies, or for as many rounds as are allowed.
    pub fn run(&mut self) {
        self.run_in_order(None, lowest);
    }

    /// Like [`Simplifier::run`], with only the local rules.
    pub fn run_locally(&mut self) {
        self.run_rounds(|_| {}, lowest);
    }

    /// Like [`Simplifier::run`], with `extra` rules.
    pub fn run_with(&mut self, extra: RuleSet) {
        self.run_in_order(Some(extra), lowest);
    }

    /// A rule that looks at users is not woken by a change among them, so each round tries all such rules everywhere.
    pub fn run_in_order(&mut self, extra: Option<RuleSet>, next: impl FnMut(&mut Worklist) -> Option<NodeId>) {
        let try_rules = |s: &mut Simplifier| {
            if s.settled_at != Some(s.changes) {
                s.try_everywhere(rules::global);
            }
            extra.into_iter().for_each(|rules| s.try_everywhere(rules));
        };
        self.settled_at = self.run_rounds(try_rules, next).then_some(self.changes);
    }

    /// Empties the worklist, then either cuts the decided branches or calls `try_rules`, and so on until a round
    /// changes nothing. Returns whether that came within the limit of rounds.
    fn run_rounds(
        &mut self,
        try_rules: impl Fn(&mut Simplifier),
        mut next: impl FnMut(&mut Worklist) -> Option<NodeId>,
    ) -> bool {
        if self.settled_at.is_none() {
            self.graph.ids().for_each(|node| self.enqueue_if_unused(node));
        }
        let mut drain = |s: &mut Simplifier| {
            while let Some(node) = next(&mut s.worklist).or_else(|| s.deferred.pop()) {
                s.marks[node].is_queued = false;
                if s.narrow(node) {
                    s.enqueue_users(node);
                }
                s.visit(node, rules::local);
            }
        };
        drain(self);
        for _ in 0..MAX_ROUNDS {
            let changes = self.changes;
            if self.decided.is_empty() {
                try_rules(self);
            }
            if !self.decided.is_empty() {
                dead_control::sweep(self);
            }
            drain(self);
            if self.changes == changes {
                return true;
            }
        }
        // The graph may be edited in other ways before the next run, which finds these again.
        for Decision { branch, .. } in std::mem::take(&mut self.decided) {
            self.enqueue(branch);
        }
        false
    }

    fn try_everywhere(&mut self, rules: RuleSet) {
        for node in self.graph.ids() {
            if !rules(self.graph.op(node)).is_empty() {
                self.visit(node, rules);
            }
        }
    }

    fn visit(&mut self, node: NodeId, rules: RuleSet) {
        let op = self.graph.op(node);
        if op == Op::Dead {
            return;
        }
        if !op.is_control() && !self.graph.is_used(node) {
            return self.kill(node);
        }
        self.graph.continue_from(node);
        let first_new = self.graph.len();
        match self.rewrite(node, rules).or_else(|| self.identify(node)) {
            Some(edited) if edited == node => self.enqueue(node),
            Some(simpler) => self.replace(node, simpler),
            None => {}
        }
        for new in (first_new..self.graph.len()).map(NodeId::new) {
            if self.marks[new].is_numbered { self.enqueue_if_unused(new) } else { self.enqueue(new) }
        }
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
        let users: SmallVec<[NodeId; 16]> = self.graph.uses(node).map(|used| used.user).collect();
        users.into_iter().for_each(|user| self.enqueue(user));
    }

    fn enqueue_if_unused(&mut self, node: NodeId) {
        let op = self.graph.op(node);
        let may_go = !self.graph.is_used(node) && op != Op::Dead && !op.is_control();
        if may_go {
            self.enqueue(node);
        }
    }
}
