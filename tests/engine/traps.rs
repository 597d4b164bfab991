//! A possible trap is an effect: it is never dropped, never invented, and no write moves across it.

use crate::script::{check, check_alone};

const END: i32 = 1 << 16;

#[test]
fn an_unused_result_keeps_its_trap() {
    let module = r#"(memory (export "memory") 1) (table 1 funcref)
        (func (export "load") (param i32) (drop (i64.load (local.get 0))))
        (func (export "load_times_0") (param i32) (result i32) (i32.mul (i32.load (local.get 0)) (i32.const 0)))
        (func (export "divide") (param i32 i32) (drop (i32.div_s (local.get 0) (local.get 1))))
        (func (export "divide_0") (param i64) (result i64) (i64.div_u (i64.const 0) (local.get 0)))
        (func (export "remainder") (param i64 i64) (drop (i64.rem_s (local.get 0) (local.get 1))))
        (func (export "truncate") (param f64) (drop (i32.trunc_f64_s (local.get 0))))
        (func (export "element") (param i32) (drop (table.get (local.get 0))))
        (func (export "empty_fill") (param i32) (memory.fill (local.get 0) (i32.const 0) (i32.const 0)))"#;
    let steps = steps! {
        load(END - 8) => [];
        load(END - 7) => MemoryOutOfBounds;
        load_times_0(END) => MemoryOutOfBounds;
        divide(1, 1) => [];
        divide(1, 0) => IntegerDivideByZero;
        divide(i32::MIN, -1) => IntegerOverflow;
        divide_0(0i64) => IntegerDivideByZero;
        remainder(i64::MIN, -1i64) => [];
        remainder(1i64, 0i64) => IntegerDivideByZero;
        truncate(3e9) => IntegerOverflow;
        truncate(f64::NAN) => InvalidConversionToInteger;
        element(1) => TableOutOfBounds;
        empty_fill(END) => [];
        empty_fill(END + 1) => MemoryOutOfBounds;
    };
    check(module, steps);
}

#[test]
fn writes_stay_on_their_side_of_a_trap() {
    // Each write would be dead, or could sink below the next, were it not for the trap between them.
    let module = r#"(memory (export "memory") 1) (global $stage (export "stage") (mut i32) (i32.const 0))
        (func (export "stages") (param $address i32) (param $divisor i32) (result i32) (local $value i32)
          (global.set $stage (i32.const 1)) (i32.store (i32.const 0) (i32.const 1))
          (local.set $value (i32.load (local.get $address)))
          (global.set $stage (i32.const 2)) (i32.store (i32.const 0) (i32.const 2))
          (local.set $value (i32.div_u (local.get $value) (local.get $divisor)))
          (global.set $stage (i32.const 3)) (i32.store (i32.const 0) (i32.const 3))
          (local.get $value))
        (func (export "reached") (result i32 i32) (global.get $stage) (i32.load (i32.const 0)))"#;
    let steps = steps! {
        5 times stages(0, 1) => [1];
        stages(END, 0) => MemoryOutOfBounds;
        reached() => [1, 1];
        stages(0, 0) => IntegerDivideByZero;
        reached() => [2, 2];
    };
    check(module, steps);
}

#[test]
fn a_loop_that_runs_off_the_end_keeps_every_earlier_write() {
    let module = r#"(memory (export "memory") 1) (global $count (export "stores") (mut i32) (i32.const 0))
        (func (export "fill_from") (param $at i32)
          (loop $next
            (i64.store (local.get $at) (i64.const -1))
            (global.set $count (i32.add (global.get $count) (i32.const 1)))
            (local.set $at (i32.add (local.get $at) (i32.const 8)))
            (br $next)))
        (func (export "count") (result i32) (global.get $count))
        (func (export "last_word") (result i32) (i32.load (i32.const 65532)))"#;
    let steps = steps! {
        fill_from(END - 8004) => MemoryOutOfBounds;
        count() => [1000];
        last_word() => [0];
    };
    check(module, steps);
}

#[test]
fn an_invariant_that_may_trap_is_not_hoisted_past_its_guard() {
    let module = r#"(memory (export "memory") 1)
        (func (export "run") (param $trips i32) (param $at i32) (param $divisor i32) (result i32) (local $sum i32)
          (block $done (loop $next
            (br_if $done (i32.eqz (local.get $trips)))
            (i32.store (i32.const 0) (local.get $trips))
            (local.set $sum (i32.add (local.get $sum) (i32.load (local.get $at))))
            (if (local.get $divisor)
              (then (local.set $sum (i32.add (local.get $sum) (i32.div_u (i32.const 12) (local.get $divisor))))))
            (local.set $trips (i32.sub (local.get $trips) (i32.const 1)))
            (br $next)))
          (local.get $sum))"#;
    let steps = steps! {
        3 times run(100, 8, 4) => [300];
        run(0, END, 0) => [0];
        run(100, 0, 0) => [5050];
        run(77, END, 1) => MemoryOutOfBounds;
    };
    check(module, steps);
}

#[test]
fn of_two_traps_the_first_is_reported() {
    let module = r#"(memory (export "memory") 1)
        (func (export "load_first") (param i32 i32) (result i32)
          (i32.add (i32.load (local.get 0)) (i32.div_u (i32.const 1) (local.get 1))))
        (func (export "divide_first") (param i32 i32) (result i32)
          (i32.add (i32.div_u (i32.const 1) (local.get 1)) (i32.load (local.get 0))))
        (func (export "loaded_dividend") (param i32 i32) (result i32)
          (i32.div_u (i32.load (local.get 0)) (local.get 1)))"#;
    let steps = steps! {
        load_first(0, 1) => [1];
        load_first(END, 0) => MemoryOutOfBounds;
        divide_first(0, 1) => [1];
        divide_first(END, 0) => IntegerDivideByZero;
        loaded_dividend(END, 0) => MemoryOutOfBounds;
    };
    check(module, steps);
}

#[test]
fn each_way_for_an_indirect_call_to_fail_has_its_trap() {
    let module = r#"(table 3 funcref) (elem (i32.const 0) $right $wrong)
        (func $right (result i32) (i32.const 7)) (func $wrong (result i64) (i64.const 7))
        (func (export "call") (param i32) (result i32) (call_indirect (result i32) (local.get 0)))"#;
    let steps = steps! {
        50 times call(0) => [7];
        call(1) => IndirectCallTypeMismatch;
        call(2) => UninitializedElement;
        call(3) => UndefinedElement;
        call(-1) => UndefinedElement;
    };
    check_alone(module, steps);
}
