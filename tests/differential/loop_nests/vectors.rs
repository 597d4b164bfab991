//! Vector expressions. A vector may be read in any shape, so its NaNs are made canonical as soon as it leaves a run of
//! float operators.

use super::function::Function;
use crate::operators::Operator;
use crate::shape::{I8X16, Shape};
use crate::types::Type::{self, I32, V128};
use crate::types::constant;
use crate::vector_operators::VECTOR_OPERATORS;

impl Function<'_> {
    pub fn vector(&mut self, depth: u32) -> String {
        match self.rng.u8(..16) {
            0 | 1 => {
                let [first, second] = [(); 2].map(|()| self.expression(V128, depth));
                self.shuffle(&first, &second)
            }
            2 => self.variable_swizzle(depth),
            3 if depth > 0 => self.byte_moves(),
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

    /// Random indices would nearly all be out of range.
    fn variable_swizzle(&mut self, depth: u32) -> String {
        let mask = constant(I8X16.pack(&[self.pick(&[0x0f, 0x1f, 0x8f, 0x7f]).into()]));
        format!("(i8x16.swizzle {} (v128.and {} {mask}))", self.expression(V128, depth), self.expression(V128, depth))
    }
}

fn canonical((code, loose_shape): (String, Option<Shape>)) -> String {
    loose_shape.map(|shape| shape.canonical(&code)).unwrap_or(code)
}
