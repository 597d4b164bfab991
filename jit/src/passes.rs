//! The pipeline as one table, and the loop that times, prints, checks and skips its rows.

use std::fmt::Write;
use std::time::{Duration, Instant};

use crate::allocate::{self, Allocation, Demands, Webs};
use crate::emit::{self, Code, Finished, Layout};
use crate::flow::{FlowCache, loops, redundancy, selects, thread};
use crate::machine::MachineCode;
use crate::schedule::Schedule;
use crate::simplify::{self, Simplifier, rules};
use crate::tuning::MAX_OPTIMIZED_NODES;
use crate::{CompileError, Options, Request, build, graph, select};

/// What there is of a function after a pass, and so what can be printed and checked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Product {
    Graph,
    Schedule,
    MachineCode,
    Analysis,
    Allocation,
    Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Required,
    Optional,
    /// Optional, and left out of a compile that is [hurried](crate::Options::is_hurried).
    Costly,
}

struct Pass {
    name: &'static str,
    need: Need,
    product: Product,
    run: fn(&mut Compilation<'_>) -> Result<(), CompileError>,
}

/// Declares the table. A row is whether it may be skipped, its name, its product and its body.
macro_rules! passes {
    ($c:ident: $($need:ident $name:literal -> $product:ident $body:block)*) => {
        const PASSES: &[Pass] = &[$(Pass {
            name: $name,
            need: Need::$need,
            product: Product::$product,
            run: |$c| {
                $body;
                Ok(())
            },
        }),*];
    };
}

passes! { c:
    Required "build" -> Graph { build::build(c.request, c.nodes, c.request.options.allows(INLINE, Need::Costly))? }
    Optional "gvn" -> Graph { c.nodes.run_locally() }
    Costly "gvn" -> Graph { c.nodes.run() }
    Costly "redundancy" -> Graph { redundancy::remove_redundancy(c.nodes) }
    Costly "phi-split" -> Graph {
        c.nodes.run_with(rules::phi_splitting);
        thread::thread_jumps(c.nodes, &mut c.flow)?;
    }
    Costly "redundancy" -> Graph { c.remove_redundancy_from_copies() }
    Costly "diamond" -> Graph { c.nodes.run_with(rules::diamonds) }
    Costly "regroup" -> Graph {
        c.nodes.run_with(rules::strength_reduction);
        simplify::regroup_chains(c.nodes);
    }
    Costly "branch" -> Graph {
        c.nodes.run_with(rules::branches);
        selects::branch_on_biased_selects(c.nodes, &mut c.flow)?;
    }
    Costly "hoist" -> Graph { loops::hoist_effects(c.nodes, &mut c.flow) }
    Costly "peel" -> Graph { loops::peel_loops(c.nodes, &mut c.flow)? }
    Costly "redundancy" -> Graph { c.remove_redundancy_from_copies() }
    Costly "unroll" -> Graph { loops::unroll_loops(c.nodes, &mut c.flow)? }
    Costly "redundancy" -> Graph { redundancy::remove_nearby_checks(c.nodes) }
    Required "schedule" -> Schedule {
        let placement = c.flow.take_placement(c.nodes);
        c.schedule = Schedule::with_copies(&mut c.nodes.graph, placement);
    }
    Required "select" -> MachineCode { c.machine = select::select(c.request, &c.nodes.graph, &c.schedule) }
    Required "liveness" -> Analysis {
        c.demands = Demands::new(&c.machine, &c.schedule.cfg)?;
        c.webs = Webs::singletons(&c.machine);
    }
    Optional "coalesce" -> Analysis { c.webs.coalesce(&c.machine, &c.schedule.cfg, &c.demands) }
    Required "allocate" -> Allocation {
        c.allocation = allocate::allocate(&c.machine, &c.schedule.cfg, &c.demands, &c.webs);
        c.layout = Layout::plain(&c.machine, &c.schedule.cfg, &c.allocation);
    }
    Optional "layout" -> Analysis { c.layout.follow_hot_edges(&c.machine, &c.schedule.cfg) }
    Required "emit" -> Bytes { c.code = emit::emit(c.finished()) }
}

/// Inlining is part of building the graph, so it has a name but no row.
const INLINE: &str = "inline";

/// The names of the passes that [`Options::disabled`](crate::Options::disabled) can switch off.
pub fn optional_passes() -> impl Iterator<Item = &'static str> {
    let is_repeat = |row: usize| PASSES[..row].iter().any(|earlier| earlier.name == PASSES[row].name);
    let rows = (0..PASSES.len()).filter(move |&row| PASSES[row].need != Need::Required && !is_repeat(row));
    std::iter::once(INLINE).chain(rows.map(|row| PASSES[row].name))
}

impl Options<'_> {
    fn allows(&self, name: &'static str, need: Need) -> bool {
        !(self.disabled.contains(&name) || (self.is_hurried && need == Need::Costly))
    }
}

/// What happened during one compile, or in total over many.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub pass_times: Vec<(&'static str, Duration)>,
    pub rules_fired: Vec<(&'static str, u64)>,
    /// The function after each pass, if that was asked for.
    pub dump: String,
}

/// Compiles functions one after another, reusing its buffers.
#[derive(Default)]
pub struct Compiler {
    nodes: Simplifier,
}

impl Compiler {
    /// `report` is filled in as far as the compile gets.
    pub fn compile(&mut self, request: &Request<'_>, report: &mut Report) -> Result<Code, CompileError> {
        match self.run_passes(request, report) {
            // It may be only inlining or copying that has made it too large.
            Err(CompileError::TooLarge) if !request.options.is_hurried => self
                .run_passes(&Request { options: Options { is_hurried: true, ..request.options }, ..*request }, report),
            outcome => outcome,
        }
    }

    fn run_passes(&mut self, request: &Request<'_>, report: &mut Report) -> Result<Code, CompileError> {
        self.nodes.fired.clear();
        let mut compilation = Compilation::new(request, &mut self.nodes);
        if request.options.dump
            && let Some(profile) = request.program.source(request.function).and_then(|source| source.profile)
        {
            _ = writeln!(report.dump, "== profile ==\n{profile:?}");
        }
        for pass in PASSES {
            let is_over_budget = compilation.nodes.graph.len() > MAX_OPTIMIZED_NODES;
            // Every pass on the graph leaves value numbering to finish its work.
            let lacks_gvn = pass.product == Product::Graph && request.options.disabled.contains(&"gvn");
            if pass.need != Need::Required
                && (is_over_budget || lacks_gvn || !request.options.allows(pass.name, pass.need))
            {
                continue;
            }
            let (start, changes) = (Instant::now(), compilation.nodes.changes);
            (pass.run)(&mut compilation)?;
            report.pass_times.push((pass.name, start.elapsed()));
            let verdict = if request.options.verify { compilation.verify(pass.product) } else { Ok(()) };
            let is_idle = pass.need != Need::Required && compilation.nodes.changes == changes;
            if request.options.dump && pass.product != Product::Analysis && !is_idle {
                _ = write!(
                    report.dump,
                    "== after {} ==\n{}",
                    pass.name,
                    compilation.describe(pass.product, verdict.is_ok())
                );
            }
            verdict.map_err(|fault| CompileError::FailedCheck { pass: pass.name, fault })?;
        }
        report.rules_fired.extend(compilation.nodes.fired.drain());
        Ok(compilation.code)
    }
}

/// One function on its way through the passes.
struct Compilation<'a> {
    request: &'a Request<'a>,
    nodes: &'a mut Simplifier,
    flow: FlowCache,
    schedule: Schedule,
    machine: MachineCode,
    demands: Demands,
    webs: Webs,
    allocation: Allocation,
    layout: Layout,
    code: Code,
}

impl<'a> Compilation<'a> {
    fn new(request: &'a Request<'a>, nodes: &'a mut Simplifier) -> Self {
        Self {
            request,
            nodes,
            flow: FlowCache::default(),
            schedule: Schedule::default(),
            machine: MachineCode::default(),
            demands: Demands::default(),
            webs: Webs::default(),
            allocation: Allocation::default(),
            layout: Layout::default(),
            code: Code::default(),
        }
    }

    /// A copy of a block has fewer ways in than its original, so more is known there.
    fn remove_redundancy_from_copies(&mut self) {
        if std::mem::take(&mut self.nodes.is_rebuilt) {
            redundancy::remove_redundancy(self.nodes);
        }
    }

    fn finished(&self) -> Finished<'_> {
        let Compilation { request, nodes, schedule, machine, demands, allocation, layout, .. } = self;
        Finished { request, graph: &nodes.graph, cfg: &schedule.cfg, code: machine, demands, allocation, layout }
    }

    fn verify(&self, product: Product) -> Result<(), String> {
        match product {
            Product::Graph => graph::verify(&self.nodes.graph),
            Product::Schedule => {
                graph::verify(&self.nodes.graph).and_then(|()| self.schedule.verify(&self.nodes.graph))
            }
            Product::Allocation => allocate::check(&self.machine, &self.schedule.cfg, &self.demands, &self.allocation),
            Product::MachineCode | Product::Analysis | Product::Bytes => Ok(()),
        }
    }

    fn describe(&self, product: Product, is_sound: bool) -> String {
        let (graph, name) = (&self.nodes.graph, |node| format!("{node:?}"));
        match product {
            // A graph is far easier to read in order, so a copy is scheduled just for that.
            Product::Graph if is_sound => {
                let mut copy = graph.clone();
                Schedule::new(&mut copy).describe(&copy, name)
            }
            Product::Graph => graph.ids().map(|node| graph.describe(node, name) + "\n").collect(),
            Product::Schedule => self.schedule.describe(graph, name),
            Product::MachineCode | Product::Analysis => {
                self.machine.describe(&self.schedule.cfg, |_| String::new(), |_| String::new())
            }
            Product::Allocation => self.allocation.describe(&self.machine, &self.schedule.cfg),
            Product::Bytes => self.code.describe(),
        }
    }
}
