//! The vocabulary that bytecode, interpreter, graph and machine code share: types, operators and traps.

mod builtin;
mod condition;
mod vector;

pub use builtin::Builtin;
pub use condition::{Condition, Outcomes};
pub use vector::{Half, Lane, VectorKind, VectorOp};

/// The type of a value, as far as code generation cares.
///
/// A value narrower than 64 bits is held as its bits, and an `I32` always has a zero upper half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    /// Any reference. Null is zero.
    Ref,
    /// The operator that uses it says what its lanes are.
    Vector(VectorWidth),
}

/// The size of a vector, in bytes. WebAssembly's own are all of the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorWidth {
    Bits128 = 16,
    Bits256 = 32,
}

impl Type {
    pub const V128: Type = Type::Vector(VectorWidth::Bits128);

    pub fn is_vector(self) -> bool {
        matches!(self, Type::Vector(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ref => 64,
            Type::Vector(width) => 8 * width as u32,
        }
    }

    /// How many words it takes in a frame.
    pub fn words(self) -> u32 {
        self.bits().div_ceil(u64::BITS)
    }

    /// All bits of the type's first word set.
    pub fn mask(self) -> u64 {
        if self.bits() == 32 { u32::MAX.into() } else { u64::MAX }
    }

    pub fn sign_bit(self) -> u64 {
        self.mask() ^ self.mask() >> 1
    }

    /// `bits` read as a signed integer of this width.
    pub fn signed(self, bits: u64) -> i64 {
        if self.bits() == 32 { i64::from(bits as i32) } else { bits as i64 }
    }

    /// A list of just this type.
    pub fn as_slice(self) -> &'static [Type] {
        match self {
            Type::I32 => &[Type::I32],
            Type::I64 => &[Type::I64],
            Type::F32 => &[Type::F32],
            Type::F64 => &[Type::F64],
            Type::Ref => &[Type::Ref],
            Type::Vector(VectorWidth::Bits128) => &[Type::V128],
            Type::Vector(VectorWidth::Bits256) => &[Type::Vector(VectorWidth::Bits256)],
        }
    }

    /// The float of this type that `bits` are. Every `f32` is exactly an `f64`.
    pub fn float_value(self, bits: u64) -> f64 {
        if self == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The bits of the float of this type that is nearest to `value`.
    pub fn float_bits(self, value: f64) -> u64 {
        if self == Type::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() }
    }
}

/// How an operator reads an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// An operator whose two operands and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// The upper half of the double-width product.
    MulHigh(Sign),
    Div(Sign),
    Rem(Sign),
    And,
    Or,
    Xor,
    Shl,
    Shr(Sign),
    Rotl,
    Rotr,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FMin,
    FMax,
    Copysign,
}

impl BinaryOp {
    /// Swapping the operands of a float operator can only change which NaN comes out, and that is left open.
    pub fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHigh(_) | And | Or | Xor | FAdd | FMul | FMin | FMax)
    }

    pub fn may_trap(self) -> bool {
        matches!(self, BinaryOp::Div(_) | BinaryOp::Rem(_))
    }

    /// Whether the right operand is a bit count, taken modulo the width.
    pub fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr(_) | BinaryOp::Rotl | BinaryOp::Rotr)
    }
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Clz,
    Ctz,
    Popcnt,
    /// Sign-extends this many low bits.
    SignExtend(u8),
    /// Keeps the low 32 bits: both `i32.wrap_i64` and `i64.extend_i32_u`.
    Low32,
    /// For an integer, only the optimizer makes it, and the least integer is its own.
    Abs,
    Neg,
    Ceil,
    Floor,
    Trunc,
    Nearest,
    Sqrt,
    /// Integer to float.
    Convert(Sign),
    /// Float to integer, trapping when it does not fit.
    Truncate(Sign),
    /// Float to integer, clamping when it does not fit.
    Saturate(Sign),
    /// Float to the other float type.
    Resize,
    Reinterpret,
}

/// A unary operator with its operand and result types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unary {
    pub op: UnaryOp,
    pub from: Type,
    pub to: Type,
}

impl Unary {
    /// `i64.extend_i32_u`.
    pub const ZERO_EXTEND: Unary = Unary { op: UnaryOp::Low32, from: Type::I32, to: Type::I64 };
    /// `i64.extend_i32_s`.
    pub const SIGN_EXTEND: Unary = Unary { op: UnaryOp::SignExtend(32), from: Type::I32, to: Type::I64 };
    /// `i32.wrap_i64`.
    pub const WRAP: Unary = Unary { op: UnaryOp::Low32, from: Type::I64, to: Type::I32 };

    pub fn may_trap(self) -> bool {
        matches!(self.op, UnaryOp::Truncate(_))
    }
}

/// The shape of a load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub ty: Type,
    pub bytes: u8,
    /// How a load narrower than `ty` is extended.
    pub sign: Sign,
}

impl Access {
    /// An access to all of a `ty`.
    pub fn whole(ty: Type) -> Access {
        Access { ty, bytes: (ty.bits() / 8) as u8, sign: Sign::Unsigned }
    }

    pub fn is_whole(self) -> bool {
        u32::from(self.bytes) * 8 == self.ty.bits()
    }
}

/// Why a program trapped. It prints in the words of the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Trap {
    /// An `unreachable` instruction ran.
    Unreachable,
    /// A load, store or bulk operation went past the end of a memory or data segment.
    MemoryOutOfBounds,
    /// A table instruction went past the end of a table or element segment.
    TableOutOfBounds,
    /// `call_indirect` was given an index past the end of its table.
    UndefinedElement,
    /// `call_indirect` found a null entry.
    UninitializedElement,
    /// `call_indirect` found a function of another type.
    IndirectCallTypeMismatch,
    /// A quotient or a converted float does not fit its type.
    IntegerOverflow,
    /// A division or remainder by zero.
    IntegerDivideByZero,
    /// A NaN was converted to an integer.
    InvalidConversionToInteger,
    /// `ref.as_non_null` was given null.
    NullReference,
    /// `call_ref` was given null.
    NullFunctionReference,
    /// Calls nested deeper than the stack allows.
    StackExhausted,
    /// `throw_ref` was given null.
    NullExceptionReference,
}

impl Trap {
    const MESSAGES: [(Trap, &str); 13] = [
        (Trap::Unreachable, "unreachable"),
        (Trap::MemoryOutOfBounds, "out of bounds memory access"),
        (Trap::TableOutOfBounds, "out of bounds table access"),
        (Trap::UndefinedElement, "undefined element"),
        (Trap::UninitializedElement, "uninitialized element"),
        (Trap::IndirectCallTypeMismatch, "indirect call type mismatch"),
        (Trap::IntegerOverflow, "integer overflow"),
        (Trap::IntegerDivideByZero, "integer divide by zero"),
        (Trap::InvalidConversionToInteger, "invalid conversion to integer"),
        (Trap::NullReference, "null reference"),
        (Trap::NullFunctionReference, "null function reference"),
        (Trap::StackExhausted, "call stack exhausted"),
        (Trap::NullExceptionReference, "null exception reference"),
    ];

    /// The trap whose discriminant generated code left after its `ud2`.
    #[doc(hidden)]
    pub fn from_code(code: u8) -> Option<Trap> {
        Self::MESSAGES.get(usize::from(code)).map(|&(trap, _)| trap)
    }
}

impl std::fmt::Display for Trap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(Self::MESSAGES[*self as usize].1)
    }
}

impl std::error::Error for Trap {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_follow_the_discriminants() {
        assert!(Trap::MESSAGES.iter().enumerate().all(|(code, &(trap, _))| trap as usize == code));
    }
}
