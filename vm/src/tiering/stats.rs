//! Counts of what the tiers have done, for embedders and for the logs.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use skerry_jit::Report;

/// Writes to standard error in one piece. A log that cannot be written is no reason to stop the program.
pub fn print(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

macro_rules! tier_stats {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// How much of a [`Module`](crate::Module) has moved between tiers.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct TierStats {
            $($(#[$doc])* pub $field: u64,)*
        }

        #[derive(Default)]
        pub struct TierCounters {
            $(pub $field: AtomicU64,)*
        }

        impl TierCounters {
            pub fn snapshot(&self) -> TierStats {
                TierStats { $($field: self.$field.load(Ordering::Relaxed),)* }
            }
        }
    };
}

tier_stats! {
    /// Functions that have been compiled from their entry.
    compiled,
    /// Loops that have been compiled to be entered while they run.
    osr_compiled,
    /// Compiles that replaced one of those.
    recompiled,
    /// Calls that all those compiles have inlined.
    inlined,
    /// Times that a running loop moved into compiled code.
    osr_entries,
    /// Times that compiled code went back to the interpreter.
    side_exits,
    /// Compiles that failed, leaving their function in the interpreter.
    failed,
}

/// The sums over all of an engine's compiles.
#[derive(Default)]
pub struct CompilerTotals {
    compiles: u64,
    bytecode: usize,
    machine_code: usize,
    pass_times: Vec<(&'static str, Duration)>,
    rules_fired: BTreeMap<&'static str, u64>,
}

impl CompilerTotals {
    pub fn add(&mut self, bytecode: usize, machine_code: usize, report: &Report) {
        self.compiles += 1;
        self.bytecode += bytecode;
        self.machine_code += machine_code;
        for &(pass, time) in &report.pass_times {
            match self.pass_times.iter_mut().find(|(known, _)| *known == pass) {
                Some((_, total)) => *total += time,
                None => self.pass_times.push((pass, time)),
            }
        }
        report.rules_fired.iter().for_each(|&(rule, count)| *self.rules_fired.entry(rule).or_default() += count);
    }

    pub fn print(&self) {
        print(&self.to_string());
    }
}

impl fmt::Display for CompilerTotals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "[stats] {} compiles of {} bytes into {}", self.compiles, self.bytecode, self.machine_code)?;
        for (pass, time) in &self.pass_times {
            writeln!(f, "[stats] pass {pass:<26}{:10.3} ms", time.as_secs_f64() * 1e3)?;
        }
        self.rules_fired.iter().try_for_each(|(rule, count)| writeln!(f, "[stats] rule {rule:<26}{count:10}"))
    }
}
