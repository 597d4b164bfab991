//! Typed function references in hot code, where the null case arrives only after the code is compiled.

use crate::script::check_alone;

/// `$pick` gives `$double` for 0, `$increment` for 1 and null for 2.
const PRELUDE: &str = r#"
    (type $step (func (param i32) (result i32)))
    (func $double (type $step) (i32.shl (local.get 0) (i32.const 1)))
    (func $increment (type $step) (i32.add (local.get 0) (i32.const 1)))
    (table $steps 3 (ref null $step))
    (elem (table $steps) (i32.const 0) (ref null $step) (ref.func $double) (ref.func $increment))
    (func $pick (param i32) (result (ref null $step)) (table.get $steps (local.get 0)))"#;

#[test]
fn call_ref_follows_a_changing_target_and_traps_on_null() {
    let module = r#"
        (func (export "repeat") (param $which i32) (param $times i32) (result i32) (local $value i32)
          (local.set $value (i32.const 1))
          (loop $next
            (local.set $value (call_ref $step (local.get $value) (call $pick (local.get $which))))
            (br_if $next (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))
          (local.get $value))
        (func (export "known") (param i32) (result i32) (call_ref $step (local.get 0) (ref.func $double)))
        (func (export "known_null") (result i32) (call_ref $step (i32.const 0) (ref.null $step)))"#;
    let steps = steps! {
        repeat(1, 200_000) => [200_001];
        repeat(0, 10) => [1024];
        repeat(2, 10) => NullFunctionReference;
        known(21) => [42];
        known_null() => NullFunctionReference;
    };
    check_alone(&[PRELUDE, module].concat(), steps);
}

#[test]
fn branches_on_null_carry_the_values_beneath() {
    let module = r#"
        (func (export "on_null") (param i32) (result i32)
          (block $null (result i32) (i32.const 20) (call $pick (local.get 0)) (br_on_null $null) (call_ref $step)))
        (func (export "on_non_null") (param i32) (result i32)
          (block $found (result i32 (ref $step))
            (i32.const 20) (call $pick (local.get 0)) (br_on_non_null $found)
            (return (i32.sub (i32.const 25))))
          (call_ref $step))"#;
    let steps = steps! {
        200 times on_null(0) => [40];
        on_null(2) => [20];
        200 times on_non_null(2) => [-5];
        on_non_null(1) => [21];
    };
    check_alone(&[PRELUDE, module].concat(), steps);
}

#[test]
fn as_non_null_traps_even_if_its_result_is_unused() {
    let module = r#"
        (global $passed (mut i32) (i32.const 0))
        (func (export "passed") (result i32) (global.get $passed))
        (func (export "until_null") (local $step (ref $step))
          (loop $next
            (local.set $step (ref.as_non_null (call $pick (i32.div_u (global.get $passed) (i32.const 50000)))))
            (global.set $passed (i32.add (global.get $passed) (i32.const 1)))
            (br $next)))"#;
    let steps = steps! {
        until_null() => NullReference;
        passed() => [100_000];
    };
    check_alone(&[PRELUDE, module].concat(), steps);
}

#[test]
fn a_typed_table_and_global_are_read_again_after_a_write() {
    let module = r#"
        (global $current (mut (ref $step)) (ref.func $increment))
        (func (export "swap_twice") (result i32)
          (call_ref $step (i32.const 5) (global.get $current))
          (global.set $current (ref.as_non_null (table.get $steps (i32.const 0))))
          (call_ref $step (global.get $current))
          (table.set $steps (i32.const 0) (ref.func $increment))
          (call_indirect $steps (type $step) (i32.const 0))
          (table.set $steps (i32.const 0) (ref.func $double))
          (global.set $current (ref.func $increment)))"#;
    check_alone(&[PRELUDE, module].concat(), steps! { 10 times swap_twice() => [13]; });
}
