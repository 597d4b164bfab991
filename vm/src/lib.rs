//! Skerry is a WebAssembly engine that starts a module at once in a profiling interpreter, and moves its hot
//! functions and running loops into optimized x86-64 code.
//!
//! ```
//! use skerry::{Caller, Engine, Linker, Module, Store};
//!
//! let engine = Engine::default();
//! let module = Module::new(
//!     &engine,
//!     r#"(module
//!          (import "host" "log" (func $log (param i32)))
//!          (func (export "square") (param i32) (result i32)
//!            (call $log (local.get 0))
//!            (i32.mul (local.get 0) (local.get 0))))"#,
//! )?;
//! let mut linker = Linker::new(&engine);
//! linker.func_wrap("host", "log", |mut caller: Caller<'_, Vec<i32>>, x: i32| caller.data_mut().push(x))?;
//! let mut store = Store::new(&engine, Vec::new());
//! let instance = linker.instantiate(&mut store, &module)?;
//! let square = instance.get_typed_func::<i32, i32>(&mut store, "square")?;
//! assert_eq!(square.call(&mut store, 12)?, 144);
//! assert_eq!(store.data(), &[12]);
//! # Ok::<(), skerry::Error>(())
//! ```

#![warn(missing_docs)]

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("Skerry runs only on x86-64 Linux");

mod config;
mod engine;
mod error;
mod func;
mod interpreter;
mod linker;
mod module;
mod runtime;
mod store;
mod tiering;
mod types;
mod x64;

pub use config::{Config, ConfigError, Cpu, Feature, Log, Pass, Tier};
pub use engine::Engine;
pub use error::{Error, LinkError, ModuleError, Result};
pub use func::{Caller, Func, HostResult, IntoFunc, TypedFunc, WasmType, WasmTypes};
pub use linker::Linker;
pub use module::{ExportType, ImportType, Module, Proposal};
pub use runtime::backtrace::{Backtrace, Frame};
pub use skerry_jit::operator::Trap;
pub use store::{
    AsContext, AsContextMut, Exception, ExnRef, Extern, ExternRef, Global, Instance, Memory, Store, StoreContext,
    StoreContextMut, Table, Tag, Val,
};
pub use tiering::TierStats;
pub use types::{
    ExternType, FuncType, GlobalType, HeapType, MemoryType, Mutability, RefType, TableType, TagType, ValType,
};
