//! Instructions that do the work of several nodes. Each function returns whether it has chosen one.
//!
//! Floats are never among them: a fused multiply-add rounds once where WebAssembly rounds twice.

use super::Selector;
use super::address::Sum;
use super::labels::Form;
use crate::graph::{Field, NodeId, Op};
use crate::machine::{Constraint, MachineOp, Role, Shape};
use crate::operator::{BinaryOp, Sign};
use crate::x64::Space;
use crate::x64::operators::{self, LowestBit};

impl Selector<'_> {
    pub(super) fn fuse_binary(&mut self, op: BinaryOp, [left, right]: [NodeId; 2]) -> bool {
        match op {
            BinaryOp::Add => self.add_flag(left, right, 1) || self.add_flag(right, left, 1) || self.add_by_address(),
            BinaryOp::Sub => self.add_flag(left, right, -1),
            BinaryOp::Mul => self.multiply_by_address(),
            BinaryOp::And if self.graph.constant(right).is_none() => self.mask(left, right) || self.mask(right, left),
            _ => false,
        }
    }

    /// `a + (b << 2) + 8` is one `lea`.
    fn add_by_address(&mut self) -> bool {
        let sum = Sum::of(self.graph, self.node, |part| self.may_absorb(part));
        let is_context = sum.base.is_some_and(|base| self.graph.op(base) == Op::Context);
        (is_context || sum.index.is_some_and(|(_, shift)| shift > 0 || sum.offset != 0)) && self.load_address(sum)
    }

    /// So is `x * 5`.
    fn multiply_by_address(&mut self) -> bool {
        let Some((x, factor @ (3 | 5 | 9))) = self.graph.with_constant(self.node, BinaryOp::Mul) else { return false };
        self.load_address(Sum { base: Some(x), index: Some((x, factor.ilog2() as u8)), offset: 0 })
    }

    fn load_address(&mut self, sum: Sum) -> bool {
        let address = self.sum(sum, Space::Host, Role::Use);
        self.emit_defining(MachineOp::Lea(self.graph.ty(self.node), address));
        true
    }

    /// `x + (a < b)` takes the flag straight from the comparison, with `adc`, `sbb` or `cmov`.
    fn add_flag(&mut self, x: NodeId, flag: NodeId, step: i32) -> bool {
        let Form::Flag(comparison) = self.labels[flag].form else { return false };
        if !self.is_as_hot(comparison) {
            return false;
        }
        let test = self.test_for_carry(comparison, flag);
        self.input(x, Constraint::Reg);
        if !test.is_in_carry() {
            self.temp();
        }
        self.emit_defining(MachineOp::AddFlag(test, self.graph.ty(self.node), step));
        true
    }

    /// `x & !y`, `x & (x - 1)`, `x & -x` and `x & ((1 << n) - 1)` are one instruction each.
    fn mask(&mut self, x: NodeId, mask: NodeId) -> bool {
        let ty = self.graph.ty(self.node);
        let op = match self.labels[mask].form {
            Form::Plain => return false,
            _ if !self.may_absorb(mask) => return false,
            Form::Inverted(y) => {
                self.input(y, Constraint::Reg);
                MachineOp::AndNot(ty, self.reg_or_memory(x, Role::Use))
            }
            form @ (Form::Decremented(y) | Form::Negated(y)) if y == x => {
                self.input(x, Constraint::RegOrSlot);
                MachineOp::LowestBit(if form == Form::Negated(x) { LowestBit::Isolate } else { LowestBit::Clear }, ty)
            }
            Form::LowMask(count) => {
                // A shift takes its count modulo the width, and this instruction does not.
                let masks_count = self.graph.facts[count].bounds(ty, Sign::Unsigned).1 >= ty.bits().into();
                self.input(x, Constraint::RegOrSlot);
                self.input(count, Constraint::Reg);
                if masks_count {
                    self.temp();
                }
                MachineOp::LowBits { ty, masks_count }
            }
            _ => return false,
        };
        self.emit_defining(op);
        true
    }

    /// `store(p, load(p) + x)` is one instruction, which reads and writes the very same bytes.
    pub(super) fn update_in_place(&mut self, field: Field, address: NodeId, value: NodeId) -> bool {
        let Op::Binary(op) = self.graph.op(value) else { return false };
        let is_private = self.labels[value].uses == 1 && self.schedule.block(value) == self.block;
        let [left, right] = self.graph.operands(value);
        let reads_target =
            |load: NodeId| self.foldable_load(load) == Some(field) && self.graph.input(load, 2) == address;
        let (load, operand) = if op.is_commutative() && reads_target(right) { (right, left) } else { (left, right) };
        let Some(alu) = operators::alu_for(op).filter(|_| is_private && field.access.is_whole() && reads_target(load))
        else {
            return false;
        };
        let address = self.fold_load(load, field, Role::Use);
        let shape = self.immediate(operand).map_or(Shape::Operand, Shape::Immediate);
        if shape == Shape::Operand {
            self.input(operand, Constraint::Reg);
        }
        self.emit(MachineOp::Update(alu, field.access.ty, address, shape));
        true
    }
}
