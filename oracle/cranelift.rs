//! Wasmtime, with its Cranelift compiler, as an oracle.

use skerry::Trap;
use wasmparser::WasmFeatures;
use wasmtime::{Config, Engine, Error, Instance, Module, OptLevel, Store, Val};

use crate::support::guest::{Outcome, State};
use crate::support::recording::Oracle;
use crate::support::value::{Call, Value};

pub struct Wasmtime {
    store: Store<()>,
    instance: Instance,
}

impl Oracle for Wasmtime {
    const LACKS: WasmFeatures = WasmFeatures::LEGACY_EXCEPTIONS.union(WasmFeatures::RELAXED_SIMD);

    fn instantiate(wasm: &[u8]) -> Result<Self, Trap> {
        let mut config = Config::new();
        config.wasm_exceptions(true).wasm_wide_arithmetic(true);
        // Compiling takes longer than running, and an oracle that does less has fewer faults of its own.
        config.cranelift_opt_level(OptLevel::None).wasm_backtrace_max_frames(None);
        let engine = Engine::new(&config).unwrap();
        let module = Module::new(&engine, wasm).expect("Wasmtime rejects the module");
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &module, &[]).map_err(trap_of)?;
        Ok(Wasmtime { store, instance })
    }

    fn call(&mut self, call: &Call) -> Outcome {
        let store = &mut self.store;
        let function = self.instance.get_func(&mut *store, &call.export).expect("no such export");
        let arguments: Vec<Val> = call.arguments.iter().map(to_val).collect();
        let mut results = vec![Val::I32(0); function.ty(&*store).results().len()];
        let ended = function.call(&mut *store, &arguments, &mut results);
        if let Some(exception) = store.take_pending_exception() {
            return Ok(Value::thrown(exception.fields(store).unwrap().map(|field| from_val(&field))));
        }
        ended.map(|()| results.iter().map(from_val).collect()).map_err(trap_of)
    }

    fn state(&mut self) -> State {
        let exports = self.instance.exports(&mut self.store);
        let exports: Vec<_> = exports.map(|export| (export.name().to_owned(), export.into_extern())).collect();
        let mut state = State::default();
        for (name, export) in exports {
            if let Some(global) = export.clone().into_global() {
                state.globals.insert(name, from_val(&global.get(&mut self.store)));
            } else if let Some(memory) = export.into_memory() {
                state.memories.insert(name, memory.data(&self.store).to_vec());
            }
        }
        state
    }
}

fn trap_of(error: Error) -> Trap {
    match error.downcast_ref() {
        Some(wasmtime::Trap::UnreachableCodeReached) => Trap::Unreachable,
        Some(wasmtime::Trap::MemoryOutOfBounds) => Trap::MemoryOutOfBounds,
        Some(wasmtime::Trap::TableOutOfBounds) => Trap::TableOutOfBounds,
        Some(wasmtime::Trap::IndirectCallToNull) => Trap::UninitializedElement,
        Some(wasmtime::Trap::BadSignature) => Trap::IndirectCallTypeMismatch,
        Some(wasmtime::Trap::IntegerDivisionByZero) => Trap::IntegerDivideByZero,
        Some(wasmtime::Trap::IntegerOverflow) => Trap::IntegerOverflow,
        Some(wasmtime::Trap::BadConversionToInteger) => Trap::InvalidConversionToInteger,
        // The generators make no other instruction that traps on null.
        Some(wasmtime::Trap::NullReference) => Trap::NullExceptionReference,
        Some(wasmtime::Trap::StackOverflow) => Trap::StackExhausted,
        _ => panic!("Wasmtime failed: {error:?}"),
    }
}

fn to_val(value: &Value) -> Val {
    match *value {
        Value::I32(value) => Val::I32(value),
        Value::I64(value) => Val::I64(value),
        Value::F32(bits) => Val::F32(bits),
        Value::F64(bits) => Val::F64(bits),
        Value::V128(bits) => Val::V128(bits.into()),
        Value::NullFunc => Val::FuncRef(None),
        Value::NullExtern => Val::ExternRef(None),
        Value::NullExn => Val::ExnRef(None),
        Value::NonNull | Value::Thrown => panic!("{value:?} cannot be an argument"),
    }
}

fn from_val(val: &Val) -> Value {
    match *val {
        Val::I32(value) => Value::I32(value),
        Val::I64(value) => Value::I64(value),
        Val::F32(bits) => Value::F32(bits),
        Val::F64(bits) => Value::F64(bits),
        Val::V128(bits) => Value::V128(bits.as_u128()),
        Val::FuncRef(None) => Value::NullFunc,
        Val::ExternRef(None) => Value::NullExtern,
        Val::ExnRef(None) => Value::NullExn,
        _ => Value::NonNull,
    }
}
