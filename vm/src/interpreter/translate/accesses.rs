//! The steps that read and write memories and exceptions.

use skerry_jit::abi::context::Place;
use skerry_jit::abi::exception;
use skerry_jit::bytecode::{BoundsChecks, MemoryOperand};
use skerry_jit::operator::{Access, Type};

use super::Translator;
use crate::interpreter::operands::Value;
use crate::interpreter::{Action, Addressing};

impl Translator<'_> {
    fn addressing(&self, operand: MemoryOperand) -> Addressing {
        let memory = self.info.memories[usize::from(operand.memory)];
        match (operand.memory, memory.index, self.info.bounds_checks) {
            (0, Type::I32, BoundsChecks::GuardPages) => Addressing::Guarded,
            (_, index, _) => Addressing::Checked { index, imported: matches!(memory.place, Place::Imported(_)) },
        }
    }

    /// Writes the words that follow the inputs.
    fn locate(&mut self, operand: MemoryOperand, addressing: Addressing) {
        if addressing == Addressing::Guarded {
            return self.stack.out.word(operand.offset as u32);
        }
        self.place(self.info.memories[usize::from(operand.memory)].place);
        self.stack.out.double_word(operand.offset);
    }

    pub(super) fn load(&mut self, operand: MemoryOperand) {
        let addressing = self.addressing(operand);
        let address = self.pop_input(addressing.ty());
        self.locate(operand, addressing);
        self.stack.step(Action::Load(operand.access, address, addressing));
    }

    pub(super) fn store(&mut self, operand: MemoryOperand) {
        let (addressing, [address, value]) = (self.addressing(operand), self.stack.pop_many());
        let inputs = [self.stack.input(addressing.ty(), address), self.stack.input(operand.access.ty, value)];
        self.locate(operand, addressing);
        self.stack.step(Action::Store(operand.access, inputs, addressing));
    }

    pub(super) fn load_field(&mut self, exception: Value, ty: Type, offset: i32) {
        let address = self.stack.input(Type::Ref, exception);
        self.stack.out.word(offset as u32);
        self.stack.step(Action::Load(Access::whole(ty), address, Addressing::Field));
    }

    pub(super) fn pack(&mut self, tag: u32) {
        let Value::Temporary(exception) = self.stack.pop() else { unreachable!("a call has just made it") };
        for (ty, offset) in exception::fields(self.info.payload_of(tag)).collect::<Vec<_>>().into_iter().rev() {
            let value = self.stack.pop();
            let inputs = [self.stack.input(Type::Ref, Value::Slot(exception)), self.stack.input(ty, value)];
            self.stack.out.word(offset as u32);
            self.stack.step(Action::Store(Access::whole(ty), inputs, Addressing::Field));
        }
        self.stack.push_copy(Type::Ref, exception);
    }
}
