//! The table from the guest's descriptor numbers to what they refer to.

use crate::descriptor::Descriptor;
use crate::errno::{Errno, Result};

#[derive(Default)]
pub(crate) struct DescriptorTable {
    slots: Vec<Option<Descriptor>>,
}

impl DescriptorTable {
    pub fn get(&self, fd: u32) -> Result<&Descriptor> {
        self.slots.get(fd as usize).and_then(Option::as_ref).ok_or(Errno::BadDescriptor)
    }

    pub fn get_mut(&mut self, fd: u32) -> Result<&mut Descriptor> {
        self.slots.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::BadDescriptor)
    }

    /// Takes the lowest free number, so the table is never longer than the most descriptors open at once.
    pub fn insert(&mut self, descriptor: Descriptor) -> usize {
        let fd = self.slots.iter().position(Option::is_none).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[fd] = Some(descriptor);
        fd
    }

    pub fn remove(&mut self, fd: u32) -> Result<Descriptor> {
        self.slots.get_mut(fd as usize).and_then(Option::take).ok_or(Errno::BadDescriptor)
    }

    /// Moves `from` over `to`, which it closes. Both must be open, and they may be the same.
    pub fn renumber(&mut self, from: u32, to: u32) -> Result {
        self.get(to)?;
        let moved = self.remove(from)?;
        self.slots[to as usize] = Some(moved);
        Ok(())
    }
}
