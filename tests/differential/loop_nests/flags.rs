//! Branches whose outcome an earlier branch settles, or nearly settles.

use super::function::{Function, get, number, trace};
use crate::operators::comparisons;
use crate::types::Type::{self, I32, I64};

/// A local that mostly holds one of four constants, from `low` up.
#[derive(Clone, Copy)]
struct Flag {
    local: usize,
    ty: Type,
    low: i128,
}

impl Function<'_> {
    /// A flag that each path sets to a constant, and tests of it further on.
    pub fn flag_chain(&mut self) -> String {
        let ty = self.integer_type();
        let low = self.pick(&[0, 0, 0, 0, -1, -2, (1 << (ty.bits() - 1)) - 2, (1 << 32) - 1]);
        let flag = Flag { local: self.private_local(ty), ty, low };
        let mut code = self.set_flag(flag);
        let mut uses = String::new();
        for _ in 0..self.rng.u8(1..3) {
            for _ in 0..self.rng.u8(1..3) {
                let otherwise = if self.one_in(3) { self.set_flag(flag) } else { String::new() };
                let then = self.mark() + &self.set_flag(flag);
                code += &format!("(if {} (then {then}) (else {otherwise}))\n", self.steering_condition());
            }
            // Threading has to copy what lies between the merge and the test, and to merge the copies for later users.
            match self.rng.u8(..6) {
                0 => code += &self.small_statement(),
                1 | 2 => {
                    let value = format!("({ty}.add {} {})", get(flag.local), self.expression(ty, 1));
                    uses += &trace(ty, &self.hold(ty, &value, &mut code));
                }
                3 => {
                    let name = self.pick(&["add", "sub", "xor", "and", "mul", "shl", "shr_s"]);
                    let value = format!("({ty}.{name} {} {})", get(flag.local), number(ty, self.rng.i8(-1..4)));
                    code += &format!("(local.set {} {value})\n", flag.local);
                }
                _ => {}
            }
            code += &self.test_flag(flag);
        }
        code + &uses + &if self.rng.bool() { trace(ty, &get(flag.local)) } else { String::new() }
    }

    fn flag_value(&mut self, flag: Flag) -> String {
        number(flag.ty, flag.low + self.rng.i128(0..4))
    }

    fn set_flag(&mut self, flag: Flag) -> String {
        let value = match self.rng.u8(..10) {
            0 => self.just_above(flag.ty, flag.low),
            1 => format!("(select {} {} {})", self.flag_value(flag), self.flag_value(flag), self.steering_condition()),
            _ => self.flag_value(flag),
        };
        format!("(local.set {} {value})", flag.local)
    }

    fn test_flag(&mut self, flag: Flag) -> String {
        let (ty, value) = (flag.ty, get(flag.local));
        let low_half = if ty == I64 { format!("(i32.wrap_i64 {value})") } else { value.clone() };
        if self.one_in(3) {
            let targets: String = (0..self.rng.u8(2..6)).map(|_| format!("{} ", self.rng.u8(..3))).collect();
            let table = format!("(br_table {targets}(i32.sub {low_half} {}))", number(I32, flag.low));
            let (first, second) = (self.mark() + &self.set_flag(flag), self.mark());
            return format!("(block (block (block {table}) {first} (br {})) {second})\n", self.rng.u8(..2));
        }
        let condition = match self.rng.u8(..4) {
            0 => low_half,
            1 => format!("({ty}.eqz {value})"),
            _ => format!("({ty}.{} {value} {})", self.pick(comparisons(ty)), self.flag_value(flag)),
        };
        let inside = if self.rng.bool() { self.set_flag(flag) } else { String::new() };
        self.branch_on(&condition, &inside)
    }

    /// Comparisons of one value with bounds that are close together, or with one other value, one inside another.
    pub fn related_tests(&mut self) -> String {
        let (ty, mut code) = (self.pick(&[I32, I32, I32, I64, I64, Type::F32, Type::F64]), String::new());
        let bound = self.pick(&[0, 0, 5, -1, 1 << (ty.bits() - 1)]);
        let value = format!("(select {} {} {})", self.just_above(ty, bound - 2), self.operand(ty), self.noise(16));
        let value = self.hold(ty, &value, &mut code);
        let other = self.one_in(3).then(|| self.held_operand(ty, &mut code));
        let (mut name, mut tests) = (self.pick(comparisons(ty)), String::new());
        for _ in 0..self.rng.u8(2..5) {
            let other = other.clone().unwrap_or_else(|| number(ty, bound + self.pick(&[0, 0, 0, -1, 1, 4])));
            let mut operands = [value.clone(), other];
            if self.one_in(8) {
                operands[0] = format!("({ty}.add {value} {})", number(ty, self.pick(&[-1, 1])));
            }
            operands.rotate_left(self.one_in(4).into());
            if !self.one_in(3) {
                name = self.pick(comparisons(ty));
            }
            let condition = format!("({ty}.{name} {})", operands.join(" "));
            tests = if self.one_in(4) {
                self.branch_on(&condition, "") + &tests
            } else {
                self.branch_on(&condition, &tests)
            };
        }
        code + &tests
    }

    /// Records which way `condition` goes, and runs `inside` on one of the two.
    fn branch_on(&mut self, condition: &str, inside: &str) -> String {
        let mark = self.mark();
        match self.rng.u8(..5) {
            0 if inside.is_empty() => {
                trace(I32, &format!("(select {} {} {condition})", self.expression(I32, 0), self.constant(I32)))
            }
            0 | 1 => format!("(block (br_if 0 {condition}) {mark}{inside})\n"),
            2 => format!("(if {condition} (then {mark}) (else {inside}))\n"),
            _ => format!("(if {condition} (then {inside}{mark}))\n"),
        }
    }
}
