//! Changes to nodes that exist. Each keeps the numbering true, and queues whatever may now be simpler.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{NodeId, Op, Use};

impl Simplifier {
    /// Moves the uses of `node` to `value`, except that control goes round an effect, and removes `node`.
    pub fn replace(&mut self, node: NodeId, value: NodeId) {
        let control = if self.graph.op(node).is_effect() { self.graph.input(node, 0) } else { value };
        let uses: SmallVec<Use, 8> = self.graph.uses(node).collect();
        for Use { user, position } in uses {
            self.set_input(
                user,
                position,
                if self.graph.op(user).takes_control_at(position) { control } else { value },
            );
        }
        self.kill(node);
    }

    pub fn set_input(&mut self, node: NodeId, position: usize, input: NodeId) {
        let old = self.graph.input(node, position);
        self.before_edit(node);
        self.graph.set_input(node, position, input);
        self.enqueue_if_unused(old);
    }

    pub fn set_inputs(&mut self, node: NodeId, inputs: &[NodeId]) {
        let old: SmallVec<NodeId, 16> = self.graph.inputs(node).into();
        self.before_edit(node);
        self.graph.set_inputs(node, inputs);
        old.into_iter().for_each(|input| self.enqueue_if_unused(input));
    }

    /// Takes `effect` out of the control chain, and puts it on the first input of `later`.
    pub fn move_effect_before(&mut self, effect: NodeId, later: NodeId) {
        let Use { user, position } = self.graph.control_uses(effect).next().expect("control goes on after an effect");
        self.set_input(user, position, self.graph.input(effect, 0));
        self.set_input(effect, 0, self.graph.input(later, 0));
        self.set_input(later, 0, effect);
    }

    /// Removes inputs of a region or loop, given last first, and the same columns of each of its phis.
    pub(super) fn remove_merge_inputs(&mut self, merge: NodeId, positions: &[usize]) {
        for node in self.graph.phis(merge).chain([merge]).collect::<SmallVec<NodeId, 16>>() {
            self.before_edit(node);
            for position in positions.iter().map(|position| position + usize::from(node != merge)) {
                let input = self.graph.input(node, position);
                self.graph.swap_remove_input(node, position);
                self.enqueue_if_unused(input);
            }
        }
    }

    pub(super) fn kill(&mut self, node: NodeId) {
        self.unnumber(node);
        let inputs: SmallVec<NodeId, 4> = self.graph.inputs(node).into();
        self.graph.kill(node);
        inputs.into_iter().for_each(|input| self.enqueue_if_unused(input));
    }

    fn before_edit(&mut self, node: NodeId) {
        // Rules look through an input that floats, and through a store.
        if self.graph.op(node).floats() || matches!(self.graph.op(node), Op::Store(_)) {
            self.enqueue_users(node);
        }
        self.unnumber(node);
        self.enqueue(node);
    }
}
