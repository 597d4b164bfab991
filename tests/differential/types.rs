//! The number and vector types: their edge values, and how to write their constants in the text format.

use std::fmt;

use fastrand::Rng;

use crate::shape::Shape;
use crate::support::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    V128,
}

use Type::{F32, F64, I32, I64, V128};

impl Type {
    pub const ALL: [Type; 5] = [I32, I64, F32, F64, V128];

    pub fn is_integer(self) -> bool {
        matches!(self, I32 | I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, F32 | F64)
    }

    pub fn bits(self) -> u32 {
        [32, 64, 32, 64, 128][self as usize]
    }

    /// The values at which binary operators change their behaviour or their encoding.
    pub fn edges(self) -> Vec<Value> {
        let small = [0, 1, -1, 2, -2, 7, 31, 32, 33, -32, 127, 128, 255, i32::MAX, i32::MIN];
        let floats = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -2.5, 0.1, f64::INFINITY, f64::NEG_INFINITY];
        // The floats' raw bits are the least subnormal, a quiet NaN, and a negative signalling NaN.
        match self {
            I32 => join(small, [0xffff, i32::MIN + 1]),
            I64 => join(small.map(i64::from), [63, 64, 1 << 31, 0xffff_ffff, 1 << 32, i64::MAX, i64::MIN]),
            F32 => join(floats.map(|x| x as f32), [1, 0x7fc0_0000, 0xffa0_0001, f32::MAX.to_bits()].map(Value::F32)),
            F64 => join(floats, [1, 0x7ff8 << 48, 0xfff4 << 48 | 1, f64::MAX.to_bits()].map(Value::F64)),
            V128 => {
                let packed = |shape: Shape| {
                    Vec::from_iter(shape.lane_edges().chunks(shape.lanes).map(|lanes| shape.pack(lanes)))
                };
                Shape::ALL.map(packed).concat()
            }
        }
    }

    /// `number` in this type, wrapped or rounded to fit.
    pub fn number(self, number: i128) -> Value {
        match self {
            I32 => (number as i32).into(),
            I64 => (number as i64).into(),
            F32 => (number as f32).into(),
            F64 => (number as f64).into(),
            V128 => (number as u128).into(),
        }
    }

    /// An edge, a small number or a number of any size.
    pub fn random(self, rng: &mut Rng) -> Value {
        match rng.u8(..4) {
            0 => rng.choice(self.edges()).unwrap(),
            _ if self == V128 => rng.choice(Shape::ALL).unwrap().random(rng),
            1 => self.number(rng.i128(-8..40)),
            _ => self.number((rng.i64(..) >> rng.u32(..64)).into()),
        }
    }

    /// Wraps an expression so that any NaN it gives has the same bits in every engine. Needs `scratch_locals`.
    pub fn canonical(self, expression: &str) -> String {
        if !self.is_float() {
            return expression.to_owned();
        }
        let scratch = format!("$scratch_{self}");
        let is_number = format!("({self}.eq (local.get {scratch}) (local.get {scratch}))");
        format!("(select (local.tee {scratch} {expression}) ({self}.const nan) {is_number})")
    }
}

pub fn scratch_locals(types: &[Type]) -> String {
    types.iter().filter(|ty| !ty.is_integer()).map(|ty| format!("(local $scratch_{ty} {ty})")).collect()
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(["i32", "i64", "f32", "f64", "v128"][*self as usize])
    }
}

/// A clause such as `(param i32 f64)`.
pub fn clause(keyword: &str, types: &[Type]) -> String {
    format!("({keyword}{})", types.iter().map(|ty| format!(" {ty}")).collect::<String>())
}

/// The instruction that gives exactly `value`.
pub fn constant(value: Value) -> String {
    let nan = |negative, payload| format!("{}nan:{payload:#x}", if negative { "-" } else { "" });
    match value {
        Value::I32(value) => format!("(i32.const {value})"),
        Value::I64(value) => format!("(i64.const {value})"),
        Value::F32(bits) if f32::from_bits(bits).is_nan() => {
            format!("(f32.const {})", nan(bits >> 31 == 1, u64::from(bits) % (1 << 23)))
        }
        Value::F64(bits) if f64::from_bits(bits).is_nan() => {
            format!("(f64.const {})", nan(bits >> 63 == 1, bits % (1 << 52)))
        }
        Value::F32(bits) => format!("(f32.const {:?})", f32::from_bits(bits)),
        Value::F64(bits) => format!("(f64.const {:?})", f64::from_bits(bits)),
        Value::V128(bits) => format!("(v128.const i64x2 {:#x} {:#x})", bits as u64, bits >> 64),
        _ => panic!("{value:?} is not a number"),
    }
}

pub fn bits_of(value: Value) -> u128 {
    match value {
        Value::I32(value) => value as u128,
        Value::I64(value) => value as u128,
        Value::F32(bits) => bits.into(),
        Value::F64(bits) => bits.into(),
        Value::V128(bits) => bits,
        _ => panic!("{value:?} is not a number"),
    }
}

pub fn join(
    first: impl IntoIterator<Item = impl Into<Value>>,
    second: impl IntoIterator<Item = impl Into<Value>>,
) -> Vec<Value> {
    first.into_iter().map(Into::into).chain(second.into_iter().map(Into::into)).collect()
}
