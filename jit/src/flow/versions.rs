//! A new control-flow graph, each block of which is a version of an old one.
//!
//! Threading, peeling and unrolling differ only in which versions they ask for and where they point their edges.
//! Any path through the versions is a path through the originals, so the new graph computes what the old one did,
//! provided that a version which leaves out an edge could never have taken it.

use smallvec::SmallVec;

use crate::ids::{IdVec, define_id};
use crate::schedule::{BlockId, Cfg};
use crate::tuning::{FLOW_ROUNDS, LEAST_PROBABILITY};

define_id!(
    /// A block of [`Versions`].
    VersionId,
    "version"
);

impl VersionId {
    /// The version that every block starts with.
    pub fn original(block: BlockId) -> VersionId {
        VersionId(block.0)
    }
}

#[derive(Clone, Copy)]
pub struct Way {
    /// A version of the block that the original goes to.
    pub to: VersionId,
    pub probability: f32,
}

#[derive(Clone)]
pub struct Version {
    pub block: BlockId,
    /// One for each successor of the block, or just one if its branch is decided.
    pub ways: SmallVec<Way, 2>,
}

pub struct Versions(pub IdVec<VersionId, Version>);

/// The versions that can be reached, in reverse postorder.
pub struct Ordering {
    pub versions: Vec<VersionId>,
    /// For each that an edge retreats to, how often it runs for each time that it is entered by another.
    pub trips: IdVec<VersionId, Option<f32>>,
}

impl Versions {
    pub fn new(cfg: &Cfg) -> Versions {
        Versions(cfg.blocks.ids().map(|block| Versions::plain(cfg, block)).collect())
    }

    fn plain(cfg: &Cfg, block: BlockId) -> Version {
        let way = |&to: &BlockId| Way { to: VersionId::original(to), probability: cfg.probability(block, to) };
        Version { block, ways: cfg.successors[block].iter().map(way).collect() }
    }

    /// Another version of `block`, which nothing leads to yet and which leads to the originals.
    pub fn add(&mut self, cfg: &Cfg, block: BlockId) -> VersionId {
        self.0.push(Versions::plain(cfg, block))
    }

    /// Like [`Versions::add`], for a version whose branch always takes `edge`.
    pub fn add_decided(&mut self, cfg: &Cfg, block: BlockId, edge: u32) -> VersionId {
        let way = Way { to: VersionId::original(cfg.successors[block][edge as usize]), probability: 1.0 };
        self.0.push(Version { block, ways: SmallVec::from([way]) })
    }

    /// Points each way out of `from` at the version that `target` gives for its block, if it gives one.
    pub fn redirect(&mut self, from: VersionId, target: impl Fn(BlockId) -> Option<VersionId>) {
        for position in 0..self.0[from].ways.len() {
            let to = self.0[from].ways[position].to;
            self.0[from].ways[position].to = target(self.0[to].block).unwrap_or(to);
        }
    }

    pub fn order(&self, cfg: &Cfg) -> Ordering {
        let versions = self.reverse_postorder();
        let mut rank = IdVec::filled(usize::MAX, self.0.len());
        versions.iter().enumerate().for_each(|(position, &version)| rank[version] = position);
        let mut is_loop = IdVec::filled(false, self.0.len());
        for &from in &versions {
            self.0[from].ways.iter().for_each(|way| is_loop[way.to] |= rank[way.to] <= rank[from]);
        }
        // Choose the trip counts so that one pass over the forward edges arrives at the frequencies.
        let frequencies = self.frequencies(cfg, &versions, &rank);
        let (mut entering, mut trips) = (IdVec::filled(0.0, self.0.len()), IdVec::filled(None, self.0.len()));
        entering[versions[0]] = 1.0;
        for &version in &versions {
            let entered = f32::max(entering[version], f32::MIN_POSITIVE);
            trips[version] = is_loop[version].then(|| (frequencies[version] / entered).clamp(1.0, f32::MAX.sqrt()));
            for way in &self.0[version].ways {
                entering[way.to] += entered * trips[version].unwrap_or(1.0) * way.probability;
            }
        }
        Ordering { versions, trips }
    }

    /// The likeliest way is searched first, so that a cycle with several entries is headed by its usual one.
    fn reverse_postorder(&self) -> Vec<VersionId> {
        let (mut order, mut is_visited) = (Vec::new(), IdVec::filled(false, self.0.len()));
        let mut steps = vec![(Way { to: VersionId::original(Cfg::ENTRY), probability: 1.0 }, false)];
        while let Some((way, is_finished)) = steps.pop() {
            if is_finished {
                order.push(way.to);
            } else if !std::mem::replace(&mut is_visited[way.to], true) {
                steps.push((way, true));
                let first = steps.len();
                steps.extend(self.0[way.to].ways.iter().map(|&way| (way, false)));
                steps[first..].sort_by(|a, b| a.0.probability.total_cmp(&b.0.probability));
            }
        }
        order.reverse();
        order
    }

    /// Shares each block's frequency among its versions in proportion to what flows into them, round after round.
    ///
    /// Following the flow alone would take as many rounds to settle as a loop has trips.
    fn frequencies(&self, cfg: &Cfg, order: &[VersionId], rank: &IdVec<VersionId, usize>) -> IdVec<VersionId, f32> {
        let mut frequencies: IdVec<VersionId, f32> =
            self.0.values().map(|version| cfg.frequency(version.block)).collect();
        for _ in 0..FLOW_ROUNDS {
            let mut inflow = IdVec::filled(0.0, self.0.len());
            inflow[order[0]] = 1.0;
            for is_retreating in [true, false] {
                for &from in order {
                    let flow = if is_retreating { frequencies[from] } else { inflow[from] };
                    for way in self.0[from].ways.iter().filter(|way| (rank[way.to] <= rank[from]) == is_retreating) {
                        inflow[way.to] += flow * way.probability.max(LEAST_PROBABILITY * LEAST_PROBABILITY);
                    }
                }
            }
            let mut totals: IdVec<BlockId, f32> = IdVec::filled(f32::MIN_POSITIVE, cfg.blocks.len());
            order.iter().for_each(|&version| totals[self.0[version].block] += inflow[version]);
            for &version in order {
                let block = self.0[version].block;
                frequencies[version] = cfg.frequency(block) * (inflow[version] / totals[block]);
            }
        }
        frequencies
    }
}
