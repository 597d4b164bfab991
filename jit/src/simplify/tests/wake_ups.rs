//! Rules that look through their inputs still fire when those are found late, in any order.

use super::*;

/// Each with a body in which, once it is [delayed], only a few orders would show a lost wake-up.
const SLEEPERS: &[(&str, &str)] = &[
    ("absolute_by_mask", "a a #31 shr_s xor a #31 shr_s sub"),
    ("absolute_value", "#0 a sub a a #0 lt_s select"),
    ("add_condition", "m #1L i64.add m c select"),
    ("cancel_terms", "a #0 b sub add"),
    ("clip_after_converting", "#9 #-9 p trunc_sat_f32_s p #-9F f32.le select p #9F f32.ge select"),
    ("combine_constants", "a #12 xor #6 xor"),
    ("compare_choice", "#3F #5F c select #4F f32.ne"),
    ("look_past_store", "a load a #4 sub c store a load sub"),
    ("look_past_store", "#256 b store a #255 and c store8 #256 load"),
    ("merge_comparisons", "p p f32.ne p #1F f32.lt or"),
    ("select_on_value", "a b c #0 ne select"),
    ("undo_extension", "m #32L i64.shr_u wrap_i64 i64.extend_i32_u"),
];

#[test]
fn no_rule_is_left_asleep() {
    let lost_in = |&(rule, body): &(&'static str, &str)| {
        let fixture = Fixture::short(&delayed(body));
        let is_lost = |&order: &u64| {
            let mut nodes = fixture.built();
            run_in_order(&mut nodes, NO_RULES, order);
            work_left(&mut nodes, NO_RULES).is_some()
        };
        Some((rule, (0..200).filter(is_lost).collect::<Vec<_>>())).filter(|(_, orders)| !orders.is_empty())
    };
    assert_eq!(SLEEPERS.iter().filter_map(lost_in).collect::<Vec<_>>(), []);
}
