//! What is known about a phi, and rules that remove one.
//!
//! Replacing a phi with one of its inputs would make `x = x + 1` out of a loop that has lost its entry. That cannot
//! happen here, because such a loop is swept away before any of these rules sees it.

use smallvec::SmallVec;

use super::Simplifier;
use crate::graph::{Facts, Graph, NodeId, Op};
use crate::operator::{BinaryOp, Condition, Sign};
use crate::tuning::MAX_PHI_CYCLE;

fn is_loop_phi(graph: &Graph, phi: NodeId) -> bool {
    matches!(graph.op(graph.input(phi, 0)), Op::Loop { .. })
}

/// `phi(x, x, itself)` → `x`
pub fn single_value(s: &mut Simplifier, phi: NodeId) -> Option<NodeId> {
    let mut values = s.graph.inputs(phi)[1..].iter().copied().filter(|&value| value != phi);
    values.next().filter(|&first| values.all(|value| value == first))
}

/// `p = phi(x, q)` with `q = phi(p, x)` → `x`: only one value ever enters the cycle.
pub fn single_value_in_cycle(s: &mut Simplifier, phi: NodeId) -> Option<NodeId> {
    let (graph, entering) = (&s.graph, s.graph.input(phi, 1));
    if !is_loop_phi(graph, phi) {
        return None;
    }
    let (mut cycle, mut searched) = (SmallVec::<[NodeId; MAX_PHI_CYCLE]>::from_elem(phi, 1), 0);
    while let Some(&member) = cycle.get(searched) {
        for &value in &graph.inputs(member)[1..] {
            if value != entering && !cycle.contains(&value) {
                if graph.op(value) != Op::Phi || cycle.len() == MAX_PHI_CYCLE {
                    return None;
                }
                cycle.push(value);
            }
        }
        searched += 1;
    }
    Some(entering)
}

/// Whatever is true of every input, and for a loop's counter what its start, step and limit imply.
pub fn facts(graph: &Graph, phi: NodeId) -> Facts {
    let merged = graph.inputs(phi)[1..].iter().map(|&value| graph.facts[value]).reduce(Facts::union);
    let merged = merged.expect("a phi has a value");
    Counter::of(graph, phi).map_or(merged, |counter| merged.and(counter.facts(graph)))
}

/// `phi(start, next)` with `next = phi + step`.
struct Counter {
    phi: NodeId,
    start: Facts,
    next: NodeId,
    step: i128,
}

impl Counter {
    fn of(graph: &Graph, phi: NodeId) -> Option<Counter> {
        let [_, start, next] = is_loop_phi(graph, phi).then(|| graph.operands(phi))?;
        let (_, step) =
            graph.with_constant(next, BinaryOp::Add).filter(|&(stepped, step)| stepped == phi && step != 0)?;
        Some(Counter { phi, start: graph.facts[start], next, step: graph.ty(phi).signed(step).into() })
    }

    fn facts(&self, graph: &Graph) -> Facts {
        let ty = graph.ty(self.phi);
        // The step never carries into the bits below its lowest.
        let untouched = (1 << self.step.trailing_zeros()) - 1;
        let bits = Facts::bits(ty, self.start.zeros & untouched, self.start.ones & untouched);
        self.range(graph).map_or(bits, |(min, max)| bits.and(Facts::range(ty, min, max)))
    }

    /// The test of `next` against a limit that holds whenever the loop goes round again.
    fn continues_while(&self, graph: &Graph) -> Option<(Condition, Facts)> {
        let back_edge = graph.input(graph.input(self.phi, 0), 1);
        let Op::Edge { index, .. } = graph.op(back_edge) else { return None };
        let [_, tested] = Some(graph.input(back_edge, 0))
            .filter(|&branch| graph.op(branch) == Op::If)
            .map(|branch| graph.operands(branch))?;
        let (condition, limit) = match (graph.op(tested), graph.inputs(tested)) {
            _ if tested == self.next => (Condition::Ne, Facts::constant(graph.ty(tested), 0)),
            (Op::Compare(condition, _), &[left, right]) if left == self.next => (condition, graph.facts[right]),
            (Op::Compare(condition, _), &[left, right]) if right == self.next => {
                (condition.swapped(), graph.facts[left])
            }
            _ => return None,
        };
        Some((if index == 0 { condition } else { condition.negated() }, limit))
    }

    /// The counter moves one way from its start, provided that no step wraps.
    fn range(&self, graph: &Graph) -> Option<(i128, i128)> {
        let (ty, (condition, limit)) = (graph.ty(self.phi), self.continues_while(graph)?);
        let ((start_min, start_max), (limit_min, limit_max)) =
            (self.start.bounds(ty, Sign::Signed), limit.bounds(ty, Sign::Signed));
        let (min, max) = match condition {
            // Anything short of hitting the limit exactly would run past it.
            Condition::Ne if start_min == start_max && limit_min == limit_max => {
                let (distance, last) = (limit_min - start_min, limit_min - self.step);
                (distance % self.step == 0 && distance / self.step > 0)
                    .then_some((start_min.min(last), start_min.max(last)))?
            }
            Condition::Lt(sign) if self.step > 0 && (sign == Sign::Signed || limit_min >= 0) => {
                (start_min, start_max.max(limit_max - 1))
            }
            Condition::Gt(Sign::Signed) if self.step < 0 => (start_min.min(limit_min + 1), start_max),
            _ => return None,
        };
        let (lowest, highest) = Facts::unknown(ty).bounds(ty, Sign::Signed);
        (min + self.step >= lowest && max + self.step <= highest).then_some((min, max))
    }
}
