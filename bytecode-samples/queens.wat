;; Places 22 queens on a 22 by 22 board so that none attacks another, and draws the first solution.
;;
;; The search is recursive, so this one exercises calls. The path that reports success runs only at the very end,
;; long after $place was compiled without it, and so leaves through side exits.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  ;; Bytes 16 to 47 hold the column of each row's queen. The drawing is built from byte 64.
  (memory (export "memory") 1)

  ;; Fills the rows from $row down, and returns whether it could. Each mask has one bit for each column: those that
  ;; have no queen yet, and those of this row that are attacked along either diagonal.
  (func $place (param $row i32) (param $vacant i32) (param $rightward i32) (param $leftward i32) (result i32)
    (local $choices i32) (local $queen i32)
    (if (i32.eqz (local.get $vacant)) (then (return (i32.const 1))))
    (local.set $choices
      (i32.and (local.get $vacant) (i32.xor (i32.or (local.get $rightward) (local.get $leftward)) (i32.const -1))))
    (loop $try_next
      (if (i32.eqz (local.get $choices)) (then (return (i32.const 0))))
      ;; x & -x is the lowest bit of x.
      (local.set $queen (i32.and (local.get $choices) (i32.sub (i32.const 0) (local.get $choices))))
      (local.set $choices (i32.xor (local.get $choices) (local.get $queen)))
      (br_if $try_next
        (i32.eqz
          (call $place
            (i32.add (local.get $row) (i32.const 1))
            (i32.xor (local.get $vacant) (local.get $queen))
            (i32.shl (i32.or (local.get $rightward) (local.get $queen)) (i32.const 1))
            (i32.shr_u (i32.or (local.get $leftward) (local.get $queen)) (i32.const 1))))))
    (i32.store8 offset=16 (local.get $row) (i32.ctz (local.get $queen)))
    (i32.const 1))

  ;; Whether a board of $size, up to 31, has a solution.
  (func $solve (export "solve") (param $size i32) (result i32)
    (call $place
      (i32.const 0) (i32.sub (i32.shl (i32.const 1) (local.get $size)) (i32.const 1)) (i32.const 0) (i32.const 0)))

  (func $print_row (param $size i32) (param $queen i32)
    (local $length i32)
    (loop $square
      (i32.store16 offset=64 (local.get $length) (i32.const 0x202e)) ;; a dot and a space
      (local.set $length (i32.add (local.get $length) (i32.const 2)))
      (br_if $square (local.tee $size (i32.sub (local.get $size) (i32.const 1)))))
    (i32.store8 offset=64 (i32.shl (local.get $queen) (i32.const 1)) (i32.const 0x51)) ;; Q
    (i32.store8 offset=63 (local.get $length) (i32.const 10)) ;; a line feed in place of the last space

    ;; Write one buffer, whose address and length are at address 0, to standard output.
    (i32.store (i32.const 0) (i32.const 64))
    (i32.store (i32.const 4) (local.get $length))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

  (func (export "_start")
    (local $size i32) (local $row i32)
    (drop (call $solve (local.tee $size (i32.const 22))))
    (loop $next_row
      (call $print_row (local.get $size) (i32.load8_u offset=16 (local.get $row)))
      (br_if $next_row (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (local.get $size))))))
