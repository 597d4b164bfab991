//! The store, which owns everything that instances and the host make, and the handles to those things.

mod contents;
mod exception;
mod externs;
mod instance;
mod value;

use std::sync::Arc;

pub(crate) use contents::{FuncPointer, Item, StoreCore, StoreId};
pub use exception::{Exception, ExnRef, Tag};
pub use externs::{Extern, Global, Memory, Table};
pub use instance::Instance;
pub use value::{ExternRef, Val};

use crate::func::HostFunc;
use crate::{Caller, Engine, Func, Result};

/// Owns instances, their memories, tables and globals, host functions, and the host's own data `T`.
///
/// Nothing that the host has seen is freed before the store is dropped, so make one for each job. Handles such as
/// [`Func`] and [`Memory`] work only with the store that made them; with another they give an error.
pub struct Store<T: 'static>(Box<StoreInner<T>>);

/// `core` comes first so that a pointer to it, which is all that running code has, is also a pointer to this.
#[repr(C)]
pub(crate) struct StoreInner<T: 'static> {
    pub core: StoreCore,
    host_functions: Vec<Arc<HostFunc<T>>>,
    pub data: T,
}

impl<T> Store<T> {
    /// An empty store.
    pub fn new(engine: &Engine, data: T) -> Self {
        let core = StoreCore::new(engine, StoreInner::<T>::call_host);
        Store(Box::new(StoreInner { core, host_functions: Vec::new(), data }))
    }

    /// The host's data.
    pub fn data(&self) -> &T {
        &self.0.data
    }

    /// The host's data.
    pub fn data_mut(&mut self) -> &mut T {
        &mut self.0.data
    }

    /// Drops everything but the host's data.
    pub fn into_data(self) -> T {
        self.0.data
    }

    /// The engine that this store belongs to.
    pub fn engine(&self) -> &Engine {
        &self.0.core.engine
    }
}

impl<T> StoreInner<T> {
    pub fn add_host_function(&mut self, function: Arc<HostFunc<T>>) -> Func {
        let reference = self.core.add_host_reference(function.ty.clone());
        self.host_functions.push(function);
        Func { store: self.core.id, reference }
    }

    /// # Safety
    /// `core` must be that of a `StoreInner<T>`, and nothing else may use that store during the call.
    unsafe fn call_host(core: *mut StoreCore, index: u32, instance: Option<usize>, values: &mut [u128]) -> Result<()> {
        // SAFETY: the caller vouches for the type. The store keeps the function, which does not move.
        unsafe {
            let store = &mut *core.cast::<Self>();
            let function = &*Arc::as_ptr(&store.host_functions[index as usize]);
            (function.call)(Caller { store, instance }, values)
        }
    }
}

/// A shared borrow of a [`Store`].
pub struct StoreContext<'a, T: 'static>(pub(crate) &'a StoreInner<T>);

/// An exclusive borrow of a [`Store`].
pub struct StoreContextMut<'a, T: 'static>(pub(crate) &'a mut StoreInner<T>);

/// A [`Store`], a [`Caller`], or a reference to either.
pub trait AsContext {
    /// The host's data in the store.
    type Data: 'static;

    /// Borrows the store.
    fn as_context(&self) -> StoreContext<'_, Self::Data>;
}

/// A [`Store`], a [`Caller`], or a mutable reference to either.
pub trait AsContextMut: AsContext {
    /// Borrows the store exclusively.
    fn as_context_mut(&mut self) -> StoreContextMut<'_, Self::Data>;
}

impl<T> AsContext for Store<T> {
    type Data = T;

    fn as_context(&self) -> StoreContext<'_, T> {
        StoreContext(&self.0)
    }
}

impl<T> AsContextMut for Store<T> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        StoreContextMut(&mut self.0)
    }
}

impl<C: AsContext> AsContext for &C {
    type Data = C::Data;

    fn as_context(&self) -> StoreContext<'_, C::Data> {
        C::as_context(self)
    }
}

impl<C: AsContext> AsContext for &mut C {
    type Data = C::Data;

    fn as_context(&self) -> StoreContext<'_, C::Data> {
        C::as_context(self)
    }
}

impl<C: AsContextMut> AsContextMut for &mut C {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, C::Data> {
        C::as_context_mut(self)
    }
}

/// The contents of `store`, once it is known to be the `owner` of a handle.
pub(crate) fn owning(store: &impl AsContext, owner: StoreId) -> Result<&StoreCore> {
    let core = &store.as_context().0.core;
    core.check(owner).map(|()| core)
}

/// Like [`owning`], for changing them.
pub(crate) fn owning_mut(store: &mut impl AsContextMut, owner: StoreId) -> Result<&mut StoreCore> {
    let core = &mut store.as_context_mut().0.core;
    core.check(owner).map(|()| core)
}
