//! The machine code of each operator, written once for the interpreter's handlers and the optimizer's output.
//!
//! An emitter states its [`Needs`]. Whoever calls it places the operands accordingly: the handler generator in fixed
//! registers, the allocator wherever is cheapest. Unless its needs say otherwise, the result may share a register
//! with any operand.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod vector;

pub use bits::{LowestBit, low_bits, lowest_bit};
pub use compare::{add_if, blend, bound, compare, integer_cc, select, set_if};
pub use integer::{alu_for, leaves_flags_of_result};
pub use vector::{Permutation, VectorNeeds, vector, vector_bytes_in_memory, vector_needs};

use super::{Assembler, Reg, RegSet, Source};
use crate::operator::{BinaryOp, Type, Unary, UnaryOp};

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Reg,
    /// In memory, exactly the bytes of its type are read, once and before anything else that may trap.
    RegOrMem,
    Fixed(Reg),
}

/// What an emitter asks of its caller.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub left: Placement,
    pub right: Placement,
    /// The right operand is read after the result is first written, so the two may not share a register.
    pub right_outlives_result: bool,
    pub result: Option<Reg>,
    /// Registers that are overwritten besides the result's.
    pub clobbers: RegSet,
    /// Whether it takes a general register of its own.
    pub temp: bool,
}

impl Needs {
    const PLAIN: Needs = Needs {
        left: Placement::Reg,
        right: Placement::RegOrMem,
        right_outlives_result: false,
        result: None,
        clobbers: RegSet::EMPTY,
        temp: false,
    };
}

/// Whether `op` takes an immediate as its right operand.
pub fn takes_immediate(op: BinaryOp, ty: Type) -> bool {
    !ty.is_float() && !matches!(op, BinaryOp::MulHigh(_) | BinaryOp::Div(_) | BinaryOp::Rem(_))
}

/// The needs of [`binary`], unless its right operand is an immediate: then it needs only its left in a register.
pub fn binary_needs(op: BinaryOp) -> Needs {
    use BinaryOp::*;
    let wide = |result| Needs {
        left: Placement::Fixed(Reg::RAX),
        right_outlives_result: true,
        result: Some(result),
        clobbers: RegSet::of(&[Reg::RAX, Reg::RDX]),
        ..Needs::PLAIN
    };
    match op {
        Add | Mul | And | Or | Xor | FAdd | FSub | FMul | FDiv => Needs::PLAIN,
        Sub => Needs { right_outlives_result: true, ..Needs::PLAIN },
        Shl | Shr(_) | FMin | FMax | Copysign => Needs { right: Placement::Reg, ..Needs::PLAIN },
        Rotl | Rotr => Needs { right: Placement::Fixed(Reg::RCX), right_outlives_result: true, ..Needs::PLAIN },
        MulHigh(_) => wide(Reg::RDX),
        Div(_) => Needs { right: Placement::Reg, ..wide(Reg::RAX) },
        Rem(_) => Needs { right: Placement::Reg, ..wide(Reg::RDX) },
    }
}

/// `result = left op right`.
pub fn binary(asm: &mut Assembler, op: BinaryOp, ty: Type, result: Reg, left: Reg, right: Source) {
    if ty.is_float() {
        float::binary(asm, op, ty, result, left, right);
    } else {
        integer::binary(asm, op, ty, result, left, right);
    }
}

/// The needs of [`unary`], whose operand is the left one.
pub fn unary_needs(unary: Unary) -> Needs {
    use UnaryOp::*;
    let left = match unary.op {
        Clz | Ctz | Popcnt => Placement::RegOrMem,
        _ => Placement::Reg,
    };
    Needs { left, temp: convert::needs_temp(unary) || (unary.op == Abs && !unary.to.is_float()), ..Needs::PLAIN }
}

/// `result = op operand`.
pub fn unary(asm: &mut Assembler, unary: Unary, result: Reg, operand: Source, temp: Option<Reg>) {
    match (unary.from.is_float(), unary.to.is_float()) {
        (false, false) => integer::unary(asm, unary, result, operand, temp),
        (true, true) => float::unary(asm, unary, result, operand.reg()),
        _ => convert::between_classes(asm, unary, result, operand.reg(), temp),
    }
}
