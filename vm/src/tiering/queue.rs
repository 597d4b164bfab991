//! The compiles that are waiting, and the threads that take them, hottest first.
//!
//! While many are waiting, getting them out of the interpreter matters more than their last few percent, so they are
//! hurried. Each is done again, thoroughly, once the threads have nothing else to do.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};
use skerry_jit::Entry;
use skerry_jit::tuning::{HURRYING_BACKLOG, MAX_COMPILE_THREADS, REST_AFTER_REDOING};

use super::compile::{Pace, compile};
use crate::Module;
use crate::module::ModuleData;
use crate::runtime::os;

pub struct Job {
    pub function: u32,
    pub bytes: usize,
    pub entry: Entry,
    /// Grows as the function goes on being interpreted, relative to what compiling it costs.
    pub heat: Arc<AtomicU64>,
    /// Whether the running thread should do it itself.
    pub is_awaited: bool,
}

impl Job {
    /// Returns whether it worked.
    fn run(&self, module: &ModuleData, pace: Pace) -> bool {
        compile(module, module.functions.called(self.function), self.entry, pace)
    }

    fn redo(&self, module: &ModuleData) -> bool {
        let may_begin = module.functions.called(self.function).tier.lock().begin_redo(self.entry);
        may_begin && self.run(module, Pace::Thorough)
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

/// A job does not keep its module alive.
type Queued = (Weak<ModuleData>, Job);

#[derive(Default)]
struct State {
    waiting: Vec<Queued>,
    /// Those that were hurried.
    to_redo: Vec<Queued>,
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
            job.run(&module.0, Pace::Thorough);
            return;
        }
        state.to_redo.retain(|(owner, old)| {
            (owner.as_ptr(), old.function, old.entry) != (Arc::as_ptr(&module.0), job.function, job.entry)
        });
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

fn take_hottest(jobs: &mut Vec<Queued>) -> Option<Queued> {
    let hottest = (0..jobs.len()).rev().max_by_key(|&index| jobs[index].1.heat.load(Ordering::Relaxed))?;
    Some(jobs.remove(hottest))
}

impl Shared {
    fn work(&self) {
        let (mut state, mut rested) = (self.state.lock(), Instant::now());
        while !state.is_closed {
            if let Some((module, job)) = take_hottest(&mut state.waiting) {
                let backlog: usize = state.waiting.iter().map(|(_, job)| job.bytes).sum();
                let pace = if backlog > HURRYING_BACKLOG { Pace::Hurried } else { Pace::Thorough };
                if run(&mut state, &module, |module| job.run(module, pace)) && pace == Pace::Hurried {
                    state.to_redo.push((module, job));
                }
                continue;
            }
            self.is_idle.notify_all();
            let start = Instant::now();
            if start < rested {
                self.has_work.wait_until(&mut state, rested);
            } else if let Some((module, job)) = take_hottest(&mut state.to_redo) {
                run(&mut state, &module, |module| job.redo(module));
                rested = Instant::now() + start.elapsed() * REST_AFTER_REDOING;
            } else {
                self.has_work.wait(&mut state);
            }
        }
    }
}

/// Does `work` for a job with the queue unlocked, unless its module has gone. Returns whether that succeeded.
fn run(state: &mut MutexGuard<'_, State>, module: &Weak<ModuleData>, work: impl FnOnce(&ModuleData) -> bool) -> bool {
    state.running += 1;
    let has_worked = MutexGuard::unlocked(state, || module.upgrade().is_some_and(|module| work(&module)));
    state.running -= 1;
    has_worked
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Engine, Tier};

    #[test]
    fn a_compile_with_a_backlog_behind_it_is_hurried_and_then_redone() {
        let engine = Engine::new(Config::new().tier(Tier::Jit).verify(true)).unwrap();
        let module = Module::new(&engine, "(func) (func (call 0)) (func (call 0))").unwrap();
        let queue = CompileQueue::new(Some(1));
        let job = |function: u32| {
            module.0.function(function).unwrap();
            Job { function, bytes: HURRYING_BACKLOG + 1, entry: Entry::Call, heat: Arc::default(), is_awaited: false }
        };
        // No thread starts before the second is waiting too.
        queue.shared.state.lock().waiting.push((Arc::downgrade(&module.0), job(1)));
        queue.submit(&module, job(2));
        while module.tier_stats().recompiled == 0 {
            assert!(module.tier_stats().inlined < 2 || module.tier_stats().recompiled > 0, "nothing was hurried");
            std::thread::yield_now();
        }
        queue.wait_until_idle();
        let stats = module.tier_stats();
        assert_eq!((stats.compiled, stats.recompiled, stats.inlined), (2, 1, 2));
    }
}
