//! `cust`'s buffers as data of regions, and mapped data as `cust`'s pointers.

use std::ptr;

use cust::memory::{self, DeviceCopy, DevicePointer};

use crate::api::ext::location;
use crate::base::error::{Error, ErrorKind, OrRaise};
use crate::device::Location;
use crate::mapping::{DeviceBuffer, DeviceData, DeviceSlice, DeviceSliceMut, DeviceView, Region};
use crate::types::Plain;

/// `cust::memory::DeviceSlice` has no such impl: it borrows nothing, so it could outlive its memory.
impl<T: Plain + DeviceCopy> DeviceData for memory::DeviceBuffer<T> {
    type View = DeviceView<*mut [T], false>;

    #[track_caller]
    fn view(&self, region: &Region, name: &'static str) -> Self::View {
        if self.is_empty() || size_of::<T>() == 0 {
            return DeviceView(ptr::slice_from_raw_parts_mut(ptr::dangling_mut(), self.len()));
        }
        let (first, runner) = (self.as_device_ptr().as_mut_ptr(), region.device.number());
        let cause = match location(first).or_raise(region.site) {
            Location::Device(owner) if owner == runner => {
                // `cust` copies on the default stream, and may return before the data has arrived.
                let cuda = region.device.gpu().and_then(|gpu| gpu.foreign().cuda());
                cuda.map_or(Ok(()), |cuda| cuda.wait_for_default_stream()).or_raise(region.site);
                return DeviceView(ptr::slice_from_raw_parts_mut(first, self.len()));
            }
            Location::Device(owner) => format!("it is on device {owner}, but the region runs on device {runner}"),
            _ => "it is on a GPU that is not among this program's devices".into(),
        };
        Error::new(ErrorKind::Mapping, cause).about(name).raise(region.site)
    }
}

/// The host and every CUDA device can use managed memory.
impl<T: Plain + DeviceCopy> DeviceData for memory::UnifiedBuffer<T> {
    type View = DeviceView<*mut [T], false>;

    #[track_caller]
    fn view(&self, region: &Region, name: &'static str) -> Self::View {
        if region.device.gpu().is_some_and(|gpu| gpu.foreign().cuda().is_none()) {
            let cause = "it is CUDA's managed memory, which the region's device cannot use";
            Error::new(ErrorKind::Mapping, cause).about(name).raise(region.site);
        }
        DeviceView(ptr::slice_from_raw_parts_mut(self.as_ptr().cast_mut(), self.len()))
    }
}

macro_rules! device_pointers {
    ($($slice:ty),*) => {$(
        impl<T: Plain + DeviceCopy> $slice {
            /// The device address, for `cust`'s `launch!` or its `DeviceSlice::from_raw_parts`.
            pub fn as_device_ptr(&self) -> DevicePointer<T> {
                DevicePointer::from_raw(self.as_ptr().expose_provenance() as u64)
            }
        }
    )*};
}
device_pointers!(DeviceBuffer<T>, DeviceSlice<'_, T>, DeviceSliceMut<'_, T>);
