//! Runs a generator's cases, seed after seed, and reports the first on which Skerry and an oracle differ.
//!
//! Wrong machine code is as likely to crash or spin as to give a wrong answer. So the cases run in a child process
//! that announces each seed and mode before it starts on them, and the parent reports the last one that it heard.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use skerry::{Engine, Module, Store, TierStats};

use crate::interpreter::Interpreter;
use crate::proposals;
use crate::support::guest::Guest;
use crate::support::mode::{Mode, compiles};
use crate::support::recording::Oracle;
use crate::support::rerun;
use crate::support::value::Call;

pub struct Case {
    /// A module in the text format.
    pub text: String,
    /// The same program without legacy exceptions, if it has them, since no other engine here runs those.
    pub standard_text: Option<String>,
    /// The calls to make on one instance of it.
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy)]
pub struct Generator {
    pub generate: fn(seed: u64) -> Case,
    /// How many cases to run, unless `SKERRY_FUZZ_SECONDS` asks for a length of time instead.
    pub usual_cases: u64,
    /// What it must use in those, beyond `proposals::GENERATED`.
    pub own_proposals: &'static [&'static str],
}

const ANNOUNCEMENT: &str = "starting seed ";
const ALL_AGREE: &str = "all agree";

/// A case takes a fraction of a second, so a child that is silent for this long is in an endless loop.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

pub fn run<O: Oracle>(generator: Generator) {
    if rerun::is_child() { run_cases::<O>(generator) } else { supervise(generator) }
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn run_cases<O: Oracle>(Generator { generate, usual_cases, own_proposals }: Generator) {
    let first_seed = setting("SKERRY_FUZZ_SEED").unwrap_or(0);
    let deadline = setting("SKERRY_FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let mut runners = Mode::ALL.map(Runner::new);
    let mut unused: BTreeSet<&str> = proposals::GENERATED.iter().chain(own_proposals).copied().collect();
    let mut cases = 0;
    while cases == 0 || deadline.map_or(cases < usual_cases, |deadline| Instant::now() < deadline) {
        let seed = first_seed + cases;
        println!("{ANNOUNCEMENT}{seed} in the generator or the oracle");
        unused = &unused - &run_case::<O>(generate(seed), seed, &mut runners);
        cases += 1;
    }

    println!("{cases} cases from seed {first_seed}: {ALL_AGREE}");
    for Runner { mode, totals, .. } in &runners {
        println!("{mode:?}: {totals:?}");
    }
    // A handful of cases, as when one failure is replayed, need not reach every part of the engine.
    if cases >= usual_cases {
        runners.iter().for_each(Runner::assert_tiers_were_exercised);
        assert!(unused.is_empty(), "no module used {unused:?}");
    }
}

/// Returns the proposals that the case used.
fn run_case<O: Oracle>(case: Case, seed: u64, runners: &mut [Runner]) -> BTreeSet<&'static str> {
    let wasm = wat::parse_str(&case.text).unwrap();
    let standard = case.standard_text.map_or(wasm.clone(), |text| wat::parse_str(text).unwrap());
    let record = if proposals::is_valid_without(O::LACKS, &standard) { O::record } else { Interpreter::record };
    let expected = record(&standard, case.calls);
    let check = |engine: &Engine, place: String| {
        println!("{ANNOUNCEMENT}{seed} in {place}");
        let module = Module::new(engine, &wasm).unwrap();
        match (Guest::new(Store::new(engine, ()), &module), &expected) {
            (Ok(mut guest), Ok(steps)) => guest.follow(steps),
            (guest, _) => assert_eq!(guest.err().as_ref(), expected.as_ref().err(), "instantiation ends differently"),
        }
        module.tier_stats()
    };
    for runner in runners {
        runner.count(&check(&runner.engine, format!("{:?} mode", runner.mode)));
    }
    // The optional passes take turns at being left out.
    let passes: Vec<&str> = skerry_jit::optional_passes().collect();
    let pass = passes[seed as usize % passes.len()];
    let engine = Engine::new(Mode::Eager.config().disable(pass.parse().unwrap())).unwrap();
    assert_eq!(check(&engine, format!("Eager mode without {pass}")).failed, 0);
    proposals::used_by(&wasm)
}

/// One mode's engine, and what its tiers have done over the run.
struct Runner {
    mode: Mode,
    engine: Engine,
    totals: Totals,
}

#[derive(Debug, Default)]
struct Totals {
    compiles: u64,
    inlined: u64,
    osr_entries: u64,
    side_exits: u64,
}

impl Runner {
    fn new(mode: Mode) -> Runner {
        Runner { mode, engine: mode.engine(), totals: Totals::default() }
    }

    fn count(&mut self, stats: &TierStats) {
        assert_eq!(stats.failed, 0, "a function failed to compile");
        self.totals.compiles += compiles(stats);
        self.totals.inlined += stats.inlined;
        self.totals.osr_entries += stats.osr_entries;
        self.totals.side_exits += stats.side_exits;
    }

    /// Agreement means little if the code never left the interpreter.
    fn assert_tiers_were_exercised(&self) {
        let Runner { mode, totals, .. } = self;
        assert_eq!(totals.compiles > 0, *mode != Mode::Interp, "{mode:?}: {totals:?}");
        if mode.is_eager() {
            assert!(totals.inlined > 0 && totals.osr_entries > 0 && totals.side_exits > 0, "{mode:?}: {totals:?}");
        }
    }
}

fn supervise(Generator { generate, .. }: Generator) {
    let mut child = rerun::command().stdout(Stdio::piped()).spawn().unwrap();
    let unfinished = listen(&mut child);
    let status = child.wait().unwrap();
    if let Some((seed, place)) = unfinished {
        let test = rerun::test_name();
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}-{seed}.wat"));
        println!("seed {seed} failed {place} ({status})");
        let replay = format!("SKERRY_FUZZ_SEED={seed} SKERRY_FUZZ_SECONDS=0 cargo test --test differential {test}");
        println!("replay in {}: {replay}", env!("CARGO_MANIFEST_DIR"));
        let case = generate(seed);
        let calls: String =
            case.calls.iter().enumerate().map(|(step, call)| format!(";; {step}: {call:?}\n")).collect();
        fs::write(&path, format!("{}\n{calls}", case.text)).unwrap();
        panic!("the module and its calls are in {}", path.display());
    }
    assert!(status.success(), "every case agreed, but the run failed afterwards ({status})");
}

/// Follows the child's output until it ends or hangs, and returns the seed and mode that it left unfinished.
fn listen(child: &mut Child) -> Option<(u64, String)> {
    let output = BufReader::new(child.stdout.take().unwrap());
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let mut unfinished = None;
    loop {
        match lines.recv_timeout(SILENCE_LIMIT) {
            Ok(line) => match line.strip_prefix(ANNOUNCEMENT).and_then(|rest| rest.split_once(' ')) {
                Some((seed, place)) => unfinished = Some((seed.parse().unwrap(), place.to_owned())),
                None => {
                    println!("{line}");
                    unfinished.take_if(|_| line.ends_with(ALL_AGREE));
                }
            },
            Err(RecvTimeoutError::Timeout) => {
                println!("no progress for {SILENCE_LIMIT:?}");
                child.kill().unwrap();
            }
            Err(RecvTimeoutError::Disconnected) => return unfinished,
        }
    }
}
