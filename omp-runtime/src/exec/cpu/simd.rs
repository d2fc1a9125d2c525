//! Compiles a loop for each width of vector, and picks at run time.
//!
//! The work must be `#[inline(always)]`. The parameters come as a shared borrow, which lets the optimiser
//! keep what they hold in registers.
//!
//! Under `cargo omp` the linker makes the copies, and tunes them. Otherwise rustc does. A debug build vectorises nothing,
//! and would only pay for them.

use crate::exec::parameters::Parameters;

/// Whether a loop has a copy for launches whose indices are proved. Where nothing would fold its checks away, one
/// copy serves all launches, and is told of the proof as it runs.
pub(crate) const HAS_PROVEN_COPY: bool = cfg!(any(omp_tuned, not(omp_unoptimised)));

/// Runs `work` with the instructions that every processor of the target has.
#[inline(never)]
pub(crate) fn portable<R>(parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
    work(parameters)
}

/// How a construct's arithmetic may be rounded.
pub(crate) trait Rounding {
    /// Whether a product may be fused with a sum.
    const CONTRACT: bool;
}

/// The widest vectors of this processor.
#[derive(Clone, Copy)]
pub(crate) enum Vectors {
    #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
    Avx512,
    #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
    Avx2,
    #[cfg(not(all(target_arch = "x86_64", not(debug_assertions))))]
    Portable,
}

#[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
impl Vectors {
    /// `None` where they are too narrow to pay for a copy of each loop.
    #[inline]
    pub(crate) fn detect() -> Option<Self> {
        use std::is_x86_feature_detected as has;
        let has_avx512 = || has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        (has!("avx2") && has!("fma") && has!("bmi2") && has!("lzcnt") && has!("popcnt"))
            .then(|| if has_avx512() { Self::Avx512 } else { Self::Avx2 })
    }

    /// `None`, and `work` has not run, if it has no copy for these vectors.
    #[cfg(not(omp_tuned))]
    #[inline(always)]
    pub(crate) fn run<C: Rounding, R>(self, parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> Option<R> {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,lzcnt,popcnt")]
        fn avx512<R>(parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
            work(parameters)
        }

        #[target_feature(enable = "avx2,fma,bmi2,lzcnt,popcnt")]
        fn avx2<R>(parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
            work(parameters)
        }

        // Rust has no way to let the optimiser fuse.
        _ = C::CONTRACT;
        // SAFETY: `detect` has found these features.
        Some(unsafe {
            match self {
                Self::Avx512 => avx512(parameters, work),
                Self::Avx2 => avx2(parameters, work),
            }
        })
    }

    /// `None`, and `work` has not run, if it has no copy for these vectors.
    #[cfg(omp_tuned)]
    #[inline(always)]
    pub(crate) fn run<C: Rounding, R>(self, parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> Option<R> {
        cut_out::run::<C, _, _>(self, parameters, work)
    }
}

#[cfg(not(all(target_arch = "x86_64", not(debug_assertions))))]
impl Vectors {
    pub(crate) fn detect() -> Option<Self> {
        Some(Self::Portable)
    }

    #[inline(always)]
    pub(crate) fn run<C: Rounding, R>(self, parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> Option<R> {
        // Rust has no way to let the optimiser fuse.
        _ = C::CONTRACT;
        Some(portable(parameters, work))
    }
}

#[cfg(all(omp_tuned, not(debug_assertions)))]
mod cut_out {
    use std::arch::x86_64::_mm_sfence;
    use std::mem::{self, ManuallyDrop, MaybeUninit};

    use omp_abi::host::{self, Entry};

    use super::{Parameters, Rounding, Vectors};
    use crate::exec::gpu::id;

    /// # Safety
    ///
    /// `work` is given up, and `result` is valid for writes.
    #[inline(never)]
    unsafe fn entry<C: Rounding, W: FnOnce(&Parameters) -> R, R>(
        parameters: &Parameters,
        work: *mut W,
        result: *mut R,
    ) {
        let id = id::<W>();
        // The host's link finds this false, and so spends no time on the work.
        if host::is_cut_out((id >> 64) as u64, id as u64, C::CONTRACT) {
            // SAFETY: the caller's promise.
            unsafe { result.write(work.read()(parameters)) }
        }
    }

    #[inline(always)]
    pub fn run<C: Rounding, W: FnOnce(&Parameters) -> R, R>(
        vectors: Vectors,
        parameters: &Parameters,
        work: W,
    ) -> Option<R> {
        type Typed<W, R> = unsafe fn(&Parameters, *mut W, *mut R);
        let mut kept = None::<Typed<W, R>>;
        // SAFETY: it is a local variable. This has the entry compiled.
        unsafe { (&raw mut kept).write_volatile(Some(entry::<C, W, R>)) };

        let find = match vectors {
            Vectors::Avx512 => host::find_avx512,
            Vectors::Avx2 => host::find_avx2,
        };
        let copy = find((id::<W>() >> 64) as u64, id::<W>() as u64)?;
        let (mut work, mut result) = (ManuallyDrop::new(work), MaybeUninit::uninit());
        // SAFETY: it is a copy of this type's entry, for features that the processor has, and so writes the result.
        unsafe {
            mem::transmute::<Entry, Typed<W, R>>(copy)(parameters, &raw mut *work, result.as_mut_ptr());
            // Its stores may have gone past the caches.
            _mm_sfence();
            Some(result.assume_init())
        }
    }
}
