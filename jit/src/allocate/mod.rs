//! Register allocation, and with it the way out of SSA form.
//!
//! 1. [`demand`] finds what is live where, and from the profile how soon each value will be wanted.
//! 2. [`webs`] joins each phi with those of its inputs that it never overlaps. A web shares a slot and aims for one
//!    register, which is what makes most phi copies vanish.
//! 3. [`assign`] walks the blocks once, handing out registers and evicting whatever is wanted least. At a merge,
//!    [`boundary`] takes the assignment of the hot edges and leaves the cold ones to adapt.
//! 4. What an edge must still move, phis included, is one [`parallel_copy`].
//! 5. [`spills`] stores each evicted value where that is cheapest, and packs the slots.
//!
//! No step builds an interference graph, and each is close to linear in the size of the live sets.

mod assign;
mod boundary;
mod check;
mod demand;
#[cfg(test)]
mod demotion;
mod parallel_copy;
mod registers;
mod spills;
#[cfg(test)]
mod tests;
mod webs;

use std::fmt::Write;

pub use assign::allocate;
pub use check::check;
pub use demand::Demands;
pub use webs::Webs;

use crate::ids::{Groups, IdVec};
use crate::machine::{Constant, InstId, MachineCode, Value};
use crate::operator::Type;
use crate::schedule::Cfg;
use crate::x64::Reg;

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Reg(Reg),
    Slot(u32),
    Constant(Constant),
}

/// A move carries a whole vector, or else all of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Copy { from: Location, to: Location, ty: Type },
    Swap(Reg, Reg),
}

#[derive(Default)]
pub struct Allocation {
    /// For each of the code's operands.
    pub locations: Vec<Location>,
    /// Where each phi that is used starts its block.
    pub phis: IdVec<Value, Option<Location>>,
    /// What happens before each instruction.
    pub moves: Groups<InstId, Move>,
    /// The words of all slots together.
    pub slots: u32,
}

impl Allocation {
    pub fn describe(&self, code: &MachineCode, cfg: &Cfg) -> String {
        let name = |location| match location {
            Location::Reg(reg) => format!("{reg:?}"),
            Location::Slot(slot) => format!("slot{slot}"),
            Location::Constant(constant) => constant.to_string(),
        };
        let moves = |inst| {
            self.moves[inst].iter().fold(String::new(), |mut text, step| {
                _ = match *step {
                    Move::Copy { from, to, .. } => writeln!(text, "    {} <- {}", name(to), name(from)),
                    Move::Swap(a, b) => writeln!(text, "    {a:?} <-> {b:?}"),
                };
                text
            })
        };
        code.describe(cfg, moves, |operand| format!(":{}", name(self.locations[operand])))
    }
}
