;; Sums the squares of 1 to 1000, with two loops for each square that turn out to do nothing.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  (func $square (export "square") (param $n i32) (result i32)
    (local $verbose i32) (local $ticks i32) (local $at i32)
    ;; A delay. Nothing needs its counter, and it is sure to end, so it can go.
    (loop $wait
      (local.set $verbose (i32.and (local.get $verbose) (i32.const 1)))
      (local.set $verbose (i32.shl (local.get $verbose) (i32.const 1)))
      (br_if $wait (i32.ne (local.tee $ticks (i32.add (local.get $ticks) (i32.const 1))) (local.get $n))))
    ;; Only the facts about that loop's phi show that $verbose is still zero. This loop then loses its entry, and
    ;; nothing but its own back edge keeps it and its counter alive.
    (if (i32.and (local.get $verbose) (i32.const 2))
      (then
        (loop $trace
          (i32.store8 offset=64 (local.get $at) (local.get $n))
          (br_if $trace (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $n))))))
    (i32.mul (local.get $n) (local.get $n)))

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
    (local $n i32) (local $total i32)
    (loop $next
      (local.set $total
        (i32.add (local.get $total) (call $square (local.tee $n (i32.add (local.get $n) (i32.const 1))))))
      (br_if $next (i32.lt_u (local.get $n) (i32.const 1000))))
    (call $print (local.get $total))))
