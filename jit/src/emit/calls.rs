//! Entering and leaving the frame, and calls.

use super::Emitter;
use crate::abi::registers::{CALLEE, EXCEPTION, INT_RESULT, STACK};
use crate::abi::{PROBE_INTERVAL, WORD};
use crate::allocate::{Location, Move};
use crate::emit::Finished;
use crate::graph::{Callee, OnThrow};
use crate::machine::{Constraint, InstId, MachineOp, Role, Shape, Test};
use crate::operator::Condition;
use crate::schedule::BlockId;
use crate::x64::calls::{self, Transfer};
use crate::x64::forms::Alu;
use crate::x64::{Source, Width};

impl Emitter<'_> {
    pub(super) fn frame_size(&self) -> i32 {
        WORD * (self.function.allocation.slots + self.function.code.transfer_words) as i32
    }

    fn own_popped_words(&self) -> u32 {
        self.function.request.module.signature_of(self.function.request.function).convention().popped_words()
    }

    pub(super) fn prologue(&mut self) {
        let size = self.frame_size();
        calls::push_frame(&mut self.asm);
        if size > PROBE_INTERVAL {
            self.asm.mov_bits(INT_RESULT, size as u64);
            calls::allocate_probed(&mut self.asm, INT_RESULT);
        } else if size > 0 {
            self.asm.alu(Alu::Sub, Width::W64, STACK, Source::Imm(size));
        }
    }

    pub(super) fn leave(&mut self) {
        let popped = self.own_popped_words();
        calls::return_popping(&mut self.asm, popped);
    }

    fn go_to(&mut self, callee: Callee, transfer: Transfer) {
        match callee {
            Callee::Direct(function) => {
                self.asm.patchable_call(transfer);
                self.calls.push((self.asm.position(), function));
            }
            Callee::Reference(_) => calls::call_reference(&mut self.asm, transfer),
            Callee::Builtin(builtin) => {
                self.asm.mov_bits(CALLEE, builtin as u64);
                calls::call_builtin(&mut self.asm);
            }
        }
    }

    pub(super) fn tail_call(&mut self, callee: Callee) {
        let popped = [self.own_popped_words(), callee.convention(self.function.request.module).popped_words()];
        match popped.map(|words| Source::Imm(WORD * words as i32)) {
            [old, new] if old == new => calls::leave(&mut self.asm),
            [old, new] => calls::leave_with_arguments(&mut self.asm, old, new),
        }
        self.go_to(callee, Transfer::Jump);
    }

    pub(super) fn call(&mut self, callee: Callee, on_throw: OnThrow, inst: InstId, block: BlockId) {
        self.go_to(callee, Transfer::Call);
        let (end, popped) = (self.asm.position(), callee.convention(self.function.request.module).popped_words());
        if popped > 0 {
            self.asm.alu(Alu::Sub, Width::W64, STACK, Source::Imm(WORD * popped as i32));
        }
        if on_throw == OnThrow::Unwind {
            return;
        }
        // An exception lands just after the call. If a branch on it comes next, it can land at that one's target.
        let landing = match self.edges_after(inst, block) {
            Some([thrown, returned]) => {
                self.settled_branch = Some(returned);
                self.label_of(thrown)
            }
            None => {
                self.asm.set_bits(EXCEPTION, 0);
                self.asm.here()
            }
        };
        self.landings.push((end, landing));
    }

    /// Where `block` goes if its `call` has thrown, and if not, unless anything that both ways need is in between.
    fn edges_after(&self, call: InstId, block: BlockId) -> Option<[BlockId; 2]> {
        let Finished { code, cfg, allocation, demands, .. } = self.function;
        let (branch, successors) = (code.terminator(block), cfg.successors[block].try_into().ok()?);
        let defined_in = |reg| {
            let mut operands = code.operands_of(call).iter();
            operands.find(|def| (def.role, def.constraint) == (Role::Def, Constraint::Fixed(reg))).map(|def| def.value)
        };
        let [thrown, returned]: [BlockId; 2] = match code.insts[branch].op {
            MachineOp::Branch(Test::Compare(Condition::Ne, _, Shape::Operand, Shape::Immediate(0))) => successors,
            _ => return None,
        };
        let stores_result = |step: &Move| match *step {
            Move::Copy { from: Location::Reg(reg), to: Location::Slot(_), .. } => {
                defined_in(reg).is_some_and(|result| demands.at_entry(thrown, result).is_none() && reg != EXCEPTION)
            }
            _ => false,
        };
        let exception = defined_in(EXCEPTION).filter(|&exception| exception == code.operands_of(branch)[0].value)?;
        let is_next = branch.0 == call.0 + 1 && allocation.moves[branch].iter().all(stores_result);
        (is_next && demands.at_entry(returned, exception).is_none()).then_some([thrown, returned])
    }
}
