//! Shifts that invite rewriting together. Single operators on edge values are covered by the differential tests.

use crate::script::check;

#[test]
fn shifts_in_a_row_each_reduce_their_own_count() {
    let module = r#"
        (func (export "left") (param i32) (result i32) (i32.shl (i32.shl (local.get 0) (i32.const 20)) (i32.const 20)))
        (func (export "right") (param i64) (result i64)
          (i64.shr_s (i64.shr_s (local.get 0) (i64.const 40)) (i64.const -24)))
        (func (export "there_and_back") (param i32) (result i32)
          (i32.shr_u (i32.shl (local.get 0) (i32.const 56)) (i32.const -8)))
        (func (export "rotate") (param i32 i32) (result i32)
          (i32.xor (i32.shl (local.get 0) (local.get 1))
                   (i32.shr_u (local.get 0) (i32.sub (i32.const 32) (local.get 1)))))
        (func (export "masked") (param i64 i64) (result i64)
          (i64.shl (local.get 0) (i64.and (local.get 1) (i64.const 31))))"#;
    let steps = steps! {
        left(1) => [0];
        right(i64::MIN) => [-1i64];
        there_and_back(0x1234) => [0x34];
        rotate(i32::MIN + 1, 1) => [3];
        rotate(5, 0) => [0];
        masked(1i64, 33i64) => [2i64];
    };
    check(module, steps);
}
