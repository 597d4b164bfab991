//! The table from WebAssembly's numeric and memory operators to [`Instr`].

use wasmparser::{MemArg, MemArgTarget, Operator};

use super::{Instr, MemoryOperand};
use crate::abi::MAX_MEMORY64_SIZE;
use crate::operator::Sign::{Signed, Unsigned};
use crate::operator::Type::{F32, F64, I32, I64};
use crate::operator::{Access, BinaryOp as B, Condition as C, Sign, Type, Unary, UnaryOp as U};

fn unary(op: U, from: Type, to: Type) -> Instr {
    Instr::Unary(Unary { op, from, to })
}

impl MemoryOperand {
    /// No memory is large enough for an offset to differ from any greater one.
    pub(super) fn new(access: Access, memarg: MemArg) -> MemoryOperand {
        let MemArgTarget::Memory(memory) = memarg.target else { unreachable!("validation refuses {memarg:?}") };
        MemoryOperand { access, memory: memory as u8, offset: memarg.offset.min(MAX_MEMORY64_SIZE) }
    }
}

fn load(ty: Type, bytes: u8, sign: Sign, memarg: MemArg) -> Instr {
    Instr::Load(MemoryOperand::new(Access { ty, bytes, sign }, memarg))
}

fn store(ty: Type, bytes: u8, memarg: MemArg) -> Instr {
    Instr::Store(MemoryOperand::new(Access { ty, bytes, sign: Unsigned }, memarg))
}

/// The instruction for `operator`, if it is numeric, a load or a store.
#[inline]
pub fn numeric_instr(operator: &Operator<'_>) -> Option<Instr> {
    use Instr::{Binary, Compare, Const};
    use Operator::*;
    Some(match *operator {
        I32Const { value } => Const(I32, u64::from(value as u32)),
        I64Const { value } => Const(I64, value as u64),
        F32Const { value } => Const(F32, u64::from(value.bits())),
        F64Const { value } => Const(F64, value.bits()),

        I32Load { memarg } => load(I32, 4, Unsigned, memarg),
        I64Load { memarg } => load(I64, 8, Unsigned, memarg),
        F32Load { memarg } => load(F32, 4, Unsigned, memarg),
        F64Load { memarg } => load(F64, 8, Unsigned, memarg),
        I32Load8S { memarg } => load(I32, 1, Signed, memarg),
        I32Load8U { memarg } => load(I32, 1, Unsigned, memarg),
        I32Load16S { memarg } => load(I32, 2, Signed, memarg),
        I32Load16U { memarg } => load(I32, 2, Unsigned, memarg),
        I64Load8S { memarg } => load(I64, 1, Signed, memarg),
        I64Load8U { memarg } => load(I64, 1, Unsigned, memarg),
        I64Load16S { memarg } => load(I64, 2, Signed, memarg),
        I64Load16U { memarg } => load(I64, 2, Unsigned, memarg),
        I64Load32S { memarg } => load(I64, 4, Signed, memarg),
        I64Load32U { memarg } => load(I64, 4, Unsigned, memarg),
        I32Store { memarg } => store(I32, 4, memarg),
        I64Store { memarg } => store(I64, 8, memarg),
        F32Store { memarg } => store(F32, 4, memarg),
        F64Store { memarg } => store(F64, 8, memarg),
        I32Store8 { memarg } => store(I32, 1, memarg),
        I32Store16 { memarg } => store(I32, 2, memarg),
        I64Store8 { memarg } => store(I64, 1, memarg),
        I64Store16 { memarg } => store(I64, 2, memarg),
        I64Store32 { memarg } => store(I64, 4, memarg),

        I32Eq => Compare(C::Eq, I32),
        I32Ne => Compare(C::Ne, I32),
        I32LtS => Compare(C::Lt(Signed), I32),
        I32LtU => Compare(C::Lt(Unsigned), I32),
        I32LeS => Compare(C::Le(Signed), I32),
        I32LeU => Compare(C::Le(Unsigned), I32),
        I32GtS => Compare(C::Gt(Signed), I32),
        I32GtU => Compare(C::Gt(Unsigned), I32),
        I32GeS => Compare(C::Ge(Signed), I32),
        I32GeU => Compare(C::Ge(Unsigned), I32),
        I32Add => Binary(B::Add, I32),
        I32Sub => Binary(B::Sub, I32),
        I32Mul => Binary(B::Mul, I32),
        I32And => Binary(B::And, I32),
        I32Or => Binary(B::Or, I32),
        I32Xor => Binary(B::Xor, I32),
        I32Shl => Binary(B::Shl, I32),
        I32Rotl => Binary(B::Rotl, I32),
        I32Rotr => Binary(B::Rotr, I32),
        I32DivS => Binary(B::Div(Signed), I32),
        I32DivU => Binary(B::Div(Unsigned), I32),
        I32RemS => Binary(B::Rem(Signed), I32),
        I32RemU => Binary(B::Rem(Unsigned), I32),
        I32ShrS => Binary(B::Shr(Signed), I32),
        I32ShrU => Binary(B::Shr(Unsigned), I32),
        I32Clz => unary(U::Clz, I32, I32),
        I32Ctz => unary(U::Ctz, I32, I32),
        I32Popcnt => unary(U::Popcnt, I32, I32),
        I32Extend8S => unary(U::SignExtend(8), I32, I32),
        I32Extend16S => unary(U::SignExtend(16), I32, I32),

        I64Eq => Compare(C::Eq, I64),
        I64Ne => Compare(C::Ne, I64),
        I64LtS => Compare(C::Lt(Signed), I64),
        I64LtU => Compare(C::Lt(Unsigned), I64),
        I64LeS => Compare(C::Le(Signed), I64),
        I64LeU => Compare(C::Le(Unsigned), I64),
        I64GtS => Compare(C::Gt(Signed), I64),
        I64GtU => Compare(C::Gt(Unsigned), I64),
        I64GeS => Compare(C::Ge(Signed), I64),
        I64GeU => Compare(C::Ge(Unsigned), I64),
        I64Add => Binary(B::Add, I64),
        I64Sub => Binary(B::Sub, I64),
        I64Mul => Binary(B::Mul, I64),
        I64And => Binary(B::And, I64),
        I64Or => Binary(B::Or, I64),
        I64Xor => Binary(B::Xor, I64),
        I64Shl => Binary(B::Shl, I64),
        I64Rotl => Binary(B::Rotl, I64),
        I64Rotr => Binary(B::Rotr, I64),
        I64DivS => Binary(B::Div(Signed), I64),
        I64DivU => Binary(B::Div(Unsigned), I64),
        I64RemS => Binary(B::Rem(Signed), I64),
        I64RemU => Binary(B::Rem(Unsigned), I64),
        I64ShrS => Binary(B::Shr(Signed), I64),
        I64ShrU => Binary(B::Shr(Unsigned), I64),
        I64Clz => unary(U::Clz, I64, I64),
        I64Ctz => unary(U::Ctz, I64, I64),
        I64Popcnt => unary(U::Popcnt, I64, I64),
        I64Extend8S => unary(U::SignExtend(8), I64, I64),
        I64Extend16S => unary(U::SignExtend(16), I64, I64),
        I64Extend32S => unary(U::SignExtend(32), I64, I64),

        F32Eq => Compare(C::FEq, F32),
        F32Ne => Compare(C::FNe, F32),
        F32Lt => Compare(C::FLt, F32),
        F32Le => Compare(C::FLe, F32),
        F32Gt => Compare(C::FGt, F32),
        F32Ge => Compare(C::FGe, F32),
        F32Add => Binary(B::FAdd, F32),
        F32Sub => Binary(B::FSub, F32),
        F32Mul => Binary(B::FMul, F32),
        F32Div => Binary(B::FDiv, F32),
        F32Min => Binary(B::FMin, F32),
        F32Max => Binary(B::FMax, F32),
        F32Copysign => Binary(B::Copysign, F32),
        F32Abs => unary(U::Abs, F32, F32),
        F32Neg => unary(U::Neg, F32, F32),
        F32Ceil => unary(U::Ceil, F32, F32),
        F32Floor => unary(U::Floor, F32, F32),
        F32Trunc => unary(U::Trunc, F32, F32),
        F32Nearest => unary(U::Nearest, F32, F32),
        F32Sqrt => unary(U::Sqrt, F32, F32),

        F64Eq => Compare(C::FEq, F64),
        F64Ne => Compare(C::FNe, F64),
        F64Lt => Compare(C::FLt, F64),
        F64Le => Compare(C::FLe, F64),
        F64Gt => Compare(C::FGt, F64),
        F64Ge => Compare(C::FGe, F64),
        F64Add => Binary(B::FAdd, F64),
        F64Sub => Binary(B::FSub, F64),
        F64Mul => Binary(B::FMul, F64),
        F64Div => Binary(B::FDiv, F64),
        F64Min => Binary(B::FMin, F64),
        F64Max => Binary(B::FMax, F64),
        F64Copysign => Binary(B::Copysign, F64),
        F64Abs => unary(U::Abs, F64, F64),
        F64Neg => unary(U::Neg, F64, F64),
        F64Ceil => unary(U::Ceil, F64, F64),
        F64Floor => unary(U::Floor, F64, F64),
        F64Trunc => unary(U::Trunc, F64, F64),
        F64Nearest => unary(U::Nearest, F64, F64),
        F64Sqrt => unary(U::Sqrt, F64, F64),

        I32WrapI64 => Instr::Unary(Unary::WRAP),
        I64ExtendI32S => Instr::Unary(Unary::SIGN_EXTEND),
        I64ExtendI32U => Instr::Unary(Unary::ZERO_EXTEND),
        F32DemoteF64 => unary(U::Resize, F64, F32),
        F64PromoteF32 => unary(U::Resize, F32, F64),
        I32ReinterpretF32 => unary(U::Reinterpret, F32, I32),
        F32ReinterpretI32 => unary(U::Reinterpret, I32, F32),
        I64ReinterpretF64 => unary(U::Reinterpret, F64, I64),
        F64ReinterpretI64 => unary(U::Reinterpret, I64, F64),
        I32TruncF32S => unary(U::Truncate(Signed), F32, I32),
        I32TruncF32U => unary(U::Truncate(Unsigned), F32, I32),
        I32TruncF64S => unary(U::Truncate(Signed), F64, I32),
        I32TruncF64U => unary(U::Truncate(Unsigned), F64, I32),
        I64TruncF32S => unary(U::Truncate(Signed), F32, I64),
        I64TruncF32U => unary(U::Truncate(Unsigned), F32, I64),
        I64TruncF64S => unary(U::Truncate(Signed), F64, I64),
        I64TruncF64U => unary(U::Truncate(Unsigned), F64, I64),
        I32TruncSatF32S => unary(U::Saturate(Signed), F32, I32),
        I32TruncSatF32U => unary(U::Saturate(Unsigned), F32, I32),
        I32TruncSatF64S => unary(U::Saturate(Signed), F64, I32),
        I32TruncSatF64U => unary(U::Saturate(Unsigned), F64, I32),
        I64TruncSatF32S => unary(U::Saturate(Signed), F32, I64),
        I64TruncSatF32U => unary(U::Saturate(Unsigned), F32, I64),
        I64TruncSatF64S => unary(U::Saturate(Signed), F64, I64),
        I64TruncSatF64U => unary(U::Saturate(Unsigned), F64, I64),
        F32ConvertI32S => unary(U::Convert(Signed), I32, F32),
        F32ConvertI32U => unary(U::Convert(Unsigned), I32, F32),
        F32ConvertI64S => unary(U::Convert(Signed), I64, F32),
        F32ConvertI64U => unary(U::Convert(Unsigned), I64, F32),
        F64ConvertI32S => unary(U::Convert(Signed), I32, F64),
        F64ConvertI32U => unary(U::Convert(Unsigned), I32, F64),
        F64ConvertI64S => unary(U::Convert(Signed), I64, F64),
        F64ConvertI64U => unary(U::Convert(Unsigned), I64, F64),
        _ => return None,
    })
}
