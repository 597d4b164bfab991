//! Wasmi as an oracle.
//!
//! Skerry's two tiers share their instruction emitters, so only another engine can catch a fault in those.

use skerry::Trap;
use wasmi::errors::{ErrorKind, InstantiationError};
use wasmi::{CompilationMode, Config, Engine, Error, F32, F64, Instance, Module, Nullable, Store, TrapCode, Val};
use wasmparser::WasmFeatures;

use super::guest::{Outcome, State, Step};
use super::recording::Oracle;
use super::value::{Call, Value};

/// Far less than Skerry's stack, so that a recursion which Wasmi finishes is one that Skerry must finish too.
const STACK_BYTES: usize = 1 << 20;

/// Makes the calls on one instance of `wasm` in Wasmi.
pub fn record(wasm: &[u8], calls: impl IntoIterator<Item = Call>) -> Result<Vec<Step>, Trap> {
    Wasmi::record(wasm, calls)
}

pub struct Wasmi {
    store: Store<()>,
    instance: Instance,
}

impl Oracle for Wasmi {
    const LACKS: WasmFeatures =
        WasmFeatures::EXCEPTIONS.union(WasmFeatures::LEGACY_EXCEPTIONS).union(WasmFeatures::RELAXED_SIMD);

    fn instantiate(wasm: &[u8]) -> Result<Self, Trap> {
        let mut config = Config::default();
        config.compilation_mode(CompilationMode::Eager).set_max_stack_height(STACK_BYTES).wasm_wide_arithmetic(true);
        let engine = Engine::new(&config);
        let module = Module::new(&engine, wasm).expect("Wasmi rejects the module");
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &module, &[]).map_err(trap_of)?;
        Ok(Wasmi { store, instance })
    }

    fn call(&mut self, call: &Call) -> Outcome {
        let function = self.instance.get_func(&self.store, &call.export).expect("no such export");
        let arguments: Vec<Val> = call.arguments.iter().map(to_val).collect();
        let mut results = vec![Val::I32(0); function.ty(&self.store).results().len()];
        function.call(&mut self.store, &arguments, &mut results).map_err(trap_of)?;
        Ok(results.iter().map(from_val).collect())
    }

    fn state(&mut self) -> State {
        let mut state = State::default();
        for export in self.instance.exports(&self.store) {
            let name = export.name().to_owned();
            if let Some(global) = export.clone().into_global() {
                state.globals.insert(name, from_val(&global.get(&self.store)));
            } else if let Some(memory) = export.into_memory() {
                state.memories.insert(name, memory.data(&self.store).to_vec());
            }
        }
        state
    }
}

fn trap_of(error: Error) -> Trap {
    if let ErrorKind::Instantiation(InstantiationError::ElementSegmentDoesNotFit { .. }) = error.kind() {
        return Trap::TableOutOfBounds;
    }
    match error.as_trap_code() {
        Some(TrapCode::UnreachableCodeReached) => Trap::Unreachable,
        Some(TrapCode::MemoryOutOfBounds) => Trap::MemoryOutOfBounds,
        Some(TrapCode::TableOutOfBounds) => Trap::TableOutOfBounds,
        Some(TrapCode::IndirectCallToNull) => Trap::UninitializedElement,
        Some(TrapCode::BadSignature) => Trap::IndirectCallTypeMismatch,
        Some(TrapCode::IntegerDivisionByZero) => Trap::IntegerDivideByZero,
        Some(TrapCode::IntegerOverflow) => Trap::IntegerOverflow,
        Some(TrapCode::BadConversionToInteger) => Trap::InvalidConversionToInteger,
        Some(TrapCode::StackOverflow) => Trap::StackExhausted,
        _ => panic!("Wasmi failed: {error}"),
    }
}

fn to_val(value: &Value) -> Val {
    match *value {
        Value::I32(value) => value.into(),
        Value::I64(value) => value.into(),
        Value::F32(bits) => F32::from_bits(bits).into(),
        Value::F64(bits) => F64::from_bits(bits).into(),
        Value::V128(bits) => Val::V128(bits.into()),
        Value::NullFunc => Val::FuncRef(Nullable::Null),
        Value::NullExtern => Val::ExternRef(Nullable::Null),
        Value::NullExn | Value::NonNull | Value::Thrown => panic!("{value:?} cannot be an argument"),
    }
}

fn from_val(val: &Val) -> Value {
    match val {
        Val::I32(value) => Value::I32(*value),
        Val::I64(value) => Value::I64(*value),
        Val::F32(value) => Value::F32(value.to_bits()),
        Val::F64(value) => Value::F64(value.to_bits()),
        Val::V128(bits) => Value::V128(bits.as_u128()),
        Val::FuncRef(Nullable::Null) => Value::NullFunc,
        Val::ExternRef(Nullable::Null) => Value::NullExtern,
        Val::FuncRef(_) | Val::ExternRef(_) => Value::NonNull,
    }
}
