//! The table of instruction forms that the encoder knows. A test decodes every row.

pub mod vector;

use super::Cc;

/// The mandatory prefix, numbered as VEX numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Prefix {
    None,
    P66,
    F3,
    F2,
}

/// The opcode map, numbered as VEX numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Map {
    Primary,
    M0F,
    M0F38,
    M0F3A,
}

/// How a 64-bit width changes the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Widening {
    /// It sets the W bit.
    Bit,
    /// It calls for this prefix.
    Prefix(Prefix),
    /// It calls for the next opcode.
    NextOpcode,
    Ignored,
    /// The W bit is set at every width.
    Always,
}

/// One encoding of an instruction that has a ModRM byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub(super) vex: bool,
    pub(super) prefix: Prefix,
    pub(super) map: Map,
    pub(super) opcode: u8,
    /// Extends the opcode, in place of a register operand.
    pub(super) digit: u8,
    pub(super) widening: Widening,
    /// Whether the register operand, and the register-or-memory operand, is a byte.
    pub(super) bytes: (bool, bool),
}

const fn legacy(map: Map, opcode: u8) -> Form {
    Form { vex: false, prefix: Prefix::None, map, opcode, digit: 0, widening: Widening::Bit, bytes: (false, false) }
}

const fn primary(opcode: u8) -> Form {
    legacy(Map::Primary, opcode)
}

const fn vex(prefix: Prefix, map: Map, opcode: u8) -> Form {
    Form { vex: true, prefix, ..legacy(map, opcode) }
}

/// The `ss` and `sd` forms of a float instruction.
const fn scalar(opcode: u8) -> Form {
    vex(Prefix::F3, Map::M0F, opcode).widening(Widening::Prefix(Prefix::F2))
}

/// An instruction on whole vector registers.
const fn packed(opcode: u8) -> Form {
    vex(Prefix::None, Map::M0F, opcode).widening(Widening::Ignored)
}

impl Form {
    const fn prefix(self, prefix: Prefix) -> Form {
        Form { prefix, ..self }
    }

    const fn digit(self, digit: u8) -> Form {
        Form { digit, ..self }
    }

    const fn widening(self, widening: Widening) -> Form {
        Form { widening, ..self }
    }

    const fn bytes(self, reg: bool, rm: bool) -> Form {
        Form { bytes: (reg, rm), ..self }
    }

    /// For `CMOVO` and `SETO`: the same instruction on another condition.
    pub const fn on(self, cc: Cc) -> Form {
        Form { opcode: self.opcode + cc as u8, ..self }
    }
}

/// The arithmetic instructions that share one pattern of encodings, numbered as that pattern numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    Adc = 2,
    Sbb = 3,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

impl Alu {
    /// `op reg, r/m`
    pub const fn into_reg(self) -> Form {
        primary(self as u8 * 8 + 3)
    }

    /// `op r/m, reg`
    pub const fn into_rm(self) -> Form {
        primary(self as u8 * 8 + 1)
    }

    /// `op r/m, imm8`
    pub const fn imm8(self) -> Form {
        primary(0x83).digit(self as u8)
    }

    /// `op r/m, imm32`
    pub const fn imm32(self) -> Form {
        primary(0x81).digit(self as u8)
    }
}

/// Each row is a name, a form, and how it decodes: the 32-bit and 64-bit mnemonics, then the operands.
///
/// Operands are `r` (the register), `m` (register or memory) and `v` (the extra VEX register), in upper case when
/// they are vector registers, and `1` or `4` for the bytes of an immediate.
macro_rules! forms {
    ($($name:ident = $form:expr, $decoded:literal;)*) => {
        $(pub const $name: Form = $form;)*

        #[cfg(test)]
        pub(super) const ALL: &[(Form, &str)] = &[$(($name, $decoded)),*];
    };
}

forms! {
    MOV = primary(0x8b), "mov mov rm";
    STORE = primary(0x89), "mov mov mr";
    STORE_8 = primary(0x88).bytes(true, true).widening(Widening::Ignored), "mov mov mr";
    STORE_16 = primary(0x89).prefix(Prefix::P66).widening(Widening::Ignored), "mov mov mr";
    MOV_IMM = primary(0xc7), "mov mov m4";
    MOV_IMM_8 = primary(0xc6).bytes(false, true).widening(Widening::Ignored), "mov mov m1";
    MOV_IMM_16 = primary(0xc7).prefix(Prefix::P66).widening(Widening::Ignored), "mov mov m2";
    MOVZX_8 = legacy(Map::M0F, 0xb6).bytes(false, true), "movzx movzx rm";
    MOVZX_16 = legacy(Map::M0F, 0xb7), "movzx movzx rm";
    MOVSX_8 = legacy(Map::M0F, 0xbe).bytes(false, true), "movsx movsx rm";
    MOVSX_16 = legacy(Map::M0F, 0xbf), "movsx movsx rm";
    MOVSX_32 = primary(0x63), "movsxd movsxd rm";
    LEA = primary(0x8d), "lea lea rm";
    XCHG = primary(0x87), "xchg xchg mr";
    CMOVO = legacy(Map::M0F, 0x40), "cmovo cmovo rm";
    SETO = legacy(Map::M0F, 0x90).bytes(false, true).widening(Widening::Ignored), "seto seto m";

    TEST = primary(0x85), "test test mr";
    TEST_IMM = primary(0xf7), "test test m4";
    CMP_IMM_8 = primary(0x80).digit(7).bytes(false, true).widening(Widening::Ignored), "cmp cmp m1";
    INC = primary(0xff), "inc inc m";
    DEC = primary(0xff).digit(1), "dec dec m";
    NOT = primary(0xf7).digit(2), "not not m";
    NEG = primary(0xf7).digit(3), "neg neg m";
    IMUL = legacy(Map::M0F, 0xaf), "imul imul rm";
    IMUL_IMM = primary(0x69), "imul imul rm4";
    MUL_WIDE = primary(0xf7).digit(4), "mul mul m";
    IMUL_WIDE = primary(0xf7).digit(5), "imul imul m";
    DIV = primary(0xf7).digit(6), "div div m";
    IDIV = primary(0xf7).digit(7), "idiv idiv m";

    SHL_IMM = primary(0xc1).digit(4), "shl shl m1";
    SHR_IMM = primary(0xc1).digit(5), "shr shr m1";
    SAR_IMM = primary(0xc1).digit(7), "sar sar m1";
    ROL_CL = primary(0xd3), "rol rol m";
    ROR_CL = primary(0xd3).digit(1), "ror ror m";
    BTC_IMM = legacy(Map::M0F, 0xba).digit(7), "btc btc m1";
    SHLX = vex(Prefix::P66, Map::M0F38, 0xf7), "shlx shlx rmv";
    SHRX = vex(Prefix::F2, Map::M0F38, 0xf7), "shrx shrx rmv";
    SARX = vex(Prefix::F3, Map::M0F38, 0xf7), "sarx sarx rmv";
    RORX = vex(Prefix::F2, Map::M0F3A, 0xf0), "rorx rorx rm1";
    ANDN = vex(Prefix::None, Map::M0F38, 0xf2), "andn andn rvm";
    BLSR = vex(Prefix::None, Map::M0F38, 0xf3).digit(1), "blsr blsr vm";
    BLSI = vex(Prefix::None, Map::M0F38, 0xf3).digit(3), "blsi blsi vm";
    BZHI = vex(Prefix::None, Map::M0F38, 0xf5), "bzhi bzhi rmv";
    LZCNT = legacy(Map::M0F, 0xbd).prefix(Prefix::F3), "lzcnt lzcnt rm";
    TZCNT = legacy(Map::M0F, 0xbc).prefix(Prefix::F3), "tzcnt tzcnt rm";
    POPCNT = legacy(Map::M0F, 0xb8).prefix(Prefix::F3), "popcnt popcnt rm";

    CALL = primary(0xff).digit(2).widening(Widening::Ignored), "call call m";
    JMP = primary(0xff).digit(4).widening(Widening::Ignored), "jmp jmp m";

    VMOV = scalar(0x10), "vmovss vmovsd RM";
    VSTORE = scalar(0x11), "vmovss vmovsd MR";
    VMOVAPS = packed(0x28), "vmovaps vmovaps RM";
    VLOAD_VECTOR = packed(0x10), "vmovups vmovups RM";
    VSTORE_VECTOR = packed(0x11), "vmovups vmovups MR";
    VMOV_FROM_INT = vex(Prefix::P66, Map::M0F, 0x6e), "vmovd vmovq Rm";
    VMOV_TO_INT = vex(Prefix::P66, Map::M0F, 0x7e), "vmovd vmovq mR";
    VAND = packed(0x54), "vandps vandps RVM";
    VOR = packed(0x56), "vorps vorps RVM";
    VXOR = packed(0x57), "vxorps vxorps RVM";
    VSQRT = scalar(0x51), "vsqrtss vsqrtsd RVM";
    VADD = scalar(0x58), "vaddss vaddsd RVM";
    VMUL = scalar(0x59), "vmulss vmulsd RVM";
    VSUB = scalar(0x5c), "vsubss vsubsd RVM";
    VMIN = scalar(0x5d), "vminss vminsd RVM";
    VDIV = scalar(0x5e), "vdivss vdivsd RVM";
    VMAX = scalar(0x5f), "vmaxss vmaxsd RVM";
    VCMP = scalar(0xc2), "vcmpss vcmpsd RVM1";
    VBLENDV = vex(Prefix::P66, Map::M0F3A, 0x4a).widening(Widening::NextOpcode), "vblendvps vblendvpd RVM1";
    VUCOMI = packed(0x2e).widening(Widening::Prefix(Prefix::P66)), "vucomiss vucomisd RM";
    VROUND = vex(Prefix::P66, Map::M0F3A, 0x0a).widening(Widening::NextOpcode), "vroundss vroundsd RVM1";
    VRESIZE = scalar(0x5a), "vcvtss2sd vcvtsd2ss RVM";
    VINT_TO_F32 = vex(Prefix::F3, Map::M0F, 0x2a), "vcvtsi2ss vcvtsi2ss RVm";
    VINT_TO_F64 = vex(Prefix::F2, Map::M0F, 0x2a), "vcvtsi2sd vcvtsi2sd RVm";
    VF32_TO_INT = vex(Prefix::F3, Map::M0F, 0x2c), "vcvttss2si vcvttss2si rM";
    VF64_TO_INT = vex(Prefix::F2, Map::M0F, 0x2c), "vcvttsd2si vcvttsd2si rM";
}
