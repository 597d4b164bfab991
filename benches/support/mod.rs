//! A sample's export, ready to be called and timed.

use std::hint::black_box;
use std::time::{Duration, Instant};

use skerry::{Engine, Linker, Module, Store, TypedFunc};

/// Far more calls than any workload needs to be compiled.
pub const CALLS_TO_SETTLE: usize = 2000;

/// An export of one of the samples, with an argument that makes a call take some tens of microseconds.
pub struct Workload {
    pub name: &'static str,
    pub text: &'static str,
    pub export: &'static str,
    pub argument: i32,
}

/// One workload, loaded and instantiated.
pub struct Program {
    store: Store<()>,
    function: TypedFunc<i32, i32>,
    argument: i32,
}

impl Program {
    pub fn new(engine: &Engine, workload: &Workload) -> Program {
        // A compile left over from the last program would hold up this one's.
        engine.wait_for_compiles();
        let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, ()));
        // The samples import this, but the functions measured here never print.
        linker.func_wrap("wasi_snapshot_preview1", "fd_write", |_: i32, _: i32, _: i32, _: i32| 0).unwrap();
        let instance = linker.instantiate(&mut store, &Module::new(engine, workload.text).unwrap()).unwrap();
        let function = instance.get_typed_func(&mut store, workload.export).unwrap();
        Program { store, function, argument: workload.argument }
    }

    /// One that has been called until all its code is compiled.
    pub fn settled(engine: &Engine, workload: &Workload) -> Program {
        let mut program = Program::new(engine, workload);
        program.calls().take(CALLS_TO_SETTLE).for_each(drop);
        engine.wait_for_compiles();
        program
    }

    /// The time of each call from now on.
    pub fn calls(&mut self) -> impl Iterator<Item = Duration> {
        std::iter::repeat_with(|| {
            let start = Instant::now();
            black_box(self.function.call(&mut self.store, self.argument).unwrap());
            start.elapsed()
        })
    }
}
