//! Which guest functions were running when a call failed.

use std::fmt;

use skerry_jit::abi::frame::interpreted;

use super::activation::Fault;
use super::exceptions::Record;
use super::frame::{GuestFrame, cell_of_profile};
use crate::store::StoreCore;
use crate::{Module, Trap, x64};

/// Runaway recursion leaves millions of frames, and the innermost tell the story.
const MAX_FRAMES: usize = 100;

/// The guest's functions that were running when a call failed, innermost first.
#[derive(Clone, Debug, Default)]
pub struct Backtrace {
    frames: Vec<Frame>,
    truncated: bool,
}

/// One running function of a [`Backtrace`].
#[derive(Clone)]
pub struct Frame {
    module: Module,
    function: u32,
    offset: u32,
}

impl Frame {
    /// The function's index in its module.
    pub fn function_index(&self) -> u32 {
        self.function
    }

    /// The function's name as the module gives it, which may be mangled.
    pub fn function_name(&self) -> Option<&str> {
        self.module.0.function_name(self.function)
    }

    /// The offset in the module of the instruction that trapped or made a call.
    pub fn module_offset(&self) -> usize {
        self.offset as usize
    }
}

impl Backtrace {
    /// The innermost 100 frames, or all if there are fewer.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Adds the function that faulted, whose frame is `frame`, and its callers.
    pub(super) fn add_fault(&mut self, store: &StoreCore, fault: Fault, frame: Option<GuestFrame<'_>>) {
        let Some(frame) = frame else { return };
        // The stack may have run out while this frame was being built.
        if fault.trap != Trap::StackExhausted {
            let profile = if x64::is_handler(fault.instruction) { frame.word(interpreted::PROFILE) } else { 0 };
            self.add(store, [Site { instruction: fault.instruction, profile, step: fault.step }]);
        }
        self.add_callers(store, frame);
    }

    /// Adds the functions above `frame`, as far as the host's call.
    pub(super) fn add_callers(&mut self, store: &StoreCore, frame: GuestFrame<'_>) {
        let callees = std::iter::successors(Some(frame), |frame| frame.caller());
        self.add(store, callees.filter_map(|callee| Some(Site::of_call(callee.caller()?, callee.return_address()))));
    }

    fn add(&mut self, store: &StoreCore, sites: impl IntoIterator<Item = Site>) {
        let mut found = sites.into_iter().flat_map(|site| site.frames(store));
        self.frames.extend(found.by_ref().take(MAX_FRAMES - self.frames.len()));
        self.truncated |= found.next().is_some();
    }
}

/// What a frame is doing, in a form that is quick to note down and outlives the frame.
#[derive(Clone, Copy)]
pub(super) struct Site {
    instruction: usize,
    /// These mean something only if the instruction is the interpreter's.
    profile: u64,
    step: usize,
}

impl Site {
    pub fn of_call(frame: GuestFrame<'_>, return_address: usize) -> Site {
        let (profile, step) = (frame.word(interpreted::PROFILE), frame.word(interpreted::SAVED_STEP) as usize);
        Site { instruction: return_address - 1, profile, step }
    }

    /// Inlined calls come first. A stub's frame is nothing to the guest.
    fn frames(self, store: &StoreCore) -> Vec<Frame> {
        // SAFETY: outside the step that builds it, a handler runs in a complete frame, whose module the store keeps.
        let cell = x64::is_handler(self.instruction).then(|| unsafe { cell_of_profile(self.profile) });
        let found = store.instances.iter().map(|instance| &instance.module).find_map(|module| {
            let frames = match cell {
                Some(cell) => {
                    let function = module.0.functions.index_of_cell(cell)?;
                    vec![(function, module.0.functions.called(function).translation.get()?.origin_of(self.step))]
                }
                None => module.0.code.frames_at(self.instruction)?,
            };
            Some(
                frames
                    .into_iter()
                    .map(|(function, offset)| Frame { module: module.clone(), function, offset })
                    .collect(),
            )
        });
        found.unwrap_or_default()
    }
}

/// The frames that the latest exception has passed.
///
/// A `try` that does not match it, or only cleans up, throws it again. By then those below are gone, yet if nothing
/// catches it in the end they are what the user needs to see.
#[derive(Default)]
pub struct Trail {
    exception: Option<Record>,
    /// What it passed before a host function threw it.
    earlier: Backtrace,
    sites: Vec<Site>,
    /// The frame of the last of those.
    highest: usize,
}

impl Trail {
    pub(super) fn start(&mut self, exception: Record) {
        (self.exception, self.earlier, self.highest) = (Some(exception), Backtrace::default(), 0);
        self.sites.clear();
    }

    /// Starts again, unless it is on the way of `exception` already.
    pub(super) fn follow(&mut self, exception: Record) {
        if self.exception != Some(exception) {
            self.start(exception);
        }
    }

    pub(super) fn continue_from(&mut self, earlier: Backtrace) {
        self.earlier = earlier;
    }

    pub(super) fn pass(&mut self, frame: GuestFrame<'_>, site: Site) {
        if frame.pointer() > self.highest && self.sites.len() <= MAX_FRAMES {
            self.highest = frame.pointer();
            self.sites.push(site);
        }
    }

    pub(super) fn into_backtrace(mut self, store: &StoreCore) -> Backtrace {
        self.earlier.add(store, self.sites);
        self.earlier
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#8x} - {}", self.offset, crate::module::label(self.function, self.function_name()))
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Backtrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, frame) in self.frames.iter().enumerate() {
            write!(f, "{}{depth:4}: {frame}", if depth == 0 { "" } else { "\n" })?;
        }
        if self.truncated { f.write_str("\n      ... and more frames") } else { Ok(()) }
    }
}
