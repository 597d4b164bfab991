//! `poll_oneoff`: which events are reported, and when.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::abi::*;
use crate::guest::{Guest, MEMORY_SIZE, OUT, ROOT, call, in_every_mode};

const MILLISECOND: u64 = 1_000_000;
const HOUR: u64 = 3_600_000 * MILLISECOND;
const EVENTS: u64 = OUT + 8;

/// A subscription's 64-bit words, after its user data.
type Subscription = [u64; 5];

fn after(clock: u64, nanoseconds: u64) -> Subscription {
    [0, clock, nanoseconds, 0, 0]
}

fn at(clock: u64, time: u64) -> Subscription {
    [0, clock, time, 0, 1]
}

fn readable(fd: u64) -> Subscription {
    [1, fd, 0, 0, 0]
}

fn writable(fd: u64) -> Subscription {
    [2, fd, 0, 0, 0]
}

/// For each event, the index of its subscription and its error number.
fn poll(guest: &mut Guest, subscriptions: &[Subscription]) -> Result<Vec<(u64, u16)>, u16> {
    let words = (0..).zip(subscriptions).flat_map(|(index, words)| [index].into_iter().chain(*words));
    let address = guest.put(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
    let errno = call!(guest.poll_oneoff(address, EVENTS, subscriptions.len() as u64, OUT));
    let events = (0..guest.result(errno)?).map(|index| EVENTS + 32 * index);
    Ok(events.map(|event| (guest.number(event, 8), guest.number(event + 8, 2) as u16)).collect())
}

fn now(guest: &mut Guest, clock: u64) -> u64 {
    assert_eq!(call!(guest.clock_time_get(clock, 0, OUT)), SUCCESS);
    guest.number(OUT, 8)
}

#[test]
fn a_list_that_is_empty_malformed_or_outside_memory_is_refused() {
    in_every_mode(|guest| {
        assert_eq!(poll(guest, &[]), Err(INVAL));
        assert_eq!(poll(guest, &[after(MONOTONIC, HOUR), [3, 0, 0, 0, 0]]), Err(INVAL));
        assert_eq!(call!(guest.poll_oneoff(0, 0, u64::from(u32::MAX), OUT)), FAULT);
        assert_eq!(call!(guest.poll_oneoff(0, MEMORY_SIZE - 31, 1, OUT)), FAULT);
    });
}

#[test]
fn a_zero_timeout_or_a_time_in_the_past_is_reported_at_once_and_alone() {
    in_every_mode(|guest| {
        let subscriptions = [
            after(MONOTONIC, HOUR),
            after(MONOTONIC, 0),
            at(REALTIME, 1),
            at(MONOTONIC, u64::MAX),
            after(REALTIME, u64::MAX),
        ];
        assert_eq!(poll(guest, &subscriptions).unwrap(), [(1, SUCCESS), (2, SUCCESS)]);
    });
}

#[test]
fn a_clock_is_never_reported_early() {
    in_every_mode(|guest| {
        let started = Instant::now();
        let events = poll(guest, &[after(REALTIME, u64::MAX), after(MONOTONIC, 20 * MILLISECOND)]).unwrap();
        assert_eq!(events, [(1, SUCCESS)]);
        assert!(started.elapsed() >= Duration::from_millis(20));

        for clock in [REALTIME, MONOTONIC] {
            let deadline = now(guest, clock) + 10 * MILLISECOND;
            assert_eq!(poll(guest, &[at(clock, deadline), at(clock, deadline + HOUR)]).unwrap(), [(0, SUCCESS)]);
            assert!(now(guest, clock) >= deadline);
        }
    });
}

#[test]
fn a_bad_clock_or_descriptor_is_reported_in_its_own_event() {
    in_every_mode(|guest| {
        let subscriptions =
            [after(MONOTONIC, HOUR), after(9, HOUR), after(PROCESS_TIME, HOUR), readable(99), writable(0)];
        assert_eq!(poll(guest, &subscriptions).unwrap(), [(1, INVAL), (2, NOTSUP), (3, BADF), (4, BADF)]);
    });
}

#[test]
fn a_file_is_ready_for_each_of_many_subscriptions() {
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, READ | WRITE).unwrap();
        let mut subscriptions = [readable(fd), writable(fd)].repeat(1000);
        subscriptions.push(after(MONOTONIC, HOUR));
        let expected: Vec<_> = (0..2000).map(|index| (index, SUCCESS)).collect();
        assert_eq!(poll(guest, &subscriptions).unwrap(), expected);
        assert_eq!(guest.number(EVENTS + 16, 8), 10, "the number of bytes to read");
    });
}

#[test]
fn a_pipe_is_reported_when_it_has_input_or_has_hung_up() {
    in_every_mode(|guest| {
        assert!(Command::new("mkfifo").arg(guest.host_path("pipe")).status().unwrap().success());
        assert_eq!(call!(guest.path_open(ROOT, 0, "pipe", 0, READ, 0, NONBLOCK, OUT)), SUCCESS);
        let fd = guest.number(OUT, 4);
        let mut writer = File::create(guest.host_path("pipe")).unwrap();
        assert_eq!(guest.read(fd), Err(AGAIN));
        assert_eq!(poll(guest, &[readable(fd), after(MONOTONIC, MILLISECOND)]).unwrap(), [(1, SUCCESS)]);

        let input_or_timeout = [readable(fd), after(MONOTONIC, HOUR)];
        writer.write_all(b"abc").unwrap();
        assert_eq!(poll(guest, &input_or_timeout).unwrap(), [(0, SUCCESS)]);
        assert_eq!(guest.number(EVENTS + 24, 2), 0, "the hang-up flag");
        assert_eq!(guest.read(fd).unwrap(), "abc");

        drop(writer);
        assert_eq!(poll(guest, &input_or_timeout).unwrap(), [(0, SUCCESS)]);
        assert_eq!(guest.number(EVENTS + 24, 2), 1, "the hang-up flag");
    });
}
