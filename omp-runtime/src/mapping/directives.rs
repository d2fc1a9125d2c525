//! The data directives: `target data`, `enter data`, `exit data` and `update`.

use std::collections::HashSet;
use std::ops::Range;
use std::thread;

use super::block::describe;
use super::environment::{Claims, Environment};
use super::list::List;
use super::route::Route;
use super::table::{Found, Lookup};
use crate::base::error::{Error, ErrorKind, OrRaise, Result, Site};
use crate::base::trace::Interval;
use crate::device::{Device, devices, note_use};
use crate::exec::cpu::Place;
use crate::task::Task;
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
fn apply<R: Default>(
    site: &'static Site,
    choice: Choice,
    task: Option<&Task>,
    mut list: List<'_>,
    operation: impl FnOnce(&Environment, &[Leaf], Route<'_>) -> Result<R>,
) -> R {
    let (target, environment) = choice.resolve().or_raise(site);
    task.iter().for_each(|task| task.start(target).or_raise(site));
    let _interval = Interval::directive(site, target.number(), environment.map(|it| it as _));
    let leaves = list.leaves().or_raise(site);
    let Some(environment) = environment else { return R::default() };
    super::list::keep_separately_mapped(leaves);
    operation(environment, leaves, Route { device: target, site, task }).or_raise(site)
}

#[track_caller]
pub fn enter_data(site: &'static Site, choice: Choice, task: Option<&Task>, list: List<'_>) {
    // SAFETY: a list's leaves are borrowed until it is used.
    apply(site, choice, task, list, |data, leaves, route| unsafe { data.enter(leaves, route) });
}

#[track_caller]
pub fn exit_data(site: &'static Site, choice: Choice, task: Option<&Task>, list: List<'_>) {
    // SAFETY: a list's leaves are borrowed until it is used.
    apply(site, choice, task, list, |data, leaves, route| unsafe { data.exit_data(leaves, route) });
}

#[track_caller]
pub fn update(site: &'static Site, choice: Choice, task: Option<&Task>, list: List<'_>) {
    // SAFETY: a list's leaves are borrowed until it is used.
    apply(site, choice, task, list, |data, leaves, route| unsafe { data.update(leaves, route) });
}

/// An open `target data` region. Dropping it unmaps without copying.
pub struct DataRegion {
    pub(super) site: &'static Site,
    pub(super) target: &'static dyn Device,
    pub(super) environment: Option<&'static Environment>,
    claims: Claims,
    /// The name and host range of each leaf at the entry, in order of address.
    entered: Vec<(&'static str, Range<usize>)>,
}

impl DataRegion {
    #[track_caller]
    pub fn enter(site: &'static Site, choice: Choice, list: List<'_>) -> Self {
        Self::try_enter(site, choice, list).or_raise(site)
    }

    pub(super) fn try_enter(site: &'static Site, choice: Choice, mut list: List<'_>) -> Result<Self> {
        let (target, environment) = choice.resolve()?;
        let _interval = Interval::directive(site, target.number(), environment.map(|it| it as _));
        let leaves = list.leaves()?;
        let mut this = Self { site, target, environment, claims: Claims::new(), entered: Vec::new() };
        if let Some(environment) = environment {
            environment.lock().open_regions += 1;
            super::list::keep_separately_mapped(leaves);
            // SAFETY: a list's leaves are borrowed until it is used.
            this.claims = unsafe { environment.enter(leaves, Route::direct(target, site)) }?;
            this.entered = leaves.iter().map(|leaf| (leaf.clause.name, leaf.range())).collect();
            this.entered.sort_unstable_by_key(|(_, range)| (range.start, range.end));
        }
        Ok(this)
    }

    /// Ends the region; `list` holds what its `from` items name now.
    pub(super) fn exit(&mut self, mut list: List<'_>) -> Result<()> {
        let Some(environment) = self.environment else { return Ok(()) };
        let _interval = Interval::directive(self.site, self.target.number(), Some(environment));
        let leaves = list.leaves()?;
        super::list::keep_separately_mapped(leaves);
        leaves
            .iter()
            .filter(|leaf| leaf.clause.motion.from)
            .try_for_each(|leaf| self.require_known(leaf, leaves, environment))?;
        // SAFETY: a list's leaves are borrowed until it is used.
        unsafe { environment.exit(&std::mem::take(&mut self.claims), leaves, Route::direct(self.target, self.site)) }
    }

    /// Refuses to lose the results for a buffer that was replaced or regrown inside the region.
    /// One that was entered and then deleted is merely absent.
    fn require_known(&self, leaf: &Leaf, all: &[Leaf], environment: &Environment) -> Result<()> {
        let Range { start, end } = leaf.range();
        let entered = self.entered.binary_search_by_key(&(start, end), |(_, range)| (range.start, range.end));
        if entered.is_ok() || matches!(environment.lock().table.find(&leaf.range()), Found::Within(_)) {
            return Ok(());
        }
        let named: HashSet<_> = all.iter().map(Leaf::range).collect();
        let before = self.entered.iter().find(|(name, range)| *name == leaf.clause.name && !named.contains(range));
        let before = before.map_or("empty".into(), |(_, range)| describe(range));
        let now = describe(&leaf.range());
        Err(leaf.error(format!("it was regrown or replaced inside the data region: it was {before}, and is {now}")))
    }
}

impl Drop for DataRegion {
    fn drop(&mut self) {
        let Some(environment) = self.environment else { return };
        if !self.claims.is_empty() {
            let _interval = Interval::directive(self.site, self.target.number(), Some(environment));
            environment.release(&self.claims);
        }
        environment.lock().open_regions -= 1;
    }
}

/// A data region that holds the borrows of its `from` items, and lends them to its body. So it
/// can copy back however the body is left.
pub struct OwningDataRegion<Roots, F: FnMut(&mut Roots) -> List<'_>> {
    pub region: DataRegion,
    pub roots: Roots,
    list: F,
}

impl<Roots, F: FnMut(&mut Roots) -> List<'_>> OwningDataRegion<Roots, F> {
    pub fn new(region: DataRegion, roots: Roots, list: F) -> Self {
        Self { region, roots, list }
    }
}

impl<Roots, F: FnMut(&mut Roots) -> List<'_>> Drop for OwningDataRegion<Roots, F> {
    fn drop(&mut self) {
        let list = (self.list)(&mut self.roots);
        if let Err(error) = self.region.exit(list)
            && !thread::panicking()
        {
            error.raise(self.region.site);
        }
    }
}
