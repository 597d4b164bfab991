//! The table from WebAssembly's vector operators, relaxed ones included, to [`VectorInstr`].

use smallvec::SmallVec;
use wasmparser::{MemArg, Operator};

use crate::operator::Half::{High, Low};
use crate::operator::Lane::{F32, F64, I8, I16, I32, I64};
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::VectorKind::*;
use crate::operator::{Access, Condition as C, Lane, Sign, Type, VectorOp};

/// A vector instruction, in terms of plain loads and stores and pure operators.
#[derive(Clone, Debug)]
pub enum VectorInstr {
    Const(u128),
    Op(VectorOp),
    /// [`VectorOp::SHUFFLE`], with this as its last operand.
    Shuffle(u128),
    /// A load of a vector or a scalar, to which unary operators are then applied.
    Load {
        memarg: MemArg,
        access: Access,
        then: SmallVec<VectorOp, 2>,
    },
    Store {
        memarg: MemArg,
    },
    /// A load of a scalar, which `replace` puts into a vector.
    LoadLane {
        memarg: MemArg,
        access: Access,
        replace: VectorOp,
    },
    /// A store of the scalar that `extract` takes from a vector.
    StoreLane {
        memarg: MemArg,
        access: Access,
        extract: VectorOp,
    },
}

fn access_to(lane: Lane) -> Access {
    Access { ty: lane.scalar(), bytes: lane.bytes(), sign: Unsigned }
}

fn load_scalar(memarg: MemArg, then: &[VectorOp]) -> VectorInstr {
    VectorInstr::Load { memarg, access: access_to(then[0].lane), then: then.into() }
}

fn load_extended(memarg: MemArg, lane: Lane, sign: Sign) -> VectorInstr {
    load_scalar(memarg, &[ZeroFill.on(I64), Extend(Low, sign).on(lane)])
}

fn load_lane(memarg: MemArg, lane: Lane, index: u8) -> VectorInstr {
    VectorInstr::LoadLane { memarg, access: access_to(lane), replace: Replace(index).on(lane) }
}

fn store_lane(memarg: MemArg, lane: Lane, index: u8) -> VectorInstr {
    VectorInstr::StoreLane { memarg, access: access_to(lane), extract: Extract(index, Unsigned).on(lane) }
}

/// The instruction for `operator`, if it is one on vectors.
pub fn vector_instr(operator: &Operator<'_>) -> Option<VectorInstr> {
    use Operator::*;
    Some(match *operator {
        V128Const { value } => VectorInstr::Const(u128::from_le_bytes(*value.bytes())),
        I8x16Shuffle { lanes } => VectorInstr::Shuffle(u128::from_le_bytes(lanes)),
        V128Load { memarg } => VectorInstr::Load { memarg, access: Access::whole(Type::V128), then: SmallVec::new() },
        V128Store { memarg } => VectorInstr::Store { memarg },
        V128Load8x8S { memarg } => load_extended(memarg, I16, Signed),
        V128Load8x8U { memarg } => load_extended(memarg, I16, Unsigned),
        V128Load16x4S { memarg } => load_extended(memarg, I32, Signed),
        V128Load16x4U { memarg } => load_extended(memarg, I32, Unsigned),
        V128Load32x2S { memarg } => load_extended(memarg, I64, Signed),
        V128Load32x2U { memarg } => load_extended(memarg, I64, Unsigned),
        V128Load8Splat { memarg } => load_scalar(memarg, &[Splat.on(I8)]),
        V128Load16Splat { memarg } => load_scalar(memarg, &[Splat.on(I16)]),
        V128Load32Splat { memarg } => load_scalar(memarg, &[Splat.on(I32)]),
        V128Load64Splat { memarg } => load_scalar(memarg, &[Splat.on(I64)]),
        V128Load32Zero { memarg } => load_scalar(memarg, &[ZeroFill.on(I32)]),
        V128Load64Zero { memarg } => load_scalar(memarg, &[ZeroFill.on(I64)]),
        V128Load8Lane { memarg, lane } => load_lane(memarg, I8, lane),
        V128Load16Lane { memarg, lane } => load_lane(memarg, I16, lane),
        V128Load32Lane { memarg, lane } => load_lane(memarg, I32, lane),
        V128Load64Lane { memarg, lane } => load_lane(memarg, I64, lane),
        V128Store8Lane { memarg, lane } => store_lane(memarg, I8, lane),
        V128Store16Lane { memarg, lane } => store_lane(memarg, I16, lane),
        V128Store32Lane { memarg, lane } => store_lane(memarg, I32, lane),
        V128Store64Lane { memarg, lane } => store_lane(memarg, I64, lane),
        _ => VectorInstr::Op(pure_op(operator)?),
    })
}

/// Each row is a kind, and the operator that is that kind on each of some lanes. `index` names a lane's number.
macro_rules! by_lane {
    ($operator:expr, $index:ident; $($kind:expr => $($lane:ident: $name:ident $({ $field:ident })?),+;)*) => {
        match *$operator {
            $($(Operator::$name $({ $field: $index })? => Some($kind.on($lane)),)+)*
            _ => None,
        }
    };
}

fn pure_op(operator: &Operator<'_>) -> Option<VectorOp> {
    by_lane! { operator, index;
        Not => I8: V128Not;
        And => I8: V128And;
        AndNot => I8: V128AndNot;
        Or => I8: V128Or;
        Xor => I8: V128Xor;
        Bitselect => I8: V128Bitselect;
        // Pairs of bytes may be chosen one by one, as there is no instruction for the pair.
        Blend => I8: I8x16RelaxedLaneselect, I8: I16x8RelaxedLaneselect;
        Blend => I32: I32x4RelaxedLaneselect, I64: I64x2RelaxedLaneselect;

        Add => I8: I8x16Add, I16: I16x8Add, I32: I32x4Add, I64: I64x2Add, F32: F32x4Add, F64: F64x2Add;
        Sub => I8: I8x16Sub, I16: I16x8Sub, I32: I32x4Sub, I64: I64x2Sub, F32: F32x4Sub, F64: F64x2Sub;
        Neg => I8: I8x16Neg, I16: I16x8Neg, I32: I32x4Neg, I64: I64x2Neg, F32: F32x4Neg, F64: F64x2Neg;
        Abs => I8: I8x16Abs, I16: I16x8Abs, I32: I32x4Abs, I64: I64x2Abs, F32: F32x4Abs, F64: F64x2Abs;
        Mul => I16: I16x8Mul, I32: I32x4Mul, I64: I64x2Mul, F32: F32x4Mul, F64: F64x2Mul;

        Compare(C::Eq) => I8: I8x16Eq, I16: I16x8Eq, I32: I32x4Eq, I64: I64x2Eq;
        Compare(C::Ne) => I8: I8x16Ne, I16: I16x8Ne, I32: I32x4Ne, I64: I64x2Ne;
        Compare(C::Lt(Signed)) => I8: I8x16LtS, I16: I16x8LtS, I32: I32x4LtS, I64: I64x2LtS;
        Compare(C::Le(Signed)) => I8: I8x16LeS, I16: I16x8LeS, I32: I32x4LeS, I64: I64x2LeS;
        Compare(C::Gt(Signed)) => I8: I8x16GtS, I16: I16x8GtS, I32: I32x4GtS, I64: I64x2GtS;
        Compare(C::Ge(Signed)) => I8: I8x16GeS, I16: I16x8GeS, I32: I32x4GeS, I64: I64x2GeS;
        Compare(C::Lt(Unsigned)) => I8: I8x16LtU, I16: I16x8LtU, I32: I32x4LtU;
        Compare(C::Le(Unsigned)) => I8: I8x16LeU, I16: I16x8LeU, I32: I32x4LeU;
        Compare(C::Gt(Unsigned)) => I8: I8x16GtU, I16: I16x8GtU, I32: I32x4GtU;
        Compare(C::Ge(Unsigned)) => I8: I8x16GeU, I16: I16x8GeU, I32: I32x4GeU;
        Compare(C::FEq) => F32: F32x4Eq, F64: F64x2Eq;
        Compare(C::FNe) => F32: F32x4Ne, F64: F64x2Ne;
        Compare(C::FLt) => F32: F32x4Lt, F64: F64x2Lt;
        Compare(C::FLe) => F32: F32x4Le, F64: F64x2Le;
        Compare(C::FGt) => F32: F32x4Gt, F64: F64x2Gt;
        Compare(C::FGe) => F32: F32x4Ge, F64: F64x2Ge;

        AddSat(Signed) => I8: I8x16AddSatS, I16: I16x8AddSatS;
        AddSat(Unsigned) => I8: I8x16AddSatU, I16: I16x8AddSatU;
        SubSat(Signed) => I8: I8x16SubSatS, I16: I16x8SubSatS;
        SubSat(Unsigned) => I8: I8x16SubSatU, I16: I16x8SubSatU;
        Min(Signed) => I8: I8x16MinS, I16: I16x8MinS, I32: I32x4MinS;
        Min(Unsigned) => I8: I8x16MinU, I16: I16x8MinU, I32: I32x4MinU;
        Max(Signed) => I8: I8x16MaxS, I16: I16x8MaxS, I32: I32x4MaxS;
        Max(Unsigned) => I8: I8x16MaxU, I16: I16x8MaxU, I32: I32x4MaxU;
        Average => I8: I8x16AvgrU, I16: I16x8AvgrU;
        Popcnt => I8: I8x16Popcnt;
        FractionMul => I16: I16x8Q15MulrSatS;
        RelaxedFractionMul => I16: I16x8RelaxedQ15mulrS;
        Shl => I8: I8x16Shl, I16: I16x8Shl, I32: I32x4Shl, I64: I64x2Shl;
        Shr(Signed) => I8: I8x16ShrS, I16: I16x8ShrS, I32: I32x4ShrS, I64: I64x2ShrS;
        Shr(Unsigned) => I8: I8x16ShrU, I16: I16x8ShrU, I32: I32x4ShrU, I64: I64x2ShrU;

        Div => F32: F32x4Div, F64: F64x2Div;
        Sqrt => F32: F32x4Sqrt, F64: F64x2Sqrt;
        Ceil => F32: F32x4Ceil, F64: F64x2Ceil;
        Floor => F32: F32x4Floor, F64: F64x2Floor;
        Trunc => F32: F32x4Trunc, F64: F64x2Trunc;
        Nearest => F32: F32x4Nearest, F64: F64x2Nearest;
        FMin => F32: F32x4Min, F64: F64x2Min;
        FMax => F32: F32x4Max, F64: F64x2Max;
        PseudoMin => F32: F32x4PMin, F64: F64x2PMin;
        PseudoMax => F32: F32x4PMax, F64: F64x2PMax;
        RelaxedMin => F32: F32x4RelaxedMin, F64: F64x2RelaxedMin;
        RelaxedMax => F32: F32x4RelaxedMax, F64: F64x2RelaxedMax;
        MulAdd => F32: F32x4RelaxedMadd, F64: F64x2RelaxedMadd;
        NegMulAdd => F32: F32x4RelaxedNmadd, F64: F64x2RelaxedNmadd;

        Narrow(Signed) => I8: I8x16NarrowI16x8S, I16: I16x8NarrowI32x4S;
        Narrow(Unsigned) => I8: I8x16NarrowI16x8U, I16: I16x8NarrowI32x4U;
        Extend(Low, Signed) => I16: I16x8ExtendLowI8x16S, I32: I32x4ExtendLowI16x8S, I64: I64x2ExtendLowI32x4S;
        Extend(Low, Unsigned) => I16: I16x8ExtendLowI8x16U, I32: I32x4ExtendLowI16x8U, I64: I64x2ExtendLowI32x4U;
        Extend(High, Signed) => I16: I16x8ExtendHighI8x16S, I32: I32x4ExtendHighI16x8S, I64: I64x2ExtendHighI32x4S;
        Extend(High, Unsigned) => I16: I16x8ExtendHighI8x16U, I32: I32x4ExtendHighI16x8U, I64: I64x2ExtendHighI32x4U;
        ExtendMul(Low, Signed) => I16: I16x8ExtMulLowI8x16S, I32: I32x4ExtMulLowI16x8S, I64: I64x2ExtMulLowI32x4S;
        ExtendMul(Low, Unsigned) => I16: I16x8ExtMulLowI8x16U, I32: I32x4ExtMulLowI16x8U, I64: I64x2ExtMulLowI32x4U;
        ExtendMul(High, Signed) => I16: I16x8ExtMulHighI8x16S, I32: I32x4ExtMulHighI16x8S, I64: I64x2ExtMulHighI32x4S;
        ExtendMul(High, Unsigned) => I16: I16x8ExtMulHighI8x16U, I32: I32x4ExtMulHighI16x8U, I64: I64x2ExtMulHighI32x4U;
        AddPairs(Signed) => I16: I16x8ExtAddPairwiseI8x16S, I32: I32x4ExtAddPairwiseI16x8S;
        AddPairs(Unsigned) => I16: I16x8ExtAddPairwiseI8x16U, I32: I32x4ExtAddPairwiseI16x8U;
        Dot => I16: I16x8RelaxedDotI8x16I7x16S, I32: I32x4DotI16x8S;
        DotAdd => I32: I32x4RelaxedDotI8x16I7x16AddS;
        Convert(Signed) => F32: F32x4ConvertI32x4S, F64: F64x2ConvertLowI32x4S;
        Convert(Unsigned) => F32: F32x4ConvertI32x4U, F64: F64x2ConvertLowI32x4U;
        Saturate(Signed) => F32: I32x4TruncSatF32x4S, F64: I32x4TruncSatF64x2SZero;
        Saturate(Unsigned) => F32: I32x4TruncSatF32x4U, F64: I32x4TruncSatF64x2UZero;
        Saturate(Unsigned) => F32: I32x4RelaxedTruncF32x4U, F64: I32x4RelaxedTruncF64x2UZero;
        RelaxedTruncate => F32: I32x4RelaxedTruncF32x4S, F64: I32x4RelaxedTruncF64x2SZero;
        Resize => F32: F32x4DemoteF64x2Zero, F64: F64x2PromoteLowF32x4;

        Splat => I8: I8x16Splat, I16: I16x8Splat, I32: I32x4Splat, I64: I64x2Splat, F32: F32x4Splat, F64: F64x2Splat;
        Extract(index, Signed) => I8: I8x16ExtractLaneS { lane }, I16: I16x8ExtractLaneS { lane };
        Extract(index, Unsigned) => I8: I8x16ExtractLaneU { lane }, I16: I16x8ExtractLaneU { lane };
        Extract(index, Unsigned) => I32: I32x4ExtractLane { lane }, I64: I64x2ExtractLane { lane };
        Extract(index, Unsigned) => F32: F32x4ExtractLane { lane }, F64: F64x2ExtractLane { lane };
        Replace(index) => I8: I8x16ReplaceLane { lane }, I16: I16x8ReplaceLane { lane };
        Replace(index) => I32: I32x4ReplaceLane { lane }, I64: I64x2ReplaceLane { lane };
        Replace(index) => F32: F32x4ReplaceLane { lane }, F64: F64x2ReplaceLane { lane };
        Swizzle => I8: I8x16Swizzle;
        RelaxedSwizzle => I8: I8x16RelaxedSwizzle;

        AnyTrue => I8: V128AnyTrue;
        AllTrue => I8: I8x16AllTrue, I16: I16x8AllTrue, I32: I32x4AllTrue, I64: I64x2AllTrue;
        Bitmask => I8: I8x16Bitmask, I16: I16x8Bitmask, I32: I32x4Bitmask, I64: I64x2Bitmask;
    }
}
