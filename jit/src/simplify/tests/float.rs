//! Floats. A parameter may be a signalling NaN or either zero, and the result of arithmetic is quiet.

cases! {
    drop_sign_change {
        rewrites "p f32.neg f32.neg" => "p";
        rewrites "p f32.neg f32.abs" => "Abs(p)";
        rewrites "u f64.abs f64.abs" => "Abs(u)";
        leaves "p f32.abs f32.neg" => "Neg(Abs(p))";
        leaves "#0F p f32.sub f32.neg" => "Neg(FSub(0.0, p))";
    }
    absorb_negation {
        rewrites "p q f32.neg f32.add" => "FSub(p, q)";
        rewrites "p f32.neg q f32.sqrt f32.add" => "FSub(Sqrt(q), p)";
        rewrites "p q f32.neg f32.sub" => "FAdd(p, q)";
        rewrites "p f32.neg q f32.neg f32.mul" => "FMul(p, q)";
        leaves "p f32.neg q f32.sub" => "FSub(Neg(p), q)";
        leaves "p q f32.neg f32.mul" => "FMul(p, Neg(q))";
        leaves "p q f32.sub f32.neg" => "Neg(FSub(p, q))";
        leaves "p #0F q f32.sub f32.add" => "FAdd(p, FSub(0.0, q))";
    }
    drop_neutral_operand {
        rewrites "p q f32.add #1F f32.mul" => "FAdd(p, q)";
        rewrites "u f64.sqrt #0D f64.sub" => "Sqrt(u)";
        rewrites "p f32.sqrt q f32.ceil c select #-0F f32.add" => "Select(c, Sqrt(p), Ceil(q))";
        rewrites "a f32.convert_i32_s #0F f32.add" => "ConvertS(a)";
        leaves "p #1F f32.mul" => "FMul(p, 1.0)";
        leaves "p f32.neg #1F f32.mul" => "FMul(Neg(p), 1.0)";
        leaves "p q f32.copysign #1F f32.mul" => "FMul(Copysign(p, q), 1.0)";
        leaves "p f32.sqrt q c select #1F f32.mul" => "FMul(Select(c, Sqrt(p), q), 1.0)";
        leaves "p f32.sqrt #0F f32.add" => "FAdd(Sqrt(p), 0.0)";
        leaves "p f32.sqrt #-0F f32.sub" => "FSub(Sqrt(p), -0.0)";
    }
    double_by_adding {
        rewrites "p #2F f32.mul" => "FAdd(p, p)";
        leaves "p #-2F f32.mul" => "FMul(p, -2.0)";
    }
    divide_by_power_of_two {
        rewrites "p #4F f32.div" => "FMul(p, 0.25)";
        rewrites "u #-0.125D f64.div" => "FMul(u, -8.0)";
        leaves "u #3D f64.div" => "FDiv(u, 3.0)";
        leaves "p #0F f32.div" => "FDiv(p, 0.0)";
        // Its reciprocal is too large for an `f32`.
        leaves "p #0x1p-128F f32.div" => "FDiv(p, 2.938735877055719e-39)";
    }
    bound_by_comparing {
        rewrites "p f32.sqrt #1F f32.min" => "Select(FGt(Sqrt(p), 1.0), 1.0, Sqrt(p))";
        rewrites "u f64.ceil #-1D f64.max" => "Select(FLt(Ceil(u), -1.0), -1.0, Ceil(u))";
        leaves "p #1F f32.min" => "FMin(p, 1.0)";
        leaves "p f32.sqrt #0F f32.max" => "FMax(Sqrt(p), 0.0)";
        leaves "p f32.sqrt #-0F f32.min" => "FMin(Sqrt(p), -0.0)";
        leaves "p f32.sqrt #nanF f32.min" => "FMin(Sqrt(p), NaN)";
    }
    compute_in_single_precision {
        rewrites "p f64.promote_f32 q f64.promote_f32 f64.div f32.demote_f64" => "FDiv(p, q)";
        rewrites "p f64.promote_f32 #1.5D f64.mul f32.demote_f64" => "FMul(p, 1.5)";
        rewrites "p f64.promote_f32 f64.sqrt f32.demote_f64" => "Sqrt(p)";
        rewrites "p f32.ceil f64.promote_f32 f32.demote_f64" => "Ceil(p)";
        leaves "p f64.promote_f32 f32.demote_f64" => "Resize(Resize(p))";
        leaves "u f64.ceil f32.demote_f64 f64.promote_f32" => "Resize(Resize(Ceil(u)))";
        leaves "p f64.promote_f32 #0.1D f64.mul f32.demote_f64" => "Resize(FMul(Resize(p), 0.1))";
        leaves "p f64.promote_f32 #3D f64.mul #1D f64.add f32.demote_f64" => "Resize(FAdd(FMul(Resize(p), 3.0), 1.0))";
    }
}
