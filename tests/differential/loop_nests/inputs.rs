//! Operands and conditions whose values at run time tell a right rewrite from a wrong one, unknown to the compiler.

use super::function::{Function, get, number};
use crate::operators::comparisons;
use crate::types::Type::{self, I32, V128};
use crate::types::bits_of;

/// Where the table of edge values lies, above all that the programs index. Each type has a row of entries.
pub const EDGES_ADDRESS: usize = 0xe000;
const EDGES_PER_TYPE: usize = 32;
const ENTRY_BYTES: usize = 16;
pub const EDGES_BYTES: usize = Type::ALL.len() * EDGES_PER_TYPE * ENTRY_BYTES;

/// That table, as the text of a data segment.
pub fn edge_table() -> String {
    let row = |ty: Type| ty.edges().into_iter().cycle().take(EDGES_PER_TYPE);
    let bytes = Type::ALL.into_iter().flat_map(row).map(bits_of).flat_map(u128::to_le_bytes);
    bytes.map(|byte| format!("\\{byte:02x}")).collect()
}

impl Function<'_> {
    /// An `i32` with the bits of `mask`, which keeps changing while a loop runs.
    pub fn noise(&mut self, mask: usize) -> String {
        let source = if self.one_in(4) {
            get(self.variable(I32))
        } else {
            format!("(i32.wrap_i64 (i64.shr_u (global.get $trace) (i64.const {})))", self.rng.u8(..32))
        };
        format!("(i32.and {source} (i32.const {mask}))")
    }

    /// One of the four numbers from `low` up.
    pub fn just_above(&mut self, ty: Type, low: i128) -> String {
        format!("({ty}.add {} {})", convert(ty, &self.noise(3)), number(ty, low))
    }

    /// A value that is often an edge of its type, and often equal to another of its kind.
    pub fn operand(&mut self, ty: Type) -> String {
        match self.rng.u8(..10) {
            0..4 => self.edge(ty),
            4 if ty != V128 => self.just_above(ty, -1),
            5 => format!("(select {} {} {})", self.edge(ty), self.constant(ty), self.rare_condition()),
            6 => self.load(ty, 0),
            _ => self.expression(ty, 1),
        }
    }

    pub fn edge(&mut self, ty: Type) -> String {
        let row = EDGES_ADDRESS + ty as usize * EDGES_PER_TYPE * ENTRY_BYTES;
        format!("({ty}.load $main offset={row} {})", self.noise((EDGES_PER_TYPE - 1) * ENTRY_BYTES))
    }

    /// Adds to `code` the saving of `value`, and returns an expression that reads it back.
    pub fn hold(&mut self, ty: Type, value: &str, code: &mut String) -> String {
        let local = self.private_local(ty);
        *code += &format!("(local.set {local} {value})\n");
        get(local)
    }

    pub fn held_operand(&mut self, ty: Type, code: &mut String) -> String {
        let value = self.operand(ty);
        self.hold(ty, &value, code)
    }

    /// A condition that is as likely to be unpredictable as to be biased, either way.
    pub fn steering_condition(&mut self) -> String {
        match self.rng.u8(..8) {
            0 | 1 => self.rare_condition(),
            2 => format!("(i32.eqz {})", self.rare_condition()),
            3 | 4 => {
                let mask = self.pick(&[1, 2, 6, 0x80]);
                self.noise(mask)
            }
            5 => self.condition(1),
            _ => match self.any_type() {
                V128 => self.vector_test(),
                ty => format!("({ty}.{} {} {})", self.pick(comparisons(ty)), self.operand(ty), self.expression(ty, 0)),
            },
        }
    }

    /// True once in a long while, or from a late iteration on, or only in late rounds.
    pub fn rare_condition(&mut self) -> String {
        match (self.rng.u8(..4), self.counters.last().copied()) {
            (0 | 1, _) => {
                let tick = "(global.set $ticks (i32.add (global.get $ticks) (i32.const 1)))";
                let phase = format!("(i32.rem_u (global.get $ticks) (i32.const {}))", self.pick(&[37, 251, 2039]));
                format!("(block (result i32) {tick} (i32.eqz {phase}))")
            }
            (2, Some(counter)) => {
                let (ty, name) = (counter.ty, self.pick(&["ge_s", "ge_u", "le_s", "le_u"]));
                format!("({ty}.{name} {} {})", get(counter.local), number(ty, counter.late_value))
            }
            _ => self.late_condition(),
        }
    }
}

/// A small `i32` in another type.
pub fn convert(ty: Type, value: &str) -> String {
    match ty {
        I32 => value.to_owned(),
        Type::I64 => format!("(i64.extend_i32_u {value})"),
        _ => format!("({ty}.convert_i32_u {value})"),
    }
}
