//! Modules and command lines that are wrong: each gets a message that names the cause, and the documented status.

use crate::scratch::{Ended, Scratch, wasi_program};

fn run_file(contents: impl AsRef<[u8]>) -> Ended {
    Scratch::with_file("bad.wasm", contents).run(&["bad.wasm"])
}

#[test]
fn a_file_that_cannot_be_read() {
    let scratch = Scratch::with_file("good.wat", "(module)");
    scratch.run(&["missing.wasm"]).assert_exits(1, &["missing.wasm", "No such file"]);
    scratch.run(&["."]).assert_exits(1, &["Is a directory"]);
    scratch.run(&["--dir", "missing::/", "good.wat"]).assert_exits(1, &["folder missing", "No such file"]);
    scratch.run(&["--dir", "good.wat", "good.wat"]).assert_exits(1, &["folder good.wat", "Not a directory"]);
}

#[test]
fn an_empty_file() {
    run_file("").assert_exits(1, &["bad.wasm", "offset 0x0", "unexpected end-of-file"]);
}

#[test]
fn a_module_cut_short_at_any_byte() {
    let binary = wat::parse_str(r#"(module (func (export "_start") unreachable))"#).unwrap();
    // Cut after its header or its type section, it is a smaller module that is still valid.
    let whole_modules = [8, 14];
    for length in (4..binary.len()).filter(|length| !whole_modules.contains(length)) {
        run_file(&binary[..length]).assert_exits(1, &["bad.wasm", "offset"]);
    }
}

#[test]
fn a_malformed_module() {
    run_file(b"\0asm\x02\0\0\0").assert_exits(1, &["bad.wasm", "version"]);
    run_file("(module\n  (func i32.bogus))").assert_exits(1, &["bad.wasm", "2:9"]);
    run_file(b"\x7fELF\xff\xfe\0\0").assert_exits(1, &["bad.wasm"]);
}

#[test]
fn an_invalid_function_stops_the_module_before_any_of_it_runs() {
    let ended = run_file(r#"(module (func (export "_start") unreachable) (func (result i32) (i64.const 1)))"#);
    ended.assert_exits(1, &["bad.wasm", "offset", "type mismatch"]);
}

#[test]
fn components_and_unsupported_proposals_are_named() {
    run_file(b"\0asm\x0d\0\x01\0").assert_exits(1, &["bad.wasm", "component", "wasm32-wasip1"]);
    run_file("(module (memory 1 1 shared))").assert_exits(1, &["bad.wasm", "threads", "without -pthread"]);
    for declaration in [
        "(type (struct))",
        "(type $self (func (param (ref $self))))",
        "(global anyref (ref.null none))",
        "(global externref (extern.convert_any (ref.i31 (i32.const 1))))",
        "(elem eqref)",
        "(func (drop (ref.i31 (i32.const 1))))",
    ] {
        run_file(declaration).assert_exits(1, &["bad.wasm", "garbage collection"]);
    }
    run_file("(global $a i32 (i32.const 1)) (global i32 (global.get $a)) (func (export \"_start\"))")
        .assert_exits(0, &[]);
}

#[test]
fn an_unlinkable_module() {
    let missing = r#"(module (import "env" "first" (func)) (import "host" "second" (global i32)))"#;
    run_file(missing).assert_exits(1, &["bad.wasm", "unknown import", "env", "first", "host", "second"]);
    let mistyped = r#"(module (import "wasi_snapshot_preview1" "fd_close" (func (param f64))))"#;
    run_file(mistyped).assert_exits(1, &["bad.wasm", "incompatible import type", "fd_close"]);
}

#[test]
fn a_module_that_breaks_wasis_conventions() {
    run_file(r#"(module (func (export "_start") (param i32)))"#).assert_exits(1, &["bad.wasm", "_start"]);
    let hidden_memory =
        wasi_program("(drop (call $print (i32.const 0) (i32.const 0)))").replace(r#"(export "memory")"#, "");
    run_file(hidden_memory).assert_exits(1, &["bad.wasm", "export its memory"]);
}

#[test]
fn a_modules_text_never_reaches_the_terminal_as_control_characters() {
    for (module, status) in [
        (r#"(module (import "\1b[2J" "a\07\0d\u{9b}\u{202e}" (func)))"#, 1),
        (r#"(module (func (export "\1b[2J")) (func (export "\1b[2J")))"#, 1),
        (r#"(module (func (export "\1b[2J\u{9b}")))"#, 0),
        (r#"(module (func (@name "\1b[2J\u{9b}") (export "_start") unreachable))"#, 134),
        ("(module (; \x1b[2J\x07 ;) oops)", 1),
    ] {
        let ended = run_file(module);
        ended.assert_exits(status, &["[2J"]);
        assert!(ended.stderr.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{ended:#?}");
    }
}

#[test]
fn a_wrong_option_gets_the_valid_choices() {
    let scratch = Scratch::with_file("good.wat", "(module)");
    scratch.run(&["--bogus", "good.wat"]).assert_exits(2, &["--bogus", "--dir", "--env", "--invoke", "--profile"]);
    scratch.run(&["run", "-z", "good.wat"]).assert_exits(2, &["-z", "--dir"]);
    scratch.run(&["--profile", "gprof", "good.wat"]).assert_exits(2, &["gprof", "perfmap"]);
    scratch.run(&["--dir", "::/", "good.wat"]).assert_exits(2, &["HOST::GUEST"]);
    scratch.run(&["--env", "=1", "good.wat"]).assert_exits(2, &["NAME=VALUE"]);
    for incomplete in [&[][..], &["run"], &["wast"], &["--dir", "."]] {
        scratch.run(incomplete).assert_exits(2, &["Usage", "FILE"]);
    }
}

#[test]
fn a_wrong_environment_flag_gets_the_valid_choices() {
    let scratch = Scratch::with_file("good.wat", "(module)");
    for (flag, choice) in [
        ("SKERRY_TIER", "interp"),
        ("SKERRY_CPU", "avx2"),
        ("SKERRY_DISABLE", "guard-pages"),
        ("SKERRY_LOG", "tiers"),
        ("SKERRY_THRESHOLD", "count"),
    ] {
        scratch.run_with(&[(flag, "bogus")], &["good.wat"]).assert_exits(2, &[flag, "bogus", choice]);
        scratch.run_with(&[(flag, "bogus")], &["wast", "good.wat"]).assert_exits(2, &[flag]);
    }
}
