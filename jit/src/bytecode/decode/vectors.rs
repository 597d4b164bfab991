//! A vector access becomes a plain load or store and pure operators, which selection puts together again.

use wasmparser::Operator;

use super::Decoder;
use crate::bytecode::vector::{VectorInstr, vector_instr};
use crate::bytecode::{Instr, MemoryOperand};
use crate::operator::{Access, Type, VectorOp};

impl Decoder<'_> {
    #[inline(never)]
    pub(super) fn vector(&mut self, operator: &Operator<'_>) {
        match vector_instr(operator).unwrap_or_else(|| unreachable!("validation refuses {operator:?}")) {
            VectorInstr::Const(bits) => self.vector_constant(bits),
            VectorInstr::Op(op) => self.push_instr(Instr::Vector(op)),
            VectorInstr::Shuffle(lanes) => {
                self.vector_constant(lanes);
                self.push_instr(Instr::Vector(VectorOp::SHUFFLE));
            }
            VectorInstr::Load { memarg, access, then } => {
                self.push_instr(Instr::Load(MemoryOperand::new(access, memarg)));
                then.into_iter().for_each(|op| self.push_instr(Instr::Vector(op)));
            }
            VectorInstr::Store { memarg } => {
                self.push_instr(Instr::Store(MemoryOperand::new(Access::whole(Type::V128), memarg)));
            }
            VectorInstr::LoadLane { memarg, access, replace } => {
                // The address is below the vector, and what it loads is needed above.
                let [vector, lane] = [Type::V128, access.ty].map(|ty| self.scratch_local(ty, 0));
                let load =
                    [Instr::LocalSet(vector), Instr::Load(MemoryOperand::new(access, memarg)), Instr::LocalSet(lane)];
                let insert = [Instr::LocalGet(vector), Instr::LocalGet(lane), Instr::Vector(replace)];
                load.into_iter().chain(insert).for_each(|instr| self.push_instr(instr));
            }
            VectorInstr::StoreLane { memarg, access, extract } => {
                self.push_instr(Instr::Vector(extract));
                self.push_instr(Instr::Store(MemoryOperand::new(access, memarg)));
            }
        }
    }

    fn vector_constant(&mut self, bits: u128) {
        self.push_instr(Instr::VectorConst(self.body.vectors.len() as u32));
        self.body.vectors.push(bits);
    }
}
