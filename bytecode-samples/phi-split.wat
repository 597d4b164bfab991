;; Counts the tokens in a text, with a state machine.
;;
;; Each arm of $scan's br_table sets the state to a constant, which the next round only dispatches on. Threading sends
;; each arm straight to the next one. $bump shows the same in miniature.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  ;; 64 bytes, which $scan reads over and over.
  (data (i32.const 64) "let width = \"a b c\" + 12 # in points\nshow width 4096 \"units\" x \n")

  ;; Adds one to the byte at $at, unless $at is null or the byte is full. A flag carries that decision.
  (func $bump (export "bump") (param $at i32) (result i32)
    (local $has_room i32)
    (if (local.get $at)
      (then (local.set $has_room (i32.ne (i32.load8_u (local.get $at)) (i32.const 255)))))
    (if (local.get $has_room)
      (then (i32.store8 (local.get $at) (i32.add (i32.load8_u (local.get $at)) (i32.const 1)))))
    (local.get $has_room))

  ;; The states are: 0 between tokens, 1 in a word, 2 in a string, 3 in a comment.
  (func $scan (export "scan") (param $length i32) (result i32)
    (local $at i32) (local $byte i32) (local $state i32) (local $tokens i32)
    (loop $next
      (local.set $byte (i32.load8_u offset=64 (i32.and (local.get $at) (i32.const 63))))
      (local.set $state
        (block $chosen (result i32)
          (block $comment
            (block $string
              (block $word
                (block $between (br_table $between $word $string $comment (local.get $state)))
                (drop (br_if $chosen (i32.const 0) (i32.le_u (local.get $byte) (i32.const 32))))
                (drop (br_if $chosen (i32.const 3) (i32.eq (local.get $byte) (i32.const 35))))
                (local.set $tokens (i32.add (local.get $tokens) (i32.const 1)))
                (br $chosen (select (i32.const 2) (i32.const 1) (i32.eq (local.get $byte) (i32.const 34)))))
              (br $chosen (i32.gt_u (local.get $byte) (i32.const 32))))
            (br $chosen (select (i32.const 0) (i32.const 2) (i32.eq (local.get $byte) (i32.const 34)))))
          (select (i32.const 0) (i32.const 3) (i32.eq (local.get $byte) (i32.const 10)))))
      (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $length))))
    (local.get $tokens))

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
    (call $print (call $scan (i32.const 6400000)))))
