//! What the flags hold within a block, so that a comparison is not made when they already answer it.
//!
//! Every instruction that tests something carries its own comparison, which leaves the allocator free to put moves
//! anywhere. Here, with all the moves in place, the ones that turn out to be repeats are dropped.

use crate::machine::{MachineOp, Operand, Shape, Test, Value};
use crate::operator::{Condition, Sign, Type};
use crate::x64::{Cc, operators};

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Value(Value),
    Immediate(i32),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flags {
    #[default]
    Unknown,
    /// Those of comparing an integer with another, or with an immediate.
    Comparison(Type, Value, Limit),
    /// Those of the arithmetic that gave this value. Only zero and sign mean what they would after a comparison.
    Result(Type, Value),
}

impl Flags {
    /// What `test` leaves, given its instruction's operands.
    pub fn after_test(test: Test, operands: &[Operand]) -> Flags {
        match test {
            Test::Compare(_, ty, Shape::Operand, Shape::Operand) if !ty.is_float() => {
                Flags::Comparison(ty, operands[0].value, Limit::Value(operands[1].value))
            }
            Test::Compare(_, ty, Shape::Operand, Shape::Immediate(limit)) => {
                Flags::Comparison(ty, operands[0].value, Limit::Immediate(limit))
            }
            _ => Flags::Unknown,
        }
    }

    /// How to read the outcome of `test` from these, if they have it.
    pub fn answer(self, test: Test, operands: &[Operand]) -> Option<Cc> {
        let (Test::Compare(condition, ..), wanted @ Flags::Comparison(ty, value, limit)) =
            (test, Flags::after_test(test, operands))
        else {
            return None;
        };
        match condition {
            _ if self == wanted => Some(operators::integer_cc(condition)),
            _ if self != Flags::Result(ty, value) || limit != Limit::Immediate(0) => None,
            Condition::Eq | Condition::Ne => Some(operators::integer_cc(condition)),
            Condition::Lt(Sign::Signed) => Some(Cc::Sign),
            Condition::Ge(Sign::Signed) => Some(Cc::NoSign),
            _ => None,
        }
    }

    /// Whether `op` leaves the flags as they are once any test of its own has been made.
    pub fn survive(op: MachineOp) -> bool {
        use MachineOp::*;
        matches!(op, Lea(..) | Load(..) | Store(..) | Set(_) | Select(..))
            || matches!(op, AddFlag(test, ..) if !test.is_in_carry())
    }
}
