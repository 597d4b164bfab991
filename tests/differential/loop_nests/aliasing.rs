//! Runs of accesses that may touch the same bytes, and accesses that are only just in bounds or only just out.

use super::function::{Function, get, trace};
use super::plan::{MAIN, Memory};
use crate::types::Type::{self, I32, I64, V128};

const PAGE_BYTES: u32 = 1 << 16;

/// The bytes that an access touches, and as what.
#[derive(Clone)]
struct Place {
    memory: Memory,
    /// An `i32`, whatever the memory.
    base: String,
    offset: u32,
    ty: Type,
    narrow_bits: Option<u32>,
}

impl Place {
    fn bytes(&self) -> u32 {
        self.narrow_bits.unwrap_or(self.ty.bits()) / 8
    }
}

impl Function<'_> {
    pub fn memory_pattern(&mut self) -> String {
        match self.rng.u8(..10) {
            0..4 => self.accesses_at_one_base(),
            4 | 5 => self.invariant_loads(),
            6 => self.overwritten_store(),
            7 | 8 => self.access_at_bound(),
            _ => self.stack_frame(),
        }
    }

    fn place(&mut self, base: &str) -> Place {
        let (ty, offset) = (if self.one_in(3) { self.integer_type() } else { self.any_type() }, self.rng.u32(..9));
        let offset = if self.rng.bool() { offset } else { offset & !3 };
        Place { memory: self.any_memory(), base: base.to_owned(), offset, ty, narrow_bits: self.narrow_width(ty) }
    }

    /// The same place, or one that abuts it, overlaps it by a byte, or is nearby. Some are in another memory.
    fn neighbour(&mut self, place: &Place) -> Place {
        let memory = if self.one_in(4) { self.any_memory() } else { place.memory };
        let other = Place { memory, ..self.place(&place.base) };
        match self.rng.u8(..8) {
            0..3 => Place { memory, ..place.clone() },
            3 | 4 => Place { offset: place.offset, ..other },
            5 => Place { offset: place.offset + place.bytes() - self.rng.u32(..2), ..other },
            _ => other,
        }
    }

    fn address_of(&mut self, Place { memory, base, offset, .. }: &Place) -> String {
        let (name, ty, base) = (memory.name, memory.index, memory.widen(base));
        if self.one_in(5) {
            format!("{name} ({ty}.add {base} ({ty}.const {offset}))")
        } else {
            format!("{name} offset={offset} {base}")
        }
    }

    fn read(&mut self, place: &Place) -> String {
        let suffix = place.narrow_bits.map_or(String::new(), |bits| format!("{bits}_{}", self.pick(&["s", "u"])));
        format!("({}.load{suffix} {})", place.ty, self.address_of(place))
    }

    fn write(&mut self, place: &Place, value: &str) -> String {
        let suffix = place.narrow_bits.map_or(String::new(), |bits| bits.to_string());
        format!("({}.store{suffix} {} {})\n", place.ty, self.address_of(place), place.ty.canonical(value))
    }

    fn overwrite(&mut self, place: &Place) -> String {
        let value = self.operand(place.ty);
        self.write(place, &value)
    }

    /// `store(p, load(p) op x)`. The load may be of other bytes, have a second user, or come before another store.
    fn modify(&mut self, place: &Place) -> String {
        let (ty, mut code) = (place.ty, String::new());
        let source = if self.one_in(6) { Place { offset: place.offset ^ 1, ..place.clone() } } else { place.clone() };
        let mut operands = [self.read(&source), self.expression(ty, 0)];
        if self.one_in(3) {
            operands[0] = self.hold(ty, &operands[0], &mut code);
            let other = self.neighbour(place);
            code += &if self.rng.bool() { self.overwrite(&other) } else { trace(ty, &operands[0]) };
        }
        operands.rotate_left(self.one_in(3).into());
        let names = ["add", "sub", "mul", "add", "sub", "and", "or", "xor", "shl", "shr_u", "shr_s", "rotl"];
        let name = self.pick(match ty {
            I32 | I64 => &names,
            V128 => &names[5..8],
            _ => &names[..3],
        });
        let (result, value) = (self.private_local(ty), format!("({ty}.{name} {})", operands.join(" ")));
        code += &self.write(place, &format!("(local.tee {result} {value})"));
        if self.one_in(4) { code + &trace(ty, &get(result)) } else { code }
    }

    /// A pointer to the first bytes of memory, and at times to its last few in a late round.
    fn base(&mut self, code: &mut String) -> String {
        let base = match self.rng.u8(..12) {
            0..3 => return format!("(i32.const {})", self.rng.u8(..16)),
            3 => {
                let near_end = format!("(i32.sub {} (i32.const {}))", MAIN.end(), self.rng.u8(4..22));
                format!("(select {near_end} {} {})", self.noise(15), self.trap_condition())
            }
            _ => self.noise(15),
        };
        self.hold(I32, &base, code)
    }

    /// A write that may reach `place`, in a way that is not plain from its address.
    fn interference(&mut self, place: &Place) -> String {
        match self.rng.u8(..6) {
            0 => {
                let (memory, value) = (place.memory, self.noise(255));
                format!(
                    "(memory.fill {} {} {value} ({}.const 6))\n",
                    memory.name,
                    memory.widen(&place.base),
                    memory.index
                )
            }
            1 => format!("(call $scribble {})\n", place.base),
            2 | 3 => format!("(if {} (then {}))\n", self.steering_condition(), self.overwrite(place)),
            _ => {
                let base = format!("(i32.xor {} {})", place.base, self.noise(4));
                self.overwrite(&Place { base, ..place.clone() })
            }
        }
    }

    fn accesses(&mut self, base: &str, most: u8) -> String {
        let (mut place, mut code) = (self.place(base), String::new());
        for _ in 0..self.rng.u8(2..=most) {
            code += &match self.rng.u8(..10) {
                0..3 => trace(place.ty, &self.read(&place)),
                3..6 => self.overwrite(&place),
                6 | 7 => self.modify(&place),
                _ => self.interference(&place),
            };
            place = self.neighbour(&place);
        }
        code + &trace(place.ty, &self.read(&place))
    }

    fn accesses_at_one_base(&mut self) -> String {
        let mut code = String::new();
        let base = self.base(&mut code);
        code + &self.accesses(&base, 5)
    }

    /// A loop that reads one place, perhaps only on some trips, and may write to it or beside it.
    fn invariant_loads(&mut self) -> String {
        let mut code = String::new();
        let base = self.base(&mut code);
        let place = self.place(&base);
        let mut read = trace(place.ty, &self.read(&place));
        if self.one_in(4) {
            read = format!("(if {} (then {read}))", self.steering_condition());
        }
        let other = self.neighbour(&place);
        let write = match self.rng.u8(..5) {
            0 => String::new(),
            1 => self.interference(&place),
            2 => self.modify(&other),
            _ => self.overwrite(&other),
        };
        let body = if self.rng.bool() { read + &write } else { write + &read };
        code + &self.odd_loop(&body)
    }

    /// A store or a `global.set` that a later one makes dead, unless something between them traps or reads it.
    fn overwritten_store(&mut self) -> String {
        let mut code = String::new();
        let base = self.base(&mut code);
        let first = self.place(&base);
        let (second, read) = (self.neighbour(&first), self.neighbour(&first));
        let between = match self.rng.u8(..5) {
            0 | 1 => format!("(drop (i32.load {}))", self.risky_address()),
            2 => format!("(drop {})", self.risky_division()),
            3 => trace(read.ty, &self.read(&read)),
            _ => String::new(),
        };
        let [early, late] = [first, second]
            .map(|place| format!("(global.set $i32_0 {}) {}", self.expression(I32, 0), self.overwrite(&place)));
        code + &early + &between + &late
    }

    /// An index with a known bound, at which the access ends with the first page or one byte after it.
    fn access_at_bound(&mut self) -> String {
        let (most, mut code) = (self.pick(&[15, 255, 4095]), String::new());
        let extreme = self.pick(&[most, most, most + 1, -1]);
        let index = format!("(select (i32.const {extreme}) {} {})", self.noise(7), self.trap_condition());
        let index = self.hold(I32, &index, &mut code);
        let (base, guard) = match self.rng.u8(..5) {
            0 | 1 => (format!("(i32.and {index} (i32.const {most}))"), None),
            2 => (format!("(i32.rem_{} {index} (i32.const {}))", self.pick(&["s", "u"]), most + 1), None),
            _ => (index.clone(), Some(self.pick(&["le_u", "le_u", "lt_u", "le_s"]))),
        };
        let mut place = self.place(&base);
        place.offset = PAGE_BYTES - most as u32 - place.bytes() + self.rng.u32(..2);
        let access = if self.one_in(3) { self.overwrite(&place) } else { trace(place.ty, &self.read(&place)) };
        match guard {
            Some(name) => format!("{code}(if (i32.{name} {index} (i32.const {most})) (then {access}))\n"),
            None => code + &access,
        }
    }

    /// A frame on the shadow stack, as a C compiler makes one.
    pub fn stack_frame(&mut self) -> String {
        let (frame, size) = (self.private_local(I32), self.pick(&[16, 32, 48]));
        let push = format!("(global.set $stack (local.tee {frame} (i32.sub (global.get $stack) (i32.const {size}))))");
        let mut body = self.accesses(&get(frame), 2);
        if self.rng.bool() {
            body += &(self.call() + &trace(I64, &format!("(i64.load $main {})", get(frame))));
        }
        let top = if self.one_in(4) { "(global.get $stack)".to_owned() } else { get(frame) };
        format!("{push}\n{body}(global.set $stack (i32.add {top} (i32.const {size})))\n")
    }
}
