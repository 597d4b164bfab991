//! The fault handler claims the guest's faults on every thread, and leaves the host's own alone.

use std::os::unix::process::ExitStatusExt;
use std::thread;

use skerry::{Caller, Config, Engine, Module};

use crate::script::{instantiate, with_module};
use crate::support::guest::Guest;
use crate::support::mode::Mode;
use crate::support::rerun;
use crate::support::value::Call;

const MODULE: &str = r#"(import "host" "crash" (func $crash)) (memory (export "memory") 1)
    (func (export "crash") (call $crash))
    (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))
    (func $recurse (export "recurse") (call $recurse))"#;

/// An instance whose host function reads just past the guest's memory, where a read by the guest would be a trap.
fn guest(engine: &Engine, module: &Module) -> Guest {
    instantiate(engine, module, |linker, _| {
        let crash = |mut caller: Caller<'_, ()>| {
            let memory = caller.get_export("memory").unwrap().into_memory().unwrap();
            let end = memory.data_mut(&mut caller).unwrap().as_ptr_range().end;
            // SAFETY: none. This is the crash under test, and only a child process makes it.
            unsafe { end.read_volatile() };
        };
        linker.func_wrap("host", "crash", crash).unwrap();
    })
}

/// In the parent, runs `action` in a child process for the given mode, and returns the signal that ended it, if any.
fn fatal_signal(mode: Mode, action: fn(&mut Guest)) -> Option<i32> {
    if !rerun::is_child() {
        let output = rerun::command().envs(mode.flags()).output().unwrap();
        assert!(output.status.success() || output.status.signal().is_some(), "in {mode:?} mode: {output:?}");
        return output.status.signal();
    }
    // SAFETY: this only asks that the crash leave no core file.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    let engine = Engine::new(&Config::from_env().unwrap()).unwrap();
    let mut guest = guest(&engine, &Module::new(&engine, MODULE).unwrap());
    guest.follow(&steps! { 5 times load(-1) => MemoryOutOfBounds; });
    action(&mut guest);
    std::process::exit(0)
}

#[test]
fn guest_faults_are_traps_on_new_threads() {
    with_module(MODULE, |engine, module| {
        let steps = steps! { 3 times load(-1) => MemoryOutOfBounds; recurse() => StackExhausted; load(0) => [0]; };
        for _ in 0..2 {
            thread::scope(|scope| drop(scope.spawn(|| guest(engine, module).follow(&steps))));
        }
    });
}

#[test]
fn a_crash_in_a_host_function_is_not_a_trap() {
    // Without guard pages, whatever follows the memory may be readable.
    for mode in Mode::ALL.into_iter().filter(|mode| *mode != Mode::EagerChecked) {
        let signal = fatal_signal(mode, |guest| drop(guest.call(&Call::new("crash", []))));
        assert_eq!(signal, Some(libc::SIGSEGV), "in {mode:?} mode");
    }
}

#[test]
fn the_hosts_own_stack_overflow_still_reaches_rusts_handler() {
    fn descend(depth: u64) -> u64 {
        if depth == u64::MAX { 0 } else { std::hint::black_box(descend(depth + 1)) + 1 }
    }
    // Rust's handler prints its message and aborts. Were it bypassed, the signal would be SIGSEGV.
    assert_eq!(fatal_signal(Mode::Default, |_| assert_eq!(descend(0), 0)), Some(libc::SIGABRT));
}

#[test]
fn with_guard_pages_disabled_a_bad_access_raises_no_signal() {
    let trap_without_a_handler = |guest: &mut Guest| {
        // SAFETY: restoring the default action only makes the next fault fatal to this child process.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
        guest.follow(&steps! { load(1 << 16) => MemoryOutOfBounds; });
    };
    assert_eq!(fatal_signal(Mode::Eager, trap_without_a_handler), Some(libc::SIGSEGV));
    assert_eq!(fatal_signal(Mode::EagerChecked, trap_without_a_handler), None);
}

#[test]
fn a_fault_signal_that_is_sent_ends_the_process_and_not_just_its_handler() {
    // SAFETY: only a child process raises it.
    let signal = fatal_signal(Mode::Default, |_| _ = unsafe { libc::raise(libc::SIGSEGV) });
    assert_eq!(signal, Some(libc::SIGSEGV));
}
