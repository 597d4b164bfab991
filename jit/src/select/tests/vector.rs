//! Which instructions a [case](crate::simplify::tests::vector) on vectors comes to.

use crate::simplify::tests::vector::body;

#[track_caller]
fn emits(case: &str, expected: &str) {
    super::emits(&body(case), expected);
}

#[test]
fn a_shuffle_of_two_vectors_is_one_instruction_where_there_is_one() {
    for (mask, instruction) in [
        ("0123klmn89abstuv", "vpblendd 0xa"),
        ("01ij4567opabcdef", "vpblendw 0x12"),
        ("0h23456789abcdef", "vpblendvb"),
        ("0g1h2i3j4k5l6m7n", "vpunpcklbw"),
        ("op89qrabstcduvef", "vpunpckhwd"),
        ("01234567ghijklmn", "vpunpcklqdq"),
        ("3456789abcdefghi", "vpalignr 3"),
        ("v0123456789abcde", "vpalignr 0xf"),
        ("012389abghijopqr", "vshufps 0x88"),
        ("0123stuv89abcdef", "vinsertps 0xd0"),
    ] {
        emits(&format!("V W {mask} ;"), &format!("1 {instruction}; 0 vpshufb"));
    }
    emits("V W 02468acegikmoqsu ;", "2 vpshufb; 1 vpor; 0 vpadd");
}

#[test]
fn a_shuffle_of_one_vector_reads_a_mask_only_if_it_must() {
    for (mask, instruction) in [
        ("0000000000000000", "vpbroadcastb"),
        ("0123456701234567", "vpbroadcastq"),
        ("89abcdef01230123", "vpshufd 0xe"),
        ("2301674589abcdef", "vpshuflw 0xb1"),
        ("01234567efefefef", "vpshufhw 0xff"),
        ("8899aabbccddeeff", "vpunpckhbw"),
        ("56789abcdef01234", "vpalignr 5"),
        ("0ggg1ggg2ggg3ggg", "vpmovzxbd"),
        ("01234567gggggggg", "vpand"),
        ("ggg0123456789abc", "vpslldq 3"),
        ("23gg67ggabggefgg", "vpsrld 0x10"),
    ] {
        emits(&format!("V #0 i8x16.splat {mask} ;"), &format!("1 {instruction}; 0 vpshufb"));
    }
    emits("V #0 i8x16.splat fgdcba9876543210 ;", "1 vpshufb; 0 vpor");
}

#[test]
fn a_constant_count_is_an_immediate() {
    emits("V #35 i32x4.shl ;", "1 vpslld 3; 0 vmovd");
    emits("V #1 i8x16.shl ;", "1 vpaddb; 0 vpsll");
    emits("V #63 i64x2.shr_s ;", "1 vpcmpgtq; 0 vpsr");
    emits("V c i32x4.shl W c i32x4.shr_u v128.xor ;", "1 vmovd; 1 and 0x1f");
}

#[test]
fn a_product_of_64_bits_leaves_out_the_halves_that_are_zero() {
    emits("V W i64x2.mul ;", "3 vpmuludq");
    emits("V #0x9e3779b1L i64x2.splat i64x2.mul ;", "2 vpmuludq");
}

#[test]
fn a_load_is_folded_into_whichever_operand_can_be_in_memory() {
    let other = "c i32x4.splat";
    emits(&format!("V {other} f32x4.mul ;"), "1 vmulps gs:; 0 vmovups");
    emits(&format!("V {other} i8x16.lt_s ;"), "1 vpcmpgtb gs:; 0 vmovups");
    emits(&format!("V {other} f32x4.pmin ;"), "1 vminps gs:");
    emits(&format!("V {other} i32x4.sub ;"), "0 vpsubd gs:; 1 vmovups");
    emits(&format!("V {other} {other} f32x4.relaxed_madd ;"), "1 vfmadd gs:");
    emits(&format!("V c c store {other} i32x4.add ;"), "0 vpaddd gs:; 1 vmovups");
}

#[test]
fn a_short_load_is_folded_into_what_reads_just_its_bytes() {
    emits("a v128.load8_splat ;", "1 vpbroadcastb gs:; 0 vmovd");
    emits("a v128.load16x4_s ;", "1 vpmovsxwd gs:; 0 vmovq");
    emits("a v128.load64_zero ;", "1 vmovq gs:");
    emits("a v128.load32_zero i16x8.extend_low_i8x16_u i32x4.extend_low_i16x8_u ;", "1 vpmovzxbd gs:; 0 vmovd");
    emits("b V v128.load16_lane 3 ;", "1 vpinsrw gs:");
    emits("b V v128.load64_lane 1 ;", "1 vmovhps gs:");
    emits("a v128.load32_zero i16x8.extend_low_i8x16_u ;", "1 vmovd gs:; 0 vpmovzxbw gs:");
    emits("V i16x8.extend_low_i8x16_u ;", "1 vmovups gs:; 0 vpmovzxbw gs:");
    emits("a load8_u i16x8.splat ;", "1 movzx gs:; 0 vpbroadcastw gs:");
}

#[test]
fn a_constant_takes_a_register_only_in_a_loop() {
    let add = "a V #1 i32x4.splat i32x4.sub v128.store";
    emits(&format!("{add} a"), "1 vpsubd [");
    emits(&format!("loop {add} a #16 sub local.tee $a br_if 0 end a"), "0 vpsubd [");
}

#[test]
fn a_lane_is_stored_from_its_own_register_file() {
    emits("c V v128.store64_lane 0 a", "1 vmovsd gs:; 0 vmovq");
    emits("c V v128.store32_lane 2 a", "1 vmovss gs:; 0 vpextr");
}

#[test]
fn a_test_of_all_lanes_goes_straight_into_a_choice() {
    emits("a b V W i8x16.eq v128.any_true select", "1 vpmovmskb; 1 test; 0 set");
    emits("a b V i32x4.all_true select", "1 vpcmpeqd; 1 vpmovmskb; 0 set");
}
