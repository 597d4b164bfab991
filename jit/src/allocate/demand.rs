//! Liveness, refined by the profile into how much each live value is wanted.
//!
//! The classic rule is to evict the value whose next use is farthest. Across branches there is no one next use, so
//! this measures the probability of a use instead, discounted by its distance. A value that a loop never touches, or
//! that only a side exit needs, then counts for almost nothing, with no notion of loop depth.

use crate::CompileError;
use crate::ids::{Groups, IdVec};
use crate::liveness::{self, Accesses};
use crate::machine::{Constraint, InstId, MachineCode, MachineOp, Role, Value, ValueKind};
use crate::schedule::{BlockId, Cfg};
use crate::tuning::{CALL_DISTANCE, USE_HALF_LIFE};

/// How much a live value is wanted at some point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// The discounted probability that it is used.
    pub soon: f32,
    /// The probability that it is used after a call.
    pub across_call: f32,
}

/// Halves per [`USE_HALF_LIFE`]. A float's bits are near enough its logarithm, so this is one subtraction.
pub fn discounted(probability: f32, distance: f32) -> f32 {
    const BITS_PER_HALVING: f32 = (1 << (f32::MANTISSA_DIGITS - 1)) as f32;
    let bits = probability.to_bits().saturating_sub((distance * (BITS_PER_HALVING / USE_HALF_LIFE)) as u32);
    // Arithmetic on subnormal numbers is slow.
    f32::from_bits(bits).max(NEGLIGIBLE)
}

const NEGLIGIBLE: f32 = 1e-12;

#[derive(Default)]
pub struct Demands {
    pub live_in: Groups<BlockId, Value>,
    /// Parallel to `live_in`.
    at_entry: Vec<Demand>,
    /// For each phi, at the start of its block.
    pub of_phi: IdVec<Value, Option<Demand>>,
    /// For each operand, just after its instruction. A value that is dead by then has none.
    pub after: Vec<Option<Demand>>,
    /// For each block: the probability that a call is made between its start and the function's end.
    pub call_ahead: IdVec<BlockId, f32>,
}

impl Demands {
    pub fn new(code: &MachineCode, cfg: &Cfg) -> Result<Demands, CompileError> {
        let live_in = liveness::live_in(cfg.blocks.len(), &cfg.predecessors, &accesses(code))?;
        let mut demands = Demands {
            at_entry: vec![Demand::default(); live_in.total()],
            live_in,
            of_phi: IdVec::filled(None, code.values.len()),
            after: vec![None; code.operands.len()],
            call_ahead: IdVec::filled(0.0, cfg.blocks.len()),
        };
        let mut scan = Scan {
            code,
            cfg,
            pending: IdVec::filled(Pending::default(), code.values.len()),
            visit: 0,
            distance: 0.0,
            calls: 0,
        };
        // The second round carries what a loop's start wants back round to its end.
        for _ in 0..1 + usize::from(cfg.has_loops()) {
            cfg.blocks.ids().rev().for_each(|block| scan.scan_block(block, &mut demands));
        }
        Ok(demands)
    }

    /// The demand for `value` at the start of `block`, if it is live there. The block's own phis are not.
    pub fn at_entry(&self, block: BlockId, value: Value) -> Option<Demand> {
        Some(self.at_entry[self.live_in.range(block).start + self.live_in[block].binary_search(&value).ok()?])
    }
}

fn accesses(code: &MachineCode) -> Accesses<Value, BlockId> {
    let mut uses = Vec::new();
    for block in code.blocks.ids() {
        let operands = code.insts_of(block).flat_map(|inst| code.operands_of(inst));
        uses.extend(
            operands.filter(|operand| code.values[operand.value].block != block).map(|operand| (operand.value, block)),
        );
    }
    let mut definitions = Groups::default();
    code.values.values().for_each(|value| definitions.push([value.block]));
    Accesses { variables: code.values.len(), exposed_uses: Groups::new(code.values.len(), &uses), definitions }
}

/// A value's demand as of some point that the scan has passed.
#[derive(Clone, Copy, Default)]
struct Pending {
    /// The value is live only if this is the current visit to a block.
    visit: u32,
    demand: Demand,
    distance: f32,
    calls: u32,
}

/// Walks blocks backward. Passing an instruction costs nothing for the values that it does not mention.
struct Scan<'a> {
    code: &'a MachineCode,
    cfg: &'a Cfg,
    pending: IdVec<Value, Pending>,
    visit: u32,
    /// How far the scan is from the end of the block, and how many calls it has passed.
    distance: f32,
    calls: u32,
}

impl Scan<'_> {
    fn demand(&self, value: Value) -> Option<Demand> {
        let Pending { visit, demand, distance, calls } = self.pending[value];
        (visit == self.visit).then(|| Demand {
            soon: discounted(demand.soon, self.distance - distance),
            across_call: if calls < self.calls { demand.across_call.max(demand.soon) } else { demand.across_call },
        })
    }

    fn set(&mut self, value: Value, demand: Demand) {
        self.pending[value] = Pending { visit: self.visit, demand, distance: self.distance, calls: self.calls };
    }

    /// Adds what one way on from the end of the block wants.
    fn add(&mut self, value: Value, probability: f32, wanted: Demand) {
        let pending = &self.pending[value];
        let so_far = if pending.visit == self.visit { pending.demand } else { Demand::default() };
        let plus = |so_far: f32, more: f32| (so_far + probability * more).clamp(NEGLIGIBLE, 1.0);
        self.set(
            value,
            Demand { soon: plus(so_far.soon, wanted.soon), across_call: plus(so_far.across_call, wanted.across_call) },
        );
    }

    fn scan_block(&mut self, block: BlockId, demands: &mut Demands) {
        (self.visit, self.distance, self.calls) = (self.visit + 1, 0.0, 0);
        let mut call_ahead = 0.0;
        for &successor in &self.cfg.successors[block] {
            let probability = self.cfg.probability(block, successor).max(NEGLIGIBLE);
            call_ahead += probability * demands.call_ahead[successor];
            for (&value, &wanted) in
                demands.live_in[successor].iter().zip(&demands.at_entry[demands.live_in.range(successor)])
            {
                self.add(value, probability, wanted);
            }
        }
        self.code.insts_of(block).rev().for_each(|inst| self.scan_inst(block, inst, demands));
        demands.call_ahead[block] = if self.calls > 0 { 1.0 } else { call_ahead };
        for &phi in &self.code.blocks[block].phis {
            demands.of_phi[phi] = self.demand(phi);
        }
        for (&value, at_entry) in demands.live_in[block].iter().zip(&mut demands.at_entry[demands.live_in.range(block)])
        {
            *at_entry = self.demand(value).unwrap_or_default();
        }
    }

    fn scan_inst(&mut self, block: BlockId, inst: InstId, demands: &mut Demands) {
        let (code, op) = (self.code, self.code.insts[inst].op);
        for position in code.insts[inst].operands.range() {
            demands.after[position] = self.demand(code.operands[position].value);
        }
        self.distance += 1.0;
        if let MachineOp::Call(..) = op {
            (self.distance, self.calls) = (self.distance + CALL_DISTANCE, self.calls + 1);
        }
        for (position, operand) in
            code.operands_of(inst).iter().enumerate().filter(|(_, operand)| operand.role != Role::Def)
        {
            let later = self.demand(operand.value).unwrap_or_default();
            let is_preserved = matches!(code.values[operand.value].kind, ValueKind::Preserved(_));
            let demand = match operand.constraint {
                // A phi's input is wanted as much as the phi is.
                Constraint::Anywhere if op == MachineOp::Jump => {
                    let phi =
                        demands.of_phi[code.blocks[self.cfg.successors[block][0]].phis[position]].unwrap_or_default();
                    Demand { soon: later.soon.max(phi.soon), across_call: later.across_call.max(phi.across_call) }
                }
                Constraint::Anywhere => later,
                // Saving one of these costs the same wherever it happens, so any other value comes first.
                _ if is_preserved => later,
                _ => Demand { soon: 1.0, ..later },
            };
            self.set(operand.value, demand);
        }
    }
}
