//! Removes the branches, checks and loads whose outcome a dominator has settled.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::known::{Known, Test};
use crate::abi::{MAX_MEMORY64_SIZE, MEMORY64_SLACK};
use crate::graph::{Field, Graph, NodeId, Op};
use crate::ids::IdVec;
use crate::operator::{Condition, Sign, Trap};
use crate::schedule::{BlockId, Cfg};
use crate::simplify::Simplifier;
use crate::tuning::{MAX_CHECKED_DEPTH, MAX_REUSE_DISTANCE};

/// Removing one load makes the tests and loads that depend on it equal to others, so this may take several rounds.
pub fn remove_redundancy(s: &mut Simplifier) {
    for _ in 0..super::rounds(s) {
        if !Findings::new(&s.graph, 0).apply(s) {
            return;
        }
    }
}

/// Removes the checks of 64-bit indexes that are a little above one that has been checked.
///
/// This may run only once. Otherwise a check that stands for others could go in its turn, and the distances would add
/// up to more than the guard pages cover.
pub fn remove_nearby_checks(s: &mut Simplifier) {
    let is_of_index = |node: NodeId| {
        s.graph.op(node) == Op::Check(Trap::MemoryOutOfBounds)
            && checked_end(&s.graph, node).is_some_and(|(checked, _)| checked.bound == Bound::LargestMemory)
    };
    if s.graph.ids().any(is_of_index) {
        Findings::new(&s.graph, MEMORY64_SLACK).apply(s);
    }
}

#[derive(Default)]
struct Findings {
    /// How far above a 64-bit index the check of it reaches.
    slack: u64,
    /// Branches, with the edge that each takes.
    decided: Vec<(NodeId, u32)>,
    /// Effects that can go, with what has their value and the name of the reason.
    repeated: Vec<(NodeId, NodeId, &'static str)>,
    /// The latest effect with each operator and operands.
    effects: HashMap<(Op, SmallVec<NodeId, 2>), NodeId>,
    /// For each address in each memory, the latest check of its bounds and how many bytes past it that covered.
    bounds: HashMap<CheckedAddress, (NodeId, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CheckedAddress {
    bound: Bound,
    address: Option<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Bound {
    /// A memory's size, by where it is read from. One that is not a plain load stands for itself.
    Size(NodeId, Option<Field>),
    /// The most that any 64-bit memory holds.
    LargestMemory,
}

impl Bound {
    /// Whether a check that reached `checked` bytes past an address stands for one that reaches `wanted` past it.
    fn covers(self, checked: u64, wanted: u64, slack: u64) -> bool {
        match self {
            // A memory never shrinks.
            Bound::Size(..) => wanted <= checked,
            // An index a little higher is at worst in the guard pages. One a little lower might have wrapped.
            Bound::LargestMemory => wanted.wrapping_sub(checked) <= slack,
        }
    }
}

impl Findings {
    /// In the dominator tree's preorder, something that does not dominate a block will dominate no later one either.
    fn new(graph: &Graph, slack: u64) -> Findings {
        let (mut findings, mut block_of) =
            (Findings { slack, ..Findings::default() }, IdVec::filled(None, graph.len()));
        let cfg = Cfg::new(graph, &mut block_of);
        let mut blocks: Vec<BlockId> = cfg.blocks.ids().collect();
        blocks.sort_unstable_by_key(|&block| cfg.dominators.preorder(block));
        for block in blocks {
            let known = Known { graph, cfg: &cfg, block_of: &block_of, block };
            for node in graph.chain_from(cfg.blocks[block].head) {
                match graph.op(node) {
                    Op::If | Op::Switch(_) => findings.decided.extend(known.edge_of(node).map(|edge| (node, edge))),
                    Op::Check(_)
                        if known.outcome_within(Test::of(graph, graph.input(node, 1)), MAX_CHECKED_DEPTH)
                            == Some(false) =>
                    {
                        findings.repeated.push((node, Graph::START, "drop_check_by_range"));
                    }
                    Op::Check(Trap::MemoryOutOfBounds) if let Some(end) = checked_end(graph, node) => {
                        findings.visit_bounds_check(known, node, end);
                    }
                    Op::Load(_) | Op::Check(_) | Op::Divide(_) | Op::Truncate(_) => findings.visit_effect(known, node),
                    _ => {}
                }
            }
        }
        findings
    }

    /// Returns whether that has made values one.
    fn apply(self, s: &mut Simplifier) -> bool {
        if self.decided.is_empty() && self.repeated.is_empty() {
            return false;
        }
        let merges_values = self.repeated.iter().any(|&(effect, ..)| s.graph.value_type(effect).is_some());
        self.decided.into_iter().for_each(|(branch, edge)| s.decide(branch, edge, "decide_by_dominator"));
        for (effect, earlier, rule) in self.repeated {
            s.replace(effect, earlier);
            s.count(rule);
        }
        s.run();
        merges_values
    }

    fn visit_effect(&mut self, known: Known<'_>, node: NodeId) {
        let earlier = self.effects.entry((known.graph.op(node), known.graph.inputs(node)[1..].into())).or_insert(node);
        // A value from further away would only be spilled, and be live in every block on the way.
        let is_near =
            |block: BlockId| known.block.0 - block.0 <= MAX_REUSE_DISTANCE || known.graph.value_type(node).is_none();
        if *earlier != node && known.has_run(*earlier) && known.block_of[*earlier].is_some_and(is_near) {
            self.repeated.push((node, *earlier, "reuse_dominating_effect"));
        } else {
            *earlier = node;
        }
    }

    fn visit_bounds_check(&mut self, known: Known<'_>, check: NodeId, (address, reach): (CheckedAddress, u64)) {
        match self.bounds.get(&address) {
            Some(&(earlier, covered)) if address.bound.covers(covered, reach, self.slack) && known.has_run(earlier) => {
                self.repeated.push((check, earlier, "drop_covered_bounds_check"));
            }
            _ => _ = self.bounds.insert(address, (check, reach)),
        }
    }
}

/// What a bounds check compares with its bound, as an address plus a constant. Against a size, that sum may not wrap.
fn checked_end(graph: &Graph, check: NodeId) -> Option<(CheckedAddress, u64)> {
    let (end, size) = match graph.comparison(graph.input(check, 1))? {
        (Condition::Gt(Sign::Unsigned), [end, size]) | (Condition::Lt(Sign::Unsigned), [size, end]) => (end, size),
        (Condition::Ge(Sign::Unsigned), [index, limit]) if graph.constant(limit) == Some(MAX_MEMORY64_SIZE) => {
            let (address, reach) = graph.split_offset(index);
            return Some((CheckedAddress { bound: Bound::LargestMemory, address }, reach));
        }
        _ => return None,
    };
    let (address, reach) = graph.split_offset(end);
    let is_exact = address.is_none_or(|address| graph.facts[address].fits_32_bits()) && i64::try_from(reach).is_ok();
    let bound = match graph.op(size) {
        Op::Load(field) => Bound::Size(graph.input(size, 2), Some(field)),
        _ => Bound::Size(size, None),
    };
    (is_exact && graph.constant(size).is_none()).then_some((CheckedAddress { bound, address }, reach))
}

impl Known<'_> {
    /// For an effect that was visited earlier, and so is not later in this block.
    fn has_run(self, effect: NodeId) -> bool {
        self.block_of[effect].is_some_and(|block| self.cfg.dominators.dominates(block, self.block))
    }
}
