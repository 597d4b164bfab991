//! The handle to an instance.

use super::{AsContext, AsContextMut, Item, StoreCore, StoreId, owning};
use crate::module::ExternIndex;
use crate::runtime::instance::instantiate;
use crate::{Error, Extern, Func, Global, LinkError, Memory, Module, Result, Table, TypedFunc, WasmTypes};

/// An instance of a [`Module`] in a store.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    pub(crate) store: StoreId,
    pub(crate) index: usize,
}

impl Instance {
    /// Instantiates `module` with `imports`, in the order of [`Module::imports`], and runs its start function.
    pub fn new(mut store: impl AsContextMut, module: &Module, imports: &[Extern]) -> Result<Instance> {
        let core = &mut store.as_context_mut().0.core;
        let items = check_imports(core, module, imports)?;
        // SAFETY: the imports have just been checked.
        let index = unsafe { instantiate(core, module, &items) }?;
        let instance = Instance { store: core.id, index };
        if let Some(start) = module.0.declarations.start {
            Func { store: core.id, reference: core.instances[index].function(start).into() }.call(
                store,
                &[],
                &mut [],
            )?;
        }
        Ok(instance)
    }

    /// The export called `name`. There is none in a store other than the instance's.
    pub fn get_export(&self, store: impl AsContext, name: &str) -> Option<Extern> {
        let store = owning(&store, self.store).ok()?;
        Some(self.resolve(store, store.instances[self.index].module.0.declarations.export(name)?))
    }

    /// The exported function called `name`.
    pub fn get_func(&self, store: impl AsContext, name: &str) -> Option<Func> {
        self.get_export(store, name)?.into_func()
    }

    /// The exported memory called `name`.
    pub fn get_memory(&self, store: impl AsContext, name: &str) -> Option<Memory> {
        self.get_export(store, name)?.into_memory()
    }

    /// The exported table called `name`.
    pub fn get_table(&self, store: impl AsContext, name: &str) -> Option<Table> {
        self.get_export(store, name)?.into_table()
    }

    /// The exported global called `name`.
    pub fn get_global(&self, store: impl AsContext, name: &str) -> Option<Global> {
        self.get_export(store, name)?.into_global()
    }

    /// The exported function called `name`, which must take `P` and return `R`.
    pub fn get_typed_func<P: WasmTypes, R: WasmTypes>(
        &self,
        store: impl AsContext,
        name: &str,
    ) -> Result<TypedFunc<P, R>> {
        owning(&store, self.store)?;
        let function =
            self.get_func(&store, name).ok_or_else(|| Error::msg(format!("no function is exported as {name:?}")))?;
        function.typed(&store)
    }

    /// Every export, sorted by name.
    pub fn exports(&self, store: impl AsContext) -> Result<Vec<(String, Extern)>> {
        let store = owning(&store, self.store)?;
        let exports = store.instances[self.index].module.0.declarations.exports.iter();
        Ok(exports.map(|(name, index)| (name.clone(), self.resolve(store, *index))).collect())
    }

    fn resolve(&self, store: &StoreCore, index: ExternIndex) -> Extern {
        let instance = &store.instances[self.index];
        let item = match index {
            ExternIndex::Func(index) => Item::Func(instance.function(index).into()),
            ExternIndex::Table(index) => Item::Table(instance.tables[index as usize]),
            ExternIndex::Memory(index) => Item::Memory(instance.memories[index as usize]),
            ExternIndex::Tag(index) => Item::Tag(instance.tags[index as usize]),
            ExternIndex::Global(index) => Item::Global(instance.globals[index as usize]),
        };
        Extern::from_item(self.store, item)
    }
}

fn check_imports(store: &StoreCore, module: &Module, imports: &[Extern]) -> Result<Vec<Item>> {
    // Code compiled to rely on guard pages must never meet a memory that has none.
    if module.0.engine != store.engine {
        return Err(Error::msg("the module belongs to another engine than the store"));
    }
    if imports.len() != module.imports().len() {
        return Err(Error::msg(format!("expected {} imports, found {}", module.imports().len(), imports.len())));
    }
    let check = |(import, given): (crate::ImportType<'_>, &Extern)| {
        let (owner, item) = given.to_item();
        store.check(owner)?;
        let (expected, found) = (import.ty(), store.type_of(item));
        if found.satisfies(&expected) {
            return Ok(item);
        }
        let (module, name) = (import.module().to_owned(), import.name().to_owned());
        Err(LinkError::IncompatibleImport { module, name, expected, found }.into())
    };
    module.imports().zip(imports).map(check).collect()
}
