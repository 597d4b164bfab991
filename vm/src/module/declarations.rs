//! Everything in a module but its code, and the layout of an instance that follows from it.

use std::ops::Range;

use skerry_jit::abi::context::{ContextLayout, Extent, FuncRef, Place};
use skerry_jit::abi::{MAX_MEMORY64_SIZE, PAGE_SHIFT};
use skerry_jit::bytecode::{BoundsChecks, FunctionInfo, GlobalInfo, MemoryInfo, ModuleInfo, TableInfo, TagInfo};
use skerry_jit::operator::{BinaryOp, Type};
use smallvec::SmallVec;

use crate::{Config, ExternType, Feature, FuncType, GlobalType, MemoryType, Mutability, TableType, TagType};

/// Something that a module can import or export.
#[derive(Clone, Copy, Debug)]
pub enum ExternIndex {
    Func(u32),
    Table(u32),
    Memory(u32),
    Global(u32),
    Tag(u32),
}

/// A constant expression, in postfix order.
pub type ConstExpr = SmallVec<ConstOp, 1>;

#[derive(Clone, Copy, Debug)]
pub enum ConstOp {
    Bits(u64),
    /// Low half first.
    Vector([u64; 2]),
    Global(u32),
    Func(u32),
    Binary(BinaryOp, Type),
}

pub enum SegmentMode {
    /// Copied at instantiation into this table or memory.
    Active {
        target: u32,
        offset: ConstExpr,
    },
    Passive,
    Declared,
}

pub enum ElementItems {
    Functions(Vec<u32>),
    Expressions(Vec<ConstExpr>),
}

pub struct DataSegment {
    pub mode: SegmentMode,
    /// Where its bytes are in the module.
    pub range: Range<usize>,
    /// A copy of them, if running code can ask for them.
    pub passive_bytes: Box<[u8]>,
}

/// How many of each list's first entries are imports.
#[derive(Clone, Copy, Default)]
pub struct ImportCounts {
    pub functions: usize,
    pub tables: usize,
    pub memories: usize,
    pub globals: usize,
    pub tags: usize,
}

#[derive(Default)]
pub struct Declarations {
    pub types: Vec<FuncType>,
    pub imports: Vec<(String, String, ExternIndex)>,
    pub imported: ImportCounts,
    /// Each function's type.
    pub functions: Vec<u32>,
    /// The functions that are named outside code, and so can be referred to. There may be repeats.
    pub referenced: Vec<u32>,
    pub tables: Vec<TableType>,
    /// For each table that the module defines, what fills it if not null.
    pub table_fills: Vec<Option<ConstExpr>>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<GlobalType>,
    /// For each global that the module defines, its first value.
    pub global_values: Vec<ConstExpr>,
    /// Each tag's function type.
    pub tags: Vec<u32>,
    /// Sorted by name.
    pub exports: Vec<(String, ExternIndex)>,
    pub start: Option<u32>,
    pub elements: Vec<(SegmentMode, ElementItems)>,
    pub data: Vec<DataSegment>,
    /// Where the name section is in the module.
    pub names: Range<usize>,
}

impl Declarations {
    pub fn function_type(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize] as usize]
    }

    pub fn tag_type(&self, tag: usize) -> TagType {
        TagType(self.types[self.tags[tag] as usize].clone())
    }

    pub fn type_of(&self, index: ExternIndex) -> ExternType {
        match index {
            ExternIndex::Func(index) => ExternType::Func(self.function_type(index).clone()),
            ExternIndex::Table(index) => ExternType::Table(self.tables[index as usize].clone()),
            ExternIndex::Memory(index) => ExternType::Memory(self.memories[index as usize]),
            ExternIndex::Tag(index) => ExternType::Tag(self.tag_type(index as usize)),
            ExternIndex::Global(index) => ExternType::Global(self.globals[index as usize].clone()),
        }
    }

    pub fn export(&self, name: &str) -> Option<ExternIndex> {
        let position = self.exports.binary_search_by(|(export, _)| export.as_str().cmp(name)).ok()?;
        Some(self.exports[position].1)
    }

    /// Gives everything a place in the context, and returns its size in words too.
    ///
    /// What code touches most comes first, where offsets are shortest.
    pub(super) fn lay_out(&self, config: &Config) -> (ModuleInfo, usize) {
        fn place<T>(layout: &mut ContextLayout, is_imported: bool) -> Place {
            if is_imported { layout.imported() } else { layout.inline::<T>() }
        }
        let (mut layout, imported) = (ContextLayout::default(), self.imported);
        let memories = (self.memories.iter().enumerate())
            .map(|(index, memory)| MemoryInfo {
                place: place::<Extent>(&mut layout, index < imported.memories),
                index: memory.limits.index,
                least_size: memory.minimum().min(MAX_MEMORY64_SIZE >> PAGE_SHIFT) << PAGE_SHIFT,
            })
            .collect();
        let tables = (self.tables.iter().enumerate())
            .map(|(index, table)| TableInfo {
                place: place::<Extent>(&mut layout, index < imported.tables),
                fixed_length: table.maximum().filter(|&max| max == table.minimum()),
                index: table.limits.index,
            })
            .collect();
        let globals = (self.globals.iter().enumerate())
            .map(|(index, global)| {
                let mutable = global.mutability == Mutability::Var;
                let value = index.checked_sub(imported.globals).map(|defined| &self.global_values[defined][..]);
                let ty = global.content.machine_type();
                let place = if ty.is_vector() { place::<u128> } else { place::<u64> };
                GlobalInfo {
                    ty,
                    mutable,
                    place: place(&mut layout, index < imported.globals),
                    constant: if let (false, Some(&[ConstOp::Bits(bits)])) = (mutable, value) {
                        Some(bits)
                    } else {
                        None
                    },
                }
            })
            .collect();
        let tags = (self.tags.iter().enumerate())
            .map(|(index, &ty)| TagInfo { ty, place: place::<usize>(&mut layout, index < imported.tags) })
            .collect();
        let mut functions: Vec<FunctionInfo> =
            self.functions.iter().map(|&ty| FunctionInfo { ty, reference: None }).collect();
        for index in (0..imported.functions).chain(self.referenced.iter().map(|&index| index as usize)) {
            functions[index].reference.get_or_insert_with(|| place::<FuncRef>(&mut layout, index < imported.functions));
        }
        let types = self.types.iter().map(|ty| ty.signature().clone()).collect();
        let bounds_checks =
            if config.has(Feature::GuardPages) { BoundsChecks::GuardPages } else { BoundsChecks::Explicit };
        (ModuleInfo { types, functions, globals, tables, memories, tags, bounds_checks }, layout.words())
    }
}
