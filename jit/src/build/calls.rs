//! Calls: plain ones, inlined ones, and indirect ones behind a guard on their usual targets.
//!
//! An inlined callee gets a builder of its own on the same graph. It starts from the caller's control and memory
//! states, and its returns meet as the edges into a block do.

use smallvec::SmallVec;

use super::plan::{ScopeId, Target};
use super::{Arrival, Builder, Suspended};
use crate::CompileError;
use crate::abi::context::FuncRef;
use crate::abi::convention::Convention;
use crate::bytecode::{BlockIndex, Instr, Variable};
use crate::graph::{Callee, FrameState, NodeId, Op, Resume, Slice, Surprise};
use crate::operator::{Condition, Trap, Type};

impl<'a> Builder<'a> {
    /// The call at `position` in `block`, for which the plan has `targets`. Returns whether it can come back.
    pub(super) fn planned_call(
        &mut self,
        block: BlockIndex,
        position: usize,
        targets: &[Target],
    ) -> Result<bool, CompileError> {
        let instr = self.body.instrs[position];
        let reference = self.pop_reference(instr);
        let (convention, estimates) =
            (self.module.signature_of(targets[0].function).convention(), &self.unit.estimates);
        let params = convention.params.len();
        // An exit can give the interpreter a result in a register, but has no transfer area to give it.
        let is_exhaustive =
            |site| convention.transfer_words() == 0 && estimates.prunes_other_callees(site, targets.len());
        let arguments = self.stack.split_off(self.stack.len() - params);
        let (before, mut returns, mut unguarded) = (self.states(), SmallVec::<[Arrival<'a>; 2]>::new(), 1.0);
        for &Target { function, share, scope } in targets {
            let mut otherwise = self.control;
            if let Some(reference) = reference {
                let expected = self.function_reference(function);
                let matches = self.nodes.compare(Condition::Eq, reference, expected);
                [self.control, otherwise] = self.nodes.fork(self.control, matches, share / unguarded);
                unguarded -= share;
            }
            match scope {
                Some(scope) => {
                    let suspended = self.suspend(block, position);
                    returns.extend(self.inline(scope, &suspended, &arguments)?);
                }
                None => {
                    self.stack.extend(&arguments);
                    returns.push(
                        self.returning_from(|builder| builder.call_node(instr, Callee::Direct(function)), params),
                    );
                }
            }
            self.control = otherwise;
            self.set_states(&before);
        }
        if let Instr::CallIndirect { site, .. } | Instr::CallRef { site, .. } = instr {
            self.stack.extend(&arguments);
            let other = self.returning_from(|builder| builder.checked_call(instr, reference), params);
            if is_exhaustive(site) {
                self.exit_after_call(self.suspend(block, position), other[1 + before.len()..].first().copied(), site);
            } else {
                returns.push(other);
            }
        }
        if returns.is_empty() {
            return Ok(false);
        }
        let merged = self.nodes.merge(&returns);
        self.control = merged[0];
        self.set_states(&merged[1..]);
        self.stack.extend(&merged[1 + before.len()..]);
        Ok(true)
    }

    /// A path that has made a call which the profile never saw does not rejoin, so it spoils nothing that is known.
    fn exit_after_call(&mut self, mut frame: Suspended<'_>, result: Option<NodeId>, site: u32) {
        frame.state.variables.extend(result.map(|_| self.body.stack_variable(self.stack.len() as u32)));
        frame.values.extend(result);
        self.hand_over(self.control, &frame, Some(Surprise::Callee(site)));
    }

    fn states(&self) -> SmallVec<[NodeId; 8]> {
        self.variables.states().map(|state| self.values[state]).collect()
    }

    pub(super) fn set_states(&mut self, states: &[NodeId]) {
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

    fn returning_from(&mut self, call: impl FnOnce(&mut Self), params: usize) -> Arrival<'a> {
        let height = self.stack.len() - params;
        call(self);
        self.pop_return(self.stack.len() - height)
    }

    fn inline(
        &mut self,
        scope: ScopeId,
        caller: &Suspended<'_>,
        arguments: &[NodeId],
    ) -> Result<Vec<Arrival<'a>>, CompileError> {
        let (shared, states, call) = (self.shared, self.states(), self.nodes.graph.origin);
        let mut callee = Builder::new(shared, scope, self.nodes, Some(caller));
        callee.control = self.control;
        callee.set_states(&states);
        callee.build_from_call(|_, index| arguments[index as usize])?;
        callee.nodes.graph.origin = call;
        Ok(callee.returns.iter().map(|&row| &*shared.snapshots.alloc_extend(row.iter().copied())).collect())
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

    pub(super) fn call_as_written(&mut self, instr: Instr) {
        let reference = self.pop_reference(instr);
        self.checked_call(instr, reference);
    }

    fn checked_call(&mut self, instr: Instr, reference: Option<NodeId>) {
        self.stack.extend(reference);
        let callee = match instr {
            Instr::Builtin(builtin) => Callee::Builtin(builtin),
            Instr::Call(function) if !self.module.is_imported(function) => Callee::Direct(function),
            Instr::Call(function) => {
                let reference = self.function_reference(function);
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
        };
        self.call_node(instr, callee);
    }

    fn call_node(&mut self, instr: Instr, callee: Callee) {
        let Convention { params, results } = callee.convention(self.module);
        let inputs = self.pop_inputs(params.len() + usize::from(matches!(callee, Callee::Reference(_))));
        let call = self.effect(Op::Call(callee), None, &inputs);
        self.variables.clobbered_by(instr).for_each(|state| self.values[state] = call);
        for (index, &ty) in (0..).zip(results) {
            self.stack.push(self.nodes.add(Op::Projection(index), Some(ty), &[call]));
        }
    }
}
