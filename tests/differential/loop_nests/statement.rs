//! The choice among statements, and those that do not branch. A statement leaves the operand stack as it found it.

use super::function::{Function, get, trace};
use super::{Family, GLOBALS_PER_TYPE, random_types};
use crate::scalar::Scalar::{self, I32};

/// At most how many statements the calls from one place may run in all.
const CALL_COST_LIMIT: u64 = 60_000;

impl Function<'_> {
    pub fn statements(&mut self, most: u32) -> String {
        (0..self.rng.u32(1..=most)).map(|_| self.statement()).collect()
    }

    pub fn statement(&mut self) -> String {
        self.cost += self.frequency;
        self.statements_left = self.statements_left.saturating_sub(1);
        let may_nest = self.statements_left > 0;
        let ty = self.any_type();
        match self.rng.u8(..50) {
            0..7 => self.store(),
            7..10 => self.rotation(ty),
            10..13 => trace(ty, &self.expression(ty, 2)),
            13 | 14 => {
                let value = ty.canonical(&self.expression(ty, 2));
                format!("(global.set ${ty}_{} {value})\n", self.rng.usize(..GLOBALS_PER_TYPE))
            }
            15 => format!("(drop {})\n", self.expression(ty, 2)),
            16 => self.bulk_operation(),
            17..21 => self.call(),
            21..23 => self.branch_out(),
            23..28 if may_nest && self.can_loop() => self.counted_loop(),
            28 if may_nest && self.can_loop() => self.state_machine(),
            29..32 if may_nest => self.if_else(),
            32..35 if may_nest => self.late_branch(),
            35 if may_nest => self.switch(),
            36 | 37 if may_nest => self.block_with_parameters(),
            38 | 39 if may_nest => self.statements_over_operands(),
            _ => self.assignment(ty),
        }
    }

    fn assignment(&mut self, ty: Scalar) -> String {
        let value = self.expression(ty, 3);
        value + "\n" + &self.consume(&[ty])
    }

    /// Pops values into variables. An integer is mostly mixed in, since plain assignments soon leave only 0 and 1.
    pub fn consume(&mut self, types: &[Scalar]) -> String {
        let mut code = String::new();
        for &ty in types.iter().rev() {
            let variable = self.variable(ty);
            if !ty.is_float() && !self.one_in(4) {
                code += &format!("{} ({ty}.{}) ", get(variable), self.pick(&["add", "sub", "xor"]));
            }
            code += &format!("(local.set {variable})\n");
        }
        code
    }

    /// Passes values round a ring of variables. In a loop this makes a cycle of phis.
    fn rotation(&mut self, ty: Scalar) -> String {
        let mut ring: Vec<usize> = (0..self.rng.usize(2..6)).map(|_| self.variable(ty)).collect();
        let reads: String = ring.iter().copied().map(get).collect();
        ring.rotate_left(1);
        let writes: String = ring.iter().rev().map(|local| format!("(local.set {local})")).collect();
        format!("{reads} {writes}\n")
    }

    /// Leaves values on the operand stack while statements run, which may assign to the locals that they came from.
    fn statements_over_operands(&mut self) -> String {
        let types = random_types(self.rng, 5);
        let depth = self.rng.u32(..2);
        format!("{}\n{}{}", self.expressions(&types, depth), self.statements(3), self.consume(&types))
    }

    fn call(&mut self) -> String {
        let affordable = self.callees.iter().filter(|family| family.cost * self.frequency <= CALL_COST_LIMIT);
        let Some(family) = self.rng.choice(affordable.collect::<Vec<_>>()) else { return self.store() };
        self.cost += family.cost * self.frequency;
        let arguments = self.expressions(&family.parameters, 1);
        let call = if self.rng.bool() {
            format!("(call $f{} {arguments})", family.first + self.rng.usize(..family.members))
        } else {
            format!("(call_indirect {} {arguments} {})", family.signature(), self.table_index(family))
        };
        format!("{call}\n{}", self.consume(&family.results))
    }

    /// A target that varies all the time, or one that changes only late.
    fn table_index(&mut self, family: &Family) -> String {
        let choice = if self.rng.bool() { self.expression(I32, 1) } else { self.late_condition() };
        format!("(i32.add (i32.const {}) (i32.rem_u {choice} (i32.const {})))", family.first, family.members)
    }
}
