//! Folds additions and shifts into addressing modes.
//!
//! `i32.add` wraps, but adding an access's own offset does not. So a guest address is folded in 32-bit arithmetic
//! when the access has no offset, and otherwise only when its facts show that it cannot wrap.

use super::Selector;
use super::labels::Form;
use crate::abi::registers::CONTEXT;
use crate::graph::{Field, Graph, NodeId, Op};
use crate::machine::{AddressShape, Base, Constraint, Role};
use crate::operator::{BinaryOp, Sign, Type};
use crate::x64::Space;

/// `base + (index << shift) + offset`, equal to some node modulo its width.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub base: Option<NodeId>,
    pub index: Option<(NodeId, u8)>,
    pub offset: i32,
}

impl Sum {
    fn just(node: NodeId) -> Sum {
        Sum { base: Some(node), index: None, offset: 0 }
    }

    /// Takes `node` apart, looking inside those of its inputs that `may_open` allows.
    pub fn of(graph: &Graph, node: NodeId, may_open: impl Fn(NodeId) -> bool) -> Sum {
        let small = |bits: u64| i32::try_from(graph.ty(node).signed(bits)).ok();
        if let Some(offset) = graph.constant(node).and_then(small) {
            return Sum { base: None, index: None, offset };
        }
        let (rest, offset) = graph
            .with_constant(node, BinaryOp::Add)
            .and_then(|(rest, bits)| Some((rest, small(bits)?)))
            .unwrap_or((node, 0));
        let opens = |part: NodeId| part == node || may_open(part);
        let scaled = |part: NodeId| match Form::of(graph, part) {
            Form::Scaled(index, shift) if opens(part) => Some((index, shift)),
            _ => None,
        };
        if graph.op(rest) != Op::Binary(BinaryOp::Add) || !opens(rest) {
            return Sum { base: scaled(rest).is_none().then_some(rest), index: scaled(rest), offset };
        }
        let [left, right] = graph.operands(rest);
        match (scaled(left), scaled(right)) {
            (Some(index), None) => Sum { base: Some(right), index: Some(index), offset },
            (_, index) => Sum { base: Some(left), index: index.or(Some((right, 0))), offset },
        }
    }

    /// Whether adding the parts of an `I32` in 64 bits gives the same number.
    fn cannot_wrap(self, graph: &Graph) -> bool {
        let bounds = |part: NodeId| graph.facts[part].bounds(Type::I32, Sign::Unsigned);
        let (base, index) = (self.base.map_or((0, 0), bounds), self.index.map_or((0, 0), |(index, _)| bounds(index)));
        let total = |base: i128, index: i128| {
            base + (index << self.index.map_or(0, |(_, shift)| shift)) + i128::from(self.offset)
        };
        total(base.0, index.0) >= 0 && total(base.1, index.1) <= u32::MAX.into()
    }

    /// The parts with the offset of `field` added, and how to add them, if that is exact.
    fn for_access(self, graph: &Graph, ty: Type, field: Field) -> Option<(Sum, Space)> {
        let space = match field.is_relative {
            true if ty == Type::I64 || self.cannot_wrap(graph) => Space::Heap,
            true => (field.offset == 0).then_some(Space::WrappingHeap)?,
            false => Space::Host,
        };
        Some((Sum { offset: self.offset.checked_add(field.offset)?, ..self }, space))
    }
}

/// Whether an access to `field` could compute `address` itself.
pub(super) fn can_fold(graph: &Graph, address: NodeId, field: Field) -> bool {
    Sum::of(graph, address, |_| false).for_access(graph, graph.ty(address), field).is_some()
}

impl Selector<'_> {
    /// Whether computing `node` again here costs nothing that hoisting it saved.
    pub(super) fn is_as_hot(&self, node: NodeId) -> bool {
        let (cfg, block) = (&self.schedule.cfg, self.schedule.block(node));
        cfg.blocks[self.block].colder_dominator.is_none_or(|colder| block > colder)
    }

    /// Whether a user of `node` may compute it as well, because that leaves nothing that needs it.
    pub(super) fn may_absorb(&self, node: NodeId) -> bool {
        (self.labels[node].uses == 1 || self.labels[node].is_fused_everywhere()) && self.is_as_hot(node)
    }

    /// Adds the operands for accessing `field` at `address`.
    ///
    /// An address that something else needs in a register is not taken apart: that would keep its inputs alive too.
    pub(super) fn address(&mut self, address: NodeId, field: Field, role: Role) -> AddressShape {
        let (graph, label) = (self.graph, self.labels[address]);
        let is_offset = graph.with_constant(address, BinaryOp::Add).is_some();
        let folds = graph.constant(address).is_some()
            || (label.is_fused_everywhere() && (is_offset || self.is_as_hot(address)));
        let may_open = |part| self.may_absorb(part);
        let candidates = folds.then(|| [Sum::of(graph, address, may_open), Sum::of(graph, address, |_| false)]);
        let mut candidates = candidates.into_iter().flatten().chain([Sum::just(address)]);
        let (sum, space) =
            candidates.find_map(|sum| sum.for_access(graph, graph.ty(address), field)).expect("a lone base is exact");
        self.sum(sum, space, role)
    }

    /// Adds the operands of `sum`.
    pub(super) fn sum(&mut self, sum: Sum, space: Space, role: Role) -> AddressShape {
        let base = match sum.base {
            None => Base::None,
            Some(base) if self.graph.op(base) == Op::Context => Base::Pinned(CONTEXT),
            Some(base) => {
                self.input_as(base, role, Constraint::Reg);
                Base::Operand
            }
        };
        if let Some((index, _)) = sum.index {
            self.input_as(index, role, Constraint::Reg);
        }
        AddressShape { space, base, shift: sum.index.map(|(_, shift)| shift), offset: sum.offset }
    }
}
