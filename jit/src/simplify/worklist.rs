//! The order in which nodes are visited, and the rounds that end when nothing changes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::Simplifier;
use super::dead_control::{self, Decision};
use super::rules::{self, RuleSet};
use crate::graph::{NodeId, Op};
use crate::ids::Id;
use crate::tuning::{MAX_ROUNDS, WIDE_MERGE};

/// Lowest id first, so that a node waits for its inputs.
pub type Worklist = BinaryHeap<Reverse<NodeId>>;

fn lowest(worklist: &mut Worklist) -> Option<NodeId> {
    Some(worklist.pop()?.0)
}

impl Simplifier {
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

    pub(super) fn enqueue_users(&mut self, node: NodeId) {
        let users: SmallVec<NodeId, 16> = self.graph.uses(node).map(|used| used.user).collect();
        users.into_iter().for_each(|user| self.enqueue(user));
    }

    pub(super) fn enqueue_if_unused(&mut self, node: NodeId) {
        let op = self.graph.op(node);
        let may_go = !self.graph.is_used(node) && op != Op::Dead && !op.is_control();
        if may_go {
            self.enqueue(node);
        }
    }
}
