//! Decides where evicted values are stored, and packs their slots into a frame.
//!
//! A value never changes, so one store anywhere above all its evictions does for them all. That is better than
//! storing at each when they are in a loop, and worse when they are on rare paths; the frequencies decide.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;

use super::assign::Allocator;
use super::parallel_copy::CYCLE_SLOT;
use super::{Allocation, Location, Move};
use crate::ids::{Groups, IdVec};
use crate::machine::{InstId, Role, Value};
use crate::schedule::BlockId;
use crate::tuning::SPILL_TIE;
use crate::x64::Reg;

#[derive(Clone, Copy)]
pub enum Edit {
    Move(Move),
    /// The value must be in its slot from here on.
    Spill {
        value: Value,
        from: Reg,
        block: BlockId,
    },
}

/// All the evictions of one value.
#[derive(Clone, Copy)]
struct Evictions {
    frequency: f32,
    dominator: BlockId,
    count: u32,
}

pub fn finish(mut allocator: Allocator<'_>) -> Allocation {
    let mut moves = place_stores(&allocator);
    let (slots, count) = pack_slots(&allocator, &moves);
    let rename = |location: &mut Location| {
        if let Location::Slot(web) = location {
            *web = if *web == CYCLE_SLOT { count - 1 } else { slots[Value(*web)] };
        }
    };
    let mut phis = IdVec::filled(None, allocator.code.values.len());
    for (block, contents) in allocator.code.blocks.iter() {
        for &phi in contents.phis.iter().filter(|&&phi| allocator.demands.of_phi[phi].is_some()) {
            rename(phis[phi].insert(allocator.locate(&allocator.entries[block], phi)));
        }
    }
    allocator.locations.iter_mut().for_each(rename);
    for (_, step) in &mut moves {
        if let Move::Copy { from, to, .. } = step {
            rename(from);
            rename(to);
        }
    }
    Allocation {
        locations: allocator.locations,
        phis,
        moves: Groups::new(allocator.code.insts.len(), &moves),
        slots: count,
    }
}

fn place_stores(allocator: &Allocator<'_>) -> Vec<(InstId, Move)> {
    let (code, cfg) = (allocator.code, allocator.cfg);
    let mut evictions: IdVec<Value, Option<Evictions>> = IdVec::filled(None, code.values.len());
    for &(_, edit) in &allocator.edits {
        if let Edit::Spill { value, block, .. } = edit {
            let all = evictions[value].get_or_insert(Evictions { frequency: 0.0, dominator: block, count: 0 });
            let dominator = cfg.dominators.common(all.dominator, block);
            *all = Evictions { frequency: all.frequency + cfg.frequency(block), dominator, count: all.count + 1 };
        }
    }
    let mut after_definition: IdVec<Value, Option<(InstId, Reg)>> = IdVec::filled(None, code.values.len());
    for (id, inst) in code.insts.iter() {
        for position in inst.operands.range().filter(|&position| code.operands[position].role == Role::Def) {
            if let Location::Reg(reg) = allocator.locations[position] {
                after_definition[code.operands[position].value] = Some((InstId(id.0 + 1), reg));
            }
        }
    }

    // These come before all other moves at their instruction, while the value is still where it was put.
    let mut moves = Vec::new();
    let store = |value: Value, from: Reg| Move::Copy {
        from: Location::Reg(from),
        to: allocator.home(value),
        ty: code.values[value].ty,
    };
    for value in code.values.ids() {
        let Some(all) = evictions[value] else { continue };
        let defined_in = code.values[value].block;
        let at_start = |block: BlockId| Some((block, (code.first_inst(block), allocator.entries[block].find(value)?)));
        let dominators = std::iter::once(all.dominator).chain(cfg.colder_dominators(all.dominator, defined_in));
        let at_definition = after_definition[value].map(|point| (defined_in, point)).or_else(|| at_start(defined_in));
        let points = dominators.filter(|&block| block != defined_in).filter_map(at_start).chain(at_definition);
        let coldest = points.min_by(|a, b| cfg.frequency(a.0).total_cmp(&cfg.frequency(b.0)));
        // At equal cost, one store is less code than several.
        let margin = if all.count > 1 { 1.0 + SPILL_TIE } else { 1.0 - SPILL_TIE };
        if let Some((_, (inst, reg))) = coldest.filter(|&(block, _)| cfg.frequency(block) < margin * all.frequency) {
            moves.push((inst, store(value, reg)));
            evictions[value] = None;
        }
    }
    moves.extend(allocator.edits.iter().filter_map(|&(inst, edit)| match edit {
        Edit::Move(step) => Some((inst, step)),
        Edit::Spill { value, from, .. } => evictions[value].map(|_| (inst, store(value, from))),
    }));
    moves
}

/// Gives each web that is ever stored a slot, shared with those of its size that live only in earlier or later blocks.
fn pack_slots(allocator: &Allocator<'_>, moves: &[(InstId, Move)]) -> (IdVec<Value, u32>, u32) {
    let (code, webs) = (allocator.code, allocator.webs);
    let mut spans: IdVec<Value, Option<(BlockId, BlockId)>> = IdVec::filled(None, code.values.len());
    let mut cycle_words = 0;
    for (_, step) in moves {
        match *step {
            Move::Copy { to: Location::Slot(CYCLE_SLOT), ty, .. } => cycle_words = ty.words().max(cycle_words),
            Move::Copy { to: Location::Slot(web), .. } => {
                spans[Value(web)] = Some((code.values[Value(web)].block, BlockId(0)))
            }
            _ => {}
        }
    }
    let mut extend = |value: Value, block: BlockId| {
        if let Some((first, last)) = &mut spans[webs.of(value)] {
            (*first, *last) = (block.min(*first), block.max(*last));
        }
    };
    code.values.iter().for_each(|(value, info)| extend(value, info.block));
    for block in code.blocks.ids() {
        allocator.demands.live_in[block].iter().for_each(|&value| extend(value, block));
        code.phi_copies(allocator.cfg, block).for_each(|(_, phi)| extend(phi, block));
    }

    let mut by_start: Vec<_> = spans.iter().filter_map(|(web, span)| span.map(|span| (span, web))).collect();
    by_start.sort_unstable();
    let (mut slots, mut total) = (IdVec::filled(0, code.values.len()), 0);
    let mut by_size: HashMap<u32, BinaryHeap<Reverse<(BlockId, u32)>>> = HashMap::new();
    for ((first, last), web) in by_start {
        let words = code.values[web].ty.words();
        let in_use = by_size.entry(words).or_default();
        let is_free = in_use.peek().is_some_and(|&Reverse((until, _))| until < first);
        let reused = if is_free { in_use.pop().map(|Reverse((_, slot))| slot) } else { None };
        slots[web] = reused.unwrap_or_else(|| {
            total += words;
            total - 1
        });
        in_use.push(Reverse((last, slots[web])));
    }
    (slots, total + cycle_words)
}
