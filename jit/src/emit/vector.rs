//! The code for vector instructions.

use smallvec::SmallVec;

use super::Emitter;
use crate::machine::Shape;
use crate::select::VectorInst;
use crate::x64::{Reg, Source, operators};

impl Emitter<'_> {
    pub(super) fn vector(&mut self, VectorInst { op, width }: VectorInst) {
        let operands: SmallVec<[Source; 3]> = op.params(width).iter().map(|_| self.source(Shape::Operand)).collect();
        let temps: SmallVec<[Reg; 4]> = (1..self.operands.len()).map(|_| self.reg()).collect();
        let result = self.reg();
        operators::vector(&mut self.asm, op, width, result, &operands, &temps);
    }
}
