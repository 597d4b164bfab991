//! Bitwise operators, and the integer arithmetic that AVX2 has no instruction for.

use super::emitter::{Emitter, Operand};
use super::form_of;
use crate::abi::registers::FLOAT_SCRATCH as SCRATCH;
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::VectorKind::{self, Add, Compare, Max, Min, Shl, ShlByVector, Shr, ShrByVector, Sub};
use crate::operator::{Condition, Lane, Type};
use crate::x64::forms::vector::*;
use crate::x64::forms::{self, Alu, Form};
use crate::x64::{Reg, Source};

impl Emitter<'_> {
    pub fn not(&mut self, result: Reg, a: Reg) {
        self.binary(VPXOR, result, a, u128::MAX);
    }

    pub fn bitselect(&mut self, result: Reg, if_set: Source, if_clear: Source, mask: Reg) {
        self.binary(VPAND, SCRATCH, mask, if_set);
        self.binary(VPANDN, result, mask, if_clear);
        self.binary(VPOR, result, result, SCRATCH);
    }

    pub fn blend(&mut self, result: Reg, if_set: impl Operand, if_clear: Reg, mask: Reg) {
        let form = if self.lane == Lane::I8 { VPBLENDVB } else { self.sized([VBLENDVPS, VBLENDVPD]) };
        self.binary_with(form, result, if_clear, if_set, mask.number() << 4);
    }

    pub fn negate(&mut self, result: Reg, a: Source) {
        self.zero(SCRATCH);
        self.apply(Sub, result, SCRATCH, a);
    }

    pub fn abs_64(&mut self, result: Reg, a: Reg) {
        self.negate(SCRATCH, a.into());
        self.blend(result, SCRATCH, a, a);
    }

    /// The product of the low halves, plus those of a low and a high half moved up.
    pub fn multiply_64(&mut self, result: Reg, a: Reg, b: Reg) {
        let temp = self.temps[0];
        for (product, high, low) in [(SCRATCH, a, b), (temp, b, a)] {
            self.shift_by(VPSRLQ_IMM, product, high, 32);
            self.binary(VPMULUDQ, product, product, low);
        }
        self.binary(VPADDQ, SCRATCH, SCRATCH, temp);
        self.shift_by(VPSLLQ_IMM, SCRATCH, SCRATCH, 32);
        self.binary(VPMULUDQ, result, a, b);
        self.binary(VPADDQ, result, result, SCRATCH);
    }

    /// There are instructions only for "equal" and the signed "greater".
    pub fn compare_integers(&mut self, condition: Condition, result: Reg, a: Source, b: Source) {
        let bound = match condition {
            Condition::Eq | Condition::Gt(Signed) => return self.apply(Compare(condition), result, a.reg(), b),
            Condition::Lt(Signed) => return self.compare_integers(condition.swapped(), result, b, a),
            Condition::Le(sign) if self.lane != Lane::I64 => Min(sign),
            Condition::Ge(sign) if self.lane != Lane::I64 => Max(sign),
            _ => {
                self.compare_integers(condition.negated(), result, a, b);
                return self.not(result, result);
            }
        };
        self.apply(bound, SCRATCH, a.reg(), b);
        self.apply(Compare(Condition::Eq), result, SCRATCH, a);
    }

    /// Looks up each half of a byte in a table.
    pub fn count_ones(&mut self, result: Reg, a: Reg) {
        let (table, low_half) = (self.temps[0], Lane::I8.splat(0x0f));
        self.mov(table, u128::from_le_bytes(std::array::from_fn(|half| half.count_ones() as u8)));
        self.shift_by(VPSRLW_IMM, SCRATCH, a, 4);
        for (count, half) in [(SCRATCH, SCRATCH), (result, a)] {
            self.binary(VPAND, count, half, low_half);
            self.binary(VPSHUFB, count, table, count);
        }
        self.binary(VPADDB, result, result, SCRATCH);
    }

    /// Only the square of the least fraction overflows, and nothing else gives that fraction.
    pub fn multiply_fractions(&mut self, result: Reg, a: Reg, b: Source) {
        self.binary(VPMULHRSW, result, a, b);
        self.binary(VPCMPEQW, SCRATCH, result, Lane::I16.sign_bits());
        self.binary(VPXOR, result, result, SCRATCH);
    }

    /// Bytes are shifted in pairs, and then rid of their neighbours' bits. Where there is no arithmetic shift, the
    /// sign is extended after a logical one, as `(x ^ sign) - sign`.
    pub fn shift(&mut self, kind: VectorKind, result: Reg, a: Reg, count: Source) {
        let last_bit = self.lane.bits() as u8 - 1;
        match count {
            Source::Imm(count) => self.shift_by_constant(kind, result, a, count as u8 & last_bit),
            _ => {
                let masked = *self.temps.last().expect("a shift has a general register");
                self.asm.mov(Type::I32, masked, count);
                self.asm.alu(Alu::And, Type::I32, masked, Source::Imm(last_bit.into()));
                self.asm.op(forms::VMOV_FROM_INT, Type::I32, SCRATCH, masked);
                self.shift_by_scratch(kind, result, a);
            }
        }
    }

    fn shift_by_constant(&mut self, kind: VectorKind, result: Reg, a: Reg, count: u8) {
        let lane = self.lane;
        if count == 0 {
            return self.mov(result, a);
        } else if (kind, count) == (Shl, 1) {
            return self.apply(Add, result, a, a);
        } else if self.lacks(kind) && u32::from(count) == lane.bits() - 1 {
            self.zero(SCRATCH);
            return self.apply(Compare(Condition::Gt(Signed)), result, SCRATCH, a);
        }
        self.shift_by(self.shift_forms(kind).1, result, a, count);
        if lane == Lane::I8 {
            self.binary(VPAND, result, result, lane.splat(if kind == Shl { 0xff << count } else { 0xff >> count }));
        }
        if self.lacks(kind) {
            self.extend_sign(result, lane.splat(lane.sign_bit() >> count));
        }
    }

    fn shift_by_scratch(&mut self, kind: VectorKind, result: Reg, a: Reg) {
        let (form, _) = self.shift_forms(kind);
        let shifted = |this: &mut Self, constant: u128| {
            let temp = this.temps[0];
            this.mov(temp, constant);
            this.binary(form, temp, temp, SCRATCH);
            temp
        };
        self.binary(form, result, a, SCRATCH);
        if self.lane == Lane::I8 {
            let kept = shifted(self, 0xff);
            self.unary(VPBROADCASTB, kept, kept);
            self.binary(VPAND, result, result, kept);
        }
        if self.lacks(kind) {
            let sign = shifted(self, self.lane.sign_bits());
            self.extend_sign(result, sign);
        }
    }

    /// Whether `shift` is an arithmetic one that these lanes have no instruction for.
    fn lacks(&self, shift: VectorKind) -> bool {
        shift == Shr(Signed) && matches!(self.lane, Lane::I8 | Lane::I64)
    }

    /// The nearest instruction, with its count in a register and as an immediate.
    fn shift_forms(&self, kind: VectorKind) -> (Form, Form) {
        let lane = if self.lane == Lane::I8 { Lane::I16 } else { self.lane };
        let (by_vector, by_immediate): (_, &[Form]) = match kind {
            Shl => (ShlByVector, &[VPSLLW_IMM, VPSLLD_IMM, VPSLLQ_IMM]),
            Shr(Signed) if !self.lacks(kind) => (ShrByVector(Signed), &[VPSRAW_IMM, VPSRAD_IMM]),
            _ => (ShrByVector(Unsigned), &[VPSRLW_IMM, VPSRLD_IMM, VPSRLQ_IMM]),
        };
        (form_of(by_vector, lane), by_immediate[lane as usize - Lane::I16 as usize])
    }

    fn extend_sign(&mut self, x: Reg, sign: impl Operand + Copy) {
        self.binary(VPXOR, x, x, sign);
        self.apply(Sub, x, x, sign);
    }
}
