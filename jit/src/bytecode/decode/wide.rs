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

    /// The low halves go last, so that their carry is still in the flags when it is needed.
    pub(super) fn add_wide(&mut self, op: BinaryOp) {
        let [a_low, a_high, b_low, b_high] = self.name_operands();
        let [low, high] = [4, 5].map(|number| self.scratch_local(I64, number));
        let lesser = if op == BinaryOp::Add { low } else { a_low };
        let halves: [&[Instr]; _] = [
            &[LocalGet(a_high), LocalGet(b_high), Binary(op, I64), LocalSet(high)],
            &[LocalGet(a_low), LocalGet(b_low), Binary(op, I64), LocalTee(low)],
            &[LocalGet(high), LocalGet(lesser), LocalGet(b_low), Compare(Condition::Lt(Sign::Unsigned), I64)],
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
