//! Instructions that follow the calling convention: entry, calls, returns and side exits.

use smallvec::SmallVec;

use super::Selector;
use crate::Entry;
use crate::abi::convention::{Convention, Passing};
use crate::abi::registers::{ALLOCATABLE, CALLEE, CALLER_SAVED, EXCEPTION, FRAME, STACK};
use crate::abi::{WORD, frame};
use crate::graph::{Callee, ExitId, NodeId, OnThrow, Op};
use crate::machine::{AddressShape, Constraint, MachineOp, Role};
use crate::operator::{Access, Type};
use crate::x64::Reg;

fn incoming(word: u32) -> AddressShape {
    AddressShape::pinned(FRAME, frame::incoming(word))
}

fn outgoing(word: u32) -> AddressShape {
    AddressShape::pinned(STACK, WORD * word as i32)
}

impl<'a> Selector<'a> {
    fn own_convention(&self) -> Convention<'a> {
        self.module.signature_of(self.request.function).convention()
    }

    /// Stores the `values` that travel on the stack, then adds the others as operands.
    fn send(
        &mut self,
        values: &[NodeId],
        places: impl Iterator<Item = (Type, Passing)>,
        area: fn(u32) -> AddressShape,
    ) {
        let mut in_registers = SmallVec::<_, 8>::new();
        for (&value, (ty, passing)) in values.iter().zip(places) {
            match passing {
                Passing::Reg(reg) => in_registers.push((value, reg)),
                Passing::Stack(word) => self.store_to(Access::whole(ty).bytes, area(word), value),
            }
        }
        in_registers.into_iter().for_each(|(value, reg)| self.input(value, Constraint::Fixed(reg)));
    }

    /// Ends the instruction `op`, which delivers the current node's projections, and loads those on the stack.
    fn receive(&mut self, op: MachineOp, places: impl Iterator<Item = (Type, Passing)>, area: fn(u32) -> AddressShape) {
        let places: SmallVec<(Type, Passing), 8> = places.collect();
        let mut on_stack = Vec::new();
        for projection in self.graph.uses(self.node).map(|used| used.user) {
            let (Op::Projection(index), Some(value)) = (self.graph.op(projection), self.values[projection]) else {
                continue;
            };
            match places[index as usize] {
                (_, Passing::Reg(reg)) => self.operand(value, Role::Def, Constraint::Fixed(reg)),
                (ty, Passing::Stack(word)) => on_stack.push((projection, ty, word)),
            }
        }
        // An exception skips the epilogues that would have restored the other registers.
        self.emit_clobbering(
            op,
            if matches!(op, MachineOp::Call(_, OnThrow::Catch)) { ALLOCATABLE } else { CALLER_SAVED },
        );
        for (projection, ty, word) in on_stack {
            self.define(projection, Constraint::Reg);
            self.emit(MachineOp::Load(Access::whole(ty), area(word)));
        }
    }

    /// Adds the callee-saved registers' original values as operands.
    fn preserved_operands(&mut self, role: Role, constraint: fn(Reg) -> Constraint) {
        for position in 0..self.preserved.len() {
            let (value, reg) = self.preserved[position];
            self.operand(value, role, constraint(reg));
        }
    }

    pub(super) fn entry(&mut self) {
        let convention = match self.request.entry {
            Entry::Call => self.own_convention(),
            Entry::Loop(_) => Convention { params: &[Type::I64], results: &[] },
        };
        self.preserved_operands(Role::Def, Constraint::Fixed);
        self.receive(MachineOp::Entry, convention.params(), incoming);
    }

    pub(super) fn leave(&mut self) {
        self.send(&self.graph.inputs(self.node)[1..], self.own_convention().results(), incoming);
        self.preserved_operands(Role::Use, Constraint::Fixed);
        self.emit(MachineOp::Return);
    }

    /// Sends the current node's arguments, and after them any reference that it calls.
    fn send_arguments(&mut self, convention: Convention<'_>, area: fn(u32) -> AddressShape) {
        let inputs = &self.graph.inputs(self.node)[1..];
        self.code.transfer_words = self.code.transfer_words.max(convention.transfer_words());
        self.send(inputs, convention.params(), area);
        if let Some(&reference) = inputs.get(convention.params.len()) {
            self.input(reference, Constraint::Fixed(CALLEE));
        }
    }

    pub(super) fn call(&mut self, callee: Callee, on_throw: OnThrow) {
        let convention = callee.convention(self.module);
        self.send_arguments(convention, outgoing);
        let results = convention.results().chain([(Type::Ref, Passing::Reg(EXCEPTION))]);
        self.receive(MachineOp::Call(callee, on_throw), results, outgoing);
    }

    /// The function's own arguments were all read at its entry, so as many new ones can go straight in their place.
    pub(super) fn tail_call(&mut self, callee: Callee) {
        let convention = callee.convention(self.module);
        let fits = convention.popped_words() == self.own_convention().popped_words();
        self.send_arguments(convention, if fits { incoming } else { outgoing });
        self.preserved_operands(Role::Use, Constraint::Fixed);
        self.emit(MachineOp::TailCall(callee));
    }

    pub(super) fn side_exit(&mut self, exit: ExitId) {
        self.graph.inputs(self.node)[1..].iter().for_each(|&value| self.input(value, Constraint::Anywhere));
        self.preserved_operands(Role::Use, |_| Constraint::Anywhere);
        self.emit(MachineOp::SideExit(exit));
    }
}
