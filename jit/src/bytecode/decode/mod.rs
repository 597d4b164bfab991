//! Turns a validated function body into a [`Body`], in one pass and without recursion.
//!
//! Here are the operators and the stack of types. [`control`] makes the blocks, and the other modules spell out the
//! operators that are no more than a few simpler ones.

mod control;
mod exceptions;
mod vectors;
mod wide;

use control::{Frame, Label};
use hashbrown::HashMap;
use wasmparser::{BinaryReader, FunctionBody, Operator, Result, ValType};

use super::numeric::numeric_instr;
use super::{BlockIndex, Body, Exit, Instr, ModuleInfo, Variable};
use crate::abi::convention::Convention;
use crate::ids::Id;
use crate::operator::{BinaryOp, Builtin, Condition, Sign, Trap, Type, Unary, VectorWidth};

/// Decodes `code`, which must have passed validation as the body of `function` and starts at `offset` in its module.
///
/// If a block is `watched`, the result has the types on the operand stack at its start.
pub fn decode(module: &ModuleInfo, function: u32, code: &[u8], offset: u32, watched: Option<BlockIndex>) -> Body {
    let mut decoder = Decoder {
        module,
        body: Body::default(),
        stack: Vec::new(),
        frames: Vec::new(),
        labels: Vec::new(),
        scratch: HashMap::new(),
        held_exceptions: 0,
        reachable: false,
        offset,
        watched,
    };
    let code = FunctionBody::new(BinaryReader::new(code, u64::from(offset)));
    decoder.decode_function(function, &code).expect("the body has been validated");
    decoder.finish()
}

/// The machine type that holds values of `ty`.
fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::Ref(_) => Type::Ref,
        ValType::V128 => Type::V128,
    }
}

struct Decoder<'a> {
    module: &'a ModuleInfo,
    body: Body,
    stack: Vec<Type>,
    frames: Vec<Frame<'a>>,
    labels: Vec<Label>,
    /// The locals that decoding has added, by type and number.
    scratch: HashMap<(Type, usize), Variable>,
    /// How many open `try`s have their exception in one of those.
    held_exceptions: usize,
    /// Whether a block is open.
    reachable: bool,
    offset: u32,
    watched: Option<BlockIndex>,
}

impl<'a> Decoder<'a> {
    fn decode_function(&mut self, function: u32, code: &FunctionBody<'_>) -> Result<()> {
        use Operator::*;
        let signature = self.module.signature_of(function);
        self.body.locals.extend(&signature.params);
        for group in code.get_locals_reader()? {
            let (count, ty) = group?;
            self.body.locals.extend(std::iter::repeat_n(value_type(ty), count as usize));
        }
        self.body.has_vectors = self.body.locals.contains(&Type::V128);
        self.body.instrs.reserve(code.as_bytes().len() / 2);
        self.body.offsets.reserve(code.as_bytes().len() / 2);
        self.start_block();
        self.open_frame(&[], &signature.results);

        let mut operators = code.get_operators_reader()?;
        let mut dead_depth = 0usize;
        while !operators.eof() {
            self.offset = operators.original_position() as u32;
            let operator = operators.read()?;
            match operator {
                _ if self.reachable => self.decode_operator(&operator)?,
                Block { .. } | Loop { .. } | If { .. } | TryTable { .. } | Try { .. } => dead_depth += 1,
                Else | End | Catch { .. } | CatchAll | Delegate { .. } if dead_depth == 0 => {
                    self.decode_operator(&operator)?
                }
                End | Delegate { .. } => dead_depth -= 1,
                _ => {}
            }
        }
        if self.reachable {
            self.end_block(Exit::Return);
        }
        Ok(())
    }

    #[inline]
    fn decode_operator(&mut self, operator: &Operator<'_>) -> Result<()> {
        match *operator {
            Operator::Nop => {}
            Operator::Unreachable => self.end_block(Exit::Unreachable),
            Operator::Return => self.end_block(Exit::Return),
            Operator::Block { blockty } => self.open(blockty),
            Operator::Loop { blockty } => self.open_loop(blockty),
            Operator::If { blockty } => self.open_if(blockty),
            Operator::Else => self.start_else(),
            Operator::End => self.close_frame(),
            Operator::Br { relative_depth } => self.jump(self.target(relative_depth)),
            Operator::BrIf { relative_depth } => self.branch(self.target(relative_depth)),
            Operator::BrTable { ref targets } => self.table(targets)?,
            Operator::BrOnNull { relative_depth } => self.branch_on_null(relative_depth),
            Operator::BrOnNonNull { relative_depth } => {
                self.push_instr(Instr::Duplicate);
                self.compare_with_zero(Condition::Ne, Type::Ref);
                self.branch(self.target(relative_depth));
                self.push_instr(Instr::Drop);
            }

            Operator::Call { .. } | Operator::CallIndirect { .. } | Operator::CallRef { .. } => {
                self.call(operator);
                self.catch_from_call();
            }
            Operator::ReturnCall { .. } | Operator::ReturnCallIndirect { .. } | Operator::ReturnCallRef { .. } => {
                self.call(operator);
                self.end_block(Exit::TailCall);
            }
            Operator::TryTable { ref try_table } => self.open_try(try_table.ty, try_table.catches.clone()),
            Operator::Try { blockty } => self.open_try(blockty, Vec::new()),
            Operator::Catch { tag_index } => self.start_catch(Some(tag_index)),
            Operator::CatchAll => self.start_catch(None),
            Operator::Delegate { relative_depth } => self.delegate(relative_depth),
            Operator::Throw { tag_index } => self.throw_new(tag_index),
            Operator::ThrowRef => {
                self.push_instr(Instr::CheckNonNull(Trap::NullExceptionReference));
                self.throw();
            }
            Operator::Rethrow { relative_depth } => self.rethrow(relative_depth),
            Operator::I64Add128 => self.add_wide(BinaryOp::Add),
            Operator::I64Sub128 => self.add_wide(BinaryOp::Sub),
            Operator::I64MulWideS => self.multiply_wide(Sign::Signed),
            Operator::I64MulWideU => self.multiply_wide(Sign::Unsigned),
            Operator::I32Eqz => self.compare_with_zero(Condition::Eq, Type::I32),
            Operator::I64Eqz => self.compare_with_zero(Condition::Eq, Type::I64),
            Operator::RefIsNull => self.compare_with_zero(Condition::Eq, Type::Ref),

            Operator::MemorySize { mem } => {
                self.push_instr(Instr::MemorySize(mem));
                self.narrow_size(self.module.memories[mem as usize].index);
            }
            Operator::MemoryGrow { mem } => {
                self.builtin(Builtin::MemoryGrow, &[mem]);
                self.narrow_size(self.module.memories[mem as usize].index);
            }
            Operator::MemoryCopy { dst_mem: 0, src_mem: 0 } => self.builtin(Builtin::HeapCopy, &[]),
            Operator::MemoryCopy { dst_mem, src_mem } => self.builtin(Builtin::MemoryCopy, &[dst_mem, src_mem]),
            Operator::MemoryFill { mem: 0 } => self.builtin(Builtin::HeapFill, &[]),
            Operator::MemoryFill { mem } => self.builtin(Builtin::MemoryFill, &[mem]),
            Operator::MemoryInit { data_index, mem } => self.builtin(Builtin::MemoryInit, &[mem, data_index]),
            Operator::DataDrop { data_index } => self.builtin(Builtin::DataDrop, &[data_index]),
            Operator::TableGet { table } => self.builtin(Builtin::TableGet, &[table]),
            Operator::TableSet { table } => self.builtin(Builtin::TableSet, &[table]),
            Operator::TableSize { table } | Operator::TableGrow { table } => {
                let grows = matches!(operator, Operator::TableGrow { .. });
                self.builtin(if grows { Builtin::TableGrow } else { Builtin::TableSize }, &[table]);
                self.narrow_size(self.module.tables[table as usize].index);
            }
            Operator::TableFill { table } => self.builtin(Builtin::TableFill, &[table]),
            Operator::TableCopy { dst_table, src_table } => self.builtin(Builtin::TableCopy, &[dst_table, src_table]),
            Operator::TableInit { elem_index, table } => self.builtin(Builtin::TableInit, &[table, elem_index]),
            Operator::ElemDrop { elem_index } => self.builtin(Builtin::ElemDrop, &[elem_index]),

            _ => match self.plain_instr(operator) {
                Some(instr) => self.push_instr(instr),
                None => self.vector(operator),
            },
        }
        Ok(())
    }

    /// The instruction for a scalar operator that becomes exactly one.
    #[inline]
    fn plain_instr(&mut self, operator: &Operator<'_>) -> Option<Instr> {
        Some(match *operator {
            Operator::LocalGet { local_index } => Instr::LocalGet(Variable(local_index)),
            Operator::LocalSet { local_index } => Instr::LocalSet(Variable(local_index)),
            Operator::LocalTee { local_index } => Instr::LocalTee(Variable(local_index)),
            Operator::GlobalGet { global_index } => match self.module.globals[global_index as usize] {
                super::GlobalInfo { ty, constant: Some(bits), .. } => Instr::Const(ty, bits),
                _ => Instr::GlobalGet(global_index),
            },
            Operator::GlobalSet { global_index } => Instr::GlobalSet(global_index),
            Operator::Drop => Instr::Drop,
            Operator::Select | Operator::TypedSelect { .. } => {
                self.body.selects += 1;
                Instr::Select { ty: self.stack[self.stack.len() - 2], site: self.body.selects - 1 }
            }

            Operator::RefNull { .. } => Instr::Const(Type::Ref, 0),
            Operator::RefFunc { function_index } => Instr::RefFunc(function_index),
            Operator::RefAsNonNull => Instr::CheckNonNull(Trap::NullReference),
            _ => return numeric_instr(operator),
        })
    }

    fn call(&mut self, operator: &Operator<'_>) {
        use Operator::*;
        let site = self.body.call_sites;
        let instr = match *operator {
            Call { function_index } | ReturnCall { function_index } => Instr::Call(function_index),
            CallIndirect { type_index, table_index } | ReturnCallIndirect { type_index, table_index } => {
                Instr::CallIndirect { ty: type_index, table: table_index, site }
            }
            CallRef { type_index } | ReturnCallRef { type_index } => Instr::CallRef { ty: type_index, site },
            _ => unreachable!("{operator:?} is not a call"),
        };
        self.body.call_sites += u32::from(!matches!(instr, Instr::Call(_)));
        self.push_instr(instr);
    }

    /// Sizes are worked out in 64 bits, whatever the type of an `index`.
    fn narrow_size(&mut self, index: Type) {
        if index == Type::I32 {
            self.push_instr(Instr::Unary(Unary::WRAP));
        }
    }

    /// A local that the function does not declare.
    fn scratch_local(&mut self, ty: Type, number: usize) -> Variable {
        *self.scratch.entry((ty, number)).or_insert_with(|| {
            self.body.locals.push(ty);
            Variable::new(self.body.locals.len() - 1)
        })
    }

    fn compare_with_zero(&mut self, condition: Condition, ty: Type) {
        self.push_instr(Instr::Const(ty, 0));
        self.push_instr(Instr::Compare(condition, ty));
    }

    fn builtin(&mut self, builtin: Builtin, immediates: &[u32]) {
        for &immediate in immediates {
            self.push_instr(Instr::Const(Type::I32, u64::from(immediate)));
        }
        self.push_instr(Instr::Builtin(builtin));
    }

    /// Appends `instr` and applies it to the stack of types.
    #[inline]
    fn push_instr(&mut self, instr: Instr) {
        self.body.instrs.push(instr);
        self.body.offsets.push(self.offset);
        let module = self.module;
        let (popped, pushed) = match instr {
            Instr::Const(ty, _) => (0, Some(ty)),
            Instr::LocalGet(local) => (0, Some(self.body.locals[local.index()])),
            Instr::GlobalGet(global) => (0, Some(module.globals[global as usize].ty)),
            Instr::VectorConst(_) => (0, Some(Type::V128)),
            Instr::MemorySize(_) => (0, Some(Type::I64)),
            Instr::RefFunc(_) | Instr::RefTag(_) => (0, Some(Type::Ref)),
            Instr::Duplicate => (0, self.stack.last().copied()),
            Instr::LocalTee(_) | Instr::CheckNonNull(_) | Instr::TagOfException => (0, None),
            Instr::LocalSet(_) | Instr::GlobalSet(_) | Instr::Drop => (1, None),
            Instr::Unary(unary) => (1, Some(unary.to)),
            Instr::Load(operand) => (1, Some(operand.access.ty)),
            Instr::Pack(tag) => (module.payload_of(tag).len() + 1, Some(Type::Ref)),
            Instr::Unpack { tag, .. } => return self.replace_top(self.stack.len(), module.payload_of(tag)),
            Instr::Binary(_, ty) => (2, Some(ty)),
            Instr::Compare(..) => (2, Some(Type::I32)),
            Instr::Store(..) => (2, None),
            Instr::Vector(op) => (op.params(VectorWidth::Bits128).len(), Some(op.result(VectorWidth::Bits128))),
            Instr::Select { ty, .. } => (3, Some(ty)),
            Instr::Call(function) => return self.apply_call(module.signature_of(function).convention(), 0),
            Instr::CallIndirect { ty, .. } | Instr::CallRef { ty, .. } => {
                return self.apply_call(module.types[ty as usize].convention(), 1);
            }
            Instr::Builtin(builtin) => return self.apply_call(builtin.convention(), 0),
        };
        self.replace_top(self.stack.len() - popped, pushed.as_slice());
    }

    fn apply_call(&mut self, convention: Convention<'_>, callee_operands: usize) {
        self.body.transfer_words = self.body.transfer_words.max(convention.transfer_words());
        self.replace_top(self.stack.len() - callee_operands - convention.params.len(), convention.results);
    }

    /// Cuts the stack to `height` and pushes `types`.
    #[inline]
    fn replace_top(&mut self, height: usize, types: &[Type]) {
        self.stack.truncate(height);
        for &ty in types {
            self.stack.push(ty);
            self.body.has_vectors |= ty.is_vector();
        }
        self.body.variables = self.body.variables.max(self.stack.len() as u32);
    }
}
