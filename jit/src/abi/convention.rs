//! Where arguments and results travel.
//!
//! Arguments fill the registers of their class, and the first result has a register too. The rest share a transfer
//! area at the caller's stack pointer: arguments first, then results. The callee pops the arguments, which is what
//! lets a tail call change their number.

use super::registers::{self, FLOAT_ARGUMENTS, INT_ARGUMENTS};
use crate::operator::Type;
use crate::x64::Reg;

/// Where one argument or result travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Reg(Reg),
    /// This word of the transfer area.
    Stack(u32),
}

/// The calling convention for one function type.
#[derive(Clone, Copy, Debug)]
pub struct Convention<'a> {
    pub params: &'a [Type],
    pub results: &'a [Type],
}

impl<'a> Convention<'a> {
    /// Each parameter's type and place.
    pub fn params(self) -> impl Iterator<Item = (Type, Passing)> + use<'a> {
        let (mut ints, mut floats, mut words) = (INT_ARGUMENTS.iter(), FLOAT_ARGUMENTS.iter(), 0);
        self.params.iter().map(move |&ty| match if ty.is_float() { floats.next() } else { ints.next() } {
            Some(&reg) => (ty, Passing::Reg(reg)),
            None => {
                words += 1;
                (ty, Passing::Stack(words - 1))
            }
        })
    }

    /// Each result's type and place.
    pub fn results(self) -> impl Iterator<Item = (Type, Passing)> + use<'a> {
        let popped = if self.results.len() > 1 { self.popped_words() } else { 0 };
        (0..).zip(self.results).map(move |(index, &ty)| match index {
            0 => (ty, Passing::Reg(registers::result(ty))),
            _ => (ty, Passing::Stack(popped + index - 1)),
        })
    }

    /// The number of arguments on the stack.
    pub fn popped_words(self) -> u32 {
        self.params().filter(|(_, passing)| matches!(passing, Passing::Stack(_))).count() as u32
    }

    /// The size of the transfer area.
    pub fn transfer_words(self) -> u32 {
        self.popped_words() + self.results.len().saturating_sub(1) as u32
    }
}
