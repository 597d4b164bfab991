//! Calls that leave an instance, and imports that two names or two instances share.

use skerry::{Caller, FuncType, Linker, Module, Store, Val, ValType};

use crate::script::{check_linked, each};
use crate::support::guest::Step;
use crate::support::value::{Call, Value};

/// Defines the exports of a new instance of `text` under the module name "library".
fn link_library(text: &str) -> impl Fn(&mut Linker<()>, &mut Store<()>) {
    move |linker, store| {
        let library = Module::new(store.engine(), text).unwrap();
        let instance = linker.instantiate(&mut *store, &library).unwrap();
        linker.instance(store, "library", instance).unwrap();
    }
}

/// More values of each register class than any calling convention has registers.
const WIDTH: usize = 40;

fn wide_types() -> impl DoubleEndedIterator<Item = ValType> {
    (0..WIDTH).map(|index| [ValType::I32, ValType::F64, ValType::I64, ValType::F32][index % 4].clone())
}

/// The type of a function that returns its arguments in reverse.
fn reversing_signature() -> String {
    let names = |types: Vec<ValType>| types.iter().map(|ty| format!("{ty} ")).collect::<String>();
    format!("(param {}) (result {})", names(wide_types().collect()), names(wide_types().rev().collect()))
}

/// Calls the import "library" "reverse" directly, through a table, and from the host as a re-export.
fn check_wide_calls(link: impl Fn(&mut Linker<()>, &mut Store<()>)) {
    let module = format!(
        r#"(type $wide (func {signature}))
        (func $reverse (export "reexported") (import "library" "reverse") (type $wide))
        (table funcref (elem $reverse))
        (func (export "direct") (type $wide) {arguments} (call $reverse))
        (func (export "indirect") (type $wide) {arguments} (call_indirect (type $wide) (i32.const 0)))"#,
        signature = reversing_signature(),
        arguments = each(0..WIDTH, |index| format!("(local.get {index})")),
    );
    let arguments = (0..WIDTH as i32 / 4).flat_map(|n| {
        [Value::from(-n - 1), (f64::from(n) + 0.1).into(), (i64::MIN + i64::from(n)).into(), (n as f32 + 0.5).into()]
    });
    let reversed = Ok(arguments.clone().rev().collect());
    let step = |export| Step { call: Call::new(export, arguments.clone()), outcome: reversed.clone(), state: None };
    let steps = ["direct", "indirect", "reexported"].repeat(4).into_iter().map(step).collect();
    check_linked(&module, steps, link);
}

#[test]
fn many_values_pass_to_another_instance_and_back() {
    let body = each((0..WIDTH).rev(), |index| format!("(local.get {index})"));
    check_wide_calls(link_library(&format!(r#"(func (export "reverse") {} {body})"#, reversing_signature())));
}

#[test]
fn many_values_pass_to_the_host_and_back() {
    check_wide_calls(|linker, _| {
        let reverse = |_: Caller<'_, ()>, arguments: &[Val], results: &mut [Val]| {
            results.copy_from_slice(arguments);
            results.reverse();
            Ok(())
        };
        linker.func_new("library", "reverse", FuncType::new(wide_types(), wide_types().rev()), reverse).unwrap();
    });
}

#[test]
fn a_wrapped_closure_takes_twelve_arguments_and_returns_several() {
    let module = r#"
        (import "host" "mix" (func $mix (param i32 f32 i64 f64 i32 i32 i32 i32 i32 i32 f32 i64) (result f64 i32 i64)))
        (func (export "run") (param i32) (result f64 i32 i64)
          (call $mix (local.get 0) (f32.const 0.5) (i64.const -1) (f64.const 0.25) (i32.const 2) (i32.const 3)
            (i32.const 4) (i32.const 5) (i32.const 6) (i32.const 7) (f32.const 8) (i64.const 0x100000000)))"#;
    check_linked(module, steps! { run(1) => [-7.25, 1_234_567, -1 - (1i64 << 32)]; }, |linker, _| {
        let mix = |a: i32, x: f32, m: i64, y: f64, b: i32, c: i32, d: i32, e: i32, f: i32, g: i32, z: f32, n: i64| {
            let digits = [a, b, c, d, e, f, g].into_iter().fold(0, |number, digit| number * 10 + digit);
            (f64::from(x - z) + y, digits, m - n)
        };
        linker.func_wrap("host", "mix", mix).unwrap();
    });
}

#[test]
fn each_instance_uses_its_own_memory_and_globals_across_calls() {
    let library = r#"(memory 1) (data (i32.const 0) "\01") (global $base (mut i32) (i32.const 10))
        (func (export "read") (param i32) (result i32) (i32.add (i32.load (local.get 0)) (global.get $base)))"#;
    let module = r#"(import "library" "read" (func $read (param i32) (result i32)))
        (memory 2) (data (i32.const 0) "\64") (global $base (mut i32) (i32.const 1000)) (table funcref (elem $read))
        (func (export "run") (param $address i32) (param $times i32) (result i32) (local $sum i32)
          (loop $next
            (local.get $sum)
            (i32.add (call $read (local.get $address)))
            (i32.add (i32.load (local.get $address)))
            (i32.add (call_indirect (param i32) (result i32) (local.get $address) (i32.const 0)))
            (local.set $sum (i32.add (global.get $base)))
            (br_if $next (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))
          (local.get $sum))"#;
    let steps = steps! {
        run(0, 100_000) => [112_200_000];
        run(1 << 16, 1) => MemoryOutOfBounds;
        run(0, 1) => [1122];
    };
    check_linked(module, steps, link_library(library));
}

#[test]
fn two_imports_may_be_one_object() {
    let library = r#"(global (export "global") (mut i32) (i32.const 0)) (table (export "table") 1 funcref)"#;
    let module = r#"
        (import "library" "global" (global $one (mut i32))) (import "library" "global" (global $other (mut i32)))
        (import "library" "table" (table $one 1 funcref)) (import "library" "table" (table $other 1 funcref))
        (func $globals (export "globals") (result i32)
          (global.set $one (i32.const 1)) (global.set $other (i32.const 2)) (global.get $one))
        (func (export "tables") (result i32 i32)
          (table.set $one (i32.const 0) (ref.null func)) (table.set $other (i32.const 0) (ref.func $globals))
          (ref.is_null (table.get $one (i32.const 0)))
          (table.size $one) (drop (table.grow $other (ref.null func) (i32.const 100))) (i32.sub (table.size $one)))"#;
    let steps = steps! {
        4 times globals() => [2];
        4 times tables() => [0, -100];
    };
    check_linked(module, steps, link_library(library));
}

#[test]
fn a_shared_memory_is_seen_to_change_and_grow_across_a_call() {
    let library = r#"(memory (export "memory") 1)
        (func (export "grow_and_count") (i32.store (i32.const 0) (memory.grow (i32.const 1))))"#;
    let module = r#"(import "library" "memory" (memory 1)) (import "library" "grow_and_count" (func $grow_and_count))
        (func (export "run") (result i32 i32) (local $old_size i32)
          (local.set $old_size (memory.size))
          (i32.store (i32.const 0) (i32.const -1))
          (call $grow_and_count)
          (i32.store (i32.shl (local.get $old_size) (i32.const 16)) (i32.const 1))
          (i32.sub (i32.load (i32.const 0)) (local.get $old_size))
          (i32.sub (memory.size) (local.get $old_size)))"#;
    check_linked(module, steps! { 10 times run() => [0, 1]; }, link_library(library));
}
