//! Nodes as text.

use std::fmt::Write;

use super::{Field, Graph, NodeId, OnThrow, Op};
use crate::operator::{Sign, Type};

impl Graph {
    /// One line: the node, its type, its operator and its inputs. Constants are written in place.
    pub fn describe(&self, node: NodeId, name: impl Fn(NodeId) -> String) -> String {
        let mut line = name(node);
        if let Some(ty) = self.value_type(node) {
            _ = write!(line, ": {}", type_text(ty));
        }
        _ = write!(line, " = {}", self.operator_text(node));
        for (position, &input) in self.inputs(node).iter().enumerate() {
            let input = self.constant(input).map_or_else(|| name(input), |bits| constant_text(self.ty(input), bits));
            _ = write!(line, "{}{input}", if position == 0 { " " } else { ", " });
        }
        line
    }

    pub fn operator_text(&self, node: NodeId) -> String {
        let field = |Field { slice, access, offset, .. }: Field| {
            let sign = if access.sign == Sign::Signed { "s" } else { "" };
            format!("{}{sign} {slice:?}+{offset}", access.bytes * 8)
        };
        match self.op(node) {
            Op::Loop { trips } => format!("Loop x{trips:?}"),
            Op::Edge { index, probability } => format!("Edge {index} p={probability:?}"),
            Op::SideExit(exit) => format!("SideExit {:?}", self.exits[exit].frames[0].resume),
            Op::Call(callee, OnThrow::Unwind) => format!("Call({callee:?})"),
            Op::VectorConst(id) => format!("{:#034x}", self.vectors[id]),
            Op::Vector(op) => op.to_string(),
            Op::Select(_) => "Select".into(),
            Op::Load(loaded) => format!("Load{}", field(loaded)),
            Op::Store(stored) => format!("Store{}", field(stored)),
            Op::Unary(unary) | Op::Truncate(unary) => format!("{:?}", unary.op),
            Op::Binary(op) | Op::Divide(op) => format!("{op:?}"),
            Op::Compare(condition, _) => format!("{condition:?}"),
            op => format!("{op:?}"),
        }
    }
}

fn type_text(ty: Type) -> String {
    if ty.is_vector() { format!("v{}", ty.bits()) } else { format!("{ty:?}").to_lowercase() }
}

fn constant_text(ty: Type, bits: u64) -> String {
    match ty {
        Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 => format!("{:?}", f64::from_bits(bits)),
        _ => ty.signed(bits).to_string(),
    }
}
