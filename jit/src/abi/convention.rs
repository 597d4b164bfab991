//! Where arguments and results travel.
//!
//! Arguments fill the registers of their class, and the first result has a register too. The rest share a transfer
//! area at the caller's stack pointer: arguments first, then results. The callee pops the arguments, which is what
//! lets a tail call change their number.

use super::registers::{self, FLOAT_ARGUMENTS, INT_ARGUMENTS};
use crate::operator::Type;
use crate::x64::{Class, Reg};

/// Where one argument or result travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Reg(Reg),
    /// The transfer area, from this word.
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
        self.params.iter().map(move |&ty| match if Class::of(ty) == Class::Int { ints.next() } else { floats.next() } {
            Some(&reg) => (ty, Passing::Reg(reg)),
            None => (ty, take_words(&mut words, ty)),
        })
    }

    /// Each result's type and place.
    pub fn results(self) -> impl Iterator<Item = (Type, Passing)> + use<'a> {
        let mut words = if self.results.len() > 1 { self.popped_words() } else { 0 };
        (0..).zip(self.results).map(move |(index, &ty)| match index {
            0 => (ty, Passing::Reg(registers::result(ty))),
            _ => (ty, take_words(&mut words, ty)),
        })
    }

    /// The words of arguments on the stack.
    pub fn popped_words(self) -> u32 {
        self.params().filter(|(_, passing)| matches!(passing, Passing::Stack(_))).map(|(ty, _)| ty.words()).sum()
    }

    /// The size of the transfer area.
    pub fn transfer_words(self) -> u32 {
        self.popped_words() + self.results.iter().skip(1).map(|ty| ty.words()).sum::<u32>()
    }
}

fn take_words(next: &mut u32, ty: Type) -> Passing {
    Passing::Stack(std::mem::replace(next, *next + ty.words()))
}
