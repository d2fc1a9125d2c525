//! Compiles a loop for each width of vector, and picks at run time.
//!
//! The work must be `#[inline(always)]`. The parameters come as a shared borrow, which lets the optimiser
//! keep what they hold in registers.

use crate::exec::parameters::Parameters;

/// Whether a loop has a copy for launches whose indices are proved. Where nothing would fold its checks away, one
/// copy serves all launches, and is told of the proof as it runs.
pub(crate) const HAS_PROVEN_COPY: bool = !cfg!(omp_unoptimised);

/// Runs `work` with the instructions that every processor of the target has.
#[inline(never)]
pub(crate) fn portable<R>(parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
    work(parameters)
}

/// The widest vectors of this processor. A debug build vectorises nothing, and would only pay for the copies.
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

    #[inline(always)]
    pub(crate) fn run<R>(self, parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,lzcnt,popcnt")]
        fn avx512<R>(parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
            work(parameters)
        }

        #[target_feature(enable = "avx2,fma,bmi2,lzcnt,popcnt")]
        fn avx2<R>(parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
            work(parameters)
        }

        // SAFETY: `detect` has found these features.
        unsafe {
            match self {
                Self::Avx512 => avx512(parameters, work),
                Self::Avx2 => avx2(parameters, work),
            }
        }
    }
}

#[cfg(not(all(target_arch = "x86_64", not(debug_assertions))))]
impl Vectors {
    pub(crate) fn detect() -> Option<Self> {
        Some(Self::Portable)
    }

    #[inline(always)]
    pub(crate) fn run<R>(self, parameters: &Parameters, work: impl FnOnce(&Parameters) -> R) -> R {
        portable(parameters, work)
    }
}
