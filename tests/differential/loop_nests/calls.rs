//! Calls, direct and through the table. A slot keeps to one family, except that a late round may spoil it.

use super::function::Function;
use super::{Family, random_types};

/// The table begins with a null and a function that fits no call. The generated functions follow in order.
pub const FIRST_SLOTS: [&str; 2] = ["(ref.null func)", "(ref.func $misfit)"];

/// At most how many statements the calls from one place may run in all, in a loop nest and in a helper.
const CALL_COST_LIMIT: u64 = 100_000;
const HELPER_CALL_COST_LIMIT: u64 = 60;

impl Function<'_> {
    /// Calls an earlier function, at times with values waiting on the operand stack.
    pub fn call(&mut self) -> String {
        let limit = if self.family.is_helper() { HELPER_CALL_COST_LIMIT } else { CALL_COST_LIMIT };
        let affordable: Vec<_> = self.callees.iter().filter(|family| family.cost * self.frequency <= limit).collect();
        if affordable.is_empty() {
            return self.store();
        }
        // Leaning to the later ones makes chains of calls longer.
        let family = affordable[self.rng.usize(..affordable.len()).max(self.rng.usize(..affordable.len()))];
        self.cost += family.cost * self.frequency;
        let waiting = if self.rng.bool() { random_types(self.rng, 3) } else { Vec::new() };
        let (operands, arguments) = (self.expressions(&waiting, 1), self.expressions(&family.parameters, 1));
        let call = self.call_member(family, &arguments);
        format!("{operands} {call}\n{}{}", self.consume(&family.results), self.consume(&waiting))
    }

    pub fn call_member(&mut self, family: &Family, arguments: &str) -> String {
        if !self.one_in(3) {
            return format!("(call $f{} {arguments})", self.member(family));
        }
        let [usual, other] = [(); 2].map(|()| self.slot(family));
        let mut change = String::new();
        let mut slot = match self.rng.u8(..6) {
            0 => usual.clone(),
            1 => {
                let choice = format!("(i32.rem_u {} (i32.const {}))", self.noise(255), family.members);
                format!("(i32.add {choice} (i32.const {}))", FIRST_SLOTS.len() + family.first)
            }
            2 => {
                let pair = format!("(select {usual} {other} {})", self.noise(1));
                format!("(select {} {pair} {})", self.slot(family), self.rare_condition())
            }
            3 => format!("(select {other} {usual} {})", self.rare_condition()),
            _ => {
                let write = if self.one_in(4) {
                    format!("(table.copy {usual} {other} (i32.const 1))")
                } else {
                    format!("(table.set {usual} (ref.func $f{}))", self.member(family))
                };
                change = format!("(if {} (then {write}))", self.rare_condition());
                usual.clone()
            }
        };
        match self.rng.u8(..12) {
            0 => {
                slot = format!("(select (i32.const {}) {slot} {})", self.pick(&[0, 1, 1000, -1]), self.trap_condition())
            }
            1 => {
                change +=
                    &format!("(if {} (then (table.set {usual} {})))", self.trap_condition(), self.pick(&FIRST_SLOTS))
            }
            _ => {}
        }
        format!("{change} (call_indirect {} {arguments} {slot})", family.signature())
    }

    fn member(&mut self, family: &Family) -> usize {
        family.first + self.rng.usize(..family.members)
    }

    fn slot(&mut self, family: &Family) -> String {
        format!("(i32.const {})", FIRST_SLOTS.len() + self.member(family))
    }
}
