//! The instructions that both tiers leave to Rust: growing, and bulk operations on memories and tables.

use skerry_jit::operator::Builtin;

use super::memory::{checked_copy, checked_range};
use crate::Trap;
use crate::store::StoreCore;

/// What a failed `memory.grow` or `table.grow` gives: -1.
const GROW_FAILED: u64 = u64::MAX;

/// Carries out `builtin` for an instance. The arguments are in the order of its convention.
#[inline]
pub fn run(builtin: Builtin, store: &mut StoreCore, instance: usize, [a, b, c, d, e]: [u64; 5]) -> Result<u64, Trap> {
    let StoreCore { instances, memories, tables, .. } = store;
    let instance = &mut instances[instance];
    let memory = |index: u64| instance.memories[index as usize];
    let table = |index: u64| instance.tables[index as usize];
    let in_memory = |done: Option<()>| done.map(|()| 0).ok_or(Trap::MemoryOutOfBounds);
    let in_table = |done: Option<()>| done.map(|()| 0).ok_or(Trap::TableOutOfBounds);
    match builtin {
        Builtin::HeapCopy => in_memory(copy_within(memories[memory(0)].bytes_mut(), a, b, c)),
        Builtin::HeapFill => in_memory(fill(memories[memory(0)].bytes_mut(), a, b as u8, c)),
        Builtin::MemoryGrow => Ok(memories[memory(b)].grow(a).unwrap_or(GROW_FAILED)),
        Builtin::MemoryCopy => in_memory(match memories.get_disjoint_mut([memory(d), memory(e)]) {
            Ok([to, from]) => checked_copy(to.bytes_mut(), a, from.bytes(), b, c),
            Err(_) => copy_within(memories[memory(d)].bytes_mut(), a, b, c),
        }),
        Builtin::MemoryFill => in_memory(fill(memories[memory(d)].bytes_mut(), a, b as u8, c)),
        Builtin::MemoryInit => {
            in_memory(checked_copy(memories[memory(d)].bytes_mut(), a, instance.data_segment(e as usize), b, c))
        }
        Builtin::DataDrop => {
            instance.dropped_data[a as usize] = true;
            Ok(0)
        }
        Builtin::TableGet => tables[table(b)].elements().get(a as usize).copied().ok_or(Trap::TableOutOfBounds),
        Builtin::TableSet => in_table(fill(tables[table(c)].elements_mut(), a, b, 1)),
        Builtin::TableSize => Ok(tables[table(a)].elements().len() as u64),
        Builtin::TableGrow => Ok(tables[table(c)].grow(b, a).unwrap_or(GROW_FAILED)),
        Builtin::TableFill => in_table(fill(tables[table(d)].elements_mut(), a, b, c)),
        Builtin::TableCopy => in_table(match tables.get_disjoint_mut([table(d), table(e)]) {
            Ok([to, from]) => checked_copy(to.elements_mut(), a, from.elements(), b, c),
            Err(_) => copy_within(tables[table(d)].elements_mut(), a, b, c),
        }),
        Builtin::TableInit => {
            in_table(checked_copy(tables[table(d)].elements_mut(), a, &instance.elements[e as usize], b, c))
        }
        Builtin::NewException | Builtin::Throw => unreachable!("{builtin:?} needs the frames"),
        Builtin::ElemDrop => {
            instance.elements[a as usize] = Vec::new();
            Ok(0)
        }
    }
}

fn copy_within<T: Copy>(items: &mut [T], to: u64, from: u64, length: u64) -> Option<()> {
    let (target, source) = (checked_range(to, length, items.len())?, checked_range(from, length, items.len())?);
    items.copy_within(source, target.start);
    Some(())
}

fn fill<T: Copy>(items: &mut [T], start: u64, item: T, length: u64) -> Option<()> {
    let range = checked_range(start, length, items.len())?;
    items[range].fill(item);
    Some(())
}
