//! A scan over all teams, which reads and writes its data once.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::chain::Chain;
use super::threads::{across_team, lanes_in_warp};
use super::{Scanner, advance, vectors};
use crate::exec::cpu::{self, LINE, Order, Parallel, Place, Vectors, pool};
use crate::exec::geometry::{Geometry, Tiles, Work};
use crate::exec::gpu::{self, Length};
use crate::exec::parameters::{Header, Parameters};
use crate::kernel::argument::{Argument, Bits, Decoding};
use crate::kernel::construct::copies::Copies;
use crate::kernel::construct::flat::{Body, FlatLoop, Iteration, Plan};
use crate::kernel::iter::space::{Space, Taking};
use crate::kernel::job::{Construct, Job};

/// The most bytes of values that a GPU team keeps between the two phases.
const TEAM_BYTES: usize = 32 << 10;
/// The same for a core: they fit its second cache, and make runs long enough for its prefetcher.
const CORE_BYTES: usize = 256 << 10;
/// How many values a core makes before it scans them.
const BATCH: usize = 256;

/// How many `T`s fit in `bytes`, as a power of two, but at least 1 and at most `most`.
const fn fitting<T>(bytes: usize, most: usize) -> usize {
    match bytes / size_of::<T>().next_power_of_two() {
        0 => 1,
        count if count < most => count,
        _ => most,
    }
}

/// Cores take blocks in order, and each waits for its turn to add to the total. One line of the cache has all that.
#[repr(align(64))]
struct Progress<T> {
    tickets: AtomicUsize,
    turn: AtomicUsize,
    total: Mutex<T>,
}

pub struct Scan<L, const INCLUSIVE: bool>(L);

impl<C, A, S, R, F> FlatLoop<C, A, S, R, F> {
    #[inline(always)]
    pub fn scanning<const INCLUSIVE: bool>(self) -> Scan<Self, INCLUSIVE> {
        Scan(self)
    }
}

impl<C, A, S, R, F, const INCLUSIVE: bool> Scan<FlatLoop<C, A, S, R, F>, INCLUSIVE>
where
    C: Construct,
    A: Argument + Sync,
    S: Space,
    R: Scanner,
    F: Body<A::View, S::Item, R::Partial>,
{
    const THREADS: u32 = C::DESCRIPTION.usual_threads();
    /// The items of a tile for each of the usual threads: about 64 bytes.
    const RUN: usize = fitting::<R::Partial>(64, 16);
    const TILE: usize = fitting::<R::Partial>(TEAM_BYTES, Self::THREADS as usize * Self::RUN);

    /// Where team memory holds a tile's value. The gaps put the threads' runs in different banks.
    #[inline(always)]
    const fn slot(index: usize) -> usize {
        if Self::RUN == 1 { index } else { index + index / (2 * Self::RUN) }
    }

    /// Runs one phase of an iteration on `value`.
    ///
    /// # Safety
    ///
    /// The parameters are this job's. One thread runs the two phases of each number under the length.
    #[inline(always)]
    unsafe fn phase(
        parameters: *const u8,
        how: Decoding,
        number: usize,
        mut value: R::Partial,
        is_input: bool,
        copies: &mut Copies<F::Copies>,
    ) -> R::Partial {
        // SAFETY: the parameters are this job's, and one thread runs both phases of the number.
        unsafe {
            let space = Parameters::decode::<Bits<Plan<S, R>>>(parameters, how).space;
            let item = space.item(number, Taking { freeze: how.freeze, small: how.freeze && how.proven });
            let iteration = Iteration { is_input, ..Iteration::new(number, space.len()) };
            FlatLoop::<C, A, S, R, F>::iterate(parameters, how, iteration, item, &mut value, copies);
        }
        value
    }

    /// Runs the `len` items of a tile. Threads take neighbouring items for the two phases, so that their
    /// accesses coalesce, and in between each takes a run of the values.
    ///
    /// # Safety
    ///
    /// All `threads` of one team call it for this tile.
    #[inline(always)]
    unsafe fn run_tile(
        parameters: *const u8,
        how: Decoding,
        chain: &Chain<R>,
        tile: usize,
        len: usize,
        threads: u32,
        copies: &mut Copies<F::Copies>,
    ) {
        let values = gpu::team_array::<Self, R::Partial>();
        let (thread, start, run) =
            (gpu::thread() as usize, tile.wrapping_mul(Self::TILE), Self::TILE.div_ceil(threads as usize));
        let is_whole = len == run * threads as usize;
        let is_item = |&index: &usize| is_whole || index < len;
        let striped = (0..run).map(|turn| turn * threads as usize + thread).take_while(is_item);
        let own = (0..run).map(|turn| thread * run + turn).take_while(is_item);
        // SAFETY: the caller's promise. Between two barriers, each index falls to one thread.
        unsafe {
            let Plan { space, reducer, .. } = Parameters::decode::<Bits<Plan<S, R>>>(parameters, how);
            let value = |index| values.add(Self::slot(index));
            for index in striped.clone() {
                value(index).write(Self::phase(
                    parameters,
                    how,
                    start.wrapping_add(index),
                    reducer.identity(),
                    true,
                    copies,
                ));
            }
            gpu::barrier();
            let of_run = own.clone().fold(reducer.identity(), |total, index| R::combine(total, value(index).read()));
            let mut before = across_team::<Self, R>(
                &reducer,
                of_run,
                threads,
                #[inline(always)]
                |total| {
                    let before =
                        R::combine(reducer.first(), chain.before(&reducer, tile, total, lanes_in_warp(threads)));
                    if thread == 0 && start.wrapping_add(len) == space.len() {
                        Header::of(parameters).result.cast::<R::Partial>().write(R::combine(before, total));
                    }
                    before
                },
            );
            for index in own {
                value(index).write(advance::<R, INCLUSIVE>(&mut before, value(index).read()));
            }
            gpu::barrier();
            for index in striped {
                Self::phase(parameters, how, start.wrapping_add(index), value(index).read(), false, copies);
            }
        }
    }

    /// On one core, runs the scan phase of the block `earlier` and the input phase of `numbers`, and gives
    /// their total. The two take turns, so that loads, stores and the serial sums overlap.
    ///
    /// # Safety
    ///
    /// The parameters are this job's, and each number is in one block, which fits in `prefixes`.
    /// `earlier` is empty, or was the `numbers` of the last call with these `prefixes`.
    #[inline(always)]
    unsafe fn run_block<const PROVEN: bool>(
        parameters: &Parameters,
        (earlier, before): (Range<usize>, R::Partial),
        numbers: Range<usize>,
        prefixes: &mut [MaybeUninit<R::Partial>],
        copies: &mut Copies<F::Copies>,
    ) -> R::Partial {
        let (parameters, how) = (parameters.as_ptr(), Decoding { freeze: false, proven: PROVEN });
        // SAFETY: the parameters are this job's, and the numbers are this block's alone.
        unsafe {
            let Plan { space, reducer, .. } = Parameters::decode::<Bits<Plan<S, R>>>(parameters, how);
            let (mut total, vectors) = (reducer.identity(), Vectors::detect().filter(|_| PROVEN));
            let (len, share) = (space.len(), space.len() / pool::workers());
            for (start, batch) in (0..).step_by(BATCH).zip(prefixes.chunks_mut(BATCH)) {
                let [old, new] = [&earlier, &numbers].map(|block| block.len().saturating_sub(start).min(batch.len()));
                let values = batch.as_mut_ptr().cast::<R::Partial>();
                Parallel::<F::Copies, ()>::new(share).putting_away().run(
                    earlier.start + start,
                    old,
                    len,
                    #[inline(always)]
                    |place, number| {
                        Self::phase(
                            parameters,
                            how,
                            number,
                            R::combine(before, values.add(place).read()),
                            false,
                            copies,
                        );
                    },
                );
                Parallel::<F::Copies, ()>::new(share).run(
                    numbers.start + start,
                    new,
                    len,
                    #[inline(always)]
                    |place, number| {
                        values.add(place).write(Self::phase(parameters, how, number, reducer.identity(), true, copies));
                    },
                );
                vectors::scan::<R, INCLUSIVE>(vectors, &reducer, &mut total, slice::from_raw_parts_mut(values, new));
            }
            total
        }
    }
}

impl<C, A, S, R, F, const INCLUSIVE: bool> Length for Scan<FlatLoop<C, A, S, R, F>, INCLUSIVE>
where
    C: Construct,
    A: Argument + Sync,
    S: Space,
    R: Scanner,
    F: Body<A::View, S::Item, R::Partial>,
{
    const LEN: usize = Self::slot(Self::TILE);
}

// SAFETY: both decode the arguments, and the last tile writes the result.
unsafe impl<C, A, S, R, F, const INCLUSIVE: bool> Job for Scan<FlatLoop<C, A, S, R, F>, INCLUSIVE>
where
    C: Construct,
    A: Argument + Sync,
    S: Space,
    R: Scanner,
    F: Body<A::View, S::Item, R::Partial>,
{
    type Construct = C;
    type Arguments = (Bits<Plan<S, R>>, A);
    type Output = R::Partial;
    const HAS_PROVEN_FORM: bool = true;

    fn arguments(&self) -> &Self::Arguments {
        self.0.arguments()
    }

    #[inline(always)]
    fn work(&self) -> Work {
        let count = self.arguments().0.0.space.len().div_ceil(Self::TILE).max(1);
        Work {
            tiles: Some(Tiles { count, zeroed_bytes: count.saturating_mul(Chain::<R>::BYTES_PER_TILE) }),
            ..self.0.work()
        }
    }

    #[inline(always)]
    fn is_proven(&self) -> bool {
        self.0.is_proven()
    }

    #[inline(always)]
    unsafe fn on_gpu<const PROVEN: bool>(parameters: *const u8) {
        let how = Decoding { freeze: true, proven: PROVEN };
        let ticket = gpu::team_variable::<(Self,), usize>();
        // SAFETY: the caller's promise. A tile's barriers keep the next ticket from this one's readers.
        unsafe {
            let len = Parameters::decode::<Bits<Plan<S, R>>>(parameters, how).space.len();
            let (threads, tiles) = (gpu::threads(), len.div_ceil(Self::TILE).max(1));
            let chain = Chain::<R>::new(Header::of(parameters).partials, tiles);
            let copies = &mut FlatLoop::<C, A, S, R, F>::copies(parameters, how);
            loop {
                if gpu::thread() == 0 {
                    ticket.write(chain.take_ticket());
                }
                gpu::barrier();
                match ticket.read() {
                    tile if tile >= tiles => return,
                    // With constants for both, the loops become straight-line code.
                    tile if PROVEN && threads == Self::THREADS && tile + 1 < tiles => {
                        Self::run_tile(parameters, how, &chain, tile, Self::TILE, Self::THREADS, copies);
                    }
                    tile => Self::run_tile(
                        parameters,
                        how,
                        &chain,
                        tile,
                        (len - tile * Self::TILE).min(Self::TILE),
                        threads,
                        copies,
                    ),
                }
            }
        }
    }

    unsafe fn on_cpu(&self, parameters: &Parameters, geometry: &Geometry, place: Place) -> R::Partial {
        let (Plan { space, reducer, .. }, vectors) =
            (self.arguments().0.0, Vectors::detect().filter(|_| self.0.proven));
        let block_len = fitting::<R::Partial>(CORE_BYTES, space.len().div_ceil(pool::workers()).max(1));
        let Progress { tickets, turn, total } =
            &Progress { tickets: AtomicUsize::new(0), turn: AtomicUsize::new(0), total: Mutex::new(reducer.first()) };
        cpu::share(
            place,
            geometry,
            parameters.lines::<Self::Arguments>(),
            space.len().div_ceil(block_len),
            (),
            move |hand| {
                let mut room = Box::new_uninit_slice(block_len + LINE / size_of::<R::Partial>().max(1));
                let padding = room.as_ptr().align_offset(LINE).min(room.len() - block_len);
                let prefixes = &mut room[padding..][..block_len];
                // SAFETY: the parameters are this job's.
                let copies = &mut unsafe { FlatLoop::<C, A, S, R, F>::copies(parameters.as_ptr(), Decoding::CAUTIOUS) };
                // SAFETY: the caller's promise; each ticket is taken once, and its block comes back as `earlier`.
                let mut run = |earlier: (Range<usize>, _), numbers: Range<usize>| unsafe {
                    let in_vectors = vectors.and_then(|vectors| {
                        vectors.run::<C, _>(
                            parameters,
                            #[inline(always)]
                            |it| Self::run_block::<true>(it, earlier.clone(), numbers.clone(), prefixes, copies),
                        )
                    });
                    in_vectors.unwrap_or_else(|| {
                        cpu::portable(
                            parameters,
                            #[inline(always)]
                            |it| Self::run_block::<false>(it, earlier, numbers, prefixes, copies),
                        )
                    })
                };
                let mut earlier = (0..0, reducer.identity());
                for block in hand.flatten().map(|_| tickets.fetch_add(1, Ordering::Relaxed)) {
                    let numbers = block * block_len..space.len().min((block + 1).saturating_mul(block_len));
                    let own = run(earlier, numbers.clone());
                    while turn.load(Ordering::Acquire) != block {
                        cpu::back_off();
                    }
                    earlier = (numbers, advance::<R, false>(&mut total.lock(), own));
                    turn.store(block + 1, Ordering::Release);
                }
                run(earlier, 0..0);
            },
        );
        *total.lock()
    }
}
