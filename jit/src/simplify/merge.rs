//! Makes the regions, loops and phis where paths meet, for whoever builds a graph block by block.
//!
//! A path is given as a row: its control, then the value or state that it has for each variable.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{Estimate, Graph, NodeId, Op};

pub type Row = SmallVec<NodeId, 16>;

impl Simplifier {
    /// Joins one or more paths, with a phi only for the variables on which they differ.
    pub fn merge(&mut self, paths: &[impl AsRef<[NodeId]>]) -> Row {
        let mut merged: Row = paths[0].as_ref().into();
        let (values, mut inputs) = (|column: usize| paths.iter().map(move |path| path.as_ref()[column]), Row::new());
        if paths.len() == 1 {
            return merged;
        }
        inputs.extend(values(0));
        merged[0] = self.add(Op::Region, None, &inputs);
        for column in 1..merged.len() {
            if values(column).any(|value| value != merged[column]) {
                inputs.clear();
                inputs.extend(std::iter::once(merged[0]).chain(values(column)));
                merged[column] = self.add(Op::Phi, self.graph.value_type(merged[column]), &inputs);
                self.enqueue(merged[column]);
            }
        }
        merged
    }

    /// Starts a loop, with a phi for each variable that `varies`, counting those from zero.
    ///
    /// Until the loop is closed its back inputs are the start node, about which nothing is known.
    pub fn open_loop(&mut self, entry: &[NodeId], trips: f32, varies: impl Fn(usize) -> bool) -> Row {
        let mut start: Row = entry.into();
        start[0] = self.add(Op::Loop { trips: Estimate(trips) }, None, &[entry[0], Graph::START]);
        for column in (1..entry.len()).filter(|column| varies(column - 1)) {
            start[column] =
                self.add(Op::Phi, self.graph.value_type(entry[column]), &[start[0], entry[column], Graph::START]);
        }
        start
    }

    /// Gives the loop that began as `start` its back edge. Without one, it is a plain region.
    pub fn close_loop(&mut self, start: &[NodeId], back: Option<&[NodeId]>) {
        // Whatever was made after the loop node is one of its phis.
        for (column, &node) in start.iter().enumerate().filter(|&(_, &node)| node >= start[0]) {
            let position = self.graph.inputs(node).len() - 1;
            match back {
                Some(back) => self.graph.set_input(node, position, back[column]),
                None => self.graph.swap_remove_input(node, position),
            }
            self.enqueue(node);
        }
        if back.is_none() {
            self.graph.set_op(start[0], Op::Region);
        }
    }
}
