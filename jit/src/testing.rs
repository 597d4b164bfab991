//! Takes a function written as text through the passes, for the tests of each.

use wasmparser::{Parser, Payload, ValType, Validator};

use crate::abi::context::{ContextLayout, Extent};
use crate::bytecode::{self, Body, Exit, FunctionInfo, GlobalInfo, ModuleInfo, Profile, Signature};
use crate::graph::{Graph, NodeId, Op};
use crate::ids::IdVec;
use crate::operator::Type;
use crate::simplify::Simplifier;
use crate::{Code, Compiler, Entry, Options, Pruning, Report, Request, build, x64};

/// The function under test is function 1 of a module that also has these.
const SURROUNDINGS: &str =
    "(memory 1) (global $g (mut i32) (i32.const 0)) (func $callee (param i32) (result i32) unreachable)";

pub struct Fixture {
    module: ModuleInfo,
    code: Vec<u8>,
    pub profile: Option<Profile>,
    pub entry: Entry,
    pub disabled: Vec<&'static str>,
}

impl Fixture {
    /// A function that takes `$a`, `$b` and `$c`, returns an `i32`, and has locals `$x` and `$y`.
    pub fn new(body: &str) -> Fixture {
        let header = "(param $a i32) (param $b i32) (param $c i32) (result i32) (local $x i32) (local $y i32)";
        let binary = wat::parse_str(format!("(module {SURROUNDINGS} (func {header} {body}))")).unwrap();
        Validator::new().validate_all(&binary).unwrap();
        let (mut module, mut layout, mut code) = (ModuleInfo::default(), ContextLayout::default(), Vec::new());
        module.memory = Some(layout.inline::<Extent>());
        module.globals.push(GlobalInfo { ty: Type::I32, mutable: true, place: layout.inline::<u64>(), constant: None });
        let integers = |types: &[ValType]| types.iter().map(|_| Type::I32).collect();
        for payload in Parser::new(0).parse_all(&binary) {
            match payload.unwrap() {
                Payload::TypeSection(types) => {
                    module.types.extend(types.into_iter_err_on_gc_types().flatten().map(|ty| Signature {
                        params: integers(ty.params()),
                        results: integers(ty.results()),
                        id: 0,
                    }))
                }
                Payload::FunctionSection(functions) => {
                    module
                        .functions
                        .extend(functions.into_iter().flatten().map(|ty| FunctionInfo { ty, reference: None }));
                }
                Payload::CodeSectionEntry(body) => code = body.as_bytes().to_vec(),
                _ => {}
            }
        }
        Fixture { module, code, profile: None, entry: Entry::Call, disabled: Vec::new() }
    }

    pub fn body(&self) -> Body {
        bytecode::decode(&self.module, 1, &self.code, 0, None)
    }

    /// Adds a profile with these counts for the branches in order: that a `br_if` jumped or an `if` was false, and not.
    pub fn profiled(mut self, entries: u64, branches: &[[u64; 2]]) -> Fixture {
        let body = self.body();
        let mut edges = IdVec::filled(0, body.edges.len());
        let blocks = body.blocks.ids().filter(|&block| body.blocks[block].exit == Exit::Branch);
        for (edge, &count) in blocks.flat_map(|block| body.edges_of(block)).zip(branches.as_flattened()) {
            edges[edge] = count;
        }
        self.profile = Some(Profile { entries, edges, call_sites: Vec::new() });
        self
    }

    pub fn request(&self) -> Request<'_> {
        Request {
            module: &self.module,
            function: 1,
            code: &self.code,
            offset: 0,
            entry: self.entry,
            profile: self.profile.as_ref(),
            pruning: Some(Pruning::default()),
            options: Options { disabled: &self.disabled, verify: true, dump: false },
        }
    }

    /// The graph as the builder leaves it.
    pub fn built(&self) -> Simplifier {
        let mut nodes = Simplifier::default();
        build::build(&self.request(), &mut nodes).unwrap();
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
