//! Team-level code, and the `parallel for` loops in it.
//!
//! On a GPU all threads of a team walk through its code together. Arithmetic on primitives is
//! repeated by each; any other statement is run by thread 0, before a barrier, and what it declares
//! lives in team memory. On a CPU a team is one thread, and all of that folds away.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::ptr;
use std::sync::atomic::{Ordering, compiler_fence};

use super::dealing::share_out;
use super::flat::Iteration;
use super::league::Unaliased;
use crate::exec::Reducer;
use crate::exec::cpu::{Parallel, Place};
use crate::exec::geometry::{Chunk, DEFAULT_THREADS, Geometry};
use crate::exec::gpu::{self, Activity};
use crate::exec::standing::Inside;
use crate::kernel::iter::space::{Portion, Space, Taking};
use crate::kernel::reduce::{self, simd};
use crate::kernel::view::cells::Cells;
use crate::kernel::view::guarded::Guarded;
use crate::types::integer::Exact;

#[derive(Clone, Copy)]
pub struct Team {
    pub(crate) on_gpu: bool,
    /// The threads that a parallel construct may use.
    pub(crate) threads: u32,
    /// Whether the compiler knows that number.
    has_constant_size: bool,
    /// The part of the launch's dynamic team memory that no variable in scope has taken.
    free_memory: (usize, usize),
}

/// The clauses of a loop inside a team.
#[derive(Clone, Copy)]
pub struct LoopClauses {
    pub num_threads: Option<Exact>,
    pub schedule: Chunk,
}

/// A variable of team-level code.
pub struct TeamVariable<'a, T: ?Sized> {
    value: *mut T,
    team: Team,
    scope: PhantomData<&'a mut ()>,
}

/// The stack space for a `TeamVariable`, which only a CPU uses.
pub type Room<T> = MaybeUninit<T>;

#[allow(
    clippy::missing_safety_doc,
    reason = "all threads of the team make the same calls, and each `Tag` is one call's own"
)]
impl Team {
    #[inline(always)]
    pub(crate) fn on_gpu(constant_threads: u32, memory: usize) -> Self {
        let threads = if constant_threads == 0 { gpu::threads() } else { constant_threads };
        Self { on_gpu: true, threads, has_constant_size: constant_threads != 0, free_memory: (0, memory) }
    }

    #[inline(always)]
    pub(crate) fn on_cpu(geometry: &Geometry) -> Self {
        Self {
            on_gpu: false,
            threads: geometry.threads.unwrap_or(DEFAULT_THREADS),
            has_constant_size: false,
            free_memory: (0, geometry.team_memory),
        }
    }

    #[inline(always)]
    pub fn barrier(self) {
        if self.on_gpu {
            gpu::barrier();
        }
    }

    /// Runs `statements` once for the team. A barrier must follow.
    #[inline(always)]
    pub fn once(self, statements: impl FnOnce()) {
        if cfg!(omp_gpu) && self.on_gpu {
            if gpu::thread() != 0 {
                return;
            }
            // Or the optimiser may let all threads make the statements' first loads, which would race with their stores.
            compiler_fence(Ordering::SeqCst);
            Activity::TEAM_LEVEL.publish_alone();
        }
        statements();
    }

    #[inline(always)]
    pub(super) fn place<Tag, T>(self, room: &mut Room<T>) -> *mut T {
        if self.on_gpu { gpu::team_variable::<Tag, T>() } else { room.as_mut_ptr() }
    }

    /// A variable that thread 0 initialises. A barrier must follow.
    #[inline(always)]
    pub fn variable<Tag, T>(self, _: Tag, room: &mut Room<T>, initial: impl FnOnce() -> T) -> TeamVariable<'_, T> {
        let value = self.place::<Tag, T>(room);
        // SAFETY: the place is this variable's own, and no other thread is running team-level code.
        self.once(|| unsafe { value.write(initial()) });
        TeamVariable { value, team: self, scope: PhantomData }
    }

    /// An array of any rank, which all threads fill with `element`. A barrier must follow.
    ///
    /// `T` is nothing but elements, as the array expression `_shape` shows.
    #[inline(always)]
    pub unsafe fn array<Tag, T, E: Copy>(
        self,
        _: Tag,
        room: &mut Room<T>,
        element: E,
        _shape: impl FnOnce(E) -> T,
    ) -> TeamVariable<'_, T> {
        let value = self.place::<Tag, T>(room);
        // SAFETY: a `T` is that many `E`s, and the room is the team's own.
        unsafe {
            self.fill(
                value.cast(),
                const { if size_of::<E>() == 0 { 0 } else { size_of::<T>() / size_of::<E>() } },
                element,
            )
        };
        TeamVariable { value, team: self, scope: PhantomData }
    }

    /// An array whose length is known only at run time, in the launch's dynamic team memory. It
    /// also gives the team for the rest of the array's scope. A barrier must follow.
    #[inline(always)]
    #[track_caller]
    pub fn slice<E: Copy>(self, _scope: &mut Room<()>, element: E, len: usize) -> (Self, TeamVariable<'_, [E]>) {
        const { assert!(align_of::<E>() <= 16, "dynamic team memory is aligned to 16 bytes") };
        let (start, limit) = (self.free_memory.0.next_multiple_of(16), self.free_memory.1);
        let end = len.saturating_mul(size_of::<E>()).saturating_add(start);
        assert!(end <= limit || len == 0, "the team's arrays need more memory than `dyn_groupprivate` gives");
        let memory = if self.on_gpu { gpu::dynamic_team_memory() } else { Place::current().team_memory };
        let first = if end == start { ptr::dangling_mut() } else { memory.wrapping_add(start).cast::<E>() };
        // SAFETY: the elements lie in the launch's team memory, past those of the arrays in scope.
        unsafe { self.fill(first, len, element) };
        let variable =
            TeamVariable { value: ptr::slice_from_raw_parts_mut(first, len), team: self, scope: PhantomData };
        (Self { free_memory: (end, limit), ..self }, variable)
    }

    #[inline(always)]
    pub(crate) unsafe fn fill<E: Copy>(self, first: *mut E, len: usize, element: E) {
        let (mut index, step) = if self.on_gpu { (gpu::thread() as usize, self.threads as usize) } else { (0, 1) };
        while index < len {
            // SAFETY: the caller has room for `len` elements, and each has one writer.
            unsafe { first.add(index).write(element) };
            index += step;
        }
    }

    /// A value that is the same in all threads: each computes it if `primitive` says that this
    /// runs none of the user's code, and else thread 0 does.
    #[inline(always)]
    pub fn uniform<Tag, T: Copy>(self, tag: Tag, primitive: bool, value: impl FnOnce() -> T) -> T {
        self.handle(tag, primitive, value)
    }

    /// The same for the handle of a written variable, of which each thread may have a copy.
    #[inline(always)]
    pub fn handle<Tag, T: Handle>(self, _: Tag, primitive: bool, value: impl FnOnce() -> T) -> T {
        if !cfg!(omp_gpu) || primitive || !self.on_gpu {
            return value();
        }
        let slot = gpu::team_variable::<Tag, T>();
        gpu::barrier();
        // SAFETY: the barriers order the one write and the reads, also against the next round's.
        unsafe {
            self.once(|| slot.write(value()));
            gpu::barrier();
            let value = slot.read();
            gpu::barrier();
            value
        }
    }

    /// A serial loop whose body holds constructs.
    #[inline(always)]
    pub fn walk<S: Space>(self, space: S) -> Walk<S> {
        Walk { numbers: 0..space.len(), space }
    }

    /// `distribute`, inside `teams`: this team's share of the items.
    #[inline(always)]
    pub fn portion<S: Space>(self, space: S, schedule: Chunk) -> Portion<S> {
        let (team, teams) =
            if self.on_gpu { (gpu::team() as usize, gpu::teams() as usize) } else { Place::current().team };
        let run = schedule.len(space.len(), teams).unwrap_or(space.len().div_ceil(teams).max(1));
        Portion::new(space, run, team, teams)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn size(self, num_threads: Option<Exact>) -> u32 {
        let Some(asked) = num_threads else { return self.threads };
        let asked = asked.0.unwrap_or(i64::MAX);
        assert!(asked > 0, "`num_threads` must be at least 1");
        asked.min(self.threads.into()) as u32
    }

    /// `parallel for`; gives each thread's partial result. A barrier must follow.
    #[inline(always)]
    #[track_caller]
    pub fn parallel_for<S: Space, R: Reducer, K>(
        self,
        clauses: LoopClauses,
        space: S,
        reducer: R,
        mut copies: K,
        body: impl Fn(S::Item, &mut R::Partial, Iteration, &mut K) + Sync,
    ) -> R::Partial {
        let (len, threads) = (space.len(), self.size(clauses.num_threads));
        let mut partial = reducer.identity();
        // SAFETY: each number is taken once, by one thread.
        unsafe {
            // Without the `cfg`, a build that has no GPU code would inline the body for a GPU before it found that out.
            if !cfg!(omp_gpu) || !self.on_gpu {
                let order = Parallel::<K, R::Partial>::new(0);
                let _level = Inside::own_team();
                let done;
                (done, partial) = simd::in_lanes(
                    if threads > 1 { len } else { 0 },
                    order,
                    reducer,
                    #[inline(always)]
                    |number, partial| {
                        body(space.item(number, Taking::PLAIN), partial, Iteration::new(number, len), &mut copies)
                    },
                );
                space.for_each::<1>(
                    done..len,
                    order,
                    #[inline(always)]
                    |_, number, item| body(item, &mut partial, Iteration::new(number, len), &mut copies),
                );
            } else {
                Activity::in_loop(threads).publish();
                if gpu::thread() < threads {
                    share_out(
                        len,
                        clauses.schedule,
                        gpu::thread() as usize,
                        threads as usize,
                        #[inline(always)]
                        |number| {
                            let item = space.item(number, Taking { freeze: false, small: len < 1 << 31 });
                            body(item, &mut partial, Iteration::new(number, len), &mut copies);
                        },
                    );
                }
            }
        }
        partial
    }

    /// The sum of the threads' partial results, which only thread 0 has.
    #[inline(always)]
    pub unsafe fn total<Tag, R: Reducer>(self, _: Tag, _: R, partial: R::Partial) -> R::Partial {
        if self.on_gpu {
            // SAFETY: all threads of the team call it.
            unsafe { reduce::across_team::<Tag, R>(partial, self.threads, gpu::barrier) }
        } else {
            partial
        }
    }

    /// The same sum in every thread, for [replicated](super::replicated) variables. It ends with the threads in step.
    #[inline(always)]
    pub unsafe fn total_for_all<Tag, R: Reducer>(self, _: Tag, _: R, partial: R::Partial) -> R::Partial {
        if cfg!(omp_gpu) && self.on_gpu {
            // SAFETY: all threads of the team call it.
            unsafe { reduce::throughout_team::<Tag, R>(partial, self.threads, self.has_constant_size) }
        } else {
            partial
        }
    }
}

/// A value that all threads of a team may hold.
pub trait Handle {}
impl<T: Copy> Handle for T {}
impl<V> Handle for Cells<'_, V> {}
impl<T: ?Sized> Handle for Guarded<'_, T> {}

pub struct Walk<S> {
    space: S,
    numbers: Range<usize>,
}

impl<S: Space> Iterator for Walk<S> {
    type Item = Unaliased<S::Item>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the team takes each number once.
        self.numbers.next().map(
            #[inline(always)]
            |number| Unaliased::new(unsafe { self.space.item(number, Taking::PLAIN) }),
        )
    }
}

impl<T> TeamVariable<'_, T> {
    /// # Safety
    ///
    /// The value is initialised and the team's own while this lives, which drops it.
    #[inline(always)]
    pub(crate) unsafe fn at(value: *mut T, team: Team) -> Self {
        Self { value, team, scope: PhantomData }
    }

    #[inline(always)]
    pub(super) fn parts(&self) -> (*mut T, Team) {
        (self.value, self.team)
    }
}

// SAFETY: a shared handle gives only shared borrows.
unsafe impl<T: ?Sized + Sync> Sync for TeamVariable<'_, T> {}

impl<T: ?Sized> Deref for TeamVariable<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: it is initialised, and barriers keep other threads' writes from this borrow.
        unsafe { &*self.value }
    }
}

impl<T: ?Sized> DerefMut for TeamVariable<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: only thread 0 writes through this; a parallel construct turns it into a view.
        unsafe { &mut *self.value }
    }
}

impl<T: ?Sized> Drop for TeamVariable<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if std::mem::needs_drop::<T>() {
            // SAFETY: one thread drops it, after the barrier that follows its last parallel use.
            self.team.once(|| unsafe { self.value.drop_in_place() });
            self.team.barrier();
        }
    }
}
