//! The stand-alone data directives: `enter data`, `exit data` and `update`.

use super::counts::Lifespan;
use super::environment::Environment;
use super::lifetime;
use super::list::List;
use crate::base::error::{Error, ErrorKind, OrRaise, Result, Site};
use crate::base::trace::Interval;
use crate::device::{Device, devices, note_use};
use crate::exec::cpu::Place;
use crate::task::{Route, Task};
use crate::types::Leaf;
use crate::types::integer::Integer;

/// A directive's `if` and `device` clauses.
#[derive(Clone, Copy)]
pub struct Choice {
    pub offload: bool,
    pub device: Option<i32>,
}

impl Choice {
    #[inline]
    pub fn device(number: impl Integer) -> Option<i32> {
        Some(number.saturated())
    }

    /// The chosen device, and its data environment unless it works on the host's memory.
    pub(crate) fn resolve(self) -> Result<(&'static dyn Device, Option<&'static Environment>)> {
        if Place::current().device.is_some() {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "a `target` directive cannot run inside a target region",
            ));
        }
        let devices = devices()?;
        let target = if self.offload { devices.for_directive(self.device)? } else { devices.host };
        note_use(true);
        Ok((target, Environment::of(target)?))
    }
}

/// Runs `operation` on the list's leaves, unless the device is the host.
#[track_caller]
fn apply(
    site: &'static Site,
    choice: Choice,
    task: Option<&Task>,
    mut list: List<'_>,
    operation: impl FnOnce(&'static Environment, &mut [Leaf], Route<'_>) -> Result<()>,
) {
    let (device, environment) = choice.resolve().or_raise(site);
    task.iter().for_each(|task| task.start(device).or_raise(site));
    let _interval = Interval::directive(site, device.number(), environment.map(|it| it as _));
    let leaves = list.separate_leaves().or_raise(site);
    environment
        .map_or(Ok(()), |environment| operation(environment, leaves, Route { device, site, task, batch: None }))
        .or_raise(site);
}

#[track_caller]
pub fn enter_data(site: &'static Site, choice: Choice, task: Option<&Task>, list: List<'_>) {
    apply(site, choice, task, list, |environment, leaves, route| {
        // SAFETY: a list's leaves are in order, and borrowed until it is used.
        let claims = unsafe { environment.enter(leaves, Lifespan::Dynamic, route) }?;
        lifetime::tie_to_frames(environment, &claims);
        Ok(())
    });
}

#[track_caller]
pub fn exit_data(site: &'static Site, choice: Choice, task: Option<&Task>, list: List<'_>) {
    // SAFETY: a list's leaves are in order, and borrowed until it is used.
    apply(site, choice, task, list, |environment, leaves, route| unsafe { environment.exit_data(leaves, route) });
}

#[track_caller]
pub fn update(site: &'static Site, choice: Choice, task: Option<&Task>, list: List<'_>) {
    apply(site, choice, task, list, |environment, leaves, route| {
        leaves.iter_mut().filter(|leaf| leaf.is_atomic()).for_each(|leaf| leaf.clause.always = true);
        // SAFETY: a list's leaves are borrowed until it is used.
        unsafe { environment.update(leaves, route) }
    });
}
