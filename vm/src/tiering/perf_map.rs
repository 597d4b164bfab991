//! Names generated code for `perf`, in the text file that it looks for.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use parking_lot::Mutex;

/// The file belongs to the process, as the interpreter's code does, so one engine asking is enough.
static MAP: Mutex<Option<File>> = Mutex::new(None);

pub fn enable() -> io::Result<()> {
    let mut map = MAP.lock();
    if map.is_none() {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        // Anyone can leave a link at this predictable name.
        *map =
            Some(OpenOptions::new().write(true).create(true).truncate(true).custom_flags(libc::O_NOFOLLOW).open(path)?);
    }
    Ok(())
}

pub fn record(address: usize, size: usize, name: impl FnOnce() -> String) {
    if let Some(file) = MAP.lock().as_mut() {
        // A profile that lacks a name is no reason to stop the program.
        _ = file.write_all(format!("{address:x} {size:x} {}\n", name()).as_bytes());
    }
}
