//! 128-bit arithmetic, in 64-bit operators that the optimizer already knows.

use super::Decoder;
use crate::bytecode::Instr::{Binary, Compare, LocalGet, LocalSet, LocalTee};
use crate::bytecode::{Instr, Variable};
use crate::operator::Type::I64;
use crate::operator::{BinaryOp, Condition, Sign, Unary};

impl Decoder<'_> {
    /// Pops `N` operands into locals, and returns those in the order that the operands were pushed.
    fn name_operands<const N: usize>(&mut self) -> [Variable; N] {
        let locals = std::array::from_fn(|number| self.scratch_local(I64, number));
        locals.iter().rev().for_each(|&local| self.push_instr(LocalSet(local)));
        locals
    }

    /// Adds or subtracts the low halves, then the high halves and the carry.
    pub(super) fn add_wide(&mut self, op: BinaryOp) {
        let ([a_low, a_high, b_low, b_high], low) = (self.name_operands(), self.scratch_local(I64, 4));
        let [lesser, greater] = if op == BinaryOp::Add { [low, b_low] } else { [a_low, b_low] };
        let halves: [&[Instr]; _] = [
            &[LocalGet(a_low), LocalGet(b_low), Binary(op, I64), LocalTee(low)],
            &[LocalGet(a_high), LocalGet(b_high), Binary(op, I64)],
            &[LocalGet(lesser), LocalGet(greater), Compare(Condition::Lt(Sign::Unsigned), I64)],
            &[Instr::Unary(Unary::ZERO_EXTEND), Binary(op, I64)],
        ];
        halves.into_iter().flatten().for_each(|&instr| self.push_instr(instr));
    }

    pub(super) fn multiply_wide(&mut self, sign: Sign) {
        let [a, b] = self.name_operands();
        for op in [BinaryOp::Mul, BinaryOp::MulHigh(sign)] {
            [LocalGet(a), LocalGet(b), Binary(op, I64)].into_iter().for_each(|instr| self.push_instr(instr));
        }
    }
}
