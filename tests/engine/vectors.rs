//! Vector code as the optimizer shapes it, against the interpreter.
//!
//! That runs each operator alone, in fixed registers, and takes a shuffle's mask or a shift's count as any other value.
//! The specification's scripts check it. What is left is all that comes of rules, selection and allocation.

use fastrand::Rng;
use skerry::{Module, Trap};

use crate::script::{check_alone, each, instantiate_alone};
use crate::support::guest::Step;
use crate::support::mode::Mode;
use crate::support::value::{Call, Value};

const MEMORY_SIZE: i32 = 1 << 16;
/// How many bytes at the end of the memory hold data.
const DATA_SIZE: i32 = 256;
const ZERO: &str = "(v128.const i64x2 0 0)";

macro_rules! visitor_names {
    ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
        [$(stringify!($visit)),*]
    };
}

/// The name in the text format of every vector operator.
fn operators() -> impl Iterator<Item = String> {
    let visitors = wasmparser::for_each_visit_simd_operator!(visitor_names);
    visitors.into_iter().map(|visitor| visitor["visit_".len()..].replacen('_', ".", 1))
}

/// A function of an address `$at` that runs `code`, and returns the first 16 bytes of the memory.
///
/// Its locals `$v128_0` to `$v128_2`, `$i32_0` and so on are loaded from the data, at places that depend on `$at`.
fn function(name: usize, code: &str) -> String {
    let locals = [("v128", 0), ("v128", 1), ("v128", 2), ("i32", 0), ("i64", 0), ("f32", 0), ("f64", 0)];
    let declared = locals.map(|(ty, number)| format!("(local ${ty}_{number} {ty})")).concat();
    let loaded = each(0..locals.len(), |index| {
        let (ty, number) = locals[index];
        let address = format!("(i32.sub (local.get $at) (i32.const {}))", 16 + 16 * index);
        format!("(local.set ${ty}_{number} ({ty}.load {address}))")
    });
    format!(
        r#"(func (export "{name}") (param $at i32) (result i64 i64) {declared} {loaded}
             (v128.store (i32.const 0) {ZERO}) {code} (i64.load (i32.const 0)) (i64.load (i32.const 8)))"#
    )
}

/// Checks that each piece of code does in every mode what it does in the interpreter, and returns what that was.
fn agree_at(addresses: &[i32], cases: &[String]) -> Vec<Step> {
    let mut random = Rng::with_seed(1);
    // Few different bytes, so that lanes are often equal or extreme. No float made of them is a NaN.
    let bytes = [0, 0, 0, 1, 9, 0x1a, 0x43, 0x7e, 0x80, 0x80, 0xc1, 0xfe];
    let data: String = (0..DATA_SIZE).map(|_| format!(r"\{:02x}", random.choice(bytes).unwrap())).collect();
    let functions = each(0..cases.len(), |index| function(index, &cases[index]));
    let text = format!(r#"(memory 1) (data (i32.const {}) "{data}") {functions}"#, MEMORY_SIZE - DATA_SIZE);
    let engine = Mode::Interp.engine();
    let mut interpreted = instantiate_alone(&engine, &Module::new(&engine, wat::parse_str(&text).unwrap()).unwrap());
    let mut steps = Vec::new();
    for (name, case) in cases.iter().enumerate() {
        println!("{name}: {case}");
        for call in addresses.iter().map(|&at| Call::new(name.to_string(), [Value::I32(at)])) {
            steps.push(Step { outcome: interpreted.call(&call), call, state: None });
        }
    }
    check_alone(&text, steps.clone());
    steps
}

fn agree(vectors: impl IntoIterator<Item = String>) {
    let cases: Vec<String> = vectors.into_iter().map(|vector| keep("v128", &vector)).collect();
    agree_at(&[16, 53, 102].map(|back| MEMORY_SIZE - back), &cases);
}

fn keep(ty: &str, value: &str) -> String {
    format!("({ty}.store (i32.const 0) {value})")
}

fn local(ty: &str, number: usize) -> String {
    format!("(local.get ${ty}_{})", if ty == "v128" { number } else { 0 })
}

fn constant(bytes: impl IntoIterator<Item = usize>) -> String {
    format!("(v128.const i8x16 {})", numbers(bytes))
}

fn numbers(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|number| format!("{number} ")).collect()
}

fn is_valid(code: &str) -> bool {
    wat::parse_str(format!("(memory 1) {}", function(0, code))).is_ok_and(|wasm| wasmparser::validate(&wasm).is_ok())
}

/// Each operator that does not use memory, with any lane that it names, the types of its operands, and its result's.
fn pure_operators() -> Vec<(String, Vec<&'static str>, &'static str)> {
    const TYPES: [&str; 5] = ["v128", "i32", "i64", "f32", "f64"];
    let is_pure = |name: &String| !["load", "store", "const", "shuffle"].iter().any(|word| name.contains(word));
    let with_lanes = |name: String| match name.contains("_lane") && !name.contains("relaxed") {
        true => vec![format!("{name} 0"), format!("{name} 1")],
        false => vec![name],
    };
    let with_types = |name: String| {
        let lists = TYPES.into_iter().flat_map(|last| [vec![last], vec!["v128", last], vec!["v128", "v128", last]]);
        let mut signatures = TYPES.into_iter().flat_map(|result| lists.clone().map(move |params| (params, result)));
        let found = signatures.find(|(params, result)| {
            is_valid(&keep(result, &format!("({name} {})", each(0..params.len(), |at| local(params[at], at)))))
        });
        let (params, result) = found.unwrap_or_else(|| panic!("{name} has no signature"));
        (name, params, result)
    };
    operators().filter(is_pure).flat_map(with_lanes).map(with_types).collect()
}

#[test]
fn operands_may_be_anywhere() {
    let mut cases = Vec::new();
    for (name, params, result) in pure_operators() {
        let apply =
            |operand: &dyn Fn(usize) -> String| keep(result, &format!("({name} {})", each(0..params.len(), operand)));
        cases.push(apply(&|at| local(params[at], 0)));
        for (chosen, &ty) in params.iter().enumerate() {
            let with =
                |operand: String| apply(&|at| if at == chosen { operand.clone() } else { local(params[at], at) });
            // The others live on, which leaves the chosen operand's register to the result.
            let others = (0..params.len()).filter(|&at| at != chosen);
            let kept = each(others, |at| format!("({}.store (i32.const 32) {})", params[at], local(params[at], at)));
            let literal = if ty == "v128" {
                "(v128.const i16x8 26 26 26 26 26 26 26 26)".into()
            } else {
                format!("({ty}.const 200)")
            };
            cases.extend([
                with(local(ty, chosen)) + &kept,
                with(format!("({ty}.load (local.get $at))")),
                with(literal),
            ]);
        }
    }
    agree_at(&[15, 16, 53].map(|back| MEMORY_SIZE - back), &cases);
}

#[test]
fn shifts_by_every_constant() {
    let shifts = operators().filter(|name| name.contains(".sh") && !name.contains("shuffle"));
    let counts = (0..10).chain([15, 16, 24, 31, 32, 33, 56, 63, 64, 65, -1]);
    agree(shifts.flat_map(|name| {
        counts.clone().map(move |count| format!("({name} {} (i32.const {count}))", local("v128", 0)))
    }));
}

#[test]
fn comparisons_with_the_ends_of_a_range() {
    let orders = operators().filter(|name| [".lt_", ".le_", ".gt_", ".ge_"].iter().any(|order| name.contains(order)));
    agree(orders.flat_map(|name| {
        let size = name[1..name.find('x').unwrap()].parse::<usize>().unwrap() / 8;
        [(0, 0), (0xff, 0xff), (0xff, 0x7f), (0, 0x80), (9, 9)].map(|(low, top)| {
            let limit = constant((1..=16).map(|byte| if byte % size == 0 { top } else { low }));
            format!("({name} {} {limit})", local("v128", 0))
        })
    }));
}

/// A mask that one instruction is likely to do, or nearly so.
fn mask(random: &mut Rng) -> Vec<usize> {
    let size = 1 << random.usize(..4);
    let (lanes, shift, side) = (16 / size, random.usize(..32 / size), random.usize(..2));
    let (pattern, group) = (random.usize(..10), 2 << random.usize(..3));
    let sources = (0..lanes).map(|lane| match pattern {
        0 => random.usize(..2 * lanes),
        1 => random.usize(..lanes),
        2 => lane + shift,
        3 => lane + lanes * random.usize(..2),
        4 => side * lanes / 2 + lane / 2 + lane % 2 * lanes,
        5 => shift * side,
        6 if lane == shift % lanes => random.usize(..2 * lanes),
        7 if lane * 2 / lanes == side => side * lanes / 2 + random.usize(..lanes / 2),
        8 if lane % group == 0 => lane / group,
        8 => lanes,
        9 => lane * 2 / lanes * lanes + random.usize(..lanes),
        _ => lane,
    });
    let mut mask: Vec<usize> = sources.flat_map(|lane| lane * size..(lane + 1) * size).collect();
    if random.usize(..8) == 0 {
        mask[random.usize(..16)] = random.usize(..32);
    }
    let swap = 16 * random.usize(..2);
    mask.into_iter().map(|index| (index + swap) % 32).collect()
}

#[test]
fn shuffles_of_registers_memory_and_zero() {
    let mut random = Rng::with_seed(2);
    let [a, b, loaded] = [local("v128", 0), local("v128", 1), "(v128.load (local.get $at))".into()];
    let pairs = [[&a, &b], [&a, &a], [&a, &loaded], [&loaded, &b], [&a, &ZERO.into()], [&ZERO.into(), &loaded]];
    let pairs = pairs.iter().cycle().take(1200);
    agree(pairs.map(|[a, b]| format!("(i8x16.shuffle {} {a} {b})", numbers(mask(&mut random)))));
}

/// A tree of the operators that rules look through.
fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return match random.usize(..8) {
            0 => ZERO.into(),
            1 => constant(mask(random).into_iter().map(|index| index * 8)),
            _ => local("v128", random.usize(..2)),
        };
    }
    let [x, y, z] = [depth - 1, random.u32(..depth), random.u32(..depth)].map(|depth| expression(random, depth));
    let mut any = |words: &'static str| random.choice(words.split(' ').collect::<Vec<_>>()).unwrap();
    let (shape, sign, half, count) = (any("i8x16 i16x8 i32x4 i64x2"), any("s u"), any("low high"), any("8 16 24 31 3"));
    let (bitwise, order, test) =
        (any("and or xor andnot"), any("eq ne lt_s le_s ge_s"), any("v128.any_true i8x16.all_true i32x4.all_true"));
    let (wide, narrow) = any("i16x8:i8x16 i32x4:i16x8 i64x2:i32x4").split_once(':').unwrap();
    let suffix = if matches!(shape, "i8x16" | "i16x8") { format!("_{sign}") } else { String::new() };
    let lane = format!("({shape}.extract_lane{suffix} {} {x})", any("0 1"));
    let (swizzle, index) = (any("swizzle relaxed_swizzle"), any("0 1"));
    match random.usize(..24) {
        0 | 1 => format!("(i8x16.shuffle {} {x} {y})", numbers(mask(random))),
        2 => format!(
            "(i8x16.{swizzle} {x} {})",
            constant(mask(random).into_iter().map(|index| index + index / 24 * 128))
        ),
        3 => format!("(v128.and {x} {})", constant(mask(random).into_iter().map(|index| index / 16 * 0xff))),
        4 => format!("({shape}.shl {x} (i32.const {count}))"),
        5 => format!("({shape}.shr_{sign} {x} (i32.const {count}))"),
        6 | 7 => format!("({wide}.extend_{half}_{narrow}_{sign} {x})"),
        8 => format!("({shape}.splat {lane})"),
        9 => format!("({shape}.replace_lane {index} {y} {lane})"),
        10 => format!("(v128.{bitwise} {x} {y})"),
        11 => format!("({shape}.{order} {x} {y})"),
        12 => format!("(v128.not {x})"),
        13 => format!("(v128.bitselect {y} {z} {x})"),
        14 => format!("(select {y} {z} ({test} {x}))"),
        15 => format!("(f32x4.convert_i32x4_u {x})"),
        16 => format!("(i8x16.swizzle {y} {x})"),
        17 => format!("(i16x8.q15mulr_sat_s {y} {x})"),
        18 => format!("(v128.and {x} {})", constant([random.usize(..256) >> random.usize(..5); 16])),
        19 => format!("(i8x16.min_u {x} {y})"),
        20 => format!("(i16x8.sub_sat_u {x} {y})"),
        21 => format!("({wide}.mul {x} {y})"),
        22 => {
            format!("({wide}.mul ({wide}.extend_{half}_{narrow}_{sign} {x}) ({wide}.shr_u {y} (i32.const -{count})))")
        }
        _ => format!("(v128.or (i32x4.shl {x} (i32.const {count})) (i32x4.shr_u {x} (i32.const -{count})))"),
    }
}

#[test]
fn trees_of_moves_and_masks() {
    let mut random = Rng::with_seed(3);
    agree((0..3000).map(|case| expression(&mut random, 2 + case % 2)));
}

/// However it is fused, an access works on the last bytes of the memory, and traps one byte further on.
#[test]
fn accesses_touch_exactly_their_bytes() {
    let v = local("v128", 0);
    let mut users = vec!["".to_owned(), "i16x8.extend_low_i8x16_s".into(), "f64x2.promote_low_f32x4".into()];
    users.extend(["s", "u"].map(|sign| format!("i16x8.extend_low_i8x16_{sign} i32x4.extend_low_i16x8_{sign}")));
    users.extend([1, 4, 8].map(|size| format!("{v} i8x16.shuffle {}", numbers((0..16).map(|byte| byte % size)))));
    users.push(format!("{v} i32x4.add"));
    for size in [1, 2, 4, 8, 16] {
        let bits = 8 * size;
        let mut loads = vec![
            format!("v128.load{bits}_splat"),
            format!("v128.load{bits}_zero"),
            format!("{v} v128.load{bits}_lane 1"),
        ];
        loads.extend(
            ["8x8_s", "16x4_u", "32x2_s"].map(|shape| format!("v128.load{shape}")).into_iter().filter(|_| size == 8),
        );
        loads.extend((size == 16).then(|| "v128.load".into()));
        loads.extend(["i16x8", "i32x4"].map(|shape| format!("i32.load{bits}_s {shape}.splat")));
        let loaded = loads.iter().flat_map(|load| {
            users.iter().map(move |user| format!("(i32.const 0) (local.get $at) {load} {user} v128.store"))
        });
        let last_bytes = keep("v128", &format!("(v128.load (i32.const {}))", MEMORY_SIZE - 16));
        let stored = [0, 1].map(|lane| format!("(v128.store{bits}_lane {lane} (local.get $at) {v}) {last_bytes}"));
        let cases: Vec<String> = loaded.chain(stored).filter(|code| is_valid(code)).collect();
        let steps = agree_at(&[MEMORY_SIZE - size, MEMORY_SIZE - size + 1], &cases);
        assert!(steps.chunks(2).all(|pair| pair[0].outcome.is_ok() && pair[1].outcome == Err(Trap::MemoryOutOfBounds)));
    }
}
