//! Generates the handler of one step: fetch the operands, run the operator's shared emitter, go to the next step.

use skerry_jit::abi::context::{Context, Extent, FuncRef, FunctionCell};
use skerry_jit::abi::frame::{interpreted, profile};
use skerry_jit::abi::registers::interpreter::{FLOAT_TEMPS, INT_TEMPS, PROFILE, STEP};
use skerry_jit::abi::registers::{
    self, CALLEE, CALLEE_CELL, CONTEXT, FLOAT_ARGUMENTS, FLOAT_SCRATCH, FRAME, INT_ARGUMENTS, INT_RESULT, STACK,
};
use skerry_jit::abi::{PAGE_SHIFT, WORD};
use skerry_jit::bytecode::BoundsChecks;
use skerry_jit::operator::{Access, BinaryOp, Condition, Sign, Trap, Type, Unary};
use skerry_jit::x64::forms::{self, Alu};
use skerry_jit::x64::operators::{self, Placement};
use skerry_jit::x64::{Address, Assembler, Cc, Position, Reg, Source, Space, Width, calls};

use crate::interpreter::{Action, Callee, Direction, Input, Output, Step, Zeroing};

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
            Action::Enter { ints, floats, zeroing, probes } => return self.enter([ints, floats], zeroing, probes),
            Action::Return { result, pops } => return self.leave(result, pops),
            Action::Unreachable => return self.asm.trap(Trap::Unreachable),
            Action::Jump(direction) => return self.jump(direction),
            Action::Branch(condition, ty, inputs, direction) => return self.branch(condition, ty, inputs, direction),
            Action::Table(index) => return self.table(index),

            Action::Copy(ty, input) => {
                let value = self.bits(ty, input, FIRST);
                let slot = self.slot(SECOND);
                self.asm.store_word(slot, value);
            }
            Action::Unary(unary, input) => self.unary(unary, input),
            Action::Binary(op, ty, inputs) => self.binary(op, ty, inputs),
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
            Action::Load(access, address, checks) => {
                let address = self.in_register(Type::I32, address, FIRST);
                let address = self.heap_address(address, access, checks);
                self.asm.load(access, accumulator(access.ty), address);
            }
            Action::Store(access, [address, value], checks) => {
                let (address, value) =
                    (self.in_register(Type::I32, address, FIRST), self.bits(access.ty, value, FOURTH));
                let address = self.heap_address(address, access, checks);
                self.asm.store(access.bytes, address, value);
            }
            Action::ReadContext { ty, imported } => {
                let place = self.place(imported, FIRST);
                self.asm.mov(ty, accumulator(ty), place);
            }
            Action::WriteContext { ty, value, imported } => {
                let value = self.bits(ty, value, FIRST);
                let place = self.place(imported, SECOND);
                self.asm.store_word(place, value);
            }
            Action::AddressInContext => {
                let place = self.place(false, FIRST);
                self.asm.lea(INT_RESULT, place);
            }
            Action::MemorySize => {
                self.asm.load_word(INT_RESULT, Address::at(CONTEXT, Context::HEAP));
                self.asm.load_word(INT_RESULT, Address::at(INT_RESULT, Extent::LENGTH));
                let (shift, pages) = (BinaryOp::Shr(Sign::Unsigned), Source::Imm(PAGE_SHIFT as i32));
                operators::binary(&mut self.asm, shift, Type::I64, INT_RESULT, INT_RESULT, pages);
            }
            Action::CheckNonNull(reference, trap) => {
                self.load_accumulator(Type::Ref, reference);
                self.trap_if_null(trap);
            }
            Action::TableFunction { index, imported } => self.table_function(index, imported),
            Action::Call { callee, floats, ints, constants, pops, .. } => {
                self.call(callee, [ints, floats], constants, pops)
            }
        }
        if let (Output::Slot, Some(ty)) = (output, action.result()) {
            let slot = self.slot(FIRST);
            self.asm.store_word(slot, accumulator(ty));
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
            _ if ty.is_float() => FLOAT_TEMPS[usize::from(temp != FIRST)],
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

    fn compare(&mut self, condition: Condition, ty: Type, [left, right]: [Input; 2]) -> Cc {
        let (left, right) = (self.in_register(ty, left, FIRST), self.source(ty, right, SECOND));
        operators::compare(&mut self.asm, condition, ty, left.into(), right)
    }

    /// Adds the next word to `address`, checking the sum if nothing else will.
    fn heap_address(&mut self, address: Reg, access: Access, checks: BoundsChecks) -> Address {
        self.unsigned_word(SECOND);
        if checks == BoundsChecks::Explicit {
            self.asm.load_word(THIRD, Address::at(CONTEXT, Context::HEAP));
            self.asm.lea(Reg::RDX, Address::indexed(address, SECOND, 0, access.bytes.into()));
            self.asm.alu(Alu::Cmp, Width::W64, Reg::RDX, Address::at(THIRD, Extent::LENGTH));
            self.asm.trap_if(Cc::Above, Trap::MemoryOutOfBounds);
        }
        Address { space: Space::Heap, ..Address::indexed(address, SECOND, 0, 0) }
    }

    fn trap_if_null(&mut self, trap: Trap) {
        self.asm.op(forms::TEST, Width::W64, INT_RESULT, INT_RESULT);
        self.asm.trap_if(Cc::Equal, trap);
    }

    fn table_function(&mut self, index: Input, imported: bool) {
        let index = self.in_register(Type::I32, index, FIRST);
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

    fn enter(&mut self, [ints, floats]: [u8; 2], zeroing: Zeroing, probes: bool) {
        // The other temporaries hold arguments.
        let temp = INT_RESULT;
        calls::push_frame(&mut self.asm);
        self.asm.load_word(STEP, Address::at(CALLEE_CELL, FunctionCell::STREAM));
        self.unsigned_word(temp);
        if probes {
            calls::allocate_probed(&mut self.asm, temp);
        } else {
            self.asm.alu(Alu::Sub, Width::W64, STACK, temp);
        }
        for &argument in INT_ARGUMENTS[..ints.into()].iter().chain(&FLOAT_ARGUMENTS[..floats.into()]) {
            let slot = self.slot(temp);
            self.asm.store_word(slot, argument);
        }
        let counters = self.operand(8);
        self.asm.load_word(PROFILE, counters);
        self.asm.store_word(Address::at(FRAME, interpreted::PROFILE), PROFILE);
        self.zero_locals(zeroing);
        self.asm.op1(forms::INC, Width::W64, profile_word(profile::ENTRIES));
        self.asm.alu(Alu::Add, Width::W64, STEP, Source::Imm(self.size));
        self.count_down_and_dispatch(Context::POLL_AT_ENTRY);
    }

    fn zero_locals(&mut self, zeroing: Zeroing) {
        const PAIR: i32 = 2 * WORD;
        let first = self.slot(FIRST);
        self.asm.mov_bits(FLOAT_SCRATCH, 0);
        let zero = |asm: &mut Assembler, offset| {
            asm.op(forms::VSTORE_VECTOR, Width::W64, FLOAT_SCRATCH, Address { offset, ..first })
        };
        match zeroing {
            Zeroing::Unrolled { pairs } => (0..pairs.into()).for_each(|pair: i32| zero(&mut self.asm, -PAIR * pair)),
            Zeroing::Loop => {
                self.signed_word(SECOND);
                let again = self.asm.here();
                zero(&mut self.asm, 0);
                self.asm.alu(Alu::Sub, Width::W64, FIRST, Source::Imm(PAIR));
                self.asm.alu(Alu::Cmp, Width::W64, FIRST, SECOND);
                self.asm.jump_if(Cc::GreaterOrEqual, again);
            }
        }
    }

    fn leave(&mut self, result: Option<(Type, Input)>, pops: bool) {
        if let Some((ty, input)) = result {
            self.load_accumulator(ty, input);
        }
        if pops {
            self.unsigned_word(Reg::RCX);
            calls::return_popping_rcx(&mut self.asm);
        } else {
            calls::return_popping(&mut self.asm, 0);
        }
    }

    /// Counts the callee under the first of the site's pairs that is its own or free, or else among the others.
    fn count_callee(&mut self) {
        let (site, cell) = (FIRST, SECOND);
        let (claim, count) = (self.asm.new_label(), self.asm.new_label());
        self.unsigned_word(site);
        self.asm.alu(Alu::Add, Width::W64, site, PROFILE);
        self.asm.load_word(cell, Address::at(CALLEE, FuncRef::CELL));
        for _ in 0..profile::TRACKED_CALLEES {
            self.asm.alu(Alu::Cmp, Width::W64, cell, Address::at(site, 0));
            self.asm.jump_if(Cc::Equal, count);
            self.asm.alu(Alu::Cmp, Width::W64, Address::at(site, 0), Source::Imm(0));
            self.asm.jump_if(Cc::Equal, claim);
            self.asm.alu(Alu::Add, Width::W64, site, Source::Imm(2 * WORD));
        }
        self.asm.alu(Alu::Sub, Width::W64, site, Source::Imm(WORD));
        self.asm.jump(count);
        self.asm.bind(claim);
        self.asm.store_word(Address::at(site, 0), cell);
        self.asm.bind(count);
        self.asm.op1(forms::INC, Width::W64, Address::at(site, WORD));
    }

    fn call(&mut self, callee: Callee, [ints, floats]: [u8; 2], constants: u8, pops: bool) {
        let cell = (callee == Callee::Direct).then(|| self.operand(8));
        match callee {
            Callee::Builtin => self.unsigned_word(CALLEE),
            Callee::Indirect => self.count_callee(),
            Callee::Direct | Callee::Import => {}
        }
        for &argument in &FLOAT_ARGUMENTS[..floats.into()] {
            let slot = self.slot(FIRST);
            self.asm.load_word(argument, slot);
        }
        for (position, &argument) in INT_ARGUMENTS[..ints.into()].iter().enumerate() {
            let input = if constants >> position & 1 == 1 { Input::Constant } else { Input::Slot };
            self.in_register(Type::I64, input, argument);
        }
        self.asm.store_word(Address::at(FRAME, interpreted::SAVED_STEP), STEP);
        if let Some(cell) = cell {
            self.asm.load_word(CALLEE_CELL, cell);
            calls::call_cell(&mut self.asm);
        } else if callee == Callee::Builtin {
            calls::call_builtin(&mut self.asm);
        } else {
            calls::call_reference(&mut self.asm);
        }
        self.after_call = Some(self.asm.position());
        self.asm.load_word(STEP, Address::at(FRAME, interpreted::SAVED_STEP));
        self.asm.load_word(PROFILE, Address::at(FRAME, interpreted::PROFILE));
        if pops {
            self.unsigned_word(FIRST);
            self.asm.alu(Alu::Sub, Width::W64, STACK, FIRST);
        }
    }
}
