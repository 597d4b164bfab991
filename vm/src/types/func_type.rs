//! Function types, interned across the process so that `call_indirect` can compare two by number.

use std::fmt;
use std::sync::{Arc, LazyLock, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;
use skerry_jit::bytecode::Signature;

use super::{HeapType, RefType, ValType};

/// The parameters and results of a function. It is cheap to clone and to compare.
#[derive(Clone)]
pub struct FuncType(Arc<Interned>);

struct Interned {
    /// The parameters, then the results.
    types: Vec<ValType>,
    signature: Signature,
    key: Key,
}

/// The number of parameters, then a number for each type.
type Key = Box<[u64]>;

#[derive(Default)]
struct Registry {
    live: HashMap<Key, Weak<Interned>>,
    free_ids: Vec<u32>,
    next_id: u32,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

impl FuncType {
    /// The type with these parameters and results.
    pub fn new(params: impl IntoIterator<Item = ValType>, results: impl IntoIterator<Item = ValType>) -> Self {
        let mut types = Vec::from_iter(params);
        let param_count = types.len();
        types.extend(results);
        let key: Key = std::iter::once(param_count as u64).chain(types.iter().map(number)).collect();

        let mut registry = REGISTRY.lock();
        if let Some(known) = registry.live.get(&key).and_then(Weak::upgrade) {
            drop(registry);
            return FuncType(known);
        }
        let id = registry.free_ids.pop().unwrap_or_else(|| {
            registry.next_id += 1;
            registry.next_id
        });
        let machine_types = |types: &[ValType]| types.iter().map(ValType::machine_type).collect();
        let (params, results) = types.split_at(param_count);
        let signature = Signature { params: machine_types(params), results: machine_types(results), id };
        let interned = Arc::new(Interned { types, signature, key: key.clone() });
        registry.live.insert(key, Arc::downgrade(&interned));
        FuncType(interned)
    }

    /// The types of the parameters.
    pub fn params(&self) -> &[ValType] {
        &self.0.types[..self.0.signature.params.len()]
    }

    /// The types of the results.
    pub fn results(&self) -> &[ValType] {
        &self.0.types[self.0.signature.params.len()..]
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.0.signature
    }
}

fn number(ty: &ValType) -> u64 {
    let RefType { nullable, heap } = match ty {
        ValType::I32 => return 0,
        ValType::I64 => return 1,
        ValType::F32 => return 2,
        ValType::F64 => return 3,
        ValType::V128 => return 4,
        ValType::Ref(ty) => ty,
    };
    let heap = match heap {
        HeapType::Func => 1,
        HeapType::Extern => 2,
        HeapType::Exn => 3,
        HeapType::NoExn => 4,
        HeapType::Concrete(ty) => 5 + u64::from(ty.signature().id),
    };
    heap << 4 | u64::from(*nullable)
}

impl Drop for Interned {
    fn drop(&mut self) {
        let mut registry = REGISTRY.lock();
        // Another thread may have interned the same type anew since the last reference to this one went.
        if registry.live.get(&self.key).is_some_and(|entry| entry.strong_count() == 0) {
            registry.live.remove(&self.key);
        }
        registry.free_ids.push(self.signature.id);
        drop(registry);

        // Types can refer to each other in a chain of any length, so release them without recursion.
        let mut pending = std::mem::take(&mut self.types);
        while let Some(ty) = pending.pop() {
            if let ValType::Ref(RefType { heap: HeapType::Concrete(FuncType(inner)), .. }) = ty
                && let Some(mut last) = Arc::into_inner(inner)
            {
                pending.append(&mut last.types);
            }
        }
    }
}

impl PartialEq for FuncType {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for FuncType {}

impl fmt::Debug for FuncType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taking(ty: FuncType, nullable: bool) -> FuncType {
        FuncType::new([ValType::Ref(RefType { nullable, heap: HeapType::Concrete(ty) })], [])
    }

    #[test]
    fn types_are_equal_by_structure() {
        let unary = || FuncType::new([ValType::I32], []);
        assert_eq!(taking(unary(), true), taking(unary(), true));
        assert_ne!(taking(unary(), true), taking(unary(), false));
        assert_ne!(unary(), FuncType::new([], [ValType::I32]));
    }

    #[test]
    fn a_long_chain_of_types_is_released() {
        let root = FuncType::new([ValType::F64, ValType::F32], [ValType::I64]);
        drop((0..200_000).fold(root.clone(), |ty, _| taking(ty, true)));
        assert_eq!(Arc::strong_count(&root.0), 1);
    }
}
