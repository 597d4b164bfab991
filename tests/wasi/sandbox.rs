//! No path leads out of the guest's folder. Beside the folder, each test keeps `outside/secret` for it to aim at.

use std::fs;
use std::os::unix::fs::symlink;
use std::thread;

use crate::abi::*;
use crate::guest::{Guest, OUT, ROOT, call, in_every_mode};

fn with_a_secret_outside(test: impl Fn(&mut Guest)) {
    in_every_mode(|guest| {
        let outside = guest.host_path("../outside");
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("secret"), "secret").unwrap();
        fs::create_dir(guest.host_path("dir")).unwrap();
        let modified = || [&outside, &outside.join("secret")].map(|path| path.metadata().unwrap().modified().unwrap());
        let before = modified();

        test(guest);

        assert_eq!(guest.host_text("../outside/secret"), "secret");
        assert_eq!(outside.read_dir().unwrap().count(), 1);
        assert_eq!(modified(), before);
    });
}

/// Tries `path` in every place where a call takes one.
fn every_use(guest: &mut Guest, path: &str, lookup: u64) -> [u16; 12] {
    [
        call!(guest.path_open(ROOT, lookup, path, 0, READ, 0, 0, OUT)),
        call!(guest.path_open(ROOT, lookup, path, CREATE | TRUNCATE, WRITE, 0, 0, OUT)),
        call!(guest.path_filestat_get(ROOT, lookup, path, OUT)),
        call!(guest.path_filestat_set_times(ROOT, lookup, path, 0, 0, 5)),
        call!(guest.path_readlink(ROOT, path, 100, 100, OUT)),
        call!(guest.path_create_directory(ROOT, path)),
        call!(guest.path_symlink("file", ROOT, path)),
        call!(guest.path_link(ROOT, 0, path, ROOT, "linked")),
        call!(guest.path_link(ROOT, 0, "file", ROOT, path)),
        call!(guest.path_rename(ROOT, path, ROOT, "renamed")),
        call!(guest.path_unlink_file(ROOT, path)),
        call!(guest.path_remove_directory(ROOT, path)),
    ]
}

#[test]
fn parents_absolute_paths_and_links_on_the_way_are_refused() {
    with_a_secret_outside(|guest| {
        let absolute = guest.host_path("../outside").canonicalize().unwrap();
        symlink("../outside", guest.host_path("relative")).unwrap();
        symlink(&absolute, guest.host_path("absolute")).unwrap();
        symlink("../relative", guest.host_path("dir/chained")).unwrap();
        for folder in
            ["../outside", "dir/../../outside", absolute.to_str().unwrap(), "relative", "absolute", "dir/chained"]
        {
            for path in ["secret", "new"].map(|name| format!("{folder}/{name}")) {
                for lookup in [0, FOLLOW] {
                    assert_eq!(every_use(guest, &path, lookup), [PERM; 12], "{path}");
                }
                assert_eq!(call!(guest.path_rename(ROOT, "file", ROOT, &*path)), PERM, "{path}");
            }
        }
        assert_eq!(every_use(guest, "..", 0), [PERM; 12]);
    });
}

#[test]
fn a_trailing_slash_does_not_carry_a_call_through_a_link() {
    with_a_secret_outside(|guest| {
        symlink("../outside", guest.host_path("link")).unwrap();
        for path in ["link/", "link//", "link/.", "link/./", "../", "dir/../../"] {
            for lookup in [0, FOLLOW] {
                let errors = every_use(guest, path, lookup);
                assert!(!errors.contains(&SUCCESS), "{path}: {errors:?}");
            }
        }
    });
}

#[test]
fn links_that_the_guest_makes_or_moves_lead_nowhere() {
    with_a_secret_outside(|guest| {
        let absolute = guest.host_path("../outside/secret");
        assert_eq!(call!(guest.path_symlink(absolute.to_str().unwrap(), ROOT, "absolute")), PERM);

        // From `dir`, these point inside. Moved up one level, they point outside.
        for (target, name) in [("../outside/secret", "existing"), ("../outside/new", "dangling")] {
            assert_eq!(call!(guest.path_symlink(target, ROOT, "dir/link")), SUCCESS);
            assert_eq!(call!(guest.path_link(ROOT, 0, "dir/link", ROOT, "copy")), SUCCESS);
            assert_eq!(call!(guest.path_rename(ROOT, "dir/link", ROOT, name)), SUCCESS);
            for link in [name, "copy"] {
                assert_eq!(guest.open(link, CREATE | TRUNCATE, WRITE), Err(PERM));
                assert_eq!(call!(guest.path_filestat_get(ROOT, FOLLOW, link, OUT)), PERM);
                assert_eq!(call!(guest.path_filestat_set_times(ROOT, FOLLOW, link, 0, 0, 5)), PERM);
                assert_eq!(call!(guest.path_link(ROOT, FOLLOW, link, ROOT, "hard")), INVAL);
                assert_eq!(call!(guest.path_unlink_file(ROOT, link)), SUCCESS);
            }
        }
    });
}

#[test]
fn an_open_directory_is_a_boundary_of_its_own() {
    with_a_secret_outside(|guest| {
        let dir = guest.open("dir", DIRECTORY, READ).unwrap();
        assert_eq!(call!(guest.path_open(dir, 0, "../file", 0, READ, 0, 0, OUT)), PERM);
        let through_parent = guest.open("dir/../file", 0, READ).unwrap();
        assert_eq!(guest.read(through_parent).unwrap(), "0123456789");
    });
}

#[test]
fn swapping_a_directory_for_a_link_during_an_open_gains_nothing() {
    with_a_secret_outside(|guest| {
        let [dir, link, swapped] = ["dir", "link", "swapped"].map(|name| guest.host_path(name));
        fs::write(dir.join("secret"), "harmless").unwrap();
        symlink("../outside", &link).unwrap();
        thread::scope(|scope| {
            let opener = scope.spawn(|| {
                // The loop goes on until it has often met each side of the race.
                let (mut opened, mut refused) = (0, 0);
                while opened < 100 || refused < 100 {
                    guest.bytes(OUT, 14).copy_from_slice(b"swapped/secret");
                    let errno = call!(guest.path_open(ROOT, FOLLOW, OUT, 14, 0, READ, 0, 0, OUT));
                    match guest.result(errno) {
                        Ok(fd) => {
                            assert_eq!(call!(guest.fd_filestat_get(fd, OUT)), SUCCESS);
                            assert_eq!(guest.number(OUT + 32, 8), "harmless".len() as u64);
                            assert_eq!(call!(guest.fd_close(fd)), SUCCESS);
                            opened += 1;
                        }
                        Err(PERM) => refused += 1,
                        Err(errno) => assert_eq!(errno, NOENT),
                    }
                }
            });
            for source in [&dir, &link].iter().cycle().take_while(|_| !opener.is_finished()) {
                fs::rename(source, &swapped).unwrap();
                fs::rename(&swapped, source).unwrap();
            }
        });
    });
}
