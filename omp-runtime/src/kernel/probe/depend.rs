//! The memory that an item of `depend` names.

use std::ops::Deref;

use super::Probe;
use crate::task::Depend;
use crate::types::Row;

/// `(&&&Probe(&item)).omp_depend()` names a row's elements, or else what a reference leads to, or
/// else the variable.
pub trait LocatesRow {
    fn omp_depend(&self) -> Depend;
}

pub trait LocatesReferent {
    fn omp_depend(&self) -> Depend;
}

pub trait LocatesVariable {
    fn omp_depend(&self) -> Depend;
}

impl<R: Row + ?Sized> LocatesRow for &&Probe<'_, R> {
    fn omp_depend(&self) -> Depend {
        Depend::of_row(self.0)
    }
}

impl<P: Deref> LocatesReferent for &Probe<'_, P> {
    fn omp_depend(&self) -> Depend {
        Depend::reading(&**self.0)
    }
}

impl<T: ?Sized> LocatesVariable for Probe<'_, T> {
    fn omp_depend(&self) -> Depend {
        Depend::reading(self.0)
    }
}
