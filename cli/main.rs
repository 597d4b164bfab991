//! The `skerry` command: reads the command line, runs a subcommand and exits with its status.

mod invoke;
mod module_file;
mod options;
mod report;
mod run;
mod wast;

use std::mem::ManuallyDrop;

use skerry::{Config, Engine};

use crate::options::{Command, Profiler};
use crate::report::UsageError;

fn main() {
    let status = execute(&Command::from_args()).unwrap_or_else(|error| report::failure(&error));
    std::process::exit(status.into())
}

fn execute(command: &Command) -> anyhow::Result<u8> {
    let mut config = Config::from_env().map_err(|error| UsageError(error.to_string()))?;
    if let Command::Run(options) = command
        && options.profile == Some(Profiler::Perfmap)
    {
        config.perf_map(true);
    }
    // Nothing is torn down: the kernel frees it faster at exit, and without waiting for a compile to finish.
    let engine = ManuallyDrop::new(Engine::new(&config)?);
    let outcome = match command {
        Command::Run(options) => run::run(&engine, options).map(|()| report::SUCCESS),
        Command::Wast(options) => wast::run_scripts(&engine, &options.files),
    };
    engine.log_stats();
    outcome
}
