//! The compiles that are waiting, and the threads that take them, hottest first.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex, MutexGuard};
use skerry_jit::Entry;
use skerry_jit::tuning::MAX_COMPILE_THREADS;

use super::compile::compile;
use crate::Module;
use crate::module::ModuleData;
use crate::runtime::os;

pub struct Job {
    pub function: u32,
    pub entry: Entry,
    /// Grows as the function goes on being interpreted, relative to what compiling it costs.
    pub heat: Arc<AtomicU64>,
    /// Whether the running thread should do it itself.
    pub is_awaited: bool,
}

impl Job {
    fn run(&self, module: &ModuleData) {
        compile(module, module.functions.called(self.function), self.entry);
    }
}

/// Threads start when there is work for them, and end when this is dropped.
pub struct CompileQueue {
    shared: Arc<Shared>,
    /// The default is worked out only when it is needed, since that reads files.
    max_threads: Option<usize>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_work: Condvar,
    is_idle: Condvar,
}

#[derive(Default)]
struct State {
    /// A waiting job does not keep its module alive.
    waiting: Vec<(Weak<ModuleData>, Job)>,
    running: usize,
    threads: usize,
    is_closed: bool,
}

impl CompileQueue {
    pub fn new(max_threads: Option<usize>) -> Self {
        Self { shared: Arc::default(), max_threads }
    }

    /// Without any thread to do it, the compile happens here and now.
    pub fn submit(&self, module: &Module, job: Job) {
        let max_threads = self.max_threads.unwrap_or_else(|| (os::cores() - 1).clamp(1, MAX_COMPILE_THREADS));
        let mut state = self.shared.state.lock();
        if state.threads < max_threads && state.threads <= state.running + state.waiting.len() {
            let shared = self.shared.clone();
            let spawned = std::thread::Builder::new().name("skerry-compile".into()).spawn(move || shared.work());
            state.threads += usize::from(spawned.is_ok());
        }
        if state.threads == 0 || job.is_awaited {
            drop(state);
            return job.run(&module.0);
        }
        state.waiting.push((Arc::downgrade(&module.0), job));
        self.shared.has_work.notify_one();
    }

    pub fn wait_until_idle(&self) {
        let mut state = self.shared.state.lock();
        self.shared.is_idle.wait_while(&mut state, |state| state.running > 0 || !state.waiting.is_empty());
    }
}

impl Drop for CompileQueue {
    fn drop(&mut self) {
        self.shared.state.lock().is_closed = true;
        self.shared.has_work.notify_all();
    }
}

impl Shared {
    fn work(&self) {
        let mut state = self.state.lock();
        while !state.is_closed {
            let Some(hottest) =
                (0..state.waiting.len()).rev().max_by_key(|&index| state.waiting[index].1.heat.load(Ordering::Relaxed))
            else {
                self.is_idle.notify_all();
                self.has_work.wait(&mut state);
                continue;
            };
            let (module, job) = state.waiting.remove(hottest);
            state.running += 1;
            MutexGuard::unlocked(&mut state, || module.upgrade().into_iter().for_each(|module| job.run(&module)));
            state.running -= 1;
        }
    }
}
