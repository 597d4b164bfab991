//! A module's compiled code. It stays until the module is dropped, since a replaced version may still be running.
//!
//! A direct call goes to its callee's newest code, or to a thunk that enters the interpreter. The module remembers
//! every such call and redirects them all whenever the callee gets new code, so no call pays for an indirection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashMap;
use hashbrown::hash_map::Entry as MapEntry;
use parking_lot::RwLock;
use skerry_jit::x64::Assembled;
use skerry_jit::{Code, Entry, SideExit};

use super::stats::{TierCounters, TierStats};
use crate::module::ModuleData;
use crate::runtime::code::{CodeSpace, OutOfCodeMemory};
use crate::runtime::unwind::{Catching, Landing};
use crate::x64;

const THUNK_ALIGNMENT: usize = 16;

/// One compiled version of a function.
pub struct InstalledCode {
    pub function: u32,
    pub entry: Entry,
    pub address: usize,
    pub size: usize,
    /// Without its bytes.
    pub tables: Code,
}

impl InstalledCode {
    pub fn inlined_calls(&self) -> usize {
        self.tables.inlined_calls()
    }

    pub fn exit_ending_at(&self, address: usize) -> &SideExit {
        let exits = &self.tables.exits;
        &exits[exits
            .binary_search_by_key(&(address - self.address), |exit| exit.end as usize)
            .expect("only an exit calls the stub")]
    }
}

#[derive(Default)]
pub struct ModuleCode {
    registry: RwLock<Registry>,
    counters: TierCounters,
}

#[derive(Default)]
struct Registry {
    space: CodeSpace,
    by_address: BTreeMap<usize, Arc<InstalledCode>>,
    callees: HashMap<u32, Callee>,
}

struct Callee {
    /// Where direct calls go now.
    address: usize,
    /// The end of each of them.
    calls: Vec<usize>,
}

impl ModuleCode {
    pub fn stats(&self) -> TierStats {
        self.counters.snapshot()
    }

    pub fn count(&self, counter: impl FnOnce(&TierCounters) -> &AtomicU64) {
        self.count_many(1, counter);
    }

    pub fn count_many(&self, events: usize, counter: impl FnOnce(&TierCounters) -> &AtomicU64) {
        counter(&self.counters).fetch_add(events as u64, Ordering::Relaxed);
    }

    pub fn containing(&self, address: usize) -> Option<Arc<InstalledCode>> {
        self.registry.read().containing(address).cloned()
    }

    /// What the call that returns to `address` does with an exception.
    pub fn catching_at(&self, address: usize) -> Catching {
        let registry = self.registry.read();
        let Some(code) = registry.containing(address - 1) else { return Catching::NotCompiled };
        code.tables.landing_after((address - code.address) as u32).map_or(Catching::No, |offset| {
            Catching::At(Landing { address: code.address + offset as usize, frame_size: code.tables.frame_size })
        })
    }

    /// The function and the offset in the module of each activation at the instruction at `address`, innermost first.
    pub fn frames_at(&self, address: usize) -> Option<Vec<(u32, u32)>> {
        self.containing(address).map(|code| code.tables.frames_at((address - code.address) as u32).collect())
    }

    /// Makes `code` executable, and if it starts at the function's entry has every call use it from now on.
    pub fn install(
        &self,
        module: &ModuleData,
        function: u32,
        entry: Entry,
        mut code: Code,
    ) -> Result<Arc<InstalledCode>, OutOfCodeMemory> {
        let registry = &mut *self.registry.write();
        let (bytes, calls) = (std::mem::take(&mut code.bytes), std::mem::take(&mut code.calls));
        let targets: Vec<usize> =
            calls.iter().map(|call| Ok(registry.callee(module, call.callee)?.address)).collect::<Result<_, _>>()?;
        let address = registry.space.add(bytes.len(), Assembled::ALIGNMENT, |placed, address| {
            placed.copy_from_slice(&bytes);
            for &offset in &code.absolutes {
                let word = placed[offset as usize..].first_chunk_mut().expect("the word is within the code");
                *word = (usize::from_le_bytes(*word) + address).to_le_bytes();
            }
            for (call, target) in calls.iter().zip(targets) {
                let distance = placed[..call.end as usize].last_chunk_mut().expect("the call is within the code");
                *distance = (target.wrapping_sub(address + call.end as usize) as u32).to_le_bytes();
            }
        })?;
        for call in calls {
            registry.callee(module, call.callee)?.calls.push(address + call.end as usize);
        }
        let installed = Arc::new(InstalledCode { function, entry, address, size: bytes.len(), tables: code });
        registry.by_address.insert(address, installed.clone());
        if entry == Entry::Call {
            let callee = registry.callees.entry(function).or_insert(Callee { address, calls: Vec::new() });
            callee.address = address;
            callee.calls.iter().for_each(|&call| registry.space.redirect_call(call, address));
            module.functions.cell(function).entry.store(address, Ordering::Release);
        }
        Ok(installed)
    }
}

impl Registry {
    fn containing(&self, address: usize) -> Option<&Arc<InstalledCode>> {
        let (_, code) = self.by_address.range(..=address).next_back()?;
        (address < code.address + code.size).then_some(code)
    }

    fn callee(&mut self, module: &ModuleData, function: u32) -> Result<&mut Callee, OutOfCodeMemory> {
        Ok(match self.callees.entry(function) {
            MapEntry::Occupied(known) => known.into_mut(),
            MapEntry::Vacant(unknown) => {
                let address =
                    self.space.add_bytes(&x64::entry_thunk(module.functions.cell(function)), THUNK_ALIGNMENT)?;
                unknown.insert(Callee { address, calls: Vec::new() })
            }
        })
    }
}
