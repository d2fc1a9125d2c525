//! Storage that is named by its device address: `DeviceBuffer`, and what `use_device_addr` gives.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::ptr;

use super::block::Block;
use super::data_region::DataRegion;
use super::device_view::{DeviceData, DeviceView, Single};
use super::directives::Choice;
use super::list::{Borrow, Exclusive, Shared};
use super::lookup::{Extent, absence};
use super::region::Region;
use crate::base::error::{Error, ErrorKind, OrRaise, Result};
use crate::device::{Allocation, Transfer, devices};
use crate::types::{Clause, Leaf, Motion, Plain, Row, Section, select, subrun};

/// A slice that exists only on one device. A region reaches it through `is_device_ptr`.
///
/// ```
/// #[omp::target(is_device_ptr(squares))]
/// fn fill(squares: &mut omp::DeviceBuffer<usize>) {
///     #[omp(teams distribute parallel for)]
///     for i in 0..squares.len() {
///         squares[i] = i * i;
///     }
/// }
///
/// let mut squares = omp::DeviceBuffer::filled(0, 4)?;
/// fill(&mut squares);
/// assert_eq!(squares.to_vec()?, [0, 1, 4, 9]);
/// # Ok::<(), omp::Error>(())
/// ```
pub struct DeviceBuffer<T: Plain> {
    allocation: Allocation,
    device: i32,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Plain> DeviceBuffer<T> {
    /// A copy of `values` on the default device.
    pub fn from_slice(values: &[T]) -> Result<Self> {
        Self::from_slice_on(default_device()?, values)
    }

    /// A copy of `values` on the given device.
    pub fn from_slice_on(device: i32, values: &[T]) -> Result<Self> {
        let mut this = Self::unfilled(device, values.len())?;
        this.write(0, values)?;
        Ok(this)
    }

    /// `len` copies of `value` on the default device.
    pub fn filled(value: T, len: usize) -> Result<Self> {
        Self::filled_on(default_device()?, value, len)
    }

    /// `len` copies of `value` on the given device.
    pub fn filled_on(device: i32, value: T, len: usize) -> Result<Self> {
        const PIECE_BYTES: usize = 4 << 20;
        let mut this = Self::unfilled(device, len)?;
        let piece = vec![value; len.min(PIECE_BYTES.div_ceil(size_of::<T>().max(1)))];
        for start in (0..len).step_by(piece.len().max(1)) {
            this.write(start, &piece[..piece.len().min(len - start)])?;
        }
        Ok(this)
    }

    fn unfilled(device: i32, len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= crate::types::ALIGN) };
        let target = devices()?.numbered(device)?;
        let allocation = Allocation::new(target, len.saturating_mul(size_of::<T>()))?;
        Ok(Self { allocation, device: target.number(), len, elements: PhantomData })
    }

    fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let transfer =
            Transfer::new(values.as_ptr().cast(), self.as_ptr().wrapping_add(start).addr(), size_of_val(values));
        // SAFETY: the callers stay within the buffer, which is borrowed exclusively.
        unsafe { self.allocation.device.upload(&[transfer]) }
    }

    fn require_len(&self, len: usize) -> Result<()> {
        let cause = || format!("the slice has {len} elements, but the device buffer has {}", self.len);
        if len == self.len { Ok(()) } else { Err(Error::new(ErrorKind::InvalidArgument, cause())) }
    }

    /// Overwrites the buffer with `values`, which are as many.
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.require_len(values.len())?;
        self.write(0, values)
    }

    /// Overwrites `values`, which are as many, with the buffer.
    pub fn copy_to_slice(&self, values: &mut [T]) -> Result<()> {
        self.require_len(values.len())?;
        // SAFETY: the slice has the buffer's length.
        unsafe { self.read(values.as_mut_ptr()) }
    }

    /// The buffer's contents.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.len);
        // SAFETY: the capacity is the buffer's length, and `read` fills it.
        unsafe {
            self.read(values.as_mut_ptr())?;
            values.set_len(self.len);
        }
        Ok(values)
    }

    /// # Safety
    ///
    /// `values` has room for the whole buffer.
    unsafe fn read(&self, values: *mut T) -> Result<()> {
        let transfer = Transfer::new(values.cast(), self.allocation.address, self.len * size_of::<T>());
        // SAFETY: both sides have room for the whole buffer, which no kernel writes while it is borrowed.
        unsafe { self.allocation.device.download(&[transfer]) }
    }

    /// The device address, for a library such as cuBLAS.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.as_ptr().cast_mut()
    }

    fn parts(&self) -> (usize, usize, i32) {
        (self.allocation.address, self.len, self.device)
    }
}

fn default_device() -> Result<i32> {
    Ok(Choice { offload: true, device: None }.resolve()?.0.number())
}

/// What `use_device_addr` or `use_device_ptr` makes of shared data: its copy on a device.
pub struct DeviceSlice<'a, T> {
    parts: (usize, usize, i32),
    _storage: Option<Block>,
    borrow: PhantomData<&'a [T]>,
}

/// What `use_device_addr` or `use_device_ptr` makes of mutable data: its copy on a device.
pub struct DeviceSliceMut<'a, T>(DeviceSlice<'a, T>, PhantomData<&'a mut [T]>);

impl<T> DeviceSlice<'_, T> {
    fn parts(&self) -> (usize, usize, i32) {
        self.parts
    }
}

impl<T> DeviceSliceMut<'_, T> {
    /// The device address, for a library such as cuBLAS.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.as_ptr().cast_mut()
    }

    fn parts(&self) -> (usize, usize, i32) {
        self.0.parts
    }
}

macro_rules! device_slices {
    ($($slice:ty [$($bound:tt)*] $shared:expr;)*) => {$(
        impl<T $($bound)*> $slice {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.parts().1
            }

            /// Whether there is no element.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The number of the device that holds the elements.
            pub fn device(&self) -> i32 {
                self.parts().2
            }

            /// The device address, for a library such as cuBLAS.
            pub fn as_ptr(&self) -> *const T {
                ptr::with_exposed_provenance(self.parts().0)
            }
        }

        impl<T: Plain> DeviceData for $slice {
            type View = DeviceView<*mut [T], $shared>;

            #[track_caller]
            fn view(&self, region: &Region, name: &'static str) -> Self::View {
                let (owner, runner) = (self.device(), region.device.number());
                if owner != runner {
                    let cause = format!("it is on device {owner}, but the region runs on device {runner}");
                    Error::new(ErrorKind::Mapping, cause).about(name).raise(region.site);
                }
                DeviceView(ptr::slice_from_raw_parts_mut(self.as_ptr().cast_mut(), self.len()))
            }

            fn extent(&self) -> Option<Range<usize>> {
                Some(self.parts().0..self.parts().0 + self.len() * size_of::<T>())
            }
        }
    )*};
}

device_slices! {
    DeviceBuffer<T> [: Plain] false;
    DeviceSlice<'_, T> [] true;
    DeviceSliceMut<'_, T> [] false;
}

/// An item of `use_device_addr` or `use_device_ptr`.
#[diagnostic::on_unimplemented(
    message = "this item has no single device address",
    note = "this clause takes a slice, array or `Vec` of `Plain` elements, a variable declared as a number, or a raw pointer"
)]
#[allow(missing_docs)]
pub trait UseDevice {
    /// What the name stands for inside the data region.
    type OnDevice;

    fn on_device(self, section: Section, region: &DataRegion, name: &'static str) -> Self::OnDevice;
}

macro_rules! raw_pointers {
    ($($pointer:ty),*) => {$(
        /// A pointer to no mapped memory is taken to be a device address already.
        impl<T, const EXCLUSIVE: bool> UseDevice for Borrow<'_, $pointer, EXCLUSIVE> {
            type OnDevice = $pointer;

            fn on_device(self, _: Section, region: &DataRegion, _: &'static str) -> $pointer {
                // SAFETY: the variable is borrowed.
                let host = unsafe { *self.0 };
                let block = region.environment.and_then(|environment| environment.block_at(host.addr()));
                block.map_or(host, |block| ptr::with_exposed_provenance_mut::<T>(block.expose(host.addr())))
            }
        }
    )*};
}
raw_pointers!(*const T, *mut T);

#[track_caller]
fn translate<'a, R: Row<Item: Plain> + ?Sized, const EXCLUSIVE: bool>(
    item: Borrow<'a, R, EXCLUSIVE>,
    section: Section,
    region: &DataRegion,
    name: &'static str,
) -> DeviceSlice<'a, R::Item> {
    // A section keeps its indices, so all that lies before it must be on the device too.
    // SAFETY: the item is borrowed.
    let selected =
        unsafe { select(item.0, section).and_then(|(_, range)| select(item.0, Section::new(..range.end, 1))) };
    let run = selected.map(|(row, range)| subrun(row, &range)).map_err(|error| error.about(name)).or_raise(region.site);
    let clause = Clause { present: true, ..Clause::new(name, Motion::ALLOC) };
    let leaf = Leaf { bytes: run.len() * size_of::<R::Item>(), ..Leaf::of(run.cast::<R::Item>(), clause) };
    let separate =
        region.environment.filter(|_| leaf.bytes > 0 && !crate::base::requirement::Requirement::shares_host_memory());
    let block = separate.map(|environment| environment.block_for(&leaf, Extent::Whole)?.ok_or_else(|| absence(&leaf)));
    let block = block.transpose().or_raise(region.site);
    let host = leaf.host.expose_provenance();
    let address = block.as_ref().map_or(host, |block| block.expose(host));
    DeviceSlice { parts: (address, run.len(), region.device.number()), _storage: block, borrow: PhantomData }
}

impl<'a, R: Row<Item: Plain> + ?Sized> UseDevice for Shared<'a, R> {
    type OnDevice = DeviceSlice<'a, R::Item>;

    #[track_caller]
    fn on_device(self, section: Section, region: &DataRegion, name: &'static str) -> Self::OnDevice {
        translate(self, section, region, name)
    }
}

impl<'a, R: Row<Item: Plain> + ?Sized> UseDevice for Exclusive<'a, R> {
    type OnDevice = DeviceSliceMut<'a, R::Item>;

    #[track_caller]
    fn on_device(self, section: Section, region: &DataRegion, name: &'static str) -> Self::OnDevice {
        const { assert!(!R::SHARED, "this item is behind a shared reference; do not declare it `mut`") };
        DeviceSliceMut(translate(self, section, region, name), PhantomData)
    }
}

/// What `use_device_addr` makes of a number: its copy on a device. `Slice` is a device slice of one element.
pub struct DeviceValue<Slice>(Slice);

impl<Slice> DeviceValue<Slice> {
    #[doc(hidden)]
    #[track_caller]
    pub fn on_device<'a, T, const EXCLUSIVE: bool>(
        number: Borrow<'a, T, EXCLUSIVE>,
        section: Section,
        region: &DataRegion,
        name: &'static str,
    ) -> Self
    where
        Borrow<'a, [T; 1], EXCLUSIVE>: UseDevice<OnDevice = Slice>,
    {
        Self(number.as_array().on_device(section, region, name))
    }
}

impl<Slice> Deref for DeviceValue<Slice> {
    type Target = Slice;

    fn deref(&self) -> &Slice {
        &self.0
    }
}

impl<Slice> DerefMut for DeviceValue<Slice> {
    fn deref_mut(&mut self) -> &mut Slice {
        &mut self.0
    }
}

impl<T, Slice: DeviceData<View = DeviceView<*mut [T], SHARED>>, const SHARED: bool> DeviceData for DeviceValue<Slice> {
    type View = DeviceView<*mut Single<T>, SHARED>;

    #[track_caller]
    fn view(&self, region: &Region, name: &'static str) -> Self::View {
        DeviceView(self.0.view(region, name).0.cast())
    }

    fn extent(&self) -> Option<Range<usize>> {
        self.0.extent()
    }
}
