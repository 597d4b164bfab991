//! Finds the one instruction, if there is one, that does a constant shuffle with no mask to read.
//!
//! Each candidate takes its immediate from a few of the wanted bytes, and is kept if what it then does is all of them.

use crate::x64::forms::Form;
use crate::x64::forms::vector::*;
use crate::x64::{Assembler, Reg, Source, Width::W128};

/// For each byte of a result: which it is of the 16 of one operand or the 32 of two, unless it is zero.
type Picks = [Option<u8>; 16];

/// An instruction that moves the bytes of 128-bit vectors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Permutation {
    form: Form,
    immediate: Option<u8>,
    operands: Operands,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operands {
    /// One, of which it reads this many bytes.
    One(u8),
    /// One, which must be in a register.
    Shifted,
    /// The same one twice.
    Repeated,
    Two {
        are_swapped: bool,
    },
}

impl Permutation {
    /// For the mask of a `RelaxedSwizzle`.
    pub fn of_one(mask: u128) -> Option<Permutation> {
        let picks = mask.to_le_bytes().map(|index| (index < 0x80).then_some(index % 16));
        let wanted = Wanted { picks, span: 16 };
        (wanted.widening().or_else(|| wanted.within_one()).or_else(|| wanted.shift()))
            .or_else(|| wanted.merge(Operands::Repeated))
    }

    /// For the mask of a `Shuffle`.
    pub fn of_two(mask: u128) -> Option<Permutation> {
        [false, true].into_iter().find_map(|are_swapped| {
            let picks = mask.to_le_bytes().map(|index| Some(if are_swapped { index ^ 16 } else { index }));
            Wanted { picks, span: 32 }.merge(Operands::Two { are_swapped })
        })
    }

    /// How many bytes it reads of the operand at `position`, if that may be in memory.
    pub fn bytes_in_memory(self, position: usize) -> Option<u8> {
        match self.operands {
            Operands::One(bytes) => Some(bytes),
            // In memory, its operand is just the one lane.
            _ if self.form == VINSERTPS => None,
            Operands::Two { are_swapped } if position == usize::from(!are_swapped) => Some(16),
            _ => None,
        }
    }

    pub fn emit(self, asm: &mut Assembler, result: Reg, operands: &[Source]) {
        let Permutation { form, immediate, .. } = self;
        match self.operands {
            Operands::One(_) => asm.op(form, W128, result, operands[0]),
            Operands::Shifted => asm.op_into_extra(form, W128, result, operands[0]),
            Operands::Repeated => asm.op3(form, W128, result, operands[0].reg(), operands[0]),
            Operands::Two { are_swapped: false } => asm.op3(form, W128, result, operands[0].reg(), operands[1]),
            Operands::Two { are_swapped: true } => asm.op3(form, W128, result, operands[1].reg(), operands[0]),
        }
        immediate.into_iter().for_each(|immediate| asm.imm8(immediate));
    }
}

struct Wanted {
    picks: Picks,
    /// How many different bytes the operands have.
    span: u8,
}

impl Wanted {
    /// Whether each lane of `size` bytes is the lane of the operands that `source` gives for its number, or zero.
    fn is(&self, size: u8, source: impl Fn(u8) -> Option<u8>) -> bool {
        (0..16).map(|byte| source(byte / size).map(|lane| (lane * size + byte % size) % self.span)).eq(self.picks)
    }

    /// The lane of the operands that `lane` starts with.
    fn source(&self, size: u8, lane: u8) -> u8 {
        self.picks[usize::from(lane * size)].unwrap_or(0) / size
    }

    /// The immediate that has two bits for the source of each of four lanes.
    fn selectors(&self, size: u8, first: u8) -> Option<u8> {
        Some((0..4).map(|lane| (self.source(size, first + lane) % 4) << (2 * lane)).sum())
    }

    /// Zero extensions and broadcasts, which read only the start of their operand.
    fn widening(&self) -> Option<Permutation> {
        const EXTENSIONS: [(Form, u8, u8); 6] = [
            (VPMOVZXBW, 1, 2),
            (VPMOVZXBD, 1, 4),
            (VPMOVZXBQ, 1, 8),
            (VPMOVZXWD, 2, 2),
            (VPMOVZXWQ, 2, 4),
            (VPMOVZXDQ, 4, 2),
        ];
        const BROADCASTS: [(Form, u8); 4] =
            [(VPBROADCASTB, 1), (VPBROADCASTW, 2), (VPBROADCASTD, 4), (VPBROADCASTQ, 8)];
        let extension = EXTENSIONS.into_iter().find_map(|(form, size, times)| {
            self.is(size, |lane| (lane % times == 0).then_some(lane / times)).then_some((form, 16 / times))
        });
        let (form, bytes) =
            extension.or_else(|| BROADCASTS.into_iter().find(|&(_, size)| self.is(size, |_| Some(0))))?;
        Some(Permutation { form, immediate: None, operands: Operands::One(bytes) })
    }

    /// Any order of four neighbouring lanes, with the others left alone.
    fn within_one(&self) -> Option<Permutation> {
        [(VPSHUFD, 4, 0), (VPSHUFLW, 2, 0), (VPSHUFHW, 2, 4)].into_iter().find_map(|(form, size, first)| {
            let source = |lane| if lane / 4 == first / 4 { first + self.source(size, lane) % 4 } else { lane };
            self.is(size, |lane| Some(source(lane))).then(|| Permutation {
                form,
                immediate: self.selectors(size, first),
                operands: Operands::One(16),
            })
        })
    }

    /// Lanes that move by whole bytes. The smaller ones come first, as they leave the shuffle units free.
    fn shift(&self) -> Option<Permutation> {
        const SHIFTS: [(u8, u8, Form, Form); 4] = [
            (2, 8, VPSLLW_IMM, VPSRLW_IMM),
            (4, 8, VPSLLD_IMM, VPSRLD_IMM),
            (8, 8, VPSLLQ_IMM, VPSRLQ_IMM),
            (16, 1, VPSLLDQ, VPSRLDQ),
        ];
        SHIFTS.into_iter().find_map(|(size, counts_per_byte, up, down)| {
            let count = self.picks[..usize::from(size)].iter().filter(|pick| pick.is_none()).count() as u8;
            let is_up = self.is(1, |byte| (byte % size >= count).then(|| byte - count));
            (is_up || self.is(1, |byte| (byte % size + count < size).then_some(byte + count))).then(|| Permutation {
                form: if is_up { up } else { down },
                immediate: Some(count * counts_per_byte),
                operands: Operands::Shifted,
            })
        })
    }

    /// The instructions with two operands, cheapest first.
    fn merge(&self, operands: Operands) -> Option<Permutation> {
        let (form, immediate) = (self.blend().or_else(|| self.interleaving()).or_else(|| self.window()))
            .or_else(|| self.pair_from_each().or_else(|| self.insertion()))?;
        Some(Permutation { form, immediate, operands })
    }

    /// A bit for each lane that comes from the second operand.
    fn seconds(&self, size: u8) -> u8 {
        (0..16 / size).map(|lane| (self.source(size, lane) / (16 / size)) << lane).sum()
    }

    fn blend(&self) -> Option<(Form, Option<u8>)> {
        [(VPBLENDD, 4), (VPBLENDW, 2)].into_iter().find_map(|(form, size)| {
            let seconds = self.seconds(size);
            self.is(size, |lane| Some(lane + (seconds >> lane & 1) * (16 / size))).then_some((form, Some(seconds)))
        })
    }

    fn interleaving(&self) -> Option<(Form, Option<u8>)> {
        const FORMS: [(u8, [Form; 2]); 4] = [
            (1, [VPUNPCKLBW, VPUNPCKHBW]),
            (2, [VPUNPCKLWD, VPUNPCKHWD]),
            (4, [VPUNPCKLDQ, VPUNPCKHDQ]),
            (8, [VPUNPCKLQDQ, VPUNPCKHQDQ]),
        ];
        FORMS.into_iter().find_map(|(size, forms)| {
            let (half, lanes) = (self.source(8, 0) % 2, 16 / size);
            self.is(size, |lane| Some(half * lanes / 2 + lane / 2 + lane % 2 * lanes))
                .then_some((forms[usize::from(half)], None))
        })
    }

    /// Consecutive bytes, which start in the second operand and go on in the first.
    fn window(&self) -> Option<(Form, Option<u8>)> {
        let start = self.source(1, 0) % 16;
        self.is(1, |byte| Some(16 + start + byte)).then_some((VPALIGNR, Some(start)))
    }

    fn pair_from_each(&self) -> Option<(Form, Option<u8>)> {
        self.is(4, |lane| Some(lane / 2 * 4 + self.source(4, lane) % 4)).then(|| (VSHUFPS, self.selectors(4, 0)))
    }

    /// The first operand, with any lane of the second in place of one.
    fn insertion(&self) -> Option<(Form, Option<u8>)> {
        let to = self.seconds(4).checked_ilog2()? as u8;
        let from = self.source(4, to);
        self.is(4, |lane| Some(if lane == to { from } else { lane })).then_some((VINSERTPS, Some(from << 6 | to << 4)))
    }
}
