//! The host's worker threads.
//!
//! One caller at a time has the pool; another runs all its shares itself. The caller posts its work in each worker's
//! mailbox, and whoever takes it out runs that share, and then marks the mailbox as empty. That is the worker, or the
//! caller once its own share is done, so a short loop never waits for a worker to wake. The caller returns when all
//! mailboxes are empty.
//!
//! A worker has the same share of every loop, so its data stays in its cache. It spins a while before it sleeps.
//! It says that it sleeps before its last look at the mailbox, and the caller posts before it reads that, so one of
//! them sees the other.
//!
//! A short loop's time goes to the lines of the cache that pass from core to core, each of which can take 130 ns. So a
//! mailbox is one line, and it names the others that the work reads, which then travel together.

use std::cell::Cell;
use std::hint;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::lines::Lines;
use super::stacks;
use super::statics::protection;
use crate::base::settings::settings;

const SPIN: Duration = Duration::from_micros(300);
/// How often a waiting worker looks at its mailbox before it looks at the clock, which takes longer.
const LOOKS: u32 = 64;

const EMPTY: u8 = 0;
const POSTED: u8 = 1;
const TAKEN: u8 = 2;

#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    state: AtomicU8,
    asleep: AtomicBool,
    work: Cell<Option<*const dyn Fn(usize)>>,
    /// [`Lines`], which a worker may ask for before it knows that the work is its own.
    reads: [AtomicU64; 3],
}

// SAFETY: `work` is written by the pool's holder while the mailbox is empty, and read by whoever has taken it.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    /// # Safety
    ///
    /// The mailbox is empty, the caller has the pool, and `work` lasts until the mailbox is empty again.
    unsafe fn post(&self, work: &dyn Fn(usize), reads: [Lines; 3]) {
        // SAFETY: only the lifetime changes.
        self.work.set(Some(unsafe { std::mem::transmute::<&dyn Fn(usize), *const dyn Fn(usize)>(work) }));
        self.reads.iter().zip(reads).for_each(|(place, lines)| place.store(lines.0, Ordering::Relaxed));
        self.state.store(POSTED, Ordering::SeqCst);
    }

    fn is_posted(&self) -> bool {
        self.state.load(Ordering::SeqCst) == POSTED
    }

    /// Runs the share, unless another thread has taken it.
    fn take(&self, share: usize) {
        if self.state.compare_exchange(POSTED, TAKEN, Ordering::Acquire, Ordering::Relaxed).is_ok() {
            // SAFETY: the work lasts until the mailbox is empty.
            self.work.get().into_iter().for_each(|work| unsafe { (*work)(share) });
            self.state.store(EMPTY, Ordering::Release);
        }
    }

    fn wait_for_post(&self) {
        let mut idle_since = None;
        loop {
            for _ in 0..LOOKS {
                if self.is_posted() {
                    return;
                }
                hint::spin_loop();
            }
            if idle_since.get_or_insert_with(Instant::now).elapsed() >= SPIN {
                self.asleep.store(true, Ordering::SeqCst);
                if !self.is_posted() {
                    thread::park();
                }
                self.asleep.store(false, Ordering::Relaxed);
                idle_since = None;
            }
        }
    }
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

fn serve(mailbox: &Mailbox, share: usize) {
    protection::renounce();
    loop {
        mailbox.wait_for_post();
        mailbox.reads.iter().for_each(|lines| Lines(lines.load(Ordering::Relaxed)).prefetch());
        mailbox.take(share);
    }
}

/// Calls `work` once for each number below `shares`, in parallel, and waits. It `reads` what the caller has just written.
///
/// # Safety
///
/// `work` may be called from several threads at once, and does not unwind.
pub(super) unsafe fn run(shares: usize, work: &dyn Fn(usize), reads: [Lines; 2]) {
    static POOL: LazyLock<Mutex<Workers>> = LazyLock::new(|| Mutex::new(spawn()));
    // While another host thread has the workers, the cores are busy anyway.
    let Some(pool) = (shares > 1).then(|| POOL.try_lock()).flatten() else {
        return (0..shares).for_each(work);
    };
    let (helpers, reads) = (&pool[..pool.len().min(shares - 1)], [Lines::of(work), reads[0], reads[1]]);
    for (mailbox, thread) in helpers {
        // SAFETY: each holder of the pool waits below until its mailboxes are empty.
        unsafe { mailbox.post(work, reads) };
        if mailbox.asleep.load(Ordering::SeqCst) {
            thread.unpark();
        }
    }
    work(0);
    (helpers.len() + 1..shares).for_each(work);
    for (share, (mailbox, _)) in (1..).zip(helpers).filter(|(_, (mailbox, _))| mailbox.is_posted()) {
        mailbox.take(share);
    }
    let mut spins = 0_u32;
    for (mailbox, _) in helpers {
        while mailbox.state.load(Ordering::Acquire) != EMPTY {
            spins = spins.saturating_add(1);
            if spins < 4096 { hint::spin_loop() } else { thread::yield_now() }
        }
    }
}
