//! Instructions that test something. Each repeats its comparison, which is cheaper than keeping the outcome.

use super::Selector;
use crate::graph::{NodeId, Op, SwitchId};
use crate::machine::{Constraint, MachineOp, Role, Shape, Test};
use crate::operator::{BinaryOp, Condition, Sign, Trap, Type};

impl Selector<'_> {
    pub(super) fn branch(&mut self) {
        let test = self.test(self.graph.input(self.node, 1));
        self.emit(MachineOp::Branch(test));
    }

    pub(super) fn check(&mut self, trap: Trap) {
        let test = self.test(self.graph.input(self.node, 1));
        self.emit(MachineOp::Check(test, trap));
    }

    pub(super) fn set(&mut self) {
        let test = self.comparison(self.node, true);
        self.emit_defining(MachineOp::Set(test));
    }

    pub(super) fn select(&mut self) {
        let [condition, if_true, if_false] = self.graph.operands(self.node);
        let test = self.test(condition);
        self.input(if_true, Constraint::RegOrSlot);
        self.input(if_false, Constraint::RegOrSlot);
        self.emit_defining(MachineOp::Select(test, self.graph.ty(self.node)));
    }

    pub(super) fn switch(&mut self, arms: SwitchId) {
        let index = self.graph.input(self.node, 1);
        let (_, highest) = self.graph.facts[index].bounds(Type::I32, Sign::Unsigned);
        self.input(index, Constraint::Reg);
        self.temp();
        self.emit(MachineOp::Switch { arms, is_in_range: highest < self.graph.switches[arms].len() as i128 });
    }

    /// Adds the operands for testing whether `condition` is other than zero.
    fn test(&mut self, condition: NodeId) -> Test {
        let is_only_user = self.labels[condition].uses == 1;
        match self.graph.op(condition) {
            Op::Compare(..) => self.comparison(condition, is_only_user),
            _ => self.compare_with_immediate(Condition::Ne, condition, 0, true),
        }
    }

    /// A comparison that is repeated must not repeat a load, so it folds one only if it `is_only_copy`.
    fn comparison(&mut self, node: NodeId, is_only_copy: bool) -> Test {
        let Op::Compare(mut condition, ty) = self.graph.op(node) else { unreachable!("{node:?} is not a comparison") };
        let [mut left, mut right] = self.graph.operands(node);
        if let Some(immediate) = self.immediate(right) {
            return self.compare_with_immediate(condition, left, immediate, is_only_copy);
        }
        let swaps = match condition {
            Condition::FLt | Condition::FLe | Condition::FNotLt | Condition::FNotLe => true,
            _ => !ty.is_float() && self.is_whole_foldable_load(left) && !self.is_whole_foldable_load(right),
        };
        if swaps {
            (condition, left, right) = (condition.swapped(), right, left);
        }
        self.input(left, Constraint::Reg);
        let right = if is_only_copy {
            self.reg_or_memory(right, Role::Use)
        } else {
            self.input(right, Constraint::RegOrSlot);
            Shape::Operand
        };
        Test::Compare(condition, ty, Shape::Operand, right)
    }

    fn compare_with_immediate(
        &mut self,
        condition: Condition,
        left: NodeId,
        immediate: i32,
        is_only_copy: bool,
    ) -> Test {
        let ty = self.graph.ty(left);
        let is_equality = matches!(condition, Condition::Eq | Condition::Ne);
        if is_equality && immediate == 0 && self.graph.op(left) == Op::Binary(BinaryOp::And) && self.may_absorb(left) {
            let [value, mask] = self.graph.operands(left);
            self.input(value, Constraint::Reg);
            let shape = self.immediate(mask).map_or(Shape::Operand, Shape::Immediate);
            if shape == Shape::Operand {
                self.input(mask, Constraint::RegOrSlot);
            }
            return Test::Bits { ty, mask: shape, all_clear: condition == Condition::Eq };
        }
        let left = match (self.foldable_load(left).filter(|_| is_only_copy), u8::try_from(immediate)) {
            (Some(field), _) if field.access.is_whole() => Shape::Memory(self.fold_load(left, field, Role::Use)),
            (Some(field), Ok(byte))
                if is_equality && (field.access.bytes, field.access.sign) == (1, Sign::Unsigned) =>
            {
                return Test::CompareByte(condition, self.fold_load(left, field, Role::Use), byte);
            }
            _ => {
                self.input(left, Constraint::RegOrSlot);
                Shape::Operand
            }
        };
        Test::Compare(condition, ty, left, Shape::Immediate(immediate))
    }
}
