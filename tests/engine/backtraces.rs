//! Backtraces name the same functions and instructions whichever tier each frame is in.

use skerry::{Engine, Error, Module};

use crate::script::{instantiate, instantiate_alone, with_module};
use crate::support::guest::Guest;

const MODULE: &str = r#"(import "host" "fail" (func $fail)) (memory 1) (table funcref (elem $inner))
    (func $inner (param $fault i32)
      (if (i32.eq (local.get $fault) (i32.const 1)) (then (unreachable)))
      (if (i32.eq (local.get $fault) (i32.const 2)) (then (call $fail)))
      (drop (i32.div_u (i32.const 1) (i32.sub (local.get $fault) (i32.const 3))))
      (drop (i32.load (i32.shl (local.get $fault) (i32.const 14)))))
    (func $middle (param $fault i32) (call_indirect (param i32) (local.get $fault) (i32.const 0)))
    ;; Passes the fault on only in the last iteration, when the loop may have been entered by OSR.
    (func $outer (export "run") (param $fault i32) (local $i i32)
      (loop $next
        (call $middle (select (local.get $fault) (i32.const 0) (i32.eq (local.get $i) (i32.const 19999))))
        (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 20000)))))"#;

const UNREACHABLE: u8 = 0x00;
const CALL: u8 = 0x10;
const CALL_INDIRECT: u8 = 0x11;
const LOAD: u8 = 0x28;
const DIVIDE: u8 = 0x6e;

fn error_of_run(Guest { store, instance, .. }: &mut Guest, argument: i32) -> Error {
    instance.get_typed_func::<i32, ()>(&mut *store, "run").unwrap().call(store, argument).unwrap_err()
}

#[test]
fn each_frame_has_its_function_and_instruction() {
    let wasm = wat::parse_str(MODULE).unwrap();
    with_module(MODULE, |engine, module| {
        let mut guest = instantiate(engine, module, |linker, _| {
            linker.func_wrap("host", "fail", || Err::<(), _>(Error::msg("refused"))).unwrap();
        });
        for (fault, opcode) in [(1, UNREACHABLE), (2, CALL), (3, DIVIDE), (4, LOAD)].repeat(4) {
            let error = error_of_run(&mut guest, fault);
            let frames = error.backtrace().unwrap().frames().iter();
            let seen: Vec<_> = frames
                .map(|frame| (frame.function_index(), frame.function_name(), wasm[frame.module_offset()]))
                .collect();
            assert_eq!(
                seen,
                [(1, Some("inner"), opcode), (2, Some("middle"), CALL_INDIRECT), (3, Some("outer"), CALL)]
            );
            engine.wait_for_compiles();
        }
    });
}

fn printed_backtrace(text: &str) -> String {
    let engine = Engine::default();
    let mut guest = instantiate_alone(&engine, &Module::new(&engine, text).unwrap());
    error_of_run(&mut guest, 0).backtrace().unwrap().to_string()
}

#[test]
fn names_are_demangled_and_cannot_drive_the_terminal() {
    let printed = printed_backtrace(
        r#"(func $_ZN6parser5parse17h0123456789abcdefE (unreachable))
        (func $"clear\1b[2J" (export "run") (param i32) (call 0))"#,
    );
    assert!(printed.contains("parser::parse") && printed.contains("clear") && !printed.contains('\x1b'), "{printed:?}");
}

#[test]
fn an_endless_recursion_prints_a_short_backtrace() {
    let printed = printed_backtrace(r#"(func $again (export "run") (param i32) (call $again (local.get 0)))"#);
    assert!(printed.contains("again") && printed.lines().count() < 200, "{} lines", printed.lines().count());
}

#[test]
fn a_name_that_demangles_to_gigabytes_is_left_mangled() {
    // Each template argument names the one before it twice.
    let doubling: String =
        ('0'..='9').chain('A'..='V').map(|previous| format!("S_IS{previous}_S{previous}_E")).collect();
    let engine = Engine::default();
    let module = Module::new(&engine, format!("(func $_Z1f1AIiiE{doubling} unreachable) (start 0)")).unwrap();
    let error = skerry::Instance::new(&mut skerry::Store::new(&engine, ()), &module, &[]).unwrap_err();
    assert!(error.backtrace().unwrap().to_string().ends_with(&doubling));
}
