//! Checks what every pass may assume of a graph and must leave true. Dominance is checked on the schedule.

use super::{Graph, NodeId, Op, Slice};
use crate::ids::IdVec;
use crate::operator::Type;

pub fn verify(graph: &Graph) -> Result<(), String> {
    let reachable = graph.reachable_control();
    let (mut inputs, mut uses) = (0, 0);
    for node in graph.ids() {
        let fault = |what: &str| format!("{what}: {}", graph.describe(node, |node| format!("{node:?}")));
        inputs += graph.inputs(node).len();
        for used in graph.uses(node) {
            uses += 1;
            if graph.op(node) == Op::Dead || graph.inputs(used.user).get(used.position) != Some(&node) {
                return Err(fault(&format!("a stale use by {:?}", used.user)));
            }
        }
        if graph.op(node).is_control() && !reachable[node] {
            return Err(fault("unreachable control"));
        }
        if !control_is_well_formed(graph, node) {
            return Err(fault("wrong control edges"));
        }
        if !inputs_are_well_typed(graph, node) {
            return Err(fault("wrong inputs"));
        }
    }
    if inputs != uses {
        return Err(format!("{inputs} inputs but {uses} uses"));
    }
    find_cycle(graph).map_or(Ok(()), |node| Err(format!("{node:?} depends on itself other than through a loop")))
}

fn control_is_well_formed(graph: &Graph, node: NodeId) -> bool {
    let successors = || graph.control_uses(node).map(|used| graph.op(used.user));
    let has_edges = |count: usize| {
        let mut indexes: Vec<Option<u32>> =
            successors().map(|op| if let Op::Edge { index, .. } = op { Some(index) } else { None }).collect();
        indexes.sort_unstable();
        indexes.into_iter().eq((0..count as u32).map(Some))
    };
    match graph.op(node) {
        Op::If => has_edges(2),
        Op::Switch(arms) => has_edges(graph.switches[arms].iter().max().map_or(0, |&last| last as usize + 1)),
        Op::Return | Op::TailCall(_) | Op::Trap(_) | Op::SideExit(_) => !graph.is_used(node),
        op if op.is_control() => successors().count() == 1 && !successors().any(|op| matches!(op, Op::Edge { .. })),
        _ => successors().count() == 0,
    }
}

fn inputs_are_well_typed(graph: &Graph, node: NodeId) -> bool {
    let (inputs, ty) = (graph.inputs(node), graph.value_type(node));
    let types: Vec<Option<Type>> = inputs.iter().map(|&input| graph.value_type(input)).collect();
    let is_state = |state: NodeId, slice: Slice| match graph.op(state) {
        Op::Store(field) => field.slice == slice,
        Op::Call(..) | Op::Phi => slice != Slice::Fixed && graph.value_type(state).is_none(),
        op => op == Op::Start,
    };
    let i32 = Some(Type::I32);
    match (graph.op(node), &types[..]) {
        (Op::Dead | Op::Start | Op::Const(_) | Op::VectorConst(_) | Op::Context, [])
        | (Op::Edge { .. } | Op::Trap(_), [_]) => true,
        (Op::Region, [_, ..]) | (Op::Loop { .. }, [_, _]) => true,
        (Op::If | Op::Switch(_) | Op::Check(_), [_, condition]) => *condition == i32,
        (Op::Return | Op::TailCall(_) | Op::Call(..), [_, values @ ..]) => values.iter().all(Option::is_some),
        (Op::SideExit(exit), [_, values @ ..]) => {
            let variables: usize = graph.exits[exit].frames.iter().map(|frame| frame.variables.len()).sum();
            values.iter().all(Option::is_some) && values.len() == variables
        }
        (Op::Load(field), [_, _, Some(_)]) => is_state(inputs[1], field.slice) && ty == Some(field.access.ty),
        (Op::Store(field), [_, _, Some(_), value]) => {
            is_state(inputs[1], field.slice) && *value == Some(field.access.ty)
        }
        (Op::Phi, [_, values @ ..]) => {
            let arity_matches = graph.op(inputs[0]).is_merge() && values.len() == graph.inputs(inputs[0]).len();
            arity_matches && values.iter().all(|&value| value == ty)
        }
        (Op::Projection(_), [_]) => matches!(graph.op(inputs[0]), Op::Start | Op::Call(..)),
        (Op::Unary(unary), [operand]) => !unary.may_trap() && (*operand, ty) == (Some(unary.from), Some(unary.to)),
        (Op::Truncate(unary), [_, operand]) => (*operand, ty) == (Some(unary.from), Some(unary.to)),
        (Op::Binary(op), [left, right]) => !op.may_trap() && *left == ty && *right == ty,
        (Op::Divide(_), [_, left, right]) => *left == ty && *right == ty,
        (Op::Compare(_, operands), [left, right]) => ty == i32 && *left == Some(operands) && left == right,
        (Op::Select(_), [condition, if_true, if_false]) => *condition == i32 && *if_true == ty && *if_false == ty,
        (Op::Vector(op), _) => {
            let width = graph.width_of(node);
            ty == Some(op.result(width)) && op.params(width).into_iter().map(Some).eq(types)
        }
        _ => false,
    }
}

/// A node on a cycle that does not use the back edge of a loop or of one of its phis, such as `x = x + 1`.
fn find_cycle(graph: &Graph) -> Option<NodeId> {
    let is_back_edge = |user: NodeId, position: usize| match graph.op(user) {
        Op::Loop { .. } => position == 1,
        Op::Phi => position == 2 && matches!(graph.op(graph.input(user, 0)), Op::Loop { .. }),
        _ => false,
    };
    let forward_inputs = |node| (0..graph.inputs(node).len()).filter(|&position| !is_back_edge(node, position)).count();
    let mut waiting: IdVec<NodeId, usize> = graph.ids().map(forward_inputs).collect();
    let mut ready: Vec<NodeId> = graph.ids().filter(|&node| waiting[node] == 0).collect();
    while let Some(node) = ready.pop() {
        for used in graph.uses(node).filter(|used| !is_back_edge(used.user, used.position)) {
            waiting[used.user] -= 1;
            ready.extend((waiting[used.user] == 0).then_some(used.user));
        }
    }
    graph.ids().find(|&node| waiting[node] > 0)
}
