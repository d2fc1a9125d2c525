//! The containers whose indexing the runtime understands.

use std::ops::Range;
use std::ptr;

/// A run of elements that one index selects from. Distinct indices are distinct elements, and
/// the race and bounds checks rely on that, so the trait stays within this crate.
///
/// # Safety
///
/// [`run`](Self::run) gives exactly the elements that indexing reaches, and all those in [`reach`](Self::reach) are valid.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be shared out by index",
    label = "not a slice, array or `Vec`",
    note = "a section, a loop over items or a write in a parallel loop needs a slice, array, `Vec` or `Box` of one",
    note = "for a type of your own, name the field that holds the elements; those of `ndarray` need that feature"
)]
pub unsafe trait Row {
    type Item;

    /// Whether the elements lie inside the value, so that they travel with a struct around it.
    const INLINE: bool = false;
    /// Whether the elements are behind a shared reference.
    const SHARED: bool = false;
    /// Whether the elements are in a device's memory already.
    const ON_DEVICE: bool = false;

    /// # Safety
    ///
    /// `this` is valid for reads. The result may be written if `this` may and is not `SHARED`.
    unsafe fn run(this: *mut Self) -> Run<Self::Item>;

    /// The indices of the run that may be used. Only a view of a section leaves any out.
    ///
    /// # Safety
    ///
    /// `this` is valid for reads.
    #[inline(always)]
    unsafe fn reach(this: *mut Self) -> Range<usize> {
        // SAFETY: the caller's promise.
        0..unsafe { Self::run(this) }.len()
    }
}

pub type Run<T> = *mut [T];

// SAFETY: a slice is its elements.
unsafe impl<T> Row for [T] {
    type Item = T;

    unsafe fn run(this: *mut Self) -> Run<T> {
        this
    }
}

// SAFETY: an array is its elements.
unsafe impl<T, const N: usize> Row for [T; N] {
    type Item = T;
    const INLINE: bool = true;

    unsafe fn run(this: *mut Self) -> Run<T> {
        this
    }
}

// SAFETY: a `Vec` is indexed as the slice of its elements.
unsafe impl<T> Row for Vec<T> {
    type Item = T;

    unsafe fn run(this: *mut Self) -> Run<T> {
        // SAFETY: the caller's promise. `as_ptr` makes no reference to the elements.
        let this = unsafe { &*this };
        ptr::slice_from_raw_parts_mut(this.as_ptr().cast_mut(), this.len())
    }
}

macro_rules! through {
    ($($pointer:ty, $shared:expr;)*) => {$(
        // SAFETY: indexing goes through the pointer.
        unsafe impl<R: Row + ?Sized> Row for $pointer {
            type Item = R::Item;
            const SHARED: bool = $shared;
            const ON_DEVICE: bool = R::ON_DEVICE;

            unsafe fn run(this: *mut Self) -> Run<R::Item> {
                // SAFETY: the caller's promise, and this type has the layout of a raw pointer.
                unsafe { R::run(this.cast::<*mut R>().read()) }
            }

            #[inline(always)]
            unsafe fn reach(this: *mut Self) -> Range<usize> {
                // SAFETY: as above.
                unsafe { R::reach(this.cast::<*mut R>().read()) }
            }
        }
    )*};
}

through! {
    &R, true;
    &mut R, R::SHARED;
    Box<R>, R::SHARED;
}

/// Borrows the elements at once that the items of one directive lie in.
#[track_caller]
pub fn part_rows<T, const N: usize>(array: &mut [T], indices: [usize; N]) -> [&mut T; N] {
    indices.iter().for_each(|&index| _ = &array[index]);
    array.get_disjoint_mut(indices).expect("two items lie in one element, so they must spell its index alike")
}

/// Checks the row that a region indexes, where its clause has mapped a part of one.
#[inline(always)]
#[track_caller]
pub fn require_row(used: usize, mapped: usize) {
    assert!(used == mapped, "row {used} is outside the mapped section, which lies in row {mapped}");
}
