//! `skerry wast`: runs specification scripts and counts how their directives end.
//!
//! A directive is skipped if its module needs a proposal that the engine lacks, or if it depends on one that was
//! skipped. It then counts as neither passed nor failed.

mod assertions;
mod footprint;
mod spectest;
mod values;
mod world;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::Context;
use skerry::Engine;
use wast::Wast;
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

use self::world::{Stop, World};
use crate::report;

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} passed, {} failed", self.passed, self.failed)?;
        if self.skipped > 0 {
            write!(formatter, ", {} skipped", self.skipped)?;
        }
        Ok(())
    }
}

/// Runs every script, prints the totals and returns the exit status.
pub fn run_scripts(engine: &Engine, paths: &[PathBuf]) -> anyhow::Result<u8> {
    let mut tally = Tally::default();
    for path in paths {
        if let Err(error) = run_script(engine, path, &mut tally) {
            report::diagnostic(format_args!("error: {}: {error:#}", path.display()));
            tally.failed += 1;
        }
    }
    report::result(&tally)?;
    Ok(if tally.failed == 0 { report::SUCCESS } else { report::FAILURE })
}

fn run_script(engine: &Engine, path: &Path, tally: &mut Tally) -> anyhow::Result<()> {
    let contents = std::fs::read_to_string(path).context("cannot read the file")?;
    let text = contents.strip_prefix('\u{feff}').unwrap_or(&contents);
    let locate = |mut error: wast::Error| {
        error.set_path(path);
        error.set_text(text);
        error
    };
    let mut lexer = Lexer::new(text);
    // The specification tests names that hold every kind of character.
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).map_err(locate)?;
    let script: Wast = parser::parse(&buffer).map_err(locate)?;

    let mut world = World::new(engine)?;
    for directive in script.directives {
        let span = directive.span();
        match assertions::check(&mut world, directive) {
            Ok(()) => tally.passed += 1,
            Err(Stop::Skipped) => tally.skipped += 1,
            Err(failure) => {
                let (line, _) = span.linecol_in(text);
                report::diagnostic(format_args!("{}:{}: {failure}", path.display(), line + 1));
                tally.failed += 1;
            }
        }
    }
    Ok(())
}
