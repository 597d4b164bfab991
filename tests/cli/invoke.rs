//! `--invoke`: arguments in, results out.

use crate::command::MODES;
use crate::scratch::{Ended, Scratch};

const LIBRARY: &str = r#"(module
  (global $ready (mut i32) (i32.const 0))
  (memory (export "memory") 0)
  (func (export "_initialize") (global.set $ready (i32.add (global.get $ready) (i32.const 1)))
    (if (i32.gt_u (global.get $ready) (i32.const 1)) (then unreachable)))
  (func (export "_start") unreachable)
  (func (export "ready") (result i32) (global.get $ready))
  (func (export "same") (param i32 i64 f32 f64) (result i32 i64 f32 f64)
    (local.get 0) (local.get 1) (local.get 2) (local.get 3))
  (func (export "swap") (param v128 v128) (result v128 v128) (local.get 1) (local.get 0))
  (func $refs (export "refs") (param externref) (result externref funcref) (local.get 0) (ref.func $refs)))"#;

fn invoke(mode: &[(&str, &str)], name: &str, args: &[&str]) -> Ended {
    Scratch::with_file("library.wat", LIBRARY).run_with(mode, &[&["--invoke", name, "library.wat"], args].concat())
}

#[test]
fn results_are_printed_one_a_line() {
    for mode in MODES {
        invoke(mode, "same", &["-5", "9007199254740993", "1.5", "-0"]).assert_prints("-5\n9007199254740993\n1.5\n-0\n");
        invoke(mode, "same", &["4294967295", "0xff", "inf", "nan"]).assert_prints("-1\n255\ninf\nNaN\n");
        let swapped = "0x80000000000000000000000000000001\n0x000000000000000000000000000000ff\n";
        invoke(mode, "swap", &["255", "0x80000000000000000000000000000001"]).assert_prints(swapped);
        invoke(mode, "refs", &["null"]).assert_prints("null\n<funcref>\n");
    }
}

#[test]
fn initialize_runs_first_and_once() {
    invoke(&[], "ready", &[]).assert_prints("1\n");
    invoke(&[], "_initialize", &[]).assert_prints("");
}

#[test]
fn a_wrong_name_lists_the_functions() {
    invoke(&[], "redy", &[]).assert_exits(2, &["\"redy\"", "\"ready\"", "\"same\""]);
    invoke(&[], "memory", &[]).assert_exits(2, &["\"memory\"", "\"ready\""]);
}

#[test]
fn wrong_arguments_name_the_types() {
    invoke(&[], "same", &["1"]).assert_exits(2, &["(i32, i64, f32, f64)", "given 1"]);
    invoke(&[], "ready", &["1"]).assert_exits(2, &["()", "given 1"]);
    for bad in ["4294967296", "-2147483649", "1.5", "one", "", "0x"] {
        invoke(&[], "same", &[bad, "0", "0", "0"]).assert_exits(2, &[&format!("{bad:?}"), "i32"]);
    }
    invoke(&[], "same", &["0", "0", "1,5", "0"]).assert_exits(2, &["\"1,5\"", "f32"]);
    invoke(&[], "refs", &["1"]).assert_exits(2, &["\"1\"", "extern"]);
}
