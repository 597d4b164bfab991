//! The nodes for each instruction. Checks and table lookups are spelled out as nodes, so that they can be simplified.

use super::Builder;
use crate::abi::context::{Extent, FuncRef, Place};
use crate::abi::convention::Convention;
use crate::abi::{PAGE_SHIFT, WORD};
use crate::bytecode::{BoundsChecks, Instr};
use crate::graph::{Callee, Field, Graph, NodeId, Op, Slice};
use crate::operator::{Access, BinaryOp, Builtin, Condition, Sign, Trap, Type, Unary};

impl Builder<'_> {
    pub(super) fn instr(&mut self, instr: Instr) {
        let value = match instr {
            Instr::Const(ty, bits) => self.nodes.constant(ty, bits),
            Instr::LocalGet(local) => self.values[local],
            Instr::LocalSet(local) => return self.values[local] = self.pop(),
            Instr::LocalTee(local) => return self.values[local] = self.top(),
            Instr::Drop => return self.stack.truncate(self.stack.len() - 1),
            Instr::Duplicate => self.top(),
            Instr::Select(ty) => {
                let [if_true, if_false, condition] = self.pop_many();
                self.nodes.node(Op::Select, ty, &[condition, if_true, if_false])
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
            Instr::Load(access, offset) => {
                let address = self.pop();
                let (field, address) = self.heap_field(access, address, offset);
                self.load(field, address)
            }
            Instr::Store(access, offset) => {
                let [address, value] = self.pop_many();
                let (field, address) = self.heap_field(access, address, offset);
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
            Instr::MemorySize => {
                let bytes = self.extent(self.module.memory(), Type::I64, Extent::LENGTH);
                let pages = self.nodes.binary_with(BinaryOp::Shr(Sign::Unsigned), bytes, PAGE_SHIFT.into());
                self.nodes.unary(Unary::WRAP, pages)
            }
            Instr::RefFunc(function) => self.function_reference(function),
            Instr::RefAsNonNull => return self.check_non_null(self.top(), Trap::NullReference),
            Instr::Builtin(builtin @ (Builtin::TableGet | Builtin::TableSet | Builtin::TableSize)) => {
                return self.table_access(builtin);
            }
            Instr::Call(_) | Instr::CallIndirect { .. } | Instr::CallRef { .. } | Instr::Builtin(_) => {
                return self.call(instr);
            }
        };
        self.stack.push(value);
    }

    fn top(&self) -> NodeId {
        self.stack[self.stack.len() - 1]
    }

    /// Pops `N` values and returns them in the order that they were pushed.
    fn pop_many<const N: usize>(&mut self) -> [NodeId; N] {
        let mut values = std::array::from_fn(|_| self.pop());
        values.reverse();
        values
    }

    /// Extends the control chain, and returns the effect's value.
    fn effect(&mut self, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> NodeId {
        let (control, value) = self.nodes.effect(op, ty, inputs);
        self.control = control;
        value
    }

    fn trap_if(&mut self, condition: Condition, left: NodeId, right: NodeId, trap: Trap) {
        let failed = self.nodes.compare(condition, left, right);
        self.effect(Op::Check(trap), None, &[self.control, failed]);
    }

    fn check_non_null(&mut self, reference: NodeId, trap: Trap) {
        let null = self.nodes.constant(Type::Ref, 0);
        self.trap_if(Condition::Eq, reference, null, trap);
    }

    fn state(&self, slice: Slice) -> NodeId {
        self.variables.state(slice).map_or(Graph::START, |state| self.values[state])
    }

    fn load(&mut self, field: Field, address: NodeId) -> NodeId {
        self.effect(Op::Load(field), Some(field.access.ty), &[self.control, self.state(field.slice), address])
    }

    fn store(&mut self, field: Field, address: NodeId, value: NodeId) {
        let state = self.variables.state(field.slice).expect("only what can change is stored to");
        self.values[state] = self.effect(Op::Store(field), None, &[self.control, self.values[state], address, value]);
    }

    /// Loads all of a `ty` from one of the runtime's structures.
    pub(super) fn read(&mut self, slice: Slice, ty: Type, address: NodeId, offset: i32) -> NodeId {
        self.load(Field { slice, access: Access::whole(ty), offset }, address)
    }

    /// The address and offset of what `place` holds or points to.
    fn locate(&mut self, place: Place) -> (NodeId, i32) {
        let context = self.nodes.node(Op::Context, Type::I64, &[]);
        match place {
            Place::Inline(offset) => (context, offset),
            Place::Imported(offset) => (self.read(Slice::Fixed, Type::I64, context, offset), 0),
        }
    }

    fn extent(&mut self, place: Place, ty: Type, field: i32) -> NodeId {
        let (address, offset) = self.locate(place);
        self.read(Slice::Extents, ty, address, offset + field)
    }

    fn global_field(&mut self, index: u32) -> (Field, NodeId) {
        let global = self.module.globals[index as usize];
        let (address, offset) = self.locate(global.place);
        (
            Field {
                slice: self.variables.slice_of_global(self.module, index),
                access: Access::whole(global.ty),
                offset,
            },
            address,
        )
    }

    /// An address plus an offset does not wrap, so wherever the two are added here it is in 64 bits.
    fn heap_field(&mut self, access: Access, address: NodeId, offset: u32) -> (Field, NodeId) {
        let plus = |builder: &mut Self, addend: u64| {
            let wide = builder.nodes.unary(Unary::ZERO_EXTEND, address);
            builder.nodes.binary_with(BinaryOp::Add, wide, addend)
        };
        if self.module.bounds_checks == BoundsChecks::Explicit {
            let end = plus(self, u64::from(offset) + u64::from(access.bytes));
            let size = self.extent(self.module.memory(), Type::I64, Extent::LENGTH);
            self.trap_if(Condition::Gt(Sign::Unsigned), end, size, Trap::MemoryOutOfBounds);
        }
        let (address, offset) =
            i32::try_from(offset).map_or_else(|_| (plus(self, offset.into()), 0), |offset| (address, offset));
        (Field { slice: Slice::Heap, access, offset }, address)
    }

    fn function_reference(&mut self, function: u32) -> NodeId {
        let context = self.nodes.node(Op::Context, Type::Ref, &[]);
        match self.module.reference_to(function) {
            Place::Inline(offset) => self.nodes.binary_with(BinaryOp::Add, context, offset as u64),
            Place::Imported(offset) => self.read(Slice::Fixed, Type::Ref, context, offset),
        }
    }

    /// No table has 2^32 elements, so the low half of its length is all of it.
    fn table_length(&mut self, table: u32) -> NodeId {
        let table = self.module.tables[table as usize];
        match table.fixed_length {
            Some(length) => self.nodes.constant(Type::I32, length.into()),
            None => self.extent(table.place, Type::I32, Extent::LENGTH),
        }
    }

    /// Checks `index` and returns where its element is.
    fn table_element(&mut self, table: u32, index: NodeId, out_of_bounds: Trap) -> (Field, NodeId) {
        let length = self.table_length(table);
        self.trap_if(Condition::Ge(Sign::Unsigned), index, length, out_of_bounds);
        let base = self.extent(self.module.tables[table as usize].place, Type::I64, Extent::BASE);
        let index = self.nodes.unary(Unary::ZERO_EXTEND, index);
        let offset = self.nodes.binary_with(BinaryOp::Mul, index, WORD as u64);
        let field = Field { slice: Slice::Elements, access: Access::whole(Type::Ref), offset: 0 };
        (field, self.nodes.binary(BinaryOp::Add, base, offset))
    }

    fn table_access(&mut self, builtin: Builtin) {
        let table = self.pop();
        let table = self.nodes.graph.constant(table).expect("the decoder pushes the table's index") as u32;
        let value = if builtin == Builtin::TableSize {
            self.table_length(table)
        } else {
            let stored = (builtin == Builtin::TableSet).then(|| self.pop());
            let index = self.pop();
            let (field, address) = self.table_element(table, index, Trap::TableOutOfBounds);
            match stored {
                Some(value) => return self.store(field, address, value),
                None => self.load(field, address),
            }
        };
        self.stack.push(value);
    }

    /// Replaces the index on top of the stack with the function that it selects.
    fn look_up_callee(&mut self, table: u32, ty: u32) {
        let index = self.pop();
        let (field, address) = self.table_element(table, index, Trap::UndefinedElement);
        let reference = self.load(field, address);
        self.check_non_null(reference, Trap::UninitializedElement);
        let found = self.read(Slice::Fixed, Type::I32, reference, FuncRef::TYPE_ID);
        let expected = self.nodes.constant(Type::I32, self.module.types[ty as usize].id.into());
        self.trap_if(Condition::Ne, found, expected, Trap::IndirectCallTypeMismatch);
        self.stack.push(reference);
    }

    fn call(&mut self, instr: Instr) {
        let callee = match instr {
            Instr::Builtin(builtin) => Callee::Builtin(builtin),
            Instr::Call(function) if !self.module.is_imported(function) => Callee::Direct(function),
            Instr::Call(function) => {
                let reference = self.function_reference(function);
                self.stack.push(reference);
                Callee::Reference(self.module.functions[function as usize].ty)
            }
            Instr::CallIndirect { ty, table, .. } => {
                self.look_up_callee(table, ty);
                Callee::Reference(ty)
            }
            Instr::CallRef { ty, .. } => {
                self.check_non_null(self.top(), Trap::NullFunctionReference);
                Callee::Reference(ty)
            }
            _ => unreachable!("{instr:?} is not a call"),
        };
        let Convention { params, results } = callee.convention(self.module);
        let inputs = self.pop_inputs(params.len() + usize::from(matches!(callee, Callee::Reference(_))));
        let call = self.effect(Op::Call(callee), None, &inputs);
        self.variables.clobbered_by(instr).for_each(|state| self.values[state] = call);
        for (index, &ty) in (0..).zip(results) {
            self.stack.push(self.nodes.add(Op::Projection(index), Some(ty), &[call]));
        }
    }
}
