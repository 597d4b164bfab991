//! Moves a running function's state between an interpreted frame and a compiled one.
//!
//! Either way the state passes through an image, because the new frame takes the place of the old.

use skerry_jit::abi::frame::{self, SavedRegisters, interpreted};
use skerry_jit::abi::{WORD, registers};
use skerry_jit::{Code, Location, Resume, SideExit};

use crate::interpreter::Translation;
use crate::module::Functions;
use crate::runtime::frame::GuestFrame;
use crate::x64;

/// Copies the variables, for compiled code to load those that are live.
pub fn copy_interpreted_frame(frame: GuestFrame<'_>, translation: &Translation, image: &mut Vec<u64>) {
    image.clear();
    image.extend(
        (translation.frame.lowest_variable()..interpreted::SAVED_STEP)
            .step_by(WORD as usize)
            .map(|offset| frame.word(offset)),
    );
}

/// Makes the frames that the interpreter would have had at `exit`: one for the compiled function, which keeps its
/// frame pointer, and one below for each inlined call that is in progress.
///
/// The stub then takes from `saved` the callee-saved and result registers, the frame pointer, and where to go on.
pub fn rebuild_interpreted_frames(
    compiled: GuestFrame<'_>,
    saved: &mut SavedRegisters,
    (code, exit): (&Code, &SideExit),
    functions: &Functions,
    image: &mut Vec<u64>,
) {
    let at_exit = *saved;
    // Each value is read as if it were a vector. Nothing looks at what is above a narrower one.
    let read = |location: Location| match location {
        Location::Reg(reg) => at_exit.get(reg),
        Location::Slot(slot) => {
            let word = |number: i32| u128::from(compiled.word(frame::spill_slot(slot) + WORD * number));
            word(1) << u64::BITS | word(0)
        }
        Location::Constant(constant) => code.bits_of(constant),
    };
    exit.preserved.iter().for_each(|&(reg, location)| saved.set(reg, read(location)));
    // The image is written from the top down, and turned round at the end.
    image.clear();
    for state in exit.frames.iter().rev() {
        let (translation, top) = (functions.called(state.function).translated(), image.len());
        let pointer = (compiled.pointer() - size_of_val(&image[..])) as u64;
        image.resize(top + (translation.frame.size() / WORD) as usize, 0);
        let step = match state.resume {
            Resume::Block(block) => translation.start_of(block),
            Resume::AfterCall(offset) => translation.call_at(offset),
        };
        let mut write = |offset: i32, value: u64| image[top + (-offset / WORD) as usize - 1] = value;
        write(interpreted::PROFILE, translation.counters.address() as u64);
        write(interpreted::SAVED_STEP, step as u64);
        for &(variable, location) in &state.variables {
            for number in 0..translation.frame.widest.words() {
                let offset = translation.frame.variable(variable.0) + WORD * number as i32;
                write(offset, (read(location) >> (u64::BITS * number)) as u64);
            }
        }
        if let Some(start) = translation.frame.saved_registers() {
            frame::callee_saved_at(start).for_each(|(reg, offset)| write(offset, saved.get(reg) as u64));
        }
        let handler = translation.handler_at(step);
        let resume = match state.resume {
            Resume::AfterCall(_) => x64::return_address_in(handler),
            // A planned exit is at a loop that has, or will have, code of its own.
            Resume::Block(_) if exit.surprise.is_none() => x64::stubs().poll_at_loop,
            Resume::Block(_) => handler,
        };
        // These are the return address and the saved frame pointer of the next frame, if there is one.
        image.extend([resume as u64, pointer]);
    }
    for reg in [registers::FRAME, registers::RESUME_ADDRESS] {
        saved.set(reg, image.pop().expect("an exit has a frame").into());
    }
    let result = exit.frames[0].variables.last().map_or(0, |&(_, location)| read(location));
    [registers::INT_RESULT, registers::FLOAT_RESULT].into_iter().for_each(|reg| saved.set(reg, result));
    image.reverse();
}
