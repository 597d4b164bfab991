//! Values in scripts: arguments to pass, and patterns that results must match.

use skerry::{ExternRef, Store, Val};
use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::{WastArg, WastRet};

/// The value of an argument, unless the engine has no values of its type.
pub fn argument(store: &mut Store<()>, argument: &WastArg) -> Option<Val> {
    let WastArg::Core(argument) = argument else { return None };
    match argument {
        WastArgCore::I32(value) => Some(Val::I32(*value)),
        WastArgCore::I64(value) => Some(Val::I64(*value)),
        WastArgCore::F32(value) => Some(Val::F32(value.bits)),
        WastArgCore::F64(value) => Some(Val::F64(value.bits)),
        WastArgCore::RefNull(heap) => null(heap),
        WastArgCore::RefExtern(label) => Some(Val::ExternRef(Some(ExternRef::new(store, *label)))),
        WastArgCore::V128(value) => Some(Val::V128(u128::from_le_bytes(value.to_le_bytes()))),
        WastArgCore::RefHost(_) => None,
    }
}

fn null(heap: &HeapType) -> Option<Val> {
    match heap {
        HeapType::Abstract { ty: AbstractHeapType::Extern, .. } => Some(Val::ExternRef(None)),
        HeapType::Abstract { ty: AbstractHeapType::Exn | AbstractHeapType::NoExn, .. } => Some(Val::ExnRef(None)),
        HeapType::Abstract { ty: AbstractHeapType::Func, .. } | HeapType::Concrete(_) => Some(Val::FuncRef(None)),
        _ => None,
    }
}

pub fn all_match(store: &Store<()>, actual: &[Val], expected: &[WastRet]) -> bool {
    let mut pairs = actual.iter().zip(expected);
    actual.len() == expected.len()
        && pairs.all(|(actual, expected)| matches!(expected, WastRet::Core(pattern) if matches(store, actual, pattern)))
}

fn matches(store: &Store<()>, actual: &Val, pattern: &WastRetCore) -> bool {
    match (pattern, *actual) {
        (WastRetCore::I32(expected), Val::I32(value)) => *expected == value,
        (WastRetCore::I64(expected), Val::I64(value)) => *expected == value,
        (WastRetCore::F32(pattern), Val::F32(bits)) => F32.matches(pattern, bits.into(), |float| float.bits.into()),
        (WastRetCore::F64(pattern), Val::F64(bits)) => F64.matches(pattern, bits, |float| float.bits),
        (WastRetCore::V128(pattern), Val::V128(bits)) => lanes_match(pattern, bits),
        (WastRetCore::RefNull(None), Val::FuncRef(None) | Val::ExternRef(None) | Val::ExnRef(None)) => true,
        (WastRetCore::RefNull(Some(heap)), _) => null(heap) == Some(*actual),
        (WastRetCore::RefFunc(None), Val::FuncRef(Some(_))) => true,
        (WastRetCore::RefExtern(None), Val::ExternRef(Some(_))) => true,
        (WastRetCore::RefExtern(Some(label)), Val::ExternRef(Some(reference))) => {
            reference.data(store).is_ok_and(|data| data.downcast_ref() == Some(label))
        }
        (WastRetCore::Either(patterns), _) => patterns.iter().any(|pattern| matches(store, actual, pattern)),
        _ => false,
    }
}

fn lanes_match(pattern: &V128Pattern, bits: u128) -> bool {
    fn all<T, const N: usize>(lanes: &[T; N], bits: u128, matches: impl Fn(&T, u64) -> bool) -> bool {
        let width = u128::BITS as usize / N;
        lanes
            .iter()
            .enumerate()
            .all(|(index, lane)| matches(lane, (bits >> (index * width)) as u64 & u64::MAX >> (64 - width)))
    }
    match pattern {
        V128Pattern::I8x16(lanes) => all(lanes, bits, |&lane, bits| lane == bits as i8),
        V128Pattern::I16x8(lanes) => all(lanes, bits, |&lane, bits| lane == bits as i16),
        V128Pattern::I32x4(lanes) => all(lanes, bits, |&lane, bits| lane == bits as i32),
        V128Pattern::I64x2(lanes) => all(lanes, bits, |&lane, bits| lane == bits as i64),
        V128Pattern::F32x4(lanes) => all(lanes, bits, |lane, bits| F32.matches(lane, bits, |float| float.bits.into())),
        V128Pattern::F64x2(lanes) => all(lanes, bits, |lane, bits| F64.matches(lane, bits, |float| float.bits)),
    }
}

struct FloatFormat {
    sign: u64,
    /// The exponent and the top bit of the fraction, which are set in every arithmetic NaN.
    canonical_nan: u64,
}

const F32: FloatFormat = FloatFormat { sign: 1 << 31, canonical_nan: 0x7fc0_0000 };
const F64: FloatFormat = FloatFormat { sign: 1 << 63, canonical_nan: 0x7ff8_0000_0000_0000 };

impl FloatFormat {
    fn matches<T>(&self, pattern: &NanPattern<T>, bits: u64, bits_of: fn(&T) -> u64) -> bool {
        match pattern {
            NanPattern::Value(expected) => bits == bits_of(expected),
            NanPattern::CanonicalNan => bits & !self.sign == self.canonical_nan,
            NanPattern::ArithmeticNan => bits & self.canonical_nan == self.canonical_nan,
        }
    }
}
