//! `fd_readdir`: cookies, and buffers that end in the middle of an entry.

use std::fs;

use crate::abi::*;
use crate::guest::{Guest, OUT, ROOT, call, in_every_mode};

const HEADER_SIZE: usize = 24;

fn read_raw(guest: &mut Guest, cookie: u64, capacity: u64) -> Vec<u8> {
    let buffer = OUT + 8;
    guest.bytes(buffer, capacity + 1).fill(0xaa);
    assert_eq!(call!(guest.fd_readdir(ROOT, buffer, capacity, cookie, OUT)), SUCCESS);
    assert_eq!(guest.bytes(buffer + capacity, 1), [0xaa], "a byte past the buffer was written");
    let used = guest.number(OUT, 4);
    guest.bytes(buffer, used).to_vec()
}

/// The name and the following cookie of each entry that is whole.
fn entries(mut bytes: &[u8]) -> Vec<(String, u64)> {
    let mut entries = Vec::new();
    while let Some((header, rest)) = bytes.split_at_checked(HEADER_SIZE)
        && let Some((name, rest)) = rest.split_at_checked(header[16].into())
    {
        entries.push((String::from_utf8(name.to_vec()).unwrap(), u64::from_le_bytes(*header.first_chunk().unwrap())));
        bytes = rest;
    }
    entries
}

/// Adds files, and returns the sorted names of all the entries.
fn populate(guest: &Guest, count: usize) -> Vec<String> {
    let mut names: Vec<_> = (0..count).map(|index| format!("{index}{}", "x".repeat(index % 40))).collect();
    names.iter().for_each(|name| fs::write(guest.host_path(name), "").unwrap());
    names.extend([".", "..", "file"].map(str::to_owned));
    names.sort();
    names
}

#[test]
fn every_cookie_resumes_after_its_entry() {
    in_every_mode(|guest| {
        populate(guest, 10);
        let all = entries(&read_raw(guest, 0, 4096));
        assert_eq!(all.len(), 13);
        for (index, (_, cookie)) in all.iter().enumerate().rev() {
            assert_eq!(entries(&read_raw(guest, *cookie, 4096)), all[index + 1..]);
        }
        assert_eq!(read_raw(guest, u64::MAX, 4096), []);
    });
}

#[test]
fn a_buffer_of_any_size_is_filled_to_its_last_byte() {
    in_every_mode(|guest| {
        populate(guest, 3);
        let whole = read_raw(guest, 0, 4096);
        for capacity in 0..whole.len() + 2 {
            assert_eq!(read_raw(guest, 0, capacity as u64), whole[..capacity.min(whole.len())]);
        }
    });
}

#[test]
fn deleting_entries_on_the_way_misses_none_and_a_rewind_sees_the_change() {
    in_every_mode(|guest| {
        let expected = populate(guest, 1000);
        let (mut seen, mut cookie) = (Vec::new(), 0);
        while let batch @ [.., (_, next)] = &entries(&read_raw(guest, cookie, 200))[..] {
            for (name, _) in batch {
                assert!(name.starts_with('.') || call!(guest.path_unlink_file(ROOT, &**name)) == SUCCESS);
                seen.push(name.clone());
            }
            cookie = *next;
        }
        seen.sort();
        assert_eq!(seen, expected);
        assert_eq!(entries(&read_raw(guest, 0, 4096)).len(), 2);
    });
}
