//! What can go wrong.

use std::error::Error as StdError;
use std::fmt;

use crate::{Backtrace, Exception, ExternType, Proposal, Trap};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure: a [`Trap`], an [`Exception`], a [`ModuleError`], a [`LinkError`], a misuse of the API, or a host
/// function's own error.
#[derive(Debug)]
pub struct Error(Box<Inner>);

#[derive(Debug)]
struct Inner {
    cause: Box<dyn StdError + Send + Sync>,
    backtrace: Option<Backtrace>,
}

impl Error {
    /// Wraps `cause`, which [`Error::downcast_ref`] gives back.
    pub fn new(cause: impl StdError + Send + Sync + 'static) -> Self {
        Self(Box::new(Inner { cause: Box::new(cause), backtrace: None }))
    }

    /// An error that is only a message.
    pub fn msg(message: impl Into<String>) -> Self {
        Self(Box::new(Inner { cause: message.into().into(), backtrace: None }))
    }

    /// The cause, if it is an `E`.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.0.cause.downcast_ref()
    }

    /// The guest's functions that were running, if this error ended a call.
    pub fn backtrace(&self) -> Option<&Backtrace> {
        self.0.backtrace.as_ref()
    }

    pub(crate) fn backtrace_mut(&mut self) -> &mut Backtrace {
        self.0.backtrace.get_or_insert_default()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.cause.fmt(f)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.cause.source()
    }
}

impl From<Trap> for Error {
    fn from(trap: Trap) -> Self {
        Self::new(trap)
    }
}

impl From<Exception> for Error {
    fn from(exception: Exception) -> Self {
        Self::new(exception)
    }
}

impl From<ModuleError> for Error {
    fn from(error: ModuleError) -> Self {
        Self::new(error)
    }
}

impl From<LinkError> for Error {
    fn from(error: LinkError) -> Self {
        Self::new(error)
    }
}

/// Why a module could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModuleError {
    /// Its file could not be read.
    #[error("{0}")]
    Read(std::io::Error),
    /// Its text does not parse. The message has the line and column.
    #[error("{0}")]
    Text(String),
    /// It is malformed or fails validation.
    #[error("invalid module at offset {offset:#x}: {message}")]
    Invalid {
        /// Where in the binary the fault is.
        offset: usize,
        /// What the fault is.
        message: String,
    },
    /// It needs a proposal that Skerry does not have.
    #[error("the module uses the {0} proposal, which is not supported: {advice}", advice = .0.advice)]
    Unsupported(Proposal),
    /// The function with this index moves more values about than the interpreter has room for.
    #[error("function {0} is too large: it needs more than 8,388,608 interpreter steps or stack slots")]
    TooLarge(u32),
    /// It is a component.
    #[error("this is a component, and only core modules are supported: build for wasm32-wasip1")]
    Component,
    /// The bytes given to [`Module::from_shared`](crate::Module::from_shared) were altered after loading.
    #[error("the module's file changed while it was running")]
    Changed,
}

impl From<wasmparser::Error> for ModuleError {
    fn from(error: wasmparser::Error) -> Self {
        ModuleError::Invalid { offset: error.offset() as usize, message: error.message().to_owned() }
    }
}

/// Why a module's imports could not be satisfied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// Nothing is defined for these pairs of module and name.
    #[error("unknown import{} {}", if .0.len() == 1 { "" } else { "s" }, list_imports(.0))]
    MissingImports(Vec<(String, String)>),
    /// What is defined has the wrong type.
    #[error("incompatible import type for {}: expected {expected}, found {found}", import_name(module, name))]
    IncompatibleImport {
        /// The import's module.
        module: String,
        /// The import's name.
        name: String,
        /// The type that the module declares.
        expected: ExternType,
        /// The type of the definition.
        found: ExternType,
    },
    /// A linker was given a second definition, and shadowing is off.
    #[error("{} is defined twice", import_name(module, name))]
    Duplicate {
        /// The definition's module.
        module: String,
        /// The definition's name.
        name: String,
    },
}

fn import_name(module: &str, name: &str) -> String {
    format!("`{}::{}`", printable(module), printable(name))
}

fn list_imports(imports: &[(String, String)]) -> String {
    imports.iter().map(|(module, name)| import_name(module, name)).collect::<Vec<_>>().join(", ")
}

/// A module's text with control characters escaped, so that it cannot act on a terminal or break a line.
pub(crate) fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => escaped.push(character),
            _ => escaped.extend(character.escape_debug()),
        }
    }
    escaped
}
