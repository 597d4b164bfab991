//! Short branches that meet again at once, which may become selects, or merge with the branches around them.

use super::function::{Function, get, number, trace};
use super::plan::MAIN;
use crate::types::Type::{self, I32};

impl Function<'_> {
    /// One of two values, the first if `condition` holds. Either may be evaluated though it is not chosen.
    pub fn choice(&mut self, ty: Type, condition: String, arms: [String; 2]) -> String {
        let (condition, [then, otherwise]) = self.either_polarity(condition, arms);
        match self.rng.u8(..6) {
            0 | 1 => format!("(select {then} {otherwise} {condition})"),
            2 => format!("(block (result {ty}) (drop (br_if 0 {then} {condition})) {otherwise})"),
            3 => {
                let local = self.private_local(ty);
                let triangle =
                    format!("(local.set {local} {otherwise}) (if {condition} (then (local.set {local} {then})))");
                format!("(block (result {ty}) {triangle} {})", get(local))
            }
            _ => self.lazy_choice(ty, condition, [then, otherwise]),
        }
    }

    /// The same, but only the chosen one is evaluated.
    pub fn lazy_choice(&mut self, ty: Type, condition: String, arms: [String; 2]) -> String {
        let (condition, [then, otherwise]) = self.either_polarity(condition, arms);
        if self.one_in(3) {
            format!("(block (result {ty}) (block (br_if 0 {condition}) (br 1 {otherwise})) {then})")
        } else {
            format!("(if (result {ty}) {condition} (then {then}) (else {otherwise}))")
        }
    }

    fn either_polarity(&mut self, condition: String, [then, otherwise]: [String; 2]) -> (String, [String; 2]) {
        if self.one_in(3) {
            (format!("(i32.eqz {condition})"), [otherwise, then])
        } else {
            (condition, [then, otherwise])
        }
    }

    pub fn diamond(&mut self) -> String {
        match self.rng.u8(..11) {
            8 => self.merge_step(),
            9 => self.combined_conditions(),
            10 => self.lopsided_select(),
            0 | 1 => self.guarded_load(),
            2 => self.guarded_division(),
            3 | 4 => self.nested_ends(),
            _ => self.diamond_of_assignments(),
        }
    }

    /// Two loads, then one more from whichever address they choose, at times after a store.
    fn merge_step(&mut self) -> String {
        let mut code = String::new();
        let [p, q] = [(); 2].map(|()| {
            let address = self.noise(0xfc);
            self.hold(I32, &address, &mut code)
        });
        let is_first = self.hold(I32, &format!("(i32.le_u (i32.load $main {p}) (i32.load $main {q}))"), &mut code);
        if self.one_in(4) {
            code += &format!("(i32.store $main {p} {})", self.constant(I32));
        }
        code + &trace(I32, &format!("(i32.load $main (select {p} {q} {is_first}))"))
    }

    /// A branch on two conditions at once, which nearly always goes one way.
    fn combined_conditions(&mut self) -> String {
        let (operator, limit) = self.pick(&[("or", "eq"), ("and", "ne"), ("and", "eq")]);
        let [first, second] = [(); 2].map(|()| format!("(i32.{limit} {} (i32.const 5))", self.noise(0x7f)));
        let arms = [1, 2].map(|value| trace(I32, &number(I32, value)));
        let (condition, [then, otherwise]) = self.either_polarity(format!("(i32.{operator} {first} {second})"), arms);
        format!("(if {condition} (then {then}) (else {otherwise}))")
    }

    /// A select that rarely takes its costly arm.
    fn lopsided_select(&mut self) -> String {
        let costly = format!("(i32.trunc_sat_f32_u (f32.sqrt (f32.convert_i32_u {})))", self.noise(0xffff));
        let (rare, usual) = (format!("(i32.eqz {})", self.noise(0xff)), self.operand(I32));
        let (condition, [first, second]) = self.either_polarity(rare, [costly, usual]);
        trace(I32, &format!("(select {first} {second} {condition})"))
    }

    /// Arms that are empty, or make a few phis, and now and then have an effect.
    fn diamond_of_assignments(&mut self) -> String {
        let types: Vec<Type> = (0..self.rng.u8(..4)).map(|_| self.any_type()).collect();
        let phis: Vec<(Type, usize)> = types.into_iter().map(|ty| (ty, self.variable(ty))).collect();
        let [then, otherwise] = [(); 2].map(|()| {
            let mut arm = String::new();
            for &(ty, local) in &phis {
                let depth = self.rng.u32(..2);
                if !self.one_in(3) {
                    arm += &format!("(local.set {local} {})", self.expression(ty, depth));
                }
            }
            arm + &match self.rng.u8(..12) {
                0 => self.store(),
                1 => format!("(drop (i32.load {}))", self.risky_address()),
                2 => format!("(drop {})", self.risky_division()),
                _ => String::new(),
            }
        });
        let uses: String = phis.iter().map(|&(ty, local)| trace(ty, &get(local))).collect();
        format!("(if {} (then {then}) (else {otherwise}))\n{uses}", self.steering_condition())
    }

    /// A load that would trap whenever its arm is not taken, at times just past one that does not.
    fn guarded_load(&mut self) -> String {
        let (ty, condition, mut code) = (self.any_type(), self.steering_condition(), String::new());
        let is_safe = self.hold(I32, &condition, &mut code);
        let spare = self.pick(&[0, 1, ty.bits() / 8 - 1]);
        let address = format!("(select {} (i32.sub {} (i32.const {spare})) {is_safe})", self.noise(255), MAIN.end());
        let address = self.hold(I32, &address, &mut code);
        if spare > 0 && self.rng.bool() {
            code += &trace(I32, &format!("(i32.load8_u $main {address})"));
        }
        let guard = if self.rng.bool() { is_safe } else { format!("(i32.lt_u {address} (i32.const 256))") };
        let otherwise = if self.one_in(3) { self.load(ty, 0) } else { self.expression(ty, 0) };
        let value = self.lazy_choice(ty, guard, [format!("({ty}.load $main {address})"), otherwise]);
        code + &self.observe(ty, &value)
    }

    fn guarded_division(&mut self) -> String {
        let (ty, mut code) = (self.integer_type(), String::new());
        let divisor = self.held_operand(ty, &mut code);
        let (name, guard) =
            self.pick(&[("div_u", "ne"), ("rem_u", "gt_u"), ("rem_s", "ne"), ("div_s", "gt_s"), ("div_u", "lt_s")]);
        let arms = [format!("({ty}.{name} {} {divisor})", self.operand(ty)), self.expression(ty, 0)];
        let value = self.lazy_choice(ty, format!("({ty}.{guard} {divisor} {})", number(ty, 0)), arms);
        code + &self.observe(ty, &value)
    }

    /// A division that traps late.
    pub fn risky_division(&mut self) -> String {
        format!("(i32.div_u {} (i32.eqz {}))", self.expression(I32, 0), self.trap_condition())
    }

    /// Blocks and `if`s that end together, so that merges feed merges. An inner phi sometimes has a user of its own.
    fn nested_ends(&mut self) -> String {
        let phis = [self.integer_type(), self.any_type()].map(|ty| (ty, self.variable(ty)));
        let assign = |this: &mut Self| {
            let (ty, local) = this.pick(&phis);
            format!("(local.set {local} {})", this.expression(ty, 0))
        };
        let mut code = assign(self);
        for outer_levels in (0..self.rng.u8(2..6)).rev() {
            let (first, condition) = (assign(self), self.steering_condition());
            code = match self.rng.u8(..4) {
                0 => format!("(if {condition} (then {first}) (else\n{code}))"),
                1 => format!("(if {condition} (then {first}\n{code}))"),
                _ => format!("(block {first} (br_if {} {condition})\n{code})", self.rng.u8(..=outer_levels)),
            };
            if self.one_in(6) {
                let (ty, local) = phis[0];
                code += &format!("(local.set {} ({ty}.add {} {}))", self.variable(ty), get(local), number(ty, 1));
            }
        }
        code + &phis.map(|(ty, local)| trace(ty, &get(local))).concat()
    }
}
