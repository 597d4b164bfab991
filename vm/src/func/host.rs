//! Host functions.

use smallvec::SmallVec;

use super::typed::{for_each_tuple, func_type};
use super::{WasmType, WasmTypes};
use crate::store::StoreInner;
use crate::{AsContext, AsContextMut, Extern, FuncType, Instance, Result, StoreContext, StoreContextMut, Val};

/// What a host function knows of its call: the store, and the instance that made it.
pub struct Caller<'a, T: 'static> {
    pub(crate) store: &'a mut StoreInner<T>,
    pub(crate) instance: Option<usize>,
}

impl<T> Caller<'_, T> {
    /// The host's data in the store.
    pub fn data(&self) -> &T {
        &self.store.data
    }

    /// The host's data in the store.
    pub fn data_mut(&mut self) -> &mut T {
        &mut self.store.data
    }

    /// An export of the calling instance. There is none when the host itself made the call.
    pub fn get_export(&self, name: &str) -> Option<Extern> {
        Instance { store: self.store.core.id, index: self.instance? }.get_export(self, name)
    }
}

impl<T> AsContext for Caller<'_, T> {
    type Data = T;

    fn as_context(&self) -> StoreContext<'_, T> {
        StoreContext(self.store)
    }
}

impl<T> AsContextMut for Caller<'_, T> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        StoreContextMut(self.store)
    }
}

/// Takes the bits of the arguments, and leaves valid bits of the results in their place.
type RawCall<T> = dyn Fn(Caller<'_, T>, &mut [u128]) -> Result<()> + Send + Sync;

/// A host function that is not yet part of any store.
pub struct HostFunc<T: 'static> {
    pub(crate) ty: FuncType,
    pub(crate) call: Box<RawCall<T>>,
}

impl<T> HostFunc<T> {
    pub(crate) fn dynamic(
        ty: FuncType,
        function: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let declared = ty.clone();
        let call = move |Caller { store, instance }: Caller<'_, T>, values: &mut [u128]| {
            let id = store.core.id;
            let params: SmallVec<Val, 8> =
                ty.params().iter().zip(&*values).map(|(ty, &bits)| Val::from_bits(id, ty, bits)).collect();
            let mut results: SmallVec<Val, 2> = ty.results().iter().map(|ty| Val::from_bits(id, ty, 0)).collect();
            function(Caller { store, instance }, &params, &mut results)?;
            for ((result, ty), bits) in results.iter().zip(ty.results()).zip(values) {
                *bits = result.to_bits(&store.core, ty)?;
            }
            Ok(())
        };
        HostFunc { ty: declared, call: Box::new(call) }
    }

    fn typed<P: WasmTypes, R: HostResult>(function: impl Fn(Caller<'_, T>, P) -> R + Send + Sync + 'static) -> Self {
        use super::typed::sealed::List;
        let call = move |caller: Caller<'_, T>, values: &mut [u128]| {
            function(caller, P::read(values)).into_result().map(|results| results.write(values))
        };
        HostFunc { ty: func_type::<P, R::Values>(), call: Box::new(call) }
    }
}

/// What a host function may return: [`WasmTypes`], or a [`Result`] of them. An error ends the guest's call.
pub trait HostResult {
    /// The function's results.
    type Values: WasmTypes;

    /// The results or the error.
    fn into_result(self) -> Result<Self::Values>;
}

impl<R: WasmTypes> HostResult for R {
    type Values = R;

    fn into_result(self) -> Result<R> {
        Ok(self)
    }
}

impl<R: WasmTypes> HostResult for Result<R> {
    type Values = R;

    fn into_result(self) -> Result<R> {
        self
    }
}

/// A closure that can be a host function: it takes up to 12 [`WasmType`]s, after a [`Caller`] if it wants one.
pub trait IntoFunc<T: 'static, P, R> {
    #[doc(hidden)]
    fn into_func(self) -> HostFunc<T>;
}

macro_rules! closures {
    ($($ty:ident $position:tt)*) => {
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<T: 'static, $($ty: WasmType,)* R: HostResult, Closure> IntoFunc<T, ($($ty,)*), R> for Closure
        where
            Closure: Fn($($ty),*) -> R + Send + Sync + 'static,
        {
            fn into_func(self) -> HostFunc<T> {
                HostFunc::typed(move |_, params: ($($ty,)*)| self($(params.$position),*))
            }
        }

        #[allow(unused_variables, reason = "the empty tuple")]
        impl<T: 'static, $($ty: WasmType,)* R: HostResult, Closure> IntoFunc<T, (Caller<'_, T>, $($ty,)*), R> for Closure
        where
            Closure: Fn(Caller<'_, T>, $($ty),*) -> R + Send + Sync + 'static,
        {
            fn into_func(self) -> HostFunc<T> {
                HostFunc::typed(move |caller, params: ($($ty,)*)| self(caller, $(params.$position),*))
            }
        }
    };
}

for_each_tuple!(closures);
