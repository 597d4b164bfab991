//! Which rules are tried on which node, in order.
//!
//! A rule returns a node to use in place of the one that it is given, which it must not change. For an effect, that
//! is the node for its value, and the effect itself leaves the control chain.

use super::{Simplifier, arithmetic, comparison, control, division, memory, phi};
use crate::graph::{NodeId, Op};
use crate::operator::BinaryOp;

pub struct Rule {
    pub name: &'static str,
    pub apply: fn(&mut Simplifier, NodeId) -> Option<NodeId>,
}

macro_rules! rules {
    ($($theme:ident::$rule:ident),* $(,)?) => {
        &[$(Rule { name: stringify!($rule), apply: $theme::$rule }),*]
    };
}

pub fn for_op(op: Op) -> &'static [Rule] {
    macro_rules! binary {
        ($($rest:tt)*) => {
            rules![arithmetic::fold_constant, arithmetic::order_operands, arithmetic::drop_identity, $($rest)*]
        };
    }
    match op {
        Op::Binary(BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor) => binary![arithmetic::combine_constants],
        Op::Binary(BinaryOp::Sub) => binary![arithmetic::subtract_constant],
        Op::Binary(BinaryOp::Mul) => binary![arithmetic::multiply_by_power_of_two],
        Op::Binary(BinaryOp::And) => binary![arithmetic::drop_redundant_mask, arithmetic::combine_constants],
        Op::Binary(op) if op.is_shift() => binary![arithmetic::drop_count_mask],
        Op::Binary(_) => rules![arithmetic::fold_constant, arithmetic::order_operands],
        Op::Unary(_) => {
            rules![arithmetic::fold_constant, arithmetic::undo_extension, arithmetic::drop_redundant_extension]
        }
        Op::Compare(..) => rules![arithmetic::fold_constant, comparison::constant_to_right, comparison::test_boolean],
        Op::Select => rules![comparison::decide_select],
        Op::Truncate(_) => rules![arithmetic::fold_constant],
        Op::Divide(_) => rules![arithmetic::fold_constant, division::divide_by_constant],
        Op::Load(_) => rules![memory::forward_store, memory::reuse_earlier_effect],
        Op::Check(_) => rules![control::drop_passing_check, memory::reuse_earlier_effect],
        Op::If | Op::Switch(_) => rules![control::decide_branch],
        Op::Region => rules![control::dissolve_region],
        Op::Phi => rules![phi::single_value, phi::single_value_in_cycle],
        _ => &[],
    }
}
