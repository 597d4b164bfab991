//! Branch tables, and values that wait on the operand stack while control moves or locals change.

use crate::script::{check, each};

#[test]
fn a_table_may_target_loops_and_repeat_its_targets() {
    let module = r#"
        (func (export "run") (param $count i32) (result i32 i32) (local $outer i32) (local $inner i32)
          (block $done
            (loop $outer
              (local.set $outer (i32.add (local.get $outer) (i32.const 1)))
              (loop $inner
                (local.set $inner (i32.add (local.get $inner) (i32.const 1)))
                (br_if $done (i32.eq (local.get $inner) (local.get $count)))
                (br_table $outer $inner $inner $outer $inner (i32.and (local.get $inner) (i32.const 7))))))
          (local.get $outer) (local.get $inner))
        (func (export "triangle") (param $n i32) (result i32)
          (i32.const 0)
          (loop $next (param i32) (result i32)
            (i32.add (local.get $n))
            (br_table 1 $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))"#;
    let steps = steps! {
        run(801) => [201, 801];
        triangle(100) => [5050];
    };
    check(module, steps);
}

#[test]
fn a_table_carries_values_to_targets_at_different_heights() {
    let module = r#"
        (func (export "run") (param $index i32) (result i32)
          (i32.const 1000)
          (block $outer (result i32 i32)
            (i32.const 200)
            (block $middle (result i32 i32)
              (i32.const 30) (f64.const 0)
              (block $inner (result i32 i32)
                (i64.const 0) (i32.const 7) (i32.const 2)
                (br_table $inner $middle $outer $middle (local.get $index)))
              (local.set $index (i32.sub)) (drop) (local.get $index))
            (i32.sub))
          (i32.sub) (i32.add))"#;
    let steps = steps! {
        run(0) => [1000 + 200 - (30 - 5)];
        run(1) => [1000 + 200 - 5];
        run(2) => [1000 + 5];
        run(3) => [1000 + 200 - 5];
        run(-1) => [1000 + 200 - 5];
    };
    check(module, steps);
}

#[test]
fn a_table_index_survives_register_pressure() {
    // Twenty values and the index itself are live in both arms.
    let module = format!(
        r#"(func (export "run") (param $index i32) (result i32) (local {locals})
          {products}
          (block (block (br_table 0 1 0 1 (local.get $index))) (local.set 1 (i32.const 0)))
          (local.get $index) {sum})"#,
        locals = "i32 ".repeat(20),
        products = each(1..=20, |i| format!("(local.set {i} (i32.xor (local.get $index) (i32.const {})))", i << 8)),
        sum = each(1..=20, |i| format!("(i32.add (local.get {i}))")),
    );
    let steps = steps! {
        run(0) => [209 << 8];
        run(1) => [(210 << 8) + 21];
        run(2) => [(209 << 8) + 2 * 20];
        run(200) => [(210 << 8) + 200 * 21];
    };
    check(&module, steps);
}

#[test]
fn assigning_to_a_local_leaves_its_old_value_on_the_stack() {
    let module = r#"
        (func (export "straight") (param i32) (result i32 i32 i32)
          (local.get 0) (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (local.set 0 (i32.const 9)) (local.get 0))
        (func (export "in_one_arm") (param i32 i32) (result i32)
          (local.get 0) (if (local.get 1) (then (local.set 0 (i32.const 1)))) (i32.sub (local.get 0)))
        (func (export "after_a_branch") (param i32 i32) (result i32)
          (local.get 0) (block (br_if 0 (local.get 1)) (local.set 0 (i32.const 1))) (i32.sub (local.get 0)))
        (func (export "in_a_loop") (param i32) (result i32)
          (local.get 0) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
        (func (export "condition") (param i32) (result i32)
          (i32.lt_s (local.get 0) (i32.const 5)) (local.set 0 (i32.const 9))
          (if (result i32) (then (i32.const 1)) (else (i32.const 2))))"#;
    let steps = steps! {
        straight(5) => [5, 6, 9];
        in_one_arm(5, 0) => [0];
        in_one_arm(5, 1) => [4];
        after_a_branch(5, 0) => [4];
        after_a_branch(5, 1) => [0];
        in_a_loop(50) => [50];
        condition(4) => [1];
    };
    check(module, steps);
}

#[test]
fn blocks_and_loops_keep_their_parameters() {
    let module = r#"
        (func (export "arms") (param i32 i32 i32) (result i32)
          (local.get 0) (local.get 1)
          (if (param i32 i32) (result i32) (local.get 2) (then (local.set 0 (i32.const 0)) (i32.sub)) (else (i32.mul))))
        (func (export "no_else") (param i32 i32) (result i32)
          (local.get 0) (if (param i32) (result i32) (local.get 1) (then (i32.add (i32.const 1)))))
        (func (export "fibonacci") (param $n i32) (result i64) (local $a i64) (local $b i64)
          (i64.const 0) (i64.const 1)
          (loop $next (param i64 i64) (result i64 i64)
            (local.set $b) (local.set $a)
            (local.get $b) (i64.add (local.get $a) (local.get $b))
            (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
          (drop))"#;
    let steps = steps! {
        arms(7, 3, 1) => [4];
        arms(7, 3, 0) => [21];
        no_else(7, 0) => [7];
        no_else(7, 1) => [8];
        fibonacci(50) => [12_586_269_025i64];
    };
    check(module, steps);
}
