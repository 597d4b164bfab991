//! Branches, regions, loops and diamonds.

use super::LATE_ZERO;

/// Counts `x` up from 0, and leaves it unused.
fn counting(step: u32, test: &str) -> String {
    format!("loop x #{step} add local.tee $x {test} br_if 0 end")
}

const NESTED_PHIS: &str = "a if (result i32) b if (result i32) #1 else #2 end";

cases! {
    decide_branch {
        rewrites format!("{LATE_ZERO} y if (result i32) #1 else #2 end") => "2;";
        rewrites format!("{LATE_ZERO} block block y #9 add br_table 0 0 1 end a return end b") => "b;";
        leaves "a #1 and if (result i32) #1 else #2 end" => "Phi(1, 2); If, Region, Phi";
    }
    dissolve_region {
        rewrites format!("{LATE_ZERO} y if a a store #1 =x end x") => "0;";
        leaves "c if a a store #1 =x end x" => "Phi(0, 1); If, Region, Phi, Store";
    }
    flatten_regions {
        rewrites format!("{NESTED_PHIS} else #3 end") => "Phi(1, 2, 3); 2 If, Region, Phi";
        rewrites "a if (result i32) b if c c store end #1 else #3 end" => "Phi(1, 1, 3); 2 If, Region, Phi, Store";
        leaves format!("{NESTED_PHIS} c mul else #3 end") => "Phi(3, Mul(c, Phi(1, 2))); 2 If, 2 Region, 2 Phi";
        leaves "a if b if c c store end b b store end a" => "a; 2 If, 2 Region, State, 2 Store";
    }
    remove_empty_loop {
        rewrites counting(1, "a ne") + " b" => "b;";
        rewrites counting(4, "#400 lt_u") + " b" => "b;";
        leaves counting(2, "a ne") + " b" => "b; If, Loop, Phi";
        // The low bits show that this one never ends.
        leaves counting(4, "#402 ne") + " b" => "; Loop, Phi";
        leaves counting(1, "a le_u") + " b" => "b; If, Loop, Phi";
        leaves counting(1, "a ne") + " x" => "Add(Phi, 1); If, Loop, Phi";
        leaves counting(1, "b load drop a ne") + " b" => "b; If, Loop, Phi, Load";
        leaves "loop a br_if 0 end b" => "b; If, Loop";
        leaves "loop br 0 end a" => "; Loop";
    }
    remove_empty_diamond {
        rewrites "c if else end a" => "a;";
        rewrites "c load if b if end end a" => "a; Load";
        rewrites "c if a b store else a b store end a" => "a; Store";
        leaves "c if a load drop end a" => "a; If, Region, Load";
        leaves "c if a b div_u drop end a" => "a; If, Region, Divide";
        leaves "c if a b store else a c store end a" => "a; If, Region, 2 Store";
    }
    // Without a profile, only an edge to `unreachable` is rare.
    branch_on_each_condition in branches {
        rewrites "a b lt_s a c lt_s or if unreachable end a" => "a; 2 If, Region";
        rewrites "a b lt_s a c lt_s and if a return end unreachable" => "a; 2 If, Region";
        leaves "a b lt_s a c lt_s and if unreachable end a" => "a; If";
        leaves "a b lt_s c and if a return end unreachable" => "a; If";
        leaves "a b lt_s a c lt_s or local.tee $x if unreachable end x" => "Or(LtS(a, b), LtS(a, c)); If";
    }
    collapse_diamond in diamonds {
        rewrites "c if (result i32) a else b end" => "Select(c, a, b);";
        rewrites "a #0 lt_s if #0 a sub =a end a" => "Abs(a);";
        rewrites "p q f32.lt if (result f32) p else q end" => "Select(FNotLt(p, q), q, p);";
        rewrites "c if (result i32) a load else b load end" => "Load(Select(c, a, b)); Load";
        rewrites "c if a b store else a c store end a load" => "Select(c, b, c); Store";
        leaves "c if (result i32) a load else b end" => "Phi(Load(a), b)";
        leaves "c if (result i32) a b div_u else b a div_u end" => "Phi(DivU(a, b), DivU(b, a))";
        leaves "c if (result i32) a load8_u else b load end" => "Phi(Load(a), Load(b))";
        leaves "c if (result f32) p else q end" => "Phi(p, q)";
        leaves "p q f32.lt if p f32.sqrt q f32.div f32.sqrt r f32.div =p end p"
            => "Phi(FDiv(Sqrt(FDiv(Sqrt(p), q)), r), p)";
    }
}
