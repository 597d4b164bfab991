//! Loads a module from a file, mapping it where possible so that a large one is never copied.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::Context;
use memmap2::MmapOptions;
use skerry::{Engine, Module, ModuleError};

use crate::report;

const UNREADABLE: &str = "cannot read the file";

/// The addresses of the mapped file, and what to say if it is cut short.
static MAPPED: OnceLock<(Range<usize>, String)> = OnceLock::new();

pub fn load(engine: &Engine, path: &Path) -> anyhow::Result<Module> {
    let mut file = File::open(path).context(UNREADABLE)?;
    // SAFETY: the mapping is read-only, and the module owns it for as long as it reads from it. Another process can
    // still rewrite the file, so the engine validates its own copy of a function before it first runs it.
    let mapping = unsafe { MmapOptions::new().populate().map_copy_read_only(&file) };
    Ok(match mapping {
        Ok(mapping) if !mapping.is_empty() => {
            report_truncation(&mapping, path);
            Module::from_shared(engine, mapping)?
        }
        // A pipe cannot be mapped, and some special files have contents although their length is zero.
        _ => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).context(UNREADABLE)?;
            Module::from_shared(engine, bytes)?
        }
    })
}

/// Reading past the new end of a mapped file raises `SIGBUS`, as when a build overwrites it. Makes that an error.
fn report_truncation(mapping: &[u8], path: &Path) {
    let Range { start, end } = mapping.as_ptr_range();
    let message = report::escaped_line(format_args!("error: {}: {}", path.display(), ModuleError::Changed));
    MAPPED.get_or_init(|| (start.addr()..end.addr(), message));
    // SAFETY: an all-zero action is valid, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a description of the fault, and all of these calls are allowed in a handler.
    unsafe {
        if let Some((_, message)) = MAPPED.get().filter(|(file, _)| file.contains(&(*info).si_addr().addr())) {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(report::FAILURE.into());
        }
        libc::raise(signal);
    }
}
