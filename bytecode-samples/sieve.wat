;; Counts the primes below five million with the sieve of Eratosthenes.
;;
;; $count_primes is called only once, so the one way into compiled code is on-stack replacement in a running loop.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  ;; From byte 128 on, one byte for each number says whether it has been crossed out.
  (memory (export "memory") 80)

  ;; The digits of the count are written backwards from here, so that they run into the rest of the line.
  (global $after_count i32 (i32.const 32))
  (data (i32.const 32) " primes are below 5000000\n")
  (global $end_of_line i32 (i32.const 58))

  ;; $limit may be up to five million.
  (func $count_primes (export "count_primes") (param $limit i32) (result i32)
    (local $n i32) (local $multiple i32) (local $count i32)
    (memory.fill (i32.const 128) (i32.const 0) (local.get $limit))
    (local.set $n (i32.const 2))
    (block $done
      (loop $next_number
        (br_if $done (i32.ge_u (local.get $n) (local.get $limit)))
        (block $finished_with_n
          (br_if $finished_with_n (i32.load8_u offset=128 (local.get $n)))
          (local.set $count (i32.add (local.get $count) (i32.const 1)))
          ;; Multiples below n² have a smaller factor, and are crossed out already. Past 65535, n² would wrap.
          (br_if $finished_with_n (i32.gt_u (local.get $n) (i32.const 65535)))
          (local.set $multiple (i32.mul (local.get $n) (local.get $n)))
          (loop $cross_out
            (br_if $finished_with_n (i32.ge_u (local.get $multiple) (local.get $limit)))
            (i32.store8 offset=128 (local.get $multiple) (i32.const 1))
            (local.set $multiple (i32.add (local.get $multiple) (local.get $n)))
            (br $cross_out)))
        (local.set $n (i32.add (local.get $n) (i32.const 1)))
        (br $next_number)))
    (local.get $count))

  (func (export "_start")
    (local $count i32) (local $line i32)
    (local.set $count (call $count_primes (i32.const 5000000)))
    (local.set $line (global.get $after_count))
    (loop $digit
      (local.set $line (i32.sub (local.get $line) (i32.const 1)))
      (i32.store8 (local.get $line) (i32.add (i32.const 48) (i32.rem_u (local.get $count) (i32.const 10))))
      (br_if $digit (local.tee $count (i32.div_u (local.get $count) (i32.const 10)))))

    ;; fd_write takes a list of (address, length) pairs. Ours has one, at address 0.
    (i32.store (i32.const 0) (local.get $line))
    (i32.store (i32.const 4) (i32.sub (global.get $end_of_line) (local.get $line)))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
