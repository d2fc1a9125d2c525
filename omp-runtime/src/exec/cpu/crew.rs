//! Host threads that all run at once, for the host's constructs whose threads wait: for each other, or for devices.
//!
//! The [pool](super::pool) cannot serve those, since its caller runs the shares that no worker has taken yet. And it
//! stays free this way, for the regions that these threads launch. A member that has done its share waits for the next.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use parking_lot::Mutex;

use super::statics::protection;
use super::{Panic, stacks};

struct Share {
    work: *const dyn Fn(usize),
    number: usize,
    /// The caller waits until all of these are dropped.
    _unfinished: Sender<()>,
}

// SAFETY: the caller of `run` has promised that any thread may call `work`.
unsafe impl Send for Share {}

static IDLE: Mutex<Vec<Sender<Share>>> = Mutex::new(Vec::new());

fn hire() -> Sender<Share> {
    let (member, shares) = mpsc::channel();
    let builder = thread::Builder::new().name("omp-host".into()).stack_size(stacks::bytes());
    builder.spawn(move || serve(shares)).unwrap_or_else(|error| panic!("the host has no more threads: {error}"));
    member
}

fn serve(shares: Receiver<Share>) {
    protection::renounce();
    for share in shares {
        // SAFETY: `run` has `work` until the share is dropped.
        unsafe { (*share.work)(share.number) };
    }
}

/// Calls `work` with each number below `count`, each on a thread of its own, and waits. The caller has 0.
///
/// # Safety
///
/// `work` may be called from several threads at once, and does not unwind.
pub(super) unsafe fn run(count: usize, work: &dyn Fn(usize)) {
    if count == 0 {
        return;
    }
    let mut members = {
        let mut idle = IDLE.lock();
        let kept = idle.len().saturating_sub(count - 1);
        idle.split_off(kept)
    };
    // This can fail, so it comes before any of them has `work`.
    members.resize_with(count - 1, hire);
    let (unfinished, all_finished) = mpsc::channel();
    // SAFETY: only the lifetime changes, and nothing unwinds before the wait below.
    let erased = unsafe { std::mem::transmute::<&dyn Fn(usize), *const dyn Fn(usize)>(work) };
    for (number, member) in (1..).zip(&members) {
        _ = member.send(Share { work: erased, number, _unfinished: unfinished.clone() });
    }
    drop(unfinished);
    work(0);
    _ = all_finished.recv();
    IDLE.lock().append(&mut members);
}

/// Has a member run a block that a destructor starts during a panic, since a thread that unwinds stops at no barrier.
///
/// # Safety
///
/// Another thread may call `block`.
#[cold]
pub(super) unsafe fn stand_in(block: &dyn Fn()) {
    let failure = Mutex::new(None);
    let work = |number| {
        if number == 1 {
            *failure.lock() = panic::catch_unwind(AssertUnwindSafe(block)).err().map(Panic::caught);
            stacks::leave_launch();
        }
    };
    // SAFETY: the caller's promise, and `work` catches all panics.
    unsafe { run(2, &work) };
    if let Some(panic) = failure.into_inner() {
        panic.resume();
    }
}
