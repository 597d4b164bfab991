//! Chooses the calls to inline, before any node is made.
//!
//! Inlining saves the cost of a call each time that it runs, and costs the callee's size once. The calls with the best
//! ratio go first, wherever they are in the function or in the callees chosen so far, until the budget is spent.

use std::collections::BinaryHeap;

use hashbrown::HashMap;
use smallvec::SmallVec;
use typed_arena::Arena;

use super::estimates::Estimates;
use crate::abi::context::Place;
use crate::bytecode::{self, BlockIndex, Body, Exit, Instr};
use crate::ids::{IdVec, define_id};
use crate::tuning::{
    CALL_COST, GUARDED_SHARE, INLINE_BUDGET, INLINE_RETURN, MAX_INLINE_DEPTH, MAX_INLINED_BYTES, MAX_INLINED_CALLS,
    MAX_INLINED_SIZE, MAX_RECURSIVE_INLINING, MONOMORPHIC_SHARE, TINY_BYTES,
};
use crate::{Entry, Request};

define_id!(
    /// A function that has been decoded.
    UnitId,
    "unit"
);
define_id!(
    /// The function being compiled, or one inlined copy of a function.
    ScopeId,
    "scope"
);

pub struct Unit<'a> {
    pub function: u32,
    /// Where its body is in the module, and how long that is.
    pub offset: u32,
    pub bytes: usize,
    pub body: &'a Body,
    pub estimates: Estimates<'a>,
}

pub struct Scope {
    pub unit: UnitId,
    caller: Option<ScopeId>,
}

/// A function that a call is expected to reach.
#[derive(Clone, Copy)]
pub struct Target {
    pub function: u32,
    /// The share of the calls that do.
    pub share: f32,
    /// Without one, it is called directly.
    pub scope: Option<ScopeId>,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub units: IdVec<UnitId, Unit<'a>>,
    pub scopes: IdVec<ScopeId, Scope>,
    /// By the position of the call among the body's instructions. The likeliest comes first.
    pub targets: HashMap<(ScopeId, usize), SmallVec<Target, 1>>,
}

impl<'a> Plan<'a> {
    pub const ROOT: ScopeId = ScopeId(0);

    pub fn new(request: &'a Request<'a>, bodies: &'a Arena<Body>, may_inline: bool) -> Plan<'a> {
        let mut planner = Planner {
            request,
            bodies,
            plan: Plan::default(),
            decoded: HashMap::new(),
            candidates: Vec::new(),
            by_return: BinaryHeap::new(),
            size: 0,
            work: 0.0,
        };
        let header = if let Entry::Loop(header) = request.entry { Some(header) } else { None };
        let root = planner.decode(request.function, header).expect("the function being compiled has a body");
        planner.plan.scopes.push(Scope { unit: root, caller: None });
        if may_inline {
            planner.choose_calls(root);
        }
        planner.plan
    }

    /// The functions that are active in `scope`, innermost first.
    fn activations(&self, scope: ScopeId) -> impl Iterator<Item = u32> {
        let scopes = std::iter::successors(Some(scope), |&scope| self.scopes[scope].caller);
        scopes.map(|scope| self.units[self.scopes[scope].unit].function)
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    caller: ScopeId,
    position: usize,
    target: Target,
    /// How often the call is made for each time that the compiled function is entered.
    frequency: f32,
    is_tail: bool,
}

struct Planner<'a> {
    request: &'a Request<'a>,
    bodies: &'a Arena<Body>,
    plan: Plan<'a>,
    decoded: HashMap<u32, Option<UnitId>>,
    candidates: Vec<Candidate>,
    /// Calls for each byte of the callee, as bits, which order as positive floats do.
    by_return: BinaryHeap<(u32, usize)>,
    /// The instructions to be compiled, and those that run for each entry.
    size: usize,
    work: f32,
}

impl Planner<'_> {
    fn decode(&mut self, function: u32, watched: Option<BlockIndex>) -> Option<UnitId> {
        let Request { module, program, .. } = *self.request;
        *self.decoded.entry(function).or_insert_with(|| {
            let source = program.source(function)?;
            let body = &*self.bodies.alloc(bytecode::decode(module, function, source.code, source.offset, watched));
            // A function that has given up on side exits must not get more of them from its callees.
            let root_prunes = self.plan.units.values().next().is_none_or(|root| root.estimates.may_prune());
            let estimates = Estimates::new(body, source.profile, source.pruning.filter(|_| root_prunes));
            Some(self.plan.units.push(Unit {
                function,
                offset: source.offset,
                bytes: source.code.len(),
                body,
                estimates,
            }))
        })
    }

    fn choose_calls(&mut self, root: UnitId) {
        let estimates = &self.plan.units[root].estimates;
        (self.size, self.work) = (estimates.compiled_size(), estimates.work());
        let limit = self.size + self.size / 2 + INLINE_BUDGET;
        self.add_candidates(Plan::ROOT, 1.0);
        while let Some((_, number)) = self.by_return.pop().filter(|_| self.plan.targets.len() < MAX_INLINED_CALLS) {
            let Candidate { caller, position, mut target, frequency, .. } = self.candidates[number];
            // Tiny callees may go over the budget, lest a large one be inlined without them.
            let is_tiny = self.request.program.size(target.function) <= TINY_BYTES;
            let has_room = self.size < limit + if is_tiny { INLINE_BUDGET } else { 0 };
            let inlined = if has_room { self.worth_inlining(self.candidates[number]) } else { None };
            if let Some(unit) = inlined {
                let estimates = &self.plan.units[unit].estimates;
                self.size += estimates.compiled_size();
                self.work += frequency * estimates.work();
                let scope = self.plan.scopes.push(Scope { unit, caller: Some(caller) });
                target.scope = Some(scope);
                self.add_candidates(scope, frequency);
            }
            let is_indirect = !matches!(self.body_of(caller).instrs[position], Instr::Call(_));
            if inlined.is_some() || (is_indirect && target.share >= MONOMORPHIC_SHARE) {
                let targets = self.plan.targets.entry((caller, position)).or_default();
                targets.insert(targets.partition_point(|other| other.share > target.share), target);
            }
        }
    }

    fn body_of(&self, scope: ScopeId) -> &Body {
        self.plan.units[self.plan.scopes[scope].unit].body
    }

    fn worth_inlining(&mut self, Candidate { caller, target, frequency, is_tail, .. }: Candidate) -> Option<UnitId> {
        let copies = self.plan.activations(caller).filter(|&function| function == target.function).count();
        if copies > MAX_RECURSIVE_INLINING || self.plan.activations(caller).count() > MAX_INLINE_DEPTH {
            return None;
        }
        // A side exit gives a tail call's callee the frame of its caller, so the two must pop as much.
        let popped = |function: u32| self.request.module.signature_of(function).convention().popped_words();
        if is_tail && self.plan.activations(caller).next().map(popped) != Some(popped(target.function)) {
            return None;
        }
        let bytes = self.request.program.size(target.function);
        if bytes <= TINY_BYTES {
            return self.decode(target.function, None);
        }
        // The share of the time that is saved must be in proportion to the share of the code that is added.
        let (own_size, own_work) = (self.size as f32, self.work);
        let pays = |size: usize, work: f32| {
            frequency * CALL_COST / (own_work + frequency * work)
                >= INLINE_RETURN * size as f32 / (own_size + INLINE_BUDGET as f32)
        };
        let is_profiled = self.plan.units[self.plan.scopes[caller].unit].estimates.is_profiled();
        if !is_profiled || bytes > MAX_INLINED_BYTES || !pays(TINY_BYTES / 2, 0.0) {
            return None;
        }
        let unit = self.decode(target.function, None)?;
        let estimates = &self.plan.units[unit].estimates;
        let size = estimates.compiled_size();
        (size <= MAX_INLINED_SIZE && pays(size, estimates.work())).then_some(unit)
    }

    fn add_candidates(&mut self, caller: ScopeId, entries: f32) {
        let Unit { body, estimates, .. } = &self.plan.units[self.plan.scopes[caller].unit];
        let module = self.request.module;
        for (index, block) in body.blocks.iter().filter(|&(index, _)| estimates.frequency(index) > 0.0) {
            for position in block.instrs.range() {
                let mut add = |function: u32, share: f32| {
                    let frequency = entries * estimates.frequency(index) * share;
                    let per_byte = frequency / self.request.program.size(function) as f32;
                    self.by_return.push((per_byte.to_bits(), self.candidates.len()));
                    let target = Target { function, share, scope: None };
                    let is_tail = block.ends_with(Exit::TailCall, position);
                    self.candidates.push(Candidate { caller, position, target, frequency, is_tail });
                };
                match body.instrs[position] {
                    Instr::Call(function) if !module.is_imported(function) => add(function, 1.0),
                    Instr::CallIndirect { ty, site, .. } | Instr::CallRef { ty, site } => {
                        // A guard stands in for the check of the type, and needs a reference to compare with.
                        let may_guard = |function: u32| {
                            module.signature_of(function).id == module.types[ty as usize].id
                                && matches!(module.functions[function as usize].reference, Some(Place::Inline(_)))
                        };
                        (estimates.callees(site))
                            .filter(|&(function, share)| share >= GUARDED_SHARE && may_guard(function))
                            .for_each(|(function, share)| add(function, share));
                    }
                    _ => {}
                }
            }
        }
    }
}
