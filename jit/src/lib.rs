//! Skerry's optimizing compiler: bytecode and a profile in, machine code and its tables out.
//!
//! A function passes through one module after another:
//!
//! ```text
//! bytecode → build → graph → simplify ⇄ flow → schedule → select → machine → allocate → emit
//! ```
//!
//! `passes` is the table that drives them. [`abi`], [`operator`] and [`x64`] are shared with the interpreter.
//! This crate serves the `skerry` crate, and its interface changes with that.

#![forbid(unsafe_code)]

pub mod abi;
mod allocate;
mod build;
pub mod bytecode;
mod emit;
mod evaluate;
mod flow;
mod graph;
pub mod ids;
mod liveness;
mod machine;
pub mod operator;
mod origins;
mod passes;
mod schedule;
mod select;
mod simplify;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
pub mod tuning;
pub mod x64;

pub use allocate::Location;
use bytecode::{BlockIndex, ModuleInfo, Profile};
pub use emit::{Code, DirectCall, ExitFrame, SideExit};
pub use graph::{Resume, Surprise};
pub use passes::{Compiler, Report, optional_passes};

/// A function to compile.
pub struct Request<'a> {
    pub module: &'a ModuleInfo,
    pub program: &'a dyn Program,
    pub function: u32,
    pub entry: Entry,
    pub options: Options<'a>,
}

/// Gives the compiler the function that it compiles and those that it may inline, all of which the module defines.
pub trait Program {
    /// The length of the function's body in bytes.
    fn size(&self, function: u32) -> usize;
    /// Without one, the function is not inlined.
    fn source(&self, function: u32) -> Option<Source<'_>>;
}

/// What there is to know about one function.
pub struct Source<'a> {
    /// Its body, which must have been validated, and where that is in the module.
    pub code: &'a [u8],
    pub offset: u32,
    /// Without one, frequencies are guessed from the shape of the code.
    pub profile: Option<Profile>,
    /// Without this, or without a profile, every path is compiled.
    pub pruning: Option<Pruning>,
}

/// Where compiled code starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Call,
    /// At this loop header, in place of an interpreted frame whose image is its one argument.
    Loop(BlockIndex),
}

/// Which paths that never ran are replaced by side exits.
#[derive(Clone, Copy, Debug)]
pub struct Pruning {
    /// How often the branch must have run.
    pub min_runs: u64,
    /// How large the path must be, without a loop in it and with one.
    pub min_size: u32,
    pub min_loop_size: u32,
}

impl Default for Pruning {
    fn default() -> Self {
        Self {
            min_runs: tuning::MIN_RUNS_TO_PRUNE,
            min_size: tuning::MIN_PRUNED_SIZE,
            min_loop_size: tuning::MIN_PRUNED_LOOP_SIZE,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// The [`optional_passes`] to skip.
    pub disabled: &'a [&'static str],
    /// Whether to skip inlining and the costly passes, which about halves the time.
    pub is_hurried: bool,
    /// Whether to check what each pass leaves.
    pub verify: bool,
    /// Whether to write [`Report::dump`].
    pub dump: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("its graph or its sets of live values are over the size limit")]
    TooLarge,
    #[error("the check after the `{pass}` pass failed: {fault}")]
    FailedCheck { pass: &'static str, fault: String },
}
