//! The command line's grammar. A mistake in it ends the process here, with status 2.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, StyledStr, TypedValueParser};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

/// A WebAssembly engine that starts in an interpreter and compiles the code that runs hot.
#[derive(Parser)]
#[command(
    name = "skerry",
    version,
    override_usage = "skerry [run] [OPTIONS] FILE [ARGS...]\n       skerry wast FILE...",
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: RunOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a module, binary or text (the default)
    #[command(override_usage = "skerry run [OPTIONS] FILE [ARGS...]")]
    Run(RunOptions),
    /// Run specification scripts
    Wast(WastOptions),
}

#[derive(Args)]
pub struct RunOptions {
    /// Give the guest a folder, under the name GUEST if there is one
    #[arg(long = "dir", value_name = "HOST[::GUEST]", value_parser = OsStringValueParser::new().try_map(Folder::parse))]
    pub folders: Vec<Folder>,

    /// Set a variable in the guest's environment; a bare name takes the host's value
    #[arg(long = "env", value_name = "NAME[=VALUE]", value_parser = OsStringValueParser::new().try_map(Variable::parse))]
    pub variables: Vec<Variable>,

    /// Call this export with ARGS as its parameters, and print its results
    #[arg(long, value_name = "NAME")]
    pub invoke: Option<String>,

    /// The guest's name for itself [default: FILE's base name]
    #[arg(long, value_name = "NAME")]
    argv0: Option<OsString>,

    /// Name compiled code for a profiler
    #[arg(long, value_name = "FORMAT")]
    pub profile: Option<Profiler>,

    /// The module, then the guest's arguments
    // They are one list so that an option after FILE, even `--help`, is the guest's.
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true)]
    file_and_args: Vec<OsString>,
}

#[derive(Args)]
pub struct WastOptions {
    /// The scripts, each of which runs in a store of its own
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Profiler {
    /// Write /tmp/perf-PID.map for `perf`
    Perfmap,
}

#[derive(Clone)]
pub struct Folder {
    pub host_path: PathBuf,
    pub guest_name: OsString,
}

#[derive(Clone)]
pub struct Variable {
    pub name: OsString,
    pub value: Option<OsString>,
}

impl Command {
    pub fn from_args() -> Self {
        let line = CommandLine::try_parse().unwrap_or_else(|error| with_valid_options(error).exit());
        line.command.unwrap_or(Self::Run(line.run))
    }
}

impl RunOptions {
    pub fn file(&self) -> &Path {
        self.file_and_args[0].as_ref()
    }

    pub fn args(&self) -> &[OsString] {
        &self.file_and_args[1..]
    }

    pub fn argv0(&self) -> &OsStr {
        self.argv0.as_deref().or(self.file().file_name()).unwrap_or(self.file().as_os_str())
    }
}

impl Folder {
    fn parse(text: OsString) -> Result<Self, &'static str> {
        let (host, guest) = split_once(&text, "::").unwrap_or((&text, &text));
        if host.is_empty() || guest.is_empty() {
            return Err("expected HOST or HOST::GUEST, with neither empty");
        }
        Ok(Self { host_path: host.into(), guest_name: guest.into() })
    }
}

impl Variable {
    fn parse(text: OsString) -> Result<Self, &'static str> {
        let (name, value) = split_once(&text, "=").map_or((&*text, None), |(name, value)| (name, Some(value)));
        if name.is_empty() {
            return Err("expected NAME or NAME=VALUE");
        }
        Ok(Self { name: name.into(), value: value.map(Into::into) })
    }
}

/// `str::split_once` for text that need not be UTF-8.
fn split_once<'a>(text: &'a OsStr, separator: &str) -> Option<(&'a OsStr, &'a OsStr)> {
    let bytes = text.as_bytes();
    let at = bytes.windows(separator.len()).position(|window| window == separator.as_bytes())?;
    Some((OsStr::from_bytes(&bytes[..at]), OsStr::from_bytes(&bytes[at + separator.len()..])))
}

/// clap lists the valid choices for a wrong value, but not for a wrong option.
fn with_valid_options(mut error: clap::Error) -> clap::Error {
    if error.kind() == ErrorKind::UnknownArgument {
        let command = CommandLine::command();
        let names: Vec<_> = command.get_arguments().filter_map(clap::Arg::get_long).collect();
        let tip = StyledStr::from(format!("the options of `run`, which go before FILE, are --{}", names.join(", --")));
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
    }
    error
}
