//! One call from the host into the guest.
//!
//! The guest runs on its own stack, and whenever it needs Rust it switches back to the host's. A trap therefore
//! abandons only guest frames: it never jumps over a Rust destructor.

use std::any::Any;
use std::cell::Cell;
use std::ptr::{NonNull, null};

use skerry_jit::abi::context::FuncRef;
use skerry_jit::abi::convention::{Convention, Passing};
use skerry_jit::abi::frame::SavedRegisters;
use skerry_jit::operator::Type;
use smallvec::SmallVec;

use super::frame::GuestFrame;
use super::stack::GuestStack;
use super::words;
use crate::store::StoreCore;
use crate::{Error, Result, Trap, x64};

/// Holds a call's arguments and then its results.
pub type Values = SmallVec<u128, 12>;

/// A trap that the fault handler caught, with the registers that locate it.
#[derive(Clone, Copy)]
pub struct Fault {
    pub trap: Trap,
    pub instruction: usize,
    pub frame: usize,
    /// The interpreter's step, if the instruction is the interpreter's.
    pub step: usize,
}

/// How Rust code that the guest called has failed.
pub enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

pub struct Activation<'a> {
    pub store: *mut StoreCore,
    pub stack: &'a GuestStack,
    /// The lowest frame while Rust runs for the guest. The store has it too, but may be lent to another thread.
    pub lowest_frame: Cell<usize>,
    pub fault: Cell<Option<Fault>>,
    pub failure: Cell<Option<Failure>>,
}

thread_local! {
    static CURRENT: Cell<*const Activation<'static>> = const { Cell::new(null()) };
}

impl Activation<'_> {
    /// This thread's innermost call into the guest. This is safe to call from a signal handler.
    ///
    /// # Safety
    /// The reference may not be kept beyond that call.
    pub unsafe fn current<'a>() -> Option<&'a Activation<'a>> {
        // SAFETY: `enter` withdraws an activation before it goes out of scope.
        unsafe { CURRENT.get().as_ref() }
    }
}

/// Calls a function of an instance. `values` holds the arguments, and afterwards the results.
///
/// # Safety
/// `function` must belong to an instance in `store` and have `convention`, and the arguments must be of its types.
pub unsafe fn enter(
    store: *mut StoreCore,
    function: NonNull<FuncRef>,
    convention: Convention<'_>,
    values: &mut [u128],
) -> Result<()> {
    // SAFETY: the transfer area is checked to be on the stack and below every live frame; the rest is the caller's word.
    GuestStack::with(|stack| unsafe {
        let (outer, usable) = (Activation::current(), stack.usable());
        let top = outer.map_or(usable.end, |outer| outer.lowest_frame.get());
        let transfer = top - function.as_ref().transfer_words as usize * size_of::<u64>();
        if transfer < usable.start || (outer.is_some() && stack.host_is_exhausted()) {
            return Err(Trap::StackExhausted.into());
        }
        let mut registers = SavedRegisters::default();
        let mut arguments = CallValues { registers: &mut registers, transfer: transfer as *mut u64 };
        convention.params().zip(&*values).for_each(|((ty, passing), &value)| arguments.write(ty, passing, value));

        let activation =
            Activation { store, stack, lowest_frame: Cell::new(top), fault: Cell::new(None), failure: Cell::new(None) };
        if (*store).header.stack_top != 0 {
            (*store).outer_headers.push((*store).header);
        }
        (*store).header.stack_top = top;
        let outer_activation = CURRENT.replace(std::ptr::from_ref(&activation).cast());
        (x64::stubs().enter)(arguments.registers, function.as_ptr(), transfer);
        CURRENT.set(outer_activation);
        (*store).header = (*store).outer_headers.pop().unwrap_or_default();

        let trapped = |fault: Fault| {
            let mut error = Error::from(fault.trap);
            error.backtrace_mut().add_fault(&*store, fault, GuestFrame::at(fault.frame));
            Failure::Error(error)
        };
        let failure = activation.fault.get().map(trapped).or_else(|| activation.failure.take());
        if failure.is_none() {
            convention.results().zip(values).for_each(|((ty, passing), value)| *value = arguments.read(ty, passing));
        }
        let has_overflowed = activation.fault.get().is_some_and(|fault| fault.trap == Trap::StackExhausted);
        if outer.is_none() && (has_overflowed || stack.has_grown()) {
            stack.trim();
        }
        match failure {
            Some(Failure::Error(error)) => Err(error),
            Some(Failure::Panic(payload)) => std::panic::resume_unwind(payload),
            None => Ok(()),
        }
    })
}

/// The registers and the transfer area of a call between Rust and the guest.
pub struct CallValues<'a> {
    pub registers: &'a mut SavedRegisters,
    pub transfer: *mut u64,
}

impl CallValues<'_> {
    /// # Safety
    /// `passing` must be within the transfer area, if it is on the stack.
    pub unsafe fn read(&self, ty: Type, passing: Passing) -> u128 {
        match passing {
            Passing::Reg(reg) if ty.is_vector() => self.registers.get(reg),
            // Above a narrower value there may be anything.
            Passing::Reg(reg) => (self.registers.get(reg) as u64 & ty.mask()).into(),
            // SAFETY: the caller vouches for the place.
            Passing::Stack(word) => unsafe { words::read(ty, self.transfer.add(word as usize)) },
        }
    }

    /// # Safety
    /// As for `read`.
    pub unsafe fn write(&mut self, ty: Type, passing: Passing, bits: u128) {
        match passing {
            Passing::Reg(reg) => self.registers.set(reg, bits),
            // SAFETY: the caller vouches for the place.
            Passing::Stack(word) => unsafe { words::write(ty, self.transfer.add(word as usize), bits) },
        }
    }
}
