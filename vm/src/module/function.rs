//! The functions that a module defines. Each gets its state at its first call.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;
use skerry_jit::abi::context::FunctionCell;

use super::ModuleData;
use super::validate::Bodies;
use crate::interpreter::Translation;
use crate::tiering::TierState;
use crate::{ModuleError, Result};

/// A function that has been called.
pub struct Function {
    pub index: u32,
    /// A validated copy of the body: the only one that either tier reads.
    pub code: Box<[u8]>,
    /// Where the body is in the module.
    pub offset: u32,
    pub translation: OnceLock<Translation>,
    pub tier: Mutex<TierState>,
}

impl Function {
    /// The translation of a function that is known to have been interpreted.
    pub fn translated(&self) -> &Translation {
        self.translation.get().expect("the function has been interpreted")
    }
}

pub struct Functions {
    imported: usize,
    bodies: Bodies,
    cells: Box<[FunctionCell]>,
    called: Box<[OnceLock<Box<Function>>]>,
}

impl Functions {
    pub(super) fn new(bodies: Bodies, imported: usize) -> Self {
        let first_call = crate::x64::stubs().first_call;
        let cell = |_| FunctionCell { entry: AtomicUsize::new(first_call), stream: AtomicUsize::new(0) };
        let cells = (0..bodies.len()).map(cell).collect();
        Self { imported, cells, called: (0..bodies.len()).map(|_| OnceLock::new()).collect(), bodies }
    }

    pub fn cell(&self, function: u32) -> &FunctionCell {
        &self.cells[function as usize - self.imported]
    }

    /// The function whose cell is at `address`, if it is one of these.
    pub fn index_of_cell(&self, address: usize) -> Option<u32> {
        let position = address.checked_sub(self.cells.as_ptr().addr())? / size_of::<FunctionCell>();
        (position < self.cells.len()).then(|| (self.imported + position) as u32)
    }

    /// The length of the function's body in bytes.
    pub fn size(&self, function: u32) -> usize {
        self.bodies.size(function as usize - self.imported)
    }

    pub fn if_called(&self, function: u32) -> Option<&Function> {
        self.called[function as usize - self.imported].get().map(Box::as_ref)
    }

    /// A function that is known to have been called.
    pub fn called(&self, function: u32) -> &Function {
        self.if_called(function).expect("a function with a frame or a profile was called")
    }
}

impl ModuleData {
    /// The state of a function, which is made if this is its first call.
    pub fn function(&self, index: u32) -> Result<&Function> {
        let position = index as usize - self.functions.imported;
        let state = &self.functions.called[position];
        if let Some(function) = state.get() {
            return Ok(function);
        }
        let (code, offset) = self.functions.bodies.checked_copy(position, self.bytes()).ok_or(ModuleError::Changed)?;
        let function = Function { index, code, offset, translation: OnceLock::new(), tier: Mutex::default() };
        Ok(state.get_or_init(|| Box::new(function)))
    }
}
