//! The code for vector instructions.

use smallvec::SmallVec;

use super::Emitter;
use crate::machine::Shape;
use crate::select::{VectorCode, VectorInst};
use crate::x64::{Reg, Source, operators};

impl Emitter<'_> {
    pub(super) fn vector(&mut self, VectorInst { code, inputs, folded }: VectorInst) {
        let shape = |position| folded.filter(|&(at, _)| at == position).map_or(Shape::Operand, |(_, shape)| shape);
        let operands: SmallVec<Source, 3> = (0..inputs).map(|position| self.source(shape(position))).collect();
        let temps: SmallVec<Reg, 4> = (1..self.operands.len()).map(|_| self.reg()).collect();
        let result = self.reg();
        match code {
            VectorCode::Operator(op, width) => operators::vector(&mut self.asm, op, width, result, &operands, &temps),
            VectorCode::Permutation(permutation) => permutation.emit(&mut self.asm, result, &operands),
        }
    }
}
