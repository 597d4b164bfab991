//! What selection learns about each node in one pass forward, before it chooses any instruction.
//!
//! Each value is labelled with its [`Form`], and each user that could do that work itself tries to. Fusing a producer
//! into only some of its users saves nothing and keeps its inputs alive, so the tries count only if all of them
//! succeed. Otherwise they are undone, and every user takes the plain value.

use super::address;
use crate::graph::{Graph, NodeId, Op};
use crate::ids::IdVec;
use crate::operator::BinaryOp::{Add, And, Shl, Xor};
use crate::operator::Unary;
use crate::schedule::Schedule;

/// An address can scale its index by up to 8.
const MAX_SCALE_SHIFT: u64 = 3;

/// The shape of a value, as far as some instruction has that shape built in.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    #[default]
    Plain,
    /// `x << shift`
    Scaled(NodeId, u8),
    /// `x + y`, neither of them constant.
    Sum,
    /// `x - 1`
    Decremented(NodeId),
    /// `0 - x`
    Negated(NodeId),
    /// `!x`
    Inverted(NodeId),
    /// `(1 << n) - 1`
    LowMask(NodeId),
    /// The 0 or 1 of this comparison.
    Flag(NodeId),
}

impl Form {
    pub fn of(graph: &Graph, node: NodeId) -> Form {
        let (op, inputs) = match (graph.op(node), graph.inputs(node)) {
            (Op::Compare(..), _) => return Form::Flag(node),
            (Op::Unary(Unary::ZERO_EXTEND), &[flag]) if graph.comparison(flag).is_some() => return Form::Flag(flag),
            (Op::Binary(op), inputs) => (op, inputs),
            _ => return Form::Plain,
        };
        let (x, ty) = (inputs[0], graph.ty(node));
        let shifted = |bits: u64| {
            graph.binary(x, Shl).filter(|&[left, _]| graph.constant(left) == Some(bits)).map(|[_, count]| count)
        };
        match (op, graph.constant(inputs[1])) {
            (Shl, Some(shift @ ..=MAX_SCALE_SHIFT)) => Form::Scaled(x, shift as u8),
            (Add, None) => Form::Sum,
            (Add, Some(bits)) if bits == ty.mask() => shifted(1).map_or(Form::Decremented(x), Form::LowMask),
            (Xor, Some(bits)) if bits == ty.mask() => shifted(bits).map_or(Form::Inverted(x), Form::LowMask),
            _ => graph.negation(node).map_or(Form::Plain, Form::Negated),
        }
    }

    /// Whether `user` could compute an input of this form itself.
    fn fuses_into(self, graph: &Graph, user: NodeId) -> bool {
        match (self, graph.op(user)) {
            (Form::Scaled(..), Op::Binary(Add)) => true,
            (Form::Sum, Op::Binary(Add)) => graph.with_constant(user, Add).is_some(),
            (Form::Inverted(_) | Form::LowMask(_), Op::Binary(And)) => graph.with_constant(user, And).is_none(),
            (Form::Decremented(x) | Form::Negated(x), Op::Binary(And)) => graph.inputs(user).contains(&x),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Label {
    pub form: Form,
    /// How many scheduled nodes use its value, and how many of those could compute it themselves.
    pub uses: u32,
    fused_uses: u32,
    /// Counts the effects other than loads that come before it. A load can move only where this is the same.
    pub epoch: u32,
    /// Whether it is a load that has become part of its user.
    pub is_folded: bool,
    /// Where it comes in the schedule.
    pub rank: u32,
    /// For one half of a product: the other, if that comes later and has left its work to this one.
    pub other_half: Option<NodeId>,
}

impl Label {
    pub fn is_fused_everywhere(self) -> bool {
        self.uses == self.fused_uses
    }
}

pub fn label_nodes(graph: &Graph, schedule: &Schedule) -> IdVec<NodeId, Label> {
    let mut labels: IdVec<NodeId, Label> = IdVec::filled(Label::default(), graph.len());
    let mut epoch = 0;
    for (&node, rank) in schedule.cfg.blocks.ids().flat_map(|block| &schedule.nodes[block]).zip(0..) {
        let op = graph.op(node);
        (labels[node].form, labels[node].epoch, labels[node].rank) = (Form::of(graph, node), epoch, rank);
        epoch += u32::from(op.is_control() && !matches!(op, Op::Load(_)));
        for (position, &input) in
            graph.inputs(node).iter().enumerate().filter(|&(position, _)| !op.takes_control_at(position))
        {
            let fuses = match op {
                Op::Load(field) | Op::Store(field) => position == 2 && address::can_fold(graph, input, field),
                _ => labels[input].form.fuses_into(graph, node),
            };
            labels[input].uses += 1;
            labels[input].fused_uses += u32::from(fuses);
        }
    }
    labels
}
