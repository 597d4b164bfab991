//! Builds the graph of a function from its blocks and its profile.
//!
//! Blocks are visited in bytecode order, so all forward edges into one have been seen when its turn comes. Each edge
//! carries the values of the variables that are live at its target, and a phi is made only where those differ. A
//! loop's header gets phis for the live variables that the loop writes, and their second input when the loop ends.
//!
//! Memory states are variables like any other here, so they get their phis, and lose their dead ones, in the same way.

mod calls;
mod estimates;
mod exceptions;
mod instrs;
mod memory;
mod plan;
#[cfg(test)]
mod tests;
mod variables;

use plan::{Plan, ScopeId, Unit, UnitId};
use smallvec::SmallVec;
use typed_arena::Arena;
use variables::Variables;

use crate::bytecode::{self, BlockIndex, Body, EdgeIndex, Exit, ModuleInfo, Variable};
use crate::graph::{self, Estimate, FrameState, Graph, NodeId, Op, Resume, Slice, Surprise};
use crate::ids::{Id, IdVec};
use crate::operator::{Trap, Type};
use crate::simplify::Simplifier;
use crate::tuning::MAX_PEELED_GROWTH;
use crate::{CompileError, Entry, Request};

pub fn build(request: &Request<'_>, nodes: &mut Simplifier, may_inline: bool) -> Result<(), CompileError> {
    let (module, bodies) = (request.module, Arena::new());
    let plan = Plan::new(request, &bodies, may_inline);
    let shared = Shared { module, variables: Variables::of_plan(module, &plan)?, plan: &plan, snapshots: Arena::new() };
    nodes.reset();
    nodes.graph.least_heap_size = module.memories.first().map_or(0, |memory| memory.least_size);
    let mut builder = Builder::new(&shared, Plan::ROOT, nodes, None, None);
    let params = &module.signature_of(request.function).params;
    match request.entry {
        Entry::Call => builder.build_from_call(|nodes, index| {
            nodes.add(Op::Projection(index), Some(params[index as usize]), &[Graph::START])
        }),
        Entry::Loop(header) => builder.build_from_loop(header),
    }
}

/// What the builders of a function and of all that is inlined into it have in common.
struct Shared<'a> {
    module: &'a ModuleInfo,
    plan: &'a Plan<'a>,
    variables: IdVec<UnitId, Option<Variables>>,
    snapshots: Arena<NodeId>,
}

/// An activation as a side exit would leave it, and the callers that it was inlined into.
struct Suspended<'a> {
    state: FrameState,
    values: Vec<NodeId>,
    caller: Option<&'a Suspended<'a>>,
}

/// An edge that waits for its target: its control, then the values of the live variables and the operand stack.
type Arrival<'a> = &'a [NodeId];

struct OpenLoop<'a> {
    header: BlockIndex,
    /// The loop node and the values at its start.
    start: Arrival<'a>,
}

/// Builds one activation.
struct Builder<'a> {
    shared: &'a Shared<'a>,
    module: &'a ModuleInfo,
    scope: ScopeId,
    unit: &'a Unit<'a>,
    body: &'a Body,
    variables: &'a Variables,
    /// The activation that it returns to, if that is in the same graph, and the origin of the call there.
    caller: Option<&'a Suspended<'a>>,
    call_origin: Option<u32>,
    /// The origin of the body's first byte.
    first_origin: u32,
    nodes: &'a mut Simplifier,
    control: NodeId,
    /// The value of each local and memory state. Only the live ones mean anything.
    values: IdVec<Variable, NodeId>,
    stack: Vec<NodeId>,
    arrivals: IdVec<BlockIndex, SmallVec<Arrival<'a>, 1>>,
    open_loops: Vec<OpenLoop<'a>>,
    /// The ways back to the caller, if there is one. Each has control, the memory states and the results.
    returns: Vec<Arrival<'a>>,
    /// How likely a call is to throw, if an exception from here would be caught in the same graph.
    catcher: Option<f32>,
    /// The exceptions on their way there. Each has control, the memory states and the exception.
    throws: Vec<Arrival<'a>>,
}

impl<'a> Builder<'a> {
    fn new(
        shared: &'a Shared<'a>,
        scope: ScopeId,
        nodes: &'a mut Simplifier,
        caller: Option<&'a Suspended<'a>>,
        call_origin: Option<u32>,
    ) -> Self {
        let id = shared.plan.scopes[scope].unit;
        let (unit, variables) =
            (&shared.plan.units[id], shared.variables[id].as_ref().expect("the plan uses the unit"));
        let graph = &mut nodes.graph;
        graph.origin = graph.origins.add(unit.function, unit.offset, unit.bytes, call_origin);
        Builder {
            shared,
            module: shared.module,
            scope,
            unit,
            body: unit.body,
            variables,
            caller,
            call_origin,
            first_origin: graph.origin,
            nodes,
            control: Graph::START,
            values: IdVec::filled(Graph::START, variables.count()),
            stack: Vec::new(),
            arrivals: unit.body.blocks.ids().map(|_| SmallVec::new()).collect(),
            open_loops: Vec::new(),
            returns: Vec::new(),
            catcher: None,
            throws: Vec::new(),
        }
    }

    /// Has new nodes come from this offset in the module.
    fn move_to(&mut self, offset: u32) {
        self.nodes.graph.origin = self.first_origin + (offset - self.unit.offset);
    }

    fn build_from_call(&mut self, param: impl Fn(&mut Simplifier, u32) -> NodeId) -> Result<(), CompileError> {
        let params = self.module.signature_of(self.unit.function).params.len();
        for local in self.variables.live_locals(Body::ENTRY) {
            self.values[local] = if local.index() < params {
                param(self.nodes, local.0)
            } else {
                match self.body.locals[local.index()] {
                    Type::V128 => self.nodes.vector_constant(0),
                    ty => self.nodes.constant(ty, 0),
                }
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
        let (body, frame) = (self.body, self.body.frame());
        let image = self.nodes.add(Op::Projection(0), Some(Type::I64), &[Graph::START]);
        let read = |builder: &mut Self, variable: Variable, ty: Type| {
            builder.read(Slice::Fixed, ty, image, frame.variable(variable.0) - frame.lowest_variable())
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
        self.control = start[0];
        live.iter().zip(&start[1..]).for_each(|(&variable, &value)| self.values[variable] = value);
        self.stack.clear();
        self.stack.extend(&start[1 + live.len()..]);
        for position in block.instrs.range() {
            self.move_to(body.offsets[position]);
            let instr = body.instrs[position];
            let goes_on = match instr.calls_function() {
                false => {
                    self.instr(instr);
                    true
                }
                true if block.ends_with(Exit::Invoke, position) => self.invoke(index, position)?,
                true => self.call(index, position)?,
            };
            if !goes_on {
                return Ok(());
            }
            self.nodes.check_size()?;
        }
        self.move_to(block.exit_offset);
        match block.exit {
            Exit::Jump | Exit::Invoke => self.follow(EdgeIndex(block.edges.start)),
            Exit::Branch => self.branch(index, Op::If),
            Exit::Table { arms } => {
                let arms = body.arms[arms.range()].iter().map(|edge| edge.0 - block.edges.start).collect();
                let arms = self.nodes.graph.switches.push(arms);
                self.branch(index, Op::Switch(arms));
            }
            Exit::Return | Exit::TailCall => self.leave(),
            Exit::Throw => self.throw(),
            Exit::Unreachable => _ = self.nodes.add(Op::Trap(Trap::Unreachable), None, &[self.control]),
        }
        self.nodes.check_size()
    }

    fn leave(&mut self) {
        let results = self.module.signature_of(self.unit.function).results.len();
        if self.caller.is_some() {
            let arrival = self.pop_return(results);
            self.returns.push(arrival);
        } else {
            let inputs = self.pop_inputs(results);
            self.nodes.add(Op::Return, None, &inputs);
        }
    }

    fn pop(&mut self) -> NodeId {
        self.stack.pop().expect("the body has been validated")
    }

    /// The current control, then the top `count` values.
    fn pop_inputs(&mut self, count: usize) -> SmallVec<NodeId, 8> {
        std::iter::once(self.control).chain(self.stack.drain(self.stack.len() - count..)).collect()
    }

    fn branch(&mut self, block: BlockIndex, op: Op) {
        let (operand, edges) = (self.pop(), self.body.blocks[block].edges);
        if let Some(taken) =
            self.nodes.graph.decided_edge(op, self.nodes.graph.facts[operand]).or((edges.len() == 1).then_some(0))
        {
            return self.follow(EdgeIndex(edges.start + taken));
        }
        let branch = self.nodes.add(op, None, &[self.control, operand]);
        for ((index, edge), probability) in
            (0..).zip(self.body.edges_of(block)).zip(self.unit.estimates.probabilities(block))
        {
            let is_pruned = self.unit.estimates.prunes(block, edge);
            let probability = Estimate(if is_pruned { 0.0 } else { probability });
            self.control = self.nodes.add(Op::Edge { index, probability }, None, &[branch]);
            if is_pruned { self.exit_along(edge) } else { self.follow(edge) }
        }
    }

    fn exit_along(&mut self, edge: EdgeIndex) {
        let bytecode::Edge { target, carried } = self.body.edges[edge];
        self.side_exit(self.snapshot(target, carried), target, Some(Surprise::Edge(edge)));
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
        self.keep(std::iter::once(self.control).chain(variables).chain(stack))
    }

    fn keep(&self, row: impl IntoIterator<Item = NodeId>) -> Arrival<'a> {
        self.shared.snapshots.alloc_extend(row)
    }

    /// Joins the edges that wait for `block` into one.
    fn merge_arrivals(&mut self, block: BlockIndex) -> Option<Arrival<'a>> {
        let arrivals = std::mem::take(&mut self.arrivals[block]);
        let [_, _, ..] = arrivals[..] else { return arrivals.first().copied() };
        let merged = self.nodes.merge(&arrivals);
        Some(self.keep(merged))
    }

    fn open_loop(&mut self, header: BlockIndex, entry: Arrival<'a>) -> Arrival<'a> {
        let (body, variables, live) = (self.body, self.variables, self.variables.live_at(header));
        // A loop cannot reach the operand stack below its parameters.
        let first_parameter = entry.len() - 1 - body.loop_parameters(header) as usize;
        let is_written = |&variable| variables.is_written_in_loop(body, header, variable);
        let varies = |column: usize| live.get(column).map_or(column >= first_parameter, is_written);
        let start = self.nodes.open_loop(entry, self.unit.estimates.trips(header), varies);
        let start = self.keep(start);
        self.open_loops.push(OpenLoop { header, start });
        start
    }

    fn close_loop(&mut self, OpenLoop { header, start }: OpenLoop<'a>) {
        let back = self.merge_arrivals(header);
        self.nodes.close_loop(start, back);
    }

    /// Ends a path by handing the live locals and the operand stack to the interpreter at the start of `block`.
    fn side_exit(&mut self, arrival: Arrival<'a>, block: BlockIndex, surprise: Option<Surprise>) {
        let stack = (0..self.body.blocks[block].height).map(|height| self.body.stack_variable(height));
        let variables: Vec<Variable> = self.variables.live_locals(block).chain(stack).collect();
        // Memory is always up to date, so its states are not needed.
        let values =
            arrival[1..].iter().copied().filter(|&value| self.nodes.graph.value_type(value).is_some()).collect();
        let state = FrameState { function: self.unit.function, resume: Resume::Block(block), variables };
        self.hand_over(arrival[0], &Suspended { state, values, caller: self.caller }, surprise);
    }

    fn hand_over(&mut self, control: NodeId, innermost: &Suspended<'_>, surprise: Option<Surprise>) {
        let chain = || std::iter::successors(Some(innermost), |suspended| suspended.caller);
        let inputs: Vec<NodeId> =
            std::iter::once(control).chain(chain().flat_map(|frame| frame.values.iter().copied())).collect();
        let exit = self
            .nodes
            .graph
            .exits
            .push(graph::Exit { frames: chain().map(|frame| frame.state.clone()).collect(), surprise });
        self.nodes.add(Op::SideExit(exit), None, &inputs);
    }
}
