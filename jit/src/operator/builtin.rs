//! The instructions that generated code leaves to the runtime.

use super::Type::{I32, I64, Ref};
use crate::abi::convention::Convention;

macro_rules! builtins {
    ($($(#[$doc:meta])* $name:ident($($param:ident),*) $(-> $result:ident)?,)*) => {
        /// An instruction that the runtime carries out in Rust.
        ///
        /// Its immediates follow its operands as `I32` parameters. An `I64` index or length may be given as an `I32`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Builtin {
            $($(#[$doc])* $name,)*
        }

        impl Builtin {
            /// Every builtin, in the order of its discriminant.
            pub const ALL: &[Builtin] = &[$(Builtin::$name),*];

            pub fn convention(self) -> Convention<'static> {
                match self {
                    $(Builtin::$name => Convention { params: &[$($param),*], results: &[$($result)?] },)*
                }
            }
        }
    };
}

builtins! {
    /// `memory.copy` and `memory.fill` within the first memory, which have a quick way for short lengths.
    HeapCopy(I64, I64, I64),
    HeapFill(I64, I32, I64),
    MemoryGrow(I64, I32) -> I64,
    MemoryCopy(I64, I64, I64, I32, I32),
    MemoryFill(I64, I32, I64, I32),
    MemoryInit(I64, I32, I32, I32, I32),
    DataDrop(I32),
    TableGet(I64, I32) -> Ref,
    TableSet(I64, Ref, I32),
    TableSize(I32) -> I64,
    TableGrow(Ref, I64, I32) -> I64,
    TableFill(I64, Ref, I64, I32),
    TableCopy(I64, I64, I64, I32, I32),
    TableInit(I64, I32, I32, I32, I32),
    ElemDrop(I32),
    /// Takes a tag, and gives an exception whose payload has yet to be written.
    NewException(Ref) -> Ref,
    /// Unwinds to the nearest call that catches, and so does not return.
    Throw(Ref),
}
