//! Splitting through phis: work that is constant on each way into a merge moves there, and so disappears.
//!
//! This leaves phis of constants in front of branches, which [threading](crate::flow::thread) then takes away.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{Facts, Graph, NodeId, Op};
use crate::operator::Type;
use crate::tuning::{MAX_SEARCHED_USERS, MAX_SPLIT_DEPTH, WIDE_MERGE};

/// `phi(1, 2) * 8` → `phi(8, 16)`, when nothing else needs the phi.
pub fn split_operation(s: &mut Simplifier, phi: NodeId) -> Option<NodeId> {
    let (graph, region) = (&s.graph, s.graph.input(phi, 0));
    let user = graph.sole_user(phi).filter(|&user| graph.op(user).floats() && graph.op(region) == Op::Region)?;
    let is_constant = |&input: &NodeId| input == phi || graph.constant(input).is_some();
    let results = graph.inputs(phi)[1..].iter().map(|&value| {
        let bits = graph.constant(value)?;
        graph.evaluate(user, |input| if input == phi { Some(bits) } else { graph.constant(input) })
    });
    let results: SmallVec<u64, 8> =
        graph.inputs(user).iter().all(is_constant).then(|| results.collect::<Option<_>>())??;
    let ty = graph.ty(user);
    let inputs: SmallVec<NodeId, 8> =
        std::iter::once(region).chain(results.into_iter().map(|bits| s.constant(ty, bits))).collect();
    let split = s.add(Op::Phi, Some(ty), &inputs);
    s.replace(user, split);
    Some(phi)
}

/// `phi(c ? 1 : 2, x)` → `phi(1, 2, x)` after a new branch on `c`, when the phi goes on to be a switch's index.
///
/// The switch would have had to predict `c` anyway. If it is not threaded after all, the diamond can collapse again.
pub fn split_choice(s: &mut Simplifier, phi: NodeId) -> Option<NodeId> {
    let region = s.graph.input(phi, 0);
    let arity = s.graph.inputs(region).len();
    let choice_at = |graph: &Graph, position: usize| {
        Choice::of(graph, graph.input(phi, position + 1)).filter(|_| graph.inputs(region).len() < WIDE_MERGE)
    };
    let is_candidate = s.graph.op(region) == Op::Region && s.graph.value_type(phi) == Some(Type::I32);
    if !is_candidate
        || (0..arity).all(|position| choice_at(&s.graph, position).is_none())
        || !selects_switch_arm(&s.graph, phi)
    {
        return None;
    }
    for position in 0..arity {
        if let Some(choice) = choice_at(&s.graph, position) {
            branch_on_input(s, phi, position, choice);
        }
    }
    Some(phi)
}

fn branch_on_input(s: &mut Simplifier, phi: NodeId, position: usize, choice: Choice) {
    let region = s.graph.input(phi, 0);
    s.graph.continue_from(s.graph.input(region, position));
    let edges = s.fork(s.graph.input(region, position), choice.condition, choice.probability);
    let values = choice.values.map(|bits| s.constant(Type::I32, bits));
    for node in s.graph.phis(region).chain([region]).collect::<Vec<_>>() {
        let mut inputs: SmallVec<NodeId, 16> = s.graph.inputs(node).into();
        let column = position + usize::from(node != region);
        let [if_true, if_false] = match node {
            _ if node == region => edges,
            _ if node == phi => values,
            _ => [inputs[column]; 2],
        };
        inputs[column] = if_true;
        inputs.push(if_false);
        s.set_inputs(node, &inputs);
    }
}

/// A value that is one of two constants.
struct Choice {
    condition: NodeId,
    values: [u64; 2],
    probability: f32,
}

impl Choice {
    fn of(graph: &Graph, node: NodeId) -> Option<Choice> {
        let mut operations = SmallVec::<NodeId, MAX_SPLIT_DEPTH>::new();
        let mut inner = node;
        let mut choice = loop {
            match (graph.op(inner), graph.inputs(inner)) {
                (Op::Select(probability), &[condition, a, b]) => {
                    break Choice {
                        condition,
                        values: [graph.constant(a)?, graph.constant(b)?],
                        probability: probability.0,
                    };
                }
                (Op::Compare(..), _) => break Choice { condition: inner, values: [1, 0], probability: 0.5 },
                (Op::Binary(_), _) if operations.len() < MAX_SPLIT_DEPTH => operations.push(inner),
                _ => return None,
            }
            inner = *graph.inputs(inner).iter().find(|&&input| graph.constant(input).is_none())?;
        };
        for &operation in operations.iter().rev() {
            for value in &mut choice.values {
                *value = graph
                    .evaluate(operation, |input| if input == inner { Some(*value) } else { graph.constant(input) })?;
            }
            inner = operation;
        }
        Facts::truth(graph.facts[choice.condition]).is_none().then_some(choice)
    }
}

/// Whether `phi` becomes the index of a switch, by way of a few other phis and additions of constants.
fn selects_switch_arm(graph: &Graph, phi: NodeId) -> bool {
    let (mut values, mut searched) = (SmallVec::<NodeId, 8>::from([phi]), 0);
    while let Some(&value) = values.get(searched).filter(|_| searched <= 2 * MAX_SPLIT_DEPTH) {
        for user in graph.value_users(value).take(MAX_SEARCHED_USERS) {
            match graph.op(user) {
                Op::Switch(_) => return true,
                _ if values.contains(&user) => {}
                op => values.extend((op == Op::Phi || graph.split_offset(user).0 == Some(value)).then_some(user)),
            }
        }
        searched += 1;
    }
    false
}
