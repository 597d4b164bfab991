//! Rules for comparisons and selects.

use super::Simplifier;
use crate::graph::{Facts, NodeId, Op};
use crate::operator::{Condition, Type};

impl Facts {
    /// Whether an `I32` counts as true, if that is known.
    pub fn truth(self) -> Option<bool> {
        if self.as_constant(Type::I32) == Some(0) {
            return Some(false);
        }
        Facts::decide(Condition::Ne, Type::I32, self, Facts::constant(Type::I32, 0))
    }
}

/// `c < x` → `x > c`
pub fn constant_to_right(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let (Op::Compare(condition, _), [left, right]) = (s.graph.op(node), s.graph.operands(node)) else { return None };
    (s.graph.constant(left).is_some() && s.graph.constant(right).is_none())
        .then(|| s.compare(condition.swapped(), right, left))
}

/// `(a < b) == 0` → `a >= b`, and `x != 0` → `x` when that is 0 or 1.
pub fn test_boolean(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [tested, zero] = s.graph.operands(node);
    s.graph.constant(zero).filter(|&bits| bits == 0)?;
    match (s.graph.op(node), s.graph.op(tested)) {
        (Op::Compare(Condition::Ne, Type::I32), _) => s.graph.facts[tested].is_boolean().then_some(tested),
        (Op::Compare(Condition::Eq, _), Op::Compare(inner, _)) => {
            let [left, right] = s.graph.operands(tested);
            Some(s.compare(inner.negated(), left, right))
        }
        _ => None,
    }
}

/// `1 ? a : b` → `a`, and `c ? a : a` → `a`.
pub fn decide_select(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    let [condition, if_true, if_false] = s.graph.operands(node);
    let takes_first = if_true == if_false || s.graph.facts[condition].truth()?;
    Some(if takes_first { if_true } else { if_false })
}
