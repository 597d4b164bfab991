//! The forms that work on all the lanes of a vector. The width that they are given picks 128 or 256 bits.

use super::{Form, Map, Prefix, Widening, packed as ps};

/// Most integer instructions, and those on doubles.
const fn p66(opcode: u8) -> Form {
    ps(opcode).prefix(Prefix::P66)
}

const fn m38(opcode: u8) -> Form {
    Form { map: Map::M0F38, ..p66(opcode) }
}

const fn m3a(opcode: u8) -> Form {
    Form { map: Map::M0F3A, ..p66(opcode) }
}

const fn wide(form: Form) -> Form {
    form.widening(Widening::Always)
}

/// Each group gives the operands, as for the scalar forms, of instructions that are named by their mnemonics.
///
/// After the operands, `!` says that none may be in memory, `@` that one must be, and `x` that there is no form for
/// 256 bits.
macro_rules! forms {
    ($($operands:literal: $($name:ident = $form:expr),+;)*) => {
        $($(pub const $name: Form = $form;)+)*

        #[cfg(test)]
        pub(in crate::x64) const ALL: &[(Form, &str, &str)] = &[$($(($name, stringify!($name), $operands)),+),*];
    };
}

forms! {
    "RVM": VPAND = p66(0xdb), VPANDN = p66(0xdf), VPOR = p66(0xeb), VPXOR = p66(0xef);
    "RVM": VPADDB = p66(0xfc), VPADDW = p66(0xfd), VPADDD = p66(0xfe), VPADDQ = p66(0xd4);
    "RVM": VPSUBB = p66(0xf8), VPSUBW = p66(0xf9), VPSUBD = p66(0xfa), VPSUBQ = p66(0xfb);
    "RVM": VPADDSB = p66(0xec), VPADDSW = p66(0xed), VPADDUSB = p66(0xdc), VPADDUSW = p66(0xdd);
    "RVM": VPSUBSB = p66(0xe8), VPSUBSW = p66(0xe9), VPSUBUSB = p66(0xd8), VPSUBUSW = p66(0xd9);
    "RVM": VPMINSB = m38(0x38), VPMINSW = p66(0xea), VPMINSD = m38(0x39);
    "RVM": VPMINUB = p66(0xda), VPMINUW = m38(0x3a), VPMINUD = m38(0x3b);
    "RVM": VPMAXSB = m38(0x3c), VPMAXSW = p66(0xee), VPMAXSD = m38(0x3d);
    "RVM": VPMAXUB = p66(0xde), VPMAXUW = m38(0x3e), VPMAXUD = m38(0x3f);
    "RVM": VPAVGB = p66(0xe0), VPAVGW = p66(0xe3);
    "RM": VPABSB = m38(0x1c), VPABSW = m38(0x1d), VPABSD = m38(0x1e);
    "RVM": VPMULLW = p66(0xd5), VPMULLD = m38(0x40), VPMULDQ = m38(0x28), VPMULUDQ = p66(0xf4);
    "RVM": VPMULHW = p66(0xe5), VPMULHUW = p66(0xe4), VPMULHRSW = m38(0x0b);
    "RVM": VPMADDUBSW = m38(0x04), VPMADDWD = p66(0xf5);
    "RVM": VPCMPEQB = p66(0x74), VPCMPEQW = p66(0x75), VPCMPEQD = p66(0x76), VPCMPEQQ = m38(0x29);
    "RVM": VPCMPGTB = p66(0x64), VPCMPGTW = p66(0x65), VPCMPGTD = p66(0x66), VPCMPGTQ = m38(0x37);
    "RM": VPTEST = m38(0x17);
    "rM!": VPMOVMSKB = p66(0xd7), VMOVMSKPS = ps(0x50), VMOVMSKPD = p66(0x50);

    "RVM": VPSLLW = p66(0xf1), VPSLLD = p66(0xf2), VPSLLQ = p66(0xf3);
    "RVM": VPSRLW = p66(0xd1), VPSRLD = p66(0xd2), VPSRLQ = p66(0xd3);
    "RVM": VPSRAW = p66(0xe1), VPSRAD = p66(0xe2);
    "VM1!": VPSLLW_IMM = p66(0x71).digit(6), VPSLLD_IMM = p66(0x72).digit(6), VPSLLQ_IMM = p66(0x73).digit(6);
    "VM1!": VPSRLW_IMM = p66(0x71).digit(2), VPSRLD_IMM = p66(0x72).digit(2), VPSRLQ_IMM = p66(0x73).digit(2);
    "VM1!": VPSRAW_IMM = p66(0x71).digit(4), VPSRAD_IMM = p66(0x72).digit(4);
    "VM1!": VPSLLDQ = p66(0x73).digit(7), VPSRLDQ = p66(0x73).digit(3);

    "RVM": VADDPS = ps(0x58), VADDPD = p66(0x58), VSUBPS = ps(0x5c), VSUBPD = p66(0x5c);
    "RVM": VMULPS = ps(0x59), VMULPD = p66(0x59), VDIVPS = ps(0x5e), VDIVPD = p66(0x5e);
    "RVM": VMINPS = ps(0x5d), VMINPD = p66(0x5d), VMAXPS = ps(0x5f), VMAXPD = p66(0x5f);
    "RM": VSQRTPS = ps(0x51), VSQRTPD = p66(0x51);
    "RM1": VROUNDPS = m3a(0x08), VROUNDPD = m3a(0x09);
    "RVM1": VCMPPS = ps(0xc2), VCMPPD = p66(0xc2);
    "RVM": VFMADD132PS = m38(0x98), VFMADD213PS = m38(0xa8), VFMADD231PS = m38(0xb8);
    "RVM": VFMADD132PD = wide(m38(0x98)), VFMADD213PD = wide(m38(0xa8)), VFMADD231PD = wide(m38(0xb8));
    "RVM": VFNMADD132PS = m38(0x9c), VFNMADD213PS = m38(0xac), VFNMADD231PS = m38(0xbc);
    "RVM": VFNMADD132PD = wide(m38(0x9c)), VFNMADD213PD = wide(m38(0xac)), VFNMADD231PD = wide(m38(0xbc));

    "RM": VCVTDQ2PS = ps(0x5b), VCVTDQ2PD = ps(0xe6).prefix(Prefix::F3);
    "RM": VCVTTPS2DQ = ps(0x5b).prefix(Prefix::F3), VCVTTPD2DQ = p66(0xe6);
    "RM": VCVTPS2PD = ps(0x5a), VCVTPD2PS = p66(0x5a);
    "RM": VPMOVSXBW = m38(0x20), VPMOVSXWD = m38(0x23), VPMOVSXDQ = m38(0x25);
    "RM": VPMOVZXBW = m38(0x30), VPMOVZXWD = m38(0x33), VPMOVZXDQ = m38(0x35);
    "RM": VPMOVSXBD = m38(0x21), VPMOVSXWQ = m38(0x24);
    "RM": VPMOVZXBD = m38(0x31), VPMOVZXWQ = m38(0x34), VPMOVZXBQ = m38(0x32);
    "RVM": VPACKSSWB = p66(0x63), VPACKSSDW = p66(0x6b), VPACKUSWB = p66(0x67), VPACKUSDW = m38(0x2b);

    "RM": VPBROADCASTB = m38(0x78), VPBROADCASTW = m38(0x79), VPBROADCASTD = m38(0x58), VPBROADCASTQ = m38(0x59);
    "mR1x": VPEXTRB = m3a(0x14), VPEXTRW = m3a(0x15), VPEXTRD = m3a(0x16), VPEXTRQ = wide(m3a(0x16));
    "RVm1x": VPINSRB = m3a(0x20), VPINSRW = p66(0xc4), VPINSRD = m3a(0x22), VPINSRQ = wide(m3a(0x22));
    "RVM@x": VMOVLPS = ps(0x12), VMOVHPS = ps(0x16);
    "RVM1x": VINSERTPS = m3a(0x21);
    "RVM": VPUNPCKLBW = p66(0x60), VPUNPCKLWD = p66(0x61), VPUNPCKLDQ = p66(0x62), VPUNPCKLQDQ = p66(0x6c);
    "RVM": VPUNPCKHBW = p66(0x68), VPUNPCKHWD = p66(0x69), VPUNPCKHDQ = p66(0x6a), VPUNPCKHQDQ = p66(0x6d);
    "RVM": VPSHUFB = m38(0x00);
    "RM1": VPSHUFD = p66(0x70), VPSHUFLW = ps(0x70).prefix(Prefix::F2), VPSHUFHW = ps(0x70).prefix(Prefix::F3);
    "RVM1": VSHUFPS = ps(0xc6), VPALIGNR = m3a(0x0f), VPBLENDW = m3a(0x0e), VPBLENDD = m3a(0x02);
    "RVM1": VPBLENDVB = m3a(0x4c), VBLENDVPS = m3a(0x4a), VBLENDVPD = m3a(0x4b);
}
