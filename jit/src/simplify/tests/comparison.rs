//! Comparisons. Those of floats must stay right for a NaN.

cases! {
    constant_to_right {
        rewrites "#3 a lt_s" => "GtS(a, 3)";
        rewrites "#3F p f32.le" => "FGe(p, 3.0)";
        leaves "b a lt_s" => "LtS(b, a)";
    }
    test_boolean {
        rewrites "a b lt_s eqz" => "GeS(a, b)";
        rewrites "p q f32.lt eqz" => "FNotLt(p, q)";
        rewrites "a #1 and #0 ne" => "And(a, 1)";
        leaves "a #2 and #0 ne" => "Ne(And(a, 2), 0)";
        leaves "m #1L i64.and #0L i64.ne" => "Ne(And(m, 1), 0)";
    }
    compare_without_offset {
        rewrites "a #3 add #5 eq" => "Eq(a, 2)";
        leaves "a #3 add #5 lt_u" => "LtU(Add(a, 3), 5)";
        leaves "a #3 add local.tee $x #5 ne x sub" => "Sub(Ne(Add(a, 3), 5), Add(a, 3))";
    }
    invert_comparison {
        rewrites "a b lt_u #1 xor" => "GeU(a, b)";
        rewrites "p q f32.ge #1 xor" => "FNotGe(p, q)";
        leaves "a b lt_u #3 xor" => "Xor(LtU(a, b), 3)";
    }
    compare_with_itself {
        rewrites "a a le_s" => "1";
        rewrites "a a lt_u" => "0";
        rewrites "p p f32.ne" => "FUnordered(p, p)";
        rewrites "p p f32.eq" => "FOrdered(p, p)";
        leaves "p p f32.le" => "FLe(p, p)";
    }
    compare_choice {
        rewrites "#3 #5 c select #4 lt_s" => "Ne(c, 0)";
        rewrites "#3 #5 c select #4 gt_s" => "Eq(c, 0)";
        rewrites "#3F #5F c select #4F f32.ne" => "1";
        leaves "#3 a c select #4 lt_s" => "LtS(Select(c, 3, a), 4)";
    }
    merge_comparisons {
        rewrites "a b lt_s a b eq or" => "LeS(a, b)";
        rewrites "a b le_u b a le_u and" => "Eq(a, b)";
        rewrites "p q f32.lt p q f32.gt or" => "FApart(p, q)";
        rewrites "p p f32.ne q q f32.ne or" => "FUnordered(p, q)";
        rewrites "p p f32.ne p #1F f32.lt or" => "FNotGe(p, 1.0)";
        leaves "a b lt_s a b lt_u or" => "Or(LtS(a, b), LtU(a, b))";
        leaves "p p f32.ne p q f32.lt or" => "Or(FUnordered(p, p), FLt(p, q))";
        leaves "p p f32.ne p #nanF f32.lt or" => "Or(FUnordered(p, p), FLt(p, NaN))";
        leaves "p p f32.ne q q f32.ne and" => "And(FUnordered(p, p), FUnordered(q, q))";
        leaves "p p f32.ne u u f64.ne or" => "Or(FUnordered(p, p), FUnordered(u, u))";
    }
}
