//! What an `exnref` points to: a header, then the payload. Only the header changes once the payload is written.

use super::WORD;
use crate::operator::Type;

/// The address that stands for its tag.
pub const TAG: i32 = 0;
/// Other than zero once the host has a handle to it.
pub const IS_HELD: i32 = WORD;
const PAYLOAD: i32 = 2 * WORD;

/// The type and offset of each value in a payload of these `types`.
pub fn fields(types: &[Type]) -> impl Iterator<Item = (Type, i32)> {
    types.iter().scan(PAYLOAD, |next, &ty| Some((ty, std::mem::replace(next, *next + WORD * ty.words() as i32))))
}

/// The size of an exception with such a payload.
pub fn words(types: &[Type]) -> usize {
    (PAYLOAD / WORD) as usize + types.iter().map(|ty| ty.words() as usize).sum::<usize>()
}
