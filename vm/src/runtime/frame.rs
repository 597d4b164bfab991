//! Reading the frames of a guest that is waiting for Rust.

use std::marker::PhantomData;

use skerry_jit::abi::frame::{self, interpreted, profile};

/// A frame on the guest stack.
#[derive(Clone, Copy)]
pub struct GuestFrame<'a> {
    pointer: usize,
    suspended: PhantomData<&'a ()>,
}

impl<'a> GuestFrame<'a> {
    /// The frame with this frame pointer, or none for the zero that ends the chain.
    ///
    /// # Safety
    /// It must be a frame pointer of guest code that will not run during `'a`.
    pub unsafe fn at(pointer: usize) -> Option<Self> {
        (pointer != 0).then_some(Self { pointer, suspended: PhantomData })
    }

    pub fn pointer(self) -> usize {
        self.pointer
    }

    /// The word at an offset that the frame's layout gives.
    pub fn word(self, offset: i32) -> u64 {
        // SAFETY: the frame is suspended, and its layout keeps within the stack.
        unsafe { (self.pointer.wrapping_add_signed(offset as isize) as *const u64).read() }
    }

    /// # Safety
    /// The frame's code must be ready to find `value` there.
    pub unsafe fn set_word(self, offset: i32, value: u64) {
        // SAFETY: as for `word`.
        unsafe { (self.pointer.wrapping_add_signed(offset as isize) as *mut u64).write(value) }
    }

    pub fn caller(self) -> Option<Self> {
        // SAFETY: every frame keeps its caller's pointer, and the caller is suspended too.
        unsafe { Self::at(self.word(frame::CALLER_FRAME) as usize) }
    }

    pub fn return_address(self) -> usize {
        self.word(frame::RETURN_ADDRESS) as usize
    }

    /// The address of the cell of the function that this frame interprets.
    ///
    /// # Safety
    /// It must be a complete interpreted frame.
    pub unsafe fn interpreted_cell(self) -> usize {
        // SAFETY: such a frame points to its function's profile.
        unsafe { cell_of_profile(self.word(interpreted::PROFILE)) }
    }
}

/// # Safety
/// `profile` must be the address of a function's profile.
pub unsafe fn cell_of_profile(profile: u64) -> usize {
    // SAFETY: this word of a profile never changes.
    unsafe { (profile as *const usize).add(profile::CELL).read() }
}
