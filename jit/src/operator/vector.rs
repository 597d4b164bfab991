//! Operators on vectors. The shape of the lanes is part of the operator, and their number follows from the type.

use std::fmt;

use smallvec::SmallVec;

use super::{Condition, Sign, Type, VectorWidth};

/// What each part of a vector is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub fn bytes(self) -> u8 {
        [1, 2, 4, 8, 4, 8][self as usize]
    }

    pub fn bits(self) -> u32 {
        8 * u32::from(self.bytes())
    }

    pub fn is_float(self) -> bool {
        self.scalar().is_float()
    }

    /// The type of one lane on its own.
    pub fn scalar(self) -> Type {
        match self {
            Lane::I8 | Lane::I16 | Lane::I32 => Type::I32,
            Lane::I64 => Type::I64,
            Lane::F32 => Type::F32,
            Lane::F64 => Type::F64,
        }
    }

    /// The integer of half the size, which must exist.
    pub fn halved(self) -> Lane {
        [Lane::I8, Lane::I16, Lane::I32][self.bytes().ilog2() as usize - 1]
    }

    /// All bits of one lane set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (u64::BITS - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The top bit of every lane of 128 bits.
    pub fn sign_bits(self) -> u128 {
        self.splat(self.sign_bit())
    }

    /// The 128 bits that have the low part of `bits` in every lane.
    pub fn splat(self, bits: u64) -> u128 {
        u128::MAX / u128::from(self.mask()) * u128::from(bits & self.mask())
    }
}

/// The lanes of an operand that a widening operator reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

/// What a [`VectorOp`] does. Where operands and result have different lanes, it names those of the result,
/// unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorKind {
    Not,
    And,
    /// `a & !b`
    AndNot,
    Or,
    Xor,
    /// The bits of the first operand where the third has ones, and otherwise those of the second.
    Bitselect,
    /// The same for whole lanes, by the top bit of each. There is none for `I16`.
    Blend,

    Add,
    Sub,
    Mul,
    Neg,
    Abs,
    /// All ones in the lanes where it holds, and zero in the others.
    Compare(Condition),

    AddSat(Sign),
    SubSat(Sign),
    Min(Sign),
    Max(Sign),
    /// Unsigned, and rounding up.
    Average,
    /// The product of the unsigned low halves of `I64` lanes. Only the optimizer makes it.
    MulLow,
    Popcnt,
    /// The rounded product of fractions with 15 bits, saturating.
    FractionMul,
    /// The same, but the square of -1 is -1.
    RelaxedFractionMul,
    /// The count is an `I32`, taken modulo the width of a lane.
    Shl,
    Shr(Sign),
    /// The same, by a count that is less than that width and is the first `I64` of a vector. Only the optimizer makes
    /// these, for lanes that have an instruction.
    ShlByVector,
    ShrByVector(Sign),

    Div,
    Sqrt,
    Ceil,
    Floor,
    Trunc,
    Nearest,
    FMin,
    FMax,
    /// `b < a ? b : a`
    PseudoMin,
    /// `b > a ? b : a`
    PseudoMax,
    /// `a < b ? a : b`
    RelaxedMin,
    /// `a > b ? a : b`
    RelaxedMax,
    /// `a * b + c`, rounded once.
    MulAdd,
    /// `-(a * b) + c`, rounded once.
    NegMulAdd,

    /// Packs the signed lanes of two vectors, clamping them to the range of this sign.
    Narrow(Sign),
    Extend(Half, Sign),
    /// Extends the signs of the lowest quarter of the lanes. Only the optimizer makes it.
    ExtendTwice,
    ExtendMul(Half, Sign),
    /// The sums of neighbouring lanes.
    AddPairs(Sign),
    /// The sums of neighbouring signed products. For `I16` the second operand is unsigned, and the sums saturate.
    Dot,
    /// The sums of neighbouring lanes of an `I16` dot product, plus the third operand.
    DotAdd,
    /// From the first so many `I32` lanes.
    Convert(Sign),
    /// From the float lanes named to `I32` lanes, clamping. The lanes left over are zero.
    Saturate(Sign),
    /// The same for signed lanes, but a NaN and whatever does not fit give the least integer.
    RelaxedTruncate,
    /// From the other float lanes: the low ones, or into the low ones with zeros above.
    Resize,

    Splat,
    /// An integer in the first lane, and zeros in the others.
    ZeroFill,
    /// The sign is `Unsigned` for a lane that fills its scalar.
    Extract(u8, Sign),
    Replace(u8),
    /// The bytes of the first operand that those of the second number, or zero from 16 up.
    Swizzle,
    /// The same, but the numbers are taken modulo 16, and give zero from 128 up.
    RelaxedSwizzle,
    /// The bytes of two operands that those of the third number, all of which are below 32.
    Shuffle,

    AnyTrue,
    AllTrue,
    /// The top bit of each lane.
    Bitmask,
}

/// An operator with a vector among its operands or as its result. None traps or has an effect.
///
/// One that treats all bits alike has `I8` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorOp {
    pub kind: VectorKind,
    pub lane: Lane,
}

const _: () = assert!(size_of::<VectorOp>() <= 6);

impl VectorKind {
    pub const fn on(self, lane: Lane) -> VectorOp {
        VectorOp { kind: self, lane }
    }
}

impl VectorOp {
    pub const SHUFFLE: VectorOp = VectorKind::Shuffle.on(Lane::I8);
    /// Adding this, saturating, sets the top bit of each index from 16 up. Either swizzle then gives the same.
    pub const SWIZZLE_BIAS: u128 = u128::from_le_bytes([0x70; 16]);

    pub fn params(self, width: VectorWidth) -> SmallVec<Type, 3> {
        use VectorKind::*;
        let vector = Type::Vector(width);
        match self.kind {
            Splat | ZeroFill => SmallVec::from([self.lane.scalar()]),
            Replace(_) => SmallVec::from([vector, self.lane.scalar()]),
            Shl | Shr(_) => SmallVec::from([vector, Type::I32]),
            Not | Neg | Abs | Popcnt | Sqrt | Ceil | Floor | Trunc | Nearest | Extend(..) | ExtendTwice
            | AddPairs(_) | Convert(_) | Saturate(_) | RelaxedTruncate | Resize | Extract(..) | AnyTrue | AllTrue
            | Bitmask => SmallVec::from([vector]),
            Bitselect | Blend | MulAdd | NegMulAdd | DotAdd | Shuffle => SmallVec::from([vector; 3]),
            _ => SmallVec::from([vector; 2]),
        }
    }

    pub fn result(self, width: VectorWidth) -> Type {
        match self.kind {
            VectorKind::Extract(..) => self.lane.scalar(),
            VectorKind::AnyTrue | VectorKind::AllTrue | VectorKind::Bitmask => Type::I32,
            _ => Type::Vector(width),
        }
    }

    /// The operator that gives the same with its first two operands exchanged, apart from which NaN comes out.
    pub fn swapped(self) -> Option<VectorOp> {
        use VectorKind::*;
        match self.kind {
            And | Or | Xor | Add | Mul | MulLow | AddSat(_) | Min(_) | Max(_) | Average | FractionMul
            | RelaxedFractionMul | MulAdd | NegMulAdd => Some(self),
            Dot if self.lane == Lane::I32 => Some(self),
            Compare(condition) => Some(Compare(condition.swapped()).on(self.lane)),
            _ => None,
        }
    }

    /// Roughly how many cycles pass before its result is ready.
    pub fn latency(self) -> u32 {
        use VectorKind::*;
        match self.kind {
            Div | Sqrt => 13,
            Saturate(_) | DotAdd => 10,
            Mul if self.lane == Lane::I64 => 8,
            FMin | FMax | FractionMul | ExtendMul(..) | Convert(_) => 6,
            Mul | MulLow | MulAdd | NegMulAdd | RelaxedFractionMul | Dot | AddPairs(_) | Popcnt => 4,
            Ceil | Floor | Trunc | Nearest | RelaxedTruncate | Resize => 4,
            Splat | ZeroFill | Extract(..) | Replace(_) | AnyTrue | AllTrue | Bitmask => 4,
            Add | Sub | Compare(_) if self.lane.is_float() => 3,
            Bitselect | Blend | PseudoMin | PseudoMax | RelaxedMin | RelaxedMax | Swizzle | Shuffle => 2,
            _ => 1,
        }
    }
}

impl fmt::Display for VectorOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.{:?}", self.kind, self.lane)
    }
}
