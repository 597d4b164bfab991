//! Cases that look like compiled programs, which wasm-smith rarely makes: long-running loop nests with many live
//! values, memory traffic that stays in bounds, calls with long signatures, and branches that first fire late.
//! They are also full of the shapes that an optimizer rewrites, and of near misses that it must leave alone.
//!
//! Every program ends: loops are counted, other branches go forward, and a function calls only earlier ones,
//! or its own family to a counted depth. Floats may hold any NaN, and are made canonical wherever their bits
//! could be seen.
//!
//! This file lays out the module. `function` holds the state of one body, which the other files add code to.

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
mod statement;

use fastrand::Rng;

use crate::campaign::Case;
use crate::scalar::{Scalar, clause, constant};
use crate::support::value::Call;
use calls::FIRST_SLOTS;
use function::Function;
use inputs::{EDGES_ADDRESS, EDGES_BYTES, edge_table};

/// How often the entry function is called. The global `$round` counts these calls.
const ROUNDS: i32 = 10;

const GLOBALS_PER_TYPE: usize = 2;

/// The length of the passive data segment.
const DATA_BYTES: usize = 64;

const PRELUDE: &str = r#"
(memory (export "memory") 1 3)
(global $round (mut i32) (i32.const 0))
(global $trace (export "trace") (mut i64) (i64.const 0))
(global $ticks (export "ticks") (mut i32) (i32.const 0))
(global $stack (export "stack") (mut i32) (i32.const 0))
(func $misfit (param externref))
(func $identity (param i32) (result i32) (local.get 0))
(func $scribble (param i32) (i64.store offset=2 (local.get 0) (global.get $trace)))
(func $undo_damage
  (global.set $stack (i32.const 4096))
  (table.init $functions (i32.const 0) (i32.const 0) (table.size)))
(func (export "next round") (global.set $round (i32.add (global.get $round) (i32.const 1))) (call $undo_damage))
(func $fill_with_noise (local $at i32) (local $noise i64)
  (loop $next
    (local.set $noise (i64.add (i64.mul (local.get $noise) (i64.const 0x2545f4914f6cdd1d)) (i64.const 0x9e3779b9)))
    (i64.store (local.get $at) (i64.rotl (local.get $noise) (i64.const 23)))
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
}

/// Functions of one signature, side by side in the table, so that an indirect call has a choice of targets.
struct Family {
    kind: Kind,
    parameters: Vec<Scalar>,
    results: Vec<Scalar>,
    first: usize,
    members: usize,
    /// At most how many statements a call of any member runs.
    cost: u64,
}

impl Family {
    fn is_helper(&self) -> bool {
        matches!(self.kind, Kind::Helper | Kind::Recursive)
    }

    fn signature(&self) -> String {
        format!("{} {}", clause("param", &self.parameters), clause("result", &self.results))
    }

    fn call_from_host(&self, rng: &mut Rng) -> Call {
        let member = self.first + rng.usize(..self.members);
        Call::new(format!("f{member}"), self.parameters.iter().map(|ty| ty.random(rng)))
    }
}

pub fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let mut text = format!("(module{PRELUDE}");
    for ty in Scalar::ALL {
        for index in 0..GLOBALS_PER_TYPE {
            let value = constant(ty.random(&mut rng));
            text += &format!("(global ${ty}_{index} (export \"{ty}_{index}\") (mut {ty}) {value})\n");
        }
        text += &format!("(global ${ty}_fixed {ty} {})\n", constant(ty.random(&mut rng)));
    }
    text += &format!("(data $data \"{}\")\n", (0..DATA_BYTES).map(|_| rng.alphanumeric()).collect::<String>());
    text += &format!("(data $edges \"{}\")\n", edge_table());
    let copy_edges =
        format!("(memory.init $edges (i32.const {EDGES_ADDRESS}) (i32.const 0) (i32.const {EDGES_BYTES}))");
    text += &format!("(func $start (call $fill_with_noise) {copy_edges} (call $undo_damage)) (start $start)\n");

    let mut families = Vec::new();
    for _ in 0..rng.usize(..6) {
        let kind = if rng.u8(..5) == 0 { Kind::Recursive } else { Kind::Helper };
        text += &add_family(&mut families, kind, rng.usize(1..=3), &mut rng);
    }
    for _ in 0..rng.usize(..3) {
        let kind = Kind::Nest { iterations: rng.choice([1, 8, 40]).unwrap() };
        text += &add_family(&mut families, kind, rng.usize(1..=2), &mut rng);
    }
    text += &add_family(&mut families, Kind::Nest { iterations: rng.u64(200..3000) }, 1, &mut rng);
    let entry = families.last().unwrap();
    let slots =
        FIRST_SLOTS.concat() + &(0..=entry.first).map(|index| format!("(ref.func $f{index})")).collect::<String>();
    text += &format!("(table {} funcref) (elem $functions funcref {slots}))", FIRST_SLOTS.len() + entry.first + 1);

    let mut calls = Vec::new();
    for _ in 0..ROUNDS {
        let any_family = &families[rng.usize(..families.len())];
        calls.extend([
            entry.call_from_host(&mut rng),
            any_family.call_from_host(&mut rng),
            Call::new("next round", []),
        ]);
    }
    Case { text, calls }
}

/// Makes up a signature, and returns the text of `members` functions that have it.
fn add_family(families: &mut Vec<Family>, kind: Kind, members: usize, rng: &mut Rng) -> String {
    let (most_parameters, most_results) = match kind {
        Kind::Nest { .. } => (rng.choice([4, 20]).unwrap(), 5),
        _ => (rng.choice([3, 3, 16]).unwrap(), 3),
    };
    let first = families.last().map_or(0, |family| family.first + family.members);
    let (mut parameters, results) = (random_types(rng, most_parameters), random_types(rng, most_results));
    if parameters.len() > 6 && rng.bool() {
        // More integers than there are registers to pass them in.
        parameters[..7].fill_with(|| rng.choice([Scalar::I32, Scalar::I64]).unwrap());
    }
    if kind == Kind::Recursive {
        parameters.insert(0, Scalar::I32);
    }
    let mut family = Family { kind, parameters, results, first, members, cost: 0 };
    let mut text = String::new();
    for index in first..first + members {
        let (body, cost) = Function::generate(rng, &family, families);
        text += &format!("(func $f{index} (export \"f{index}\") {}\n{body})\n", family.signature());
        family.cost = family.cost.max(cost);
    }
    families.push(family);
    text
}

fn random_types(rng: &mut Rng, most: usize) -> Vec<Scalar> {
    (0..rng.usize(..=most)).map(|_| rng.choice(Scalar::ALL).unwrap()).collect()
}
