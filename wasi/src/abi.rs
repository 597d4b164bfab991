//! The flags, enumerations and record layouts that several calls share with the guest.

use bitflags::{Flags, bitflags};
use rustix::fs::{FileType as HostFileType, OFlags};

use crate::errno::{Errno, Result};

/// Reads a set of flags from the guest, refusing bits that mean nothing.
pub(crate) fn parse_flags<F: Flags<Bits: TryFrom<u32>>>(bits: u32) -> Result<F> {
    bits.try_into().ok().and_then(F::from_bits).ok_or(Errno::Invalid)
}

bitflags! {
    /// How reads and writes on a descriptor behave.
    #[derive(Clone, Copy)]
    pub(crate) struct FdFlags: u16 {
        const APPEND = 1 << 0;
        const DSYNC = 1 << 1;
        const NONBLOCK = 1 << 2;
        const RSYNC = 1 << 3;
        const SYNC = 1 << 4;
    }
}

impl FdFlags {
    pub fn to_host(self) -> OFlags {
        let mut host = OFlags::empty();
        host.set(OFlags::APPEND, self.contains(Self::APPEND));
        host.set(OFlags::NONBLOCK, self.contains(Self::NONBLOCK));
        // Full synchronization includes both of the weaker kinds.
        host.set(OFlags::SYNC, self.intersects(Self::DSYNC | Self::RSYNC | Self::SYNC));
        host
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum FileType {
    Unknown = 0,
    BlockDevice = 1,
    CharacterDevice = 2,
    Directory = 3,
    RegularFile = 4,
    StreamSocket = 6,
    SymbolicLink = 7,
}

impl FileType {
    pub fn from_mode(mode: u32) -> Self {
        HostFileType::from_raw_mode(mode).into()
    }
}

impl From<HostFileType> for FileType {
    fn from(host: HostFileType) -> Self {
        match host {
            HostFileType::BlockDevice => Self::BlockDevice,
            HostFileType::CharacterDevice => Self::CharacterDevice,
            HostFileType::Directory => Self::Directory,
            HostFileType::RegularFile => Self::RegularFile,
            HostFileType::Socket => Self::StreamSocket,
            HostFileType::Symlink => Self::SymbolicLink,
            HostFileType::Fifo | HostFileType::Unknown => Self::Unknown,
        }
    }
}

/// A WASI timestamp. Times that it cannot hold, such as those before 1970, become the nearest that it can.
pub(crate) fn timestamp(seconds: i64, nanoseconds: i64) -> u64 {
    let exact = i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds);
    exact.clamp(0, u64::MAX.into()) as u64
}

/// A structure of `SIZE` bytes as the guest lays it out: little-endian fields at fixed offsets, zeros between them.
pub(crate) struct Record<const SIZE: usize>(pub [u8; SIZE]);

impl<const SIZE: usize> Record<SIZE> {
    pub fn zeroed() -> Self {
        Self([0; SIZE])
    }

    pub fn with<const N: usize>(mut self, offset: usize, field: [u8; N]) -> Self {
        self.0[offset..offset + N].copy_from_slice(&field);
        self
    }

    pub fn field<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[offset + index])
    }
}
