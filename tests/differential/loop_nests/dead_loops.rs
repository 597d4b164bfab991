//! Loops that never run or that compute nothing, and loops that only seem so.

use super::function::{Function, get, number, trace};
use crate::operators::INTEGER_COMPARISONS;
use crate::types::Type::{self, I32};

const MOST_TRIPS: i128 = 20;

/// The counting of a loop, which may wrap or step over its limit. It starts at one of the `starts` values from `low`.
struct Count {
    ty: Type,
    low: i128,
    starts: i128,
    step: i128,
    comparison: &'static str,
    limit: i128,
    /// Whether the test sees the counter after its step.
    steps_first: bool,
}

impl Count {
    fn always_ends(&self) -> bool {
        let tested = |start, trip| start + (trip + i128::from(self.steps_first)) * self.step;
        (self.low..self.low + self.starts).all(|start| (0..MOST_TRIPS).any(|trip| !self.goes_on(tested(start, trip))))
    }

    fn goes_on(&self, counter: i128) -> bool {
        let modulus = 1 << self.ty.bits();
        let bias = if self.comparison.ends_with("_s") { modulus / 2 } else { 0 };
        let order = (counter + bias).rem_euclid(modulus).cmp(&(self.limit + bias).rem_euclid(modulus));
        match &self.comparison[..2] {
            "eq" => order.is_eq(),
            "ne" => order.is_ne(),
            "lt" => order.is_lt(),
            "gt" => order.is_gt(),
            "le" => order.is_le(),
            _ => order.is_ge(),
        }
    }
}

impl Function<'_> {
    pub fn dead_loop(&mut self) -> String {
        let ty = self.integer_type();
        let [first, second] = [(); 2].map(|()| self.private_local(ty));
        let mut code = format!("(local.set {first} {}) (local.set {second} {})\n", self.operand(ty), self.operand(ty));
        let swap = format!("{} {} (local.set {first}) (local.set {second})", get(first), get(second));
        let increment = format!("(local.set {first} ({ty}.add {} {}))", get(first), self.constant(ty));
        let body = match self.rng.u8(..10) {
            0 | 1 => return code + &self.unreached_loop(&(increment + &swap)) + &trace(ty, &get(first)),
            2 | 3 => String::new(),
            4 => increment,
            5 => increment + &swap,
            6 | 7 => {
                // Two phis that feed only each other hold one value if, and only if, they begin with one.
                if self.rng.bool() {
                    code += &format!("(local.set {second} {})", get(first));
                }
                format!("(if {} (then {swap}))", self.noise(1))
            }
            8 => format!("(drop (i32.load {}))", self.risky_address()),
            _ => format!("(drop {})", self.risky_division()),
        };
        code += &self.odd_loop(&body);
        if self.rng.bool() { code + &trace(ty, &get(first)) } else { code }
    }

    /// A short loop round `body`, whose number of trips is easy to get wrong.
    pub fn odd_loop(&mut self, body: &str) -> String {
        self.cost += self.frequency * MOST_TRIPS as u64 / 4;
        let Count { ty, low, starts, step, comparison, limit, steps_first } = self.finite_count();
        let local = self.private_local(ty);
        let start = if starts == 1 { number(ty, low) } else { self.just_above(ty, low) };
        let advanced = format!("({ty}.add {} {})", get(local), number(ty, step));
        let test = |counter: &str| format!("({ty}.{comparison} {counter} {})", number(ty, limit));
        let code = if steps_first {
            format!("(loop {body} (br_if 0 {}))", test(&format!("(local.tee {local} {advanced})")))
        } else if self.rng.bool() {
            format!("(loop {body} {} (local.set {local} {advanced}) (br_if 0))", test(&get(local)))
        } else {
            format!("(loop (if {} (then {body} (local.set {local} {advanced}) (br 1))))", test(&get(local)))
        };
        let last_value = if self.rng.bool() { trace(ty, &get(local)) } else { String::new() };
        format!("(local.set {local} {start}) {code}\n{last_value}")
    }

    fn finite_count(&mut self) -> Count {
        loop {
            let ty = self.integer_type();
            let half = 1 << (ty.bits() - 1);
            let step = self.pick(&[1, 1, 2, 3, 7, 12, half / 4 + 1, half - 1]) * self.pick(&[1, -1]);
            let limit = self.pick(&[0, 0, 100, half]) + self.rng.i128(-2..=2);
            let low = limit - self.rng.i128(0..MOST_TRIPS) * step + self.pick(&[0, 0, -1, 1]);
            let (starts, comparison) = (self.pick(&[1, 4]), self.pick(&INTEGER_COMPARISONS));
            let count = Count { ty, low, starts, step, comparison, limit, steps_first: self.rng.bool() };
            // Most that leave at the first test are passed over, or they would be the majority.
            if count.always_ends() && (count.goes_on(low + step) || self.one_in(6)) {
                return count;
            }
        }
    }

    /// A loop, which need not have an end, behind a condition that takes some optimizing to find false.
    fn unreached_loop(&mut self, body: &str) -> String {
        let (local, value) = (self.private_local(I32), self.operand(I32));
        let (set, held) = (|value: &str| format!("(local.set {local} {value})"), get(local));
        let condition = match self.rng.u8(..5) {
            0 => "(call $identity (i32.const 0))".to_owned(),
            1 => "(i32.store $main (i32.const 40) (i32.const 0)) (i32.load $main (i32.const 40))".to_owned(),
            2 => {
                let below = format!("(i32.lt_u {held} (i32.const 5))");
                format!(
                    "{} (if (result i32) (i32.gt_u {held} (i32.const 9)) (then {below}) (else (i32.const 0)))",
                    set(&value)
                )
            }
            3 => format!("(i32.and (if (result i32) {value} (then (i32.const 2)) (else (i32.const 4))) (i32.const 1))"),
            _ => set("(i32.const 0)") + &self.odd_loop(&set(&format!("(i32.and {held} {value})"))) + &held,
        };
        let body = body.to_owned() + &self.small_statement();
        let unreached = match self.rng.u8(..3) {
            0 => format!("(loop {body} (br 0))"),
            1 => format!("(loop (loop {body} (br_if 0 {})) (br_if 0 {}))", self.noise(1), self.noise(2)),
            _ => self.odd_loop(&body),
        };
        format!("{condition} (if (then {unreached}))\n")
    }
}
