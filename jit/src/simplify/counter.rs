//! Loop counters: their ranges, and whether they bring their loops to an end.

use crate::graph::{Facts, Graph, NodeId, Op};
use crate::operator::{BinaryOp, Condition, Sign};

/// `phi(start, next)` with `next = phi + step`.
pub struct Counter {
    phi: NodeId,
    start: Facts,
    next: NodeId,
    step: i128,
}

impl Counter {
    pub fn of(graph: &Graph, phi: NodeId) -> Option<Counter> {
        let [_, start, next] = graph.is_loop_phi(phi).then(|| graph.operands(phi))?;
        let (_, step) =
            graph.with_constant(next, BinaryOp::Add).filter(|&(stepped, step)| stepped == phi && step != 0)?;
        Some(Counter { phi, start: graph.facts[start], next, step: graph.ty(phi).signed(step).into() })
    }

    pub fn facts(&self, graph: &Graph) -> Facts {
        let ty = graph.ty(self.phi);
        // The step never carries into the bits below its lowest.
        let untouched = (1 << self.step.trailing_zeros()) - 1;
        let bits = Facts::bits(ty, self.start.zeros & untouched, self.start.ones & untouched);
        self.range(graph).map_or(bits, |(min, max)| bits.and(Facts::range(ty, min, max)))
    }

    /// Whether the loop is sure to end, given all the values that vary in it.
    pub fn ends_loop(&self, graph: &Graph, varying: &[NodeId]) -> bool {
        let Some((condition, limit)) = self.continues_while(graph) else { return false };
        // An odd step visits every number in turn, so it meets any limit that stays put.
        let meets_limit = self.step % 2 != 0 && limit.is_none_or(|limit| !varying.contains(&limit));
        (meets_limit && matches!(condition, Condition::Ne | Condition::Lt(_) | Condition::Gt(_)))
            || self.range(graph).is_some()
    }

    /// The test of `next` that holds whenever the loop goes round again. Without a limit, it is against zero.
    fn continues_while(&self, graph: &Graph) -> Option<(Condition, Option<NodeId>)> {
        let (branch, index) = graph.latch_of(graph.input(self.phi, 0))?;
        let tested = graph.input(branch, 1);
        let (condition, limit) = match (graph.op(tested), graph.inputs(tested)) {
            _ if tested == self.next => (Condition::Ne, None),
            (Op::Compare(condition, _), &[left, right]) if left == self.next => (condition, Some(right)),
            (Op::Compare(condition, _), &[left, right]) if right == self.next => (condition.swapped(), Some(left)),
            _ => return None,
        };
        Some((if index == 0 { condition } else { condition.negated() }, limit))
    }

    /// The counter moves one way from its start, provided that no step wraps.
    fn range(&self, graph: &Graph) -> Option<(i128, i128)> {
        let (ty, (condition, limit)) = (graph.ty(self.phi), self.continues_while(graph)?);
        let limit = limit.map_or(Facts::constant(ty, 0), |limit| graph.facts[limit]);
        let ((start_min, start_max), (limit_min, limit_max)) =
            (self.start.bounds(ty, Sign::Signed), limit.bounds(ty, Sign::Signed));
        let gap = i128::from(matches!(condition, Condition::Lt(_) | Condition::Gt(_)));
        let (min, max) = match condition {
            // Anything short of hitting the limit exactly would run past it.
            Condition::Ne if start_min == start_max && limit_min == limit_max => {
                let (distance, last) = (limit_min - start_min, limit_min - self.step);
                (distance % self.step == 0 && distance / self.step > 0)
                    .then_some((start_min.min(last), start_min.max(last)))?
            }
            Condition::Lt(sign) | Condition::Le(sign) if self.step > 0 && (sign == Sign::Signed || limit_min >= 0) => {
                (start_min, start_max.max(limit_max - gap))
            }
            Condition::Gt(Sign::Signed) | Condition::Ge(Sign::Signed) if self.step < 0 => {
                (start_min.min(limit_min + gap), start_max)
            }
            _ => return None,
        };
        let (lowest, highest) = Facts::unknown(ty).bounds(ty, Sign::Signed);
        (min + self.step >= lowest && max + self.step <= highest).then_some((min, max))
    }
}
