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
        if let Some((relation, compared)) = self.graph.comparison(condition)
            && self.graph.ty(self.node).is_float()
            && self.graph.ty(compared[0]) == self.graph.ty(self.node)
        {
            return self.select_float(relation, compared, [if_true, if_false]);
        }
        let test = self.test(condition);
        self.input(if_true, Constraint::RegOrSlot);
        self.input(if_false, Constraint::RegOrSlot);
        self.emit_defining(MachineOp::Select(test, self.graph.ty(self.node)));
    }

    /// `a < b ? a : b` is exactly `minss a, b`, whatever NaNs and zeros those are. Any other choice is a blend.
    fn select_float(&mut self, condition: Condition, [a, b]: [NodeId; 2], values: [NodeId; 2]) {
        let (ty, [if_true, if_false]) = (self.graph.ty(self.node), values);
        let ways = [(condition, values), (condition.negated(), [if_false, if_true])];
        let bound = ways.into_iter().find_map(|(condition, values)| {
            let condition =
                if values == [a, b] { condition } else { (values == [b, a]).then(|| condition.swapped())? };
            matches!(condition, Condition::FLt | Condition::FGt).then_some((condition, values))
        });
        match bound {
            Some((condition, [first, second])) => {
                self.input(first, Constraint::Reg);
                let second = self.reg_or_memory_unless_repeated(second, false);
                self.emit_defining(MachineOp::Bound(condition, ty, second));
            }
            None => {
                self.input(a, Constraint::Reg);
                let second = self.reg_or_memory_unless_repeated(b, false);
                values.into_iter().for_each(|value| self.input(value, Constraint::Reg));
                self.emit_defining(MachineOp::Blend(condition, ty, second));
            }
        }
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
        let (mut condition, [mut left, mut right]) = self.graph.comparison(node).expect("the node is a comparison");
        let ty = self.graph.ty(left);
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
        self.compare_operands(condition, [left, right], is_only_copy)
    }

    /// Like `comparison`, in a form that leaves its outcome in the carry flag if there is one. `flag` is its value.
    pub(super) fn test_for_carry(&mut self, comparison: NodeId, flag: NodeId) -> Test {
        use Condition::{Eq, Ge, Gt, Le, Lt, Ne};
        const UNSIGNED: Sign = Sign::Unsigned;
        let (condition, [left, right]) = self.graph.comparison(comparison).expect("the node is a comparison");
        let is_only_copy =
            [comparison, flag].map(|node| self.labels[node].uses) == [1; 2] && self.values[comparison].is_none();
        match (condition, self.immediate(right)) {
            (Eq | Ne, Some(0)) => self.compare_with_immediate(
                if condition == Eq { Lt(UNSIGNED) } else { Ge(UNSIGNED) },
                left,
                1,
                is_only_copy,
            ),
            (Le(UNSIGNED) | Gt(UNSIGNED), Some(limit @ 0..)) if limit < i32::MAX => {
                let condition = if condition == Le(UNSIGNED) { Lt(UNSIGNED) } else { Ge(UNSIGNED) };
                self.compare_with_immediate(condition, left, limit + 1, is_only_copy)
            }
            (Le(UNSIGNED) | Gt(UNSIGNED), None) => {
                self.compare_operands(condition.swapped(), [right, left], is_only_copy)
            }
            (Lt(UNSIGNED) | Ge(UNSIGNED), None) => self.compare_operands(condition, [left, right], is_only_copy),
            _ => self.comparison(comparison, is_only_copy),
        }
    }

    fn compare_operands(&mut self, condition: Condition, [left, right]: [NodeId; 2], is_only_copy: bool) -> Test {
        self.input(left, Constraint::Reg);
        Test::Compare(
            condition,
            self.graph.ty(left),
            Shape::Operand,
            self.reg_or_memory_unless_repeated(right, is_only_copy),
        )
    }

    fn reg_or_memory_unless_repeated(&mut self, node: NodeId, is_only_copy: bool) -> Shape {
        if is_only_copy || self.graph.constant(node).is_some() {
            return self.reg_or_memory(node, Role::Use);
        }
        self.input(node, Constraint::RegOrSlot);
        Shape::Operand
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
