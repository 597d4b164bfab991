//! Turns copies that happen all at once into moves that happen one at a time.
//!
//! A destination is filled as soon as nothing still needs its old contents. What then remains are cycles, each of
//! which is rotated with swaps or opened with a temporary. Constants need no location, so they go last.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Location, Move};
use crate::abi::registers::FLOAT_SCRATCH;
use crate::operator::Type;
use crate::x64::{Class, Reg};

/// Holds one value of a cycle that goes through memory. No value's slot has this number.
pub const CYCLE_SLOT: u32 = u32::MAX;

/// What is known of a location during one copy.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// What it has still to receive.
    source: Option<(Location, Type)>,
    /// How many copies have still to read it.
    readers: u32,
}

#[derive(Default)]
pub struct ParallelCopy {
    /// (from, to, type). No two have the same destination.
    copies: Vec<(Location, Location, Type)>,
    registers: [Entry; Reg::COUNT],
    slots: HashMap<u32, Entry>,
}

impl ParallelCopy {
    pub fn add(&mut self, from: Location, to: Location, ty: Type) {
        if from != to {
            self.copies.push((from, to, ty));
        }
    }

    fn entry(&mut self, location: Location) -> &mut Entry {
        match location {
            Location::Reg(reg) => &mut self.registers[reg.index()],
            Location::Slot(slot) => self.slots.entry(slot).or_default(),
            Location::Constant(_) => unreachable!("constants are handled apart"),
        }
    }

    /// Emits the moves, and leaves this empty for the next copy.
    pub fn resolve(&mut self, mut emit: impl FnMut(Move)) {
        let mut copies = std::mem::take(&mut self.copies);
        let is_constant = |(from, ..): &&(Location, Location, Type)| matches!(from, Location::Constant(_));
        let moved = || copies.iter().filter(|copy| !is_constant(copy));
        for &(from, to, ty) in moved() {
            self.entry(from).readers += 1;
            self.entry(to).source = Some((from, ty));
        }
        for &(_, mut to, _) in moved() {
            while let &mut Entry { source: Some((from, ty)), readers: 0 } = self.entry(to) {
                emit(Move::Copy { from, to, ty });
                self.entry(to).source = None;
                self.entry(from).readers -= 1;
                to = from;
            }
        }
        for &(_, to, _) in moved() {
            self.rotate_cycle(to, &mut emit);
        }
        copies.iter().filter(is_constant).for_each(|&(from, to, ty)| emit(Move::Copy { from, to, ty }));
        copies.clear();
        self.copies = copies;
        self.slots.clear();
    }

    fn rotate_cycle(&mut self, start: Location, emit: &mut impl FnMut(Move)) {
        // Each receives from the next, and the last from the first.
        let (mut cycle, mut at) = (SmallVec::<(Location, Type), 8>::new(), start);
        while let Some((from, ty)) = std::mem::take(self.entry(at)).source {
            cycle.push((std::mem::replace(&mut at, from), ty));
        }
        let Some(&(last, ty)) = cycle.last() else { return };
        let registers: Option<SmallVec<Reg, 8>> =
            cycle.iter().map(|&(at, _)| if let Location::Reg(reg) = at { Some(reg) } else { None }).collect();
        let temp = match registers {
            Some(registers) if registers[0].class() == Class::Int => {
                return registers.windows(2).for_each(|pair| emit(Move::Swap(pair[0], pair[1])));
            }
            Some(_) => Location::Reg(FLOAT_SCRATCH),
            // The scratch register is needed for copying one slot to another.
            None => Location::Slot(CYCLE_SLOT),
        };
        emit(Move::Copy { from: start, to: temp, ty });
        cycle.windows(2).for_each(|pair| emit(Move::Copy { from: pair[1].0, to: pair[0].0, ty: pair[0].1 }));
        emit(Move::Copy { from: temp, to: last, ty });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Constant;

    const SEVEN: Location = Location::Constant(Constant::Bits(7));

    fn resolve(copy: &mut ParallelCopy, copies: impl IntoIterator<Item = (Location, Location)>) -> Vec<Move> {
        copies.into_iter().for_each(|(from, to)| copy.add(from, to, Type::I64));
        let mut moves = Vec::new();
        copy.resolve(|step| moves.push(step));
        moves
    }

    #[test]
    fn every_mapping_of_five_locations_is_carried_out() {
        let ints = [Reg::RAX, Reg::RCX, Reg::RDX, Reg::RBX, Reg::RSI].map(Location::Reg);
        let mixed = [ints[0], ints[1], ints[2], Location::Slot(0), Location::Slot(1)];
        let mut copy = ParallelCopy::default();
        for places in [ints, mixed, [0, 1, 2, 3, 4].map(|number| Location::Reg(Reg::xmm(number)))] {
            for mapping in 0..6usize.pow(5) {
                let source = |to: usize| places.get(mapping / 6usize.pow(to as u32) % 6).copied().unwrap_or(SEVEN);
                let mut holds: HashMap<Location, Location> = HashMap::new();
                for step in resolve(&mut copy, (0..5).map(|to| (source(to), places[to]))) {
                    let read = |at: Location| holds.get(&at).copied().unwrap_or(at);
                    match step {
                        Move::Copy { from, to, .. } => _ = holds.insert(to, read(from)),
                        Move::Swap(a, b) => {
                            let (a, b) = (Location::Reg(a), Location::Reg(b));
                            holds.extend([(a, read(b)), (b, read(a))]);
                        }
                    }
                }
                assert!(
                    (0..5).all(|to| holds.get(&places[to]).copied().unwrap_or(places[to]) == source(to)),
                    "{mapping}"
                );
            }
        }
    }

    #[test]
    fn a_constant_waits_until_its_destination_has_been_read() {
        let (a, b, seven) = (Location::Reg(Reg::RAX), Location::Reg(Reg::RBX), SEVEN);
        let moves = resolve(&mut ParallelCopy::default(), [(seven, a), (a, b)]);
        assert_eq!(
            moves,
            [Move::Copy { from: a, to: b, ty: Type::I64 }, Move::Copy { from: seven, to: a, ty: Type::I64 }]
        );
    }
}
