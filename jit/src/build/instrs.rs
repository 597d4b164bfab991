//! The nodes for each instruction. Checks and table lookups are spelled out as nodes, so that they can be simplified.

use super::Builder;
use crate::abi::context::{Extent, Place};
use crate::abi::{PAGE_SHIFT, WORD};
use crate::bytecode::{BoundsChecks, Instr};
use crate::graph::{Facts, Field, Graph, NodeId, Op, Slice};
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
                let bytes = self.memory_size();
                let pages = self.nodes.binary_with(BinaryOp::Shr(Sign::Unsigned), bytes, PAGE_SHIFT.into());
                self.nodes.unary(Unary::WRAP, pages)
            }
            Instr::RefFunc(function) => self.function_reference(function),
            Instr::RefAsNonNull => return self.check_non_null(self.top(), Trap::NullReference),
            Instr::Builtin(builtin @ (Builtin::TableGet | Builtin::TableSet | Builtin::TableSize)) => {
                return self.table_access(builtin);
            }
            Instr::Builtin(_) | Instr::Call(_) | Instr::CallIndirect { .. } | Instr::CallRef { .. } => {
                return self.call_as_written(instr);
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

    fn memory_size(&mut self) -> NodeId {
        let size = self.extent(self.module.memory(), Type::I64, Extent::LENGTH);
        self.nodes.assume(size, Facts::range(Type::I64, self.module.least_memory_size.into(), 1 << Type::I32.bits()));
        size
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
            let size = self.memory_size();
            self.trap_if(Condition::Gt(Sign::Unsigned), end, size, Trap::MemoryOutOfBounds);
        }
        let (address, offset) =
            i32::try_from(offset).map_or_else(|_| (plus(self, offset.into()), 0), |offset| (address, offset));
        (Field { slice: Slice::Heap, access, offset }, address)
    }

    pub(super) fn function_reference(&mut self, function: u32) -> NodeId {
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
    pub(super) fn table_element(&mut self, table: u32, index: NodeId, out_of_bounds: Trap) -> (Field, NodeId) {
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
}
