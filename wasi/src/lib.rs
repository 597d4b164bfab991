//! WASI preview 1 for Skerry: arguments, environment, clocks, randomness, standard streams and files.
//!
//! A guest starts with nothing. A [`WasiCtx`] holds what it has been given, and [`add_to_linker`] defines the calls.
//!
//! ```
//! use skerry::{Engine, Linker, Module, Store};
//! use skerry_wasi::{ExitStatus, WasiCtx};
//!
//! let engine = Engine::default();
//! let module = Module::new(
//!     &engine,
//!     r#"(module
//!          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
//!          (func (export "_start") (call $exit (i32.const 3))))"#,
//! )?;
//! let mut linker = Linker::new(&engine);
//! skerry_wasi::add_to_linker(&mut linker, |wasi| wasi)?;
//!
//! let wasi = WasiCtx::builder().args(["demo"]).inherit_stdio().build()?;
//! let mut store = Store::new(&engine, wasi);
//! let instance = linker.instantiate(&mut store, &module)?;
//! let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
//! let error = start.call(&mut store, ()).unwrap_err();
//! assert_eq!(error.downcast_ref(), Some(&ExitStatus(3)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod abi;
mod calls;
mod context;
mod descriptor;
mod errno;
mod linker;
mod memory;
mod rights;
mod strings;
mod table;

pub use context::{BuildError, WasiCtx, WasiCtxBuilder};
pub use linker::{ExitStatus, add_to_linker};
