//! Reads and writes through lists of buffers, including lists that are huge, overlapping or out of bounds.

use crate::abi::*;
use crate::guest::{MEMORY_SIZE, OUT, call, in_every_mode};

#[test]
fn buffers_are_used_in_the_order_of_the_list() {
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, READ | WRITE).unwrap();
        let iovecs = guest.put_iovecs(&[(106, 2), (0, 0), (100, 3), (103, 3)]);
        assert_eq!(call!(guest.fd_read(fd, iovecs, 4, OUT)), SUCCESS);
        assert_eq!(guest.number(OUT, 4), 8);
        assert_eq!(guest.bytes(100, 9), b"23456701\0");
        assert_eq!(call!(guest.fd_write(fd, iovecs, 4, OUT)), SUCCESS);
        assert_eq!(guest.host_text("file"), "0123456701234567");
    });
}

#[test]
fn positioned_transfers_leave_the_position_alone() {
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, READ | WRITE).unwrap();
        let iovecs = guest.put_iovecs(&[(110, 2), (100, 1)]);
        for (count, from, to) in [(1, 8, 0), (2, 5, 2)] {
            assert_eq!(call!(guest.fd_pread(fd, iovecs, count, from, OUT)), SUCCESS);
            assert_eq!(call!(guest.fd_pwrite(fd, iovecs, count, to, OUT)), SUCCESS);
        }
        assert_eq!(guest.read(fd).unwrap(), "8956756789");
    });
}

#[test]
fn overlapping_buffers_make_a_short_read_that_loses_nothing() {
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, READ).unwrap();
        let iovecs = guest.put_iovecs(&[(200, 4), (203, 4), (300, 4)]);
        assert_eq!(call!(guest.fd_read(fd, iovecs, 3, OUT)), SUCCESS);
        assert_eq!(guest.number(OUT, 4), 4);
        assert_eq!(guest.bytes(200, 5), b"0123\0");
        assert_eq!(guest.read(fd).unwrap(), "456789");
    });
}

#[test]
fn lists_and_buffers_outside_memory_fault_before_any_transfer() {
    let huge = u64::from(u32::MAX);
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, READ | WRITE).unwrap();
        let past_the_end = guest.put_iovecs(&[(100, 1), (MEMORY_SIZE - 1, 2)]);
        let wrapping = guest.put_iovecs(&[(huge, huge)]);
        for (iovecs, count) in
            [(0, huge), (0, 1 << 29), (huge, 1), (MEMORY_SIZE - 7, 1), (past_the_end, 2), (wrapping, 1)]
        {
            assert_eq!(call!(guest.fd_read(fd, iovecs, count, OUT)), FAULT);
            assert_eq!(call!(guest.fd_write(fd, iovecs, count, OUT)), FAULT);
            assert_eq!(call!(guest.fd_pread(fd, iovecs, count, 0, OUT)), FAULT);
            assert_eq!(call!(guest.fd_pwrite(fd, iovecs, count, 0, OUT)), FAULT);
        }
        assert_eq!(guest.read(fd).unwrap(), "0123456789");
    });
}

#[test]
fn a_huge_list_makes_a_short_write_of_its_first_bytes() {
    in_every_mode(|guest| {
        let fd = guest.open("file", TRUNCATE, WRITE).unwrap();
        let letters = guest.put(b"ab");
        // The empty buffers at the front must not use up the transfer: a write of nothing would stall the guest.
        let buffers: Vec<_> = (0..400_000).map(|index| (letters + index % 2, u64::from(index >= 200_000))).collect();
        let iovecs = guest.put_iovecs(&buffers);
        assert_eq!(call!(guest.fd_write(fd, iovecs, 400_000, OUT)), SUCCESS);
        let written = guest.number(OUT, 4) as usize;
        assert!((1..=1024).contains(&written));
        assert_eq!(guest.host_text("file"), "ab".repeat(512)[..written]);
    });
}
