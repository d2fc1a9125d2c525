//! A reduction's variable in a `simd` loop.
//!
//! Only floating-point numbers get lanes. The optimiser reorders integers by itself, and without
//! the overflows that partial sums could have.

use std::array;

use crate::exec::Reducer;
use crate::kernel::probe::Probe;
use crate::kernel::reduce;

/// A floating-point number, or an array of them.
pub trait Floats: Copy + Send + Sync {
    fn identity<O: Operator>(self) -> Self;
    fn combine<O: Operator>(self, other: Self) -> Self;
}

pub trait Operator: Copy + Sync {
    /// `None` if it is idempotent, and starts from the variable's value.
    const IDENTITY: Option<f32>;

    fn apply<T: PartialOrd + std::ops::Add<Output = T> + std::ops::Mul<Output = T>>(a: T, b: T) -> T;
}

macro_rules! operators {
    ($($name:ident: $identity:expr, $apply:expr;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Operator for $name {
            const IDENTITY: Option<f32> = $identity;

            #[inline(always)]
            fn apply<T: PartialOrd + std::ops::Add<Output = T> + std::ops::Mul<Output = T>>(a: T, b: T) -> T {
                $apply(a, b)
            }
        }
    )*};
}

operators! {
    Add: Some(-0.0), T::add;
    Mul: Some(1.0), T::mul;
    Min: None, reduce::min;
    Max: None, reduce::max;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Floats for $float {
            #[inline(always)]
            fn identity<O: Operator>(self) -> Self {
                O::IDENTITY.map_or(self, Self::from)
            }

            #[inline(always)]
            fn combine<O: Operator>(self, other: Self) -> Self {
                O::apply(self, other)
            }
        }
    )*};
}
floats!(f32, f64);

impl<T: Floats, const N: usize> Floats for [T; N] {
    #[inline(always)]
    fn identity<O: Operator>(self) -> Self {
        array::from_fn(|index| self[index].identity::<O>())
    }

    #[inline(always)]
    fn combine<O: Operator>(self, other: Self) -> Self {
        reduce::pairwise(self, other, T::combine::<O>)
    }
}

/// A variable with a value for each lane. It holds the identity.
#[derive(Clone, Copy)]
pub struct InLanes<T, O>(T, O);

impl<T: Floats, O: Operator> InLanes<T, O> {
    #[inline(always)]
    pub fn exchange(self, variable: &mut T, lane: &mut T) {
        (*variable, *lane) = (*lane, *variable);
    }

    #[inline(always)]
    pub fn finish(self, variable: &mut T, total: T) {
        *variable = Self::combine(*variable, total);
    }
}

impl<T: Floats, O: Operator> Reducer for InLanes<T, O> {
    type Partial = T;

    #[inline(always)]
    fn identity(&self) -> T {
        self.0
    }

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        a.combine::<O>(b)
    }
}

/// A variable that the iterations change one after the other.
#[derive(Clone, Copy)]
pub struct InOrder;

impl InOrder {
    #[inline(always)]
    pub fn exchange<T: ?Sized>(self, _: &mut T, (): &mut ()) {}

    #[inline(always)]
    pub fn finish<T: ?Sized>(self, _: &mut T, (): ()) {}
}

impl Reducer for InOrder {
    type Partial = ();

    #[inline(always)]
    fn identity(&self) {}
    #[inline(always)]
    fn combine((): (), (): ()) {}
}

pub trait HasLanes<T> {
    fn omp_lanes<O: Operator>(&self, operator: O) -> InLanes<T, O>;
}

impl<T: Floats> HasLanes<T> for Probe<'_, T> {
    #[inline(always)]
    fn omp_lanes<O: Operator>(&self, operator: O) -> InLanes<T, O> {
        InLanes(self.0.identity::<O>(), operator)
    }
}

pub trait HasNoLanes {
    #[inline(always)]
    fn omp_lanes<O: Operator>(&self, _: O) -> InOrder {
        InOrder
    }
}

impl<T: ?Sized> HasNoLanes for &Probe<'_, T> {}
