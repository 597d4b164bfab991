//! Rewrites that look right and are not: they would change a rounding, a zero's sign, a NaN, a trap or a write.

use crate::script::{check, check_alone};
use crate::support::guest::Step;
use crate::support::value::Value;

const END: i32 = 1 << 16;

const SIGNALLING_F32: Value = Value::F32(0x7fa0_0001);
const SIGNALLING_F64: Value = Value::F64(0x7ff4 << 48 | 1);

/// A module with one page of memory, and an export for each name, parameter list, result type and body.
///
/// Each export calls its body in a loop, so that it is compiled with a profile, and may be inlined. The loop runs long
/// enough for the default mode too. A test's first calls take the usual path, and the odd cases then meet that code.
fn hot_module(prelude: &str, functions: &[(&str, &str, &str, &str)]) -> String {
    let mut text = format!("(memory (export \"memory\") 1) {prelude}\n");
    for (name, parameters, result, body) in functions {
        let signature = format!("(param {parameters}) (result {result})");
        let arguments: String =
            (0..parameters.split(' ').count()).map(|index| format!("(local.get {index})")).collect();
        text += &format!(
            r#"(func ${name} {signature} {body})
            (func (export "{name}") {signature} (local $trips i32)
              (loop $next (result {result})
                (call ${name} {arguments})
                (br_if $next (i32.ne (local.tee $trips (i32.add (local.get $trips) (i32.const 1))) (i32.const 5000)))))
            "#
        );
    }
    text
}

fn check_hot(functions: &[(&str, &str, &str, &str)], steps: Vec<Step>) {
    check(&hot_module("", functions), steps);
}

#[test]
fn a_product_is_rounded_before_it_is_added() {
    let functions = [
        ("square_plus", "f64 f64", "f64", "(f64.add (f64.mul (local.get 0) (local.get 0)) (local.get 1))"),
        ("minus_square", "f32 f32", "f32", "(f32.sub (local.get 1) (f32.mul (local.get 0) (local.get 0)))"),
        ("twice_plus", "f64 f64", "f64", "(f64.add (f64.mul (f64.const 2) (local.get 0)) (local.get 1))"),
        ("twice_plus_f32", "f32 f32", "f32", "(f32.add (f32.mul (local.get 0) (f32.const 2)) (local.get 1))"),
    ];
    let steps = steps! {
        square_plus(1.0 + 2f64.powi(-27), -1.0 - 2f64.powi(-26)) => [0.0];
        minus_square(1.0 + 2f32.powi(-13), 1.0 + 2f32.powi(-12)) => [0f32];
        twice_plus(f64::MAX, -f64::MAX) => [f64::INFINITY];
        twice_plus_f32(f32::MAX, -f32::MAX) => [f32::INFINITY];
    };
    check_hot(&functions, steps);
}

#[test]
fn a_load_is_not_narrowed_to_the_bytes_that_are_used() {
    let functions = [
        ("low_byte", "i32", "i32", "(i32.and (i32.load (local.get 0)) (i32.const 255))"),
        ("signed_byte", "i32", "i32", "(i32.extend8_s (i32.load (local.get 0)))"),
        ("low_half", "i32", "i32", "(i32.wrap_i64 (i64.load (local.get 0)))"),
        ("high_byte", "i32", "i32", "(i32.shr_u (i32.load (local.get 0)) (i32.const 24))"),
        ("shifted_out", "i32", "i32", "(i32.shl (i32.load (local.get 0)) (i32.const 24))"),
        ("bump_byte", "i32", "", "(i32.store8 (local.get 0) (i32.add (i32.load (local.get 0)) (i32.const 1)))"),
        (
            "forwarded",
            "i32",
            "i32",
            "(i32.store8 (local.get 0) (i32.const 7)) (i32.extend8_s (i32.load (local.get 0)))",
        ),
    ];
    let steps = steps! {
        low_byte(END - 4) => [0];
        low_byte(END - 1) => MemoryOutOfBounds;
        signed_byte(END - 4) => [0];
        signed_byte(END - 3) => MemoryOutOfBounds;
        low_half(END - 8) => [0];
        low_half(END - 4) => MemoryOutOfBounds;
        high_byte(END - 4) => [0];
        high_byte(END - 3) => MemoryOutOfBounds;
        // The byte that is wanted would be at 0, if its address wrapped.
        high_byte(-3) => MemoryOutOfBounds;
        shifted_out(END - 4) => [0];
        shifted_out(END - 1) => MemoryOutOfBounds;
        bump_byte(0) => [];
        bump_byte(END - 1) => MemoryOutOfBounds;
        forwarded(0) => [7];
        forwarded(END - 1) => MemoryOutOfBounds;
    };
    check_hot(&functions, steps);
}

#[test]
fn an_access_is_not_widened() {
    let second_if_first = "(if (result i32) (i32.load8_u (local.get 0))
        (then (i32.load8_u offset=1 (local.get 0))) (else (i32.const -1)))";
    let three_bytes =
        "(i32.or (i32.load16_u (local.get 0)) (i32.shl (i32.load8_u offset=2 (local.get 0)) (i32.const 16)))";
    let two_stores = "(i32.store (local.get 0) (i32.const -1)) (i32.store offset=4 (local.get 0) (i32.const -1))";
    let functions = [
        ("second_if_first", "i32", "i32", second_if_first),
        ("three_bytes", "i32", "i32", three_bytes),
        ("and_not", "i32", "i32", "(i32.and (i32.xor (local.get 0) (i32.const -1)) (i32.load8_u (local.get 0)))"),
        ("flip_byte", "i32", "", "(i32.store8 (local.get 0) (i32.xor (i32.load8_u (local.get 0)) (i32.const -1)))"),
        ("two_stores", "i32", "", two_stores),
    ];
    let steps = steps! {
        two_stores(0) => [];
        second_if_first(0) => [255];
        second_if_first(END - 1) => [-1];
        2 times three_bytes(END - 3) => [0];
        2 times and_not(END - 1) => [0];
        2 times flip_byte(END - 1) => [];
        two_stores(END - 4) => MemoryOutOfBounds;
        three_bytes(END - 3) => [0xff_ffff];
    };
    check_hot(&functions, steps);
}

#[test]
fn an_addend_wraps_and_an_offset_does_not_when_they_name_one_place() {
    let (sum, offset) = ("(i32.add (local.get 0) (i32.const 16))", "offset=16 (local.get 0)");
    let functions = [
        ("load_both", "i32", "i32", &*format!("(i32.add (i32.load {sum}) (i32.load {offset}))")),
        ("forward", "i32", "i32", &format!("(i32.store {sum} (i32.const 5)) (i32.load {offset})")),
        ("overwrite", "i32", "", &format!("(i32.store {sum} (i32.const 6)) (i32.store {offset} (i32.const 7))")),
        ("modify", "i32", "", &format!("(i32.store {offset} (i32.or (i32.load {sum}) (i32.const 8)))")),
        ("read", "i32", "i32", &format!("(i32.load {sum})")),
    ];
    let steps = steps! {
        load_both(0) => [0];
        load_both(-8) => MemoryOutOfBounds;
        forward(0) => [5];
        forward(-8) => MemoryOutOfBounds;
        overwrite(0) => [];
        overwrite(-8) => MemoryOutOfBounds;
        modify(0) => [];
        modify(-8) => MemoryOutOfBounds;
        read(0) => [15];
        read(-8) => [6];
    };
    check_hot(&functions, steps);
}

#[test]
fn the_width_of_a_mask_wraps_like_any_shift_count() {
    let low_bits =
        |ty| format!("({ty}.and (local.get 0) ({ty}.sub ({ty}.shl ({ty}.const 1) (local.get 1)) ({ty}.const 1)))");
    let functions = [("narrow", "i32 i32", "i32", &*low_bits("i32")), ("wide", "i64 i64", "i64", &low_bits("i64"))];
    let steps = steps! {
        narrow(-1, 31) => [i32::MAX];
        narrow(-1, 32) => [0];
        narrow(-1, 33) => [1];
        narrow(-1, 64) => [0];
        narrow(-1, -1) => [i32::MAX];
        wide(-1i64, 32i64) => [0xffff_ffffi64];
        wide(-1i64, 64i64) => [0i64];
        wide(-1i64, 65i64) => [1i64];
        wide(-1i64, -1i64) => [i64::MAX];
    };
    check_hot(&functions, steps);
}

#[test]
fn arithmetic_keeps_the_sign_of_zero() {
    let functions = [
        ("negated_self_difference", "f64", "f64", "(f64.neg (f64.sub (local.get 0) (local.get 0)))"),
        ("negated_difference", "f32 f32", "f32", "(f32.neg (f32.sub (local.get 0) (local.get 1)))"),
        ("from_zero", "f64", "f64", "(f64.sub (f64.const 0) (local.get 0))"),
        ("plus_zero", "f64", "f64", "(f64.add (f64.mul (local.get 0) (f64.const -2)) (f64.const 0))"),
    ];
    let steps = steps! {
        2 times negated_self_difference(1.5) => [-0.0];
        2 times negated_difference(1.5f32, 1.5f32) => [-0f32];
        2 times from_zero(0.0) => [0.0];
        2 times plus_zero(0.0) => [0.0];
    };
    check_hot(&functions, steps);
}

/// The two ways to write `condition ? then : otherwise`.
fn choices(ty: &str, condition: &str, then: &str, otherwise: &str) -> [String; 2] {
    [
        format!("(select {then} {otherwise} {condition})"),
        format!("(if (result {ty}) {condition} (then {then}) (else {otherwise}))"),
    ]
}

#[test]
fn a_choice_tells_the_two_zeros_apart() {
    let (x, y) = ("(local.get 0)", "(local.get 1)");
    let equal = choices("f64", &format!("(f64.eq {x} {y})"), y, x);
    let magnitude = choices("f32", &format!("(f32.lt {x} (f32.const 0))"), &format!("(f32.neg {x})"), x);
    let lesser = choices("f64", &format!("(f64.lt {x} {y})"), x, y);
    for form in 0..2 {
        let functions = [
            ("second_if_equal", "f64 f64", "f64", &*equal[form]),
            ("magnitude", "f32", "f32", &magnitude[form]),
            ("lesser", "f64 f64", "f64", &lesser[form]),
        ];
        let steps = steps! {
            second_if_equal(1.0, 2.0) => [1.0];
            second_if_equal(-0.0, 0.0) => [0.0];
            second_if_equal(0.0, -0.0) => [-0.0];
            magnitude(-2f32) => [2f32];
            magnitude(-0f32) => [-0f32];
            magnitude(0f32) => [0f32];
            magnitude(Value::F32(0xffa0_0001)) => [Value::F32(0xffa0_0001)];
            lesser(1.0, 2.0) => [1.0];
            lesser(-0.0, 0.0) => [0.0];
            lesser(0.0, -0.0) => [-0.0];
            lesser(f64::NAN, 1.0) => [1.0];
            lesser(1.0, SIGNALLING_F64) => [SIGNALLING_F64];
        };
        check_hot(&functions, steps);
    }
}

#[test]
fn an_operation_that_changes_no_number_still_quiets_a_nan() {
    // The rest of a NaN's bits are not specified.
    let quiet_f32 = |value: &str| format!("(i32.and (i32.reinterpret_f32 {value}) (i32.const 0x7fc00000))");
    let quiet_f64 = |value: &str| format!("(i64.and (i64.reinterpret_f64 {value}) (i64.const 0x7ff8000000000000))");
    let either = "(select (local.get 0) (f64.add (local.get 0) (local.get 0)) (local.get 1))";
    let functions = [
        ("times_one", "f32", "i32", &*quiet_f32("(f32.mul (local.get 0) (f32.const 1))")),
        ("times_minus_one", "f32", "i32", &quiet_f32("(f32.mul (local.get 0) (f32.const -1))")),
        ("round_trip", "f32", "i32", &quiet_f32("(f32.demote_f64 (f64.promote_f32 (local.get 0)))")),
        ("at_most_one", "f32", "i32", &quiet_f32("(f32.min (local.get 0) (f32.const 1))")),
        ("over_one", "f64", "i64", &quiet_f64("(f64.div (local.get 0) (f64.const 1))")),
        ("minus_zero", "f64", "i64", &quiet_f64("(f64.sub (f64.abs (local.get 0)) (f64.const 0))")),
        ("chosen_times_one", "f64 i32", "i64", &quiet_f64(&format!("(f64.mul {either} (f64.const 1))"))),
    ];
    let steps = steps! {
        2 times times_one(SIGNALLING_F32) => [0x7fc0_0000];
        2 times times_minus_one(SIGNALLING_F32) => [0x7fc0_0000];
        2 times round_trip(SIGNALLING_F32) => [0x7fc0_0000];
        2 times at_most_one(SIGNALLING_F32) => [0x7fc0_0000];
        2 times over_one(SIGNALLING_F64) => [0x7ff8i64 << 48];
        2 times minus_zero(SIGNALLING_F64) => [0x7ff8i64 << 48];
        2 times chosen_times_one(SIGNALLING_F64, 1) => [0x7ff8i64 << 48];
    };
    check_hot(&functions, steps);
}

#[test]
fn clipping_is_right_for_nan_and_the_infinities() {
    let clip = |low: i32, conversion: &str| {
        format!(
            "(if (result i32) (f32.ge (local.get 0) (f32.const 127)) (then (i32.const 127))
              (else (if (result i32) (f32.le (local.get 0) (f32.const {low})) (then (i32.const {low}))
                (else (i32.extend8_s (i32.{conversion}_f32_s (local.get 0)))))))"
        )
    };
    let functions = [
        ("saturating", "f32", "i32", &*clip(-128, "trunc_sat")),
        ("positive", "f32", "i32", &clip(1, "trunc_sat")),
        ("trapping", "f32", "i32", &clip(-128, "trunc")),
    ];
    let steps = steps! {
        saturating(-127.5f32) => [-127];
        saturating(f32::NAN) => [0];
        saturating(f32::INFINITY) => [127];
        saturating(f32::NEG_INFINITY) => [-128];
        saturating(3e9f32) => [127];
        positive(5.5f32) => [5];
        positive(f32::NAN) => [0];
        positive(f32::NEG_INFINITY) => [1];
        trapping(126.9f32) => [126];
        trapping(f32::INFINITY) => [127];
        trapping(f32::NEG_INFINITY) => [-128];
        trapping(f32::NAN) => InvalidConversionToInteger;
    };
    check_hot(&functions, steps);
}

#[test]
fn an_overwritten_write_is_seen_if_a_trap_comes_between() {
    let around = |write: &str, between: &str| format!("({write} (i32.const 1)) {between} ({write} (i32.const 2))");
    let (store, set) = ("i32.store (i32.const 0)", "global.set $stage");
    let load = "(drop (i32.load (local.get 0)))";
    let functions = [
        ("store_load", "i32", "", &*around(store, load)),
        ("store_store", "i32", "", &around(store, "(i32.store (local.get 0) (i32.const 9))")),
        ("set_load", "i32", "", &around(set, load)),
        ("set_divide", "i32", "", &around(set, "(drop (i32.rem_u (i32.const 1) (local.get 0)))")),
        ("set_abort", "i32", "", &around(set, "(if (local.get 0) (then (unreachable)))")),
    ];
    let prelude = r#"(global $stage (export "stage") (mut i32) (i32.const 0))
        (func (export "reached") (result i32 i32) (i32.load (i32.const 0)) (global.get $stage))"#;
    let steps = steps! {
        store_load(8) => [];
        store_load(END) => MemoryOutOfBounds;
        reached() => [1, 0];
        store_store(8) => [];
        store_store(END) => MemoryOutOfBounds;
        set_load(8) => [];
        set_load(END) => MemoryOutOfBounds;
        reached() => [1, 1];
        set_divide(1) => [];
        set_divide(0) => IntegerDivideByZero;
        set_abort(0) => [];
        set_abort(1) => Unreachable;
        reached() => [1, 1];
    };
    check(&hot_module(prelude, &functions), steps);
}

#[test]
fn a_load_in_an_arm_runs_only_if_the_arm_is_taken() {
    // The arms alternate, which is when a select is better than a branch. The address is good only for the one taken.
    let module = r#"(memory (export "memory") 1) (data (i32.const 0) "\03\00\00\00\05")
        (func (export "alternate") (param $bad i32) (result i32) (local $trip i32) (local $sum i32) (local $at i32)
          (loop $next
            (local.set $at (i32.mul (local.get $bad) (i32.and (local.get $trip) (i32.const 1))))
            (if (result i32) (local.get $at) (then (i32.const 1)) (else (i32.load (local.get $at))))
            (local.set $sum (i32.add (local.get $sum)))
            (br_if $next (i32.ne (local.tee $trip (i32.add (local.get $trip) (i32.const 1))) (i32.const 10000))))
          (local.get $sum))
        (func (export "next_word") (param $last i32) (result i32) (local $trip i32) (local $sum i32) (local $at i32)
          (loop $next
            (local.set $at (i32.mul (local.get $last) (i32.and (local.get $trip) (i32.const 1))))
            (if (result i32) (i32.load (local.get $at)) (then (i32.load offset=4 (local.get $at))) (else (i32.const 1)))
            (local.set $sum (i32.add (local.get $sum)))
            (br_if $next (i32.ne (local.tee $trip (i32.add (local.get $trip) (i32.const 1))) (i32.const 10000))))
          (local.get $sum))"#;
    let steps = steps! {
        alternate(8) => [20_000];
        alternate(END) => [20_000];
        alternate(-1) => [20_000];
        next_word(8) => [30_000];
        next_word(END - 4) => [30_000];
    };
    check(module, steps);
}

#[test]
fn an_invariant_load_traps_only_when_the_loop_reaches_it() {
    // The stores cannot reach the loaded word, which is further from the same base.
    let module = r#"(memory (export "memory") 1) (global $trips (export "trips") (mut i32) (i32.const 0))
        (func (export "every_trip") (param $at i32) (result i32) (local $sum i32)
          (global.set $trips (i32.const 0))
          (loop $next
            (global.set $trips (i32.add (global.get $trips) (i32.const 1)))
            (i32.store (local.get $at) (global.get $trips))
            (local.set $sum (i32.add (local.get $sum) (i32.load offset=4 (local.get $at))))
            (br_if $next (i32.ne (global.get $trips) (i32.const 10000))))
          (local.get $sum))
        (func (export "from_trip") (param $at i32) (param $first i32) (result i32) (local $sum i32)
          (global.set $trips (i32.const 0))
          (loop $next
            (global.set $trips (i32.add (global.get $trips) (i32.const 1)))
            (i32.store (local.get $at) (global.get $trips))
            (if (i32.ge_u (global.get $trips) (local.get $first))
              (then (local.set $sum (i32.add (local.get $sum) (i32.load offset=4 (local.get $at))))))
            (br_if $next (i32.ne (global.get $trips) (i32.const 10000))))
          (local.get $sum))
        (func (export "reached") (result i32 i32) (global.get $trips) (i32.load (i32.const 65532)))"#;
    let steps = steps! {
        2 times every_trip(0) => [0];
        every_trip(END - 4) => MemoryOutOfBounds;
        reached() => [1, 1];
        2 times from_trip(0, 2) => [0];
        from_trip(END - 4, 7001) => MemoryOutOfBounds;
        reached() => [7001, 7001];
        from_trip(END - 4, -1) => [0];
    };
    check(module, steps);
}

#[test]
fn a_loop_without_results_keeps_its_trap() {
    let module = r#"(memory (export "memory") 1)
        (func (export "scan") (param $end i32) (local $at i32)
          (loop $next
            (drop (i32.load (local.get $at)))
            (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $end)))))"#;
    let steps = steps! {
        2 times scan(END) => [];
        scan(END + 1) => MemoryOutOfBounds;
    };
    check(module, steps);
}

#[test]
fn a_call_by_reference_follows_a_target_that_changes_late() {
    let module = r#"(type $step (func (param i32) (result i32))) (table $steps 3 (ref null $step))
        (elem (table $steps) (i32.const 0) (ref null $step) (ref.func $add_1) (ref.func $add_1000))
        (func $add_1 (type $step) (i32.add (local.get 0) (i32.const 1)))
        (func $add_1000 (type $step) (i32.add (local.get 0) (i32.const 1000)))
        (func (export "run") (param $last_slot i32) (result i32) (local $trips i32) (local $sum i32)
          (loop $next
            (local.set $trips (i32.add (local.get $trips) (i32.const 1)))
            (local.set $sum (call_ref $step (local.get $sum)
              (table.get $steps (i32.mul (local.get $last_slot) (i32.eq (local.get $trips) (i32.const 10000))))))
            (br_if $next (i32.ne (local.get $trips) (i32.const 10000))))
          (local.get $sum))"#;
    let steps = steps! {
        2 times run(0) => [10_000];
        run(1) => [10_999];
        run(2) => NullFunctionReference;
    };
    check_alone(module, steps);
}

#[test]
fn a_counters_range_does_not_outlive_its_loop_when_that_is_peeled() {
    // The loads make the loop worth peeling, and then it never goes round again. `$before` ends as 11, not below 8.
    let loads: String = (0..46).map(|word| format!("(drop (i32.load offset={} (local.get $p)))", 4 * word)).collect();
    let module = format!(
        r#"(memory 1) (global $half (mut i32) (i32.const 0))
        (func (export "run") (param $i i32) (param $p i32) (result i32) (local $next i32) (local $before i32)
          (local.set $next (i32.add (local.tee $i (i32.and (local.get $i) (i32.const 7))) (i32.const 4)))
          (loop $again
            (global.set $half (i32.shr_u (local.get $i) (i32.const 1)))
            {loads}
            (local.set $before (local.get $next))
            (local.set $next (local.tee $i (i32.add (local.get $i) (i32.const 4))))
            (br_if $again (i32.lt_s (local.get $i) (i32.const 8))))
          (i32.gt_u (i32.shr_u (local.get $before) (i32.const 1)) (i32.const 3)))"#
    );
    check(&module, steps! { 10 times run(7, 0) => [1]; });
}
