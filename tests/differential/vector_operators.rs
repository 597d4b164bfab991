//! The table of every vector operator that touches no memory, but for constants and shuffles.

use std::sync::LazyLock;

use crate::operators::{INTEGER_COMPARISONS, Operator, comparisons};
use crate::shape::{F32X4, F64X2, I8X16, I16X8, I32X4, I64X2, Shape};
use crate::types::Type::{self, I32, V128};

impl Operator {
    pub fn is_relaxed(&self) -> bool {
        self.name.contains("relaxed")
    }

    /// How it reads its vector operands: in the shape that its name mentions last.
    pub fn operand_shape(&self) -> Shape {
        let mentions = Shape::ALL.into_iter().filter_map(|shape| Some((self.name.find(&shape.to_string())?, shape)));
        mentions.max_by_key(|(position, _)| *position).map_or(I8X16, |(_, shape)| shape)
    }

    /// The shape of its result, if that is a vector of floats.
    pub fn float_result_shape(&self) -> Option<Shape> {
        let (prefix, name) = self.name.split_once('.')?;
        let shape = [F32X4, F64X2].into_iter().find(|shape| shape.to_string() == prefix)?;
        (self.result == V128 && !comparisons(shape.scalar).contains(&name)).then_some(shape)
    }
}

/// An operator that names a lane is listed once for each.
pub static VECTOR_OPERATORS: LazyLock<Vec<Operator>> = LazyLock::new(|| {
    let mut table = Vec::new();
    let mut add = |prefix: &dyn ToString, names: &str, operands: &[Type], result| {
        // A name with a `*` stands for a signed and an unsigned operator.
        let signs = |name: &str| if name.contains('*') { &["s", "u"][..] } else { &[""] };
        let names = names.split(", ").flat_map(|name| signs(name).iter().map(|sign| name.replace('*', sign)));
        let operator =
            |name| Operator { name: format!("{}.{name}", prefix.to_string()), operands: operands.to_vec(), result };
        table.extend(names.map(operator));
    };
    let (unary, binary, ternary) = (&[V128], &[V128; 2], &[V128; 3]);
    add(&V128, "not", unary, V128);
    add(&V128, "and, andnot, or, xor", binary, V128);
    add(&V128, "bitselect", ternary, V128);
    add(&V128, "any_true", unary, I32);
    for shape in Shape::ALL {
        add(&shape, "splat", &[shape.scalar], V128);
        add(&shape, "abs, neg", unary, V128);
        add(&shape, "add, sub", binary, V128);
        for lane in 0..shape.lanes {
            add(
                &shape,
                &format!("extract_lane{} {lane}", if shape.lanes > 4 { "_*" } else { "" }),
                unary,
                shape.scalar,
            );
            add(&shape, &format!("replace_lane {lane}"), &[V128, shape.scalar], V128);
        }
    }
    for shape in Shape::INTEGERS {
        add(&shape, "all_true, bitmask", unary, I32);
        add(&shape, "shl, shr_*", &[V128, I32], V128);
        add(&shape, "relaxed_laneselect", ternary, V128);
    }
    for (narrow, wide) in [(I8X16, I16X8), (I16X8, I32X4), (I32X4, I64X2)] {
        add(&narrow, &INTEGER_COMPARISONS.join(", "), binary, V128);
        add(&narrow, "min_*, max_*", binary, V128);
        add(&wide, &format!("extend_low_{narrow}_*, extend_high_{narrow}_*"), unary, V128);
        add(&wide, &format!("mul, extmul_low_{narrow}_*, extmul_high_{narrow}_*"), binary, V128);
        if wide != I64X2 {
            add(&narrow, &format!("add_sat_*, sub_sat_*, avgr_u, narrow_{wide}_*"), binary, V128);
            add(&wide, &format!("extadd_pairwise_{narrow}_*"), unary, V128);
        }
    }
    for shape in [F32X4, F64X2] {
        add(&shape, "sqrt, ceil, floor, trunc, nearest", unary, V128);
        add(&shape, "mul, div, min, max, pmin, pmax, relaxed_min, relaxed_max", binary, V128);
        add(&shape, &comparisons(shape.scalar).join(", "), binary, V128);
        add(&shape, "relaxed_madd, relaxed_nmadd", ternary, V128);
    }
    add(&I8X16, "popcnt", unary, V128);
    add(&I8X16, "swizzle, relaxed_swizzle", binary, V128);
    add(&I16X8, "q15mulr_sat_s, relaxed_q15mulr_s, relaxed_dot_i8x16_i7x16_s", binary, V128);
    add(&I32X4, "trunc_sat_f32x4_*, trunc_sat_f64x2_*_zero", unary, V128);
    add(&I32X4, "relaxed_trunc_f32x4_*, relaxed_trunc_f64x2_*_zero", unary, V128);
    add(&I32X4, "dot_i16x8_s", binary, V128);
    add(&I32X4, "relaxed_dot_i8x16_i7x16_add_s", ternary, V128);
    add(&I64X2, "eq, ne, lt_s, gt_s, le_s, ge_s", binary, V128);
    add(&F32X4, "convert_i32x4_*, demote_f64x2_zero", unary, V128);
    add(&F64X2, "convert_low_i32x4_*, promote_low_f32x4", unary, V128);
    table
});

#[test]
fn the_table_is_complete() {
    let names = VECTOR_OPERATORS.iter().map(|operator| operator.name.split(' ').next());
    // SIMD has 236 instructions, of which 22 touch memory, and relaxed SIMD has 20.
    assert_eq!(std::collections::BTreeSet::from_iter(names).len(), 236 - 22 - ["const", "shuffle"].len() + 20);
}
