//! Copies and fills of every short length, which generated code does itself, and the first lengths that it does not.

use crate::script::check;

/// `$copies` and `$fills` try each length up to 140 in turn. The memory is compared with Wasmi's after each call.
const MODULE: &str = r#"(memory (export "memory") 1)
    (func (export "scramble") (local $at i32)
      (loop $next
        (i32.store8 (local.get $at) (i32.rem_u (i32.mul (local.get $at) (i32.const 7)) (i32.const 251)))
        (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 65536)))))
    (func (export "copies") (param $distance i32) (local $length i32) (local $from i32)
      (loop $next
        (local.set $from (i32.add (i32.mul (local.get $length) (i32.const 449)) (i32.const 150)))
        (memory.copy (i32.add (local.get $from) (local.get $distance)) (local.get $from) (local.get $length))
        (br_if $next (i32.le_u (local.tee $length (i32.add (local.get $length) (i32.const 1))) (i32.const 140)))))
    (func (export "fills") (param $value i32) (local $length i32)
      (loop $next
        (memory.fill (i32.mul (local.get $length) (i32.const 449)) (local.get $value) (local.get $length))
        (br_if $next (i32.le_u (local.tee $length (i32.add (local.get $length) (i32.const 1))) (i32.const 140)))))
    (func (export "copy") (param i32 i32 i32) (memory.copy (local.get 0) (local.get 1) (local.get 2)))
    (func (export "fill") (param i32 i32) (memory.fill (local.get 0) (i32.const 1) (local.get 1)))"#;

#[test]
fn each_length_is_copied_exactly_whichever_way_the_ranges_overlap() {
    let copies = [-145, -17, -1, 1, 17, 145].map(|distance| steps! { scramble() => []; copies(distance) => []; });
    check(MODULE, copies.concat());
}

#[test]
fn each_length_is_filled_exactly_with_the_low_byte() {
    check(MODULE, steps! { scramble() => []; fills(0x1234_56f8) => []; });
}

#[test]
fn a_range_that_ends_one_byte_past_the_memory_writes_nothing() {
    let at_the_end = [1, 3, 16, 128].map(|length| {
        let (last, past) = (65536 - length, 65537 - length);
        steps! {
            scramble() => [];
            copy(past, 0, length) => MemoryOutOfBounds;
            copy(0, past, length) => MemoryOutOfBounds;
            fill(past, length) => MemoryOutOfBounds;
            copy(0, last, length) => [];
            fill(last, length) => [];
        }
    });
    check(MODULE, at_the_end.concat());
}
