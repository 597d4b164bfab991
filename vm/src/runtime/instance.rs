//! The state of one instance, and how a module becomes one.

use std::ptr::{NonNull, null_mut};

use skerry_jit::abi::context::{Context, Extent, FuncRef, FunctionCell, Place};
use skerry_jit::bytecode::Signature;
use smallvec::SmallVec;

use super::memory::{LinearMemory, checked_copy};
use super::table::{MAX_ELEMENTS, ReferenceTable};
use super::words;
use crate::module::{ConstExpr, ConstOp, ElementItems, SegmentMode};
use crate::store::{Item, StoreCore};
use crate::{Error, Module, Result, TableType, Trap, x64};

pub struct InstanceData {
    pub module: Module,
    /// It lives as long as the store.
    context: NonNull<Context>,
    /// The store's index of each of the module's tables, memories, globals and tags.
    pub tables: Vec<usize>,
    pub memories: Vec<usize>,
    pub globals: Vec<usize>,
    pub tags: Vec<usize>,
    /// Empty once dropped.
    pub elements: Vec<Vec<u64>>,
    pub dropped_data: Vec<bool>,
}

/// A reference to a function. `context` is null for a host function.
pub fn function_reference(context: *mut Context, cell: &FunctionCell, index: u32, signature: &Signature) -> FuncRef {
    let convention = signature.convention();
    let (popped_words, transfer_words) = (convention.popped_words(), convention.transfer_words());
    FuncRef { context, cell, type_id: signature.id, index, popped_words, transfer_words }
}

/// Adds an instance of `module` to `store`, short of running its start function, and returns its index.
///
/// If a segment does not fit, the instance stays in the store: tables may already refer to its functions.
///
/// # Safety
/// `imports` must be items of `store` that satisfy the module's imports.
pub unsafe fn instantiate(store: &mut StoreCore, module: &Module, imports: &[Item]) -> Result<usize> {
    let index = store.instances.len();
    let mut instance = InstanceData {
        module: module.clone(),
        context: store.allocate(module.0.context_words),
        tables: Vec::new(),
        memories: Vec::new(),
        globals: Vec::new(),
        tags: Vec::new(),
        elements: Vec::new(),
        dropped_data: vec![false; module.0.declarations.data.len()],
    };
    instance.link_imports(store, imports);
    instance.define_functions();
    instance.define_storage(store)?;
    instance.write_header(store, index);
    instance.elements = module.0.declarations.elements.iter().map(|(_, items)| instance.references(items)).collect();
    store.instances.push(instance);
    copy_active_segments(store, index)?;
    Ok(index)
}

fn copy_active_segments(store: &mut StoreCore, index: usize) -> Result<(), Trap> {
    let instance = &mut store.instances[index];
    let module = instance.module.clone();
    for (segment, (mode, _)) in module.0.declarations.elements.iter().enumerate() {
        if let SegmentMode::Active { target, offset } = mode {
            let (table, items) =
                (store.tables[instance.tables[*target as usize]].elements_mut(), &instance.elements[segment]);
            checked_copy(table, instance.evaluate(offset) as u64, items, 0, items.len() as u64)
                .ok_or(Trap::TableOutOfBounds)?;
        }
        if !matches!(mode, SegmentMode::Passive) {
            instance.elements[segment] = Vec::new();
        }
    }
    for segment in &module.0.declarations.data {
        if let SegmentMode::Active { target, offset } = &segment.mode {
            let memory = store.memories[instance.memories[*target as usize]].bytes_mut();
            let bytes = &module.0.bytes()[segment.range.clone()];
            checked_copy(memory, instance.evaluate(offset) as u64, bytes, 0, bytes.len() as u64)
                .ok_or(Trap::MemoryOutOfBounds)?;
        }
    }
    Ok(())
}

impl InstanceData {
    /// The reference to one of the module's functions that has one.
    pub fn function(&self, function: u32) -> NonNull<FuncRef> {
        self.locate(self.module.0.info.reference_to(function))
    }

    /// What `memory.init` can still read of a segment.
    pub fn data_segment(&self, segment: usize) -> &[u8] {
        if self.dropped_data[segment] { &[] } else { &self.module.0.declarations.data[segment].passive_bytes }
    }

    /// The words of `place` in the context.
    fn slot<T>(&self, place: Place) -> NonNull<T> {
        // SAFETY: the module's layout keeps its places within the context.
        unsafe { self.context.byte_add(place.offset() as usize).cast() }
    }

    /// The thing that `place` holds or points to.
    fn locate<T>(&self, place: Place) -> NonNull<T> {
        match place {
            Place::Inline(_) => self.slot(place),
            // SAFETY: imports are linked before anything is located.
            Place::Imported(_) => unsafe { self.slot(place).read() },
        }
    }

    fn link_imports(&mut self, store: &StoreCore, imports: &[Item]) {
        let (info, mut functions) = (&self.module.0.info, 0);
        for &import in imports {
            let (place, target) = match import {
                Item::Func(reference) => {
                    functions += 1;
                    (info.reference_to(functions - 1), reference.pointer().cast::<()>())
                }
                Item::Table(table) => {
                    self.tables.push(table);
                    (info.tables[self.tables.len() - 1].place, store.tables[table].extent().cast())
                }
                Item::Memory(memory) => {
                    self.memories.push(memory);
                    (info.memories[self.memories.len() - 1].place, store.memories[memory].extent().cast())
                }
                Item::Tag(tag) => {
                    self.tags.push(tag);
                    (info.tags[self.tags.len() - 1].place, store.tags[tag].identity.cast())
                }
                Item::Global(global) => {
                    self.globals.push(global);
                    (info.globals[self.globals.len() - 1].place, store.globals[global].cell.cast())
                }
            };
            // SAFETY: an import's place has room for a pointer.
            unsafe { self.slot(place).write(target) };
        }
    }

    fn define_functions(&self) {
        let module = &self.module.0;
        for &index in module.declarations.referenced.iter().filter(|&&index| !module.info.is_imported(index)) {
            let (cell, signature) = (module.functions.cell(index), module.info.signature_of(index));
            // SAFETY: the place was laid out for a reference.
            unsafe { self.function(index).write(function_reference(self.context.as_ptr(), cell, index, signature)) };
        }
    }

    fn define_storage(&mut self, store: &mut StoreCore) -> Result<()> {
        let (declarations, info) = (&self.module.0.declarations, &self.module.0.info);
        let defined_tables = &declarations.tables[declarations.imported.tables..];
        let elements = defined_tables.iter().map(TableType::minimum).fold(0, u64::saturating_add);
        if elements > MAX_ELEMENTS {
            return Err(Error::msg(format!(
                "tables of {elements} elements in all are over the limit of {MAX_ELEMENTS}"
            )));
        }
        for (index, value) in (declarations.imported.globals..).zip(&declarations.global_values) {
            let cell = self.slot::<u64>(info.globals[index].place);
            // SAFETY: the place was laid out for a global's value.
            unsafe { words::write(info.globals[index].ty, cell.as_ptr(), self.evaluate(value)) };
            self.globals.push(store.add_global(declarations.globals[index].clone(), cell));
        }
        for (index, fill) in (declarations.imported.tables..).zip(&declarations.table_fills) {
            let (ty, fill) =
                (declarations.tables[index].clone(), fill.as_ref().map_or(0, |fill| self.evaluate(fill) as u64));
            // SAFETY: the place was laid out for this table's extent, and the store keeps the context.
            self.tables
                .push(store.add_table(unsafe { ReferenceTable::new(ty, fill, self.slot(info.tables[index].place)) }?));
        }
        for (&ty, memory) in declarations.memories.iter().zip(&info.memories).skip(declarations.imported.memories) {
            // SAFETY: likewise.
            let memory = unsafe { LinearMemory::new(ty, store.guards_memories(), self.slot(memory.place)) }?;
            self.memories.push(store.add_memory(memory));
        }
        for (index, tag) in info.tags.iter().enumerate().skip(declarations.imported.tags) {
            // SAFETY: likewise.
            self.tags.push(unsafe { store.add_tag(declarations.tag_type(index), self.slot(tag.place)) });
        }
        Ok(())
    }

    fn write_header(&self, store: &mut StoreCore, index: usize) {
        const NO_MEMORY: &Extent = &Extent { base: null_mut(), length: 0 };
        let stubs = x64::stubs();
        let heap =
            self.module.0.info.memories.first().map_or(NonNull::from(NO_MEMORY), |memory| self.locate(memory.place));
        let header = Context {
            store: &raw mut store.header,
            heap: heap.as_ptr(),
            foreign_cell: &stubs.foreign_cell,
            call_builtin: stubs.call_builtin,
            side_exit: stubs.side_exit,
            poll_at_entry: stubs.poll_at_entry,
            poll_at_loop: stubs.poll_at_loop,
            instance: index,
        };
        // SAFETY: every layout starts with room for this.
        unsafe { self.context.write(header) };
    }

    fn references(&self, items: &ElementItems) -> Vec<u64> {
        match items {
            ElementItems::Functions(functions) => functions.iter().map(|&index| self.reference_bits(index)).collect(),
            ElementItems::Expressions(items) => items.iter().map(|item| self.evaluate(item) as u64).collect(),
        }
    }

    fn reference_bits(&self, function: u32) -> u64 {
        self.function(function).expose_provenance().get() as u64
    }

    fn evaluate(&self, expression: &ConstExpr) -> u128 {
        let mut stack: SmallVec<u128, 4> = SmallVec::new();
        for &op in expression {
            let value = match op {
                ConstOp::Bits(bits) => bits.into(),
                ConstOp::Vector([low, high]) => u128::from(high) << u64::BITS | u128::from(low),
                ConstOp::Func(function) => self.reference_bits(function).into(),
                ConstOp::Global(global) => {
                    let global = self.module.0.info.globals[global as usize];
                    // SAFETY: validation admits only globals that are already set.
                    unsafe { words::read(global.ty, self.locate(global.place).as_ptr()) }
                }
                ConstOp::Binary(op, ty) => {
                    let (right, left) = stack.pop().zip(stack.pop()).expect("the expression has been validated");
                    op.evaluate(ty, left as u64, right as u64).expect("constant operators cannot trap").into()
                }
            };
            stack.push(value);
        }
        stack[0]
    }
}
