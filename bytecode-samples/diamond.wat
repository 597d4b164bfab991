;; Measures a noisy signal: how far it moves from one sample to the next, and how loud it gets.
;;
;; It is written as a simple compiler would write it, with an `if` for every choice. On noise those branches cannot be
;; predicted, so each diamond collapses into a select, and most of the selects into something simpler still.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (global $seed (mut i32) (i32.const 1))

  ;; The smaller of $limit and the distance between $a and $b.
  (func $distance (export "distance") (param $a i32) (param $b i32) (param $limit i32) (result i32)
    (local $gap i32)
    (local.set $gap (i32.sub (local.get $a) (local.get $b)))
    (if (i32.lt_s (local.get $gap) (i32.const 0))
      (then (local.set $gap (i32.sub (i32.const 0) (local.get $gap)))))
    (if (i32.gt_s (local.get $gap) (local.get $limit))
      (then (local.set $gap (local.get $limit))))
    (local.get $gap))

  (func $noise (result i32)
    (global.set $seed (i32.add (i32.mul (global.get $seed) (i32.const 1664525)) (i32.const 1013904223)))
    ;; The upper half is the more random one.
    (i32.or (i32.shl (global.get $seed) (i32.const 16)) (i32.shr_u (global.get $seed) (i32.const 16))))

  ;; Turns a level into a signed byte.
  (func $quantize (param $level f32) (result i32)
    (if (result i32) (f32.ge (local.get $level) (f32.const 127))
      (then (i32.const 127))
      (else
        (if (result i32) (f32.le (local.get $level) (f32.const -128))
          (then (i32.const -128))
          (else (i32.extend8_s (i32.trunc_sat_f32_s (local.get $level))))))))

  ;; Both take their arithmetic to double precision and back, as C's usual conversions do.
  (func $mix (param $a f32) (param $b f32) (result f32)
    (f32.demote_f64 (f64.add (f64.promote_f32 (local.get $a)) (f64.promote_f32 (local.get $b)))))
  (func $amplify (param $level f32) (param $gain f64) (result f32)
    (f32.demote_f64 (f64.mul (f64.promote_f32 (local.get $level)) (local.get $gain))))

  ;; The sum, over $count samples, of the steps between them, of a penalty for each change of sign, and of the peak.
  (func $measure (export "measure") (param $count i32) (result i32)
    (local $bits i32) (local $level f32) (local $echo f32) (local $sample i32) (local $last i32)
    (local $total i32) (local $peak f32)
    (loop $next
      (local.set $bits (call $noise))
      ;; One bit chooses the byte that is the raw level.
      (local.set $level
        (if (result f32) (i32.and (local.get $bits) (i32.const 0x100))
          (then (f32.convert_i32_s (i32.extend8_s (local.get $bits))))
          (else (f32.convert_i32_s (i32.shr_s (i32.extend16_s (local.get $bits)) (i32.const 8))))))
      ;; Twice that, less a quarter of the level before, at full volume.
      (local.set $level
        (call $amplify
          (call $mix (call $amplify (local.get $level) (f64.const 2)) (f32.neg (local.get $echo)))
          (f64.const 1)))
      (local.set $echo (f32.div (local.get $level) (f32.const 4)))
      (local.set $sample (call $quantize (local.get $level)))

      (local.set $total
        (i32.add (local.get $total) (call $distance (local.get $sample) (local.get $last) (i32.const 120))))
      ;; A mask of all ones or all zeros keeps the penalty or drops it.
      (local.set $total
        (i32.add (local.get $total)
          (i32.and (i32.const 5)
            (i32.sub (i32.const 0) (i32.lt_s (i32.xor (local.get $sample) (local.get $last)) (i32.const 0))))))
      (local.set $last (local.get $sample))

      ;; The peak soon stops changing, so this select is better off as a branch.
      (local.set $level (f32.abs (f32.neg (local.get $level))))
      (local.set $peak (select (local.get $level) (local.get $peak) (f32.gt (local.get $level) (local.get $peak))))
      (br_if $next (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (i32.add (local.get $total) (i32.trunc_sat_f32_s (local.get $peak))))

  (func $print (param $number i32)
    (local $line i32)
    (i32.store8 (local.tee $line (i32.const 31)) (i32.const 10))
    (loop $digit
      (local.set $line (i32.sub (local.get $line) (i32.const 1)))
      (i32.store8 (local.get $line) (i32.add (i32.const 48) (i32.rem_u (local.get $number) (i32.const 10))))
      (br_if $digit (local.tee $number (i32.div_u (local.get $number) (i32.const 10)))))
    ;; fd_write takes a list of (address, length) pairs. Ours has one, at address 0.
    (i32.store (i32.const 0) (local.get $line))
    (i32.store (i32.const 4) (i32.sub (i32.const 32) (local.get $line)))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

  (func (export "_start")
    (call $print (call $measure (i32.const 2000000)))))
