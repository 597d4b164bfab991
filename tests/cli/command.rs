//! Starts the `skerry` binary, in any of the five modes in which every behaviour is tested.

use std::process::Command;

/// The environment flags of each mode, besides `SKERRY_VERIFY`.
pub const MODES: [&[(&str, &str)]; 5] = [
    &[],
    &[("SKERRY_TIER", "interp")],
    &[("SKERRY_TIER", "jit")],
    &[("SKERRY_THRESHOLD", "2"), ("SKERRY_COMPILE_THREADS", "0")],
    &[
        ("SKERRY_THRESHOLD", "2"),
        ("SKERRY_COMPILE_THREADS", "0"),
        ("SKERRY_CPU", "avx2"),
        ("SKERRY_DISABLE", "guard-pages"),
    ],
];

/// The command with no environment but the mode's, so that the developer's own flags cannot change a test.
pub fn skerry(mode: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skerry"));
    command.env_clear().env("SKERRY_VERIFY", "1").envs(mode.iter().copied());
    command
}
