//! Which proposals are supported, and telling a module that needs another from one that is wrong.

use std::fmt;

use wasmparser::{Parser, Validator, WasmFeatures};

use crate::ModuleError;

pub const SUPPORTED: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .difference(WasmFeatures::GC)
    .difference(WasmFeatures::THREADS);

/// What declarations are validated with. A constant may read a global that the module defines, which the validator
/// counts as part of garbage collection. The rest of that proposal is refused as the declarations are read.
pub const FOR_DECLARATIONS: WasmFeatures = SUPPORTED.union(WasmFeatures::GC);

/// Why a module cannot be loaded.
pub enum Refusal {
    Invalid(wasmparser::Error),
    NeedsGarbageCollection,
}

impl From<wasmparser::Error> for Refusal {
    fn from(error: wasmparser::Error) -> Self {
        Refusal::Invalid(error)
    }
}

/// A WebAssembly proposal that Skerry does not support.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proposal {
    name: &'static str,
    feature: WasmFeatures,
    /// How to build a module that does without it.
    pub(crate) advice: &'static str,
}

const THREADS: Proposal = Proposal {
    name: "threads",
    feature: WasmFeatures::THREADS,
    advice: "build for wasm32-wasip1, without -pthread, atomics or shared memory",
};

const GARBAGE_COLLECTION: Proposal = Proposal {
    name: "garbage collection",
    feature: WasmFeatures::GC,
    advice: "build with a toolchain that keeps objects in linear memory",
};

/// A module that needs several is reported under the first.
const UNSUPPORTED: [Proposal; 2] = [THREADS, GARBAGE_COLLECTION];

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Says why `binary` was refused.
pub fn explain(binary: &[u8], refusal: Refusal) -> ModuleError {
    let Refusal::Invalid(error) = refusal else { return ModuleError::Unsupported(GARBAGE_COLLECTION) };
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
