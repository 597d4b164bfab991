//! What each register holds at one point, and which register suits a value best.

use super::Webs;
use super::demand::{Demand, discounted};
use crate::abi::registers::{ALLOCATABLE, CALLEE_SAVED};
use crate::ids::IdVec;
use crate::machine::{Constraint, InstId, MachineCode, MachineOp, Role, Value, ValueKind};
use crate::schedule::Cfg;
use crate::tuning::LIKELY_ACROSS_CALL;
use crate::x64::{Reg, RegSet};

/// A live value is in at most one register. If it is in none, or is not `dirty`, its slot has it.
#[derive(Clone, Copy, Default)]
pub struct RegisterFile {
    holders: [Value; Reg::COUNT],
    pub occupied: RegSet,
    pub dirty: RegSet,
    /// Those in use at the start of the innermost loop, which their values will want back by its end.
    pub reserved: RegSet,
}

impl RegisterFile {
    pub fn holder(&self, reg: Reg) -> Value {
        self.holders[reg.index()]
    }

    pub fn contents(&self) -> impl Iterator<Item = (Reg, Value)> {
        self.occupied.iter().map(|reg| (reg, self.holder(reg)))
    }

    pub fn find(&self, value: Value) -> Option<Reg> {
        // Comparing with every holder at once is quicker than skipping the free ones.
        let matches = self.holders.iter().rev().fold(0, |matches, &holder| matches << 1 | u32::from(holder == value));
        (RegSet::from_bits(matches) & self.occupied).first()
    }

    pub fn put(&mut self, reg: Reg, value: Value, is_dirty: bool) {
        self.holders[reg.index()] = value;
        self.occupied.insert(reg);
        if is_dirty { self.dirty.insert(reg) } else { self.dirty.remove(reg) }
    }

    pub fn release(&mut self, reg: Reg) {
        self.occupied.remove(reg);
        self.dirty.remove(reg);
    }

    pub fn free(&self) -> RegSet {
        ALLOCATABLE.without(self.occupied)
    }
}

/// A demand, and the instruction that it was last known at.
#[derive(Clone, Copy, Default)]
pub struct DatedDemand {
    pub demand: Demand,
    pub at: InstId,
}

impl DatedDemand {
    /// Comparable between values: each is discounted back to the same instruction, at or before all of them.
    pub fn urgency(self, since: InstId) -> f32 {
        discounted(self.demand.soon, (self.at.0 - since.0) as f32)
    }
}

/// Where values would like to be, so that they need not move later.
pub struct Preferences {
    /// The value whose wish each one adopts: its own web's name, or that of the web or result that it flows into.
    leaders: IdVec<Value, Value>,
    wishes: IdVec<Value, Option<Reg>>,
    /// For each web, how often its members are defined or used.
    touches: IdVec<Value, f32>,
}

impl Preferences {
    pub fn new(code: &MachineCode, cfg: &Cfg, webs: &Webs, after: &[Option<Demand>]) -> Preferences {
        let mut leaders: IdVec<Value, Value> = code.values.ids().map(|value| webs.of(value)).collect();
        let (mut wishes, mut touches) = (IdVec::filled(None, leaders.len()), IdVec::filled(0.0, leaders.len()));
        let mut is_phi_web = IdVec::filled(false, leaders.len());
        code.blocks.values().flat_map(|block| &block.phis).for_each(|&phi| is_phi_web[webs.of(phi)] = true);
        for block in cfg.blocks.ids().rev() {
            for (input, phi) in code.phi_copies(cfg, block).filter(|&(input, _)| !is_phi_web[webs.of(input)]) {
                leaders[input] = leaders[phi];
            }
            for inst in code.insts_of(block).rev() {
                let (operands, first) = (code.operands_of(inst), code.insts[inst].operands.start as usize);
                for operand in operands.iter().filter(|operand| operand.constraint != Constraint::Anywhere) {
                    touches[webs.of(operand.value)] += cfg.frequency(block);
                    let is_as_hot = cfg.frequency(block) * 2.0 > cfg.frequency(code.values[operand.value].block);
                    if let (Constraint::Fixed(reg), true) = (operand.constraint, operand.is_use() && is_as_hot) {
                        wishes[leaders[operand.value]] = Some(reg);
                    }
                }
                // A two-address instruction needs no move if its dying input is already where its result should be.
                if let (MachineOp::Binary(..) | MachineOp::Unary(_), [input, .., result]) =
                    (code.insts[inst].op, operands)
                    && (input.constraint, result.role, result.constraint)
                        == (Constraint::Reg, Role::Def, Constraint::Reg)
                    && after[first].is_none()
                    && !is_phi_web[webs.of(input.value)]
                    && code.class(input.value) == code.class(result.value)
                {
                    leaders[input.value] = leaders[result.value];
                }
            }
        }
        Preferences { leaders, wishes, touches }
    }

    pub fn wish(&self, value: Value) -> Option<Reg> {
        self.wishes[self.leaders[value]]
    }

    /// Records where a web is settled, for its other members to follow.
    pub fn settle(&mut self, value: Value, reg: Reg) {
        self.wishes[self.leaders[value]] = Some(reg);
    }

    pub fn touches(&self, web: Value) -> f32 {
        self.touches[web]
    }

    /// The best of the `free` registers for `value`, where those in `handy` would save a move now.
    pub fn choose(
        &self,
        code: &MachineCode,
        file: &RegisterFile,
        (value, demand): (Value, Demand),
        free: RegSet,
        handy: RegSet,
    ) -> Option<Reg> {
        let mut free = free & code.class(value).registers();
        if let ValueKind::Preserved(own) = code.values[value].kind {
            return free.contains(own).then_some(own);
        }
        let crosses_call = demand.across_call >= LIKELY_ACROSS_CALL;
        if crosses_call {
            free = free.preferring(CALLEE_SAVED);
        }
        let wish = self.wish(value).map_or(RegSet::EMPTY, RegSet::from);
        free.preferring(wish).preferring(handy).preferring(!file.reserved).preferring(!CALLEE_SAVED).first()
    }
}
