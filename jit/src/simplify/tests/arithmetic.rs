//! Constants, canonical order, and integer arithmetic.

cases! {
    fold_constant {
        rewrites "#6 #7 mul" => "42";
        rewrites "a load8_u #256 lt_u" => "1; Load";
        rewrites "#7 #2 div_s" => "3;";
        rewrites "#2.5F trunc_f32_s" => "2;";
        leaves "a load8_u #255 lt_u" => "LtU(Load(a), 255)";
        leaves "#1 #0 div_u" => "DivU(1, 0)";
        leaves "#0x80000000 #-1 div_s" => "DivS(-2147483648, -1)";
        leaves "#nanF trunc_f32_s" => "TruncateS(NaN)";
        leaves "#0 a div_u drop b" => "b; Divide";
    }
    order_operands {
        rewrites "b a add a b add sub" => "0";
        rewrites "#3 a mul" => "Mul(a, 3)";
        leaves "b a sub" => "Sub(b, a)";
        leaves "q p f32.copysign" => "Copysign(q, p)";
    }
    drop_identity {
        rewrites "a #0 add #32 shl #1 mul" => "a";
        rewrites "a a and a or" => "a";
        rewrites "a a xor" => "0";
        leaves "a #33 shl" => "Shl(a, 33)";
        leaves "m #32L i64.shl" => "Shl(m, 32)";
        leaves "p p f32.sub" => "FSub(p, p)";
    }
    combine_constants {
        rewrites "a #5 add #3 sub" => "Add(a, 2)";
        rewrites "a #12 and #6 and" => "And(a, 4)";
        rewrites "a #12 or #6 or" => "Or(a, 14)";
        rewrites "a #12 xor #6 xor" => "Xor(a, 10)";
        leaves "a #5 add #3 xor" => "Xor(Add(a, 5), 3)";
        leaves "p #5F f32.add #3F f32.add" => "FAdd(FAdd(p, 5.0), 3.0)";
    }
    subtract_constant {
        rewrites "a #3 sub" => "Add(a, -3)";
        leaves "#3 a sub" => "Sub(3, a)";
    }
    multiply_by_power_of_two {
        rewrites "a #8 mul" => "Shl(a, 3)";
        rewrites "a #0x80000000 mul" => "Shl(a, 31)";
        leaves "a #12 mul" => "Mul(a, 12)";
    }
    cancel_terms {
        rewrites "a b add b sub" => "a";
        rewrites "a b add a sub" => "b";
        rewrites "a b sub b add" => "a";
        rewrites "a a b sub sub" => "b";
        rewrites "a #0 b sub add" => "Sub(a, b)";
        leaves "a b sub a add" => "Add(a, Sub(a, b))";
        leaves "a b a sub sub" => "Sub(a, Sub(b, a))";
        leaves "p q f32.add q f32.sub" => "FSub(FAdd(p, q), q)";
    }
    multiply_by_shifting in strength_reduction {
        rewrites "a #33 mul" => "Add(a, Shl(a, 5))";
        rewrites "a #31 mul" => "Sub(Shl(a, 5), a)";
        leaves "a #35 mul" => "Mul(a, 35)";
        leaves "a #-1 mul" => "Mul(a, -1)";
    }
    divide_by_constant {
        rewrites "a #10 div_u" => "Low32(ShrU(Mul(Low32(a), 3435973837), 35));";
        rewrites "m #14L i64.div_u" => "ShrU(MulHighU(ShrU(m, 1), 5270498306774157605), 1);";
        rewrites "a #8 rem_u" => "And(a, 7);";
        rewrites "a #4 div_s" => "ShrS(Add(a, ShrU(ShrS(a, 31), 30)), 2);";
        rewrites "a load8_u #4 div_s" => "ShrU(Load(a), 2); Load";
        leaves "a #-1 div_s" => "DivS(a, -1)";
        leaves "a #0 rem_u" => "RemU(a, 0)";
    }
}
