//! Rust types that stand for WebAssembly's, and calls that use them.

use std::marker::PhantomData;

use super::Func;
use crate::runtime::activation::Values;
use crate::{AsContextMut, Error, FuncType, Result, ValType};

/// No other crate can implement these, because a wrong implementation could forge a reference.
pub(super) mod sealed {
    use super::ValType;

    pub trait Bits: Copy + 'static {
        const TYPE: ValType;
        fn to_bits(self) -> u128;
        fn from_bits(bits: u128) -> Self;
    }

    pub trait List: Sized + 'static {
        const TYPES: &'static [ValType];
        fn write(self, values: &mut [u128]);
        fn read(values: &[u128]) -> Self;
    }
}

/// A Rust number that stands for a WebAssembly one: `i32`, `u32`, `i64`, `u64`, `f32`, `f64`, or `u128` for a vector.
pub trait WasmType: sealed::Bits {}

/// The parameters or results of a function: `()`, one [`WasmType`], or a tuple of up to 12.
pub trait WasmTypes: sealed::List {}

macro_rules! wasm_types {
    ($($rust:ty: $wasm:ident as $unsigned:ty),*) => {$(
        impl WasmType for $rust {}

        impl sealed::Bits for $rust {
            const TYPE: ValType = ValType::$wasm;

            fn to_bits(self) -> u128 {
                <$unsigned>::from_ne_bytes(self.to_ne_bytes()).into()
            }

            fn from_bits(bits: u128) -> Self {
                Self::from_ne_bytes((bits as $unsigned).to_ne_bytes())
            }
        }

        impl WasmTypes for $rust {}

        impl sealed::List for $rust {
            const TYPES: &'static [ValType] = &[ValType::$wasm];

            fn write(self, values: &mut [u128]) {
                (self,).write(values);
            }

            fn read(values: &[u128]) -> Self {
                <(Self,)>::read(values).0
            }
        }
    )*};
}

wasm_types!(i32: I32 as u32, u32: I32 as u32, i64: I64 as u64, u64: I64 as u64, f32: F32 as u32, f64: F64 as u64, u128: V128 as u128);

/// Calls `each` with the type parameters and positions of every tuple from 0 to 12 long.
macro_rules! for_each_tuple {
    ($each:ident) => {
        for_each_tuple!($each [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    ($each:ident [$($done:tt)*]) => {
        $each!($($done)*);
    };
    ($each:ident [$($done:tt)*] $ty:ident $position:tt $($rest:tt)*) => {
        $each!($($done)*);
        for_each_tuple!($each [$($done)* $ty $position] $($rest)*);
    };
}
pub(super) use for_each_tuple;

macro_rules! tuple_types {
    ($($ty:ident $position:tt)*) => {
        impl<$($ty: WasmType),*> WasmTypes for ($($ty,)*) {}

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($ty: WasmType),*> sealed::List for ($($ty,)*) {
            const TYPES: &'static [ValType] = &[$($ty::TYPE),*];

            fn write(self, values: &mut [u128]) {
                $(values[$position] = self.$position.to_bits();)*
            }

            fn read(values: &[u128]) -> Self {
                ($($ty::from_bits(values[$position]),)*)
            }
        }
    };
}

for_each_tuple!(tuple_types);

pub(super) fn func_type<P: WasmTypes, R: WasmTypes>() -> FuncType {
    FuncType::new(P::TYPES.iter().cloned(), R::TYPES.iter().cloned())
}

/// A [`Func`] that is known to take `P` and return `R`.
#[derive(Clone, Copy, Debug)]
pub struct TypedFunc<P, R> {
    function: Func,
    signature: PhantomData<fn(P) -> R>,
}

impl<P: WasmTypes, R: WasmTypes> TypedFunc<P, R> {
    pub(super) fn new(function: Func, ty: FuncType) -> Result<Self> {
        if ty.params() != P::TYPES || ty.results() != R::TYPES {
            return Err(Error::msg(format!("type mismatch: expected {}, found {ty}", func_type::<P, R>())));
        }
        Ok(Self { function, signature: PhantomData })
    }

    /// Calls it, as [`Func::call`] does.
    pub fn call(&self, mut store: impl AsContextMut, params: P) -> Result<R> {
        let store = store.as_context_mut().0;
        store.core.check(self.function.store)?;
        let mut values = Values::new();
        values.resize(P::TYPES.len(), 0);
        params.write(&mut values);
        // SAFETY: the store has just been checked, and the types were when this was made.
        unsafe { self.function.call_unchecked(store, &mut values) }?;
        Ok(R::read(&values))
    }

    /// The function without its Rust types.
    pub fn func(&self) -> Func {
        self.function
    }
}
