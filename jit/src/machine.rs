//! Machine code before registers are assigned: a list of instructions for each block, still in SSA form.
//!
//! An instruction says what it does in its [`MachineOp`] and what it asks of the allocator in its [`Operand`]s, so
//! the allocator needs to know no operators. A comparison is always part of the instruction that uses its flags, so
//! a move can go between any two instructions.

use std::fmt::Write;

use crate::graph::{Callee, ExitId, OnThrow, SwitchId, VectorId};
use crate::ids::{Id, IdVec, Span, define_id};
use crate::operator::{Access, BinaryOp, Condition, Sign, Trap, Type, Unary};
use crate::schedule::{BlockId, Cfg};
use crate::select::VectorInst;
use crate::x64::forms::Alu;
use crate::x64::operators::LowestBit;
use crate::x64::{Class, Reg, RegSet, Space};

define_id!(
    /// Something that needs a register or a slot. It has one definition.
    Value,
    "v"
);
define_id!(
    /// An instruction. They are numbered through the blocks in order.
    InstId,
    "i"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Bits(u64),
    Vector(VectorId),
}

impl std::fmt::Display for Constant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Constant::Bits(bits) => write!(f, "{bits:#x}"),
            Constant::Vector(id) => write!(f, "{id:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Computed,
    /// No instruction defines it, and it is never stored: it is rebuilt wherever a register lacks it.
    Constant(Constant),
    /// What a callee-saved register held on entry, and must hold again on return. Treating that as a value has it
    /// saved only on the paths that need the register.
    Preserved(Reg),
}

#[derive(Clone, Copy, Debug)]
pub struct ValueInfo {
    pub ty: Type,
    pub kind: ValueKind,
    /// The block that defines it.
    pub block: BlockId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before any result is written.
    Use,
    /// Read after that, so it shares no register with a result or a clobber.
    LateUse,
    /// A register of its own for the length of the instruction.
    Temp,
    Def,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    Reg,
    RegOrSlot,
    Fixed(Reg),
    /// Wherever it happens to be, which for a constant may be nowhere.
    Anywhere,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: Value,
    pub role: Role,
    pub constraint: Constraint,
}

impl Operand {
    pub fn is_use(self) -> bool {
        matches!(self.role, Role::Use | Role::LateUse)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    None,
    /// The next operand.
    Operand,
    /// A register that is never allocated.
    Pinned(Reg),
}

/// An address whose registers are the instruction's next operands: the base, then the index if it has a `shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressShape {
    pub space: Space,
    pub base: Base,
    pub shift: Option<u8>,
    pub offset: i32,
}

impl AddressShape {
    pub fn pinned(base: Reg, offset: i32) -> AddressShape {
        AddressShape { space: Space::Host, base: Base::Pinned(base), shift: None, offset }
    }
}

/// How an instruction gets one of its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The next operand.
    Operand,
    Immediate(i32),
    /// From the function's constants.
    Pooled(Constant),
    /// A load that has been folded in.
    Memory(AddressShape),
}

/// What sets the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Compare(Condition, Type, Shape, Shape),
    /// Compares a byte in memory with an immediate, without sign.
    CompareByte(Condition, AddressShape, u8),
    /// Compares `operand & mask` with zero.
    Bits {
        ty: Type,
        mask: Shape,
        all_clear: bool,
    },
}

impl Test {
    /// Whether the carry flag alone has its outcome.
    pub fn is_in_carry(self) -> bool {
        matches!(self, Test::Compare(Condition::Lt(Sign::Unsigned) | Condition::Ge(Sign::Unsigned), ..))
    }
}

/// Inputs take their operands in order. Any temporary follows, and results come last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MachineOp {
    /// Defines what arrives in registers.
    Entry,
    Unary(Unary),
    /// The left input is an operand, and the result prefers its register.
    Binary(BinaryOp, Type, Shape),
    Lea(Type, AddressShape),
    Load(Access, AddressShape),
    Store(u8, AddressShape, Shape),
    /// Applies the operator to what is in memory, with the second input.
    Update(Alu, Type, AddressShape, Shape),
    /// `!operand & shape`
    AndNot(Type, Shape),
    LowestBit(LowestBit, Type),
    /// Keeps as many low bits of the first operand as the second says. Masking that count takes a temporary.
    LowBits {
        ty: Type,
        masks_count: bool,
    },
    /// The first of two floats if it stands in this relation, less or greater, to the second, and otherwise the second.
    Bound(Condition, Type, Shape),
    /// Compares two floats, and chooses between the two that follow.
    Blend(Condition, Type, Shape),
    Vector(VectorInst),
    Set(Test),
    /// Adds 1 or -1 to the operand that follows the test's, if that holds. It takes a temporary unless it uses the carry.
    AddFlag(Test, Type, i32),
    /// The two values follow the test's operands.
    Select(Test, Type),
    Check(Test, Trap),
    Call(Callee, OnThrow),
    /// Its operands are the arguments, then the preserved registers.
    TailCall(Callee),

    /// Its operands are the inputs of the successor's phis.
    Jump,
    Branch(Test),
    Switch {
        arms: SwitchId,
        is_in_range: bool,
    },
    Return,
    Trap(Trap),
    /// Its operands are the frame state's values, then the preserved registers.
    SideExit(ExitId),
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: MachineOp,
    pub operands: Span,
    pub clobbers: RegSet,
    /// Where a trap or a call here is reported.
    pub origin: u32,
}

#[derive(Clone, Debug, Default)]
pub struct MachineBlock {
    pub phis: Vec<Value>,
    /// The last is a terminator.
    pub insts: Span,
}

#[derive(Default)]
pub struct MachineCode {
    pub blocks: IdVec<BlockId, MachineBlock>,
    pub insts: IdVec<InstId, Inst>,
    pub operands: Vec<Operand>,
    pub values: IdVec<Value, ValueInfo>,
    /// The size of the largest transfer area that a call needs.
    pub transfer_words: u32,
}

impl MachineCode {
    pub fn insts_of(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstId> + use<> {
        self.blocks[block].insts.range().map(InstId::new)
    }

    pub fn first_inst(&self, block: BlockId) -> InstId {
        InstId(self.blocks[block].insts.start)
    }

    pub fn terminator(&self, block: BlockId) -> InstId {
        InstId(self.blocks[block].insts.end - 1)
    }

    pub fn operands_of(&self, inst: InstId) -> &[Operand] {
        &self.operands[self.insts[inst].operands.range()]
    }

    pub fn class(&self, value: Value) -> Class {
        Class::of(self.values[value].ty)
    }

    pub fn constant(&self, value: Value) -> Option<Constant> {
        if let ValueKind::Constant(constant) = self.values[value].kind { Some(constant) } else { None }
    }

    /// The code as text. `before` gives lines to put before an instruction, and `place` what follows an operand.
    pub fn describe(&self, cfg: &Cfg, before: impl Fn(InstId) -> String, place: impl Fn(usize) -> String) -> String {
        let mut text = String::new();
        for (id, block) in self.blocks.iter() {
            _ = writeln!(text, "{id:?}{:?}: x{:.2} -> {:?}", block.phis, cfg.frequency(id), &cfg.successors[id]);
            for inst in self.insts_of(id) {
                _ = write!(text, "{}  {:?}", before(inst), self.insts[inst].op);
                for position in self.insts[inst].operands.range() {
                    let Operand { value, role, .. } = self.operands[position];
                    let name =
                        self.constant(value).map_or_else(|| format!("{value:?}"), |constant| constant.to_string());
                    _ = write!(text, " {}{name}{}", if role == Role::Def { "=> " } else { "" }, place(position));
                }
                text.push('\n');
            }
        }
        text
    }
}
