//! Copies by address, between any two devices. Lengths and offsets count elements, where C's count bytes.

use std::ptr;

use super::by_address::{bytes, invalid, require_pointers, target};
use crate::base::error::{Result, Site};
use crate::base::settings::INITIAL_DEVICE;
use crate::device::{Device, Location, Transfer, Usage};
use crate::memory::location;
use crate::task::{Depend, Route, Task, pending};
use crate::types::{Clause, Element, Leaf, Motion, Plain};

const COPY: &Site = &Site { directive: "omp::target_memcpy", file: file!(), line: line!() };

/// Copies `len` elements from `src + src_offset` to `dst + dst_offset`, between any two devices.
///
/// # Safety
///
/// Each range is valid on its device, the two are apart, and nothing else uses the destination meanwhile.
#[doc(alias = "omp_target_memcpy")]
pub unsafe fn target_memcpy<T: Plain>(
    dst: *mut T,
    src: *const T,
    len: usize,
    dst_offset: usize,
    src_offset: usize,
    dst_device: i32,
    src_device: i32,
) -> Result<()> {
    let plan = Plan::line((dst, dst_offset, dst_device), (src, src_offset, src_device), len)?;
    // SAFETY: the plan's rows are the two ranges, which are valid and apart.
    unsafe { plan.make(COPY, None) }
}

/// Copies `len` elements, and finds the direction from the [`location`] of each pointer.
///
/// # Safety
///
/// Each pointer leads to `len` elements in one allocation, and the two do not overlap. Nothing else
/// writes either, or reads `dst`, meanwhile.
#[doc(alias = "cudaMemcpyDefault")]
pub unsafe fn memcpy<T: Plain>(dst: *mut T, src: *const T, len: usize) -> Result<()> {
    let device = |location| if let Location::Device(number) = location { number } else { INITIAL_DEVICE };
    let (to, from) = (device(location(dst)?), device(location(src)?));
    // SAFETY: each pointer is valid on the device that holds it.
    unsafe { target_memcpy(dst, src, len, 0, 0, to, from) }
}

/// Copies a box of `volume` elements between two row-major arrays of any rank, on any two devices.
///
/// The offsets give the box's first corner in each array, and the dimensions that array's extents.
/// A box that is not within both arrays is an error.
///
/// # Safety
///
/// Each array is valid on its device, the two boxes are apart, and nothing else uses the
/// destination's meanwhile.
#[doc(alias = "omp_target_memcpy_rect")]
#[expect(clippy::too_many_arguments, reason = "they are OpenMP's, in its order")]
pub unsafe fn target_memcpy_rect<T: Plain, const RANK: usize>(
    dst: *mut T,
    src: *const T,
    volume: [usize; RANK],
    dst_offsets: [usize; RANK],
    src_offsets: [usize; RANK],
    dst_dimensions: [usize; RANK],
    src_dimensions: [usize; RANK],
    dst_device: i32,
    src_device: i32,
) -> Result<()> {
    let plan = Plan::rect(
        (dst, [dst_offsets, dst_dimensions], dst_device),
        (src, [src_offsets, src_dimensions], src_device),
        volume,
    )?;
    // SAFETY: the plan's rows lie in the two boxes, which are valid and apart.
    unsafe { plan.make(COPY, None) }
}

/// [`target_memcpy`] as a task, which follows the earlier ones that `depends` name.
///
/// It belongs to the innermost `taskgroup` that this thread has open, and is waited for at once if
/// there is none. A source on the host is read now, and a destination there is written at the wait.
/// A copy between two different devices is not deferred.
///
/// ```
/// use omp::{Depend, DeviceBuffer, INITIAL_DEVICE as HOST};
///
/// #[omp::offload]
/// fn round_trip(values: [i32; 2]) -> Result<[i32; 2], omp::Error> {
///     let (mut buffer, mut back) = (DeviceBuffer::filled(0, 2)?, [0; 2]);
///     let (device, order) = (buffer.device(), [Depend::writing(&buffer)]);
///     #[omp(taskgroup)]
///     // SAFETY: each side has two elements, and nothing uses `back` until the group has ended.
///     unsafe {
///         omp::target_memcpy_async(buffer.as_mut_ptr(), values.as_ptr(), 2, 0, 0, device, HOST, &order)?;
///         omp::target_memcpy_async(back.as_mut_ptr(), buffer.as_ptr(), 2, 0, 0, HOST, device, &order)?;
///     }
///     Ok(back)
/// }
///
/// assert_eq!(round_trip([1, 2])?, [1, 2]);
/// # Ok::<(), omp::Error>(())
/// ```
///
/// # Safety
///
/// As for [`target_memcpy`]. A destination on the host stays valid and unused until the task has been waited for.
#[doc(alias = "omp_target_memcpy_async")]
#[expect(clippy::too_many_arguments, reason = "they are OpenMP's, in its order")]
#[track_caller]
pub unsafe fn target_memcpy_async<T: Plain>(
    dst: *mut T,
    src: *const T,
    len: usize,
    dst_offset: usize,
    src_offset: usize,
    dst_device: i32,
    src_device: i32,
    depends: &[Depend],
) -> Result<()> {
    let (site, plan) = (
        Site::of_caller("omp::target_memcpy_async"),
        Plan::line((dst, dst_offset, dst_device), (src, src_offset, src_device), len)?,
    );
    // SAFETY: the plan's rows are the two ranges, and the destination outlives the wait.
    unsafe { plan.defer(site, depends) }
}

/// [`target_memcpy_rect`] as a task, in the way of [`target_memcpy_async`].
///
/// # Safety
///
/// As for [`target_memcpy_rect`]. A destination on the host stays valid and unused until the task has been waited for.
#[doc(alias = "omp_target_memcpy_rect_async")]
#[expect(clippy::too_many_arguments, reason = "they are OpenMP's, in its order")]
#[track_caller]
pub unsafe fn target_memcpy_rect_async<T: Plain, const RANK: usize>(
    dst: *mut T,
    src: *const T,
    volume: [usize; RANK],
    dst_offsets: [usize; RANK],
    src_offsets: [usize; RANK],
    dst_dimensions: [usize; RANK],
    src_dimensions: [usize; RANK],
    dst_device: i32,
    src_device: i32,
    depends: &[Depend],
) -> Result<()> {
    let plan = Plan::rect(
        (dst, [dst_offsets, dst_dimensions], dst_device),
        (src, [src_offsets, src_dimensions], src_device),
        volume,
    )?;
    // SAFETY: the plan's rows lie in the two boxes, and the destination outlives the wait.
    unsafe { plan.defer(Site::of_caller("omp::target_memcpy_rect_async"), depends) }
}

/// A copy whose arguments have been checked.
struct Plan {
    to: &'static dyn Device,
    from: &'static dyn Device,
    element: &'static Element,
    /// The destination and the source of each row.
    rows: Vec<(usize, usize)>,
    row_bytes: usize,
}

/// One side's array, where in it the copy is, and its device.
type Side<T, Position> = (*const T, Position, i32);

impl Plan {
    fn new<T: Plain, P>(
        dst: Side<T, P>,
        src: Side<T, P>,
        row: usize,
        starts: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Self> {
        let (to, from, row_bytes) = (target(dst.2)?, target(src.2)?, bytes::<T>(row)?);
        let address = |array: *const T, index| array.wrapping_add(index).expose_provenance();
        let rows: Vec<_> =
            starts.take_while(|_| row_bytes > 0).map(|(d, s)| (address(dst.0, d), address(src.0, s))).collect();
        if !rows.is_empty() {
            require_pointers(dst.0, src.0)?;
        }
        Ok(Self { to, from, element: T::ELEMENT, rows, row_bytes })
    }

    fn line<T: Plain>(dst: Side<T, usize>, src: Side<T, usize>, len: usize) -> Result<Self> {
        Self::new(dst, src, len, [(dst.1, src.1)].into_iter())
    }

    /// Each position is the offsets and the dimensions.
    fn rect<T: Plain, const RANK: usize>(
        dst: Side<T, [[usize; RANK]; 2]>,
        src: Side<T, [[usize; RANK]; 2]>,
        volume: [usize; RANK],
    ) -> Result<Self> {
        const { assert!(RANK > 0, "an array has at least one dimension") };
        let dst_rows = row_starts::<T>("destination", &volume, &dst.1[0], &dst.1[1])?;
        let src_rows = row_starts::<T>("source", &volume, &src.1[0], &src.1[1])?;
        Self::new(dst, src, volume[RANK - 1], dst_rows.zip(src_rows))
    }

    /// # Safety
    ///
    /// As for [`target_memcpy_async`].
    unsafe fn defer(self, site: &'static Site, depends: &[Depend]) -> Result<()> {
        let (to, from) = (self.to, self.from);
        Task::spawn(site, depends, |task| {
            task.start(if to.is_host() { from } else { to })?;
            if !(to.is_host() || from.is_host() || to.number() == from.number()) {
                task.finish()?;
            }
            // SAFETY: the rows are valid, and a destination on the host outlives the wait.
            unsafe { self.make(site, Some(task)) }
        })
    }

    /// # Safety
    ///
    /// As for [`target_memcpy`], and for [`target_memcpy_async`] if there is a task.
    unsafe fn make(&self, site: &'static Site, task: Option<&Task>) -> Result<()> {
        let Self { to, from, element, row_bytes: bytes, .. } = *self;
        if self.rows.is_empty() {
            return Ok(());
        }
        let is_download = to.is_host() && !from.is_host();
        let transfer = |&(dst, src)| {
            let (host, device) = if is_download { (dst, src) } else { (src, dst) };
            Transfer::new(ptr::with_exposed_provenance(host), device, bytes)
        };
        let leaf = |address, name| Leaf {
            host: ptr::with_exposed_provenance_mut(address),
            bytes,
            element,
            clause: Clause::new(name, Motion::TOFROM),
        };
        let transfers: Vec<_> = self.rows.iter().map(transfer).collect();
        let destinations: Vec<_> =
            self.rows.iter().filter(|_| to.is_host()).map(|&(dst, _)| leaf(dst, "dst")).collect();
        let route = Route { device: if is_download { from } else { to }, site, task, batch: None };
        // SAFETY: each row is valid on its device, and nothing else uses its destination.
        unsafe {
            if is_download {
                route.download(&transfers, destinations.into_iter(), |_| true)
            } else if from.is_host() {
                destinations.iter().take_while(|_| pending::any()).for_each(pending::supersede);
                route.upload(&transfers)?;
                let mut rows = self.rows.iter().take_while(|_| pending::any());
                rows.try_for_each(|&(dst, src)| route.forward(&leaf(src, "src"), dst))
            } else if let Some(stream) = route.stream() {
                stream.forward(&transfers, None)
            } else {
                transfers.iter().try_for_each(|transfer| from.await_uses(transfer.on_host(), Usage::Read))?;
                let drivers = to.gpu().zip(from.gpu()).map(|(to, from)| (to.hardware().driver, from.hardware().driver));
                match drivers {
                    Some((one, other)) if one != other => copy_through_host(to, from, &transfers),
                    _ => to.copy_from_device(&transfers),
                }
            }
        }
    }
}

/// For GPUs whose drivers do not know each other's addresses.
///
/// # Safety
///
/// As for [`Device::copy_from_device`], with the host sides on `from`.
unsafe fn copy_through_host(to: &dyn Device, from: &dyn Device, transfers: &[Transfer]) -> Result<()> {
    const PIECE: usize = 32 << 20;
    let mut stage = Vec::<u8>::with_capacity(transfers.iter().map(|it| it.bytes.min(PIECE)).max().unwrap_or(0));
    for whole in transfers {
        for start in (0..whole.bytes).step_by(PIECE) {
            let mut piece =
                |device| [Transfer::new(stage.as_mut_ptr(), device + start, PIECE.min(whole.bytes - start))];
            // SAFETY: the piece is within both sides, and the stage has room for it.
            unsafe { from.download(&piece(whole.host.addr())).and_then(|()| to.upload(&piece(whole.device))) }?;
        }
    }
    Ok(())
}

/// The flat index at which each row of a box starts in its array.
fn row_starts<'a, T>(
    side: &str,
    volume: &'a [usize],
    offsets: &'a [usize],
    dimensions: &'a [usize],
) -> Result<impl Iterator<Item = usize> + use<'a, T>> {
    let is_within = |axis: usize| offsets[axis].checked_add(volume[axis]).is_some_and(|end| end <= dimensions[axis]);
    if !(0..volume.len()).all(is_within) {
        return Err(invalid(format!("a box of {volume:?} at {offsets:?} is not within the {side}, {dimensions:?}")));
    }
    let product = |extents: &[usize]| extents.iter().fold(1_usize, |all, &extent| all.saturating_mul(extent));
    bytes::<T>(product(dimensions))?;
    let last = volume.len() - 1;
    Ok((0..product(&volume[..last])).map(move |mut row| {
        let (mut start, mut stride) = (offsets[last], 1);
        for axis in (0..last).rev() {
            stride *= dimensions[axis + 1];
            start += (offsets[axis] + row % volume[axis]) * stride;
            row /= volume[axis];
        }
        start
    }))
}
