//! Combinations of vector operators that an optimizer may fuse or simplify, and which chance alone would rarely make.
//!
//! | word | meaning |
//! |---|---|
//! | `x`, `y`, `z` | vectors, each evaluated once |
//! | `mask` | a comparison's result in any shape, or something made of such results |
//! | `n`, `k` | an `i32`, and a constant count of a lane shift |
//! | a number | a constant with that in each lane |
//! | `_.name` | an operator in the idiom's own integer shape, or now and then in another |

use super::function::Function;
use crate::operators::comparisons;
use crate::shape::{I64X2, Shape};
use crate::types::Type::{I32, V128};
use crate::types::constant;

const VECTORS: &[&str] = &[
    "(v128.bitselect x y mask)",
    "(v128.bitselect x 0 mask)",
    "(v128.bitselect x y (v128.not mask))",
    "(v128.bitselect x y (_.gt_s x y))",
    "(v128.bitselect x y (_.shr_s z k))",
    "(v128.bitselect x y -1)",
    "(v128.bitselect x y 255)",
    "(v128.or (v128.and x z) (v128.andnot y z))",
    "(v128.xor (v128.and (v128.xor x y) z) y)",
    "(v128.and x (v128.not y))",
    "(v128.not (v128.xor (v128.or x y) z))",
    "(v128.xor mask -1)",
    "(v128.not mask)",
    "(v128.or (_.shl x k) (_.shr_u x k))",
    "(v128.or (i32x4.shl x (i32.const 7)) (i32x4.shr_u x (i32.const 25)))",
    "(_.shr_s (_.shl x k) k)",
    "(_.shr_u (_.shr_u x k) k)",
    "(_.sub 0 x)",
    "(_.sub x mask)",
    "(_.add (_.add x 1) -2)",
    "(_.add (_.splat n) (_.splat n))",
    "(_.eq (v128.and x 1) 0)",
    "(i8x16.narrow_i16x8_u (v128.and x 255) (v128.and y 255))",
    "(i16x8.narrow_i32x4_s (i32x4.extend_low_i16x8_s x) (i32x4.extend_high_i16x8_s x))",
    "(i16x8.mul (i16x8.extend_low_i8x16_u x) (i16x8.extend_low_i8x16_u y))",
    "(i32x4.extend_low_i16x8_u (i16x8.extend_low_i8x16_u x))",
    "(i32x4.extend_low_i16x8_s (i16x8.extend_high_i8x16_u x))",
    "(i32x4.add (i32x4.dot_i16x8_s x y) z)",
    "(i64x2.mul (v128.and x 4294967295) y)",
    "(f32x4.convert_i32x4_u (_.shr_u x k))",
    "(f64x2.convert_low_i32x4_u (v128.and x 127))",
    "(i32x4.extend_high_i16x8_s (_.shr_u x k))",
    "(i32x4.extend_low_i16x8_s (i16x8.extend_low_i8x16_s x))",
    "(i64x2.extend_low_i32x4_s (i32x4.extend_low_i16x8_s x))",
    "(i32x4.mul (i32x4.extend_high_i16x8_s x) (i32x4.extend_low_i16x8_s y))",
    "(i32x4.mul (i32x4.extend_low_i16x8_s x) (i32x4.extend_low_i16x8_u y))",
    "(v128.bitselect 0 y mask)",
    "(v128.andnot x mask)",
];

const TESTS: &[&str] = &[
    "(v128.any_true mask)",
    "(v128.any_true (v128.and x y))",
    "(v128.any_true (v128.andnot mask mask))",
    "(v128.any_true (v128.xor x y))",
    "(_.all_true mask)",
    "(_.all_true (_.eq x y))",
    "(i32.eqz (_.all_true (v128.or mask mask)))",
    "(_.bitmask mask)",
    "(i32.eqz (_.bitmask mask))",
    "(i32.ne (_.bitmask (v128.not x)) (i32.const 0))",
    "(i8x16.extract_lane_s 1 (_.splat n))",
    "(i16x8.extract_lane_u 1 (i16x8.replace_lane 1 x n))",
    "(i32x4.extract_lane 0 (i8x16.replace_lane 1 x n))",
];

impl Function<'_> {
    pub fn vector_idiom(&mut self) -> String {
        if self.rng.bool() { self.byte_moves() } else { self.expand(VECTORS, "v128") }
    }

    pub fn vector_test(&mut self) -> String {
        if self.one_in(5) {
            let vector = self.byte_moves();
            return self.extraction(I32, &vector);
        }
        self.expand(TESTS, "i32")
    }

    fn expand(&mut self, idioms: &[&str], result: &str) -> String {
        let (idiom, own_shape, mut code) = (self.pick(idioms), self.pick(&Shape::INTEGERS), String::new());
        let operands = [(); 3].map(|()| self.held_operand(V128, &mut code));
        let mut is_immediate = false;
        for token in idiom.split(' ') {
            let word = token.trim_end_matches(')');
            let shape = if self.one_in(6) { self.pick(&Shape::INTEGERS) } else { own_shape };
            code += &match (word, word.parse()) {
                ("x" | "y" | "z", _) => operands[usize::from(word.as_bytes()[0] - b'x')].clone(),
                ("mask", _) => self.mask(&operands, 2),
                ("n", _) => self.operand(I32),
                ("k", _) => self.lane_shift(shape),
                ("(_.splat", _) if shape == I64X2 => "(i32x4.splat".to_owned(),
                (_, Ok(lane)) if !is_immediate => constant(shape.pack(&[shape.scalar.number(lane)])),
                _ => word.replace("(_", &format!("({shape}")),
            };
            code += &format!("{} ", &token[word.len()..]);
            is_immediate = word.contains("_lane") || word.ends_with(".const");
        }
        format!("(block (result {result}) {code})")
    }

    fn mask(&mut self, operands: &[String], depth: u32) -> String {
        if depth > 0 && self.one_in(3) {
            let [x, y] = [(); 2].map(|()| self.mask(operands, depth - 1));
            return match self.rng.u8(..5) {
                0 | 1 => format!("(v128.not {x})"),
                2 => self.shuffle(&x, &y),
                _ => format!("({} {x} {y})", self.pick(&["v128.and", "v128.or", "v128.xor", "i8x16.narrow_i16x8_s"])),
            };
        }
        let shape = self.pick(&Shape::ALL);
        let name = self.pick(comparisons(shape.scalar));
        let name = if shape == I64X2 { &name.replace("_u", "_s") } else { name };
        let other = if self.one_in(3) { constant(shape.random(self.rng)) } else { self.pick(operands) };
        format!("({shape}.{name} {} {other})", self.pick(operands))
    }
}
