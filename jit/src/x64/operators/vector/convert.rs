//! Operators whose result has other lanes than their operands.

use super::emitter::Emitter;
use super::form_of;
use crate::abi::registers::FLOAT_SCRATCH as SCRATCH;
use crate::operator::Sign::{self, Signed, Unsigned};
use crate::operator::{Condition, Half, Lane, VectorKind};
use crate::x64::forms::VAND;
use crate::x64::forms::vector::*;
use crate::x64::operators::float::Rounding;
use crate::x64::{Reg, Source};

const TWO_TO_31: f64 = (1u64 << 31) as f64;
/// From here on, the low bits of an `f64` count in ones.
const TWO_TO_52: f64 = (1u64 << 52) as f64;

impl Emitter<'_> {
    pub fn extend(&mut self, half: Half, sign: Sign, result: Reg, a: Reg) {
        let extend_low = form_of(VectorKind::Extend(Half::Low, sign), self.lane);
        match (half, sign) {
            (Half::Low, _) => self.unary(extend_low, result, a),
            (Half::High, Unsigned) => self.binary(self.sized([VPUNPCKHBW, VPUNPCKHWD, VPUNPCKHDQ]), result, a, 0),
            (Half::High, Signed) => {
                self.binary(VPUNPCKHQDQ, result, a, a);
                self.unary(extend_low, result, result);
            }
        }
    }

    pub fn extend_multiply(&mut self, half: Half, sign: Sign, result: Reg, a: Reg, b: Reg) {
        match self.lane {
            Lane::I16 => {
                self.extend(half, sign, SCRATCH, a);
                self.extend(half, sign, result, b);
                self.binary(VPMULLW, result, result, SCRATCH);
            }
            Lane::I32 => {
                self.binary(if sign == Signed { VPMULHW } else { VPMULHUW }, SCRATCH, a, b);
                self.binary(VPMULLW, result, a, b);
                self.binary(if half == Half::Low { VPUNPCKLWD } else { VPUNPCKHWD }, result, result, SCRATCH);
            }
            _ => {
                let spread = if half == Half::Low { VPUNPCKLDQ } else { VPUNPCKHDQ };
                self.binary(spread, SCRATCH, a, a);
                self.binary(spread, result, b, b);
                self.binary(if sign == Signed { VPMULDQ } else { VPMULUDQ }, result, result, SCRATCH);
            }
        }
    }

    /// A dot product with ones, where there is one of the right sign.
    pub fn add_pairs(&mut self, sign: Sign, result: Reg, a: Reg) {
        match (self.lane, sign) {
            (Lane::I16, Unsigned) => self.binary(VPMADDUBSW, result, a, Lane::I8.splat(1)),
            (Lane::I16, Signed) => {
                self.mov(SCRATCH, Lane::I8.splat(1));
                self.binary(VPMADDUBSW, result, SCRATCH, a);
            }
            (_, Signed) => self.binary(VPMADDWD, result, a, Lane::I16.splat(1)),
            (_, Unsigned) => {
                self.shift_by(VPSRLD_IMM, SCRATCH, a, 16);
                self.binary(VPAND, result, a, Lane::I32.splat(0xffff));
                self.binary(VPADDD, result, result, SCRATCH);
            }
        }
    }

    pub fn dot_add(&mut self, result: Reg, signed: Source, unsigned: Reg, addend: Source) {
        self.binary(VPMADDUBSW, SCRATCH, unsigned, signed);
        self.add_pairs(Signed, SCRATCH, SCRATCH);
        self.binary(VPADDD, result, SCRATCH, addend);
    }

    /// Puts the bits below the exponent of a power of two, and subtracts that. An `f32` has room for half at a time.
    pub fn convert_unsigned(&mut self, result: Reg, a: Reg) {
        const UPPER_HALVES: u8 = 0b1010_1010;
        if self.lane == Lane::F64 {
            self.binary(VPUNPCKLDQ, result, a, Lane::I32.splat(TWO_TO_52.to_bits() >> 32));
            return self.binary(VSUBPD, result, result, self.floats(TWO_TO_52));
        }
        let (low_bias, high_bias) = (2f64.powi(23), 2f64.powi(23 + 16));
        self.binary_with(VPBLENDW, SCRATCH, a, self.floats(low_bias), UPPER_HALVES);
        self.shift_by(VPSRLD_IMM, result, a, 16);
        self.binary_with(VPBLENDW, result, result, self.floats(high_bias), UPPER_HALVES);
        self.binary(VSUBPS, result, result, self.floats(high_bias + low_bias));
        self.binary(VADDPS, result, result, SCRATCH);
    }

    /// A minimum or maximum with a NaN is its second operand, which is how a NaN becomes zero.
    pub fn saturate(&mut self, sign: Sign, result: Reg, a: Reg) {
        const EVEN_LANES: u8 = 0b10_00_10_00;
        match (self.lane, sign) {
            (Lane::F32, Signed) => {
                self.compare_floats(Condition::FOrdered, SCRATCH, a, a);
                self.binary(VAND, SCRATCH, SCRATCH, a);
                self.truncate_scratch(result, a);
            }
            (Lane::F32, Unsigned) => {
                // The first conversion stops at 2^31, and the second gives what there is beyond that.
                let up_to_top_bit = self.temps[0];
                self.binary(VMAXPS, result, a, 0);
                self.unary(VCVTTPS2DQ, up_to_top_bit, result);
                self.binary(VSUBPS, SCRATCH, result, self.floats(TWO_TO_31));
                self.truncate_scratch(result, SCRATCH);
                self.binary(VPMAXSD, result, result, 0);
                self.binary(VPADDD, result, result, up_to_top_bit);
            }
            (_, Signed) => {
                self.compare_floats(Condition::FOrdered, SCRATCH, a, a);
                self.binary(VAND, SCRATCH, SCRATCH, self.floats(i32::MAX.into()));
                self.binary(VMINPD, result, a, SCRATCH);
                self.unary(VCVTTPD2DQ, result, result);
            }
            (_, Unsigned) => {
                self.binary(VMAXPD, result, a, 0);
                self.binary(VMINPD, result, result, self.floats(u32::MAX.into()));
                self.round(Rounding::Trunc, result, result);
                self.binary(VADDPD, result, result, self.floats(TWO_TO_52));
                self.binary_with(VSHUFPS, result, result, 0, EVEN_LANES);
            }
        }
    }

    /// What does not fit converts to the least integer. That is flipped to the greatest where `a` is too large.
    fn truncate_scratch(&mut self, result: Reg, a: Reg) {
        self.compare_floats(Condition::FGe, result, a, self.floats(TWO_TO_31));
        self.unary(VCVTTPS2DQ, SCRATCH, SCRATCH);
        self.binary(VPXOR, result, result, SCRATCH);
    }
}
