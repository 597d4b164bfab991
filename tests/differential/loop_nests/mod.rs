//! Cases that look like compiled programs, which wasm-smith rarely makes: long-running loop nests with many live
//! values, memory traffic that stays in bounds, calls with long signatures, and branches that first fire late.
//! They are also full of the shapes that an optimizer rewrites, and of near misses that it must leave alone.
//!
//! Every program ends: loops are counted, other branches go forward, and a function calls only earlier ones,
//! or its own family to a counted depth. Floats may hold any NaN, and are made canonical wherever their bits
//! could be seen.
//!
//! This file lays out the module, within what `plan` allows. `function` holds the state of one body, which the other
//! files add code to.

mod aliasing;
mod calls;
mod control;
mod dead_loops;
mod diamonds;
mod expression;
mod flags;
mod function;
mod helpers;
mod idioms;
mod inputs;
mod loops;
mod machines;
mod memory;
mod pattern;
mod plan;
mod shuffles;
mod statement;
mod throws;
mod tries;
mod vector_idioms;
mod vectors;
mod wide;

use fastrand::Rng;

use crate::campaign::{Case, Generator};
use crate::support::value::Call;
use crate::types::{Type, clause, constant};
use calls::FIRST_SLOTS;
use function::Function;
use inputs::{EDGES_ADDRESS, EDGES_BYTES, edge_table};
use plan::Plan;

/// How often the entry function is called. The global `$round` counts these calls.
const ROUNDS: i32 = 10;

/// The entry function's loop nests run at least this many times, and no other function's do.
const LEAST_ENTRY_ITERATIONS: u64 = 200;

const GLOBALS_PER_TYPE: usize = 2;

/// The length of the passive data segment.
const DATA_BYTES: usize = 64;

/// Where the shadow stack begins in each round.
const STACK_TOP: u32 = 4096;

/// The origins never change, but the host could change them, so nothing is known of an address made from one.
const PRELUDE: &str = r#"
(global $round (mut i32) (i32.const 0))
(global $trace (export "trace") (mut i64) (i64.const 0))
(global $ticks (export "ticks") (mut i32) (i32.const 0))
(global $stack (export "stack") (mut i32) (i32.const 0))
(global $i32_origin (export "i32 origin") (mut i32) (i32.const 24))
(global $i64_origin (export "i64 origin") (mut i64) (i64.const 24))
(func $misfit (param externref))
(func $identity (param i32) (result i32) (local.get 0))
(func $scribble (param i32) (i64.store $main offset=2 (local.get 0) (global.get $trace)))
(func (export "next round") (global.set $round (i32.add (global.get $round) (i32.const 1))) (call $undo_damage))
(func $fill_with_noise (local $at i32) (local $noise i64)
  (loop $next
    (local.set $noise (i64.add (i64.mul (local.get $noise) (i64.const 0x2545f4914f6cdd1d)) (i64.const 0x9e3779b9)))
    (i64.store $main (local.get $at) (i64.rotl (local.get $noise) (i64.const 23)))
    (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 65536)))))
"#;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Its loop nests run up to this many times.
    Nest { iterations: u64 },
    /// Small enough to inline.
    Helper,
    /// A helper that calls its own family. Its first parameter limits the depth.
    Recursive,
    /// The same, but by tail calls, and so for longer.
    Chain,
}

/// Functions of one signature, side by side in the table, so that an indirect call has a choice of targets.
struct Family {
    kind: Kind,
    parameters: Vec<Type>,
    results: Vec<Type>,
    first: usize,
    members: usize,
    /// At most how many statements a call of any member runs.
    cost: u64,
    throws: bool,
}

impl Family {
    fn is_helper(&self) -> bool {
        !matches!(self.kind, Kind::Nest { .. })
    }

    fn is_entry(&self) -> bool {
        matches!(self.kind, Kind::Nest { iterations: LEAST_ENTRY_ITERATIONS.. })
    }

    fn signature(&self) -> String {
        format!("{} {}", clause("param", &self.parameters), clause("result", &self.results))
    }

    fn call_from_host(&self, rng: &mut Rng) -> Call {
        let member = self.first + rng.usize(..self.members);
        Call::new(format!("f{member}"), self.parameters.iter().map(|ty| ty.random(rng)))
    }
}

pub const GENERATOR: Generator = Generator { generate, usual_cases: 60, own_proposals: &["legacy_exceptions"] };

fn generate(seed: u64) -> Case {
    let write = |allows_legacy| {
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::random(&mut rng, allows_legacy);
        (program(&plan, &mut rng), plan.is_legacy)
    };
    let ((text, calls), is_legacy) = write(true);
    Case { text, standard_text: is_legacy.then(|| write(false).0.0), calls }
}

fn program(plan: &Plan, rng: &mut Rng) -> (String, Vec<Call>) {
    let mut text = format!("(module\n{}{PRELUDE}{}{}", plan.declarations(), globals(plan, rng), start(plan, rng));
    let mut families = Vec::new();
    for _ in 0..rng.usize(..6) {
        let kind = match rng.u8(..5) {
            0 => Kind::Recursive,
            1 if plan.has_tail_calls => Kind::Chain,
            _ => Kind::Helper,
        };
        text += &add_family(&mut families, plan, kind, rng.usize(1..=3), rng);
    }
    for _ in 0..rng.usize(..3) {
        let kind = Kind::Nest { iterations: rng.choice([1, 8, 40]).unwrap() };
        text += &add_family(&mut families, plan, kind, rng.usize(1..=2), rng);
    }
    text += &add_family(&mut families, plan, Kind::Nest { iterations: rng.u64(LEAST_ENTRY_ITERATIONS..3000) }, 1, rng);
    let entry = families.last().unwrap();

    let mut calls = Vec::new();
    for _ in 0..ROUNDS {
        let any_family = &families[rng.usize(..families.len())];
        calls.extend([entry.call_from_host(rng), any_family.call_from_host(rng), Call::new("next round", [])]);
    }
    (text + &table(plan.table_index, entry.first + 1) + ")", calls)
}

fn globals(plan: &Plan, rng: &mut Rng) -> String {
    let mut text = String::new();
    for ty in plan.types() {
        for index in 0..GLOBALS_PER_TYPE {
            let value = constant(ty.random(rng));
            text += &format!("(global ${ty}_{index} (export \"{ty}_{index}\") (mut {ty}) {value})\n");
        }
        text += &format!("(global ${ty}_fixed {ty} {})\n", constant(ty.random(rng)));
    }
    text
}

/// The data segments, and the start function, which gives each memory contents of its own.
fn start(plan: &Plan, rng: &mut Rng) -> String {
    let mut code = "(call $fill_with_noise) (call $undo_damage)\n".to_owned();
    for memory in &plan.memories {
        let (name, ty, skipped) = (memory.name, memory.index, rng.u32(..64));
        code += &format!(
            "(memory.copy {name} $main ({ty}.const 0) (i32.const {skipped}) (i32.const {}))\n",
            65536 - skipped
        );
    }
    code += &format!("(memory.init $main $edges (i32.const {EDGES_ADDRESS}) (i32.const 0) (i32.const {EDGES_BYTES}))");
    let data: String = (0..DATA_BYTES).map(|_| rng.alphanumeric()).collect();
    format!("(data $data \"{data}\")\n(data $edges \"{}\")\n(func $start {code}) (start $start)\n", edge_table())
}

/// The table of all functions, and the function that restores it and the shadow stack.
fn table(index: Type, functions: usize) -> String {
    let slots = FIRST_SLOTS.concat() + &(0..functions).map(|index| format!("(ref.func $f{index})")).collect::<String>();
    let size = FIRST_SLOTS.len() + functions;
    let refill = format!("(table.init $functions ({index}.const 0) (i32.const 0) (i32.const {size}))");
    let undo_damage = format!("(func $undo_damage (global.set $stack (i32.const {STACK_TOP})) {refill})");
    format!("(table {index} {size} funcref) (elem $functions funcref {slots})\n{undo_damage}")
}

/// Makes up a signature, and returns the text of `members` functions that have it.
fn add_family(families: &mut Vec<Family>, plan: &Plan, kind: Kind, members: usize, rng: &mut Rng) -> String {
    let (most_parameters, most_results) = match kind {
        Kind::Nest { .. } => (rng.choice([4, 20]).unwrap(), 5),
        _ => (rng.choice([3, 3, 16]).unwrap(), 3),
    };
    let first = families.last().map_or(0, |family| family.first + family.members);
    let mut parameters = plan.random_types(rng, most_parameters);
    // More of one class than there are registers to pass them in.
    match rng.u8(..4) {
        0 | 1 if parameters.len() > 6 => parameters[..7].fill_with(|| rng.choice([Type::I32, Type::I64]).unwrap()),
        2 if parameters.len() > 9 && plan.has_vectors => parameters[1..10].fill(Type::V128),
        _ => {}
    }
    if matches!(kind, Kind::Recursive | Kind::Chain) {
        parameters.insert(0, Type::I32);
    }
    // A tail call needs a callee with the same results.
    let results = match rng.choice(&*families).filter(|_| plan.has_tail_calls && rng.u8(..4) > 0) {
        Some(earlier) => earlier.results.clone(),
        None => plan.random_types(rng, most_results),
    };
    let mut family = Family { kind, parameters, results, first, members, cost: 0, throws: false };
    let mut text = String::new();
    for index in first..first + members {
        let body = Function::generate(rng, plan, &family, families);
        text += &format!("(func $f{index} (export \"f{index}\") {}\n{})\n", family.signature(), body.text);
        family.cost = family.cost.max(body.cost);
        family.throws |= body.throws;
    }
    families.push(family);
    text
}
