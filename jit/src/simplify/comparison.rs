//! Rules for comparisons.

use super::Simplifier;
use crate::graph::{Graph, NodeId, Op};
use crate::operator::{BinaryOp, Condition, Outcomes, Type};

/// `c < x` → `x > c`
pub fn constant_to_right(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (condition, [left, right]) = s.graph.comparison(node)?;
    (s.graph.constant(left).is_some() && s.graph.constant(right).is_none())
        .then(|| s.compare(condition.swapped(), right, left))
}

/// `(a < b) == 0` → `a >= b`, and `x != 0` → `x` when that is 0 or 1.
pub fn test_boolean(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [tested, zero] = s.graph.operands(node);
    s.graph.constant(zero).filter(|&bits| bits == 0)?;
    match (s.graph.op(node), s.graph.comparison(tested)) {
        (Op::Compare(Condition::Ne, Type::I32), _) => s.graph.facts[tested].is_boolean().then_some(tested),
        (Op::Compare(Condition::Eq, _), Some((inner, [left, right]))) => Some(s.compare(inner.negated(), left, right)),
        _ => None,
    }
}

/// `x + 3 == 5` → `x == 2`, when nothing else needs the sum. An order would not survive the sum's wrapping.
pub fn compare_without_offset(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (condition, [sum, limit]) = s.graph.comparison(node)?;
    let ((x, offset), limit) = (s.graph.with_constant(sum, BinaryOp::Add)?, s.graph.constant(limit)?);
    s.graph.sole_user(sum).filter(|_| matches!(condition, Condition::Eq | Condition::Ne))?;
    let limit = s.constant(s.graph.ty(x), limit.wrapping_sub(offset));
    Some(s.compare(condition, x, limit))
}

/// `(a < b) ^ 1` → `a >= b`
pub fn invert_comparison(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (tested, _) = s.graph.with_constant(node, BinaryOp::Xor).filter(|&(_, bits)| bits == 1)?;
    let (condition, [left, right]) = s.graph.comparison(tested)?;
    Some(s.compare(condition.negated(), left, right))
}

/// `x <= x` → `1` for integers. For floats, `x != x` → `unordered(x, x)`, which takes one instruction and not two.
pub fn compare_with_itself(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    match s.graph.comparison(node).filter(|(_, [left, right])| left == right)? {
        (Condition::FEq, [x, _]) => Some(s.compare(Condition::FOrdered, x, x)),
        (Condition::FNe, [x, _]) => Some(s.compare(Condition::FUnordered, x, x)),
        (_, [x, _]) if s.graph.ty(x).is_float() => None,
        (condition, _) => Some(s.constant(Type::I32, condition.outcomes().includes(Outcomes::EQUAL).into())),
    }
}

/// `(c ? 3 : 5) < 4` → `c != 0`
pub fn compare_choice(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (condition, [choice, limit]) = s.graph.comparison(node)?;
    let (Op::Select(_), limit) = (s.graph.op(choice), s.graph.constant(limit)?) else { return None };
    let [chooser, if_true, if_false] = s.graph.operands(choice);
    let outcome = |arm| Some(condition.evaluate(s.graph.ty(choice), s.graph.constant(arm)?, limit));
    Some(match (outcome(if_true)?, outcome(if_false)?) {
        (first, second) if first == second => s.constant(Type::I32, first.into()),
        (first, _) => s.boolean(chooser, first),
    })
}

/// `a < b | a == b` → `a <= b`, `a != a | b != b` → `unordered(a, b)`, and any other pair that one comparison can say.
pub fn merge_comparisons(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [first, second] = s.graph.operands(node);
    let ((first, [a, b]), (second, [c, d])) = (s.graph.comparison(first)?, s.graph.comparison(second)?);
    let is_union = s.graph.op(node) == Op::Binary(BinaryOp::Or);
    let either_is_nan = if is_union { Condition::FUnordered } else { Condition::FOrdered };
    if (first, second) == (either_is_nan, either_is_nan) && a == b && c == d && s.graph.ty(a) == s.graph.ty(c) {
        return Some(s.compare(either_is_nan, a, c));
    }
    let (operands, first, second) = match restated(&s.graph, second, [c, d], [a, b]) {
        Some(second) => ([a, b], first, second),
        None => ([c, d], restated(&s.graph, first, [a, b], [c, d])?, second),
    };
    let outcomes = if is_union { first.outcomes() | second.outcomes() } else { first.outcomes() & second.outcomes() };
    Some(s.compare(Condition::with_outcomes(outcomes, s.graph.ty(a))?, operands[0], operands[1]))
}

/// The condition on `wanted` that says what `condition` says of `operands`.
fn restated(graph: &Graph, condition: Condition, operands: [NodeId; 2], wanted: [NodeId; 2]) -> Option<Condition> {
    let tests_for_nan = matches!(condition, Condition::FOrdered | Condition::FUnordered);
    match operands {
        _ if operands == wanted => Some(condition),
        [left, right] if [right, left] == wanted => Some(condition.swapped()),
        _ => (tests_for_nan && operands == [wanted[0]; 2] && graph.is_never_nan(wanted[1])).then_some(condition),
    }
}
