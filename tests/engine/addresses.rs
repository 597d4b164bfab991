//! Addresses and the memory's bounds: 32-bit wrap, dirty upper bits, loads fused into other instructions, and growth.

use crate::script::{check, check_alone, check_linked};

const END: i32 = 1 << 16;

#[test]
fn arithmetic_folded_into_an_address_still_wraps() {
    let module = r#"(memory (export "memory") 1) (data (i32.const 0) "\00\01\02\03\04\05\06\07\08\09\0a\0b\0c\0d")
        (func (export "sum") (param i32 i32) (result i32) (i32.load8_u (i32.add (local.get 0) (local.get 1))))
        (func (export "plus_8") (param i32) (result i32) (i32.load8_u (i32.add (local.get 0) (i32.const 8))))
        (func (export "minus_8") (param i32) (result i32) (i32.load8_u (i32.add (local.get 0) (i32.const -8))))
        (func (export "offset_8") (param i32) (result i32) (i32.load8_u offset=8 (local.get 0)))
        (func (export "largest_offset") (param i32) (result i32) (i32.load8_u offset=0xffffffff (local.get 0)))
        (func (export "scaled") (param i32 i32) (result i32)
          (i32.load8_u offset=1 (i32.add (local.get 0) (i32.shl (local.get 1) (i32.const 3)))))
        (func (export "store_scaled") (param i32)
          (i32.store8 (i32.add (i32.mul (local.get 0) (i32.const 4)) (i32.const 100)) (i32.const 0xff)))"#;
    let steps = steps! {
        sum(-4, 9) => [5];
        sum(i32::MIN, i32::MIN + 3) => [3];
        plus_8(-5) => [3];
        minus_8(10) => [2];
        minus_8(7) => MemoryOutOfBounds;
        offset_8(2) => [10];
        offset_8(-5) => MemoryOutOfBounds;
        largest_offset(1) => MemoryOutOfBounds;
        largest_offset(-1) => MemoryOutOfBounds;
        scaled(2, 0x2000_0001) => [11];
        scaled(12, -1) => [5];
        scaled(7, -1) => MemoryOutOfBounds;
        store_scaled(0x4000_0001) => [];
        store_scaled(-2) => [];
    };
    check(module, steps);
}

#[test]
fn an_index_has_no_upper_bits() {
    let module = r#"(memory (export "memory") 1 1) (data (i32.const 0) "\0a\0b\0c\0d")
        (table 2 2 funcref) (elem (i32.const 1) $seven) (func $seven (result i32) (i32.const 7))
        (func $low_half (param i64) (result i32) (i32.wrap_i64 (local.get 0)))
        (func (export "load") (param i64) (result i32) (i32.load8_u (i32.wrap_i64 (local.get 0))))
        (func (export "load_at_result") (param i64) (result i32) (i32.load8_u (call $low_half (local.get 0))))
        (func (export "fill") (param i64)
          (memory.fill (i32.wrap_i64 (local.get 0)) (i32.const 9) (i32.wrap_i64 (local.get 0))))
        (func (export "call") (param i64) (result i32) (call_indirect (result i32) (i32.wrap_i64 (local.get 0))))
        (func (export "switch") (param i64) (result i32)
          (block (block (br_table 1 0 1 (i32.wrap_i64 (local.get 0)))) (return (i32.const 1))) (i32.const 0))
        (func (export "failed_growth") (result i64 i64)
          (i64.extend_i32_u (memory.grow (i32.const 1)))
          (i64.extend_i32_u (table.grow (ref.null func) (i32.const 1))))"#;
    let dirty_one = -1i64 << 32 | 1;
    let steps = steps! {
        load(dirty_one) => [11];
        load_at_result(dirty_one) => [11];
        call(dirty_one) => [7];
        switch(dirty_one) => [1];
        fill(dirty_one) => [];
        failed_growth() => [0xffff_ffffi64, 0xffff_ffffi64];
    };
    check(module, steps);
}

#[test]
fn a_host_result_has_no_upper_bits() {
    let module = r#"(import "host" "low_half" (func $low_half (param i64) (result i32)))
        (memory 1) (data (i32.const 0) "\0a\0b")
        (func (export "widen") (param i64) (result i64) (i64.extend_i32_u (call $low_half (local.get 0))))
        (func (export "load") (param i64) (result i32) (i32.load8_u offset=1 (call $low_half (local.get 0))))"#;
    let steps = steps! {
        widen(-2i64) => [0xffff_fffei64];
        load(1i64 << 32) => [11];
        load(-1i64) => MemoryOutOfBounds;
    };
    check_linked(module, steps, |linker, _| {
        linker.func_wrap("host", "low_half", |value: i64| value as i32).unwrap();
    });
}

#[test]
fn a_fused_load_is_no_wider() {
    // The memory ends with the bytes of -1.5f32, which are also the upper half of -0.125f64.
    let module = r#"(memory (export "memory") 1) (data (i32.const 65532) "\00\00\c0\bf")
        (func (export "copysign") (param i32) (result f32 f32)
          (f32.copysign (f32.const 2) (f32.load (local.get 0))) (f32.copysign (f32.load (local.get 0)) (f32.const 2)))
        (func (export "negate") (param i32) (result f32) (f32.neg (f32.load (local.get 0))))
        (func (export "magnitude") (param i32) (result f64) (f64.abs (f64.load (local.get 0))))
        (func (export "floor") (param i32) (result f32) (f32.floor (f32.load (local.get 0))))
        (func (export "ceiling") (param i32) (result f64) (f64.ceil (f64.load (local.get 0))))
        (func (export "promote") (param i32) (result f64) (f64.promote_f32 (f32.load (local.get 0))))
        (func (export "select") (param i32 i32) (result f32)
          (select (f32.load (local.get 0)) (f32.const 1) (local.get 1)))
        (func (export "add_byte") (param i32) (result i32) (i32.add (local.get 0) (i32.load8_u (local.get 0))))
        (func (export "compare_half") (param i32) (result i32) (i32.eq (i32.load16_u (local.get 0)) (i32.const 0xbfc0)))
        (func (export "and_word") (param i32) (result i64) (i64.and (i64.load32_u (local.get 0)) (i64.const -256)))"#;
    let steps = steps! {
        copysign(END - 4) => [-2f32, 1.5f32];
        negate(END - 4) => [1.5f32];
        negate(1) => [-0f32];
        magnitude(END - 8) => [0.125];
        magnitude(3) => [0.0];
        floor(END - 4) => [-2f32];
        ceiling(END - 8) => [-0.0];
        promote(END - 4) => [-1.5];
        select(END - 4, 1) => [-1.5f32];
        add_byte(END - 1) => [END - 1 + 0xbf];
        compare_half(END - 2) => [1];
        and_word(END - 4) => [0xbfc0_0000i64];
    };
    check(module, steps);
}

#[test]
fn a_fused_load_is_no_narrower_and_no_more_conditional() {
    let module = r#"(memory (export "memory") 1)
        (func (export "low_half") (param i32) (result i32) (i32.wrap_i64 (i64.load (local.get 0))))
        (func (export "low_byte") (param i32) (result i32) (i32.and (i32.load (local.get 0)) (i32.const 0xff)))
        (func (export "low_bit") (param i32) (result i32)
          (if (result i32) (i32.and (i32.load (local.get 0)) (i32.const 1)) (then (i32.const 5)) (else (i32.const 6))))
        (func (export "select") (param i32 i32) (result i32 f64)
          (select (i32.load (local.get 0)) (i32.const 1) (local.get 1))
          (select (f64.load (local.get 0)) (f64.const 1) (local.get 1)))
        (func (export "guarded") (param i32 i32) (result i32)
          (if (result i32) (local.get 1) (then (i32.load (local.get 0))) (else (i32.const 1))))"#;
    let steps = steps! {
        low_half(END - 8) => [0];
        low_half(END - 4) => MemoryOutOfBounds;
        low_byte(END - 1) => MemoryOutOfBounds;
        low_bit(END - 1) => MemoryOutOfBounds;
        select(END - 8, 0) => [1, 1.0];
        select(END - 4, 0) => MemoryOutOfBounds;
        select(END, 0) => MemoryOutOfBounds;
        guarded(0, 1) => [0];
        guarded(END, 0) => [1];
    };
    check(module, steps);
}

#[test]
fn growth_is_seen_at_once_and_by_callers() {
    let module = r#"(memory (export "memory") 1 40) (table funcref (elem $grow))
        (func $grow (drop (memory.grow (i32.const 1))))
        (func $last_word (result i32) (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 4)))
        (func (export "grow_and_mark") (param $rounds i32) (result i32) (local $sizes i32)
          (loop $next
            (drop (memory.grow (i32.const 1)))
            (i32.store (call $last_word) (memory.size))
            (call $grow)
            (i32.store (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 4)) (memory.size))
            (call_indirect (i32.const 0))
            (local.set $sizes (i32.add (local.get $sizes) (memory.size)))
            (br_if $next (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
          (local.get $sizes))
        (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))"#;
    let steps = steps! {
        3 times load(END) => MemoryOutOfBounds;
        grow_and_mark(5) => [4 + 7 + 10 + 13 + 16];
        load(2 * END - 4) => [2];
        load(16 * END - 4) => [0];
        load(16 * END - 3) => MemoryOutOfBounds;
    };
    check(module, steps);
}

#[test]
fn a_memory_of_all_65536_pages_is_addressable_to_its_end() {
    let module = r#"(memory 65535)
        (func (export "grow") (result i32 i32) (memory.grow (i32.const 1)) (memory.size))
        (func (export "store") (param i32) (i32.store (local.get 0) (i32.const 0x04030201)))
        (func (export "byte") (param i32) (result i32) (i32.load8_u (local.get 0)))
        (func (export "next_byte") (param i32) (result i32) (i32.load8_u offset=1 (local.get 0)))
        (func (export "fill") (param i32 i32) (memory.fill (local.get 0) (i32.const 9) (local.get 1)))"#;
    let steps = steps! {
        store(-4) => MemoryOutOfBounds;
        grow() => [65535, 65536];
        grow() => [-1, 65536];
        store(-4) => [];
        store(-3) => MemoryOutOfBounds;
        store(i32::MAX) => [];
        byte(i32::MIN) => [2];
        next_byte(-2) => [4];
        next_byte(-1) => MemoryOutOfBounds;
        fill(-2, 3) => MemoryOutOfBounds;
        byte(-1) => [4];
        fill(-2, 2) => [];
        byte(-1) => [9];
    };
    check_alone(module, steps);
}

#[test]
fn a_check_of_an_address_below_a_base_does_not_cover_those_above_it() {
    let module = r#"(memory 1) (func (export "read") (param $a i64) (result i32) (local $base i64)
        (local.set $base (i64.or (i64.and (local.get $a) (i64.const 0xfffff)) (i64.const 16)))
        (drop (i32.load (i32.wrap_i64 (i64.sub (local.get $base) (i64.const 8)))))
        (i32.load offset=0x7000000 (i32.wrap_i64 (local.get $base))))"#;
    check(module, steps! { 10 times read(0i64) => MemoryOutOfBounds; });
}
