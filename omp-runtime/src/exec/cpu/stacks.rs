//! The stacks of blocks' threads.
//!
//! Each has `OMP_STACKSIZE` bytes, of which only the pages in use take memory, and a guard page. That makes
//! two memory maps, and Linux gives a process 65,530. So all workers share one store with a limit.
//!
//! A worker may always have one stack, which is enough while its threads end without pausing. Before one pauses,
//! the worker *reserves* a stack for each thread of the team, and waits if the limit does not allow that. It
//! keeps the reservation until its share of the launch ends. Those who have stacks may need a lock that the
//! waiting worker holds, so a holder of locks has a higher limit.

use std::cell::Cell;
use std::{fmt, io};

use corosensei::stack::DefaultStack;
use parking_lot::{Condvar, Mutex};

use crate::base::settings::{DEFAULT_HOST_STACK, settings};

const LIMIT: usize = 16 << 10;
const LIMIT_WITH_LOCK: usize = 24 << 10;

struct Store {
    /// The spare stacks, by the worker that last had them in its cache.
    shelves: Vec<Vec<DefaultStack>>,
    /// How many stacks exist.
    made: usize,
    reserved: usize,
}

static STORE: Mutex<Store> = Mutex::new(Store { shelves: Vec::new(), made: 0, reserved: 0 });
static RETURNED: Condvar = Condvar::new();

thread_local! {
    /// The stacks of this worker, between its blocks.
    static KEPT: Cell<Option<Stacks>> = const { Cell::new(None) };
    /// The locks that this worker has set, less those that it has unset.
    static LOCKS: Cell<usize> = const { Cell::new(0) };
}

/// One worker's stacks. They go back to the store when this is dropped.
#[derive(Default)]
pub(super) struct Stacks {
    worker: usize,
    spare: Vec<DefaultStack>,
    reserved: usize,
}

pub(super) struct NoStack(io::Error);

impl fmt::Display for NoStack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "there is no room for a thread's stack of {} bytes ({}); lower OMP_STACKSIZE", bytes(), self.0)
    }
}

/// The size of the stack of every thread that the runtime makes for regions.
pub(crate) fn bytes() -> usize {
    given_bytes().unwrap_or(DEFAULT_HOST_STACK)
}

fn given_bytes() -> Option<usize> {
    settings().ok()?.host_stack_bytes
}

impl Store {
    fn shelf(&mut self, worker: usize) -> &mut Vec<DefaultStack> {
        self.shelves.resize_with(self.shelves.len().max(worker + 1), Vec::new);
        &mut self.shelves[worker]
    }

    fn take_back(&mut self, stacks: &mut Stacks) {
        self.shelf(stacks.worker).append(&mut stacks.spare);
        self.reserved -= std::mem::take(&mut stacks.reserved);
        RETURNED.notify_all();
    }
}

impl Stacks {
    pub fn of_worker(worker: usize) -> Self {
        KEPT.try_with(Cell::take).ok().flatten().unwrap_or_else(|| Self { worker, spare: Vec::new(), reserved: 0 })
    }

    pub fn keep_for_worker(self) {
        _ = KEPT.try_with(|kept| kept.set(Some(self)));
    }

    /// Waits until the worker may have `count` stacks.
    #[inline]
    pub fn reserve(&mut self, count: usize) {
        if self.reserved >= count {
            return;
        }
        let (mut store, limit) = (STORE.lock(), if LOCKS.get() > 0 { LIMIT_WITH_LOCK } else { LIMIT });
        store.take_back(self);
        RETURNED.wait_while(&mut store, |store| store.reserved + count > limit);
        store.reserved += count;
        self.reserved = count;
        let shelf = store.shelf(self.worker);
        self.spare.extend(shelf.drain(shelf.len().saturating_sub(count)..));
    }

    pub fn take(&mut self) -> Result<DefaultStack, NoStack> {
        if let Some(stack) = self.spare.pop() {
            return Ok(stack);
        }
        let mut store = STORE.lock();
        let (own, is_full) = (store.shelf(self.worker).pop(), store.made >= LIMIT);
        if let Some(stack) = own.or_else(|| store.shelves.iter_mut().filter(|_| is_full).find_map(Vec::pop)) {
            return Ok(stack);
        }
        store.made += 1;
        drop(store);
        make().map_err(NoStack).inspect_err(|_| STORE.lock().made -= 1)
    }

    pub fn put_back(&mut self, stack: DefaultStack) {
        self.spare.push(stack);
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        if self.reserved > 0 || !self.spare.is_empty() {
            STORE.lock().take_back(self);
        }
    }
}

fn make() -> io::Result<DefaultStack> {
    let stack = DefaultStack::new(bytes())?;
    // With transparent huge pages, the first word of each stack could take 2 MiB.
    #[cfg(target_os = "linux")]
    {
        use corosensei::stack::Stack;
        let (start, end) = (stack.limit().get(), stack.base().get());
        // SAFETY: the range is the stack's own mapping, and this advice changes no contents.
        unsafe { libc::madvise(std::ptr::without_provenance_mut(start), end - start, libc::MADV_NOHUGEPAGE) };
    }
    Ok(stack)
}

/// Ends the calling worker's reservation.
pub(super) fn leave_launch() {
    LOCKS.set(0);
    _ = KEPT.try_with(Cell::take);
}

/// Gives the system back the memory of the stacks that no worker has.
pub(super) fn free_spares() {
    let mut store = STORE.lock();
    let shelves = std::mem::take(&mut store.shelves);
    store.made -= shelves.iter().map(Vec::len).sum::<usize>();
    drop(store);
}

/// Notes that the caller has set a lock (1) or unset one (-1).
#[inline(never)]
pub(crate) fn count_lock(change: isize) {
    LOCKS.set(LOCKS.get().saturating_add_signed(change));
}

/// Runs `work` on a stack of `OMP_STACKSIZE` bytes if that is set, since the caller is a worker too.
pub(super) fn on_given_stack<R>(work: impl FnOnce() -> R) -> R {
    if given_bytes().is_none() {
        return work();
    }
    struct Borrowed(Stacks, Option<DefaultStack>);
    impl Drop for Borrowed {
        fn drop(&mut self) {
            self.0.spare.extend(self.1.take());
        }
    }

    let mut borrowed = Borrowed(Stacks::default(), None);
    let stack = borrowed.0.take().unwrap_or_else(|error| panic!("{error}"));
    corosensei::on_stack(borrowed.1.insert(stack), work)
}
