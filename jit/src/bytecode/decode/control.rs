//! Structured control flow becomes blocks and edges.

use wasmparser::{BlockType, BrTable, Result};

use super::exceptions::Try;
use super::{Decoder, value_type};
use crate::bytecode::{Block, BlockIndex, Body, Edge, EdgeIndex, Exit, Instr};
use crate::ids::{Id, Span};
use crate::operator::{Condition, Type};

/// A branch target, whose block may not exist yet. Until [`Decoder::finish`], edges name labels in place of blocks.
#[derive(Clone, Copy, Default)]
pub(super) struct Label {
    block: Option<BlockIndex>,
    last_edge: Option<EdgeIndex>,
}

/// An open `block`, `loop`, `if` or `try`.
pub(super) struct Frame<'a> {
    label: usize,
    is_loop: bool,
    /// Where an `if` goes when its condition is zero, until `else` or `end` places it.
    else_label: Option<usize>,
    /// The height of the stack below the parameters.
    pub height: usize,
    params: &'a [Type],
    results: &'a [Type],
    /// Where an exception that is thrown directly inside it goes, unless it leaves the function.
    pub landing: Option<usize>,
    pub catching: Option<Box<Try>>,
}

impl<'a> Decoder<'a> {
    pub(super) fn new_label(&mut self) -> usize {
        self.labels.push(Label::default());
        self.labels.len() - 1
    }

    pub(super) fn is_reached(&self, label: usize) -> bool {
        self.labels[label].last_edge.is_some()
    }

    /// Starts the block that `label` stands for.
    pub(super) fn place(&mut self, label: usize) {
        self.labels[label].block = Some(self.start_block());
    }

    pub(super) fn open_frame(&mut self, params: &'a [Type], results: &'a [Type]) {
        let (label, height) = (self.new_label(), self.stack.len() - params.len());
        let landing = self.frames.last().and_then(|outer| outer.landing);
        self.frames.push(Frame {
            label,
            is_loop: false,
            else_label: None,
            height,
            params,
            results,
            landing,
            catching: None,
        });
    }

    pub(super) fn open(&mut self, ty: BlockType) {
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

    pub(super) fn innermost(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("the function's own frame is open")
    }

    pub(super) fn open_loop(&mut self, ty: BlockType) {
        self.open(ty);
        self.innermost().is_loop = true;
        let (label, carried) = self.target(0);
        self.jump((label, carried));
        self.place(label);
    }

    pub(super) fn open_if(&mut self, ty: BlockType) {
        let else_label = self.new_label();
        self.compare_with_zero(Condition::Eq, Type::I32);
        self.branch((else_label, 0));
        self.open(ty);
        self.innermost().else_label = Some(else_label);
    }

    pub(super) fn start_else(&mut self) {
        if self.reachable {
            self.jump(self.target(0));
        }
        let frame = self.innermost();
        let (label, height, params) = (frame.else_label.take(), frame.height, frame.params);
        self.replace_top(height, params);
        self.place(label.expect("`else` follows `if`"));
    }

    pub(super) fn close_frame(&mut self) {
        if self.innermost().catching.is_some() {
            self.finish_try();
        }
        let (label, carried) = self.target(0);
        let frame = self.frames.pop().expect("`end` closes a frame");
        let is_merge = frame.else_label.is_some() || (!frame.is_loop && self.is_reached(label));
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
    pub(super) fn target(&self, depth: u32) -> (usize, u32) {
        let frame = &self.frames[self.frames.len() - 1 - depth as usize];
        (frame.label, if frame.is_loop { frame.params.len() } else { frame.results.len() } as u32)
    }

    pub(super) fn add_edge(&mut self, (label, carried): (usize, u32)) -> EdgeIndex {
        let edge = self.body.edges.push(Edge { target: BlockIndex::new(label), carried });
        self.labels[label].last_edge = Some(edge);
        edge
    }

    pub(super) fn jump(&mut self, target: (usize, u32)) {
        self.add_edge(target);
        self.end_block(Exit::Jump);
    }

    pub(super) fn branch(&mut self, target: (usize, u32)) {
        let next = self.new_label();
        self.stack.pop();
        self.add_edge(target);
        self.add_edge((next, 0));
        self.end_block(Exit::Branch);
        self.place(next);
    }

    /// The null is dropped on the way to the target, which takes a block of its own.
    pub(super) fn branch_on_null(&mut self, depth: u32) {
        let non_null = self.new_label();
        self.push_instr(Instr::Duplicate);
        self.compare_with_zero(Condition::Ne, Type::Ref);
        self.branch((non_null, 0));
        self.push_instr(Instr::Drop);
        self.jump(self.target(depth));
        self.stack.push(Type::Ref);
        self.place(non_null);
    }

    pub(super) fn table(&mut self, targets: &BrTable<'_>) -> Result<()> {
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

    pub(super) fn start_block(&mut self) -> BlockIndex {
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

    pub(super) fn end_block(&mut self, exit: Exit) {
        self.reachable = false;
        let last = BlockIndex::new(self.body.blocks.len() - 1);
        let block = &mut self.body.blocks[last];
        block.instrs.end = self.body.instrs.len() as u32;
        block.edges.end = self.body.edges.len() as u32;
        block.exit = exit;
        block.exit_offset = self.offset;
        block.exit_height = self.stack.len() as u32;
    }

    pub(super) fn finish(self) -> Body {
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
