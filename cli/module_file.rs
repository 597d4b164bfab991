//! Loads a module from a file, mapping it where possible so that a large one is never copied.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use memmap2::MmapOptions;
use skerry::{Engine, Module};

const UNREADABLE: &str = "cannot read the file";

pub fn load(engine: &Engine, path: &Path) -> anyhow::Result<Module> {
    let mut file = File::open(path).context(UNREADABLE)?;
    // SAFETY: the mapping is read-only, and the module owns it for as long as it reads from it. Another process can
    // still rewrite the file, so the engine validates its own copy of a function before it first runs it.
    let mapping = unsafe { MmapOptions::new().populate().map_copy_read_only(&file) };
    Ok(match mapping {
        Ok(mapping) if !mapping.is_empty() => Module::from_shared(engine, mapping)?,
        // A pipe cannot be mapped, and some special files have contents although their length is zero.
        _ => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).context(UNREADABLE)?;
            Module::from_shared(engine, bytes)?
        }
    })
}
