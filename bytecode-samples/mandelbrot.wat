;; Draws the Mandelbrot set in text.
;;
;; Nearly all the time goes to the floating-point loop in $escape_time, which is called once for each character.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  ;; Bytes 0 to 7 tell fd_write where the picture is, and 8 to 11 receive its count.
  (global $shades i32 (i32.const 16))
  (data (i32.const 16) " .:-=+*#%@")
  (global $picture i32 (i32.const 32))

  ;; How many steps of z = z² + c it takes z to leave the circle of radius 2, or $limit if it stays inside.
  (func $escape_time (export "escape_time") (param $c_re f64) (param $c_im f64) (param $limit i32) (result i32)
    (local $re f64) (local $im f64) (local $re_squared f64) (local $im_squared f64) (local $steps i32)
    (block $escaped
      (loop $step
        (local.set $im (f64.add (f64.mul (f64.add (local.get $re) (local.get $re)) (local.get $im)) (local.get $c_im)))
        (local.set $re (f64.add (f64.sub (local.get $re_squared) (local.get $im_squared)) (local.get $c_re)))
        (local.set $re_squared (f64.mul (local.get $re) (local.get $re)))
        (local.set $im_squared (f64.mul (local.get $im) (local.get $im)))
        (br_if $escaped (f64.gt (f64.add (local.get $re_squared) (local.get $im_squared)) (f64.const 4)))
        (local.set $steps (i32.add (local.get $steps) (i32.const 1)))
        (br_if $step (i32.lt_u (local.get $steps) (local.get $limit)))))
    (local.get $steps))

  ;; One shade darker each time the escape time doubles. Points that never escape get the last.
  (func $shade (param $steps i32) (result i32)
    (local $doublings i32)
    (local.set $doublings (i32.sub (i32.const 31) (i32.clz (i32.or (local.get $steps) (i32.const 1)))))
    (i32.load8_u
      (i32.add (global.get $shades)
        (select (local.get $doublings) (i32.const 9) (i32.lt_u (local.get $doublings) (i32.const 9))))))

  (func (export "_start")
    (local $re f64) (local $im f64) (local $end i32)
    (local.set $end (global.get $picture))
    (local.set $im (f64.const -1.125))
    (loop $row
      (local.set $re (f64.const -2))
      (loop $column
        (i32.store8 (local.get $end)
          (call $shade (call $escape_time (local.get $re) (local.get $im) (i32.const 10000))))
        (local.set $end (i32.add (local.get $end) (i32.const 1)))
        (br_if $column (f64.lt (local.tee $re (f64.add (local.get $re) (f64.const 0.03125))) (f64.const 0.5))))
      (i32.store8 (local.get $end) (i32.const 10))
      (local.set $end (i32.add (local.get $end) (i32.const 1)))
      (br_if $row (f64.le (local.tee $im (f64.add (local.get $im) (f64.const 0.0625))) (f64.const 1.125))))

    (i32.store (i32.const 0) (global.get $picture))
    (i32.store (i32.const 4) (i32.sub (local.get $end) (global.get $picture)))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
