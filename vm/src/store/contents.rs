//! What a store holds, apart from anything that depends on the type of the host's data.

use std::any::Any;
use std::num::NonZeroUsize;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};

use skerry_jit::abi::context::{Extent, FuncRef, StoreHeader};

use crate::runtime::backtrace::Trail;
use crate::runtime::exceptions::ExceptionHeap;
use crate::runtime::instance::{InstanceData, function_reference};
use crate::runtime::memory::LinearMemory;
use crate::runtime::table::ReferenceTable;
use crate::runtime::words::{self, Words};
use crate::{Engine, Error, ExternType, Feature, FuncType, GlobalType, MemoryType, Result, TableType, TagType, x64};

/// Tells stores apart. None is ever used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreId(u64);

/// The address of a [`FuncRef`], which is valid for as long as the store that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FuncPointer(pub NonZeroUsize);

impl FuncPointer {
    pub fn pointer(self) -> NonNull<FuncRef> {
        NonNull::with_exposed_provenance(self.0)
    }
}

impl From<NonNull<FuncRef>> for FuncPointer {
    fn from(pointer: NonNull<FuncRef>) -> Self {
        FuncPointer(pointer.expose_provenance())
    }
}

/// Something in a store that can be imported.
#[derive(Clone, Copy)]
pub enum Item {
    Func(FuncPointer),
    Table(usize),
    Memory(usize),
    Global(usize),
    Tag(usize),
}

pub struct GlobalData {
    pub ty: GlobalType,
    pub cell: NonNull<u64>,
}

impl GlobalData {
    pub fn get(&self) -> u128 {
        // SAFETY: the cell lives as long as the store.
        unsafe { words::read(self.ty.content.machine_type(), self.cell.as_ptr()) }
    }

    /// `bits` must be a value of the global's type.
    pub fn set(&mut self, bits: u128) {
        // SAFETY: the cell lives as long as the store.
        unsafe { words::write(self.ty.content.machine_type(), self.cell.as_ptr(), bits) }
    }
}

pub struct TagData {
    pub ty: TagType,
    /// The word whose address stands for the tag. It holds the tag's position in the store.
    pub identity: NonNull<usize>,
}

/// Calls a host function by its index, for the instance given if there is one. The values become its results.
pub type CallHost = unsafe fn(*mut StoreCore, u32, Option<usize>, &mut [u128]) -> Result<()>;

pub struct StoreCore {
    pub header: StoreHeader,
    /// The headers of the calls into the guest that wait for that one.
    pub outer_headers: Vec<StoreHeader>,
    pub id: StoreId,
    pub engine: Engine,
    pub call_host: CallHost,
    pub instances: Vec<InstanceData>,
    pub memories: Vec<LinearMemory>,
    pub tables: Vec<ReferenceTable>,
    pub globals: Vec<GlobalData>,
    pub tags: Vec<TagData>,
    pub exceptions: ExceptionHeap,
    pub trail: Trail,
    pub host_function_types: Vec<FuncType>,
    /// What each `externref` stands for. A reference is its position plus one.
    pub host_values: Vec<Box<dyn Any + Send + Sync>>,
    /// The buffer behind [`StoreHeader::frame_image`].
    pub frame_image: Vec<u64>,
    allocations: Vec<Words>,
}

// SAFETY: its pointers lead only to memory that it owns, and to modules, which are shareable.
unsafe impl Send for StoreCore {}
// SAFETY: nothing is changed through a shared borrow; running code needs an exclusive one.
unsafe impl Sync for StoreCore {}

fn append<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

impl StoreCore {
    pub(super) fn new(engine: &Engine, call_host: CallHost) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            header: StoreHeader::default(),
            outer_headers: Vec::new(),
            id: StoreId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            engine: engine.clone(),
            call_host,
            instances: Vec::new(),
            memories: Vec::new(),
            tables: Vec::new(),
            globals: Vec::new(),
            tags: Vec::new(),
            exceptions: ExceptionHeap::default(),
            trail: Trail::default(),
            host_function_types: Vec::new(),
            host_values: Vec::new(),
            frame_image: Vec::new(),
            allocations: Vec::new(),
        }
    }

    /// Fails unless this store is the `owner` of a handle.
    pub fn check(&self, owner: StoreId) -> Result<()> {
        if owner == self.id { Ok(()) } else { Err(Error::msg("the handle belongs to another store")) }
    }

    pub fn guards_memories(&self) -> bool {
        self.engine.config().has(Feature::GuardPages)
    }

    /// Zeroed words that live as long as the store.
    pub fn allocate<T>(&mut self, words: usize) -> NonNull<T> {
        assert!(size_of::<T>() <= words * size_of::<u64>());
        self.allocations.push_mut(Words::zeroed(words)).start().cast()
    }

    fn allocate_one<T>(&mut self) -> NonNull<T> {
        self.allocate(size_of::<T>().div_ceil(size_of::<u64>()))
    }

    pub fn add_memory(&mut self, memory: LinearMemory) -> usize {
        append(&mut self.memories, memory)
    }

    pub fn add_table(&mut self, table: ReferenceTable) -> usize {
        append(&mut self.tables, table)
    }

    pub fn add_global(&mut self, ty: GlobalType, cell: NonNull<u64>) -> usize {
        append(&mut self.globals, GlobalData { ty, cell })
    }

    /// # Safety
    /// `identity` must stay valid, and be written by nothing else, for as long as the store lives.
    pub unsafe fn add_tag(&mut self, ty: TagType, identity: NonNull<usize>) -> usize {
        // SAFETY: the caller vouches for the word.
        unsafe { identity.write(self.tags.len()) };
        append(&mut self.tags, TagData { ty, identity })
    }

    pub(super) fn add_host_tag(&mut self, ty: TagType) -> usize {
        let identity = self.allocate_one();
        // SAFETY: the word is new, and the store keeps it.
        unsafe { self.add_tag(ty, identity) }
    }

    pub(super) fn add_host_memory(&mut self, ty: MemoryType) -> Result<usize> {
        // SAFETY: the extent is new, and the store keeps it.
        let memory = unsafe { LinearMemory::new(ty, self.guards_memories(), self.allocate_one::<Extent>()) }?;
        Ok(self.add_memory(memory))
    }

    pub(super) fn add_host_table(&mut self, ty: TableType, fill: u64) -> Result<usize> {
        // SAFETY: the extent is new, and the store keeps it.
        let table = unsafe { ReferenceTable::new(ty, fill, self.allocate_one::<Extent>()) }?;
        Ok(self.add_table(table))
    }

    pub(super) fn add_host_global(&mut self, ty: GlobalType, bits: u128) -> usize {
        let cell = self.allocate(ty.content.machine_type().words() as usize);
        let index = self.add_global(ty, cell);
        self.globals[index].set(bits);
        index
    }

    pub(super) fn add_host_reference(&mut self, ty: FuncType) -> FuncPointer {
        let index = self.host_function_types.len() as u32;
        let reference = self.allocate_one();
        // SAFETY: the allocation is new and large enough.
        unsafe { reference.write(function_reference(null_mut(), &x64::stubs().foreign_cell, index, ty.signature())) };
        self.host_function_types.push(ty);
        reference.into()
    }

    /// The type of a function of this store.
    pub fn function_type(&self, function: FuncPointer) -> &FuncType {
        // SAFETY: the store keeps its functions' references, and the contexts that they point to.
        let (index, context) =
            unsafe { (function.pointer().as_ref().index, function.pointer().as_ref().context.as_ref()) };
        match context {
            Some(context) => self.instances[context.instance].module.0.declarations.function_type(index),
            None => &self.host_function_types[index as usize],
        }
    }

    pub(super) fn type_of(&self, item: Item) -> ExternType {
        match item {
            Item::Func(function) => ExternType::Func(self.function_type(function).clone()),
            Item::Table(index) => ExternType::Table(self.tables[index].current_type()),
            Item::Memory(index) => ExternType::Memory(self.memories[index].current_type()),
            Item::Tag(index) => ExternType::Tag(self.tags[index].ty.clone()),
            Item::Global(index) => ExternType::Global(self.globals[index].ty.clone()),
        }
    }
}
