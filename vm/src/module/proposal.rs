//! Which proposals are supported, and telling a module that needs another from one that is wrong.

use std::fmt;

use wasmparser::{Parser, Validator, WasmFeatures};

use crate::ModuleError;

pub const SUPPORTED: WasmFeatures = WasmFeatures::WASM2
    .difference(WasmFeatures::SIMD)
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::FUNCTION_REFERENCES);

/// A WebAssembly proposal that Skerry does not support.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proposal {
    name: &'static str,
    feature: WasmFeatures,
}

/// A module that needs several is reported under the first.
const UNSUPPORTED: [Proposal; 10] = [
    Proposal { name: "SIMD", feature: WasmFeatures::SIMD },
    Proposal { name: "relaxed SIMD", feature: WasmFeatures::RELAXED_SIMD },
    Proposal { name: "exception handling", feature: WasmFeatures::EXCEPTIONS },
    Proposal { name: "legacy exception handling", feature: WasmFeatures::LEGACY_EXCEPTIONS },
    Proposal { name: "tail call", feature: WasmFeatures::TAIL_CALL },
    Proposal { name: "64-bit memory", feature: WasmFeatures::MEMORY64 },
    Proposal { name: "multiple memories", feature: WasmFeatures::MULTI_MEMORY },
    Proposal { name: "wide arithmetic", feature: WasmFeatures::WIDE_ARITHMETIC },
    Proposal { name: "garbage collection", feature: WasmFeatures::GC },
    Proposal { name: "threads", feature: WasmFeatures::THREADS },
];

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Says why `binary` was refused with `error`.
pub fn explain(binary: &[u8], error: wasmparser::Error) -> ModuleError {
    if Parser::is_component(binary) {
        return ModuleError::Component;
    }
    let first_fault = |features| Validator::new_with_features(features).validate_all(binary).err();
    let everything = UNSUPPORTED.iter().fold(SUPPORTED, |features, proposal| features | proposal.feature);
    let is_valid_with_more = first_fault(everything).is_none();
    let is_needed = |proposal: &Proposal| is_valid_with_more && first_fault(everything - proposal.feature).is_some();
    // Even in a module that is wrong in any case, validation may have stopped at a proposal before it could say how.
    let stopped_at = |proposal: &Proposal| error.missing_wasm_feature() == Some(proposal.feature);
    let needed = UNSUPPORTED.into_iter().find(is_needed).or_else(|| UNSUPPORTED.into_iter().find(stopped_at));
    needed.map_or_else(|| error.into(), ModuleError::Unsupported)
}
