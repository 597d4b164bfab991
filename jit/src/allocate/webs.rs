//! Coalesces phis with their inputs into webs, hottest edge first (after Boissinot and others, 2009).
//!
//! Each phi is taken to be cut off from its inputs by a parallel copy on every incoming edge, which is always
//! correct. Two values that are never live together may then join one web. Its members share a slot and try for the
//! same register, and a copy between them turns out to move nothing. Constants stay outside: they are rebuilt.

use super::Demands;
use crate::ids::{Groups, IdVec};
use crate::machine::{InstId, MachineCode, Role, Value};
use crate::schedule::{BlockId, Cfg};
use crate::tuning::MAX_WEB_SIZE;

/// Names each value's web by one of its members.
#[derive(Default)]
pub struct Webs(IdVec<Value, Value>);

impl Webs {
    /// Every value on its own, so that every phi is a copy.
    pub fn singletons(code: &MachineCode) -> Webs {
        Webs(code.values.ids().collect())
    }

    pub fn of(&self, value: Value) -> Value {
        self.0[value]
    }

    pub fn coalesce(&mut self, code: &MachineCode, cfg: &Cfg, demands: &Demands) {
        let mut copies: Vec<(f32, Value, Value)> = (cfg.blocks.ids())
            .flat_map(|block| code.phi_copies(cfg, block).map(move |(input, phi)| (cfg.frequency(block), input, phi)))
            .filter(|&(_, input, _)| code.constant(input).is_none())
            .collect();
        if copies.is_empty() {
            return;
        }
        copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        let ranges = LiveRanges::new(code, cfg, demands);
        // Each web's members in dominance order. That of a lone value is left empty.
        let mut members: IdVec<Value, Vec<Value>> = IdVec::filled(Vec::new(), code.values.len());
        let (mut merged, mut dominators) = (Vec::new(), Vec::new());
        for (_, input, phi) in copies {
            let webs = [self.of(input), self.of(phi)];
            let [first, second] = webs
                .each_ref()
                .map(|web| if members[*web].is_empty() { std::slice::from_ref(web) } else { &members[*web] });
            if webs[0] == webs[1] || first.len() + second.len() > MAX_WEB_SIZE {
                continue;
            }
            let (kept, gone) = if first.len() >= second.len() { (webs[0], webs[1]) } else { (webs[1], webs[0]) };
            merged.clear();
            merged.extend(first.iter().chain(second));
            merged.sort_by_key(|&value| ranges.dominance_order(value));
            if !self.any_interfere(&ranges, &merged, &mut dominators) {
                merged.iter().for_each(|&value| self.0[value] = kept);
                members[gone] = Vec::new();
                std::mem::swap(&mut members[kept], &mut merged);
            }
        }
    }

    /// In SSA form a value can overlap only values whose definitions it dominates. If one overlaps a later member, it
    /// also overlaps every member between, so each need only be checked against its nearest dominating one.
    fn any_interfere(&self, ranges: &LiveRanges<'_>, in_order: &[Value], dominators: &mut Vec<Value>) -> bool {
        dominators.clear();
        in_order.iter().any(|&value| {
            while dominators.pop_if(|earlier| !ranges.dominates(*earlier, value)).is_some() {}
            let nearest = dominators.last().copied();
            dominators.push(value);
            nearest.is_some_and(|earlier| {
                self.of(earlier) != self.of(value) && ranges.is_live_at_definition(earlier, value)
            })
        })
    }
}

impl MachineCode {
    /// The (input, phi) pairs on the edge that leaves `block`, if it ends in a jump.
    pub(super) fn phi_copies<'a>(
        &'a self,
        cfg: &Cfg,
        block: BlockId,
    ) -> impl Iterator<Item = (Value, Value)> + use<'a> {
        let phis = cfg.successors[block].first().map_or(&[][..], |&successor| &self.blocks[successor].phis);
        self.operands_of(self.terminator(block)).iter().map(|operand| operand.value).zip(phis.iter().copied())
    }
}

struct LiveRanges<'a> {
    code: &'a MachineCode,
    cfg: &'a Cfg,
    demands: &'a Demands,
    /// The instruction that defines each value. A phi has none, and so sorts first in its block.
    definitions: IdVec<Value, Option<InstId>>,
    uses: Groups<Value, InstId>,
}

impl<'a> LiveRanges<'a> {
    fn new(code: &'a MachineCode, cfg: &'a Cfg, demands: &'a Demands) -> Self {
        let (mut definitions, mut uses) = (IdVec::filled(None, code.values.len()), Vec::new());
        for inst in code.insts.ids() {
            for operand in code.operands_of(inst) {
                if operand.role == Role::Def {
                    definitions[operand.value] = Some(inst)
                } else {
                    uses.push((operand.value, inst))
                }
            }
        }
        Self { code, cfg, demands, definitions, uses: Groups::new(code.values.len(), &uses) }
    }

    fn dominance_order(&self, value: Value) -> (u32, Option<InstId>) {
        (self.cfg.dominators.preorder(self.code.values[value].block), self.definitions[value])
    }

    /// For values in dominance order.
    fn dominates(&self, earlier: Value, later: Value) -> bool {
        self.cfg.dominators.dominates(self.code.values[earlier].block, self.code.values[later].block)
    }

    fn is_live_at_definition(&self, earlier: Value, later: Value) -> bool {
        let (block, definition) = (self.code.values[later].block, self.definitions[later]);
        // Values that are defined together are written together, whether or not both are used.
        if self.dominance_order(earlier) == self.dominance_order(later) {
            return true;
        }
        let uses = &self.uses[earlier];
        let is_past =
            |inst: &InstId| definition.map_or(*inst < self.code.first_inst(block), |definition| *inst <= definition);
        uses.get(uses.partition_point(is_past)).is_some_and(|&next| next <= self.code.terminator(block))
            || self.cfg.successors[block].iter().any(|&successor| self.demands.at_entry(successor, earlier).is_some())
    }
}
