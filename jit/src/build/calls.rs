//! Calls: plain ones, inlined ones, and indirect ones behind a guard on their usual targets.
//!
//! An inlined callee gets a builder of its own on the same graph. It starts from the caller's control and memory
//! states, and its returns meet as the edges into a block do.
//!
//! A tail call ends its activation first, so an inlined callee answers to that one's caller, if there is one.

use smallvec::SmallVec;

use super::plan::{ScopeId, Target};
use super::{Arrival, Builder, Suspended};
use crate::CompileError;
use crate::abi::context::FuncRef;
use crate::abi::convention::Convention;
use crate::bytecode::{BlockIndex, Exit, Instr, Variable};
use crate::graph::{Callee, FrameState, NodeId, OnThrow, Op, Resume, Slice, Surprise};
use crate::operator::{Condition, Trap, Type};

impl<'a> Builder<'a> {
    /// The call at `position` in `block`. Returns whether it can come back.
    pub(super) fn call(&mut self, block: BlockIndex, position: usize) -> Result<bool, CompileError> {
        let (instr, is_tail) =
            (self.body.instrs[position], self.body.blocks[block].ends_with(Exit::TailCall, position));
        let reference = self.pop_reference(instr);
        if let Some(targets) = self.shared.plan.targets.get(&(self.scope, position)) {
            return self.planned_call((block, position), reference, targets, is_tail);
        }
        let callee = self.checked_callee(instr, reference);
        Ok(self.call_node(instr, callee, is_tail))
    }

    /// A call for which the plan has `targets`.
    fn planned_call(
        &mut self,
        (block, position): (BlockIndex, usize),
        reference: Option<NodeId>,
        targets: &[Target],
        is_tail: bool,
    ) -> Result<bool, CompileError> {
        let (convention, estimates) =
            (self.module.signature_of(targets[0].function).convention(), &self.unit.estimates);
        // An exit can give the interpreter a result in a register, but has no transfer area to give it.
        let is_exhaustive =
            |site| convention.transfer_words() == 0 && estimates.prunes_other_callees(site, targets.len());
        let arguments = self.stack.split_off(self.stack.len() - convention.params.len());
        let (instr, suspended) = (self.body.instrs[position], (!is_tail).then(|| self.suspend(block, position)));
        let call = |builder: &mut Self, callee: Callee| {
            builder.call_node(instr, callee, is_tail).then(|| builder.pop_return(convention.results.len()))
        };
        let (before, mut returns, mut unguarded) = (self.states(), SmallVec::<Arrival<'a>, 2>::new(), 1.0);
        for &Target { function, share, scope } in targets {
            let mut otherwise = self.control;
            if let Some(reference) = reference {
                let expected = self.address_of(self.module.reference_to(function));
                let matches = self.nodes.compare(Condition::Eq, reference, expected);
                [self.control, otherwise] = self.nodes.fork(self.control, matches, share / unguarded);
                unguarded -= share;
            }
            match scope {
                Some(scope) => returns.extend(self.inline(scope, suspended.as_ref(), &arguments)?),
                None => {
                    self.stack.extend(&arguments);
                    returns.extend(call(self, Callee::Direct(function)));
                }
            }
            self.control = otherwise;
            self.set_states(&before);
        }
        if let Instr::CallIndirect { site, .. } | Instr::CallRef { site, .. } = instr {
            self.stack.extend(&arguments);
            let callee = self.checked_callee(instr, reference);
            match (call(self, callee), suspended.filter(|_| is_exhaustive(site))) {
                (Some(other), Some(frame)) => self.exit_after_call(frame, other.get(1 + before.len()).copied(), site),
                (other, _) => returns.extend(other),
            }
        }
        if !returns.is_empty() {
            let merged = self.nodes.merge(&returns);
            self.resume_from(&merged);
        }
        Ok(!returns.is_empty())
    }

    /// A path that has made a call which the profile never saw does not rejoin, so it spoils nothing that is known.
    fn exit_after_call(&mut self, mut frame: Suspended<'_>, result: Option<NodeId>, site: u32) {
        frame.state.variables.extend(result.map(|_| self.body.stack_variable(self.stack.len() as u32)));
        frame.values.extend(result);
        self.hand_over(self.control, &frame, Some(Surprise::Callee(site)));
    }

    fn states(&self) -> SmallVec<NodeId, 8> {
        self.variables.states().map(|state| self.values[state]).collect()
    }

    fn set_states(&mut self, states: &[NodeId]) {
        self.variables.states().zip(states).for_each(|(state, &value)| self.values[state] = value);
    }

    /// Pops `results` values, and returns them after control and the memory states.
    pub(super) fn pop_return(&mut self, results: usize) -> Arrival<'a> {
        let height = self.stack.len() - results;
        let arrival =
            self.keep(std::iter::once(self.control).chain(self.states()).chain(self.stack[height..].iter().copied()));
        self.stack.truncate(height);
        arrival
    }

    /// The reverse of `pop_return`.
    pub(super) fn resume_from(&mut self, arrival: &[NodeId]) {
        let (states, results) = arrival[1..].split_at(self.variables.states().count());
        self.control = arrival[0];
        self.set_states(states);
        self.stack.extend(results);
    }

    /// Returns the ways back. This activation is `suspended` meanwhile, unless the call is a tail call.
    fn inline(
        &mut self,
        scope: ScopeId,
        suspended: Option<&Suspended<'_>>,
        arguments: &[NodeId],
    ) -> Result<Vec<Arrival<'a>>, CompileError> {
        let (shared, states, call) = (self.shared, self.states(), self.nodes.graph.origin);
        let call_origin = suspended.map_or(self.call_origin, |_| Some(call));
        let mut callee = Builder::new(shared, scope, self.nodes, suspended.or(self.caller), call_origin);
        (callee.control, callee.catcher) = (self.control, self.catcher);
        callee.set_states(&states);
        callee.build_from_call(|_, index| arguments[index as usize])?;
        callee.nodes.graph.origin = call;
        let keep = |&row: &Arrival<'_>| &*shared.snapshots.alloc_extend(row.iter().copied());
        self.throws.extend(callee.throws.iter().map(keep));
        Ok(callee.returns.iter().map(keep).collect())
    }

    /// What the interpreter needs in order to go on after the call at `position`, whose arguments have been popped.
    fn suspend(&self, block: BlockIndex, position: usize) -> Suspended<'a> {
        let mut locals = self.variables.live_locals_after(self.body, block, position);
        // The interpreter reads a pushed local only when that is popped, so it must still be in its own slot.
        let earlier = self.body.instrs[self.body.blocks[block].instrs.start as usize..position].iter();
        locals.extend(earlier.filter_map(|&instr| match instr {
            Instr::LocalGet(local) | Instr::LocalTee(local) => {
                self.stack.contains(&self.values[local]).then_some(local)
            }
            _ => None,
        }));
        locals.sort_unstable();
        locals.dedup();
        let values = locals.iter().map(|&local| self.values[local]).chain(self.stack.iter().copied()).collect();
        let stack = (0..self.stack.len() as u32).map(|height| self.body.stack_variable(height));
        let variables: Vec<Variable> = locals.into_iter().chain(stack).collect();
        let resume = Resume::AfterCall(self.body.offsets[position]);
        Suspended { state: FrameState { function: self.unit.function, resume, variables }, values, caller: self.caller }
    }

    /// For an indirect call: what it would call, which has yet to be checked.
    fn pop_reference(&mut self, instr: Instr) -> Option<NodeId> {
        match instr {
            Instr::CallIndirect { table, .. } => {
                let index = self.pop();
                let (field, address) = self.table_element(table, index, Trap::UndefinedElement);
                Some(self.load(field, address))
            }
            Instr::CallRef { .. } => Some(self.pop()),
            _ => None,
        }
    }

    /// Pushes the reference to call, if there is one, once it has been checked.
    fn checked_callee(&mut self, instr: Instr, reference: Option<NodeId>) -> Callee {
        self.stack.extend(reference);
        match instr {
            Instr::Call(function) if !self.module.is_imported(function) => Callee::Direct(function),
            Instr::Call(function) => {
                let reference = self.address_of(self.module.reference_to(function));
                self.stack.push(reference);
                Callee::Reference(self.module.functions[function as usize].ty)
            }
            Instr::CallIndirect { ty, .. } => {
                self.check_non_null(self.top(), Trap::UninitializedElement);
                let found = self.read(Slice::Fixed, Type::I32, self.top(), FuncRef::TYPE_ID);
                let expected = self.nodes.constant(Type::I32, self.module.types[ty as usize].id.into());
                self.trap_if(Condition::Ne, found, expected, Trap::IndirectCallTypeMismatch);
                Callee::Reference(ty)
            }
            Instr::CallRef { ty, .. } => {
                self.check_non_null(self.top(), Trap::NullFunctionReference);
                Callee::Reference(ty)
            }
            _ => unreachable!("{instr:?} is not a call"),
        }
    }

    /// Returns whether it comes back, as all but a tail call from the outermost activation do.
    pub(super) fn call_node(&mut self, instr: Instr, callee: Callee, is_tail: bool) -> bool {
        let Convention { params, results } = callee.convention(self.module);
        let inputs = self.pop_inputs(params.len() + usize::from(matches!(callee, Callee::Reference(_))));
        let (origin, catcher) = (self.nodes.graph.origin, self.catcher.filter(|_| instr.calls_function()));
        if is_tail {
            let Some(call_origin) = self.call_origin else {
                self.nodes.add(Op::TailCall(callee), None, &inputs);
                return false;
            };
            self.nodes.graph.origin = call_origin;
        }
        let call = self.effect(Op::Call(callee, catcher.map_or(OnThrow::Unwind, |_| OnThrow::Catch)), None, &inputs);
        self.nodes.graph.origin = origin;
        self.variables.clobbered_by(instr).for_each(|state| self.values[state] = call);
        for (index, &ty) in (0..).zip(results) {
            self.stack.push(self.nodes.add(Op::Projection(index), Some(ty), &[call]));
        }
        if let Some(probability) = catcher {
            let exception = self.nodes.add(Op::Projection(results.len() as u32), Some(Type::Ref), &[call]);
            self.catch(exception, probability);
        }
        true
    }
}
