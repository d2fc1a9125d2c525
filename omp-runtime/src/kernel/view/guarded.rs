//! A whole variable that several threads may write.

use std::marker::PhantomData;
use std::ptr;

use crate::kernel::argument::{Argument, Decoding, SLOT};

/// A variable that threads take turns at, under `atomic`, `critical` or `single`.
pub struct Guarded<'a, T: ?Sized>(*mut T, PhantomData<&'a ()>);

// SAFETY: it gives nothing except in `unsafe`.
unsafe impl<T: ?Sized + Send + Sync> Sync for Guarded<'_, T> {}

impl<'a, T: ?Sized> Guarded<'a, T> {
    #[inline(always)]
    pub fn new(variable: &'a mut T) -> Self {
        Self(variable, PhantomData)
    }

    /// # Safety
    ///
    /// Borrows of the two handles are not used together.
    #[inline(always)]
    pub unsafe fn omp_lend(&self) -> Guarded<'_, T> {
        Guarded(self.0, PhantomData)
    }

    /// # Safety
    ///
    /// No other thread writes the variable while the borrow lives.
    #[inline(always)]
    pub unsafe fn omp_read(&self) -> &T {
        // SAFETY: no other thread writes it while the borrow lives.
        unsafe { &*self.0 }
    }

    /// # Safety
    ///
    /// No other thread uses the variable while the borrow lives.
    #[inline(always)]
    pub unsafe fn omp_write(&mut self) -> &mut T {
        // SAFETY: no other thread uses it while the borrow lives.
        unsafe { &mut *self.0 }
    }

    #[inline(always)]
    pub fn omp_pointer(&self) -> *mut T {
        self.0
    }
}

impl<T> Guarded<'_, &mut T> {
    /// Where the variable, a reference, leads.
    #[inline(always)]
    pub fn omp_referent(&self) -> *mut T {
        // SAFETY: the variable is valid, and has the layout of a raw pointer.
        unsafe { self.0.cast::<*mut T>().read() }
    }
}

// SAFETY: it is written and read as its address.
unsafe impl<T> Argument for Guarded<'_, T> {
    const BYTES: usize = SLOT;
    type View = Self;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { at.cast::<*mut T>().write(self.0) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, _: Decoding) -> Self {
        // SAFETY: `encode` has written it there.
        Self(unsafe { at.cast::<*mut T>().read() }, PhantomData)
    }
}

impl<'a, T> Guarded<'a, T> {
    /// # Safety
    ///
    /// A `T` at this device address is borrowed exclusively for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn at(address: usize) -> Self {
        Self(ptr::with_exposed_provenance_mut(address), PhantomData)
    }
}
