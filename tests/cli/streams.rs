//! The standard streams, which the guest shares with other processes: full, closed and non-blocking pipes.

use std::io::{PipeWriter, Read, Write, pipe};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use crate::command::MODES;
use crate::scratch::{Ended, Scratch, wasi_program};

const WORDS: u32 = 1 << 19;

/// Asks for non-blocking output, as Go does, and then prints the numbers below `WORDS`, in blocks of 32 KiB.
fn counter() -> Scratch {
    let program = wasi_program(&format!(
        "(local $word i32) (local $at i32)
         (if (call $fd_fdstat_set_flags (i32.const 1) (i32.const 4)) (then unreachable))
         (loop $block
           (local.set $at (i32.const 0x8000))
           (loop $fill
             (i32.store (local.get $at) (local.get $word))
             (local.set $word (i32.add (local.get $word) (i32.const 1)))
             (br_if $fill (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 0x10000))))
           (local.set $at (i32.const 0x8000))
           (loop $write
             (if (call $print (local.get $at) (i32.sub (i32.const 0x10000) (local.get $at))) (then unreachable))
             (local.set $at (i32.add (local.get $at) (i32.load (i32.const 8))))
             (br_if $write (i32.lt_u (local.get $at) (i32.const 0x10000))))
           (br_if $block (i32.lt_u (local.get $word) (i32.const {WORDS}))))"
    ));
    Scratch::with_file("counter.wat", program)
}

/// Reads the counter's output, after letting it fill the buffer in between.
fn assert_counts_up(mut reader: impl Read) {
    std::thread::sleep(Duration::from_millis(50));
    let expected: Vec<u8> = (0..WORDS).flat_map(u32::to_le_bytes).collect();
    let mut output = vec![0; expected.len()];
    reader.read_exact(&mut output).unwrap();
    assert!(output == expected, "the output is out of order");
}

fn is_non_blocking(writer: &PipeWriter) -> bool {
    // SAFETY: F_GETFL only reads the flags of a descriptor, which `writer` keeps open.
    unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_GETFL) & libc::O_NONBLOCK != 0 }
}

fn closed_pipe() -> PipeWriter {
    pipe().unwrap().1
}

#[test]
fn large_output_is_whole_after_the_guest_asks_for_non_blocking_and_the_pipe_is_left_alone() {
    let scratch = counter();
    for mode in MODES {
        let (mut reader, writer) = pipe().unwrap();
        let mut child = scratch.command(mode, &["counter.wat"]).stdout(writer).spawn().unwrap();
        assert_counts_up(&mut reader);
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        assert!(child.wait().unwrap().success());
    }

    let only_asks = wasi_program("(call $proc_exit (call $fd_fdstat_set_flags (i32.const 1) (i32.const 4)))");
    let (_reader, writer) = pipe().unwrap();
    let scratch = Scratch::with_file("ask.wat", only_asks);
    assert!(scratch.command(&[], &["ask.wat"]).stdout(writer.try_clone().unwrap()).status().unwrap().success());
    assert!(!is_non_blocking(&writer));
}

#[test]
fn large_output_is_whole_when_another_process_made_the_stream_non_blocking() {
    let scratch = counter();
    let (reader, writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    let mut child = scratch.command(&[], &["counter.wat"]).stdout(OwnedFd::from(writer)).spawn().unwrap();
    assert_counts_up(reader);
    assert!(child.wait().unwrap().success());
}

#[test]
fn non_blocking_input_says_again_until_a_poll_finds_some() {
    let program = wasi_program(
        "(i64.store (i32.const 16) (i64.const 0x10_0000_0400)) ;; an iovec: 16 bytes at 1024
         (i32.store8 (i32.const 108) (i32.const 1))            ;; a subscription at 100: descriptor 0 is readable
         (drop (call $fd_fdstat_set_flags (i32.const 0) (i32.const 4)))
         (i32.store (i32.const 28) (call $fd_read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 24)))
         (drop (call $print (i32.const 28) (i32.const 1)))
         (drop (call $poll_oneoff (i32.const 100) (i32.const 200) (i32.const 1) (i32.const 24)))
         (if (call $fd_read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 24)) (then unreachable))
         (drop (call $print (i32.const 1024) (i32.load (i32.const 24))))",
    );
    let scratch = Scratch::with_file("read.wat", program);
    for mode in MODES {
        let mut command = scratch.command(mode, &["read.wat"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut errno = [0];
        child.stdout.as_mut().unwrap().read_exact(&mut errno).unwrap();
        assert_eq!(errno, [6], "expected AGAIN");
        child.stdin.as_mut().unwrap().write_all(b"late").unwrap();
        Ended::from(child.wait_with_output().unwrap()).assert_prints("late");
    }
}

#[test]
fn a_closed_pipe_is_an_error_number_for_the_guest() {
    let program = wasi_program("(call $proc_exit (call $print (i32.const 0) (i32.const 1)))");
    let scratch = Scratch::with_file("write.wat", program);
    for mode in MODES {
        let status = scratch.command(mode, &["write.wat"]).stdout(closed_pipe()).status().unwrap();
        assert_eq!(status.code(), Some(64), "expected PIPE");
    }
}

#[test]
fn closed_pipes_do_not_change_the_commands_own_status() {
    let module = r#"(module (func (export "one") (result i32) (i32.const 1)) (func (export "_start") unreachable))"#;
    let scratch = Scratch::with_file("m.wat", module);
    for (args, expected) in [
        (&["--invoke", "one", "m.wat"][..], 0),
        (&["wast", "m.wat"], 0),
        (&["--help"], 0),
        (&["m.wat"], 134),
        (&["missing.wat"], 1),
        (&["--bogus"], 2),
    ] {
        let mut command = scratch.command(&[("SKERRY_LOG", "tiers,stats"), ("SKERRY_TIER", "jit")], args);
        let status = command.stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
        assert_eq!(status.code(), Some(expected), "{args:?}");
    }
}

#[test]
fn results_that_cannot_be_stored_are_a_failure() {
    let scratch = Scratch::with_file("m.wat", r#"(module (func (export "one") (result i32) (i32.const 1)))"#);
    let full_disk = std::fs::File::create("/dev/full").unwrap();
    let output = scratch.command(&[], &["--invoke", "one", "m.wat"]).stdout(full_disk).output().unwrap();
    Ended::from(output).assert_exits(1, &["standard output", "No space left"]);
}
