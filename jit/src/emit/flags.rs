//! What the flags hold within a block, so that a comparison is not made when they already answer it.
//!
//! Every instruction that tests something carries its own comparison, which leaves the allocator free to put moves
//! anywhere. Here, with all the moves in place, the ones that turn out to be repeats are dropped.

use crate::machine::{MachineOp, Operand, Shape, Test, Value};
use crate::operator::{BinaryOp, Condition, Sign, Type};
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
    /// The same, for the sum of two values. The carry also says whether it is below either.
    Sum(Type, Value, [Value; 2]),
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

    /// What an instruction leaves that sets the flags by its result.
    pub fn after_arithmetic(op: MachineOp, operands: &[Operand]) -> Flags {
        match (op, operands) {
            (MachineOp::Binary(BinaryOp::Add, ty, Shape::Operand), [left, right, sum]) => {
                Flags::Sum(ty, sum.value, [left.value, right.value])
            }
            (MachineOp::Binary(_, ty, _), [.., result]) => Flags::Result(ty, result.value),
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
        let (result, addends) = match self {
            Flags::Result(ty, result) => (Some((ty, result)), None),
            Flags::Sum(ty, sum, addends) => (Some((ty, sum)), Some(addends.map(Limit::Value))),
            _ => (None, None),
        };
        match condition {
            _ if self == wanted => Some(operators::integer_cc(condition)),
            _ if result != Some((ty, value)) => None,
            _ if test.is_in_carry() && addends?.contains(&limit) => Some(operators::integer_cc(condition)),
            _ if limit != Limit::Immediate(0) => None,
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
