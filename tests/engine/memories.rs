//! 64-bit memories and tables, and modules with several memories.

use skerry::{Instance, Memory, MemoryType, Module, Store};

use crate::script::{check, check_alone, check_linked};
use crate::support::mode::in_every_mode;

/// The same functions on a 64-bit memory that is the module's first, and on one that is not.
fn in_both_positions(memory: &str, functions: &str) -> [String; 2] {
    [format!("{memory} (memory 1) {functions}"), format!("(memory 1) {memory} {functions}")]
}

#[test]
fn no_index_and_offset_wrap_round_into_a_64_bit_memory() {
    let functions = r#"(func (export "plain") (param i64) (result i64) (i64.load $m (local.get 0)))
        (func (export "near") (param i64) (result i64) (i64.load $m offset=16 (local.get 0)))
        (func (export "added") (param i64) (result i64) (i64.load $m (i64.add (local.get 0) (i64.const 16))))
        (func (export "pair") (param i64) (result i64)
          (i64.add (i64.load $m (local.get 0))
            (i64.load $m offset=0xffffffff (i64.add (local.get 0) (i64.const 0xffffffff)))))
        (func (export "backward") (param i64) (result i64)
          (i64.add (i64.load $m (local.get 0)) (i64.load $m offset=8 (i64.add (local.get 0) (i64.const -8)))))
        (func (export "far") (param i64) (result i64) (i64.load $m offset=0xffffffff (local.get 0)))
        (func (export "farther") (param i64) (result i64) (i64.load $m offset=0xf_ffff_ffff (local.get 0)))
        (func (export "farthest") (param i64) (i64.store $m offset=0xffff_ffff_ffff_fff0 (local.get 0) (i64.const 1)))
        (func (export "fill") (param i64 i64) (memory.fill $m (local.get 0) (i32.const 0) (local.get 1)))
        (func (export "copy") (param i64 i64 i64) (memory.copy $m $m (local.get 0) (local.get 1) (local.get 2)))"#;
    for module in in_both_positions(r#"(memory $m (export "m") i64 1)"#, functions) {
        let steps = steps! {
            5 times plain(65_528i64) => [0i64];
            plain(65_529i64) => MemoryOutOfBounds;
            plain(1i64 << 32) => MemoryOutOfBounds;
            plain((1i64 << 36) - 1) => MemoryOutOfBounds;
            plain(1i64 << 36) => MemoryOutOfBounds;
            plain(i64::MIN) => MemoryOutOfBounds;
            plain(-1i64) => MemoryOutOfBounds;
            3 times near(-16i64) => MemoryOutOfBounds;
            3 times added(-16i64) => [0i64];
            3 times pair(8i64) => MemoryOutOfBounds;
            5 times backward(8i64) => [0i64];
            backward(0i64) => MemoryOutOfBounds;
            3 times far((1i64 << 36) - 1) => MemoryOutOfBounds;
            3 times farther((1i64 << 36) - 1) => MemoryOutOfBounds;
            3 times farthest(16i64) => MemoryOutOfBounds;
            3 times fill(-4i64, 8i64) => MemoryOutOfBounds;
            3 times fill(0i64, 1i64 << 32) => MemoryOutOfBounds;
            3 times copy(0i64, -4i64, 8i64) => MemoryOutOfBounds;
        };
        check(&module, steps);
    }
}

#[test]
fn a_64_bit_memory_grows_past_4_gib_and_up_to_its_limit() {
    let functions = r#"(func (export "grow") (param i64) (result i64) (memory.grow $m (local.get 0)))
        (func (export "swap") (param i64 i32) (result i32 i64)
          (i32.load $m offset=0x1_0000_0000 (local.get 0))
          (i32.store $m (i64.add (local.get 0) (i64.const 0x1_0000_0000)) (local.get 1))
          (memory.size $m))"#;
    for module in in_both_positions("(memory $m i64 1)", functions) {
        let steps = steps! {
            3 times swap(8i64, 1) => MemoryOutOfBounds;
            grow(65_536i64) => [1i64];
            swap(8i64, 5) => [0, 65_537i64];
            swap(8i64, 6) => [5, 65_537i64];
            swap(65_533i64, 6) => MemoryOutOfBounds;
            grow(1i64 << 20) => [-1i64];
            grow(-1i64) => [-1i64];
        };
        check_alone(&module, steps);
    }
}

#[test]
fn a_64_bit_table_looks_at_all_of_an_index() {
    let module = r#"(table $t i64 1 funcref) (elem (table $t) (i64.const 0) func $seven)
        (func $seven (result i32) (i32.const 7))
        (func (export "call") (param i64) (result i32) (call_indirect $t (result i32) (local.get 0)))
        (func (export "clear") (param i64) (table.set $t (local.get 0) (ref.null func)))
        (func (export "grow") (param i64) (result i64 i64) (table.grow $t (ref.null func) (local.get 0)) (table.size $t))"#;
    let steps = steps! {
        5 times call(0i64) => [7];
        call(1i64 << 32) => UndefinedElement;
        3 times clear(1i64 << 32) => TableOutOfBounds;
        3 times grow(1i64 << 32) => [-1i64, 1i64];
        grow(2i64) => [1i64, 3i64];
    };
    check_alone(module, steps);
}

#[test]
fn a_check_of_one_memory_does_not_stand_for_another() {
    let module = r#"(memory $large 2) (memory $small 1)
        (func (export "both") (param i32) (result i32)
          (i32.add (i32.load $large offset=8 (local.get 0)) (i32.load $small (local.get 0))))"#;
    check(module, steps! { 5 times both(0) => [0]; both(70_000) => MemoryOutOfBounds; });
}

#[test]
fn a_second_memory_is_found_again_after_a_callee_grows_it() {
    let module = r#"(memory 1) (memory $m (export "m") 1) (table funcref (elem $grow))
        (func $grow (drop (memory.grow $m (i32.const 3))))
        (func (export "run") (result i32) (local $i i32)
          (loop $next
            (i32.store $m (i32.const 8) (i32.add (i32.load $m (i32.const 8)) (i32.const 1)))
            (call_indirect (i32.const 0))
            (i32.store $m (i32.sub (i32.shl (memory.size $m) (i32.const 16)) (i32.const 4)) (local.get $i))
            (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 20))))
          (i32.add (i32.load $m (i32.const 8)) (i32.load (i32.const 8))))"#;
    check(module, steps! { run() => [20]; run() => [40]; });
}

#[test]
fn two_imported_memories_may_be_one() {
    let module = r#"(import "host" "memory" (memory $a 1)) (import "host" "memory" (memory $b 1))
        (func (export "run") (param $p i32) (result i32 i32 i32)
          (i32.store $a (local.get $p) (i32.const 1))
          (i32.store $b (local.get $p) (i32.const 2))
          (i32.load $a (local.get $p))
          (i32.store $a (i32.const 16) (i32.const 0x03020100))
          (i32.load $b (i32.const 16))
          (memory.copy $a $b (i32.const 17) (i32.const 16) (i32.const 3))
          (i32.load $b (i32.const 16)))"#;
    check_linked(module, steps! { 5 times run(0) => [2, 0x0302_0100, 0x0201_0000]; }, |linker, store| {
        linker.define("host", "memory", Memory::new(store, MemoryType::new(1, None)).unwrap()).unwrap();
    });
}

#[test]
fn the_wrong_width_or_a_size_over_the_limit_is_refused() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let narrow = Memory::new(&mut store, MemoryType::new(1, None)).unwrap();
        let module = Module::new(engine, r#"(import "" "" (memory i64 1))"#).unwrap();
        let error = Instance::new(&mut store, &module, &[narrow.into()]).unwrap_err();
        assert!(error.to_string().contains("expected (memory i64 1), found (memory 1)"), "{error}");
        let tables = Module::new(engine, "(table i64 0x8000000000000000 funcref)".repeat(2)).unwrap();
        let error = Instance::new(&mut store, &tables, &[]).unwrap_err();
        assert!(error.to_string().contains("over the limit"), "{error}");
        let error = Memory::new(&mut store, MemoryType::new64(1 << 40, None)).unwrap_err();
        assert!(error.to_string().contains("the limit is 1048576"), "{error}");
    });
}
