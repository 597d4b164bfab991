//! What the profile, or else the shape of the code, says about each branch and loop, and which paths to leave out.

use smallvec::SmallVec;

use crate::Pruning;
use crate::bytecode::{BlockIndex, Body, EdgeIndex, Exit, Instr, Profile};
use crate::ids::IdVec;
use crate::tuning::{CALL_SIZE, COUNT_SMOOTHING, SELECT_SMOOTHING, STATIC_TRAP_WEIGHT, STATIC_TRIPS};

#[derive(Clone, Copy, Default)]
struct BlockCounts {
    /// Arrivals along forward edges, and along back edges.
    forward: u64,
    backward: u64,
    /// Departures along its edges.
    branched: u64,
    /// For a block that never ran: about how much code that never ran it leads to, and whether that has a loop.
    cold_size: u32,
    leads_to_loop: bool,
}

pub struct Estimates<'a> {
    body: &'a Body,
    profile: Option<Profile>,
    pruning: Option<Pruning>,
    blocks: IdVec<BlockIndex, BlockCounts>,
}

impl<'a> Estimates<'a> {
    pub fn new(body: &'a Body, profile: Option<Profile>, pruning: Option<Pruning>) -> Self {
        let blocks = IdVec::filled(BlockCounts::default(), body.blocks.len());
        let mut estimates = Estimates { body, profile: None, pruning: None, blocks };
        if let Some(mut profile) = profile {
            // A jump's count is its block's, which for a loop's header is complete only after a first round.
            estimates.count_blocks(&mut profile);
            estimates.count_blocks(&mut profile);
            estimates.measure_cold_code();
            (estimates.profile, estimates.pruning) = (Some(profile), pruning);
        }
        estimates
    }

    pub fn is_profiled(&self) -> bool {
        self.profile.is_some()
    }

    pub fn may_prune(&self) -> bool {
        self.pruning.is_some()
    }

    fn runs(&self, block: BlockIndex) -> u64 {
        self.blocks[block].forward.saturating_add(self.blocks[block].backward)
    }

    fn count_blocks(&mut self, profile: &mut Profile) {
        self.blocks.ids().for_each(|block| self.blocks[block].forward = 0);
        self.blocks[Body::ENTRY].forward = profile.entries;
        for (index, block) in self.body.blocks.iter() {
            let runs = self.runs(index);
            (self.blocks[index].backward, self.blocks[index].branched) = (0, 0);
            if let Some(plain) = block.plain_edge() {
                profile.edges[plain] = runs.saturating_sub(block.catch_edge().map_or(0, |edge| profile.edges[edge]));
            }
            for edge in self.body.edges_of(index) {
                let target = self.body.edges[edge].target;
                let count = profile.edges[edge];
                self.blocks[index].branched = self.blocks[index].branched.saturating_add(count);
                let counts = &mut self.blocks[target];
                let arrivals = if target > index { &mut counts.forward } else { &mut counts.backward };
                *arrivals = arrivals.saturating_add(count);
            }
        }
    }

    fn measure_cold_code(&mut self) {
        for (index, block) in self.body.blocks.iter().rev() {
            if self.runs(index) > 0 {
                continue;
            }
            let size_of = |instr: &Instr| if instr.calls_function() { CALL_SIZE } else { 1 };
            let mut size = self.body.instrs[block.instrs.range()].iter().map(size_of).fold(1, u32::saturating_add);
            let mut has_loop = block.loop_end.is_some();
            for next in self.body.edges_of(index).map(|edge| self.blocks[self.body.edges[edge].target]) {
                size = size.saturating_add(next.cold_size);
                has_loop |= next.leads_to_loop;
            }
            (self.blocks[index].cold_size, self.blocks[index].leads_to_loop) = (size, has_loop);
        }
    }

    /// How often `block` runs for each call.
    pub fn frequency(&self, block: BlockIndex) -> f32 {
        self.profile.as_ref().map_or(1.0, |profile| self.runs(block) as f32 / profile.entries.max(1) as f32)
    }

    /// How many instructions run for each call.
    pub fn work(&self) -> f32 {
        self.body.blocks.iter().map(|(index, block)| self.frequency(index) * (block.instrs.len() + 1) as f32).sum()
    }

    /// About how many instructions are not left out.
    pub fn compiled_size(&self) -> usize {
        let is_kept = |block: BlockIndex| {
            self.pruning.is_none_or(|pruning| self.blocks[block].cold_size < pruning.min_size.max(1))
        };
        self.body.blocks.iter().filter(|&(index, _)| is_kept(index)).map(|(_, block)| block.instrs.len() + 1).sum()
    }

    /// The functions that an indirect call has reached, each with its share.
    pub fn callees(&self, site: u32) -> impl Iterator<Item = (u32, f32)> {
        self.profile.iter().flat_map(move |profile| {
            let site = &profile.call_sites[site as usize];
            let total = site.callees.iter().map(|&(_, count)| count as f32).sum::<f32>() + site.others as f32;
            site.callees.iter().map(move |&(function, count)| (function, count as f32 / (total + COUNT_SMOOTHING)))
        })
    }

    /// Whether to end with a side exit the path on which an indirect call misses all of its `guarded` targets.
    pub fn prunes_other_callees(&self, site: u32, guarded: usize) -> bool {
        let (Some(profile), Some(pruning)) = (&self.profile, self.pruning) else { return false };
        let site = &profile.call_sites[site as usize];
        let runs = site.callees.iter().fold(0, |runs: u64, &(_, count)| runs.saturating_add(count));
        site.others == 0 && site.callees.len() == guarded && runs >= pruning.min_runs.max(1)
    }

    /// How likely the condition of a `select` is to hold.
    pub fn select_probability(&self, site: u32) -> f32 {
        let counts = self.profile.as_ref().map_or([0; 2], |profile| profile.selects[site as usize]);
        let [failed, held] = counts.map(|count| count as f32 + SELECT_SMOOTHING);
        held / (held + failed)
    }

    /// How often a loop's header runs each time that the loop is entered.
    pub fn trips(&self, header: BlockIndex) -> f32 {
        match self.blocks[header].forward {
            0 => STATIC_TRIPS,
            entries => self.runs(header) as f32 / entries as f32,
        }
    }

    /// The innermost loop around `block`, if `edge` leaves it.
    fn loop_left_by(&self, block: BlockIndex, edge: EdgeIndex) -> Option<BlockIndex> {
        self.body.innermost_loop(block).filter(|&header| !self.body.loop_contains(header, self.body.edges[edge].target))
    }

    /// The probability of each edge that leaves `block`.
    pub fn probabilities(&self, block: BlockIndex) -> SmallVec<f32, 2> {
        let guess = |edge: EdgeIndex| match self.body.blocks[self.body.edges[edge].target].exit {
            Exit::Unreachable | Exit::Throw => STATIC_TRAP_WEIGHT,
            _ if self.body.blocks[block].catch_edge() == Some(edge) => STATIC_TRAP_WEIGHT,
            _ if self.loop_left_by(block, edge).is_some() => 1.0 / (STATIC_TRIPS - 1.0),
            _ => 1.0,
        };
        let weight = |edge: EdgeIndex| match &self.profile {
            Some(profile) if self.blocks[block].branched > 0 => {
                // A loop that has never been left still will be, once.
                let still_running =
                    self.loop_left_by(block, edge).is_some_and(|header| self.blocks[header].forward == 1);
                profile.edges[edge] as f32 + if still_running { 0.5 } else { COUNT_SMOOTHING }
            }
            _ => guess(edge),
        };
        let mut weights: SmallVec<f32, 2> = self.body.edges_of(block).map(weight).collect();
        let total: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        weights
    }

    /// Whether to end `edge` with a side exit in place of compiling what it leads to.
    pub fn prunes(&self, block: BlockIndex, edge: EdgeIndex) -> bool {
        let Some(pruning) = self.pruning else { return false };
        let target = self.blocks[self.body.edges[edge].target];
        let min_size = if target.leads_to_loop { pruning.min_loop_size } else { pruning.min_size };
        // However long a loop has run, it says nothing of its exits until it has been left many times.
        let evidence =
            self.loop_left_by(block, edge).map_or(u64::MAX, |header| self.blocks[header].forward.saturating_sub(1));
        target.cold_size >= min_size.max(1) && self.blocks[block].branched.min(evidence) >= pruning.min_runs.max(1)
    }
}
