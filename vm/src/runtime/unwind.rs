//! Throwing: the search up the frames for a call that catches.
//!
//! Nothing has to be undone on the way. A compiled frame keeps nothing in registers across such a call, and an
//! interpreted one that has any saved the callee-saved registers at its entry.

use skerry_jit::abi::context::Context;
use skerry_jit::abi::frame::{callee_saved_at, foreign, interpreted};

use super::backtrace::Site;
use super::exceptions::Record;
use super::frame::GuestFrame;
use crate::module::ModuleData;
use crate::store::StoreCore;
use crate::{Error, Exception, Result, x64};

/// Fills in the store's header with where `exception` lands, or fails if nothing below the host's call catches it.
///
/// # Safety
/// The guest must be waiting for Rust, as the header says.
pub unsafe fn throw(store: &mut StoreCore, exception: Record) -> Result<()> {
    let StoreCore { header, trail, instances, .. } = store;
    trail.follow(exception);
    // SAFETY: the frames are suspended, and each instance's code is called with its context by way of the foreign stub.
    unsafe {
        let (mut callee, mut context) = (GuestFrame::at(header.guest_frame).unwrap_unchecked(), header.caller);
        while let Some(frame) = callee.caller() {
            let address = std::mem::replace(&mut callee, frame).return_address();
            if x64::stubs().contains(address) {
                context = frame.word(foreign::CALLER_CONTEXT) as usize;
                continue;
            }
            trail.pass(frame, Site::of_call(frame, address));
            let module = &instances[(*(context as *const Context)).instance].module.0;
            let landing = match module.code.catching_at(address) {
                Catching::At(landing) => Some(landing),
                Catching::No => None,
                Catching::NotCompiled => land_in_interpreter(module, frame, exception, &mut header.callee_saved),
            };
            if let Some(Landing { address, frame_size }) = landing {
                (header.landing, header.landing_stack) = (address, frame.pointer() - frame_size as usize);
                (header.guest_frame, header.caller) = (frame.pointer(), context);
                x64::set_heap_base((*(*(context as *const Context)).heap).base.addr());
                return Ok(());
            }
        }
    }
    let mut error = Error::from(Exception::from_record(store, exception));
    *error.backtrace_mut() = std::mem::take(&mut store.trail).into_backtrace(store);
    Err(error)
}

/// What the tables of compiled code say of a call.
pub enum Catching {
    At(Landing),
    No,
    NotCompiled,
}

/// Where a frame goes on with an exception.
pub struct Landing {
    pub address: usize,
    pub frame_size: i32,
}

/// If the call that `frame` is making catches, takes its second edge.
///
/// # Safety
/// It must be an interpreted frame of `module`.
unsafe fn land_in_interpreter(
    module: &ModuleData,
    frame: GuestFrame<'_>,
    exception: Record,
    registers: &mut [u64],
) -> Option<Landing> {
    // SAFETY: the caller vouches for the frame, whose layout the translation has.
    unsafe {
        let translation =
            module.functions.called(module.functions.index_of_cell(frame.interpreted_cell())?).translated();
        let saved = translation.frame.saved_registers()?;
        let catch = translation.catch_at(frame.word(interpreted::SAVED_STEP) as usize)?;
        let step = translation.start_of(catch.target);
        translation.counters.count_edge(catch.edge);
        frame.set_word(catch.slot, exception.address());
        frame.set_word(interpreted::SAVED_STEP, step as u64);
        registers.iter_mut().zip(callee_saved_at(saved)).for_each(|(register, (_, at))| *register = frame.word(at));
        Some(Landing { address: translation.handler_at(step), frame_size: translation.frame.size() })
    }
}
