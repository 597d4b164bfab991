//! The steps that follow the calling convention: entry, calls and returns.

use skerry_jit::abi::convention::Passing;
use skerry_jit::abi::{PROBE_INTERVAL, WORD, frame};
use skerry_jit::bytecode::Instr;
use skerry_jit::operator::{Trap, Type};
use skerry_jit::x64::Class;
use skerry_jit::x64::calls::Transfer;
use smallvec::SmallVec;

use super::Translator;
use crate::interpreter::operands::Value;
use crate::interpreter::stream::Slot;
use crate::interpreter::{Action, Callee, Input, Zeroing};

const MAX_UNROLLED_PAIRS: u32 = 12;

impl Translator<'_> {
    pub(super) fn enter(&mut self) {
        let (out, layout) = (&mut self.stack.out, self.frame);
        out.word(layout.size() as u32);
        let params = || (0..).map(|index| layout.variable(index)).zip(self.convention.params());
        let [ints, floats] = [Class::Int, Class::Float].map(|class| {
            let in_registers =
                params().filter(|(_, (_, passing))| matches!(passing, Passing::Reg(reg) if reg.class() == class));
            in_registers.map(|(slot, _)| out.slot(slot)).count() as u8
        });
        out.double_word(self.counters.address() as u64);
        let (first, words) = (self.convention.params.len() as u32, layout.widest.words());
        let pairs = ((self.body.locals.len() as u32 - first) * words).div_ceil(2);
        let pair = |number: u32| layout.variable(first) + WORD * words as i32 - 2 * WORD * (number as i32 + 1);
        out.slot(pair(0));
        let zeroing = if pairs <= MAX_UNROLLED_PAIRS {
            Zeroing::Unrolled { pairs: pairs as u8 }
        } else {
            out.slot(pair(pairs - 1));
            Zeroing::Loop
        };
        out.step(
            Action::Enter { ints, floats, widest: layout.widest, zeroing, probes: layout.size() > PROBE_INTERVAL },
            None,
        );
        if let Some(slot) = layout.saved_registers() {
            out.slot(slot);
            out.step(Action::SaveRegisters, None);
        }
        for (slot, (ty, passing)) in params() {
            if let Passing::Stack(word) = passing {
                self.stack.copy(ty, Value::Slot(frame::incoming(word)), slot);
            }
        }
    }

    /// This word of the transfer area at the bottom of the frame.
    fn outgoing(&self, word: u32) -> Slot {
        WORD * word as i32 - self.frame.size()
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
            (Instr::Call(function), _) => (self.address_of(self.info.reference_to(function)), None),
            (Instr::CallRef { site, .. }, Some(reference)) => {
                (Action::CheckNonNull(self.stack.input(Type::Ref, reference), Trap::NullFunctionReference), Some(site))
            }
            (Instr::CallIndirect { ty, table, site }, Some(index)) => {
                let table = self.info.tables[table as usize];
                let (index, imported) = ((table.index, self.stack.input(table.index, index)), self.place(table.place));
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

    pub(super) fn call(&mut self, instr: Instr, transfer: Transfer) {
        let (convention, operand) = match instr {
            Instr::Call(function) => (self.info.signature_of(function).convention(), None),
            Instr::Builtin(builtin) => (builtin.convention(), None),
            Instr::CallIndirect { ty, .. } | Instr::CallRef { ty, .. } => {
                (self.info.types[ty as usize].convention(), Some(self.stack.pop()))
            }
            _ => unreachable!("{instr:?} is not a call"),
        };
        let (mut ints, mut floats) = (SmallVec::<Value, 8>::new(), SmallVec::<Value, 8>::new());
        let arguments = self.stack.pop_arguments(convention.params);
        for ((ty, passing), value) in convention.params().zip(arguments) {
            match passing {
                Passing::Stack(word) => self.stack.copy(ty, value, self.outgoing(word)),
                Passing::Reg(reg) if reg.class() == Class::Float => floats.push(value),
                Passing::Reg(_) => ints.push(value),
            }
        }
        let callee = self.callee(instr, operand);
        floats.iter().for_each(|&value| _ = self.stack.input_from_stream(Type::F64, value));
        let mut constants = 0;
        for (position, &value) in ints.iter().enumerate() {
            constants |= u8::from(self.stack.input_from_stream(Type::I64, value) == Input::Constant) << position;
        }
        let own = (transfer == Transfer::Jump).then_some(self.convention);
        let popped = [Some(convention), own].into_iter().flatten().map(|convention| convention.popped_words());
        let pops = popped.clone().any(|words| words > 0);
        popped.filter(|_| pops).for_each(|words| self.stack.out.word(words * WORD as u32));
        let result = convention.results.first().copied().filter(|_| own.is_none());
        let (floats, ints, widest) = (floats.len() as u8, ints.len() as u8, self.frame.widest);
        self.stack.step(Action::Call { callee, transfer, widest, floats, ints, constants, pops, result });
        for (ty, passing) in convention.results().filter(|_| own.is_none()) {
            if let Passing::Stack(word) = passing {
                self.stack.push_copy(ty, self.outgoing(word));
            }
        }
    }

    pub(super) fn leave(&mut self) {
        let results: SmallVec<(Type, Passing), 2> = self.convention.results().collect();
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
}
