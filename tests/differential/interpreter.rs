//! Skerry's own interpreter as the oracle, for the modules that no other can judge.

use skerry::{Module, Store, Trap};
use wasmparser::WasmFeatures;

use crate::support::guest::{Guest, Outcome, State};
use crate::support::mode::Mode;
use crate::support::recording::Oracle;
use crate::support::value::Call;

pub struct Interpreter(Guest);

impl Oracle for Interpreter {
    const LACKS: WasmFeatures = WasmFeatures::empty();

    fn instantiate(wasm: &[u8]) -> Result<Self, Trap> {
        let engine = Mode::Interp.engine();
        Guest::new(Store::new(&engine, ()), &Module::new(&engine, wasm).unwrap()).map(Interpreter)
    }

    fn call(&mut self, call: &Call) -> Outcome {
        self.0.call(call)
    }

    fn state(&mut self) -> State {
        self.0.state()
    }
}
