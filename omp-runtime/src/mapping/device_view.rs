//! What a region sees of the items of `is_device_ptr` and `has_device_addr`.

use std::ops::{Deref, DerefMut, Range};

use super::region::Region;
use crate::base::error::OrRaise;
use crate::device::Usage;
use crate::types::{Map, Repr, Row, Run, Shape};

/// An item of `is_device_ptr` or `has_device_addr`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name device memory",
    note = "this clause takes an `omp::DeviceBuffer`, an item of `use_device_addr` or `use_device_ptr`, \
        or a raw pointer",
    note = "ordinary host data goes in a `map` clause"
)]
pub trait DeviceData {
    /// What the region's body sees.
    type View;

    fn view(&self, region: &Region, name: &'static str) -> Self::View;

    /// The device memory by which tasks are ordered. `None` if the host or another library can use
    /// it behind the runtime's back, so that a kernel must have ended when its borrow does.
    fn extent(&self) -> Option<Range<usize>> {
        None
    }
}

impl Region {
    #[track_caller]
    pub fn view<const WRITABLE: bool, D: DeviceData>(&self, data: &D, name: &'static str) -> D::View {
        let (view, route) = (data.view(self, name), self.route());
        let usage = if WRITABLE { Usage::Write } else { Usage::Read };
        data.extent().map_or_else(|| route.stop_deferring(), |extent| route.claim(extent, usage)).or_raise(self.site);
        view
    }
}

macro_rules! through_references {
    ($($reference:ty),*) => {$(
        impl<D: DeviceData> DeviceData for $reference {
            type View = D::View;

            #[track_caller]
            fn view(&self, region: &Region, name: &'static str) -> D::View {
                D::view(self, region, name)
            }

            fn extent(&self) -> Option<Range<usize>> {
                D::extent(self)
            }
        }
    )*};
}
through_references!(&D, &mut D);

/// Device memory as a region sees it. Only the region's body dereferences it.
#[repr(transparent)]
pub struct DeviceView<P, const SHARED: bool>(pub(crate) P);

// SAFETY: a slice's view is used as the borrow that it was made from; a raw pointer's only in `unsafe`.
unsafe impl<P, const SHARED: bool> Sync for DeviceView<P, SHARED> {}

// SAFETY: it is a device address, which crosses as it is.
#[diagnostic::do_not_recommend]
unsafe impl<P, const SHARED: bool> Map for DeviceView<P, SHARED> {
    const SHAPE: Shape = Shape { atomics: true, ..Shape::scalar(Repr::SomeBits) };
}

// SAFETY: it is indexed as the slice.
unsafe impl<T, const SHARED: bool> Row for DeviceView<*mut [T], SHARED> {
    type Item = T;
    const SHARED: bool = SHARED;
    const ON_DEVICE: bool = true;

    unsafe fn run(this: *mut Self) -> Run<T> {
        // SAFETY: `this` may be read; the elements are not.
        unsafe { (*this).0 }
    }
}

impl<T, const SHARED: bool> Deref for DeviceView<*mut [T], SHARED> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the expansion dereferences it only on its device, while its source is borrowed.
        unsafe { &*self.0 }
    }
}

impl<T> DerefMut for DeviceView<*mut [T], false> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`; the expansion borrows the source exclusively for a write.
        unsafe { &mut *self.0 }
    }
}

/// Keeps a number's view apart from a slice's.
#[repr(transparent)]
pub struct Single<T>(T);

impl<T, const SHARED: bool> Deref for DeviceView<*mut Single<T>, SHARED> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: as for a slice.
        unsafe { &(*self.0).0 }
    }
}

impl<T> DerefMut for DeviceView<*mut Single<T>, false> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for a slice.
        unsafe { &mut (*self.0).0 }
    }
}

/// Keeps a raw pointer's view apart from a slice's.
#[repr(transparent)]
pub struct Raw<P>(P);

impl<P> Deref for DeviceView<Raw<P>, false> {
    type Target = P;

    fn deref(&self) -> &P {
        &self.0.0
    }
}

impl<P> DerefMut for DeviceView<Raw<P>, false> {
    fn deref_mut(&mut self) -> &mut P {
        &mut self.0.0
    }
}

macro_rules! raw_pointers {
    ($($pointer:ty),*) => {$(
        impl<T> DeviceData for $pointer {
            type View = DeviceView<Raw<Self>, false>;

            fn view(&self, region: &Region, _: &'static str) -> Self::View {
                region.expose(self.addr());
                DeviceView(Raw(*self))
            }

            /// Only the first element is known. For the rest, whoever dereferences it uses `depend`.
            fn extent(&self) -> Option<Range<usize>> {
                Some(self.addr()..self.addr().saturating_add(size_of::<T>()))
            }
        }
    )*};
}
raw_pointers!(*const T, *mut T);
