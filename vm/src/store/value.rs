//! Values as the host sees them, and their conversion to and from the bits that code works on.

use std::any::Any;
use std::num::NonZeroUsize;

use super::{AsContext, AsContextMut, FuncPointer, StoreCore, StoreId, owning};
use crate::{Error, ExnRef, Func, HeapType, RefType, Result, ValType};

/// A WebAssembly value. Floats are kept as their bits, so that every NaN survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Val {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// The bits of a 32-bit float.
    F32(u32),
    /// The bits of a 64-bit float.
    F64(u64),
    /// A vector, with its first lane in the lowest bits.
    V128(u128),
    /// A function, or null.
    FuncRef(Option<Func>),
    /// A host value, or null.
    ExternRef(Option<ExternRef>),
    /// An exception, or null.
    ExnRef(Option<ExnRef>),
}

impl Val {
    /// The value of type `ty` that code in `store` represents as `bits`.
    pub(crate) fn from_bits(store: StoreId, ty: &ValType, bits: u128) -> Val {
        let reference = NonZeroUsize::new(bits as usize);
        match ty {
            ValType::I32 => Val::I32(bits as i32),
            ValType::I64 => Val::I64(bits as i64),
            ValType::F32 => Val::F32(bits as u32),
            ValType::F64 => Val::F64(bits as u64),
            ValType::V128 => Val::V128(bits),
            ValType::Ref(RefType { heap: HeapType::Extern, .. }) => {
                Val::ExternRef(reference.map(|number| ExternRef { store, number }))
            }
            ValType::Ref(RefType { heap: HeapType::Exn | HeapType::NoExn, .. }) => {
                Val::ExnRef(reference.map(|address| ExnRef::held(store, address)))
            }
            ValType::Ref(_) => Val::FuncRef(reference.map(|address| Func { store, reference: FuncPointer(address) })),
        }
    }

    /// The bits of this value, once it is known to be of type `ty` and to belong to `store`.
    pub(crate) fn to_bits(self, store: &StoreCore, ty: &ValType) -> Result<u128> {
        let bits = match (self, ty) {
            (Val::V128(bits), ValType::V128) => return Ok(bits),
            (Val::I32(value), ValType::I32) => Some(u64::from(value as u32)),
            (Val::I64(value), ValType::I64) => Some(value as u64),
            (Val::F32(bits), ValType::F32) => Some(u64::from(bits)),
            (Val::F64(bits), ValType::F64) => Some(bits),
            (Val::FuncRef(None), ValType::Ref(ty)) => {
                (ty.nullable && matches!(ty.heap, HeapType::Func | HeapType::Concrete(_))).then_some(0)
            }
            (Val::ExnRef(None), ValType::Ref(ty)) => {
                (ty.nullable && matches!(ty.heap, HeapType::Exn | HeapType::NoExn)).then_some(0)
            }
            (Val::ExnRef(Some(exception)), _) if ty.holds_exceptions() => Some(exception.record(store)?.address()),
            (Val::ExternRef(None), ValType::Ref(ty)) => (*ty == RefType::EXTERNREF).then_some(0),
            (Val::FuncRef(Some(function)), ValType::Ref(ty)) => {
                store.check(function.store)?;
                let fits = match &ty.heap {
                    HeapType::Concrete(wanted) => store.function_type(function.reference) == wanted,
                    heap => *heap == HeapType::Func,
                };
                fits.then_some(function.reference.0.get() as u64)
            }
            (Val::ExternRef(Some(value)), ValType::Ref(ty)) => {
                store.check(value.store)?;
                (ty.heap == HeapType::Extern).then_some(value.number.get() as u64)
            }
            _ => None,
        };
        bits.map(u128::from).ok_or_else(|| Error::msg(format!("type mismatch: expected {ty}, found {self:?}")))
    }
}

/// A host value that the guest can hold but not look into. It lives as long as its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExternRef {
    store: StoreId,
    number: NonZeroUsize,
}

impl ExternRef {
    /// Moves `value` into `store`.
    pub fn new(mut store: impl AsContextMut, value: impl Any + Send + Sync) -> ExternRef {
        let store = &mut store.as_context_mut().0.core;
        let number = NonZeroUsize::MIN.saturating_add(store.host_values.len());
        store.host_values.push(Box::new(value));
        ExternRef { store: store.id, number }
    }

    /// The value.
    pub fn data<'a>(&self, store: &'a impl AsContext) -> Result<&'a (dyn Any + Send + Sync)> {
        Ok(&*owning(store, self.store)?.host_values[self.number.get() - 1])
    }
}
