//! Skerry, in every mode, against Wasmi: on generated programs, and on every scalar operator.

mod campaign;
mod folding;
mod loop_nests;
mod operators;
mod scalar;
mod smith;
#[path = "../support/mod.rs"]
pub mod support;

#[test]
fn wasm_smith_modules() {
    campaign::run(smith::generate, 150);
}

#[test]
fn loop_nest_modules() {
    campaign::run(loop_nests::generate, 45);
}
