//! 128-bit arithmetic, on pairs of `i64` with the low half first.

use super::function::{Function, number};
use crate::types::Type::I64;

impl Function<'_> {
    /// Either half of the result may go unused.
    pub fn wide_arithmetic(&mut self) -> String {
        let halves = [(); 2].map(|()| if self.one_in(5) { "(drop)".to_owned() } else { self.observe_operands(&[I64]) });
        format!("{}\n{}", self.wide_operation(2), halves.concat())
    }

    fn wide_operation(&mut self, depth: u32) -> String {
        if self.one_in(3) {
            return format!("(i64.mul_wide_{} {} {})", self.pick(&["s", "u"]), self.half(), self.half());
        }
        format!("(i64.{}128 {} {})", self.pick(&["add", "sub"]), self.pair(depth), self.pair(depth))
    }

    fn pair(&mut self, depth: u32) -> String {
        match self.rng.u8(..3) {
            0 if depth > 0 => self.wide_operation(depth - 1),
            // A carry is mostly taken from the sum of two numbers that are only 64 bits wide.
            1 => self.half() + &number(I64, 0),
            _ => self.half() + &self.half(),
        }
    }

    fn half(&mut self) -> String {
        if self.rng.bool() { self.operand(I64) } else { self.expression(I64, 0) }
    }
}
