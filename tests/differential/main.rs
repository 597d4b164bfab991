//! Skerry, in every mode, against Wasmi: on generated programs, and on every operator.

mod campaign;
mod folding;
mod interpreter;
mod loop_nests;
mod operators;
mod proposals;
mod shape;
mod smith;
#[path = "../support/mod.rs"]
pub mod support;
mod types;
mod vector_operators;

use support::oracle::Wasmi;

#[test]
fn wasm_smith_modules() {
    campaign::run::<Wasmi>(smith::GENERATOR);
}

#[test]
fn loop_nest_modules() {
    campaign::run::<Wasmi>(loop_nests::GENERATOR);
}
