//! `return` and `?` in a parallel loop, as a reduction that keeps the earliest iteration's result.

use parking_lot::Mutex;

use super::Declared;

/// The numbers of an iteration in each of `N` loops, and what it has left with.
pub type Exit<T, const N: usize> = Option<([usize; N], T)>;

pub struct Earliest;

impl<T, const N: usize> Declared<Exit<T, N>> for Earliest {
    #[inline(always)]
    fn identity(_: &Exit<T, N>) -> Exit<T, N> {
        None
    }

    #[inline(always)]
    fn combine(first: Exit<T, N>, second: Exit<T, N>) -> Exit<T, N> {
        match (&first, &second) {
            (Some((ours, _)), Some((theirs, _))) if theirs < ours => second,
            _ => first.or(second),
        }
    }
}

#[inline(always)]
pub fn leave<T: Copy, const N: usize>(exit: &mut Exit<T, N>, iteration: [usize; N], value: T) {
    *exit = Earliest::combine(*exit, Some((iteration, value)));
}

/// The same for host threads, which share it.
pub struct OfThreads<T, const N: usize>(Mutex<Exit<T, N>>);

impl<T: Send, const N: usize> OfThreads<T, N> {
    pub fn none() -> Self {
        Self(Mutex::new(None))
    }

    pub fn leave(&self, iteration: [usize; N], value: T) {
        let mut exit = self.0.lock();
        *exit = Earliest::combine(exit.take(), Some((iteration, value)));
    }

    pub fn earliest(self) -> Option<T> {
        self.0.into_inner().map(|(_, value)| value)
    }
}

#[diagnostic::on_unimplemented(message = "`?` in a parallel loop takes a `Result` or an `Option`, and not `{Self}`")]
pub trait Fallible {
    type Value;
    /// The same without a value, which then need not be able to cross.
    type Failure;

    fn branch(self) -> Result<Self::Value, Self::Failure>;
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Failure = Result<(), E>;

    #[inline(always)]
    fn branch(self) -> Result<T, Result<(), E>> {
        self.map_err(Err)
    }
}

impl<T> Fallible for Option<T> {
    type Value = T;
    type Failure = Option<()>;

    #[inline(always)]
    fn branch(self) -> Result<T, Option<()>> {
        self.ok_or(None)
    }
}

#[diagnostic::on_unimplemented(message = "`?` cannot make a `{Self}` of this failure")]
pub trait Rethrow<Failure> {
    fn rethrow(failure: Failure) -> Self;
}

impl<T, E, Own: From<E>> Rethrow<Result<(), E>> for Result<T, Own> {
    #[inline(always)]
    fn rethrow(failure: Result<(), E>) -> Self {
        failure.map(|()| unreachable!()).map_err(Own::from)
    }
}

impl<T> Rethrow<Option<()>> for Option<T> {
    #[inline(always)]
    fn rethrow(_: Option<()>) -> Self {
        None
    }
}
