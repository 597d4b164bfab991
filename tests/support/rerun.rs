//! Runs the current test again in a child process, for work that may take its process down.

use std::process::Command;
use std::{env, thread};

const MARKER: &str = "SKERRY_TEST_IS_CHILD";

pub fn is_child() -> bool {
    env::var_os(MARKER).is_some()
}

/// The harness names each test's thread after the test.
pub fn test_name() -> String {
    thread::current().name().expect("not on a test's own thread").to_owned()
}

/// A command that runs only the current test, in which `is_child` is then true.
pub fn command() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([&test_name(), "--exact", "--nocapture", "--quiet"]).env(MARKER, "1");
    command
}
