//! One step for a whole batch.
//!
//! Warm steps are too short to be worth a thread, and which steps are cold is not known ahead. So
//! the batch starts on the caller's thread and calls in help once it falls behind. The helpers live
//! for one call: a standing pool would start sooner, but would hang in a forked process.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::matcher::Matcher;

/// Well above a warm step.
const WARM_STEP: Duration = Duration::from_micros(10);
/// A few times the cost of starting a thread.
const PATIENCE: Duration = Duration::from_micros(200);
/// Fewer jobs than this do not repay a thread.
const JOBS_PER_THREAD: usize = 4;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(8));

pub struct Job<'a> {
    pub matcher: &'a mut Matcher,
    /// `None` fills the row without a step.
    pub token: Option<u32>,
    pub row: &'a mut [u32],
    pub accepted: bool,
}

impl Job<'_> {
    fn run(&mut self) {
        self.accepted = self.token.is_none_or(|token| self.matcher.accept(token));
        self.matcher.fill(self.row);
    }
}

/// Gives each matcher its token, then writes its next mask.
pub fn advance(jobs: &mut [Job<'_>]) {
    let mut deadline = Instant::now() + PATIENCE;
    let mut jobs = jobs.iter_mut();
    while Instant::now() < deadline {
        let Some(job) = jobs.next() else { return };
        job.run();
        deadline += WARM_STEP;
    }
    let threads = THREADS.min(jobs.len() / JOBS_PER_THREAD);
    let jobs = Mutex::new(jobs);
    let work = || std::iter::from_fn(|| jobs.lock().next()).for_each(Job::run);
    thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread can be started, this one does the work.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}
