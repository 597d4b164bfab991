;; A spreadsheet recalculates formulas by recursive descent, and many of them are malformed or divide by zero.
;; It unwinds as compiled C++ does: each frame catches everything, runs its destructor and throws the exception on.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 16)
  (tag $syntax_error (param i32))
  (tag $division_by_zero (param i64))
  (global $seed (mut i64) (i64.const 1))
  (global $checksum (mut i64) (i64.const 0))
  (global $stack (mut i32) (i32.const 4096))
  (global $cursor (mut i32) (i32.const 0))
  (global $text i32 (i32.const 4096))
  (data (i32.const 64) "+-*/")

  (func (export "_start") (local $end i32) (local $round i32)
    (global.set $cursor (global.get $text))
    (loop $formulas
      (call $write_formula (i32.const 4))
      (call $write (i32.const 10))
      (br_if $formulas (i32.lt_u (local.tee $end (global.get $cursor)) (i32.const 500000))))
    (loop $rounds
      (global.set $cursor (global.get $text))
      (loop $cells
        (call $record (call $cell))
        (loop $rest_of_line (br_if $rest_of_line (i32.ne (call $take) (i32.const 10))))
        (br_if $cells (i32.lt_u (global.get $cursor) (local.get $end))))
      (br_if $rounds (i32.ne (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 70))))
    (call $print_checksum))

  (func $write_formula (param $depth i32)
    (loop $operands
      (if (i32.and (i32.ne (local.get $depth) (i32.const 0)) (i32.eqz (call $random (i32.const 3))))
        (then
          (call $write (i32.const 40))
          (call $write_formula (i32.sub (local.get $depth) (i32.const 1)))
          (call $write (i32.const 41)))
        (else (call $write (select
          (i32.add (call $random (i32.const 10)) (i32.const 48)) (i32.const 63) (call $random (i32.const 50))))))
      (if (call $random (i32.const 3)) (then
        (call $write (i32.load8_u offset=64 (call $random (i32.const 4))))
        (br $operands)))))

  (func $write (param $character i32)
    (i32.store8 (global.get $cursor) (local.get $character))
    (global.set $cursor (i32.add (global.get $cursor) (i32.const 1))))

  (func $take (result i32)
    (i32.load8_u (global.get $cursor))
    (global.set $cursor (i32.add (global.get $cursor) (i32.const 1))))

  (func $accept (param $character i32) (result i32) (local $matches i32)
    (local.set $matches (i32.eq (i32.load8_u (global.get $cursor)) (local.get $character)))
    (global.set $cursor (i32.add (global.get $cursor) (local.get $matches)))
    (local.get $matches))

  ;; A formula's value, or what its error carries.
  (func $cell (result i64)
    (block $arithmetic (result i64)
      (i64.extend_i32_u (block $syntax (result i32)
        (try_table (catch $syntax_error $syntax) (catch $division_by_zero $arithmetic) (return (call $sum)))
        (unreachable)))))

  (func $construct (result i32)
    (global.set $stack (i32.sub (global.get $stack) (i32.const 16)))
    (i32.store (global.get $stack) (global.get $cursor))
    (global.get $stack))

  (func $destroy (param $frame i32)
    (call $record (i64.load32_u (local.get $frame)))
    (global.set $stack (i32.add (local.get $frame) (i32.const 16))))

  (func $sum (result i64) (local $frame i32) (local $value i64)
    (local.set $frame (call $construct))
    (block $cleanup (result exnref)
      (try_table (catch_all_ref $cleanup)
        (local.set $value (call $product))
        (loop $terms
          (if (call $accept (i32.const 43)) (then
            (local.set $value (i64.add (local.get $value) (call $product)))
            (br $terms)))
          (if (call $accept (i32.const 45)) (then
            (local.set $value (i64.sub (local.get $value) (call $product)))
            (br $terms)))))
      (call $destroy (local.get $frame))
      (return (local.get $value)))
    (call $destroy (local.get $frame))
    (throw_ref))

  (func $product (result i64) (local $frame i32) (local $value i64)
    (local.set $frame (call $construct))
    (block $cleanup (result exnref)
      (try_table (catch_all_ref $cleanup)
        (local.set $value (call $operand))
        (loop $factors
          (if (call $accept (i32.const 42)) (then
            (local.set $value (i64.mul (local.get $value) (call $operand)))
            (br $factors)))
          (if (call $accept (i32.const 47)) (then
            (local.set $value (call $divide (local.get $value) (call $operand)))
            (br $factors)))))
      (call $destroy (local.get $frame))
      (return (local.get $value)))
    (call $destroy (local.get $frame))
    (throw_ref))

  (func $divide (param $dividend i64) (param $divisor i64) (result i64)
    (if (i64.eqz (local.get $divisor)) (then (throw $division_by_zero (local.get $dividend))))
    (i64.div_s (local.get $dividend) (local.get $divisor)))

  (func $operand (result i64) (local $digit i32)
    (if (call $accept (i32.const 40)) (then (call $sum) (drop (call $take)) (return)))
    (if (i32.gt_u (local.tee $digit (i32.sub (call $take) (i32.const 48))) (i32.const 9))
      (then (throw $syntax_error (global.get $cursor))))
    (i64.extend_i32_u (local.get $digit)))

  (func $random (param $below i32) (result i32)
    (global.set $seed (i64.add (i64.mul (global.get $seed) (i64.const 6364136223846793005)) (i64.const 1)))
    (i32.wrap_i64 (i64.shr_u
      (i64.mul (i64.shr_u (global.get $seed) (i64.const 32)) (i64.extend_i32_u (local.get $below))) (i64.const 32))))

  (func $record (param $value i64)
    (global.set $checksum
      (i64.add (i64.mul (i64.rotl (global.get $checksum) (i64.const 7)) (i64.const 5)) (local.get $value))))

  ;; Each nibble becomes one of the letters a to p.
  (func $print_checksum
    (i64.store (i32.const 0) (i64.const 0x11_00000010))
    (i64.store (i32.const 16) (call $letters (global.get $checksum)))
    (i64.store (i32.const 24) (call $letters (i64.shr_u (global.get $checksum) (i64.const 4))))
    (i32.store8 (i32.const 32) (i32.const 10))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

  (func $letters (param $bits i64) (result i64)
    (i64.add (i64.and (local.get $bits) (i64.const 0x0f0f0f0f0f0f0f0f)) (i64.const 0x6161616161616161))))
