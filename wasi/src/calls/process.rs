//! Calls about the process itself: arguments, environment, randomness, signals and scheduling.

use rustix::io::retry_on_intr;
use rustix::rand::{GetRandomFlags, getrandom};

use super::Call;
use crate::errno::{Errno, Result};

impl Call<'_> {
    pub fn args_get(&mut self, pointers: u32, buffer: u32) -> Result {
        self.wasi.args.write(&mut self.memory, pointers, buffer)
    }

    pub fn args_sizes_get(&mut self, count_out: u32, size_out: u32) -> Result {
        self.wasi.args.write_sizes(&mut self.memory, count_out, size_out)
    }

    pub fn environ_get(&mut self, pointers: u32, buffer: u32) -> Result {
        self.wasi.env.write(&mut self.memory, pointers, buffer)
    }

    pub fn environ_sizes_get(&mut self, count_out: u32, size_out: u32) -> Result {
        self.wasi.env.write_sizes(&mut self.memory, count_out, size_out)
    }

    pub fn random_get(&mut self, buffer: u32, length: u32) -> Result {
        let mut unfilled = self.memory.bytes_mut(buffer, length)?;
        while !unfilled.is_empty() {
            let filled = retry_on_intr(|| getrandom(&mut *unfilled, GetRandomFlags::empty()))?;
            unfilled = &mut unfilled[filled..];
        }
        Ok(())
    }

    /// Refused: a guest has no handlers of its own, so the signal would hit the host.
    pub fn proc_raise(&mut self, _signal: u32) -> Result {
        Err(Errno::NotSupported)
    }

    pub fn sched_yield(&mut self) -> Result {
        std::thread::yield_now();
        Ok(())
    }
}
