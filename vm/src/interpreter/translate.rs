//! Translates a function's blocks into steps.

use hashbrown::HashMap;
use skerry_jit::abi::context::Place;
use skerry_jit::abi::convention::{Convention, Passing};
use skerry_jit::abi::frame::{self, interpreted};
use skerry_jit::abi::{PROBE_INTERVAL, WORD};
use skerry_jit::bytecode::{BlockIndex, Body, EdgeIndex, Exit, Instr, ModuleInfo, Variable};
use skerry_jit::ids::{Id, Span};
use skerry_jit::operator::{Condition, Trap, Type};
use skerry_jit::x64::Label;
use smallvec::SmallVec;

use super::operands::{Operands, Value};
use super::stream::Slot;
use super::{Action, Callee, Counters, Direction, Input, Translation, Zeroing};
use crate::module::ModuleData;
use crate::{Error, ModuleError, Result};

const MAX_UNROLLED_PAIRS: u32 = 12;
/// More than the longest body has bytes, so only copying hundreds of values at each branch or call reaches it.
/// It keeps offsets in the stream and the frame within 32 bits.
const MAX_STEPS: usize = 1 << 23;

pub fn translate(module: &ModuleData, function: u32, body: &Body) -> Result<Translation> {
    if body.variables as usize > MAX_STEPS {
        return Err(ModuleError::TooLarge(function).into());
    }
    let counters = Counters::new(body, module.functions.cell(function));
    let mut translator = Translator {
        module,
        info: &module.info,
        body,
        counters: &counters,
        convention: module.info.signature_of(function).convention(),
        frame_size: interpreted::size(body.variables, body.transfer_words),
        stack: Operands::new(body.locals.len() as u32),
        detours: Vec::new(),
        detour_labels: HashMap::new(),
    };
    translator.translate_function().ok_or(ModuleError::TooLarge(function))?;
    let frame_size = translator.frame_size;
    let stream = translator.stack.out.finish().map_err(Error::new)?;
    Ok(Translation {
        stream: stream.words,
        counters,
        origins: stream.origins,
        block_starts: body.blocks.ids().map(|block| stream.labels[label_of(block)]).collect(),
        loops: body.blocks.iter().filter_map(|(index, block)| block.loop_end.map(|_| index)).collect(),
        variables: body.variables,
        frame_size,
    })
}

/// The first labels stand for the blocks.
fn label_of(block: BlockIndex) -> Label {
    Label(block.0)
}

fn slot_of(variable: Variable) -> Slot {
    interpreted::variable(variable.0)
}

struct Translator<'a> {
    module: &'a ModuleData,
    info: &'a ModuleInfo,
    body: &'a Body,
    counters: &'a Counters,
    convention: Convention<'a>,
    frame_size: i32,
    stack: Operands,
    /// Edges that need steps of their own, which follow the last block.
    detours: Vec<(Label, BlockIndex, EdgeIndex)>,
    /// Edges to one target from one stack height share their steps.
    detour_labels: HashMap<(BlockIndex, u32), Label>,
}

impl Translator<'_> {
    fn check_size(&self) -> Option<()> {
        (self.stack.out.steps.len() <= MAX_STEPS).then_some(())
    }

    fn translate_function(&mut self) -> Option<()> {
        let body = self.body;
        body.blocks.ids().for_each(|_| _ = self.stack.out.new_label());
        self.enter();
        for (index, block) in body.blocks.iter() {
            self.stack.out.bind(label_of(index));
            self.stack.reset(block.height);
            for position in block.instrs.range() {
                self.stack.out.origin = body.offsets[position];
                self.instr(body.instrs[position]);
                self.check_size()?;
            }
            self.stack.out.origin = block.exit_offset;
            let first_edge = EdgeIndex(block.edges.start);
            match block.exit {
                Exit::Jump => {
                    self.stack.settle();
                    self.follow(index, first_edge, Some(BlockIndex(index.0 + 1)));
                }
                Exit::Branch => self.branch(index, first_edge),
                Exit::Table { arms } => self.table(index, arms),
                Exit::Return => self.leave(),
                Exit::Unreachable => self.stack.step(Action::Unreachable),
            }
            self.check_size()?;
        }
        for (label, block, edge) in std::mem::take(&mut self.detours) {
            self.stack.out.bind(label);
            self.stack.reset(0);
            self.follow(block, edge, None);
            self.check_size()?;
        }
        Some(())
    }

    fn enter(&mut self) {
        let out = &mut self.stack.out;
        out.word(self.frame_size as u32);
        let params = || (0..).map(interpreted::variable).zip(self.convention.params());
        let [ints, floats] = [false, true].map(|is_float| {
            let in_registers =
                params().filter(|(_, (ty, passing))| ty.is_float() == is_float && matches!(passing, Passing::Reg(_)));
            in_registers.map(|(slot, _)| out.slot(slot)).count() as u8
        });
        out.double_word(self.counters.address() as u64);
        let first = self.convention.params.len() as u32;
        let pairs = (self.body.locals.len() as u32 - first).div_ceil(2);
        out.slot(interpreted::variable(first + 1));
        let zeroing = if pairs <= MAX_UNROLLED_PAIRS {
            Zeroing::Unrolled { pairs: pairs as u8 }
        } else {
            out.slot(interpreted::variable(first + 2 * pairs - 1));
            Zeroing::Loop
        };
        out.step(Action::Enter { ints, floats, zeroing, probes: self.frame_size > PROBE_INTERVAL }, None);
        for (slot, (ty, passing)) in params() {
            if let Passing::Stack(word) = passing {
                self.stack.copy(ty, Value::Slot(frame::incoming(word)), slot);
            }
        }
    }

    fn instr(&mut self, instr: Instr) {
        let (stack, checks) = (&mut self.stack, self.info.bounds_checks);
        let local_type = |local: Variable| self.body.locals[local.index()];
        let action = match instr {
            Instr::Const(ty, bits) => return stack.push(ty, Value::Constant(bits)),
            Instr::LocalGet(local) => return stack.push(local_type(local), Value::Slot(slot_of(local))),
            Instr::LocalSet(local) => return stack.set_local(local_type(local), slot_of(local)),
            Instr::LocalTee(local) => {
                stack.set_local(local_type(local), slot_of(local));
                return stack.push(local_type(local), Value::Slot(slot_of(local)));
            }
            Instr::Drop => {
                stack.pop();
                return;
            }
            Instr::Duplicate => {
                let value = stack.pop();
                stack.push(Type::Ref, value);
                return stack
                    .push(Type::Ref, if let Value::Temporary(slot) = value { Value::Slot(slot) } else { value });
            }
            Instr::Unary(unary) => Action::Unary(unary, self.pop_input(unary.from)),
            Instr::Binary(op, ty) => {
                let mut values = stack.pop_many();
                if op.is_commutative() && stack.is_in_accumulator(ty, values[1]) {
                    values.reverse();
                }
                Action::Binary(op, ty, values.map(|value| stack.input(ty, value)))
            }
            Instr::Compare(condition, ty) => return self.compare(condition, ty),
            Instr::Select { ty, site } => {
                let [if_true, if_false, condition] = stack.pop_many();
                let inputs = [stack.input(ty, if_true), stack.input(ty, if_false), stack.input(Type::I32, condition)];
                stack.out.word(self.counters.select_offset(site));
                Action::Select(ty, inputs)
            }
            Instr::Load(access, offset) => {
                let address = self.pop_input(Type::I32);
                self.stack.out.word(offset);
                Action::Load(access, address, checks)
            }
            Instr::Store(access, offset) => {
                let [address, value] = stack.pop_many();
                let inputs = [stack.input(Type::I32, address), stack.input(access.ty, value)];
                stack.out.word(offset);
                Action::Store(access, inputs, checks)
            }
            Instr::GlobalGet(global) => {
                let global = self.info.globals[global as usize];
                Action::ReadContext { ty: global.ty, imported: self.place(global.place) }
            }
            Instr::GlobalSet(global) => {
                let global = self.info.globals[global as usize];
                Action::WriteContext {
                    ty: global.ty,
                    value: self.pop_input(global.ty),
                    imported: self.place(global.place),
                }
            }
            Instr::MemorySize => Action::MemorySize,
            Instr::RefFunc(function) => self.reference_to(function),
            Instr::RefAsNonNull => Action::CheckNonNull(self.pop_input(Type::Ref), Trap::NullReference),
            Instr::Call(_) | Instr::CallIndirect { .. } | Instr::CallRef { .. } | Instr::Builtin(_) => {
                return self.call(instr);
            }
        };
        self.stack.step(action);
    }

    fn pop_input(&mut self, ty: Type) -> Input {
        let value = self.stack.pop();
        self.stack.input(ty, value)
    }

    /// Writes the offset of `place`, and returns whether it is an import's.
    fn place(&mut self, place: Place) -> bool {
        self.stack.out.word(place.offset() as u32);
        matches!(place, Place::Imported(_))
    }

    fn reference_to(&mut self, function: u32) -> Action {
        if self.place(self.info.reference_to(function)) {
            Action::ReadContext { ty: Type::Ref, imported: false }
        } else {
            Action::AddressInContext
        }
    }

    fn compare(&mut self, condition: Condition, ty: Type) {
        let [left, right] = self.stack.pop_many();
        // `eqz` of a comparison, which is also how every `if` on one begins, is the opposite comparison.
        if (condition, ty, right) == (Condition::Eq, Type::I32, Value::Constant(0))
            && let Some(Action::Compare(inner, ..)) = self.stack.just_produced(ty, left)
        {
            *inner = inner.negated();
            return self.stack.push(ty, left);
        }
        let inputs = [left, right].map(|value| self.stack.input(ty, value));
        self.stack.step(Action::Compare(condition, ty, inputs));
    }

    /// This word of the transfer area at the bottom of the frame.
    fn outgoing(&self, word: u32) -> Slot {
        WORD * word as i32 - self.frame_size
    }

    /// Writes the steps that find the callee of `instr`, then that callee's words.
    fn callee(&mut self, instr: Instr, operand: Option<Value>) -> Callee {
        let (action, site) = match (instr, operand) {
            (Instr::Builtin(builtin), _) => {
                self.stack.out.word(builtin as u32);
                return Callee::Builtin;
            }
            (Instr::Call(function), _) if !self.info.is_imported(function) => {
                self.stack
                    .out
                    .double_word(std::ptr::from_ref(self.module.functions.cell(function)).expose_provenance() as u64);
                return Callee::Direct;
            }
            (Instr::Call(function), _) => (self.reference_to(function), None),
            (Instr::CallRef { site, .. }, Some(reference)) => {
                (Action::CheckNonNull(self.stack.input(Type::Ref, reference), Trap::NullFunctionReference), Some(site))
            }
            (Instr::CallIndirect { ty, table, site }, Some(index)) => {
                let index = self.stack.input(Type::I32, index);
                let imported = self.place(self.info.tables[table as usize].place);
                self.stack.out.word(self.info.types[ty as usize].id);
                (Action::TableFunction { index, imported }, Some(site))
            }
            _ => unreachable!("{instr:?} is not a call"),
        };
        self.stack.step_into_accumulator(action);
        let Some(site) = site else { return Callee::Import };
        self.stack.out.word(self.counters.call_site_offset(site));
        Callee::Indirect
    }

    fn call(&mut self, instr: Instr) {
        let (convention, operand) = match instr {
            Instr::Call(function) => (self.info.signature_of(function).convention(), None),
            Instr::Builtin(builtin) => (builtin.convention(), None),
            Instr::CallIndirect { ty, .. } | Instr::CallRef { ty, .. } => {
                (self.info.types[ty as usize].convention(), Some(self.stack.pop()))
            }
            _ => unreachable!("{instr:?} is not a call"),
        };
        let (mut ints, mut floats) = (SmallVec::<[Value; 8]>::new(), SmallVec::<[Value; 8]>::new());
        let arguments = self.stack.pop_arguments(convention.params);
        for ((ty, passing), value) in convention.params().zip(arguments) {
            match passing {
                Passing::Stack(word) => self.stack.copy(ty, value, self.outgoing(word)),
                Passing::Reg(_) if ty.is_float() => floats.push(value),
                Passing::Reg(_) => ints.push(value),
            }
        }
        let callee = self.callee(instr, operand);
        floats.iter().for_each(|&value| _ = self.stack.input_from_stream(Type::F64, value));
        let mut constants = 0;
        for (position, &value) in ints.iter().enumerate() {
            constants |= u8::from(self.stack.input_from_stream(Type::I64, value) == Input::Constant) << position;
        }
        let popped = convention.popped_words();
        if popped > 0 {
            self.stack.out.word(popped * WORD as u32);
        }
        let (floats, ints, result) = (floats.len() as u8, ints.len() as u8, convention.results.first().copied());
        self.stack.step(Action::Call { callee, floats, ints, constants, pops: popped > 0, result });
        for (ty, passing) in convention.results() {
            if let Passing::Stack(word) = passing {
                self.stack.push_copy(ty, self.outgoing(word));
            }
        }
    }

    fn leave(&mut self) {
        let results: SmallVec<[(Type, Passing); 2]> = self.convention.results().collect();
        let mut result = None;
        for &(ty, passing) in results.iter().rev() {
            let value = self.stack.pop();
            match passing {
                Passing::Stack(word) => self.stack.copy(ty, value, frame::incoming(word)),
                Passing::Reg(_) => result = Some((ty, self.stack.input(ty, value))),
            }
        }
        let popped = self.convention.popped_words();
        if popped > 0 {
            self.stack.out.word(popped);
        }
        self.stack.step(Action::Return { result, pops: popped > 0 });
    }

    fn direction(&self, block: BlockIndex, edge: EdgeIndex) -> Direction {
        if self.body.edges[edge].target <= block { Direction::Backward } else { Direction::Forward }
    }

    /// Carries the edge's values and goes to its target, unless that is the block laid out `next`.
    fn follow(&mut self, block: BlockIndex, edge: EdgeIndex, next: Option<BlockIndex>) {
        for (from, to) in self.body.carried_by(block, edge) {
            self.stack.copy(Type::I64, Value::Slot(slot_of(from)), slot_of(to));
        }
        let target = self.body.edges[edge].target;
        if next != Some(target) {
            self.stack.out.target(label_of(target));
            self.stack.step(Action::Jump(self.direction(block, edge)));
        }
    }

    fn carries_values(&self, block: BlockIndex, edge: EdgeIndex) -> bool {
        self.body.carried_by(block, edge).next().is_some()
    }

    fn detour(&mut self, block: BlockIndex, edge: EdgeIndex) -> Label {
        let key = (self.body.edges[edge].target, self.body.blocks[block].exit_height);
        *self.detour_labels.entry(key).or_insert_with(|| {
            let label = self.stack.out.new_label();
            self.detours.push((label, block, edge));
            label
        })
    }

    fn branch(&mut self, block: BlockIndex, edge: EdgeIndex) {
        let value = self.stack.pop();
        let (condition, ty, inputs) = match self.stack.just_produced(Type::I32, value) {
            Some(&mut Action::Compare(condition, ty, inputs)) => {
                let words: SmallVec<[u32; 4]> = self.stack.retract_comparison().collect();
                self.stack.settle();
                words.into_iter().for_each(|word| self.stack.out.word(word));
                (condition, ty, inputs)
            }
            _ => {
                self.stack.settle();
                (Condition::Ne, Type::I32, [value, Value::Constant(0)].map(|value| self.stack.input(Type::I32, value)))
            }
        };
        let (target, direction) = if self.carries_values(block, edge) {
            (self.detour(block, edge), Direction::Forward)
        } else {
            (label_of(self.body.edges[edge].target), self.direction(block, edge))
        };
        self.stack.out.word(Counters::edge_offset(edge));
        self.stack.out.target(target);
        self.stack.step(Action::Branch(condition, ty, inputs, direction));
    }

    fn table(&mut self, block: BlockIndex, arms: Span) {
        let value = self.stack.pop();
        self.stack.settle();
        let index = self.stack.input(Type::I32, value);
        let targets: Vec<Label> = (self.body.edges_of(block))
            .map(|edge| {
                let is_plain = !self.carries_values(block, edge) && self.direction(block, edge) == Direction::Forward;
                if is_plain { label_of(self.body.edges[edge].target) } else { self.detour(block, edge) }
            })
            .collect();
        self.stack.out.word(arms.len() as u32 - 1);
        for &edge in &self.body.arms[arms.range()] {
            self.stack.out.word(Counters::edge_offset(edge));
            self.stack.out.target(targets[edge.index() - self.body.blocks[block].edges.start as usize]);
        }
        self.stack.step(Action::Table(index));
    }
}
