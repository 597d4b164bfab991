//! A temporary folder to run the command in, and checks on how a run ended.

use std::process::{Command, Output};

use tempfile::TempDir;

use crate::command::skerry;

pub struct Scratch(pub TempDir);

impl Scratch {
    pub fn with_file(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let scratch = Self(TempDir::new().unwrap());
        std::fs::write(scratch.0.path().join(name), contents).unwrap();
        scratch
    }

    pub fn command(&self, mode: &[(&str, &str)], args: &[&str]) -> Command {
        let mut command = skerry(mode);
        command.current_dir(&self.0).args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ended {
        self.run_with(&[], args)
    }

    pub fn run_with(&self, environment: &[(&str, &str)], args: &[&str]) -> Ended {
        self.command(environment, args).output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ended {
    #[track_caller]
    pub fn assert_prints(&self, stdout: &str) {
        assert_eq!((self.status, &*self.stdout, &*self.stderr), (Some(0), stdout, ""));
    }

    /// Checks the status, and that standard error says each of `words`.
    #[track_caller]
    pub fn assert_exits(&self, status: i32, words: &[&str]) {
        assert_eq!(self.status, Some(status), "{self:#?}");
        for word in words {
            assert!(self.stderr.contains(word), "standard error lacks {word:?}: {self:#?}");
        }
    }
}

/// A WASI command with one page of memory whose `_start` is `body`. `$print` writes bytes to standard output, using
/// addresses 0 to 11, and returns the error number.
pub fn wasi_program(body: &str) -> String {
    let imports = [
        ("args_get", 2),
        ("args_sizes_get", 2),
        ("environ_get", 2),
        ("environ_sizes_get", 2),
        ("fd_fdstat_set_flags", 2),
        ("fd_prestat_dir_name", 3),
        ("fd_prestat_get", 2),
        ("fd_read", 4),
        ("fd_write", 4),
        ("poll_oneoff", 4),
    ]
    .map(|(name, arity)| {
        let params = " i32".repeat(arity);
        format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param{params}) (result i32)))"#)
    })
    .join("\n");
    format!(
        r#"(module
          {imports}
          (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
          (memory (export "memory") 1)
          (func $print (param $address i32) (param $length i32) (result i32)
            (i32.store (i32.const 0) (local.get $address))
            (i32.store (i32.const 4) (local.get $length))
            (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
          (func (export "_start") {body}))"#
    )
}
