//! Decodes what the encoder and the assembler produce with an independent decoder.

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

use super::forms::{self, Alu, Form};
use super::*;
use crate::operator::Type;

fn decode_one(write: impl FnOnce(&mut Assembler)) -> Instruction {
    let mut asm = Assembler::default();
    write(&mut asm);
    let code = asm.finish();
    let instruction = Decoder::new(64, &code.bytes, DecoderOptions::NONE).decode();
    assert_eq!(instruction.len(), code.code_size, "{:02x?}", code.bytes);
    instruction
}

fn register(kind: char, number: u8) -> Reg {
    let class = if kind.is_uppercase() { Class::Float } else { Class::Int };
    class.registers().iter().nth(number.into()).unwrap()
}

fn is_256_bit(register: Register) -> bool {
    (Register::YMM0..=Register::YMM15).contains(&register)
}

fn ours(register: Register) -> Option<Reg> {
    assert!(![Register::AH, Register::CH, Register::DH, Register::BH].contains(&register));
    let index = |first: Register, register: Register| (register as usize - first as usize) as u8;
    match register {
        Register::None => None,
        _ if (Register::XMM0..=Register::XMM15).contains(&register) => Some(Reg::xmm(index(Register::XMM0, register))),
        _ if is_256_bit(register) => Some(Reg::xmm(index(Register::YMM0, register))),
        _ if (Register::AL..=Register::BL).contains(&register) => {
            Some(self::register('r', index(Register::AL, register)))
        }
        _ if register <= Register::R15L => Some(self::register('r', index(Register::AH, register))),
        _ => Some(self::register('r', index(Register::AX, register) % 16)),
    }
}

fn addresses() -> impl Iterator<Item = Address> {
    let bases = Class::Int.registers().iter().map(Some).chain([None]);
    let indexes = [None, Some((Reg::RBP, 0)), Some((Reg::R12, 1)), Some((Reg::RAX, 2)), Some((Reg::R13, 3))];
    bases.flat_map(move |base| {
        let spaces = [Space::Host, Space::Heap, Space::WrappingHeap].into_iter().cycle();
        let shapes = indexes.into_iter().flat_map(|index| [0, -128, 127, 128, i32::MIN].map(|offset| (index, offset)));
        shapes.zip(spaces).map(move |((index, offset), space)| Address { space, base, index, offset })
    })
}

fn check_address(instruction: &Instruction, address: Address) {
    assert_eq!(ours(instruction.memory_base()), address.base);
    let shift = instruction.memory_index_scale().ilog2() as u8;
    assert_eq!(ours(instruction.memory_index()).map(|index| (index, shift)), address.index);
    assert_eq!(instruction.memory_displacement32() as i32, address.offset);
    assert_eq!(instruction.segment_prefix() == Register::GS, address.space != Space::Host);
    if address.base.is_some() {
        let is_32_bit = (Register::EAX..=Register::R15D).contains(&instruction.memory_base());
        assert_eq!(is_32_bit, address.space == Space::WrappingHeap);
    }
}

fn check_form(form: Form, row: &str) {
    let [narrow, wide, operands] = row.split(' ').collect::<Vec<_>>()[..] else { panic!("bad row {row}") };
    check_widths(form, &[(Width::W32, narrow), (Width::W64, wide)], operands);
}

fn check_widths(form: Form, mnemonics: &[(Width, &str)], operands: &str) {
    let row = format!("{mnemonics:?} {operands}");
    let kind = |letter: char| operands.chars().find(|kind| kind.eq_ignore_ascii_case(&letter));
    let only_memory = [forms::LEA, forms::VMOV, forms::VSTORE].contains(&form) || operands.contains('@');
    let in_registers = (0..16).map(|number| Source::Reg(register(kind('m').unwrap(), number))).filter(|_| !only_memory);
    let in_memory = addresses().map(Source::Mem).filter(|_| !operands.contains('!'));
    for (number, rm) in in_registers.chain(in_memory).enumerate() {
        let reg = kind('r').map(|kind| register(kind, (number * 7 % 16) as u8));
        let extra = kind('v').map(|kind| register(kind, (number * 5 % 16) as u8));
        for &(width, mnemonic) in mnemonics {
            let instruction = decode_one(|asm| {
                match (reg, extra) {
                    (Some(reg), Some(extra)) => asm.op3(form, width, reg, extra, rm),
                    (Some(reg), None) => asm.op(form, width, reg, rm),
                    (None, Some(extra)) => asm.op_into_extra(form, width, extra, rm),
                    (None, None) => asm.op1(form, width, rm),
                }
                (0..operands.chars().find_map(|kind| kind.to_digit(10)).unwrap_or(0)).for_each(|_| asm.imm8(1));
            });
            assert_eq!(format!("{:?}", instruction.mnemonic()).to_lowercase(), mnemonic, "{row}");
            for (position, kind) in (0..).zip(operands.chars()) {
                let decoded = || ours(instruction.op_register(position));
                match (kind.to_ascii_lowercase(), rm) {
                    ('r', _) => assert_eq!(decoded(), reg, "{row}"),
                    ('v', _) => assert_eq!(decoded(), extra, "{row}"),
                    ('m', Source::Mem(address)) => {
                        assert_eq!(instruction.op_kind(position), OpKind::Memory, "{row}");
                        check_address(&instruction, address);
                    }
                    ('m', _) => assert_eq!(decoded(), Some(rm.reg()), "{row}"),
                    _ => {}
                }
            }
            let has_256_bits =
                (0..instruction.op_count()).any(|position| is_256_bit(instruction.op_register(position)));
            if matches!(rm, Source::Reg(_)) {
                assert_eq!(has_256_bits, width == Width::W256, "{row}");
            }
            let is_64_bit = |position| (Register::RAX..=Register::R15).contains(&instruction.op_register(position));
            if form.widening == forms::Widening::Bit && matches!(rm, Source::Reg(_)) {
                assert_eq!((0..instruction.op_count()).any(is_64_bit), width == Width::W64, "{row}");
            }
        }
    }
}

#[test]
fn every_form_decodes_to_its_operands() {
    for &(form, row) in forms::ALL {
        check_form(form, row);
    }
    for op in [Alu::Add, Alu::Or, Alu::And, Alu::Sub, Alu::Xor, Alu::Cmp] {
        let name = format!("{op:?}").to_lowercase();
        for (form, operands) in [(op.into_reg(), "rm"), (op.into_rm(), "mr"), (op.imm8(), "m1"), (op.imm32(), "m4")] {
            check_form(form, &format!("{name} {name} {operands}"));
        }
    }
}

#[test]
fn every_vector_form_decodes_to_its_operands() {
    for &(form, name, operands) in forms::vector::ALL {
        let mnemonic = name.split('_').next().unwrap().to_lowercase();
        let widths = [Width::W128, Width::W256].map(|width| (width, mnemonic.as_str()));
        check_widths(form, &widths[..if operands.contains('x') { 1 } else { 2 }], operands);
    }
}

#[test]
fn conditions_agree_between_jumps_moves_and_sets() {
    let names = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];
    for (cc, name) in Cc::ALL.into_iter().zip(names) {
        check_form(forms::CMOVO.on(cc), &format!("cmov{name} cmov{name} rm"));
        check_form(forms::SETO.on(cc), &format!("set{name} set{name} m"));
        let jump = decode_one(|asm| asm.unless(cc, |_| {}));
        assert_eq!(format!("{:?}", jump.mnemonic()), format!("J{name}"));
    }
}

#[test]
fn constants_take_their_shortest_move() {
    for (reg, bits, size) in
        [(Reg::RCX, 7, 5), (Reg::R9, 0xffff_ffff, 6), (Reg::RAX, u64::MAX, 7), (Reg::R15, 1 << 40, 10)]
    {
        let instruction = decode_one(|asm| asm.mov_bits(reg, bits));
        assert_eq!(
            (ours(instruction.op0_register()), instruction.immediate(1), instruction.len()),
            (Some(reg), bits, size)
        );
    }
}

#[test]
fn jumps_are_short_exactly_when_they_reach() {
    for (distance, size) in [(127, 2), (128, 6)] {
        let mut asm = Assembler::default();
        asm.unless(Cc::Equal, |asm| (0..distance).for_each(|_| asm.imm8(0x90)));
        let code = asm.finish();
        let jump = Decoder::new(64, &code.bytes, DecoderOptions::NONE).decode();
        assert_eq!((jump.len(), jump.near_branch_target()), (size, code.code_size as u64));
    }
}

#[test]
fn a_patchable_target_lies_within_one_word() {
    for before in 0..16 {
        let mut asm = Assembler::default();
        (0..before).for_each(|_| asm.imm8(0x90));
        asm.patchable_call(calls::Transfer::Call);
        let end = asm.position();
        let code = asm.finish();
        let end = code.offset(end);
        assert_eq!((end - 4) / 8, (end - 1) / 8);
        assert!(disassemble(&code.bytes).last().unwrap().1.starts_with("call"));
    }
}

#[test]
fn a_constant_is_found_after_jumps_have_grown() {
    let mut asm = Assembler::default();
    asm.mov_bits(Reg::xmm(3), 0x1234);
    asm.unless(Cc::Equal, |asm| (0..100).for_each(|_| asm.mov(Type::I64, Reg::RAX, Reg::RCX)));
    let code = asm.finish();
    let at = Decoder::new(64, &code.bytes, DecoderOptions::NONE).decode().memory_displacement64() as usize;
    assert_eq!(code.bytes[at..at + 16], 0x1234u128.to_le_bytes());
}

#[test]
fn a_constant_is_found_by_an_instruction_with_an_immediate() {
    let mut asm = Assembler::default();
    let constant = asm.constant(7);
    asm.op3(forms::VCMP, Type::F64, Reg::xmm(0), Reg::xmm(1), constant);
    asm.imm8(0);
    let code = asm.finish();
    let at = Decoder::new(64, &code.bytes, DecoderOptions::NONE).decode().memory_displacement64() as usize;
    assert_eq!(code.bytes[at..], 7u128.to_le_bytes());
}
