//! Rules for loads, stores and checks.
//!
//! An effect can go only if it cannot trap, or if another traps wherever it would and leaves the same state behind.
//! Linear memory has no types, so two accesses are told apart only by their offsets from one base, or by their ranges.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{Field, Graph, NodeId, Op, Slice};
use crate::operator::{BinaryOp, Sign, Type, Unary, UnaryOp};
use crate::tuning::{MAX_EFFECT_SEARCH, WIDE_MERGE};
use crate::x64::Class;

/// The bytes that a load or store touches.
#[derive(Clone, Copy, PartialEq)]
struct Bytes {
    field: Field,
    address: NodeId,
}

impl Bytes {
    fn of(graph: &Graph, node: NodeId) -> Option<Bytes> {
        let (Op::Load(field) | Op::Store(field)) = graph.op(node) else { return None };
        Some(Bytes { field, address: graph.input(node, 2) })
    }

    fn stored_by(graph: &Graph, state: NodeId) -> Option<Bytes> {
        Bytes::of(graph, state).filter(|_| matches!(graph.op(state), Op::Store(_)))
    }

    fn len(self) -> u32 {
        self.field.access.bytes.into()
    }

    /// How far into `outer` these start, if they are all within it.
    fn within(self, outer: Bytes) -> Option<u32> {
        let skipped = u32::try_from(self.field.offset.checked_sub(outer.field.offset)?).ok()?;
        let is_same_place = (self.address, self.field.slice) == (outer.address, outer.field.slice);
        (is_same_place && skipped + self.len() <= outer.len()).then_some(skipped)
    }

    fn is_apart_from(self, other: Bytes, graph: &Graph) -> bool {
        let [(base, start), (other_base, other_start)] = [self, other].map(|bytes| {
            let (base, offset) = graph.split_offset(bytes.address);
            (base, (offset as u32).wrapping_add_signed(bytes.field.offset))
        });
        // Addresses that differ in their low 32 bits differ, whether or not either has wrapped.
        if base == other_base {
            return other_start.wrapping_sub(start) >= self.len() && start.wrapping_sub(other_start) >= other.len();
        }
        let [(first, end), (other_first, other_end)] = [self, other].map(|bytes| {
            let (min, max) = graph.facts[bytes.address].bounds(graph.ty(bytes.address), Sign::Unsigned);
            (min + i128::from(bytes.field.offset), max + i128::from(bytes.field.offset) + i128::from(bytes.len()))
        });
        end <= other_first || other_end <= first
    }
}

/// The oldest state nearby in which `read` holds what it does in `state`.
fn state_before_unrelated_stores(graph: &Graph, state: NodeId, read: Bytes) -> NodeId {
    let before = |&state: &NodeId| {
        Bytes::stored_by(graph, state).filter(|stored| stored.is_apart_from(read, graph)).map(|_| graph.input(state, 1))
    };
    std::iter::successors(Some(state), before).take(MAX_EFFECT_SEARCH).last().unwrap_or(state)
}

/// `store(p + 4, x); load(p)`: the load sees the state before the store, where it may meet an equal load or a store.
pub fn look_past_store(s: &mut Simplifier, load: NodeId) -> Option<NodeId> {
    let (state, read) = (s.graph.input(load, 1), Bytes::of(&s.graph, load)?);
    let older = state_before_unrelated_stores(&s.graph, state, read);
    // A load that had to go on from there would cross a long run of stores a few at a time.
    if older == state || state_before_unrelated_stores(&s.graph, older, read) != older {
        return None;
    }
    s.set_input(load, 1, older);
    Some(load)
}

/// `store(p, x); load(p)` → `x`, or the part of `x` that is read.
pub fn forward_store(s: &mut Simplifier, load: NodeId) -> Option<NodeId> {
    let (state, read) = (s.graph.input(load, 1), Bytes::of(&s.graph, load)?);
    let stored = Bytes::stored_by(&s.graph, state)?;
    let (skipped, value) = (read.within(stored)?, s.graph.input(state, 3));
    let (access, from, to) = (read.field.access, stored.field.access.ty, read.field.access.ty);
    // A clause for another tag reads a payload as other types, though it will never run.
    if (from == Type::Ref) != (to == Type::Ref) {
        return None;
    }
    if access.is_whole() && from.bits() == to.bits() {
        return Some(if from == to { value } else { s.unary(Unary { op: UnaryOp::Reinterpret, from, to }, value) });
    }
    if [from, to].iter().any(|&ty| Class::of(ty) == Class::Float) {
        return None;
    }
    let shifted = s.binary_with(BinaryOp::Shr(Sign::Unsigned), value, (8 * skipped).into());
    let resized = if from == to { shifted } else { s.unary(Unary { op: UnaryOp::Low32, from, to }, shifted) };
    Some(match access.sign {
        _ if access.is_whole() => resized,
        Sign::Signed => s.unary(Unary { op: UnaryOp::SignExtend(8 * access.bytes), from: to, to }, resized),
        Sign::Unsigned => s.binary_with(BinaryOp::And, resized, (1 << (8 * access.bytes)) - 1),
    })
}

/// `load(p); load(p)` → one load when both see the same state, and the same for two checks of one condition.
///
/// The search stays below the nearest merge, so whatever it finds has run.
pub fn reuse_earlier_effect(s: &mut Simplifier, node: NodeId) -> Option<NodeId> {
    earlier_effect(&s.graph, node, &s.graph.inputs(node)[1..])
}

/// An effect shortly before `node` that has its operator and these `operands`.
fn earlier_effect(graph: &Graph, node: NodeId, operands: &[NodeId]) -> Option<NodeId> {
    let above = |&control: &NodeId| graph.inputs(control).first().copied().filter(|_| !graph.op(control).is_merge());
    let mut earlier = std::iter::successors(above(&node), above).take(MAX_EFFECT_SEARCH);
    earlier.find(|&other| graph.op(other) == graph.op(node) && graph.inputs(other)[1..] == *operands)
}

/// `load(c ? p : q)` → `c ? load(p) : load(q)`, when both have been loaded already, as when merging sorted lists.
pub fn choose_between_loads(s: &mut Simplifier, load: NodeId) -> Option<NodeId> {
    let [_, state, address] = s.graph.operands(load);
    let Op::Select(probability) = s.graph.op(address) else { return None };
    let [condition, p, q] = s.graph.operands(address);
    let values = [earlier_effect(&s.graph, load, &[state, p])?, earlier_effect(&s.graph, load, &[state, q])?];
    Some(s.select(condition, values, probability.0))
}

/// `load(phi(store(p, x), store(p, y)))` → `phi(x, y)`
///
/// For a loop it is enough that the back edge has such a store, or none that matters, if the place is one that can
/// always be read. The value for the first iteration is then loaded before the loop.
pub fn load_through_phi(s: &mut Simplifier, load: NodeId) -> Option<NodeId> {
    let (state, read) = (s.graph.input(load, 1), Bytes::of(&s.graph, load)?);
    if s.graph.op(state) != Op::Phi || s.graph.inputs(state).len() > WIDE_MERGE || !read.field.access.is_whole() {
        return None;
    }
    let (graph, region, ty) = (&s.graph, s.graph.input(state, 0), Some(read.field.access.ty));
    let stored = |&state: &NodeId| {
        let state = state_before_unrelated_stores(graph, state, read);
        (Bytes::stored_by(graph, state)? == read).then(|| graph.input(state, 3))
    };
    let mut inputs: SmallVec<NodeId, 4> = SmallVec::from([region]);
    let is_fixed_place = graph.inputs(read.address).is_empty() && graph.is_always_readable(read.field, read.address);
    if graph.is_loop_phi(state) && is_fixed_place {
        let [_, entering, back] = graph.operands(state);
        let is_invariant = state_before_unrelated_stores(graph, back, read) == state;
        let (carried, entry) = (if is_invariant { None } else { Some(stored(&back)?) }, graph.input(region, 0));
        let (control, first) = s.effect(Op::Load(read.field), ty, &[entry, entering, read.address]);
        s.set_input(region, 0, control);
        inputs.extend([first, carried.unwrap_or(first)]);
    } else {
        for state in &graph.inputs(state)[1..] {
            inputs.push(stored(state)?);
        }
    }
    Some(s.add(Op::Phi, ty, &inputs))
}

/// A load that nothing uses, and that cannot trap → nothing.
pub fn drop_unused_load(s: &mut Simplifier, load: NodeId) -> Option<NodeId> {
    let Bytes { field, address } = Bytes::of(&s.graph, load)?;
    let is_unused = s.graph.value_users(load).next().is_none();
    (is_unused && (field.slice != Slice::Heap || s.graph.is_always_readable(field, address)))
        .then(|| s.graph.input(load, 0))
}

/// `store(p, load(p))` → just the load, when nothing has been stored in between.
pub fn drop_silent_store(s: &mut Simplifier, store: NodeId) -> Option<NodeId> {
    let [_, state, _, value] = s.graph.operands(store);
    let (written, read) = (Bytes::of(&s.graph, store)?, Bytes::of(&s.graph, value)?);
    let is_same = written.within(read) == Some(0) && s.graph.ty(value) != Type::Ref;
    (is_same && s.graph.input(value, 1) == state_before_unrelated_stores(&s.graph, state, written)).then_some(state)
}

/// `store(p, x); store(p, y)` → `store(p, y)`, when nothing in between can trap and so show `x` to the host.
pub fn drop_overwritten_store(s: &mut Simplifier, store: NodeId) -> Option<NodeId> {
    let (graph, written) = (&s.graph, Bytes::of(&s.graph, store)?);
    let may_trap =
        |bytes: Bytes| bytes.field.slice == Slice::Heap && !graph.is_always_readable(bytes.field, bytes.address);
    let mut later = store;
    for _ in 0..MAX_EFFECT_SEARCH {
        later = graph.next_control(later)?;
        let (bytes, is_store) = (Bytes::of(graph, later)?, matches!(graph.op(later), Op::Store(_)));
        // If the second traps, so must the first have. A wider second one could trap alone.
        if is_store && written.within(bytes).is_some() && (written.len() == bytes.len() || !may_trap(bytes)) {
            return Some(graph.input(store, 1));
        }
        let is_apart = bytes.field.slice != written.field.slice || bytes.is_apart_from(written, graph);
        // A write in between would be left behind by a trap that should have come before it.
        if may_trap(bytes) || !is_apart || (is_store && may_trap(written)) {
            return None;
        }
    }
    None
}
