//! Asks an engine what a list of calls should do.

use skerry::Trap;
use wasmparser::WasmFeatures;

use super::guest::{Outcome, State, Step};
use super::value::Call;

/// An instance in an engine whose answers are taken to be right.
pub trait Oracle: Sized {
    /// The proposals that it cannot run, or in which its answers may rightly differ from Skerry's.
    const LACKS: WasmFeatures;

    /// Instantiates a module that has no imports, or gives the trap that this ends in.
    fn instantiate(wasm: &[u8]) -> Result<Self, Trap>;

    fn call(&mut self, call: &Call) -> Outcome;

    fn state(&mut self) -> State;

    /// The depth at which a stack runs out is not specified, so the steps stop short of a call that exhausts it.
    fn record(wasm: &[u8], calls: impl IntoIterator<Item = Call>) -> Result<Vec<Step>, Trap> {
        let mut oracle = Self::instantiate(wasm)?;
        let steps =
            calls.into_iter().map(|call| Step { outcome: oracle.call(&call), state: Some(oracle.state()), call });
        Ok(steps.take_while(|step| step.outcome != Err(Trap::StackExhausted)).collect())
    }
}
