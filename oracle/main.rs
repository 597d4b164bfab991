//! The generated programs of `tests/differential` against Wasmtime, which has the exceptions that Wasmi lacks.

#[path = "../tests/differential/campaign.rs"]
mod campaign;
mod cranelift;
#[path = "../tests/differential/interpreter.rs"]
mod interpreter;
#[path = "../tests/differential/loop_nests/mod.rs"]
mod loop_nests;
#[path = "../tests/differential/operators.rs"]
mod operators;
#[path = "../tests/differential/proposals.rs"]
mod proposals;
#[path = "../tests/differential/shape.rs"]
mod shape;
#[path = "../tests/differential/smith.rs"]
mod smith;
#[path = "../tests/differential/types.rs"]
mod types;
#[path = "../tests/differential/vector_operators.rs"]
mod vector_operators;

#[path = "../tests/support"]
pub mod support {
    pub mod guest;
    pub mod mode;
    mod mode_flags;
    pub mod recording;
    pub mod rerun;
    pub mod value;
}

use cranelift::Wasmtime;

#[test]
fn wasm_smith_modules() {
    campaign::run::<Wasmtime>(smith::GENERATOR);
}

#[test]
fn loop_nest_modules() {
    campaign::run::<Wasmtime>(loop_nests::GENERATOR);
}
