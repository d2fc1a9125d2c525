//! What one iteration sees of a reduction's section.
//!
//! Where GPU threads share a copy, an iteration works on a log of the elements that it touches,
//! which start as the identity. At its end the warp's lanes meet, and merge their logs in lane order.
//! An iteration that takes a slice, or whose log is full, waits for its turn with a whole copy.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use super::layout::{Layout, Owner};
use super::log::Log;
use super::{Updates, merge};
use crate::exec::cpu::Place;
use crate::exec::gpu::{self, Lanes, Warp};
use crate::kernel::argument::{Argument, Bits, Decoding};
use crate::kernel::job::{Construct, body};
use crate::kernel::view::window::{Elements, IndexRange, Marker, RowIndex, Stretch};
use crate::types::Plain;

/// All that is known of a reduction at compile time. Only the types of values that were given make one.
pub trait Reduction<T> {
    type Construct: Construct;
    type Updates: Updates;

    fn identity(original: &T) -> T;
    fn combine(a: T, b: T) -> T;
}

impl<T, C: Construct, U: Updates, I: Fn(&T) -> T, F: Fn(T, T) -> T> Reduction<T> for (C, U, I, F) {
    type Construct = C;
    type Updates = U;

    #[inline(always)]
    fn identity(original: &T) -> T {
        // SAFETY: `PrivateCopies::new` was given one.
        unsafe { body::<I>()(original) }
    }

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        // SAFETY: `PrivateCopies::argument` was given one.
        unsafe { body::<F>()(a, b) }
    }
}

pub struct Private<'a, T, R>(Bits<Layout<T>>, PhantomData<(&'a mut T, Marker<R>)>);

impl<T, R> Private<'_, T, R> {
    pub(crate) fn new(layout: Layout<T>) -> Self {
        Self(Bits(layout), PhantomData)
    }
}

// SAFETY: it is written and read as its layout.
unsafe impl<'a, T: Plain, R: Reduction<T>> Argument for Private<'a, T, R> {
    const BYTES: usize = Bits::<Layout<T>>::BYTES;
    type View = Own<'a, T, R>;

    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { self.0.encode(at) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self::View {
        // SAFETY: `encode` has written it there.
        let layout = unsafe { Bits::<Layout<T>>::decode(at, how) };
        let warp = if how.freeze { Warp::current() } else { Warp::NONE };
        let is_shared = how.freeze && layout.owner != Owner::Thread;
        let number = match layout.owner {
            _ if !how.freeze => Place::current().worker,
            Owner::Thread => gpu::team() as usize * gpu::threads() as usize + gpu::thread() as usize,
            Owner::Warp => warp.number,
            Owner::Launch => 0,
        };
        let (common, log) = (layout.copy(number), Log::new(layout.logs(), warp));
        let whole = Cell::new((!is_shared).then_some(common.base));
        Own { layout, warp, is_shared, common, log, whole, borrow: PhantomData }
    }

    /// A lane that has no more iterations still comes to the meetings of the others.
    #[inline(always)]
    unsafe fn leave(at: *const u8) {
        // SAFETY: `encode` has written it there.
        if unsafe { Bits::<Layout<T>>::decode(at, Decoding::CAUTIOUS) }.owner != Owner::Thread {
            let warp = Warp::current();
            while warp.end_iterations(false) {
                in_rounds(warp, 0, |_| 0, |_, _| ());
            }
        }
    }
}

/// In round `n` each lane with more than `n` entries brings that one's index. Of those that bring the
/// same, the lowest lane calls `merge` with the round and with the set of them.
#[inline(always)]
fn in_rounds(warp: Warp, entries: usize, index: impl Fn(usize) -> usize, merge: impl Fn(usize, Lanes)) {
    let mut round = 0;
    while !warp.lanes.ballot(round < entries).is_empty() {
        let peers = warp.lanes.matching(if round < entries { index(round) as u64 } else { u64::MAX });
        if round < entries && peers.lowest() == warp.lane {
            merge(round, peers);
        }
        warp.lanes.sync();
        round = round.wrapping_add(1);
    }
}

pub struct Own<'a, T: Plain, R: Reduction<T>> {
    layout: Layout<T>,
    warp: Warp,
    is_shared: bool,
    /// The copy of the thread, its warp or its launch.
    common: Stretch<T>,
    log: Log<R::Construct, T>,
    /// Where index 0 would be in a copy that the iteration has to itself.
    whole: Cell<Option<*mut T>>,
    borrow: PhantomData<&'a mut T>,
}

impl<T: Plain, R: Reduction<T>> Own<'_, T, R> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.common.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.common.len == 0
    }

    /// `index` is in the section.
    #[inline(always)]
    fn identity(&self, index: usize) -> T {
        // SAFETY: shared copies come with the original values, which nothing changes.
        R::identity(unsafe { &*self.layout.originals().base.wrapping_add(index) })
    }

    /// Empties a full log, if the body cannot tell that its elements start again.
    #[inline(always)]
    fn make_room(&mut self) {
        if R::Updates::ARE_BLIND
            && self.log.is_full()
            && self.layout.owner == Owner::Launch
            && self.whole.get().is_none()
        {
            // SAFETY: the log has written them.
            self.log.entries().for_each(|entry| unsafe { self.merge((*entry).index, (*entry).value) });
            self.log.clear();
        }
    }

    #[inline(always)]
    fn whole_copy(&self) -> Stretch<T> {
        let base = self.whole.get().unwrap_or_else(
            #[inline(always)]
            || {
                self.warp.take_turn();
                let base = if self.layout.owner == Owner::Warp { self.common.base } else { self.take_spare() };
                // The iteration must go on seeing the values that it has seen. The log keeps its own,
                // since they may be borrowed.
                for entry in self.log.entries() {
                    // SAFETY: the log has written the entry, and no other thread uses the copy now.
                    unsafe { (*entry).displaced = base.wrapping_add((*entry).index).replace((*entry).value) };
                }
                base
            },
        );
        self.whole.set(Some(base));
        Stretch { base, ..self.common }
    }

    #[inline(always)]
    fn take_spare(&self) -> *mut T {
        let number = self.warp.take_seat().expect("a launch with spares has seats");
        let Stretch { base, start, end, .. } = self.layout.spare(number);
        if self.layout.start_using_spare(number) {
            // SAFETY: the spare is the seat's.
            (start..end).for_each(|index| unsafe { base.wrapping_add(index).write(self.identity(index)) });
        }
        base
    }

    /// # Safety
    ///
    /// `index` is in the section. If the copy is a warp's, no other lane uses that element meanwhile.
    #[inline(always)]
    unsafe fn merge(&self, index: usize, value: T) {
        let place = self.common.base.wrapping_add(index);
        // SAFETY: the caller's promise; a launch's copy is used only here.
        unsafe {
            if self.layout.owner == Owner::Warp {
                place.write(R::combine(place.read(), value));
            } else {
                merge::atomically(place, self.layout.lock(index), value, R::Updates::ADD, R::combine);
            }
        }
    }

    #[inline(always)]
    fn end_iteration(&self) {
        let log = &self.log;
        if self.whole.get().is_some() {
            // SAFETY: `whole_copy` has written that, and nothing is borrowed any more.
            log.entries().for_each(|entry| unsafe { (*entry).value = (*entry).displaced });
        }
        self.warp.end_iterations(true);
        // SAFETY: each peer has that entry, and does not change its log until the last round has ended.
        unsafe {
            let index = |round| (*log.entry(round)).index;
            in_rounds(
                self.warp,
                log.len(),
                index,
                #[inline(always)]
                |round, peers| {
                    let others = peers.others().map(|lane| (*log.entry_of(lane, round)).value);
                    self.merge(index(round), others.fold((*log.entry(round)).value, R::combine));
                },
            );
        }
    }
}

impl<T: Plain, R: Reduction<T>> Drop for Own<'_, T, R> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_shared {
            self.end_iteration();
        }
    }
}

impl<T: Plain, R: Reduction<T>> Elements<T> for Own<'_, T, R> {
    #[inline(always)]
    #[track_caller]
    fn element(&self, index: usize) -> *mut T {
        self.common.element(index);
        if self.whole.get().is_none() {
            if let Some(value) = self.log.find(index) {
                return value;
            }
            if !self.log.is_full() {
                // SAFETY: it is not full.
                return unsafe { self.log.push(index, self.identity(index)) };
            }
        }
        self.whole_copy().base.wrapping_add(index)
    }

    #[inline(always)]
    #[track_caller]
    fn run(&self, range: impl IndexRange) -> *mut [T] {
        self.whole_copy().run(range)
    }
}

impl<T: Plain, R: Reduction<T>, I: RowIndex> Index<I> for Own<'_, T, R> {
    type Output = I::Output<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &Self::Output {
        // SAFETY: `select` gives the iteration's own elements, which only an exclusive borrow changes.
        unsafe { &*index.select(self) }
    }
}

impl<T: Plain, R: Reduction<T>, I: RowIndex> IndexMut<I> for Own<'_, T, R> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut Self::Output {
        self.make_room();
        // SAFETY: `select` gives the iteration's own elements.
        unsafe { &mut *index.select(self) }
    }
}
