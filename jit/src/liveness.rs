//! Which variables are live at the start of each block, for bytecode and for machine code alike.
//!
//! Each variable is traced back from its uses until it meets its definitions. The time is proportional to the size
//! of the answer, where bit sets would take blocks times variables, and loops need no iteration.

use crate::CompileError;
use crate::ids::{Groups, Id, IdVec};
use crate::tuning::MAX_LIVE_PAIRS;

/// For each variable, the blocks that read it before writing it and the blocks that write it.
pub struct Accesses<V, B> {
    pub variables: usize,
    pub exposed_uses: Groups<V, B>,
    pub definitions: Groups<V, B>,
}

/// The variables that are live at the start of each of `blocks` blocks, in ascending order.
pub fn live_in<V: Id, B: Id>(
    blocks: usize,
    predecessors: &Groups<B, B>,
    accesses: &Accesses<V, B>,
) -> Result<Groups<B, V>, CompileError> {
    // Each mark is the last variable, plus one, for which the block was a definition or found live.
    let (mut defines, mut is_live) = (IdVec::<B, u32>::filled(0, blocks), IdVec::<B, u32>::filled(0, blocks));
    let (mut pairs, mut pending) = (Vec::new(), Vec::new());
    for (variable, mark) in (0..accesses.variables).map(V::new).zip(1..) {
        if accesses.exposed_uses[variable].is_empty() {
            continue;
        }
        accesses.definitions[variable].iter().for_each(|&block| defines[block] = mark);
        pending.extend(&accesses.exposed_uses[variable]);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut is_live[block], mark) != mark {
                pairs.push((block, variable));
                pending
                    .extend(predecessors[block].iter().filter(|&&from| defines[from] != mark && is_live[from] != mark));
            }
        }
        if pairs.len() > MAX_LIVE_PAIRS {
            return Err(CompileError::TooLarge);
        }
    }
    Ok(Groups::new(blocks, &pairs))
}
