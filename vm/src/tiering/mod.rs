//! Which tier a function runs in, and how a running one moves between them.
//!
//! The interpreter polls here every so many calls and loop iterations, and compiled code comes here at a side exit.
//! The [`policy`] decides what to compile, the [`queue`] has it [`compile`]d, and [`installed`] code takes over.

mod compile;
mod installed;
pub mod perf_map;
mod policy;
mod queue;
mod stats;
mod transfer;

use std::sync::atomic::Ordering;

use compile::Pace;
pub use installed::ModuleCode;
pub use policy::TierState;
use policy::{Event, Policy};
pub use queue::CompileQueue;
use skerry_jit::abi::frame::{SavedRegisters, interpreted};
use skerry_jit::{Entry, ExitFrame, Resume};
pub use stats::{CompilerTotals, TierStats};

use crate::interpreter::Translation;
use crate::module::{Function, ModuleData};
use crate::runtime::frame::GuestFrame;
use crate::{Log, Module, Result, Tier, x64};

/// Where the interpreter's countdown ran out.
pub enum PollPoint {
    Entry,
    Loop,
}

fn function_of(module: &ModuleData, cell: usize) -> u32 {
    module.functions.index_of_cell(cell).expect("a function runs in an instance of its own module")
}

/// Reports a change of tier, if that was asked for.
fn log(module: &ModuleData, function: u32, event: impl FnOnce() -> String) {
    if module.engine.config().logs(Log::Tiers) {
        stats::print(&format!("[tiers] {}: {}\n", module.function_label(function), event()));
    }
}

/// Gives the function of `cell` an entry.
pub fn first_call(module: &Module, cell: usize) -> Result<()> {
    let function = module.0.function(function_of(&module.0, cell))?;
    if module.0.engine.config().tier == Tier::Jit && compile::compile(&module.0, function, Entry::Call, Pace::Thorough)
    {
        return Ok(());
    }
    let translation = Translation::new(&module.0, function)?;
    let translation = function.translation.get_or_init(|| translation);
    Policy::new(&module.0, function).start();
    let cell = module.0.functions.cell(function.index);
    cell.stream.store(translation.start(), Ordering::Release);
    // Another thread may have got here first, and may even have had the function compiled since.
    let entry = translation.handler_at(translation.start());
    _ = cell.entry.compare_exchange(x64::stubs().first_call, entry, Ordering::Release, Ordering::Relaxed);
    Ok(())
}

fn consult_policy(module: &Module, function: &Function, event: Event<'_>) {
    let wanted = Policy::new(&module.0, function).handle(event);
    wanted.into_iter().for_each(|job| module.0.engine.queue().submit(module, job));
}

/// If the interpreted `frame` can go on in compiled code, returns that code and fills `image` for it.
pub fn poll(
    module: &Module,
    cell: usize,
    frame: GuestFrame<'_>,
    point: PollPoint,
    image: &mut Vec<u64>,
) -> Option<usize> {
    let function = module.0.functions.called(function_of(&module.0, cell));
    let entry = match point {
        PollPoint::Entry => Entry::Call,
        PollPoint::Loop => Entry::Loop(function.translated().loop_at(frame.word(interpreted::SAVED_STEP) as usize)),
    };
    consult_policy(module, function, Event::Poll(entry));
    let Entry::Loop(header) = entry else { return None };
    let code = function.tier.lock().enter_loop(entry)?;
    module.0.code.count(|stats| &stats.osr_entries);
    log(&module.0, function.index, || format!("OSR entry at {header:?}"));
    transfer::copy_interpreted_frame(frame, function.translated(), image);
    Some(code)
}

/// Fills `image` with the interpreted frames that replace the compiled one above `stub`, and updates `registers`.
pub fn side_exit(module: &Module, stub: GuestFrame<'_>, registers: &mut SavedRegisters, image: &mut Vec<u64>) {
    let code = module.0.code.containing(stub.return_address() - 1).expect("a side exit comes from compiled code");
    let (function, exit) = (module.0.functions.called(code.function), code.exit_ending_at(stub.return_address()));
    let compiled = stub.caller().expect("the compiled frame is above");
    transfer::rebuild_interpreted_frames(compiled, registers, (&code.tables, exit), &module.0.functions, image);
    let ExitFrame { function: innermost, resume, .. } = exit.frames[0];
    module.0.code.count(|stats| &stats.side_exits);
    log(&module.0, function.index, || {
        let place = match resume {
            Resume::Block(block) => format!("to {block:?}"),
            Resume::AfterCall(offset) => format!("after the call at {offset:#x}"),
        };
        match exit.frames.len() {
            1 if innermost == function.index => format!("side exit {place}"),
            _ => format!("side exit {place} of inlined {}", module.0.function_label(innermost)),
        }
    });
    let translation = module.0.functions.called(innermost).translated();
    exit.surprise.into_iter().for_each(|surprise| translation.counters.count(surprise));
    let event = match (exit.surprise, resume) {
        (None, Resume::Block(header)) => Event::LeftForOuterLoop(translation.loop_at(translation.start_of(header))),
        _ => Event::Surprise(&code),
    };
    consult_policy(module, function, event);
}
