//! Translates a function's blocks into steps.

mod accesses;
mod calls;

use hashbrown::HashMap;
use skerry_jit::abi::context::Place;
use skerry_jit::abi::convention::Convention;
use skerry_jit::abi::exception;
use skerry_jit::abi::frame::interpreted;
use skerry_jit::bytecode::{Block, BlockIndex, Body, EdgeIndex, Exit, Instr, ModuleInfo, Variable};
use skerry_jit::ids::{Id, Span};
use skerry_jit::operator::{Builtin, Condition, Type, VectorWidth};
use skerry_jit::x64::Label;
use skerry_jit::x64::calls::Transfer;
use smallvec::SmallVec;

use super::operands::{Operands, Value};
use super::{Action, Catch, Counters, Direction, Input, Translation};
use crate::module::ModuleData;
use crate::{Error, ModuleError, Result};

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
        frame: body.frame(),
        stack: Operands::new(body),
        detours: Vec::new(),
        detour_labels: HashMap::new(),
    };
    translator.translate_function().ok_or(ModuleError::TooLarge(function))?;

    let stream = translator.stack.out.finish().map_err(Error::new)?;
    Ok(Translation {
        stream: stream.words,
        counters,
        origins: stream.origins,
        block_starts: body.blocks.ids().map(|block| stream.labels[label_of(block)]).collect(),
        loops: body.blocks.iter().filter_map(|(index, block)| block.loop_end.map(|_| index)).collect(),
        catches: body.blocks.values().filter_map(|block| Catch::of(body, block)).collect(),
        frame: body.frame(),
    })
}

/// The first labels stand for the blocks.
fn label_of(block: BlockIndex) -> Label {
    Label(block.0)
}

impl Catch {
    fn of(body: &Body, block: &Block) -> Option<Catch> {
        let edge = block.catch_edge()?;
        let target = body.edges[edge].target;
        let slot = body.frame().variable(body.stack_variable(body.blocks[target].height - 1).0);
        Some(Catch { call: block.exit_offset, edge, target, slot })
    }
}

struct Translator<'a> {
    module: &'a ModuleData,
    info: &'a ModuleInfo,
    body: &'a Body,
    counters: &'a Counters,
    convention: Convention<'a>,
    frame: interpreted::Layout,
    stack: Operands<'a>,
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
                match body.instrs[position] {
                    instr if block.ends_with(Exit::TailCall, position) => self.call(instr, Transfer::Jump),
                    instr => self.instr(instr),
                }
                self.check_size()?;
            }
            self.stack.out.origin = block.exit_offset;
            let first_edge = EdgeIndex(block.edges.start);
            match block.exit {
                Exit::Jump | Exit::Invoke => {
                    self.stack.settle();
                    self.follow(index, first_edge, Some(BlockIndex(index.0 + 1)));
                }
                Exit::Branch => self.branch(index, first_edge),
                Exit::Table { arms } => self.table(index, arms),
                Exit::TailCall => {}
                Exit::Throw => self.call(Instr::Builtin(Builtin::Throw), Transfer::Call),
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

    fn instr(&mut self, instr: Instr) {
        let (stack, frame) = (&mut self.stack, self.frame);
        let slot_of = |local: Variable| frame.variable(local.0);
        let local_type = |local: Variable| self.body.locals[local.index()];
        let action = match instr {
            Instr::Const(ty, bits) => return stack.push(ty, Value::Constant(bits)),
            Instr::VectorConst(number) => return stack.push(Type::V128, Value::Vector(number)),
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
            Instr::Vector(op) => {
                let (types, mut inputs) = (op.params(VectorWidth::Bits128), [Input::Accumulator; 3]);
                let values: SmallVec<Value, 3> = types.iter().map(|_| stack.pop()).collect();
                for ((input, ty), value) in inputs.iter_mut().zip(types).zip(values.into_iter().rev()) {
                    *input = stack.input(ty, value);
                }
                Action::Vector(op, inputs)
            }
            Instr::Select { ty, site } => {
                let [if_true, if_false, condition] = stack.pop_many();
                let inputs = [stack.input(ty, if_true), stack.input(ty, if_false), stack.input(Type::I32, condition)];
                stack.out.word(self.counters.select_offset(site));
                Action::Select(ty, inputs)
            }
            Instr::Load(operand) => return self.load(operand),
            Instr::Store(operand) => return self.store(operand),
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
            Instr::MemorySize(memory) => {
                Action::MemorySize { imported: self.place(self.info.memories[memory as usize].place) }
            }
            Instr::RefFunc(function) => self.address_of(self.info.reference_to(function)),
            Instr::RefTag(tag) => self.address_of(self.info.tags[tag as usize].place),
            Instr::CheckNonNull(trap) => Action::CheckNonNull(self.pop_input(Type::Ref), trap),
            Instr::TagOfException => {
                let exception = stack.pop();
                return self.load_field(exception, Type::Ref, exception::TAG);
            }
            Instr::Pack(tag) => return self.pack(tag),
            Instr::Unpack { tag, exception } => {
                let fields = exception::fields(self.info.payload_of(tag));
                return fields.for_each(|(ty, offset)| self.load_field(Value::Slot(slot_of(exception)), ty, offset));
            }
            Instr::Call(_) | Instr::CallIndirect { .. } | Instr::CallRef { .. } | Instr::Builtin(_) => {
                return self.call(instr, Transfer::Call);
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

    fn address_of(&mut self, place: Place) -> Action {
        if self.place(place) {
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

    fn direction(&self, block: BlockIndex, edge: EdgeIndex) -> Direction {
        if self.body.edges[edge].target <= block { Direction::Backward } else { Direction::Forward }
    }

    /// Carries the edge's values and goes to its target, unless that is the block laid out `next`.
    fn follow(&mut self, block: BlockIndex, edge: EdgeIndex, next: Option<BlockIndex>) {
        for (from, to) in self.body.carried_by(block, edge) {
            self.stack.copy(self.frame.widest, Value::Slot(self.frame.variable(from.0)), self.frame.variable(to.0));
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
                let words: SmallVec<u32, 4> = self.stack.retract_comparison().collect();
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
