//! Validates a module's sections and reads them into [`Declarations`].

use std::cell::OnceCell;

use skerry_jit::bytecode::Instr;
use wasmparser::{
    AbstractHeapType, Chunk, DataKind, ElementKind, ExternalKind, Operator, Parser, Payload, TableInit, TypeRef,
    ValidPayload, Validator,
};

use super::declarations::DataSegment;
use super::proposal::{FOR_DECLARATIONS, Refusal, SUPPORTED};
use super::validate::Bodies;
use super::{ConstExpr, ConstOp, Declarations, ElementItems, ExternIndex, SegmentMode};
use crate::{FuncType, GlobalType, HeapType, MemoryType, Mutability, RefType, TableType, ValType};

type Result<T> = std::result::Result<T, Refusal>;

/// Validates all of `binary`.
pub fn read(binary: &[u8]) -> Result<(Declarations, Bodies)> {
    let mut parser = Parser::new(0);
    parser.set_features(SUPPORTED);
    let mut validator = Validator::new_with_features(FOR_DECLARATIONS);
    let (mut declarations, mut bodies) = (Declarations::default(), Bodies::default());
    let mut rest = binary;
    loop {
        let (before, copy) = (parser.clone(), OnceCell::<Vec<u8>>::new());
        let (mut size, mut payload) = parse_next(&mut parser, rest)?;
        // Declarations are read once to validate them and again to keep them, and a mapped file can change between.
        if !matches!(payload, Payload::CodeSectionEntry(_) | Payload::DataSection(_) | Payload::CustomSection(_)) {
            parser = before;
            (size, payload) = parse_next(&mut parser, copy.get_or_init(|| rest[..size].to_vec()))?;
        }
        rest = &rest[size..];
        match validator.payload(&payload)? {
            ValidPayload::Func(function, body) => bodies.push(function, &body),
            ValidPayload::End(_) => break,
            _ => declarations.read_section(payload)?,
        }
    }
    bodies.validate_all(binary)?;
    Ok((declarations, bodies))
}

/// The next payload in `bytes`, which are all that is left, and its size.
fn parse_next<'a>(parser: &mut Parser, bytes: &'a [u8]) -> Result<(usize, Payload<'a>)> {
    match parser.parse(bytes, true)? {
        Chunk::Parsed { consumed, payload } => Ok((consumed, payload)),
        Chunk::NeedMoreData(_) => unreachable!("the parser has been told that there is no more"),
    }
}

impl Declarations {
    fn read_section(&mut self, payload: Payload<'_>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                for ty in types.into_iter_err_on_gc_types() {
                    let ty = ty.or(Err(Refusal::NeedsGarbageCollection))?;
                    let convert = |types: &[wasmparser::ValType]| {
                        types.iter().map(|&ty| self.value_type(ty)).collect::<Result<Vec<ValType>>>()
                    };
                    let ty = FuncType::new(convert(ty.params())?, convert(ty.results())?);
                    self.types.push(ty);
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    let index = self.declare(import.ty)?;
                    self.imports.push((import.module.to_owned(), import.name.to_owned(), index));
                }
                self.imported.functions = self.functions.len();
                self.imported.tables = self.tables.len();
                self.imported.memories = self.memories.len();
                self.imported.globals = self.globals.len();
                self.imported.tags = self.tags.len();
            }
            Payload::FunctionSection(functions) => {
                for ty in functions {
                    self.declare(TypeRef::Func(ty?))?;
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let table = table?;
                    self.declare(TypeRef::Table(table.ty))?;
                    let fill = match table.init {
                        TableInit::RefNull => None,
                        TableInit::Expr(fill) => Some(self.const_expr(&fill)?),
                    };
                    self.table_fills.push(fill);
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.declare(TypeRef::Memory(memory?))?;
                }
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    self.declare(TypeRef::Tag(tag?))?;
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    self.declare(TypeRef::Global(global.ty))?;
                    let value = self.const_expr(&global.init_expr)?;
                    self.global_values.push(value);
                }
            }
            Payload::ExportSection(exports) => {
                exports.into_iter().try_for_each(|export| export.map(|export| self.read_export(export)))?;
                self.exports.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
            }
            Payload::StartSection { func, .. } => {
                self.start = Some(func);
                self.referenced.push(func);
            }
            Payload::ElementSection(elements) => {
                elements.into_iter().try_for_each(|element| self.read_element(element?))?
            }
            Payload::DataSection(segments) => segments.into_iter().try_for_each(|data| self.read_data(data?))?,
            Payload::CustomSection(section) if section.name() == "name" => {
                let start = section.data_offset() as usize;
                self.names = start..start + section.data().len();
            }
            _ => {}
        }
        Ok(())
    }

    fn declare(&mut self, ty: TypeRef) -> Result<ExternIndex> {
        fn append<T>(list: &mut Vec<T>, item: T) -> u32 {
            list.push(item);
            list.len() as u32 - 1
        }
        Ok(match ty {
            TypeRef::Func(ty) => ExternIndex::Func(append(&mut self.functions, ty)),
            TypeRef::Table(table) => {
                let new = if table.table64 { TableType::new64 } else { TableType::new };
                let ty = new(self.ref_type(table.element_type)?, table.initial, table.maximum);
                ExternIndex::Table(append(&mut self.tables, ty))
            }
            TypeRef::Memory(memory) => {
                let new = if memory.memory64 { MemoryType::new64 } else { MemoryType::new };
                ExternIndex::Memory(append(&mut self.memories, new(memory.initial, memory.maximum)))
            }
            TypeRef::Global(global) => {
                let mutability = if global.mutable { Mutability::Var } else { Mutability::Const };
                let ty = GlobalType::new(self.value_type(global.content_type)?, mutability);
                ExternIndex::Global(append(&mut self.globals, ty))
            }
            TypeRef::Tag(tag) => ExternIndex::Tag(append(&mut self.tags, tag.func_type_idx)),
            _ => unreachable!("validation refuses {ty:?}"),
        })
    }

    fn read_export(&mut self, export: wasmparser::Export<'_>) {
        let index = match export.kind {
            ExternalKind::Func => {
                self.referenced.push(export.index);
                ExternIndex::Func(export.index)
            }
            ExternalKind::Table => ExternIndex::Table(export.index),
            ExternalKind::Memory => ExternIndex::Memory(export.index),
            ExternalKind::Global => ExternIndex::Global(export.index),
            ExternalKind::Tag => ExternIndex::Tag(export.index),
            kind => unreachable!("validation refuses {kind:?}"),
        };
        self.exports.push((export.name.to_owned(), index));
    }

    fn read_element(&mut self, element: wasmparser::Element<'_>) -> Result<()> {
        let mode = match element.kind {
            ElementKind::Passive => SegmentMode::Passive,
            ElementKind::Declared => SegmentMode::Declared,
            ElementKind::Active { table_index, offset_expr } => {
                SegmentMode::Active { target: table_index.unwrap_or(0), offset: self.const_expr(&offset_expr)? }
            }
        };
        let items = match element.items {
            wasmparser::ElementItems::Functions(functions) => {
                let functions: Vec<u32> = functions.into_iter().collect::<wasmparser::Result<_>>()?;
                self.referenced.extend(&functions);
                ElementItems::Functions(functions)
            }
            wasmparser::ElementItems::Expressions(ty, items) => {
                self.ref_type(ty)?;
                ElementItems::Expressions(items.into_iter().map(|item| self.const_expr(&item?)).collect::<Result<_>>()?)
            }
        };
        self.elements.push((mode, items));
        Ok(())
    }

    fn read_data(&mut self, data: wasmparser::Data<'_>) -> Result<()> {
        let (mode, passive_bytes) = match data.kind {
            DataKind::Passive => (SegmentMode::Passive, data.data.into()),
            DataKind::Active { memory_index, offset_expr } => {
                (SegmentMode::Active { target: memory_index, offset: self.const_expr(&offset_expr)? }, Box::default())
            }
        };
        let end = data.range.end as usize;
        self.data.push(DataSegment { mode, range: end - data.data.len()..end, passive_bytes });
        Ok(())
    }

    fn const_expr(&mut self, expr: &wasmparser::ConstExpr<'_>) -> Result<ConstExpr> {
        let mut ops = ConstExpr::new();
        for operator in expr.get_operators_reader() {
            ops.push(match operator? {
                Operator::End => break,
                Operator::V128Const { value } => {
                    ConstOp::Vector([0, u64::BITS].map(|shift| (u128::from(value) >> shift) as u64))
                }
                Operator::RefNull { .. } => ConstOp::Bits(0),
                Operator::GlobalGet { global_index } => ConstOp::Global(global_index),
                Operator::RefFunc { function_index } => {
                    self.referenced.push(function_index);
                    ConstOp::Func(function_index)
                }
                operator => match skerry_jit::bytecode::numeric_instr(&operator) {
                    Some(Instr::Const(_, bits)) => ConstOp::Bits(bits),
                    Some(Instr::Binary(op, ty)) => ConstOp::Binary(op, ty),
                    _ => return Err(Refusal::NeedsGarbageCollection),
                },
            });
        }
        Ok(ops)
    }

    fn value_type(&self, ty: wasmparser::ValType) -> Result<ValType> {
        Ok(match ty {
            wasmparser::ValType::I32 => ValType::I32,
            wasmparser::ValType::I64 => ValType::I64,
            wasmparser::ValType::F32 => ValType::F32,
            wasmparser::ValType::F64 => ValType::F64,
            wasmparser::ValType::V128 => ValType::V128,
            wasmparser::ValType::Ref(ty) => ValType::Ref(self.ref_type(ty)?),
        })
    }

    fn ref_type(&self, ty: wasmparser::RefType) -> Result<RefType> {
        use wasmparser::HeapType::Abstract;
        // A type that refers to itself is not among those read so far.
        let earlier = ty.type_index().and_then(|index| self.types.get(index.as_module_index()? as usize));
        let heap = match (ty.heap_type(), earlier) {
            (_, Some(earlier)) => HeapType::Concrete(earlier.clone()),
            (Abstract { ty: AbstractHeapType::Func, .. }, _) => HeapType::Func,
            (Abstract { ty: AbstractHeapType::Extern, .. }, _) => HeapType::Extern,
            (Abstract { ty: AbstractHeapType::Exn, .. }, _) => HeapType::Exn,
            (Abstract { ty: AbstractHeapType::NoExn, .. }, _) => HeapType::NoExn,
            _ => return Err(Refusal::NeedsGarbageCollection),
        };
        Ok(RefType { nullable: ty.is_nullable(), heap })
    }
}
