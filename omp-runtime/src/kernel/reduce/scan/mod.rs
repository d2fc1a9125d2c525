//! `reduction(inscan, ..)`: loops whose iterations see the reduction of all that came before.
//!
//! A body runs twice for each item, in one thread: its input phase gives the item's contribution,
//! and its scan phase gets the prefix. Values are combined in an order that depends only on the
//! launch's shape, so a run repeats its bits.

mod chain;
mod league;
mod threads;
mod vectors;

use super::{Reducer, Reduction};
use crate::exec::gpu::{self, Activity};
use crate::kernel::construct::flat::Iteration;
use crate::kernel::construct::team::{LoopClauses, Team};
use crate::kernel::space::{Space, Taking};
use crate::types::{Plain, Repr};

/// Reductions that know what comes before their first item.
pub trait Scanner: Reducer {
    /// Whether a partial result is one number at most, for which any bits are valid.
    const IS_NUMBER: bool;

    fn first(&self) -> Self::Partial;
}

impl Scanner for () {
    const IS_NUMBER: bool = true;

    #[inline(always)]
    fn first(&self) {}
}

impl<A: Scanner, B: Scanner> Scanner for (A, B) {
    const IS_NUMBER: bool =
        A::IS_NUMBER && B::IS_NUMBER && (size_of::<A::Partial>() == 0 || size_of::<B::Partial>() == 0);

    #[inline(always)]
    fn first(&self) -> Self::Partial {
        (self.0.first(), self.1.first())
    }
}

/// One variable's reduction, with the value that it has before the loop.
#[derive(Clone, Copy)]
pub struct Scanned<T, F>(pub Reduction<T, F>, pub T);

impl<T, F> Scanned<T, F> {
    /// A scan's total has started from the original already.
    #[inline(always)]
    pub fn finish(self, _original: T, total: T) -> T {
        total
    }
}

impl<T: Copy + Send + Sync, F: Copy + Sync> Reducer for Scanned<T, F>
where
    Reduction<T, F>: Reducer<Partial = T>,
{
    type Partial = T;

    #[inline(always)]
    fn identity(&self) -> T {
        self.0.identity()
    }

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        Reduction::<T, F>::combine(a, b)
    }
}

impl<T: Plain, F> Scanner for Scanned<T, F>
where
    Self: Reducer<Partial = T>,
{
    const IS_NUMBER: bool = matches!(T::SHAPE.repr, Repr::AnyBits) && size_of::<T>() == align_of::<T>();

    #[inline(always)]
    fn first(&self) -> T {
        self.1
    }
}

/// Makes `total` cover one more contribution, and gives the prefix that its iteration sees.
#[inline(always)]
fn advance<R: Reducer, const INCLUSIVE: bool>(total: &mut R::Partial, contribution: R::Partial) -> R::Partial {
    let before = std::mem::replace(total, R::combine(*total, contribution));
    if INCLUSIVE { *total } else { before }
}

/// The proof that all threads of a team make a call, which has a `Tag` of its own.
pub struct Together<Tag>(Tag);

impl<Tag> Together<Tag> {
    /// # Safety
    ///
    /// That holds of the call that gets it.
    #[inline(always)]
    pub unsafe fn new(tag: Tag) -> Self {
        Self(tag)
    }
}

impl Team {
    /// `parallel for` with a scan; gives the total, which only thread 0 has. A barrier must follow.
    #[inline(always)]
    #[track_caller]
    pub fn scan<const INCLUSIVE: bool, Tag, S: Space, R: Scanner, K>(
        self,
        _: Together<Tag>,
        clauses: LoopClauses,
        space: S,
        scanner: R,
        mut copies: K,
        body: impl Fn(S::Item, &mut R::Partial, Iteration, &mut K) + Sync,
    ) -> R::Partial {
        let (len, threads) = (space.len(), self.size(clauses.num_threads));
        let mut run = |number, mut value, is_input| {
            // SAFETY: one thread takes each number, and the first phase's item is gone before the second's.
            let item = unsafe { space.item(number, Taking::PLAIN) };
            body(item, &mut value, Iteration { is_input, ..Iteration::new(number, len) }, &mut copies);
            value
        };
        let mut total = scanner.first();
        if !self.on_gpu {
            for number in 0..len {
                let contribution = run(number, scanner.identity(), true);
                run(number, advance::<R, INCLUSIVE>(&mut total, contribution), false);
            }
            return total;
        }
        Activity::in_loop(threads).publish();
        let mut start = 0;
        while start < len {
            let number = Some(start.saturating_add(gpu::thread() as usize));
            let number = number.filter(|&number| number < len && gpu::thread() < threads);
            let contribution = number.map_or(scanner.identity(), |number| run(number, scanner.identity(), true));
            let before_round = |round| advance::<R, false>(&mut total, round);
            // SAFETY: the threads are `Together`.
            let mut before =
                unsafe { threads::across_team::<Tag, R>(&scanner, contribution, self.threads, before_round) };
            if let Some(number) = number {
                run(number, advance::<R, INCLUSIVE>(&mut before, contribution), false);
            }
            start = start.saturating_add(threads as usize);
        }
        total
    }
}
