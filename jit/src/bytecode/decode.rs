//! Turns a validated function body into a [`Body`], in one pass and without recursion.

use wasmparser::{BinaryReader, BlockType, BrTable, FunctionBody, Operator, Result, ValType};

use super::numeric::numeric_instr;
use super::{Block, BlockIndex, Body, Edge, EdgeIndex, Exit, Instr, ModuleInfo, Variable};
use crate::abi::convention::Convention;
use crate::ids::{Id, Span};
use crate::operator::{Builtin, Condition, Type};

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
        ValType::V128 => unreachable!("validation refuses SIMD"),
    }
}

/// A branch target, whose block may not exist yet. Until [`Decoder::finish`], edges name labels in place of blocks.
#[derive(Clone, Copy, Default)]
struct Label {
    block: Option<BlockIndex>,
    last_edge: Option<EdgeIndex>,
}

/// An open `block`, `loop` or `if`.
struct Frame<'a> {
    label: usize,
    is_loop: bool,
    /// Where an `if` goes when its condition is zero, until `else` or `end` places it.
    else_label: Option<usize>,
    /// The height of the stack below the parameters.
    height: usize,
    params: &'a [Type],
    results: &'a [Type],
}

struct Decoder<'a> {
    module: &'a ModuleInfo,
    body: Body,
    stack: Vec<Type>,
    frames: Vec<Frame<'a>>,
    labels: Vec<Label>,
    /// Whether a block is open.
    reachable: bool,
    offset: u32,
    watched: Option<BlockIndex>,
}

impl<'a> Decoder<'a> {
    fn decode_function(&mut self, function: u32, code: &FunctionBody<'_>) -> Result<()> {
        let signature = self.module.signature_of(function);
        self.body.locals.extend(&signature.params);
        for group in code.get_locals_reader()? {
            let (count, ty) = group?;
            self.body.locals.extend(std::iter::repeat_n(value_type(ty), count as usize));
        }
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
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => dead_depth += 1,
                Operator::Else | Operator::End if dead_depth == 0 => self.decode_operator(&operator)?,
                Operator::End => dead_depth -= 1,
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

            Operator::I32Eqz => self.compare_with_zero(Condition::Eq, Type::I32),
            Operator::I64Eqz => self.compare_with_zero(Condition::Eq, Type::I64),
            Operator::RefIsNull => self.compare_with_zero(Condition::Eq, Type::Ref),

            Operator::MemoryGrow { .. } => self.builtin(Builtin::MemoryGrow, &[]),
            Operator::MemoryCopy { .. } => self.builtin(Builtin::MemoryCopy, &[]),
            Operator::MemoryFill { .. } => self.builtin(Builtin::MemoryFill, &[]),
            Operator::MemoryInit { data_index, .. } => self.builtin(Builtin::MemoryInit, &[data_index]),
            Operator::DataDrop { data_index } => self.builtin(Builtin::DataDrop, &[data_index]),
            Operator::TableGet { table } => self.builtin(Builtin::TableGet, &[table]),
            Operator::TableSet { table } => self.builtin(Builtin::TableSet, &[table]),
            Operator::TableSize { table } => self.builtin(Builtin::TableSize, &[table]),
            Operator::TableGrow { table } => self.builtin(Builtin::TableGrow, &[table]),
            Operator::TableFill { table } => self.builtin(Builtin::TableFill, &[table]),
            Operator::TableCopy { dst_table, src_table } => self.builtin(Builtin::TableCopy, &[dst_table, src_table]),
            Operator::TableInit { elem_index, table } => self.builtin(Builtin::TableInit, &[table, elem_index]),
            Operator::ElemDrop { elem_index } => self.builtin(Builtin::ElemDrop, &[elem_index]),

            _ => {
                let instr = self.plain_instr(operator);
                self.push_instr(instr);
            }
        }
        Ok(())
    }

    /// The instruction for an operator that becomes exactly one.
    #[inline]
    fn plain_instr(&mut self, operator: &Operator<'_>) -> Instr {
        match *operator {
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
            Operator::MemorySize { .. } => Instr::MemorySize,
            Operator::RefNull { .. } => Instr::Const(Type::Ref, 0),
            Operator::RefFunc { function_index } => Instr::RefFunc(function_index),
            Operator::RefAsNonNull => Instr::RefAsNonNull,
            Operator::Call { function_index } => Instr::Call(function_index),
            Operator::CallIndirect { type_index, table_index } => {
                Instr::CallIndirect { ty: type_index, table: table_index, site: self.new_call_site() }
            }
            Operator::CallRef { type_index } => Instr::CallRef { ty: type_index, site: self.new_call_site() },
            _ => numeric_instr(operator).unwrap_or_else(|| unreachable!("validation refuses {operator:?}")),
        }
    }

    fn new_call_site(&mut self) -> u32 {
        self.body.call_sites += 1;
        self.body.call_sites - 1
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
            Instr::MemorySize => (0, Some(Type::I32)),
            Instr::RefFunc(_) => (0, Some(Type::Ref)),
            Instr::Duplicate => (0, self.stack.last().copied()),
            Instr::LocalTee(_) | Instr::RefAsNonNull => (0, None),
            Instr::LocalSet(_) | Instr::GlobalSet(_) | Instr::Drop => (1, None),
            Instr::Unary(unary) => (1, Some(unary.to)),
            Instr::Load(access, _) => (1, Some(access.ty)),
            Instr::Binary(_, ty) => (2, Some(ty)),
            Instr::Compare(..) => (2, Some(Type::I32)),
            Instr::Store(..) => (2, None),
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
        }
        self.body.variables = self.body.variables.max(self.stack.len() as u32);
    }

    fn new_label(&mut self) -> usize {
        self.labels.push(Label::default());
        self.labels.len() - 1
    }

    fn open_frame(&mut self, params: &'a [Type], results: &'a [Type]) {
        let (label, height) = (self.new_label(), self.stack.len() - params.len());
        self.frames.push(Frame { label, is_loop: false, else_label: None, height, params, results });
    }

    fn open(&mut self, ty: BlockType) {
        let (params, results): (&[Type], &[Type]) = match ty {
            BlockType::Empty => (&[], &[]),
            BlockType::Type(ty) => (&[], value_type(ty).as_slice()),
            BlockType::FuncType(index) => {
                let signature = &self.module.types[index as usize];
                (&signature.params, &signature.results)
            }
        };
        self.open_frame(params, results);
    }

    fn innermost(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("the function's own frame is open")
    }

    fn open_loop(&mut self, ty: BlockType) {
        self.open(ty);
        self.innermost().is_loop = true;
        let (label, carried) = self.target(0);
        self.jump((label, carried));
        self.labels[label].block = Some(self.start_block());
    }

    fn open_if(&mut self, ty: BlockType) {
        let else_label = self.new_label();
        self.compare_with_zero(Condition::Eq, Type::I32);
        self.branch((else_label, 0));
        self.open(ty);
        self.innermost().else_label = Some(else_label);
    }

    fn start_else(&mut self) {
        if self.reachable {
            self.jump(self.target(0));
        }
        let frame = self.innermost();
        let (label, height, params) = (frame.else_label.take(), frame.height, frame.params);
        self.replace_top(height, params);
        self.labels[label.expect("`else` follows `if`")].block = Some(self.start_block());
    }

    fn close_frame(&mut self) {
        let (label, carried) = self.target(0);
        let frame = self.frames.pop().expect("`end` closes a frame");
        let is_merge = frame.else_label.is_some() || (!frame.is_loop && self.labels[label].last_edge.is_some());
        if !is_merge {
            return;
        }
        if self.reachable {
            self.jump((label, carried));
        }
        self.replace_top(frame.height, frame.results);
        let block = Some(self.start_block());
        for label in frame.else_label.into_iter().chain([label]) {
            self.labels[label].block = block;
        }
    }

    /// The label of the frame `depth` levels out, and how many values a branch to it carries.
    fn target(&self, depth: u32) -> (usize, u32) {
        let frame = &self.frames[self.frames.len() - 1 - depth as usize];
        (frame.label, if frame.is_loop { frame.params.len() } else { frame.results.len() } as u32)
    }

    fn add_edge(&mut self, (label, carried): (usize, u32)) -> EdgeIndex {
        let edge = self.body.edges.push(Edge { target: BlockIndex::new(label), carried });
        self.labels[label].last_edge = Some(edge);
        edge
    }

    fn jump(&mut self, target: (usize, u32)) {
        self.add_edge(target);
        self.end_block(Exit::Jump);
    }

    fn branch(&mut self, target: (usize, u32)) {
        let next = self.new_label();
        self.stack.pop();
        self.add_edge(target);
        self.add_edge((next, 0));
        self.end_block(Exit::Branch);
        self.labels[next].block = Some(self.start_block());
    }

    /// The null is dropped on the way to the target, which takes a block of its own.
    fn branch_on_null(&mut self, depth: u32) {
        let non_null = self.new_label();
        self.push_instr(Instr::Duplicate);
        self.compare_with_zero(Condition::Ne, Type::Ref);
        self.branch((non_null, 0));
        self.push_instr(Instr::Drop);
        self.jump(self.target(depth));
        self.stack.push(Type::Ref);
        self.labels[non_null].block = Some(self.start_block());
    }

    fn table(&mut self, targets: &BrTable<'_>) -> Result<()> {
        self.stack.pop();
        let (first_edge, first_arm) = (EdgeIndex::new(self.body.edges.len()), self.body.arms.len());
        for depth in targets.targets().chain([Ok(targets.default())]) {
            let target = self.target(depth?);
            let known = self.labels[target.0].last_edge.filter(|&edge| edge >= first_edge);
            let edge = known.unwrap_or_else(|| self.add_edge(target));
            self.body.arms.push(edge);
        }
        self.end_block(Exit::Table { arms: Span::new(first_arm, self.body.arms.len()) });
        Ok(())
    }

    fn start_block(&mut self) -> BlockIndex {
        self.reachable = true;
        let block = self.body.blocks.push(Block {
            instrs: Span::new(self.body.instrs.len(), 0),
            exit: Exit::Unreachable,
            edges: Span::new(self.body.edges.len(), 0),
            exit_offset: 0,
            height: self.stack.len() as u32,
            exit_height: 0,
            loop_end: None,
            enclosing_loop: None,
        });
        if self.watched == Some(block) {
            self.body.watched_stack.clone_from(&self.stack);
        }
        block
    }

    fn end_block(&mut self, exit: Exit) {
        self.reachable = false;
        let last = BlockIndex::new(self.body.blocks.len() - 1);
        let block = &mut self.body.blocks[last];
        block.instrs.end = self.body.instrs.len() as u32;
        block.edges.end = self.body.edges.len() as u32;
        block.exit = exit;
        block.exit_offset = self.offset;
        block.exit_height = self.stack.len() as u32;
    }

    fn finish(self) -> Body {
        let mut body = self.body;
        body.variables += body.locals.len() as u32;
        for block in body.blocks.ids() {
            for edge in body.edges_of(block) {
                let label = self.labels[body.edges[edge].target.index()];
                let target = label.block.expect("every label that is branched to gets a block");
                body.edges[edge].target = target;
                if target <= block {
                    body.blocks[target].loop_end = Some(BlockIndex(block.0 + 1));
                }
            }
        }
        nest_loops(&mut body);
        body
    }
}

/// Stretches each loop over the loops that start inside it, and tells each block which loop encloses it.
fn nest_loops(body: &mut Body) {
    let mut open: Vec<BlockIndex> = Vec::new();
    for block in (0..=body.blocks.len()).map(BlockIndex::new) {
        while let Some(inner) = open.pop_if(|header| body.blocks[*header].loop_end <= Some(block)) {
            if let Some(&outer) = open.last() {
                body.blocks[outer].loop_end = body.blocks[outer].loop_end.max(body.blocks[inner].loop_end);
            }
        }
        if block.index() < body.blocks.len() {
            body.blocks[block].enclosing_loop = open.last().copied();
            open.extend(body.blocks[block].loop_end.map(|_| block));
        }
    }
}
