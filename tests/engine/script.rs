//! The usual form of a test: a module, and a list of calls with their outcomes.

use skerry::{Engine, Linker, Module, Store, TierStats};

use crate::support::guest::{Guest, Step};
use crate::support::mode::{Mode, in_every_mode};
use crate::support::oracle;

/// A script is run on this many instances of one module. They share its profile and code, so the first meets the
/// interpreter and the last meets compiled code.
const INSTANCES: usize = 4;

/// Lists calls and their results or trap:
///
/// ```text
/// steps! {
///     100 times divide(6, 3) => [2];
///     divide(6, 0) => IntegerDivideByZero;
/// }
/// ```
macro_rules! steps {
    ($($($count:literal times)? $export:ident($($argument:expr),*) => $outcome:tt;)*) => {
        [$(vec![
            $crate::support::guest::Step {
                call: $crate::support::value::Call::new(stringify!($export), [$($argument.into()),*]),
                outcome: steps!(@outcome $outcome),
                state: None,
            };
            1 $(* $count)?
        ]),*].concat()
    };
    (@outcome [$($result:expr),*]) => { Ok(vec![$($result.into()),*]) };
    (@outcome $trap:ident) => { Err(skerry::Trap::$trap) };
}

pub type Runs = [(Mode, TierStats); 5];

/// Checks the outcomes in every mode, and that each step leaves the memory and globals as it does in Wasmi.
pub fn check(text: &str, mut steps: Vec<Step>) -> Runs {
    let calls = steps.iter().map(|step| step.call.clone());
    let recorded = oracle::record(&wat::parse_str(text).unwrap(), calls).unwrap();
    assert_eq!(recorded.len(), steps.len(), "Wasmi ran out of stack");
    for (step, recorded) in steps.iter_mut().zip(recorded) {
        assert_eq!(recorded.outcome, step.outcome, "Wasmi (left) disagrees with the test on {:?}", step.call);
        *step = recorded;
    }
    check_alone(text, steps)
}

/// Checks the outcomes in every mode, for a module that Wasmi cannot run.
pub fn check_alone(text: &str, steps: Vec<Step>) -> Runs {
    check_linked(text, steps, |_, _| {})
}

/// Checks the outcomes in every mode, for a module with imports, which `link` defines anew for each instance.
pub fn check_linked(text: &str, steps: Vec<Step>, link: impl Fn(&mut Linker<()>, &mut Store<()>)) -> Runs {
    with_module(text, |engine, module| {
        for _ in 0..INSTANCES {
            instantiate(engine, module, &link).follow(&steps);
        }
    })
}

/// Runs `test` in every mode, then checks that the modes which promise to compile did.
pub fn with_module(text: &str, test: impl Fn(&Engine, &Module)) -> Runs {
    let wasm = wat::parse_str(text).unwrap();
    let runs = in_every_mode(|engine| {
        let module = Module::new(engine, &wasm).unwrap();
        test(engine, &module);
        engine.wait_for_compiles();
        module.tier_stats()
    });
    runs.iter().for_each(|(mode, stats)| mode.assert_compiled_as_promised(stats));
    runs
}

pub fn instantiate(engine: &Engine, module: &Module, link: impl Fn(&mut Linker<()>, &mut Store<()>)) -> Guest {
    let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, ()));
    link(&mut linker, &mut store);
    let instance = linker.instantiate(&mut store, module).unwrap();
    Guest::of(store, instance)
}

pub fn instantiate_alone(engine: &Engine, module: &Module) -> Guest {
    instantiate(engine, module, |_, _| {})
}

/// Checks a counter in the two modes that force OSR and side exits.
pub fn assert_when_eager(runs: &Runs, holds: impl Fn(&TierStats) -> bool) {
    for (mode, stats) in runs.iter().filter(|(mode, _)| mode.is_eager()) {
        assert!(holds(stats), "in {mode:?} mode: {stats:?}");
    }
}

/// The concatenation of a piece of text for each index.
pub fn each(indices: impl IntoIterator<Item = usize>, piece: impl Fn(usize) -> String) -> String {
    indices.into_iter().map(|index| piece(index) + "\n").collect()
}
