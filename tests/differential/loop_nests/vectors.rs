//! Vector expressions. A vector may be read in any shape, so its NaNs are made canonical as soon as it leaves a run of
//! float operators.

use super::function::Function;
use crate::operators::Operator;
use crate::shape::{I8X16, Shape};
use crate::support::value::Value;
use crate::types::Type::{self, I32, V128};
use crate::types::constant;
use crate::vector_operators::VECTOR_OPERATORS;

impl Function<'_> {
    pub fn vector(&mut self, depth: u32) -> String {
        match self.rng.u8(..16) {
            0..3 => self.shuffle(depth),
            3 => self.swizzle(depth),
            4 | 5 => {
                let (shape, name) = (self.pick(&Shape::INTEGERS), self.pick(&["shl", "shr_s", "shr_u"]));
                let count = if self.one_in(3) { self.expression(I32, depth) } else { self.lane_shift(shape) };
                format!("({shape}.{name} {} {count})", self.expression(V128, depth))
            }
            6..10 if self.plan.has_relaxed_vectors => canonical(self.loose_operation(Operator::is_relaxed, depth)),
            _ => self.vector_operation(V128, depth),
        }
    }

    pub fn lane_shift(&mut self, shape: Shape) -> String {
        let bits = shape.lane_bits();
        let any = self.rng.usize(..2 * bits);
        format!("(i32.const {})", self.pick(&[0, 1, bits / 2, bits - 1, bits, any, any, any]))
    }

    /// An operator that makes a vector, or takes a number out of one.
    pub fn vector_operation(&mut self, result: Type, depth: u32) -> String {
        // The operators that name a lane are in the table many times over.
        let may_name_lane = self.one_in(3) || ![I32, V128].contains(&result);
        let is_wanted =
            |operator: &Operator| operator.result == result && (may_name_lane || !operator.name.contains(' '));
        canonical(self.loose_operation(is_wanted, depth))
    }

    /// Returns the code, and the shape in which its result may hold any NaN.
    fn loose_operation(&mut self, is_wanted: impl Fn(&Operator) -> bool, depth: u32) -> (String, Option<Shape>) {
        let is_allowed = |operator: &&Operator| self.plan.has_relaxed_vectors || !operator.is_relaxed();
        let operators: Vec<_> =
            VECTOR_OPERATORS.iter().filter(is_allowed).filter(|operator| is_wanted(operator)).collect();
        let operator = self.pick(&operators);
        let operand = |&ty: &Type| match ty {
            V128 => self.lanes(operator.operand_shape(), depth),
            _ => self.expression(ty, depth),
        };
        let operands: Vec<String> = operator.operands.iter().map(operand).collect();
        (operator.apply(&operands), operator.float_result_shape())
    }

    /// A vector that may be read only in `shape`.
    fn lanes(&mut self, shape: Shape, depth: u32) -> String {
        match self.rng.u8(..8) {
            0 => constant(shape.random(self.rng)),
            1 => self.edge(V128),
            2..6 if shape.is_float() && depth > 0 => {
                self.loose_operation(|operator| operator.float_result_shape() == Some(shape), depth - 1).0
            }
            _ => self.expression(V128, depth),
        }
    }

    fn shuffle(&mut self, depth: u32) -> String {
        let mut first = self.expression(V128, depth);
        let mut second = self.expression(V128, depth);
        match self.rng.u8(..8) {
            0..3 => {
                (first, second) = (format!("(local.tee $scratch_v128 {first})"), "(local.get $scratch_v128)".into())
            }
            3 => first = constant(Value::V128(0)),
            4 => second = constant(Value::V128(0)),
            _ => {}
        }
        let indices: String = self.shuffle_indices().iter().map(|index| format!("{index} ")).collect();
        format!("(i8x16.shuffle {indices}{first} {second})")
    }

    /// Mostly a pattern that a machine has an instruction for, at times with one byte out of place.
    fn shuffle_indices(&mut self) -> Vec<usize> {
        let lanes = self.pick(&Shape::INTEGERS).lanes;
        let (kind, half, k, side) = (self.rng.u8(..12), lanes / 2, self.rng.usize(..lanes), self.rng.usize(..2));
        let source_of = |lane: usize| match kind {
            0 => k,
            1 => lane + k,
            2 => (lane + k) % lanes,
            3 => lane ^ k,
            4 => side * half + lane / 2 + lane % 2 * lanes,
            5 => 2 * lane + side,
            6 => lane + self.rng.usize(..2) * lanes,
            7 if lane != k => lane,
            8 => {
                if lane / half == side {
                    side * half + self.rng.usize(..half)
                } else {
                    lane
                }
            }
            9 => lane / half * lanes + self.rng.usize(..lanes),
            10 => self.rng.usize(..lanes),
            _ => self.rng.usize(..2 * lanes),
        };
        let sources: Vec<usize> = (0..lanes).map(source_of).collect();
        let (bytes, swap) = (16 / lanes, self.pick(&[0, 0, 16]));
        let mut indices: Vec<usize> =
            (0..16).map(|byte| (sources[byte / bytes] * bytes + byte % bytes) ^ swap).collect();
        if self.one_in(6) {
            indices[self.rng.usize(..16)] = self.rng.usize(..32);
        }
        indices
    }

    /// Random indices would nearly all be out of range.
    fn swizzle(&mut self, depth: u32) -> String {
        let indices = if self.rng.bool() {
            constant(
                I8X16.pack(&Vec::from_iter(self.shuffle_indices().into_iter().map(|index| I32.number(index as i128)))),
            )
        } else {
            let mask = I8X16.pack(&[self.pick(&[0x0f, 0x1f, 0x8f, 0x7f]).into()]);
            format!("(v128.and {} {})", self.expression(V128, depth), constant(mask))
        };
        format!("(i8x16.swizzle {} {indices})", self.expression(V128, depth))
    }
}

fn canonical((code, loose_shape): (String, Option<Shape>)) -> String {
    loose_shape.map(|shape| shape.canonical(&code)).unwrap_or(code)
}
