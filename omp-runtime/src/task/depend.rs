//! The items of `depend` clauses.

use std::ops::Range;
use std::ptr;

use crate::base::error::{OrRaise, Site};
use crate::types::{Row, Section, subrun};

/// A dependence on host memory, for `depend(depobj: ..)` and the asynchronous copies.
///
/// A task follows each earlier one that names overlapping memory, unless both only read it. The
/// memory is only a name, and is not borrowed. A `Vec` is named by its elements: `&v[..]`. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "omp_depend_t", alias = "depobj")]
pub struct Depend {
    start: usize,
    end: usize,
    writes: bool,
}

impl Depend {
    /// `depend(inout: omp_all_memory)`.
    #[doc(alias = "omp_all_memory")]
    pub const ALL_MEMORY: Self = Self { start: 0, end: usize::MAX, writes: true };

    /// `depend(in: place)`.
    pub fn reading<T: ?Sized>(place: &T) -> Self {
        let start = ptr::from_ref(place).addr();
        Self { start, end: start + size_of_val(place).max(1), writes: false }
    }

    /// `depend(out: place)` or `depend(inout: place)`.
    pub fn writing<T: ?Sized>(place: &T) -> Self {
        Self::reading(place).omp_writes(true)
    }

    pub(super) fn conflicts(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.start.max(other.start) < self.end.min(other.end)
    }

    #[doc(hidden)]
    pub fn omp_writes(self, writes: bool) -> Self {
        Self { writes, ..self }
    }

    #[doc(hidden)]
    pub fn omp_object(&self) -> Self {
        *self
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn omp_section<R: Row + ?Sized>(row: &R, section: Section, name: &'static str, site: &'static Site) -> Self {
        let run = run_of(row);
        Self::of_run(run, section.within(run.len()).map_err(|error| error.about(name)).or_raise(site))
    }

    pub(crate) fn of_row<R: Row + ?Sized>(row: &R) -> Self {
        let run = run_of(row);
        // An empty row has no address of its own, but may still serve as a token.
        let depend = Self::of_run(run, 0..run.len());
        Self { end: depend.end.max(depend.start + 1), ..depend }
    }

    fn of_run<T>(run: *mut [T], indices: Range<usize>) -> Self {
        let start = subrun(run, &indices).addr();
        Self { start, end: start + indices.len() * size_of::<T>(), writes: false }
    }
}

fn run_of<R: Row + ?Sized>(row: &R) -> *mut [R::Item] {
    // SAFETY: the row is borrowed.
    unsafe { R::run(ptr::from_ref(row).cast_mut()) }
}
