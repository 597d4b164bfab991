//! Memory that Rust shares with generated code, and values in it.

use std::ptr::NonNull;

use skerry_jit::operator::Type;

/// Words that stay where they are, and that generated code may write.
pub struct Words(NonNull<[u64]>);

impl Words {
    pub fn zeroed(count: usize) -> Words {
        Words(NonNull::from(Box::leak(std::iter::repeat_n(0, count).collect())))
    }

    pub fn start(&self) -> NonNull<u64> {
        self.0.cast()
    }

    /// # Safety
    /// Nothing may write them while they are borrowed.
    pub unsafe fn contents(&self) -> &[u64] {
        // SAFETY: they are ours, and the caller vouches for the rest.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        // SAFETY: the words came from a box, and their owner has let go of them.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// # Safety
/// `from` must point to as many words as a `ty` takes.
pub unsafe fn read(ty: Type, from: *const u64) -> u128 {
    // SAFETY: the caller vouches for the words.
    unsafe { if ty.is_vector() { from.cast::<u128>().read_unaligned() } else { (from.read() & ty.mask()).into() } }
}

/// # Safety
/// As for [`read`].
pub unsafe fn write(ty: Type, to: *mut u64, bits: u128) {
    // SAFETY: the caller vouches for the words.
    unsafe { if ty.is_vector() { to.cast::<u128>().write_unaligned(bits) } else { to.write(bits as u64) } }
}
