//! The host's worker threads.
//!
//! One caller at a time has the pool; another runs all its shares itself. The caller posts a pointer to its
//! task in each worker's mailbox, and whoever swaps it out again runs that share. That is the worker, or the
//! caller once its own share is done, so a short loop never waits for a worker to wake. The caller returns when
//! the task's count of unfinished shares is zero, and a worker does not touch the task after it has counted.
//!
//! A worker has the same share of every loop, so its data stays in its cache. It spins a while before it sleeps.
//! It says that it sleeps before its last look at the mailbox, and the caller posts before it reads that, so one of
//! them sees the other.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, ptr};

use parking_lot::Mutex;

use super::stacks;
use super::statics::protection;
use crate::base::settings::settings;

const SPIN: Duration = Duration::from_micros(300);

#[repr(align(64))]
struct Task<'a> {
    work: &'a dyn Fn(usize),
    unfinished: AtomicUsize,
}

#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    task: AtomicPtr<Task<'static>>,
    asleep: AtomicBool,
}

type Workers = Vec<(&'static Mailbox, Thread)>;

/// How many threads share a loop, the caller among them.
pub(crate) fn workers() -> usize {
    settings().map_or(1, |settings| settings.host_threads)
}

fn spawn() -> Workers {
    let spawn = |share| {
        let mailbox: &Mailbox = Box::leak(Box::default());
        let builder = thread::Builder::new().name(format!("omp-{share}")).stack_size(stacks::bytes());
        builder.spawn(move || serve(mailbox, share)).ok().map(|handle| (mailbox, handle.thread().clone()))
    };
    (1..workers()).map_while(spawn).collect()
}

/// A task leads through a chain of closures in its callers' frames, each of which would be a miss in the cache.
fn prefetch_frames(task: *const i8) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..1024).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every such processor has the instruction, which takes any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(task.wrapping_add(offset)) };
    }
    _ = task;
}

fn serve(mailbox: &Mailbox, share: usize) {
    protection::renounce();
    loop {
        let idle_since = Instant::now();
        while mailbox.task.load(Ordering::Relaxed).is_null() {
            if idle_since.elapsed() < SPIN {
                hint::spin_loop();
                continue;
            }
            mailbox.asleep.store(true, Ordering::SeqCst);
            if mailbox.task.load(Ordering::SeqCst).is_null() {
                thread::park();
            }
            if mailbox.asleep.swap(false, Ordering::Relaxed) {
                break;
            }
        }
        prefetch_frames(mailbox.task.load(Ordering::Relaxed).cast());
        // SAFETY: `run` does not return before every share that was taken has been counted.
        if let Some(task) = unsafe { mailbox.task.swap(ptr::null_mut(), Ordering::Acquire).as_ref() } {
            (task.work)(share);
            task.unfinished.fetch_sub(1, Ordering::Release);
        }
    }
}

/// Calls `work` once for each number below `shares`, in parallel, and waits.
///
/// # Safety
///
/// `work` may be called from several threads at once, and does not unwind.
pub(crate) unsafe fn run(shares: usize, work: &dyn Fn(usize)) {
    static POOL: LazyLock<Mutex<Workers>> = LazyLock::new(|| Mutex::new(spawn()));
    // While another host thread has the workers, the cores are busy anyway.
    let Some(pool) = (shares > 1).then(|| POOL.try_lock()).flatten() else {
        return (0..shares).for_each(work);
    };
    let helpers = &pool[..pool.len().min(shares - 1)];
    let task = Task { work, unfinished: AtomicUsize::new(helpers.len()) };
    for (mailbox, thread) in helpers {
        mailbox.task.store((&raw const task).cast_mut().cast(), Ordering::SeqCst);
        if mailbox.asleep.load(Ordering::SeqCst) {
            thread.unpark();
        }
    }
    work(0);
    (helpers.len() + 1..shares).for_each(work);
    for (share, (mailbox, _)) in (1..).zip(helpers) {
        if !mailbox.task.load(Ordering::Relaxed).is_null()
            && !mailbox.task.swap(ptr::null_mut(), Ordering::Relaxed).is_null()
        {
            work(share);
            task.unfinished.fetch_sub(1, Ordering::Relaxed);
        }
    }
    let mut spins = 0_u32;
    while task.unfinished.load(Ordering::Acquire) != 0 {
        spins = spins.saturating_add(1);
        if spins < 4096 { hint::spin_loop() } else { thread::yield_now() }
    }
}
