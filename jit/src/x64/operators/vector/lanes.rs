//! Operators that move lanes: within vectors, and between vectors and scalars.

use super::emitter::Emitter;
use crate::abi::registers::FLOAT_SCRATCH as SCRATCH;
use crate::operator::{Access, Condition, Lane, Sign, Type, VectorKind, VectorOp};
use crate::x64::forms;
use crate::x64::forms::vector::*;
use crate::x64::{Cc, Reg, Source};

impl Emitter<'_> {
    pub fn splat(&mut self, result: Reg, mut scalar: Source) {
        if !self.lane.is_float() && matches!(scalar, Source::Reg(_)) {
            self.zero_fill(result, scalar);
            scalar = result.into();
        }
        self.unary(self.sized([VPBROADCASTB, VPBROADCASTW, VPBROADCASTD, VPBROADCASTQ]), result, scalar);
    }

    pub fn zero_fill(&mut self, result: Reg, integer: Source) {
        self.asm.op(forms::VMOV_FROM_INT, self.lane.scalar(), result, integer);
    }

    pub fn extract(&mut self, index: u8, sign: Sign, result: Reg, a: Reg) {
        const UPPER_PAIR: u8 = 0b11_10;
        match (self.lane, index) {
            (Lane::F32 | Lane::F64, 0) => self.mov(result, a),
            (Lane::F32, _) => self.binary_with(VSHUFPS, result, a, a, index),
            (Lane::F64, _) => self.binary_with(VSHUFPS, result, a, a, UPPER_PAIR),
            (Lane::I32 | Lane::I64, 0) => self.asm.op(forms::VMOV_TO_INT, self.lane.scalar(), a, result),
            _ => self.unary_with(self.sized([VPEXTRB, VPEXTRW, VPEXTRD, VPEXTRQ]), a, result, index),
        }
        if sign == Sign::Signed {
            self.asm.load(Access { ty: Type::I32, bytes: self.lane.bytes(), sign }, result, result);
        }
    }

    pub fn replace(&mut self, index: u8, result: Reg, a: Reg, scalar: Source) {
        match (self.lane, index, scalar) {
            (Lane::F32 | Lane::F64, 0, Source::Reg(_)) => {
                self.binary_with(VPBLENDD, result, a, scalar, self.sized([0b01, 0b11]))
            }
            (Lane::F64, _, Source::Reg(_)) => self.binary(VPUNPCKLQDQ, result, a, scalar),
            (Lane::I64 | Lane::F64, _, Source::Mem(_)) => {
                self.binary([VMOVLPS, VMOVHPS][usize::from(index)], result, a, scalar)
            }
            (Lane::F32, ..) => self.binary_with(VINSERTPS, result, a, scalar, index << 4),
            _ => self.binary_with(self.sized([VPINSRB, VPINSRW, VPINSRD, VPINSRQ]), result, a, scalar, index),
        }
    }

    pub fn swizzle(&mut self, result: Reg, a: Reg, indexes: Reg) {
        self.binary(VPADDUSB, SCRATCH, indexes, VectorOp::SWIZZLE_BIAS);
        self.binary(VPSHUFB, result, a, SCRATCH);
    }

    pub fn shuffle(&mut self, result: Reg, a: Reg, b: Reg, indexes: Reg) {
        let from_b = self.temps[0];
        self.binary(VPSUBB, from_b, indexes, Lane::I8.splat(16));
        self.binary(VPSHUFB, from_b, b, from_b);
        self.swizzle(result, a, indexes);
        self.binary(VPOR, result, result, from_b);
    }

    /// Returns the test of the flags that holds when any lane is not zero, or when all are, as `kind` asks.
    pub fn test(&mut self, kind: VectorKind, a: Reg) -> Cc {
        if kind == VectorKind::AnyTrue {
            self.unary(VPTEST, a, a);
            return Cc::NotEqual;
        }
        self.zero(SCRATCH);
        self.apply(VectorKind::Compare(Condition::Eq), SCRATCH, SCRATCH, a);
        self.test(VectorKind::AnyTrue, SCRATCH).negated()
    }

    pub fn bitmask(&mut self, result: Reg, a: Reg) {
        match self.lane {
            Lane::I8 => self.unary(VPMOVMSKB, result, a),
            Lane::I16 => {
                self.binary(VPACKSSWB, SCRATCH, a, 0);
                self.unary(VPMOVMSKB, result, SCRATCH);
            }
            _ => self.unary(self.sized([VMOVMSKPS, VMOVMSKPD]), result, a),
        }
    }
}
