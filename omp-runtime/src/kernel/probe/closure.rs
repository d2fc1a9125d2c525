//! Tells closures from data, and a reference from what it refers to.

use super::{Probe, answers};
use crate::kernel::closure::{AsClosure, AsMapped, ByReference, ByValue};
use crate::types::Map;

/// A reference to one value.
pub trait Thin {}
impl<T> Thin for &T {}
impl<T> Thin for &mut T {}

answers! {
    HoldsReference for [R: Thin] Probe<'_, R> { fn omp_holding(&self) -> ByReference { ByReference } }
    HoldsValue for [T: ?Sized] &Probe<'_, T> { fn omp_holding(&self) -> ByValue { ByValue } }

    IsMapped for [T: Map] Probe<'_, T> { fn omp_passage(&self) -> AsMapped { AsMapped } }
    IsClosure for [T: ?Sized] &Probe<'_, T> { fn omp_passage(&self) -> AsClosure { AsClosure } }
}
