//! Loads, stores and bulk operations. Their addresses are in bounds, but for the odd one that traps late.
//!
//! An address is written as the memory's name, an `offset=` if there is one, and the operand.

use super::DATA_BYTES;
use super::function::{Function, get, number, trace};
use super::plan::{MOST_PAGES, Memory};
use crate::types::Type::{self, I32, I64, V128};

impl Function<'_> {
    pub fn any_memory(&mut self) -> Memory {
        self.pick(&self.plan.memories)
    }

    pub fn load(&mut self, ty: Type, depth: u32) -> String {
        if ty == V128 && self.rng.bool() {
            return self.partial_vector_load(depth);
        }
        let narrow_bits = self.narrow_width(ty);
        let suffix = narrow_bits.map_or(String::new(), |bits| format!("{bits}_{}", self.pick(&["s", "u"])));
        format!("({ty}.load{suffix} {})", self.address(narrow_bits.unwrap_or(ty.bits()), depth))
    }

    fn partial_vector_load(&mut self, depth: u32) -> String {
        let bits = self.pick(&[8, 16, 32, 64]);
        let (suffix, bits) = match self.rng.u8(..4) {
            0 => return self.lane_access("load", depth),
            1 if bits < 64 => (format!("{bits}x{}_{}", 64 / bits, self.pick(&["s", "u"])), 64),
            2 if bits >= 32 => (format!("{bits}_zero"), bits),
            _ => (format!("{bits}_splat"), bits),
        };
        format!("(v128.load{suffix} {})", self.address(bits, depth))
    }

    fn lane_access(&mut self, verb: &str, depth: u32) -> String {
        let bits = self.pick(&[8, 16, 32, 64]);
        let (address, lane) = (self.address(bits, depth), self.rng.u32(..128 / bits));
        let (immediates, operand) = address.split_at(address.find('(').unwrap());
        format!("(v128.{verb}{bits}_lane {immediates}{lane} {operand} {})", self.expression(V128, depth))
    }

    pub fn store(&mut self) -> String {
        let ty = self.any_type();
        if ty == V128 && self.one_in(3) {
            return self.lane_access("store", 1);
        }
        let narrow_bits = self.narrow_width(ty);
        let suffix = narrow_bits.map_or(String::new(), |bits| bits.to_string());
        if ty.is_integer() && self.one_in(4) {
            // The shape that can become one instruction which reads, modifies and writes.
            let memory = self.any_memory();
            let (address, name) = (self.indexed_address(memory), self.pick(&["add", "sub", "and", "or", "xor"]));
            let load = format!("({ty}.load{suffix}{} {address})", if suffix.is_empty() { "" } else { "_u" });
            return format!("({ty}.store{suffix} {address} ({ty}.{name} {load} {}))\n", self.expression(ty, 1));
        }
        let value = match self.rng.u8(..6) {
            0 => self.constant(ty),
            1 => self.load(ty, 0),
            2 | 3 if ty != V128 && self.plan.has_vectors => {
                let vector = self.expression(V128, 1);
                self.extraction(ty, &vector)
            }
            _ => ty.canonical(&self.expression(ty, 2)),
        };
        format!("({ty}.store{suffix} {} {value})\n", self.address(narrow_bits.unwrap_or(ty.bits()), 1))
    }

    pub fn bulk_operation(&mut self) -> String {
        let (memory, source) = (self.any_memory(), self.any_memory());
        let Memory { name, index, .. } = memory;
        let target = self.bulk_operand(index, 255);
        match self.rng.u8(..8) {
            0 | 1 => format!("(memory.fill {name} {target} {} {})\n", self.expression(I32, 1), self.length(index)),
            2..5 => {
                let length = self.length(if index == source.index { index } else { I32 });
                format!(
                    "(memory.copy {name} {} {target} {} {length})\n",
                    source.name,
                    self.bulk_operand(source.index, 255)
                )
            }
            5 => {
                let start = self.masked(I32, DATA_BYTES as i128 / 2 - 1, 0);
                format!("(memory.init {name} $data {target} {start} {})\n", self.length(I32))
            }
            6 => self.growth(memory),
            _ => self.access_at_huge_offset(memory),
        }
    }

    fn length(&mut self, ty: Type) -> String {
        if self.rng.bool() { self.bulk_operand(ty, 31) } else { number(ty, self.rng.u8(..=32)) }
    }

    fn bulk_operand(&mut self, ty: Type, mask: i128) -> String {
        let operand = self.masked(ty, mask, 1);
        if self.one_in(12) { self.huge_when_late(ty, &operand) } else { operand }
    }

    /// Grows by a page, or by none. Past a declared maximum it fails, also by a count whose low half would do.
    fn growth(&mut self, Memory { name, index, has_maximum }: Memory) -> String {
        let pages = if has_maximum {
            let mask = self.pick(&[1, 1, 1 << 32 | 1]);
            self.masked(index, mask, 0)
        } else {
            let has_room = format!("({index}.lt_u (memory.size {name}) {})", number(index, MOST_PAGES));
            format!("(select {} {} {has_room})", number(index, 1), number(index, 0))
        };
        format!("(if {} (then {}))\n", self.late_condition(), trace(index, &format!("(memory.grow {name} {pages})")))
    }

    /// It must trap, though a sum that wrapped, or an offset cut to 32 bits, would be in bounds.
    fn access_at_huge_offset(&mut self, Memory { name, index, .. }: Memory) -> String {
        let (ty, offset) = (self.any_type(), self.huge(index));
        let operand = format!(
            "({index}.add {} {})",
            self.masked(index, 255, 0),
            number(index, self.pick(&[0, -i128::from(offset)]))
        );
        let load = format!("({ty}.load {name} offset={offset} {operand})");
        format!("(if {} (then {}))\n", self.trap_condition(), self.observe(ty, &load))
    }

    pub fn narrow_width(&mut self, ty: Type) -> Option<u32> {
        Some(self.pick(&[8, 16, 32, 64])).filter(|&bits| bits < ty.bits() && ty.is_integer())
    }

    fn masked(&mut self, ty: Type, mask: i128, depth: u32) -> String {
        format!("({ty}.and {} {})", self.expression(ty, depth), number(ty, mask))
    }

    /// For an access of this many bits. Most fall in the first few kilobytes, and so overlap.
    fn address(&mut self, bits: u32, depth: u32) -> String {
        let memory = self.any_memory();
        let ty = memory.index;
        let operand = match self.rng.u8(..60) {
            0..10 => number(ty, self.rng.u8(..40)),
            10..16 => self.masked(ty, 63, depth),
            // The next three are in bounds only because arithmetic wraps.
            16..19 => format!("({ty}.add ({ty}.or {} ({ty}.const -256)) ({ty}.const 300))", self.expression(ty, depth)),
            19..22 => {
                format!("offset=4 ({ty}.shl {} ({ty}.const 3))", self.masked(ty, 7 << (ty.bits() - 3) | 0xff, depth))
            }
            22..25 => memory.widen(&format!("(i32.wrap_i64 {})", self.masked(I64, -1 << 32 | 0x3ff, depth))),
            25..28 => {
                let last = format!("({ty}.sub {} {})", memory.end(), number(ty, bits / 8));
                if self.one_in(12) {
                    format!("({ty}.add {last} {})", memory.widen(&self.trap_condition()))
                } else {
                    last
                }
            }
            28 if self.one_in(3) => return self.risky_address(),
            _ => return self.indexed_address(memory),
        };
        format!("{} {operand}", memory.name)
    }

    /// An address that is out of bounds in a late round.
    pub fn risky_address(&mut self) -> String {
        let Memory { name, index, .. } = self.any_memory();
        let usual = self.masked(index, 255, 0);
        format!("{name} offset=8 {}", self.huge_when_late(index, &usual))
    }

    fn huge_when_late(&mut self, ty: Type, usual: &str) -> String {
        format!("(select {} {usual} {})", number(ty, self.huge(ty)), self.trap_condition())
    }

    /// A number past the end of any memory here, at which an encoding, a sum or a reservation of addresses runs out.
    fn huge(&mut self, ty: Type) -> u64 {
        let limits: &[u64] =
            if ty == I32 { &[1 << 31] } else { &[1 << 31, 1 << 32, 1 << 33, 1 << 36, 1 << 47, 1 << 63] };
        let most = u64::MAX >> (64 - ty.bits());
        match self.rng.u8(..4) {
            0 => (MOST_PAGES as u64) << 16,
            1 => most - self.pick(&[0, 7, 15]),
            _ => self.pick(limits) - self.pick(&[0, 0, 1, 8]),
        }
    }

    /// `base + index * scale + constant`. It has no side effects, so it can be written twice.
    fn indexed_address(&mut self, memory: Memory) -> String {
        let (name, ty) = (memory.name, memory.index);
        let counters = self.counters.iter().filter(|counter| counter.is_index && counter.ty.bits() <= ty.bits());
        let index = match self.rng.choice(counters.copied().collect::<Vec<_>>()).filter(|_| !self.one_in(4)) {
            Some(counter) if counter.ty == ty => get(counter.local),
            Some(counter) => memory.widen(&get(counter.local)),
            None => self.masked(ty, 255, 0),
        };
        let scaled = match self.rng.u8(..4) {
            0 => index,
            1 => format!("({ty}.mul {index} {})", number(ty, self.pick(&[2, 3, 4, 8, 12]))),
            _ => format!("({ty}.shl {index} {})", number(ty, self.rng.u8(1..4))),
        };
        let base = match self.rng.u8(..3) {
            0 => self.masked(ty, 0x1f8, 0),
            1 => format!("(global.get ${ty}_origin)"),
            _ => number(ty, self.rng.u16(..512)),
        };
        let (sum, displacement) = (format!("({ty}.add {base} {scaled})"), self.pick(&[0, 1, 4, 8, 127, 128, 1000]));
        if self.rng.bool() {
            format!("{name} offset={displacement} {sum}")
        } else {
            format!("{name} ({ty}.add {sum} {})", number(ty, displacement))
        }
    }
}
