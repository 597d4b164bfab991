//! Vector operators. Those that are one instruction are rows of a table, and the others are sequences.
//!
//! A sequence writes its result's register only once it has read every operand for the last time. Its constants are
//! read from memory by the instructions that use them, which costs neither a register nor a slot in the pipeline.

mod convert;
mod emitter;
mod float;
mod integer;
mod lanes;
mod permutation;

use emitter::Emitter;
pub use permutation::Permutation;

use super::float::Rounding;
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::{Condition, Half, Lane, VectorKind, VectorOp, VectorWidth};
use crate::x64::forms::Form;
use crate::x64::forms::vector::*;
use crate::x64::{Assembler, Reg, Source};

/// What [`vector`] asks of its caller.
#[derive(Clone, Copy, Debug)]
pub struct VectorNeeds {
    /// How many vector registers of its own it takes, besides the scratch register.
    pub vector_temps: u8,
    /// Whether it takes a general register of its own, which comes after those.
    pub int_temp: bool,
}

/// An instruction that is all of an operator.
#[derive(Clone, Copy)]
enum Single {
    Unary(Form),
    Binary(Form),
    /// It takes the two operands the other way round.
    Reversed(Form),
}

fn single(VectorOp { kind, lane }: VectorOp) -> Option<Single> {
    use Single::*;
    use VectorKind::*;
    // The forms for consecutive lanes, from `first` on.
    let from = |first: Lane, forms: &[Form]| forms.get((lane as usize).checked_sub(first as usize)?).copied();
    let ints = |forms: &[Form]| from(Lane::I8, forms);
    let floats = |forms: &[Form]| from(Lane::F32, forms);
    Some(match kind {
        And => Binary(VPAND),
        AndNot => Reversed(VPANDN),
        Or => Binary(VPOR),
        Xor => Binary(VPXOR),
        Add => Binary(ints(&[VPADDB, VPADDW, VPADDD, VPADDQ, VADDPS, VADDPD])?),
        Sub => Binary(ints(&[VPSUBB, VPSUBW, VPSUBD, VPSUBQ, VSUBPS, VSUBPD])?),
        Mul => Binary(floats(&[VMULPS, VMULPD]).or(from(Lane::I16, &[VPMULLW, VPMULLD]))?),
        Abs => Unary(ints(&[VPABSB, VPABSW, VPABSD])?),
        Compare(Condition::Eq) => Binary(ints(&[VPCMPEQB, VPCMPEQW, VPCMPEQD, VPCMPEQQ])?),
        Compare(Condition::Gt(Signed)) => Binary(ints(&[VPCMPGTB, VPCMPGTW, VPCMPGTD, VPCMPGTQ])?),
        Compare(Condition::Lt(Signed)) => Reversed(form_of(Compare(Condition::Gt(Signed)), lane)),
        AddSat(Signed) => Binary(ints(&[VPADDSB, VPADDSW])?),
        AddSat(Unsigned) => Binary(ints(&[VPADDUSB, VPADDUSW])?),
        SubSat(Signed) => Binary(ints(&[VPSUBSB, VPSUBSW])?),
        SubSat(Unsigned) => Binary(ints(&[VPSUBUSB, VPSUBUSW])?),
        Min(Signed) => Binary(ints(&[VPMINSB, VPMINSW, VPMINSD])?),
        Min(Unsigned) => Binary(ints(&[VPMINUB, VPMINUW, VPMINUD])?),
        Max(Signed) => Binary(ints(&[VPMAXSB, VPMAXSW, VPMAXSD])?),
        Max(Unsigned) => Binary(ints(&[VPMAXUB, VPMAXUW, VPMAXUD])?),
        Average => Binary(ints(&[VPAVGB, VPAVGW])?),
        MulLow => Binary(VPMULUDQ),
        RelaxedFractionMul => Binary(VPMULHRSW),
        ShlByVector => Binary(from(Lane::I16, &[VPSLLW, VPSLLD, VPSLLQ])?),
        ShrByVector(Signed) => Binary(from(Lane::I16, &[VPSRAW, VPSRAD])?),
        ShrByVector(Unsigned) => Binary(from(Lane::I16, &[VPSRLW, VPSRLD, VPSRLQ])?),
        Div => Binary(floats(&[VDIVPS, VDIVPD])?),
        Sqrt => Unary(floats(&[VSQRTPS, VSQRTPD])?),
        RelaxedMin => Binary(floats(&[VMINPS, VMINPD])?),
        RelaxedMax => Binary(floats(&[VMAXPS, VMAXPD])?),
        PseudoMin => Reversed(form_of(RelaxedMin, lane)),
        PseudoMax => Reversed(form_of(RelaxedMax, lane)),
        Narrow(Signed) => Binary(ints(&[VPACKSSWB, VPACKSSDW])?),
        Narrow(Unsigned) => Binary(ints(&[VPACKUSWB, VPACKUSDW])?),
        Extend(Half::Low, Signed) => Unary(from(Lane::I16, &[VPMOVSXBW, VPMOVSXWD, VPMOVSXDQ])?),
        Extend(Half::Low, Unsigned) => Unary(from(Lane::I16, &[VPMOVZXBW, VPMOVZXWD, VPMOVZXDQ])?),
        ExtendTwice => Unary(from(Lane::I32, &[VPMOVSXBD, VPMOVSXWQ])?),
        Dot if lane == Lane::I16 => Reversed(VPMADDUBSW),
        Dot => Binary(VPMADDWD),
        Convert(Signed) => Unary(floats(&[VCVTDQ2PS, VCVTDQ2PD])?),
        RelaxedTruncate => Unary(floats(&[VCVTTPS2DQ, VCVTTPD2DQ])?),
        Resize => Unary(floats(&[VCVTPD2PS, VCVTPS2PD])?),
        RelaxedSwizzle => Binary(VPSHUFB),
        _ => return None,
    })
}

/// The instruction of an operator that is known to be just one.
fn form_of(kind: VectorKind, lane: Lane) -> Form {
    let (Single::Unary(form) | Single::Binary(form) | Single::Reversed(form)) =
        single(kind.on(lane)).expect("the operator is one instruction");
    form
}

/// The needs of [`vector`].
pub fn vector_needs(op: VectorOp) -> VectorNeeds {
    use VectorKind::*;
    let vector_temps = match (op.kind, op.lane) {
        (Shl | Shr(_), Lane::I8) | (Shr(Signed) | Mul, Lane::I64) | (Saturate(Unsigned), Lane::F32) => 1,
        (Popcnt | FMin | FMax | Shuffle, _) => 1,
        _ => 0,
    };
    VectorNeeds { vector_temps, int_temp: matches!(op.kind, Shl | Shr(_)) }
}

/// How many low bytes [`vector`] reads of the operand at `position`, if that may be in memory.
///
/// It reads them once, and they need not be aligned. Only one operand may be in memory at a time.
pub fn vector_bytes_in_memory(op: VectorOp, width: VectorWidth, position: usize) -> Option<u8> {
    use VectorKind::*;
    let whole = width as u8;
    let (allowed, bytes): (&[usize], u8) = match (op.kind, op.lane) {
        (Splat | ZeroFill, lane) => (&[0], lane.bytes()),
        (Replace(_), lane) => (&[1], lane.bytes()),
        (Extend(Half::Low, _), _) | (Convert(Signed) | Resize, Lane::F64) => (&[0], whole / 2),
        (ExtendTwice, _) => (&[0], whole / 4),
        (ShlByVector | ShrByVector(_), _) => (&[1], 16),
        (Ceil | Floor | Trunc | Nearest | Blend, _) => (&[0], whole),
        (Bitselect, _) => (&[0, 1], whole),
        (MulAdd | NegMulAdd, _) => (&[1, 2], whole),
        (DotAdd, _) => (&[0, 2], whole),
        (Compare(Condition::Ge(_)), Lane::I64) | (Compare(Condition::Lt(Signed)), _) => (&[0], whole),
        (Compare(_) | FractionMul, _) => (&[1], whole),
        _ if matches!(single(op)?, Single::Binary(_)) => (&[1], whole),
        _ => (&[0], whole),
    };
    allowed.contains(&position).then_some(bytes)
}

/// `result = op(operands)`. The result may share a register with any operand, but a temp with neither.
///
/// The count of a shift may be an immediate, and then there is no need for temps. Operators that move data between
/// lanes are for 128 bits only.
pub fn vector(asm: &mut Assembler, op: VectorOp, width: VectorWidth, result: Reg, operands: &[Source], temps: &[Reg]) {
    use VectorKind::*;
    let mut e = Emitter { asm, width, lane: op.lane, temps };
    let [a, b, c] = [0, 1, 2].map(|position| operands[position.min(operands.len() - 1)]);
    match single(op) {
        Some(Single::Unary(form)) => return e.unary(form, result, a),
        Some(Single::Binary(form)) => return e.binary(form, result, a.reg(), b),
        Some(Single::Reversed(form)) => return e.binary(form, result, b.reg(), a),
        None => {}
    }
    match op.kind {
        Not => e.not(result, a.reg()),
        Bitselect => e.bitselect(result, a, b, c.reg()),
        Blend => e.blend(result, a, b.reg(), c.reg()),
        Abs | Neg if op.lane.is_float() => e.change_sign(op.kind, result, a.reg()),
        Compare(condition) if op.lane.is_float() => e.compare_floats(condition, result, a.reg(), b),

        Neg => e.negate(result, a),
        Abs => e.abs_64(result, a.reg()),
        Mul => e.multiply_64(result, a.reg(), b.reg()),
        Compare(condition) => e.compare_integers(condition, result, a, b),
        Popcnt => e.count_ones(result, a.reg()),
        FractionMul => e.multiply_fractions(result, a.reg(), b),
        Shl | Shr(_) => e.shift(op.kind, result, a.reg(), b),

        Ceil => e.round(Rounding::Ceil, result, a),
        Floor => e.round(Rounding::Floor, result, a),
        Trunc => e.round(Rounding::Trunc, result, a),
        Nearest => e.round(Rounding::Nearest, result, a),
        FMin | FMax => e.min_or_max(op.kind, result, a.reg(), b.reg()),
        MulAdd | NegMulAdd => e.multiply_add(op.kind, result, a.reg(), b, c),

        Extend(half, sign) => e.extend(half, sign, result, a.reg()),
        ExtendMul(half, sign) => e.extend_multiply(half, sign, result, a.reg(), b.reg()),
        AddPairs(sign) => e.add_pairs(sign, result, a.reg()),
        DotAdd => e.dot_add(result, a, b.reg(), c),
        Convert(_) => e.convert_unsigned(result, a.reg()),
        Saturate(sign) => e.saturate(sign, result, a.reg()),

        Splat => e.splat(result, a),
        ZeroFill => e.zero_fill(result, a),
        Extract(index, sign) => e.extract(index, sign, result, a.reg()),
        Replace(index) => e.replace(index, result, a.reg(), b),
        Swizzle => e.swizzle(result, a.reg(), b.reg()),
        Shuffle => e.shuffle(result, a.reg(), b.reg(), c.reg()),
        AnyTrue | AllTrue => {
            let cc = e.test(op.kind, a.reg());
            super::set_if(asm, cc, result);
        }
        Bitmask => e.bitmask(result, a.reg()),
        _ => unreachable!("there is no {op}"),
    }
}
