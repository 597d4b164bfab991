//! What a guest has been given, and the builder with which the host gives it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};
use rustix::stdio;

use crate::descriptor::{Descriptor, Stream};
use crate::rights::Rights;
use crate::strings::StringList;
use crate::table::DescriptorTable;

/// One guest's arguments, environment and open descriptors. It lives in the store's data.
pub struct WasiCtx {
    pub(crate) args: StringList,
    pub(crate) env: StringList,
    pub(crate) descriptors: DescriptorTable,
}

impl WasiCtx {
    /// Starts from no arguments, environment or files, with empty input and with output discarded.
    pub fn builder() -> WasiCtxBuilder {
        WasiCtxBuilder::default()
    }
}

/// Collects what a guest may use. Made by [`WasiCtx::builder`].
#[derive(Default)]
pub struct WasiCtxBuilder {
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    stdin: Stream,
    stdout: Stream,
    stderr: Stream,
    folders: Vec<Folder>,
}

struct Folder {
    host_path: PathBuf,
    guest_name: OsString,
}

/// Why a [`WasiCtx`] could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// An argument or environment variable has a byte at which the guest would cut it short.
    #[error("{0:?} contains a NUL byte")]
    Nul(OsString),
    /// The name of an environment variable is empty or contains `=`.
    #[error("{0:?} cannot be the name of an environment variable")]
    VariableName(OsString),
    /// A folder could not be opened.
    #[error("cannot open the folder {}", path.display())]
    Folder {
        /// The folder's path on the host.
        path: PathBuf,
        /// The operating system's reason.
        source: io::Error,
    },
}

impl WasiCtxBuilder {
    /// Appends arguments. By convention the first is the program's name.
    pub fn args(&mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable, replacing any earlier value.
    pub fn env(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> &mut Self {
        let name = name.into();
        self.env.retain(|(earlier, _)| *earlier != name);
        self.env.push((name, value.into()));
        self
    }

    /// Lets the guest read the host's standard input.
    pub fn inherit_stdin(&mut self) -> &mut Self {
        self.stdin = Stream::Host(stdio::stdin());
        self
    }

    /// Lets the guest write to the host's standard output.
    pub fn inherit_stdout(&mut self) -> &mut Self {
        self.stdout = Stream::Host(stdio::stdout());
        self
    }

    /// Lets the guest write to the host's standard error.
    pub fn inherit_stderr(&mut self) -> &mut Self {
        self.stderr = Stream::Host(stdio::stderr());
        self
    }

    /// Shares all three of the host's standard streams with the guest.
    pub fn inherit_stdio(&mut self) -> &mut Self {
        self.inherit_stdin().inherit_stdout().inherit_stderr()
    }

    /// Lets the guest read and change everything under `host_path`, which it knows as `guest_name`.
    pub fn preopen_dir(&mut self, host_path: impl Into<PathBuf>, guest_name: impl Into<OsString>) -> &mut Self {
        self.folders.push(Folder { host_path: host_path.into(), guest_name: guest_name.into() });
        self
    }

    /// Opens the folders and makes a context. A builder can make any number of them.
    pub fn build(&self) -> Result<WasiCtx, BuildError> {
        let mut descriptors = DescriptorTable::default();
        descriptors.insert(Descriptor::stream(self.stdin, Rights::FD_READ));
        descriptors.insert(Descriptor::stream(self.stdout, Rights::FD_WRITE));
        descriptors.insert(Descriptor::stream(self.stderr, Rights::FD_WRITE));
        for folder in &self.folders {
            descriptors.insert(folder.open()?);
        }
        let env: Vec<_> = self.env.iter().map(|(name, value)| assignment(name, value)).collect::<Result<_, _>>()?;
        Ok(WasiCtx { args: StringList::new(&self.args)?, env: StringList::new(env)?, descriptors })
    }
}

impl Folder {
    fn open(&self) -> Result<Descriptor, BuildError> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let handle = rustix::fs::open(&self.host_path, flags, Mode::empty())
            .map_err(|errno| BuildError::Folder { path: self.host_path.clone(), source: errno.into() })?;
        Ok(Descriptor::directory(handle.into(), Some(self.guest_name.clone()), Rights::all()))
    }
}

fn assignment(name: &OsStr, value: &OsStr) -> Result<OsString, BuildError> {
    if name.is_empty() || name.as_bytes().contains(&b'=') {
        return Err(BuildError::VariableName(name.to_owned()));
    }
    Ok([name, value].join(OsStr::new("=")))
}
