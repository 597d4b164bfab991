//! Instruction selection: from the scheduled graph to [`MachineCode`].
//!
//! A pass forward [labels](labels) each node. Then nodes are visited last to first, so a node's users have all been selected before it. A user may fold an input
//! into itself, as an address, an immediate, a memory operand or a comparison; a node that nothing has asked for in a
//! register by its turn needs no instruction. Selection only chooses instructions, and leaves the graph as it is.

mod address;
mod calls;
mod conditions;
mod fusions;
mod labels;
mod operators;
#[cfg(test)]
mod tests;
mod vector;

use hashbrown::HashMap;
use labels::{Label, label_nodes};
pub use vector::{VectorCode, VectorInst};

use crate::bytecode::ModuleInfo;
use crate::graph::{Graph, NodeId, Op};
use crate::ids::{IdVec, Span};
use crate::machine::{
    Constant, Constraint, Inst, MachineBlock, MachineCode, MachineOp, Operand, Role, Value, ValueInfo, ValueKind,
};
use crate::operator::{Type, UnaryOp};
use crate::schedule::{BlockId, Cfg, Schedule};
use crate::tuning::MAX_CHEAP_HOIST;
use crate::x64::{Reg, RegSet};
use crate::{Request, abi};

pub fn select(request: &Request<'_>, graph: &Graph, schedule: &Schedule) -> MachineCode {
    let mut selector = Selector {
        request,
        module: request.module,
        graph,
        schedule,
        labels: label_nodes(graph, schedule),
        values: IdVec::filled(None, graph.len()),
        register_constants: HashMap::new(),
        preserved: Vec::new(),
        code: MachineCode {
            blocks: IdVec::filled(MachineBlock::default(), schedule.cfg.blocks.len()),
            ..MachineCode::default()
        },
        reversed: Vec::new(),
        claimed_operands: 0,
        block: Cfg::ENTRY,
        node: Graph::START,
        origin: 0,
    };
    for reg in abi::registers::CALLEE_SAVED.iter() {
        let value = selector.new_value(Type::I64, ValueKind::Preserved(reg));
        selector.preserved.push((value, reg));
    }
    for block in schedule.cfg.blocks.ids().rev() {
        selector.select_block(block);
    }
    selector.finish()
}

struct Selector<'a> {
    request: &'a Request<'a>,
    module: &'a ModuleInfo,
    graph: &'a Graph,
    schedule: &'a Schedule,
    labels: IdVec<NodeId, Label>,
    /// The value of each node that has been asked for.
    values: IdVec<NodeId, Option<Value>>,
    register_constants: HashMap<(NodeId, BlockId), Value>,
    preserved: Vec<(Value, Reg)>,
    code: MachineCode,
    /// The instructions so far, last first.
    reversed: Vec<Inst>,
    /// How many operands belong to those.
    claimed_operands: usize,
    /// What is being selected.
    block: BlockId,
    node: NodeId,
    origin: u32,
}

impl<'a> Selector<'a> {
    fn select_block(&mut self, block: BlockId) {
        self.block = block;
        let end = self.reversed.len();
        if let &[successor] = &self.schedule.cfg.successors[block] {
            self.jump(successor);
        }
        for &node in self.schedule.nodes[block].iter().rev() {
            (self.node, self.origin) = (node, self.graph.origin_of(node));
            let first = self.reversed.len();
            self.select_node(node);
            self.reversed[first..].reverse();
        }
        let phis = self.phis(block).map(|phi| self.value(phi)).collect();
        self.code.blocks[block] = MachineBlock { phis, insts: Span::new(end, self.reversed.len()) };
    }

    fn select_node(&mut self, node: NodeId) {
        match self.graph.op(node) {
            op if op.floats() && self.values[node].is_none() => {}
            Op::Region | Op::Loop { .. } | Op::Edge { .. } | Op::Phi | Op::Projection(_) => {}
            Op::Start => self.entry(),
            Op::If => self.branch(),
            Op::Switch(arms) => self.switch(arms),
            Op::Return => self.leave(),
            Op::Trap(trap) => self.emit(MachineOp::Trap(trap)),
            Op::SideExit(exit) => self.side_exit(exit),
            Op::Load(field) => self.load(field),
            Op::Store(field) => self.store(field),
            Op::Call(callee, on_throw) => self.call(callee, on_throw),
            Op::TailCall(callee) => self.tail_call(callee),
            Op::Check(trap) => self.check(trap),
            Op::Divide(op) => self.binary(op, self.graph.input(node, 1), self.graph.input(node, 2)),
            Op::Truncate(unary) => self.unary(unary, self.graph.input(node, 1)),
            Op::Unary(unary) => self.unary(unary, self.graph.input(node, 0)),
            Op::Binary(op) => self.binary(op, self.graph.input(node, 0), self.graph.input(node, 1)),
            Op::Compare(..) => self.set(),
            Op::Select(_) => self.select(),
            Op::Context => self.context(),
            Op::Vector(op) => self.vector(op),
            op @ (Op::Dead | Op::Const(_) | Op::VectorConst(_)) => unreachable!("{op:?} has no instruction"),
        }
    }

    fn finish(self) -> MachineCode {
        let (mut code, total) = (self.code, self.reversed.len() as u32);
        code.insts = self.reversed.into_iter().rev().collect();
        for block in code.blocks.ids() {
            let Span { start, end } = code.blocks[block].insts;
            code.blocks[block].insts = Span { start: total - end, end: total - start };
        }
        code
    }

    /// The phis of `block` that have values.
    fn phis(&self, block: BlockId) -> impl Iterator<Item = NodeId> + use<'a> {
        let graph = self.graph;
        self.schedule.phis(graph, block).filter(move |&phi| graph.value_type(phi).is_some())
    }

    fn jump(&mut self, successor: BlockId) {
        let position = 1 + self.schedule.cfg.blocks[self.block].merge_position;
        for phi in self.phis(successor) {
            self.input(self.graph.input(phi, position), Constraint::Anywhere);
        }
        self.emit(MachineOp::Jump);
    }

    fn new_value(&mut self, ty: Type, kind: ValueKind) -> Value {
        self.code.values.push(ValueInfo { ty, kind, block: self.block })
    }

    /// `node` without the changes of width that change no bit of a register.
    fn unextended(&self, mut node: NodeId) -> NodeId {
        while let Some(inner) =
            self.graph.unary(node, UnaryOp::Low32).filter(|&inner| self.graph.facts[inner].fits_32_bits())
        {
            node = inner;
        }
        node
    }

    fn constant(&self, node: NodeId) -> Option<Constant> {
        match self.graph.op(node) {
            Op::Const(bits) => Some(Constant::Bits(bits)),
            Op::VectorConst(id) => Some(Constant::Vector(id)),
            _ => None,
        }
    }

    /// Asks for `node` in a register or slot.
    fn value(&mut self, node: NodeId) -> Value {
        let node = self.unextended(node);
        if let Some(constant) = self.constant(node) {
            return self.new_value(self.graph.ty(node), ValueKind::Constant(constant));
        }
        let info = ValueInfo { ty: self.graph.ty(node), kind: ValueKind::Computed, block: self.schedule.block(node) };
        *self.values[node].get_or_insert_with(|| self.code.values.push(info))
    }

    /// A constant for a register belongs to the block before the enclosing loop, so it can stay there throughout.
    fn constant_in_register(&mut self, node: NodeId, constant: Constant) -> Value {
        let near = BlockId(self.block.0.saturating_sub(MAX_CHEAP_HOIST));
        let block = self.schedule.cfg.colder_dominators(self.block, near).next().unwrap_or(self.block);
        let info = ValueInfo { ty: self.graph.ty(node), kind: ValueKind::Constant(constant), block };
        *self.register_constants.entry((node, block)).or_insert_with(|| self.code.values.push(info))
    }

    fn operand(&mut self, value: Value, role: Role, constraint: Constraint) {
        self.code.operands.push(Operand { value, role, constraint });
    }

    /// Makes `node` the next operand of the instruction being selected.
    fn input_as(&mut self, node: NodeId, role: Role, constraint: Constraint) {
        let value = match (self.constant(node), constraint) {
            (Some(constant), Constraint::Reg | Constraint::RegOrSlot) => self.constant_in_register(node, constant),
            _ => self.value(node),
        };
        self.operand(value, role, constraint);
    }

    fn input(&mut self, node: NodeId, constraint: Constraint) {
        self.input_as(node, Role::Use, constraint);
    }

    fn temp(&mut self) {
        self.temp_for(Type::I64);
    }

    fn temp_for(&mut self, ty: Type) {
        let value = self.new_value(ty, ValueKind::Computed);
        self.operand(value, Role::Temp, Constraint::Reg);
    }

    fn define(&mut self, node: NodeId, constraint: Constraint) {
        let value = self.value(node);
        self.operand(value, Role::Def, constraint);
    }

    /// Ends an instruction that has the operands added since the last one.
    fn emit_clobbering(&mut self, op: MachineOp, clobbers: RegSet) {
        let operands = Span::new(self.claimed_operands, self.code.operands.len());
        self.reversed.push(Inst { op, operands, clobbers, origin: self.origin });
        self.claimed_operands = self.code.operands.len();
    }

    fn emit(&mut self, op: MachineOp) {
        self.emit_clobbering(op, RegSet::EMPTY);
    }

    /// Ends an instruction whose result is the current node's value.
    fn emit_defining(&mut self, op: MachineOp) {
        self.define(self.node, Constraint::Reg);
        self.emit(op);
    }
}
