//! Tail calls take no stack, whatever they go between.

use skerry::{Caller, Error, Instance, Linker, Module, Store, Val};

use crate::script::{assert_when_eager, check, check_alone, check_linked, each, instantiate, with_module};
use crate::support::guest::Guest;

/// Frames this large would fill the largest stack after a few thousand calls.
fn heavy_locals() -> String {
    format!("(local {})", "v128 ".repeat(20_000))
}

/// Counts the guest's frames, by way of the backtrace of a failing call.
fn frames_at_failure(Guest { store, instance, .. }: &mut Guest, count: i32) -> usize {
    let error = instance.get_typed_func::<i32, i32>(&*store, "run").unwrap().call(store, count).unwrap_err();
    error.backtrace().map_or(0, |backtrace| backtrace.frames().len())
}

#[test]
fn the_number_of_arguments_on_the_stack_may_grow_and_shrink() {
    let module = format!(
        r#"(type $many (func (param i32 {wide}) (result i64 f64 i64))) (table funcref (elem $many))
        (func $few (export "run") (param $n i32) (param $sum i64) (result i64 f64 i64)
          (if (i32.eqz (local.get $n)) (then (return (local.get $sum) (f64.const 0.5) (i64.const -1))))
          (return_call_indirect (type $many) (local.get $n) {terms} (i32.const 0)))
        (func $many (type $many)
          (return_call $fewer (local.get 0) {rotated}))
        (func $fewer (param i32 {narrower}) (result i64 f64 i64)
          (return_call $few (i32.sub (local.get 0) (i32.const 1))
            (i64.add (i64.sub (local.get 1) (local.get 8)) (i64.const 8))))"#,
        wide = "i64 ".repeat(20),
        narrower = "i64 ".repeat(8),
        terms =
            each(0..20, |n| format!("(i64.add (i64.const {n}) (i64.mul (local.get $sum) (i64.const {})))", n / 19 + 1)),
        rotated = each((13..=20).rev(), |n| format!("(local.get {n})")),
    );
    check(
        &module,
        steps! { 3 times run(3, 0i64) => [45i64, 0.5, -1i64]; run(300_000, 0i64) => [4_500_000i64, 0.5, -1i64]; },
    );
}

#[test]
fn a_cycle_through_both_tiers_and_a_running_loop_takes_no_stack() {
    let module = format!(
        r#"(func $spin (export "run") (param $n i32) (result i32) (local $i i32) {heavy}
          (loop $next (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5))))
          (if (i32.eqz (local.get $n)) (then (return (local.get $i))))
          (return_call $pass (local.get $n)))
        (func $pass (param $n i32) (result i32) (return_call $spin (i32.sub (local.get $n) (i32.const 1))))"#,
        heavy = heavy_locals()
    );
    let runs = check_alone(&module, steps! { run(4000) => [5]; });
    assert_when_eager(&runs, |stats| stats.osr_entries > 0 && stats.compiled == 2);
}

#[test]
fn a_side_exit_from_an_inlined_tail_call_leaves_no_frame_for_its_caller() {
    let module = r#"(func $last (param $n i32) (result i32)
          (if (i32.eq (local.get $n) (i32.const 1)) (then (drop (i32.div_u (i32.const 1) (i32.const 0)))))
          (if (i32.eq (local.get $n) (i32.const 2)) (then (return (i32.const 70))))
          (local.get $n))
        (func $relay (param $n i32) (result i32) (return_call $last (local.get $n)))
        (func $add (param $n i32) (result i32) (i32.add (i32.const 5) (call $relay (local.get $n))))
        (func (export "run") (param $n i32) (result i32) (return_call $add (local.get $n)))"#;
    let runs = check(module, steps! { 20 times run(9) => [14]; run(2) => [75]; });
    assert_when_eager(&runs, |stats| stats.inlined >= 3 && stats.side_exits > 0);
    with_module(module, |engine, module| {
        let mut guest = instantiate(engine, module, |_, _| {});
        guest.follow(&steps! { 20 times run(9) => [14]; });
        assert_eq!([(); 4].map(|()| frames_at_failure(&mut guest, 1)), [2; 4]);
    });
}

#[test]
fn a_tail_call_leaves_its_own_try_but_not_its_callers() {
    let module = r#"(tag $tag) (func $raise (result i32) (throw $tag))
        (func $leave (result i32) (block (try_table (catch_all 0) (return_call $raise))) (i32.const 1))
        (func (export "run") (result i32) (block (try_table (catch_all 0) (return (call $leave)))) (i32.const 2))"#;
    check_alone(module, steps! { 9 times run() => [2]; });
}

/// Defines an instance whose `step` adds its own memory's first byte, then tail-calls what is in its table.
fn define_other(linker: &mut Linker<()>, store: &mut Store<()>) {
    let text = r#"(memory 1) (data (i32.const 0) "\01") (table (export "table") 1 funcref)
        (func (export "step") (param i32 i64 i64 i64 i64 i64 i64 i64) (result i64 i64)
          (return_call_indirect (param i32 i64) (result i64 i64)
            (local.get 0) (i64.add (local.get 7) (i64.load8_u (i32.const 0))) (i32.const 0)))"#;
    let module = Module::new(store.engine(), text).unwrap();
    let instance = Instance::new(&mut *store, &module, &[]).unwrap();
    linker.instance(&*store, "other", instance).unwrap();
}

#[test]
fn two_instances_call_each_other_in_constant_stack() {
    let module = format!(
        r#"(import "other" "table" (table 1 funcref))
        (import "other" "step" (func $step (param i32 i64 i64 i64 i64 i64 i64 i64) (result i64 i64)))
        (memory 1) (data (i32.const 0) "\02") (elem (i32.const 0) $turn)
        (func $turn (param $n i32) (param $sum i64) (result i64 i64)
          (if (i32.eqz (local.get $n)) (then (return (i64.const 7) (local.get $sum))))
          (return_call $step (i32.sub (local.get $n) (i32.const 1)) {zeros}
            (i64.add (local.get $sum) (i64.load8_u (i32.const 0)))))
        (func (export "run") (param i32) (result i64 i64 i32)
          (call $turn (local.get 0) (i64.const 0)) (i32.load8_u (i32.const 0)))"#,
        zeros = "(i64.const 0) ".repeat(6)
    );
    check_linked(
        &module,
        steps! { run(1) => [7i64, 3i64, 2]; run(1_000_000) => [7i64, 3_000_000i64, 2]; },
        define_other,
    );
}

#[test]
fn the_host_can_be_tail_called_and_can_fail() {
    let module = r#"(import "host" "last" (func $last (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
        (global (export "marker") i32 (i32.const 40))
        (func $relay (export "run") (param i32) (result i32)
          (return_call $last (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)
            (i32.const 1) (local.get 0)))
        (func (export "nested") (param i32) (result i32) (i32.mul (call $relay (local.get 0)) (i32.const 2)))"#;
    with_module(module, |engine, module| {
        let mut guest = instantiate(engine, module, |linker, _| {
            let last = |caller: Caller<'_, ()>, _: i32, _: i32, _: i32, _: i32, _: i32, _: i32, a: i32, b: i32| {
                let Val::I32(marker) = caller.get_export("marker").unwrap().into_global().unwrap().get(&caller)? else {
                    panic!()
                };
                if b < 0 { Err(Error::msg("refused")) } else { Ok(marker + a + b) }
            };
            linker.func_wrap("host", "last", last).unwrap();
        });
        for _ in 0..3 {
            guest.follow(&steps! { 3 times run(2) => [43]; 3 times nested(2) => [86]; });
            assert_eq!(frames_at_failure(&mut guest, -1), 0);
        }
    });
}
