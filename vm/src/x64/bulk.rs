//! Short copies and fills of memory, done without leaving the guest's stack.
//!
//! Most are of a few dozen bytes, and take far less time than a call into Rust does. Any length from one size of chunk
//! up to twice that is covered by a chunk at each end, which may overlap in the middle.

use skerry_jit::abi::context::{Context, Extent};
use skerry_jit::abi::registers::{CALLEE, CONTEXT, INT_ARGUMENTS};
use skerry_jit::operator::{Access, Builtin, Sign, Type};
use skerry_jit::x64;
use skerry_jit::x64::forms::{self, Alu};
use skerry_jit::x64::{Address, Assembler, Cc, Label, Reg, Source, Space, Width};

const TARGET: Reg = INT_ARGUMENTS[0];
/// The address to copy from, or the byte to fill with.
const SOURCE: Reg = INT_ARGUMENTS[1];
const LENGTH: Reg = INT_ARGUMENTS[2];
const TEMPS: [Reg; 2] = [INT_ARGUMENTS[3], INT_ARGUMENTS[4]];

const VECTOR: i32 = 16;
const LARGEST_CHUNK: i32 = 4 * VECTOR;

/// The start of the stub that calls builtins. It runs off its end for whatever it leaves to Rust, traps included.
pub fn short_bulk_operations(asm: &mut Assembler) {
    let in_rust = asm.new_label();
    for builtin in [Builtin::HeapCopy, Builtin::HeapFill] {
        asm.alu(Alu::Cmp, Width::W32, CALLEE, Source::Imm(builtin as i32));
        asm.unless(Cc::NotEqual, |asm| operation(asm, builtin, in_rust));
    }
    asm.bind(in_rust);
}

fn operation(asm: &mut Assembler, builtin: Builtin, in_rust: Label) {
    asm.alu(Alu::Cmp, Width::W64, LENGTH, Source::Imm(2 * LARGEST_CHUNK));
    asm.jump_if(Cc::Above, in_rust);
    asm.load_word(TEMPS[0], Address::at(CONTEXT, Context::HEAP));
    for &start in if builtin == Builtin::HeapCopy { &[TARGET, SOURCE][..] } else { &[TARGET] } {
        asm.mov(Type::I64, TEMPS[1], start);
        asm.alu(Alu::Add, Width::W64, TEMPS[1], LENGTH);
        asm.jump_if(Cc::Below, in_rust);
        asm.alu(Alu::Cmp, Width::W64, TEMPS[1], Address::at(TEMPS[0], Extent::LENGTH));
        asm.jump_if(Cc::Above, in_rust);
    }
    if builtin == Builtin::HeapFill {
        x64!(asm ; vmovd xmm0, Rd(SOURCE) ; vpxor xmm1, xmm1, xmm1 ; vpshufb xmm0, xmm0, xmm1 ; vmovq Rq(SOURCE), xmm0);
    }
    for chunk in (0..=LARGEST_CHUNK.ilog2()).rev().map(|power| 1 << power) {
        asm.alu(Alu::Cmp, Width::W32, LENGTH, Source::Imm(chunk));
        asm.unless(Cc::Below, |asm| {
            both_ends(asm, builtin, chunk);
            x64!(asm ; ret);
        });
    }
    x64!(asm ; ret);
}

/// A copy reads everything before it writes anything, so its two ranges may overlap.
fn both_ends(asm: &mut Assembler, builtin: Builtin, chunk: i32) {
    let piece = chunk.min(VECTOR);
    let pieces = |base: Reg| {
        let ends = [Address::at(base, 0), Address::indexed(base, LENGTH, 0, -chunk)];
        let offsets = (0..chunk / piece).map(move |number| number * piece);
        offsets
            .flat_map(move |offset| ends.map(|end| Address { space: Space::Heap, offset: end.offset + offset, ..end }))
    };
    let holder = |number: u8| match (builtin, piece) {
        (Builtin::HeapCopy, VECTOR) => Reg::xmm(number),
        (Builtin::HeapCopy, _) => TEMPS[usize::from(number)],
        (_, VECTOR) => Reg::xmm(0),
        _ => SOURCE,
    };
    for (from, number) in pieces(SOURCE).zip(0..).filter(|_| builtin == Builtin::HeapCopy) {
        match piece {
            VECTOR => asm.op(forms::VLOAD_VECTOR, Width::W32, holder(number), from),
            _ => asm.load(Access { ty: Type::I64, bytes: piece as u8, sign: Sign::Unsigned }, holder(number), from),
        }
    }
    for (to, number) in pieces(TARGET).zip(0..) {
        match piece {
            VECTOR => asm.op(forms::VSTORE_VECTOR, Width::W32, holder(number), to),
            _ => asm.store(piece as u8, to, holder(number)),
        }
    }
}
