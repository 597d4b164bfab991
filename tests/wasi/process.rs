//! Arguments, environment, clocks, randomness, and what a guest is not given.

use std::time::{SystemTime, UNIX_EPOCH};

use skerry_wasi::{BuildError, WasiCtx};

use crate::abi::*;
use crate::guest::{MEMORY_SIZE, OUT, ROOT, call, in_every_mode};

#[test]
fn arguments_and_environment_arrive_with_their_addresses() {
    in_every_mode(|guest| {
        assert_eq!(call!(guest.args_sizes_get(OUT, OUT + 4)), SUCCESS);
        assert_eq!((guest.number(OUT, 4), guest.number(OUT + 4, 4)), (2, 7));
        assert_eq!(call!(guest.args_get(OUT, 100)), SUCCESS);
        assert_eq!((guest.number(OUT, 4), guest.number(OUT + 4, 4)), (100, 106));
        assert_eq!(guest.bytes(100, 7), b"guest\0\0");
        assert_eq!(call!(guest.environ_get(OUT, 200)), SUCCESS);
        assert_eq!(guest.bytes(200, 10), b"KEY=value\0");

        assert_eq!(call!(guest.args_get(OUT, MEMORY_SIZE - 6)), FAULT);
        assert_eq!(call!(guest.args_get(MEMORY_SIZE - 7, 100)), FAULT);
    });
}

#[test]
fn strings_that_the_guest_would_misread_are_refused() {
    assert!(matches!(WasiCtx::builder().args(["a\0b"]).build(), Err(BuildError::Nul(_))));
    assert!(matches!(WasiCtx::builder().env("A", "\0").build(), Err(BuildError::Nul(_))));
    assert!(matches!(WasiCtx::builder().env("A=B", "C").build(), Err(BuildError::VariableName(_))));
}

#[test]
fn clocks_tell_the_time() {
    let host_time = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
    in_every_mode(|guest| {
        let before = host_time();
        assert_eq!(call!(guest.clock_time_get(REALTIME, 0, OUT)), SUCCESS);
        assert!((before..=host_time()).contains(&guest.number(OUT, 8)));
        for clock in 0..4 {
            assert_eq!(call!(guest.clock_res_get(clock, OUT)), SUCCESS);
            assert!((1..1_000_000_000).contains(&guest.number(OUT, 8)));
        }
        assert_eq!(call!(guest.clock_time_get(4, 0, OUT)), INVAL);
        assert_eq!(call!(guest.clock_time_get(MONOTONIC, 0, MEMORY_SIZE - 7)), FAULT);
    });
}

#[test]
fn random_bytes_fill_exactly_the_buffer() {
    in_every_mode(|guest| {
        assert_eq!(call!(guest.random_get(8, 1 << 20)), SUCCESS);
        assert!(guest.bytes(8, 1 << 20).chunks(16).all(|chunk| chunk != [0; 16]));
        assert_eq!((guest.number(0, 8), guest.number(8 + (1 << 20), 8)), (0, 0));
        assert_eq!(call!(guest.random_get(8, u64::from(u32::MAX))), FAULT);
    });
}

#[test]
fn there_are_no_signals_or_sockets() {
    in_every_mode(|guest| {
        assert_eq!(call!(guest.sched_yield()), SUCCESS);
        assert_eq!(call!(guest.proc_raise(0)), NOTSUP);
        for (fd, errno) in [(ROOT, NOTSOCK), (99, BADF)] {
            assert_eq!(call!(guest.sock_accept(fd, 0, OUT)), errno);
            assert_eq!(call!(guest.sock_recv(fd, 0, 0, 0, OUT, OUT)), errno);
            assert_eq!(call!(guest.sock_send(fd, 0, 0, 0, OUT)), errno);
            assert_eq!(call!(guest.sock_shutdown(fd, 1)), errno);
        }
    });
}
