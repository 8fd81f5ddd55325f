//! Lets another thread pause or stop one partition's kernels.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::OnceLock;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::wide::Kernels;

const NAP: Duration = Duration::from_millis(5);

pub struct Control {
    pub kernels: Kernels,
    stopped: AtomicBool,
    paused: AtomicBool,
    progress: AtomicU64,
    /// A pool of its own, so that paused threads hold up no other partition.
    pool: OnceLock<ThreadPool>,
}

impl Control {
    pub fn new(kernels: Kernels) -> Self {
        let (stopped, paused, progress, pool) = Default::default();
        Self { kernels, stopped, paused, progress, pool }
    }

    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub fn set_paused(&self, paused: bool) {
        self.paused.store(paused, Relaxed);
    }

    /// Grows for as long as kernels get on with their work.
    pub fn progress(&self) -> u64 {
        self.progress.load(Relaxed)
    }

    /// Waits out a pause. After a stop it is false, and the kernel's output is meaningless.
    pub fn proceed(&self) -> bool {
        while self.paused.load(Relaxed) && !self.is_stopped() {
            std::thread::sleep(NAP);
        }
        self.progress.fetch_add(1, Relaxed);
        !self.is_stopped()
    }

    pub fn run<T: Send>(&self, kernel: impl FnOnce() -> T + Send) -> T {
        let build = || ThreadPoolBuilder::new().build().expect("threads cannot be started");
        self.pool.get_or_init(build).install(kernel)
    }
}
