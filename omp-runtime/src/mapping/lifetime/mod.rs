//! A mapping ends with its host memory, so that the next owner of the address starts afresh.
//!
//! The global allocator's frees come to [`deallocating`] and [`reallocating`]. Each asks the [`Marks`] of the devices in
//! use, which takes no lock, and only a free of mapped memory goes further. A variable on the stack ends with its scope
//! where the macros see that, and else with its [frame](frames).
//!
//! [`Marks`]: crate::base::marks::Marks

mod frames;
#[cfg(omp_gpu)]
mod global_allocator;
#[cfg(all(not(omp_gpu), target_os = "linux", target_arch = "x86_64"))]
mod libc_free;

use std::cell::Cell;
use std::ops::Range;

pub(super) use frames::{end_with_returned_frames, tie_to_frames};

use super::counts::{Claim, Count, Departure, Presence};
use super::environment::{Environment, Locked};
use super::lookup::{Entry, Found, Lookup};
use super::{check, trace};
use crate::base::marks::{Interest, may_be_of_interest};
use crate::task::pending;

thread_local! {
    static DEALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// `cargo omp` has linked the frees to this module, and this crate's own tests say themselves what they free.
pub(super) fn watch_deallocations() {
    #[cfg(all(not(omp_gpu), target_os = "linux", target_arch = "x86_64"))]
    if !cfg!(test) {
        libc_free::intercept();
    }
}

/// Whether dropping `value` frees memory, as far as that is watched.
pub(super) fn owns_memory<T>(value: T) -> bool {
    let (_interest, before) = (Interest::in_all(), DEALLOCATIONS.get());
    drop(std::hint::black_box(value));
    std::hint::black_box(&DEALLOCATIONS).get() != before
}

/// Ends the mappings of memory that is about to be freed.
#[inline]
pub(crate) fn deallocating(address: usize, bytes: usize) {
    let range = address..address + bytes;
    if may_be_of_interest(&range) {
        end_everywhere(&range);
    }
}

#[inline(never)]
fn end_everywhere(range: &Range<usize>) {
    DEALLOCATIONS.set(DEALLOCATIONS.get().wrapping_add(1));
    Environment::all().for_each(|environment| environment.end_within(range));
    pending::note_freed(range);
}

/// Has `reallocate` resize an allocation, and moves with it the mappings that hold results or
/// that a region has claimed. The others end.
#[inline]
pub(crate) fn reallocating(
    address: usize,
    old_bytes: usize,
    new_bytes: usize,
    reallocate: impl FnOnce() -> *mut u8,
) -> *mut u8 {
    let old = address..address + old_bytes;
    if !may_be_of_interest(&old) {
        return reallocate();
    }
    // They leave the table first, since another thread may own the old address as soon as it is free.
    let detach =
        |environment: &'static Environment| Some((environment, environment.lock_if_mapped(&old)?.detach(&old)));
    let detached: Vec<_> = Environment::all().filter_map(detach).collect();
    pending::note_freed(&old);
    let new = reallocate();
    let now = if new.is_null() { old } else { new.addr()..new.addr() + new_bytes };
    detached.into_iter().for_each(|(environment, entries)| environment.reattach(entries, address, &now));
    new
}

impl Environment {
    #[inline]
    pub(super) fn end_within(&self, range: &Range<usize>) {
        if let Some(state) = self.lock_if_mapped(range) {
            state.detach(range).into_iter().for_each(|entry| self.end(entry));
        }
    }

    /// Ends a claimed block, if it is still there.
    fn end_claimed(&self, claim: Claim) {
        let mut state = self.lock();
        if let Some(range) = state.claimed(claim).map(|entry| entry.block.host.clone()) {
            state.detach(&range).into_iter().for_each(|entry| self.end(entry));
        }
    }

    fn end(&self, entry: Entry<Presence>) {
        trace::removed(&entry.block);
        if self.is_checked && entry.state.regions == 0 && entry.state.count != Count::Associated {
            check::report_unmatched_entry(&entry.block);
        }
    }

    /// Puts back what was detached from the allocation at `old`, which is now `new`.
    pub(super) fn reattach(&self, entries: Vec<Entry<Presence>>, old: usize, new: &Range<usize>) {
        for mut entry in entries {
            let [start, end] =
                [entry.block.host.start, entry.block.host.end].map(|at| (at - old + new.start).min(new.end));
            let is_kept = start < end && (entry.state.regions > 0 || entry.block.may_be_written());
            let mut state = self.lock();
            if is_kept && matches!(state.table.find(&(start..end)), Found::Absent) {
                let before = Claim::on(&entry.block);
                (entry.block.host, entry.block.moves) = (start..end, entry.block.moves.wrapping_add(1));
                state.departed.entry(before).and_modify(|departure| departure.moved_to = Some(Claim::on(&entry.block)));
                state.table.insert(entry);
            } else {
                drop(state);
                self.end(entry);
            }
        }
    }
}

impl Locked<'_> {
    /// Takes the blocks in `range` out of the table, and leaves word for the regions that have claimed them.
    #[cold]
    pub(super) fn detach(mut self, range: &Range<usize>) -> Vec<Entry<Presence>> {
        let starts = self.table.ending_after(range.start).map(|entry| entry.block.host.start);
        let starts: Vec<_> =
            starts.take_while(|&start| start < range.end).filter(|&start| start >= range.start).collect();
        let entries: Vec<_> = starts.into_iter().filter_map(|start| self.table.remove_if(start, |_| true)).collect();
        for Entry { block, state } in entries.iter().filter(|entry| entry.state.regions > 0) {
            let departure = Departure { host: block.host.clone(), moved_to: None, regions: state.regions };
            self.departed.insert(Claim::on(block), departure);
        }
        entries
    }
}

/// Ends the mappings of a local variable's own bytes when it is dropped. The macros declare one after the variable.
pub struct VariableScope(usize, usize);

impl VariableScope {
    #[inline(always)]
    pub fn of<T>(variable: *const T) -> Self {
        Self(variable.addr(), size_of::<T>())
    }
}

impl Drop for VariableScope {
    #[inline]
    fn drop(&mut self) {
        deallocating(self.0, self.1);
    }
}
