//! What the test binaries share: the five modes, and the means to hold a module's behaviour to an expectation.

pub mod guest;
pub mod mode;
mod mode_flags;
pub mod oracle;
pub mod recording;
pub mod rerun;
pub mod value;
