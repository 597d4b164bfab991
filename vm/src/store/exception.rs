//! Tags and exceptions, as the host sees them.

use std::fmt;
use std::num::NonZeroUsize;

use super::{AsContext, AsContextMut, StoreCore, StoreId, owning};
use crate::runtime::exceptions::{self, Record};
use crate::{Error, Result, TagType, Val};

/// A kind of exception, in a store. A `catch` matches only the very tag that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    pub(crate) store: StoreId,
    pub(super) index: usize,
}

impl Tag {
    /// Makes a tag that is unlike any other.
    pub fn new(mut store: impl AsContextMut, ty: TagType) -> Tag {
        let store = &mut store.as_context_mut().0.core;
        Tag { store: store.id, index: store.add_host_tag(ty) }
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> Result<TagType> {
        Ok(owning(&store, self.store)?.tags[self.index].ty.clone())
    }
}

/// An exception on its way between the guest and the host.
///
/// A call that ends in an uncaught exception fails with an [`Error`] that downcasts to this. A host function throws one
/// by failing with it, so `?` passes on an exception from a call back into the guest. One from another
/// store is like any other error: the guest cannot catch it.
///
/// ```
/// use skerry::{Engine, Exception, Func, Instance, Module, Store, Tag, TagType, Val, ValType};
///
/// let engine = Engine::default();
/// let module = Module::new(
///     &engine,
///     r#"(import "" "failure" (tag $failure (param i32)))
///        (import "" "fail" (func $fail))
///        (func (export "attempt") (result i32)
///          (try_table (catch $failure 0) (call $fail))
///          (i32.const 0))"#,
/// )?;
/// let mut store = Store::new(&engine, ());
/// let failure = Tag::new(&mut store, TagType::new([ValType::I32]));
/// let fail = move || -> skerry::Result<()> { Err(Exception::new(failure, [Val::I32(7)]).into()) };
/// let fail = Func::wrap(&mut store, fail);
/// let instance = Instance::new(&mut store, &module, &[failure.into(), fail.into()])?;
/// assert_eq!(instance.get_typed_func::<(), i32>(&store, "attempt")?.call(&mut store, ())?, 7);
/// # Ok::<(), skerry::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    tag: Tag,
    payload: Vec<Val>,
}

impl Exception {
    /// The payload is checked against the tag's type when the exception goes to the guest.
    pub fn new(tag: Tag, payload: impl IntoIterator<Item = Val>) -> Exception {
        Exception { tag, payload: payload.into_iter().collect() }
    }

    /// Its kind.
    pub fn tag(&self) -> Tag {
        self.tag
    }

    /// The values that it carries.
    pub fn payload(&self) -> &[Val] {
        &self.payload
    }

    pub(crate) fn from_record(store: &StoreCore, record: Record) -> Exception {
        let tag = Tag { store: store.id, index: record.tag() };
        let ty = &store.tags[tag.index].ty;
        Exception::new(
            tag,
            ty.payload().iter().zip(record.payload(ty)).map(|(ty, bits)| Val::from_bits(store.id, ty, bits)),
        )
    }

    pub(crate) fn to_record(&self, store: &mut StoreCore) -> Result<Record> {
        store.check(self.tag.store)?;
        let (types, found) = (store.tags[self.tag.index].ty.payload(), self.payload.len());
        if types.len() != found {
            return Err(Error::msg(format!("expected a payload of {} values, found {found}", types.len())));
        }
        let payload: Vec<u128> =
            self.payload.iter().zip(types).map(|(value, ty)| value.to_bits(store, ty)).collect::<Result<_>>()?;
        Ok(exceptions::allocate(store, self.tag.index, &payload))
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("uncaught exception")
    }
}

impl std::error::Error for Exception {}

/// An exception as a value. Once the host has seen it, it lives as long as its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExnRef {
    store: StoreId,
    record: Record,
}

impl ExnRef {
    /// Copies `exception` into `store`.
    pub fn new(mut store: impl AsContextMut, exception: &Exception) -> Result<ExnRef> {
        let store = &mut store.as_context_mut().0.core;
        Ok(ExnRef { store: store.id, record: exception.to_record(store)?.hold() })
    }

    /// The exception.
    pub fn get(&self, store: impl AsContext) -> Result<Exception> {
        Ok(Exception::from_record(owning(&store, self.store)?, self.record))
    }

    /// The handle for a reference that code in `store` has.
    pub(super) fn held(store: StoreId, address: NonZeroUsize) -> ExnRef {
        // SAFETY: code has only references to live exceptions, and holding this one keeps it alive.
        ExnRef { store, record: unsafe { Record::at(address.get() as u64) }.hold() }
    }

    pub(super) fn record(self, store: &StoreCore) -> Result<Record> {
        store.check(self.store).map(|()| self.record)
    }
}
