//! A value that stays mapped.

use std::ops::{Deref, DerefMut};
use std::{fmt, thread};

use super::data_region::DataRegion;
use super::directives::Choice;
use super::environment::Environment;
use super::list::List;
use super::lookup::Extent;
use crate::base::error::{Error, OrRaise, Result, Site};
use crate::device::Device;
use crate::types::{Clause, Map, Motion};

const SITE: &Site = &Site { directive: "omp::Resident", file: file!(), line: line!() };

/// Owns a value and keeps it mapped until it is dropped: `enter data` that cannot go stale.
///
/// Pass [`device`](Self::device) or [`device_mut`](Self::device_mut) to target regions, which then
/// copy nothing. [`host`](Self::host) and [`host_mut`](Self::host_mut) bring the host's copy up to
/// date first.
///
/// What the value only borrows is not kept, since a borrow can end unseen; `target data` keeps that.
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
    device: &'static dyn Device,
    environment: Option<&'static Environment>,
    /// Whether `device_mut` has been called since both sides last agreed.
    was_lent: bool,
    /// Boxed, since a plain value is identified by its address.
    value: Box<T>,
}

impl<T: Map> Resident<T> {
    /// Copies `value` to the default device.
    pub fn new(value: T) -> Result<Self, ResidentError<T>> {
        Self::on_chosen(None, value)
    }

    /// Copies `value` to the given device.
    pub fn on(device: i32, value: T) -> Result<Self, ResidentError<T>> {
        Self::on_chosen(Some(device), value)
    }

    fn on_chosen(device: Option<i32>, value: T) -> Result<Self, ResidentError<T>> {
        match (Choice { offload: true, device }).resolve() {
            Ok((device, environment)) => Self::in_environment(device, environment, value),
            Err(error) => Err(ResidentError { error, value: Box::new(value) }),
        }
    }

    pub(super) fn in_environment(
        device: &'static dyn Device,
        environment: Option<&'static Environment>,
        value: T,
    ) -> Result<Self, ResidentError<T>> {
        let mut this = Self { region: None, device, environment, was_lent: false, value: Box::new(value) };
        match this.require_no_results().and_then(|()| this.enter()) {
            Ok(()) => Ok(this),
            Err(error) => Err(ResidentError { error, value: this.value }),
        }
    }

    /// If `enter data` has mapped the value before, it cannot be told which side is newer.
    fn require_no_results(&mut self) -> Result<()> {
        let Some(environment) = self.environment else { return Ok(()) };
        for leaf in &*self.list(Motion::TO).separate_leaves()? {
            if let Some(block) = environment.block_for(leaf, Extent::Whole)?.filter(|it| it.may_be_written()) {
                return Err(leaf.error(format!("the device may hold results for it, in {block}; `exit data` it first")));
            }
        }
        Ok(())
    }

    /// The value, as an argument for target regions. On the host its contents may be stale.
    pub fn device(&self) -> &T {
        &self.value
    }

    /// The value, as an argument for target regions that change it.
    pub fn device_mut(&mut self) -> &mut T {
        self.was_lent = true;
        &mut self.value
    }

    /// The value, with the device's changes.
    ///
    /// It is an error if a buffer was replaced through [`device_mut`](Self::device_mut), since the
    /// changes would be lost.
    pub fn host(&mut self) -> Result<&T> {
        if let Some((region, environment)) = self.region.as_ref().zip(self.environment)
            && (self.was_lent || T::SHAPE.atomics)
        {
            let (_interval, route) = (region.interval(), region.route());
            let (was_lent, mut list) = (self.was_lent, self.list(Motion::FROM));
            let (leaves, mut fetched) = (list.separate_leaves()?, Vec::new());
            for leaf in leaves.iter_mut() {
                match environment.block_for(leaf, Extent::AnyPart)? {
                    Some(block) if block.may_be_written() => fetched.push(block),
                    // The host may have written it instead, as a region with `if(false)` does.
                    _ => leaf.clause.motion = if was_lent && !leaf.is_atomic() { Motion::TO } else { Motion::ALLOC },
                }
            }
            // SAFETY: the value is borrowed exclusively.
            unsafe { environment.update(leaves, route) }?;
            fetched.iter().for_each(|block| block.storage.set_written(block.device, false));
        }
        self.was_lent = false;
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
    pub fn into_inner(mut self) -> Result<T, ResidentError<Self>> {
        if let Err(error) = self.host() {
            return Err(ResidentError { error, value: Box::new(self) });
        }
        Ok(self.discard_device_copy())
    }

    /// Unmaps the value, and gives it back as the host has it, without the device's changes.
    pub fn discard_device_copy(self) -> T {
        drop(self.region);
        *self.value
    }

    fn enter(&mut self) -> Result<()> {
        self.region = Some(DataRegion::open(SITE, self.device, self.environment, self.list(Motion::TO))?);
        Ok(())
    }

    fn list(&mut self, motion: Motion) -> List<'_> {
        let clause =
            Clause { always: motion.to, present: motion.from, ..Clause::new(std::any::type_name::<T>(), motion) };
        List::of_owned(&mut self.value, clause)
    }
}

/// The failure of a [`Resident`] operation that has taken a value, with that value.
///
/// It dereferences to the [`Error`], and `?` converts it to one.
pub struct ResidentError<T> {
    error: Error,
    value: Box<T>,
}

impl<T> ResidentError<T> {
    /// The value, as it was before the operation.
    pub fn into_inner(self) -> T {
        *self.value
    }
}

impl<T> Deref for ResidentError<T> {
    type Target = Error;

    fn deref(&self) -> &Error {
        &self.error
    }
}

impl<T> From<ResidentError<T>> for Error {
    fn from(failure: ResidentError<T>) -> Self {
        failure.error
    }
}

/// Only the errors are compared.
impl<T> PartialEq for ResidentError<T> {
    fn eq(&self, other: &Self) -> bool {
        self.error == other.error
    }
}

impl<T> fmt::Debug for ResidentError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T> fmt::Display for ResidentError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T> std::error::Error for ResidentError<T> {}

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
