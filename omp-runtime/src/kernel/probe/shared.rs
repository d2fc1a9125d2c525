//! The error for a call that takes a `&mut` to what all threads only read.
//!
//! Without a `DerefMut`, rustc would only say that there is none. This one depends on the type of an integer literal,
//! so it may hold when the call is checked, and fails with its own text once that type has fallen back to `i32`.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;

#[repr(transparent)]
pub struct SharedByThreads<T, Literal>(PhantomData<Literal>, T);

impl<T, Literal> SharedByThreads<T, Literal> {
    #[inline(always)]
    pub fn of(variable: &T, _: Literal) -> &Self {
        // SAFETY: the wrapper is transparent.
        unsafe { &*ptr::from_ref(variable).cast() }
    }
}

impl<T, Literal> Deref for SharedByThreads<T, Literal> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.1
    }
}

impl<T, Literal: Unshared> DerefMut for SharedByThreads<T, Literal> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.1
    }
}

#[diagnostic::on_unimplemented(
    message = "data race: this call takes a `&mut` to a variable that all threads share",
    label = "each thread would change it",
    note = "make one inside the loop, keep one for each iteration in a slice, or make the call under `critical`"
)]
pub trait Unshared {}

// With only one impl, rustc would take that for the literal's type.
#[diagnostic::do_not_recommend]
impl Unshared for u8 {}
#[diagnostic::do_not_recommend]
impl Unshared for u16 {}
