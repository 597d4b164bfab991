//! The handlers that follow the calling convention: entry, calls and returns.

use skerry_jit::abi::WORD;
use skerry_jit::abi::context::{Context, FuncRef, FunctionCell};
use skerry_jit::abi::frame::{callee_saved_at, interpreted, profile};
use skerry_jit::abi::registers::interpreter::{PROFILE, STEP};
use skerry_jit::abi::registers::{
    CALLEE, CALLEE_CELL, FLOAT_ARGUMENTS, FLOAT_SCRATCH, FRAME, INT_ARGUMENTS, INT_RESULT, STACK,
};
use skerry_jit::operator::Type;
use skerry_jit::x64::calls::{self, Transfer};
use skerry_jit::x64::forms::{self, Alu};
use skerry_jit::x64::{Address, Assembler, Cc, Reg, Source, Width};

use super::{FIRST, Handler, SECOND, profile_word};
use crate::interpreter::{Callee, Input, Zeroing};

impl Handler {
    pub(super) fn enter(&mut self, [ints, floats]: [u8; 2], widest: Type, zeroing: Zeroing, probes: bool) {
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
        for (ty, arguments) in [(Type::I64, &INT_ARGUMENTS[..ints.into()]), (widest, &FLOAT_ARGUMENTS[..floats.into()])]
        {
            for &argument in arguments {
                let slot = self.slot(temp);
                self.asm.store_slot(ty, slot, argument);
            }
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

    pub(super) fn save_registers(&mut self) {
        let start = self.slot(FIRST);
        callee_saved_at(0).for_each(|(reg, offset)| self.asm.store_word(Address { offset, ..start }, reg));
    }

    pub(super) fn leave(&mut self, result: Option<(Type, Input)>, pops: bool) {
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

    /// Puts the arguments in their registers. For a direct call, returns where the step has the callee's cell.
    pub(super) fn prepare_call(
        &mut self,
        callee: Callee,
        [ints, floats]: [u8; 2],
        widest: Type,
        constants: u8,
    ) -> Option<Address> {
        let cell = (callee == Callee::Direct).then(|| self.operand(8));
        match callee {
            Callee::Builtin => self.unsigned_word(CALLEE),
            Callee::Indirect => self.count_callee(),
            Callee::Direct | Callee::Import => {}
        }
        for &argument in &FLOAT_ARGUMENTS[..floats.into()] {
            let slot = self.slot(FIRST);
            self.asm.load_slot(widest, argument, slot);
        }
        for (position, &argument) in INT_ARGUMENTS[..ints.into()].iter().enumerate() {
            let input = if constants >> position & 1 == 1 { Input::Constant } else { Input::Slot };
            self.in_register(Type::I64, input, argument);
        }
        cell
    }

    fn go_to(&mut self, callee: Callee, cell: Option<Address>, transfer: Transfer) {
        if let Some(cell) = cell {
            self.asm.load_word(CALLEE_CELL, cell);
            calls::call_cell(&mut self.asm, transfer);
        } else if callee == Callee::Builtin {
            calls::call_builtin(&mut self.asm);
        } else {
            calls::call_reference(&mut self.asm, transfer);
        }
    }

    pub(super) fn tail_call(&mut self, callee: Callee, cell: Option<Address>, pops: bool) {
        if pops {
            let (new, old) = (self.operand(4), self.operand(4));
            calls::leave_with_arguments(&mut self.asm, old.into(), new.into());
        } else {
            calls::leave(&mut self.asm);
        }
        self.go_to(callee, cell, Transfer::Jump);
    }

    pub(super) fn call(&mut self, callee: Callee, cell: Option<Address>, pops: bool) {
        self.asm.store_word(Address::at(FRAME, interpreted::SAVED_STEP), STEP);
        self.go_to(callee, cell, Transfer::Call);
        self.after_call = Some(self.asm.position());
        self.asm.load_word(STEP, Address::at(FRAME, interpreted::SAVED_STEP));
        self.asm.load_word(PROFILE, Address::at(FRAME, interpreted::PROFILE));
        if pops {
            self.unsigned_word(FIRST);
            self.asm.alu(Alu::Sub, Width::W64, STACK, FIRST);
        }
    }
}
