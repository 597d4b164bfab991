//! Finds out which proposals a module uses.

use std::collections::BTreeSet;

use wasmparser::{Operator, Parser, Payload, Validator, WasmFeatures};

/// The proposals that every generator must use, by the names that `used_by` gives them.
pub const GENERATED: [&str; 8] =
    ["exceptions", "memory64", "multi_memory", "relaxed_simd", "simd", "table64", "tail_call", "wide_arithmetic"];

pub fn is_valid_without(features: WasmFeatures, wasm: &[u8]) -> bool {
    Validator::new_with_features(WasmFeatures::all() - features).validate_all(wasm).is_ok()
}

/// The proposals that its instructions, memories and tables come from. A type alone is no use of one.
pub fn used_by(wasm: &[u8]) -> BTreeSet<&'static str> {
    let mut used = BTreeSet::new();
    for payload in Parser::new(0).parse_all(wasm).map(Result::unwrap) {
        match payload {
            Payload::CodeSectionEntry(body) => {
                used.extend(body.get_operators_reader().unwrap().into_iter().map(|read| proposal_of(&read.unwrap())));
            }
            Payload::MemorySection(memories) => {
                used.extend((memories.count() > 1).then_some("multi_memory"));
                used.extend(memories.into_iter().any(|memory| memory.unwrap().memory64).then_some("memory64"));
            }
            Payload::TableSection(tables) => {
                used.extend(tables.into_iter().any(|table| table.unwrap().ty.table64).then_some("table64"));
            }
            _ => {}
        }
    }
    used
}

macro_rules! define_proposal_of {
    ($(@$proposal:ident $operator:ident $({ $($immediates:tt)* })? => $visit:ident $arity:tt)*) => {
        fn proposal_of(operator: &Operator) -> &'static str {
            match operator {
                $(Operator::$operator { .. } => stringify!($proposal),)*
                _ => unreachable!("every operator is listed"),
            }
        }
    };
}
wasmparser::for_each_operator!(define_proposal_of);
