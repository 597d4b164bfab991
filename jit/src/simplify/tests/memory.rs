//! Loads, stores and checks. An access at a parameter may trap, and one at a small constant cannot.

use super::gives;

cases! {
    look_past_store {
        rewrites "a b store a c store offset=4 a load" => "b; 2 Store";
        rewrites "a load a #4 sub c store a load sub" => "0; Load, Store";
        rewrites "#256 b store a #255 and c store8 #256 load" => "b; 2 Store";
        leaves "a b store a c store offset=3 a load" => "Load(a)";
        leaves "a b store a #3 sub c store a load" => "Load(a)";
        leaves "a b store c c store a load" => "Load(a)";
        leaves "#256 b store a #255 and c store16 #256 load" => "Load(256)";
    }
    forward_store {
        rewrites "a b store c global.set $g a load" => "b";
        rewrites "a b store a f32.load" => "Reinterpret(b)";
        rewrites "a b store a load8_u offset=1" => "And(ShrU(b, 8), 255)";
        rewrites "a b store16 a load16_s" => "SignExtend(16)(b)";
        rewrites "a m i64.store a load offset=4" => "Low32(ShrU(m, 32))";
        leaves "a b store8 a load16_u" => "Load(a)";
        leaves "a b store a load offset=1" => "Load(a+1)";
        leaves "a u f64.store a f32.load" => "Load(a)";
    }
    reuse_earlier_effect {
        rewrites "a load a load sub" => "0; Load";
        rewrites "global.get $g a b store global.get $g sub" => "0; Store";
        rewrites "a table.get 0 drop a table.get 0 drop b" => "b; Check";
        leaves "a load b call $callee drop a load sub" => "Sub(Load(a), Load(a))";
        leaves "global.get $g b call $callee drop global.get $g sub" => "Sub(g, g)";
        leaves "a load8_u a load8_s sub" => "Sub(Load(a), Load(a))";
        leaves "c if a load drop end a load" => "Load(a); If, Region, 2 Load";
    }
    choose_between_loads {
        rewrites "a load b load lt_s =x a b x select load" => "Select(LtS(Load(a), Load(b)), Load(a), Load(b)); 2 Load";
        leaves "a load drop a b c select load" => "Load(Select(c, a, b))";
        leaves "a load b load drop drop c c store a b c select load" => "Load(Select(c, a, b))";
    }
    load_through_phi {
        rewrites "c if a b store else a #7 store end a load" => "Phi(7, b)";
        rewrites "loop global.get $g #3 mul global.set $g a load br_if 0 end global.get $g" => "Mul(Phi, 3)";
        leaves "c if a b store end a load" => "Load(a)";
        leaves "c if a b store8 else a c store8 end a load8_u" => "Load(a)";
        // Loading before the loop could trap before the store to the global.
        leaves "loop b global.set $g a a load #3 mul local.tee $x store x br_if 0 end x" => "Mul(Load(a), 3)";
    }
    drop_unused_load {
        rewrites "global.get $g drop a" => "a;";
        rewrites "#65532 load drop a" => "a;";
        leaves "#65533 load drop a" => "a; Load";
        leaves "a load drop a b div_u drop a b mul drop c" => "c; Load, Divide";
    }
    drop_silent_store {
        rewrites "a a load store b" => "b; Load";
        rewrites "a a load16_s store8 b" => "b; Load";
        leaves "a a load8_u store b" => "b; Load, Store";
        leaves "a a load store8 offset=1 b" => "b; Load, Store";
        leaves "a a load b c store store b" => "b; Load, 2 Store";
    }
    drop_overwritten_store {
        rewrites "a b store a c store a load" => "c; Store";
        rewrites "#8 b store8 #8 c store b" => "b; Store";
        rewrites "a global.set $g #8 b store c global.set $g global.get $g" => "c; 2 Store";
        leaves "a b store8 a c store b" => "b; 2 Store";
        leaves "a b store a c store8 b" => "b; 2 Store";
        leaves "a b store b c div_u drop a c store b" => "b; 2 Store, Divide";
        leaves "a global.set $g b load drop c global.set $g b" => "b; Load, 2 Store";
        leaves "a b store c global.set $g a c store b" => "b; 3 Store";
        leaves "#8 b store #10 load #8 c store" => "Load(10); Load, 2 Store";
    }
    drop_passing_check {
        rewrites "a #3 and table.get 0 drop b" => "b;";
        leaves "a #7 and table.get 0 drop b" => "b; Check";
        leaves "ref.null func ref.as_non_null drop a" => "a; Check";
    }
}

#[test]
fn a_state_phi_is_made_only_for_the_slice_that_differs() {
    let reads_after = |write: &str| format!("a load global.get $g add c if {write} end a load global.get $g add sub");
    for (write, states) in [("", 0), ("b b store", 1), ("b global.set $g", 1), ("b call $callee drop", 2)] {
        assert_eq!(crate::testing::Fixture::short(&reads_after(write)).built().graph.named("Phi").len(), states);
    }
}

#[test]
fn a_global_is_read_once_however_memory_is_written() {
    gives("global.get $g a a store global.get $g b b store global.get $g add add", "Add(g, Add(g, g)); Load, 2 Store");
}
