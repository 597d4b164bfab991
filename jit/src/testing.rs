//! Takes a function written as text through the passes, for the tests of each.
//!
//! A body is plain WebAssembly text, or for [`Fixture::short`] its stack form with these abbreviations:
//!
//! | Word | Stands for |
//! |---|---|
//! | `a` `b` `c`, `m` `n`, `p` `q` `r`, `u` `v` | `local.get` of an `i32`, `i64`, `f32` or `f64` parameter |
//! | `x` `y` `z` | `local.get` of an `i32` local |
//! | `=x` | `local.set $x` |
//! | `#5` `#5L` `#5F` `#5D` | a constant `i32`, `i64`, `f32` or `f64` |
//! | `add` | `i32.add`, and so for every operator without a type |

use wasmparser::{Parser, Payload, ValType, Validator};

use crate::abi::context::{ContextLayout, Extent, FuncRef};
use crate::bytecode::{
    self, BoundsChecks, CallSite, Exit, FunctionInfo, GlobalInfo, MemoryInfo, ModuleInfo, Profile, Signature,
    TableInfo, TagInfo,
};
use crate::graph::{Graph, NodeId, Op, Slice};
use crate::ids::IdVec;
use crate::operator::Type;
use crate::schedule::Cfg;
use crate::simplify::Simplifier;
use crate::{Code, Compiler, Entry, Options, Program, Pruning, Report, Request, Source, build, x64};

/// What a test module has besides its functions.
const SURROUNDINGS: &str = "(memory 1) (memory $wide i64 1) (memory $other 1) (tag $tag (param i32)) (table 4 4 funcref) (global $g (mut i32) (i32.const 0))";
/// Function 0, which is never inlined.
const OPAQUE_CALLEE: &str = "(func $callee (param i32) (result i32) unreachable)";

/// The variables of a short body, in the order of their numbers.
pub const PARAMETERS: [(&str, &str); 10] = [
    ("a", "i32"),
    ("b", "i32"),
    ("c", "i32"),
    ("m", "i64"),
    ("n", "i64"),
    ("p", "f32"),
    ("q", "f32"),
    ("r", "f32"),
    ("u", "f64"),
    ("v", "f64"),
];
const LOCALS: [&str; 3] = ["x", "y", "z"];
const KEYWORDS: &str = "block loop if else end br br_if br_table return unreachable call call_indirect select drop func i32 try_table throw return_call";

/// The type and the digits of a word such as `#5L`.
pub fn short_constant(word: &str) -> Option<(&'static str, &str)> {
    let number = word.strip_prefix('#')?;
    let suffixed = [("i64", 'L'), ("f32", 'F'), ("f64", 'D')].into_iter();
    suffixed.filter_map(|(ty, suffix)| Some((ty, number.strip_suffix(suffix)?))).chain([("i32", number)]).next()
}

fn expand(text: &str) -> String {
    let expand_word = |word: &str| {
        let is_bare = word.starts_with(char::is_alphabetic) && !word.contains(['.', '=', ')']);
        match (short_constant(word), word.strip_prefix('=')) {
            (Some((ty, number)), _) => format!("{ty}.const {number}"),
            (_, Some(local)) => format!("local.set ${local}"),
            _ if is_bare && word.len() == 1 => format!("local.get ${word}"),
            _ if is_bare && !KEYWORDS.split(' ').any(|keyword| keyword == word) => format!("i32.{word}"),
            _ => word.to_owned(),
        }
    };
    text.split_whitespace().map(expand_word).collect::<Vec<_>>().join(" ")
}

/// A module whose last function is under test.
pub struct Fixture {
    module: ModuleInfo,
    pub code: Vec<Vec<u8>>,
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
        let header = "(param $a i32) (param $b i32) (param $c i32) (result i32) (local $x i32) (local $y i32)";
        Fixture::parse(&format!("(func {header} {body})")).unwrap()
    }

    /// A function in the short form. It returns whichever type its body leaves.
    pub fn short(body: &str) -> Fixture {
        Fixture::with_functions("", body)
    }

    /// The same, after these other functions, which are numbered from 1.
    pub fn with_functions(others: &str, body: &str) -> Fixture {
        let params = PARAMETERS.map(|(name, ty)| format!("(param ${name} {ty})")).concat();
        let locals = LOCALS.map(|name| format!("(local ${name} i32)")).concat();
        let (others, text) = (expand(others), expand(body));
        let returning = |ty| Fixture::parse(&format!("{others} (func {params} (result {ty}) {locals} {text})"));
        let parsed = ["i64", "f32", "f64"]
            .into_iter()
            .fold(returning("i32"), |parsed, ty| parsed.or_else(|error| returning(ty).or(Err(error))));
        parsed.unwrap_or_else(|error| panic!("{body}: {error}"))
    }

    fn parse(functions: &str) -> Result<Fixture, Box<dyn std::error::Error>> {
        let binary = wat::parse_str(format!("(module {SURROUNDINGS} {OPAQUE_CALLEE} {functions})"))?;
        Validator::new().validate_all(&binary)?;
        let (mut module, mut layout, mut code) = (ModuleInfo::default(), ContextLayout::default(), Vec::new());
        for index in [Type::I32, Type::I64, Type::I32] {
            module.memories.push(MemoryInfo { place: layout.inline::<Extent>(), index, least_size: 1 << 16 });
        }
        module.tags.push(TagInfo { ty: 0, place: layout.inline::<usize>() });
        module.tables.push(TableInfo { place: layout.inline::<Extent>(), fixed_length: Some(4), index: Type::I32 });
        module.globals.push(GlobalInfo { ty: Type::I32, mutable: true, place: layout.inline::<u64>(), constant: None });
        let convert = |ty: &ValType| match ty {
            ValType::I32 => Type::I32,
            ValType::I64 => Type::I64,
            ValType::F32 => Type::F32,
            ValType::F64 => Type::F64,
            ValType::V128 => Type::V128,
            _ => Type::Ref,
        };
        for payload in Parser::new(0).parse_all(&binary) {
            match payload.unwrap() {
                Payload::TypeSection(types) => {
                    let types = types.into_iter_err_on_gc_types().flatten().zip(0..);
                    module.types.extend(types.map(|(ty, id)| Signature {
                        params: ty.params().iter().map(convert).collect(),
                        results: ty.results().iter().map(convert).collect(),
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
        Ok(Fixture { module, profiles: vec![None; code.len()], code, entry: Entry::Call, disabled: Vec::new() })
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

    /// Sets how often the condition of the first `select` was false, and true. There must be a profile.
    pub fn selecting(mut self, counts: [u64; 2]) -> Fixture {
        self.profile().selects[0] = counts;
        self
    }

    /// Sets what the first indirect call reached. There must be a profile.
    pub fn calling(mut self, callees: &[(u32, u64)], others: u64) -> Fixture {
        self.profile().call_sites[0] = CallSite { callees: callees.into(), others };
        self
    }

    fn profile(&mut self) -> &mut Profile {
        self.profiles.last_mut().and_then(Option::as_mut).expect("the function has a profile")
    }

    pub fn request(&self) -> Request<'_> {
        let options = Options { disabled: &self.disabled, verify: true, ..Options::default() };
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

    /// How often those control nodes run, in all, for each time that the function does.
    pub fn runs(&self, name: &str) -> f32 {
        let mut block_of = IdVec::filled(None, self.len());
        let cfg = Cfg::new(self, &mut block_of);
        self.named(name).into_iter().map(|node| cfg.frequency(block_of[node].unwrap())).sum()
    }

    /// The branches, merges, phis and effects, such as `If, Region, State, 2 Store`. A `State` is a phi of states.
    pub fn census(&self) -> String {
        let phis = self.named("Phi");
        let states = phis.iter().filter(|&&phi| self.value_type(phi).is_none()).count();
        let count = |name| match name {
            "Phi" => phis.len() - states,
            "State" => states,
            _ => self.named(name).len(),
        };
        let names = "If Switch Region Loop Phi State Load Store Call Check Divide Truncate".split(' ');
        let entries = names.filter_map(|name| match count(name) {
            0 => None,
            1 => Some(name.to_owned()),
            count => Some(format!("{count} {name}")),
        });
        entries.collect::<Vec<_>>().join(", ")
    }

    /// What the function returns, as an expression for each of its returns.
    pub fn result(&self) -> String {
        self.sorted_expressions(self.named("Return").into_iter().map(|exit| self.input(exit, 1))).join(" or ")
    }

    fn sorted_expressions(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<String> {
        let mut expressions: Vec<String> = nodes.map(|node| self.expression(node)).collect();
        expressions.sort();
        expressions
    }

    /// A loop's phi is just `Phi`. The inputs of any other are sorted, since the order of a region's edges is free.
    fn expression(&self, node: NodeId) -> String {
        let (inputs, ty) = (self.inputs(node), self.ty(node));
        match self.op(node) {
            Op::Const(bits) if ty.is_float() => format!("{:?}", ty.float_value(bits)),
            Op::Const(bits) => ty.signed(bits).to_string(),
            Op::Projection(index) if inputs[0] == Graph::START => PARAMETERS[index as usize].0.into(),
            Op::Projection(_) => "Call".into(),
            Op::Phi if self.is_loop_phi(node) => "Phi".into(),
            Op::Phi => format!("Phi({})", self.sorted_expressions(inputs[1..].iter().copied()).join(", ")),
            Op::Load(field) if matches!(field.slice, Slice::Globals(_)) => "g".into(),
            Op::Load(field) if field.offset == 0 => format!("Load({})", self.expression(inputs[2])),
            Op::Load(field) => format!("Load({}+{})", self.expression(inputs[2]), field.offset),
            op => {
                let name = self.operator_text(node).replace("(Signed)", "S").replace("(Unsigned)", "U");
                let operands = inputs[usize::from(op.is_effect())..].iter().map(|&input| self.expression(input));
                format!("{name}({})", operands.collect::<Vec<_>>().join(", "))
            }
        }
    }
}
