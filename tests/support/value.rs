//! Values and calls that belong to no engine, so that two engines' answers can be compared.

/// Floats are held as bits: signed zeros and NaN payloads count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    NullFunc,
    NullExtern,
    NullExn,
    /// A reference that is not null. It has no identity outside its store, so it can only be a result.
    NonNull,
    /// Comes before an uncaught exception's payload, where a call's results would be.
    Thrown,
}

impl Value {
    /// What a call gives that ends in an uncaught exception.
    pub fn thrown(payload: impl IntoIterator<Item = Value>) -> Vec<Value> {
        [Value::Thrown].into_iter().chain(payload).collect()
    }
}

impl From<i32> for Value {
    fn from(value: i32) -> Value {
        Value::I32(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Value {
        Value::I64(value)
    }
}

impl From<f32> for Value {
    fn from(value: f32) -> Value {
        Value::F32(value.to_bits())
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Value {
        Value::F64(value.to_bits())
    }
}

impl From<u128> for Value {
    fn from(bits: u128) -> Value {
        Value::V128(bits)
    }
}

/// A call of an exported function.
#[derive(Clone, Debug)]
pub struct Call {
    pub export: String,
    pub arguments: Vec<Value>,
}

impl Call {
    pub fn new(export: impl Into<String>, arguments: impl IntoIterator<Item = Value>) -> Call {
        Call { export: export.into(), arguments: arguments.into_iter().collect() }
    }
}
