//! `teams distribute parallel for`: one loop over all threads of all teams.

use std::marker::PhantomData;

use super::copies::Copies;
use super::dealing::{Take, by_bundles, by_one_bundle, by_rows, by_runs_of_warps, by_schedule, own_item};
use crate::exec::cpu::{self, HAS_PROVEN_COPY, InOrder, Order, Parallel, Place, Vectors};
use crate::exec::geometry::{Chunk, DEFAULT_THREADS, Geometry, Limits, Mode, Work};
use crate::exec::hand::Hand;
use crate::exec::parameters::{Header, Margins, Parameters};
use crate::exec::{Reducer, gpu};
use crate::kernel::argument::{Argument, Bits, Constant, Decoding, Flag};
use crate::kernel::iter::space::{BUNDLE, Space, Taking};
use crate::kernel::job::{Construct, Job, body};
use crate::kernel::reduce;
use crate::kernel::reduce::partials::Partials;

/// How far apart the items of a bundle lie.
const SPACING: usize = DEFAULT_THREADS as usize;
/// A team of the usual size meets at most two such rows.
const LONG_ROW: usize = DEFAULT_THREADS as usize;

/// Which of a loop's iterations this is.
#[derive(Clone, Copy)]
pub struct Iteration {
    pub number: usize,
    pub is_last: bool,
    /// False in the second phase of a scan.
    pub is_input: bool,
}

impl Iteration {
    #[inline(always)]
    pub(crate) fn new(number: usize, len: usize) -> Self {
        Self { number, is_last: number.wrapping_add(1) == len, is_input: true }
    }
}

/// The part of a loop's parameters that is the runtime's own.
#[derive(Clone, Copy)]
pub struct Plan<S, R> {
    pub(crate) space: S,
    pub(crate) reducer: R,
    pub(crate) dist_schedule: Chunk,
    pub(crate) schedule: Chunk,
}

impl<S, R> Plan<S, R> {
    #[inline(always)]
    pub(crate) fn new(limits: &Limits, space: S, reducer: R) -> Bits<Self> {
        Bits(Self { space, reducer, dist_schedule: limits.dist_schedule, schedule: limits.schedule })
    }
}

/// The closures of a loop: one makes a thread's private copies, and the other runs an iteration.
#[allow(clippy::missing_safety_doc, reason = "a job has been made with them, and the views are its own")]
pub trait Body<Views, Item, Partial> {
    type Copies;

    unsafe fn copies(views: Views) -> Self::Copies;
    unsafe fn run(views: Views, item: Item, partial: &mut Partial, iteration: Iteration, copies: &mut Self::Copies);
}

impl<Views, Item, Partial, K, I, F> Body<Views, Item, Partial> for (I, F)
where
    I: Fn(Views) -> K,
    F: Fn(Views, Item, &mut Partial, Iteration, &mut K),
{
    type Copies = K;

    #[inline(always)]
    unsafe fn copies(views: Views) -> K {
        // SAFETY: the job was made with a value of this type.
        unsafe { body::<I>()(views) }
    }

    #[inline(always)]
    unsafe fn run(views: Views, item: Item, partial: &mut Partial, iteration: Iteration, copies: &mut K) {
        // SAFETY: the job was made with a value of this type.
        unsafe { body::<F>()(views, item, partial, iteration, copies) }
    }
}

pub struct FlatLoop<C, A, S, R, F> {
    arguments: (Bits<Plan<S, R>>, A),
    limits: Limits,
    pub(crate) proven: bool,
    most_threads: usize,
    body: PhantomData<(C, F)>,
}

impl<C: Construct, A: Argument + Sync, S: Space, R: Reducer, I, F> FlatLoop<C, A, S, R, (I, F)> {
    #[inline(always)]
    pub fn new<K>(_: C, limits: Limits, arguments: A, space: S, reducer: R, _copies: I, _body: F) -> Self
    where
        I: Fn(A::View) -> K + Copy,
        F: Fn(A::View, S::Item, &mut R::Partial, Iteration, &mut K) + Copy,
    {
        let arguments = (Plan::new(&limits, space, reducer), arguments);
        Self { arguments, limits, proven: false, most_threads: usize::MAX, body: PhantomData }
    }
}

impl<C, A, S, R, F> FlatLoop<C, A, S, R, F>
where
    C: Construct,
    A: Argument + Sync,
    S: Space,
    R: Reducer,
    F: Body<A::View, S::Item, R::Partial>,
{
    /// # Safety
    ///
    /// If `proven`, every affine index of the body is in bounds.
    #[inline(always)]
    pub unsafe fn proven(self, proven: bool) -> Self {
        Self { proven, ..self }
    }

    /// Keeps the launch to as many threads as there are private copies of a section.
    #[inline(always)]
    pub fn at_most(self, threads: usize) -> Self {
        Self { most_threads: threads.min(self.most_threads), ..self }
    }

    /// # Safety
    ///
    /// The parameters are this job's, and the item is the space's of that number, taken once.
    #[inline(always)]
    pub(crate) unsafe fn iterate(
        parameters: *const u8,
        how: Decoding,
        iteration: Iteration,
        item: S::Item,
        partial: &mut R::Partial,
        copies: &mut Copies<F::Copies>,
    ) {
        // SAFETY: the caller's promise. Views that write take only keys that were proved apart.
        unsafe {
            let copies = copies.get(
                #[inline(always)]
                move || F::copies(Self::views(parameters, how)),
            );
            F::run(Self::views(parameters, how), item, partial, iteration, copies);
        }
    }

    /// # Safety
    ///
    /// The parameters are this job's.
    #[inline(always)]
    unsafe fn views(parameters: *const u8, how: Decoding) -> A::View {
        // SAFETY: the parameters are this job's.
        unsafe { Parameters::decode::<(Bits<Plan<S, R>>, A)>(parameters, how).1 }
    }

    /// # Safety
    ///
    /// The parameters are this job's.
    #[inline(always)]
    pub(crate) unsafe fn copies(parameters: *const u8, how: Decoding) -> Copies<F::Copies> {
        // SAFETY: the parameters are this job's.
        Copies::new(
            #[inline(always)]
            move || unsafe { F::copies(Self::views(parameters, how)) },
        )
    }

    /// Runs a hand of iterations on one core, with `LANES` partial results so that a reduction
    /// fills vector registers.
    ///
    /// # Safety
    ///
    /// As for [`iterate`](Self::iterate).
    #[inline(always)]
    unsafe fn run_on_core<const LANES: usize>(
        parameters: &Parameters,
        hand: Hand,
        order: impl Order,
        proven: impl Flag,
    ) -> R::Partial {
        let parameters = parameters.as_ptr();
        // SAFETY: the parameters are this job's, and the hand gives each number once.
        unsafe {
            let Plan { space, reducer, .. } = Parameters::decode::<Bits<Plan<S, R>>>(parameters, Decoding::CAUTIOUS);
            let mut partials = Partials::<R, LANES>::new(reducer);
            let mut copies = Self::copies(parameters, Decoding::on_cpu(proven.get()));
            for numbers in hand {
                space.for_each::<LANES>(
                    numbers,
                    order,
                    #[inline(always)]
                    |lane, number, item| {
                        let iteration = Iteration::new(number, space.len());
                        partials.update(
                            lane,
                            #[inline(always)]
                            |partial| {
                                let how = Decoding::on_cpu(proven.get());
                                Self::iterate(parameters, how, iteration, item, partial, &mut copies);
                            },
                        );
                    },
                );
            }
            partials.total()
        }
    }
}

// SAFETY: both decode the arguments, and `across_league` writes the result.
unsafe impl<C, A, S, R, F> Job for FlatLoop<C, A, S, R, F>
where
    C: Construct,
    A: Argument + Sync,
    S: Space,
    R: Reducer,
    F: Body<A::View, S::Item, R::Partial>,
{
    type Construct = C;
    type Arguments = (Bits<Plan<S, R>>, A);
    type Output = R::Partial;
    const HAS_PROVEN_FORM: bool = true;
    const COVERS_ITEMS: bool = {
        let it = C::DESCRIPTION;
        !it.scheduled && !it.capped && size_of::<R::Partial>() == 0
    };

    fn arguments(&self) -> &Self::Arguments {
        &self.arguments
    }

    #[inline(always)]
    fn work(&self) -> Work {
        Work {
            mode: Mode::Loop,
            limits: self.limits,
            items: self.arguments.0.0.space.len(),
            items_per_thread: BUNDLE,
            partial_bytes: size_of::<R::Partial>(),
            most_threads: self.most_threads,
            ..Work::SERIAL
        }
    }

    /// On a GPU the proven form also counts in 32 bits.
    #[inline(always)]
    fn is_proven(&self) -> bool {
        self.proven && self.arguments.0.0.space.len() <= 1 << 30
    }

    #[inline(always)]
    unsafe fn on_gpu<const PROVEN: bool>(parameters: *const u8) {
        let how = Decoding::on_gpu(PROVEN);
        // SAFETY: the parameters are this job's.
        let plan = unsafe { Parameters::decode::<Bits<Plan<S, R>>>(parameters, how) };
        let len = plan.space.len();
        // SAFETY: the parameters are this job's.
        let (mut partial, mut copies) = (plan.reducer.identity(), unsafe { Self::copies(parameters, how) });
        let mut run = |take| {
            let taking = Taking { freeze: true, small: PROVEN };
            // SAFETY: each way below gives each number under `len` to one thread.
            unsafe {
                // A copy that this borrowed would hide its pointers from the linker, unless rustc inlined the closure.
                let space = Parameters::decode::<Bits<Plan<S, R>>>(parameters, how).space;
                let (number, item) = match take {
                    Take::Bundle(bundle, turn) => space.bundled::<SPACING>(bundle, turn, taking),
                    Take::Item(number) => (number, space.item(number, taking)),
                    Take::InRow(number, row, column) => (number, space.in_row(row, column, taking)),
                };
                let (how, iteration) = (Decoding::on_gpu(PROVEN), Iteration::new(number, len));
                Self::iterate(parameters, how, iteration, item, &mut partial, &mut copies);
            }
        };
        if const { C::DESCRIPTION.scheduled } {
            by_schedule(len, plan.dist_schedule, plan.schedule, |number| run(Take::Item(number)));
        } else if const { PROVEN && C::DESCRIPTION.light && Self::COVERS_ITEMS } && gpu::bundles() {
            by_one_bundle(len as u32, plan.space.bundles::<SPACING>() as u32, run);
        } else if const { PROVEN && C::DESCRIPTION.light && !Self::COVERS_ITEMS } && gpu::bundles() {
            by_bundles(len as u32, plan.space.bundles::<SPACING>() as u32, run);
        } else if const { PROVEN && Self::COVERS_ITEMS }
            && let Some(width) = plan.space.row_len().filter(|&width| width >= LONG_ROW)
            && gpu::needs_plain_strides()
        {
            by_rows(len, width, run);
        } else if const { PROVEN && size_of::<R::Partial>() > 0 } && gpu::needs_plain_strides() {
            by_runs_of_warps(len, run);
        } else if const { PROVEN && Self::COVERS_ITEMS } {
            if let Some(number) = own_item(len) {
                run(Take::Item(number));
            }
        } else {
            // SAFETY: the parameters are this job's.
            let margins = if PROVEN { Margins::default() } else { unsafe { Header::of(parameters) }.margins };
            let mut number = gpu::team() as usize * gpu::threads() as usize + gpu::thread() as usize;
            number = number.wrapping_add(margins.before as usize);
            while number < len.wrapping_sub(margins.after as usize) {
                run(Take::Item(number));
                number = number.wrapping_add(gpu::teams() as usize * gpu::threads() as usize);
            }
        }
        drop(copies);
        // SAFETY: all threads come here.
        unsafe {
            Parameters::leave::<Self::Arguments>(parameters);
            // The proven form of a reduction is launched only with whole warps. This tells the optimiser so.
            let threads = if PROVEN { gpu::threads() / gpu::warp_width() * gpu::warp_width() } else { gpu::threads() };
            let partial = reduce::across_team::<Self, R>(partial, threads, gpu::barrier);
            reduce::across_league::<Self, R>(&plan.reducer, partial, threads, Header::of(parameters));
        }
    }

    unsafe fn on_cpu(&self, parameters: &Parameters, geometry: &Geometry, place: Place) -> R::Partial {
        let Plan { space, reducer, .. } = self.arguments.0.0;
        let (proven, vectors) = (self.proven, Vectors::detect());
        // SAFETY: the caller's promise, and `share` gives each number to one core.
        let run = move |hand: Hand| unsafe {
            if const { !HAS_PROVEN_COPY && lanes::<C, R::Partial>() == 1 } {
                return Self::run_on_core::<1>(parameters, hand, InOrder, proven);
            }
            let in_vectors = vectors.filter(|_| proven).and_then(|vectors| {
                let hand = hand.clone();
                vectors.run::<C, _>(
                    parameters,
                    #[inline(always)]
                    move |it| {
                        let share = hand.clone().next().map_or(0, |run| run.len());
                        let order = Parallel::<F::Copies, R::Partial>::new(share).putting_away();
                        if const { lanes::<C, R::Partial>() == 32 } {
                            Self::run_on_core::<32>(it, hand, order, Constant::<true>)
                        } else if const { lanes::<C, R::Partial>() == 8 } {
                            Self::run_on_core::<8>(it, hand, order, Constant::<true>)
                        } else {
                            Self::run_on_core::<1>(it, hand, order, Constant::<true>)
                        }
                    },
                )
            });
            in_vectors.unwrap_or_else(|| {
                cpu::portable(
                    parameters,
                    #[inline(always)]
                    |it| Self::run_on_core::<1>(it, hand, InOrder, Constant::<false>),
                )
            })
        };
        cpu::share(place, geometry, parameters.lines::<Self::Arguments>(), space.len(), reducer, run)
    }
}

/// Enough partial results to hide the latency of an addition, if they fit in registers.
const fn lanes<C: Construct, Partial>() -> usize {
    // Only the linker can vectorise a longer body.
    let may_vectorise = C::DESCRIPTION.light || cfg!(omp_tuned);
    match size_of::<Partial>() {
        1..=8 if may_vectorise => 32,
        9..=32 if may_vectorise => 8,
        _ => 1,
    }
}
