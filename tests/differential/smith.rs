//! Cases from wasm-smith, which reaches odd corners of the instruction set and of the control structure.

use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_smith::{Config, InstructionKind, InstructionKinds, MemoryOffsetChoices};
use wasmi::ValType;

use crate::campaign::Case;
use crate::scalar::{SCRATCH_LOCALS, Scalar};
use crate::support::value::{Call, Value};

/// wasm-smith makes only trivial code once its input runs out.
const INPUT_BYTES: usize = 40_000;

/// The calls and loop iterations that one call from the host may make before it traps.
const FUEL: u32 = 500;

const CALLS_PER_EXPORT: usize = 12;

pub fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let mut input = vec![0; INPUT_BYTES];
    rng.fill(&mut input);
    let mut module = wasm_smith::Module::new(config(&mut rng), &mut Unstructured::new(&input)).unwrap();
    let fuel_global = module.ensure_termination(FUEL).unwrap();
    let wasm = module.to_bytes();
    Case { text: finish(&wasmprinter::print_bytes(&wasm).unwrap(), fuel_global), calls: calls(&wasm, &mut rng) }
}

fn config(rng: &mut Rng) -> Config {
    use InstructionKind::{Control, Memory, Numeric, Parametric, Reference, Table, Variable};

    // Left to itself, a function branches out or traps within a few instructions. So most modules may not trap,
    // and some have no control instructions at all.
    let disallow_traps = rng.u8(..4) != 0;
    let mut kinds = vec![Numeric, Variable, Parametric];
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
        max_data_segments: 4,
        max_element_segments: 4,
        max_tables: 2,
        // With small declared limits, `grow` succeeds or fails alike in every engine.
        memory_max_size_required: true,
        max_memory32_bytes: 2 << 16,
        table_max_size_required: true,
        max_table_elements: 200,

        compact_imports_enabled: false,
        exceptions_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        simd_enabled: false,
        tail_call_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Config::default()
    }
}

/// Adds what wasm-smith leaves out: a way to refill the fuel, and canonical NaNs after a change of float width.
fn finish(text: &str, fuel_global: u32) -> String {
    let mut text = text.trim_end().strip_suffix(')').unwrap().to_owned();
    for (ty, conversion) in [(Scalar::F32, "f32.demote_f64"), (Scalar::F64, "f64.promote_f32")] {
        text = text.replace(conversion, &format!("{conversion} call $canonical_{ty}"));
        let body = ty.canonical("(local.get 0)");
        text += &format!("  (func $canonical_{ty} (param {ty}) (result {ty}) {SCRATCH_LOCALS} {body})\n");
    }
    text + &format!("  (func (export \"refuel\") (global.set {fuel_global} (i32.const {FUEL})))\n)")
}

/// Calls every exported function in turn, again and again, with new arguments each time.
fn calls(wasm: &[u8], rng: &mut Rng) -> Vec<Call> {
    let module = wasmi::Module::new(&wasmi::Engine::default(), wasm).unwrap();
    let mut functions: Vec<_> =
        module.exports().filter_map(|export| Some((export.name(), export.ty().func()?.clone()))).collect();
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
        ValType::I32 => Scalar::I32.random(rng),
        ValType::I64 => Scalar::I64.random(rng),
        ValType::F32 => Scalar::F32.random(rng),
        ValType::F64 => Scalar::F64.random(rng),
        ValType::FuncRef => Value::NullFunc,
        ValType::ExternRef => Value::NullExtern,
        ValType::V128 => panic!("SIMD is switched off"),
    }
}
