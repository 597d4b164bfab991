//! Instructions for arithmetic, loads and stores.

use super::Selector;
use crate::abi::registers::CONTEXT;
use crate::graph::{Field, NodeId, Op};
use crate::machine::{AddressShape, Constraint, MachineOp, Role, Shape};
use crate::operator::{Access, BinaryOp, Sign, Type, Unary, UnaryOp};
use crate::x64::operators::{self, Placement};

impl From<Placement> for Constraint {
    fn from(placement: Placement) -> Constraint {
        match placement {
            Placement::Reg => Constraint::Reg,
            Placement::RegOrMem => Constraint::RegOrSlot,
            Placement::Fixed(reg) => Constraint::Fixed(reg),
        }
    }
}

impl Selector<'_> {
    /// The value of an integer constant that an instruction of its width can hold.
    pub(super) fn immediate(&self, node: NodeId) -> Option<i32> {
        let (bits, ty) = (self.graph.constant(node)?, self.graph.ty(node));
        i32::try_from(ty.signed(bits)).ok().filter(|_| !ty.is_float())
    }

    /// What `node` loads, if the instruction being selected can do that in its place.
    ///
    /// Nothing else may need the value, and nothing but other loads may lie between, so that the same bytes are
    /// read and a trap leaves the same state.
    pub(super) fn foldable_load(&self, node: NodeId) -> Option<Field> {
        let Op::Load(field) = self.graph.op(node) else { return None };
        let is_adjacent =
            self.schedule.block(node) == self.block && self.labels[node].epoch == self.labels[self.node].epoch;
        // A check has an origin of its own to report.
        let has_one_origin =
            !matches!(self.graph.op(self.node), Op::Check(_)) || self.graph.origin_of(node) == self.origin;
        // Its one user may have been copied into later instructions, which have then asked for it.
        let is_unshared = self.labels[node].uses == 1 && self.values[node].is_none();
        (is_unshared && is_adjacent && has_one_origin).then_some(field)
    }

    pub(super) fn is_whole_foldable_load(&self, node: NodeId) -> bool {
        self.foldable_load(node).is_some_and(|field| field.access.is_whole())
    }

    pub(super) fn fold_load(&mut self, load: NodeId, field: Field, role: Role) -> AddressShape {
        let was_folded = std::mem::replace(&mut self.labels[load].is_folded, true);
        assert!(!was_folded, "a load is made once");
        self.origin = self.graph.origin_of(load);
        self.address(self.graph.input(load, 2), field, role)
    }

    /// Adds an input that may be in memory.
    pub(super) fn reg_or_memory(&mut self, node: NodeId, role: Role) -> Shape {
        match (self.constant(node), self.foldable_load(node)) {
            (Some(constant), _) if self.graph.ty(node).is_float() => Shape::Pooled(constant),
            (_, Some(field)) if field.access.is_whole() => Shape::Memory(self.fold_load(node, field, role)),
            _ => {
                self.input_as(node, role, Constraint::RegOrSlot);
                Shape::Operand
            }
        }
    }

    pub(super) fn load(&mut self, field: Field) {
        if !self.labels[self.node].is_folded {
            let address = self.address(self.graph.input(self.node, 2), field, Role::Use);
            self.emit_defining(MachineOp::Load(field.access, address));
        }
    }

    pub(super) fn store(&mut self, field: Field) {
        let [_, _, address, value] = self.graph.operands(self.node);
        if !self.update_in_place(field, address, value) {
            let address = self.address(address, field, Role::Use);
            self.store_to(field.access.bytes, address, value);
        }
    }

    /// Ends a store whose address operands have been added.
    pub(super) fn store_to(&mut self, bytes: u8, address: AddressShape, mut value: NodeId) {
        // A store takes the low bits of a register of either class.
        let is_whole = u32::from(bytes) * 8 == self.graph.ty(value).bits();
        if self.graph.op(value) == Op::Unary(Unary::WRAP)
            || (is_whole && self.graph.unary(value, UnaryOp::Reinterpret).is_some())
        {
            value = self.graph.input(value, 0);
        }
        let fits = |bits: u64| if bytes == 8 { i32::try_from(bits as i64).ok() } else { Some(bits as i32) };
        let shape = self.graph.constant(value).and_then(fits).map_or(Shape::Operand, Shape::Immediate);
        if shape == Shape::Operand {
            self.input(value, Constraint::Reg);
        }
        self.emit(MachineOp::Store(bytes, address, shape));
    }

    pub(super) fn context(&mut self) {
        self.emit_defining(MachineOp::Lea(Type::I64, AddressShape::pinned(CONTEXT, 0)));
    }

    pub(super) fn unary(&mut self, unary: Unary, operand: NodeId) {
        // A load can extend what it reads, or read into either class, provided that it reads just what it did before.
        let converting = |field: Field| match unary.op {
            UnaryOp::SignExtend(bits) if field.access.bytes == bits / 8 => {
                Some(Access { ty: unary.to, sign: Sign::Signed, ..field.access })
            }
            UnaryOp::Reinterpret if field.access.is_whole() => Some(Access::whole(unary.to)),
            _ => None,
        };
        if let Some((field, access)) = self.foldable_load(operand).and_then(|field| Some((field, converting(field)?))) {
            let address = self.fold_load(operand, field, Role::Use);
            return self.emit_defining(MachineOp::Load(access, address));
        }
        let needs = operators::unary_needs(unary);
        self.input(operand, needs.left.into());
        if needs.temp {
            self.temp();
        }
        self.emit_defining(MachineOp::Unary(unary));
    }

    pub(super) fn binary(&mut self, op: BinaryOp, mut left: NodeId, mut right: NodeId) {
        let (ty, needs) = (self.graph.ty(self.node), operators::binary_needs(op));
        if self.fuse_binary(op, [left, right]) {
            return;
        }
        if op == BinaryOp::And && self.graph.constant(right) == Some(Type::I32.mask()) {
            return self.unary(Unary::WRAP, left);
        }
        if let Some(immediate) = self.immediate(right).filter(|_| operators::takes_immediate(op, ty)) {
            self.input(left, Constraint::Reg);
            return self.emit_defining(MachineOp::Binary(op, ty, Shape::Immediate(immediate)));
        }
        if op.is_commutative() && self.is_whole_foldable_load(left) && !self.is_whole_foldable_load(right) {
            (left, right) = (right, left);
        }
        self.input(left, needs.left.into());
        let role = if needs.right_outlives_result { Role::LateUse } else { Role::Use };
        let shape = if needs.right == Placement::RegOrMem {
            self.reg_or_memory(right, role)
        } else {
            self.input_as(right, role, needs.right.into());
            Shape::Operand
        };
        self.define(self.node, needs.result.map_or(Constraint::Reg, Constraint::Fixed));
        self.emit_clobbering(MachineOp::Binary(op, ty, shape), needs.clobbers);
    }
}
