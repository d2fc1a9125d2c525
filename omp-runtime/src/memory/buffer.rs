//! A slice that is owned, and lives in an allocator's memory.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::{fmt, slice};

use super::error::Cause;
use super::store::in_region;
use super::{AllocError, Allocator, host};
use crate::base::error::{Error, ErrorKind};
use crate::mapping::{DeviceData, DeviceView, Region};
use crate::types::{Hold, Map, Motion, Plain, Pointer, Row, Run, Shape, SlicePointer, Visitor};

/// A slice of fixed length in an allocator's memory: pinned, aligned or managed, for instance.
///
/// It maps, and is written in parallel loops, as a `Vec` is. If it is pinned or managed,
/// `is_device_ptr` lets a region use it in place. One that a region makes is on the device's heap.
///
/// ```
/// use omp::prelude::*;
///
/// #[target]
/// fn double(x: &mut Buffer<f32>) {
///     #[omp(teams distribute parallel for)]
///     for i in 0..x.len() {
///         x[i] *= 2.0;
///     }
/// }
///
/// let mut x = Buffer::from_slice_in(&[1.0, 2.0], omp::ext::TARGET_HOST_MEM_ALLOC)?;
/// double(&mut x);
/// assert_eq!(x[..], [2.0, 4.0]);
/// # Ok::<(), omp::Error>(())
/// ```
pub struct Buffer<T> {
    first: NonNull<T>,
    len: usize,
    allocator: Allocator,
    elements: PhantomData<T>,
}

// SAFETY: it owns its elements, and any thread may free their memory.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: a shared borrow gives only shared borrows.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T> Buffer<T> {
    /// `element(i)` for each `i` below `len`, in memory from `allocator`.
    ///
    /// An allocator of device-only memory is an error.
    pub fn from_fn_in(
        len: usize,
        allocator: Allocator,
        mut element: impl FnMut(usize) -> T,
    ) -> Result<Self, AllocError> {
        let first = allocator.obtain(Layout::array::<T>(len).map_err(|_| Cause::Overflow)?)?.cast();
        // If `element` panics, this frees the memory and leaks the elements so far.
        let mut room = Buffer::<MaybeUninit<T>> { first, len, allocator, elements: PhantomData };
        room.iter_mut().enumerate().for_each(|(index, place)| _ = place.write(element(index)));
        Ok(Self { first: ManuallyDrop::new(room).first.cast(), len, allocator, elements: PhantomData })
    }

    /// The allocator that it was asked of. In a region, a mapped buffer's is only a stand-in.
    pub fn allocator(&self) -> Allocator {
        self.allocator
    }

    fn elements(&self) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(self.first.as_ptr(), self.len)
    }
}

impl<T: Clone> Buffer<T> {
    /// `len` copies of `value`, from the default allocator.
    pub fn filled(value: T, len: usize) -> Result<Self, AllocError> {
        Self::filled_in(value, len, Allocator::NULL)
    }

    /// `len` copies of `value`, from `allocator`.
    pub fn filled_in(value: T, len: usize, allocator: Allocator) -> Result<Self, AllocError> {
        Self::from_fn_in(len, allocator, |_| value.clone())
    }

    /// A copy of `values`, from the default allocator.
    pub fn from_slice(values: &[T]) -> Result<Self, AllocError> {
        Self::from_slice_in(values, Allocator::NULL)
    }

    /// A copy of `values`, from `allocator`.
    pub fn from_slice_in(values: &[T], allocator: Allocator) -> Result<Self, AllocError> {
        Self::from_fn_in(values.len(), allocator, |index| values[index].clone())
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let layout = Layout::for_value::<[T]>(self);
        // SAFETY: it owns the elements, whose memory has this layout.
        unsafe {
            self.elements().drop_in_place();
            self.allocator.relinquish(self.first.cast(), layout);
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: it owns the elements, which are within reach wherever the buffer is.
        unsafe { &*self.elements() }
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.elements() }
    }
}

impl<T> AsRef<[T]> for Buffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> AsMut<[T]> for Buffer<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<'a, T> IntoIterator for &'a Buffer<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut Buffer<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

/// An empty buffer, which allocates nothing.
impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { first: NonNull::dangling(), len: 0, allocator: Allocator::NULL, elements: PhantomData }
    }
}

/// The copy comes from the same allocator, or from the heap if a region copies a mapped buffer.
/// It panics if that fails.
impl<T: Clone> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        let is_the_hosts = in_region() && self.allocator.home().is_none();
        Self::from_slice_in(self, if is_the_hosts { Allocator::DEFAULT } else { self.allocator })
            .expect("the buffer's allocator cannot hold a copy")
    }
}

impl<T: PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Eq> Eq for Buffer<T> {}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

// SAFETY: it is indexed as the slice of its elements.
unsafe impl<T> Row for Buffer<T> {
    type Item = T;

    unsafe fn run(this: *mut Self) -> Run<T> {
        // SAFETY: `this` is a valid buffer, and the borrow does not reach its elements.
        unsafe { &*this }.elements()
    }
}

// SAFETY: the image reaches only the mapped elements, and its allocator frees as `Owned` allows.
unsafe impl<T> Pointer for Buffer<T> {
    type Element = T;
    const HOLD: Hold = Hold::Owned;

    unsafe fn elements(this: *mut Self) -> *mut [T] {
        // SAFETY: `this` may be read.
        unsafe { Self::run(this) }
    }

    unsafe fn redirect(_: *mut Self, image: *mut Self, elements: *mut [T]) {
        // SAFETY: the caller's promise; the runtime gives even no elements an address.
        unsafe {
            let first = NonNull::new_unchecked(elements.cast());
            image.write_unaligned(Self {
                first,
                len: elements.len(),
                allocator: Allocator::LENT,
                elements: PhantomData,
            })
        }
    }
}

impl<T> SlicePointer for Buffer<T> {}

// SAFETY: it shows its one pointer.
#[diagnostic::do_not_recommend]
unsafe impl<T: Map<M>, M> Map<M> for Buffer<T> {
    const SHAPE: Shape = T::SHAPE.structured();

    unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
        // SAFETY: `this` is a valid pointer of this type.
        unsafe { visitor.pointer::<Self, M>(this, None, Motion::TOFROM) }
    }
}

impl<T: Plain> DeviceData for Buffer<T> {
    type View = DeviceView<*mut [T], false>;

    #[track_caller]
    fn view(&self, region: &Region, name: &'static str) -> Self::View {
        let bytes = size_of_val::<[T]>(self);
        if !(region.device.is_host() || bytes == 0 || host::is_shared(region.device, self.first.addr().get(), bytes)) {
            let cause = "a device can use a buffer in place only if it is pinned or managed, and by its own driver; map this one";
            Error::new(ErrorKind::Mapping, cause).about(name).raise(region.site);
        }
        DeviceView(self.elements())
    }
}
