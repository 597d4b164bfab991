//! Reading the four clocks.

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

use super::Call;
use crate::abi::timestamp;
use crate::errno::{Errno, Result};

pub(super) fn host_clock(clock: u32) -> Result<ClockId> {
    match clock {
        0 => Ok(ClockId::Realtime),
        1 => Ok(ClockId::Monotonic),
        2 => Ok(ClockId::ProcessCPUTime),
        3 => Ok(ClockId::ThreadCPUTime),
        _ => Err(Errno::Invalid),
    }
}

pub(super) fn now(clock: ClockId) -> u64 {
    nanoseconds(clock_gettime(clock))
}

pub(super) fn timespec(nanoseconds: u64) -> Timespec {
    Timespec { tv_sec: (nanoseconds / 1_000_000_000) as i64, tv_nsec: (nanoseconds % 1_000_000_000) as i64 }
}

fn nanoseconds(time: Timespec) -> u64 {
    timestamp(time.tv_sec, time.tv_nsec)
}

impl Call<'_> {
    pub fn clock_res_get(&mut self, clock: u32, resolution_out: u32) -> Result {
        self.memory.write_u64(resolution_out, nanoseconds(clock_getres(host_clock(clock)?)))
    }

    pub fn clock_time_get(&mut self, clock: u32, _precision: u64, time_out: u32) -> Result {
        self.memory.write_u64(time_out, now(host_clock(clock)?))
    }
}
