//! Prefixes, ModRM and SIB: the shortest encoding of a [`Form`] with given operands.

use dynasmrt::DynasmApi;

use super::forms::{Alu, Form, Map, Prefix, Widening};
use super::{Address, Assembler, Reg, Source, Space, Width};

const GS_SEGMENT: u8 = 0x65;
const ADDRESS_32: u8 = 0x67;
/// As ModRM's register-or-memory field: a SIB byte follows. As SIB's index: there is none.
const ESCAPE: u8 = 4;
/// As a base without an offset size: only a 32-bit offset follows.
const NO_BASE: u8 = 5;

impl Assembler {
    /// An instruction with a register operand and a register-or-memory operand.
    pub fn op(&mut self, form: Form, width: impl Into<Width>, reg: Reg, rm: impl Into<Source>) {
        self.encode(form, width.into(), reg.number(), 0, rm.into());
    }

    /// An instruction whose only operand is a register or memory.
    pub fn op1(&mut self, form: Form, width: impl Into<Width>, rm: impl Into<Source>) {
        self.encode(form, width.into(), form.digit, 0, rm.into());
    }

    /// A VEX instruction whose only register operand is its `extra` one.
    pub fn op_into_extra(&mut self, form: Form, width: impl Into<Width>, extra: Reg, rm: impl Into<Source>) {
        self.encode(form, width.into(), form.digit, extra.number(), rm.into());
    }

    /// A VEX instruction with its `extra` register.
    pub fn op3(&mut self, form: Form, width: impl Into<Width>, reg: Reg, extra: Reg, rm: impl Into<Source>) {
        self.encode(form, width.into(), reg.number(), extra.number(), rm.into());
    }

    /// The immediate of the instruction just written.
    pub fn imm8(&mut self, value: u8) {
        self.immediate(&[value]);
    }

    /// The immediate of the instruction just written.
    pub fn imm32(&mut self, value: i32) {
        self.immediate(&value.to_le_bytes());
    }

    /// `left op= right`, with at most one of them in memory.
    pub fn alu(&mut self, op: Alu, width: impl Into<Width>, left: impl Into<Source>, right: impl Into<Source>) {
        match (left.into(), right.into()) {
            (left, Source::Imm(value)) if i8::try_from(value).is_ok() => {
                self.op1(op.imm8(), width, left);
                self.imm8(value as u8);
            }
            (left, Source::Imm(value)) => {
                self.op1(op.imm32(), width, left);
                self.imm32(value);
            }
            (Source::Reg(left), right) => self.op(op.into_reg(), width, left, right),
            (left, right) => self.op(op.into_rm(), width, right.reg(), left),
        }
    }

    fn encode(&mut self, mut form: Form, width: Width, reg: u8, extra: u8, rm: Source) {
        let mut w = 0;
        match form.widening {
            Widening::Always => w = 1,
            _ if width != Width::W64 => {}
            Widening::Bit => w = 1,
            Widening::Prefix(prefix) => form.prefix = prefix,
            Widening::NextOpcode => form.opcode += 1,
            Widening::Ignored => {}
        }
        let (base, index) = match rm {
            Source::Reg(rm) => (rm.number(), 0),
            Source::Mem(address) => {
                match address.space {
                    Space::Heap => self.raw().push(GS_SEGMENT),
                    Space::WrappingHeap => self.raw().extend([GS_SEGMENT, ADDRESS_32]),
                    Space::Host | Space::Code(_) => {}
                }
                (address.base.map_or(0, Reg::number), address.index.map_or(0, |(index, _)| index.number()))
            }
            Source::Imm(_) => unreachable!("an immediate is not a register or memory"),
        };
        let rxb = (reg >> 3) << 2 | (index >> 3) << 1 | base >> 3;
        if form.vex {
            self.vex_prefix(form, w, rxb, extra, width);
        } else {
            // Without REX, byte registers 4 to 7 would mean ah, ch, dh and bh.
            let needs_rex = (form.bytes.0 && reg >= 4) || (form.bytes.1 && matches!(rm, Source::Reg(_)) && base >= 4);
            self.legacy_prefixes(form, w << 3 | rxb, needs_rex);
        }
        self.raw().push(form.opcode);
        match rm {
            Source::Mem(address) => self.memory_operand(reg, address),
            _ => self.raw().push(fields(3, reg, base)),
        }
    }

    fn legacy_prefixes(&mut self, form: Form, rex: u8, needs_rex: bool) {
        match form.prefix {
            Prefix::None => {}
            Prefix::P66 => self.raw().push(0x66),
            Prefix::F3 => self.raw().push(0xf3),
            Prefix::F2 => self.raw().push(0xf2),
        }
        if rex != 0 || needs_rex {
            self.raw().push(0x40 | rex);
        }
        match form.map {
            Map::Primary => {}
            Map::M0F => self.raw().push(0x0f),
            Map::M0F38 => self.raw().extend([0x0f, 0x38]),
            Map::M0F3A => self.raw().extend([0x0f, 0x3a]),
        }
    }

    fn vex_prefix(&mut self, form: Form, w: u8, rxb: u8, extra: u8, width: Width) {
        let tail = (!extra & 15) << 3 | u8::from(width == Width::W256) << 2 | form.prefix as u8;
        if form.map == Map::M0F && w == 0 && rxb & 3 == 0 {
            self.raw().extend([0xc5, (!rxb & 4) << 5 | tail]);
        } else {
            self.raw().extend([0xc4, (!rxb & 7) << 5 | form.map as u8, w << 7 | tail]);
        }
    }

    fn memory_operand(&mut self, reg: u8, address: Address) {
        if let Space::Code(label) = address.space {
            self.raw().push(fields(0, reg, NO_BASE));
            return self.relative_offset(label);
        }
        debug_assert!(address.index.is_none_or(|(index, _)| index != Reg::RSP));
        let (index, shift) = address.index.map_or((ESCAPE, 0), |(index, shift)| (index.number(), shift));
        let Some(base) = address.base.map(Reg::number) else {
            self.raw().extend([fields(0, reg, ESCAPE), fields(shift, index, NO_BASE)]);
            return self.raw().push_i32(address.offset);
        };
        let offset_size = match address.offset {
            0 if base & 7 != NO_BASE => 0,
            -128..128 => 1,
            _ => 2,
        };
        if address.index.is_some() || base & 7 == ESCAPE {
            self.raw().extend([fields(offset_size, reg, ESCAPE), fields(shift, index, base)]);
        } else {
            self.raw().push(fields(offset_size, reg, base));
        }
        match offset_size {
            0 => {}
            1 => self.raw().push(address.offset as u8),
            _ => self.raw().push_i32(address.offset),
        }
    }
}

/// ModRM and SIB bytes both pack fields of two, three and three bits.
fn fields(high: u8, middle: u8, low: u8) -> u8 {
    high << 6 | (middle & 7) << 3 | low & 7
}
