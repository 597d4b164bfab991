//! The kinds of node, and what their inputs mean.

use crate::abi::convention::Convention;
use crate::bytecode::{BlockIndex, EdgeIndex, ModuleInfo, Variable};
use crate::ids::define_id;
use crate::operator::{Access, BinaryOp, Builtin, Condition, Trap, Type, Unary, UnaryOp, VectorOp};

define_id!(
    /// A node of a [`Graph`](super::Graph).
    NodeId,
    "n"
);
define_id!(
    /// The arms of a [`Op::Switch`].
    SwitchId,
    "switch"
);
define_id!(
    /// The [`Exit`] of a [`Op::SideExit`].
    ExitId,
    "exit"
);

define_id!(
    /// The bits of a [`Op::VectorConst`].
    VectorId,
    "vector"
);

/// A probability or a trip count. It is only a hint, so it is no part of a node's identity: all are equal.
#[derive(Clone, Copy)]
pub struct Estimate(pub f32);

impl Estimate {
    /// The probability of something that nothing is known about.
    pub const EVEN: Estimate = Estimate(0.5);
}

impl PartialEq for Estimate {
    fn eq(&self, _: &Estimate) -> bool {
        true
    }
}

impl Eq for Estimate {}

impl std::hash::Hash for Estimate {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl std::fmt::Debug for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2}", self.0)
    }
}

/// A part of the machine's state that no write to another part can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slice {
    /// All linear memories, since two may be one. An access may trap.
    Heap,
    /// The bases and lengths of memories and tables.
    Extents,
    /// The elements of all tables, and the payloads of exceptions.
    Elements,
    /// Number 0 is every mutable global without a slice of its own, which includes all imported ones.
    Globals(u8),
    /// Whatever never changes while the function runs. Its state is always the start node.
    Fixed,
}

/// What a load or store touches, at a constant `offset` from its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub slice: Slice,
    pub access: Access,
    pub offset: i32,
    /// Whether the address counts from the start of the first memory. Any other is an address in the process.
    pub is_relative: bool,
}

impl Field {
    /// All of a `ty` in one of the runtime's structures.
    pub fn whole(slice: Slice, ty: Type, offset: i32) -> Field {
        Field { slice, access: Access::whole(ty), offset, is_relative: false }
    }
}

/// What a call does about an exception from its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnThrow {
    /// Nothing: the exception leaves the function.
    Unwind,
    /// It returns all the same. The projection after its results is the exception, or null, for an `If` to test.
    Catch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A function that the module defines.
    Direct(u32),
    /// The reference that is the call's last input, of this type of the module.
    Reference(u32),
    Builtin(Builtin),
}

impl Callee {
    pub fn convention(self, module: &ModuleInfo) -> Convention<'_> {
        match self {
            Callee::Direct(function) => module.signature_of(function).convention(),
            Callee::Reference(ty) => module.types[ty as usize].convention(),
            Callee::Builtin(builtin) => builtin.convention(),
        }
    }
}

/// Where an activation goes on in the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    Block(BlockIndex),
    /// When the call at this offset in the module returns. In the innermost frame it just has, and any result that it
    /// gave is the last variable.
    AfterCall(u32),
}

/// What the profile said never happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surprise {
    Edge(EdgeIndex),
    /// The indirect call with this number reached some new function.
    Callee(u32),
}

/// One activation that a side exit hands to the interpreter.
#[derive(Clone, Debug)]
pub struct FrameState {
    pub function: u32,
    pub resume: Resume,
    pub variables: Vec<Variable>,
}

/// What a [`Op::SideExit`] does. Its inputs are the values of each frame's variables in turn.
#[derive(Clone, Debug)]
pub struct Exit {
    /// The innermost first, then the callers that it was inlined into.
    pub frames: Vec<FrameState>,
    /// A planned exit has none.
    pub surprise: Option<Surprise>,
}

/// What a node does. Each comment starts with the node's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    /// A node that has been removed.
    Dead,

    /// `[]`: the first control, and the first state of every slice.
    Start,
    /// `[control…]`: where paths meet.
    Region,
    /// `[entry, back edge]`: a region that a retreating edge leads to.
    Loop { trips: Estimate },
    /// `[control, condition]`: takes edge 0 unless the condition is zero, and otherwise edge 1.
    If,
    /// `[control, index]`: takes the edge of that arm, or of the last.
    Switch(SwitchId),
    /// `[if or switch]`: one way out.
    Edge { index: u32, probability: Estimate },
    /// `[control, result…]`
    Return,
    /// `[control, argument…]`: the callee takes over the frame, and returns in the function's place.
    TailCall(Callee),
    /// `[control]`
    Trap(Trap),
    /// `[control, value…]`: goes on in the interpreter.
    SideExit(ExitId),

    /// `[control, state, address]`
    Load(Field),
    /// `[control, state, address, value]`: the slice's next state.
    Store(Field),
    /// `[control, argument…]`: the next state of every slice that the callee may write.
    Call(Callee, OnThrow),
    /// `[control, condition]`: traps unless the condition is zero.
    Check(Trap),
    /// `[control, dividend, divisor]`: a division or remainder that may trap.
    Divide(BinaryOp),
    /// `[control, operand]`: a conversion that may trap.
    Truncate(Unary),

    /// `[region, value…]`: the value, or state, from whichever input the region was entered by.
    Phi,
    /// `[start or call]`: a parameter or a result.
    Projection(u32),

    /// `[]`
    Const(u64),
    /// `[]`
    VectorConst(VectorId),
    /// `[]`: the address of the running instance's context.
    Context,
    /// `[operand]`
    Unary(Unary),
    /// `[left, right]`
    Binary(BinaryOp),
    /// `[left, right]`: 1 or 0. The type is the operands'.
    Compare(Condition, Type),
    /// `[condition, if true, if false]`, with the probability of the first.
    Select(Estimate),
    /// `[operand…]`, at the width of its vectors.
    Vector(VectorOp),
}

impl Op {
    pub fn is_merge(self) -> bool {
        matches!(self, Op::Region | Op::Loop { .. })
    }

    pub fn starts_block(self) -> bool {
        self.is_merge() || matches!(self, Op::Start | Op::Edge { .. })
    }

    /// Whether it usually takes an instruction of its own.
    pub fn is_instruction(self) -> bool {
        !self.starts_block() && self.latency() > 0 && !matches!(self, Op::Dead | Op::Projection(_) | Op::Compare(..))
    }

    /// Whether it is a link in the control chain within a block.
    pub fn is_effect(self) -> bool {
        matches!(self, Op::Load(_) | Op::Store(_) | Op::Call(..) | Op::Check(_) | Op::Divide(_) | Op::Truncate(_))
    }

    /// Whether it depends only on its inputs, and so can be computed anywhere that they are available.
    pub fn floats(self) -> bool {
        matches!(
            self,
            Op::Const(_)
                | Op::VectorConst(_)
                | Op::Context
                | Op::Unary(_)
                | Op::Binary(_)
                | Op::Compare(..)
                | Op::Select(_)
                | Op::Vector(_)
        )
    }

    /// Whether it stays for as long as control can reach it. Any other node stays only while it is used.
    pub fn is_control(self) -> bool {
        !self.floats() && !matches!(self, Op::Dead | Op::Phi | Op::Projection(_))
    }

    /// About how many cycles its result takes.
    pub fn latency(self) -> u32 {
        use BinaryOp::*;
        match self {
            Op::Vector(op) => op.latency(),
            Op::Binary(FDiv) | Op::Unary(Unary { op: UnaryOp::Sqrt, .. }) | Op::Divide(_) => 14,
            Op::Load(_) | Op::Binary(FMin | FMax) | Op::Unary(Unary { op: UnaryOp::Saturate(_), .. }) => 5,
            Op::Binary(Mul | MulHigh(_) | FAdd | FSub | FMul) => 3,
            Op::Unary(Unary { op: UnaryOp::Low32, .. }) | Op::Const(_) | Op::VectorConst(_) | Op::Context | Op::Phi => {
                0
            }
            Op::Unary(unary) if unary.from.is_float() != unary.to.is_float() => 4,
            _ => 1,
        }
    }

    /// Whether control flows into it along input `position`.
    pub fn takes_control_at(self, position: usize) -> bool {
        self.is_merge() || (position == 0 && self.is_control())
    }
}
