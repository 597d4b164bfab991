//! The interpreter's instruction set.
//!
//! In the stream, a step is its handler's 64-bit address and then 32-bit words: those of its inputs in order, those
//! that its action lists, and last the slot of its output. A slot is an offset from the frame pointer, a target is an
//! offset from the step, and a counter is an offset into the profile.

use skerry_jit::operator::{Access, BinaryOp, Condition, Trap, Type, Unary, VectorOp, VectorWidth};
use skerry_jit::x64::calls::Transfer;

/// Where a step finds an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// One word: a slot.
    Slot,
    /// No word: the last result of this class is still in its register.
    Accumulator,
    /// As many words as it takes, by the size of the type: the value.
    Constant,
}

/// Where a step leaves its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    /// In the accumulator only, if it has a result.
    Accumulator,
    /// In the accumulator and in a slot.
    Slot,
}

/// A backward jump is a loop iteration, and counts towards compiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// Words: the address of its cell.
    Direct,
    /// Words: its number.
    Builtin,
    /// The reference in the accumulator.
    Import,
    /// The reference in the accumulator. Words: the counters of the call site.
    Indirect,
}

/// What the address of a load or store means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    /// An `I32` in the first memory, which has guard pages. Words: the offset.
    Guarded,
    /// An `index` into any memory. Words: that memory's offset in the context, and two for the offset.
    Checked { index: Type, imported: bool },
    /// A reference. Words: the offset.
    Field,
}

impl Addressing {
    /// The type of the address.
    pub fn ty(self) -> Type {
        match self {
            Addressing::Guarded => Type::I32,
            Addressing::Checked { index, .. } => index,
            Addressing::Field => Type::Ref,
        }
    }
}

/// How a new frame's locals are zeroed, two words at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zeroing {
    Unrolled {
        pairs: u8,
    },
    /// Words: the slot of the last pair.
    Loop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Builds the frame; this step's handler is the function's entry.
    ///
    /// Words: the frame's size, a slot for each argument in a register (integers first), the address of the profile,
    /// and the slot of the first pair to zero.
    Enter {
        ints: u8,
        floats: u8,
        /// The type that each slot has room for.
        widest: Type,
        zeroing: Zeroing,
        probes: bool,
    },
    /// Words: the slot for the callee-saved registers.
    SaveRegisters,
    /// Leaves both accumulators alone. Words: the slot to write.
    Copy(Type, Input),
    Unary(Unary, Input),
    Binary(BinaryOp, Type, [Input; 2]),
    Compare(Condition, Type, [Input; 2]),
    /// It has as many of the inputs as the operator takes.
    Vector(VectorOp, [Input; 3]),
    /// The inputs are the two values and the condition. Words: its counters.
    Select(Type, [Input; 3]),
    Load(Access, Input, Addressing),
    /// The inputs are the address and the value.
    Store(Access, [Input; 2], Addressing),
    /// Words: an offset into the context, where the value is, or if `imported` a pointer to it.
    ReadContext {
        ty: Type,
        imported: bool,
    },
    /// Words: as for `ReadContext`.
    WriteContext {
        ty: Type,
        value: Input,
        imported: bool,
    },
    /// Words: an offset into the context.
    AddressInContext,
    /// Words: the memory's offset in the context.
    MemorySize {
        imported: bool,
    },
    /// Passes a reference on, unless it is null.
    CheckNonNull(Input, Trap),
    /// Words: the table's offset in the context, and the id of the type that its element must have.
    TableFunction {
        index: (Type, Input),
        imported: bool,
    },
    /// The callee's words come first. Then a slot for each float argument, and for each integer one a slot, or two
    /// words if its bit of `constants` is set. Then, if it `pops`, how many bytes the callee takes off the stack,
    /// and for a tail call how many this function would have.
    Call {
        callee: Callee,
        transfer: Transfer,
        widest: Type,
        floats: u8,
        ints: u8,
        constants: u8,
        pops: bool,
        result: Option<Type>,
    },
    /// Words: if it `pops`, the words of arguments on the stack.
    Return {
        result: Option<(Type, Input)>,
        pops: bool,
    },
    Unreachable,
    /// Words: the target.
    Jump(Direction),
    /// Words: the counter for jumping, which the counter for not jumping follows, and the target.
    Branch(Condition, Type, [Input; 2], Direction),
    /// Words: the index of the last arm, then a counter and a target for each arm.
    Table(Input),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    pub output: Output,
}

impl Action {
    /// The type of what it leaves in an accumulator.
    pub fn result(self) -> Option<Type> {
        match self {
            Action::Unary(Unary { to: ty, .. }, _)
            | Action::Binary(_, ty, _)
            | Action::Select(ty, _)
            | Action::Load(Access { ty, .. }, ..)
            | Action::ReadContext { ty, .. } => Some(ty),
            Action::Compare(..) => Some(Type::I32),
            Action::Vector(op, _) => Some(op.result(VectorWidth::Bits128)),
            Action::MemorySize { .. } => Some(Type::I64),
            Action::AddressInContext | Action::CheckNonNull(..) | Action::TableFunction { .. } => Some(Type::Ref),
            Action::Call { result, .. } => result,
            _ => None,
        }
    }

    /// Whether a backtrace can point at it.
    pub fn traps_or_calls(self) -> bool {
        use Action::*;
        match self {
            Unary(unary, _) => unary.may_trap(),
            Binary(op, ..) => op.may_trap(),
            Load(..) | Store(..) | CheckNonNull(..) | TableFunction { .. } | Call { .. } | Unreachable => true,
            _ => false,
        }
    }
}
