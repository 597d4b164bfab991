//! The expressions that an optimizer has rules for, and some that only look as if it could, in `pattern`'s notation.

use super::function::Function;
use crate::types::Type::{self, F32, F64, I32, I64};

const BITS: &[&str] = &[
    "(and x (xor y -1))",
    "(and x (sub x 1))",
    "(and (add x -1) x)",
    "(and x (sub 0 x))",
    "(xor x (sub x 1))",
    "(and x (sub (shl 1 y) 1))",
    "(and x (xor (shl -1 y) -1))",
    "(and (shr_u x k) 2^k-1)",
    "(and (shr_s x k) 255)",
    "(or (shl x k) (shr_u x w-k))",
    "(xor (shr_u x k) (shl x w-k))",
    "(or (shl x y) (shr_u x (sub w y)))",
    "(xor (shl x y) (shr_u x (sub w y)))",
    "(or (shr_u x y) (shl x (sub 0 y)))",
    "(shr_u (shl x k) k)",
    "(shr_s (shl x k) k)",
    "(? (eq (add x small) small) y z)",
    "(shl (shr_u x k) k)",
    "(shl (shl x k) small)",
    "(shr_s (shr_s x k) small)",
    "(shr_u (shr_u x k) w-k)",
    "(shl x (and y 31))",
];

const ARITHMETIC: &[&str] = &[
    "(mul x small)",
    "(add (mul x small) y)",
    "(mul (add x c) small)",
    "(add (shl x 2) (add y c))",
    "(sub c (sub x (sub y c)))",
    "(sub (add x y) x)",
    "(div_u (and x 2^k-1) divisor)",
    "(rem_u (shr_u x k) divisor)",
    "(div_s (shr_s x k) divisor)",
    "(rem_s (extend16_s x) divisor)",
    "(div_s (and x 65535) divisor)",
    "(rem_s (sub (and x 255) 1) divisor)",
    "(sub 0 (sub 0 x))",
    "(sub x (sub 0 y))",
    "(mul (sub 0 x) (sub 0 y))",
    "(sub (xor x (shr_s x -1)) (shr_s x -1))",
];

const FLAGS: &[&str] = &[
    "(cmp (add x y) 0)",
    "(cmp (sub x y) 0)",
    "(cmp (add x c) c)",
    "(? (cmp (sub x y) 0) (sub x y) z)",
    "(? (cmp (add x y) 0) (add x y) z)",
    "(? (cmp (and x y) 0) (and x y) z)",
    "(? (cmp (and x (sub x 1)) 0) (and x (sub x 1)) y)",
    "(? (cmp (add x -1) 0) (add x -1) y)",
    "(? (cmp x y) (sub x y) z)",
    "(add (? (cmp x y) z c) (? (cmp x y) c z))",
    "(sub (gt_s x y) (lt_s x y))",
    "(add z (lt_u x y))",
    "(sub z (lt_u x y))",
    "(add z (ge_u x c))",
    "(sub z (le_u x y))",
    "(add (add z c) (lt_u (add x y) x))",
    "(sub (sub z x) (gt_u x y))",
    "(and z (sub 0 (cmp x y)))",
];

const CHOICES: &[&str] = &[
    "(? (eq x y) y x)",
    "(? (ne x y) y x)",
    "(? (eq x 0) 0 x)",
    "(? (cmp x y) 1 0)",
    "(? (ne x 0) 0 1)",
    "(? test 1 0)",
    "(? test -1 0)",
    "(? (lt_u x y) (add z 1) z)",
    "(? (cmp x y) (add z x) z)",
    "(? test (sub x y) x)",
    "(? (lt_s x 0) (sub 0 x) x)",
    "(? (gt_s x -1) (sub 0 x) x)",
    "(lt_s (? (lt_s x 0) (sub 0 x) x) 0)",
    "(? (cmp x y) x y)",
    "(? (lt_s x -128) -128 (? (gt_s x 127) 127 x))",
    "(? test (extend8_s x) (extend8_s y))",
    "(? test (add x y) (add x z))",
    "(add (? test c c) c)",
    "(cmp (? test small (? test small small)) small)",
];

const WIDENING: &[&str] = &[
    "(if test (extend_i32_u x) (extend_i32_u y))",
    "(if test (extend_i32_s x) (extend_i32_s y))",
    "(if test (extend_i32_u x) (extend_i32_s y))",
    "(if test (extend_i32_u x) c)",
    "(if test (extend_i32_s x) (if test 2147483647 (extend_i32_s y)))",
    "(if test (extend_i32_u (wrap_i64 x)) (extend_i32_u y))",
];

const FLOATS: &[&str] = &[
    "(mul x 2)",
    "(div x 2^k)",
    "(div x 0.25)",
    "(mul x 1)",
    "(mul x -1)",
    "(sub x 0)",
    "(add x 0)",
    "(sub 0 x)",
    "(add (mul x y) 0)",
    "(mul (add x y) 1)",
    "(add (convert_i32_s x) 0)",
    "(add (mul x y) z)",
    "(add (add x c) c)",
    "(neg (neg x))",
    "(abs (neg x))",
    "(neg (abs x))",
    "(add x (neg y))",
    "(sub (neg x) y)",
    "(mul (neg x) (neg y))",
    "(div (abs x) (neg y))",
    "(neg (sub x y))",
    "(min x c)",
    "(max (min x 1) 0)",
    "(? (eq x y) y x)",
    "(? (eq x (neg x)) (neg x) x)",
    "(? (lt x 0) (neg x) x)",
    "(? (le x 0) (sub 0 x) x)",
    "(? (gt x 0) x (sub 0 x))",
    "(? (lt x y) x y)",
    "(? (cmp x y) x y)",
    "(? (cmp x 0) x 0)",
    "(? (cmp x y) 1 0)",
    "(? test (add x y) x)",
];

/// Like `DOUBLES`, it ends with a division by the least power of two, whose reciprocal overflows.
const SINGLES: &[&str] = &[
    "(demote_f64 (add (promote_f32 x) (promote_f32 y)))",
    "(demote_f64 (div (promote_f32 x) (promote_f32 y)))",
    "(demote_f64 (sqrt (promote_f32 x)))",
    "(demote_f64 (mul (promote_f32 x) 0.1))",
    "(demote_f64 (add (mul (promote_f32 x) (promote_f32 y)) (promote_f32 z)))",
    "(demote_f64 (promote_f32 x))",
    "(div x 1e-45)",
];

const DOUBLES: &[&str] =
    &["(promote_f32 (demote_f64 x))", "(add (mul (promote_f32 x) (promote_f32 y)) z)", "(div x 5e-324)"];

const FLOAT_TESTS: &[&str] = &[
    "(or (ne x x) (ne y y))",
    "(and (eq x x) (eq y y))",
    "(or (ne x x) (cmp x y))",
    "(and (eq x x) (cmp x c))",
    "(or (or (ne x x) (ne y y)) (cmp x y))",
    "(and (and (eq x x) (eq y y)) (cmp x y))",
    "(or (lt x y) (gt x y))",
    "(xor (cmp x y) 1)",
    "(cmp (neg x) (neg y))",
    "(cmp (abs x) 0)",
    "(cmp (sub x y) 0)",
];

impl Function<'_> {
    pub fn idiom(&mut self, ty: Type) -> String {
        let patterns = match (ty, self.rng.u8(..12)) {
            (Type::V128, _) => return self.vector_idiom(),
            (I32, 4 | 5) if self.plan.has_vectors => return self.vector_test(),
            (F32, 0..3) => SINGLES,
            (F64, 0) => DOUBLES,
            (F32 | F64, _) => FLOATS,
            (I32, 0 | 1) => return self.float_test(),
            (I64, 0 | 1) => WIDENING,
            (_, 2) => return self.clipping(ty),
            (_, 3) => return self.chain(ty),
            _ => self.pick(&[BITS, ARITHMETIC, FLAGS, CHOICES]),
        };
        let pattern = self.pick(patterns);
        self.instantiate(pattern, ty, ty)
    }

    fn float_test(&mut self) -> String {
        let (test, subject) = (self.pick(FLOAT_TESTS), self.pick(&[F32, F64]));
        let pattern = if self.rng.bool() { format!("(? {test} y c)") } else { test.to_owned() };
        self.instantiate(&pattern, subject, I32)
    }

    /// A float converted to an integer and held between two bounds.
    fn clipping(&mut self, ty: Type) -> String {
        let subject = self.pick(&[F32, F64]);
        let (low, high) = self.pick(&[(-128, 127), (-128, 127), (0, 255), (-32768, 32767), (1, 31), (-32, -1)]);
        let may_trap = self.one_in(8);
        let mut inside = format!("(trunc{}_{subject}_s x)", if may_trap { "" } else { "_sat" });
        if self.rng.bool() {
            inside = format!("({} {inside})", self.pick(&["extend8_s", "extend16_s"]));
        }
        // A conversion that would trap on NaN is reached only by way of comparisons that are false for it.
        let pattern = if may_trap {
            format!("(if (lt x {high}) (if (gt x {low}) {inside} {low}) {high})")
        } else {
            format!("(? (ge x {high}) {high} (? (le x {low}) {low} {inside}))")
        };
        self.instantiate(&pattern, subject, ty)
    }

    /// A long run of one associative operator over operands and constants.
    fn chain(&mut self, ty: Type) -> String {
        let names = self.pick::<&[&str]>(&[&["add"], &["add", "sub"], &["xor"], &["and"], &["or"], &["mul"]]);
        let mut pattern = "x".to_owned();
        for _ in 0..self.rng.u8(3..9) {
            let name = self.pick(names);
            let other = self.pick(&["x", "y", "z", "c", "c", "c", &format!("({name} y c)")]).to_owned();
            pattern = if self.one_in(3) {
                format!("({name} {other} {pattern})")
            } else {
                format!("({name} {pattern} {other})")
            };
        }
        self.instantiate(&pattern, ty, ty)
    }
}
