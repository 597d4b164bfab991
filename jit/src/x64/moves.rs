//! Loads, stores and copies.

use dynasmrt::DynasmApi;

use super::forms::{self, Alu};
use super::{Address, Assembler, Class, Reg, Source, Width};
use crate::operator::{Access, Sign, Type, VectorWidth};

impl Assembler {
    /// Copies a `ty` into `to`, unless it is there already. Leaves the flags alone.
    pub fn mov(&mut self, ty: Type, to: Reg, from: impl Into<Source>) {
        match from.into() {
            Source::Reg(from) if from == to => {}
            Source::Reg(from) if to.class() == Class::Float => self.op(forms::VMOVAPS, ty, to, from),
            Source::Reg(from) => self.op(forms::MOV, ty, to, from),
            Source::Mem(from) => self.load(Access::whole(ty), to, from),
            Source::Imm(value) => self.mov_bits(to, value as u64 & ty.mask()),
        }
    }

    /// Sets `to` to `bits`. Leaves the flags alone.
    pub fn mov_bits(&mut self, to: Reg, bits: u64) {
        if to.class() == Class::Float {
            return if bits == 0 {
                self.op3(forms::VXOR, Width::W32, to, to, to);
            } else {
                let constant = self.constant(bits);
                self.op(forms::VMOV, Width::W64, to, constant);
            };
        }
        let (extension, opcode) = (to.number() >> 3, 0xb8 | to.number() & 7);
        if let Ok(bits) = u32::try_from(bits) {
            self.raw().extend((extension != 0).then_some(0x41).into_iter().chain([opcode]));
            self.imm32(bits as i32);
        } else if let Ok(value) = i32::try_from(bits as i64) {
            self.op1(forms::MOV_IMM, Width::W64, to);
            self.imm32(value);
        } else {
            self.raw().extend([0x48 | extension, opcode]);
            self.raw().push_u64(bits);
        }
    }

    /// Sets `to` to `bits` in the shortest way, which may change the flags.
    pub fn set_bits(&mut self, to: Reg, bits: u64) {
        if bits == 0 && to.class() == Class::Int {
            self.alu(Alu::Xor, Width::W32, to, to);
        } else {
            self.mov_bits(to, bits);
        }
    }

    /// Reads exactly the bytes of `access`, and extends them to its type.
    pub fn load(&mut self, access: Access, to: Reg, from: impl Into<Source>) {
        let (form, width) = match (access.bytes, access.sign) {
            _ if access.ty.is_vector() => (forms::VLOAD_VECTOR, access.ty.into()),
            _ if access.ty.is_float() => (forms::VMOV, access.ty.into()),
            _ if access.is_whole() => (forms::MOV, access.ty.into()),
            (1, Sign::Unsigned) => (forms::MOVZX_8, Width::W32),
            (2, Sign::Unsigned) => (forms::MOVZX_16, Width::W32),
            (_, Sign::Unsigned) => (forms::MOV, Width::W32),
            (1, Sign::Signed) => (forms::MOVSX_8, access.ty.into()),
            (2, Sign::Signed) => (forms::MOVSX_16, access.ty.into()),
            (_, Sign::Signed) => (forms::MOVSX_32, Width::W64),
        };
        self.op(form, width, to, from);
    }

    /// Writes the low `bytes` of a register or an immediate, in one instruction.
    pub fn store(&mut self, bytes: u8, to: Address, from: impl Into<Source>) {
        let width = if bytes == 8 { Width::W64 } else { Width::W32 };
        match (from.into(), bytes) {
            (Source::Imm(value), _) => {
                let form = match bytes {
                    1 => forms::MOV_IMM_8,
                    2 => forms::MOV_IMM_16,
                    _ => forms::MOV_IMM,
                };
                self.op1(form, width, to);
                self.immediate(&value.to_le_bytes()[..usize::from(bytes.min(4))]);
            }
            (from, 16) => self.op(forms::VSTORE_VECTOR, Width::W128, from.reg(), to),
            (from, 32) => self.op(forms::VSTORE_VECTOR, Width::W256, from.reg(), to),
            (from, _) if from.reg().class() == Class::Float => self.op(forms::VSTORE, width, from.reg(), to),
            (from, 1) => self.op(forms::STORE_8, width, from.reg(), to),
            (from, 2) => self.op(forms::STORE_16, width, from.reg(), to),
            (from, _) => self.op(forms::STORE, width, from.reg(), to),
        }
    }

    /// Reads 64 bits into a register of either class.
    pub fn load_word(&mut self, to: Reg, from: Address) {
        self.mov(if to.class() == Class::Int { Type::I64 } else { Type::F64 }, to, from);
    }

    /// Writes 64 bits.
    pub fn store_word(&mut self, to: Address, from: impl Into<Source>) {
        self.store(8, to, from);
    }

    /// Reads a `ty` from a slot: all of a vector, and otherwise a word.
    pub fn load_slot(&mut self, ty: Type, to: Reg, from: Address) {
        if ty.is_vector() { self.mov(ty, to, from) } else { self.load_word(to, from) }
    }

    /// Writes a `ty` to a slot, likewise.
    pub fn store_slot(&mut self, ty: Type, to: Address, from: Reg) {
        self.store(8 * ty.words() as u8, to, from);
    }

    /// Sets each 128-bit part of `to` to `bits`.
    pub fn set_vector(&mut self, width: VectorWidth, to: Reg, bits: u128) {
        if bits == 0 {
            return self.mov_bits(to, 0);
        }
        let constant = self.vector_constant(bits, width);
        self.mov(Type::Vector(width), to, constant);
    }

    pub fn lea(&mut self, to: Reg, address: Address) {
        self.op(forms::LEA, Width::W64, to, address);
    }
}
