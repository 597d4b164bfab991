//! Starts the `skerry` binary, in any of the five modes in which every behaviour is tested.

use std::process::Command;

#[path = "../support/mode_flags.rs"]
mod mode_flags;

pub use mode_flags::MODES;

/// The command with no environment but the mode's, so that the developer's own flags cannot change a test.
pub fn skerry(mode: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skerry"));
    command.env_clear().env("SKERRY_VERIFY", "1").envs(mode.iter().copied());
    command
}
