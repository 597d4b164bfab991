//! What whole compiles leave: which paths, which instructions, in which order.

use crate::bytecode::BlockIndex;
use crate::flow::tests as flow;
use crate::testing::Fixture;
use crate::{Entry, optional_passes};

fn has(fixture: &Fixture, text: &str) -> bool {
    fixture.assembly().iter().any(|line| line.contains(text))
}

fn position(fixture: &Fixture, text: &str) -> usize {
    let assembly = fixture.assembly();
    assembly.iter().position(|line| line.contains(text)).unwrap_or_else(|| panic!("no {text} in {assembly:#?}"))
}

fn calls(count: usize) -> String {
    "(local.set $x (call $callee (local.get $x)))".repeat(count)
}

#[test]
fn a_path_is_left_out_if_it_is_large_and_its_branch_ran_often_without_it() {
    let exits = |size: usize, counts: [u64; 2]| {
        let fixture = Fixture::new(&format!("(if (local.get $a) (then {})) (local.get $x)", calls(size)));
        fixture.profiled(counts[0] + counts[1], &[counts]).compiled().exits.len()
    };
    assert_eq!([exits(5, [1000, 0]), exits(5, [1000, 1]), exits(5, [3, 0]), exits(1, [1000, 0])], [1, 0, 0, 0]);
}

#[test]
fn an_exit_keeps_only_the_locals_that_are_live_there() {
    let fixture =
        Fixture::new(&format!("(if (local.get $a) (then {} (return (local.get $b)))) (local.get $c)", calls(5)));
    let code = fixture.profiled(100, &[[100, 0]]).compiled();
    assert_eq!(code.exits[0].frames[0].variables.iter().map(|(variable, _)| variable.0).collect::<Vec<_>>(), [1, 3]);
}

#[test]
fn the_way_out_of_a_running_loop_is_kept() {
    let fixture = Fixture::new(&format!("(loop (br_if 0 (i32.load (local.get $a)))) {} (local.get $x)", calls(20)));
    let code = fixture.profiled(1, &[[1_000_000, 0]]).compiled();
    assert_eq!((code.exits.len(), code.calls.len()), (0, 20));
}

/// A nest of loops that is entered at its innermost.
fn entered_nest(depth: usize) -> Fixture {
    let mut fixture = Fixture::new(&format!(
        "{} {} {} local.get $x",
        "loop ".repeat(depth),
        calls(9),
        "(br_if 0 (i32.load (local.get $a))) end ".repeat(depth)
    ));
    fixture.entry = Entry::Loop(BlockIndex(depth as u32));
    fixture
}

#[test]
fn entering_an_inner_loop_peels_the_outer_ones_up_to_a_limit() {
    let shallow = entered_nest(2);
    assert_eq!((shallow.simplified().graph.named("Loop").len(), shallow.compiled().exits.len()), (3, 0));
    let deep = entered_nest(30).compiled();
    assert!(deep.calls.len() < 30 * 9 / 2);
    assert!(!deep.exits.is_empty() && deep.exits.iter().all(|exit| exit.surprise.is_none()));
}

#[test]
fn an_address_is_folded_in_32_bits_unless_it_cannot_wrap() {
    let load = |offset: u32, index: &str| {
        Fixture::new(&format!("(i32.load offset={offset} (i32.add (i32.shl {index} (i32.const 2)) (i32.const 16)))"))
    };
    assert!(has(&load(0, "(local.get $a)"), "gs:[edi*4+0x10]"));
    assert!(has(&load(4, "(local.get $a)"), "+4]"));
    assert!(has(&load(4, "(i32.and (local.get $a) (i32.const 7))"), "*4+0x14]"));
}

#[test]
fn a_load_is_folded_only_into_its_one_user_with_no_store_between() {
    let sum = |between: &str, result: &str| {
        Fixture::new(&format!("(local.set $x (i32.load (local.get $a))) {between} {result}"))
    };
    let (add, store) = ("(i32.xor (local.get $b) (local.get $x))", "(i32.store (local.get $c) (i32.const 0))");
    let is_folded =
        |fixture: &Fixture| fixture.assembly().iter().any(|line| !line.starts_with("mov") && line.contains("gs:"));
    let narrow = Fixture::new("(i32.xor (local.get $b) (i32.load8_u (local.get $a)))");
    // The comparison is computed as a value, and then again for the branch.
    let repeated = sum(
        "(local.set $y (i32.eq (local.get $x) (i32.const 9)))",
        "(drop (br_if 0 (local.get $y) (local.get $y))) (local.get $b)",
    );
    assert!(is_folded(&Fixture::new("(i32.eq (local.get $b) (i32.load (local.get $a)))")));
    assert_eq!([sum(store, add), narrow, repeated].each_ref().map(is_folded), [false; 3]);
}

#[test]
fn an_invariant_leaves_its_loop_and_a_rare_value_sinks_to_its_use() {
    let fixture = Fixture::new(
        "(local.set $y (i32.popcnt (i32.xor (local.get $b) (local.get $c))))
         (loop (i32.store (local.get $a) (i32.mul (local.get $b) (local.get $c))) (br_if 0 (i32.load (local.get $c))))
         (if (local.get $a) (then (return (local.get $y))))
         (local.get $a)",
    );
    let fixture = fixture.profiled(1000, &[[9000, 1000], [999, 1]]);
    assert!(position(&fixture, "imul") < position(&fixture, "gs:"));
    assert!(position(&fixture, "popcnt") > position(&fixture, "ret"));
}

#[test]
fn the_likelier_arm_falls_through() {
    let first_arm = |counts: [u64; 2]| {
        let fixture = Fixture::new(
            "(if (result i32) (local.get $a) (then (i32.clz (local.get $b))) (else (i32.ctz (local.get $b))))",
        );
        let fixture = fixture.profiled(1000, &[counts]);
        assert!(position(&fixture, "lzcnt").min(position(&fixture, "tzcnt")) < position(&fixture, "ret"));
        if position(&fixture, "lzcnt") < position(&fixture, "ret") { "then" } else { "else" }
    };
    assert_eq!([first_arm([100, 900]), first_arm([900, 100])], ["then", "else"]);
}

/// More values cross a call than there are callee-saved registers, so some phis live in slots.
fn crowded_loop() -> Fixture {
    let bumps: String =
        (5..15).map(|n| format!("(local.set {n} (i32.add (local.get {n}) (call $callee (local.get $y))))")).collect();
    let body = format!(
        "(local i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)
         (loop (local.set $y (local.get $y))
           (if (i32.load (local.get $a)) (then {bumps}))
           (br_if 0 (i32.load (local.get $b))))
         local.get $x {}",
        (5..15).map(|n| format!("local.get {n} i32.add ")).collect::<String>()
    );
    Fixture::new(&body).profiled(10, &[[9000, 1000], [9990, 10]])
}

#[test]
fn each_optional_pass_can_be_skipped_and_is_missed() {
    for pass in optional_passes() {
        let mut fixture = match pass {
            "inline" => Fixture::with_functions("(func $same (param $a i32) (result i32) a )", "b call $same"),
            "gvn" => Fixture::short("a if end b"),
            "redundancy" => flow::nested_tests("a b lt_s", "a b le_s"),
            "phi-split" => flow::flag("#1", ""),
            "hoist" => flow::busy_loop("x a load add =x"),
            "peel" => flow::busy_loop("x x store x a c div_u add =x"),
            "diamond" => Fixture::short("c if (result i32) a else b end"),
            "branch" => flow::costly_select([1_000_000, 1]),
            "regroup" => flow::busy_loop(flow::CHAINED_SUM),
            "unroll" => flow::busy_loop(flow::SLIDING_WINDOW),
            "coalesce" | "layout" => crowded_loop(),
            _ => panic!("the `{pass}` pass needs a function here that it improves"),
        };
        let with = fixture.assembly();
        fixture.disabled.push(pass);
        assert_ne!(fixture.assembly(), with, "{pass}");
    }
}

#[test]
fn a_bounds_check_goes_when_the_address_is_below_the_least_size() {
    let checks = |mask: u32| {
        let fixture = Fixture::new(&format!("(i32.load (i32.and (local.get $a) (i32.const {mask})))"));
        fixture.with_explicit_bounds_checks().simplified().graph.named("Check").len()
    };
    assert_eq!([checks(0xfffc), checks(0xfffd)], [0, 1]);
}

fn count(fixture: &Fixture, text: &str) -> usize {
    fixture.assembly().iter().filter(|line| line.contains(text)).count()
}

#[test]
fn a_64_bit_index_is_checked_once_or_not_at_all() {
    let checks = |body: &str| count(&Fixture::short(body), "ud2");
    assert_eq!(checks("m i32.load $wide offset=4 m i32.load $wide offset=8 call $callee add m i32.load $wide add"), 1);
    let neighbours = |step: i64| checks(&format!("m i32.load $wide m #{step}L i64.add i32.load $wide add"));
    assert_eq!([8, u32::MAX.into(), 1 << 32, -8].map(neighbours), [1, 1, 2, 2]);
    // The first two indexes are seen to be near only once the loads of their base have become one.
    let apart = (0..20).map(|n| format!("#{} load add ", 4 * n)).collect::<String>();
    let index = |step: u64| format!("b i64.load #{step}L i64.add i32.load $wide add");
    let chain = format!("a {} {apart} {} {}", index(0), index(0xffff_ffff), index(0x1_ffff_fffe));
    assert_eq!(checks(&chain), 2);
    assert_eq!(checks("m i32.load $wide n i32.load $wide add"), 2);
    assert_eq!(checks("a i64.extend_i32_u #3L i64.shl i32.load $wide"), 0);
    assert_eq!(checks("a i64.extend_i32_u #5L i64.shl i32.load $wide"), 1);
}

#[test]
fn a_call_in_a_try_is_followed_by_no_test() {
    let fixture = Fixture::short("block try_table (catch_all 0) a call $callee call $callee return end end #7");
    assert_eq!((count(&fixture, "call"), count(&fixture, "test"), count(&fixture, "xor")), (2, 0, 0));
    assert_eq!(fixture.compiled().landings.len(), 2);
}

#[test]
fn a_throw_that_an_inlined_call_makes_is_a_jump() {
    let fixture = Fixture::with_functions(
        "(func $raise (param i32) local.get 0 throw $tag)",
        "try_table (catch $tag 0) a call $raise end #7",
    );
    let graph = fixture.simplified().graph;
    assert_eq!((graph.named("Call(Builtin(NewException)").len(), graph.named("Call").len()), (1, 1));
    assert_eq!(graph.result(), "a");
}

#[test]
fn a_tail_call_is_a_jump() {
    let tail = Fixture::short("a return_call $callee");
    assert_eq!((count(&tail, "jmp"), count(&tail, "call"), count(&tail, "ret")), (1, 0, 0));
}

#[test]
fn wide_arithmetic_takes_one_multiplication_and_the_carry_as_it_is() {
    let sum = Fixture::short("m n a i64.load a i64.load offset=8 i64.add128 i64.xor");
    assert_eq!((count(&sum, "adc"), count(&sum, "cmp")), (1, 0));
    for sign in ["s", "u"] {
        assert_eq!(count(&Fixture::short(&format!("m n i64.mul_wide_{sign} i64.xor")), "mul"), 1);
    }
}
