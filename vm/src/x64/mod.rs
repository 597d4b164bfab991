//! The runtime's share of x86-64: the interpreter's handlers, the stubs, and access to the processor's state.

mod bulk;
mod cpu;
mod handler;
mod handlers;
mod stubs;

pub use cpu::{InterruptedState, check_support, set_heap_base, trap_at};
pub use handlers::{handler_for, is_handler, return_address_in};
pub use stubs::{entry_thunk, initialize_stubs, stubs};
