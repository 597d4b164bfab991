//! Generates the handler of one step: fetch the operands, run the operator's shared emitter, go to the next step.

mod calls;

use skerry_jit::abi::context::{Context, Extent, FuncRef};
use skerry_jit::abi::frame::profile;
use skerry_jit::abi::registers::interpreter::{FLOAT_TEMPS, INT_TEMPS, PROFILE, STEP, VECTOR_TEMPS};
use skerry_jit::abi::registers::{self, CONTEXT, FRAME, INT_RESULT};
use skerry_jit::abi::{PAGE_SHIFT, WORD};
use skerry_jit::operator::{Access, BinaryOp, Condition, Sign, Trap, Type, Unary, VectorOp, VectorWidth};
use skerry_jit::x64::calls::Transfer;
use skerry_jit::x64::forms::{self, Alu};
use skerry_jit::x64::operators::{self, Placement};
use skerry_jit::x64::{Address, Assembler, Cc, Class, Position, Reg, Source, Space, Width};

use crate::interpreter::{Action, Addressing, Direction, Input, Output, Step};

const FIRST: Reg = INT_TEMPS[0];
const SECOND: Reg = INT_TEMPS[1];
const THIRD: Reg = INT_TEMPS[2];
const FOURTH: Reg = INT_TEMPS[3];

/// The code, and for a call the offset in it that the callee returns to.
pub fn generate(step: Step) -> (Vec<u8>, Option<u32>) {
    let mut handler = Handler { asm: Assembler::default(), size: size_of::<usize>() as i32, after_call: None };
    handler.step(step);
    let code = handler.asm.finish();
    let after_call = handler.after_call.map(|position| code.offset(position));
    (code.bytes, after_call)
}

fn accumulator(ty: Type) -> Reg {
    registers::result(ty)
}

fn profile_word(word: usize) -> Address {
    Address::at(PROFILE, WORD * word as i32)
}

struct Handler {
    asm: Assembler,
    /// How much of the step has been read.
    size: i32,
    after_call: Option<Position>,
}

impl Handler {
    fn step(&mut self, Step { action, output }: Step) {
        match action {
            Action::Enter { ints, floats, widest, zeroing, probes } => {
                return self.enter([ints, floats], widest, zeroing, probes);
            }
            Action::SaveRegisters => self.save_registers(),
            Action::Return { result, pops } => return self.leave(result, pops),
            Action::Unreachable => return self.asm.trap(Trap::Unreachable),
            Action::Jump(direction) => return self.jump(direction),
            Action::Branch(condition, ty, inputs, direction) => return self.branch(condition, ty, inputs, direction),
            Action::Table(index) => return self.table(index),

            Action::Copy(ty, input) => {
                let value = self.bits(ty, input, FIRST);
                let slot = self.slot(SECOND);
                self.asm.store_slot(ty, slot, value);
            }
            Action::Unary(unary, input) => self.unary(unary, input),
            Action::Binary(op, ty, inputs) => self.binary(op, ty, inputs),
            Action::Vector(op, inputs) => self.vector(op, inputs),
            Action::Compare(condition, ty, inputs) => {
                let cc = self.compare(condition, ty, inputs);
                operators::set_if(&mut self.asm, cc, INT_RESULT);
            }
            Action::Select(ty, [if_true, if_false, condition]) => {
                let (if_true, if_false) = (self.source(ty, if_true, FIRST), self.source(ty, if_false, SECOND));
                let condition = self.source(Type::I32, condition, THIRD);
                let cc = operators::compare(&mut self.asm, Condition::Ne, Type::I32, condition, Source::Imm(0));
                operators::select(&mut self.asm, cc, ty, accumulator(ty), if_true, if_false);
                operators::set_if(&mut self.asm, cc, SECOND);
                self.unsigned_word(FIRST);
                self.asm.lea(FIRST, Address::indexed(FIRST, SECOND, WORD.ilog2() as u8, 0));
                self.count(FIRST, 0);
            }
            Action::Load(access, address, addressing) => {
                let address = self.in_register(addressing.ty(), address, FIRST);
                let address = self.address(address, access, addressing);
                self.asm.load(access, accumulator(access.ty), address);
            }
            Action::Store(access, [address, value], addressing) => {
                let (address, value) =
                    (self.in_register(addressing.ty(), address, FIRST), self.bits(access.ty, value, FOURTH));
                let address = self.address(address, access, addressing);
                self.asm.store(access.bytes, address, value);
            }
            Action::ReadContext { ty, imported } => {
                let place = self.place(imported, FIRST);
                self.asm.mov(ty, accumulator(ty), place);
            }
            Action::WriteContext { ty, value, imported } => {
                let value = self.bits(ty, value, FIRST);
                let place = self.place(imported, SECOND);
                self.asm.store_slot(ty, place, value);
            }
            Action::AddressInContext => {
                let place = self.place(false, FIRST);
                self.asm.lea(INT_RESULT, place);
            }
            Action::MemorySize { imported } => {
                let extent = self.place(imported, FIRST);
                self.asm.load_word(INT_RESULT, Address { offset: Extent::LENGTH, ..extent });
                let (shift, pages) = (BinaryOp::Shr(Sign::Unsigned), Source::Imm(PAGE_SHIFT as i32));
                operators::binary(&mut self.asm, shift, Type::I64, INT_RESULT, INT_RESULT, pages);
            }
            Action::CheckNonNull(reference, trap) => {
                self.load_accumulator(Type::Ref, reference);
                self.trap_if_null(trap);
            }
            Action::TableFunction { index, imported } => self.table_function(index, imported),
            Action::Call { callee, transfer, widest, floats, ints, constants, pops, .. } => {
                let cell = self.prepare_call(callee, [ints, floats], widest, constants);
                match transfer {
                    Transfer::Call => self.call(callee, cell, pops),
                    Transfer::Jump => return self.tail_call(callee, cell, pops),
                }
            }
        }
        if let (Output::Slot, Some(ty)) = (output, action.result()) {
            let slot = self.slot(FIRST);
            self.asm.store_slot(ty, slot, accumulator(ty));
        }
        self.next_step();
    }

    /// The next `bytes` of the step.
    fn operand(&mut self, bytes: u32) -> Address {
        self.size += bytes as i32;
        Address::at(STEP, self.size - bytes as i32)
    }

    fn unsigned_word(&mut self, to: Reg) {
        let word = self.operand(4);
        self.asm.mov(Type::I32, to, word);
    }

    fn signed_word(&mut self, to: Reg) {
        let word = self.operand(4);
        self.asm.op(forms::MOVSX_32, Width::W64, to, word);
    }

    /// The slot that the next word names.
    fn slot(&mut self, temp: Reg) -> Address {
        self.signed_word(temp);
        Address::indexed(FRAME, temp, 0, 0)
    }

    /// The part of the context that the next word names, or what that points to.
    fn place(&mut self, imported: bool, temp: Reg) -> Address {
        self.unsigned_word(temp);
        let place = Address::indexed(CONTEXT, temp, 0, 0);
        if !imported {
            return place;
        }
        self.asm.load_word(temp, place);
        Address::at(temp, 0)
    }

    fn source(&mut self, ty: Type, input: Input, temp: Reg) -> Source {
        match input {
            Input::Slot => self.slot(temp).into(),
            Input::Accumulator => accumulator(ty).into(),
            Input::Constant => self.operand(ty.bits() / 8).into(),
        }
    }

    /// `source` if it is a register, and otherwise `temp` or its float counterpart, loaded with it.
    fn force(&mut self, ty: Type, source: Source, temp: Reg) -> Reg {
        let to = match source {
            Source::Reg(reg) => reg,
            _ if Class::of(ty) == Class::Float => {
                FLOAT_TEMPS[INT_TEMPS.iter().take_while(|&&other| other != temp).count()]
            }
            _ => temp,
        };
        self.asm.mov(ty, to, source);
        to
    }

    fn in_register(&mut self, ty: Type, input: Input, temp: Reg) -> Reg {
        let source = self.source(ty, input, temp);
        self.force(ty, source, temp)
    }

    /// An input that is only to be stored, so a float need not visit a float register.
    fn bits(&mut self, ty: Type, input: Input, temp: Reg) -> Reg {
        match input {
            Input::Accumulator => accumulator(ty),
            _ if ty.is_vector() => self.in_register(ty, input, temp),
            _ => self.in_register(if ty.bits() == 32 { Type::I32 } else { Type::I64 }, input, temp),
        }
    }

    fn load_accumulator(&mut self, ty: Type, input: Input) {
        let source = self.source(ty, input, FIRST);
        self.asm.mov(ty, accumulator(ty), source);
    }

    fn dispatch(&mut self) {
        self.asm.op1(forms::JMP, Width::W64, Address::at(STEP, 0));
    }

    fn next_step(&mut self) {
        self.asm.alu(Alu::Add, Width::W64, STEP, Source::Imm(self.size));
        self.dispatch();
    }

    /// Dispatches, by way of the `poll` stub if the countdown has run out.
    fn count_down_and_dispatch(&mut self, poll: i32) {
        self.asm.op1(forms::DEC, Width::W64, profile_word(profile::COUNTDOWN));
        skerry_jit::x64!(self.asm ; js BYTE >poll);
        self.dispatch();
        skerry_jit::x64!(self.asm ; poll: ; jmp QWORD [Rq(CONTEXT) + poll]);
    }

    fn unary(&mut self, unary: Unary, input: Input) {
        let needs = operators::unary_needs(unary);
        let mut operand = self.source(unary.from, input, FIRST);
        if needs.left != Placement::RegOrMem {
            operand = self.force(unary.from, operand, FIRST).into();
        }
        operators::unary(&mut self.asm, unary, accumulator(unary.to), operand, needs.temp.then_some(SECOND));
    }

    fn binary(&mut self, op: BinaryOp, ty: Type, [left, right]: [Input; 2]) {
        let (needs, result) = (operators::binary_needs(op), accumulator(ty));
        let (left, mut right) = (self.source(ty, left, FIRST), self.source(ty, right, SECOND));
        // An integer's left operand goes to the accumulator, which suits division too, so the right one must leave.
        if right == Source::Reg(INT_RESULT) {
            self.asm.mov(ty, SECOND, right);
            right = SECOND.into();
        } else if needs.right != Placement::RegOrMem {
            right = self.force(ty, right, SECOND).into();
        }
        debug_assert!(!matches!(needs.right, Placement::Fixed(reg) if reg != SECOND));
        let left = self.force(ty, left, if ty.is_float() { FIRST } else { result });
        let written = needs.result.unwrap_or(result);
        operators::binary(&mut self.asm, op, ty, written, left, right);
        self.asm.mov(ty, result, written);
    }

    fn vector(&mut self, op: VectorOp, inputs: [Input; 3]) {
        let (width, needs) = (VectorWidth::Bits128, operators::vector_needs(op));
        let (types, mut operands) = (op.params(width), Vec::new());
        for ((&ty, input), temp) in types.iter().zip(inputs).zip(INT_TEMPS) {
            let source = self.source(ty, input, temp);
            let may_stay = operands.len() + 1 == types.len()
                && operators::vector_bytes_in_memory(op, width, operands.len()).is_some();
            operands.push(if may_stay { source } else { self.force(ty, source, temp).into() });
        }
        let vector_temps = VECTOR_TEMPS[..needs.vector_temps.into()].iter().copied();
        let temps: Vec<Reg> = vector_temps.chain(needs.int_temp.then_some(FOURTH)).collect();
        operators::vector(&mut self.asm, op, width, accumulator(op.result(width)), &operands, &temps);
    }

    fn compare(&mut self, condition: Condition, ty: Type, [left, right]: [Input; 2]) -> Cc {
        let (left, right) = (self.in_register(ty, left, FIRST), self.source(ty, right, SECOND));
        operators::compare(&mut self.asm, condition, ty, left.into(), right)
    }

    /// Adds the step's offset to `address`, checking the sum if nothing else will.
    fn address(&mut self, address: Reg, access: Access, addressing: Addressing) -> Address {
        let Addressing::Checked { imported, .. } = addressing else {
            self.unsigned_word(SECOND);
            let space = if addressing == Addressing::Guarded { Space::Heap } else { Space::Host };
            return Address { space, ..Address::indexed(address, SECOND, 0, 0) };
        };
        let (extent, offset, bytes) = (self.place(imported, THIRD), self.operand(8), i32::from(access.bytes));
        self.asm.load_word(SECOND, offset);
        // The offset is small enough that only the second addition can carry.
        self.asm.alu(Alu::Add, Width::W64, SECOND, Source::Imm(bytes));
        self.asm.alu(Alu::Add, Width::W64, SECOND, address);
        self.asm.trap_if(Cc::Below, Trap::MemoryOutOfBounds);
        self.asm.alu(Alu::Cmp, Width::W64, SECOND, Address { offset: Extent::LENGTH, ..extent });
        self.asm.trap_if(Cc::Above, Trap::MemoryOutOfBounds);
        self.asm.alu(Alu::Add, Width::W64, SECOND, Address { offset: Extent::BASE, ..extent });
        Address::at(SECOND, -bytes)
    }

    fn trap_if_null(&mut self, trap: Trap) {
        self.asm.op(forms::TEST, Width::W64, INT_RESULT, INT_RESULT);
        self.asm.trap_if(Cc::Equal, trap);
    }

    fn table_function(&mut self, (ty, index): (Type, Input), imported: bool) {
        let index = self.in_register(ty, index, FIRST);
        let table = self.place(imported, SECOND);
        self.asm.alu(Alu::Cmp, Width::W64, index, Address { offset: Extent::LENGTH, ..table });
        self.asm.trap_if(Cc::AboveOrEqual, Trap::UndefinedElement);
        self.asm.load_word(SECOND, Address { offset: Extent::BASE, ..table });
        self.asm.load_word(INT_RESULT, Address::indexed(SECOND, index, WORD.ilog2() as u8, 0));
        self.trap_if_null(Trap::UninitializedElement);
        self.unsigned_word(SECOND);
        self.asm.alu(Alu::Cmp, Width::W32, SECOND, Address::at(INT_RESULT, FuncRef::TYPE_ID));
        self.asm.trap_if(Cc::NotEqual, Trap::IndirectCallTypeMismatch);
    }

    fn jump(&mut self, direction: Direction) {
        self.signed_word(FIRST);
        self.asm.alu(Alu::Add, Width::W64, STEP, FIRST);
        match direction {
            Direction::Forward => self.dispatch(),
            Direction::Backward => self.count_down_and_dispatch(Context::POLL_AT_LOOP),
        }
    }

    fn count(&mut self, counter: Reg, offset: i32) {
        self.asm.op1(forms::INC, Width::W64, Address::indexed(PROFILE, counter, 0, offset));
    }

    fn branch(&mut self, condition: Condition, ty: Type, inputs: [Input; 2], direction: Direction) {
        let cc = self.compare(condition, ty, inputs);
        self.unsigned_word(THIRD);
        let not_taken = self.asm.new_label();
        self.asm.jump_if(cc.negated(), not_taken);
        self.count(THIRD, 0);
        self.jump(direction);
        self.asm.bind(not_taken);
        self.count(THIRD, WORD);
        self.next_step();
    }

    fn table(&mut self, index: Input) {
        let index = self.in_register(Type::I32, index, FIRST);
        self.unsigned_word(SECOND);
        self.asm.alu(Alu::Cmp, Width::W32, index, SECOND);
        self.asm.op(forms::CMOVO.on(Cc::Below), Width::W32, SECOND, index);
        let arm = |word: Address| Address { index: Some((SECOND, 3)), ..word };
        let (counter, target) = (arm(self.operand(4)), arm(self.operand(4)));
        self.asm.mov(Type::I32, THIRD, counter);
        self.asm.op(forms::MOVSX_32, Width::W64, FIRST, target);
        self.count(THIRD, 0);
        self.asm.alu(Alu::Add, Width::W64, STEP, FIRST);
        self.dispatch();
    }
}
