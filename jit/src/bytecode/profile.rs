//! A snapshot of what the interpreter saw a function do.

use super::EdgeIndex;
use crate::ids::IdVec;

/// The counts of one function.
///
/// They are hints. Threads bump them without locking and activations change tier midway, so they need not balance,
/// and no result may depend on them.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub entries: u64,
    /// How often each edge was taken. Jumps and the returns of calls are not counted: their counts follow from these.
    pub edges: IdVec<EdgeIndex, u64>,
    pub call_sites: Vec<CallSite>,
    /// How often the condition of each `select` was false, and true.
    pub selects: Vec<[u64; 2]>,
}

/// The callees of one `call_indirect` or `call_ref`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallSite {
    /// The first few functions of this module that it called, and how often.
    pub callees: Vec<(u32, u64)>,
    /// How often it called anything else.
    pub others: u64,
}
