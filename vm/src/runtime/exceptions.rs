//! Where exceptions live, and how those that are no longer needed are freed.
//!
//! An `exnref` can be copied anywhere, and C++ makes one at each destructor that a throw passes, so they can be neither
//! counted cheaply nor kept for ever. They never move, so a conservative collector will do: any word of the guest's
//! stack that has an exception's address keeps it. That needs no stack maps, and costs other code nothing.

use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashMap;
use skerry_jit::abi::context::StoreHeader;
use skerry_jit::abi::exception;
use skerry_jit::tuning::MIN_WORDS_BETWEEN_COLLECTIONS;

use super::words::{self, Words};
use crate::store::StoreCore;
use crate::{TagType, ValType};

/// The address of an exception. It may be used only with its store at hand, while something there refers to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record(u64);

impl Record {
    /// # Safety
    /// `address` must be that of a live exception.
    pub unsafe fn at(address: u64) -> Record {
        Record(address)
    }

    pub fn address(self) -> u64 {
        self.0
    }

    fn field(self, offset: i32) -> *mut u64 {
        (self.0 + offset as u64) as *mut u64
    }

    /// Its tag's position in the store.
    pub fn tag(self) -> usize {
        // SAFETY: the exception is live, and points to its tag's word, which holds that.
        unsafe { (self.field(exception::TAG).read() as *const usize).read() }
    }

    pub fn payload(self, tag: &TagType) -> impl Iterator<Item = u128> {
        // SAFETY: the exception was made with room for its tag's payload.
        exception::fields(&tag.0.signature().params)
            .map(move |(ty, offset)| unsafe { words::read(ty, self.field(offset)) })
    }

    fn is_held(&self) -> &AtomicU64 {
        // SAFETY: the exception is live. Threads that share the store may all hand it to the host at once.
        unsafe { AtomicU64::from_ptr(self.field(exception::IS_HELD)) }
    }

    /// Keeps it for as long as the store lives.
    pub fn hold(self) -> Record {
        self.is_held().store(1, Ordering::Relaxed);
        self
    }
}

#[derive(Default)]
pub struct ExceptionHeap {
    records: Vec<Words>,
    /// The words allocated since the last collection, and those that it looked at. One pays for the other.
    allocated: usize,
    scanned: usize,
}

/// An exception with the tag at this position in the store, and as much of its `payload` as is given.
pub fn allocate(store: &mut StoreCore, tag: usize, payload: &[u128]) -> Record {
    if store.exceptions.allocated > store.exceptions.scanned.max(MIN_WORDS_BETWEEN_COLLECTIONS) {
        collect(store);
    }
    let (tag, heap) = (&store.tags[tag], &mut store.exceptions);
    let types = &tag.ty.0.signature().params;
    heap.allocated += exception::words(types);
    let record = record_of(heap.records.push_mut(Words::zeroed(exception::words(types))));
    // SAFETY: the words are new, and laid out for this tag.
    unsafe {
        record.field(exception::TAG).write(tag.identity.expose_provenance().get() as u64);
        exception::fields(types)
            .zip(payload)
            .for_each(|((ty, offset), &bits)| words::write(ty, record.field(offset), bits));
    }
    store.trail.start(record);
    record
}

fn record_of(words: &Words) -> Record {
    Record(words.start().expose_provenance().get() as u64)
}

/// The frames and callee-saved registers of a call into the guest that is waiting for Rust.
fn suspended_words(header: &StoreHeader) -> impl Iterator<Item = u64> {
    let frames = (header.guest_frame..header.stack_top).step_by(size_of::<u64>());
    // SAFETY: Rust runs only while the guest waits, and the stub has then recorded its lowest frame.
    frames.map(|address| unsafe { (address as *const u64).read() }).chain(header.callee_saved)
}

fn roots(store: &StoreCore) -> impl Iterator<Item = u64> {
    let calls = store.outer_headers.iter().chain([&store.header]).flat_map(suspended_words);
    let globals = store.globals.iter().map(|global| global.get() as u64);
    let tables = store.tables.iter().filter(|table| ValType::Ref(table.current_type().element).holds_exceptions());
    let records = store.exceptions.records.iter().map(record_of);
    let held = records.filter(|record| record.is_held().load(Ordering::Relaxed) != 0).map(Record::address);
    calls.chain(globals).chain(tables.flat_map(|table| table.elements()).copied()).chain(held)
}

fn collect(store: &mut StoreCore) {
    let mut pending: Vec<u64> = roots(store).collect();
    let heap = &mut store.exceptions;
    let mut unreached: HashMap<u64, Words> = heap.records.drain(..).map(|words| (record_of(&words).0, words)).collect();
    (heap.allocated, heap.scanned) = (0, store.tables.len());
    while let Some(word) = pending.pop() {
        heap.scanned += 1;
        if let Some(reached) = unreached.remove(&word) {
            // SAFETY: the store is borrowed exclusively.
            pending.extend(unsafe { heap.records.push_mut(reached).contents() });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Engine, Instance, Module, Store};

    #[test]
    fn exceptions_that_are_caught_by_reference_do_not_pile_up() {
        let engine = Engine::default();
        let text = r#"(tag $t (param i32))
            (func (export "run") (param $n i32)
              (loop $again
                (block $caught (result exnref) (try_table (catch_all_ref $caught) (throw $t (local.get $n))) unreachable)
                drop
                (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))"#;
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &Module::new(&engine, text).unwrap(), &[]).unwrap();
        instance.get_typed_func::<i32, ()>(&store, "run").unwrap().call(&mut store, 200_000).unwrap();
        let remaining = crate::AsContext::as_context(&store).0.core.exceptions.records.len();
        assert!((1..super::MIN_WORDS_BETWEEN_COLLECTIONS).contains(&remaining), "{remaining}");
    }
}
