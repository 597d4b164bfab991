//! The five configurations in which every behaviour is tested.

use skerry::{Config, Engine, TierStats};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// What users get: the cost model, and compiles in the background.
    Default,
    Interp,
    /// Every function is compiled at its first call, with no profile.
    Jit,
    /// Compiles almost at once, which forces OSR, side exits and thin profiles.
    Eager,
    /// `Eager` with explicit bounds checks and nothing wider than AVX2.
    EagerChecked,
}

impl Mode {
    pub const ALL: [Mode; 5] = [Mode::Default, Mode::Interp, Mode::Jit, Mode::Eager, Mode::EagerChecked];

    /// The environment variables that select this mode.
    pub fn flags(self) -> Vec<(&'static str, &'static str)> {
        [&[("SKERRY_VERIFY", "1")], super::mode_flags::MODES[self as usize]].concat()
    }

    pub fn config(self) -> Config {
        let flags = self.flags();
        Config::from_vars(|name| flags.iter().find(|(flag, _)| *flag == name).map(|(_, value)| value.to_string()))
            .unwrap()
    }

    pub fn engine(self) -> Engine {
        Engine::new(&self.config()).unwrap()
    }

    pub fn is_eager(self) -> bool {
        matches!(self, Mode::Eager | Mode::EagerChecked)
    }

    /// Checks that a module whose code ran a few times was compiled if this mode promises so, and never failed to.
    pub fn assert_compiled_as_promised(self, stats: &TierStats) {
        assert_eq!(stats.failed, 0, "a compile failed in {self:?} mode");
        match self {
            Mode::Default => {}
            Mode::Interp => assert_eq!(compiles(stats), 0, "code was compiled in {self:?} mode"),
            _ => assert!(compiles(stats) > 0, "nothing was compiled in {self:?} mode"),
        }
    }
}

/// Compiles of either kind: from a function's entry, or from one of its loops.
pub fn compiles(stats: &TierStats) -> u64 {
    stats.compiled + stats.osr_compiled
}

/// Runs `test` on a fresh engine for each mode, and returns what each run gave.
pub fn in_every_mode<T>(mut test: impl FnMut(&Engine) -> T) -> [(Mode, T); 5] {
    Mode::ALL.map(|mode| {
        // The harness shows this only for a failed test, where the last line names the mode at fault.
        println!("in {mode:?} mode");
        (mode, test(&mode.engine()))
    })
}
