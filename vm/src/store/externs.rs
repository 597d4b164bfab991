//! Handles to memories, tables and globals.

use super::{AsContext, AsContextMut, Item, StoreId, owning, owning_mut};
use crate::runtime::table::ReferenceTable;
use crate::{Error, Func, GlobalType, MemoryType, Mutability, Result, TableType, Tag, Trap, Val, ValType};

/// Anything that can be imported or exported.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Extern {
    /// A function.
    Func(Func),
    /// A table.
    Table(Table),
    /// A memory.
    Memory(Memory),
    /// A global.
    Global(Global),
    /// A tag.
    Tag(Tag),
}

macro_rules! extern_kinds {
    ($($kind:ident $into:ident),*) => {$(
        impl From<$kind> for Extern {
            fn from(handle: $kind) -> Extern {
                Extern::$kind(handle)
            }
        }

        impl Extern {
            #[doc = concat!("The [`", stringify!($kind), "`], if this is one.")]
            pub fn $into(self) -> Option<$kind> {
                if let Extern::$kind(handle) = self { Some(handle) } else { None }
            }
        }
    )*};
}

extern_kinds!(Func into_func, Table into_table, Memory into_memory, Global into_global, Tag into_tag);

impl Extern {
    pub(super) fn from_item(store: StoreId, item: Item) -> Extern {
        match item {
            Item::Func(reference) => Func { store, reference }.into(),
            Item::Table(index) => Table { store, index }.into(),
            Item::Memory(index) => Memory { store, index }.into(),
            Item::Global(index) => Global { store, index }.into(),
            Item::Tag(index) => Tag { store, index }.into(),
        }
    }

    pub(super) fn to_item(self) -> (StoreId, Item) {
        match self {
            Extern::Func(Func { store, reference }) => (store, Item::Func(reference)),
            Extern::Table(Table { store, index }) => (store, Item::Table(index)),
            Extern::Memory(Memory { store, index }) => (store, Item::Memory(index)),
            Extern::Global(Global { store, index }) => (store, Item::Global(index)),
            Extern::Tag(Tag { store, index }) => (store, Item::Tag(index)),
        }
    }
}

/// A linear memory in a store.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    store: StoreId,
    index: usize,
}

impl Memory {
    /// Makes a zeroed memory.
    pub fn new(mut store: impl AsContextMut, ty: MemoryType) -> Result<Memory> {
        let store = &mut store.as_context_mut().0.core;
        Ok(Memory { store: store.id, index: store.add_host_memory(ty)? })
    }

    /// Its bytes.
    pub fn data<'a>(&self, store: &'a impl AsContext) -> Result<&'a [u8]> {
        Ok(owning(store, self.store)?.memories[self.index].bytes())
    }

    /// Its bytes.
    pub fn data_mut<'a>(&self, store: &'a mut impl AsContextMut) -> Result<&'a mut [u8]> {
        Ok(self.data_and_store_mut(store)?.0)
    }

    /// Its bytes together with the host's data.
    pub fn data_and_store_mut<'a, C: AsContextMut>(&self, store: &'a mut C) -> Result<(&'a mut [u8], &'a mut C::Data)> {
        let store = store.as_context_mut().0;
        store.core.check(self.store)?;
        Ok((store.core.memories[self.index].bytes_mut(), &mut store.data))
    }

    /// Its size in pages of 64 KiB.
    pub fn size(&self, store: impl AsContext) -> Result<u64> {
        Ok(owning(&store, self.store)?.memories[self.index].pages())
    }

    /// Adds `pages` and returns the old size.
    pub fn grow(&self, mut store: impl AsContextMut, pages: u64) -> Result<u64> {
        let grown = owning_mut(&mut store, self.store)?.memories[self.index].grow(pages);
        grown.ok_or_else(|| Error::msg(format!("the memory cannot grow by {pages} pages")))
    }
}

/// A table in a store.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    store: StoreId,
    index: usize,
}

fn element_type(table: &ReferenceTable) -> ValType {
    ValType::Ref(table.current_type().element)
}

impl Table {
    /// Makes a table with `fill` in every element.
    pub fn new(mut store: impl AsContextMut, ty: TableType, fill: Val) -> Result<Table> {
        let store = &mut store.as_context_mut().0.core;
        let fill = fill.to_bits(store, &ValType::Ref(ty.element.clone()))?;
        Ok(Table { store: store.id, index: store.add_host_table(ty, fill as u64)? })
    }

    /// The number of elements.
    pub fn size(&self, store: impl AsContext) -> Result<u64> {
        Ok(owning(&store, self.store)?.tables[self.index].elements().len() as u64)
    }

    /// The element at `index`.
    pub fn get(&self, store: impl AsContext, index: u64) -> Result<Val> {
        let table = &owning(&store, self.store)?.tables[self.index];
        let bits = table.elements().get(index as usize).ok_or(Trap::TableOutOfBounds)?;
        Ok(Val::from_bits(self.store, &element_type(table), (*bits).into()))
    }

    /// Replaces the element at `index`.
    pub fn set(&self, mut store: impl AsContextMut, index: u64, value: Val) -> Result<()> {
        let store = owning_mut(&mut store, self.store)?;
        let bits = value.to_bits(store, &element_type(&store.tables[self.index]))?;
        *store.tables[self.index].elements_mut().get_mut(index as usize).ok_or(Trap::TableOutOfBounds)? = bits as u64;
        Ok(())
    }

    /// Appends `count` copies of `fill` and returns the old size.
    pub fn grow(&self, mut store: impl AsContextMut, count: u64, fill: Val) -> Result<u64> {
        let store = owning_mut(&mut store, self.store)?;
        let fill = fill.to_bits(store, &element_type(&store.tables[self.index]))?;
        let grown = store.tables[self.index].grow(count, fill as u64);
        grown.ok_or_else(|| Error::msg(format!("the table cannot grow by {count} elements")))
    }
}

/// A global in a store.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    store: StoreId,
    index: usize,
}

impl Global {
    /// Makes a global that holds `value`.
    pub fn new(mut store: impl AsContextMut, ty: GlobalType, value: Val) -> Result<Global> {
        let store = &mut store.as_context_mut().0.core;
        let bits = value.to_bits(store, &ty.content)?;
        Ok(Global { store: store.id, index: store.add_host_global(ty, bits) })
    }

    /// Its value.
    pub fn get(&self, store: impl AsContext) -> Result<Val> {
        let global = &owning(&store, self.store)?.globals[self.index];
        Ok(Val::from_bits(self.store, &global.ty.content, global.get()))
    }

    /// Replaces its value.
    pub fn set(&self, mut store: impl AsContextMut, value: Val) -> Result<()> {
        let store = owning_mut(&mut store, self.store)?;
        let ty = &store.globals[self.index].ty;
        if ty.mutability == Mutability::Const {
            return Err(Error::msg("the global is immutable"));
        }
        let bits = value.to_bits(store, &ty.content)?;
        store.globals[self.index].set(bits);
        Ok(())
    }
}
