//! Instructions for vector operators.

use super::Selector;
use crate::machine::{Constraint, MachineOp};
use crate::operator::{Type, VectorOp, VectorWidth};
use crate::x64::operators;

/// Its operands are the inputs, then the temporaries, then the result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VectorInst {
    pub op: VectorOp,
    pub width: VectorWidth,
}

impl Selector<'_> {
    pub(super) fn vector(&mut self, op: VectorOp) {
        let (width, needs) = (self.graph.width_of(self.node), operators::vector_needs(op));
        self.graph.inputs(self.node).iter().for_each(|&input| self.input(input, Constraint::Reg));
        (0..needs.vector_temps).for_each(|_| self.temp_for(Type::Vector(width)));
        if needs.int_temp {
            self.temp();
        }
        self.emit_defining(MachineOp::Vector(VectorInst { op, width }));
    }
}
