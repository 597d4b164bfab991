//! Loads, stores and bulk operations. Their addresses are in bounds, but for the odd one that traps late.

use super::DATA_BYTES;
use super::function::{Function, get};
use crate::scalar::Scalar::{self, I32, I64};

/// The first address that is out of bounds.
pub const MEMORY_END: &str = "(i32.shl (memory.size) (i32.const 16))";

impl Function<'_> {
    pub fn load(&mut self, ty: Scalar, depth: u32) -> String {
        let suffix = match self.narrow_width(ty) {
            Some(bits) => format!("{bits}_{}", self.pick(&["s", "u"])),
            None => String::new(),
        };
        format!("({ty}.load{suffix} {})", self.address(depth))
    }

    pub fn store(&mut self) -> String {
        let ty = self.any_type();
        let suffix = self.narrow_width(ty).map_or(String::new(), |bits| bits.to_string());
        if !ty.is_float() && self.one_in(4) {
            // The shape that can become one instruction which reads, modifies and writes.
            let (address, name) = (self.indexed_address(), self.pick(&["add", "sub", "and", "or", "xor"]));
            let load = format!("({ty}.load{suffix}{} {address})", if suffix.is_empty() { "" } else { "_u" });
            return format!("({ty}.store{suffix} {address} ({ty}.{name} {load} {}))\n", self.expression(ty, 1));
        }
        let value = match self.rng.u8(..6) {
            0 => self.constant(ty),
            1 => self.load(ty, 0),
            _ => ty.canonical(&self.expression(ty, 2)),
        };
        format!("({ty}.store{suffix} {} {value})\n", self.address(1))
    }

    pub fn bulk_operation(&mut self) -> String {
        let length = if self.rng.bool() { self.masked(31, 0) } else { format!("(i32.const {})", self.rng.u8(..=32)) };
        let target = self.masked(255, 1);
        match self.rng.u8(..7) {
            0 | 1 => format!("(memory.fill {target} {} {length})\n", self.expression(I32, 1)),
            2..5 => format!("(memory.copy {target} {} {length})\n", self.masked(255, 1)),
            5 => format!("(memory.init $data {target} {} {length})\n", self.masked(DATA_BYTES / 2 - 1, 0)),
            _ => {
                let grow = format!("(local.set {} (memory.grow {}))", self.variable(I32), self.masked(1, 0));
                format!("(if {} (then {grow}))\n", self.late_condition())
            }
        }
    }

    pub fn narrow_width(&mut self, ty: Scalar) -> Option<u32> {
        Some(self.pick(&[8, 16, 32, 64])).filter(|&bits| bits < ty.bits() && !ty.is_float())
    }

    fn masked(&mut self, mask: usize, depth: u32) -> String {
        format!("(i32.and {} (i32.const {mask}))", self.expression(I32, depth))
    }

    /// An access's `offset=`, if it has one, and its operand. Most fall in the first few kilobytes, and so overlap.
    fn address(&mut self, depth: u32) -> String {
        match self.rng.u8(..60) {
            0..10 => format!("(i32.const {})", self.rng.u8(..40)),
            10..16 => self.masked(63, depth),
            // The next three are in bounds only because 32-bit arithmetic wraps.
            16..19 => format!("(i32.add (i32.or {} (i32.const -256)) (i32.const 300))", self.expression(I32, depth)),
            19..22 => format!("offset=4 (i32.shl {} (i32.const 3))", self.masked(0xe000_00ff, depth)),
            22..25 => {
                format!("(i32.wrap_i64 (i64.and {} (i64.const 0xffffffff000003ff)))", self.expression(I64, depth))
            }
            25..27 => format!("(i32.sub {MEMORY_END} (i32.const 8))"),
            27 if self.one_in(3) => self.risky_address(),
            _ => self.indexed_address(),
        }
    }

    /// An address that is out of bounds in a late round.
    pub fn risky_address(&mut self) -> String {
        let beyond = self.pick(&[(3 << 16) - 8, i32::MIN, -8, -1]);
        format!("offset=8 (select (i32.const {beyond}) {} {})", self.masked(255, 0), self.trap_condition())
    }

    /// `base + index * scale + constant`. It has no side effects, so it can be written twice.
    fn indexed_address(&mut self) -> String {
        let indices: Vec<_> = self.counters.iter().filter(|counter| counter.is_index).copied().collect();
        let index =
            if indices.is_empty() || self.one_in(4) { self.masked(255, 0) } else { get(self.pick(&indices).local) };
        let scaled = match self.rng.u8(..4) {
            0 => index,
            1 => format!("(i32.mul {index} (i32.const {}))", self.pick(&[2, 3, 4, 8, 12])),
            _ => format!("(i32.shl {index} (i32.const {}))", self.rng.u8(1..4)),
        };
        let base = if self.rng.bool() { self.masked(0x1f8, 0) } else { format!("(i32.const {})", self.rng.u16(..512)) };
        let (sum, displacement) = (format!("(i32.add {base} {scaled})"), self.pick(&[0, 1, 4, 8, 127, 128, 1000]));
        if self.rng.bool() {
            format!("offset={displacement} {sum}")
        } else {
            format!("(i32.add {sum} (i32.const {displacement}))")
        }
    }
}
