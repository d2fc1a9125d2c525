//! The iteration spaces over a slice: its elements, and its chunks.

use std::marker::PhantomData;
use std::slice;

use super::space::{Space, Taking};
use crate::kernel::view::window::{Freezing, Window};

/// How a piece of a slice becomes an item.
pub trait Piece<'a, T, const WRITABLE: bool> {
    type Item;

    /// How far apart the pieces start.
    fn stride(&self) -> usize;

    /// # Safety
    ///
    /// `remaining` elements from `start` on are borrowed for `'a`, and there is a piece's worth.
    unsafe fn item(&self, start: *mut T, remaining: usize) -> Self::Item;
}

#[derive(Clone, Copy)]
pub struct Each;

#[derive(Clone, Copy)]
pub struct Chunks<const EXACT: bool>(usize);

/// Overlapping runs, which can only be shared.
#[derive(Clone, Copy)]
pub struct Windows(usize);

macro_rules! pieces {
    ($($piece:ty, $writable:literal => $item:ty,
        |$this:ident, $start:ident, $remaining:pat_param| ($stride:expr, $make:expr);)*) => {$(
        impl<'a, T: 'a> Piece<'a, T, $writable> for $piece {
            type Item = $item;

            #[inline(always)]
            fn stride(&self) -> usize {
                let $this = self;
                $stride
            }

            #[inline(always)]
            unsafe fn item(&self, $start: *mut T, $remaining: usize) -> $item {
                let $this = self;
                // SAFETY: the number is below the length, and is taken once.
                unsafe { $make }
            }
        }
    )*};
}

pieces! {
    Each, false => &'a T, |_this, start, _| (1, &*start);
    Each, true => &'a mut T, |_this, start, _| (1, &mut *start);
    Chunks<true>, false => &'a [T], |this, start, _| (this.0, slice::from_raw_parts(start, this.0));
    Chunks<true>, true => &'a mut [T], |this, start, _| (this.0, slice::from_raw_parts_mut(start, this.0));
    Chunks<false>, false => &'a [T], |this, start, remaining|
        (this.0, slice::from_raw_parts(start, remaining.min(this.0)));
    Chunks<false>, true => &'a mut [T], |this, start, remaining|
        (this.0, slice::from_raw_parts_mut(start, remaining.min(this.0)));
    Windows, false => &'a [T], |_this, start, _| (1, slice::from_raw_parts(start, _this.0));
}

pub struct Pieces<'a, T, K, P, const WRITABLE: bool> {
    start: *mut T,
    elements: usize,
    piece: P,
    len: usize,
    source: PhantomData<Window<'a, T, K, WRITABLE>>,
}

impl<T, K, P: Copy, const WRITABLE: bool> Clone for Pieces<'_, T, K, P, WRITABLE> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T, K, P: Copy, const WRITABLE: bool> Copy for Pieces<'_, T, K, P, WRITABLE> {}

// SAFETY: a thread gets only items from it.
unsafe impl<'a, T, K, P: Piece<'a, T, WRITABLE, Item: Send>, const WRITABLE: bool> Sync
    for Pieces<'a, T, K, P, WRITABLE>
{
}

// SAFETY: pieces that may be written are a stride long at most.
unsafe impl<'a, T, K: Freezing, P: Piece<'a, T, WRITABLE, Item: Send> + Copy, const WRITABLE: bool> Space
    for Pieces<'a, T, K, P, WRITABLE>
{
    type Item = P::Item;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> P::Item {
        let offset = number.wrapping_mul(self.piece.stride());
        let start = crate::exec::gpu::freeze(self.start, how.freeze && K::FROZEN && !WRITABLE);
        // SAFETY: `len` counts the pieces that lie within the elements.
        unsafe { self.piece.item(start.add(offset), self.elements.wrapping_sub(offset)) }
    }
}

impl<'a, T, K, const WRITABLE: bool> Window<'a, T, K, WRITABLE> {
    #[inline(always)]
    #[track_caller]
    fn pieces<P>(self, piece: P, size: usize, len: impl FnOnce(usize) -> usize) -> Pieces<'a, T, K, P, WRITABLE> {
        assert!(size != 0, "the chunks of a parallel loop have size 0");
        let run = self.into_run();
        Pieces { start: run.cast(), elements: run.len(), piece, len: len(run.len()), source: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub fn each(self) -> Pieces<'a, T, K, Each, WRITABLE> {
        self.pieces(Each, 1, |elements| elements)
    }

    #[inline(always)]
    #[track_caller]
    pub fn chunks(self, size: usize) -> Pieces<'a, T, K, Chunks<false>, WRITABLE> {
        self.pieces(Chunks(size), size, |elements| elements.div_ceil(size))
    }

    #[inline(always)]
    #[track_caller]
    pub fn chunks_exact(self, size: usize) -> Pieces<'a, T, K, Chunks<true>, WRITABLE> {
        self.pieces(Chunks(size), size, |elements| elements / size)
    }

    #[inline(always)]
    #[track_caller]
    pub fn windows(self, size: usize) -> Pieces<'a, T, K, Windows, WRITABLE> {
        self.pieces(Windows(size), size, |elements| elements.saturating_sub(size - 1))
    }
}
