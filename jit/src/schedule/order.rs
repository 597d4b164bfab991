//! Orders the nodes within each block.
//!
//! They go in bytecode order, each after its inputs. A cheap node waits until something needs it, which puts a
//! loop's increment after the last use of the old value, so that both can have one register.

use super::{BlockId, Schedule, is_cheap};
use crate::graph::{Graph, NodeId, Op};
use crate::ids::{Groups, IdVec};

pub fn order_nodes(graph: &Graph, schedule: &Schedule) -> Groups<BlockId, NodeId> {
    let mut members: Vec<(BlockId, NodeId)> =
        graph.ids().filter_map(|node| Some((schedule.block_of[node]?, node))).collect();
    members.sort_by_key(|&(_, node)| graph.position(node));
    let members = Groups::new(schedule.cfg.blocks.len(), &members);
    let mut orderer =
        Orderer { graph, schedule, is_ordered: IdVec::filled(false, graph.len()), path: Vec::new(), order: Vec::new() };
    let mut ordered = Groups::default();
    for (id, block) in schedule.cfg.blocks.iter() {
        let nodes = || members[id].iter().copied();
        let terminator = Some(block.last).filter(|&last| last != block.head && !graph.op(last).is_effect());
        for node in std::iter::once(block.head).chain(nodes().filter(|&node| graph.op(node) == Op::Phi)) {
            orderer.is_ordered[node] = true;
            orderer.order.push(node);
        }
        let is_eager = |node: NodeId| graph.position(node) >= graph.position(block.head) && !is_cheap(graph, node);
        let body = || nodes().filter(|&node| Some(node) != terminator);
        // What a branch tests goes last, where the flags of computing it may be the answer.
        let tested = terminator.filter(|&last| graph.op(last) == Op::If).map(|branch| graph.input(branch, 1));
        let is_tested = |node| {
            tested.is_some_and(|tested| {
                node == tested || graph.comparison(tested).is_some_and(|(_, [left, _])| node == left)
            })
        };
        let rest = body().filter(|&node| !is_tested(node)).chain(body());
        for node in body().filter(|&node| is_eager(node)).chain(rest).chain(terminator) {
            orderer.append(id, node);
        }
        ordered.push(orderer.order.drain(..));
    }
    ordered
}

struct Orderer<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    is_ordered: IdVec<NodeId, bool>,
    path: Vec<(NodeId, usize)>,
    order: Vec<NodeId>,
}

impl Orderer<'_> {
    /// Appends whichever inputs of `node` are still missing from `block`, then `node`. Control is such an input too.
    fn append(&mut self, block: BlockId, node: NodeId) {
        if std::mem::replace(&mut self.is_ordered[node], true) {
            return;
        }
        self.path.push((node, 0));
        while let Some((node, next_input)) = self.path.last_mut() {
            let Some(&input) = self.graph.inputs(*node).get(*next_input) else {
                self.order.push(*node);
                self.path.pop();
                continue;
            };
            *next_input += 1;
            if self.schedule.block_of[input] == Some(block) && !std::mem::replace(&mut self.is_ordered[input], true) {
                self.path.push((input, 0));
            }
        }
    }
}
