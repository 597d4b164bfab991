//! Tests of the `skerry` binary as a user meets it: options, output, exit statuses and bad input.

mod bad_input;
mod command;
mod documented_graphs;
mod invoke;
mod logs;
mod run;
mod scratch;
mod streams;
mod wast;
