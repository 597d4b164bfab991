//! WASI's error numbers, and how the host's errors translate to them.

use std::io;

use rustix::io::Errno as HostErrno;

pub(crate) type Result<T = ()> = std::result::Result<T, Errno>;

/// Declares each error once: its name, its number in WASI and the host's error of the same meaning.
macro_rules! error_numbers {
    ($($name:ident = $number:literal from $host:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u16)]
        pub(crate) enum Errno {
            $($name = $number,)*
            /// The descriptor lacks a right. POSIX has no such error.
            NotCapable = 76,
        }

        impl From<HostErrno> for Errno {
            fn from(error: HostErrno) -> Self {
                match error {
                    $(HostErrno::$host => Self::$name,)*
                    _ => Self::Io,
                }
            }
        }
    };
}

// The errors of sockets, message queues and processes are left out: no call here can meet them.
error_numbers! {
    Access = 2 from ACCESS,
    Again = 6 from AGAIN,
    BadDescriptor = 8 from BADF,
    Busy = 10 from BUSY,
    ConnectionReset = 15 from CONNRESET,
    QuotaExceeded = 19 from DQUOT,
    Exists = 20 from EXIST,
    Fault = 21 from FAULT,
    FileTooBig = 22 from FBIG,
    IllegalSequence = 25 from ILSEQ,
    Interrupted = 27 from INTR,
    Invalid = 28 from INVAL,
    Io = 29 from IO,
    IsDirectory = 31 from ISDIR,
    SymlinkLoop = 32 from LOOP,
    TooManyDescriptors = 33 from MFILE,
    TooManyLinks = 34 from MLINK,
    NameTooLong = 37 from NAMETOOLONG,
    TooManyFilesInSystem = 41 from NFILE,
    NoDevice = 43 from NODEV,
    NotFound = 44 from NOENT,
    NoMemory = 48 from NOMEM,
    NoSpace = 51 from NOSPC,
    NoSuchCall = 52 from NOSYS,
    NotDirectory = 54 from NOTDIR,
    NotEmpty = 55 from NOTEMPTY,
    NotSocket = 57 from NOTSOCK,
    NotSupported = 58 from NOTSUP,
    NoDeviceOrAddress = 60 from NXIO,
    Overflow = 61 from OVERFLOW,
    NotPermitted = 63 from PERM,
    BrokenPipe = 64 from PIPE,
    ReadOnlyFilesystem = 69 from ROFS,
    NotSeekable = 70 from SPIPE,
    Stale = 72 from STALE,
    TimedOut = 73 from TIMEDOUT,
    TextFileBusy = 74 from TXTBSY,
    CrossDevice = 75 from XDEV,
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        match (HostErrno::from_io_error(&error), error.kind()) {
            (Some(number), _) => number.into(),
            // This is how cap-primitives reports a path that leaves its folder.
            (None, io::ErrorKind::PermissionDenied) => Self::NotPermitted,
            (None, io::ErrorKind::InvalidInput) => Self::Invalid,
            (None, _) => Self::Io,
        }
    }
}

/// The number that the guest sees for an outcome: zero for success.
pub(crate) fn code<T>(outcome: Result<T>) -> u16 {
    outcome.map_or_else(|errno| errno as u16, |_| 0)
}
