//! An instance in Skerry, and the check that it takes a list of steps as expected.

use std::collections::BTreeMap;

use skerry::{Error, Exception, Extern, Global, Instance, Linker, Memory, Module, Store, Trap, Val};

use super::value::{Call, Value};

pub type Outcome = Result<Vec<Value>, Trap>;

/// A call, with how it must end and what it must leave behind.
#[derive(Clone)]
pub struct Step {
    pub call: Call,
    pub outcome: Outcome,
    /// Known only for a step that an oracle recorded.
    pub state: Option<State>,
}

/// The exported globals and memories, by name.
#[derive(Clone, Default)]
pub struct State {
    pub globals: BTreeMap<String, Value>,
    pub memories: BTreeMap<String, Vec<u8>>,
}

pub struct Guest<T: 'static = ()> {
    pub store: Store<T>,
    pub instance: Instance,
    globals: Vec<(String, Global)>,
    memories: Vec<(String, Memory)>,
}

impl<T> Guest<T> {
    /// Instantiates a module that has no imports. A segment or the start function may trap.
    pub fn new(mut store: Store<T>, module: &Module) -> Result<Self, Trap> {
        let instance = Linker::new(store.engine()).instantiate(&mut store, module).map_err(trap_of)?;
        Ok(Guest::of(store, instance))
    }

    pub fn of(mut store: Store<T>, instance: Instance) -> Self {
        let (mut globals, mut memories) = (Vec::new(), Vec::new());
        for (name, export) in instance.exports(&mut store).unwrap() {
            match export {
                Extern::Global(global) => globals.push((name, global)),
                Extern::Memory(memory) => memories.push((name, memory)),
                _ => {}
            }
        }
        Guest { store, instance, globals, memories }
    }

    pub fn call(&mut self, call: &Call) -> Outcome {
        let function = self.instance.get_func(&mut self.store, &call.export).expect("no such export");
        let arguments: Vec<Val> = call.arguments.iter().map(to_val).collect();
        let mut results = vec![Val::I32(0); function.ty(&self.store).unwrap().results().len()];
        let Err(error) = function.call(&mut self.store, &arguments, &mut results) else {
            return Ok(results.iter().map(from_val).collect());
        };
        let thrown =
            error.downcast_ref().map(|thrown: &Exception| Value::thrown(thrown.payload().iter().map(from_val)));
        thrown.ok_or_else(|| trap_of(error))
    }

    /// Takes each step, and panics at the first difference.
    pub fn follow(&mut self, steps: &[Step]) {
        for (index, step) in steps.iter().enumerate() {
            let outcome = match (self.call(&step.call), &step.outcome) {
                // Other engines have one trap for every index that is past a table's end, `call_indirect`'s included.
                (Err(Trap::UndefinedElement), Err(Trap::TableOutOfBounds)) if step.state.is_some() => {
                    Err(Trap::TableOutOfBounds)
                }
                (outcome, _) => outcome,
            };
            assert_eq!(outcome, step.outcome, "Skerry (left) is wrong at step {index}, {:?}", step.call);
            if let Some(difference) = step.state.as_ref().and_then(|state| self.difference_from(state)) {
                panic!("{difference} after step {index}, {:?}", step.call);
            }
            // A short test would otherwise be over before any background compile was.
            self.store.engine().wait_for_compiles();
        }
    }

    pub fn state(&self) -> State {
        let globals = self.globals.iter().map(|(name, global)| (name.clone(), self.value_of(global)));
        let memories = self.memories.iter().map(|(name, memory)| (name.clone(), self.bytes_of(memory).to_vec()));
        State { globals: globals.collect(), memories: memories.collect() }
    }

    fn difference_from(&self, state: &State) -> Option<String> {
        let in_globals = self.globals.iter().filter_map(|(name, global)| {
            let (actual, expected) = (self.value_of(global), state.globals[name]);
            (actual != expected).then(|| format!("global {name:?} is {actual:?}, not {expected:?},"))
        });
        let in_memories = self.memories.iter().filter_map(|(name, memory)| {
            let (actual, expected) = (self.bytes_of(memory), &state.memories[name]);
            (actual != expected).then(|| match actual.iter().zip(expected).position(|(left, right)| left != right) {
                Some(at) => format!("byte {at} of memory {name:?} is {:#x}, not {:#x},", actual[at], expected[at]),
                None => format!("memory {name:?} has {} bytes, not {},", actual.len(), expected.len()),
            })
        });
        in_globals.chain(in_memories).next()
    }

    fn value_of(&self, global: &Global) -> Value {
        from_val(&global.get(&self.store).unwrap())
    }

    fn bytes_of(&self, memory: &Memory) -> &[u8] {
        memory.data(&self.store).unwrap()
    }
}

fn trap_of(error: Error) -> Trap {
    *error.downcast_ref().unwrap_or_else(|| panic!("an error that is not a trap: {error}"))
}

fn to_val(value: &Value) -> Val {
    match *value {
        Value::I32(value) => Val::I32(value),
        Value::I64(value) => Val::I64(value),
        Value::F32(bits) => Val::F32(bits),
        Value::F64(bits) => Val::F64(bits),
        Value::V128(bits) => Val::V128(bits),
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
        Val::V128(bits) => Value::V128(bits),
        Val::FuncRef(None) => Value::NullFunc,
        Val::ExternRef(None) => Value::NullExtern,
        Val::ExnRef(None) => Value::NullExn,
        _ => Value::NonNull,
    }
}
