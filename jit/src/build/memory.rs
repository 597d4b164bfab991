//! The addresses of accesses to memories and tables, and the checks that they need.

use super::Builder;
use crate::abi::context::{Extent, Place};
use crate::abi::{MAX_MEMORY64_SIZE, WORD};
use crate::bytecode::{BoundsChecks, MemoryInfo, MemoryOperand};
use crate::graph::{Facts, Field, NodeId, Slice};
use crate::operator::{BinaryOp, Builtin, Condition, Sign, Trap, Type, Unary};

impl Builder<'_> {
    fn extent(&mut self, slice: Slice, place: Place, ty: Type, field: i32) -> NodeId {
        let (address, offset) = self.locate(place);
        self.read(slice, ty, address, offset + field)
    }

    /// `index + addend` in 64 bits.
    fn wide_sum(&mut self, index: NodeId, addend: u64) -> NodeId {
        let is_narrow = self.nodes.graph.ty(index) == Type::I32;
        let wide = if is_narrow { self.nodes.unary(Unary::ZERO_EXTEND, index) } else { index };
        self.nodes.binary_with(BinaryOp::Add, wide, addend)
    }

    pub(super) fn memory_size(&mut self, memory: MemoryInfo) -> NodeId {
        let size = self.extent(Slice::Extents, memory.place, Type::I64, Extent::LENGTH);
        let most = if memory.index == Type::I32 { 1 << u32::BITS } else { MAX_MEMORY64_SIZE };
        self.nodes.assume(size, Facts::range(Type::I64, memory.least_size.into(), most.into()));
        size
    }

    /// The limit is a constant, so one check serves every offset from an index, and no call or `memory.grow` spoils it.
    fn check_against_largest_memory(&mut self, index: NodeId) {
        let limit = self.nodes.constant(Type::I64, MAX_MEMORY64_SIZE);
        self.trap_if(Condition::Ge(Sign::Unsigned), index, limit, Trap::MemoryOutOfBounds);
    }

    /// An index plus an offset does not wrap. Nor can their sum in 64 bits, once a 64-bit index has been checked.
    pub(super) fn heap_field(&mut self, operand: MemoryOperand, index: NodeId) -> (Field, NodeId) {
        let MemoryOperand { access, memory: number, offset } = operand;
        let (memory, is_guarded) =
            (self.module.memories[usize::from(number)], self.module.bounds_checks == BoundsChecks::GuardPages);
        if memory.index == Type::I64 {
            self.check_against_largest_memory(index);
        }
        if !is_guarded {
            let (end, size) = (self.wide_sum(index, offset + u64::from(access.bytes)), self.memory_size(memory));
            self.trap_if(Condition::Gt(Sign::Unsigned), end, size, Trap::MemoryOutOfBounds);
        } else if offset > u32::MAX.into() {
            let start = self.wide_sum(index, offset);
            self.check_against_largest_memory(start);
        }
        let (mut address, offset) =
            i32::try_from(offset).map_or_else(|_| (self.wide_sum(index, offset), 0), |offset| (index, offset));
        if number != 0 {
            // Only a memory without guard pages moves when it grows.
            let slice = if is_guarded { Slice::Fixed } else { Slice::Extents };
            let (base, index) = (self.extent(slice, memory.place, Type::I64, Extent::BASE), self.wide_sum(address, 0));
            address = self.nodes.binary(BinaryOp::Add, base, index);
        }
        (Field { slice: Slice::Heap, access, offset, is_relative: number == 0 }, address)
    }

    /// No table has 2^32 elements, so the low half of its length is all of it.
    fn table_length(&mut self, table: u32) -> NodeId {
        let table = self.module.tables[table as usize];
        match table.fixed_length {
            Some(length) => self.nodes.constant(table.index, length),
            None => self.extent(Slice::Extents, table.place, table.index, Extent::LENGTH),
        }
    }

    /// Checks `index` and returns where its element is.
    pub(super) fn table_element(&mut self, table: u32, index: NodeId, out_of_bounds: Trap) -> (Field, NodeId) {
        let length = self.table_length(table);
        self.trap_if(Condition::Ge(Sign::Unsigned), index, length, out_of_bounds);
        let base = self.extent(Slice::Extents, self.module.tables[table as usize].place, Type::I64, Extent::BASE);
        let index = self.wide_sum(index, 0);
        let offset = self.nodes.binary_with(BinaryOp::Mul, index, WORD as u64);
        (Field::whole(Slice::Elements, Type::Ref, 0), self.nodes.binary(BinaryOp::Add, base, offset))
    }

    pub(super) fn table_access(&mut self, builtin: Builtin) {
        let table = self.pop();
        let table = self.nodes.graph.constant(table).expect("the decoder pushes the table's index") as u32;
        let value = if builtin == Builtin::TableSize {
            let length = self.table_length(table);
            self.wide_sum(length, 0)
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
