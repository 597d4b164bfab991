//! Skerry's optimizing compiler: bytecode and a profile in, machine code and its tables out.

#![forbid(unsafe_code)]

pub mod abi;
pub mod bytecode;
mod evaluate;
pub mod ids;
pub mod operator;
pub mod x64;

/// The passes that can be switched off.
pub fn optional_passes() -> impl Iterator<Item = &'static str> {
    std::iter::empty()
}
