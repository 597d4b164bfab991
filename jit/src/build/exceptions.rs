//! Exceptions as ordinary control flow.
//!
//! A call that catches returns the exception as one more result, and an `If` on that leads to the landing block. No
//! other pass needs to know of exceptions, and the emitter leaves the test out again. A throw that is caught in the
//! same graph, even by a caller that it was inlined into, is just an edge.

use super::Builder;
use crate::CompileError;
use crate::abi::exception;
use crate::bytecode::{BlockIndex, Instr};
use crate::graph::{Callee, Field, NodeId, Op, Slice};
use crate::operator::{Builtin, Condition, Trap, Type};

impl Builder<'_> {
    /// The call at `position`, which ends `block` inside a `try`. Returns whether it can come back.
    pub(super) fn invoke(&mut self, block: BlockIndex, position: usize) -> Result<bool, CompileError> {
        let (estimates, edge) = (&self.unit.estimates, self.body.blocks[block].catch_edge().expect("it is in a `try`"));
        let is_pruned = estimates.prunes(block, edge);
        let probability = if is_pruned { 0.0 } else { estimates.probabilities(block)[1] };
        let (outer, first) = (self.catcher.replace(probability), self.throws.len());
        let returns = self.call(block, position)?;
        self.catcher = outer;
        if self.throws.len() > first {
            let (returned, thrown) = (self.pop_return(0), self.nodes.merge(&self.throws.split_off(first)));
            self.resume_from(&thrown);
            if is_pruned {
                self.exit_along(edge)
            } else {
                self.follow(edge)
            }
            self.pop();
            self.resume_from(returned);
        }
        Ok(returns)
    }

    /// Parts the path on which a call has given an `exception` from the one on which it has returned.
    pub(super) fn catch(&mut self, exception: NodeId, probability: f32) {
        let null = self.nodes.constant(Type::Ref, 0);
        let has_thrown = self.nodes.compare(Condition::Ne, exception, null);
        let [thrown, returned] = self.nodes.fork(self.control, has_thrown, probability);
        self.control = thrown;
        self.stack.push(exception);
        self.throw();
        self.control = returned;
    }

    pub(super) fn throw(&mut self) {
        if self.catcher.is_some() {
            let arrival = self.pop_return(1);
            self.throws.push(arrival);
        } else {
            self.instr(Instr::Builtin(Builtin::Throw));
            self.nodes.add(Op::Trap(Trap::Unreachable), None, &[self.control]);
        }
    }

    /// The tag of an exception that was made in plain sight is known, and so is the clause that will catch it.
    pub(super) fn pop_tag(&mut self) -> NodeId {
        let (exception, graph) = (self.pop(), &self.nodes.graph);
        match (graph.op(exception), graph.inputs(exception)) {
            (Op::Projection(_), &[call])
                if let Op::Call(Callee::Builtin(Builtin::NewException), _) = graph.op(call) =>
            {
                graph.input(call, 1)
            }
            _ => self.read(Slice::Elements, Type::Ref, exception, exception::TAG),
        }
    }

    pub(super) fn pack(&mut self, tag: u32) {
        let (exception, types) = (self.pop(), self.module.payload_of(tag));
        let payload = self.stack.split_off(self.stack.len() - types.len());
        for ((ty, offset), value) in exception::fields(types).zip(payload) {
            self.store(Field::whole(Slice::Elements, ty, offset), exception, value);
        }
        self.stack.push(exception);
    }

    pub(super) fn unpack(&mut self, tag: u32, exception: NodeId) {
        for (ty, offset) in exception::fields(self.module.payload_of(tag)) {
            let value = self.read(Slice::Elements, ty, exception, offset);
            self.stack.push(value);
        }
    }
}
