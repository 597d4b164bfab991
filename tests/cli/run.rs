//! `skerry run`: what the guest is given, the forms that its file may take, and how its end is reported.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;

use crate::command::MODES;
use crate::scratch::{Ended, Scratch, wasi_program};

/// Prints the strings of `args` or `environ`, each followed by a NUL.
fn print_strings(list: &str) -> String {
    wasi_program(&format!(
        "(drop (call ${list}_sizes_get (i32.const 16) (i32.const 20)))
         (drop (call ${list}_get (i32.const 100) (i32.const 1000)))
         (drop (call $print (i32.const 1000) (i32.load (i32.const 20))))"
    ))
}

#[test]
fn everything_after_the_file_is_the_guests() {
    let scratch = Scratch::with_file("echo.wat", print_strings("args"));
    scratch.run(&["./echo.wat"]).assert_prints("echo.wat\0");
    scratch.run(&["run", "echo.wat", "--help", "--dir", "", "-x"]).assert_prints("echo.wat\0--help\0--dir\0\0-x\0");
    scratch.run(&["echo.wat", "--version"]).assert_prints("echo.wat\0--version\0");
    scratch.run(&["echo.wat", "run", "wast"]).assert_prints("echo.wat\0run\0wast\0");
    scratch.run(&["echo.wat", "--", "é"]).assert_prints("echo.wat\0--\0é\0");
    scratch.run(&["--argv0", "sh", "--", "echo.wat", "-c"]).assert_prints("sh\0-c\0");
}

#[test]
fn the_environment_holds_only_what_is_passed() {
    let scratch = Scratch::with_file("env.wat", print_strings("environ"));
    let host = [("SHARED", "yes"), ("PRIVATE", "no")];
    scratch.run_with(&host, &["env.wat"]).assert_prints("");
    let args = ["--env", "A=old", "--env", "SHARED", "--env", "UNSET", "--env=EMPTY=", "--env", "A=1=2", "env.wat"];
    scratch.run_with(&host, &args).assert_prints("SHARED=yes\0EMPTY=\0A=1=2\0");
}

#[test]
fn folders_keep_their_guest_names() {
    let print_names = wasi_program(
        "(local $fd i32)
         (local.set $fd (i32.const 3))
         (loop $next
           (br_if 1 (call $fd_prestat_get (local.get $fd) (i32.const 16)))
           (memory.fill (i32.const 100) (i32.const 10) (i32.const 100))
           (drop (call $fd_prestat_dir_name (local.get $fd) (i32.const 100) (i32.const 99)))
           (drop (call $print (i32.const 100) (i32.add (i32.load (i32.const 20)) (i32.const 1))))
           (local.set $fd (i32.add (local.get $fd) (i32.const 1)))
           (br $next))",
    );
    let scratch = Scratch::with_file("dirs.wat", print_names);
    scratch.run(&["dirs.wat"]).assert_prints("");
    let args = ["--dir", ".", "--dir=.::/", "--dir", ".::..", "--dir", "./::/a/b/", "dirs.wat"];
    scratch.run(&args).assert_prints(".\n/\n..\n/a/b/\n");
}

#[test]
fn the_guests_exit_status_is_the_commands() {
    for (given, expected) in [(0, 0), (7, 7), (134, 134), (255, 255), (256, 1), (-1, 1)] {
        let scratch = Scratch::with_file("exit.wat", wasi_program(&format!("(call $proc_exit (i32.const {given}))")));
        for mode in MODES {
            let ended = scratch.run_with(mode, &["exit.wat"]);
            assert_eq!((ended.status, &*ended.stderr), (Some(expected), ""));
        }
    }
}

#[test]
fn a_trap_gives_its_cause_and_a_backtrace() {
    let scratch = Scratch::with_file(
        "trap.wat",
        r#"(module
          (func $_ZN4demo6divide17h0123456789abcdefE (drop (i32.div_u (i32.const 1) (i32.const 0))))
          (func $outer (export "_start") (call 0)))"#,
    );
    for mode in MODES {
        let words = ["trap: trap.wat", "integer divide by zero", "demo::divide", "outer", "0x"];
        scratch.run_with(mode, &["trap.wat"]).assert_exits(134, &words);
    }
}

#[test]
fn an_uncaught_exception_gives_a_backtrace() {
    let module = r#"(module (tag) (func $raise (throw 0)) (func $outer (export "_start") (call $raise)))"#;
    for mode in MODES {
        let words = ["throws.wat", "uncaught exception", "raise", "outer"];
        Scratch::with_file("throws.wat", module).run_with(mode, &["throws.wat"]).assert_exits(134, &words);
    }
}

#[test]
fn traps_before_the_entry_point_and_endless_recursion_are_traps_too() {
    for (module, cause) in [
        ("(module (func unreachable) (start 0))", "unreachable"),
        (r#"(module (memory 0) (data (i32.const 0) "x"))"#, "out of bounds memory access"),
        (r#"(module (func (export "_start") (call 0)))"#, "call stack exhausted"),
    ] {
        for mode in MODES {
            Scratch::with_file("trap.wat", module).run_with(mode, &["trap.wat"]).assert_exits(134, &[cause]);
        }
    }
}

#[test]
fn a_module_without_an_entry_point_runs_with_a_hint() {
    let library = Scratch::with_file("library.wat", r#"(module (func (export "add")))"#);
    library.run(&["library.wat"]).assert_exits(0, &["warning", "_start", "--invoke", "\"add\""]);
}

#[test]
fn the_contents_decide_the_format_whatever_the_name() {
    let text = print_strings("args");
    let binary = wat::parse_str(&text).unwrap();
    let from_windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    for (name, contents) in [
        ("a.wasm", &binary[..]),
        ("A.WASM", &binary),
        ("a.wat", &binary),
        ("A.WAT", text.as_bytes()),
        ("no extension", text.as_bytes()),
        ("windows.wat", from_windows.as_bytes()),
    ] {
        Scratch::with_file(name, contents).run(&[name]).assert_prints(&format!("{name}\0"));
    }
}

#[test]
fn a_module_can_come_from_a_pipe() {
    let mut command = crate::command::skerry(&[]);
    command.arg("/dev/stdin").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(&wat::parse_str(print_strings("args")).unwrap()).unwrap();
    Ended::from(child.wait_with_output().unwrap()).assert_prints("stdin\0");
}

#[test]
fn a_function_that_is_rewritten_on_disk_before_its_first_call_does_not_run() {
    // The start function says that it is running and waits for its input to end. Only then is `_start` first called.
    let module = |status: u8| {
        let waiter = "(func $wait (drop (call $print (i32.const 100) (i32.const 1)))
                        (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8))))";
        let program = wasi_program(&format!("(call $proc_exit (i32.const {status}))"));
        wat::parse_str(program.replace("(memory ", &format!("{waiter} (start $wait) (memory "))).unwrap()
    };
    for (mode, is_cut_short) in MODES.into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
        let scratch = Scratch::with_file("live.wasm", module(5));
        let mut command = scratch.command(mode, &["live.wasm"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let mut file = File::options().write(true).open(scratch.0.path().join("live.wasm")).unwrap();
        if is_cut_short { file.set_len(0) } else { file.write_all(&module(6)) }.unwrap();
        Ended::from(child.wait_with_output().unwrap()).assert_exits(1, &["live.wasm", "changed"]);
    }
}

/// The map that a run of one function, `hot_function`, leaves for `perf`.
fn perf_map(tier: &str) -> String {
    let scratch = Scratch::with_file("hot.wat", r#"(module (func $hot_function (export "_start")))"#);
    let mut child = scratch.command(&[("SKERRY_TIER", tier)], &["--profile", "perfmap", "hot.wat"]).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    let path = format!("/tmp/perf-{}.map", child.id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    map
}

#[test]
fn perfmap_gives_an_address_a_size_and_a_name_on_each_line() {
    let map = perf_map("interp");
    assert!(map.contains("interpreter"), "{map}");
    for line in map.lines() {
        let is_hex = |field: &str| u64::from_str_radix(field, 16).is_ok();
        let fields: Vec<_> = line.splitn(3, ' ').collect();
        assert!(matches!(fields[..], [address, size, _] if is_hex(address) && is_hex(size)), "{line}");
    }
}

#[test]
fn perfmap_names_compiled_functions() {
    let map = perf_map("jit");
    assert!(map.contains("hot_function"), "{map}");
}

#[test]
fn help_and_version_go_to_standard_output() {
    let scratch = Scratch::with_file("unused", "");
    scratch.run(&["--version"]).assert_prints(concat!("skerry ", env!("CARGO_PKG_VERSION"), "\n"));
    let help = scratch.run(&["--help"]);
    assert!(help.status == Some(0) && help.stdout.contains("--invoke <NAME>"), "{help:#?}");
}
