//! A function's profile as the interpreter writes it.
//!
//! Handlers bump the counters without `lock`, so threads can lose each other's counts. At 64 bits they never wrap.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use skerry_jit::Surprise;
use skerry_jit::abi::WORD;
use skerry_jit::abi::context::FunctionCell;
use skerry_jit::abi::frame::profile::{self, CALL_SITE_WORDS, CELL, COUNTDOWN, EDGES, ENTRIES};
use skerry_jit::bytecode::{BlockIndex, Body, CallSite, EdgeIndex, Profile};
use skerry_jit::ids::{Id, IdVec};

use crate::module::Functions;

pub struct Counters {
    words: Box<[AtomicU64]>,
    /// For the entry and then each edge: how many instructions follow before the next edge that is counted.
    runs: Box<[u32]>,
    call_sites: usize,
}

/// How much a function has been interpreted, in instructions.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// All that have been executed.
    pub executed: u64,
    /// Those that have been executed at least once.
    pub covered: u64,
}

impl Counters {
    pub(super) fn new(body: &Body, cell: &FunctionCell) -> Counters {
        let call_sites = body.call_sites as usize;
        let size = profile::select_site(body.edges.len(), call_sites, body.selects as usize);
        let words: Box<[AtomicU64]> = (0..size).map(|_| AtomicU64::new(0)).collect();
        words[CELL].store(std::ptr::from_ref(cell).addr() as u64, Relaxed);

        let own_length = |block: BlockIndex| body.blocks[block].instrs.len() as u32 + 1;
        let mut run_from: IdVec<BlockIndex, u32> = body.blocks.ids().map(own_length).collect();
        for (index, block) in body.blocks.iter().rev() {
            run_from[index] += block.plain_edge().map_or(0, |edge| run_from[body.edges[edge].target]);
        }
        let targets = std::iter::once(Body::ENTRY).chain(body.edges.values().map(|edge| edge.target));
        Counters { words, runs: targets.map(|target| run_from[target]).collect(), call_sites }
    }

    pub fn address(&self) -> usize {
        self.words.as_ptr().expose_provenance()
    }

    pub(super) fn edge_offset(edge: EdgeIndex) -> u32 {
        (EDGES + edge.index()) as u32 * WORD as u32
    }

    pub(super) fn call_site_offset(&self, site: u32) -> u32 {
        profile::call_site(self.edge_count(), site as usize) as u32 * WORD as u32
    }

    pub(super) fn select_offset(&self, site: u32) -> u32 {
        profile::select_site(self.edge_count(), self.call_sites, site as usize) as u32 * WORD as u32
    }

    fn edge_count(&self) -> usize {
        self.runs.len() - 1
    }

    /// Lets this many calls and loop iterations pass before the next poll.
    pub fn set_countdown(&self, ticks: u64) {
        self.words[COUNTDOWN].store(ticks.min(i64::MAX as u64), Relaxed);
    }

    pub fn entries(&self) -> u64 {
        self.words[ENTRIES].load(Relaxed)
    }

    pub fn count_edge(&self, edge: EdgeIndex) {
        self.words[EDGES + edge.index()].fetch_add(1, Relaxed);
    }

    /// Counts what has sent compiled code into the interpreter.
    pub fn count(&self, surprise: Surprise) {
        match surprise {
            Surprise::Edge(edge) => self.count_edge(edge),
            Surprise::Callee(site) => {
                let others = profile::call_site(self.edge_count(), site as usize) + CALL_SITE_WORDS - 1;
                self.words[others].fetch_add(1, Relaxed);
            }
        }
    }

    pub fn work(&self) -> Work {
        let mut work = Work::default();
        for (count, &run) in self.words[ENTRIES..].iter().zip(&self.runs) {
            let count = count.load(Relaxed);
            work.executed = work.executed.saturating_add(count.saturating_mul(run.into()));
            work.covered += count.min(1) * u64::from(run);
        }
        work
    }

    pub fn snapshot(&self, functions: &Functions) -> Profile {
        let (edges, sites) = self.words[EDGES..].split_at(self.edge_count());
        let (sites, selects) = sites.split_at(self.call_sites * CALL_SITE_WORDS);
        let read_site = |words: &[AtomicU64]| {
            let (pairs, others) = words.as_chunks::<2>();
            let mut site = CallSite { callees: Vec::new(), others: others[0].load(Relaxed) };
            for [cell, count] in pairs {
                match functions.index_of_cell(cell.load(Relaxed) as usize) {
                    Some(callee) => site.callees.push((callee, count.load(Relaxed))),
                    None => site.others += count.load(Relaxed),
                }
            }
            site
        };
        Profile {
            entries: self.entries(),
            edges: edges.iter().map(|count| count.load(Relaxed)).collect(),
            call_sites: sites.chunks(CALL_SITE_WORDS).map(read_site).collect(),
            selects: selects
                .as_chunks()
                .0
                .iter()
                .map(|pair| pair.each_ref().map(|count| count.load(Relaxed)))
                .collect(),
        }
    }
}
