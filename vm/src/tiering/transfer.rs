//! Moves a running function's state between an interpreted frame and a compiled one.
//!
//! Either way the state passes through an image, because the new frame takes the place of the old.

use skerry_jit::abi::frame::{self, SavedRegisters, interpreted};
use skerry_jit::abi::{WORD, registers};
use skerry_jit::{Location, SideExit};

use crate::interpreter::Translation;
use crate::runtime::frame::GuestFrame;
use crate::x64;

/// Copies the variables, for compiled code to load those that are live.
pub fn copy_interpreted_frame(frame: GuestFrame<'_>, translation: &Translation, image: &mut Vec<u64>) {
    image.clear();
    image.extend((0..=translation.variables).rev().map(|index| frame.word(interpreted::variable(index))));
}

/// Makes the whole frame that the interpreter would have had at `exit`.
///
/// The stub then restores the callee-saved `saved` registers, and jumps to the address in the result register.
pub fn rebuild_interpreted_frame(
    compiled: GuestFrame<'_>,
    saved: &mut SavedRegisters,
    exit: &SideExit,
    translation: &Translation,
    image: &mut Vec<u64>,
) {
    let at_exit = *saved;
    let read = |location: Location| match location {
        Location::Reg(reg) => at_exit[reg.index()],
        Location::Slot(slot) => compiled.word(frame::spill_slot(slot)),
        Location::Constant(bits) => bits,
    };
    let step = translation.start_of(exit.block);
    image.clear();
    image.resize((translation.frame_size / WORD) as usize, 0);
    let mut write = |offset: i32, value: u64| image[((translation.frame_size + offset) / WORD) as usize] = value;
    write(interpreted::PROFILE, translation.counters.address() as u64);
    write(interpreted::SAVED_STEP, step as u64);
    exit.variables.iter().for_each(|&(variable, location)| write(interpreted::variable(variable.0), read(location)));
    exit.preserved.iter().for_each(|&(reg, location)| saved[reg.index()] = read(location));
    // A planned exit is at a loop that has, or will have, code of its own.
    let resume = if exit.surprise.is_some() { translation.handler_at(step) } else { x64::stubs().poll_at_loop };
    saved[registers::INT_RESULT.index()] = resume as u64;
}
