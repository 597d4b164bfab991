//! Arithmetic on float lanes.

use super::emitter::{Emitter, Operand};
use crate::abi::registers::FLOAT_SCRATCH as SCRATCH;
use crate::operator::Condition;
use crate::operator::VectorKind::{self, Abs, FMin, MulAdd, RelaxedMax, RelaxedMin};
use crate::x64::forms::vector::*;
use crate::x64::forms::{VAND, VOR, VXOR};
use crate::x64::operators::float::{Rounding, predicate};
use crate::x64::{Reg, Source};

impl Emitter<'_> {
    pub fn change_sign(&mut self, kind: VectorKind, result: Reg, a: Reg) {
        let signs = self.lane.sign_bits();
        let (form, mask) = if kind == Abs { (VAND, !signs) } else { (VXOR, signs) };
        self.binary(form, result, a, mask);
    }

    pub fn compare_floats(&mut self, condition: Condition, result: Reg, a: Reg, b: impl Operand) {
        self.binary_with(self.sized([VCMPPS, VCMPPD]), result, a, b, predicate(condition));
    }

    pub fn round(&mut self, mode: Rounding, result: Reg, a: impl Operand) {
        self.unary_with(self.sized([VROUNDPS, VROUNDPD]), result, a, mode as u8);
    }

    /// The instructions return their second operand for two zeros, so both orders together have the right sign.
    pub fn min_or_max(&mut self, kind: VectorKind, result: Reg, a: Reg, b: Reg) {
        let temp = self.temps[0];
        let (bound, merge) = if kind == FMin { (RelaxedMin, VOR) } else { (RelaxedMax, VAND) };
        self.apply(bound, SCRATCH, a, b);
        self.apply(bound, temp, b, a);
        self.binary(merge, SCRATCH, SCRATCH, temp);
        self.compare_floats(Condition::FUnordered, temp, a, b);
        let canonical_nan = self.floats(f64::INFINITY) | self.floats(1.5);
        self.blend(result, canonical_nan, SCRATCH, temp);
    }

    /// The instructions overwrite one of their three operands. Either `b` or `addend` may be in memory.
    pub fn multiply_add(&mut self, kind: VectorKind, result: Reg, a: Reg, b: Source, addend: Source) {
        let [times_last, plus_last, accumulate] = self.sized(if kind == MulAdd {
            [[VFMADD132PS, VFMADD213PS, VFMADD231PS], [VFMADD132PD, VFMADD213PD, VFMADD231PD]]
        } else {
            [[VFNMADD132PS, VFNMADD213PS, VFNMADD231PS], [VFNMADD132PD, VFNMADD213PD, VFNMADD231PD]]
        });
        match b {
            Source::Reg(b) if result == b => self.binary(plus_last, result, a, addend),
            Source::Reg(b) if result == a => self.binary(plus_last, result, b, addend),
            _ if result == a => self.binary(times_last, result, addend.reg(), b),
            _ => {
                self.mov(result, addend);
                self.binary(accumulate, result, a, b);
            }
        }
    }
}
