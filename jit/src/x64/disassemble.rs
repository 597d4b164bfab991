//! Machine code as text, for dumps and tests.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic};

use crate::operator::Trap;

/// Each instruction of `code` with its offset.
pub fn disassemble(code: &[u8]) -> Vec<(u32, String)> {
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    let mut lines = Vec::new();
    while decoder.can_decode() {
        let (instruction, mut text) = (decoder.decode(), String::new());
        formatter.format(&instruction, &mut text);
        let after = decoder.position();
        if let (Mnemonic::Ud2, Some(trap)) =
            (instruction.mnemonic(), code.get(after).copied().and_then(Trap::from_code))
        {
            text = format!("ud2 ; {trap}");
            decoder.set_position(after + 1).expect("the trap's code is within the code");
            decoder.set_ip(after as u64 + 1);
        }
        lines.push((instruction.ip() as u32, text));
    }
    lines
}
