//! The walk that gives every operand its location.
//!
//! Blocks come in reverse postorder, so all forward predecessors are done first. A back edge is not, which is why a
//! function with loops is walked twice: the second time, each loop starts with the registers that it ended with.

use smallvec::SmallVec;

use super::demand::Demand;
use super::parallel_copy::ParallelCopy;
use super::registers::{DatedDemand, Preferences, RegisterFile};
use super::spills::{self, Edit};
use super::{Allocation, Demands, Location, Move, Webs};
use crate::abi::registers::CALLEE_SAVED;
use crate::ids::IdVec;
use crate::machine::{Constant, Constraint, InstId, MachineCode, MachineOp, Operand, Role, Value, ValueKind};
use crate::schedule::{BlockId, Cfg};
use crate::tuning::{
    EVICTION_MARGIN, LIKELY_ACROSS_CALL, PRESERVED_DEMAND, REBUILD_COST, STORE_COST, TOUCHES_FOR_CALLEE_SAVED,
    WORTH_A_REGISTER,
};
use crate::x64::{Class, Reg, RegSet};

pub fn allocate(code: &MachineCode, cfg: &Cfg, demands: &Demands, webs: &Webs) -> Allocation {
    let mut allocator = Allocator {
        code,
        cfg,
        demands,
        webs,
        preferences: Preferences::new(code, cfg, webs, &demands.after),
        entries: IdVec::filled(RegisterFile::default(), cfg.blocks.len()),
        exits: IdVec::filled(None, cfg.blocks.len()),
        locations: vec![Location::Constant(Constant::Bits(0)); code.operands.len()],
        edits: Vec::new(),
        copy: ParallelCopy::default(),
        file: RegisterFile::default(),
        wanted: [DatedDemand::default(); Reg::COUNT],
        block: Cfg::ENTRY,
        inst: InstId(0),
    };
    if let Some(last_latch) = cfg.blocks.ids().rfind(|&block| cfg.successors[block].iter().any(|&next| next <= block)) {
        (0..=last_latch.0).for_each(|block| allocator.walk_block(BlockId(block)));
        allocator.edits.clear();
    }
    cfg.blocks.ids().for_each(|block| allocator.walk_block(block));
    cfg.blocks.ids().for_each(|block| allocator.repair_edge(block));
    spills::finish(allocator)
}

pub(super) struct Allocator<'a> {
    pub code: &'a MachineCode,
    pub cfg: &'a Cfg,
    pub demands: &'a Demands,
    pub webs: &'a Webs,
    pub preferences: Preferences,
    /// The registers at the start of each block, and before its terminator.
    pub entries: IdVec<BlockId, RegisterFile>,
    pub exits: IdVec<BlockId, Option<RegisterFile>>,
    /// Until the slots are packed, a slot's number is its web's.
    pub locations: Vec<Location>,
    /// What to do before which instruction.
    pub edits: Vec<(InstId, Edit)>,
    pub copy: ParallelCopy,

    pub file: RegisterFile,
    /// The demand for each register's value.
    pub wanted: [DatedDemand; Reg::COUNT],
    pub block: BlockId,
    pub inst: InstId,
}

impl<'a> Allocator<'a> {
    fn walk_block(&mut self, block: BlockId) {
        (self.block, self.inst) = (block, self.code.first_inst(block));
        self.enter_block();
        self.entries[block] = self.file;
        for inst in self.code.insts_of(block) {
            self.inst = inst;
            self.walk_inst();
        }
    }

    /// Where `value` is while it has no register.
    pub fn home(&self, value: Value) -> Location {
        self.code.constant(value).map_or(Location::Slot(self.webs.of(value).0), Location::Constant)
    }

    pub fn locate(&self, file: &RegisterFile, value: Value) -> Location {
        file.find(value).map_or_else(|| self.home(value), Location::Reg)
    }

    pub fn occupy(&mut self, reg: Reg, value: Value, is_dirty: bool, demand: Demand) {
        self.file.put(reg, value, is_dirty);
        self.wanted[reg.index()] = DatedDemand { demand, at: self.inst };
    }

    pub fn spill(&mut self, value: Value, from: Reg) {
        self.edits.push((self.inst, Edit::Spill { value, from, block: self.block }));
    }

    pub fn add_copy(&mut self, value: Value, from: Location, to: Location) {
        self.copy.add(from, to, self.code.values[value].ty);
    }

    pub fn resolve_copy(&mut self) {
        self.copy.resolve(|step| self.edits.push((self.inst, Edit::Move(step))));
    }

    fn evict(&mut self, reg: Reg) {
        if self.file.dirty.contains(reg) {
            self.spill(self.file.holder(reg), reg);
        }
        self.file.release(reg);
    }

    /// What it costs to give up the value in `reg`. A store adds to that, and a constant is quick to rebuild.
    fn eviction_cost(&self, reg: Reg) -> f32 {
        let urgency = self.wanted[reg.index()].urgency(self.code.first_inst(self.block));
        match self.code.values[self.file.holder(reg)].kind {
            ValueKind::Preserved(_) => PRESERVED_DEMAND * self.urgency_now(1.0),
            ValueKind::Constant(_) => urgency * REBUILD_COST,
            ValueKind::Computed => urgency * if self.file.dirty.contains(reg) { 1.0 + STORE_COST } else { 1.0 },
        }
    }

    fn urgency_now(&self, soon: f32) -> f32 {
        DatedDemand { demand: Demand { soon, across_call: 0.0 }, at: self.inst }
            .urgency(self.code.first_inst(self.block))
    }

    fn cheapest_to_evict(&self, among: RegSet) -> Option<(Reg, f32)> {
        (among & self.file.occupied).iter().map(|reg| (reg, self.eviction_cost(reg))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Frees a callee-saved register for a value that will outlive a call, if its holder deserves it less.
    fn claim_callee_saved(&mut self, value: Value, demand: Demand, allowed: RegSet) {
        let candidates = allowed & CALLEE_SAVED;
        if self.code.values[value].kind != ValueKind::Computed
            || self.code.class(value) != Class::Int
            || !(candidates & self.file.free()).is_empty()
        {
            return;
        }
        let Some((reg, cost)) = self.cheapest_to_evict(candidates) else { return };
        let pays = match self.code.values[self.file.holder(reg)].kind {
            ValueKind::Preserved(_) => {
                self.preferences.touches(self.webs.of(value))
                    >= TOUCHES_FOR_CALLEE_SAVED * self.cfg.frequency(self.block).min(1.0)
            }
            _ => cost * EVICTION_MARGIN < self.urgency_now(demand.soon),
        };
        if pays {
            self.evict(reg);
        }
    }

    fn free_register(&self, value: Value, demand: Demand, allowed: RegSet, handy: RegSet) -> Option<Reg> {
        self.preferences.choose(self.code, &self.file, (value, demand), self.file.free() & allowed, handy)
    }

    /// One of the `allowed` registers for `value`, evicting if need be.
    fn take_register(&mut self, value: Value, demand: Demand, allowed: RegSet, handy: RegSet) -> Reg {
        if demand.across_call >= LIKELY_ACROSS_CALL {
            self.claim_callee_saved(value, demand, allowed);
        }
        self.free_register(value, demand, allowed, handy).unwrap_or_else(|| {
            let (reg, _) = self
                .cheapest_to_evict(allowed & self.code.class(value).registers())
                .expect("no instruction needs every register");
            self.evict(reg);
            reg
        })
    }

    /// Each operand of the current instruction, with its position and the demand for it afterwards.
    fn operands(&self) -> impl Iterator<Item = (usize, Operand, Option<Demand>)> + Clone + use<'a> {
        let (code, demands) = (self.code, self.demands);
        code.insts[self.inst]
            .operands
            .range()
            .map(move |position| (position, code.operands[position], demands.after[position]))
    }

    fn walk_inst(&mut self) {
        let inst = self.code.insts[self.inst];
        let mut fixed = inst.clobbers;
        for (_, operand, _) in self.operands() {
            if let Constraint::Fixed(reg) = operand.constraint {
                fixed.insert(reg);
            }
        }
        if !fixed.is_empty() {
            self.place_fixed_uses(fixed);
        }
        let (mut taken, late) = self.place_other_uses(fixed);
        let mut reserved = fixed | late;
        for (position, operand, _) in self.operands().filter(|(_, operand, _)| operand.role == Role::Temp) {
            let reg = self.take_register(operand.value, Demand::default(), !(taken | fixed), RegSet::EMPTY);
            self.locations[position] = Location::Reg(reg);
            taken.insert(reg);
            reserved.insert(reg);
        }
        if self.inst == self.code.terminator(self.block) {
            self.exits[self.block] = Some(self.file);
            return;
        }
        let handy = self.retire_uses(inst.op);
        self.place_definitions(reserved, handy);
    }

    /// Moves values out of the `fixed` registers and operands into them, in one parallel copy.
    fn place_fixed_uses(&mut self, fixed: RegSet) {
        let (before, clobbers) = (self.file, self.code.insts[self.inst].clobbers);
        let mut displaced = self.file.occupied & fixed;
        for (position, operand, after) in self.operands().filter(|(_, operand, _)| operand.is_use()) {
            let Constraint::Fixed(target) = operand.constraint else { continue };
            self.add_copy(operand.value, self.locate(&before, operand.value), Location::Reg(target));
            self.locations[position] = Location::Reg(target);
            let Some(reg) = self.file.find(operand.value) else { continue };
            let is_used_otherwise = || {
                self.operands().any(|(_, other, _)| {
                    other.value == operand.value && !matches!(other.constraint, Constraint::Fixed(_))
                })
            };
            if after.is_none() && !is_used_otherwise() {
                self.file.release(reg);
                displaced.remove(reg);
            } else if reg == target && !clobbers.contains(reg) {
                displaced.remove(reg);
            } else if let Some(demand) = after {
                self.wanted[reg.index()] = DatedDemand { demand, at: self.inst };
            }
        }
        let mut by_cost: SmallVec<(Reg, f32), 16> =
            displaced.iter().map(|reg| (reg, self.eviction_cost(reg))).collect();
        by_cost.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut allowed = !fixed;
        for (reg, _) in by_cost {
            if let Some(refuge) = self.relocate(reg, allowed) {
                allowed.remove(refuge);
            }
        }
        self.resolve_copy();
    }

    /// Moves the value in `reg` to one of the `allowed` registers if that is worthwhile, and otherwise evicts it.
    fn relocate(&mut self, reg: Reg, allowed: RegSet) -> Option<Reg> {
        let (value, wanted) = (self.file.holder(reg), self.wanted[reg.index()]);
        if matches!(self.code.insts[self.inst].op, MachineOp::Call(..)) && wanted.demand.soon > WORTH_A_REGISTER {
            self.claim_callee_saved(value, wanted.demand, allowed);
        }
        let refuge = self
            .free_register(value, wanted.demand, allowed, RegSet::EMPTY)
            .filter(|_| self.code.constant(value).is_none());
        match refuge {
            Some(refuge) => {
                self.add_copy(value, Location::Reg(reg), Location::Reg(refuge));
                self.file.put(refuge, value, self.file.dirty.contains(reg));
                self.wanted[refuge.index()] = wanted;
                self.file.release(reg);
            }
            None => self.evict(reg),
        }
        refuge
    }

    /// Returns the registers that the operands are in, and those of the late ones.
    fn place_other_uses(&mut self, fixed: RegSet) -> (RegSet, RegSet) {
        let uses = self
            .operands()
            .filter(|(_, operand, _)| operand.is_use() && !matches!(operand.constraint, Constraint::Fixed(_)));
        let (mut taken, mut late, mut missing) = (RegSet::EMPTY, RegSet::EMPTY, SmallVec::<_, 4>::new());
        for (position, operand, after) in uses.clone() {
            self.locations[position] = self.locate(&self.file, operand.value);
            match self.locations[position] {
                Location::Reg(reg) => taken.insert(reg),
                _ if operand.constraint != Constraint::Anywhere => missing.push((position, operand, after)),
                _ => {}
            }
        }
        for (position, Operand { value, constraint, .. }, after) in missing {
            let (demand, allowed) = (after.unwrap_or_default(), !(taken | fixed));
            let reg = match self.file.find(value) {
                Some(loaded) => loaded,
                None if constraint == Constraint::RegOrSlot && !self.is_worth_loading(value, demand, allowed) => {
                    continue;
                }
                None => {
                    let reg = self.take_register(value, demand, allowed, RegSet::EMPTY);
                    let load =
                        Move::Copy { from: self.home(value), to: Location::Reg(reg), ty: self.code.values[value].ty };
                    self.edits.push((self.inst, Edit::Move(load)));
                    self.occupy(reg, value, false, demand);
                    reg
                }
            };
            self.locations[position] = Location::Reg(reg);
            taken.insert(reg);
        }
        for (position, ..) in uses.filter(|(_, operand, _)| operand.role == Role::LateUse) {
            if let Location::Reg(reg) = self.locations[position] {
                late.insert(reg);
            }
        }
        (taken, late)
    }

    /// Whether to load an operand that the instruction could read from its slot.
    fn is_worth_loading(&self, value: Value, later: Demand, allowed: RegSet) -> bool {
        let allowed = allowed & self.code.class(value).registers();
        let has_room = || {
            !(self.file.free() & allowed).is_empty()
                || self
                    .cheapest_to_evict(allowed)
                    .is_some_and(|(_, cost)| cost * EVICTION_MARGIN < self.urgency_now(later.soon))
        };
        self.code.constant(value).is_some() || (later.soon > WORTH_A_REGISTER && has_room())
    }

    /// Frees the registers of values that die here. Returns the one that the result would best reuse.
    fn retire_uses(&mut self, op: MachineOp) -> RegSet {
        let mut handy = RegSet::EMPTY;
        for (position, operand, after) in self.operands().filter(|(_, operand, _)| operand.is_use()) {
            let Some(reg) = self.file.find(operand.value) else { continue };
            match after {
                Some(demand) => self.wanted[reg.index()] = DatedDemand { demand, at: self.inst },
                None => {
                    self.file.release(reg);
                    let from_end = self.code.insts[self.inst].operands.end as usize - position;
                    // The operands of a test cannot become the result.
                    let untested = match op {
                        MachineOp::Select(..) => 3,
                        MachineOp::AddFlag(test, ..) => 3 - usize::from(test.is_in_carry()),
                        _ => usize::MAX,
                    };
                    if from_end <= untested {
                        handy.insert(reg);
                    }
                }
            }
        }
        handy
    }

    fn place_definitions(&mut self, reserved: RegSet, handy: RegSet) {
        for (position, operand, after) in self.operands().filter(|(_, operand, _)| operand.role == Role::Def) {
            let reg = match operand.constraint {
                Constraint::Fixed(reg) => reg,
                _ => self.take_register(operand.value, after.unwrap_or_default(), !reserved, handy),
            };
            self.locations[position] = Location::Reg(reg);
            if let Some(demand) = after {
                self.occupy(reg, operand.value, true, demand);
                if self.preferences.wish(operand.value).is_none() {
                    self.preferences.settle(operand.value, reg);
                }
            }
        }
    }
}
