//! Reading and writing: one system call between a descriptor and the guest's own buffers.
//!
//! The host's standard streams are never made non-blocking, since other processes share them. When the guest asks for
//! that, a read first checks that there is input, and a write simply waits, so output is neither cut nor reordered.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{self, Errno as HostErrno, retry_on_intr};

use super::Call;
use crate::abi::FdFlags;
use crate::descriptor::{Descriptor, Object, Stream};
use crate::errno::{Errno, Result};
use crate::rights::Rights;

impl Call<'_> {
    pub fn fd_read(&mut self, fd: u32, iovecs: u32, count: u32, size_out: u32) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let size = read(descriptor, &mut self.memory.scatter(iovecs, count)?)?;
        self.memory.write_size(size_out, size)
    }

    pub fn fd_write(&mut self, fd: u32, iovecs: u32, count: u32, size_out: u32) -> Result {
        let size = write(self.wasi.descriptors.get(fd)?, &self.memory.gather(iovecs, count)?)?;
        self.memory.write_size(size_out, size)
    }

    pub fn fd_pread(&mut self, fd: u32, iovecs: u32, count: u32, offset: u64, size_out: u32) -> Result {
        let handle = self.wasi.descriptors.get(fd)?.as_file(Rights::FD_READ | Rights::FD_SEEK)?;
        let size = match &mut self.memory.scatter(iovecs, count)?[..] {
            [only] => retry_on_intr(|| io::pread(handle, &mut **only, offset)),
            buffers => retry_on_intr(|| io::preadv(handle, buffers, offset)),
        }?;
        self.memory.write_size(size_out, size)
    }

    pub fn fd_pwrite(&mut self, fd: u32, iovecs: u32, count: u32, offset: u64, size_out: u32) -> Result {
        let handle = self.file(fd, Rights::FD_WRITE | Rights::FD_SEEK)?;
        let size = match &self.memory.gather(iovecs, count)?[..] {
            [only] => retry_on_intr(|| io::pwrite(handle, only, offset)),
            buffers => retry_on_intr(|| io::pwritev(handle, buffers, offset)),
        }?;
        self.memory.write_size(size_out, size)
    }
}

fn read(descriptor: &Descriptor, buffers: &mut [IoSliceMut]) -> Result<usize> {
    let Some(handle) = descriptor.host_fd(Rights::FD_READ)? else { return Ok(0) };
    let is_shared = is_shared(descriptor);
    if is_shared && descriptor.flags.contains(FdFlags::NONBLOCK) && !has_input(handle)? {
        return Err(Errno::Again);
    }
    transfer(handle, is_shared.then_some(PollFlags::IN), || match buffers {
        [only] => io::read(handle, &mut **only),
        _ => io::readv(handle, buffers),
    })
}

fn write(descriptor: &Descriptor, buffers: &[IoSlice]) -> Result<usize> {
    let Some(handle) = descriptor.host_fd(Rights::FD_WRITE)? else {
        // Buffers may overlap, so their total can exceed what the guest is able to count.
        return Ok(buffers.iter().map(|buffer| buffer.len()).sum::<usize>().min(i32::MAX as usize));
    };
    transfer(handle, is_shared(descriptor).then_some(PollFlags::OUT), || match buffers {
        [only] => io::write(handle, only),
        _ => io::writev(handle, buffers),
    })
}

fn is_shared(descriptor: &Descriptor) -> bool {
    matches!(descriptor.object, Object::Stream(Stream::Host(_)))
}

fn has_input(handle: BorrowedFd) -> Result<bool> {
    Ok(retry_on_intr(|| poll(&mut [PollFd::new(&handle, PollFlags::IN)], Some(&Timespec::default())))? > 0)
}

/// Repeats `attempt` after a signal. With `wait_for`, it also waits out a handle that another process has made
/// non-blocking behind the guest's back.
fn transfer(
    handle: BorrowedFd,
    wait_for: Option<PollFlags>,
    mut attempt: impl FnMut() -> io::Result<usize>,
) -> Result<usize> {
    loop {
        match (retry_on_intr(&mut attempt), wait_for) {
            (Err(HostErrno::AGAIN), Some(event)) => retry_on_intr(|| poll(&mut [PollFd::new(&handle, event)], None))?,
            (outcome, _) => return Ok(outcome?),
        };
    }
}
