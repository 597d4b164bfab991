;; An interpreter for a tiny stack machine, running a program that counts the steps that the numbers from 1 to 5000
;; take in all to reach 1 under the Collatz rule: halve it if it is even, otherwise triple it and add 1.
;;
;; One loop round one br_table is the shape of every language runtime that is compiled to WebAssembly.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  ;; The machine's variables are at byte 64, its program at 256, and its stack grows up from 1024.
  (memory (export "memory") 1)

  ;; An instruction is two bytes, an opcode and an operand:
  ;;   0 halt   1 push n   2 load v   3 store v   4 add   5 multiply   6 divide   7 jump_if line
  ;; `divide` pushes the quotient and then the remainder. The variables are 0 start, 1 n, 2 steps and 3 discarded.
  (data (i32.const 256)
    "\02\00" "\03\01"                             ;;  0  n = start
    "\02\01" "\01\ff" "\04\00" "\07\08"           ;;  2  if n != 1, go to 8
    "\01\01" "\07\1d"                             ;;  6  go to 29
    "\02\02" "\01\01" "\04\00" "\03\02"           ;;  8  steps += 1
    "\02\01" "\02\01" "\01\02" "\06\00" "\07\15"  ;; 12  with n and n / 2 on the stack: if n is odd, go to 21
    "\03\01" "\03\03" "\01\01" "\07\02"           ;; 17  n = n / 2; go to 2
    "\03\03" "\01\03" "\05\00" "\01\01" "\04\00"  ;; 21  n = 3n + 1; go to 2
    "\03\01" "\01\01" "\07\02"
    "\02\00" "\01\ff" "\04\00" "\03\00"           ;; 29  start -= 1
    "\02\00" "\07\00"                             ;; 33  if start != 0, go to 0
    "\02\02" "\00\00")                            ;; 35  halt, with steps on the stack

  ;; Runs the program with $start, which must be positive, in its first variable, and returns the top of its stack.
  (func $run (export "run") (param $start i32) (result i32)
    ;; $top is the address of the stack's top value.
    (local $line i32) (local $top i32) (local $operand i32) (local $left i32) (local $right i32)
    (i32.store (i32.const 64) (local.get $start))
    (i32.store (i32.const 72) (i32.const 0))
    (local.set $top (i32.const 1024))
    (block $halt
      (loop $dispatch
        (local.set $operand (i32.load8_s offset=257 (i32.shl (local.get $line) (i32.const 1))))
        (local.set $left (i32.load (i32.sub (local.get $top) (i32.const 4))))
        (local.set $right (i32.load (local.get $top)))
        (block $pop
          (block $jump_if (block $divide (block $multiply (block $add (block $store (block $load (block $push
            (i32.load8_u offset=256 (i32.shl (local.get $line) (i32.const 1)))
            (local.set $line (i32.add (local.get $line) (i32.const 1)))
            (br_table $halt $push $load $store $add $multiply $divide $jump_if))
          ;; push
          (i32.store (local.tee $top (i32.add (local.get $top) (i32.const 4))) (local.get $operand))
          (br $dispatch))
          ;; load
          (i32.store (local.tee $top (i32.add (local.get $top) (i32.const 4)))
            (i32.load offset=64 (i32.shl (local.get $operand) (i32.const 2))))
          (br $dispatch))
          ;; store
          (i32.store offset=64 (i32.shl (local.get $operand) (i32.const 2)) (local.get $right))
          (br $pop))
          ;; add
          (i32.store (i32.sub (local.get $top) (i32.const 4)) (i32.add (local.get $left) (local.get $right)))
          (br $pop))
          ;; multiply
          (i32.store (i32.sub (local.get $top) (i32.const 4)) (i32.mul (local.get $left) (local.get $right)))
          (br $pop))
          ;; divide
          (i32.store (i32.sub (local.get $top) (i32.const 4)) (i32.div_u (local.get $left) (local.get $right)))
          (i32.store (local.get $top) (i32.rem_u (local.get $left) (local.get $right)))
          (br $dispatch))
          ;; jump_if
          (if (local.get $right) (then (local.set $line (local.get $operand)))))
        (local.set $top (i32.sub (local.get $top) (i32.const 4)))
        (br $dispatch)))
    (i32.load (local.get $top)))

  (func $print_character (param $character i32)
    ;; Bytes 0 to 7 describe a buffer of one byte, at address 12.
    (i64.store (i32.const 0) (i64.const 0x1_0000000c))
    (i32.store8 (i32.const 12) (local.get $character))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

  (func $print_number (param $number i32)
    (if (i32.ge_u (local.get $number) (i32.const 10))
      (then (call $print_number (i32.div_u (local.get $number) (i32.const 10)))))
    (call $print_character (i32.add (i32.const 48) (i32.rem_u (local.get $number) (i32.const 10)))))

  (func (export "_start")
    (call $print_number (call $run (i32.const 5000)))
    (call $print_character (i32.const 10))))
