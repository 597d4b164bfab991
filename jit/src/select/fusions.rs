//! Instructions that do the work of several nodes. Each function returns whether it has chosen one.
//!
//! Floats are never among them: a fused multiply-add rounds once where WebAssembly rounds twice.

use super::Selector;
use super::address::Sum;
use super::labels::Form;
use crate::graph::{Field, NodeId, Op};
use crate::machine::{Constraint, MachineOp, Role, Shape};
use crate::operator::{BinaryOp, Sign};
use crate::tuning::MAX_SEARCHED_USERS;
use crate::x64::operators::{self, LowestBit};
use crate::x64::{Reg, Space};

impl Selector<'_> {
    pub(super) fn fuse_binary(&mut self, op: BinaryOp, [left, right]: [NodeId; 2]) -> bool {
        match op {
            BinaryOp::Add => self.add_flag(left, right, 1) || self.add_flag(right, left, 1) || self.add_by_address(),
            BinaryOp::Sub => self.add_flag(left, right, -1),
            BinaryOp::Mul => self.multiply_once([left, right]) || self.multiply_by_address(),
            BinaryOp::MulHigh(_) => self.multiply_once([left, right]),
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

    /// Both halves of a product come from one instruction, which goes where the first of them is.
    fn multiply_once(&mut self, factors: [NodeId; 2]) -> bool {
        let (graph, node) = (self.graph, self.node);
        let is_high = |half: NodeId| matches!(graph.op(half), Op::Binary(BinaryOp::MulHigh(_)));
        if let Some(later) = self.labels[node].other_half {
            let [high, low] = if is_high(node) { [node, later] } else { [later, node] };
            let Op::Binary(op) = graph.op(high) else { unreachable!("it is a product") };
            self.input(factors[0], Constraint::Fixed(Reg::RAX));
            self.input_as(factors[1], Role::LateUse, Constraint::RegOrSlot);
            self.define(high, Constraint::Fixed(Reg::RDX));
            self.define(low, Constraint::Fixed(Reg::RAX));
            self.emit_clobbering(
                MachineOp::Binary(op, graph.ty(node), Shape::Operand),
                operators::binary_needs(op).clobbers,
            );
            return true;
        }
        let is_earlier_half = |&user: &NodeId| {
            (if is_high(node) { graph.op(user) == Op::Binary(BinaryOp::Mul) } else { is_high(user) })
                && graph.inputs(user) == factors
                && self.schedule.block_of[user] == Some(self.block)
                && self.labels[user].rank < self.labels[node].rank
                && self.labels[user].other_half.is_none()
        };
        let Some(earlier) = graph.value_users(factors[0]).take(MAX_SEARCHED_USERS).find(is_earlier_half) else {
            return false;
        };
        self.labels[earlier].other_half = Some(node);
        self.value(earlier);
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
