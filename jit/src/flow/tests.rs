//! Each pass on what it must change and what it must leave, judged by what is left and how often that runs.

use super::FlowCache;
use super::loops::{hoist_effects, peel_loops, unroll_loops};
use super::redundancy::remove_redundancy;
use super::selects::branch_on_biased_selects;
use super::thread::thread_jumps;
use crate::graph::verify;
use crate::schedule::Schedule;
use crate::simplify::{Simplifier, regroup_chains, rules};
use crate::testing::Fixture;

/// Runs `pass` on the simplified function, and checks the graph and its schedule.
fn after(fixture: &Fixture, pass: impl Fn(&mut Simplifier)) -> Simplifier {
    let mut nodes = fixture.simplified();
    nodes.fired.clear();
    pass(&mut nodes);
    verify(&nodes.graph).unwrap();
    let mut copy = nodes.graph.clone();
    Schedule::new(&mut copy).verify(&copy).unwrap();
    nodes
}

fn fired(nodes: &Simplifier, rule: &str) -> u64 {
    nodes.fired.get(rule).copied().unwrap_or(0)
}

/// The nodes of each name must run this often for each entry, to within a twentieth.
#[track_caller]
fn assert_runs<const N: usize>(nodes: &Simplifier, expected: [(&str, f32); N]) {
    for (name, runs) in expected {
        let found = nodes.graph.runs(name);
        assert!((found - runs).abs() <= runs / 20.0, "{name} runs {found} times, not {runs}: {}", nodes.graph.census());
    }
}

/// Returns 0 unless `first` holds, and then 1 if `second` does and otherwise 2.
pub fn nested_tests(first: &str, second: &str) -> Fixture {
    Fixture::short(&format!("{first} if {second} if #1 return end #2 return end #0"))
}

const HOLDS: &str = "0 or 1";
const FAILS: &str = "0 or 2";
const OPEN: &str = "0 or 1 or 2";

#[test]
fn a_test_is_decided_by_one_that_implies_it() {
    for (first, second, expected) in [
        ("a", "a", HOLDS),
        ("a b lt_s", "a b le_s", HOLDS),
        ("a b lt_s", "b a gt_s", HOLDS),
        ("a b lt_u", "a b eq", FAILS),
        ("a b le_s", "a b lt_s", OPEN),
        ("a b lt_s", "a b lt_u", OPEN),
        ("a b lt_s", "a c lt_s", OPEN),
        ("a #10 lt_u", "a #20 lt_s", HOLDS),
        ("a #10 lt_s", "a #20 lt_u", OPEN),
        ("a #10 lt_u", "a #1 add #10 gt_u", FAILS),
        ("a #10 lt_u", "a #2 add #10 gt_u", OPEN),
        ("p q f32.lt", "p q f32.ge", FAILS),
        ("p q f32.lt eqz", "p q f32.ge", OPEN),
    ] {
        let nodes = after(&nested_tests(first, second), remove_redundancy);
        assert_eq!(nodes.graph.result(), expected, "{first}, then {second}");
        assert_eq!(fired(&nodes, "decide_by_dominator"), u64::from(expected != OPEN));
    }
}

#[test]
fn a_test_says_nothing_once_its_arms_have_met() {
    let nodes = after(&Fixture::short("a if b b store end a if #1 return end #2"), remove_redundancy);
    assert_eq!(nodes.graph.census(), "2 If, Region, Store");
}

#[test]
fn the_edge_of_a_switch_bounds_its_index() {
    for (arms, test, expected) in [
        ("1 0 1", "a #1 eq", HOLDS),
        ("1 0 0 1", "a #2 gt_u", FAILS),
        ("1 0 0 1", "a #1 eq", OPEN),
        ("1 1 0", "a #2 lt_u", FAILS),
        ("1 1 0", "a #2 eq", OPEN),
        ("1 1 0", "a #2 lt_s", OPEN),
    ] {
        let body = format!("block block a br_table {arms} end {test} if #1 return end #2 return end #0");
        assert_eq!(after(&Fixture::short(&body), remove_redundancy).graph.result(), expected, "{arms}, then {test}");
    }
}

#[test]
fn an_effect_is_reused_only_where_it_is_sure_to_have_run() {
    for (body, name, count) in [
        ("a load c if b global.set $g end a load add", "Load", 1),
        ("a load c if b b store end a load add", "Load", 2),
        ("c if a load =x end x a load add", "Load", 2),
        ("global.get $g c if b b store end global.get $g add", "Load", 1),
        ("global.get $g =x loop x x store x global.get $g add local.tee $x br_if 0 end x", "Load", 1),
        ("a b div_u c if b call $callee drop end a b div_u add", "Divide", 1),
        ("a b div_u a b div_s add", "Divide", 2),
        ("c if a b div_u =x end x a b div_u add", "Divide", 2),
        ("p trunc_f32_s p trunc_f32_s add", "Truncate", 1),
    ] {
        assert_eq!(after(&Fixture::short(body), remove_redundancy).graph.named(name).len(), count, "{body}");
    }
}

#[test]
fn a_bounds_check_goes_by_its_range_or_by_an_earlier_one() {
    for (body, by_range, covered, left) in [
        ("a #65533 lt_u if a load =x end x", 1, 0, 0),
        ("a #65534 lt_u if a load =x end x", 0, 0, 1),
        ("a #100 lt_s if a load =x end x", 0, 0, 1),
        ("a load offset=8 a load add", 0, 1, 1),
        ("a load offset=8 b call $callee add a load add", 0, 1, 1),
        ("#70008 load #70000 load add", 0, 1, 1),
        ("a load a load offset=1 add", 0, 0, 2),
        ("a load offset=8 b load add", 0, 0, 2),
        ("a load offset=8 a #4 sub load add", 0, 0, 2),
        ("c if a load offset=8 =x end x a load add", 0, 0, 2),
    ] {
        let nodes = after(&Fixture::short(body).with_explicit_bounds_checks(), remove_redundancy);
        let reasons = ["drop_check_by_range", "drop_covered_bounds_check"].map(|rule| fired(&nodes, rule));
        assert_eq!((reasons, nodes.graph.named("Check").len()), ([by_range, covered], left), "{body}");
    }
}

fn threaded(fixture: &Fixture) -> Simplifier {
    after(fixture, |nodes| {
        nodes.run_with(rules::phi_splitting);
        thread_jumps(nodes, &mut FlowCache::default()).unwrap();
    })
}

/// Half of the time a flag gets `value`, and otherwise it is loaded. It is tested after `between`.
pub fn flag(value: &str, between: &str) -> Fixture {
    let body = format!("a if {value} =x else b load =x end {between} x if c call $callee drop end c");
    Fixture::short(&body).profiled(1000, &[[500, 500], [250, 750]])
}

#[test]
fn a_path_that_sets_a_flag_skips_the_test_of_it() {
    let nodes = threaded(&flag("#1", "c c store"));
    assert_eq!((fired(&nodes, "thread_branch"), nodes.graph.named("Store").len()), (1, 2));
    assert_runs(&nodes, [("If", 1.5), ("Load", 0.5), ("Store", 1.0), ("Call", 0.75), ("Return", 1.0)]);
    assert_runs(&threaded(&flag("c", "c c store")), [("If", 2.0)]);
}

#[test]
fn a_long_way_to_a_test_is_not_copied() {
    let count = 4 * crate::tuning::MAX_THREADED_SIZE as usize;
    let nodes = threaded(&flag("#1", &"c call $callee drop ".repeat(count)));
    assert_eq!((fired(&nodes, "thread_branch"), nodes.graph.named("Call").len()), (0, count + 1));
}

#[test]
fn paths_with_one_outcome_share_one_copy() {
    let body = "block a br_if 0 c load =x b br_if 0 #0 =x end c c store x if c call $callee drop end c";
    let nodes = threaded(&Fixture::short(body).profiled(1000, &[[400, 600], [200, 400], [900, 100]]));
    assert_eq!((fired(&nodes, "thread_branch"), nodes.graph.named("Store").len()), (1, 2));
    assert_runs(&nodes, [("If", 1.8), ("Store", 1.0), ("Call", 0.1), ("Return", 1.0)]);
}

#[test]
fn a_state_machine_loses_its_switch() {
    let machine = |after_first: &str, after_second: &str| {
        let body = format!(
            "loop $top block $done block $second block $first x br_table $first $second $done
             end a a store {after_first} =x br $top
             end b call $callee if {after_second} =x br $top end #2 =x br $top
             end end a"
        );
        threaded(&Fixture::short(&body).profiling(1, 10, &[1000, 1000, 10, 10, 990]))
    };
    let known = machine("#1", "#0");
    assert!(fired(&known, "thread_switch") > 0);
    assert_runs(&known, [("Switch", 0.0), ("Store", 100.0), ("Call", 100.0), ("Return", 1.0)]);
    assert_runs(&machine("c load", "c load"), [("Switch", 201.0)]);
}

#[test]
fn a_loop_is_not_threaded_for_its_first_iteration_alone() {
    let fixture = Fixture::short("loop x if c c store end a load =x b load br_if 0 end c");
    let nodes = threaded(&fixture.profiled(1000, &[[3000, 2000], [4000, 1000]]));
    assert_eq!((fired(&nodes, "thread_branch"), nodes.graph.named("Load").len()), (0, 2));
}

/// Runs `body` until `x` reaches `b`, which takes `trips` iterations. The branches in it have these counts.
fn profiled_loop(body: &str, trips: u64, branches: &[[u64; 2]]) -> Fixture {
    let branches = [branches, &[[10 * (trips - 1), 10]]].concat();
    Fixture::short(&format!("loop {body} x b lt_u br_if 0 end x")).profiled(10, &branches)
}

pub fn busy_loop(body: &str) -> Fixture {
    profiled_loop(body, 1000, &[])
}

fn hoisted(fixture: &Fixture) -> Simplifier {
    after(fixture, |nodes| hoist_effects(nodes, &mut FlowCache::default()))
}

#[test]
fn an_invariant_effect_is_hoisted_unless_its_trap_would_come_too_soon() {
    for (body, name, runs) in [
        ("x a load add =x", "Load", 1.0),
        ("x a load load add =x", "Load", 2.0),
        ("x load a load add =x", "Load", 1001.0),
        ("x a c div_u add =x x x store", "Divide", 1.0),
        ("x x store x global.get $g add =x", "Load", 1.0),
        ("x x store x a c div_u add =x", "Divide", 1000.0),
        ("x load a c div_u add =x", "Divide", 1000.0),
        ("x global.set $g x a load add =x", "Load", 1000.0),
        ("x a load add =x x x store", "Load", 1000.0),
    ] {
        assert_runs(&hoisted(&busy_loop(body)), [(name, runs)]);
    }
}

#[test]
fn only_a_usual_load_that_cannot_trap_is_hoisted_from_a_conditional_block() {
    for (address, counts, runs) in
        [("a #255 and", [100, 9900], 1.0), ("a", [100, 9900], 990.0), ("a #255 and", [9900, 100], 10.0)]
    {
        let fixture = profiled_loop(&format!("x #7 and if x {address} load add =x end x #1 add =x"), 1000, &[counts]);
        assert_runs(&hoisted(&fixture), [("Load", runs)]);
    }
}

fn peeled(fixture: &Fixture) -> Simplifier {
    after(fixture, |nodes| {
        peel_loops(nodes, &mut FlowCache::default()).unwrap();
        remove_redundancy(nodes);
    })
}

#[test]
fn peeling_leaves_an_invariant_effect_or_exit_in_the_first_iteration() {
    let division = peeled(&busy_loop("x x store x a c div_u add =x"));
    assert_eq!((fired(&division, "peel_loop"), division.graph.named("Store").len()), (1, 2));
    assert_runs(&division, [("Divide", 1.0), ("Store", 1000.0), ("Return", 1.0)]);
    let exit = peeled(&profiled_loop("x x store a if c return end x #1 add =x", 1000, &[[10_000, 0]]));
    assert_runs(&exit, [("If", 1001.0), ("Store", 1000.0)]);
}

#[test]
fn a_loop_is_not_peeled_if_it_varies_or_calls_or_runs_once() {
    let varying = busy_loop("x x store a x div_u =x");
    let calling = busy_loop("x call $callee a c div_u add =x");
    let brief = profiled_loop("x x store x a c div_u add =x", 1, &[]);
    assert_eq!([varying, calling, brief].map(|fixture| fired(&peeled(&fixture), "peel_loop")), [0; 3]);
}

/// Each value that is loaded passes through `a`, `y` and `z`.
pub const SLIDING_WINDOW: &str = "x z store y =z a =y x load offset=64 =a x #4 add =x";

#[test]
fn a_busy_loop_is_unrolled_as_far_as_its_window_is_wide() {
    let unrolled = |fixture: Fixture| after(&fixture, |nodes| unroll_loops(nodes, &mut FlowCache::default()).unwrap());
    let window = unrolled(busy_loop(SLIDING_WINDOW));
    assert_eq!((fired(&window, "unroll_loop"), window.graph.named("Store").len()), (1, 3));
    assert_runs(&window, [("Loop", 333.0), ("Store", 1000.0), ("If", 1000.0), ("Return", 1.0)]);
    let brief = profiled_loop(SLIDING_WINDOW, 3, &[]);
    let long = busy_loop(&"x load =x ".repeat(50));
    assert_eq!([brief, long].map(|fixture| fired(&unrolled(fixture), "unroll_loop")), [0, 0]);
}

/// The first value takes long to compute. `counts` are how often it was not chosen, and was.
pub fn costly_select(counts: [u64; 2]) -> Fixture {
    Fixture::short("p q f32.div f32.sqrt r a select").profiled(counts[0] + counts[1], &[]).selecting(counts)
}

fn branched(fixture: &Fixture) -> Simplifier {
    after(fixture, |nodes| branch_on_biased_selects(nodes, &mut FlowCache::default()).unwrap())
}

#[test]
fn a_select_becomes_a_branch_if_its_costly_value_is_rarely_chosen() {
    let results =
        [[1_000_000, 1], [1, 1_000_000], [500, 500]].map(|counts| branched(&costly_select(counts)).graph.result());
    assert_eq!(
        results,
        ["Phi(Sqrt(FDiv(p, q)), r)", "Select(a, Sqrt(FDiv(p, q)), r)", "Select(a, Sqrt(FDiv(p, q)), r)"]
    );
}

#[test]
fn a_running_maximum_becomes_a_branch_if_it_rarely_changes() {
    let maximum = |counts| branched(&busy_loop("a load =y y x y x gt_u select =x a #4 add =a").selecting(counts));
    assert_runs(&maximum([9990, 10]), [("If", 2000.0), ("Load", 1000.0), ("Return", 1.0)]);
    assert_runs(&maximum([10, 9990]), [("If", 1000.0)]);
}

#[test]
fn a_branch_becomes_a_select_only_if_it_is_hard_to_predict() {
    let results = [[500, 500], [999, 1], [1, 999]].map(|counts| {
        let fixture = Fixture::short("c if (result i32) a else b end").profiled(1000, &[counts]);
        after(&fixture, |nodes| nodes.run_with(rules::diamonds)).graph.result()
    });
    assert_eq!(results, ["Select(c, a, b)", "Phi(a, b)", "Phi(a, b)"]);
}

/// All three additions are on the chain from `x` to itself.
pub const CHAINED_SUM: &str = "x a load add a load offset=4 add a load offset=8 add =x a #12 add =a";

#[test]
fn a_chain_in_a_loop_takes_its_recurrence_last() {
    let regrouped = |fixture: Fixture| after(&fixture, regroup_chains).graph.result();
    assert_eq!(regrouped(busy_loop(CHAINED_SUM)), "Add(Phi, Add(Load(Phi+8), Add(Load(Phi), Load(Phi+4))))");
    assert_eq!(regrouped(busy_loop("x a xor c xor =x")), "Xor(Phi, Xor(a, c))");
    assert_eq!(regrouped(busy_loop("x a add local.tee $y c add =x y y store")), "Add(c, Add(a, Phi))");
    assert_eq!(regrouped(busy_loop("x a add c xor =x")), "Xor(c, Add(a, Phi))");
    assert_eq!(
        regrouped(busy_loop("p q f32.add r f32.add local.tee $p reinterpret_f32 =x")),
        "Reinterpret(FAdd(r, FAdd(q, Phi)))"
    );
    assert_eq!(regrouped(Fixture::short("a load b add c add")), "Add(c, Add(b, Load(a)))");
}
