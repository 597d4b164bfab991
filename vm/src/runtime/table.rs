//! A table of references.

use std::ptr::NonNull;

use skerry_jit::abi::context::Extent;

use crate::types::Limits;
use crate::{Error, Result, TableType};

/// The limit that web engines have, so real programs stay below it.
pub const MAX_ELEMENTS: u64 = 10_000_000;

pub struct ReferenceTable {
    ty: TableType,
    elements: Vec<u64>,
    /// Where code reads the base and length. It lives as long as the store.
    extent: NonNull<Extent>,
}

impl ReferenceTable {
    /// # Safety
    /// `extent` must stay valid, and be written by nothing else, for as long as the table lives.
    pub unsafe fn new(ty: TableType, fill: u64, extent: NonNull<Extent>) -> Result<Self> {
        let length = ty.minimum();
        if !ty.limits.allows(length, MAX_ELEMENTS) {
            let limit = ty.maximum().unwrap_or(u64::MAX).min(MAX_ELEMENTS);
            return Err(Error::msg(format!("a table of {length} elements is over the limit of {limit}")));
        }
        let mut table = Self { ty, elements: Vec::new(), extent };
        table
            .grow(length, fill)
            .ok_or_else(|| Error::msg(format!("out of memory for a table of {length} elements")))?;
        Ok(table)
    }

    pub fn extent(&self) -> NonNull<Extent> {
        self.extent
    }

    /// Its type, with the present length as the minimum.
    pub fn current_type(&self) -> TableType {
        TableType { limits: Limits { min: self.elements.len() as u64, ..self.ty.limits }, ..self.ty.clone() }
    }

    pub fn elements(&self) -> &[u64] {
        &self.elements
    }

    /// Callers must write only references of the table's element type: code calls them unchecked.
    pub fn elements_mut(&mut self) -> &mut [u64] {
        &mut self.elements
    }

    /// Appends `extra` copies of `fill` and returns the old length, unless the limit or the system forbids it.
    pub fn grow(&mut self, extra: u64, fill: u64) -> Option<u64> {
        let old_length = self.elements.len() as u64;
        let length = old_length.checked_add(extra).filter(|&length| self.ty.limits.allows(length, MAX_ELEMENTS))?;
        self.elements.try_reserve(extra as usize).ok()?;
        self.elements.resize(length as usize, fill);
        // SAFETY: the extent is ours to write.
        unsafe { self.extent.write(Extent { base: self.elements.as_mut_ptr().cast(), length: self.elements.len() }) };
        Some(old_length)
    }
}
