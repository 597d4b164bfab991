//! Builds the graph of a function from its blocks and its profile.
//!
//! Blocks are visited in bytecode order, so all forward edges into one have been seen when its turn comes. Each edge
//! carries the values of the variables that are live at its target, and a phi is made only where those differ. A
//! loop's header gets phis for the live variables that the loop writes, and their second input when the loop ends.
//!
//! Memory states are variables like any other here, so they get their phis, and lose their dead ones, in the same way.

mod estimates;
mod instrs;
mod variables;

use estimates::Estimates;
use smallvec::SmallVec;
use typed_arena::Arena;
use variables::Variables;

use crate::abi::frame::interpreted;
use crate::bytecode::{self, BlockIndex, Body, EdgeIndex, Exit, ModuleInfo, Variable};
use crate::graph::{Estimate, FrameState, Graph, NodeId, Op, Slice};
use crate::ids::{Id, IdVec};
use crate::operator::{Trap, Type};
use crate::simplify::Simplifier;
use crate::tuning::{MAX_GRAPH_EDGES, MAX_PEELED_GROWTH};
use crate::{CompileError, Entry, Request};

pub fn build(request: &Request<'_>, nodes: &mut Simplifier) -> Result<(), CompileError> {
    let header = if let Entry::Loop(header) = request.entry { Some(header) } else { None };
    let body = bytecode::decode(request.module, request.function, request.code, request.offset, header);
    let (variables, snapshots) = (Variables::new(request.module, &body)?, Arena::new());
    nodes.reset();
    nodes.graph.origin = request.offset;
    let mut builder = Builder {
        module: request.module,
        body: &body,
        variables: &variables,
        estimates: Estimates::new(&body, request.profile, request.pruning),
        results: request.module.signature_of(request.function).results.len(),
        nodes,
        snapshots: &snapshots,
        control: Graph::START,
        values: IdVec::filled(Graph::START, variables.count()),
        stack: Vec::new(),
        arrivals: body.blocks.ids().map(|_| SmallVec::new()).collect(),
        open_loops: Vec::new(),
    };
    match header {
        None => builder.build_from_call(&request.module.signature_of(request.function).params),
        Some(header) => builder.build_from_loop(header),
    }
}

/// An edge that waits for its target: its control, then the values of the live variables and the operand stack.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    control: NodeId,
    values: &'a [NodeId],
}

struct OpenLoop<'a> {
    header: BlockIndex,
    /// The loop node and the values at its start.
    start: Arrival<'a>,
}

struct Builder<'a> {
    module: &'a ModuleInfo,
    body: &'a Body,
    variables: &'a Variables,
    estimates: Estimates<'a>,
    results: usize,
    nodes: &'a mut Simplifier,
    snapshots: &'a Arena<NodeId>,
    control: NodeId,
    /// The value of each local and memory state. Only the live ones mean anything.
    values: IdVec<Variable, NodeId>,
    stack: Vec<NodeId>,
    arrivals: IdVec<BlockIndex, SmallVec<[Arrival<'a>; 1]>>,
    open_loops: Vec<OpenLoop<'a>>,
}

impl<'a> Builder<'a> {
    fn build_from_call(&mut self, params: &[Type]) -> Result<(), CompileError> {
        for local in self.variables.live_locals(Body::ENTRY) {
            let ty = self.body.locals[local.index()];
            self.values[local] = if local.index() < params.len() {
                self.nodes.add(Op::Projection(local.0), Some(ty), &[Graph::START])
            } else {
                self.nodes.constant(ty, 0)
            };
        }
        self.arrive(Body::ENTRY, 0);
        self.build_blocks(Body::ENTRY, self.end())
    }

    /// Starts at a loop that the interpreter is running. The one parameter points to a copy of its frame.
    ///
    /// Entering an inner loop from outside would give the loops around it a second entry. Instead the rest of each
    /// one's current iteration is built first, as straight code that then enters a clean copy of the whole loop.
    fn build_from_loop(&mut self, mut header: BlockIndex) -> Result<(), CompileError> {
        let body = self.body;
        let image = self.nodes.add(Op::Projection(0), Some(Type::I64), &[Graph::START]);
        let read = |builder: &mut Self, variable: Variable, ty: Type| {
            builder.read(Slice::Fixed, ty, image, interpreted::in_image(variable.0, body.variables))
        };
        for local in self.variables.live_locals(header) {
            self.values[local] = read(self, local, body.locals[local.index()]);
        }
        for (height, &ty) in (0..).zip(&body.watched_stack) {
            let value = read(self, body.stack_variable(height), ty);
            self.stack.push(value);
        }
        self.arrive(header, 0);

        let mut budget = MAX_PEELED_GROWTH * (body.instrs.len() + body.blocks.len());
        while let Some(outer) = body.blocks[header].enclosing_loop {
            let end = body.blocks[outer].loop_end.expect("a header has a loop");
            let size = body.size_of(header..end);
            if size > budget {
                break;
            }
            budget -= size;
            self.build_blocks(header, end)?;
            header = outer;
        }
        self.build_blocks(header, self.end())?;
        // Past the budget, the interpreter takes over at the next outer header and is given code for that loop.
        while let Some(outer) = body.blocks[header].enclosing_loop {
            if let Some(arrival) = self.merge_arrivals(outer) {
                self.side_exit(arrival, outer, None);
            }
            header = outer;
        }
        Ok(())
    }

    fn check_size(&self) -> Result<(), CompileError> {
        if self.nodes.graph.edge_count() > MAX_GRAPH_EDGES { Err(CompileError::TooLarge) } else { Ok(()) }
    }

    fn end(&self) -> BlockIndex {
        BlockIndex::new(self.body.blocks.len())
    }

    fn build_blocks(&mut self, start: BlockIndex, end: BlockIndex) -> Result<(), CompileError> {
        for block in (start.0..end.0).map(BlockIndex) {
            if let Some(arrival) = self.merge_arrivals(block) {
                let start =
                    if self.body.blocks[block].loop_end.is_some() { self.open_loop(block, arrival) } else { arrival };
                self.build_block(block, start)?;
            }
            let ends_here =
                |open: &mut OpenLoop<'_>| self.body.blocks[open.header].loop_end == Some(BlockIndex(block.0 + 1));
            while let Some(open) = self.open_loops.pop_if(ends_here) {
                self.close_loop(open);
            }
        }
        Ok(())
    }

    fn build_block(&mut self, index: BlockIndex, start: Arrival<'a>) -> Result<(), CompileError> {
        let (body, live) = (self.body, self.variables.live_at(index));
        let block = &body.blocks[index];
        self.control = start.control;
        live.iter().zip(start.values).for_each(|(&variable, &value)| self.values[variable] = value);
        self.stack.clear();
        self.stack.extend(&start.values[live.len()..]);
        for position in block.instrs.range() {
            self.nodes.graph.origin = body.offsets[position];
            self.instr(body.instrs[position]);
            self.check_size()?;
        }
        self.nodes.graph.origin = block.exit_offset;
        match block.exit {
            Exit::Jump => self.follow(EdgeIndex(block.edges.start)),
            Exit::Branch => self.branch(index, Op::If),
            Exit::Table { arms } => {
                let arms = body.arms[arms.range()].iter().map(|edge| edge.0 - block.edges.start).collect();
                let arms = self.nodes.graph.switches.push(arms);
                self.branch(index, Op::Switch(arms));
            }
            Exit::Return => {
                let inputs = self.pop_inputs(self.results);
                self.nodes.add(Op::Return, None, &inputs);
            }
            Exit::Unreachable => _ = self.nodes.add(Op::Trap(Trap::Unreachable), None, &[self.control]),
        }
        self.check_size()
    }

    fn pop(&mut self) -> NodeId {
        self.stack.pop().expect("the body has been validated")
    }

    /// The current control, then the top `count` values.
    fn pop_inputs(&mut self, count: usize) -> SmallVec<[NodeId; 8]> {
        std::iter::once(self.control).chain(self.stack.drain(self.stack.len() - count..)).collect()
    }

    fn branch(&mut self, block: BlockIndex, op: Op) {
        let (operand, edges) = (self.pop(), self.body.blocks[block].edges);
        if let Some(taken) = self.nodes.graph.decided_edge(op, operand).or((edges.len() == 1).then_some(0)) {
            return self.follow(EdgeIndex(edges.start + taken));
        }
        let branch = self.nodes.add(op, None, &[self.control, operand]);
        for ((index, edge), probability) in
            (0..).zip(self.body.edges_of(block)).zip(self.estimates.probabilities(block))
        {
            let is_pruned = self.estimates.prunes(block, edge);
            let probability = Estimate::new(if is_pruned { 0.0 } else { probability });
            self.control = self.nodes.add(Op::Edge { index, probability }, None, &[branch]);
            if is_pruned {
                let bytecode::Edge { target, carried } = self.body.edges[edge];
                self.side_exit(self.snapshot(target, carried), target, Some(edge));
            } else {
                self.follow(edge);
            }
        }
    }

    fn follow(&mut self, edge: EdgeIndex) {
        let bytecode::Edge { target, carried } = self.body.edges[edge];
        self.arrive(target, carried);
    }

    fn arrive(&mut self, target: BlockIndex, carried: u32) {
        let arrival = self.snapshot(target, carried);
        self.arrivals[target].push(arrival);
    }

    /// What `target` needs of the current state, with the top `carried` values moved down onto its stack.
    fn snapshot(&self, target: BlockIndex, carried: u32) -> Arrival<'a> {
        let kept = &self.stack[..(self.body.blocks[target].height - carried) as usize];
        let stack = kept.iter().chain(&self.stack[self.stack.len() - carried as usize..]).copied();
        let variables = self.variables.live_at(target).iter().map(|&variable| self.values[variable]);
        Arrival { control: self.control, values: self.snapshots.alloc_extend(variables.chain(stack)) }
    }

    /// Joins the edges that wait for `block` into one.
    fn merge_arrivals(&mut self, block: BlockIndex) -> Option<Arrival<'a>> {
        let arrivals = std::mem::take(&mut self.arrivals[block]);
        let [first, _, ..] = arrivals[..] else { return arrivals.first().copied() };
        let mut inputs: SmallVec<[NodeId; 8]> = arrivals.iter().map(|arrival| arrival.control).collect();
        let region = self.nodes.add(Op::Region, None, &inputs);
        let values = self.snapshots.alloc_extend(first.values.iter().copied());
        for (column, value) in values.iter_mut().enumerate() {
            if arrivals.iter().any(|arrival| arrival.values[column] != *value) {
                inputs.clear();
                inputs.push(region);
                inputs.extend(arrivals.iter().map(|arrival| arrival.values[column]));
                *value = self.nodes.add(Op::Phi, self.nodes.graph.value_type(*value), &inputs);
                self.nodes.enqueue(*value);
            }
        }
        Some(Arrival { control: region, values })
    }

    /// Until the loop is closed its back inputs are the start node, about which nothing is known.
    fn open_loop(&mut self, header: BlockIndex, entry: Arrival<'a>) -> Arrival<'a> {
        let trips = Estimate::new(self.estimates.trips(header));
        // A loop cannot reach the operand stack below its parameters.
        let first_parameter = entry.values.len() - self.body.loop_parameters(header) as usize;
        let control = self.nodes.add(Op::Loop { trips }, None, &[entry.control, Graph::START]);
        let (live, values) =
            (self.variables.live_at(header), self.snapshots.alloc_extend(entry.values.iter().copied()));
        for (column, value) in values.iter_mut().enumerate() {
            let is_written = |&variable| self.variables.is_written_in_loop(self.body, header, variable);
            if live.get(column).map_or(column >= first_parameter, is_written) {
                *value = self.nodes.add(Op::Phi, self.nodes.graph.value_type(*value), &[control, *value, Graph::START]);
            }
        }
        let start = Arrival { control, values };
        self.open_loops.push(OpenLoop { header, start });
        start
    }

    fn close_loop(&mut self, OpenLoop { header, start }: OpenLoop<'a>) {
        let back = self.merge_arrivals(header);
        let graph = &mut self.nodes.graph;
        match back {
            Some(back) => graph.set_input(start.control, 1, back.control),
            None => {
                graph.swap_remove_input(start.control, 1);
                graph.set_op(start.control, Op::Region);
            }
        }
        self.nodes.enqueue(start.control);
        // Whatever was made after the loop node is one of its phis.
        for (column, &phi) in start.values.iter().enumerate().filter(|&(_, &value)| value > start.control) {
            match back {
                Some(back) => self.nodes.graph.set_input(phi, 2, back.values[column]),
                None => self.nodes.graph.swap_remove_input(phi, 2),
            }
            self.nodes.enqueue(phi);
        }
    }

    /// Ends a path by handing the live locals and the operand stack to the interpreter at the start of `block`.
    fn side_exit(&mut self, arrival: Arrival<'a>, block: BlockIndex, surprise: Option<EdgeIndex>) {
        let stack = (0..self.body.blocks[block].height).map(|height| self.body.stack_variable(height));
        let variables: Vec<Variable> = self.variables.live_locals(block).chain(stack).collect();
        // Memory is always up to date, so its states are not needed.
        let values = arrival.values.iter().copied().filter(|&value| self.nodes.graph.value_type(value).is_some());
        let inputs: Vec<NodeId> = std::iter::once(arrival.control).chain(values).collect();
        let exit = self.nodes.graph.exits.push(FrameState { block, surprise, variables });
        self.nodes.add(Op::SideExit(exit), None, &inputs);
    }
}
