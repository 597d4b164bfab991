//! The interpreter's handlers, each generated the first time that any function needs it.
//!
//! There are many thousands of possible steps and a program uses a few hundred, so this costs less at start-up than
//! a fixed set would, and lets a handler be as specific as is useful.

use std::cell::RefCell;
use std::sync::LazyLock;

use hashbrown::HashMap;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::handler;
use crate::interpreter::Step;
use crate::runtime::code::{CodeSpace, OutOfCodeMemory};
use crate::tiering::perf_map;

const ALIGNMENT: usize = 32;

#[derive(Default)]
struct Handlers {
    addresses: HashMap<Step, usize>,
    /// For each handler that calls, where the callee returns to.
    return_addresses: HashMap<usize, usize>,
    space: CodeSpace,
}

static HANDLERS: LazyLock<Mutex<Handlers>> = LazyLock::new(Mutex::default);

thread_local! {
    /// Translation looks up every step, and should not take a lock for each. A step is many small fields, which this
    /// hasher takes fastest.
    static KNOWN: RefCell<HashMap<Step, usize, FxBuildHasher>> = RefCell::default();
}

/// The address of the code for `step`.
pub fn handler_for(step: Step) -> Result<usize, OutOfCodeMemory> {
    if let Ok(Some(address)) = KNOWN.try_with(|known| known.borrow().get(&step).copied()) {
        return Ok(address);
    }
    let address = shared_handler_for(step)?;
    _ = KNOWN.try_with(|known| known.borrow_mut().insert(step, address));
    Ok(address)
}

fn shared_handler_for(step: Step) -> Result<usize, OutOfCodeMemory> {
    let mut handlers = HANDLERS.lock();
    if let Some(&address) = handlers.addresses.get(&step) {
        return Ok(address);
    }
    let (code, after_call) = handler::generate(step);
    let address = handlers.space.add_bytes(&code, ALIGNMENT)?;
    handlers.addresses.insert(step, address);
    handlers.return_addresses.extend(after_call.map(|offset| (address, address + offset as usize)));
    perf_map::record(address, code.len(), || format!("interpreter: {:?}", step.action));
    Ok(address)
}

/// Where the call that the handler at `address` makes returns to.
pub fn return_address_in(address: usize) -> usize {
    HANDLERS.lock().return_addresses[&address]
}

pub fn is_handler(address: usize) -> bool {
    HANDLERS.lock().space.contains(address)
}
