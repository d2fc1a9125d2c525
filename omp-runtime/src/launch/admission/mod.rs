//! Makes a variable of the wrong type one error, at the user's token and in the user's words.
//!
//! Many calls of an expansion need the same of a variable's type, and rustc would report each. So the expansion first
//! asks for a [`Verdict`] on a [`Use`] of the variable, and gives that to the [`Device`], which must then
//! [`pass`](Admitted::pass) the receiver of the first such call. A refusal fails there and leaves that receiver's type
//! unknown, after which rustc says nothing of what is made from it.
//!
//! Nothing is safe because of this: the calls keep their own bounds, and a use that meets them is never refused.

mod refusals;

use std::marker::PhantomData;

pub use self::refusals::{Admitted, Device, Takes};
use self::refusals::{Mapper, NoRow, NotPlain, NotSync, Pointing, ReadOnly, Unbounded, Unstrided};
use super::{Launch, OnHost};
use crate::kernel::probe::Sealed;
use crate::kernel::share::InPlace;
use crate::mapping::{Borrow, Captures};
use crate::types::{Map, Plain, Pointee, Row, Strided, Unnamed};

/// A use of a `T`, with the mapper `M`.
pub struct Use<How, T: ?Sized, M = Unnamed>(PhantomData<(How, M)>, PhantomData<T>);

/// A launch with the context `C` passes it as it is.
pub struct Whole<C>(PhantomData<C>);
/// A launch passes its elements if it is a row, and else all of it.
pub struct Indexed<C, const WRITES: bool>(PhantomData<C>);
/// Many threads write its elements, by `N` indices at once.
pub struct SharedOut<C, const N: usize>(PhantomData<C>);
/// It is an item of a `map`, `to` or `from` clause.
pub struct Listed<const FROM: bool, const EXCLUSIVE: bool>;
/// The host asks for its `len` on behalf of a region.
pub struct Measured;
/// It takes the result of a `reduction`, `lastprivate` or `linear` clause.
pub struct Combined;
/// Each of its elements takes the result of a `reduction`.
pub struct CombinedEach;
/// It is the value of a region.
pub struct Returned;

impl<How, T: ?Sized, M> Use<How, T, M> {
    const NEW: Self = Self(PhantomData, PhantomData);
}

impl<C> Launch<C> {
    #[inline(always)]
    pub fn as_whole<M, T: ?Sized>(&self, _: &T) -> Use<Whole<C>, T, M> {
        Use::NEW
    }

    #[inline(always)]
    pub fn as_indexed<M, const WRITES: bool, T: ?Sized>(&self, _: &T) -> Use<Indexed<C, WRITES>, T, M> {
        Use::NEW
    }

    #[inline(always)]
    pub fn as_shared_out<M, const N: usize, T: ?Sized>(&self, _: &T) -> Use<SharedOut<C, N>, T, M> {
        Use::NEW
    }
}

impl<T: ?Sized, const EXCLUSIVE: bool> Borrow<'_, T, EXCLUSIVE> {
    #[inline(always)]
    pub fn as_listed<M, const FROM: bool>(&self) -> Use<Listed<FROM, EXCLUSIVE>, T, M> {
        Use::NEW
    }
}

#[inline(always)]
pub fn as_measured<M, T: ?Sized>(_: &T) -> Use<Measured, T, M> {
    Use::NEW
}

#[inline(always)]
pub fn as_combined<T: ?Sized>(_: &T) -> Use<Combined, T> {
    Use::NEW
}

#[inline(always)]
pub fn as_combined_each<T: ?Sized>(_: &T) -> Use<CombinedEach, T> {
    Use::NEW
}

#[inline(always)]
pub fn as_returned<T>(_: &T) -> Use<Returned, T> {
    Use::NEW
}

/// A launch's context that can give its threads a `T`.
pub trait Carries<T, M> {}
impl<T: Map<M>, M> Carries<T, M> for Captures<'_> {}
impl<T: Sync, M> Carries<T, M> for InPlace {}
impl<T: Sync, M> Carries<T, M> for OnHost {}

pub trait Context {
    /// The verdict on a `T` that it does not carry.
    type Lacking<M: Mapper, T: ?Sized>: ?Sized;
}

impl Context for Captures<'_> {
    type Lacking<M: Mapper, T: ?Sized> = M::Lacking<T>;
}

impl Context for InPlace {
    type Lacking<M: Mapper, T: ?Sized> = NotSync<T>;
}

impl Context for OnHost {
    type Lacking<M: Mapper, T: ?Sized> = NotSync<T>;
}

/// Of the impls whose bounds hold, `(&&&&&a_use).omp_verdict()` takes the one with the most references.
pub trait Verdict {
    type Is: ?Sized;

    #[inline(always)]
    fn omp_verdict(&self) -> PhantomData<Self::Is> {
        PhantomData
    }
}

macro_rules! verdicts {
    ($([$($generics:tt)*] $a_use:ty => $verdict:ty;)*) => {$(
        impl<$($generics)*> Verdict for $a_use {
            type Is = $verdict;
        }
    )*};
}

verdicts! {
    [C: Carries<T, M>, T, M] &&&&Use<Whole<C>, T, M> => Admitted;
    [C: Context, T: ?Sized, M: Mapper] Use<Whole<C>, T, M> => C::Lacking<M, T>;

    [C, R: Row + ?Sized, M] &&&&Use<Indexed<C, true>, &R, M> => ReadOnly;
    [C: Carries<R::Item, M>, R: Row + ?Sized, M, const W: bool] &&&Use<Indexed<C, W>, R, M> => Admitted;
    [C: Carries<T, M>, T, M, const W: bool] &&Use<Indexed<C, W>, T, M> => Admitted;
    [C: Context, R: Row + ?Sized, M: Mapper, const W: bool] &Use<Indexed<C, W>, R, M> => C::Lacking<M, R::Item>;
    [C: Context, T: ?Sized, M: Mapper, const W: bool] Use<Indexed<C, W>, T, M> => C::Lacking<M, T>;

    [C, T: ?Sized, M, const N: usize] &&&&Use<SharedOut<C, N>, &T, M> => ReadOnly;
    [C: Carries<R::Item, M>, R: Row + ?Sized, M] &&&Use<SharedOut<C, 1>, R, M> => Admitted;
    [C: Carries<S::Element, M>, S: Strided<N> + ?Sized, M, const N: usize] &&Use<SharedOut<C, N>, S, M> => Admitted;
    [C: Context, R: Row + ?Sized, M: Mapper] &Use<SharedOut<C, 1>, R, M> => C::Lacking<M, R::Item>;
    [C, T: ?Sized, M, const N: usize] Use<SharedOut<C, N>, T, M> => Unstrided<T, N>;

    [R: Row<Item: Plain> + ?Sized, M] &&&&Use<Listed<true, false>, R, M> => ReadOnly;
    [R: Row<Item: Plain> + ?Sized, M] &&&&Use<Listed<true, true>, &R, M> => ReadOnly;
    [P: Pointee<M> + ?Sized, M, const F: bool, const E: bool] &&&Use<Listed<F, E>, P, M> => Admitted;
    [R: Row<Item: Map<M>> + ?Sized, M, const F: bool, const E: bool] &&Use<Listed<F, E>, R, M> => Admitted;
    [R: Row + ?Sized, M: Mapper, const F: bool, const E: bool] &Use<Listed<F, E>, R, M> => M::Lacking<R::Item>;
    [T: ?Sized, M: Mapper, const F: bool, const E: bool] Use<Listed<F, E>, T, M> => M::Lacking<T>;

    [T: Sealed + ?Sized, M] &&&&Use<Measured, T, M> => Admitted;
    [T: Map<M>, M] &&&Use<Measured, T, M> => Admitted;
    [T: ?Sized, M: Mapper] Use<Measured, T, M> => M::Lacking<T>;

    [T: Plain] &&&&Use<Combined, T> => Admitted;
    [T] &&Use<Combined, [T]> => Unbounded;
    [T] &&Use<Combined, Vec<T>> => Unbounded;
    [T: Map] &Use<Combined, T> => NotPlain<T>;
    [T: ?Sized] Use<Combined, T> => T;

    [R: Row + ?Sized] &&&&Use<CombinedEach, &R> => ReadOnly;
    [R: Row<Item: Plain> + ?Sized] &&&Use<CombinedEach, R> => Admitted;
    [R: Row<Item: Map> + ?Sized] &&Use<CombinedEach, R> => NotPlain<R::Item>;
    [R: Row + ?Sized] &Use<CombinedEach, R> => R::Item;
    [T: ?Sized] Use<CombinedEach, T> => NoRow<T>;

    // A type that is not even `Map` has had its error.
    [T: Map] &&&&Use<Returned, Vec<T>> => Pointing<Vec<T>>;
    [T: Pointee<Unnamed> + ?Sized] &&&&Use<Returned, Box<T>> => Pointing<Box<T>>;
    ['a, T: Pointee<Unnamed> + ?Sized] &&&&Use<Returned, &'a T> => Pointing<&'a T>;
    [T] &&&Use<Returned, T> => Admitted;
}
