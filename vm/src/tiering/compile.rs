//! One compile, from the snapshot of the profile to installed code.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use skerry_jit::{Code, CompileError, Compiler, Entry, Options, Program, Report, Request, Source};

use super::{log, perf_map, stats};
use crate::module::{Function, ModuleData};
use crate::{Feature, Log, Tier};

thread_local! {
    static COMPILER: RefCell<Compiler> = RefCell::default();
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Thorough,
    /// Without the costly passes.
    Hurried,
}

impl Program for ModuleData {
    fn size(&self, function: u32) -> usize {
        self.functions.size(function)
    }

    /// Where there are profiles, a function that has none has never run, and is not worth inlining.
    fn source(&self, index: u32) -> Option<Source<'_>> {
        let config = self.engine.config();
        let function = match config.tier {
            Tier::Jit => self.function(index).ok()?,
            _ => self.functions.if_called(index).filter(|function| function.translation.get().is_some())?,
        };
        let profile = function.translation.get().map(|translation| translation.counters.snapshot(&self.functions));
        Some(Source {
            code: &function.code,
            offset: function.offset,
            profile,
            pruning: function.tier.lock().pruning(config),
        })
    }
}

/// Returns whether it worked. If not, the function stays in the interpreter, and the program goes on.
pub fn compile(module: &ModuleData, function: &Function, entry: Entry, pace: Pace) -> bool {
    let mut report = Report::default();
    let installed = run_compiler(module, function, entry, pace, &mut report)
        .and_then(|code| module.code.install(module, function.index, entry, code).map_err(|error| error.to_string()));
    let replaces = function.tier.lock().finish(entry, installed.as_ref().ok().cloned());
    let version = match entry {
        Entry::Call => String::new(),
        Entry::Loop(header) => format!(" for OSR at {header:?}"),
    };
    let code = match installed {
        Ok(code) => code,
        Err(cause) => {
            module.code.count(|stats| &stats.failed);
            log(module, function.index, || format!("failed to compile{version}: {cause}"));
            return false;
        }
    };
    module.code.count(|stats| match entry {
        _ if replaces => &stats.recompiled,
        Entry::Call => &stats.compiled,
        Entry::Loop(_) => &stats.osr_compiled,
    });
    module.code.count_many(code.inlined_calls(), |stats| &stats.inlined);
    perf_map::record(code.address, code.size, || module.function_label(function.index) + &version);
    log(module, function.index, || {
        let time: Duration = report.pass_times.iter().map(|&(_, time)| time).sum();
        let verb = if replaces { "recompiled" } else { "compiled" };
        let inlined = match code.inlined_calls() {
            0 => String::new(),
            calls => format!(", {calls} inlined"),
        };
        let haste = if pace == Pace::Hurried { " in a hurry" } else { "" };
        format!("{verb}{version}{haste}, {} bytes to {} in {time:.1?}{inlined}", function.code.len(), code.size)
    });
    if module.engine.config().logs(Log::Stats) {
        module.engine.totals().lock().add(function.code.len(), code.size, &report);
    }
    true
}

fn run_compiler(
    module: &ModuleData,
    function: &Function,
    entry: Entry,
    pace: Pace,
    report: &mut Report,
) -> Result<Code, String> {
    let config = module.engine.config();
    let disabled: Vec<&str> = config
        .disabled
        .iter()
        .filter_map(|feature| if let Feature::Pass(pass) = feature { Some(pass.0) } else { None })
        .collect();
    let is_dumped = |wanted: &String| {
        wanted.parse() == Ok(function.index)
            || module.function_name(function.index) == Some(wanted)
            || module.function_label(function.index) == *wanted
    };
    let request = Request {
        module: &module.info,
        program: module,
        function: function.index,
        entry,
        options: Options {
            disabled: &disabled,
            is_hurried: pace == Pace::Hurried,
            verify: config.verify,
            dump: config.dump.as_ref().is_some_and(is_dumped),
        },
    };
    // The compiler changes nothing but its own buffers, and clears those at the start of each function.
    let outcome =
        catch_unwind(AssertUnwindSafe(|| COMPILER.with_borrow_mut(|compiler| compiler.compile(&request, report))));
    if request.options.dump {
        stats::print(&format!("==== {} from {entry:?} ====\n{}", module.function_label(function.index), report.dump));
    }
    let bug = match outcome {
        Ok(Ok(code)) => return Ok(code),
        Ok(Err(limit @ CompileError::TooLarge)) => return Err(limit.to_string()),
        Ok(Err(fault)) => fault.to_string(),
        Err(_) => "the compiler panicked".to_owned(),
    };
    if config.verify {
        stats::print(&format!("fatal: compiling {} from {entry:?}: {bug}\n", module.function_label(function.index)));
        std::process::abort();
    }
    Err(bug)
}
