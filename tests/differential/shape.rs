//! The six ways to divide a vector into lanes.

use std::fmt;

use fastrand::Rng;

use crate::support::value::Value;
use crate::types::Type::{self, F32, F64, I32, I64};
use crate::types::bits_of;

#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    /// The type that a lane has outside its vector.
    pub scalar: Type,
    pub lanes: usize,
}

pub const I8X16: Shape = Shape { scalar: I32, lanes: 16 };
pub const I16X8: Shape = Shape { scalar: I32, lanes: 8 };
pub const I32X4: Shape = Shape { scalar: I32, lanes: 4 };
pub const I64X2: Shape = Shape { scalar: I64, lanes: 2 };
pub const F32X4: Shape = Shape { scalar: F32, lanes: 4 };
pub const F64X2: Shape = Shape { scalar: F64, lanes: 2 };

impl Shape {
    pub const INTEGERS: [Shape; 4] = [I8X16, I16X8, I32X4, I64X2];
    pub const ALL: [Shape; 6] = [I8X16, I16X8, I32X4, I64X2, F32X4, F64X2];

    pub fn is_float(self) -> bool {
        self.scalar.is_float()
    }

    pub fn lane_bits(self) -> usize {
        128 / self.lanes
    }

    pub fn lane_edges(self) -> Vec<Value> {
        if self.lane_bits() >= 32 {
            return self.scalar.edges();
        }
        let half = 1 << (self.lane_bits() - 1);
        let limit_of_narrower = 1 << (self.lane_bits() / 2);
        [0, 1, -1, 2, -7, limit_of_narrower - 1, limit_of_narrower, half / 2, half - 1, -half, 1 - half]
            .map(Value::I32)
            .to_vec()
    }

    /// A vector of `values`, each cut to a lane's width. They repeat if there are too few.
    pub fn pack(self, values: &[Value]) -> Value {
        let lanes = values.iter().cycle().take(self.lanes);
        let bytes: Vec<u8> =
            lanes.flat_map(|lane| bits_of(*lane).to_le_bytes().into_iter().take(self.lane_bits() / 8)).collect();
        Value::V128(u128::from_le_bytes(bytes.try_into().unwrap()))
    }

    /// Its lanes are all the same, or each its own.
    pub fn random(self, rng: &mut Rng) -> Value {
        let count = if rng.bool() { 1 } else { self.lanes };
        let lane = |_| if rng.bool() { rng.choice(self.lane_edges()).unwrap() } else { self.scalar.random(rng) };
        self.pack(&(0..count).map(lane).collect::<Vec<_>>())
    }

    /// Wraps a vector so that any NaN in it has the same bits in every engine. Needs `scratch_locals`.
    pub fn canonical(self, expression: &str) -> String {
        if !self.is_float() {
            return expression.to_owned();
        }
        let nans = format!("(v128.const {self}{})", " nan".repeat(self.lanes));
        let are_numbers = format!("({self}.eq (local.get $scratch_v128) (local.get $scratch_v128))");
        format!("(v128.bitselect (local.tee $scratch_v128 {expression}) {nans} {are_numbers})")
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}x{}", if self.is_float() { 'f' } else { 'i' }, self.lane_bits(), self.lanes)
    }
}
