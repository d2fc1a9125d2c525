//! The loops that host cores run, which the linker compiles for each width of vector.
//!
//! It cuts them out of the program as it does kernels. In the rest of the program these hooks do nothing, and the host's
//! link inlines them.

/// Starts the symbol of each hook here.
pub const PREFIX: &str = "omp.host.";

/// The symbol of a hook, or of one of the [`MATHS`] functions.
#[macro_export]
macro_rules! host {
    ($name:ident) => {
        concat!("omp.host.", stringify!($name))
    };
}

/// The C library's `double` functions of which the runtime has a form without branches, each with its `float` twin.
pub const MATHS: &[&str] = &["cos", "exp", "log", "pow", "sin"];

/// Those of [`MATHS`] that give a NaN where they leave the answer to the C library.
pub const PARTIAL_MATHS: &[&str] = &["cos", "sin"];

/// A function that calls [`is_cut_out`].
pub type Entry = unsafe fn(parameters: *const u8, work: *mut u8, result: *mut u8);

#[cfg(omp_gpu)]
#[allow(improper_ctypes, reason = "no C code is on the other side")]
unsafe extern "C" {
    /// Marks its caller as an [`Entry`], and is true in the linker's copies of it. Every argument must fold to a constant.
    #[link_name = host!(is_cut_out)]
    pub safe fn is_cut_out(id_high: u64, id_low: u64, contract: bool) -> bool;

    /// The copy of an entry for AVX2. It has none if it needs the address of a static that is private to its codegen unit.
    #[link_name = host!(find_avx2)]
    pub safe fn find_avx2(id_high: u64, id_low: u64) -> Option<Entry>;

    /// Likewise for AVX-512.
    #[link_name = host!(find_avx512)]
    pub safe fn find_avx512(id_high: u64, id_low: u64) -> Option<Entry>;

    /// Starts a run of `count` iterations, none of which writes what another one uses. That leaves out atomics, an
    /// iteration's own variables, what thread-locals lead to, and any iteration that [`depends`](depend).
    ///
    /// It gives back `count` as the run's token, so the optimiser cannot unroll the loop. The thread has about `share` such
    /// iterations in all, or else that is 0. If `is_put_away`, what they write is not soon read again, and by no other
    /// thread before an `sfence`.
    #[link_name = host!(independent)]
    pub fn independent(count: usize, share: usize, is_put_away: bool) -> usize;

    /// Starts an iteration of such a run, and gives back its `number`. So the optimiser cannot relate it to the last one.
    #[link_name = host!(iteration)]
    pub fn iteration(token: usize, number: usize) -> usize;

    /// Marks an iteration that counts on being the only one at work.
    #[link_name = host!(depend)]
    pub safe fn depend();
}

/// What the hooks do in a program without GPU code.
#[cfg(not(omp_gpu))]
#[allow(missing_docs, clippy::missing_safety_doc, reason = "they are stand-ins")]
mod stand_ins {
    pub unsafe fn independent(count: usize, _: usize, _: bool) -> usize {
        count
    }

    pub unsafe fn iteration(_: usize, number: usize) -> usize {
        number
    }

    pub fn depend() {}
}
#[cfg(not(omp_gpu))]
pub use stand_ins::*;
