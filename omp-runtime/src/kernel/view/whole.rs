//! A variable that a body uses as a whole, with the user's own type.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::ptr;

use super::window::Marker;
use crate::kernel::argument::{Argument, Decoding, SLOT};
use crate::kernel::proof::premises::Premises;
use crate::kernel::share::Share;
use crate::types::integer::Wrapped;
use crate::types::{Category, Shape};

/// Plain values up to this size are read on the host, and travel in the parameters.
pub(crate) const SMALL: usize = 64;
/// Structs that own buffers, and `firstprivate` values, travel there up to this size.
const LARGE: usize = 1024;

/// What a body may do with a whole variable.
pub mod mode {
    pub const READ: u8 = 0;
    /// Read a `firstprivate` variable.
    pub const READ_COPY: u8 = 1;
    /// Read a variable where it is mapped, since the body asks for its address.
    pub const READ_IN_PLACE: u8 = 2;
    /// Write the mapped variable.
    pub const WRITE: u8 = 3;
    /// Write it too, unless it is a scalar, of which the body has a copy.
    pub const WRITE_UNLESS_SCALAR: u8 = 4;
    /// The same, unless it is a raw pointer.
    pub const WRITE_UNLESS_POINTER: u8 = 5;
}

/// What the parameters hold of a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passing {
    Address,
    /// The value. The body can only read it there.
    Value,
    /// A scalar or reference, of which the body gets its own copy.
    Copy,
    /// What the variable, a reference, refers to.
    Referent(usize),
}

impl Passing {
    const fn choose<T>(shape: Shape, mode: u8) -> Self {
        // On the host a region sees the fields that a mapper leaves out, and a copy of a `Mutex` would be another.
        let read_only = mode <= mode::READ_COPY && !shape.atomics && !shape.omits_fields;
        let limit = if shape.is_structured() || mode == mode::READ_COPY { LARGE } else { SMALL };
        match shape.category {
            Category::Scalar if read_only || mode == mode::WRITE_UNLESS_SCALAR => Self::Copy,
            Category::Pointer if mode != mode::WRITE => Self::Copy,
            Category::Reference(Some(referent))
                if read_only && referent.size() > 0 && referent.size() <= LARGE && referent.align() <= SLOT =>
            {
                Self::Referent(referent.size())
            }
            Category::Reference(_) => Self::Copy,
            _ if read_only && size_of::<T>() <= limit && align_of::<T>() <= SLOT => Self::Value,
            _ => Self::Address,
        }
    }
}

/// Where the bytes for the parameters are.
pub(crate) enum Source {
    Address(usize),
    Bytes(*const u8),
    Read([MaybeUninit<u128>; SMALL / 16]),
}

pub struct Whole<'a, T, Context, Mapper, const MODE: u8> {
    pub(crate) source: Source,
    pub(crate) borrow: PhantomData<(&'a T, Marker<(Context, Mapper)>)>,
}

// SAFETY: threads get shared borrows from it; the expansion lends exclusive ones only in turn.
unsafe impl<T: Sync, C, M, const MODE: u8> Sync for Whole<'_, T, C, M, MODE> {}

impl<T, C: Share<T, M>, M, const MODE: u8> Whole<'_, T, C, M, MODE> {
    pub(crate) const PASSING: Passing = Passing::choose::<T>(C::SHAPE, MODE);
    const PAYLOAD: usize = match Self::PASSING {
        Passing::Address => size_of::<*mut T>(),
        Passing::Value | Passing::Copy => size_of::<T>(),
        Passing::Referent(bytes) => bytes,
    };

    /// The value that the body will see.
    ///
    /// # Safety
    ///
    /// `T` is a scalar that is only read.
    #[inline(always)]
    pub(crate) unsafe fn scalar(&self) -> T {
        // SAFETY: such a value has been read, or else is used in place.
        unsafe {
            match &self.source {
                Source::Address(address) => ptr::with_exposed_provenance::<T>(*address).read(),
                Source::Bytes(bytes) => bytes.cast::<T>().read(),
                Source::Read(value) => value.as_ptr().cast::<T>().read(),
            }
        }
    }
}

impl<T, C, M, const MODE: u8> Whole<'_, T, C, M, MODE> {
    /// A container of the user's checks its own indices.
    pub fn omp_bounds(&self, _level: usize) -> Option<Range<usize>> {
        None
    }

    pub fn omp_starts_at_zero(&self) -> bool {
        true
    }
}

// SAFETY: the payload is written, and read as `PASSING` says.
unsafe impl<'a, T, C: Share<T, M>, M, const MODE: u8> Argument for Whole<'a, T, C, M, MODE> {
    const BYTES: usize = Self::PAYLOAD.next_multiple_of(SLOT);
    type View = Variable<'a, T, MODE>;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: the caller's promise; the source was chosen by the same `PASSING`.
        unsafe {
            match &self.source {
                Source::Address(address) => at.cast::<*mut T>().write(ptr::with_exposed_provenance_mut(*address)),
                Source::Bytes(bytes) => at.copy_from_nonoverlapping(*bytes, Self::PAYLOAD),
                Source::Read(value) => at.copy_from_nonoverlapping(value.as_ptr().cast(), Self::PAYLOAD.min(SMALL)),
            }
        }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self::View {
        let holds_pointers = const { C::SHAPE.is_structured() || matches!(Self::PASSING, Passing::Address) };
        let at = crate::exec::gpu::freeze(
            at.cast_mut(),
            how.freeze && holds_pointers && MODE < mode::WRITE && !C::SHAPE.atomics,
        );
        let mut view = Variable { elsewhere: None, copy: MaybeUninit::uninit(), borrow: PhantomData };
        // SAFETY: the caller's promise. Scalars and references fit in the copy.
        unsafe {
            match const { Self::PASSING } {
                Passing::Address => view.elsewhere = Some(at.cast::<*mut T>().read()),
                Passing::Value => view.elsewhere = Some(at.cast()),
                // The optimiser cannot keep an `f32` in a register that it takes for part of a pointer.
                Passing::Copy if size_of::<T>() == 4 => view.copy.as_mut_ptr().cast::<u8>().copy_from(at, 4),
                Passing::Copy => view.copy.as_mut_ptr().cast::<T>().write(at.cast::<T>().read()),
                Passing::Referent(_) => view.copy.as_mut_ptr().cast::<*mut u8>().write(at),
            }
        }
        view
    }
}

#[repr(align(16))]
#[derive(Clone, Copy)]
struct Room(#[expect(dead_code, reason = "read as the variable's type")] [*const u8; 2]);

/// A whole variable, as a body has it.
pub struct Variable<'a, T, const MODE: u8> {
    elsewhere: Option<*mut T>,
    copy: MaybeUninit<Room>,
    borrow: PhantomData<&'a T>,
}

// SAFETY: a shared handle gives only shared borrows, except in `unsafe`.
unsafe impl<T: Sync, const MODE: u8> Sync for Variable<'_, T, MODE> {}

impl<T, const MODE: u8> Variable<'_, T, MODE> {
    /// A container of the user's gets the index as it was written.
    ///
    /// # Safety
    ///
    /// It needs none; it only has the signature of a window's.
    #[inline(always)]
    pub unsafe fn omp_locate<I>(&self, given: I, _: Wrapped, _: Premises) -> I {
        given
    }

    #[inline(always)]
    fn pointer(&self) -> *mut T {
        match self.elsewhere {
            Some(elsewhere) => elsewhere,
            None => self.copy.as_ptr().cast_mut().cast(),
        }
    }
}

impl<T, const MODE: u8> Deref for Variable<'_, T, MODE> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the variable is borrowed while the body runs.
        unsafe { &*self.pointer() }
    }
}

// A `move` closure takes the view in place of the variable, which the body may still use.
macro_rules! copyable {
    ($($mode:ident),*) => {$(
        impl<T> Clone for Variable<'_, T, { mode::$mode }> {
            fn clone(&self) -> Self {
                *self
            }
        }
        impl<T> Copy for Variable<'_, T, { mode::$mode }> {}
    )*};
}
copyable!(READ, READ_COPY, READ_IN_PLACE);

macro_rules! writable {
    ($($mode:ident),*) => {$(
        impl<T> DerefMut for Variable<'_, T, { mode::$mode }> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut T {
                // SAFETY: the variable is borrowed exclusively while the body runs.
                unsafe { &mut *self.elsewhere.unwrap_or(self.copy.as_mut_ptr().cast()) }
            }
        }
    )*};
}
writable!(WRITE, WRITE_UNLESS_SCALAR, WRITE_UNLESS_POINTER);

/// The body may only read it, since a change would be lost. Its name is for the compiler's error.
pub struct ScalarWithoutMapClause<W>(pub(crate) W);

// SAFETY: it is written and read as what it holds.
unsafe impl<W: Argument> Argument for ScalarWithoutMapClause<W> {
    const BYTES: usize = W::BYTES;
    type View = ScalarWithoutMapClause<W::View>;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { self.0.encode(at) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self::View {
        // SAFETY: `encode` has written it there.
        ScalarWithoutMapClause(unsafe { W::decode(at, how) })
    }
}

impl<W: Deref> Deref for ScalarWithoutMapClause<W> {
    type Target = W::Target;

    #[inline(always)]
    fn deref(&self) -> &W::Target {
        &self.0
    }
}
