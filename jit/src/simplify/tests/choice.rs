//! Selects.

/// `p >= high ? high : p <= low ? low : converted`
fn clip(low: i32, high: i32, converted: &str) -> String {
    format!("#{high} #{low} p {converted} p #{low}F f32.le select p #{high}F f32.ge select")
}

cases! {
    decide_select {
        rewrites "a b c #4 or select" => "a";
        rewrites "a b #0 select" => "b";
        rewrites "p p c select" => "p";
        leaves "a b c #4 xor select" => "Select(Xor(c, 4), a, b)";
    }
    select_on_value {
        rewrites "a b c eqz select" => "Select(c, b, a)";
        rewrites "a b c #0 ne select" => "Select(c, a, b)";
        leaves "a b m i64.eqz select" => "Select(Eq(m, 0), a, b)";
        leaves "a b c #1 eq select" => "Select(Eq(c, 1), a, b)";
    }
    choose_between_equals {
        rewrites "b a a b eq select" => "a";
        rewrites "b a a b ne select" => "b";
        rewrites "a #0 a select" => "a";
        leaves "v u u v f64.eq select" => "Select(FEq(u, v), v, u)";
        leaves "#0 a a select" => "Select(a, 0, a)";
    }
    add_condition {
        rewrites "a #1 add a b c lt_u select" => "Add(a, LtU(b, c))";
        rewrites "a a #1 sub b c lt_s select" => "Sub(a, GeS(b, c))";
        rewrites "m #1L i64.add m c select" => "Add(m, Low32(Ne(c, 0)))";
        rewrites "#1 #0 c select" => "Ne(c, 0)";
        rewrites "#0 #1 c select" => "Eq(c, 0)";
        leaves "a #2 add a c select" => "Select(c, Add(a, 2), a)";
        leaves "a #1 add b c select" => "Select(c, Add(a, 1), b)";
        leaves "p #1F f32.add p c select" => "Select(c, FAdd(p, 1.0), p)";
        // The bits of these differ by one.
        leaves "#0x1.000002p0F #1F c select" => "Select(c, 1.0000001192092896, 1.0)";
    }
    select_by_mask {
        rewrites "c #0 a b lt_s sub and" => "Select(LtS(a, b), c, 0)";
        leaves "c #0 a sub and" => "And(c, Sub(0, a))";
    }
    absolute_value {
        rewrites "#0 a sub a a #0 lt_s select" => "Abs(a)";
        rewrites "m #0L m i64.sub m #-1L i64.gt_s select" => "Abs(m)";
        rewrites "a f32.convert_i32_s =p p f32.neg p p #0F f32.lt select" => "Abs(ConvertS(a))";
        leaves "a #0 a sub a #0 lt_s select" => "Select(LtS(a, 0), a, Sub(0, a))";
        leaves "#0 a sub a a #2 lt_s select" => "Select(LtS(a, 2), Sub(0, a), a)";
        leaves "p f32.neg p p #0F f32.lt select" => "Select(FLt(p, 0.0), Neg(p), p)";
        leaves "#0F p f32.sub p p #0F f32.lt select" => "Select(FLt(p, 0.0), FSub(0.0, p), p)";
    }
    clip_after_converting {
        rewrites clip(-128, 127, "trunc_sat_f32_s extend8_s") => "Select(GtS(Select(LtS(SaturateS(p), -128), -128, \
            SaturateS(p)), 127), 127, Select(LtS(SaturateS(p), -128), -128, SaturateS(p)))";
        leaves clip(1, 9, "trunc_sat_f32_s") => "Select(FGe(p, 9.0), 9, Select(FLe(p, 1.0), 1, SaturateS(p)))";
        leaves clip(-9, -1, "trunc_sat_f32_s") => "Select(FGe(p, -1.0), -1, Select(FLe(p, -9.0), -9, SaturateS(p)))";
        leaves clip(-9, 9, "trunc_f32_s") => "Select(FGe(p, 9.0), 9, Select(FLe(p, -9.0), -9, TruncateS(p)))";
        leaves clip(-9, 9, "trunc_sat_f32_u") => "Select(FGe(p, 9.0), 9, Select(FLe(p, -9.0), -9, SaturateU(p)))";
        leaves clip(-9, 128, "trunc_sat_f32_s extend8_s")
            => "Select(FGe(p, 128.0), 128, Select(FLe(p, -9.0), -9, SignExtend(8)(SaturateS(p))))";
        leaves clip(-9, 9, "trunc_sat_f32_s").replace("#9F", "#8F")
            => "Select(FGe(p, 8.0), 9, Select(FLe(p, -9.0), -9, SaturateS(p)))";
    }
}
