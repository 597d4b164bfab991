//! An assembler that picks the shortest jumps, on top of dynasmrt's, which does not.
//!
//! Instructions go into a draft. Whatever has a size that depends on where it lands (a jump, padding) is left out
//! and noted as a [`Gap`]. [`Assembler::finish`] sizes the gaps and assembles the final code around them.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use hashbrown::HashMap;

use super::calls::Transfer;
use super::{Address, Cc};
use crate::ids::{Id, IdVec, define_id};
use crate::operator::{Trap, VectorWidth};

define_id!(
    /// A place in the code that can be referred to before it is bound.
    Label,
    "label"
);

/// A place in the draft. [`Assembled::offset`] tells where it ended up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    drafted: u32,
    gaps_before: u32,
}

#[derive(Clone, Copy, Debug)]
enum Gap {
    Jump {
        cc: Option<Cc>,
        target: Label,
        near: bool,
    },
    /// Padding to a multiple of `boundary`, unless that takes more than `at_most` bytes.
    Align {
        boundary: u8,
        at_most: u8,
    },
    /// A `call` or `jmp` whose target is filled in later, padded so that one aligned write can change it.
    Patchable(Transfer),
    /// The distance to a label from the end of the instruction, whose `immediate` bytes follow these four.
    Relative {
        target: Label,
        immediate: u8,
    },
    /// The offset of a label, to which the code's address must be added.
    Absolute(Label),
}

const CALL_SIZE: u32 = 5;

/// How often all jumps are reconsidered. Each round can only lengthen some; after the last, all are long.
const RELAXATION_ROUNDS: usize = 12;

impl Gap {
    fn size(self, offset: u32) -> u32 {
        match self {
            Gap::Jump { near: false, .. } => 2,
            Gap::Jump { cc, .. } => 5 + u32::from(cc.is_some()),
            Gap::Align { boundary, at_most } => {
                let padding = offset.next_multiple_of(u32::from(boundary)) - offset;
                if padding <= u32::from(at_most) { padding } else { 0 }
            }
            Gap::Patchable(_) => match (offset + 1) % 8 {
                0..=4 => CALL_SIZE,
                misalignment => CALL_SIZE + 8 - misalignment,
            },
            Gap::Relative { .. } => 4,
            Gap::Absolute(_) => 8,
        }
    }
}

/// Finished code. It runs at any address that is a multiple of [`Assembled::ALIGNMENT`].
#[derive(Debug)]
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// Where the instructions end and the constants start.
    pub code_size: usize,
    /// The offsets of 64-bit words to which the code's address must be added.
    pub absolutes: Vec<u32>,
    /// Each trap instruction's offset, with the origin that was current when it was asked for.
    pub traps: Vec<(u32, u32)>,
    /// The total size of the first so many gaps.
    growth: Vec<u32>,
    labels: IdVec<Label, u32>,
}

impl Assembled {
    pub const ALIGNMENT: usize = 64;

    pub fn offset(&self, position: Position) -> u32 {
        position.drafted + self.growth[position.gaps_before as usize]
    }

    pub fn offset_of(&self, label: Label) -> u32 {
        self.labels[label]
    }
}

/// Collects the code of one function, handler or set of stubs.
pub struct Assembler {
    draft: VecAssembler<X64Relocation>,
    gaps: Vec<(u32, Gap)>,
    labels: IdVec<Label, Option<Position>>,
    constants: HashMap<(u128, VectorWidth), Label>,
    jump_tables: Vec<(Label, Vec<Label>)>,
    deferred_traps: Vec<(Label, Trap, u32)>,
    traps: Vec<(Position, u32)>,
    /// Recorded with each trap, to say which bytecode it stands for.
    pub origin: u32,
}

impl Default for Assembler {
    fn default() -> Self {
        Self {
            draft: VecAssembler::new(0),
            gaps: Vec::new(),
            labels: IdVec::default(),
            constants: HashMap::new(),
            jump_tables: Vec::new(),
            deferred_traps: Vec::new(),
            traps: Vec::new(),
            origin: 0,
        }
    }
}

impl Assembler {
    /// The draft, for `dynasm!`. Its own labels may not be used across a jump or padding made here.
    pub fn raw(&mut self) -> &mut VecAssembler<X64Relocation> {
        &mut self.draft
    }

    pub fn position(&self) -> Position {
        Position { drafted: self.draft.offset().0 as u32, gaps_before: self.gaps.len() as u32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(None)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = Some(self.position());
    }

    /// A new label, bound here.
    pub fn here(&mut self) -> Label {
        self.labels.push(Some(self.position()))
    }

    pub fn jump(&mut self, target: Label) {
        self.leave_gap(Gap::Jump { cc: None, target, near: false });
    }

    pub fn jump_if(&mut self, cc: Cc, target: Label) {
        self.leave_gap(Gap::Jump { cc: Some(cc), target, near: false });
    }

    /// Code that is jumped over when `cc` holds.
    pub fn unless(&mut self, cc: Cc, code: impl FnOnce(&mut Self)) {
        let after = self.new_label();
        self.jump_if(cc, after);
        code(self);
        self.bind(after);
    }

    pub fn align(&mut self, boundary: u8, at_most: u8) {
        self.leave_gap(Gap::Align { boundary, at_most });
    }

    /// A direct call. Its target is the four bytes before its end, which never straddle an aligned word.
    pub fn patchable_call(&mut self, transfer: Transfer) {
        self.leave_gap(Gap::Patchable(transfer));
    }

    /// Raises `trap`: the fault handler finds its code after the `ud2`.
    pub fn trap(&mut self, trap: Trap) {
        self.traps.push((self.position(), self.origin));
        dynasm!(self.draft ; .arch x64 ; ud2 ; .u8 trap as u8);
    }

    /// Raises `trap`, out of line, when `cc` holds.
    pub fn trap_if(&mut self, cc: Cc, trap: Trap) {
        let label = self.new_label();
        self.deferred_traps.push((label, trap, self.origin));
        self.jump_if(cc, label);
    }

    /// The address of `bits`, padded with zeros to 16 bytes so that vector instructions can read it too.
    pub fn constant(&mut self, bits: u64) -> Address {
        self.vector_constant(bits.into(), VectorWidth::Bits128)
    }

    /// The address of a vector that has `bits` in each of its 128-bit parts.
    pub fn vector_constant(&mut self, bits: u128, width: VectorWidth) -> Address {
        Address::label(*self.constants.entry((bits, width)).or_insert_with(|| self.labels.push(None)))
    }

    /// The address of an array of the addresses of `targets`.
    pub fn jump_table(&mut self, targets: Vec<Label>) -> Address {
        let label = self.new_label();
        self.jump_tables.push((label, targets));
        Address::label(label)
    }

    pub(super) fn relative_offset(&mut self, label: Label) {
        self.leave_gap(Gap::Relative { target: label, immediate: 0 });
    }

    /// The immediate of the instruction just written.
    pub(super) fn immediate(&mut self, bytes: &[u8]) {
        let here = self.position().drafted;
        if let Some((_, Gap::Relative { immediate, .. })) = self.gaps.last_mut().filter(|(drafted, _)| *drafted == here)
        {
            *immediate = bytes.len() as u8;
        }
        self.draft.extend(bytes);
    }

    fn leave_gap(&mut self, gap: Gap) {
        self.gaps.push((self.position().drafted, gap));
    }

    pub fn finish(mut self) -> Assembled {
        for (label, trap, origin) in std::mem::take(&mut self.deferred_traps) {
            self.bind(label);
            self.origin = origin;
            self.trap(trap);
        }
        let code_end = self.position();
        self.append_data();
        let growth = self.relax();
        let mut assembled = Assembled {
            bytes: Vec::new(),
            code_size: 0,
            absolutes: Vec::new(),
            traps: Vec::new(),
            growth,
            labels: IdVec::default(),
        };
        assembled.code_size = assembled.offset(code_end) as usize;
        assembled.traps = self.traps.iter().map(|&(position, origin)| (assembled.offset(position), origin)).collect();
        self.fill_gaps(&mut assembled);
        assembled
    }

    fn append_data(&mut self) {
        if !self.constants.is_empty() || !self.jump_tables.is_empty() {
            self.align(16, 15);
        }
        let mut constants: Vec<_> = self.constants.drain().collect();
        constants.sort_unstable_by_key(|&(_, label)| label);
        for ((bits, width), label) in constants {
            self.bind(label);
            self.draft.extend(bits.to_le_bytes().into_iter().cycle().take(width as usize));
        }
        for (label, targets) in std::mem::take(&mut self.jump_tables) {
            self.bind(label);
            targets.into_iter().for_each(|target| self.leave_gap(Gap::Absolute(target)));
        }
    }

    /// Lengthens the jumps that do not reach, until all do.
    fn relax(&mut self) -> Vec<u32> {
        let mut growth = vec![0; self.gaps.len() + 1];
        for round in 0.. {
            for (index, &(drafted, gap)) in self.gaps.iter().enumerate() {
                growth[index + 1] = growth[index] + gap.size(drafted + growth[index]);
            }
            let mut settled = true;
            for (index, (drafted, gap)) in self.gaps.iter_mut().enumerate() {
                let Gap::Jump { target, near: near @ false, .. } = gap else { continue };
                let target = self.labels[*target].expect("every label is bound");
                let distance = i64::from(target.drafted + growth[target.gaps_before as usize])
                    - i64::from(*drafted + growth[index + 1]);
                *near = i8::try_from(distance).is_err() || round == RELAXATION_ROUNDS;
                settled &= !*near;
            }
            if settled {
                break;
            }
        }
        growth
    }

    fn fill_gaps(self, assembled: &mut Assembled) {
        let draft = self.draft.finalize().expect("the draft's own labels are in range");
        let size = draft.len() + assembled.growth[self.gaps.len()] as usize;
        let mut out = VecAssembler::<X64Relocation>::new(0);
        out.reserve_ops(size);
        assembled.labels = self.labels.values().map(|at| at.map_or(0, |at| assembled.offset(at))).collect();
        let offsets = &assembled.labels;
        let labels: Vec<DynamicLabel> = offsets.values().map(|_| out.new_dynamic_label()).collect();
        for (&label, &offset) in labels.iter().zip(offsets.values()) {
            out.labels_mut()
                .define_dynamic(label, dynasmrt::AssemblyOffset(offset as usize))
                .expect("each label is new");
        }
        let mut copied = 0;
        for &(drafted, gap) in &self.gaps {
            out.extend(&draft[copied..drafted as usize]);
            copied = drafted as usize;
            let offset = out.offset().0;
            let size = gap.size(offset as u32);
            match gap {
                Gap::Jump { cc, target, near } => write_jump(&mut out, cc, labels[target.index()], near),
                Gap::Align { .. } => write_padding(&mut out, size),
                Gap::Patchable(transfer) => {
                    write_padding(&mut out, size - CALL_SIZE);
                    match transfer {
                        Transfer::Call => dynasm!(out ; .arch x64 ; call >next ; next:),
                        Transfer::Jump => dynasm!(out ; .arch x64 ; jmp >next ; next:),
                    }
                }
                Gap::Relative { target, immediate } => {
                    out.push_i32(offsets[target] as i32 - (offset as i32 + 4 + i32::from(immediate)))
                }
                Gap::Absolute(label) => {
                    assembled.absolutes.push(offset as u32);
                    out.push_u64(offsets[label].into());
                }
            }
        }
        out.extend(&draft[copied..]);
        assembled.bytes = out.finalize().expect("relaxation leaves every jump in range");
    }
}

fn write_jump(out: &mut VecAssembler<X64Relocation>, cc: Option<Cc>, target: DynamicLabel, near: bool) {
    // `dynasm!` fixes a condition when it expands, so each needs an arm of its own.
    macro_rules! jumps {
        ($($cc:pat => $mnemonic:ident),*) => {
            match cc {
                $($cc if near => dynasm!(out ; .arch x64 ; $mnemonic =>target),
                  $cc => dynasm!(out ; .arch x64 ; $mnemonic BYTE =>target),)*
            }
        };
    }
    use Cc::*;
    jumps!(
        None => jmp, Some(Overflow) => jo, Some(NoOverflow) => jno, Some(Below) => jb, Some(AboveOrEqual) => jae,
        Some(Equal) => je, Some(NotEqual) => jne, Some(BelowOrEqual) => jbe, Some(Above) => ja, Some(Sign) => js,
        Some(NoSign) => jns, Some(Parity) => jp, Some(NoParity) => jnp, Some(Less) => jl, Some(GreaterOrEqual) => jge,
        Some(LessOrEqual) => jle, Some(Greater) => jg
    );
}

/// As few no-ops as cover `size` bytes.
fn write_padding(out: &mut VecAssembler<X64Relocation>, mut size: u32) {
    const NOPS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while size > 0 {
        let nop = NOPS[NOPS.len().min(size as usize) - 1];
        out.extend(nop);
        size -= nop.len() as u32;
    }
}
