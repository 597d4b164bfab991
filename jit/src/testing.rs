//! Takes a function written as text through the passes, for the tests of each.

use wasmparser::{Parser, Payload, ValType, Validator};

use crate::abi::context::{ContextLayout, Extent, FuncRef};
use crate::bytecode::{
    self, BoundsChecks, CallSite, Exit, FunctionInfo, GlobalInfo, ModuleInfo, Profile, Signature, TableInfo,
};
use crate::graph::{Graph, NodeId, Op};
use crate::ids::IdVec;
use crate::operator::Type;
use crate::simplify::Simplifier;
use crate::{Code, Compiler, Entry, Options, Program, Pruning, Report, Request, Source, build, x64};

/// What a test module has besides its functions.
const SURROUNDINGS: &str = "(memory 1) (table 4 4 funcref) (global $g (mut i32) (i32.const 0))";
/// Function 0, which is never inlined.
const OPAQUE_CALLEE: &str = "(func $callee (param i32) (result i32) unreachable)";

/// A module whose last function is under test.
pub struct Fixture {
    module: ModuleInfo,
    code: Vec<Vec<u8>>,
    pub profiles: Vec<Option<Profile>>,
    pub entry: Entry,
    pub disabled: Vec<&'static str>,
}

impl Program for Fixture {
    fn size(&self, function: u32) -> usize {
        self.code[function as usize].len()
    }

    fn source(&self, function: u32) -> Option<Source<'_>> {
        let (code, profile) = (&self.code[function as usize], self.profiles[function as usize].clone());
        (function > 0).then_some(Source { code, offset: 0, profile, pruning: Some(Pruning::default()) })
    }
}

impl Fixture {
    /// A function that takes `$a`, `$b` and `$c`, returns an `i32`, and has locals `$x` and `$y`. It may call `$callee`.
    pub fn new(body: &str) -> Fixture {
        Fixture::with_functions("", body)
    }

    /// The same, after these other functions, which are numbered from 1.
    pub fn with_functions(others: &str, body: &str) -> Fixture {
        let header = "$self (param $a i32) (param $b i32) (param $c i32) (result i32) (local $x i32) (local $y i32)";
        let binary =
            wat::parse_str(format!("(module {SURROUNDINGS} {OPAQUE_CALLEE} {others} (func {header} {body}))")).unwrap();
        Validator::new().validate_all(&binary).unwrap();
        let (mut module, mut layout, mut code) = (ModuleInfo::default(), ContextLayout::default(), Vec::new());
        (module.memory, module.least_memory_size) = (Some(layout.inline::<Extent>()), 1 << 16);
        module.tables.push(TableInfo { place: layout.inline::<Extent>(), fixed_length: Some(4) });
        module.globals.push(GlobalInfo { ty: Type::I32, mutable: true, place: layout.inline::<u64>(), constant: None });
        let integers = |types: &[ValType]| types.iter().map(|_| Type::I32).collect();
        for payload in Parser::new(0).parse_all(&binary) {
            match payload.unwrap() {
                Payload::TypeSection(types) => {
                    let types = types.into_iter_err_on_gc_types().flatten().zip(0..);
                    module.types.extend(types.map(|(ty, id)| Signature {
                        params: integers(ty.params()),
                        results: integers(ty.results()),
                        id,
                    }))
                }
                Payload::FunctionSection(functions) => {
                    let function = |ty| FunctionInfo { ty, reference: Some(layout.inline::<FuncRef>()) };
                    module.functions.extend(functions.into_iter().flatten().map(function));
                }
                Payload::CodeSectionEntry(body) => code.push(body.as_bytes().to_vec()),
                _ => {}
            }
        }
        Fixture { module, profiles: vec![None; code.len()], code, entry: Entry::Call, disabled: Vec::new() }
    }

    pub fn with_explicit_bounds_checks(mut self) -> Fixture {
        self.module.bounds_checks = BoundsChecks::Explicit;
        self
    }

    fn function(&self) -> u32 {
        self.code.len() as u32 - 1
    }

    /// Adds a profile with these counts for the branches in order: that a `br_if` jumped or an `if` was false, and not.
    pub fn profiled(self, entries: u64, branches: &[[u64; 2]]) -> Fixture {
        let function = self.function();
        self.profiling(function, entries, branches.as_flattened())
    }

    /// Adds a profile for any function, with a count for each edge of each branch or table in order.
    pub fn profiling(mut self, function: u32, entries: u64, counts: &[u64]) -> Fixture {
        let body = bytecode::decode(&self.module, function, &self.code[function as usize], 0, None);
        let mut edges = IdVec::filled(0, body.edges.len());
        let blocks = body.blocks.ids().filter(|&block| body.blocks[block].exit != Exit::Jump);
        for (edge, &count) in blocks.flat_map(|block| body.edges_of(block)).zip(counts) {
            edges[edge] = count;
        }
        let (call_sites, selects) =
            (vec![CallSite::default(); body.call_sites as usize], vec![[0; 2]; body.selects as usize]);
        self.profiles[function as usize] = Some(Profile { entries, edges, call_sites, selects });
        self
    }

    pub fn request(&self) -> Request<'_> {
        let options = Options { disabled: &self.disabled, verify: true, dump: false };
        Request { module: &self.module, program: self, function: self.function(), entry: self.entry, options }
    }

    /// The graph as the builder leaves it.
    pub fn built(&self) -> Simplifier {
        let mut nodes = Simplifier::default();
        build::build(&self.request(), &mut nodes, true).unwrap();
        nodes
    }

    pub fn simplified(&self) -> Simplifier {
        let mut nodes = self.built();
        nodes.run();
        nodes
    }

    pub fn compiled(&self) -> Code {
        Compiler::default().compile(&self.request(), &mut Report::default()).unwrap()
    }

    /// The instructions, without padding.
    pub fn assembly(&self) -> Vec<String> {
        let code = self.compiled();
        let lines = x64::disassemble(&code.bytes[..code.instruction_bytes]).into_iter().map(|(_, line)| line);
        lines.filter(|line| !line.starts_with("nop") && line != "xchg ax, ax").collect()
    }
}

impl Graph {
    /// The nodes whose operator's name starts with `name`.
    pub fn named(&self, name: &str) -> Vec<NodeId> {
        self.ids().filter(|&node| format!("{:?}", self.op(node)).starts_with(name)).collect()
    }

    /// What the function's one return returns, as an expression.
    pub fn result(&self) -> String {
        let [exit] = self.named("Return")[..] else { panic!("the function should have one return") };
        self.expression(self.input(exit, 1))
    }

    fn expression(&self, node: NodeId) -> String {
        let (name, skipped) = match self.op(node) {
            Op::Const(bits) => return self.ty(node).signed(bits).to_string(),
            Op::Projection(index) if self.input(node, 0) == Graph::START => {
                return ["a", "b", "c"][index as usize].into();
            }
            Op::Phi => return "Phi".into(),
            Op::Load(_) => ("Load".into(), 2),
            op => (self.operator_text(node), usize::from(op.is_effect())),
        };
        let inputs: Vec<String> = self.inputs(node)[skipped..].iter().map(|&input| self.expression(input)).collect();
        format!("{name}({})", inputs.join(", "))
    }
}
