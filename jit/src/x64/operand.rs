//! Registers, addresses and condition codes.

use std::fmt;

use super::Label;
use crate::operator::Type;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Int,
    Float,
}

impl Class {
    pub fn of(ty: Type) -> Class {
        if ty.is_float() || ty.is_vector() { Class::Float } else { Class::Int }
    }

    pub fn registers(self) -> RegSet {
        RegSet(if self == Class::Int { 0xffff } else { 0xffff_0000 })
    }
}

/// A general or vector register.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reg(u8);

impl Reg {
    pub const COUNT: usize = 32;

    pub const RAX: Reg = Reg(0);
    pub const RCX: Reg = Reg(1);
    pub const RDX: Reg = Reg(2);
    pub const RBX: Reg = Reg(3);
    pub const RSP: Reg = Reg(4);
    pub const RBP: Reg = Reg(5);
    pub const RSI: Reg = Reg(6);
    pub const RDI: Reg = Reg(7);
    pub const R8: Reg = Reg(8);
    pub const R9: Reg = Reg(9);
    pub const R10: Reg = Reg(10);
    pub const R11: Reg = Reg(11);
    pub const R12: Reg = Reg(12);
    pub const R13: Reg = Reg(13);
    pub const R14: Reg = Reg(14);
    pub const R15: Reg = Reg(15);

    pub const fn xmm(number: u8) -> Reg {
        Reg(16 + number)
    }

    /// A dense index over both files.
    pub fn index(self) -> usize {
        usize::from(self.0) % Reg::COUNT
    }

    /// The number within its file, as instructions encode it.
    pub fn number(self) -> u8 {
        self.0 & 15
    }

    pub fn class(self) -> Class {
        if self.0 < 16 { Class::Int } else { Class::Float }
    }
}

impl From<Reg> for u8 {
    fn from(reg: Reg) -> u8 {
        reg.number()
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0..8 => f.write_str(["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"][self.index()]),
            8..16 => write!(f, "r{}", self.0),
            _ => write!(f, "xmm{}", self.number()),
        }
    }
}

/// A set of registers. It iterates from the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u32);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    pub const ALL: RegSet = RegSet(u32::MAX);

    pub const fn of(regs: &[Reg]) -> RegSet {
        match regs {
            [] => RegSet::EMPTY,
            [first, rest @ ..] => RegSet(1 << first.0 | RegSet::of(rest).0),
        }
    }

    /// The set that has each register whose [`Reg::index`] is a set bit.
    pub const fn from_bits(bits: u32) -> RegSet {
        RegSet(bits)
    }

    pub const fn without(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }

    pub const fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 & 1 << reg.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.0;
    }

    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.0);
    }

    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> + Clone {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }

    /// The members that are in `preferred`, or all of them if none is.
    pub fn preferring(self, preferred: RegSet) -> RegSet {
        if (self & preferred).is_empty() { self } else { self & preferred }
    }
}

impl std::ops::BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl std::ops::BitOr for RegSet {
    type Output = RegSet;

    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }
}

impl std::ops::Not for RegSet {
    type Output = RegSet;

    fn not(self) -> RegSet {
        RegSet(!self.0)
    }
}

impl From<Reg> for RegSet {
    fn from(reg: Reg) -> RegSet {
        RegSet(1 << reg.0)
    }
}

/// The size of an instruction's operands. For scalar float instructions it picks single or double precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    W32,
    W64,
    W128,
    W256,
}

impl From<Type> for Width {
    fn from(ty: Type) -> Width {
        match ty.bits() {
            32 => Width::W32,
            64 => Width::W64,
            128 => Width::W128,
            _ => Width::W256,
        }
    }
}

/// What an address is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// The process's address space.
    Host,
    /// The guest's memory. The parts are added in 64 bits.
    Heap,
    /// The guest's memory. The parts are added in 32 bits, wrapping as `i32.add` does.
    WrappingHeap,
    /// A label in the same code. There are no other parts.
    Code(Label),
}

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub space: Space,
    pub base: Option<Reg>,
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn at(base: Reg, offset: i32) -> Address {
        Address { space: Space::Host, base: Some(base), index: None, offset }
    }

    pub fn indexed(base: Reg, index: Reg, shift: u8, offset: i32) -> Address {
        Address { index: Some((index, shift)), ..Address::at(base, offset) }
    }

    pub fn label(label: Label) -> Address {
        Address { space: Space::Code(label), base: None, index: None, offset: 0 }
    }
}

/// An operand that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Reg(Reg),
    Mem(Address),
    /// Sign-extended to the instruction's width.
    Imm(i32),
}

impl From<Reg> for Source {
    fn from(reg: Reg) -> Source {
        Source::Reg(reg)
    }
}

impl From<Address> for Source {
    fn from(address: Address) -> Source {
        Source::Mem(address)
    }
}

impl Source {
    /// The register, for an operand whose emitter asked for one.
    pub fn reg(self) -> Reg {
        match self {
            Source::Reg(reg) => reg,
            _ => unreachable!("{self:?} is not in a register"),
        }
    }
}

/// A test of the flags, in the order of its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cc {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Cc {
    pub const ALL: [Cc; 16] = {
        use Cc::*;
        [
            Overflow,
            NoOverflow,
            Below,
            AboveOrEqual,
            Equal,
            NotEqual,
            BelowOrEqual,
            Above,
            Sign,
            NoSign,
            Parity,
            NoParity,
            Less,
            GreaterOrEqual,
            LessOrEqual,
            Greater,
        ]
    };

    pub fn negated(self) -> Cc {
        Cc::ALL[self as usize ^ 1]
    }
}
