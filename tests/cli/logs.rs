//! What `SKERRY_LOG` and `SKERRY_DUMP` print.

use crate::command::skerry;
use crate::scratch::{Ended, Scratch};

/// `$spin` calls `$even` and `$odd` in turn, and takes a new path late.
const MODULE: &str = r#"(module (table funcref (elem $even $odd))
    (func $even) (func $odd) (func $late)
    (func $spin (export "_start") (local $i i32)
      (loop $next
        (call_indirect (i32.rem_u (local.get $i) (i32.const 2)))
        (if (i32.eq (local.get $i) (i32.const 500)) (then (call $late)))
        (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 1000))))))"#;

fn run_with(flag: &str, value: &str) -> Ended {
    let flags = [("SKERRY_THRESHOLD", "101"), ("SKERRY_COMPILE_THREADS", "0"), (flag, value)];
    Scratch::with_file("spin.wat", MODULE).run_with(&flags, &["spin.wat"])
}

#[test]
fn the_tier_log_has_each_compile_osr_entry_and_side_exit() {
    let events = ["spin: compiled for OSR", "spin: OSR entry", "2 inlined", "spin: side exit"];
    run_with("SKERRY_LOG", "tiers").assert_exits(0, &events);
}

#[test]
fn each_sample_of_a_pass_has_its_rules_fire_unless_that_pass_is_off() {
    let samples = [
        ("phi-split", "phi-split", &["split_choice", "thread_switch"][..]),
        ("diamond", "diamond", &["collapse_diamond", "absolute_value", "clip_after_converting"]),
        ("dead-loops", "gvn", &["remove_empty_loop", "decide_branch"]),
    ];
    for (sample, pass, rules) in samples {
        let path = format!("{}/bytecode-samples/{sample}.wat", env!("CARGO_MANIFEST_DIR"));
        let [on, off] = ["", pass].map(|disabled| {
            let flags = [("SKERRY_LOG", "stats"), ("SKERRY_COMPILE_THREADS", "0"), ("SKERRY_DISABLE", disabled)];
            skerry(&flags).arg(&path).output().unwrap()
        });
        assert_eq!(on.stdout, off.stdout);
        for rule in rules {
            let fired = [&on, &off].map(|run| String::from_utf8_lossy(&run.stderr).contains(&format!("rule {rule} ")));
            assert_eq!(fired, [true, false], "{rule}");
        }
    }
}

#[test]
fn the_stats_have_bytes_passes_and_rules() {
    run_with("SKERRY_LOG", "stats").assert_exits(0, &["1 compiles of", "pass allocate", "rule divide_by_constant"]);
}

#[test]
fn a_dump_has_the_profile_each_stage_and_the_assembly_of_one_function() {
    for name in ["spin", "3"] {
        let ended = run_with("SKERRY_DUMP", name);
        let profile = "callees: [(0, 50), (1, 50)], others: 0";
        ended.assert_exits(0, &["==== spin", profile, "after build", "after gvn", "Phi", "after allocate", "push rbp"]);
        assert_eq!(ended.stderr.matches("==== ").count(), 1);
    }
}
