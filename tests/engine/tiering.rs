//! The policy of tiering: what gets compiled, what happens to code that keeps exiting, and the switches.

use std::thread;

use skerry::{Config, Engine, Feature, Module, TierStats};

use crate::script::{instantiate_alone, with_module};
use crate::support::guest::{Guest, Step};
use crate::support::mode::{Mode, compiles};

const MODULE: &str = r#"
    (global $odd (mut i32) (i32.const 0))
    (func $fibonacci (export "fibonacci") (param $n i32) (result i32)
      (if (result i32) (i32.lt_u (local.get $n) (i32.const 2))
        (then (local.get $n))
        (else (i32.add (call $fibonacci (i32.sub (local.get $n) (i32.const 1)))
                       (call $fibonacci (i32.sub (local.get $n) (i32.const 2)))))))
    ;; Counts the numbers from 1 to $n that have a bit of $mask set. With a mask of 0, the branch never fires.
    (func (export "count") (param $n i32) (param $mask i32) (result i32)
      (global.set $odd (i32.const 0))
      (loop $next
        (if (i32.and (local.get $n) (local.get $mask))
          ;; Adds 1, the long way round: a short path is compiled even if it has never run.
          (then (global.set $odd (i32.add (global.get $odd) (call $fibonacci (call $fibonacci
            (call $fibonacci (call $fibonacci (i32.const 1)))))))))
        (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (global.get $odd))"#;

/// A module that is compiled on the running thread, so that its counters are the same in every run.
struct Repeatable {
    module: Module,
    guest: Guest,
}

impl Repeatable {
    fn new(text: &str, adjust: impl FnOnce(&mut Config) -> &mut Config) -> Repeatable {
        let engine = Engine::new(adjust(Mode::Default.config().compile_threads(0))).unwrap();
        let module = Module::new(&engine, text).unwrap();
        Repeatable { guest: instantiate_alone(&engine, &module), module }
    }

    fn stats_after(&mut self, steps: &[Step]) -> TierStats {
        self.guest.follow(steps);
        self.module.tier_stats()
    }
}

#[test]
fn the_cost_model_compiles_hot_code_and_leaves_cold_code() {
    let mut subject = Repeatable::new(MODULE, |config| config);
    let cold = subject.stats_after(&steps! { fibonacci(2) => [1]; count(3, 1) => [2]; });
    let hot = subject.stats_after(&steps! { fibonacci(27) => [196_418]; });
    assert_eq!((compiles(&cold), hot.compiled, hot.osr_compiled), (0, 1, 0));
}

#[test]
fn hot_code_is_compiled_in_the_background() {
    let runs = with_module(MODULE, |engine, module| {
        instantiate_alone(engine, module).follow(&steps! { 2 times fibonacci(27) => [196_418]; });
    });
    for (mode, stats) in runs {
        assert_eq!(stats.compiled > 0, mode != Mode::Interp, "in {mode:?} mode: {stats:?}");
    }
}

#[test]
fn the_threshold_replaces_the_cost_model() {
    let mut subject = Repeatable::new(MODULE, |config| config.threshold(50));
    let below = subject.stats_after(&steps! { 45 times fibonacci(1) => [1]; });
    let above = subject.stats_after(&steps! { 10 times fibonacci(1) => [1]; });
    assert_eq!((below.compiled, above.compiled), (0, 1));
}

#[test]
fn a_function_that_keeps_exiting_is_recompiled_and_settles() {
    let mut subject = Repeatable::new(MODULE, |config| config);
    let trained = subject.stats_after(&steps! { 200 times count(10_000, 0) => [0]; });
    let new_phase = steps! { 2000 times count(1000, 1) => [500]; };
    let (retrained, settled) = (subject.stats_after(&new_phase), subject.stats_after(&new_phase));

    assert_eq!((trained.side_exits, trained.recompiled), (0, 0));
    assert!(retrained.side_exits > 0 && retrained.recompiled > 0, "{retrained:?}");
    assert_eq!((settled.side_exits, settled.recompiled), (retrained.side_exits, retrained.recompiled));
}

#[test]
fn a_function_with_ever_new_paths_is_compiled_whole_in_the_end() {
    const PATHS: i32 = 60;
    let test =
        |path: i32| format!("(if (i32.eq (local.get 0) (i32.const {path})) (then (return (i32.const {}))))", -path);
    let text = format!(r#"(func (export "run") (param i32) (result i32) {} (i32.const 1))"#, {
        (0..PATHS).map(test).collect::<String>()
    });
    let mut subject = Repeatable::new(&text, |config| config.threshold(500));
    subject.stats_after(&steps! { 1000 times run(-1) => [1]; });
    let phases: Vec<_> =
        (0..PATHS).map(|path| subject.stats_after(&steps! { 2000 times run(path) => [-path]; })).collect();

    let (halfway, last) = (&phases[phases.len() / 2], phases.last().unwrap());
    assert!(halfway.recompiled > 0, "{halfway:?}");
    assert_eq!((last.side_exits, last.recompiled), (halfway.side_exits, halfway.recompiled));
}

/// The counters after a long loop that later takes a new path, without and with the named feature disabled.
fn with_and_without(name: &str) -> [TierStats; 2] {
    let feature: Feature = name.parse().unwrap();
    let steps = steps! { 3 times count(1_000_000, 0) => [0]; count(1000, 1) => [500]; };
    let subjects =
        [Repeatable::new(MODULE, |config| config), Repeatable::new(MODULE, |config| config.disable(feature))];
    subjects.map(|mut subject| subject.stats_after(&steps))
}

#[test]
fn osr_can_be_disabled() {
    let [with, without] = with_and_without("osr");
    assert_eq!((without.osr_compiled, without.osr_entries), (0, 0));
    assert!(with.osr_entries > 0 && without.compiled > 0, "{with:?}, {without:?}");
}

#[test]
fn side_exits_can_be_disabled() {
    let [with, without] = with_and_without("side-exits");
    assert_eq!(without.side_exits, 0);
    assert!(with.side_exits > 0 && compiles(&without) > 0, "{with:?}, {without:?}");
}

#[test]
fn one_module_tiers_up_under_several_threads() {
    with_module(MODULE, |engine, module| {
        thread::scope(|scope| {
            // Each thread changes phase at its own time, so code is replaced while the others are running it.
            for trips in [1000, 3000, 9000, 27_000] {
                let steps = steps! {
                    30 times count(trips, 0) => [0];
                    fibonacci(22) => [17_711];
                    30 times count(trips, 1) => [trips / 2];
                };
                scope.spawn(move || instantiate_alone(engine, module).follow(&steps));
            }
        });
    });
}

#[test]
fn loops_that_each_end_before_the_function_compiles_do_not_each_compile_it() {
    let counted = "(local.set 1 (local.get 0)) (loop (br_if 0 (local.tee 1 (i32.sub (local.get 1) (i32.const 1)))))";
    let engine = Engine::default();
    let module =
        Module::new(&engine, format!(r#"(func (export "run") (param i32) (local i32) {})"#, counted.repeat(1500)))
            .unwrap();
    instantiate_alone(&engine, &module).follow(&steps! { run(200_000) => []; });
    engine.wait_for_compiles();
    assert!((1..=2).contains(&module.tier_stats().osr_compiled), "{:?}", module.tier_stats());
}
