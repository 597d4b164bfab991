//! Satisfying imports by name.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::func::HostFunc;
use crate::{
    AsContext, AsContextMut, Caller, Engine, Error, Extern, FuncType, Instance, IntoFunc, LinkError, Module, Result,
    Val,
};

/// Definitions by name, from which modules take their imports.
///
/// Its host functions belong to no store, so a linker that has only those serves any number of stores.
pub struct Linker<T: 'static> {
    engine: Engine,
    modules: HashMap<String, HashMap<String, Definition<T>>>,
    allows_shadowing: bool,
}

enum Definition<T: 'static> {
    Extern(Extern),
    Host(Arc<HostFunc<T>>),
}

impl<T> Linker<T> {
    /// A linker with nothing defined.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), modules: HashMap::new(), allows_shadowing: false }
    }

    /// Lets a later definition replace an earlier one of the same name. By default that is an error.
    pub fn allow_shadowing(&mut self, allow: bool) -> &mut Self {
        self.allows_shadowing = allow;
        self
    }

    /// Defines something that is in a store.
    pub fn define(&mut self, module: &str, name: &str, item: impl Into<Extern>) -> Result<&mut Self> {
        self.insert(module, name, Definition::Extern(item.into()))
    }

    /// Defines every export of `instance` under `module`.
    pub fn instance(&mut self, store: impl AsContext<Data = T>, module: &str, instance: Instance) -> Result<&mut Self> {
        for (name, export) in instance.exports(store)? {
            self.define(module, &name, export)?;
        }
        Ok(self)
    }

    /// Defines a host function, as [`Func::wrap`](crate::Func::wrap) makes one.
    pub fn func_wrap<P, R>(&mut self, module: &str, name: &str, function: impl IntoFunc<T, P, R>) -> Result<&mut Self> {
        self.insert(module, name, Definition::Host(Arc::new(function.into_func())))
    }

    /// Defines a host function, as [`Func::new`](crate::Func::new) makes one.
    pub fn func_new(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        function: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        self.insert(module, name, Definition::Host(Arc::new(HostFunc::dynamic(ty, function))))
    }

    fn insert(&mut self, module: &str, name: &str, definition: Definition<T>) -> Result<&mut Self> {
        let names = self.modules.entry_ref(module).or_default();
        if !self.allows_shadowing && names.contains_key(name) {
            return Err(LinkError::Duplicate { module: module.to_owned(), name: name.to_owned() }.into());
        }
        names.insert(name.to_owned(), definition);
        Ok(self)
    }

    /// Instantiates `module` and runs its start function. If imports are missing, the error lists them all.
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>, module: &Module) -> Result<Instance> {
        if self.engine != store.as_context().0.core.engine {
            return Err(Error::msg("the linker belongs to another engine than the store"));
        }
        let (mut imports, mut missing) = (Vec::new(), Vec::new());
        for import in module.imports() {
            match self.modules.get(import.module()).and_then(|names| names.get(import.name())) {
                Some(Definition::Extern(item)) => imports.push(*item),
                Some(Definition::Host(function)) => {
                    imports.push(store.as_context_mut().0.add_host_function(function.clone()).into());
                }
                None => missing.push((import.module().to_owned(), import.name().to_owned())),
            }
        }
        if !missing.is_empty() {
            return Err(LinkError::MissingImports(missing).into());
        }
        Instance::new(store, module, &imports)
    }
}
