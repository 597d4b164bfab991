//! The stack that guest code runs on. Each thread has one, with a guard below it in place of overflow checks.

use std::cell::OnceCell;
use std::ops::Range;

use skerry_jit::abi::STACK_GUARD;

use super::os::{self, Mapping};
use super::signals::SignalStack;
use crate::{Error, Result};

/// Interpreted frames hold every local, so this is far more than compiled code would need for the same depth.
const STACK_SIZE: usize = 64 << 20;
/// The top of the stack, whose memory is kept after an overflow.
const RETAINED: usize = 1 << 20;
/// What a host function, the compiler and a panic may need of the host's stack.
const HOST_RESERVE: usize = 128 << 10;

pub struct GuestStack {
    mapping: Mapping,
    host_limit: OnceCell<Option<usize>>,
    _signal_stack: SignalStack,
}

thread_local! {
    static STACK: OnceCell<GuestStack> = const { OnceCell::new() };
}

impl GuestStack {
    /// Runs `work` with this thread's stack, which is made on first use.
    pub fn with<R>(work: impl FnOnce(&GuestStack) -> Result<R>) -> Result<R> {
        let run = |cell: &OnceCell<GuestStack>| match cell.get() {
            Some(stack) => work(stack),
            None => {
                let stack =
                    Self::new().map_err(|error| Error::msg(format!("cannot make the guest's stack: {error}")))?;
                work(cell.get_or_init(|| stack))
            }
        };
        STACK.try_with(run).unwrap_or_else(|_| Err(Error::msg("cannot call the guest from a thread that is exiting")))
    }

    fn new() -> std::io::Result<GuestStack> {
        let mut mapping = Mapping::reserve(STACK_GUARD + STACK_SIZE)?;
        mapping.open(STACK_GUARD..STACK_GUARD + STACK_SIZE)?;
        Ok(GuestStack { mapping, host_limit: OnceCell::new(), _signal_stack: SignalStack::ensure()? })
    }

    /// The addresses that frames may use. The guard is just below.
    pub fn usable(&self) -> Range<usize> {
        let lowest = self.mapping.start().expose_provenance() + STACK_GUARD;
        lowest..lowest + STACK_SIZE
    }

    /// Whether the host's stack is too low for the guest to call the host again.
    pub fn host_is_exhausted(&self) -> bool {
        let marker = 0u8;
        let here = (&raw const marker).addr();
        // A caller on some other stack, such as a coroutine's, is outside this range and is not judged.
        self.host_limit
            .get_or_init(os::host_stack_limit)
            .is_some_and(|limit| (limit..limit + HOST_RESERVE).contains(&here))
    }

    /// Gives back the memory that an overflow touched.
    ///
    /// # Safety
    /// There may be no frames on the stack.
    pub unsafe fn trim(&self) {
        // SAFETY: without frames, nothing depends on the contents.
        unsafe { self.mapping.discard(STACK_GUARD..STACK_GUARD + STACK_SIZE - RETAINED) };
    }
}
