//! The variables that the builder puts into SSA form, and where each is live.
//!
//! They are the locals, then one memory state for each slice that can change.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::plan::{Plan, UnitId};
use crate::CompileError;
use crate::abi::context::Place;
use crate::bytecode::{BlockIndex, Body, BoundsChecks, Exit, Instr, ModuleInfo, Variable};
use crate::graph::Slice;
use crate::ids::{Groups, IdVec};
use crate::liveness::{self, Accesses};
use crate::operator::Builtin;
use crate::tuning::{GLOBAL_SLICES, MAX_LIVE_PAIRS};

const STATES: u32 = 4 + GLOBAL_SLICES as u32;

/// Where a function hands all its memory states to another that shares its graph.
#[derive(Default)]
struct Seams {
    /// The positions of the calls.
    calls: HashSet<usize>,
    returns: bool,
}

pub struct Variables {
    locals: u32,
    /// The globals that have slices of their own, from number 1.
    sliced_globals: Vec<u32>,
    live: Groups<BlockIndex, Variable>,
    writers: Groups<Variable, BlockIndex>,
}

impl Variables {
    /// The variables of each function of `plan`, unless it was decoded only to be turned down.
    pub fn of_plan(module: &ModuleInfo, plan: &Plan<'_>) -> Result<IdVec<UnitId, Option<Variables>>, CompileError> {
        let mut seams: IdVec<UnitId, Option<Seams>> = plan.units.ids().map(|_| None).collect();
        for (id, scope) in plan.scopes.iter() {
            seams[scope.unit].get_or_insert_default().returns |= id != Plan::ROOT;
        }
        for &(scope, position) in plan.targets.keys() {
            seams[plan.scopes[scope].unit].get_or_insert_default().calls.insert(position);
        }
        let bodies = plan.units.iter().filter(|&(id, _)| seams[id].is_some()).map(|(_, unit)| unit.body);
        let sliced_globals = most_used_globals(module, bodies);
        let variables = |(id, seams): (UnitId, &Option<Seams>)| {
            seams.as_ref().map(|seams| Variables::new(module, plan.units[id].body, seams, &sliced_globals)).transpose()
        };
        seams.iter().map(variables).collect()
    }

    fn new(module: &ModuleInfo, body: &Body, seams: &Seams, sliced_globals: &[u32]) -> Result<Variables, CompileError> {
        let mut variables = Variables {
            locals: body.locals.len() as u32,
            sliced_globals: sliced_globals.into(),
            live: Groups::default(),
            writers: Groups::default(),
        };
        let edges =
            body.blocks.ids().flat_map(|from| body.edges_of(from).map(move |edge| (body.edges[edge].target, from)));
        let predecessors = Groups::new(body.blocks.len(), &edges.collect::<Vec<_>>());
        let accesses = variables.accesses(module, body, seams);
        variables.live = liveness::live_in(body.blocks.len(), &predecessors, &accesses)?;
        variables.writers = accesses.definitions;
        let carried = |target: BlockIndex| variables.live[target].len() + body.blocks[target].height as usize;
        if body.edges.values().map(|edge| carried(edge.target)).sum::<usize>() > MAX_LIVE_PAIRS {
            return Err(CompileError::TooLarge);
        }
        Ok(variables)
    }

    pub fn count(&self) -> usize {
        (self.locals + STATES) as usize
    }

    /// In ascending order, so locals come first.
    pub fn live_at(&self, block: BlockIndex) -> &[Variable] {
        &self.live[block]
    }

    pub fn live_locals(&self, block: BlockIndex) -> impl Iterator<Item = Variable> {
        self.live[block].iter().copied().take_while(|variable| variable.0 < self.locals)
    }

    /// The locals that are live just after the instruction at `position` in `block`.
    pub fn live_locals_after(&self, body: &Body, block: BlockIndex, position: usize) -> Vec<Variable> {
        let mut live: HashSet<Variable> =
            body.edges_of(block).flat_map(|edge| self.live_locals(body.edges[edge].target)).collect();
        for &instr in body.instrs[position + 1..body.blocks[block].instrs.end as usize].iter().rev() {
            match instr {
                Instr::LocalGet(local) | Instr::Unpack { exception: local, .. } => _ = live.insert(local),
                Instr::LocalSet(local) | Instr::LocalTee(local) => _ = live.remove(&local),
                _ => {}
            }
        }
        live.into_iter().collect()
    }

    pub fn states(&self) -> impl Iterator<Item = Variable> + use<> {
        (self.locals..self.locals + STATES).map(Variable)
    }

    pub fn is_written_in_loop(&self, body: &Body, header: BlockIndex, variable: Variable) -> bool {
        let writers = &self.writers[variable];
        writers
            .get(writers.partition_point(|&block| block < header))
            .is_some_and(|&block| body.loop_contains(header, block))
    }

    /// The variable for the state of `slice`, unless that never changes.
    pub fn state(&self, slice: Slice) -> Option<Variable> {
        let number = match slice {
            Slice::Heap => 0,
            Slice::Extents => 1,
            Slice::Elements => 2,
            Slice::Globals(number) => 3 + u32::from(number),
            Slice::Fixed => return None,
        };
        Some(Variable(self.locals + number))
    }

    pub fn slice_of_global(&self, module: &ModuleInfo, global: u32) -> Slice {
        if !module.globals[global as usize].mutable {
            return Slice::Fixed;
        }
        Slice::Globals(
            self.sliced_globals.iter().position(|&sliced| sliced == global).map_or(0, |position| position as u8 + 1),
        )
    }

    /// The states that a call for `instr` may change.
    pub fn clobbered_by(&self, instr: Instr) -> impl Iterator<Item = Variable> + use<> {
        let count = match instr {
            Instr::Builtin(Builtin::TableGet | Builtin::TableSet | Builtin::TableSize | Builtin::NewException) => 0,
            Instr::Builtin(Builtin::MemoryCopy | Builtin::MemoryFill | Builtin::MemoryInit) => 1,
            Instr::Builtin(Builtin::HeapCopy | Builtin::HeapFill) => 1,
            Instr::Builtin(_) | Instr::Call(_) | Instr::CallIndirect { .. } | Instr::CallRef { .. } => STATES,
            _ => 0,
        };
        self.states().take(count as usize)
    }

    /// The slices that the nodes for `instr` take as inputs, and whether they store to the first.
    fn slices_used_by(&self, module: &ModuleInfo, instr: Instr) -> ([Slice; 2], bool) {
        let bounds = if module.bounds_checks == BoundsChecks::Explicit { Slice::Extents } else { Slice::Fixed };
        match instr {
            Instr::Load(..) => ([Slice::Heap, bounds], false),
            Instr::Store(..) => ([Slice::Heap, bounds], true),
            Instr::GlobalGet(global) => ([self.slice_of_global(module, global), Slice::Fixed], false),
            Instr::GlobalSet(global) => ([self.slice_of_global(module, global), Slice::Fixed], true),
            Instr::MemorySize(_) | Instr::Builtin(Builtin::TableSize) => ([Slice::Extents, Slice::Fixed], false),
            Instr::CallIndirect { .. } | Instr::Builtin(Builtin::TableGet) => {
                ([Slice::Elements, Slice::Extents], false)
            }
            Instr::Builtin(Builtin::TableSet) => ([Slice::Elements, Slice::Extents], true),
            Instr::TagOfException | Instr::Unpack { .. } => ([Slice::Elements, Slice::Fixed], false),
            Instr::Pack(_) => ([Slice::Elements, Slice::Fixed], true),
            _ => ([Slice::Fixed; 2], false),
        }
    }

    fn accesses(&self, module: &ModuleInfo, body: &Body, seams: &Seams) -> Accesses<Variable, BlockIndex> {
        let (mut uses, mut definitions) = (Vec::new(), Vec::new());
        // The last block in which each variable was read or written, and was written.
        let mut last: IdVec<Variable, (Option<BlockIndex>, Option<BlockIndex>)> =
            IdVec::filled((None, None), self.count());
        for (index, block) in body.blocks.iter() {
            let mut access = |variable: Variable, writes: bool| {
                let (touched, written) = &mut last[variable];
                if touched.replace(index) != Some(index) && !writes {
                    uses.push((variable, index));
                }
                if writes && written.replace(index) != Some(index) {
                    definitions.push((variable, index));
                }
            };
            for (position, &instr) in block.instrs.range().zip(&body.instrs[block.instrs.range()]) {
                match instr {
                    Instr::LocalGet(local) => access(local, false),
                    Instr::LocalSet(local) | Instr::LocalTee(local) => access(local, true),
                    Instr::Const(..) | Instr::Binary(..) | Instr::Compare(..) | Instr::Vector(_) => {}
                    _ => {
                        if let Instr::Unpack { exception, .. } = instr {
                            access(exception, false);
                        }
                        if instr.calls_function() && seams.calls.contains(&position) {
                            self.states().for_each(|state| access(state, false));
                        }
                        let (slices, stores) = self.slices_used_by(module, instr);
                        slices.iter().filter_map(|&slice| self.state(slice)).for_each(|state| access(state, false));
                        let stored = self.state(slices[0]).filter(|_| stores);
                        stored.into_iter().chain(self.clobbered_by(instr)).for_each(|state| access(state, true));
                    }
                }
            }
            if seams.returns && matches!(block.exit, Exit::Return | Exit::Throw) {
                self.states().for_each(|state| access(state, false));
            }
        }
        let variables = self.count();
        Accesses {
            variables,
            exposed_uses: Groups::new(variables, &uses),
            definitions: Groups::new(variables, &definitions),
        }
    }
}

/// Two imports may be one global, so only those that the module defines can be told apart.
fn most_used_globals<'a>(module: &ModuleInfo, bodies: impl Iterator<Item = &'a Body>) -> Vec<u32> {
    let mut uses: HashMap<u32, u32> = HashMap::new();
    for instr in bodies.flat_map(|body| &body.instrs) {
        if let Instr::GlobalGet(index) | Instr::GlobalSet(index) = *instr
            && let global = module.globals[index as usize]
            && global.mutable
            && matches!(global.place, Place::Inline(_))
        {
            *uses.entry(index).or_default() += 1;
        }
    }
    let mut globals: Vec<u32> = uses.keys().copied().collect();
    globals.sort_unstable_by_key(|global| (Reverse(uses[global]), *global));
    globals.truncate(GLOBAL_SLICES);
    globals
}
