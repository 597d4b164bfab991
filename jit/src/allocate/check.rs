//! Proves an allocation right, by running it on names in place of values.
//!
//! Each location holds the set of values that it is certain to equal. Moves copy sets, a definition replaces one,
//! and a merge keeps what all its edges agree on. Every operand must then find its value where it looks. Nothing
//! here trusts the allocator's own bookkeeping.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Allocation, Demands, Location, Move};
use crate::abi::registers::{ALLOCATABLE, FLOAT_SCRATCH};
use crate::ids::IdVec;
use crate::machine::{Constant, Constraint, InstId, MachineCode, MachineOp, Operand, Role, Value};
use crate::operator::Type;
use crate::schedule::{BlockId, Cfg};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Name {
    Value(Value),
    Constant(Constant),
}

type State = HashMap<Location, SmallVec<Name, 2>>;

pub fn check(code: &MachineCode, cfg: &Cfg, demands: &Demands, allocation: &Allocation) -> Result<(), String> {
    let checker = Checker { code, cfg, demands, allocation };
    if let Some(inst) = code.insts.ids().find(|&inst| !checker.meets_constraints(inst)) {
        return Err(format!("{inst:?} breaks a constraint: {:?}", code.insts[inst].op));
    }
    let mut entries: IdVec<BlockId, Option<State>> = IdVec::filled(None, cfg.blocks.len());
    entries[Cfg::ENTRY] = Some(State::new());
    let mut pending = std::collections::BTreeSet::from([Cfg::ENTRY]);
    // States only shrink, so a use that fails early would fail at the end too.
    while let Some(block) = pending.pop_first() {
        let mut state = entries[block].clone().expect("a block is queued by an edge that reaches it");
        code.insts_of(block).try_for_each(|inst| checker.run(inst, &mut state))?;
        for &successor in &cfg.successors[block] {
            let arriving = checker.cross_edge(&state, block, successor);
            let changed = match &mut entries[successor] {
                Some(known) => intersect(known, &arriving),
                unknown => unknown.replace(arriving).is_none(),
            };
            pending.extend(changed.then_some(successor));
        }
    }
    Ok(())
}

fn intersect(known: &mut State, arriving: &State) -> bool {
    let mut changed = false;
    for (location, names) in known {
        let before = names.len();
        names.retain(|name| arriving.get(location).is_some_and(|others| others.contains(name)));
        changed |= names.len() < before;
    }
    changed
}

fn read(state: &State, location: Location) -> SmallVec<Name, 2> {
    match location {
        Location::Constant(constant) => SmallVec::from([Name::Constant(constant)]),
        _ => state.get(&location).cloned().unwrap_or_default(),
    }
}

struct Checker<'a> {
    code: &'a MachineCode,
    cfg: &'a Cfg,
    demands: &'a Demands,
    allocation: &'a Allocation,
}

impl Checker<'_> {
    fn name(&self, value: Value) -> Name {
        self.code.constant(value).map_or(Name::Value(value), Name::Constant)
    }

    fn words(&self, name: Name) -> u32 {
        match name {
            Name::Value(value) => self.code.values[value].ty.words(),
            Name::Constant(Constant::Bits(_)) => 1,
            Name::Constant(Constant::Vector(_)) => Type::V128.words(),
        }
    }

    fn operands(&self, inst: InstId) -> impl Iterator<Item = (Operand, Location)> {
        self.code.insts[inst]
            .operands
            .range()
            .map(|position| (self.code.operands[position], self.allocation.locations[position]))
    }

    fn meets_constraints(&self, inst: InstId) -> bool {
        let clobbers = self.code.insts[inst].clobbers;
        self.operands(inst).enumerate().all(|(position, (operand, location))| {
            let Location::Reg(reg) = location else {
                let is_slot = matches!(location, Location::Slot(slot) if slot < self.allocation.slots);
                return operand.constraint == Constraint::Anywhere
                    || (operand.constraint == Constraint::RegOrSlot && is_slot);
            };
            let shared_with = |role: Option<Role>| {
                let mut others =
                    self.operands(inst).enumerate().filter(|&(other, (_, at))| other != position && at == location);
                others.any(|(_, (other, _))| role.is_none_or(|role| other.role == role))
            };
            let is_alone = match operand.role {
                Role::Use => true,
                Role::LateUse => !clobbers.contains(reg) && !shared_with(Some(Role::Def)),
                Role::Temp => !clobbers.contains(reg) && !shared_with(None),
                Role::Def => !shared_with(Some(Role::Def)),
            };
            let is_as_fixed = !matches!(operand.constraint, Constraint::Fixed(fixed) if fixed != reg);
            is_alone && is_as_fixed && ALLOCATABLE.contains(reg) && reg.class() == self.code.class(operand.value)
        })
    }

    fn run(&self, inst: InstId, state: &mut State) -> Result<(), String> {
        for &step in &self.allocation.moves[inst] {
            match step {
                Move::Copy { from, to, ty } => {
                    let mut names = read(state, from);
                    names.retain(|name| self.words(*name) <= ty.words());
                    // A vector in a slot covers those below it.
                    if let Location::Slot(slot) = to {
                        (1..ty.words()).for_each(|word| _ = state.remove(&Location::Slot(slot - word)));
                        if let Some(above) = state.get_mut(&Location::Slot(slot + 1)) {
                            above.retain(|name| self.words(*name) == 1);
                        }
                    }
                    state.insert(to, names);
                    if !matches!((from, to), (Location::Reg(_), _) | (_, Location::Reg(_))) {
                        state.remove(&Location::Reg(FLOAT_SCRATCH));
                    }
                }
                Move::Swap(a, b) => {
                    let (a, b) = (Location::Reg(a), Location::Reg(b));
                    state.extend([(a, read(state, b)), (b, read(state, a))]);
                }
            }
        }
        // A phi's input is checked by way of the phi, since the moves before the jump may have overwritten it.
        let is_jump = self.code.insts[inst].op == MachineOp::Jump;
        for (operand, location) in self.operands(inst).filter(|(operand, _)| operand.is_use() && !is_jump) {
            if !read(state, location).contains(&self.name(operand.value)) {
                return Err(format!(
                    "{inst:?} wants {:?} in {location:?}, which has {:?}",
                    operand.value,
                    read(state, location)
                ));
            }
        }
        for reg in self.code.insts[inst].clobbers.iter().chain([FLOAT_SCRATCH]) {
            state.remove(&Location::Reg(reg));
        }
        for (operand, location) in self.operands(inst).filter(|(operand, _)| !operand.is_use()) {
            state.insert(location, SmallVec::from([Name::Value(operand.value)]));
        }
        Ok(())
    }

    /// A phi's location gets its name if it holds the input. Dead names go, so none outlives a new definition.
    fn cross_edge(&self, state: &State, from: BlockId, to: BlockId) -> State {
        let mut arriving = state.clone();
        arriving.retain(|location, names| {
            names.retain(|name| match *name {
                Name::Value(value) => self.demands.at_entry(to, value).is_some(),
                Name::Constant(_) => matches!(location, Location::Reg(_)),
            });
            !names.is_empty()
        });
        for (input, phi) in self.code.phi_copies(self.cfg, from) {
            if let Some(location) = self.allocation.phis[phi].filter(|&at| read(state, at).contains(&self.name(input)))
            {
                arriving.entry(location).or_default().push(Name::Value(phi));
            }
        }
        arriving
    }
}
