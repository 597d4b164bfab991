//! Phis: those that go, and the work that moves through them.

use super::{LATE_ZERO, gives};

fn either(first: &str, second: &str) -> String {
    format!("c if (result i32) {first} else {second} end")
}

fn set_in_loop(value: &str) -> String {
    format!("a =x loop c load if {value} =x end b load br_if 0 end x")
}

fn widened(first: &str, second: &str) -> String {
    format!("c if (result i64) a i64.extend_i32_{first} else b i64.extend_i32_{second} end")
}

const SWITCH: &str = "=x block block x br_table 0 1 0 1 0 end b return end x";

cases! {
    single_value {
        rewrites "a =x loop x =x b load br_if 0 end x" => "a";
        leaves "a =x loop x =y c =x b load br_if 0 end y" => "Phi";
    }
    single_value_in_cycle {
        rewrites set_in_loop("a") => "a";
        leaves set_in_loop("b") => "Phi(Phi, b)";
    }
    sink_conversion {
        rewrites widened("u", "u") => "Low32(Phi(a, b))";
        leaves widened("u", "s") => "Phi(Low32(a), SignExtend(32)(b))";
        leaves widened("s", "s") + " a i64.extend_i32_s i64.sub"
            => "Sub(Phi(SignExtend(32)(a), SignExtend(32)(b)), SignExtend(32)(a))";
    }
    split_operation in phi_splitting {
        rewrites either("#1", "#2") + " #24 mul" => "Phi(24, 48)";
        rewrites either("#1", "#5") + " #24 mul #48 lt_u" => "Phi(0, 1)";
        leaves either("#1", "a") + " #24 mul" => "Mul(Phi(1, a), 24)";
        leaves either("#1", "#2") + " =x x #24 mul x sub" => "Sub(Mul(Phi(1, 2), 24), Phi(1, 2))";
        leaves format!("#6 {} div_u", either("#0", "#2")) => "DivU(6, Phi(0, 2))";
    }
    split_choice in phi_splitting {
        rewrites either("#1 #3 a select", "b") + " " + SWITCH => "Phi(1, 3, b) or b; 2 If, Switch, Region, Phi";
        rewrites either("a b lt_u #2 add", "b") + " " + SWITCH => "Phi(2, 3, b) or b; 2 If, Switch, Region, Phi";
        leaves either("#1 #3 a select", "b") => "Phi(Select(a, 1, 3), b)";
        leaves either("#1 b a select", "b") + " " + SWITCH => "Phi(Select(a, 1, b), b) or b";
    }
}

#[test]
fn equal_phis_of_one_region_become_one() {
    gives(&format!("{LATE_ZERO} c if (result i32 i32) a a y add else b b end sub"), "0;");
}
