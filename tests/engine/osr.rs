//! Swapping frames between the tiers in mid-function: on-stack replacement going up, and side exits coming down.

use crate::script::{Runs, assert_when_eager, check, each, instantiate_alone, with_module};
use crate::support::guest::Step;
use crate::support::mode::Mode;

/// Runs the steps on a single instance, so that only OSR can bring a function called once into compiled code.
fn assert_entered_by_osr(text: &str, steps: &[Step]) -> Runs {
    let runs = with_module(text, |engine, module| instantiate_alone(engine, module).follow(steps));
    assert_when_eager(&runs, |stats| stats.osr_entries > 0);
    runs
}

/// `depth` loops, one inside the other, each of which runs `trips(level)` times. The innermost counts its iterations.
fn nest(depth: usize, trips: impl Fn(usize) -> u32) -> String {
    format!(
        r#"(func (export "run") (result i32) (local {counters}) (local $total i32)
          {heads} (local.set $total (i32.add (local.get $total) (i32.const 1))) {tails} (local.get $total))"#,
        counters = "i32 ".repeat(depth),
        heads = each(0..depth, |level| format!("(local.set {level} (i32.const {})) loop", trips(level))),
        tails = each((0..depth).rev(), |level| {
            format!("(br_if 0 (local.tee {level} (i32.sub (local.get {level}) (i32.const 1)))) end")
        }),
    )
}

#[test]
fn a_nest_that_is_called_once_is_entered() {
    let runs = assert_entered_by_osr(&nest(3, |_| 200), &steps! { run() => [8_000_000]; });
    // Re-entering on every outer iteration would leave the nest slower than one compiled from its entry.
    assert_when_eager(&runs, |stats| stats.osr_entries < 20);
    let (_, by_cost_model) = runs.iter().find(|(mode, _)| *mode == Mode::Default).unwrap();
    assert!(by_cost_model.osr_compiled > 0, "{by_cost_model:?}");
}

#[test]
fn a_deep_nest_is_entered_at_its_innermost_loop() {
    assert_entered_by_osr(&nest(12, |_| 3), &steps! { run() => [3i32.pow(12)]; });
    let mostly_single_trips = nest(200, |level| if level % 50 == 49 { 10 } else { 1 });
    assert_entered_by_osr(&mostly_single_trips, &steps! { run() => [10_000]; });
}

#[test]
fn live_values_of_every_type_survive_both_swaps() {
    // Values wait in locals and on the operand stack through a loop whose branch first fires near its end.
    let module = r#"(table 1 funcref) (elem declare func $seven) (func $seven (result i32) (i32.const 7))
        (func (export "run") (param $small f32) (param $large f64) (param $wide i64)
            (result f32 i64 f64 i32 i32 f32 f64 i64 i32)
          (local $i i32) (local $sum f64) (local $callee funcref) (local $nothing externref)
          (local.set $callee (ref.func $seven))
          (f32.neg (local.get $small)) (local.get $wide) (f64.const -0.0) (i32.const 11)
          (i32.const 0) (local.get $callee) (local.get $large)
          (loop $next (param f64) (result f64)
            (f64.add (f64.const 0.5))
            (if (i32.eq (local.get $i) (i32.const 9990)) (then (local.set $wide (i64.const -1))))
            (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 10000))))
          (local.set $sum) (table.set) (call_indirect (result i32) (i32.const 0))
          (local.get $small) (local.get $sum) (local.get $wide) (ref.is_null (local.get $nothing)))"#;
    let signalling = f32::from_bits(0x7fa0_0001);
    let steps = steps! {
        run(signalling, 0.25, i64::MIN + 1) => [-signalling, i64::MIN + 1, -0.0, 11, 7, signalling, 5000.25, -1i64, 1];
    };
    assert_when_eager(&check(module, steps), |stats| stats.osr_entries > 0 && stats.side_exits > 0);
}

#[test]
fn more_live_values_than_registers_survive_both_swaps() {
    const EACH: usize = 40;
    let module = format!(
        r#"(func (export "run") (result i64 f64) (local {ints}) (local {floats}) (local $i i32)
          (loop $next
            {add_to_ints} {add_to_floats}
            (if (i32.eq (local.get $i) (i32.const 990)) (then (local.set 0 (i64.const 5))))
            (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 1000))))
          (i64.const 0) {weigh_ints} (f64.const 0) {weigh_floats})"#,
        ints = "i64 ".repeat(EACH),
        floats = "f64 ".repeat(EACH),
        add_to_ints = each(0..EACH, |n| format!("(local.set {n} (i64.add (local.get {n}) (i64.const {n})))")),
        add_to_floats = each(EACH..2 * EACH, |n| format!("(local.set {n} (f64.add (local.get {n}) (f64.const {n})))")),
        weigh_ints = each(0..EACH, |n| format!("(i64.add (i64.mul (local.get {n}) (i64.const {})))", n + 1)),
        weigh_floats = each(EACH..2 * EACH, |n| format!("(f64.add (f64.mul (local.get {n}) (f64.const {})))", n + 1)),
    );
    // Each local has its own weight, so that two which change places change the sum.
    let weighted = |locals: std::ops::Range<usize>| locals.map(|n| 1000 * n * (n + 1)).sum::<usize>();
    let steps = steps! { run() => [weighted(0..EACH) as i64 + 5, weighted(EACH..2 * EACH) as f64]; };
    assert_when_eager(&assert_entered_by_osr(&module, &steps), |stats| stats.side_exits > 0);
}

#[test]
fn a_caller_keeps_its_registers_when_its_callee_changes_tier() {
    let module = format!(
        r#"(func $count (param $limit i32) (result i32) (local $i i32)
          (loop $next
            (if (i32.eq (local.get $i) (i32.const 150)) (then (local.set $i (i32.const 151))))
            (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $limit))))
          (local.get $i))
        (func (export "run") (param $limit i32) (result i32)
          {held} (if (result i32) (local.get $limit) (then (call $count (local.get $limit))) (else (i32.const 0)))
          {sum})"#,
        held = each(1..=12, |n| format!("(i32.rotl (local.get $limit) (i32.const {n}))")),
        sum = "(i32.add)".repeat(12),
    );
    let steps = steps! {
        5 times run(1) => [8191];
        5 times run(100) => [819_100];
        run(200) => [1_638_200];
    };
    assert_when_eager(&check(&module, steps), |stats| stats.side_exits > 0);
}

#[test]
fn activations_of_one_function_may_be_in_different_tiers() {
    let module = r#"
        (func $leaves (export "leaves") (param $depth i32) (result i32) (local $child i32) (local $sum i32)
          (if (i32.eqz (local.get $depth)) (then (return (i32.const 1))))
          (loop $next
            (local.set $sum (i32.add (local.get $sum) (call $leaves (i32.sub (local.get $depth) (i32.const 1)))))
            (br_if $next (i32.lt_u (local.tee $child (i32.add (local.get $child) (i32.const 1))) (i32.const 5))))
          (local.get $sum))"#;
    check(module, steps! { leaves(7) => [78_125]; });
}
