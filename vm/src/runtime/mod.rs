//! What running code stands on: executable memory, the guest stack, traps, and the state of instances.
//!
//! The engine's `unsafe` code is here and in [`crate::x64`], behind safe types.

pub mod activation;
pub mod backtrace;
mod builtins;
pub mod code;
pub mod exceptions;
pub mod frame;
pub mod instance;
pub mod memory;
pub mod os;
pub mod requests;
mod signals;
mod stack;
pub mod table;
pub mod unwind;
pub mod words;
