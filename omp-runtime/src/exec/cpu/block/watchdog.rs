//! The host thread that gives a block more carriers when one of its threads keeps the others from running.
//!
//! It cannot tell waiting from working, and either way more carriers are correct. But they make barriers slow,
//! so it is patient, and helps in two steps: first with one carrier for all threads that are ready, and then
//! with one for each. Once it has helped a construct, it waits no longer than that construct then took to end.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Block, Work};
use crate::exec::cpu::statics::protection;
use crate::exec::cpu::{Place, pool, stacks};

const PATIENCE: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_millis(100);
/// After so long without a block, it frees their stacks and sleeps.
const IDLE: Duration = Duration::from_secs(2);
/// A second step that would add more than this, besides each worker's first, waits until other blocks have ended.
const MOST_CARRIERS: usize = 2048;

static BLOCKS: Mutex<Vec<Weak<Block>>> = Mutex::new(Vec::new());
/// The patience for each construct that has been helped.
static LEARNED: Mutex<BTreeMap<TypeId, Duration>> = Mutex::new(BTreeMap::new());
static CARRIERS: AtomicUsize = AtomicUsize::new(0);
static IS_ASLEEP: AtomicBool = AtomicBool::new(false);
static WATCHDOG: LazyLock<Thread> = LazyLock::new(|| {
    let spawned = thread::Builder::new().name("omp-watchdog".into()).spawn(watch);
    spawned.expect("cannot start the thread that watches `parallel` blocks").thread().clone()
});

pub(super) fn watched_block() -> Arc<Block> {
    LazyLock::force(&WATCHDOG);
    let block = Arc::default();
    BLOCKS.lock().push(Arc::downgrade(&block));
    block
}

/// The caller has locked its block, so the watchdog's last look either sees that or came after it said that it sleeps.
pub(super) fn wake() {
    if IS_ASLEEP.load(Ordering::Relaxed) && IS_ASLEEP.swap(false, Ordering::Relaxed) {
        WATCHDOG.unpark();
    }
}

pub(super) fn note_help(construct: TypeId, then_took: Duration) {
    LEARNED.lock().insert(construct, then_took.clamp(*PATIENCE.start(), *PATIENCE.end()));
    WATCHDOG.unpark();
}

fn watch() {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let (mut busy, mut last_busy) = (0_usize, Instant::now());
    loop {
        let is_idle = last_busy.elapsed() > IDLE;
        IS_ASLEEP.store(is_idle, Ordering::Relaxed);
        let blocks: Vec<_> = {
            let mut all = BLOCKS.lock();
            all.retain(|block| block.strong_count() > 0);
            all.iter().filter_map(Weak::upgrade).collect()
        };
        let teams_per_core = busy.div_ceil(cores).max(1) as u32;
        busy = blocks.into_iter().filter(|block| look_at(block, teams_per_core)).count();
        if busy > 0 {
            last_busy = Instant::now();
        } else if is_idle {
            stacks::free_spares();
            while IS_ASLEEP.load(Ordering::Relaxed) {
                thread::park();
            }
            last_busy = Instant::now();
        }
        let least_patience = LEARNED.lock().values().min().copied();
        thread::park_timeout(least_patience.unwrap_or(*PATIENCE.end()) / 2);
    }
}

/// Helps the block if it needs that, and says whether it has been in use.
fn look_at(block: &Arc<Block>, teams_per_core: u32) -> bool {
    let Ok(mut state) = block.state.try_lock() else { return true };
    let was_used = std::mem::take(&mut state.was_used);
    let Some(Work { construct, place, .. }) = state.work else { return was_used };
    let patience = LEARNED.lock().get(&construct).copied().unwrap_or(*PATIENCE.end());
    let now = Instant::now();
    let stall = state.schedule.longest_stall(now);
    if state.helped_since.is_none() {
        if stall >= patience {
            state.helped_since = Some(now);
            let carrier = state.schedule.add_carrier();
            if spawn(block, carrier, place) {
                state.schedule.hand_over_ready(carrier);
            }
        }
    // Where teams outnumber cores, a stall may only mean that the carrier has had none.
    } else if stall >= patience * teams_per_core {
        let wanted = state.schedule.crowding().len();
        if CARRIERS.load(Ordering::Relaxed) + wanted <= MOST_CARRIERS + pool::workers() {
            let carriers: Vec<_> = (0..wanted).map(|_| state.schedule.add_carrier()).collect();
            // They get their threads all at once, or those that spin would slow the start of the rest.
            drop(state);
            let started: Vec<_> = carriers.into_iter().take_while(|&carrier| spawn(block, carrier, place)).collect();
            block.lock().schedule.spread(started);
            block.changed.notify_all();
        }
    }
    true
}

/// Says whether it could. If not, the stall lasts, and the next look tries again.
fn spawn(block: &Arc<Block>, carrier: usize, place: Place) -> bool {
    /// A carrier only switches to its threads' stacks.
    const STACK_BYTES: usize = 128 << 10;

    struct Sent(Place);
    // SAFETY: only the block's threads follow a place's pointers, and the launch outlives them.
    unsafe impl Send for Sent {}

    let (block, place) = (Arc::clone(block), Sent(place));
    let carry = move || {
        protection::renounce();
        let _outer = { place }.0.enter();
        drop(block.carry(carrier, block.lock()));
        CARRIERS.fetch_sub(1, Ordering::Relaxed);
    };
    CARRIERS.fetch_add(1, Ordering::Relaxed);
    let spawned = thread::Builder::new().name("omp-carrier".into()).stack_size(STACK_BYTES).spawn(carry);
    spawned.inspect_err(|_| _ = CARRIERS.fetch_sub(1, Ordering::Relaxed)).is_ok()
}
