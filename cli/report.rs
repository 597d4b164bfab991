//! All that the command itself prints, and the exit status of each kind of failure.
//!
//! `println!` panics on a closed pipe, so nothing in the command uses it.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::Context;
use skerry::{Exception, Trap};
use skerry_wasi::ExitStatus;

pub const SUCCESS: u8 = 0;
pub const FAILURE: u8 = 1;
const USAGE: u8 = 2;
/// What a shell reports for a native program that aborts.
const TRAP: u8 = 134;

/// A wrong option or flag value. The message gives the valid choices.
#[derive(Debug)]
pub struct UsageError(pub String);

impl Display for UsageError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

/// Prints a line of results. A reader that has stopped listening is no error, but a full disk is.
pub fn result(line: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Prints to standard error.
pub fn diagnostic(message: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(escaped_line(message).as_bytes());
}

/// A message may quote a module, so nothing in it is left able to drive the terminal.
pub fn escaped_line(message: impl Display) -> String {
    let mut text = String::new();
    for character in message.to_string().trim_end().chars() {
        if drives_terminal(character) {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text.push('\n');
    text
}

fn drives_terminal(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (character.is_control() && character != '\n')
}

/// Explains what ended the command, unless the guest simply exited, and returns the exit status.
pub fn failure(error: &anyhow::Error) -> u8 {
    let from_engine = error.downcast_ref::<skerry::Error>();
    if let Some(&ExitStatus(status)) = from_engine.and_then(skerry::Error::downcast_ref) {
        // Keeping only the low byte could turn a failure into success.
        return status.try_into().unwrap_or(FAILURE);
    }
    let (label, status) = if from_engine.and_then(skerry::Error::downcast_ref::<Trap>).is_some() {
        ("trap", TRAP)
    } else if from_engine.and_then(skerry::Error::downcast_ref::<Exception>).is_some() {
        ("error", TRAP)
    } else {
        ("error", if error.is::<UsageError>() { USAGE } else { FAILURE })
    };
    diagnostic(format_args!("{label}: {error:#}"));
    if let Some(backtrace) = from_engine.and_then(skerry::Error::backtrace)
        && !backtrace.frames().is_empty()
    {
        diagnostic(backtrace);
    }
    status
}
