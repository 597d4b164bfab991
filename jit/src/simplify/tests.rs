//! Each rule on a case that it must rewrite and one that it must leave, and control under any worklist order.

use super::Simplifier;
use crate::graph::{Estimate, Graph, NodeId, Op, verify};
use crate::operator::{BinaryOp, Type};
use crate::testing::Fixture;

/// Bodies here are short for `local.get` and `i32.const`: `a` for the first, `#5` for the second.
fn fixture(body: &str) -> Fixture {
    let expand = |word: &str| match word {
        "a" | "b" | "c" | "x" | "y" => format!("local.get ${word}"),
        _ => word.strip_prefix('#').map_or_else(|| word.to_owned(), |number| format!("i32.const {number}")),
    };
    Fixture::new(&body.split_whitespace().map(expand).collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn rewrites(rule: &str, body: &str, expected: &str) {
    let nodes = fixture(body).simplified();
    assert_eq!(nodes.graph.result(), expected);
    assert!(nodes.fired.contains_key(rule), "only {:?} fired", nodes.fired);
}

#[track_caller]
fn leaves(body: &str, expected: &str) {
    assert_eq!(fixture(body).simplified().graph.result(), expected);
}

/// Simplifies the graph that `build` makes in many worklist orders, and checks each outcome.
fn in_any_order(build: impl Fn() -> Simplifier, check: impl Fn(&Graph)) {
    for seed in 0..20 {
        let (mut nodes, mut random) = (build(), fastrand::Rng::with_seed(seed));
        nodes.run_in_order(
            None,
            |list| {
                let chosen = *list.iter().nth(random.usize(..list.len().max(1)))?;
                list.retain(|&other| other != chosen);
                Some(chosen.0)
            },
        );
        for node in nodes.graph.ids() {
            for rules in [super::rules::local, super::rules::global] {
                assert_eq!(nodes.rewrite(node, rules), None, "a rule still applies to {node:?}");
            }
        }
        verify(&nodes.graph).unwrap();
        check(&nodes.graph);
    }
}

/// Leaves 0 in `$y`, which the builder cannot see: that takes removing the phi of a closed loop.
const LATE_ZERO: &str = "loop y local.set $y c i32.load br_if 0 end";

#[test]
fn constants_fold_unless_they_trap() {
    rewrites("fold_constant", "#6 #7 i32.mul", "42");
    rewrites("fold_constant", "a i32.load8_u #256 i32.lt_u", "1");
    leaves("a i32.load8_u #255 i32.lt_u", "Lt(Unsigned)(Load(a), 255)");
    leaves("#1 #0 i32.div_u", "Div(Unsigned)(1, 0)");
    leaves("#0x80000000 #-1 i32.div_s", "Div(Signed)(-2147483648, -1)");
}

#[test]
fn operands_are_ordered_so_that_equal_nodes_meet() {
    rewrites("order_operands", "b a i32.add a b i32.add i32.sub", "0");
    rewrites("order_operands", "#3 a i32.mul", "Mul(a, 3)");
    rewrites("constant_to_right", "#3 a i32.lt_s", "Gt(Signed)(a, 3)");
    leaves("b a i32.sub", "Sub(b, a)");
}

#[test]
fn identities_go() {
    rewrites("drop_identity", "a #0 i32.add #32 i32.shl #1 i32.mul", "a");
    leaves("a #33 i32.shl", "Shl(a, 33)");
    leaves("a f32.reinterpret_i32 f32.const 0 f32.add i32.reinterpret_f32", "Reinterpret(FAdd(Reinterpret(a), 0))");
}

#[test]
fn constants_combine() {
    rewrites("subtract_constant", "a #3 i32.sub", "Add(a, -3)");
    rewrites("combine_constants", "a #5 i32.add #3 i32.sub", "Add(a, 2)");
    leaves("a #5 i32.add #3 i32.xor", "Xor(Add(a, 5), 3)");
    rewrites("multiply_by_power_of_two", "a #8 i32.mul", "Shl(a, 3)");
    leaves("a #12 i32.mul", "Mul(a, 12)");
}

#[test]
fn masks_go_when_they_change_nothing() {
    rewrites("drop_redundant_mask", "a #24 i32.shr_u #255 i32.and", "Shr(Unsigned)(a, 24)");
    leaves("a #24 i32.shr_s #255 i32.and", "And(Shr(Signed)(a, 24), 255)");
    rewrites("drop_count_mask", "a b #31 i32.and i32.shl", "Shl(a, b)");
    leaves("a b #15 i32.and i32.shl", "Shl(a, And(b, 15))");
}

#[test]
fn extensions_go_when_they_change_nothing() {
    rewrites("undo_extension", "a i64.extend_i32_s i32.wrap_i64", "a");
    rewrites("drop_redundant_extension", "a i32.load8_s i32.extend8_s", "Load(a)");
    leaves("a i32.load8_u i32.extend8_s", "SignExtend(8)(Load(a))");
}

#[test]
fn tests_of_booleans_go() {
    rewrites("test_boolean", "a b i32.lt_s i32.eqz", "Ge(Signed)(a, b)");
    rewrites("test_boolean", "a #1 i32.and #0 i32.ne", "And(a, 1)");
    leaves("a #2 i32.and #0 i32.ne", "Ne(And(a, 2), 0)");
    rewrites("decide_select", "a b c #4 i32.or select", "a");
    leaves("a b c #4 i32.xor select", "Select(Xor(c, 4), a, b)");
}

#[test]
fn division_by_a_constant_multiplies() {
    rewrites("divide_by_constant", "a #10 i32.div_u", "Low32(Shr(Unsigned)(Mul(Low32(a), 3435973837), 35))");
    rewrites("divide_by_constant", "a #8 i32.rem_u", "And(a, 7)");
    leaves("a #-1 i32.div_s", "Div(Signed)(a, -1)");
}

#[test]
fn a_load_sees_only_the_writes_to_its_slice() {
    rewrites("forward_store", "a b i32.store c global.set $g a i32.load", "b");
    leaves("a b i32.store8 a i32.load16_u", "Load(a)");
    leaves("a b i32.store c c i32.store a i32.load", "Load(a)");
    rewrites("reuse_earlier_effect", "global.get $g a b i32.store global.get $g i32.sub", "0");
    leaves("a i32.load b call $callee drop a i32.load i32.sub", "Sub(Load(a), Load(a))");
}

#[test]
fn an_unused_load_or_division_stays() {
    let graph = fixture("a i32.load drop a b i32.div_u drop a b i32.mul drop c").simplified().graph;
    assert_eq!(["Load", "Divide", "Binary"].map(|name| graph.named(name).len()), [1, 1, 0]);
}

#[test]
fn a_check_that_cannot_fail_goes() {
    let checked = |reference: &str| fixture(&format!("{reference} ref.as_non_null drop a")).simplified();
    assert_eq!(checked("ref.null func").graph.named("Check").len(), 1);
    let mut nodes = Simplifier::default();
    nodes.reset();
    let never = nodes.constant(Type::I32, 0);
    let (control, _) = nodes.effect(Op::Check(crate::operator::Trap::NullReference), None, &[Graph::START, never]);
    assert_eq!(control, Graph::START);
}

#[test]
fn a_dead_edge_takes_its_column_of_each_phi() {
    let body = format!("{LATE_ZERO} y if (result i32) #1 else #2 end");
    in_any_order(
        || fixture(&body).built(),
        |graph| assert_eq!((graph.result(), graph.named("Region").len()), ("2".into(), 0)),
    );
    let body = format!("{LATE_ZERO} block (result i32) #1 y br_if 0 drop #2 a br_if 0 drop #3 end");
    in_any_order(
        || fixture(&body).built(),
        |graph| {
            let merged: Vec<_> =
                graph.inputs(graph.named("Phi")[0])[1..].iter().map(|&value| graph.constant(value)).collect();
            assert!(merged.len() == 2 && !merged.contains(&Some(1)), "{merged:?}");
        },
    );
}

#[test]
fn a_loop_that_loses_its_entry_goes_with_its_data_cycle() {
    let body = format!("{LATE_ZERO} y if loop x #1 i32.add local.set $x a x i32.store br 0 end end b");
    in_any_order(
        || fixture(&body).built(),
        |graph| assert_eq!(["Loop", "Phi", "Binary", "Store"].map(|name| graph.named(name).len()), [1, 0, 0, 0]),
    );
}

#[test]
fn an_endless_loop_that_can_be_reached_stays() {
    in_any_order(|| fixture("loop br 0 end a").built(), |graph| assert_eq!(graph.named("Loop").len(), 1));
}

#[test]
fn a_loop_that_loses_its_back_edge_dissolves() {
    let body = format!("{LATE_ZERO} loop x a i32.add local.set $x y br_if 0 end x");
    in_any_order(
        || fixture(&body).built(),
        |graph| assert_eq!((graph.result(), graph.named("Loop").len()), ("a".into(), 1)),
    );
}

/// Makes a branch and returns its two edges.
fn branch(nodes: &mut Simplifier, control: NodeId, condition: NodeId) -> [NodeId; 2] {
    let branch = nodes.add(Op::If, None, &[control, condition]);
    nodes.enqueue(branch);
    [0, 1].map(|index| nodes.add(Op::Edge { index, probability: Estimate(0.5) }, None, &[branch]))
}

/// If `guard` is not zero, enters a cycle of two blocks at either one. No WebAssembly function has this shape.
pub fn irreducible_loop(guard: impl Fn(&mut Simplifier) -> NodeId) -> Simplifier {
    let mut nodes = Simplifier::default();
    nodes.reset();
    let [a, b] = [0, 1].map(|index| nodes.add(Op::Projection(index), Some(Type::I32), &[Graph::START]));
    let guard = guard(&mut nodes);
    let [enter, skip] = branch(&mut nodes, Graph::START, guard);
    nodes.add(Op::Return, None, &[skip, b]);
    let [to_first, to_second] = branch(&mut nodes, enter, a);
    let trips = Estimate(4.0);
    let first = nodes.add(Op::Loop { trips }, None, &[to_first, Graph::START]);
    let at_first = nodes.add(Op::Phi, Some(Type::I32), &[first, a, Graph::START]);
    let tripled = nodes.binary_with(BinaryOp::Mul, at_first, 3);
    let second = nodes.add(Op::Region, None, &[to_second, first]);
    let at_second = nodes.add(Op::Phi, Some(Type::I32), &[second, b, tripled]);
    let next = nodes.binary(BinaryOp::Sub, at_second, b);
    let [again, done] = branch(&mut nodes, second, next);
    nodes.add(Op::Return, None, &[done, at_second]);
    nodes.graph.set_input(first, 1, again);
    nodes.graph.set_input(at_first, 2, next);
    nodes
}

#[test]
fn a_cycle_with_two_entries_goes_only_when_both_do() {
    let count = |graph: &Graph| ["Loop", "Region", "Phi"].map(|name| graph.named(name).len());
    in_any_order(
        || irreducible_loop(|nodes| nodes.constant(Type::I32, 0)),
        |graph| assert_eq!(count(graph), [0, 0, 0]),
    );
    in_any_order(
        || irreducible_loop(|nodes| nodes.constant(Type::I32, 1)),
        |graph| assert_eq!(count(graph), [1, 1, 2]),
    );
}

#[test]
fn a_phi_of_one_value_goes() {
    rewrites("single_value", "a local.set $x loop x local.set $x b i32.load br_if 0 end x", "a");
    let cycle =
        |value: &str| format!("a local.set $x loop c i32.load if {value} local.set $x end b i32.load br_if 0 end x");
    rewrites("single_value_in_cycle", &cycle("a"), "a");
    leaves(&cycle("b"), "Phi");
}

#[test]
fn equal_phis_of_one_region_become_one() {
    let body = format!("{LATE_ZERO} c if (result i32 i32) a a y i32.add else b b end i32.sub");
    in_any_order(|| fixture(&body).built(), |graph| assert_eq!(graph.result(), "0"));
}

#[test]
fn a_counter_gets_a_range_only_if_it_cannot_pass_its_limit() {
    let counter = |test: &str| {
        let graph =
            fixture(&format!("loop x x i32.store x #4 i32.add local.tee $x {test} br_if 0 end a")).simplified().graph;
        let phi = graph.named("Phi").into_iter().find(|&phi| graph.value_type(phi).is_some()).unwrap();
        (graph.facts[phi].min, graph.facts[phi].max, graph.facts[phi].zeros & 3)
    };
    let anything = (i32::MIN.into(), i64::from(i32::MAX - 3), 3);
    assert_eq!(counter("#400 i32.ne"), (0, 396, 3));
    assert_eq!(counter("#402 i32.ne"), anything);
    assert_eq!(counter("#400 i32.lt_u"), (0, 399, 3));
    assert_eq!(counter("b i32.lt_s"), anything);
}

#[test]
fn the_verifier_finds_a_value_that_depends_on_itself() {
    let mut graph = fixture("a #1 i32.add").simplified().graph;
    verify(&graph).unwrap();
    let sum = graph.named("Binary")[0];
    graph.set_input(sum, 0, sum);
    assert!(verify(&graph).unwrap_err().contains("depends on itself"));
}

#[test]
fn the_verifier_finds_a_phi_that_does_not_match_its_region() {
    let mut graph = fixture("c if (result i32) a else b end").simplified().graph;
    graph.swap_remove_input(graph.named("Phi")[0], 1);
    assert!(verify(&graph).unwrap_err().contains("wrong inputs"));
}

#[test]
fn a_constant_that_is_found_late_is_combined_all_along_a_chain() {
    let chain = |length: usize| fixture(&format!("{LATE_ZERO} a {}", "y #1 i32.add i32.add ".repeat(length)));
    in_any_order(|| chain(40).built(), |graph| assert_eq!(graph.result(), "Add(a, 40)"));
    // Starting from the far end, each rule needs the one before it first.
    let mut nodes = chain(30_000).built();
    let mut pending: Vec<NodeId> = Vec::new();
    nodes.run_in_order(
        None,
        |list| {
            pending.extend(list.drain().map(|node| node.0));
            pending.pop()
        },
    );
    assert_eq!(nodes.graph.result(), "Add(a, 30000)");
}
