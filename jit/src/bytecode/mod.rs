//! A function body as basic blocks: the one reading of WebAssembly that both tiers start from.
//!
//! Decoding drops unreachable code, resolves labels and numbers the edges. Because the interpreter and the optimizer
//! see the same blocks, a profile, an entry into a running loop and a side exit can all be stated in terms of them.
//!
//! Locals and positions on the operand stack are both [`Variable`]s. At the start of a block every variable is in
//! its own slot of the interpreter's frame, so that is where the tiers can take over from each other.

mod decode;
mod module;
mod numeric;
mod profile;
mod vector;

pub use decode::decode;
pub use module::{BoundsChecks, FunctionInfo, GlobalInfo, MemoryInfo, ModuleInfo, Signature, TableInfo, TagInfo};
pub use numeric::numeric_instr;
pub use profile::{CallSite, Profile};

use crate::abi::frame::interpreted;
use crate::ids::{Id, IdVec, Span, define_id};
use crate::operator::{Access, BinaryOp, Builtin, Condition, Trap, Type, Unary, VectorOp};

define_id!(
    /// A basic block of a [`Body`]. Blocks are numbered in bytecode order, so only a loop's edges go backward.
    BlockIndex,
    "block"
);
define_id!(
    /// An edge of a [`Body`], which is also the number of its counter.
    EdgeIndex,
    "edge"
);
define_id!(
    /// A local, or past the locals a position on the operand stack.
    Variable,
    "var"
);

/// What a load or store touches, given its address. It is packed so that an [`Instr`] stays two words long.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed(4))]
pub struct MemoryOperand {
    pub access: Access,
    /// Validation allows 100.
    pub memory: u8,
    pub offset: u64,
}

/// An instruction that does not branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instr {
    Const(Type, u64),
    /// This one of the body's vectors.
    VectorConst(u32),
    LocalGet(Variable),
    LocalSet(Variable),
    LocalTee(Variable),
    GlobalGet(u32),
    GlobalSet(u32),
    Drop,
    Select {
        ty: Type,
        site: u32,
    },
    Unary(Unary),
    Binary(BinaryOp, Type),
    Compare(Condition, Type),
    Vector(VectorOp),
    Load(MemoryOperand),
    Store(MemoryOperand),
    /// Pushes the memory's pages as an `I64`.
    MemorySize(u32),
    RefFunc(u32),
    /// Pushes the address that stands for the tag.
    RefTag(u32),
    /// Traps if the reference on top of the stack is null.
    CheckNonNull(Trap),
    /// Pops an exception and pushes its tag.
    TagOfException,
    /// Pops a new exception with this tag, moves the payload from below it into it, and pushes it again.
    Pack(u32),
    /// Pushes the payload of the exception in a local.
    Unpack {
        tag: u32,
        exception: Variable,
    },
    Call(u32),
    CallIndirect {
        ty: u32,
        table: u32,
        site: u32,
    },
    CallRef {
        ty: u32,
        site: u32,
    },
    Builtin(Builtin),
    /// Pushes the reference on top of the stack again.
    Duplicate,
}

impl Instr {
    /// Whether it calls a function, as opposed to a builtin.
    pub fn calls_function(self) -> bool {
        matches!(self, Instr::Call(_) | Instr::CallIndirect { .. } | Instr::CallRef { .. })
    }
}

/// How a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Takes the only edge.
    Jump,
    /// Pops an `I32`. Takes the first edge unless it is zero; the second leads to the next block.
    Branch,
    /// Pops an `I32` and takes the edge of that arm, or of the last. There is one edge for each distinct target.
    Table {
        arms: Span,
    },
    /// Takes the first edge, which leads to the next block, unless the call that is its last instruction throws.
    /// The second then carries the exception.
    Invoke,
    /// The call that is its last instruction takes the place of this activation.
    TailCall,
    /// Pops an exception, which leaves the function.
    Throw,
    Return,
    Unreachable,
}

/// A way from one block to another.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: BlockIndex,
    /// How many values move from the top of the stack to the top of the target's stack.
    pub carried: u32,
}

/// A run of instructions that is entered only at its start.
#[derive(Clone, Debug)]
pub struct Block {
    pub instrs: Span,
    pub exit: Exit,
    pub edges: Span,
    /// The offset of the exit in the module.
    pub exit_offset: u32,
    /// The height of the operand stack on entry.
    pub height: u32,
    /// The height of the operand stack once the exit has popped its operand.
    pub exit_height: u32,
    /// For a loop header: one past the loop's last block. Loops nest properly.
    pub loop_end: Option<BlockIndex>,
    /// The header of the innermost loop around this block, not counting a loop that it heads.
    pub enclosing_loop: Option<BlockIndex>,
}

impl Block {
    /// Whether the call at `position` among the body's instructions ends the block with this `exit`.
    pub fn ends_with(&self, exit: Exit, position: usize) -> bool {
        self.exit == exit && position + 1 == self.instrs.end as usize
    }

    /// The edge that a jump takes, or that a call takes when it returns. The interpreter does not count these.
    pub fn plain_edge(&self) -> Option<EdgeIndex> {
        matches!(self.exit, Exit::Jump | Exit::Invoke).then_some(EdgeIndex(self.edges.start))
    }

    /// The edge that an exception takes.
    pub fn catch_edge(&self) -> Option<EdgeIndex> {
        (self.exit == Exit::Invoke).then_some(EdgeIndex(self.edges.start + 1))
    }
}

/// The origin of `position`, given where each run of code starts and its origin, in order.
pub fn origin_at(origins: &[(u32, u32)], position: usize) -> u32 {
    let after = origins.partition_point(|&(start, _)| start as usize <= position);
    origins[..after].last().map_or(0, |&(_, origin)| origin)
}

/// A decoded function.
#[derive(Debug, Default)]
pub struct Body {
    /// The types of the parameters, the declared locals, and those that decoding has added.
    pub locals: Vec<Type>,
    pub blocks: IdVec<BlockIndex, Block>,
    pub edges: IdVec<EdgeIndex, Edge>,
    pub instrs: Vec<Instr>,
    /// Each instruction's offset in the module.
    pub offsets: Vec<u32>,
    pub arms: Vec<EdgeIndex>,
    pub vectors: Vec<u128>,
    pub has_vectors: bool,
    pub catches: bool,
    /// The number of locals plus the greatest height of the operand stack.
    pub variables: u32,
    /// The size of the largest transfer area that a call needs.
    pub transfer_words: u32,
    pub call_sites: u32,
    pub selects: u32,
    /// The types on the operand stack at the block that [`decode`] was asked to watch.
    pub watched_stack: Vec<Type>,
}

impl Body {
    /// The block where the function starts. No edge leads to it.
    pub const ENTRY: BlockIndex = BlockIndex(0);

    /// The frame that the interpreter runs it in.
    pub fn frame(&self) -> interpreted::Layout {
        interpreted::Layout {
            variables: self.variables,
            widest: if self.has_vectors { Type::V128 } else { Type::I64 },
            saves_registers: self.catches,
            transfer_words: self.transfer_words,
        }
    }

    /// The edges that leave `block`.
    pub fn edges_of(&self, block: BlockIndex) -> impl DoubleEndedIterator<Item = EdgeIndex> + use<> {
        self.blocks[block].edges.range().map(EdgeIndex::new)
    }

    /// The variable for this position on the operand stack.
    pub fn stack_variable(&self, height: u32) -> Variable {
        Variable(self.locals.len() as u32 + height)
    }

    /// The instructions and exits in a run of blocks, which may not be empty.
    pub fn size_of(&self, blocks: std::ops::Range<BlockIndex>) -> usize {
        let instrs = self.blocks[BlockIndex(blocks.end.0 - 1)].instrs.end - self.blocks[blocks.start].instrs.start;
        (instrs + blocks.end.0 - blocks.start.0) as usize
    }

    /// How many values each edge to `header` carries. The block before it ends with one.
    pub fn loop_parameters(&self, header: BlockIndex) -> u32 {
        self.edges[EdgeIndex(self.blocks[header].edges.start - 1)].carried
    }

    /// The innermost loop that holds `block`, which may be its header.
    pub fn innermost_loop(&self, block: BlockIndex) -> Option<BlockIndex> {
        self.blocks[block].loop_end.map(|_| block).or(self.blocks[block].enclosing_loop)
    }

    /// Whether `block` is inside the loop that `header` heads.
    pub fn loop_contains(&self, header: BlockIndex, block: BlockIndex) -> bool {
        self.blocks[header].loop_end.is_some_and(|end| (header..end).contains(&block))
    }

    /// The (from, to) copies that carry values along `edge` out of `block`, in an order that is safe to run.
    pub fn carried_by(&self, block: BlockIndex, edge: EdgeIndex) -> impl Iterator<Item = (Variable, Variable)> + use<> {
        let Edge { target, carried } = self.edges[edge];
        let from = self.stack_variable(self.blocks[block].exit_height - carried).0;
        let to = self.stack_variable(self.blocks[target].height - carried).0;
        (0..if from == to { 0 } else { carried }).map(move |index| (Variable(from + index), Variable(to + index)))
    }
}
