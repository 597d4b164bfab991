//! Which guest functions were running when a call failed.

use std::fmt;

use skerry_jit::abi::frame::interpreted;

use super::activation::Fault;
use super::frame::GuestFrame;
use crate::store::StoreCore;
use crate::{Module, Trap};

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
            self.frames.extend(locate(store, fault.instruction, frame, || fault.step));
        }
        self.add_callers(store, frame);
    }

    /// Adds the functions above `frame`, as far as the host's call.
    pub(super) fn add_callers(&mut self, store: &StoreCore, mut frame: GuestFrame<'_>) {
        while let Some(caller) = frame.caller() {
            let step = || caller.word(interpreted::SAVED_STEP) as usize;
            for found in locate(store, frame.return_address() - 1, caller, step) {
                if self.frames.len() >= MAX_FRAMES {
                    self.truncated = true;
                    return;
                }
                self.frames.push(found);
            }
            frame = caller;
        }
    }
}

/// What `frame` is doing while at `instruction`, inlined calls first. A stub's frame is nothing to the guest.
fn locate(store: &StoreCore, instruction: usize, frame: GuestFrame<'_>, step: impl Fn() -> usize) -> Vec<Frame> {
    // SAFETY: outside the step that builds it, a handler runs in a complete interpreted frame.
    let cell = crate::x64::is_handler(instruction).then(|| unsafe { frame.interpreted_cell() });
    let found = store.instances.iter().map(|instance| &instance.module).find_map(|module| {
        let frames = match cell {
            Some(cell) => {
                let function = module.0.functions.index_of_cell(cell)?;
                vec![(function, module.0.functions.called(function).translation.get()?.origin_of(step()))]
            }
            None => module.0.code.frames_at(instruction)?,
        };
        Some(frames.into_iter().map(|(function, offset)| Frame { module: module.clone(), function, offset }).collect())
    });
    found.unwrap_or_default()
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
