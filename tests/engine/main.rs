//! Written tests of the engine through its public API, each run in every mode unless it is about one of them.
//!
//! Most aim at a kind of fault that other engines have shipped.

#[macro_use]
mod script;
#[path = "../support/mod.rs"]
pub mod support;

mod addresses;
mod backtraces;
mod bulk;
mod control;
mod exactness;
mod exceptions;
mod host;
mod inlining;
mod large_shapes;
mod linking;
mod memories;
mod osr;
mod ownership;
mod references;
mod samples;
mod shifts;
mod signals;
mod stack;
mod tail_calls;
mod tiering;
mod traps;
mod vector_values;
mod vectors;
