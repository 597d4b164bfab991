//! The operand stack during translation, which is how `local.get`, `local.set` and constants come to cost no step.
//!
//! A pushed local or constant is only noted, and becomes an operand of whatever pops it. A result is first bound
//! for the slot of its position; the step that pops it may take it from the accumulator and cancel that store, and a
//! `local.set` may redirect it.

use skerry_jit::abi::frame::interpreted;
use skerry_jit::bytecode::Body;
use skerry_jit::operator::Type;
use skerry_jit::x64::Class;
use smallvec::SmallVec;

use super::stream::{Slot, StreamBuilder};
use super::{Action, Input};

/// Setting a local searches the noted values, so there may not be many.
const MAX_NOTED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// In the slot of the position that it was popped from, and needed by nothing else.
    Temporary(Slot),
    Slot(Slot),
    Constant(u64),
    /// This one of the body's vectors.
    Vector(u32),
}

/// What an accumulator holds.
#[derive(Clone, Copy)]
struct Held {
    slot: Slot,
    producer: usize,
}

pub struct Operands<'a> {
    pub out: StreamBuilder,
    body: &'a Body,
    frame: interpreted::Layout,
    height: u32,
    /// The values that are not yet in the slots of their positions, lowest first.
    noted: Vec<(u32, Type, Value)>,
    accumulators: [Option<Held>; 2],
}

impl<'a> Operands<'a> {
    pub fn new(body: &'a Body) -> Self {
        Self {
            out: StreamBuilder::default(),
            body,
            frame: body.frame(),
            height: 0,
            noted: Vec::new(),
            accumulators: [None; 2],
        }
    }

    /// Starts a block, where every value is in its slot and the accumulators hold nothing.
    pub fn reset(&mut self, height: u32) {
        self.height = height;
        self.noted.clear();
        self.accumulators = [None; 2];
    }

    fn slot_at(&self, height: u32) -> Slot {
        self.frame.variable(self.body.stack_variable(height).0)
    }

    pub fn push(&mut self, ty: Type, value: Value) {
        if self.noted.len() == MAX_NOTED {
            self.settle();
        }
        if value != Value::Temporary(self.slot_at(self.height)) {
            self.noted.push((self.height, ty, value));
        }
        self.height += 1;
    }

    pub fn pop(&mut self) -> Value {
        self.height -= 1;
        let noted = self.noted.pop_if(|(height, ..)| *height == self.height);
        noted.map_or(Value::Temporary(self.slot_at(self.height)), |(.., value)| value)
    }

    /// Pops `N` values and returns them in the order that they were pushed.
    pub fn pop_many<const N: usize>(&mut self) -> [Value; N] {
        let mut values = std::array::from_fn(|_| self.pop());
        values.reverse();
        values
    }

    /// Pops the arguments of a call, first one first. Calls take floats and vectors only from slots.
    pub fn pop_arguments(&mut self, types: &[Type]) -> SmallVec<Value, 8> {
        let mut values: SmallVec<Value, 8> = types.iter().map(|_| self.pop()).collect();
        values.reverse();
        for ((height, &ty), value) in (self.height..).zip(types).zip(&mut values) {
            if Class::of(ty) == Class::Float && matches!(value, Value::Constant(_) | Value::Vector(_)) {
                self.copy(ty, *value, self.slot_at(height));
                *value = Value::Temporary(self.slot_at(height));
            }
        }
        values
    }

    /// Takes back the last step, a comparison that becomes part of a branch, and returns its words.
    pub fn retract_comparison(&mut self) -> impl Iterator<Item = u32> {
        self.accumulators[Class::Int as usize] = None;
        self.out.retract()
    }

    /// Puts every noted value in the slot of its position.
    pub fn settle(&mut self) {
        self.settle_where(|_| true);
    }

    fn settle_where(&mut self, wanted: impl Fn(Value) -> bool) {
        while let Some(position) = self.noted.iter().position(|&(.., value)| wanted(value)) {
            let (height, ty, value) = self.noted.remove(position);
            self.copy(ty, value, self.slot_at(height));
        }
    }

    fn held(&self, ty: Type, value: Value) -> Option<Held> {
        let (Value::Temporary(slot) | Value::Slot(slot)) = value else { return None };
        self.accumulators[Class::of(ty) as usize].filter(|held| held.slot == slot)
    }

    pub fn is_in_accumulator(&self, ty: Type, value: Value) -> bool {
        self.held(ty, value).is_some()
    }

    /// The action of the last step, if `value` is its result and has no other use.
    pub fn just_produced(&mut self, ty: Type, value: Value) -> Option<&mut Action> {
        let held = self.held(ty, value).filter(|_| matches!(value, Value::Temporary(_)))?;
        let is_last = held.producer + 1 == self.out.steps.len();
        is_last.then(|| &mut self.out.steps[held.producer].action)
    }

    /// Makes `value` the next input of the step being written.
    pub fn input(&mut self, ty: Type, value: Value) -> Input {
        match (self.held(ty, value), value) {
            (Some(held), Value::Temporary(_)) => {
                self.out.steps[held.producer].output = None;
                Input::Accumulator
            }
            (Some(_), _) => Input::Accumulator,
            (None, _) => self.input_from_stream(ty, value),
        }
    }

    /// Like `input`, for a step that cannot use the accumulator.
    pub fn input_from_stream(&mut self, ty: Type, value: Value) -> Input {
        match value {
            Value::Temporary(slot) | Value::Slot(slot) => {
                self.out.slot(slot);
                Input::Slot
            }
            Value::Vector(number) => {
                let bits = self.body.vectors[number as usize];
                [bits, bits >> u64::BITS].into_iter().for_each(|half| self.out.double_word(half as u64));
                Input::Constant
            }
            Value::Constant(bits) => {
                if ty.bits() == 32 {
                    self.out.word(bits as u32)
                } else {
                    self.out.double_word(bits)
                }
                Input::Constant
            }
        }
    }

    fn forget(&mut self, slot: Slot) {
        for accumulator in &mut self.accumulators {
            accumulator.take_if(|held| held.slot == slot);
        }
    }

    /// Ends a step, and pushes its result if it has one.
    pub fn step(&mut self, action: Action) {
        if matches!(action, Action::Call { .. }) {
            self.accumulators = [None; 2];
        }
        let Some(ty) = action.result() else { return self.out.step(action, None) };
        let slot = self.slot_at(self.height);
        self.forget(slot);
        self.accumulators[Class::of(ty) as usize] = Some(Held { slot, producer: self.out.steps.len() });
        self.out.step(action, Some(slot));
        self.height += 1;
    }

    /// Ends a step whose result is only for the next step, which expects it in the accumulator.
    pub fn step_into_accumulator(&mut self, action: Action) {
        self.accumulators = [None; 2];
        self.out.step(action, None);
    }

    pub fn copy(&mut self, ty: Type, value: Value, to: Slot) {
        let input = self.input(ty, value);
        self.out.slot(to);
        self.out.step(Action::Copy(ty, input), None);
        self.forget(to);
    }

    /// Pushes a value that is in a slot which will soon be reused.
    pub fn push_copy(&mut self, ty: Type, from: Slot) {
        self.copy(ty, Value::Slot(from), self.slot_at(self.height));
        self.height += 1;
    }

    /// Pops a value into a local.
    pub fn set_local(&mut self, ty: Type, local: Slot) {
        let value = self.pop();
        self.settle_where(|noted| noted == Value::Slot(local));
        if self.just_produced(ty, value).is_some() {
            let producer = self.out.steps.len() - 1;
            self.out.steps[producer].output = Some(local);
            self.accumulators[Class::of(ty) as usize] = Some(Held { slot: local, producer });
        } else {
            self.copy(ty, value, local);
        }
    }
}
