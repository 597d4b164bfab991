//! Writes the allocated code as bytes, with the tables that the runtime needs to go with it.

mod calls;
mod flags;
mod layout;
mod output;
mod vector;

use flags::Flags;
pub use layout::Layout;
pub use output::{Code, DirectCall, ExitFrame, SideExit};

use crate::Request;
use crate::abi::context::Context;
use crate::abi::registers::{CALLEE_SAVED, CONTEXT, FLOAT_SCRATCH, FRAME};
use crate::abi::{WORD, frame};
use crate::allocate::{Allocation, Demands, Location, Move};
use crate::graph::{ExitId, FrameState, Graph, SwitchId};
use crate::ids::IdVec;
use crate::machine::{AddressShape, Base, Constant, InstId, MachineCode, MachineOp, Shape, Test};
use crate::operator::{Condition, Type, VectorWidth};
use crate::schedule::{BlockId, Cfg};
use crate::tuning::{ALIGNED_LOOP, LOOP_ALIGNMENT, LOOP_TOP_SHARE};
use crate::x64::forms::{self, Alu};
use crate::x64::{Address, Assembler, Cc, Class, Label, Position, Reg, Source, Width, operators};

/// What the earlier stages have made of a function.
#[derive(Clone, Copy)]
pub struct Finished<'a> {
    pub request: &'a Request<'a>,
    pub graph: &'a Graph,
    pub cfg: &'a Cfg,
    pub code: &'a MachineCode,
    pub demands: &'a Demands,
    pub allocation: &'a Allocation,
    pub layout: &'a Layout,
}

pub fn emit(function: Finished<'_>) -> Code {
    let mut asm = Assembler::default();
    let labels = function.cfg.blocks.ids().map(|_| asm.new_label()).collect();
    let mut emitter = Emitter {
        function,
        asm,
        labels,
        operands: &[],
        flags: Flags::Unknown,
        origins: Vec::new(),
        calls: Vec::new(),
        exits: Vec::new(),
        landings: Vec::new(),
        settled_branch: None,
    };
    let (order, aligned) = (&function.layout.order, loop_tops(function));
    for (position, &block) in order.iter().enumerate() {
        if aligned[block] {
            emitter.asm.align(LOOP_ALIGNMENT.0, LOOP_ALIGNMENT.1);
        }
        emitter.asm.bind(emitter.labels[block]);
        emitter.flags = Flags::Unknown;
        function.code.insts_of(block).for_each(|inst| emitter.inst(inst, block, order.get(position + 1).copied()));
    }
    emitter.finish()
}

/// The blocks that hot code jumps back to more often than it falls into them.
fn loop_tops(Finished { cfg, layout, .. }: Finished<'_>) -> IdVec<BlockId, bool> {
    let mut is_placed = IdVec::filled(false, cfg.blocks.len());
    let mut jumps_back: IdVec<BlockId, f32> = IdVec::filled(0.0, cfg.blocks.len());
    for &from in &layout.order {
        is_placed[from] = true;
        for &to in cfg.successors[from].iter().filter(|&&to| is_placed[layout.destinations[to]]) {
            jumps_back[layout.destinations[to]] += cfg.frequency(from) * cfg.probability(from, to);
        }
    }
    jumps_back
        .iter()
        .map(|(block, &jumps)| jumps >= ALIGNED_LOOP && jumps >= LOOP_TOP_SHARE * cfg.frequency(block))
        .collect()
}

fn slot_address(slot: u32) -> Address {
    Address::at(FRAME, frame::spill_slot(slot))
}

struct Emitter<'a> {
    function: Finished<'a>,
    asm: Assembler,
    labels: IdVec<BlockId, Label>,
    /// Those of the current instruction that have not been taken yet.
    operands: &'a [Location],
    flags: Flags,
    origins: Vec<(Position, u32)>,
    /// Each with the position that it returns to.
    calls: Vec<(Position, u32)>,
    exits: Vec<(Position, ExitId, &'a [Location])>,
    /// Where each call that catches returns to, and where an exception goes in its place.
    landings: Vec<(Position, Label)>,
    /// Where the block's branch always goes, if only an exception could take its other edge.
    settled_branch: Option<BlockId>,
}

impl Emitter<'_> {
    fn inst(&mut self, id: InstId, block: BlockId, next: Option<BlockId>) {
        let Finished { code, allocation, cfg, .. } = self.function;
        let inst = code.insts[id];
        allocation.moves[id].iter().for_each(|&step| self.transfer(step));
        self.operands = &allocation.locations[inst.operands.range()];
        if std::mem::replace(&mut self.asm.origin, inst.origin) != inst.origin {
            self.origins.push((self.asm.position(), inst.origin));
        }
        match inst.op {
            MachineOp::Entry => self.prologue(),
            MachineOp::Unary(unary) => {
                let operand = self.source(Shape::Operand);
                let (temp, result) = (operators::unary_needs(unary).temp.then(|| self.reg()), self.reg());
                operators::unary(&mut self.asm, unary, result, operand, temp);
            }
            MachineOp::Binary(op, ty, right) => {
                let (left, right, result) = (self.reg(), self.source(right), self.reg());
                operators::binary(&mut self.asm, op, ty, result, left, right);
                if operators::leaves_flags_of_result(op, result, left, right) {
                    return self.flags = Flags::after_arithmetic(inst.op, code.operands_of(id));
                }
            }
            MachineOp::Lea(ty, address) => {
                let (address, result) = (self.address(address), self.reg());
                self.asm.op(forms::LEA, ty, result, address);
            }
            MachineOp::Load(access, address) => {
                let (address, result) = (self.address(address), self.reg());
                self.asm.load(access, result, address);
            }
            MachineOp::Store(bytes, address, value) => {
                let (address, value) = (self.address(address), self.source(value));
                self.asm.store(bytes, address, value);
            }
            MachineOp::Update(op, ty, address, value) => {
                let (address, value) = (self.address(address), self.source(value));
                self.asm.alu(op, ty, address, value);
            }
            MachineOp::AndNot(ty, other) => {
                let (inverted, other, result) = (self.reg(), self.source(other), self.reg());
                self.asm.op3(forms::ANDN, ty, result, inverted, other);
            }
            MachineOp::LowestBit(action, ty) => {
                let (operand, result) = (self.source(Shape::Operand), self.reg());
                operators::lowest_bit(&mut self.asm, action, ty, result, operand);
            }
            MachineOp::LowBits { ty, masks_count } => {
                let (inputs, temp, result) =
                    ((self.source(Shape::Operand), self.reg()), masks_count.then(|| self.reg()), self.reg());
                operators::low_bits(&mut self.asm, ty, result, inputs, temp);
            }
            MachineOp::Bound(condition, ty, second) => {
                let (first, second, result) = (self.reg(), self.source(second), self.reg());
                operators::bound(&mut self.asm, condition, ty, result, first, second);
            }
            MachineOp::Blend(condition, ty, right) => {
                let (compared, values, result) =
                    ((self.reg(), self.source(right)), [self.reg(), self.reg()], self.reg());
                operators::blend(&mut self.asm, condition, ty, result, compared, values);
            }
            MachineOp::AddFlag(test, ty, step) => {
                let (cc, x) = (self.test(test, id), self.reg());
                let (temp, result) = ((!test.is_in_carry()).then(|| self.reg()), self.reg());
                operators::add_if(&mut self.asm, cc, ty, result, (x, step), temp);
            }
            MachineOp::Vector(inst) => self.vector(inst),
            MachineOp::Set(test) => {
                let (cc, result) = (self.test(test, id), self.reg());
                operators::set_if(&mut self.asm, cc, result);
            }
            MachineOp::Select(test, ty) => {
                let (cc, if_true, if_false) =
                    (self.test(test, id), self.source(Shape::Operand), self.source(Shape::Operand));
                let result = self.reg();
                operators::select(&mut self.asm, cc, ty, result, if_true, if_false);
            }
            MachineOp::Check(test, trap) => {
                let cc = self.test(test, id);
                self.asm.trap_if(cc, trap);
            }
            MachineOp::Call(callee, on_throw) => self.call(callee, on_throw, id, block),
            MachineOp::TailCall(callee) => self.tail_call(callee),
            MachineOp::Jump => self.jump(cfg.successors[block][0], next),
            MachineOp::Branch(_) if let Some(returned) = self.settled_branch.take() => self.jump(returned, next),
            MachineOp::Branch(test) => {
                let cc = self.test(test, id);
                self.branch(cc, block, next);
            }
            MachineOp::Switch { arms, is_in_range } => self.switch(arms, is_in_range, block),
            MachineOp::Return => self.leave(),
            MachineOp::Trap(trap) => self.asm.trap(trap),
            MachineOp::SideExit(exit) => {
                self.asm.op1(forms::CALL, Width::W64, Address::at(CONTEXT, Context::SIDE_EXIT));
                self.exits.push((self.asm.position(), exit, self.operands));
            }
        }
        if !Flags::survive(inst.op) {
            self.flags = Flags::Unknown;
        }
    }

    fn transfer(&mut self, step: Move) {
        use Location::{Reg, Slot};
        let asm = &mut self.asm;
        let (from, to, ty) = match step {
            Move::Swap(a, b) => return asm.op(forms::XCHG, Width::W64, a, b),
            Move::Copy { from, to, ty } => (from, to, ty),
        };
        match (from, to) {
            (Reg(from), Reg(to)) => asm.mov(if to.class() == Class::Int { Type::I64 } else { ty }, to, from),
            (Reg(from), Slot(to)) => asm.store_slot(ty, slot_address(to), from),
            (Slot(from), Reg(to)) => asm.load_slot(ty, to, slot_address(from)),
            (Location::Constant(Constant::Bits(bits)), Reg(to)) => {
                asm.set_bits(to, bits);
                self.flags = if bits == 0 { Flags::Unknown } else { self.flags };
            }
            (Location::Constant(Constant::Bits(bits)), Slot(to)) if let Ok(small) = i32::try_from(bits as i64) => {
                asm.store_word(slot_address(to), Source::Imm(small))
            }
            (Location::Constant(Constant::Vector(id)), Reg(to)) if let Type::Vector(width) = ty => {
                asm.set_vector(width, to, self.function.graph.vectors[id]);
            }
            (_, Slot(_)) => {
                self.transfer(Move::Copy { from, to: Reg(FLOAT_SCRATCH), ty });
                self.transfer(Move::Copy { from: Reg(FLOAT_SCRATCH), to, ty });
            }
            _ => unreachable!("a {ty:?} cannot move from {from:?} to {to:?}"),
        }
    }

    fn reg(&mut self) -> Reg {
        self.source(Shape::Operand).reg()
    }

    fn source(&mut self, shape: Shape) -> Source {
        match shape {
            Shape::Immediate(value) => Source::Imm(value),
            Shape::Pooled(Constant::Bits(bits)) => self.asm.constant(bits).into(),
            Shape::Pooled(Constant::Vector(id)) => {
                self.asm.vector_constant(self.function.graph.vectors[id], VectorWidth::Bits128).into()
            }
            Shape::Memory(address) => self.address(address).into(),
            Shape::Operand => match self.operands.split_off_first() {
                Some(&Location::Reg(reg)) => reg.into(),
                Some(&Location::Slot(slot)) => slot_address(slot).into(),
                other => unreachable!("an instruction's input is {other:?}"),
            },
        }
    }

    fn address(&mut self, AddressShape { space, base, shift, offset }: AddressShape) -> Address {
        let base = match base {
            Base::None => None,
            Base::Operand => Some(self.reg()),
            Base::Pinned(reg) => Some(reg),
        };
        Address { space, base, index: shift.map(|shift| (self.reg(), shift)), offset }
    }

    fn test(&mut self, test: Test, inst: InstId) -> Cc {
        let operands = self.function.code.operands_of(inst);
        if let (Some(cc), Test::Compare(_, _, left, right)) = (self.flags.answer(test, operands), test) {
            [left, right].into_iter().for_each(|shape| _ = self.source(shape));
            return cc;
        }
        self.flags = Flags::after_test(test, operands);
        let if_equal = |equal: bool| if equal { Cc::Equal } else { Cc::NotEqual };
        match test {
            Test::Compare(condition, ty, left, right) => {
                let (left, right) = (self.source(left), self.source(right));
                operators::compare(&mut self.asm, condition, ty, left, right)
            }
            Test::CompareByte(condition, address, byte) => {
                let address = self.address(address);
                self.asm.op1(forms::CMP_IMM_8, Width::W32, address);
                self.asm.imm8(byte);
                if_equal(condition == Condition::Eq)
            }
            Test::Bits { ty, mask, all_clear } => {
                match (self.reg(), self.source(mask)) {
                    (value, Source::Imm(mask)) => {
                        self.asm.op1(forms::TEST_IMM, ty, value);
                        self.asm.imm32(mask);
                    }
                    (value, mask) => self.asm.op(forms::TEST, ty, value, mask),
                }
                if_equal(all_clear)
            }
        }
    }

    fn label_of(&self, block: BlockId) -> Label {
        self.labels[self.function.layout.destinations[block]]
    }

    fn jump(&mut self, to: BlockId, next: Option<BlockId>) {
        let Finished { code, allocation, layout, .. } = self.function;
        let (to, first) = (layout.destinations[to], code.first_inst(layout.destinations[to]));
        if Some(to) == next {
            return;
        }
        // A bare return is no longer than a jump to it.
        if code.insts[first].op == MachineOp::Return && allocation.moves[first].is_empty() {
            self.leave();
        } else {
            self.asm.jump(self.labels[to]);
        }
    }

    fn branch(&mut self, cc: Cc, block: BlockId, next: Option<BlockId>) {
        let Finished { cfg, layout, .. } = self.function;
        let &[if_true, if_false] = &cfg.successors[block] else { unreachable!("a branch has two edges") };
        // If neither comes next, the likelier gets the conditional jump and so takes only one.
        let is_next = |to: BlockId| Some(layout.destinations[to]) == next;
        let inverts = is_next(if_true) || (!is_next(if_false) && cfg.frequency(if_false) > cfg.frequency(if_true));
        let (cc, taken, other) = if inverts { (cc.negated(), if_false, if_true) } else { (cc, if_true, if_false) };
        self.asm.jump_if(cc, self.label_of(taken));
        self.jump(other, next);
    }

    fn switch(&mut self, arms: SwitchId, is_in_range: bool, block: BlockId) {
        let (index, temp) = (self.reg(), self.reg());
        let successors = &self.function.cfg.successors[block];
        let targets: Vec<Label> =
            self.function.graph.switches[arms].iter().map(|&edge| self.label_of(successors[edge as usize])).collect();
        if !is_in_range {
            self.asm.alu(Alu::Cmp, Width::W32, index, Source::Imm(targets.len() as i32 - 1));
            self.asm.jump_if(Cc::AboveOrEqual, targets[targets.len() - 1]);
        }
        let table = self.asm.jump_table(targets);
        self.asm.lea(temp, table);
        self.asm.op1(forms::JMP, Width::W64, Address::indexed(temp, index, WORD.ilog2() as u8, 0));
    }

    fn finish(self) -> Code {
        let frame_size = self.frame_size();
        let assembled = self.asm.finish();
        let origins = self.origins.iter().map(|&(position, origin)| (assembled.offset(position), origin));
        let mut origins: Vec<(u32, u32)> = origins.chain(assembled.traps.iter().copied()).collect();
        origins.sort_by_key(|&(offset, _)| offset);
        let calls = self.calls.iter().map(|&(end, callee)| DirectCall { end: assembled.offset(end), callee }).collect();
        let exits = self.exits.iter().map(|&(end, exit, locations)| {
            let (exit, mut locations) = (&self.function.graph.exits[exit], locations.iter().copied());
            let frames = exit.frames.iter().map(|&FrameState { function, resume, ref variables }| ExitFrame {
                function,
                resume,
                variables: variables.iter().copied().zip(&mut locations).collect(),
            });
            SideExit {
                end: assembled.offset(end),
                surprise: exit.surprise,
                frames: frames.collect(),
                preserved: CALLEE_SAVED.iter().zip(locations).collect(),
            }
        });
        let exits = exits.collect();
        let landings =
            self.landings.iter().map(|&(end, label)| (assembled.offset(end), assembled.offset_of(label))).collect();
        Code {
            bytes: assembled.bytes,
            instruction_bytes: assembled.code_size,
            absolutes: assembled.absolutes,
            calls,
            origins,
            activations: self.function.graph.origins.clone(),
            exits,
            landings,
            frame_size,
            vectors: self.function.graph.vectors.clone(),
        }
    }
}
