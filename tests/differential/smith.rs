//! Cases from wasm-smith, which reaches odd corners of the instruction set and of the control structure.

use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_smith::{Config, InstructionKind, InstructionKinds, MemoryOffsetChoices};
use wasmparser::types::EntityType;
use wasmparser::{ValType, Validator, WasmFeatures};

use crate::campaign::{Case, Generator};
use crate::operators::OPERATORS;
use crate::support::value::{Call, Value};
use crate::types::{Type, scratch_locals};
use crate::vector_operators::VECTOR_OPERATORS;

/// wasm-smith makes only trivial code once its input runs out.
const INPUT_BYTES: usize = 40_000;

/// The calls and loop iterations that one call from the host may make before it traps.
const FUEL: u32 = 500;

const CALLS_PER_EXPORT: usize = 12;

pub const GENERATOR: Generator = Generator { generate, usual_cases: 150, own_proposals: &[] };

fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let mut input = vec![0; INPUT_BYTES];
    rng.fill(&mut input);
    let mut module = wasm_smith::Module::new(config(&mut rng), &mut Unstructured::new(&input)).unwrap();
    let fuel_global = module.ensure_termination(FUEL).unwrap();
    let wasm = module.to_bytes();
    let text = finish(&wasmprinter::print_bytes(&wasm).unwrap(), fuel_global);
    Case { text, standard_text: None, calls: calls(&wasm, &mut rng) }
}

fn config(rng: &mut Rng) -> Config {
    use InstructionKind::{Control, Memory, Numeric, Parametric, Reference, Table, Variable, Vector};

    // Left to itself, a function branches out or traps within a few instructions. So most modules may not trap,
    // and some have no control instructions at all. Vector operators are made only where traps are allowed.
    let simd_enabled = rng.u8(..3) == 0;
    let disallow_traps = !simd_enabled && rng.u8(..4) != 0;
    let mut kinds = vec![Numeric, Vector, Variable, Parametric];
    kinds.extend([Control, Memory, Reference, Table].into_iter().filter(|_| rng.u8(..4) != 0));
    Config {
        disallow_traps,
        allowed_instructions: InstructionKinds::new(&kinds),
        memory_offset_choices: MemoryOffsetChoices(98, 1, 1),
        canonicalize_nans: true,
        export_everything: true,
        allow_start_export: false,
        max_imports: 0,
        min_types: 4,
        max_types: 12,
        min_funcs: 4,
        max_funcs: 12,
        max_instructions: 400,
        min_globals: 2,
        max_globals: 12,
        min_memories: 1,
        max_memories: rng.usize(1..=3),
        min_tags: 1,
        max_tags: 3,
        max_data_segments: 4,
        max_element_segments: 4,
        max_tables: 2,
        // With small declared limits, `grow` succeeds or fails alike in every engine.
        memory_max_size_required: true,
        max_memory32_bytes: 2 << 16,
        max_memory64_bytes: 2 << 16,
        table_max_size_required: true,
        max_table_elements: 200,

        simd_enabled,
        relaxed_simd_enabled: simd_enabled && rng.u8(..4) == 0,
        exceptions_enabled: rng.u8(..3) == 0,
        memory64_enabled: rng.bool(),
        tail_call_enabled: rng.bool(),
        wide_arithmetic_enabled: true,
        compact_imports_enabled: false,
        gc_enabled: false,
        threads_enabled: false,
        ..Config::default()
    }
}

/// Adds what wasm-smith leaves out: a way to refill the fuel, and canonical NaNs after a change of float width or a
/// relaxed operator.
fn finish(text: &str, fuel_global: u32) -> String {
    let mut text = text.trim_end().strip_suffix(')').unwrap().to_owned();
    for operator in OPERATORS.iter().chain(&*VECTOR_OPERATORS) {
        let (name, ty, shape) = (&operator.name, operator.result, operator.float_result_shape());
        if (name.contains("mote_") || operator.is_relaxed() && shape.is_some()) && text.contains(name) {
            text = text.replace(name, &format!("{name} call ${name}"));
            let body = shape.map_or(ty.canonical("(local.get 0)"), |shape| shape.canonical("(local.get 0)"));
            text += &format!("  (func ${name} (param {ty}) (result {ty}) {} {body})\n", scratch_locals(&[ty]));
        }
    }
    text + &format!("  (func (export \"refuel\") (global.set {fuel_global} (i32.const {FUEL})))\n)")
}

/// Calls every exported function in turn, again and again, with new arguments each time.
fn calls(wasm: &[u8], rng: &mut Rng) -> Vec<Call> {
    let types = Validator::new_with_features(WasmFeatures::all()).validate_all(wasm).unwrap();
    let function = |(name, entity)| match entity {
        EntityType::FuncExact(id) => Some((name, types[id].unwrap_func())),
        _ => None,
    };
    let mut functions: Vec<(&str, _)> = types.as_ref().core_exports().unwrap().filter_map(function).collect();
    functions.sort_by_key(|(name, _)| *name);
    let mut calls = Vec::new();
    for (name, ty) in functions.iter().cycle().take(functions.len() * CALLS_PER_EXPORT) {
        calls.push(Call::new(*name, ty.params().iter().map(|ty| argument(*ty, rng))));
        calls.push(Call::new("refuel", []));
    }
    calls
}

fn argument(ty: ValType, rng: &mut Rng) -> Value {
    match ty {
        ValType::I32 => Type::I32.random(rng),
        ValType::I64 => Type::I64.random(rng),
        ValType::F32 => Type::F32.random(rng),
        ValType::F64 => Type::F64.random(rng),
        ValType::V128 => Type::V128.random(rng),
        ValType::FUNCREF => Value::NullFunc,
        ValType::EXTERNREF => Value::NullExtern,
        ValType::EXNREF => Value::NullExn,
        ValType::Ref(_) => panic!("{ty} needs a proposal that is switched off"),
    }
}
