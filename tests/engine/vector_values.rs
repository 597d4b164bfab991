//! All 128 bits of a vector survive each way that a value can travel.

use skerry::{Global, GlobalType, Mutability, Val, ValType};

use crate::script::{assert_when_eager, check, check_linked, each};

const PATTERN: u128 = 0x0f0e_0d0c_0b0a_0908_0706_0504_0302_0100;

#[test]
fn vectors_live_through_osr_spills_and_side_exits() {
    // There are more than there are registers, they go round in a cycle, and one is a constant at the exit.
    let module = format!(
        r#"(func (export "run") (param $v v128) (param $rare i32) (result v128 v128 v128) (local $i i32) (local $fixed v128) (local {locals})
          {start}
          (local.get $v)
          (loop $next
            (local.set $fixed (v128.const i64x2 5 6))
            {pushes} {pops}
            (if (i32.eq (local.get $i) (local.get $rare)) (then (local.set $v (v128.not (local.get $fixed)))))
            (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 201))))
          (local.get 4) (select (local.get $fixed) (local.get $v) (i32.lt_s (local.get $rare) (i32.const 0))))"#,
        locals = "v128 ".repeat(20),
        start =
            each(0..20, |n| format!("(local.set {} (i8x16.add (local.get $v) (i8x16.splat (i32.const {n}))))", n + 4)),
        pushes = each(0..20, |n| format!("(local.get {})", (n + 1) % 20 + 4)),
        pops = each((0..20).rev(), |n| format!("(local.set {})", n + 4)),
    );
    let (shifted, fixed) = (PATTERN + u128::MAX / 255, 6u128 << 64 | 5);
    let runs = check(
        &module,
        steps! { 3 times run(PATTERN, -1) => [PATTERN, shifted, fixed]; run(PATTERN, 150) => [PATTERN, shifted, !fixed]; },
    );
    assert_when_eager(&runs, |stats| stats.osr_entries > 0 && stats.side_exits > 0);
}

#[test]
fn vectors_go_to_the_host_and_back_in_registers_on_the_stack_and_in_globals() {
    let module = format!(
        r#"(import "host" "ends" (func $ends (param {vectors} i32 f64) (result v128 i32 v128)))
        (import "host" "global" (global $imported (mut v128)))
        (global $own (export "own") (mut v128) (v128.const i64x2 -1 -1)) (global $after (mut i64) (i64.const 3))
        (func (export "run") (param $v v128) (result v128 i32 v128 v128 i64)
          (global.set $own (local.get $v))
          (call $ends (global.get $own) {zeros} (v128.not (local.get $v)) (i32.const 4) (f64.const 2))
          (global.get $imported) (global.get $after))"#,
        vectors = "v128 ".repeat(10),
        zeros = "(v128.const i64x2 0 0) ".repeat(8),
    );
    check_linked(
        &module,
        steps! { 5 times run(PATTERN) => [!PATTERN, 6, PATTERN, PATTERN << 8, 3i64]; },
        |linker, store| {
            let ends = |first: u128,
                        _: u128,
                        _: u128,
                        _: u128,
                        _: u128,
                        _: u128,
                        _: u128,
                        _: u128,
                        _: u128,
                        last: u128,
                        n: i32,
                        x: f64| { (last, n + x as i32, first) };
            let global =
                Global::new(store, GlobalType::new(ValType::V128, Mutability::Var), Val::V128(PATTERN << 8)).unwrap();
            linker.func_wrap("host", "ends", ends).unwrap().define("host", "global", global).unwrap();
        },
    );
}
