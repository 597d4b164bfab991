;; A database's GROUP BY and ORDER BY in a 64-bit memory: sums rows into a hash table, then sorts the groups by total.
;; WASI takes 32-bit pointers, so the output goes through a second memory.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory $heap i64 0)
  (memory $output (export "memory") 1)
  (global $seed (mut i64) (i64.const 1))
  (global $checksum (mut i64) (i64.const 0))

  ;; A row, like a group, is an 8-byte key that is never 0, then an 8-byte amount.
  (global $row_bytes i64 (i64.const 0x400000))
  (global $table_bytes i64 (i64.const 0x100000))

  (func (export "_start") (local $rows i64) (local $table i64) (local $end i64) (local $round i32)
    (local.set $rows (call $allocate (global.get $row_bytes)))
    (local.set $table (call $allocate (global.get $table_bytes)))
    (loop $rounds
      (call $make_rows (local.get $rows) (i64.add (local.get $rows) (global.get $row_bytes)))
      (memory.fill (local.get $table) (i32.const 0) (global.get $table_bytes))
      (call $group (local.get $table) (local.get $rows) (i64.add (local.get $rows) (global.get $row_bytes)))
      (local.set $end (call $compact (local.get $table) (i64.add (local.get $table) (global.get $table_bytes))))
      (call $sort (local.get $table) (local.get $end))
      (call $record_keys (local.get $table) (local.get $end))
      (br_if $rounds (i32.ne (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 150))))
    (call $print_checksum))

  (func $allocate (param $bytes i64) (result i64)
    (i64.shl (memory.grow (i64.shr_u (local.get $bytes) (i64.const 16))) (i64.const 16)))

  ;; Low keys are the most common, and there are too few keys to fill the table.
  (func $make_rows (param $row i64) (param $end i64)
    (loop $rows
      (i64.store (local.get $row) (i64.add (i64.extend_i32_u (call $random (call $random (i32.const 40000))))
        (i64.const 1)))
      (i64.store offset=8 (local.get $row) (i64.extend_i32_u (call $random (i32.const 100000))))
      (br_if $rows (i64.ne (local.tee $row (i64.add (local.get $row) (i64.const 16))) (local.get $end)))))

  (func $group (param $table i64) (param $row i64) (param $end i64) (local $group i64)
    (loop $rows
      (local.set $group (call $find_or_insert (local.get $table) (i64.load (local.get $row))))
      (i64.store offset=8 (local.get $group)
        (i64.add (i64.load offset=8 (local.get $group)) (i64.load offset=8 (local.get $row))))
      (br_if $rows (i64.ne (local.tee $row (i64.add (local.get $row) (i64.const 16))) (local.get $end)))))

  (func $find_or_insert (param $table i64) (param $key i64) (result i64)
    (local $probe i64) (local $slot i64) (local $found i64)
    (local.set $probe (i64.mul (local.get $key) (i64.const 0x9e3779b97f4a7c15)))
    (local.set $probe (i64.shr_u (i64.mul (i64.rotl (local.get $probe) (i64.const 29)) (i64.const 0x2545f4914f6cdd1d))
      (i64.const 32)))
    (loop $probes
      (local.set $slot (i64.add (local.get $table)
        (i64.and (local.get $probe) (i64.sub (global.get $table_bytes) (i64.const 16)))))
      (if (i64.eq (local.tee $found (i64.load (local.get $slot))) (local.get $key)) (then (return (local.get $slot))))
      (local.set $probe (i64.add (local.get $probe) (i64.const 16)))
      (br_if $probes (i64.ne (local.get $found) (i64.const 0))))
    (i64.store (local.get $slot) (local.get $key))
    (local.get $slot))

  ;; Moves the groups to the front of the table, and returns where they end.
  (func $compact (param $slot i64) (param $end i64) (result i64) (local $to i64)
    (local.set $to (local.get $slot))
    (loop $slots
      (if (i64.ne (i64.load (local.get $slot)) (i64.const 0)) (then
        (call $swap (local.get $to) (local.get $slot))
        (local.set $to (i64.add (local.get $to) (i64.const 16)))))
      (br_if $slots (i64.ne (local.tee $slot (i64.add (local.get $slot) (i64.const 16))) (local.get $end))))
    (local.get $to))

  (func $swap (param $a i64) (param $b i64) (local $key i64) (local $amount i64)
    (local.set $key (i64.load (local.get $a)))
    (local.set $amount (i64.load offset=8 (local.get $a)))
    (i64.store (local.get $a) (i64.load (local.get $b)))
    (i64.store offset=8 (local.get $a) (i64.load offset=8 (local.get $b)))
    (i64.store (local.get $b) (local.get $key))
    (i64.store offset=8 (local.get $b) (local.get $amount)))

  ;; Quicksort by amount, with Hoare's partition round the first group.
  (func $sort (param $start i64) (param $end i64) (local $low i64) (local $high i64) (local $pivot i64)
    (loop $upper_parts
      (if (i64.le_u (i64.sub (local.get $end) (local.get $start)) (i64.const 16)) (then (return)))
      (local.set $pivot (i64.load offset=8 (local.get $start)))
      (local.set $low (i64.sub (local.get $start) (i64.const 16)))
      (local.set $high (local.get $end))
      (loop $partition
        (loop $up (br_if $up (i64.lt_u
          (i64.load offset=8 (local.tee $low (i64.add (local.get $low) (i64.const 16)))) (local.get $pivot))))
        (loop $down (br_if $down (i64.gt_u
          (i64.load offset=8 (local.tee $high (i64.sub (local.get $high) (i64.const 16)))) (local.get $pivot))))
        (if (i64.lt_u (local.get $low) (local.get $high)) (then
          (call $swap (local.get $low) (local.get $high))
          (br $partition))))
      (call $sort (local.get $start) (local.tee $start (i64.add (local.get $high) (i64.const 16))))
      (br $upper_parts)))

  (func $record_keys (param $group i64) (param $end i64)
    (loop $groups
      (call $record (i64.load (local.get $group)))
      (br_if $groups (i64.ne (local.tee $group (i64.add (local.get $group) (i64.const 16))) (local.get $end)))))

  (func $random (param $below i32) (result i32)
    (global.set $seed (i64.add (i64.mul (global.get $seed) (i64.const 6364136223846793005)) (i64.const 1)))
    (i32.wrap_i64 (i64.shr_u
      (i64.mul (i64.shr_u (global.get $seed) (i64.const 32)) (i64.extend_i32_u (local.get $below))) (i64.const 32))))

  (func $record (param $value i64)
    (global.set $checksum
      (i64.add (i64.mul (i64.rotl (global.get $checksum) (i64.const 7)) (i64.const 5)) (local.get $value))))

  ;; Each nibble becomes one of the letters a to p.
  (func $print_checksum
    (i64.store $output (i32.const 0) (i64.const 0x11_00000010))
    (i64.store $output (i32.const 16) (call $letters (global.get $checksum)))
    (i64.store $output (i32.const 24) (call $letters (i64.shr_u (global.get $checksum) (i64.const 4))))
    (i32.store8 $output (i32.const 32) (i32.const 10))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

  (func $letters (param $bits i64) (result i64)
    (i64.add (i64.and (local.get $bits) (i64.const 0x0f0f0f0f0f0f0f0f)) (i64.const 0x6161616161616161))))
