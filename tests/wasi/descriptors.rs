//! The descriptor table, and the rights and flags of its entries.

use std::fs;

use crate::abi::*;
use crate::guest::{Guest, MEMORY_SIZE, OUT, ROOT, call, in_every_mode};

/// How many of this process's descriptors refer to the guest's folder or to something in it.
fn open_on_host(guest: &Guest) -> usize {
    let root = guest.host_path("").canonicalize().unwrap();
    let targets = fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| entry.ok()?.path().read_link().ok());
    targets.filter(|target| target.starts_with(&root)).count()
}

#[test]
fn renumbering_onto_itself_changes_nothing() {
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, READ).unwrap();
        assert_eq!(call!(guest.fd_renumber(fd, fd)), SUCCESS);
        assert_eq!(call!(guest.fd_renumber(ROOT, ROOT)), SUCCESS);
        assert_eq!(guest.read(fd).unwrap(), "0123456789");
        assert_eq!(call!(guest.fd_prestat_get(ROOT, OUT)), SUCCESS);
    });
}

#[test]
fn renumbering_needs_both_descriptors_open() {
    in_every_mode(|guest| {
        let [fd, closed] = [(); 2].map(|()| guest.open("file", 0, READ).unwrap());
        assert_eq!(call!(guest.fd_close(closed)), SUCCESS);
        for absent in [closed, 1000, u32::MAX.into()] {
            assert_eq!(call!(guest.fd_renumber(fd, absent)), BADF);
            assert_eq!(call!(guest.fd_renumber(absent, fd)), BADF);
            assert_eq!(call!(guest.fd_renumber(absent, absent)), BADF);
            assert_eq!(call!(guest.fd_close(absent)), BADF);
        }
        assert_eq!(guest.read(fd).unwrap(), "0123456789");
    });
}

#[test]
fn renumbering_moves_a_preopen_and_closes_what_it_replaces() {
    in_every_mode(|guest| {
        let [first, second] = [(); 2].map(|()| guest.open("file", 0, READ).unwrap());
        assert_eq!(open_on_host(guest), 3);

        assert_eq!(call!(guest.fd_renumber(ROOT, first)), SUCCESS);
        assert_eq!(open_on_host(guest), 2);
        assert_eq!(call!(guest.fd_prestat_get(ROOT, OUT)), BADF);
        assert_eq!(call!(guest.fd_prestat_dir_name(first, OUT, 1)), SUCCESS);
        assert_eq!(guest.bytes(OUT, 1), b"/");

        assert_eq!(call!(guest.fd_renumber(second, first)), SUCCESS);
        assert_eq!(open_on_host(guest), 1);
        assert_eq!(call!(guest.fd_prestat_get(first, OUT)), BADF);
        assert_eq!(guest.read(first).unwrap(), "0123456789");
    });
}

#[test]
fn numbers_are_reused_and_a_failed_open_leaves_nothing() {
    in_every_mode(|guest| {
        assert_eq!(call!(guest.path_open(ROOT, 0, "new", CREATE, WRITE, 0, 0, MEMORY_SIZE)), FAULT);
        assert!(!guest.host_path("new").exists());
        for _ in 0..3 {
            assert_eq!(guest.open("file", 0, READ), Ok(4));
            assert_eq!(call!(guest.fd_close(4)), SUCCESS);
        }
        assert_eq!(open_on_host(guest), 1);
    });
}

#[test]
fn rights_can_be_dropped_but_not_regained() {
    in_every_mode(|guest| {
        assert_eq!(call!(guest.fd_fdstat_set_rights(ROOT, PATH_OPEN, READ | PATH_OPEN)), SUCCESS);
        assert_eq!(call!(guest.fd_fdstat_set_rights(ROOT, PATH_OPEN, READ | WRITE)), NOTCAPABLE);
        assert_eq!(call!(guest.path_unlink_file(ROOT, "file")), NOTCAPABLE);
        for (open_flags, rights) in [(0, WRITE), (TRUNCATE, READ), (CREATE, READ)] {
            assert_eq!(guest.open("file", open_flags, rights), Err(NOTCAPABLE));
        }
        let reopened = guest.open(".", DIRECTORY, READ).unwrap();
        assert_eq!(call!(guest.path_unlink_file(reopened, "file")), NOTCAPABLE);
        let fd = guest.open("file", 0, READ).unwrap();
        assert_eq!(guest.read(fd).unwrap(), "0123456789");
    });
}

#[test]
fn a_descriptor_refuses_calls_that_do_not_suit_it() {
    in_every_mode(|guest| {
        let [reader, writer] = [READ, WRITE].map(|rights| guest.open("file", 0, rights).unwrap());
        assert_eq!(guest.write(reader, "x"), Err(BADF));
        assert_eq!(guest.read(writer), Err(BADF));
        assert_eq!(guest.read(ROOT), Err(ISDIR));
        assert_eq!(call!(guest.path_create_directory(reader, "x")), NOTDIR);
        assert_eq!(call!(guest.fd_readdir(reader, 100, 100, 0, OUT)), NOTDIR);
        assert_eq!(call!(guest.fd_seek(1, 0, 0, OUT)), SPIPE);
        assert_eq!(call!(guest.fd_filestat_set_size(1, 0)), INVAL);
    });
}

#[test]
fn streams_that_were_not_inherited_are_empty_and_discard() {
    in_every_mode(|guest| {
        assert_eq!(guest.read(0).unwrap(), "");
        assert_eq!(guest.write(1, "lost"), Ok(4));
        assert_eq!(guest.write(0, "x"), Err(BADF));
    });
}

#[test]
fn flags_take_effect_and_are_reported() {
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, WRITE).unwrap();
        assert_eq!(call!(guest.fd_fdstat_set_flags(fd, APPEND)), SUCCESS);
        assert_eq!(call!(guest.fd_fdstat_set_flags(fd, 1 << 4)), NOTSUP);
        assert_eq!(call!(guest.fd_fdstat_set_flags(fd, 1 << 5)), INVAL);
        assert_eq!(call!(guest.fd_fdstat_get(fd, OUT)), SUCCESS);
        assert_eq!(guest.number(OUT + 2, 2), APPEND);
        assert_eq!(guest.write(fd, "!"), Ok(1));
        assert_eq!(guest.host_text("file"), "0123456789!");
    });
}
