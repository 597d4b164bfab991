//! What one module may use. Each proposal is left out of some modules, so that the rest is tested densely too.

use fastrand::Rng;

use super::inputs::convert;
use crate::types::Type::{self, I32, I64, V128};
use crate::types::clause;

/// The most pages that a memory ever has.
pub const MOST_PAGES: i128 = 3;

pub struct Plan {
    pub has_vectors: bool,
    pub has_relaxed_vectors: bool,
    pub has_tail_calls: bool,
    pub has_wide_arithmetic: bool,
    /// `$main` is among them, though not always first.
    pub memories: Vec<Memory>,
    pub table_index: Type,
    /// The payload of each tag. A module without tags has no exceptions.
    pub tags: Vec<Vec<Type>>,
    /// Whether it keeps to what the legacy exception instructions can express.
    pub suits_legacy: bool,
    /// Whether it is also written with them. No random choice depends on this, so both forms are one program.
    pub is_legacy: bool,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub name: &'static str,
    pub index: Type,
    pub has_maximum: bool,
}

pub const MAIN: Memory = Memory { name: "$main", index: I32, has_maximum: true };

impl Memory {
    /// The first address that is out of bounds.
    pub fn end(self) -> String {
        format!("({0}.shl (memory.size {1}) ({0}.const 16))", self.index, self.name)
    }

    /// An `i32` as an address in it.
    pub fn widen(self, address: &str) -> String {
        convert(self.index, address)
    }
}

impl Plan {
    pub fn random(rng: &mut Rng, allows_legacy: bool) -> Plan {
        let mut memories = vec![MAIN];
        if rng.bool() {
            let others = [("$second", I32), ("$wide", I64), ("$second_wide", I64)];
            let count = rng.usize(1..=others.len());
            let chosen = rng.choose_multiple(others, count);
            memories.extend(chosen.into_iter().map(|(name, index)| Memory { name, index, has_maximum: rng.bool() }));
            rng.shuffle(&mut memories);
        }
        let (has_vectors, has_exceptions) = (rng.bool(), rng.u8(..5) < 2);
        let suits_legacy = has_exceptions && rng.u8(..3) == 0;
        let mut plan = Plan {
            has_vectors,
            has_relaxed_vectors: has_vectors && rng.u8(..4) == 0,
            has_tail_calls: rng.bool(),
            has_wide_arithmetic: rng.u8(..3) == 0,
            memories,
            table_index: rng.choice([I32, I32, I64]).unwrap(),
            tags: Vec::new(),
            suits_legacy,
            is_legacy: suits_legacy && allows_legacy,
        };
        if has_exceptions {
            // Two tags that differ only in identity, and one whose payload may not fit in registers.
            let twin = plan.random_types(rng, 2);
            plan.tags = vec![twin.clone(), twin, plan.random_types(rng, 12)];
        }
        plan
    }

    pub fn has_exceptions(&self) -> bool {
        !self.tags.is_empty()
    }

    /// Whether exceptions may be kept in the local and the global called `$kept`.
    pub fn keeps_exceptions(&self) -> bool {
        self.has_exceptions() && !self.suits_legacy
    }

    pub fn types(&self) -> Vec<Type> {
        Type::ALL.into_iter().filter(|ty| *ty != V128 || self.has_vectors).collect()
    }

    pub fn random_types(&self, rng: &mut Rng, most: usize) -> Vec<Type> {
        (0..rng.usize(..=most)).map(|_| rng.choice(self.types()).unwrap()).collect()
    }

    pub fn declarations(&self) -> String {
        let mut text = String::new();
        for Memory { name, index, has_maximum } in &self.memories {
            let maximum = if *has_maximum { MOST_PAGES.to_string() } else { String::new() };
            text += &format!("(memory {name} (export {name:?}) {index} 1 {maximum})\n");
        }
        for (tag, payload) in self.tags.iter().enumerate() {
            text += &format!("(tag $t{tag} {})\n", clause("param", payload));
        }
        if self.keeps_exceptions() {
            text += "(global $kept (export \"kept\") (mut exnref) (ref.null exn))\n";
        }
        text
    }
}
