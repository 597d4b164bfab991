//! Functions: calling them from the host, and making them from closures.

mod host;
mod typed;

use std::sync::Arc;

pub(crate) use host::HostFunc;
pub use host::{Caller, HostResult, IntoFunc};
pub use typed::{TypedFunc, WasmType, WasmTypes};

use crate::runtime::activation::{self, Values};
use crate::store::{FuncPointer, StoreCore, StoreId, StoreInner, owning};
use crate::{AsContext, AsContextMut, Error, FuncType, Result, Val};

/// A function in a store, of an instance or of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Func {
    pub(crate) store: StoreId,
    pub(crate) reference: FuncPointer,
}

impl Func {
    /// Makes a host function from a closure whose Rust types give its WebAssembly type.
    pub fn wrap<C: AsContextMut, P, R>(mut store: C, function: impl IntoFunc<C::Data, P, R>) -> Func {
        store.as_context_mut().0.add_host_function(Arc::new(function.into_func()))
    }

    /// Makes a host function of type `ty` from a closure that takes the arguments and fills in the results.
    pub fn new<C: AsContextMut>(
        mut store: C,
        ty: FuncType,
        function: impl Fn(Caller<'_, C::Data>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Func {
        store.as_context_mut().0.add_host_function(Arc::new(HostFunc::dynamic(ty, function)))
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> Result<FuncType> {
        Ok(owning(&store, self.store)?.function_type(self.reference).clone())
    }

    /// Calls it with `params`, and writes its results over `results`, which must have their number.
    ///
    /// A trap, an uncaught exception or a host function's error is returned. A host function's panic goes on from here.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        // Anyone can implement the trait, so a second borrow might be of another store.
        let store = store.as_context_mut().0;
        store.core.check(self.store)?;
        let ty = store.core.function_type(self.reference).clone();
        for (what, expected, found) in
            [("arguments", ty.params().len(), params.len()), ("results", ty.results().len(), results.len())]
        {
            if expected != found {
                return Err(Error::msg(format!("expected {expected} {what}, found {found}")));
            }
        }
        let core = &store.core;
        let mut values =
            params.iter().zip(ty.params()).map(|(value, ty)| value.to_bits(core, ty)).collect::<Result<Values>>()?;
        // SAFETY: the store and the arguments have been checked.
        unsafe { self.call_unchecked(store, &mut values) }?;
        for ((result, ty), bits) in results.iter_mut().zip(ty.results()).zip(values) {
            *result = Val::from_bits(self.store, ty, bits);
        }
        Ok(())
    }

    /// Checks once that it takes `P` and returns `R`, so that calls need not.
    pub fn typed<P: WasmTypes, R: WasmTypes>(&self, store: impl AsContext) -> Result<TypedFunc<P, R>> {
        TypedFunc::new(*self, self.ty(store)?)
    }

    /// # Safety
    /// The function must belong to `store`, and `values` must be its arguments.
    unsafe fn call_unchecked<T>(&self, store: &mut StoreInner<T>, values: &mut Values) -> Result<()> {
        // Host functions get the whole store back from this pointer, so it is taken from the whole.
        let store = std::ptr::from_mut(store).cast::<StoreCore>();
        let reference = self.reference.pointer();
        // SAFETY: the caller vouches for the call, and the store is borrowed exclusively until it ends.
        // The signature is interned, so it stays put however the store changes.
        unsafe {
            let signature = &*std::ptr::from_ref((*store).function_type(self.reference).signature());
            values.resize(values.len().max(signature.results.len()), 0);
            if reference.as_ref().context.is_null() {
                ((*store).call_host)(store, reference.as_ref().index, None, values)
            } else {
                activation::enter(store, reference, signature.convention(), values)
            }
        }
    }
}
