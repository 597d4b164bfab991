//! The table of every scalar operator, with its type.

use std::sync::LazyLock;

use crate::types::Type::{self, F32, F64, I32, I64};

pub struct Operator {
    pub name: String,
    pub operands: Vec<Type>,
    pub result: Type,
}

impl Operator {
    pub fn is_integer_division(&self) -> bool {
        self.name.contains(".div_") || self.name.contains(".rem_")
    }

    pub fn is_trapping_conversion(&self) -> bool {
        self.name.contains(".trunc_f")
    }

    pub fn apply(&self, operands: &[String]) -> String {
        format!("({} {})", self.name, operands.join(" "))
    }
}

pub const INTEGER_COMPARISONS: [&str; 10] =
    ["eq", "ne", "lt_s", "lt_u", "gt_s", "gt_u", "le_s", "le_u", "ge_s", "ge_u"];

pub fn comparisons(ty: Type) -> &'static [&'static str] {
    if ty.is_float() { &["eq", "ne", "lt", "gt", "le", "ge"] } else { &INTEGER_COMPARISONS }
}

pub static OPERATORS: LazyLock<Vec<Operator>> = LazyLock::new(|| {
    let mut table = Vec::new();
    // Each name begins with `prefix`, the type that the text format files it under.
    let mut add = |prefix: Type, names: &str, operands: &[Type], result| {
        let operator = |name| Operator { name: format!("{prefix}.{name}"), operands: operands.to_vec(), result };
        table.extend(names.split(' ').map(operator));
    };
    for int in [I32, I64] {
        add(int, "clz ctz popcnt extend8_s extend16_s", &[int], int);
        add(int, "add sub mul div_s div_u rem_s rem_u and or xor shl shr_s shr_u rotl rotr", &[int, int], int);
        add(int, "eqz", &[int], I32);
        add(int, &INTEGER_COMPARISONS.join(" "), &[int, int], I32);
        for float in [F32, F64] {
            for sign in ["s", "u"] {
                add(int, &format!("trunc_{float}_{sign} trunc_sat_{float}_{sign}"), &[float], int);
                add(float, &format!("convert_{int}_{sign}"), &[int], float);
            }
        }
    }
    for (float, int) in [(F32, I32), (F64, I64)] {
        add(float, "abs neg sqrt ceil floor trunc nearest", &[float], float);
        add(float, "add sub mul div min max copysign", &[float, float], float);
        add(float, &comparisons(float).join(" "), &[float, float], I32);
        add(float, &format!("reinterpret_{int}"), &[int], float);
        add(int, &format!("reinterpret_{float}"), &[float], int);
    }
    add(I32, "wrap_i64", &[I64], I32);
    add(I64, "extend32_s", &[I64], I64);
    add(I64, "extend_i32_s extend_i32_u", &[I32], I64);
    add(F32, "demote_f64", &[F64], F32);
    add(F64, "promote_f32", &[F32], F64);
    table
});

#[test]
fn the_table_is_complete() {
    // One operator for each of the opcodes 0x45 to 0xc4, and the eight saturating conversions.
    assert_eq!(OPERATORS.len(), (0x45..=0xc4).count() + 8);
}
