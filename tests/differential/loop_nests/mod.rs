//! Cases that look like compiled programs, which wasm-smith rarely makes: long-running loop nests with many live
//! values, memory traffic that stays in bounds, calls with long signatures, and branches that first fire late.
//!
//! Every program ends: loops are counted, other branches go forward, and a function calls only earlier ones.
//! Floats may hold any NaN, and are made canonical wherever their bits could be seen.
//!
//! This file lays out the module. `function` holds the state of one body, which the other files add code to.

mod control;
mod expression;
mod function;
mod loops;
mod memory;
mod statement;

use fastrand::Rng;

use crate::campaign::Case;
use crate::scalar::{Scalar, clause, constant};
use crate::support::value::Call;
use function::Function;

/// How often the entry function is called. The global `$round` counts these calls.
const ROUNDS: i32 = 10;

const GLOBALS_PER_TYPE: usize = 2;

/// The length of the passive data segment.
const DATA_BYTES: usize = 64;

const PRELUDE: &str = r#"
(memory (export "memory") 1 3)
(global $round (mut i32) (i32.const 0))
(global $trace (export "trace") (mut i64) (i64.const 0))
(func (export "next round") (global.set $round (i32.add (global.get $round) (i32.const 1))))
(func $fill_with_noise (local $at i32) (local $noise i64)
  (loop $next
    (local.set $noise (i64.add (i64.mul (local.get $noise) (i64.const 0x2545f4914f6cdd1d)) (i64.const 0x9e3779b9)))
    (i64.store (local.get $at) (i64.rotl (local.get $noise) (i64.const 23)))
    (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 65536)))))
(start $fill_with_noise)
"#;

/// Functions of one signature, side by side in the table, so that an indirect call has a choice of targets.
struct Family {
    parameters: Vec<Scalar>,
    results: Vec<Scalar>,
    first: usize,
    members: usize,
    /// At most how many statements a call of any member runs.
    cost: u64,
}

impl Family {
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

    let mut families = Vec::new();
    for _ in 0..rng.usize(..4) {
        let (members, iterations) = (rng.usize(1..=3), rng.choice([1, 1, 8, 40]).unwrap());
        text += &add_family(&mut families, members, iterations, &mut rng);
    }
    text += &add_family(&mut families, 1, rng.u64(200..3000), &mut rng);
    let entry = families.last().unwrap();
    let names: String = (0..=entry.first).map(|index| format!(" $f{index}")).collect();
    text += &format!("(table funcref (elem{names})))");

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

/// Makes up a signature, and returns the text of `members` functions whose loop nests run up to `iterations` times.
fn add_family(families: &mut Vec<Family>, members: usize, iterations: u64, rng: &mut Rng) -> String {
    let most_parameters = if rng.bool() { 4 } else { 20 };
    let first = families.last().map_or(0, |family| family.first + family.members);
    let (parameters, results) = (random_types(rng, most_parameters), random_types(rng, 5));
    let mut family = Family { parameters, results, first, members, cost: 0 };
    let mut text = String::new();
    for index in first..first + members {
        let (body, cost) = Function::generate(rng, &family, families, iterations);
        text += &format!("(func $f{index} (export \"f{index}\") {}\n{body})\n", family.signature());
        family.cost = family.cost.max(cost);
    }
    families.push(family);
    text
}

fn random_types(rng: &mut Rng, most: usize) -> Vec<Scalar> {
    (0..rng.usize(..=most)).map(|_| rng.choice(Scalar::ALL).unwrap()).collect()
}
