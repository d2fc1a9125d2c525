//! `parallel` blocks, whose threads meet at barriers.
//!
//! The race analysis takes it that all threads wait at the *same* barrier, so each barrier checks
//! that. On a GPU thread 0 posts its barrier's number, and the others compare. On host cores
//! [`team`] does.

use std::sync::Arc;

use parking_lot::Mutex;

use super::dealing::share_out;
use super::flat::Iteration;
use super::team::Team;
use crate::exec::Reducer;
use crate::exec::cpu::Place;
use crate::exec::cpu::team::{self, END};
use crate::exec::geometry::Chunk;
use crate::exec::gpu::{self, Activity};
use crate::exec::standing::Standing;
use crate::kernel::iter::space::{Space, Taking};
use crate::kernel::reduce;
use crate::types::integer::Exact;

/// One thread of a `parallel` block.
#[derive(Clone, Copy)]
pub struct Thread {
    number: u32,
    count: u32,
    on_gpu: bool,
}

/// Waits for the team, and gives the number that thread 0 brought.
#[inline(always)]
fn meet(number: u32) -> u32 {
    let posted = gpu::team_variable::<Thread, u32>();
    // SAFETY: the barriers order the one write and the reads, also against the next round's.
    unsafe {
        if gpu::thread() == 0 {
            posted.write(number);
        }
        gpu::barrier();
        let number = posted.read();
        gpu::barrier();
        number
    }
}

impl Team {
    /// The threads that a `parallel` block will have.
    #[inline(always)]
    #[track_caller]
    pub fn threads(self, num_threads: Option<Exact>) -> usize {
        self.size(num_threads) as usize
    }

    /// `parallel`; gives each thread's partial result. A barrier must stand before it.
    #[inline(always)]
    #[track_caller]
    pub fn parallel<R: Reducer>(
        self,
        threads: usize,
        reducer: R,
        body: impl Fn(Thread, &mut R::Partial) + Sync,
    ) -> R::Partial {
        let count = threads as u32;
        if !self.on_gpu {
            let partials: Vec<_> = (0..threads).map(|_| Mutex::new(reducer.identity())).collect();
            team::run(count, |number| {
                let mut partial = reducer.identity();
                body(Thread { number: number as u32, count, on_gpu: false }, &mut partial);
                *partials[number].lock() = partial;
            });
            return partials.into_iter().map(Mutex::into_inner).reduce(R::combine).expect("a team has a thread");
        }
        let mut partial = reducer.identity();
        Activity::in_block(count).publish();
        if gpu::thread() < count {
            let thread = Thread { number: gpu::thread(), count, on_gpu: true };
            body(thread, &mut partial);
            thread.barrier(END);
        } else {
            // The hardware's barrier counts every thread of the team.
            while meet(0) != END {}
        }
        partial
    }
}

impl Thread {
    /// A thread that shares its loops with no other.
    pub const ALONE: Self = Self { number: 0, count: 1, on_gpu: false };

    /// The calling thread, for a directive in a `#[declare_target]` function.
    #[inline(always)]
    #[track_caller]
    pub fn current() -> Self {
        let on_gpu = gpu::is_running();
        let (number, count, in_loop) = if Standing::current().is_alone() {
            (0, 1, false)
        } else if on_gpu {
            let activity = Activity::current();
            (gpu::thread(), activity.threads(), activity.is_loop())
        } else {
            let place = Place::current();
            (place.thread() as u32, place.threads as u32, place.in_loop)
        };
        assert!(!in_loop, "this directive needs all threads of a `parallel` block, but stands inside a parallel loop");
        Self { number, count, on_gpu }
    }

    /// The calling team, for a `distribute` in a function. It meets no barrier.
    #[inline(always)]
    pub fn as_its_team() -> Self {
        let (number, count) =
            if gpu::is_running() { (gpu::team() as usize, gpu::teams() as usize) } else { Place::current().team };
        Self { number: number as u32, count: count as u32, ..Self::ALONE }
    }

    #[inline(always)]
    pub fn number(self) -> usize {
        self.number as usize
    }

    #[inline(always)]
    pub(crate) fn count(self) -> usize {
        self.count as usize
    }

    #[inline(always)]
    pub(crate) fn is_on_gpu(self) -> bool {
        self.on_gpu
    }

    #[inline(always)]
    #[track_caller]
    pub fn barrier(self, number: u32) {
        if !self.on_gpu {
            if self.count > 1 {
                team::wait_at_barrier(number);
            }
        } else if self.count > 1 || Activity::current().is_block() {
            assert!(meet(number) == number, "not all threads of the team reach this barrier");
        }
    }

    /// `for`: this thread's share of the items.
    #[inline(always)]
    pub fn share<S: Space>(self, space: S, schedule: Chunk, mut body: impl FnMut(S::Item, Iteration)) {
        let len = space.len();
        // Host threads that took turns would all write to each cache line.
        let takes_stretches = !gpu::is_running() && matches!(schedule, Chunk::Any) && team::has_host_threads();
        let schedule = if takes_stretches { Chunk::Even } else { schedule };
        share_out(
            len,
            schedule,
            self.number(),
            self.count as usize,
            #[inline(always)]
            |number| {
                // SAFETY: each number falls to one thread.
                body(unsafe { space.item(number, Taking::PLAIN) }, Iteration::new(number, len));
            },
        );
    }

    /// `copyprivate`: gives each thread's variable the value of thread 0's.
    ///
    /// # Safety
    ///
    /// All threads of the block call it, and `Tag` is this call's own.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn broadcast<Tag, T: Clone + Send + Sync + 'static>(self, _: Tag, barrier: u32, variable: &mut T) {
        if self.count == 1 {
            return;
        }
        if self.on_gpu {
            let posted = gpu::team_variable::<Tag, T>();
            // SAFETY: the memory is this call's own, and the barriers order its one write, its reads and its drop.
            unsafe {
                (self.number == 0).then(|| posted.write(variable.clone()));
                self.barrier(barrier);
                (self.number != 0).then(|| variable.clone_from(&*posted));
                self.barrier(barrier);
                (self.number == 0).then(|| posted.drop_in_place());
            }
        } else if let Some(commons) = team::commons() {
            (self.number == 0).then(|| commons.posted.lock().replace(Arc::new(variable.clone())));
            self.barrier(barrier);
            let posted = commons.posted.lock().clone().expect("thread 0 has posted it");
            (self.number != 0).then(|| variable.clone_from(posted.downcast_ref().expect("it is this variable's")));
            self.barrier(barrier);
            (self.number == 0).then(|| commons.posted.lock().take());
        }
    }

    /// Has one thread hand `finish` the total of the threads' partial results.
    ///
    /// # Safety
    ///
    /// All threads of the block call it, and `Tag` is this call's own.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn total<Tag, R: Reducer<Partial: 'static>>(
        self,
        _: Tag,
        barrier: u32,
        _: R,
        partial: R::Partial,
        finish: impl FnOnce(R::Partial),
    ) {
        self.barrier(barrier);
        if !self.on_gpu {
            return team::total::<R>(self.number(), self.count as usize, partial).map_or((), finish);
        }
        // SAFETY: all threads of the block are here, as the barrier has checked, and `Tag` gives this call
        // team memory of its own.
        let total = unsafe { reduce::across_team::<Tag, R>(partial, self.count, || self.barrier(barrier)) };
        if self.number == 0 {
            finish(total);
        }
    }
}
