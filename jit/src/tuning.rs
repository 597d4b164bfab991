//! The thresholds of tiering and of the compiler's heuristics. None can change a result.

/// Exceptions are not collected before this many words of them have been made.
pub const MIN_WORDS_BETWEEN_COLLECTIONS: usize = 4096;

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
/// While more than this many bytes of functions wait, compiles are hurried.
pub const HURRYING_BACKLOG: usize = 10_000;
/// A thread that redoes a hurried compile then rests for this many times as long, since that may not have been needed.
pub const REST_AFTER_REDOING: u32 = 3;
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

// What to inline. Sizes are in instructions, without those that are left out.

/// A body of at most this many bytes is no larger than a call to it, and is inlined wherever it ran.
pub const TINY_BYTES: usize = 40;
/// The longest body that is decoded to be considered, and the largest that is inlined.
pub const MAX_INLINED_BYTES: usize = 2000;
pub const MAX_INLINED_SIZE: usize = 300;
/// A function may grow by half, and by this much more.
pub const INLINE_BUDGET: usize = 600;
/// A call and its return take as long as this many instructions.
pub const CALL_COST: f32 = 25.0;
/// The share of its time that a function must save to be worth doubling in size.
pub const INLINE_RETURN: f32 = 0.05;
/// Each inlined call takes time in the size of its caller, so there are at most this many.
pub const MAX_INLINED_CALLS: usize = 256;
pub const MAX_INLINE_DEPTH: usize = 6;
/// How many copies of a function may be inlined within each other and within itself.
pub const MAX_RECURSIVE_INLINING: usize = 4;
/// The share of an indirect call that a target needs to be inlined behind a guard, or else called directly behind one.
pub const GUARDED_SHARE: f32 = 0.3;
pub const MONOMORPHIC_SHARE: f32 = 0.95;

// Frequencies without a profile.

/// Iterations of a loop.
pub const STATIC_TRIPS: f32 = 8.0;
/// The weight of an edge to `unreachable`, where others have 1.
pub const STATIC_TRAP_WEIGHT: f32 = 0.001;
/// Added to each count, so that a short profile does not call an edge impossible.
pub const COUNT_SMOOTHING: f32 = 0.02;
/// No edge that the optimizer makes is less likely than this.
pub const LEAST_PROBABILITY: f32 = 1e-4;
/// Added to both counts of a select, so that one which ran only a few times counts as even.
pub const SELECT_SMOOTHING: f32 = 2.0;

// Budgets.

/// A larger graph gets only the required passes.
pub const MAX_OPTIMIZED_NODES: usize = 1 << 20;
/// The most inputs of all nodes together, and the most (block, live value) pairs. Past either, which would take
/// hundreds of megabytes, a function stays in the interpreter.
pub const MAX_GRAPH_EDGES: usize = 1 << 22;
pub const MAX_LIVE_PAIRS: usize = 1 << 25;
/// A smaller graph gets a second round of threading and of removing redundancy.
pub const MAX_TWICE_SEARCHED_NODES: usize = 2000;
/// The most rounds of value numbering, each of which goes over the whole graph.
pub const MAX_ROUNDS: usize = 16;
/// The most times that a phi's facts are narrowed. A range can otherwise shrink by one for ever.
pub const MAX_PHI_NARROWINGS: u8 = 3;
/// How deeply rules may call each other on the compiler's own stack.
pub const MAX_RULE_NESTING: u32 = 32;
/// The most phis searched to show that a cycle of them carries one value.
pub const MAX_PHI_CYCLE: usize = 32;
/// How far up the control chain an equal load or check is looked for.
pub const MAX_EFFECT_SEARCH: usize = 12;
/// How many shuffles and insertions a lane is followed back through.
pub const MAX_LANE_SEARCH: usize = 24;
/// How many operators are looked through for what is known of a vector's bits.
pub const MAX_VECTOR_BITS_DEPTH: u32 = 3;
/// A region or phi with more inputs than this is wide. No rule makes one wider, or makes a new phi for it.
pub const WIDE_MERGE: usize = 48;
/// The most values that a loop with no effects may have, and still be examined.
pub const MAX_EMPTY_LOOP_SIZE: usize = 64;
/// How many operations may lie between a constant and the branch that it decides.
pub const MAX_SPLIT_DEPTH: usize = 3;
/// How many of a function's most used globals get a memory state of their own.
pub const GLOBAL_SLICES: usize = 3;
/// Merging two webs takes time in their size, so they stop growing here.
pub const MAX_WEB_SIZE: usize = 512;

// Branches and selects.

/// A mispredicted branch takes as long as this much latency, spread over both arms of a diamond.
pub const MISPREDICTION_COST: f32 = 36.0;
/// A branch whose rarer edge has a smaller share than this is predicted well, and stays.
pub const MIN_COLLAPSED_SHARE: f32 = 0.15;
/// The most loads and stores that each arm of a diamond may have.
pub const MAX_TWIN_EFFECTS: usize = 3;
/// A branch on two conditions becomes two branches if it fails no more often than this.
pub const MAX_SPLIT_CONDITION_SHARE: f32 = 0.05;
/// A select may become a branch if it goes one way no more often than this, and that way takes this many cycles.
pub const MAX_RARE_SHARE: f32 = 0.02;
pub const MIN_SPARED_LATENCY: u32 = 8;

// What is known from tests.

/// The most users of a value that are searched for tests of it, and the most operators that are looked through.
pub const MAX_SEARCHED_USERS: usize = 24;
pub const MAX_KNOWN_DEPTH: u32 = 2;
/// The same for a check, whose index has been scaled, added to a base, widened and added to an offset.
pub const MAX_CHECKED_DEPTH: u32 = 4;
/// The most blocks over which a load's value is kept for another.
pub const MAX_REUSE_DISTANCE: u32 = 128;
/// A larger switch is not searched for what it says of its index.
pub const MAX_KNOWN_ARMS: usize = 1024;

// Copying blocks. Sizes are in instructions.

/// The share of its time that a function must save to be worth doubling in size. A small one counts as this much larger.
pub const COPY_RETURN: f32 = 0.1;
pub const SMALL_FUNCTION: u32 = 200;
/// The share of its time that it must save to be worth building again.
pub const MIN_REBUILD_GAIN: f32 = 0.01;
/// How often frequencies are passed round to find each copy's share.
pub const FLOW_ROUNDS: usize = 8;
/// What threading saves each time that it skips a branch, and a switch.
pub const BRANCH_COST: f32 = 3.0;
pub const SWITCH_COST: f32 = 8.0;
/// The most that is searched above a branch, and the most that is copied for one outcome.
pub const MAX_THREADED_BLOCKS: usize = 24;
pub const MAX_THREADED_SIZE: u32 = 40;
/// A branch is threaded through a loop's header only if that spares this share of its runs.
pub const MIN_THREADED_LOOP_SHARE: f32 = 0.6;

// Loops.

/// A larger loop is left as it is.
pub const MAX_LOOP_BLOCKS: usize = 64;
/// How often a loop must go round to have work moved out of it, and to be unrolled.
pub const MIN_HOISTING_TRIPS: f32 = 2.0;
pub const MIN_UNROLLED_TRIPS: f32 = 16.0;
/// The share of a loop's instructions that peeling or unrolling must save.
pub const MIN_LOOP_GAIN: f32 = 0.08;
pub const MAX_PEELED_SIZE: u32 = 100;
/// The most copies of a loop, and their greatest total size.
pub const MAX_UNROLLING: u32 = 4;
pub const MAX_UNROLLED_SIZE: u32 = 200;
/// A jump that is taken costs as much as this many instructions.
pub const JUMP_COST: f32 = 2.0;
/// How many operators are looked through to show that a value does not change in a loop, or is needed by nothing else.
pub const MAX_INVARIANT_DEPTH: u32 = 4;
/// A longer chain of one operator is regrouped only in part.
pub const MAX_REGROUPED_OPERANDS: usize = 16;
/// The most values that are searched to show that a phi does not feed itself.
pub const MAX_RECURRENCE_SEARCH: usize = 32;

// Code motion.

/// A block is worth moving to if it runs at most this fraction as often.
pub const COLDER: f32 = 0.6;
/// A node is hoisted over at most this many blocks, and a cheap one over fewer: further up it would only be spilled.
pub const MAX_HOIST: u32 = 128;
pub const MAX_CHEAP_HOIST: u32 = 16;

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
