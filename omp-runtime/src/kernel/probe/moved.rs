//! What a `move` closure takes of a team's variable, which itself stays in team memory.

use std::ops::{Deref, DerefMut};

use super::Probe;

/// The closure's own copy.
#[derive(Clone, Copy)]
pub struct Moved<T>(T);

impl<T> Deref for Moved<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Moved<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

pub trait MovesCopy<T> {
    fn omp_moved(&self) -> Moved<T>;
}

impl<T: Copy> MovesCopy<T> for Probe<'_, T> {
    #[inline(always)]
    fn omp_moved(&self) -> Moved<T> {
        Moved(*self.0)
    }
}

pub trait MovesBorrow<'a, T: ?Sized> {
    fn omp_moved(&self) -> &'a T;
}

impl<'a, T: ?Sized> MovesBorrow<'a, T> for &Probe<'a, T> {
    #[inline(always)]
    fn omp_moved(&self) -> &'a T {
        self.0
    }
}
