//! Exceptions between tiers, instances and the host, and the freeing of those that nothing refers to.

use skerry::{Caller, Error, Exception, ExnRef, Instance, Linker, Module, Store, Tag, TagType, Trap, Val, ValType};

use crate::script::{assert_when_eager, check_alone, check_linked, each, instantiate, instantiate_alone, with_module};
use crate::support::guest::Guest;

/// Too large to inline, and it fills every callee-saved register with values of its own before it calls `$next`.
fn busy(name: &str, next: &str) -> String {
    format!(
        "(func ${name} (param $x i32) (result i32) {loads} (call ${next} (local.get $x)) {sums})",
        loads = each(0..400, |n| format!("(i32.load offset={} (local.get $x))", 4 * n)),
        sums = "i32.add ".repeat(400),
    )
}

const THROWS_ON_ODD: &str = "(func $throws_on_odd (param $x i32) (result i32)
    (if (i32.and (local.get $x) (i32.const 1)) (then (throw $number (local.get $x)))) (i32.const 0))";

#[test]
fn callers_above_a_catch_keep_their_registers() {
    // `$catcher` is entered seldom enough to be interpreted, at times, between a compiled caller and a compiled callee.
    let module = format!(
        r#"(memory 1) (tag $number (param i32)) {THROWS_ON_ODD} {busy}
        (func $catcher (param $x i32) (result i32)
          (try_table (result i32) (catch $number 0) (call $busy (local.get $x))))
        (func (export "run") (param $count i32) (result i32 i32 i32 i32) (local $a i32) (local $b i32) (local $c i32) (local $i i32)
          (loop $next
            (local.set $a (i32.add (local.get $a) (call $busy (i32.const 0))))
            (if (i32.eq (i32.rem_u (local.get $i) (i32.const 1000)) (i32.const 999))
              (then (local.set $a (i32.add (local.get $a) (call $catcher (local.get $i))))))
            (local.set $b (i32.add (local.get $b) (i32.const 3)))
            (local.set $c (i32.xor (local.get $c) (local.get $i)))
            (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $count))))
          (local.get $a) (local.get $b) (local.get $c) (local.get $i))"#,
        busy = busy("busy", "throws_on_odd")
    );
    check_alone(&module, steps! { 2 times run(3002) => [999 + 1999 + 2999, 9006, 1, 3002]; });
}

#[test]
fn a_first_exception_that_comes_late_leaves_inlined_code_and_is_caught() {
    let module = format!(
        r#"(memory 1) (tag $number (param i32)) {THROWS_ON_ODD} {busy}
        (func $inner (param $x i32) (result i32) (i32.add (i32.const 1) (call $busy (local.get $x))))
        (func $guarded (param $x i32) (result i32) (local $seen i32)
          (i32.const 5)
          (block $caught (result i32)
            (try_table (catch $number $caught)
              (local.set $seen (i32.const 100))
              (drop (call $inner (local.get $x)))
              (local.set $seen (i32.const 0)))
            (return (i32.const 0)))
          (i32.add) (i32.add (local.get $seen)))
        (func (export "run") (param $odd_at i32) (result i32) (local $sum i32) (local $i i32)
          (loop $next
            (local.set $sum (i32.add (local.get $sum) (call $guarded (i32.eq (local.get $i) (local.get $odd_at)))))
            (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 300))))
          (local.get $sum))"#,
        busy = busy("busy", "throws_on_odd")
    );
    let runs = check_alone(&module, steps! { 3 times run(-1) => [0]; 8 times run(250) => [106]; });
    assert_when_eager(&runs, |stats| stats.inlined > 0 && stats.side_exits > 0 && stats.osr_entries > 0);
}

#[test]
fn the_older_instructions_delegate_and_rethrow() {
    let module = r#"(tag $a (param i32)) (tag $b (param i64 f64))
        (func $raise (param $kind i32)
          (if (i32.eq (local.get $kind) (i32.const 1)) (then (throw $a (i32.const 10))))
          (if (i32.eq (local.get $kind) (i32.const 2)) (then (throw $b (i64.const 20) (f64.const 2)))))
        (func (export "run") (param $kind i32) (result i32)
          try $outer (result i32)
            try $skipped (result i32)
              try (result i32)
                try (result i32)
                  (call $raise (local.get $kind)) (i32.const 0)
                catch_all
                  try (call $raise (i32.const 1)) catch $a drop rethrow 1 end (i32.const -1)
                end
              delegate $outer
            catch_all (i32.const -2)
            end
          catch $b i32.trunc_f64_s local.set $kind i32.wrap_i64 (i32.add (local.get $kind))
          catch $a
          end)"#;
    check_alone(module, steps! { 5 times run(0) => [0]; 5 times run(1) => [10]; 5 times run(2) => [22]; });
}

#[test]
fn a_trap_is_not_caught() {
    let module = r#"(func $divide (param i32) (result i32) (i32.div_u (i32.const 6) (local.get 0)))
        (func (export "divide") (param i32) (result i32)
          (block (try_table (catch_all 0) (return (call $divide (local.get 0))))) (i32.const -1))
        (func (export "null") (block (try_table (catch_all 0) (throw_ref (ref.null exn)))))
        (func $endless (export "endless") (block (try_table (catch_all 0) (call $endless))))"#;
    let steps = steps! {
        9 times divide(2) => [3];
        divide(0) => IntegerDivideByZero;
        3 times null() => NullExceptionReference;
        endless() => StackExhausted;
    };
    check_alone(module, steps);
}

#[test]
fn an_exception_from_another_instance_lands_with_the_right_memory() {
    let thrower = r#"(memory 1) (data (i32.const 0) "\07") (tag $shared (export "shared") (param i32)) (tag $own)
        (func (export "raise") (param i32)
          (if (local.get 0) (then (throw $shared (i32.load8_u (i32.const 0))))) (throw $own))"#;
    let module = r#"(import "other" "shared" (tag $shared (param i32))) (import "other" "raise" (func $raise (param i32)))
        (memory 1) (data (i32.const 0) "\30") (global $bias (mut i32) (i32.const 0x100)) (tag $own)
        (func (export "run") (param i32) (result i32)
          (block $mine (block $any
            (block $known (result i32)
              (try_table (catch $own $mine) (catch $shared $known) (catch_all $any) (call $raise (local.get 0)))
              unreachable)
            (return (i32.add (i32.load8_u (i32.const 0))) (i32.add (global.get $bias))))
            (return (i32.const 1)))
          (i32.const 2))"#;
    check_linked(module, steps! { 5 times run(1) => [0x137]; 5 times run(0) => [1]; }, |linker, store| {
        let module = Module::new(store.engine(), thrower).unwrap();
        let instance = Instance::new(&mut *store, &module, &[]).unwrap();
        linker.instance(&*store, "other", instance).unwrap();
    });
}

#[test]
fn a_clause_for_another_tag_may_have_other_types_in_its_payload() {
    let module = r#"(import "host" "number" (tag $number (param i64))) (tag $function (param funcref))
        (func (export "run") (param i64) (result i64)
          (block $wrong (result funcref) (try_table (catch $function $wrong) (catch $number 1) (throw $number (local.get 0))) unreachable)
          (i64.extend_i32_u (ref.is_null)))"#;
    check_linked(module, steps! { 5 times run(7i64) => [7i64]; }, |linker, store| {
        linker.define("host", "number", Tag::new(store, TagType::new([ValType::I64]))).unwrap();
    });
}

/// `bounce(n)` has the host call `raise(n)`, and passes on whatever comes of that.
fn define_bounce(linker: &mut Linker<()>) {
    let bounce = |mut caller: Caller<'_, ()>, n: i32| {
        let raise = caller.get_export("raise").unwrap().into_func().unwrap();
        raise.typed::<i32, ()>(&caller)?.call(&mut caller, n)
    };
    linker.func_wrap("host", "bounce", bounce).unwrap();
}

#[test]
fn an_exception_passes_through_the_host() {
    let module = r#"(import "host" "bounce" (func $bounce (param i32))) (tag $all (param i32 v128 f32 funcref))
        (func $raise (export "raise") (param i32)
          (throw $all (local.get 0) (v128.const i64x2 1 2) (f32.const 1.5) (ref.func $raise)))
        (func (export "run") (param i32) (result i32 v128 f32 i32)
          (block $caught (result i32 v128 f32 funcref)
            (try_table (catch $all $caught) (call $bounce (local.get 0))) unreachable)
          ref.is_null)"#;
    check_linked(module, steps! { 9 times run(4) => [4, 2u128 << 64 | 1, 1.5f32, 0]; }, |linker, _| {
        define_bounce(linker)
    });
}

#[test]
fn the_host_throws_only_what_fits_a_tag_of_its_store() {
    let module = r#"(import "host" "tag" (tag $tag (param i32))) (import "host" "fail" (func $fail (param i32)))
        (func (export "run") (param i32) (result i32) (try_table (catch $tag 0) (call $fail (local.get 0))) unreachable)"#;
    with_module(module, |engine, module| {
        let Guest { mut store, instance, .. } = instantiate(engine, module, |linker, store| {
            let ty = TagType::new([ValType::I32]);
            let (tag, foreign) = (Tag::new(store, ty.clone()), Tag::new(&mut Store::new(engine, ()), ty));
            let fail = move |case: i32| {
                Err::<(), Error>(match case {
                    0 => Exception::new(tag, [Val::I32(9)]).into(),
                    1 => Exception::new(tag, []).into(),
                    2 => Exception::new(tag, [Val::I64(9)]).into(),
                    _ => Exception::new(foreign, [Val::I32(9)]).into(),
                })
            };
            linker.define("host", "tag", tag).unwrap().func_wrap("host", "fail", fail).unwrap();
        });
        let run = instance.get_typed_func::<i32, i32>(&store, "run").unwrap();
        for (case, cause) in [(1, "payload of 1"), (2, "type mismatch"), (3, "uncaught exception")] {
            assert_eq!(run.call(&mut store, 0).unwrap(), 9);
            let error = run.call(&mut store, case).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    });
}

#[test]
fn an_uncaught_exception_has_its_payload_and_the_frames_of_its_first_throw() {
    let text = r#"(import "host" "bounce" (func $bounce (param i32))) (tag $number (export "tag") (param i32)) (tag $other)
        (func $inner (param i32) (throw $number (local.get 0)))
        (func $mismatch (export "raise") (param i32) (block (try_table (catch $other 0) (call $inner (local.get 0)))))
        (func $cleanup (param i32)
          (block $caught (result exnref) (try_table (catch_all_ref $caught) (call $bounce (local.get 0))) return)
          throw_ref)
        (func $outer (export "run") (param i32) (call $cleanup (local.get 0)))"#;
    let wasm = wat::parse_str(text).unwrap();
    with_module(text, |engine, module| {
        let Guest { mut store, instance, .. } = instantiate(engine, module, |linker, _| define_bounce(linker));
        let tag = instance.get_export(&store, "tag").unwrap().into_tag().unwrap();
        for round in 0..9 {
            let error = instance.get_typed_func::<i32, ()>(&store, "run").unwrap().call(&mut store, round).unwrap_err();
            assert_eq!(error.downcast_ref(), Some(&Exception::new(tag, [Val::I32(round)])));
            assert!(error.downcast_ref::<Trap>().is_none());
            let frames = error.backtrace().unwrap().frames().iter();
            let seen: Vec<_> =
                frames.map(|frame| (frame.function_name().unwrap(), wasm[frame.module_offset()])).collect();
            let (throw, call) = (0x08, 0x10);
            assert_eq!(seen, [("inner", throw), ("mismatch", call), ("cleanup", call), ("outer", call)]);
        }
    });
}

/// `$make` gives an exception that carries a number, and `$churn` makes enough others for many collections.
const MAKING_AND_OPENING: &str = r#"(tag $number (param i32)) (tag $wrapper (param exnref))
    (func $make (export "make") (param i32) (result exnref)
      (try_table (catch_all_ref 0) (throw $number (local.get 0))) unreachable)
    (func $open (export "open") (param exnref) (result i32) (try_table (catch $number 0) (throw_ref (local.get 0))) unreachable)
    (func $churn (export "raise") (param $count i32)
      (loop $next (drop (call $make (i32.const -1))) (br_if $next (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))"#;

#[test]
fn an_exception_survives_wherever_it_is_referred_to() {
    let module = format!(
        r#"(import "host" "bounce" (func $bounce (param i32))) {MAKING_AND_OPENING}
        (global $global (mut exnref) (ref.null exn)) (table $table 1 exnref)
        (func $wrap (param exnref) (result exnref) (try_table (catch_all_ref 0) (throw $wrapper (local.get 0))) unreachable)
        (func $unwrap (param exnref) (result exnref) (try_table (catch $wrapper 0) (throw_ref (local.get 0))) unreachable)
        (func $put_away
          (global.set $global (call $wrap (call $make (i32.const 1))))
          (table.set $table (i32.const 0) (call $make (i32.const 2))))
        (func (export "run") (result i32 i32 i32 i32 i32) (local $a exnref) (local $b exnref)
          (call $put_away)
          (local.set $a (call $make (i32.const 3))) (local.set $b (call $make (i32.const 4)))
          (call $make (i32.const 5))
          (call $churn (i32.const 5000)) (call $bounce (i32.const 5000))
          (call $open)
          (call $open (local.get $b)) (call $open (local.get $a))
          (call $open (table.get $table (i32.const 0))) (call $open (call $unwrap (global.get $global))))"#
    );
    check_linked(&module, steps! { 4 times run() => [5, 4, 3, 2, 1]; }, |linker, _| define_bounce(linker));
}

#[test]
fn an_exception_that_the_host_holds_survives() {
    with_module(MAKING_AND_OPENING, |engine, module| {
        let Guest { mut store, instance, .. } = instantiate_alone(engine, module);
        let mut call = |name: &str, argument: Val, results: &mut [Val]| {
            instance.get_func(&store, name).unwrap().call(&mut store, &[argument], results).unwrap();
        };
        let (mut held, mut opened) = ([Val::I32(0)], [Val::I32(0)]);
        call("make", Val::I32(6), &mut held);
        call("raise", Val::I32(10_000), &mut []);
        call("open", held[0], &mut opened);
        assert_eq!(opened, [Val::I32(6)]);
        let Val::ExnRef(Some(held)) = held[0] else { panic!("{held:?}") };
        let exception = held.get(&store).unwrap();
        assert_eq!(ExnRef::new(&mut store, &exception).unwrap().get(&store).unwrap().payload(), [Val::I32(6)]);
        assert!(held.get(Store::new(engine, ())).is_err());
    });
}
