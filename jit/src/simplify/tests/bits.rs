//! Masks, shifts and changes of width.

cases! {
    drop_redundant_mask {
        rewrites "a #24 shr_u #255 and" => "ShrU(a, 24)";
        leaves "a #24 shr_s #255 and" => "And(ShrS(a, 24), 255)";
        leaves "a #23 shr_u #255 and" => "And(ShrU(a, 23), 255)";
    }
    drop_count_mask {
        rewrites "a b #31 and shl" => "Shl(a, b)";
        rewrites "m n #63L i64.and i64.rotr" => "Rotr(m, n)";
        leaves "a b #15 and shl" => "Shl(a, And(b, 15))";
        leaves "m n #31L i64.and i64.shl" => "Shl(m, And(n, 31))";
    }
    combine_shifts {
        rewrites "a #2 shl #3 shl" => "Shl(a, 5)";
        rewrites "a #34 shr_s #3 shr_s" => "ShrS(a, 5)";
        leaves "a #16 shr_s #16 shr_s" => "ShrS(ShrS(a, 16), 16)";
        leaves "a #2 shr_s #3 shr_u" => "ShrU(ShrS(a, 2), 3)";
    }
    extend_by_shifts {
        rewrites "a #24 shl #24 shr_s" => "SignExtend(8)(a)";
        rewrites "m #32L i64.shl #32L i64.shr_s" => "SignExtend(32)(m)";
        rewrites "a #20 shl #20 shr_u" => "And(a, 4095)";
        leaves "a #20 shl #20 shr_s" => "ShrS(Shl(a, 20), 20)";
        leaves "a #24 shl #16 shr_s" => "ShrS(Shl(a, 24), 16)";
    }
    form_rotation {
        rewrites "a #5 shl a #27 shr_u or" => "Rotl(a, 5)";
        rewrites "m #59L i64.shr_u m #5L i64.shl i64.or" => "Rotl(m, 5)";
        leaves "a #5 shl a #27 shr_s or" => "Or(Shl(a, 5), ShrS(a, 27))";
        leaves "a #5 shl b #27 shr_u or" => "Or(Shl(a, 5), ShrU(b, 27))";
        leaves "m #5L i64.shl m #27L i64.shr_u i64.or" => "Or(Shl(m, 5), ShrU(m, 27))";
    }
    absolute_by_mask {
        rewrites "a a #31 shr_s xor a #31 shr_s sub" => "Abs(a)";
        leaves "a a #30 shr_s xor a #30 shr_s sub" => "Sub(Xor(a, ShrS(a, 30)), ShrS(a, 30))";
        leaves "b a #31 shr_s xor a #31 shr_s sub" => "Sub(Xor(b, ShrS(a, 31)), ShrS(a, 31))";
    }
    undo_extension {
        rewrites "a i64.extend_i32_s wrap_i64" => "a";
        rewrites "a f32.reinterpret_i32 reinterpret_f32" => "a";
        rewrites "m #32L i64.shr_u wrap_i64 i64.extend_i32_u" => "ShrU(m, 32)";
        leaves "m #31L i64.shr_u wrap_i64 i64.extend_i32_u" => "Low32(Low32(ShrU(m, 31)))";
        leaves "m #32L i64.shr_u wrap_i64 i64.extend_i32_s" => "SignExtend(32)(Low32(ShrU(m, 32)))";
    }
    drop_redundant_extension {
        rewrites "a load8_s extend8_s" => "Load(a)";
        rewrites "a #1 shr_u i64.extend_i32_s" => "Low32(ShrU(a, 1))";
        leaves "a load8_u extend8_s" => "SignExtend(8)(Load(a))";
        leaves "a #1 shr_s i64.extend_i32_s" => "SignExtend(32)(ShrS(a, 1))";
    }
}
