//! Calls, direct and through the table. A slot keeps to one family, except that a late round may spoil it.

use super::Family;
use super::function::{Function, number};
use super::inputs::convert;

/// The table begins with a null and a function that fits no call. The generated functions follow in order.
pub const FIRST_SLOTS: [&str; 2] = ["(ref.null func)", "(ref.func $misfit)"];

/// At most how many statements the calls from one place may run in all, in a loop nest and in a helper.
const CALL_COST_LIMIT: u64 = 100_000;
const HELPER_CALL_COST_LIMIT: u64 = 60;

impl<'a> Function<'a> {
    /// Calls an earlier function, at times with values waiting on the operand stack.
    pub fn call(&mut self) -> String {
        let Some(family) = self.callee(self.frequency, |_| true) else { return self.store() };
        let call = |this: &mut Self| {
            let waiting = if this.rng.bool() { this.random_types(3) } else { Vec::new() };
            let (operands, arguments) = (this.expressions(&waiting, 1), this.expressions(&family.parameters, 1));
            let call = this.call_member("call", family, &arguments);
            format!("{operands} {call}\n{}{}", this.consume(&family.results), this.consume(&waiting))
        };
        if family.throws { self.throwing(call) } else { call(self) }
    }

    /// Leaves the function from anywhere in it.
    pub fn leave(&mut self) -> String {
        self.tail_call().unwrap_or_else(|| format!("(return {})", self.return_values()))
    }

    /// The last instructions of the function.
    pub fn ending(&mut self) -> String {
        self.tail_call().unwrap_or_else(|| self.return_values())
    }

    fn tail_call(&mut self) -> Option<String> {
        let (results, is_wanted) = (&self.family.results, self.plan.has_tail_calls && !self.one_in(3));
        let family = self.callee(1, |family| is_wanted && family.results == *results)?;
        self.throws |= family.throws;
        let depth = self.rng.u32(..2);
        let arguments = self.expressions(&family.parameters, depth);
        Some(self.call_member("return_call", family, &arguments))
    }

    /// Chooses an earlier family that is cheap enough to call this many times, and counts that cost.
    fn callee(&mut self, times: u64, is_wanted: impl Fn(&Family) -> bool) -> Option<&'a Family> {
        let limit = if self.family.is_helper() { HELPER_CALL_COST_LIMIT } else { CALL_COST_LIMIT };
        let choices: Vec<_> =
            self.callees.iter().filter(|family| family.cost * times <= limit && is_wanted(family)).collect();
        // Leaning to the later ones makes chains of calls longer.
        let family = choices[self.rng.choice(0..choices.len())?.max(self.rng.usize(..choices.len()))];
        self.cost += family.cost * times;
        Some(family)
    }

    /// `instruction` is `call` or `return_call`, which this may make indirect.
    pub fn call_member(&mut self, instruction: &str, family: &Family, arguments: &str) -> String {
        if !self.one_in(3) {
            return format!("({instruction} $f{} {arguments})", self.member(family));
        }
        let ty = self.plan.table_index;
        let [usual, other] = [(); 2].map(|()| self.slot(family));
        let mut change = String::new();
        let mut slot = match self.rng.u8(..6) {
            0 => usual.clone(),
            1 => {
                let choice = format!("(i32.rem_u {} (i32.const {}))", self.noise(255), family.members);
                format!("({ty}.add {} ({ty}.const {}))", convert(ty, &choice), FIRST_SLOTS.len() + family.first)
            }
            2 => {
                let pair = format!("(select {usual} {other} {})", self.noise(1));
                format!("(select {} {pair} {})", self.slot(family), self.rare_condition())
            }
            3 => format!("(select {other} {usual} {})", self.rare_condition()),
            _ => {
                let write = if self.one_in(4) {
                    format!("(table.copy {usual} {other} ({ty}.const 1))")
                } else {
                    format!("(table.set {usual} (ref.func $f{}))", self.member(family))
                };
                change = format!("(if {} (then {write}))", self.rare_condition());
                usual.clone()
            }
        };
        match self.rng.u8(..12) {
            0 => {
                // The last is the slot of a fitting function, but for a high bit.
                let wrong =
                    self.pick(&[0, 1, 1000, -1, 1 << (ty.bits() / 2) | (FIRST_SLOTS.len() + family.first) as i128]);
                slot = format!("(select {} {slot} {})", number(ty, wrong), self.trap_condition());
            }
            1 => {
                change +=
                    &format!("(if {} (then (table.set {usual} {})))", self.trap_condition(), self.pick(&FIRST_SLOTS))
            }
            _ => {}
        }
        format!("{change} ({instruction}_indirect {} {arguments} {slot})", family.signature())
    }

    fn member(&mut self, family: &Family) -> usize {
        family.first + self.rng.usize(..family.members)
    }

    fn slot(&mut self, family: &Family) -> String {
        format!("({}.const {})", self.plan.table_index, FIRST_SLOTS.len() + self.member(family))
    }
}
