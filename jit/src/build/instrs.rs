//! The nodes for each instruction. Checks are spelled out as nodes, so that they can be simplified.

use super::Builder;
use crate::abi::PAGE_SHIFT;
use crate::abi::context::Place;
use crate::bytecode::Instr;
use crate::graph::{Callee, Field, Graph, NodeId, Op, Slice};
use crate::operator::{BinaryOp, Builtin, Condition, Sign, Trap, Type, VectorWidth};

impl Builder<'_> {
    pub(super) fn instr(&mut self, instr: Instr) {
        let value = match instr {
            Instr::Const(ty, bits) => self.nodes.constant(ty, bits),
            Instr::VectorConst(number) => self.nodes.vector_constant(self.body.vectors[number as usize]),
            Instr::LocalGet(local) => self.values[local],
            Instr::LocalSet(local) => return self.values[local] = self.pop(),
            Instr::LocalTee(local) => return self.values[local] = self.top(),
            Instr::Drop => return self.stack.truncate(self.stack.len() - 1),
            Instr::Duplicate => self.top(),
            Instr::Select { site, .. } => {
                let [if_true, if_false, condition] = self.pop_many();
                self.nodes.select(condition, [if_true, if_false], self.unit.estimates.select_probability(site))
            }
            Instr::Unary(unary) => {
                let operand = self.pop();
                if unary.may_trap() {
                    self.effect(Op::Truncate(unary), Some(unary.to), &[self.control, operand])
                } else {
                    self.nodes.unary(unary, operand)
                }
            }
            Instr::Binary(op, ty) => {
                let [left, right] = self.pop_many();
                if op.may_trap() {
                    self.effect(Op::Divide(op), Some(ty), &[self.control, left, right])
                } else {
                    self.nodes.binary(op, left, right)
                }
            }
            Instr::Compare(condition, _) => {
                let [left, right] = self.pop_many();
                self.nodes.compare(condition, left, right)
            }
            Instr::Vector(op) => {
                let inputs = self.pop_inputs(op.params(VectorWidth::Bits128).len());
                self.nodes.vector(op, &inputs[1..])
            }
            Instr::Load(operand) => {
                let address = self.pop();
                let (field, address) = self.heap_field(operand, address);
                self.load(field, address)
            }
            Instr::Store(operand) => {
                let [address, value] = self.pop_many();
                let (field, address) = self.heap_field(operand, address);
                return self.store(field, address, value);
            }
            Instr::GlobalGet(global) => {
                let (field, address) = self.global_field(global);
                self.load(field, address)
            }
            Instr::GlobalSet(global) => {
                let (value, (field, address)) = (self.pop(), self.global_field(global));
                return self.store(field, address, value);
            }
            Instr::MemorySize(memory) => {
                let bytes = self.memory_size(self.module.memories[memory as usize]);
                self.nodes.binary_with(BinaryOp::Shr(Sign::Unsigned), bytes, PAGE_SHIFT.into())
            }
            Instr::RefFunc(function) => self.address_of(self.module.reference_to(function)),
            Instr::RefTag(tag) => self.address_of(self.module.tags[tag as usize].place),
            Instr::CheckNonNull(trap) => return self.check_non_null(self.top(), trap),
            Instr::TagOfException => self.pop_tag(),
            Instr::Pack(tag) => return self.pack(tag),
            Instr::Unpack { tag, exception } => return self.unpack(tag, self.values[exception]),
            Instr::Builtin(builtin @ (Builtin::TableGet | Builtin::TableSet | Builtin::TableSize)) => {
                return self.table_access(builtin);
            }
            Instr::Builtin(builtin) => {
                self.call_node(instr, Callee::Builtin(builtin), false);
                return;
            }
            Instr::Call(_) | Instr::CallIndirect { .. } | Instr::CallRef { .. } => {
                unreachable!("a call may end its block")
            }
        };
        self.stack.push(value);
    }

    pub(super) fn top(&self) -> NodeId {
        self.stack[self.stack.len() - 1]
    }

    /// Pops `N` values and returns them in the order that they were pushed.
    fn pop_many<const N: usize>(&mut self) -> [NodeId; N] {
        let mut values = std::array::from_fn(|_| self.pop());
        values.reverse();
        values
    }

    /// Extends the control chain, and returns the effect's value.
    pub(super) fn effect(&mut self, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> NodeId {
        let (control, value) = self.nodes.effect(op, ty, inputs);
        self.control = control;
        value
    }

    pub(super) fn trap_if(&mut self, condition: Condition, left: NodeId, right: NodeId, trap: Trap) {
        let failed = self.nodes.compare(condition, left, right);
        self.effect(Op::Check(trap), None, &[self.control, failed]);
    }

    pub(super) fn check_non_null(&mut self, reference: NodeId, trap: Trap) {
        let null = self.nodes.constant(Type::Ref, 0);
        self.trap_if(Condition::Eq, reference, null, trap);
    }

    fn state(&self, slice: Slice) -> NodeId {
        self.variables.state(slice).map_or(Graph::START, |state| self.values[state])
    }

    pub(super) fn load(&mut self, field: Field, address: NodeId) -> NodeId {
        self.effect(Op::Load(field), Some(field.access.ty), &[self.control, self.state(field.slice), address])
    }

    pub(super) fn store(&mut self, field: Field, address: NodeId, value: NodeId) {
        let state = self.variables.state(field.slice).expect("only what can change is stored to");
        self.values[state] = self.effect(Op::Store(field), None, &[self.control, self.values[state], address, value]);
    }

    /// Loads all of a `ty` from one of the runtime's structures.
    pub(super) fn read(&mut self, slice: Slice, ty: Type, address: NodeId, offset: i32) -> NodeId {
        self.load(Field::whole(slice, ty, offset), address)
    }

    /// The address and offset of what `place` holds or points to.
    pub(super) fn locate(&mut self, place: Place) -> (NodeId, i32) {
        let context = self.nodes.node(Op::Context, Type::I64, &[]);
        match place {
            Place::Inline(offset) => (context, offset),
            Place::Imported(offset) => (self.read(Slice::Fixed, Type::I64, context, offset), 0),
        }
    }

    /// The reference to a function or tag.
    pub(super) fn address_of(&mut self, place: Place) -> NodeId {
        let context = self.nodes.node(Op::Context, Type::Ref, &[]);
        match place {
            Place::Inline(offset) => self.nodes.binary_with(BinaryOp::Add, context, offset as u64),
            Place::Imported(offset) => self.read(Slice::Fixed, Type::Ref, context, offset),
        }
    }

    fn global_field(&mut self, index: u32) -> (Field, NodeId) {
        let global = self.module.globals[index as usize];
        let (address, offset) = self.locate(global.place);
        (Field::whole(self.variables.slice_of_global(self.module, index), global.ty, offset), address)
    }
}
