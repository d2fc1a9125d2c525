//! The closures in a `declare reduction`.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;

/// A function or closure that a combiner calls. It has no bytes, so the combiner has none either.
pub struct Stateless<'a, F>(PhantomData<&'a F>);

impl<'a, F> Stateless<'a, F> {
    #[inline(always)]
    pub fn new(_: &'a F) -> Self {
        const {
            assert!(
                size_of::<F>() == 0,
                "a combiner can use only functions, and closures that capture nothing; keep what else it needs in the reduced value"
            )
        };
        Self(PhantomData)
    }
}

impl<F> Clone for Stateless<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Stateless<'_, F> {}

impl<F> Deref for Stateless<'_, F> {
    type Target = F;

    #[inline(always)]
    fn deref(&self) -> &F {
        // SAFETY: `new` has borrowed one, and it has no bytes.
        unsafe { &*ptr::dangling() }
    }
}

/// Tells a combiner that is a closure the types of its parameters.
#[inline(always)]
pub fn combine<T>(out: T, input: T, combiner: &impl Fn(T, T) -> T) -> T {
    combiner(out, input)
}
