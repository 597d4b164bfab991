//! Inlined calls: side exits from within them, guards that fail, and what the host sees of them.

use skerry::{Linker, Module, Store, Trap};

use crate::script::{assert_when_eager, check, check_alone, instantiate_alone, with_module};
use crate::support::guest::Guest;
use crate::support::mode::{Mode, in_every_mode};

#[test]
fn an_exit_three_calls_deep_resumes_each_caller_with_its_waiting_operands() {
    // Each caller has a local, a constant and a computed value on its stack. `$y` is dead but for being there.
    let module = r#"
        (func $leaf (param $x i32) (result i32 f64)
          (if (i32.eq (local.get $x) (i32.const 900)) (then (return (i32.const 1000000) (f64.const 0.5))))
          (local.get $x) (f64.const 0))
        (func $wide (param i32 i32 i32 i32 i32 i32 i32) (param $x i32) (result i32) (local $y i32)
          (local.tee $y (i32.add (local.get 6) (local.get 0)))
          (i32.const 3)
          (call $leaf (local.get $x))
          (i32.trunc_f64_s (f64.mul (f64.const 4)))
          (i32.add) (i32.add) (i32.add))
        (func $middle (param $x i32) (result i64)
          (i64.mul (i64.extend_i32_u (local.get $x)) (i64.const 2))
          (call $wide (i32.const 1) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)
            (local.get $x) (local.get $x))
          (i64.add (i64.extend_i32_u)))
        (func (export "run") (param $count i32) (result i64) (local $sum i64) (local $i i32)
          (loop $next
            (local.set $sum (i64.add (local.get $sum) (call $middle (local.get $i))))
            (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $count))))
          (local.get $sum))"#;
    let usual = |count: i64| (0..count).map(|x| 4 * x + 4).sum::<i64>();
    let runs =
        check(module, steps! { 3 times run(800) => [usual(800)]; run(1000) => [usual(1000) - 900 + 1_000_002]; });
    assert_when_eager(&runs, |stats| stats.inlined >= 3 && stats.side_exits > 0);
}

/// Sums what the function at index 0 of the table gives for 0 to 99, with a float waiting meanwhile.
const THROUGH_A_TABLE: &str = r#"
    (type $step (func (param i32) (result f64)))
    (table $table 4 funcref) (elem (i32.const 0) $half $double $wrong_type)
    (func $half (type $step) (f64.div (f64.convert_i32_s (local.get 0)) (f64.const 2)))
    (func $double (type $step) (f64.mul (f64.convert_i32_s (local.get 0)) (f64.const 2)))
    (func $wrong_type (param i32) (result i32) (local.get 0))
    (func (export "choose") (param i32) (table.set $table (i32.const 0) (table.get $table (local.get 0))))
    (func (export "run") (result f64) (local $sum f64) (local $i i32)
      (loop $next
        (local.set $sum (f64.add (local.get $sum) (call_indirect (type $step) (local.get $i) (i32.const 0))))
        (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100))))
      (local.get $sum))"#;

#[test]
fn a_guard_that_fails_calls_whatever_is_there_or_traps() {
    let runs = check(
        THROUGH_A_TABLE,
        steps! {
            5 times run() => [2475.0];
            choose(1) => []; 5 times run() => [9900.0];
            choose(2) => []; run() => IndirectCallTypeMismatch;
            choose(3) => []; run() => UninitializedElement;
        },
    );
    assert_when_eager(&runs, |stats| stats.inlined > 0 && stats.side_exits > 0);
}

#[test]
fn a_guard_tells_one_instance_of_a_function_from_another() {
    let text = r#"(import "shared" "table" (table 1 funcref))
        (global $own (mut i32) (i32.const 0)) (elem (i32.const 0) $read)
        (func $read (result i32) (global.get $own))
        (func (export "set") (param i32) (global.set $own (local.get 0)))
        (func (export "run") (result i32) (call_indirect (result i32) (i32.const 0)))"#;
    let runs = with_module(text, |engine, module| {
        let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, ()));
        let owner = Module::new(engine, r#"(table (export "table") 1 funcref)"#).unwrap();
        let table = linker.instantiate(&mut store, &owner).unwrap().get_table(&mut store, "table").unwrap();
        linker.define("shared", "table", table).unwrap();
        let first = linker.instantiate(&mut store, module).unwrap();
        let mut guest = Guest::of(store, first);
        guest.follow(&steps! { set(7) => []; 20 times run() => [7]; });
        // The second instance puts its own `$read` in the table.
        linker.instantiate(&mut guest.store, module).unwrap();
        guest.follow(&steps! { 20 times run() => [0]; });
    });
    assert_when_eager(&runs, |stats| stats.inlined > 0);
}

#[test]
fn a_recursion_is_inlined_and_still_runs_out_of_stack() {
    let module = r#"(func $fib (export "fib") (param $n i32) (result i32)
        (if (i32.lt_u (local.get $n) (i32.const 2)) (then (return (local.get $n))))
        (i32.add (call $fib (i32.sub (local.get $n) (i32.const 1))) (call $fib (i32.sub (local.get $n) (i32.const 2)))))"#;
    let runs = check_alone(module, steps! { fib(24) => [46368]; fib(-1) => StackExhausted; });
    assert!(runs.iter().all(|(mode, stats)| (stats.inlined > 0) == (*mode != Mode::Interp)), "{runs:?}");
}

#[test]
fn a_backtrace_has_a_frame_for_each_inlined_call() {
    let text = r#"(memory 1)
        (func $read (param i32) (result i32) (i32.load (local.get 0)))
        (func $twice (param i32) (result i32) (i32.add (call $read (i32.const 0)) (call $read (local.get 0))))
        (func $run (export "run") (param i32) (result i32) (call $twice (local.get 0)))"#;
    let seen = in_every_mode(|engine| {
        let module = Module::new(engine, text).unwrap();
        let mut guest = instantiate_alone(engine, &module);
        guest.follow(&steps! { 10 times run(8) => [0]; });
        let run = guest.instance.get_typed_func::<i32, i32>(&mut guest.store, "run").unwrap();
        let error = run.call(&mut guest.store, -1).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&Trap::MemoryOutOfBounds));
        let frames = error.backtrace().unwrap().frames().iter();
        (frames.map(|frame| (frame.function_index(), frame.module_offset())).collect::<Vec<_>>(), module.tier_stats())
    });
    let (_, (interpreted, _)) = &seen[Mode::Interp as usize];
    assert_eq!(interpreted.iter().map(|&(function, _)| function).collect::<Vec<_>>(), [0, 1, 2]);
    for (mode, (frames, stats)) in &seen {
        assert_eq!(frames, interpreted, "in {mode:?} mode");
        assert!(stats.inlined >= 3 || matches!(mode, Mode::Default | Mode::Interp), "in {mode:?} mode: {stats:?}");
    }
}
