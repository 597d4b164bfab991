//! The role of each register.
//!
//! The base of the memory is in the `gs` segment rather than a register: that frees one for allocation, and lets
//! 32-bit addressing wrap exactly as `i32.add` does.

use crate::operator::Type;
use crate::x64::{Class, Reg, RegSet};

/// The stack pointer.
pub const STACK: Reg = Reg::RSP;
/// The frame pointer, which every frame keeps.
pub const FRAME: Reg = Reg::RBP;
/// The running instance's [`Context`](super::context::Context).
pub const CONTEXT: Reg = Reg::R15;
/// Free for use inside any one operator or move.
pub const FLOAT_SCRATCH: Reg = Reg::xmm(15);

/// Where integer and reference arguments go. The first five match System V, so builtins take them in place.
pub const INT_ARGUMENTS: [Reg; 6] = [Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9];
/// Where float and vector arguments go.
pub const FLOAT_ARGUMENTS: [Reg; 8] =
    [Reg::xmm(0), Reg::xmm(1), Reg::xmm(2), Reg::xmm(3), Reg::xmm(4), Reg::xmm(5), Reg::xmm(6), Reg::xmm(7)];
/// Where a function's first result goes if it is an integer or a reference.
pub const INT_RESULT: Reg = Reg::RAX;
/// Where a function's first result goes if it is a float or a vector.
pub const FLOAT_RESULT: Reg = Reg::xmm(0);

/// At a call through a [`FunctionCell`](super::context::FunctionCell): that cell.
pub const CALLEE_CELL: Reg = Reg::R10;
/// At a call by reference: the [`FuncRef`](super::context::FuncRef). At a builtin call: its number.
pub const CALLEE: Reg = Reg::RAX;

/// After a side exit: where the interpreter goes on.
pub const RESUME_ADDRESS: Reg = Reg::RDX;

/// After a call that catches: the exception, or zero if there was none.
pub const EXCEPTION: Reg = Reg::RDX;

/// The registers that a call preserves. The interpreter never uses them, and saves them only where it catches.
pub const CALLEE_SAVED: RegSet = RegSet::of(&[Reg::RBX, Reg::R11, Reg::R12, Reg::R13, Reg::R14]);
/// The registers that the allocator hands out.
pub const ALLOCATABLE: RegSet = RegSet::ALL.without(RegSet::of(&[STACK, FRAME, CONTEXT, FLOAT_SCRATCH]));
/// The registers that a call destroys.
pub const CALLER_SAVED: RegSet = ALLOCATABLE.without(CALLEE_SAVED);

/// The register of a first result of type `ty`.
pub fn result(ty: Type) -> Reg {
    match Class::of(ty) {
        Class::Int => INT_RESULT,
        Class::Float => FLOAT_RESULT,
    }
}

/// The interpreter's registers. Its accumulators are the two result registers.
pub mod interpreter {
    use super::Reg;

    /// The current step of the stream.
    pub const STEP: Reg = super::CALLEE_CELL;
    /// The running function's profile.
    pub const PROFILE: Reg = Reg::R9;
    /// Free within a step. None is an operand or result that division fixes.
    pub const INT_TEMPS: [Reg; 4] = [Reg::RSI, Reg::RCX, Reg::RDI, Reg::R8];
    /// Free within a step.
    pub const FLOAT_TEMPS: [Reg; 4] = [Reg::xmm(1), Reg::xmm(2), Reg::xmm(3), Reg::xmm(4)];
    /// For a vector operator's own use.
    pub const VECTOR_TEMPS: [Reg; 3] = [Reg::xmm(5), Reg::xmm(6), Reg::xmm(7)];
}
