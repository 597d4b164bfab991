//! Which instructions a [short](crate::testing) body comes to.

mod vector;

use crate::testing::Fixture;

/// `expected` is a list such as `1 lea *4; 0 shl`: how many instructions start with a word and have the others.
#[track_caller]
fn emits(body: &str, expected: &str) {
    let assembly = Fixture::short(body).assembly();
    for entry in expected.split("; ") {
        let words: Vec<&str> = entry.split(' ').collect();
        let matches = |line: &&String| line.starts_with(words[1]) && words[2..].iter().all(|word| line.contains(word));
        let count = assembly.iter().filter(matches).count();
        assert_eq!(count.to_string(), words[0], "{body}: expected {entry} in {assembly:#?}");
    }
}

#[test]
fn sums_and_small_products_are_one_lea() {
    emits("a b #2 shl add #8 add", "1 lea *4+8]; 0 shl; 0 add");
    emits("m n #3L i64.shl i64.add", "1 lea *8]; 0 shl; 0 add");
    emits("a #5 mul", "1 lea *4]; 0 imul; 0 shl");
    emits("a b #4 shl add", "1 shl; 0 lea *");
}

#[test]
fn a_shift_is_fused_into_all_of_its_users_or_none() {
    emits("b #2 shl =x a x add c x add xor", "2 lea *4; 0 shl");
    emits("b #2 shl =x a x add x xor", "1 shl; 0 lea *4");
}

/// An instruction that writes memory has `],` in it.
#[test]
fn memory_is_updated_in_place_only_if_nothing_else_sees_it() {
    emits("a a load b add store c", "1 add ],; 0 mov gs:");
    emits("a a i64.load #5L i64.xor i64.store c", "1 xor qword gs:; 0 mov gs:");
    emits("a a load b sub store c", "1 sub ],; 0 mov gs:");
    for body in [
        "a b a load sub store c",
        "a a load b add store offset=4 c",
        "a a load b add store8 c",
        "a a load b add local.tee $x store x",
        "a a load local.tee $x b add store x",
    ] {
        emits(body, "1 mov ],; 0 add ],; 0 sub ],");
    }
    emits("a a load b add c c store store c", "2 mov ],; 0 add ],");
}

#[test]
fn masks_take_one_instruction() {
    emits("a b #-1 xor and", "1 andn; 0 not; 0 xor");
    emits("a a #1 sub and", "1 blsr; 0 and");
    emits("m #0L m i64.sub i64.and", "1 blsi; 0 and");
    emits("a b #1 sub and", "0 blsr; 1 and");
    emits("a #0 b sub and", "0 blsi; 1 and");
    emits("b #-1 xor =x a x and x add", "0 andn; 1 and");
}

#[test]
fn the_count_of_bzhi_is_masked_unless_it_is_known_to_be_small() {
    emits("a #1 b shl #1 sub and", "1 bzhi; 1 and 0x1f; 0 shl");
    emits("m #-1L n i64.shl #-1L i64.xor i64.and", "1 bzhi; 1 and 0x3f; 0 shl");
    emits("a #1 b #27 shr_u shl #1 sub and", "1 bzhi; 0 and");
    emits("a #1 b #26 shr_u shl #1 sub and", "1 bzhi; 1 and 0x1f");
}

#[test]
fn a_rotation_by_a_constant_is_rorx() {
    emits("a #5 rotl", "1 rorx 0x1b");
    emits("m #5L i64.shr_u m #59L i64.shl i64.or", "1 rorx 5; 0 sh");
    emits("a b rotl", "0 rorx; 1 rol cl");
}

#[test]
fn a_condition_is_added_from_the_flags() {
    emits("c #1 add c a b lt_u select", "1 cmp; 1 adc; 0 set; 0 cmov");
    emits("c a b lt_u sub", "1 cmp; 1 sbb; 0 set");
    emits("c a b ge_u add", "1 cmp; 1 sbb; 0 set");
    emits("c a eqz add", "1 cmp; 1 adc; 0 set");
    emits("c #1 add c a b lt_s select", "1 cmp; 1 cmov; 0 adc; 0 sbb; 0 set");
}

#[test]
fn a_choice_of_floats_is_a_bound_only_if_that_is_exact() {
    emits("p q p q f32.lt select", "1 vminss; 0 vblend");
    emits("q p p q f32.lt select", "1 vmaxss; 0 vblend");
    emits("u v u v f64.gt select", "1 vmaxsd; 0 vblend");
    emits("p q p q f32.le select", "0 vmin; 0 vmax; 1 vcmp; 1 vblend");
    emits("p r p q f32.lt select", "0 vmin; 0 vmax; 1 vcmp; 1 vblend");
}

/// Chooses on `test` of the value of `arithmetic`, which is needed afterwards too.
fn tested(arithmetic: &str, test: &str) -> String {
    format!("{arithmetic} =x x c x {test} select")
}

#[test]
fn flags_are_reused_for_zero_and_sign() {
    for arithmetic in ["a load b add", "a b sub", "a b and"] {
        for test in ["eqz", "#0 lt_s", "#0 ge_s"] {
            emits(&tested(arithmetic, test), "0 test; 0 cmp; 1 cmov");
        }
        emits(&tested(arithmetic, "#0 gt_s"), "1 test; 1 cmov");
    }
    emits("loop a a store a #1 sub local.tee $a br_if 0 end b", "0 test; 0 cmp");
    emits(&tested("a b #2 shl add", "eqz"), "1 lea *4; 1 test");
    emits(&tested("a b mul", "eqz"), "1 imul; 1 test");
}

#[test]
fn one_comparison_serves_two_selects() {
    emits("a b a b lt_s select b a a b lt_s select sub", "1 cmp; 2 cmov");
    emits("a b a b lt_s select b a a c lt_s select sub", "2 cmp; 2 cmov");
}

#[test]
fn the_low_half_is_kept_by_a_move() {
    emits("m #0xffffffffL i64.and", "0 and; 1 mov eax");
    emits("m #0x7fffffffL i64.and", "1 and 0x7fffffff");
}

#[test]
fn a_load_extends_and_reinterprets() {
    emits("a load8_u extend8_s", "1 movsx byte gs:; 0 movzx");
    emits("a load i64.extend_i32_s", "1 movsxd gs:; 1 mov gs:");
    emits("a load f32.reinterpret_i32", "1 vmovss gs:; 0 vmovd");
    emits("a f64.load i64.reinterpret_f64", "1 mov rax gs:; 0 vmov");
    emits("a load8_u local.tee $x extend8_s x add", "1 movzx gs:; 0 movsx gs:");
}

#[test]
fn a_load_is_never_narrowed() {
    for user in ["#255 and", "extend8_s", "#24 shr_u", "#255 and #7 eq", "#128 and eqz"] {
        emits(&format!("a load {user}"), "1 mov gs:; 0 mov byte gs:");
    }
    emits("a i64.load wrap_i64", "1 mov rax gs:");
}

#[test]
fn a_product_and_a_sum_round_separately() {
    emits("u u f64.mul v f64.add", "1 vmulsd; 1 vaddsd; 0 vf");
    emits("r p q f32.mul f32.sub", "1 vmulss; 1 vsubss; 0 vf");
}

#[test]
fn an_addition_that_may_wrap_is_not_added_to_an_offset() {
    emits("a #16 add load", "1 mov gs:[edi+0x10]");
    emits("a load offset=16", "1 mov gs:[rdi+0x10]");
    emits("a #16 add load offset=4", "1 mov gs:[r +4]");
    emits("a #1 shr_u #16 add load offset=4", "1 mov gs:[r +0x14]");
    emits("a #1 shr_u #16 sub load offset=20", "1 mov gs:[r +0x14]");
}
