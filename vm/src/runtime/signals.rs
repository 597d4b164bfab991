//! Turns faults in guest code into traps, and leaves every other fault to the handler that was there before.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::{Once, OnceLock};

use skerry_jit::abi::STACK_GUARD;

use super::activation::{Activation, Fault};
use super::code;
use super::frame::GuestFrame;
use super::os::Mapping;
use crate::Trap;
use crate::x64::{self, InterruptedState};

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGILL];
const SIGNAL_STACK_SIZE: usize = 64 << 10;
const SIGNAL_STACK_GUARD: usize = 4 << 10;

static PREVIOUS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

fn current_action(signal: c_int) -> libc::sigaction {
    // SAFETY: an all-zero action is valid, and this only reads the setting.
    unsafe {
        let mut action = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

fn install_handler() {
    static INSTALLED: Once = Once::new();
    // SAFETY: an all-zero `sigaction` is valid, and the previous actions are recorded before ours can run.
    INSTALLED.call_once(|| unsafe {
        PREVIOUS.get_or_init(|| SIGNALS.map(current_action));
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in SIGNALS {
            libc::sigaction(signal, &action, null_mut());
        }
    });
}

/// # Safety
/// Only the kernel calls this.
unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the fault's description and the interrupted thread's state.
    unsafe {
        let mut state = InterruptedState::new(context);
        // A code of zero or less means that some process sent the signal, and nothing faulted.
        if (*info).si_code > 0
            && code::is_generated(state.instruction())
            && let Some(activation) = Activation::current()
            && let Some(trap) = classify(signal, (*info).si_addr().addr(), state.instruction(), activation)
        {
            if trap == Trap::StackExhausted && activation.stack.grow(GuestFrame::at(state.frame())) {
                return;
            }
            let (instruction, frame, step) = (state.instruction(), state.frame(), state.step());
            activation.fault.set(Some(Fault { trap, instruction, frame, step }));
            state.resume_at(x64::stubs().unwind);
        } else {
            pass_on(signal, info, context);
        }
    }
}

/// The trap that a fault in generated code stands for. A fault that nothing intended stays a crash.
///
/// # Safety
/// `instruction` must be the faulting instruction, in generated code.
unsafe fn classify(signal: c_int, address: usize, instruction: usize, activation: &Activation<'_>) -> Option<Trap> {
    if signal == libc::SIGILL {
        // SAFETY: generated code is readable.
        return unsafe { x64::trap_at(instruction) };
    }
    let limit = activation.stack.usable().start;
    if (limit - STACK_GUARD..limit).contains(&address) {
        return Some(Trap::StackExhausted);
    }
    // SAFETY: the guest was running, so nothing is changing its store.
    let memories = unsafe { &(*activation.store).memories };
    memories.iter().any(|memory| memory.is_guarding(address)).then_some(Trap::MemoryOutOfBounds)
}

/// # Safety
/// The arguments must be those of a running signal handler.
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(previous) = PREVIOUS.get().map(|actions| &actions[usize::from(signal != SIGNALS[0])]) else { return };
    // SAFETY: the action's flags say which kind of function it holds.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        match previous.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            libc::SIG_DFL | libc::SIG_IGN => _ = libc::sigaction(signal, previous, null_mut()),
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
        // A fault happens again on return and meets the default action. A sent signal does not, and the process
        // would live on with no handler for its guests.
        if was_sent && current_action(signal).sa_sigaction == libc::SIG_DFL {
            libc::raise(signal);
        }
    }
}

/// Proof that this thread can handle a fault even when the guest's stack is full.
pub struct SignalStack {
    /// Absent when the thread came with one.
    own: Option<Mapping>,
}

impl SignalStack {
    pub fn ensure() -> std::io::Result<SignalStack> {
        install_handler();
        if current_signal_stack().ss_flags & libc::SS_DISABLE == 0 {
            return Ok(SignalStack { own: None });
        }
        let mapping = Mapping::reserve(SIGNAL_STACK_GUARD + SIGNAL_STACK_SIZE)?;
        mapping.open(SIGNAL_STACK_GUARD..SIGNAL_STACK_GUARD + SIGNAL_STACK_SIZE)?;
        let stack = libc::stack_t { ss_sp: lowest_address(&mapping), ss_flags: 0, ss_size: SIGNAL_STACK_SIZE };
        // SAFETY: the memory is open, and stays mapped until the stack is withdrawn.
        if unsafe { libc::sigaltstack(&stack, null_mut()) } != 0 {
            return Err(std::io::Error::last_os_error());
        }
        Ok(SignalStack { own: Some(mapping) })
    }
}

fn lowest_address(mapping: &Mapping) -> *mut c_void {
    mapping.start().wrapping_add(SIGNAL_STACK_GUARD).cast()
}

fn current_signal_stack() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: this only reads the setting.
    unsafe { libc::sigaltstack(null(), &mut stack) };
    stack
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        if self.own.as_ref().is_some_and(|mapping| current_signal_stack().ss_sp == lowest_address(mapping)) {
            let none = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
            // SAFETY: withdrawing the stack is always allowed outside a handler.
            unsafe { libc::sigaltstack(&none, null_mut()) };
        }
    }
}
