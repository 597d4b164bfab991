//! Expressions and conditions. `depth` bounds how far operands nest.

use super::function::{Function, get, number};
use super::{GLOBALS_PER_TYPE, ROUNDS};
use crate::operators::{INTEGER_COMPARISONS, OPERATORS, Operator};
use crate::types::Type::{self, I32, I64, V128};

/// One in this many divisions and conversions is left free to trap. More would end most calls early.
const UNGUARDED_ONE_IN: u32 = 150;

impl Function<'_> {
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        match self.rng.u8(..20) {
            0..2 => self.leaf(ty),
            2..4 => self.load(ty, depth),
            4 => format!("(select {} {})", self.expressions(&[ty, ty], depth), self.condition(depth)),
            5 => {
                let (condition, then, otherwise) =
                    (self.condition(depth), self.expression(ty, depth), self.expression(ty, depth));
                format!("(if (result {ty}) {condition} (then {then}) (else {otherwise}))")
            }
            6 => format!("(local.tee {} {})", self.variable(ty), self.expression(ty, depth)),
            7..9 if ty.is_integer() => self.narrowed(ty, depth).0,
            9 if depth > 0 && self.one_in(3) => self.idiom(ty),
            _ if ty == V128 => self.vector(depth),
            13 if self.plan.has_vectors => self.vector_operation(ty, depth),
            9..13 => {
                let names: &[_] = if ty.is_float() { &["add", "sub", "mul"] } else { &["add", "sub", "mul", "xor"] };
                format!("({ty}.{} {})", self.pick(names), self.expressions(&[ty, ty], depth))
            }
            _ => self.operation(|operator| operator.result == ty, depth),
        }
    }

    pub fn expressions(&mut self, types: &[Type], depth: u32) -> String {
        types.iter().map(|ty| self.expression(*ty, depth)).collect::<Vec<_>>().join(" ")
    }

    fn leaf(&mut self, ty: Type) -> String {
        let counters: Vec<_> = self.counters.iter().filter(|counter| counter.ty == ty).copied().collect();
        match self.rng.u8(..20) {
            0..4 => self.constant(ty),
            4 => format!("(global.get ${ty}_{})", self.rng.usize(..GLOBALS_PER_TYPE)),
            5 if self.rng.bool() => format!("(global.get ${ty}_fixed)"),
            6..10 if !counters.is_empty() => get(self.pick(&counters).local),
            _ => get(self.variable(ty)),
        }
    }

    fn operation(&mut self, wanted: impl Fn(&Operator) -> bool, depth: u32) -> String {
        let operator = self.pick(&OPERATORS.iter().filter(|operator| wanted(operator)).collect::<Vec<_>>());
        let mut operands: Vec<String> = operator.operands.iter().map(|ty| self.expression(*ty, depth)).collect();
        let ty = operator.operands[0];
        let last = operands.last_mut().unwrap();
        if operator.is_integer_division() && !self.one_in(UNGUARDED_ONE_IN) {
            *last = self.safe_divisor(ty, last);
        } else if operator.is_trapping_conversion() && !self.one_in(UNGUARDED_ONE_IN) {
            *last = format!("({ty}.min ({ty}.const 2e9) ({ty}.convert_i32_u {}))", self.expression(I32, depth));
        } else if operator.name.contains("copysign") || operator.name.contains("reinterpret") {
            *last = ty.canonical(last);
        } else if operator.operands.len() == 2 && self.one_in(3) {
            *operands.last_mut().unwrap() = self.constant(ty);
        }
        operator.apply(&operands)
    }

    /// Neither 0 nor -1.
    fn safe_divisor(&mut self, ty: Type, value: &str) -> String {
        if self.rng.bool() {
            return format!("({ty}.or ({ty}.and {value} {}) {})", number(ty, -2), number(ty, 2));
        }
        let power = 1 << self.rng.u32(2..ty.bits() - 1);
        let magnitude = [power, self.rng.i128(2..20), self.rng.i128(2..power)][self.rng.usize(..3)];
        number(ty, magnitude * self.pick(&[1, 1, -1]))
    }

    /// An integer whose range or bits an analysis can bound, and the two ends of that range.
    fn narrowed(&mut self, ty: Type, depth: u32) -> (String, [i128; 2]) {
        let value = self.expression(ty, depth);
        let with = |name: &str, operand: i128| format!("({ty}.{name} {value} {})", number(ty, operand));
        let width = ty.bits();
        let kept_bits = if self.rng.bool() { self.rng.u32(1..4) } else { self.rng.u32(1..width) };
        let (size, shift) = (1 << kept_bits, i128::from(width - kept_bits));
        let (code, [low, high]) = match self.rng.u8(..9) {
            0 => (with("and", size - 1), [0, size - 1]),
            1 => (with("or", -size), [-size, -1]),
            2 => (with("shr_u", shift), [0, size - 1]),
            3 => (with("shr_s", shift), [-size / 2, size / 2 - 1]),
            4 => (with("shl", shift), [0, (size - 1) << shift]),
            5 => (with("rem_u", size + 1), [0, size]),
            6 => (with("rem_s", size + 1), [-size, size]),
            7 => (format!("({ty}.extend8_s {value})"), [-128, 127]),
            _ => (format!("({ty}.{} {value})", self.pick(&["clz", "ctz", "popcnt"])), [0, width.into()]),
        };
        // Some of these carry the range across zero, or across the end of the signed numbers.
        let operand = self.pick(&[1, 3, -1, -2, (1 << (width - 1)) - 2]);
        let (name, range) = match self.rng.u8(..8) {
            0 | 1 => ("add", [low + operand, high + operand]),
            2 => ("sub", [low - operand, high - operand]),
            3 => ("mul", [low.wrapping_mul(operand), high.wrapping_mul(operand)]),
            4 => ("xor", [low ^ operand, high ^ operand]),
            _ => return (code, [low, high]),
        };
        (format!("({ty}.{name} {code} {})", number(ty, operand)), range)
    }

    pub fn condition(&mut self, depth: u32) -> String {
        match self.rng.u8(..8) {
            0..3 => self.comparison_with_own_bound(depth),
            3 => format!("(i32.and {} (i32.const {}))", self.expression(I32, depth), 1u32 << self.rng.u32(..32)),
            4 => format!("(i32.eqz {})", self.condition(depth)),
            _ => self.operation(|operator| operator.result == I32 && operator.operands.len() == 2, depth),
        }
    }

    /// A comparison that is only just decided by its operand's range, or only just not.
    fn comparison_with_own_bound(&mut self, depth: u32) -> String {
        let mut ty = self.integer_type();
        let (mut value, range) = self.narrowed(ty, depth);
        if self.one_in(4) {
            let conversion;
            (ty, conversion) =
                if ty == I64 { (I32, "wrap_i64") } else { (I64, self.pick(&["extend_i32_s", "extend_i32_u"])) };
            value = format!("({ty}.{conversion} {value})");
        }
        let bound = self.pick(&range) + self.rng.i128(-1..=1);
        format!("({ty}.{} {value} {})", self.pick(&INTEGER_COMPARISONS), number(ty, bound))
    }

    /// A condition that is false until the code around it has been compiled, and so makes a side exit.
    pub fn late_condition(&mut self) -> String {
        let round = self.rng.i32(2..ROUNDS);
        let in_late_round = format!("(i32.{} (global.get $round) (i32.const {round}))", self.pick(&["eq", "ge_u"]));
        if self.counters.is_empty() {
            return in_late_round;
        }
        let counter = self.pick(&self.counters.clone());
        let ty = counter.ty;
        let in_late_iteration = format!("({ty}.eq {} {})", get(counter.local), number(ty, counter.late_value));
        match self.rng.u8(..4) {
            0 => in_late_iteration,
            1 => format!("(i32.eq (i32.and {} (i32.const 1023)) (i32.const 613))", self.expression(I32, 1)),
            _ => format!("(i32.and {in_late_round} {in_late_iteration})"),
        }
    }

    /// True in one late round only, so that the calls after a trap still do their work.
    pub fn trap_condition(&mut self) -> String {
        let round = self.rng.i32(ROUNDS / 2..ROUNDS);
        format!("(i32.and (i32.eq (global.get $round) (i32.const {round})) {})", self.late_condition())
    }
}
