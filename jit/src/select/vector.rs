//! Instructions for vector operators.

use smallvec::SmallVec;

use super::Selector;
use crate::graph::{Field, NodeId};
use crate::machine::{Constant, Constraint, MachineOp, Role, Shape};
use crate::operator::{Type, VectorKind, VectorOp, VectorWidth};
use crate::x64::operators::{self, Permutation};

/// Its operands are those of the inputs, then the temporaries, then the result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VectorInst {
    pub code: VectorCode,
    pub inputs: u8,
    /// The position of the one input that need not be an operand, and what it is.
    pub folded: Option<(u8, Shape)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VectorCode {
    Operator(VectorOp, VectorWidth),
    /// A shuffle whose mask has become part of the instruction.
    Permutation(Permutation),
}

impl VectorCode {
    fn bytes_in_memory(self, position: usize) -> Option<u8> {
        match self {
            VectorCode::Operator(op, width) => operators::vector_bytes_in_memory(op, width, position),
            VectorCode::Permutation(permutation) => permutation.bytes_in_memory(position),
        }
    }
}

impl Selector<'_> {
    pub(super) fn vector(&mut self, op: VectorOp) {
        let (code, inputs) = self.vector_code(op);
        let folded = self.vector_inputs(code, &inputs);
        if let VectorCode::Operator(op, width) = code
            && !matches!(folded, Some((_, Shape::Immediate(_))))
        {
            let needs = operators::vector_needs(op);
            (0..needs.vector_temps).for_each(|_| self.temp_for(Type::Vector(width)));
            if needs.int_temp {
                self.temp();
            }
        }
        self.emit_defining(MachineOp::Vector(VectorInst { code, inputs: inputs.len() as u8, folded }));
    }

    /// The code for `op` and the inputs that it takes, which are exchanged if that lets it do a load itself.
    fn vector_code(&self, op: VectorOp) -> (VectorCode, SmallVec<NodeId, 3>) {
        let (width, inputs) = (self.graph.width_of(self.node), self.graph.inputs(self.node));
        let (&last, others) = inputs.split_last().expect("an operator has operands");
        let permutation = match (op.kind, self.graph.vector_constant(last)) {
            (VectorKind::RelaxedSwizzle, Some(mask)) => Permutation::of_one(mask),
            (VectorKind::Shuffle, Some(mask)) => Permutation::of_two(mask),
            _ => None,
        };
        if let Some(permutation) = permutation {
            return (VectorCode::Permutation(permutation), others.into());
        }
        let plain = (VectorCode::Operator(op, width), SmallVec::from(inputs));
        let Some(swapped) = op.swapped().filter(|_| self.folded_load(plain.0, inputs).is_none()) else { return plain };
        let mut swapped = (VectorCode::Operator(swapped, width), plain.1.clone());
        swapped.1.swap(0, 1);
        if self.folded_load(swapped.0, &swapped.1).is_some() { swapped } else { plain }
    }

    /// The position of an input whose load `code` can do, because it reads exactly the same bytes, and that load.
    fn folded_load(&self, code: VectorCode, inputs: &[NodeId]) -> Option<(usize, NodeId, Field)> {
        inputs.iter().enumerate().find_map(|(position, &input)| {
            // The zeros above a short load do not matter to an instruction that reads no further.
            let is_private = self.labels[input].uses == 1 && self.schedule.block(input) == self.block;
            let load =
                self.graph.vector(input, VectorKind::ZeroFill).filter(|_| is_private).map_or(input, |[load]| load);
            let field = self.foldable_load(load)?;
            (code.bytes_in_memory(position) == Some(field.access.bytes)).then_some((position, load, field))
        })
    }

    /// Adds the operands for `inputs`. At most one is in memory: a load if there is one, or else whichever may spill.
    ///
    /// A constant is worth a register only in a loop.
    fn vector_inputs(&mut self, code: VectorCode, inputs: &[NodeId]) -> Option<(u8, Shape)> {
        let load = self.folded_load(code, inputs);
        let spillable = (0..inputs.len()).rfind(|&position| load.is_none() && code.bytes_in_memory(position).is_some());
        let is_shift =
            matches!(code, VectorCode::Operator(VectorOp { kind: VectorKind::Shl | VectorKind::Shr(_), .. }, _));
        let is_in_loop = self.schedule.cfg.blocks[self.block].colder_dominator.is_some();
        let mut folded = None;
        for (position, &input) in inputs.iter().enumerate() {
            let shape = match (load, self.immediate(input)) {
                (Some((at, load, field)), _) if at == position => Shape::Memory(self.fold_load(load, field, Role::Use)),
                (_, Some(count)) if is_shift => Shape::Immediate(count),
                _ if let Some(constant @ Constant::Vector(_)) = self.constant(input)
                    && spillable == Some(position)
                    && !is_in_loop =>
                {
                    Shape::Pooled(constant)
                }
                _ => {
                    self.input(
                        input,
                        if spillable == Some(position) { Constraint::RegOrSlot } else { Constraint::Reg },
                    );
                    continue;
                }
            };
            folded = Some((position as u8, shape));
        }
        folded
    }
}
