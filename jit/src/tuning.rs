//! The thresholds of tiering and of the compiler's heuristics. None can change a result.

// When to compile. Costs are in bytecode instructions interpreted.

/// Interpreting this many instructions takes as long as compiling one.
pub const COMPILE_COST_PER_INSTRUCTION: u64 = 400;
/// The same for each byte of the body: what never ran is usually only decoded.
pub const COMPILE_COST_PER_BYTE: u64 = 10;
/// What any compile costs, however small the function.
pub const COMPILE_COST_FIXED: u64 = 30_000;
/// What a side exit costs, and how many calls or loop iterations it counts for.
pub const EXIT_COST: u64 = 500;
pub const EXIT_TICKS: u64 = 4;
/// The fewest calls and loop iterations between two times that a function's work is added up.
pub const MIN_CHECK_INTERVAL: u64 = 32;
/// Calls and loop iterations between polls while code is on its way, or waits at some loop to be entered.
/// It is prime so that the polls do not keep missing one loop of a nest.
pub const POLL_INTERVAL: u64 = 101;
/// The most background threads, unless the user asks for more.
pub const MAX_COMPILE_THREADS: usize = 4;
/// After this many recompiles, a function is compiled whole.
pub const PRUNED_RECOMPILES: u32 = 3;

// What to leave out.

/// How often a branch must have run before an edge that it never took is left out.
pub const MIN_RUNS_TO_PRUNE: u64 = 16;
/// A smaller path costs less to compile than an exit does.
pub const MIN_PRUNED_SIZE: u32 = 24;
/// A smaller path with a loop in it is taken for the remainder of an unrolled loop, and kept.
pub const MIN_PRUNED_LOOP_SIZE: u32 = 100;
/// How many instructions a call counts for in those sizes.
pub const CALL_SIZE: u32 = 6;
/// Entry into a running loop copies the rest of each enclosing loop, up to this many times the function's size.
pub const MAX_PEELED_GROWTH: usize = 3;

// Frequencies without a profile.

/// Iterations of a loop.
pub const STATIC_TRIPS: f32 = 8.0;
/// The weight of an edge to `unreachable`, where others have 1.
pub const STATIC_TRAP_WEIGHT: f32 = 0.001;
/// Added to each count, so that a short profile does not call an edge impossible.
pub const COUNT_SMOOTHING: f32 = 0.02;

// Budgets.

/// A larger graph gets only the required passes.
pub const MAX_OPTIMIZED_NODES: usize = 1 << 20;
/// The most inputs of all nodes together, and the most (block, live value) pairs. Past either, which would take
/// hundreds of megabytes, a function stays in the interpreter.
pub const MAX_GRAPH_EDGES: usize = 1 << 22;
pub const MAX_LIVE_PAIRS: usize = 1 << 25;
/// The most times that decided branches are removed and the graph is swept for dead control.
pub const MAX_DEAD_CONTROL_SWEEPS: usize = 16;
/// The most times that a phi's facts are narrowed. A range can otherwise shrink by one for ever.
pub const MAX_PHI_NARROWINGS: u8 = 3;
/// How deeply rules may call each other on the compiler's own stack.
pub const MAX_RULE_NESTING: u32 = 32;
/// The most phis searched to show that a cycle of them carries one value.
pub const MAX_PHI_CYCLE: usize = 32;
/// How far up the control chain an equal load or check is looked for.
pub const MAX_EFFECT_SEARCH: usize = 12;
/// How many of a function's most used globals get a memory state of their own.
pub const GLOBAL_SLICES: usize = 3;
/// Merging two webs takes time in their size, so they stop growing here.
pub const MAX_WEB_SIZE: usize = 512;

// Code motion.

/// A block is worth moving to if it runs at most this fraction as often.
pub const COLDER: f32 = 0.6;
/// A node is hoisted over at most this many blocks, and a cheap one over fewer: further up it would only be spilled.
pub const MAX_HOIST: u32 = 128;
pub const MAX_CHEAP_HOIST: u32 = 16;

// Selection.

/// The most addresses that are searched to show that a scaled index is needed by nothing else.
pub const MAX_SHARED_INDEX_USES: u32 = 8;

// Register allocation.

/// A use this many instructions away counts half as much as one that is next.
pub const USE_HALF_LIFE: f32 = 32.0;
/// How many instructions a call counts for in that distance.
pub const CALL_DISTANCE: f32 = 16.0;
/// A value this likely to be needed after a call prefers a callee-saved register.
pub const LIKELY_ACROSS_CALL: f32 = 0.4;
/// Freeing a callee-saved register costs a store and a load, so a value must be touched this often to earn one.
pub const TOUCHES_FOR_CALLEE_SAVED: f32 = 2.9;
/// A value stays in a register at a merge if it arrives in one this often.
pub const USUALLY_IN_REGISTER: f32 = 0.9;
/// Only this many of the hottest edges have a say in which values start a merge in registers.
pub const MAX_VOTERS: usize = 12;
/// What a store costs, and rebuilding a constant, where a reload costs 1.
pub const STORE_COST: f32 = 0.5;
pub const REBUILD_COST: f32 = 0.5;
/// A callee-saved register's original value goes before any value that is wanted more than this.
pub const PRESERVED_DEMAND: f32 = 1e-3;
/// A value that can do without a register is given one only if it is wanted this much.
pub const WORTH_A_REGISTER: f32 = 0.1;
/// It takes that from another value only if it is wanted this many times more.
pub const EVICTION_MARGIN: f32 = 8.0;
/// Frequencies this close count as equal when placing a spill, and the choice with less code wins.
pub const SPILL_TIE: f32 = 0.05;

// Layout.

/// A jump that falls through saves a whole instruction, where a branch saves only being taken.
pub const JUMP_BONUS: f32 = 1.2;
/// A block is the top of a loop if this share of its runs jump back to it.
pub const LOOP_TOP_SHARE: f32 = 0.7;
/// A block that runs less often than this, per entry, goes to the end.
pub const COLD_BLOCK: f32 = 0.005;
/// A loop that runs this often, per entry, has its top aligned.
pub const ALIGNED_LOOP: f32 = 4.0;
/// The boundary, and the most padding spent on reaching it.
pub const LOOP_ALIGNMENT: (u8, u8) = (32, 31);
