//! The engine: settings, and the compile threads that its modules share.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::code;
use crate::tiering::{CompileQueue, CompilerTotals, perf_map};
use crate::{Config, Error, Log, Result, x64};

/// Holds a [`Config`] and the threads that compile in the background. It is cheap to clone and can be shared.
///
/// A module, a store and a linker work together only if they have the same engine.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<EngineData>);

pub(crate) struct EngineData {
    config: Config,
    queue: CompileQueue,
    totals: Mutex<CompilerTotals>,
}

impl Engine {
    /// Fails if this machine cannot run generated code.
    pub fn new(config: &Config) -> Result<Engine> {
        x64::check_support()?;
        code::initialize().map_err(|error| Error::msg(format!("cannot map memory for generated code: {error}")))?;
        if config.perf_map {
            perf_map::enable().map_err(|error| Error::msg(format!("cannot write the map for perf: {error}")))?;
        }
        x64::initialize_stubs().map_err(Error::new)?;
        let queue = CompileQueue::new(config.compile_threads);
        Ok(Engine(Arc::new(EngineData { config: config.clone(), queue, totals: Mutex::default() })))
    }

    /// Waits until every function that has been queued is compiled.
    pub fn wait_for_compiles(&self) {
        self.0.queue.wait_until_idle();
    }

    /// Prints the compiler's totals on standard error, if [`Log::Stats`] is on.
    pub fn log_stats(&self) {
        if self.config().logs(Log::Stats) {
            self.0.totals.lock().print();
        }
    }

    pub(crate) fn queue(&self) -> &CompileQueue {
        &self.0.queue
    }

    pub(crate) fn totals(&self) -> &Mutex<CompilerTotals> {
        &self.0.totals
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }
}

impl Default for Engine {
    /// # Panics
    /// If [`Engine::new`] would fail.
    fn default() -> Self {
        Engine::new(&Config::default()).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl PartialEq for Engine {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Engine").field(self.config()).finish()
    }
}
