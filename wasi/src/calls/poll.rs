//! `poll_oneoff`: waiting for clocks and descriptors.
//!
//! The subscriptions stay in guest memory and are read twice: once to learn what to wait for, and once after the wait
//! to report what has happened. The host's memory use thus depends on the open descriptors, not on the guest's count.
//! A clock is reported only if a fresh reading shows that its time has come, however the wait ended.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno as HostErrno;
use rustix::time::ClockId;

use super::Call;
use super::clock::{host_clock, now, timespec};
use crate::abi::Record;
use crate::errno::{self, Errno, Result};
use crate::memory::GuestMemory;
use crate::rights::Rights;
use crate::table::DescriptorTable;

const SUBSCRIPTION_SIZE: usize = 48;
const EVENT_SIZE: usize = 32;

impl Call<'_> {
    pub fn poll_oneoff(&mut self, subscriptions: u32, events: u32, count: u32, count_out: u32) -> Result {
        // With nothing to wait for, the call would never return.
        if count == 0 {
            return Err(Errno::Invalid);
        }
        self.memory.check_array(subscriptions, count, SUBSCRIPTION_SIZE)?;
        self.memory.check_array(events, count, EVENT_SIZE)?;
        let addresses = (0..count).map(|index| subscriptions + index * SUBSCRIPTION_SIZE as u32);
        let started = now(ClockId::Monotonic);

        let mut reported = 0;
        while reported == 0 {
            let mut wait = Wait::default();
            for address in addresses.clone() {
                wait.include(Subscription::read(&self.memory, address)?.state(&self.wasi.descriptors, started));
            }
            let ready = wait.block()?;
            for address in addresses.clone() {
                let subscription = Subscription::read(&self.memory, address)?;
                if let Some(outcome) = subscription.state(&self.wasi.descriptors, started).outcome(&ready) {
                    self.memory.write(events + (reported * EVENT_SIZE) as u32, &subscription.event(outcome).0)?;
                    reported += 1;
                }
            }
        }
        self.memory.write_size(count_out, reported)
    }
}

struct Subscription {
    userdata: [u8; 8],
    tag: u8,
    condition: Condition,
}

enum Condition {
    Clock { clock: u32, timeout: u64, is_absolute: bool },
    Readable(u32),
    Writable(u32),
}

/// What stands between a subscription and its event.
enum State<'a> {
    /// Nothing. A subscription that cannot be served is also reported at once, with its error.
    Settled(Result),
    /// This many nanoseconds.
    Sleeping(u64),
    Watching {
        fd: u32,
        handle: BorrowedFd<'a>,
        event: PollFlags,
    },
}

/// What an event says about a descriptor.
#[derive(Default)]
struct Readiness {
    bytes: u64,
    hung_up: bool,
}

impl Subscription {
    fn read(memory: &GuestMemory, address: u32) -> Result<Self> {
        let record = memory.read::<SUBSCRIPTION_SIZE>(address)?;
        let [tag] = record.field(8);
        let subject = u32::from_le_bytes(record.field(16));
        let condition = match tag {
            0 => Condition::Clock {
                clock: subject,
                timeout: u64::from_le_bytes(record.field(24)),
                is_absolute: u16::from_le_bytes(record.field(40)) & 1 != 0,
            },
            1 => Condition::Readable(subject),
            2 => Condition::Writable(subject),
            _ => return Err(Errno::Invalid),
        };
        Ok(Self { userdata: record.field(0), tag, condition })
    }

    fn state<'a>(&self, descriptors: &'a DescriptorTable, started: u64) -> State<'a> {
        let watch = |fd, direction, event| {
            let handle = descriptors.get(fd)?.host_fd(Rights::POLL_FD_READWRITE | direction)?;
            Ok(handle.map_or(State::Settled(Ok(())), |handle| State::Watching { fd, handle, event }))
        };
        let state = match self.condition {
            Condition::Clock { clock, timeout, is_absolute } => clock_state(clock, timeout, is_absolute, started),
            Condition::Readable(fd) => watch(fd, Rights::FD_READ, PollFlags::IN),
            Condition::Writable(fd) => watch(fd, Rights::FD_WRITE, PollFlags::OUT),
        };
        state.unwrap_or_else(|errno| State::Settled(Err(errno)))
    }

    fn event(&self, outcome: Result<Readiness>) -> Record<EVENT_SIZE> {
        let error = errno::code(outcome.as_ref().map_err(|&errno| errno));
        let readiness = outcome.unwrap_or_default();
        Record::zeroed()
            .with(0, self.userdata)
            .with(8, error.to_le_bytes())
            .with(10, [self.tag])
            .with(16, readiness.bytes.to_le_bytes())
            .with(24, u16::from(readiness.hung_up).to_le_bytes())
    }
}

fn clock_state(clock: u32, timeout: u64, is_absolute: bool, started: u64) -> Result<State<'static>> {
    let clock = host_clock(clock)?;
    // The guest spends no processor time while it waits, so such a deadline would never come.
    if !matches!(clock, ClockId::Realtime | ClockId::Monotonic) {
        return Err(Errno::NotSupported);
    }
    let passed = if is_absolute { now(clock) } else { now(ClockId::Monotonic) - started };
    Ok(if passed >= timeout { State::Settled(Ok(())) } else { State::Sleeping(timeout - passed) })
}

impl State<'_> {
    /// The event to report after a wait, if any.
    fn outcome(self, ready: &BTreeMap<u32, PollFlags>) -> Option<Result<Readiness>> {
        match self {
            Self::Settled(outcome) => Some(outcome.map(|()| Readiness::default())),
            Self::Sleeping(_) => None,
            Self::Watching { fd, handle, event } => {
                let seen = *ready.get(&fd)?;
                let hung_up = seen.intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL);
                (hung_up || seen.contains(event)).then(|| {
                    // The count is a hint, and not every kind of file has one.
                    let bytes =
                        if event == PollFlags::IN { rustix::io::ioctl_fionread(handle).unwrap_or(0) } else { 0 };
                    Ok(Readiness { bytes, hung_up })
                })
            }
        }
    }
}

/// The one system call that waits for all the subscriptions.
#[derive(Default)]
struct Wait<'a> {
    timeout: Option<u64>,
    watched: BTreeMap<u32, (BorrowedFd<'a>, PollFlags)>,
}

impl<'a> Wait<'a> {
    fn include(&mut self, state: State<'a>) {
        match state {
            State::Settled(_) => self.timeout = Some(0),
            State::Sleeping(left) => self.timeout = Some(self.timeout.map_or(left, |timeout| timeout.min(left))),
            State::Watching { fd, handle, event } => self.watched.entry(fd).or_insert((handle, event)).1 |= event,
        }
    }

    /// Waits, and returns what was seen on each watched descriptor. A signal ends the wait with nothing seen.
    fn block(self) -> Result<BTreeMap<u32, PollFlags>> {
        let mut polled: Vec<_> = self.watched.values().map(|(handle, events)| PollFd::new(handle, *events)).collect();
        match poll(&mut polled, self.timeout.map(timespec).as_ref()) {
            Ok(_) | Err(HostErrno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(self.watched.keys().copied().zip(polled.iter().map(PollFd::revents)).collect())
    }
}
