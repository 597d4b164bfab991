//! An engine's settings, and the environment flags that stand for them.

use std::str::FromStr;

/// Which tiers run a module's functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// Start in the interpreter and compile what is hot.
    #[default]
    Auto,
    /// Only interpret. The interpreter still profiles.
    Interp,
    /// Compile each function at its first call, without a profile, and wait for it.
    Jit,
}

/// The widest instructions that compiled code may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cpu {
    /// Whatever this processor has.
    #[default]
    Native,
    /// Nothing beyond AVX2 and BMI2.
    Avx2,
}

/// Something to report on standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Log {
    /// Each compile, entry into a running loop and side exit.
    Tiers,
    /// Totals for the compiler, printed by [`Engine::log_stats`](crate::Engine::log_stats).
    Stats,
}

/// Something that the engine can do without. Parse one from its name to get any optional [`Pass`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// Moving a running loop into compiled code.
    Osr,
    /// Leaving paths that never ran out of compiled code.
    SideExits,
    /// Catching accesses past the end of memory with page faults, in place of explicit checks.
    GuardPages,
    /// An optional pass of the compiler.
    Pass(Pass),
}

/// An optional pass of the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass(pub(crate) &'static str);

impl FromStr for Feature {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        let mut choices =
            vec![("osr", Feature::Osr), ("side-exits", Feature::SideExits), ("guard-pages", Feature::GuardPages)];
        choices.extend(skerry_jit::optional_passes().map(|name| (name, Feature::Pass(Pass(name)))));
        choose("SKERRY_DISABLE", name, &choices)
    }
}

/// A flag has a value that means nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("invalid value {value:?} for {flag}: expected {expected}")]
pub struct ConfigError {
    flag: &'static str,
    value: String,
    expected: String,
}

/// The settings of an [`Engine`](crate::Engine).
///
/// None changes what a program computes, beyond NaN bits and the depth at which the stack runs out.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(crate) tier: Tier,
    pub(crate) threshold: Option<u32>,
    pub(crate) compile_threads: Option<usize>,
    pub(crate) disabled: Vec<Feature>,
    pub(crate) cpu: Cpu,
    pub(crate) verify: bool,
    pub(crate) logs: Vec<Log>,
    pub(crate) dump: Option<String>,
    pub(crate) perf_map: bool,
}

impl Config {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The settings that the `SKERRY_*` environment variables ask for.
    pub fn from_env() -> Result<Self, ConfigError> {
        Self::from_vars(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// Like [`Config::from_env`], with the variables looked up by `var`. An empty value counts as unset.
    pub fn from_vars(var: impl Fn(&str) -> Option<String>) -> Result<Self, ConfigError> {
        let flag = |name: &'static str| var(name).filter(|value| !value.is_empty()).map(|value| (name, value));
        let mut config = Config::new();
        if let Some((name, value)) = flag("SKERRY_TIER") {
            config.tier(choose(name, &value, &[("auto", Tier::Auto), ("interp", Tier::Interp), ("jit", Tier::Jit)])?);
        }
        if let Some((name, value)) = flag("SKERRY_THRESHOLD") {
            config.threshold(count(name, &value)?);
        }
        if let Some((name, value)) = flag("SKERRY_COMPILE_THREADS") {
            config.compile_threads(count(name, &value)? as usize);
        }
        if let Some((_, value)) = flag("SKERRY_DISABLE") {
            for item in value.split(',') {
                config.disable(item.trim().parse()?);
            }
        }
        if let Some((name, value)) = flag("SKERRY_CPU") {
            config.cpu(choose(name, &value, &[("native", Cpu::Native), ("avx2", Cpu::Avx2)])?);
        }
        if let Some((name, value)) = flag("SKERRY_VERIFY") {
            config.verify(choose(name, &value, &[("0", false), ("1", true)])?);
        }
        if let Some((name, value)) = flag("SKERRY_LOG") {
            for item in value.split(',') {
                config.log(choose(name, item.trim(), &[("tiers", Log::Tiers), ("stats", Log::Stats)])?);
            }
        }
        if let Some((_, value)) = flag("SKERRY_DUMP") {
            config.dump(value);
        }
        Ok(config)
    }

    /// Chooses the tiers.
    pub fn tier(&mut self, tier: Tier) -> &mut Self {
        self.tier = tier;
        self
    }

    /// Compiles a function after this many calls or loop iterations, in place of the cost model.
    pub fn threshold(&mut self, count: u32) -> &mut Self {
        self.threshold = Some(count);
        self
    }

    /// Sets the most threads that compile in the background. With none, the running thread compiles and waits, which
    /// makes a run repeatable. The default leaves one core to the program.
    pub fn compile_threads(&mut self, count: usize) -> &mut Self {
        self.compile_threads = Some(count);
        self
    }

    /// Turns `feature` off.
    pub fn disable(&mut self, feature: Feature) -> &mut Self {
        self.disabled.push(feature);
        self
    }

    /// Limits the instructions that compiled code uses.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.cpu = cpu;
        self
    }

    /// Checks the graph after each pass, and the register allocation. Any failure in the compiler ends the process.
    pub fn verify(&mut self, verify: bool) -> &mut Self {
        self.verify = verify;
        self
    }

    /// Turns a report on.
    pub fn log(&mut self, log: Log) -> &mut Self {
        self.logs.push(log);
        self
    }

    /// Prints, on standard error, each stage of compiling the function with this name or index.
    pub fn dump(&mut self, function: impl Into<String>) -> &mut Self {
        self.dump = Some(function.into());
        self
    }

    /// Names generated code in `/tmp/perf-PID.map`, where `perf` looks for it.
    pub fn perf_map(&mut self, write: bool) -> &mut Self {
        self.perf_map = write;
        self
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        !self.disabled.contains(&feature)
    }

    pub(crate) fn logs(&self, log: Log) -> bool {
        self.logs.contains(&log)
    }
}

fn choose<T: Copy>(flag: &'static str, value: &str, choices: &[(&str, T)]) -> Result<T, ConfigError> {
    choices.iter().find(|(name, _)| *name == value).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        ConfigError { flag, value: value.to_owned(), expected: format!("one of {}", names.join(", ")) }
    })
}

fn count(flag: &'static str, value: &str) -> Result<u32, ConfigError> {
    value.parse().map_err(|_| ConfigError {
        flag,
        value: value.to_owned(),
        expected: format!("a count from 0 to {}", u32::MAX),
    })
}
