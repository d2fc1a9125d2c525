//! The block of bytes that a kernel is started with.

use std::mem::MaybeUninit;

use omp_abi::assumptions::{self, Span};
use smallvec::SmallVec;

use super::gpu::LaunchState;

/// The most that every supported driver takes.
pub(crate) const MAX_BYTES: usize = 4096;

#[repr(C, align(16))]
pub struct Parameters(pub(crate) [MaybeUninit<u8>; MAX_BYTES]);

/// The start of the parameters, which the device fills in.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub state: *const LaunchState,
    /// Device memory for one partial result from each team.
    pub partials: *mut u8,
    /// Host memory for what the kernel returns.
    pub result: *mut u8,
    pub team_memory: u32,
    /// How many bytes from `state` the launch state is whose flag the kernel [halts](super::gpu::halts) at.
    pub earlier_state: i32,
    pub margins: Margins,
}

/// How many of a flat loop's first and last items this launch leaves to others. Only the kernel with the checks heeds it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Margins {
    pub before: u32,
    pub after: u32,
}

impl Header {
    /// # Safety
    ///
    /// These are the parameters of a running GPU kernel.
    #[inline(always)]
    pub unsafe fn of(parameters: *const u8) -> Self {
        // SAFETY: the device has written a header at the start.
        unsafe { parameters.cast::<Self>().read() }
    }
}

impl Parameters {
    pub(crate) const EMPTY: Self = Self([MaybeUninit::uninit(); MAX_BYTES]);

    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    /// A kernel may load that too.
    #[inline(always)]
    fn fill_padding(&mut self) {
        // SAFETY: it does nothing, but for all the compiler knows it fills the padding.
        unsafe { std::arch::asm!("/* {} */", in(reg) self.0.as_mut_ptr(), options(nostack, preserves_flags)) };
    }

    /// The first bytes, with only the bits that are set in `mask`.
    pub(crate) fn masked(&mut self, mask: &[u8]) -> SmallVec<[u8; 256]> {
        self.fill_padding();
        // SAFETY: so each byte has some value.
        let bytes = unsafe { self.0[..mask.len()].assume_init_ref() };
        let mut masked = SmallVec::from_slice(mask);
        masked.iter_mut().zip(bytes).for_each(|(bits, byte)| *bits &= byte);
        masked
    }

    /// Whether they are as a kernel has assumed.
    pub(crate) fn meet(&mut self, steps: &[u8]) -> bool {
        self.fill_padding();
        assumptions::hold::<SmallVec<[Span; 512]>>(steps, |offset, into| {
            // SAFETY: so each byte has some value.
            into.copy_from_slice(unsafe { self.0[offset..][..into.len()].assume_init_ref() });
        })
    }
}
