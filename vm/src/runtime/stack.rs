//! The stack that guest code runs on. Each thread has one, with a guard below it in place of overflow checks.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use skerry_jit::abi::STACK_GUARD;

use super::frame::GuestFrame;
use super::os::{self, Mapping};
use super::signals::SignalStack;
use crate::{Error, Result};

const INITIAL_SIZE: usize = 64 << 20;
/// An interpreted frame holds every local, so a recursion that is shallow for compiled code can still fill the stack.
/// It then grows, up to this size, until there are as many frames as fit in the 512 KiB that other engines give.
const MAX_SIZE: usize = 1 << 30;
const PROMISED_DEPTH: usize = 1 << 15;
const TOP: usize = STACK_GUARD + MAX_SIZE;
/// The top of the stack, whose memory is kept after an overflow.
const RETAINED: usize = 1 << 20;
/// What a host function, the compiler and a panic may need of the host's stack.
const HOST_RESERVE: usize = 128 << 10;

pub struct GuestStack {
    mapping: Mapping,
    /// How much of the mapping, from its top, is open.
    size: Cell<usize>,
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
        let mapping = Mapping::reserve(TOP)?;
        mapping.open(TOP - INITIAL_SIZE..TOP)?;
        Ok(GuestStack {
            mapping,
            size: Cell::new(INITIAL_SIZE),
            host_limit: OnceCell::new(),
            _signal_stack: SignalStack::ensure()?,
        })
    }

    /// The addresses that frames may use. The guard is just below.
    pub fn usable(&self) -> Range<usize> {
        let top = self.mapping.start().expose_provenance() + TOP;
        top - self.size.get()..top
    }

    pub fn has_grown(&self) -> bool {
        self.size.get() > INITIAL_SIZE
    }

    /// Opens more of a full stack, unless it is deep enough already. This is safe to call from a signal handler.
    pub fn grow(&self, innermost: Option<GuestFrame<'_>>) -> bool {
        let is_shallow = std::iter::successors(innermost, |frame| frame.caller()).nth(PROMISED_DEPTH).is_none();
        let size = self.size.get() + INITIAL_SIZE;
        let grows = is_shallow && size <= MAX_SIZE && self.mapping.open(TOP - size..TOP).is_ok();
        if grows {
            self.size.set(size);
        }
        grows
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

    /// Gives back the memory that a deep recursion touched.
    ///
    /// # Safety
    /// There may be no frames on the stack.
    pub unsafe fn trim(&self) {
        // SAFETY: without frames, nothing depends on the contents.
        unsafe {
            self.mapping.discard(TOP - self.size.get()..TOP - RETAINED);
            if self.mapping.close(0..TOP - INITIAL_SIZE).is_ok() {
                self.size.set(INITIAL_SIZE);
            }
        }
    }
}
