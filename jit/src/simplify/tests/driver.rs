//! What holds of the simplifier as a whole: ranges, long chains, and the verifier that the other tests rely on.

use super::*;

#[test]
fn a_counter_gets_a_range_only_if_it_cannot_pass_its_limit() {
    let counter = |test: &str| {
        let graph =
            Fixture::short(&format!("loop x x store x #4 add local.tee $x {test} br_if 0 end a")).simplified().graph;
        let phi = graph.named("Phi").into_iter().find(|&phi| graph.value_type(phi).is_some()).unwrap();
        (graph.facts[phi].min, graph.facts[phi].max, graph.facts[phi].zeros & 3)
    };
    let anything = (i32::MIN.into(), i64::from(i32::MAX - 3), 3);
    assert_eq!(counter("#400 ne"), (0, 396, 3));
    assert_eq!(counter("#402 ne"), anything);
    assert_eq!(counter("#400 lt_u"), (0, 399, 3));
    assert_eq!(counter("#400 le_s"), (0, 400, 3));
    assert_eq!(counter("#0x7ffffffc le_s"), anything);
    assert_eq!(counter("b lt_s"), anything);
}

#[test]
fn the_verifier_finds_a_value_that_depends_on_itself() {
    let mut graph = Fixture::short("a #1 add").simplified().graph;
    verify(&graph).unwrap();
    let sum = graph.named("Binary")[0];
    graph.set_input(sum, 0, sum);
    assert!(verify(&graph).unwrap_err().contains("depends on itself"));
}

#[test]
fn the_verifier_finds_a_phi_that_does_not_match_its_region() {
    let mut graph = Fixture::short("c if (result i32) a else b end").simplified().graph;
    graph.swap_remove_input(graph.named("Phi")[0], 1);
    assert!(verify(&graph).unwrap_err().contains("wrong inputs"));
}

#[test]
fn a_constant_that_is_found_late_is_combined_all_along_a_chain() {
    let chain = |length: usize| format!("{LATE_ZERO} a {}", "y #1 add add ".repeat(length));
    gives(&chain(40), "Add(a, 40)");
    // Starting from the far end, each rule needs the one before it first.
    let mut nodes = Fixture::short(&chain(30_000)).built();
    let mut pending: Vec<NodeId> = Vec::new();
    nodes.run_in_order(None, |list| {
        pending.extend(list.drain().map(|node| node.0));
        pending.pop()
    });
    assert_eq!(nodes.graph.result(), "Add(a, 30000)");
}
