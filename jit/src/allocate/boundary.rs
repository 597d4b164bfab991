//! The registers at the start of a block, and the moves that an edge needs to get there.

use smallvec::SmallVec;

use super::Location;
use super::assign::Allocator;
use super::demand::Demand;
use super::registers::RegisterFile;
use crate::machine::{Value, ValueKind};
use crate::schedule::BlockId;
use crate::tuning::{MAX_VOTERS, STORE_COST, USUALLY_IN_REGISTER};
use crate::x64::{Reg, RegSet};

/// A value that might start a merge in a register.
#[derive(Clone, Copy)]
struct Candidate {
    value: Value,
    demand: Demand,
    /// Its register on the hottest edge that has it in one, and that edge's rank.
    usual: Option<(usize, Reg)>,
    /// The share of arrivals that need no load to have it in a register, and that need a store not to.
    in_register: f32,
    dirty: f32,
    /// Whether some forward edge arrives without it in its slot.
    lacks_slot: bool,
}

impl Candidate {
    fn new(value: Value, demand: Demand) -> Candidate {
        Candidate { value, demand, usual: None, in_register: 0.0, dirty: 0.0, lacks_slot: false }
    }
}

impl Allocator<'_> {
    pub(super) fn enter_block(&mut self) {
        match self.cfg.predecessors[self.block] {
            [] => self.file = RegisterFile::default(),
            [only] if self.cfg.successors[only].len() > 1 => self.inherit(only),
            _ => self.merge(),
        }
    }

    /// The edge of a branch has no room for moves, so its block starts as the branch left off.
    fn inherit(&mut self, predecessor: BlockId) {
        let exit = self.exits[predecessor].expect("a branch comes before its edges");
        self.file = exit;
        for (reg, value) in exit.contents() {
            match self.demands.at_entry(self.block, value) {
                Some(demand) => self.occupy(reg, value, exit.dirty.contains(reg), demand),
                None => self.file.release(reg),
            }
        }
    }

    fn merge(&mut self) {
        let (block, cfg) = (self.block, self.cfg);
        let mut walked: SmallVec<BlockId, 8> =
            cfg.predecessors[block].iter().copied().filter(|&from| self.exits[from].is_some()).collect();
        walked.sort_by(|&a, &b| cfg.frequency(b).total_cmp(&cfg.frequency(a)));
        let mut candidates = self.candidates(&walked[..walked.len().min(MAX_VOTERS)]);
        candidates.retain(|candidate| self.deserves_register(candidate));
        candidates.sort_by(|a, b| {
            let rank = |candidate: &Candidate| candidate.usual.map_or(usize::MAX, |(rank, _)| rank);
            rank(a).cmp(&rank(b)).then(b.demand.soon.total_cmp(&a.demand.soon))
        });

        let forward = || walked.iter().filter(|&&from| from < block).filter_map(|&from| self.exits[from].as_ref());
        if walked.len() > MAX_VOTERS {
            for candidate in candidates.iter_mut().filter(|candidate| !candidate.lacks_slot) {
                candidate.lacks_slot =
                    forward().any(|exit| exit.find(candidate.value).is_some_and(|reg| exit.dirty.contains(reg)));
            }
        }
        self.file = RegisterFile::default();
        self.file.reserved = forward().next().map_or(RegSet::EMPTY, |exit| exit.reserved);
        // All who can have their usual register get it before the others choose.
        candidates.retain(|candidate| {
            let usual = candidate.usual.map(|(_, reg)| reg).filter(|&reg| self.file.free().contains(reg));
            usual.inspect(|&reg| self.occupy(reg, candidate.value, candidate.lacks_slot, candidate.demand)).is_none()
        });
        candidates.sort_by(|a, b| b.demand.soon.total_cmp(&a.demand.soon));
        for Candidate { value, demand, lacks_slot, .. } in candidates {
            if let Some(reg) =
                self.preferences.choose(self.code, &self.file, (value, demand), self.file.free(), RegSet::EMPTY)
            {
                self.occupy(reg, value, lacks_slot, demand);
            }
        }
        if cfg.is_loop(block) {
            self.file.reserved = self.file.occupied;
            self.file.contents().for_each(|(reg, value)| self.preferences.settle(value, reg));
        }
    }

    /// The block's phis, and the other live values that some of the `voters` have in registers.
    fn candidates(&self, voters: &[BlockId]) -> SmallVec<Candidate, 32> {
        let (block, phis) = (self.block, &self.code.blocks[self.block].phis);
        let total: f32 = voters.iter().map(|&from| self.cfg.frequency(from)).sum();
        let mut others: SmallVec<Candidate, 32> = SmallVec::new();
        let mut of_phis: SmallVec<Candidate, 8> = (phis.iter())
            .map(|&phi| Candidate {
                lacks_slot: true,
                ..Candidate::new(phi, self.demands.of_phi[phi].unwrap_or_default())
            })
            .collect();
        for (rank, &from) in voters.iter().enumerate() {
            let (exit, share) =
                (self.exits[from].as_ref().expect("voters have been walked"), self.cfg.frequency(from) / total);
            let vote = |candidate: &mut Candidate, reg: Reg| {
                let is_dirty = exit.dirty.contains(reg);
                candidate.usual.get_or_insert((rank, reg));
                candidate.in_register += share;
                candidate.dirty += if is_dirty { share } else { 0.0 };
                candidate.lacks_slot |= is_dirty && from < block;
            };
            for (reg, value) in exit.contents() {
                if let Some(known) = others.iter_mut().find(|candidate| candidate.value == value) {
                    vote(known, reg);
                } else if let Some(demand) = self.demands.at_entry(block, value) {
                    let mut candidate = Candidate::new(value, demand);
                    vote(&mut candidate, reg);
                    others.push(candidate);
                }
            }
            for (candidate, (input, phi)) in of_phis.iter_mut().zip(self.code.phi_copies(self.cfg, from)) {
                match exit.find(input) {
                    Some(reg) => vote(candidate, reg),
                    // Unless the input is in the phi's own slot, a move is needed either way.
                    None if self.home(input) != self.home(phi) => candidate.in_register += share,
                    None => {}
                }
            }
        }
        others.extend(of_phis.into_iter().filter(|candidate| self.demands.of_phi[candidate.value].is_some()));
        others
    }

    /// Whether loading it on the edges that lack it costs less than storing it on the others and loading it later.
    fn deserves_register(&self, candidate: &Candidate) -> bool {
        let cost_without = match self.code.values[candidate.value].kind {
            // It must be back by the return, but a call on the way would probably take its register again.
            ValueKind::Preserved(_) if !self.cfg.is_loop(self.block) => 1.0 - self.demands.call_ahead[self.block],
            ValueKind::Preserved(_) => 0.0,
            _ => candidate.demand.soon + STORE_COST * candidate.dirty,
        };
        candidate.in_register >= USUALLY_IN_REGISTER || 1.0 - candidate.in_register < cost_without
    }

    /// If `block` ends in a jump, brings its values to where the target expects them, and gives the phis theirs.
    pub(super) fn repair_edge(&mut self, block: BlockId) {
        let &[target] = &self.cfg.successors[block] else { return };
        (self.block, self.inst) = (block, self.code.terminator(block));
        let (exit, entry) = (self.exits[block].expect("every block has been walked"), self.entries[target]);
        for (reg, value) in exit.contents().filter(|&(reg, _)| exit.dirty.contains(reg)) {
            let expects_slot = entry.find(value).is_none_or(|reg| !entry.dirty.contains(reg));
            if expects_slot && self.demands.at_entry(target, value).is_some() {
                self.spill(value, reg);
            }
        }
        for (reg, value) in entry.contents().filter(|&(_, value)| self.code.values[value].block != target) {
            self.add_copy(value, self.locate(&exit, value), Location::Reg(reg));
        }
        for (input, phi) in self.code.phi_copies(self.cfg, block).filter(|&(_, phi)| self.demands.of_phi[phi].is_some())
        {
            let to = self.locate(&entry, phi);
            match exit.find(input) {
                Some(reg) if to == self.home(input) && exit.dirty.contains(reg) => self.spill(input, reg),
                _ if to == self.home(input) => {}
                _ => self.add_copy(phi, self.locate(&exit, input), to),
            }
        }
        self.resolve_copy();
    }
}
