//! A shorthand for vector instructions of one width.

use crate::operator::{Lane, Type, VectorKind, VectorWidth};
use crate::x64::forms::vector::VPXOR;
use crate::x64::forms::{self, Form};
use crate::x64::{Assembler, Reg, Source};

/// Writes the instructions of one operator.
pub(super) struct Emitter<'a> {
    pub asm: &'a mut Assembler,
    pub width: VectorWidth,
    pub lane: Lane,
    pub temps: &'a [Reg],
}

/// The last operand of an instruction: a register, memory, or the bits of a constant.
pub(super) trait Operand {
    fn source(self, emitter: &mut Emitter<'_>) -> Source;
}

impl Operand for Source {
    fn source(self, _: &mut Emitter<'_>) -> Source {
        self
    }
}

impl Operand for Reg {
    fn source(self, _: &mut Emitter<'_>) -> Source {
        self.into()
    }
}

impl Operand for u128 {
    fn source(self, emitter: &mut Emitter<'_>) -> Source {
        emitter.asm.vector_constant(self, emitter.width).into()
    }
}

impl Emitter<'_> {
    pub fn unary(&mut self, form: Form, to: Reg, a: impl Operand) {
        let a = a.source(self);
        self.asm.op(form, Type::Vector(self.width), to, a);
    }

    pub fn binary(&mut self, form: Form, to: Reg, a: Reg, b: impl Operand) {
        let b = b.source(self);
        self.asm.op3(form, Type::Vector(self.width), to, a, b);
    }

    pub fn unary_with(&mut self, form: Form, to: Reg, a: impl Operand, immediate: u8) {
        self.unary(form, to, a);
        self.asm.imm8(immediate);
    }

    pub fn binary_with(&mut self, form: Form, to: Reg, a: Reg, b: impl Operand, immediate: u8) {
        self.binary(form, to, a, b);
        self.asm.imm8(immediate);
    }

    pub fn shift_by(&mut self, form: Form, to: Reg, a: Reg, count: u8) {
        self.asm.op_into_extra(form, Type::Vector(self.width), to, a);
        self.asm.imm8(count);
    }

    /// A binary operator that is one instruction, on the same lanes.
    pub fn apply(&mut self, kind: VectorKind, to: Reg, a: Reg, b: impl Operand) {
        self.binary(super::form_of(kind, self.lane), to, a, b);
    }

    pub fn mov(&mut self, to: Reg, from: impl Operand) {
        match from.source(self) {
            Source::Reg(from) if from == to => {}
            Source::Reg(from) => self.unary(forms::VMOVAPS, to, from),
            from => self.unary(forms::VLOAD_VECTOR, to, from),
        }
    }

    pub fn zero(&mut self, to: Reg) {
        self.binary(VPXOR, to, to, to);
    }

    /// The one of `choices` that is for lanes of this size, the last being for 8 bytes.
    pub fn sized<T: Copy, const N: usize>(&self, choices: [T; N]) -> T {
        choices[N + self.lane.bytes().ilog2() as usize - 4]
    }

    /// The constant that has `value` in each float lane.
    pub fn floats(&self, value: f64) -> u128 {
        self.lane.splat(self.lane.scalar().float_bits(value))
    }
}
