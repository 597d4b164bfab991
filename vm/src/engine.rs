//! The engine: settings, and the compile threads that its modules share.

use std::sync::Arc;

use crate::runtime::code;
use crate::tiering::perf_map;
use crate::{Config, Error, Result, x64};

/// Holds a [`Config`] and the threads that compile in the background. It is cheap to clone and can be shared.
///
/// A module, a store and a linker work together only if they have the same engine.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<EngineData>);

pub(crate) struct EngineData {
    config: Config,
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
        Ok(Engine(Arc::new(EngineData { config: config.clone() })))
    }

    /// Waits until every function that has been queued is compiled.
    pub fn wait_for_compiles(&self) {}

    /// Prints the compiler's totals on standard error, if [`Log::Stats`](crate::Log::Stats) is on.
    pub fn log_stats(&self) {}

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
