//! `target data`.

use std::collections::HashSet;
use std::ops::Range;
use std::{mem, thread};

use super::block::describe;
use super::counts::{Claims, Lifespan};
use super::directives::Choice;
use super::environment::Environment;
use super::list::List;
use super::lookup::{Found, Lookup};
use super::trace;
use crate::base::error::{OrRaise, Result, Site};
use crate::base::trace::Interval;
use crate::device::Device;
use crate::task::Route;
use crate::types::Leaf;

/// An open `target data` region. Dropping it unmaps without copying.
pub struct DataRegion {
    pub(super) site: &'static Site,
    pub(super) device: &'static dyn Device,
    pub(super) environment: Option<&'static Environment>,
    claims: Claims,
    /// The name and host range of each leaf at the entry, in order of address.
    entered: Vec<(&'static str, Range<usize>)>,
}

impl DataRegion {
    #[track_caller]
    pub fn enter(site: &'static Site, choice: Choice, list: List<'_>) -> Self {
        choice.resolve().and_then(|(device, environment)| Self::open(site, device, environment, list)).or_raise(site)
    }

    pub(super) fn open(
        site: &'static Site,
        device: &'static dyn Device,
        environment: Option<&'static Environment>,
        mut list: List<'_>,
    ) -> Result<Self> {
        environment.iter().for_each(|environment| environment.lock().open_regions += 1);
        let mut this = Self { site, device, environment, claims: Claims::new(), entered: Vec::new() };
        let (_interval, leaves) = (this.interval(), list.separate_leaves()?);
        if let Some(environment) = environment {
            // SAFETY: a list's leaves are in order, and borrowed until it is used.
            this.claims = unsafe { environment.enter(leaves, Lifespan::Structured, this.route()) }?;
            this.entered = leaves.iter().map(|leaf| (leaf.clause.name, leaf.range())).collect();
            this.entered.sort_unstable_by_key(|(_, range)| (range.start, range.end));
        }
        Ok(this)
    }

    pub(super) fn interval(&self) -> Interval {
        Interval::directive(self.site, self.device.number(), self.environment.map(|it| it as _))
    }

    pub(super) fn route(&self) -> Route<'static> {
        Route::direct(self.device, self.site)
    }

    /// Ends the region; `list` holds what its `from` items name now.
    pub(super) fn exit(&mut self, mut list: List<'_>) -> Result<()> {
        let Some(environment) = self.environment else { return Ok(()) };
        let (_interval, leaves) = (self.interval(), list.separate_leaves()?);
        let departed = environment.departed_among(&self.claims);
        let has_departed = |address| {
            departed.get(departed.partition_point(|it| it.end <= address)).is_some_and(|it| it.start <= address)
        };
        for leaf in leaves.iter().filter(|leaf| leaf.clause.motion.from) {
            // One that was entered and then deleted is merely absent.
            let is_known = self.has_entered(leaf) && !has_departed(leaf.host.addr());
            if !is_known && !matches!(environment.lock().table.find(&leaf.range()), Found::Within(_)) {
                return Err(leaf.error(self.describe_replacement(leaf, leaves)));
            }
        }
        trace::items(leaves);
        // SAFETY: a list's leaves are borrowed until it is used.
        unsafe { environment.exit(&mem::take(&mut self.claims), leaves, self.route()) }
    }

    fn has_entered(&self, leaf: &Leaf) -> bool {
        let Range { start, end } = leaf.range();
        self.entered.binary_search_by_key(&(start, end), |(_, range)| (range.start, range.end)).is_ok()
    }

    #[cold]
    fn describe_replacement(&self, leaf: &Leaf, all: &[Leaf]) -> String {
        let others: HashSet<_> = all.iter().map(Leaf::range).filter(|range| *range != leaf.range()).collect();
        let before = self.entered.iter().find(|(name, range)| *name == leaf.clause.name && !others.contains(range));
        let (before, now) = (before.map_or("empty".into(), |(_, range)| describe(range)), describe(&leaf.range()));
        format!("it was regrown or replaced inside the data region: it was {before}, and is {now}")
    }
}

impl Drop for DataRegion {
    fn drop(&mut self) {
        let Some(environment) = self.environment else { return };
        if !self.claims.is_empty() {
            let _interval = self.interval();
            environment.release(&self.claims, Lifespan::Structured);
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
