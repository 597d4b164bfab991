//! Which tier a function runs in.

pub mod perf_map;

use std::sync::atomic::Ordering;

use skerry_jit::abi::frame::SavedRegisters;

use crate::interpreter::Translation;
use crate::runtime::frame::GuestFrame;
use crate::{Error, Module, Result};

/// How much of a module has moved between tiers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TierStats {
    /// Functions compiled from their entry.
    pub compiled: u64,
    /// Functions compiled from a running loop.
    pub osr_compiled: u64,
    /// Compiles that replaced earlier code.
    pub recompiled: u64,
    /// Times that a running loop moved into compiled code.
    pub osr_entries: u64,
    /// Times that compiled code went back to the interpreter.
    pub side_exits: u64,
    /// Compiles that failed.
    pub failed: u64,
}

#[derive(Default)]
pub struct TierState;

#[derive(Default)]
pub struct ModuleCode;

impl ModuleCode {
    pub fn stats(&self) -> TierStats {
        TierStats::default()
    }

    pub fn origin_of(&self, _: usize) -> Option<(u32, u32)> {
        None
    }
}

pub enum PollPoint {
    Entry,
    Loop,
}

pub fn first_call(module: &Module, cell: usize) -> Result<()> {
    let index = module.0.functions.index_of_cell(cell).expect("a function runs in an instance of its module");
    let function = module.0.function(index)?;
    let translation = Translation::new(&module.0, function).map_err(Error::new)?;
    let translation = function.translation.get_or_init(|| translation);
    translation.counters.set_countdown(u64::MAX);
    let cell = module.0.functions.cell(index);
    cell.stream.store(translation.start(), Ordering::Release);
    cell.entry.store(translation.handler_at(translation.start()), Ordering::Release);
    Ok(())
}

pub fn poll(_: &Module, _: usize, _: GuestFrame<'_>, _: PollPoint, _: &mut Vec<u64>) -> Option<usize> {
    None
}

pub fn side_exit(_: &Module, _: GuestFrame<'_>, _: &mut SavedRegisters, _: &mut Vec<u64>) {}
