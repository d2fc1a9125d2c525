//! A value that stays mapped.

use std::ops::{Deref, DerefMut};
use std::thread;

use super::directives::{Choice, DataRegion};
use super::list::{ExclusiveAccess, List};
use super::route::Route;
use crate::base::error::{OrRaise, Result, Site};
use crate::base::trace::Interval;
use crate::types::{Clause, Map, Motion};

const SITE: &Site = &Site { directive: "omp::Resident", file: file!(), line: line!() };

/// Owns a value and keeps it mapped until it is dropped: `enter data` that cannot go stale.
///
/// Pass [`device`](Self::device) or [`device_mut`](Self::device_mut) to target regions, which then
/// copy nothing. [`host`](Self::host) and [`host_mut`](Self::host_mut) bring the host's copy up to
/// date first.
///
/// ```
/// #[omp::target]
/// fn double(x: &mut [f64]) {
///     #[omp(teams distribute parallel for)]
///     for value in x.iter_mut() {
///         *value *= 2.0;
///     }
/// }
///
/// let mut x = omp::Resident::new(vec![1.0; 100])?;
/// for _ in 0..3 {
///     double(x.device_mut());
/// }
/// assert_eq!(x.host()?[99], 8.0);
/// # Ok::<(), omp::Error>(())
/// ```
pub struct Resident<T: Map> {
    /// `None` while the host may change the value's shape.
    region: Option<DataRegion>,
    device: i32,
    device_is_newer: bool,
    /// Boxed, since a plain value is identified by its address.
    value: Box<T>,
}

impl<T: Map> Resident<T> {
    /// Copies `value` to the default device, even over a copy that is there already.
    pub fn new(value: T) -> Result<Self> {
        Self::on(Choice { offload: true, device: None }.resolve()?.0.number(), value)
    }

    /// Copies `value` to the given device.
    pub fn on(device: i32, value: T) -> Result<Self> {
        let mut this = Self { region: None, device, device_is_newer: false, value: Box::new(value) };
        this.enter()?;
        Ok(this)
    }

    /// The value, as an argument for target regions. On the host its contents may be stale.
    pub fn device(&self) -> &T {
        &self.value
    }

    /// The value, as an argument for target regions that change it.
    pub fn device_mut(&mut self) -> &mut T {
        self.device_is_newer = true;
        &mut self.value
    }

    /// The value, with the device's changes.
    ///
    /// It is an error if a buffer was replaced through [`device_mut`](Self::device_mut), since the
    /// changes would be lost.
    pub fn host(&mut self) -> Result<&T> {
        if let Some(DataRegion { target, environment: Some(environment), .. }) = self.region
            && (self.device_is_newer || T::SHAPE.atomics)
        {
            let _interval = Interval::directive(SITE, target.number(), Some(environment));
            let mut list = self.list(Motion::FROM);
            let leaves = list.leaves()?;
            super::list::keep_separately_mapped(leaves);
            // SAFETY: the value is borrowed exclusively.
            unsafe { environment.update(leaves, Route::direct(environment.device, SITE)) }?;
        }
        self.device_is_newer = false;
        Ok(&self.value)
    }

    /// The value, with the device's changes, to be changed in any way. It is copied to the device
    /// again when the view is dropped.
    pub fn host_mut(&mut self) -> Result<HostView<'_, T>> {
        self.host()?;
        self.region = None;
        Ok(HostView(self))
    }

    /// Unmaps the value, and gives it back with the device's changes.
    pub fn into_inner(mut self) -> Result<T> {
        self.host()?;
        drop(self.region);
        Ok(*self.value)
    }

    fn enter(&mut self) -> Result<()> {
        let choice = Choice { offload: true, device: Some(self.device) };
        self.region = Some(DataRegion::try_enter(SITE, choice, self.list(Motion::TO))?);
        Ok(())
    }

    fn list(&mut self, motion: Motion) -> List<'_> {
        let mut list = List::default();
        let clause = Clause { always: true, present: motion.from, ..Clause::new(std::any::type_name::<T>(), motion) };
        list.whole::<_, false, T, true>(&ExclusiveAccess::omp_access(&mut *self.value), clause);
        list
    }
}

/// The host's view of a [`Resident`] value. Dropping it copies the value to the device.
///
/// # Panics
///
/// The drop panics if the device has no room for the value.
pub struct HostView<'a, T: Map>(&'a mut Resident<T>);

impl<T: Map> Deref for HostView<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T: Map> DerefMut for HostView<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.value
    }
}

impl<T: Map> Drop for HostView<'_, T> {
    fn drop(&mut self) {
        let entered = self.0.enter();
        if !thread::panicking() {
            entered.or_raise(SITE);
        }
    }
}
