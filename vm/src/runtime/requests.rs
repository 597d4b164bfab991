//! Everything that generated code asks of Rust comes through [`serve`], on the host's stack.

use std::panic::{AssertUnwindSafe, catch_unwind};

use skerry_jit::abi::context::{Context, FuncRef};
use skerry_jit::abi::frame::SavedRegisters;
use skerry_jit::operator::Builtin;
use smallvec::{SmallVec, smallvec};

use super::activation::{Activation, CallValues, Failure};
use super::backtrace::Site;
use super::exceptions::{self, Record};
use super::frame::GuestFrame;
use super::{builtins, unwind};
use crate::store::StoreCore;
use crate::tiering::{self, PollPoint};
use crate::{Exception, Result, Trap, x64};

/// The numbers of the requests that stubs make. The lowest are the builtins.
pub mod request {
    use super::Builtin;

    pub const NEW_EXCEPTION: u32 = Builtin::NewException as u32;
    pub const THROW: u32 = Builtin::Throw as u32;
    const FIRST: u32 = Builtin::ALL.len() as u32;

    /// Takes a cell that has no code yet, and answers with it once it has.
    pub const FIRST_CALL: u32 = FIRST;
    /// Takes saved registers, a host function and a transfer area, and leaves the results in those.
    pub const CALL_HOST: u32 = FIRST + 1;
    /// These take an interpreted frame, and answer with the compiled code that replaces it, or zero.
    pub const POLL_AT_ENTRY: u32 = FIRST + 2;
    pub const POLL_AT_LOOP: u32 = FIRST + 3;
    /// Takes saved registers and the stub's frame, and answers with the size of the interpreted frames' image.
    pub const SIDE_EXIT: u32 = FIRST + 4;
}

/// Comes back in two registers.
#[repr(C)]
pub struct Reply {
    value: u64,
    outcome: Outcome,
}

#[repr(u64)]
pub enum Outcome {
    Returned,
    /// The guest's frames must be abandoned.
    Failed,
    /// The value is an exception, and the store's header says where it lands.
    Caught,
}

impl Reply {
    fn returned(value: u64) -> Reply {
        Reply { value, outcome: Outcome::Returned }
    }

    fn failed(activation: &Activation<'_>, failure: Failure) -> Reply {
        activation.failure.set(Some(failure));
        Reply { value: 0, outcome: Outcome::Failed }
    }
}

/// # Safety
/// Only the stub for it may call this, with the arguments that `request` describes.
pub unsafe extern "C" fn serve(a: u64, b: u64, c: u64, d: u64, e: u64, request: u32) -> Reply {
    // SAFETY: the stub runs within an activation, whose store is valid and whose guest frames wait for us.
    unsafe {
        let activation = Activation::current().unwrap_unchecked();
        let failure = match catch_unwind(AssertUnwindSafe(|| answer(activation, request, [a, b, c, d, e]))) {
            Ok(Ok(reply)) => return reply,
            Ok(Err(mut error)) => {
                let store = &*activation.store;
                if let Some(frame) = GuestFrame::at(store.header.guest_frame) {
                    error.backtrace_mut().add_callers(store, frame);
                }
                Failure::Error(error)
            }
            Err(payload) => Failure::Panic(payload),
        };
        Reply::failed(activation, failure)
    }
}

/// # Safety
/// As for [`serve`].
#[inline]
unsafe fn answer(activation: &Activation<'_>, request: u32, arguments: [u64; 5]) -> Result<Reply> {
    let [first, second, third, ..] = arguments;
    // SAFETY: the stub recorded the running instance's context, and passed what the request describes.
    unsafe {
        let store = &mut *activation.store;
        let context = &*(store.header.caller as *const Context);
        activation.lowest_frame.set(store.header.guest_frame);
        let frame = |pointer: u64| GuestFrame::at(pointer as usize).unwrap_unchecked();
        let registers = || &mut *(first as *mut SavedRegisters);
        let value = match request {
            request::FIRST_CALL => {
                tiering::first_call(&store.instances[context.instance].module, first as usize)?;
                return Ok(Reply::returned(first));
            }
            request::POLL_AT_ENTRY | request::POLL_AT_LOOP => {
                let point = if request == request::POLL_AT_LOOP { PollPoint::Loop } else { PollPoint::Entry };
                let (module, frame) = (&store.instances[context.instance].module, frame(first));
                let code = tiering::poll(module, frame.interpreted_cell(), frame, point, &mut store.frame_image);
                store.header.frame_image = store.frame_image.as_ptr().expose_provenance();
                return Ok(Reply::returned(code.unwrap_or(0) as u64));
            }
            request::SIDE_EXIT => {
                let (module, stub) = (&store.instances[context.instance].module, frame(second));
                tiering::side_exit(module, stub, registers(), &mut store.frame_image);
                store.header.frame_image = store.frame_image.as_ptr().expose_provenance();
                let size = size_of_val(&store.frame_image[..]);
                // The new frame can be far larger than the old, and is written from the bottom up.
                while stub.caller().unwrap_unchecked().pointer() - activation.stack.usable().start < size {
                    activation.stack.grow(Some(stub)).then_some(()).ok_or(Trap::StackExhausted)?;
                }
                return Ok(Reply::returned(size as u64));
            }
            request::CALL_HOST => {
                let values = CallValues { registers: registers(), transfer: third as *mut u64 };
                if let Err(mut error) =
                    call_host(activation.store, context.instance, &*(second as *const FuncRef), values)
                {
                    // No code here can name a tag of another store, or hold its values.
                    let is_ours = |exception: &&Exception| exception.tag().store == (*activation.store).id;
                    let Some(exception) = error.downcast_ref().filter(is_ours) else { return Err(error) };
                    let record = exception.to_record(&mut *activation.store)?;
                    (*activation.store).trail.continue_from(std::mem::take(error.backtrace_mut()));
                    return Ok(throw(activation, record));
                }
                0
            }
            request::NEW_EXCEPTION => {
                let (exception, stub) = (
                    exceptions::allocate(store, (first as *const usize).read(), &[]),
                    frame(store.header.guest_frame as u64),
                );
                // It may be caught in this very frame, and so never be thrown from here.
                let thrower = stub.caller().unwrap_unchecked();
                store.trail.pass(thrower, Site::of_call(thrower, stub.return_address()));
                return Ok(Reply::returned(exception.address()));
            }
            request::THROW => return Ok(throw(activation, Record::at(first))),
            builtin => builtins::run(Builtin::ALL[builtin as usize], store, context.instance, arguments)?,
        };
        // Growing an unguarded memory moves it, and a host function may have run another instance.
        x64::set_heap_base((*context.heap).base.addr());
        Ok(Reply::returned(value))
    }
}

/// # Safety
/// As for [`serve`].
unsafe fn throw(activation: &Activation<'_>, exception: Record) -> Reply {
    // SAFETY: the guest is waiting for the reply.
    match unsafe { unwind::throw(&mut *activation.store, exception) } {
        Ok(()) => Reply { value: exception.address(), outcome: Outcome::Caught },
        Err(uncaught) => Reply::failed(activation, Failure::Error(uncaught)),
    }
}

/// # Safety
/// `function` must be a host function of `store`, and `call` must hold its arguments.
unsafe fn call_host(store: *mut StoreCore, caller: usize, function: &FuncRef, mut call: CallValues<'_>) -> Result<()> {
    // SAFETY: the type is interned, so it stays put while the function runs. The convention keeps within the area.
    unsafe {
        let signature = std::ptr::from_ref((&*store).host_function_types[function.index as usize].signature());
        let convention = (*signature).convention();
        let mut values: SmallVec<[u128; 12]> = smallvec![0; convention.params.len().max(convention.results.len())];
        convention.params().zip(&mut values).for_each(|((ty, passing), value)| *value = call.read(ty, passing));
        ((*store).call_host)(store, function.index, Some(caller), &mut values)?;
        convention.results().zip(&values).for_each(|((ty, passing), &value)| call.write(ty, passing, value));
        Ok(())
    }
}
