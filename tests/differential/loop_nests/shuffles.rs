//! Vector operators that only move or clear bytes, which an optimizer may put together and match to one instruction.

use super::function::Function;
use crate::shape::{I8X16, I16X8, I32X4, I64X2, Shape};
use crate::support::value::Value;
use crate::types::Type::{self, V128};
use crate::types::constant;

impl Function<'_> {
    /// A tree of them over one or two vectors.
    pub fn byte_moves(&mut self) -> String {
        let mut code = String::new();
        let sources: Vec<String> = (0..self.rng.u8(1..=2)).map(|_| self.held_operand(V128, &mut code)).collect();
        let depth = self.rng.u32(1..=3);
        format!("(block (result v128) {code} {})", self.moved(&sources, depth))
    }

    fn moved(&mut self, sources: &[String], depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return match self.rng.u8(..8) {
                0 => constant(Value::V128(0)),
                1 | 2 => self.load(V128, 0),
                _ => self.pick(sources),
            };
        };
        let other_depth = self.rng.u32(..=depth);
        let (x, y) = (self.moved(sources, depth), self.moved(sources, other_depth));
        let shape = self.pick(&Shape::INTEGERS);
        let whole_bytes = 8 * self.rng.usize(..shape.lane_bits() / 8);
        match self.rng.u8(..14) {
            0 | 1 => format!("(i8x16.swizzle {x} {})", self.swizzle_indices()),
            2 => format!("(v128.{} {x} {})", self.pick(&["and", "and", "andnot"]), self.lane_mask(shape)),
            3 => format!("(v128.bitselect {x} {y} {})", self.lane_mask(shape)),
            4 => format!("({shape}.{} {x} (i32.const {whole_bytes}))", self.pick(&["shl", "shr_u", "shr_u", "shr_s"])),
            5 => {
                let rest = shape.lane_bits() - whole_bytes;
                let halves =
                    format!("({shape}.shl {x} (i32.const {whole_bytes})) ({shape}.shr_u {y} (i32.const {rest}))");
                format!("(v128.{} {halves})", self.pick(&["or", "or", "xor"]))
            }
            6 => format!("(v128.or {x} {y})"),
            7 | 8 => {
                let (narrow, wide) = self.pick(&[(I8X16, I16X8), (I16X8, I32X4), (I32X4, I64X2)]);
                format!("({wide}.extend_{}_{narrow}_{} {x})", self.pick(&["low", "high"]), self.pick(&["u", "u", "s"]))
            }
            9 | 10 => {
                let from = self.pick(&Shape::ALL).scalar;
                let (lane, to) = (self.extraction(from, &x), self.shape_of(from));
                if self.one_in(3) {
                    format!("({to}.splat {lane})")
                } else {
                    format!("({to}.replace_lane {} {y} {lane})", self.rng.usize(..to.lanes))
                }
            }
            _ => self.shuffle(&x, &y),
        }
    }

    fn shape_of(&mut self, scalar: Type) -> Shape {
        self.pick(&Vec::from_iter(Shape::ALL.into_iter().filter(|shape| shape.scalar == scalar)))
    }

    pub fn extraction(&mut self, ty: Type, vector: &str) -> String {
        let shape = self.shape_of(ty);
        let sign = if shape.lane_bits() < 32 { self.pick(&["_s", "_u"]) } else { "" };
        format!("({shape}.extract_lane{sign} {} {vector})", self.rng.usize(..shape.lanes))
    }

    /// A constant whose lanes are each all ones or zero.
    fn lane_mask(&mut self, shape: Shape) -> String {
        let period = self.pick(&[2, 4, 16]);
        constant(shape.pack(&Vec::from_iter((0..period).map(|_| shape.scalar.number(self.rng.i128(-1..=0))))))
    }

    pub fn shuffle(&mut self, first: &str, second: &str) -> String {
        let indices: String = self.shuffle_indices().iter().map(|index| format!("{index} ")).collect();
        format!("(i8x16.shuffle {indices}{first} {second})")
    }

    /// Those from the second operand of a shuffle give zero here.
    fn swizzle_indices(&mut self) -> String {
        constant(I8X16.pack(&Vec::from_iter(self.shuffle_indices().into_iter().map(|index| Value::I32(index as i32)))))
    }

    /// Mostly a pattern that a machine has an instruction for, at times with one byte out of place.
    fn shuffle_indices(&mut self) -> Vec<usize> {
        let lanes = self.pick(&Shape::INTEGERS).lanes;
        let (kind, half, k, side) = (self.rng.u8(..15), lanes / 2, self.rng.usize(..lanes), self.rng.usize(..2));
        let group = self.pick(&[2, 4, 8, 16]).min(lanes);
        let source_of = |lane: usize| match kind {
            0 => k,
            1 => lane + k,
            2 => (lane + k) % lanes,
            3 => lane ^ k,
            4 => side * half + lane / 2 + lane % 2 * lanes,
            5 => 2 * lane + side,
            6 => lane + self.rng.usize(..2) * lanes,
            7 if lane != k => lane,
            8 if lane / half == side => side * half + self.rng.usize(..half),
            8 => lane,
            9 => lane / half * lanes + self.rng.usize(..lanes),
            10 => self.rng.usize(..lanes),
            // An extension and two shifts, which fill up from the second operand.
            11 if lane.is_multiple_of(group) => lane / group,
            12 if lane % group + k % group < group => lane + k % group,
            13 if lane % group >= k % group => lane - k % group,
            11..14 => lanes,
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
}
