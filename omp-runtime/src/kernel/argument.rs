//! The values that travel in a kernel's parameters.

use crate::exec::cpu::Lines;
use crate::exec::parameters::{Header, MAX_BYTES, Parameters};

/// Every argument starts at a multiple of this.
pub(crate) const SLOT: usize = 16;

impl Parameters {
    /// The size of the parameters for the arguments `A`.
    pub(crate) const fn bytes<A: Argument>() -> usize {
        let bytes = size_of::<Header>() + A::BYTES;
        assert!(
            bytes <= MAX_BYTES,
            "a region's variables take more than 4096 bytes of parameters; gather some in a struct"
        );
        bytes
    }

    /// # Safety
    ///
    /// `into` is valid for writes.
    #[inline(always)]
    pub(crate) unsafe fn encode<A: Argument>(into: *mut Self, arguments: &A) {
        const { Self::bytes::<A>() };
        // SAFETY: the arguments fit, as just asserted.
        unsafe { arguments.encode(into.cast::<u8>().add(size_of::<Header>())) }
    }

    /// Where they have encoded `A`s.
    #[inline(always)]
    pub(crate) fn lines<A: Argument>(&self) -> Lines {
        Lines::of(&self.0[size_of::<Header>()..][..A::BYTES])
    }

    /// # Safety
    ///
    /// `parameters` hold encoded `A`s, and outlive the views. No two views of what may be written
    /// are used against the rules of those views.
    #[inline(always)]
    pub(crate) unsafe fn decode<A: Argument>(parameters: *const u8, how: Decoding) -> A::View {
        // SAFETY: `encode` has written it there.
        unsafe { A::decode(parameters.add(size_of::<Header>()), how) }
    }

    /// # Safety
    ///
    /// `parameters` hold encoded `A`s, and the calling GPU thread will decode them no more.
    #[inline(always)]
    pub(crate) unsafe fn leave<A: Argument>(parameters: *const u8) {
        // SAFETY: `encode` has written it there.
        unsafe { A::leave(parameters.add(size_of::<Header>())) }
    }
}

/// Constants of one compiled copy of a body. They are values, since a closure cannot be generic,
/// and fold away when it is inlined.
#[derive(Clone, Copy)]
pub struct Decoding {
    /// Whether to tell the GPU's compiler which data cannot change.
    pub(crate) freeze: bool,
    /// Whether the launch has proved all affine indices to be in bounds.
    pub(crate) proven: bool,
}

impl Decoding {
    pub(crate) const CAUTIOUS: Self = Self { freeze: false, proven: false };

    #[inline(always)]
    pub(crate) const fn on_cpu(proven: bool) -> Self {
        Self { freeze: false, proven }
    }

    #[inline(always)]
    pub(crate) const fn on_gpu(proven: bool) -> Self {
        Self { freeze: true, proven }
    }
}

/// A `bool` that may be in a type. Captured as a value, it would become a constant only after LLVM's slowest work
/// on a body.
pub(crate) trait Flag: Copy {
    fn get(self) -> bool;
}

#[derive(Clone, Copy)]
pub(crate) struct Constant<const VALUE: bool>;

impl<const VALUE: bool> Flag for Constant<VALUE> {
    #[inline(always)]
    fn get(self) -> bool {
        VALUE
    }
}

impl Flag for bool {
    #[inline(always)]
    fn get(self) -> bool {
        self
    }
}

/// A value on its way to a kernel.
///
/// # Safety
///
/// `encode` writes at most `BYTES`, a multiple of 16, and `decode` reads only those.
#[allow(clippy::missing_safety_doc, reason = "the contracts are those of `Parameters`")]
pub unsafe trait Argument {
    const BYTES: usize;
    /// What the body gets.
    type View;

    unsafe fn encode(&self, at: *mut u8);
    unsafe fn decode(at: *const u8, how: Decoding) -> Self::View;

    /// Each GPU thread of a flat loop calls it after its last iteration.
    #[inline(always)]
    unsafe fn leave(_at: *const u8) {}
}

// SAFETY: it has no bytes.
unsafe impl Argument for () {
    const BYTES: usize = 0;
    type View = ();

    unsafe fn encode(&self, _: *mut u8) {}
    #[inline(always)]
    unsafe fn decode(_: *const u8, _: Decoding) {}
}

// SAFETY: the second follows the first.
unsafe impl<A: Argument, B: Argument> Argument for (A, B) {
    const BYTES: usize = A::BYTES + B::BYTES;
    type View = (A::View, B::View);

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe {
            self.0.encode(at);
            self.1.encode(at.add(A::BYTES));
        }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self::View {
        // SAFETY: `encode` has written it there.
        unsafe { (A::decode(at, how), B::decode(at.add(A::BYTES), how)) }
    }

    #[inline(always)]
    unsafe fn leave(at: *const u8) {
        // SAFETY: `encode` has written it there.
        unsafe {
            A::leave(at);
            B::leave(at.add(A::BYTES));
        }
    }
}

/// A value of the runtime's own that crosses bit for bit.
pub struct Bits<T>(pub T);

// SAFETY: it is written and read as a `T`.
unsafe impl<T: Copy> Argument for Bits<T> {
    const BYTES: usize = size_of::<T>().next_multiple_of(SLOT);
    type View = T;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { at.cast::<T>().write_unaligned(self.0) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, _: Decoding) -> T {
        // SAFETY: the caller's promise; slots are aligned.
        unsafe {
            if const { align_of::<T>() <= SLOT } { at.cast::<T>().read() } else { at.cast::<T>().read_unaligned() }
        }
    }
}
