//! When to compile.
//!
//! A function is compiled once interpreting it has cost as much as compiling it will, so neither choice can waste
//! more than the other would have. The same account is then opened again: time lost to side exits, and to
//! activations that are still in the interpreter, pays for recompiling and for entries into their loops.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::MutexGuard;
use skerry_jit::bytecode::BlockIndex;
use skerry_jit::tuning::{
    COMPILE_COST_FIXED, COMPILE_COST_PER_BYTE, COMPILE_COST_PER_INSTRUCTION, EXIT_COST, EXIT_TICKS, MIN_CHECK_INTERVAL,
    POLL_INTERVAL, PRUNED_RECOMPILES,
};
use skerry_jit::{Entry, Pruning};
use smallvec::SmallVec;

use super::installed::InstalledCode;
use super::queue::Job;
use crate::interpreter::Counters;
use crate::module::{Function, ModuleData};
use crate::{Config, Feature, Tier};

/// What has been compiled for one function, and the account of its interpretation.
///
/// A tick is a call or a loop iteration, and work is measured in instructions interpreted.
#[derive(Default)]
pub struct TierState {
    versions: Vec<Version>,
    /// The compiles that have been asked for, each with the count that ranks it in the queue.
    pending: Vec<(Entry, Arc<AtomicU64>)>,
    recompiles: u32,
    has_failed: bool,
    /// Whether the last loop to be compiled has not been entered since.
    osr_went_unused: bool,
    /// The ticks so far, those that the countdown was last set to, and when the work is next added up.
    ticks: u64,
    countdown: u64,
    next_check: u64,
    /// The work charged for side exits so far.
    exit_work: u64,
    /// The totals when a compile was last asked for.
    paid: Totals,
    /// What a tick adds to the rank of a pending compile: its work, as millionths of the compile's cost.
    heat_per_tick: u64,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    work: u64,
    entries: u64,
    ticks: u64,
}

struct Version {
    code: Arc<InstalledCode>,
    surprises: u64,
}

impl TierState {
    /// The address of the code for a loop that the interpreter is about to leave for it.
    pub fn enter_loop(&mut self, entry: Entry) -> Option<usize> {
        let address = self.code_for(entry)?.address;
        self.osr_went_unused = false;
        Some(address)
    }

    fn code_for(&self, entry: Entry) -> Option<&InstalledCode> {
        self.versions.iter().map(|version| &*version.code).find(|code| code.entry == entry)
    }

    /// What the next compile may leave out.
    pub fn pruning(&self, config: &Config) -> Option<Pruning> {
        // A threshold stands for all of the cost model, this included.
        let pruning = config.threshold.map_or_else(Pruning::default, |count| Pruning {
            min_runs: u64::from(count / 2),
            min_size: 0,
            min_loop_size: 0,
        });
        (config.has(Feature::SideExits) && self.recompiles < PRUNED_RECOMPILES).then_some(pruning)
    }

    /// Records that `entry` is about to be compiled again, unless some compile is on its way already.
    pub fn begin_redo(&mut self, entry: Entry) -> bool {
        let is_free = self.pending.iter().all(|&(pending, _)| pending != entry);
        self.pending.extend(is_free.then(|| (entry, Arc::default())));
        is_free
    }

    /// Records the outcome of compiling for `entry`, and returns whether that replaced other code.
    pub fn finish(&mut self, entry: Entry, code: Option<Arc<InstalledCode>>) -> bool {
        self.pending.retain(|&(pending, _)| pending != entry);
        let Some(code) = code else {
            self.has_failed = true;
            return false;
        };
        let replaces = self.code_for(entry).is_some();
        self.osr_went_unused |= entry != Entry::Call && !replaces;
        self.versions.retain(|version| version.code.entry != entry);
        self.versions.push(Version { code, surprises: 0 });
        replaces
    }
}

pub enum Event<'a> {
    /// The countdown ran out here.
    Poll(Entry),
    /// This code met a path that it had left out.
    Surprise(&'a InstalledCode),
    /// Code for an inner loop ended at this outer header, as it was built to.
    LeftForOuterLoop(BlockIndex),
}

/// The decisions for one interpreted function, while its state is locked.
pub struct Policy<'a> {
    config: &'a Config,
    function: &'a Function,
    counters: &'a Counters,
    state: MutexGuard<'a, TierState>,
    jobs: SmallVec<Job, 2>,
}

impl<'a> Policy<'a> {
    pub fn new(module: &'a ModuleData, function: &'a Function) -> Self {
        let counters = &function.translated().counters;
        Self { config: module.engine.config(), function, counters, state: function.tier.lock(), jobs: SmallVec::new() }
    }

    pub fn start(mut self) {
        self.state.next_check = MIN_CHECK_INTERVAL;
        self.restart_countdown();
    }

    /// Returns the compiles to queue.
    pub fn handle(mut self, event: Event<'_>) -> SmallVec<Job, 2> {
        match event {
            Event::Poll(at) => {
                self.pass_time(self.state.countdown);
                self.consider(Some(at));
            }
            Event::Surprise(code) => {
                self.pass_time(EXIT_TICKS);
                self.state.exit_work += EXIT_COST;
                let current = self.state.versions.iter_mut().find(|version| std::ptr::eq(&*version.code, code));
                current.into_iter().for_each(|version| version.surprises += 1);
                self.consider(None);
            }
            Event::LeftForOuterLoop(header) => self.request_if_missing(Entry::Loop(header)),
        }
        self.restart_countdown();
        self.jobs
    }

    fn pass_time(&mut self, ticks: u64) {
        self.state.ticks = self.state.ticks.saturating_add(ticks);
        for (_, heat) in &self.state.pending {
            heat.fetch_add(ticks.saturating_mul(self.state.heat_per_tick), Ordering::Relaxed);
        }
    }

    fn restart_countdown(&mut self) {
        let state = &mut *self.state;
        let awaits_loop =
            !state.pending.is_empty() || state.versions.iter().any(|version| version.code.entry != Entry::Call);
        state.countdown = match self.config.threshold {
            _ if (state.has_failed && !awaits_loop) || self.config.tier != Tier::Auto => u64::MAX,
            Some(count) => count.into(),
            None if awaits_loop => POLL_INTERVAL,
            None => state.next_check.saturating_sub(state.ticks),
        };
        self.counters.set_countdown(state.countdown.saturating_sub(1));
    }

    /// Asks for compiles if they have been paid for. `at` is where the interpreter is, if it is polling.
    fn consider(&mut self, at: Option<Entry>) {
        if !self.state.pending.is_empty() || self.state.has_failed || self.config.tier != Tier::Auto {
            return;
        }
        let (is_long_running, min_surprises) = match self.config.threshold {
            Some(count) => (true, u64::from(count).max(1)),
            None => {
                let Some(is_long_running) = self.settle_account() else { return };
                let surprises: u64 = self.state.versions.iter().map(|version| version.surprises).max().unwrap_or(0);
                (is_long_running, surprises.div_ceil(3).max(1))
            }
        };
        let is_stale = |version: &&Version| version.surprises >= min_surprises;
        let stale: SmallVec<Entry, 2> =
            self.state.versions.iter().filter(is_stale).map(|version| version.code.entry).collect();
        self.state.recompiles += u32::from(!stale.is_empty());
        stale.into_iter().for_each(|entry| self.request(entry));
        let enters_loop = matches!(at, Some(Entry::Loop(_))) && is_long_running && self.config.has(Feature::Osr);
        if let (true, Some(at)) = (enters_loop, at) {
            self.request_if_missing(at);
        }
        // A function that has been called once may never be again.
        if self.counters.entries() > 1 || (at.is_some() && !enters_loop) {
            self.request_if_missing(Entry::Call);
        }
    }

    /// If a compile has been paid for, takes the payment and returns whether the work was done in few, long calls.
    fn settle_account(&mut self) -> Option<bool> {
        let state = &mut *self.state;
        if state.ticks < state.next_check {
            return None;
        }
        let work = self.counters.work();
        let now = Totals {
            work: work.executed.saturating_add(state.exit_work),
            entries: self.counters.entries(),
            ticks: state.ticks,
        };
        let cost = COMPILE_COST_FIXED
            + COMPILE_COST_PER_INSTRUCTION * work.covered
            + COMPILE_COST_PER_BYTE * self.function.code.len() as u64;
        let (spent, ticks) = (now.work.saturating_sub(state.paid.work), now.ticks - state.paid.ticks);
        let work_per_tick = (spent / ticks.max(1)).max(1);
        // Adding up the work takes time too, so do it when the rest should be paid, but do not trust a short sample.
        let expected = (cost.saturating_sub(spent) / work_per_tick).min(ticks.saturating_mul(4));
        state.next_check = state.ticks + expected.max(MIN_CHECK_INTERVAL);
        if spent < cost {
            return None;
        }
        let calls = now.entries.saturating_sub(std::mem::replace(&mut state.paid, now).entries);
        state.heat_per_tick = work_per_tick.saturating_mul(1_000_000) / cost;
        Some(calls <= 4)
    }

    fn request_if_missing(&mut self, entry: Entry) {
        let is_pending = self.state.pending.iter().any(|&(pending, _)| pending == entry);
        if self.state.code_for(entry).is_none() && !is_pending && !self.state.has_failed {
            self.request(entry);
        }
    }

    fn request(&mut self, entry: Entry) {
        let heat = Arc::new(AtomicU64::new(0));
        self.state.pending.push((entry, heat.clone()));
        // Loops that end sooner than the function compiles would each get their code too late. One wait settles that.
        let is_awaited = entry != Entry::Call && self.state.code_for(entry).is_none() && self.state.osr_went_unused;
        self.jobs.push(Job { function: self.function.index, bytes: self.function.code.len(), entry, heat, is_awaited });
    }
}
