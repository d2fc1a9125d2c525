//! Reductions. Partial results are always combined in one order, so a run repeats its bits.

pub mod declared;
pub mod exit;
pub mod overflow;
pub(crate) mod partials;
pub(crate) mod scan;
pub(crate) mod section;
pub mod simd;

use std::marker::PhantomData;
use std::sync::atomic::{Ordering, fence};

pub use crate::exec::Reducer;
use crate::exec::gpu::{self, Lanes, MOST_WARPS, Words};
use crate::exec::parameters::Header;
use crate::kernel::construct::flat::Iteration;
use crate::kernel::job::body;
use crate::types::Plain;
use crate::types::integer::Integer;

impl Reducer for () {
    type Partial = ();

    #[inline(always)]
    fn identity(&self) {}
    #[inline(always)]
    fn combine((): (), (): ()) {}
}

impl<A: Reducer, B: Reducer> Reducer for (A, B) {
    type Partial = (A::Partial, B::Partial);

    #[inline(always)]
    fn identity(&self) -> Self::Partial {
        (self.0.identity(), self.1.identity())
    }

    #[inline(always)]
    fn combine(a: Self::Partial, b: Self::Partial) -> Self::Partial {
        (A::combine(a.0, b.0), B::combine(a.1, b.1))
    }
}

#[derive(Clone, Copy)]
pub struct Reduction<T, F>(T, PhantomData<F>);

impl<T: Plain, F: Fn(T, T) -> T + Copy + Sync> Reduction<T, F> {
    #[inline(always)]
    pub fn new(_original: &T, identity: T, _combine: F) -> Self {
        Self(identity, PhantomData)
    }

    /// The original value with the construct's total.
    #[inline(always)]
    pub fn finish(self, original: T, total: T) -> T {
        Self::combine(original, total)
    }
}

impl<T: Plain, F: Fn(T, T) -> T + Copy + Sync> Reducer for Reduction<T, F> {
    type Partial = T;

    #[inline(always)]
    fn identity(&self) -> T {
        self.0
    }

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        // SAFETY: `new` was given one.
        unsafe { body::<F>()(a, b) }
    }
}

/// `lastprivate`: the one value that the last iteration leaves.
#[derive(Clone, Copy)]
pub struct Last<T>(PhantomData<T>);

impl<T: Plain> Last<T> {
    #[inline(always)]
    pub fn new(_: &T) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn finish(self, original: T, last: Option<T>) -> T {
        last.unwrap_or(original)
    }
}

impl<T: Plain> Reducer for Last<T> {
    type Partial = Option<T>;

    #[inline(always)]
    fn identity(&self) -> Option<T> {
        None
    }

    #[inline(always)]
    fn combine(a: Option<T>, b: Option<T>) -> Option<T> {
        a.or(b)
    }
}

/// `lastprivate(conditional:)`: the value that the last iteration to assign has assigned, with that one's number.
#[derive(Clone, Copy)]
pub struct LastAssigned<T>(PhantomData<T>);

impl<T: Plain> LastAssigned<T> {
    #[inline(always)]
    pub fn new(_: &T) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn finish(self, original: T, last: Option<(usize, T)>) -> T {
        last.map_or(original, |(_, value)| value)
    }
}

impl<T: Plain> Reducer for LastAssigned<T> {
    type Partial = Option<(usize, T)>;

    #[inline(always)]
    fn identity(&self) -> Self::Partial {
        None
    }

    #[inline(always)]
    fn combine(a: Self::Partial, b: Self::Partial) -> Self::Partial {
        if a.map(|(number, _)| number) > b.map(|(number, _)| number) { a } else { b }
    }
}

/// What `declare reduction` defines.
#[diagnostic::on_unimplemented(message = "the reduction `{Self}` is not declared for `{T}`")]
pub trait Declared<T> {
    fn identity(original: &T) -> T;
    fn combine(out: T, input: T) -> T;
}

#[diagnostic::on_unimplemented(
    message = "each thread needs a copy of this `{Self}`, which is not `Copy`",
    label = "listed as private",
    note = "make it an array, or take it off the clause and start the body with `let mut x = x.clone();`"
)]
pub trait Private {
    /// A private variable's first value.
    fn copy(original: &Self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Copy> Private for T {
    #[inline(always)]
    fn copy(original: &T) -> T {
        *original
    }
}

/// A `linear` variable's value in an iteration.
#[inline(always)]
pub fn linear<T: Integer>(first: T, step: impl Integer, iteration: Iteration) -> T {
    first.advance(step.wrapped().index().wrapping_mul(iteration.number))
}

/// Tells a closure the type of its parameter.
#[inline(always)]
pub fn finisher<T, F: FnOnce(T)>(_: &T, finish: F) -> F {
    finish
}

pub struct Array;
pub struct NoArray;

/// Arrays compare as words in a dictionary do, where a reduction must go element by element.
#[diagnostic::on_unimplemented(
    message = "this `min` or `max` reduction would compare whole arrays",
    label = "give it a `[..]` for each dimension, to reduce each element"
)]
pub trait IsOneValue {}
impl IsOneValue for NoArray {}

/// Where a `min` or `max` starts.
#[inline(always)]
pub fn one_value<T: Copy>(_: impl IsOneValue, original: &T) -> T {
    *original
}

/// The lesser; of a number and a NaN, the number.
#[inline(always)]
pub fn min<T: PartialOrd>(a: T, b: T) -> T {
    if b < a || a.partial_cmp(&a).is_none() { b } else { a }
}

#[inline(always)]
pub fn max<T: PartialOrd>(a: T, b: T) -> T {
    if b > a || a.partial_cmp(&a).is_none() { b } else { a }
}

#[diagnostic::on_unimplemented(message = "`&&` and `||` reduce a `bool` or an integer, and not `{Self}`")]
pub trait Truth: From<bool> + PartialEq {}

macro_rules! truths {
    ($($ty:ty)*) => { $(impl Truth for $ty {})* };
}
truths!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

#[inline(always)]
pub fn truth<T: Truth>(_: &T, value: bool) -> T {
    value.into()
}

/// As in C, any integer but 0 is true.
#[inline(always)]
pub fn and<T: Truth>(a: T, b: T) -> T {
    (a != false.into() && b != false.into()).into()
}

#[inline(always)]
pub fn or<T: Truth>(a: T, b: T) -> T {
    (a != false.into() || b != false.into()).into()
}

#[inline(always)]
pub fn each<T, U, const N: usize>(array: &[T; N], identity: impl Fn(&T) -> U) -> [U; N] {
    std::array::from_fn(|index| identity(&array[index]))
}

#[inline(always)]
pub fn pairwise<T: Copy, const N: usize>(a: [T; N], b: [T; N], combine: impl Fn(T, T) -> T) -> [T; N] {
    std::array::from_fn(|index| combine(a[index], b[index]))
}

/// Where the caller is among a GPU team's first threads.
struct Seat {
    warp: u32,
    lane: u32,
    warps: u32,
    /// Of the caller's warp.
    lanes: u32,
}

impl Seat {
    #[inline(always)]
    fn among(threads: u32) -> Self {
        let width = gpu::warp_width();
        let warp = gpu::thread() / width;
        let lanes = if threads.is_multiple_of(width) { width } else { (threads - warp * width).min(width) };
        Self { warp, lane: gpu::thread() % width, warps: threads.div_ceil(width), lanes }
    }
}

/// Combines the values of a warp's first `lanes` lanes in lane 0. No warp has more than `most`.
#[inline(always)]
fn across_warp<R: Reducer>(mut value: R::Partial, present: u32, lanes: u32, most: u32) -> R::Partial {
    let width = gpu::warp_width();
    let (lane, mut distance) = (gpu::thread() % width, width / 2);
    while distance > 0 {
        if distance < most {
            let other = Lanes::first(present).above(value, distance);
            if lane + distance < lanes && lane < distance {
                // SAFETY: that lane exists, so these are the bytes of its value.
                value = R::combine(value, unsafe { other.assume_init() });
            }
        }
        distance /= 2;
    }
    value
}

/// Combines the values of a GPU team's first `threads` threads in thread 0.
///
/// # Safety
///
/// All those threads call it together, and `barrier` waits for them. `Tag` is this call's own.
#[inline(always)]
pub(crate) unsafe fn across_team<Tag, R: Reducer>(value: R::Partial, threads: u32, barrier: impl Fn()) -> R::Partial {
    if const { size_of::<R::Partial>() == 0 } {
        return value;
    }
    let width = gpu::warp_width();
    let Seat { warp, lane, warps, lanes } = Seat::among(threads);
    // A thread that has panicked is noticed here, before its missing value could be used.
    barrier();
    let mut value = across_warp::<R>(value, lanes, lanes, width);
    if warps == 1 {
        return value;
    }
    // SAFETY: each slot is written by one thread, and read only after a barrier.
    unsafe {
        if const { size_of::<R::Partial>() <= 256 } {
            let slots = gpu::team_variable::<Tag, [Words<R::Partial>; MOST_WARPS]>().cast::<Words<R::Partial>>();
            Lanes::first(lanes).store(value, slots.add(warp as usize), lane == 0);
            barrier();
            if warp == 0 {
                value = across_warp::<R>(
                    slots.add(lane.min(warps - 1) as usize).cast::<R::Partial>().read(),
                    width,
                    warps,
                    warps,
                );
            }
        } else {
            // A slot for each warp would not fit in team memory, so the warps take turns at one.
            let slot = gpu::team_variable::<Tag, R::Partial>();
            for turn in (0..warps).rev() {
                if warp == turn && lane == 0 {
                    value = if turn == warps - 1 { value } else { R::combine(value, slot.read()) };
                    slot.write(value);
                }
                barrier();
            }
        }
    }
    value
}

/// Combines the values of all of a GPU team's `threads`, and gives each thread the same bits.
///
/// All of them repeat the last steps, so the operator must be the language's own.
///
/// # Safety
///
/// All those threads call it together, and `Tag` is this call's own.
#[inline(always)]
pub(crate) unsafe fn throughout_team<Tag, R: Reducer>(
    value: R::Partial,
    threads: u32,
    is_constant: bool,
) -> R::Partial {
    /// For more warps, five shuffles take fewer instructions than a load for each.
    const FEW_WARPS: u32 = 8;
    let width = gpu::warp_width();
    let Seat { warp, lane, warps, lanes } = Seat::among(threads);
    // A thread that has panicked is noticed here, and the last round's slots have been read. The linker drops it
    // where there is neither.
    gpu::barrier();
    let value = across_warp::<R>(value, lanes, lanes, width);
    let slots = gpu::team_variable::<Tag, [Words<R::Partial>; MOST_WARPS]>().cast::<Words<R::Partial>>();
    let slot = |warp: u32| slots.wrapping_add(warp as usize).cast::<R::Partial>();
    // SAFETY: each warp's slot is written by one thread, and read only after the barrier. The shuffles are among whole warps.
    unsafe {
        if is_constant && warps > FEW_WARPS && threads.is_multiple_of(width) {
            Lanes::first(width).store(value, slot(warp).cast(), lane == 0);
            gpu::barrier();
            let total = across_warp::<R>(slot(lane.min(warps - 1)).read(), width, warps, warps);
            return Lanes::first(width).at(total, 0).assume_init();
        }
        if lane == 0 {
            slot(warp).write(value);
        }
        gpu::barrier();
        let mut total = slot(0).read();
        for warp in 1..warps {
            total = R::combine(total, slot(warp).read());
        }
        total
    }
}

/// Combines thread 0's value of every GPU team into the launch's result: the team that finishes
/// last adds up what all have left.
///
/// # Safety
///
/// All threads of the launch call it once, a team has `threads` of them, and the header's buffers have room for the partials.
#[inline(always)]
pub(crate) unsafe fn across_league<Tag, R: Reducer>(reducer: &R, value: R::Partial, threads: u32, header: Header) {
    struct IsLast<Tag>(Tag);
    if const { size_of::<R::Partial>() == 0 } {
        return;
    }
    let (thread, teams) = (gpu::thread(), gpu::teams());
    let (partials, result) = (header.partials.cast::<R::Partial>(), header.result.cast::<R::Partial>());
    // SAFETY: the caller's promise. The fences order each partial before the count that tells of it.
    unsafe {
        if teams == 1 {
            if thread == 0 {
                result.write(value);
            }
            return;
        }
        let is_last = gpu::team_variable::<IsLast<Tag>, bool>();
        let finished = &(*header.state).finished_teams;
        if thread == 0 {
            partials.add(gpu::team() as usize).write(value);
            is_last.write(finished.fetch_add(1, Ordering::AcqRel) == teams - 1);
        }
        gpu::barrier();
        if !is_last.read() {
            return;
        }
        fence(Ordering::Acquire);
        let (mut total, mut team) = (reducer.identity(), thread);
        while team < teams {
            total = R::combine(total, partials.add(team as usize).read());
            // Hides the count of turns. They are few, and unrolling them would cost the whole kernel registers.
            team = team.saturating_add(threads);
        }
        let total = across_team::<(Tag,), R>(total, threads, gpu::barrier);
        if thread == 0 {
            result.write(total);
            finished.store(0, Ordering::Relaxed);
        }
    }
}
