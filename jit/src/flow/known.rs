//! What the tests on the way to a block say about a value there.
//!
//! Nothing is tabulated. The tests of a value are among its users, and one has passed wherever its edge dominates.

use smallvec::SmallVec;

use crate::graph::{Facts, Graph, NodeId, Op};
use crate::ids::IdVec;
use crate::operator::{Condition, Outcomes, Sign};
use crate::schedule::{BlockId, Cfg};
use crate::tuning::{MAX_KNOWN_ARMS, MAX_KNOWN_DEPTH, MAX_SEARCHED_USERS};

/// What a value is compared with.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Value(NodeId),
    Bits(u64),
}

/// `value condition limit`.
#[derive(Clone, Copy)]
pub struct Test {
    pub value: NodeId,
    condition: Condition,
    limit: Limit,
}

impl Test {
    /// What a branch on `operand` tests.
    pub fn of(graph: &Graph, operand: NodeId) -> Test {
        let Some((condition, [value, limit])) = graph.comparison(operand) else {
            return Test { value: operand, condition: Condition::Ne, limit: Limit::Bits(0) };
        };
        Test { value, condition, limit: graph.constant(limit).map_or(Limit::Value(limit), Limit::Bits) }
    }

    /// The same test, or its negation, with `value` on the left. It must be one of the two operands.
    fn about(self, value: NodeId, holds: bool) -> Test {
        let condition = if holds { self.condition } else { self.condition.negated() };
        if value == self.value {
            Test { condition, ..self }
        } else {
            Test { value, condition: condition.swapped(), limit: Limit::Value(self.value) }
        }
    }

    pub fn with_value(self, value: NodeId) -> Test {
        Test { value, ..self }
    }
}

/// The start of one block.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub graph: &'a Graph,
    pub cfg: &'a Cfg,
    pub block_of: &'a IdVec<NodeId, Option<BlockId>>,
    pub block: BlockId,
}

impl Known<'_> {
    /// The edge that `branch` would take here, if that is certain.
    pub fn edge_of(self, branch: NodeId) -> Option<u32> {
        let operand = self.graph.input(branch, 1);
        match self.graph.op(branch) {
            Op::If => self.outcome(Test::of(self.graph, operand)).map(|holds| u32::from(!holds)),
            switch => self.graph.decided_edge(switch, self.facts(operand)),
        }
    }

    pub fn outcome(self, test: Test) -> Option<bool> {
        self.outcome_within(test, MAX_KNOWN_DEPTH)
    }

    pub fn facts(self, value: NodeId) -> Facts {
        self.facts_given(value, &self.passed(value), MAX_KNOWN_DEPTH)
    }

    /// Looks through at most `depth` operators for tests.
    pub fn outcome_within(self, Test { value, condition, limit }: Test, depth: u32) -> Option<bool> {
        let (ty, passed) = (self.graph.ty(value), self.passed(value));
        let alike = passed.iter().filter(|test| test.limit == limit);
        alike.fold(Outcomes::all(ty), |left, test| left & test.condition.outcomes()).decide(condition).or_else(|| {
            let limit = match limit {
                Limit::Value(limit) => self.facts_given(limit, &self.passed(limit), 0),
                Limit::Bits(bits) => Facts::constant(ty, bits),
            };
            Facts::decide(condition, ty, self.facts_given(value, &passed, depth), limit)
        })
    }

    /// Looks through at most `depth` operators for more.
    fn facts_given(self, value: NodeId, passed: &[Test], depth: u32) -> Facts {
        let (graph, ty) = (self.graph, self.graph.ty(value));
        let inferred = match (graph.op(value), depth.checked_sub(1)) {
            (Op::Compare(..), Some(depth)) => {
                self.outcome_within(Test::of(graph, value), depth).map(|holds| Facts::constant(ty, holds.into()))
            }
            (op, Some(depth)) if op.floats() => {
                graph.infer(value, |input| self.facts_given(input, &self.passed(input), depth))
            }
            _ => None,
        };
        passed.iter().fold(inferred.map_or(graph.facts[value], |more| graph.facts[value].and(more)), |facts, test| {
            let limit = match test.limit {
                Limit::Value(limit) => graph.facts[limit],
                Limit::Bits(bits) => Facts::constant(ty, bits),
            };
            facts.given(test.condition, ty, limit)
        })
    }

    /// The tests that `value` has passed.
    fn passed(self, value: NodeId) -> SmallVec<Test, 4> {
        let (graph, mut passed) = (self.graph, SmallVec::new());
        if graph.constant(value).is_some() {
            return passed;
        }
        let against = |condition, bits| Test { value, condition, limit: Limit::Bits(bits) };
        for user in graph.value_users(value).take(MAX_SEARCHED_USERS) {
            match graph.op(user) {
                Op::If => {
                    passed.extend(self.edge_taken(user).map(|edge| against(Condition::Ne, 0).about(value, edge == 0)))
                }
                Op::Switch(arms) if graph.switches[arms].len() <= MAX_KNOWN_ARMS => {
                    let Some(edge) = self.edge_taken(user) else { continue };
                    let arms = &graph.switches[arms];
                    let first = arms.iter().position(|&arm| arm == edge);
                    let last = arms.iter().rposition(|&arm| arm == edge).filter(|&last| last + 1 < arms.len());
                    passed.extend(last.map(|last| against(Condition::Le(Sign::Unsigned), last as u64)));
                    passed.extend(first.map(|first| against(Condition::Ge(Sign::Unsigned), first as u64)));
                }
                Op::Compare(..) => {
                    let mut branches =
                        graph.value_users(user).take(MAX_SEARCHED_USERS).filter(|&user| graph.op(user) == Op::If);
                    let edge = branches.find_map(|branch| self.edge_taken(branch));
                    passed.extend(edge.map(|edge| Test::of(graph, user).about(value, edge == 0)));
                }
                _ => {}
            }
        }
        passed
    }

    /// The edge by which every path to here last left `branch`.
    fn edge_taken(self, branch: NodeId) -> Option<u32> {
        let below = self.cfg.dominators.child_towards(self.block_of[branch]?, self.block)?;
        if let Op::Edge { index, .. } = self.graph.op(self.cfg.blocks[below].head) { Some(index) } else { None }
    }
}
