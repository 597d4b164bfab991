//! The types of values, imports and exports.

mod display;
mod func_type;

pub use func_type::FuncType;
use skerry_jit::operator::Type;

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// A 128-bit vector.
    V128,
    /// A reference.
    Ref(RefType),
}

impl ValType {
    pub(crate) fn machine_type(&self) -> Type {
        match self {
            ValType::I32 => Type::I32,
            ValType::I64 => Type::I64,
            ValType::F32 => Type::F32,
            ValType::F64 => Type::F64,
            ValType::V128 => Type::V128,
            ValType::Ref(_) => Type::Ref,
        }
    }

    pub(crate) fn holds_exceptions(&self) -> bool {
        matches!(self, ValType::Ref(RefType { heap: HeapType::Exn, .. }))
    }

    fn is_subtype_of(&self, other: &ValType) -> bool {
        match (self, other) {
            (ValType::Ref(this), ValType::Ref(other)) => {
                let is_narrower = matches!(
                    (&this.heap, &other.heap),
                    (HeapType::Concrete(_), HeapType::Func) | (HeapType::NoExn, HeapType::Exn)
                );
                (other.nullable || !this.nullable) && (this.heap == other.heap || is_narrower)
            }
            _ => self == other,
        }
    }
}

/// The type of a reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefType {
    /// Whether it may be null.
    pub nullable: bool,
    /// What it refers to.
    pub heap: HeapType,
}

impl RefType {
    /// Any function, or null.
    pub const FUNCREF: RefType = RefType { nullable: true, heap: HeapType::Func };
    /// Any host value, or null.
    pub const EXTERNREF: RefType = RefType { nullable: true, heap: HeapType::Extern };
    /// Any exception, or null.
    pub const EXNREF: RefType = RefType { nullable: true, heap: HeapType::Exn };
}

/// What a reference refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeapType {
    /// Any function.
    Func,
    /// Any host value.
    Extern,
    /// Any exception.
    Exn,
    /// No exception, so only null.
    NoExn,
    /// A function of exactly this type.
    Concrete(FuncType),
}

/// The least and greatest size of a memory or table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub min: u64,
    pub max: Option<u64>,
    /// The type of an address or index.
    pub index: Type,
}

impl Limits {
    fn fits_within(self, wanted: Limits) -> bool {
        self.index == wanted.index
            && self.min >= wanted.min
            && wanted.max.is_none_or(|wanted| self.max.is_some_and(|max| max <= wanted))
    }

    /// Whether `size` is allowed, given the most that the engine supports.
    pub fn allows(self, size: u64, supported: u64) -> bool {
        size <= self.max.unwrap_or(u64::MAX).min(supported)
    }
}

/// The type of a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryType {
    pub(crate) limits: Limits,
}

impl MemoryType {
    /// A 32-bit memory with these limits, in pages of 64 KiB.
    pub fn new(min: u64, max: Option<u64>) -> Self {
        Self { limits: Limits { min, max, index: Type::I32 } }
    }

    /// The same, with 64-bit addresses.
    pub fn new64(min: u64, max: Option<u64>) -> Self {
        Self { limits: Limits { min, max, index: Type::I64 } }
    }

    /// Whether its addresses are 64 bits wide.
    pub fn is_64(&self) -> bool {
        self.limits.index == Type::I64
    }

    /// The least size, in pages.
    pub fn minimum(&self) -> u64 {
        self.limits.min
    }

    /// The greatest size, in pages.
    pub fn maximum(&self) -> Option<u64> {
        self.limits.max
    }
}

/// The type of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableType {
    pub(crate) element: RefType,
    pub(crate) limits: Limits,
}

impl TableType {
    /// A 32-bit table with these limits, in elements.
    pub fn new(element: RefType, min: u64, max: Option<u64>) -> Self {
        Self { element, limits: Limits { min, max, index: Type::I32 } }
    }

    /// The same, with 64-bit indexes.
    pub fn new64(element: RefType, min: u64, max: Option<u64>) -> Self {
        Self { element, limits: Limits { min, max, index: Type::I64 } }
    }

    /// Whether its indexes are 64 bits wide.
    pub fn is_64(&self) -> bool {
        self.limits.index == Type::I64
    }

    /// The type of its elements.
    pub fn element(&self) -> &RefType {
        &self.element
    }

    /// The least number of elements.
    pub fn minimum(&self) -> u64 {
        self.limits.min
    }

    /// The greatest number of elements.
    pub fn maximum(&self) -> Option<u64> {
        self.limits.max
    }
}

/// Whether a global can be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutability {
    /// It cannot.
    Const,
    /// It can.
    Var,
}

/// The type of a global.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalType {
    pub(crate) content: ValType,
    pub(crate) mutability: Mutability,
}

impl GlobalType {
    /// A global that holds a `content`.
    pub fn new(content: ValType, mutability: Mutability) -> Self {
        Self { content, mutability }
    }

    /// The type of its value.
    pub fn content(&self) -> &ValType {
        &self.content
    }

    /// Whether it can be set.
    pub fn mutability(&self) -> Mutability {
        self.mutability
    }
}

/// The type of a tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagType(pub(crate) FuncType);

impl TagType {
    /// A tag whose exceptions carry values of these types.
    pub fn new(payload: impl IntoIterator<Item = ValType>) -> Self {
        Self(FuncType::new(payload, []))
    }

    /// The types of the values that its exceptions carry.
    pub fn payload(&self) -> &[ValType] {
        self.0.params()
    }
}

/// The type of an import or export.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExternType {
    /// A function.
    Func(FuncType),
    /// A table.
    Table(TableType),
    /// A memory.
    Memory(MemoryType),
    /// A global.
    Global(GlobalType),
    /// A tag.
    Tag(TagType),
}

impl ExternType {
    /// Whether something of this type may be given for an import of type `wanted`.
    pub(crate) fn satisfies(&self, wanted: &ExternType) -> bool {
        match (self, wanted) {
            (ExternType::Table(this), ExternType::Table(wanted)) => {
                this.element == wanted.element && this.limits.fits_within(wanted.limits)
            }
            (ExternType::Memory(this), ExternType::Memory(wanted)) => this.limits.fits_within(wanted.limits),
            (ExternType::Global(this), ExternType::Global(wanted)) if wanted.mutability == Mutability::Const => {
                this.mutability == Mutability::Const && this.content.is_subtype_of(&wanted.content)
            }
            _ => self == wanted,
        }
    }
}
