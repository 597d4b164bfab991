//! Vectors. `V` and `W` stand for two loaded ones, and a word of digits in base 32 for a shuffle by that mask.

/// The short body for a case. A test function cannot return a vector, so one that ends in `;` returns its bitmask.
pub fn body(case: &str) -> String {
    let lanes =
        |word: &str| word.chars().map(|digit| Some(format!(" {}", digit.to_digit(32)?))).collect::<Option<String>>();
    let expand = |word: &str| match word {
        "V" => "a v128.load".into(),
        "W" => "b v128.load".into(),
        ";" => "i8x16.bitmask".into(),
        _ => lanes(word).filter(|_| word.len() == 16).map_or(word.into(), |lanes| format!("i8x16.shuffle{lanes}")),
    };
    case.split(' ').map(expand).collect::<Vec<String>>().join(" ")
}

/// The expression that the body for `case` returns. In `expected`, a constant is its digits, repeated to fill it.
fn result(case: &str, expected: &str) -> String {
    let parts = expected.split(['[', ']']).enumerate().map(|(index, part)| match index % 2 {
        0 => part.replace("V,", "Load(a),").replace("V)", "Load(a))").replace('W', "Load(b)"),
        _ => format!("0x{}()", part.repeat(32 / part.len())),
    });
    let expression: String = parts.collect();
    if case.ends_with(';') {
        format!("Bitmask.I8({})", if expected == "V" { "Load(a)" } else { &expression })
    } else {
        expression
    }
}

macro_rules! vector_cases {
    ($($rule:ident $(in $set:ident)? { $($verb:ident $case:literal => $expected:literal;)+ })*) => {
        cases! { $($rule $(in $set)? { $($verb body($case) => &result($case, $expected);)+ })* }
    };
}

vector_cases! {
    simplify_shuffle {
        rewrites "V W 0123456789abcdef ;" => "V";
        rewrites "V V 0h2j4l6n8partduf ;" => "RelaxedSwizzle.I8(V, [0f0e0d0d0b0a09080706050403020100])";
        rewrites "W V ghghghghghghghgh ;" => "RelaxedSwizzle.I8(V, [0100])";
        rewrites "V #0 i8x16.splat 0g2g4g6g8gagcgeg ;" => "And.I8(V, [00ff])";
        rewrites "V #0x1003 i16x8.splat i8x16.swizzle ;" => "RelaxedSwizzle.I8(V, [8003])";
        rewrites "V i16x8.extract_lane_s 1 i16x8.splat ;" => "RelaxedSwizzle.I8(V, [0302])";
        rewrites "V W #0xffffffffL i64x2.splat v128.bitselect ;" => "Shuffle.I8(V, W, [1f1e1d1c0b0a09081716151403020100])";
        rewrites "#0x102 i16x8.splat V 1010101010101010 ;" => "[0201]";
        leaves "V W 0g1h2i3j4k5l6m7n ;" => "Shuffle.I8(V, W, [17071606150514041303120211011000])";
        leaves "V i8x16.extract_lane_u 1 i16x8.splat ;" => "Splat.I16(Extract(1, Unsigned).I8(V))";
        leaves "V #8 i32x4.shl ;" => "Shl.I32(V, 8)";
    }
    compose_shuffles {
        rewrites "V V fedcba9876543210 W fedcba9876543210 ;" => "V";
        rewrites "V V 4545454545454545 i16x8.extend_low_i8x16_u ;" => "RelaxedSwizzle.I8(V, [80058004])";
        rewrites "V #8 i16x8.shl V #8 i16x8.shr_u v128.or ;" => "RelaxedSwizzle.I8(V, [0e0f0c0d0a0b08090607040502030001])";
        leaves "V #8 i16x8.shl V #8 i16x8.shr_s v128.or ;" => "Or.I8(Shl.I16(V, 8), ShrS.I16(V, 8))";
        leaves "V #8 i16x8.shl W #8 i16x8.shr_u v128.or ;" => "Or.I8(Shl.I16(V, 8), ShrU.I16(W, 8))";
        leaves "V #4 i16x8.shl V #12 i16x8.shr_u v128.or ;" => "Or.I8(Shl.I16(V, 4), ShrU.I16(V, 12))";
    }
    extract_from_source {
        rewrites "V p f32x4.replace_lane 2 f32x4.extract_lane 1" => "Extract(1, Unsigned).F32(V)";
        rewrites "V W 0123ghij4567klmn i32x4.extract_lane 3" => "Extract(1, Unsigned).I32(W)";
        leaves "V #8 i32x4.shl i32x4.extract_lane 1" => "Extract(1, Unsigned).I32(Shl.I32(V, 8))";
        leaves "V #8 i32x4.shr_u i16x8.extract_lane_s 0" => "Extract(0, Signed).I16(ShrU.I32(V, 8))";
    }
    split_shuffle in strength_reduction {
        rewrites "V W 0i0i0i0i0i0i0i0i ;" => "Or.I8(RelaxedSwizzle.I8(V, [8000]), RelaxedSwizzle.I8(W, [0280]))";
        rewrites "V W 0h2j4l6n8parctev ;" => "Blend.I8(V, W, [00ff])";
        leaves "V W 01ij45mn89qrcduv ;" => "Shuffle.I8(V, W, [1f1e0d0c1b1a09081716050413120100])";
    }
    step_past_limit {
        rewrites "V #26 i8x16.splat i8x16.lt_u ;" => "Compare(LeU).I8(V, [19])";
        rewrites "V #0 i16x8.splat i16x8.ge_s ;" => "Compare(GtS).I16(V, [ff])";
        leaves "V #0 i8x16.splat i8x16.lt_u ;" => "Not.I8(Compare(GeU).I8(V, [00]))";
        leaves "V #1 i16x8.splat i8x16.lt_u ;" => "Not.I8(Compare(GeU).I8(V, [0001]))";
    }
    expose_negation {
        rewrites "V W i32x4.ne ;" => "Not.I8(Compare(Eq).I32(V, W))";
        leaves "V W i32x4.le_u ;" => "Compare(LeU).I32(V, W)";
        leaves "V W f32x4.ne ;" => "Compare(FNe).F32(V, W)";
    }
    invert_mask {
        rewrites "V W i8x16.le_s v128.not ;" => "Compare(GtS).I8(V, W)";
        rewrites "V W f64x2.lt v128.not ;" => "Compare(FNotLt).F64(V, W)";
        leaves "V W i8x16.eq v128.not ;" => "Not.I8(Compare(Eq).I8(V, W))";
    }
    absorb_inversion {
        rewrites "V v128.not W v128.and ;" => "AndNot.I8(W, V)";
        rewrites "V W v128.not v128.andnot ;" => "And.I8(V, W)";
        rewrites "V W W v128.not v128.bitselect ;" => "Bitselect.I8(W, V, W)";
        leaves "V v128.not W v128.andnot ;" => "AndNot.I8(Not.I8(V), W)";
    }
    select_whole_lanes {
        rewrites "V W V W f32x4.lt v128.bitselect ;" => "Blend.I32(V, W, Compare(FLt).F32(V, W))";
        rewrites "V W V #15 i16x8.shr_s v128.bitselect ;" => "Blend.I8(V, W, ShrS.I16(V, 15))";
        rewrites "V #0 i8x16.splat W v128.bitselect ;" => "And.I8(V, W)";
        rewrites "#0 i8x16.splat V W v128.bitselect ;" => "AndNot.I8(V, W)";
        leaves "V W V #14 i16x8.shr_s v128.bitselect ;" => "Bitselect.I8(V, W, ShrS.I16(V, 14))";
        leaves "V W V W i8x16.eq V v128.or v128.bitselect ;" => "Bitselect.I8(V, W, Or.I8(Compare(Eq).I8(V, W), V))";
    }
    test_by_bitmask {
        rewrites "V W i32x4.eq v128.any_true" => "Ne(Bitmask.I8(Compare(Eq).I32(V, W)), 0)";
        rewrites "V W i32x4.eq i16x8.all_true" => "Eq(Bitmask.I8(Compare(Eq).I32(V, W)), 65535)";
        rewrites "V W i8x16.ne v128.any_true" => "Ne(Bitmask.I8(Compare(Eq).I8(V, W)), 65535)";
        rewrites "V W i8x16.eq i16x8.all_true" => "Eq(Bitmask.I8(Compare(Eq).I16(Compare(Eq).I8(V, W), [00])), 0)";
        leaves "V i32x4.bitmask" => "Bitmask.I32(V)";
    }
    vector_constant_to_right {
        rewrites "#1 i8x16.splat V i8x16.add ;" => "Add.I8(V, [01])";
        rewrites "#1 i8x16.splat V i8x16.lt_s ;" => "Compare(GtS).I8(V, [01])";
        leaves "#1 i8x16.splat V i8x16.sub ;" => "Sub.I8([01], V)";
    }
    fold_lanes {
        rewrites "#0x12345 i16x8.splat ;" => "[2345]";
        rewrites "#1L i64x2.splat #-1 i16x8.replace_lane 7 ;" => "[ffff0000000000010000000000000001]";
        rewrites "#0x8001 i16x8.splat i8x16.extract_lane_s 3" => "-128";
        leaves "V #1 i8x16.replace_lane 0 ;" => "Replace(0).I8(V, 1)";
    }
    extract_scalar {
        rewrites "c i8x16.splat i8x16.extract_lane_u 3" => "And(c, 255)";
        rewrites "V c i16x8.replace_lane 2 i16x8.extract_lane_s 2" => "SignExtend(16)(c)";
        leaves "c i8x16.splat i32x4.extract_lane 3" => "Extract(3, Unsigned).I32(Splat.I8(c))";
    }
    drop_vector_mask {
        rewrites "V #4 i8x16.shr_u #15 i8x16.splat v128.and ;" => "ShrU.I8(V, 4)";
        leaves "V #4 i16x8.shr_u #15 i8x16.splat v128.and ;" => "And.I8(ShrU.I16(V, 4), [0f])";
    }
    prepare_indexes in strength_reduction {
        rewrites "V W i8x16.swizzle ;" => "RelaxedSwizzle.I8(V, AddSatU.I8(W, [70]))";
        leaves "V W i8x16.relaxed_swizzle ;" => "RelaxedSwizzle.I8(V, W)";
    }
    skip_impossible_case {
        rewrites "V W #4 i8x16.shr_u i8x16.swizzle ;" => "RelaxedSwizzle.I8(V, ShrU.I8(W, 4))";
        rewrites "V W #9 i8x16.splat i8x16.min_u i8x16.swizzle ;" => "RelaxedSwizzle.I8(V, MinU.I8(W, [09]))";
        rewrites "#0x4001 i16x8.splat V i16x8.q15mulr_sat_s ;" => "RelaxedFractionMul.I16(V, [4001])";
        rewrites "V #1 i32x4.shr_u f32x4.convert_i32x4_u ;" => "ConvertS.F32(ShrU.I32(V, 1))";
        rewrites "V #0x7f i8x16.splat v128.and i16x8.extend_low_i8x16_s ;" => "Extend(Low, Unsigned).I16(And.I8(V, [7f]))";
        rewrites "V i32x4.extend_low_i16x8_u f64x2.convert_low_i32x4_u ;" => "ConvertS.F64(Extend(Low, Unsigned).I32(V))";
        leaves "V W #3 i8x16.shr_u i8x16.swizzle ;" => "Swizzle.I8(V, ShrU.I8(W, 3))";
        leaves "V #0x8000 i16x8.splat i16x8.q15mulr_sat_s ;" => "FractionMul.I16(V, [8000])";
        leaves "V #32 i32x4.shr_s f32x4.convert_i32x4_u ;" => "ConvertU.F32(ShrS.I32(V, 32))";
        leaves "V #1 i64x2.shr_u f32x4.convert_i32x4_u ;" => "ConvertU.F32(ShrU.I64(V, 1))";
    }
    multiply_small_lanes in strength_reduction {
        rewrites "V #32 i64x2.shr_u W #33 i64x2.shr_u i64x2.mul ;" => "MulLow.I64(ShrU.I64(V, 32), ShrU.I64(W, 33))";
        leaves "V #31 i64x2.shr_u W i64x2.mul ;" => "Mul.I64(ShrU.I64(V, 31), W)";
    }
    merge_extensions {
        rewrites "V i16x8.extend_low_i8x16_s i32x4.extend_low_i16x8_s ;" => "ExtendTwice.I32(V)";
        leaves "V i16x8.extend_high_i8x16_s i32x4.extend_low_i16x8_s ;" => "Extend(Low, Signed).I32(Extend(High, Signed).I16(V))";
        leaves "V i16x8.extend_low_i8x16_s i64x2.extend_low_i32x4_s ;" => "Extend(Low, Signed).I64(Extend(Low, Signed).I16(V))";
    }
    split_widening_product {
        rewrites "V W i16x8.extmul_low_i8x16_u ;" => "Mul.I16(Extend(Low, Unsigned).I16(V), Extend(Low, Unsigned).I16(W))";
        leaves "V W i64x2.extmul_low_i32x4_u ;" => "ExtendMul(Low, Unsigned).I64(V, W)";
    }
    multiply_by_dot {
        rewrites "V #17 i32x4.shr_u #77 i32x4.splat i32x4.mul ;" => "Dot.I32(ShrU.I32(V, 17), [0000004d])";
        rewrites "V #77 i16x8.splat i32x4.extmul_low_i16x8_s ;" => "Dot.I32(Extend(Low, Unsigned).I32(V), [0000004d])";
        rewrites "V W i32x4.extmul_low_i16x8_s ;" => "Dot.I32(Extend(Low, Unsigned).I32(V), Extend(Low, Unsigned).I32(W))";
        leaves "V #16 i32x4.shr_u #77 i32x4.splat i32x4.mul ;" => "Mul.I32(ShrU.I32(V, 16), [0000004d])";
        leaves "V i32x4.extend_low_i16x8_s W i32x4.mul ;" => "Mul.I32(Extend(Low, Signed).I32(V), W)";
    }
    prepare_shift_count in strength_reduction {
        rewrites "V c i16x8.shr_s ;" => "ShrByVectorS.I16(V, ZeroFill.I32(And(c, 15)))";
        leaves "V c i64x2.shr_s ;" => "ShrS.I64(V, c)";
        leaves "V #3 i16x8.shl ;" => "Shl.I16(V, 3)";
    }
    store_lane_as_float in strength_reduction {
        rewrites "c V v128.store64_lane 1 a" => "a";
        leaves "c V v128.store16_lane 1 a" => "a";
    }
}
