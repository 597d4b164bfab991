//! The script runner itself: it must fail what is wrong, and skip no more and no less than it has to.

use crate::scratch::{Ended, Scratch};

const SUBJECT: &str = r#"(module $subject
  (global (export "seven") i32 (i32.const 7))
  (func (export "one") (result i32) (i32.const 1))
  (func (export "f32") (param f32) (result f32) (local.get 0))
  (func (export "f64") (param f64) (result f64) (local.get 0))
  (func (export "extern") (param externref) (result externref) (local.get 0))
  (func (export "null") (result funcref) (ref.null func))
  (func (export "trap") unreachable)
  (func $recurse (export "recurse") (call $recurse)))
"#;

/// Makes a module need threads, a proposal that is outside WebAssembly 3.0.
const UNSUPPORTED: &str = "(func atomic.fence)";

fn run_script(script: &str) -> Ended {
    Scratch::with_file("script.wast", script).run(&["wast", "script.wast"])
}

#[test]
fn right_assertions_pass() {
    let directives = r#"
      (assert_return (invoke "one") (i32.const 1))
      (assert_return (invoke "one") (either (i32.const 0) (i32.const 1)))
      (assert_return (get $subject "seven") (i32.const 7))
      (assert_return (invoke "f32" (f32.const -nan)) (f32.const nan:canonical))
      (assert_return (invoke "f64" (f64.const nan:0x8000000000001)) (f64.const nan:arithmetic))
      (assert_return (invoke "extern" (ref.extern 3)) (ref.extern 3))
      (assert_return (invoke "null") (ref.null func))
      (assert_trap (invoke "trap") "unreachable")
      (assert_exhaustion (invoke "recurse") "call stack exhausted")
      (assert_invalid (module (func (result i32))) "type mismatch")
      (assert_malformed (module quote "(func") "unexpected end")
      (assert_malformed (module binary "\00asm") "unexpected end")
      (assert_unlinkable (module (import "spectest" "absent" (func))) "unknown import")
      (register "subject")
      (module definition $user (func (export "one") (import "subject" "one") (result i32)))
      (module instance $instance $user)
      (assert_return (invoke $instance "one") (i32.const 1))"#;
    let script = format!("{SUBJECT}{directives}");
    run_script(&script).assert_prints("18 passed, 0 failed\n");
    run_script(&format!("\u{feff}{}", script.replace('\n', "\r\n"))).assert_prints("18 passed, 0 failed\n");
}

#[test]
fn wrong_assertions_fail_with_their_line() {
    for directive in [
        r#"(assert_return (invoke "one") (i32.const 2))"#,
        r#"(assert_return (invoke "one") (i64.const 1))"#,
        r#"(assert_return (invoke "one"))"#,
        r#"(assert_return (invoke "one") (i32.const 1) (i32.const 1))"#,
        r#"(assert_return (invoke "one") (either (i32.const 0) (i32.const 2)))"#,
        r#"(assert_return (invoke "one" (i32.const 1)) (i32.const 1))"#,
        r#"(assert_return (invoke "trap"))"#,
        r#"(assert_return (invoke "absent"))"#,
        r#"(assert_return (invoke $absent "one") (i32.const 1))"#,
        r#"(assert_return (get "seven") (i32.const 8))"#,
        r#"(assert_return (invoke "f32" (f32.const -0)) (f32.const 0))"#,
        r#"(assert_return (invoke "f32" (f32.const nan:0x400001)) (f32.const nan:canonical))"#,
        r#"(assert_return (invoke "f32" (f32.const nan:0x1)) (f32.const nan:arithmetic))"#,
        r#"(assert_return (invoke "f64" (f64.const inf)) (f64.const nan:arithmetic))"#,
        r#"(assert_return (invoke "extern" (ref.extern 3)) (ref.extern 4))"#,
        r#"(assert_return (invoke "extern" (ref.extern 3)) (ref.null))"#,
        r#"(assert_return (invoke "null") (ref.null extern))"#,
        r#"(assert_return (invoke "null") (ref.func))"#,
        r#"(assert_trap (invoke "one") "unreachable")"#,
        r#"(assert_trap (invoke "trap") "integer overflow")"#,
        r#"(assert_trap (invoke "absent") "no exported")"#,
        r#"(assert_trap (module (import "a" "b" (func))) "unknown import")"#,
        r#"(assert_exhaustion (invoke "trap") "call stack exhausted")"#,
        r#"(assert_exception (invoke "one"))"#,
        r#"(assert_invalid (module) "type mismatch")"#,
        r#"(assert_invalid (module quote "(func") "type mismatch")"#,
        r#"(assert_malformed (module quote "(func)") "unexpected end")"#,
        r#"(assert_unlinkable (module) "unknown import")"#,
        r#"(assert_unlinkable (module (import "spectest" "print" (global i32))) "unknown import")"#,
        r#"(invoke "trap")"#,
        r#"(register "name" $absent)"#,
        r#"(module (func (result i32)))"#,
        r#"(module instance $instance $absent)"#,
    ] {
        let ended = run_script(&format!("{SUBJECT}{directive}"));
        assert_eq!(ended.stdout, "1 passed, 1 failed\n", "{directive}");
        ended.assert_exits(1, &["script.wast:10: "]);
    }
}

#[test]
fn a_failed_module_does_not_leave_the_previous_one_current() {
    let script = format!(r#"{SUBJECT} (module (func (result i32))) (assert_return (invoke "one") (i32.const 1))"#);
    assert_eq!(run_script(&script).stdout, "1 passed, 2 failed\n");
}

#[test]
fn a_script_that_cannot_be_read_fails_and_the_rest_still_run() {
    let scratch = Scratch::with_file("good.wast", "(module)");
    std::fs::write(scratch.0.path().join("cut.wast"), "(module)\n(assert_return").unwrap();
    let ended = scratch.run(&["wast", "missing.wast", "cut.wast", "good.wast"]);
    assert_eq!(ended.stdout, "1 passed, 2 failed\n");
    ended.assert_exits(1, &["missing.wast", "No such file", "cut.wast:2:"]);
}

#[test]
fn what_uses_an_unsupported_module_is_skipped() {
    let script = format!(
        r#"{SUBJECT}
        (module {UNSUPPORTED} (export "f" (func 0)))
        (assert_return (invoke "f"))
        (register "skipped")
        (module (func (export "g") (import "skipped" "f")))
        (assert_return (invoke "g"))
        (assert_unlinkable (module (import "skipped" "absent" (func))) "unknown import")
        (assert_return (invoke $subject "one") (i32.const 1))"#
    );
    run_script(&script).assert_prints("2 passed, 0 failed, 6 skipped\n");
}

#[test]
fn only_state_that_a_skipped_module_would_have_changed_is_avoided() {
    let owner = |name| {
        format!(
            r#"(module ${name} (memory (export "memory") 1) (func (export "read") (result i32) (i32.load (i32.const 0))))
               (register "{name}")"#
        )
    };
    let script = format!(
        r#"{} {}
        (module (import "written" "memory" (memory 1)) (data (i32.const 0) "\01") {UNSUPPORTED})
        (module $grower (import "grown" "memory" (memory 1)) {UNSUPPORTED}
          (func (export "grow") (drop (memory.grow (i32.const 1)))))

        (assert_return (invoke $written "read") (i32.const 1))
        (module (import "written" "memory" (memory 1)))            ;; runs: the size is still right
        (assert_return (invoke $grown "read") (i32.const 0))       ;; runs: nothing has grown yet
        (invoke $grower "grow")
        (module (import "grown" "memory" (memory 2)))"#,
        owner("written"),
        owner("grown"),
    );
    run_script(&script).assert_prints("6 passed, 0 failed, 5 skipped\n");
}
