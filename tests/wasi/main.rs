//! Tests of the WASI calls, made from a guest in every mode. Those of the standard streams are in tests/cli.

mod abi;
mod descriptors;
mod files;
mod guest;
mod poll;
mod process;
mod readdir;
mod sandbox;
mod transfer;
