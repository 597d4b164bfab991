//! Each rule on cases that it must rewrite and near misses that it must leave, under many worklist orders.
//!
//! A case is a [short](crate::testing) body and the expression that it must come to return. After a semicolon may
//! follow a [census](Graph::census) of the graph. Each case runs twice: as it is, and [delayed].

/// Makes a test of each rule, and lists their names. `in` names the rule's set, if that is not always in use.
macro_rules! cases {
    ($($rule:ident $(in $set:ident)? {
        $(rewrites $hit:expr => $rewritten:expr;)+
        $(leaves $miss:expr => $left:expr;)+
    })*) => {
        pub const RULES: &[&str] = &[$(stringify!($rule)),*];
        $(#[test]
        fn $rule() {
            let extra = [$(crate::simplify::rules::$set,)? super::NO_RULES][0];
            $(super::rewrites(stringify!($rule), extra, &$hit, $rewritten);)+
            $(super::leaves(stringify!($rule), extra, &$miss, $left);)+
        })*
    };
}

mod arithmetic;
mod bits;
mod choice;
mod comparison;
mod control;
mod dead_control;
mod driver;
mod float;
mod memory;
mod phi;
pub mod vector;
mod wake_ups;

use std::collections::BTreeSet;

pub use dead_control::irreducible_loop;

use super::Simplifier;
use super::rules::{self, RuleSet};
use crate::graph::{Graph, NodeId, Op, verify};
use crate::testing::{Fixture, PARAMETERS, short_constant};

const NO_RULES: RuleSet = |_| &[];
const ORDERS: u64 = 32;

/// Leaves 0 in `y`, which the builder cannot see. The loop goes once its phi has, and leaves nothing behind.
const LATE_ZERO: &str = "loop y =y y br_if 0 end";

/// The same function with its parameters and constants behind phis like that one.
///
/// The builder applies most rules as it goes. Here they have to be woken from the worklist.
fn delayed(body: &str) -> String {
    let (mut locals, mut before, mut rest) = (String::from("(local $never i32)"), String::new(), String::new());
    let mut copies = PARAMETERS.map(|(name, _)| format!("{name} ={name} ")).concat();
    for (number, word) in body.split_whitespace().enumerate() {
        if let Some((ty, _)) = short_constant(word) {
            locals += &format!(" (local $k{number} {ty})");
            before += &format!("{word} =k{number} ");
            copies += &format!("local.get $k{number} =k{number} ");
            rest += &format!("local.get $k{number} ");
        } else {
            rest += &format!("{word} ");
        }
    }
    format!("{locals} {before} loop {copies} local.get $never local.tee $never br_if 0 end {rest}")
}

/// Order 0 is the one that the compiler uses, and the others are shuffles.
fn run_in_order(nodes: &mut Simplifier, extra: RuleSet, order: u64) {
    if order == 0 {
        return nodes.run_with(extra);
    }
    let mut random = fastrand::Rng::with_seed(order);
    nodes.run_in_order(Some(extra), |list| {
        let chosen = *list.iter().nth(random.usize(..list.len().max(1)))?;
        list.retain(|&other| other != chosen);
        Some(chosen.0)
    });
}

/// Simplifies the graph that `build` makes in many worklist orders, and checks that each leaves nothing to do.
fn in_any_order(case: &str, extra: RuleSet, build: impl Fn() -> Simplifier, check: impl Fn(&Simplifier)) {
    for order in 0..ORDERS {
        let mut nodes = build();
        run_in_order(&mut nodes, extra, order);
        assert_eq!(verify(&nodes.graph), Ok(()), "{case}, order {order}");
        check(&nodes);
        assert_eq!(work_left(&mut nodes, extra), None, "{case}, order {order}");
    }
}

/// A rule that still applies, or anything else that should have been woken and was not.
fn work_left(nodes: &mut Simplifier, extra: RuleSet) -> Option<&'static str> {
    nodes.graph.ids().find_map(|node| {
        let op = nodes.graph.op(node);
        let mut rules = [rules::local, rules::global, extra].into_iter().flat_map(|set| set(op));
        let applies = rules.find(|rule| (rule.apply)(nodes, node).is_some() || !nodes.decided.is_empty());
        (applies.map(|rule| rule.name))
            .or_else(|| nodes.identify(node).map(|_| "two nodes are equal"))
            .or_else(|| (op.floats() && nodes.narrow(node)).then_some("facts can be narrowed"))
    })
}

fn outcome(graph: &Graph, expected: &str) -> String {
    if expected.contains(';') {
        format!("{}; {}", graph.result(), graph.census()).trim().into()
    } else {
        graph.result()
    }
}

fn gives_at_once(extra: RuleSet, body: &str, expected: &str, check: impl Fn(&Simplifier)) {
    let fixture = Fixture::short(body);
    let check = |nodes: &Simplifier| {
        assert_eq!(outcome(&nodes.graph, expected), expected, "{body}");
        check(nodes);
    };
    in_any_order(body, extra, || fixture.built(), check);
}

fn gives_when_delayed(extra: RuleSet, body: &str, expected: &str) {
    gives_at_once(extra, &delayed(body), expected, |_| {});
}

fn rewrites(rule: &str, extra: RuleSet, body: &str, expected: &str) {
    gives_at_once(extra, body, expected, |nodes| {
        assert!(nodes.fired.contains_key(rule), "{body}: only {:?}", nodes.fired)
    });
    gives_when_delayed(extra, body, expected);
}

fn leaves(rule: &str, extra: RuleSet, body: &str, expected: &str) {
    gives_at_once(extra, body, expected, |nodes| assert!(!nodes.fired.contains_key(rule), "{body}: {rule} fired"));
    gives_when_delayed(extra, body, expected);
}

/// For what is the work of no one rule.
fn gives(body: &str, expected: &str) {
    gives_at_once(NO_RULES, body, expected, |_| {});
    gives_when_delayed(NO_RULES, body, expected);
}

/// The tables are read as text, so that neither a new operator nor a new set can hide a rule.
#[test]
fn every_rule_has_cases() {
    let words = include_str!("../rules.rs").split(|c: char| !c.is_alphanumeric() && !"_:$".contains(c));
    let is_name = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_lowercase() || c.is_numeric() || c == '_');
    let paths = words.filter_map(|word| word.split_once("::")).filter(|&(theme, rule)| is_name(theme) && is_name(rule));
    let listed: BTreeSet<&str> = paths.map(|(_, rule)| rule).collect();
    let themes = [
        arithmetic::RULES,
        bits::RULES,
        choice::RULES,
        comparison::RULES,
        control::RULES,
        float::RULES,
        memory::RULES,
        phi::RULES,
        vector::RULES,
    ];
    let tested: BTreeSet<&str> = themes.concat().into_iter().collect();
    assert_eq!(listed.symmetric_difference(&tested).collect::<Vec<_>>(), [&""; 0]);
}
