//! The guest stack: deep recursion fits, and running out is a trap wherever it happens.

use std::hint::black_box;

use skerry::{Module, Trap};

use crate::script::{check_alone, check_linked, each, instantiate_alone};
use crate::support::mode::in_every_mode;
use crate::support::value::{Call, Value};

#[test]
fn deep_recursion_fits_and_endless_recursion_traps() {
    let module = r#"
        (func $depth (export "depth") (param i32) (result i32)
          (if (result i32) (local.get 0)
            (then (i32.add (call $depth (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
            (else (i32.const 0))))"#;
    let steps = steps! {
        depth(100_000) => [100_000];
        depth(-1) => StackExhausted;
        depth(3) => [3];
    };
    check_alone(module, steps);
}

#[test]
fn a_host_function_has_room_however_deep_the_guest_is() {
    let module = format!(
        r#"(import "host" "use_stack" (func $use_stack))
        (func $descend (export "descend") (local {}) (call $use_stack) (call $descend))"#,
        "i64 ".repeat(100)
    );
    check_linked(&module, steps! { descend() => StackExhausted; }, |linker, _| {
        let use_stack = || {
            // Only its far end is written, which is past any slack that a guest stack could leave.
            let mut buffer = [std::mem::MaybeUninit::<u8>::uninit(); 32 << 10];
            black_box(&mut buffer)[0].write(1);
        };
        linker.func_wrap("host", "use_stack", use_stack).unwrap();
    });
}

#[test]
fn a_huge_frame_does_not_step_over_the_guard() {
    // The locals make the interpreter's frame 400 kB. The values that live across the call make the compiled one big.
    const LIVE: usize = 3000;
    let module = format!(
        r#"(memory 1)
        (func $descend (export "descend") (param i32) (result i64) (local {locals})
          {loads}
          (if (local.get 0) (then (drop (call $descend (i32.sub (local.get 0) (i32.const 1))))))
          (i64.const 7) {sum})"#,
        locals = "i64 ".repeat(49_999),
        loads = each(1..=LIVE, |n| format!("(local.set {} (i64.load (i32.const {})))", n * 16, n * 8)),
        sum = each(1..=LIVE, |n| format!("(i64.add (local.get {}))", n * 16)),
    );
    let steps = steps! {
        descend(-1) => StackExhausted;
        descend(10) => [7i64];
    };
    check_alone(&module, steps);
}

#[test]
fn changing_tier_at_the_stack_limit_works_or_traps() {
    // `$work` is first translated, compiled, entered by OSR and left by a side exit with the stack almost full.
    let text = format!(
        r#"(global $reached (mut i32) (i32.const 0))
        (func (export "reached") (result i32) (global.get $reached))
        (func $work (result i32) (local $i i32) (local $sum i32) (local {padding})
          (loop $next
            (local.set $sum (i32.add (local.get $sum) (local.get $i)))
            (if (i32.eq (local.get $i) (i32.const 990)) (then (local.set $sum (i32.const 0))))
            (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 1000))))
          (local.get $sum))
        (func $descend (export "descend") (param $depth i32) (result i32)
          (if (result i32) (i32.eq (global.get $reached) (local.get $depth))
            (then (call $work))
            (else (global.set $reached (i32.add (global.get $reached) (i32.const 1)))
                  (call $descend (local.get $depth)))))"#,
        padding = "i64 ".repeat(200)
    );
    let (finished, exhausted) = (Ok(vec![Value::I32((991..1000).sum())]), Err(Trap::StackExhausted));
    in_every_mode(|engine| {
        let fresh_guest = || instantiate_alone(engine, &Module::new(engine, &text).unwrap());
        let mut probe = fresh_guest();
        probe.follow(&steps! { descend(-1) => StackExhausted; });
        let Value::I32(limit) = probe.call(&Call::new("reached", [])).unwrap()[0] else { unreachable!() };

        let margins = [0, 1, 2, 4, 16, 64, 128, 256, 4096, limit - limit / 16];
        let outcomes = margins.map(|margin| fresh_guest().call(&Call::new("descend", [(limit - margin).into()])));
        assert!(outcomes.iter().all(|outcome| *outcome == finished || *outcome == exhausted), "{outcomes:?}");
        assert_eq!(outcomes.last(), Some(&finished));
    });
}

#[test]
fn a_shallow_recursion_fits_however_many_locals_it_declares() {
    let module = format!(
        r#"(func $depth (export "depth") (param i32) (result i32) (local {})
          (if (result i32) (local.get 0)
            (then (i32.add (call $depth (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
            (else (i32.const 0))))"#,
        "i64 ".repeat(1000)
    );
    check_alone(&module, steps! { depth(10_000) => [10_000]; });
}
