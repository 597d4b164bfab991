//! Types as the text format writes them.

use std::fmt;

use skerry_jit::operator::Type;

use super::{ExternType, FuncType, GlobalType, HeapType, Limits, Mutability, RefType, ValType};

impl fmt::Display for ValType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ValType::I32 => f.write_str("i32"),
            ValType::I64 => f.write_str("i64"),
            ValType::F32 => f.write_str("f32"),
            ValType::F64 => f.write_str("f64"),
            ValType::V128 => f.write_str("v128"),
            ValType::Ref(ty) => ty.fmt(f),
        }
    }
}

impl fmt::Display for RefType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A concrete type is not spelled out: types can nest deeply enough to make that enormous.
        match (&self.heap, self.nullable) {
            (HeapType::Func, true) => f.write_str("funcref"),
            (HeapType::Extern, true) => f.write_str("externref"),
            (HeapType::Exn, true) => f.write_str("exnref"),
            (HeapType::NoExn, true) => f.write_str("nullexnref"),
            (HeapType::Exn, false) => f.write_str("(ref exn)"),
            (HeapType::NoExn, false) => f.write_str("(ref noexn)"),
            (HeapType::Func, false) => f.write_str("(ref func)"),
            (HeapType::Extern, false) => f.write_str("(ref extern)"),
            (HeapType::Concrete(ty), true) => write!(f, "(ref null $func{})", ty.signature().id),
            (HeapType::Concrete(ty), false) => write!(f, "(ref $func{})", ty.signature().id),
        }
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.index == Type::I64 { "i64 " } else { "" }, self.min)?;
        self.max.map_or(Ok(()), |max| write!(f, " {max}"))
    }
}

impl fmt::Display for ExternType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ExternType::Func(ty) => ty.fmt(f),
            ExternType::Tag(ty) => ty.0.write_as("tag", f),
            ExternType::Table(ty) => write!(f, "(table {} {})", ty.limits, ty.element),
            ExternType::Memory(ty) => write!(f, "(memory {})", ty.limits),
            ExternType::Global(GlobalType { content, mutability: Mutability::Const }) => {
                write!(f, "(global {content})")
            }
            ExternType::Global(GlobalType { content, .. }) => write!(f, "(global (mut {content}))"),
        }
    }
}

impl fmt::Display for FuncType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_as("func", f)
    }
}

impl FuncType {
    fn write_as(&self, kind: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({kind}")?;
        for (keyword, types) in [("param", self.params()), ("result", self.results())] {
            if !types.is_empty() {
                write!(f, " ({keyword}")?;
                types.iter().try_for_each(|ty| write!(f, " {ty}"))?;
                f.write_str(")")?;
            }
        }
        f.write_str(")")
    }
}
