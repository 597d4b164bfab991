//! Asks Wasmi what a list of calls should do.
//!
//! Skerry's two tiers share their instruction emitters, so only another engine can catch a fault in those.

use skerry::Trap;
use wasmi::errors::{ErrorKind, InstantiationError};
use wasmi::{CompilationMode, Config, Engine, Error, F32, F64, Instance, Module, Nullable, Store, TrapCode, Val};

use super::guest::{State, Step};
use super::value::{Call, Value};

/// Far less than Skerry's stack, so that a recursion which Wasmi finishes is one that Skerry must finish too.
const STACK_BYTES: usize = 1 << 20;

/// Makes the calls on one instance of `wasm`, or gives the trap that its instantiation ends in.
///
/// The depth at which a stack runs out is not specified, so the steps stop short of a call that exhausts it.
pub fn record(wasm: &[u8], calls: impl IntoIterator<Item = Call>) -> Result<Vec<Step>, Trap> {
    let engine =
        Engine::new(Config::default().compilation_mode(CompilationMode::Eager).set_max_stack_height(STACK_BYTES));
    let module = Module::new(&engine, wasm).expect("Wasmi rejects the module");
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &module, &[]).map_err(trap_of)?;
    let memory = instance.exports(&store).find_map(|export| export.into_memory());
    let mut globals: Vec<_> =
        instance.exports(&store).filter_map(|export| Some((export.name().to_owned(), export.into_global()?))).collect();
    globals.sort_by(|(left, _), (right, _)| left.cmp(right));

    let steps = calls.into_iter().map(|call| {
        let function = instance.get_func(&store, &call.export).expect("no such export");
        let arguments: Vec<Val> = call.arguments.iter().map(to_val).collect();
        let mut results = vec![Val::I32(0); function.ty(&store).results().len()];
        let ended = function.call(&mut store, &arguments, &mut results).map_err(trap_of);
        let state = State {
            globals: globals.iter().map(|(_, global)| from_val(&global.get(&store))).collect(),
            memory: memory.map_or(Vec::new(), |memory| memory.data(&store).to_vec()),
        };
        Step { call, outcome: ended.map(|()| results.iter().map(from_val).collect()), state: Some(state) }
    });
    Ok(steps.take_while(|step| step.outcome != Err(Trap::StackExhausted)).collect())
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
        Value::NullFunc => Val::FuncRef(Nullable::Null),
        Value::NullExtern => Val::ExternRef(Nullable::Null),
        Value::NonNull => panic!("only a null reference can be an argument"),
    }
}

fn from_val(val: &Val) -> Value {
    match val {
        Val::I32(value) => Value::I32(*value),
        Val::I64(value) => Value::I64(*value),
        Val::F32(value) => Value::F32(value.to_bits()),
        Val::F64(value) => Value::F64(value.to_bits()),
        Val::FuncRef(Nullable::Null) => Value::NullFunc,
        Val::ExternRef(Nullable::Null) => Value::NullExtern,
        Val::FuncRef(_) | Val::ExternRef(_) => Value::NonNull,
        Val::V128(_) => panic!("SIMD is switched off"),
    }
}
