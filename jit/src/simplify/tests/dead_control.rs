//! What a decided branch takes with it.

use super::*;
use crate::graph::Estimate;
use crate::operator::{BinaryOp, Type};

fn gives_late(body: &str, expected: &str) {
    gives(&format!("{LATE_ZERO} {body}"), expected);
}

#[test]
fn a_dead_edge_takes_its_column_of_each_phi() {
    gives_late("block (result i32) #1 y br_if 0 drop #2 a br_if 0 drop #3 end", "Phi(2, 3); If, Region, Phi");
}

#[test]
fn a_loop_that_loses_its_entry_goes_with_its_data_cycle() {
    gives_late("y if loop x #1 add =x a x store br 0 end end b", "b;");
    gives_late("y if loop x #1 add #2 add local.tee $x load br_if 0 end end x", "0;");
    gives_late("y if loop loop x z add =z x #1 add local.tee $x load br_if 0 end z load br_if 0 end end z", "0;");
}

#[test]
fn a_dead_loop_leaves_the_cycle_of_the_loop_around_it() {
    let body = "loop y if loop x #1 add local.tee $x load br_if 0 end end x #3 mul a xor local.tee $x br_if 0 end x";
    gives_late(body, "Xor(a, Mul(Phi, 3)); If, Loop, Phi");
}

#[test]
fn a_loop_that_loses_its_back_edge_dissolves() {
    gives_late("loop x a add =x y br_if 0 end x", "a;");
}

#[test]
fn a_loop_that_loses_its_exit_stays() {
    gives_late("loop y eqz br_if 0 end a", "; Loop");
}

/// If `guard` is not zero, enters a cycle of two blocks at either one. No WebAssembly function has this shape.
pub fn irreducible_loop(guard: impl Fn(&mut Simplifier) -> NodeId) -> Simplifier {
    cycle_with_two_entries(|nodes, a| [guard(nodes), a])
}

/// `conditions` is given a parameter, and says whether to enter the cycle, and whether to do so at its loop node.
fn cycle_with_two_entries(conditions: impl Fn(&mut Simplifier, NodeId) -> [NodeId; 2]) -> Simplifier {
    let mut nodes = Simplifier::default();
    nodes.reset();
    let [a, b] = [0, 1].map(|index| nodes.add(Op::Projection(index), Some(Type::I32), &[Graph::START]));
    let [enters, enters_first] = conditions(&mut nodes, a);
    let [enter, skip] = nodes.fork(Graph::START, enters, 0.5);
    nodes.add(Op::Return, None, &[skip, b]);
    let [to_first, to_second] = nodes.fork(enter, enters_first, 0.5);
    let first = nodes.add(Op::Loop { trips: Estimate(4.0) }, None, &[to_first, Graph::START]);
    let at_first = nodes.add(Op::Phi, Some(Type::I32), &[first, a, Graph::START]);
    let tripled = nodes.binary_with(BinaryOp::Mul, at_first, 3);
    let second = nodes.add(Op::Region, None, &[to_second, first]);
    let at_second = nodes.add(Op::Phi, Some(Type::I32), &[second, b, tripled]);
    let next = nodes.binary(BinaryOp::Sub, at_second, b);
    let [again, done] = nodes.fork(second, next, 0.5);
    nodes.add(Op::Return, None, &[done, at_second]);
    nodes.graph.set_input(first, 1, again);
    nodes.graph.set_input(at_first, 2, next);
    nodes
}

/// Gives the cycle's two conditions these values, if any.
fn cycle_gives(known: [Option<u64>; 2], expected: &str, check: impl Fn(&Graph)) {
    let build =
        || cycle_with_two_entries(|nodes, a| known.map(|bits| bits.map_or(a, |bits| nodes.constant(Type::I32, bits))));
    in_any_order(&format!("{known:?}"), NO_RULES, build, |nodes| {
        assert_eq!(outcome(&nodes.graph, expected), expected);
        check(&nodes.graph);
    });
}

#[test]
fn a_cycle_with_two_entries_goes_only_when_both_do() {
    cycle_gives([Some(0), None], "b;", |_| {});
    cycle_gives([Some(1), None], "Phi(Mul(Phi, 3), b); 2 If, Region, Loop, 2 Phi", |_| {});
    cycle_gives([Some(1), Some(1)], "Mul(Phi, 3); If, Loop, Phi", |_| {});
}

#[test]
fn a_cycle_that_loses_the_entry_at_its_loop_node_gets_one_at_the_other() {
    cycle_gives([Some(1), Some(0)], "Phi; If, Loop, Phi", |graph| {
        let [_, entering, back] = graph.operands(graph.named("Phi")[0]);
        assert_eq!([graph.op(entering), graph.op(back)], [Op::Projection(1), Op::Binary(BinaryOp::Mul)]);
    });
}
