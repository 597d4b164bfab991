//! x86-64: registers, instruction encoding, and the machine code of each operator.
//!
//! Code with fixed operands is written with `dynasm!`. Instructions whose operands are chosen at run time go through
//! the small encoder here instead, because `dynasm!` gives such operands their longest encoding, cannot vary a
//! mnemonic, width or scale, swaps the sources of some VEX instructions, and has no EVEX.

mod assembler;
pub mod calls;
mod disassemble;
mod encoding;
pub mod forms;
mod moves;
mod operand;
pub mod operators;
#[cfg(test)]
mod tests;

pub use assembler::{Assembled, Assembler, Label, Position};
pub use disassemble::disassemble;
pub use operand::{Address, Cc, Class, Reg, RegSet, Source, Space, Width};

/// `dynasm!` for x86-64, writing into an [`Assembler`].
#[macro_export]
macro_rules! x64 {
    ($asm:expr $(; $($code:tt)*)?) => {{
        #[allow(unused_imports, reason = "code without labels needs only the first")]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        let raw = $asm.raw();
        dynasmrt::dynasm!(raw ; .arch x64 $(; $($code)*)?);
    }};
}
