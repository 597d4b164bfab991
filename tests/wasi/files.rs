//! Files and directories inside the guest's folder: what the guest does is what the host sees.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::abi::*;
use crate::guest::{OUT, ROOT, call, in_every_mode};

#[test]
fn open_flags_behave_as_in_posix() {
    in_every_mode(|guest| {
        assert_eq!(guest.open("absent", 0, READ), Err(NOENT));
        assert_eq!(guest.open("file", CREATE | EXCLUSIVE, WRITE), Err(EXIST));
        assert_eq!(guest.open("file", DIRECTORY, READ), Err(NOTDIR));
        assert_eq!(guest.open(".", 0, WRITE), Err(ISDIR));
        assert_eq!(guest.open("new", CREATE | DIRECTORY, READ), Err(INVAL));
        assert_eq!(guest.open("file", 1 << 4, READ), Err(INVAL));
        guest.open("new", CREATE, READ).unwrap();
        guest.open("file", TRUNCATE, WRITE).unwrap();
        assert_eq!([guest.host_text("new"), guest.host_text("file")], ["", ""]);
    });
}

#[test]
fn impossible_paths_are_errors() {
    in_every_mode(|guest| {
        assert_eq!(guest.open("", 0, READ), Err(NOENT));
        assert_eq!(guest.open("file\0", 0, READ), Err(INVAL));
        assert_eq!(guest.open(&"./".repeat(3000), 0, READ), Err(NAMETOOLONG));
        assert_eq!(call!(guest.path_unlink_file(ROOT, 1, u64::from(u32::MAX))), FAULT);
        assert_eq!(call!(guest.path_filestat_get(ROOT, 0, "file/", OUT)), NOTDIR);
    });
}

#[test]
fn entries_are_made_linked_renamed_and_removed() {
    in_every_mode(|guest| {
        assert_eq!(call!(guest.path_create_directory(ROOT, "dir")), SUCCESS);
        assert_eq!(call!(guest.path_link(ROOT, 0, "file", ROOT, "dir/hard")), SUCCESS);
        assert_eq!(call!(guest.path_rename(ROOT, "dir/hard", ROOT, "dir/moved")), SUCCESS);
        assert_eq!(call!(guest.path_symlink("dir/moved", ROOT, "soft")), SUCCESS);
        assert_eq!(guest.host_text("soft"), "0123456789");

        assert_eq!(call!(guest.path_readlink(ROOT, "soft", 100, 5, OUT)), SUCCESS);
        assert_eq!(guest.number(OUT, 4), 5);
        assert_eq!(guest.bytes(100, 6), b"dir/m\0");
        assert_eq!(call!(guest.path_open(ROOT, 0, "soft", 0, READ, 0, 0, OUT)), LOOP);

        assert_eq!(call!(guest.path_remove_directory(ROOT, "dir")), NOTEMPTY);
        assert_eq!(call!(guest.path_unlink_file(ROOT, "dir/moved")), SUCCESS);
        assert_eq!(call!(guest.path_remove_directory(ROOT, "dir")), SUCCESS);
        assert!(!guest.host_path("dir").exists());
    });
}

#[test]
fn sizes_and_times_are_set_and_read_back() {
    let (set_accessed, set_modified) = (1, 4);
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, WRITE).unwrap();
        assert_eq!(call!(guest.fd_filestat_set_size(fd, 3)), SUCCESS);
        assert_eq!(call!(guest.fd_allocate(fd, 0, 5)), SUCCESS);
        assert_eq!(call!(guest.fd_advise(fd, 0, 5, 1)), SUCCESS);
        assert_eq!([call!(guest.fd_sync(fd)), call!(guest.fd_datasync(fd))], [SUCCESS; 2]);
        assert_eq!(guest.host_text("file"), "012\0\0");

        assert_eq!(call!(guest.fd_filestat_set_times(fd, 7_000_000_000, 0, set_accessed)), SUCCESS);
        assert_eq!(call!(guest.path_filestat_set_times(ROOT, FOLLOW, "file", 0, 9_000_000_000, set_modified)), SUCCESS);
        assert_eq!(call!(guest.fd_filestat_set_times(fd, 0, 0, 3)), INVAL);

        assert_eq!(call!(guest.fd_filestat_get(fd, OUT)), SUCCESS);
        let inode = fs::metadata(guest.host_path("file")).unwrap().ino();
        let fields = [8, 16, 24, 32, 40, 48].map(|offset| guest.number(OUT + offset, 8));
        assert_eq!(fields, [inode, 4, 1, 5, 7_000_000_000, 9_000_000_000]);
    });
}

#[test]
fn seeking_moves_the_position() {
    in_every_mode(|guest| {
        let fd = guest.open("file", 0, READ).unwrap();
        for (offset, whence, position) in [(4i64, 0, 4), (-1, 1, 3), (0, 1, 3), (-2, 2, 8)] {
            assert_eq!(call!(guest.fd_seek(fd, offset as u64, whence, OUT)), SUCCESS);
            assert_eq!(guest.number(OUT, 8), position);
        }
        assert_eq!(call!(guest.fd_seek(fd, u64::MAX, 0, OUT)), INVAL);
        assert_eq!(call!(guest.fd_seek(fd, 0, 3, OUT)), INVAL);
        assert_eq!(guest.read(fd).unwrap(), "89");
    });
}
