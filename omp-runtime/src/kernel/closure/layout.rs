//! What a closure's layout tells of its captures. It is all constant, so a closure that cannot cross does not build.
//!
//! A *niche* is a bit pattern that a type never has, and that an `Option` around it takes for `None`. A reference has one.
//!
//! Each of these would give a device a host address, or lose a change:
//!
//! ```compile_fail,E0080
//! # #[omp::target] fn call(f: impl Fn() -> u32) -> u32 { f() }
//! let (x, is_on) = (&7, true);
//! call(move || if is_on { *x } else { 0 });
//! ```
//!
//! ```compile_fail,E0080
//! # #[omp::target] fn call(f: impl Fn() -> u32) -> u32 { f() }
//! let x = Some(&7);
//! call(move || *x.unwrap());
//! ```
//!
//! ```compile_fail,E0080
//! # #[omp::target] fn call(f: impl Fn() -> u32) -> u32 { f() }
//! let x = vec![7];
//! call(move || x[0]);
//! ```
//!
//! ```compile_fail,E0080
//! # #[omp::target] fn call(f: impl Fn() -> u32) -> u32 { f() }
//! let x = std::sync::atomic::AtomicU32::new(7);
//! call(move || x.swap(0, std::sync::atomic::Ordering::Relaxed));
//! ```
//!
//! ```compile_fail,E0080
//! # #[omp::target] fn call(f: impl Fn() -> u32) -> u32 { f() }
//! let (x, more) = (vec![7], 1);
//! let marked = omp::closure!(|| x[0]);
//! call(move || marked() + more);
//! ```

use std::mem::needs_drop;
use std::ptr;

use crate::kernel::argument::SLOT;

/// The size of every marked closure. One that has captured anything more is thus larger.
pub(super) const MARKED_BYTES: usize = 768;
/// The most that any other closure may own.
const MOST_BYTES: usize = 2048;

/// It gives a marked closure fifteen niches, where plain values have one at most, or far more.
#[derive(Clone, Copy)]
#[repr(u8)]
#[expect(dead_code, reason = "only the gaps between them matter")]
#[rustfmt::skip]
pub(super) enum Mark {
    A = 0x08, B = 0x18, C = 0x28, D = 0x38, E = 0x48, F = 0x58, G = 0x68, H = 0x78,
    I = 0x88, J = 0x98, K = 0xa8, L = 0xb8, M = 0xc8, N = 0xd8, O = 0xe8, P = 0xf8,
}

type FiveOptions<T> = Option<Option<Option<Option<Option<T>>>>>;
type FifteenOptions<T> = FiveOptions<FiveOptions<FiveOptions<T>>>;

/// Whether `Wrapped`, which is some `Option`s around an `F`, takes the last of its niches.
const fn takes_last_niche<F, Wrapped>() -> bool {
    size_of::<Wrapped>() == size_of::<F>() && size_of::<Option<Wrapped>>() > size_of::<F>()
}

pub(super) const fn is_marked<F>() -> bool {
    size_of::<F>() == MARKED_BYTES && align_of::<F>() == SLOT && takes_last_niche::<F, FifteenOptions<F>>()
}

#[repr(align(16))]
struct Words(#[expect(dead_code, reason = "read as a closure")] [u64; MOST_BYTES / 8]);

/// Numbers, `bool`s, `char`s and the first two variants of an enum can be made of either, and no reference can.
const SAMPLES: [&Words; 2] = [&Words([0; _]), &Words([1; _])];

/// The compiler's error about a sample shows the name of its variant.
#[expect(dead_code, reason = "only the compiler reads the samples")]
pub(crate) enum Samples<'a, F> {
    PutOmpClosureAroundAClosureThatBorrows([&'a F; 2]),
    NotNeeded,
}

impl<F> Samples<'_, F> {
    /// A function that names it builds only if the closure is marked or plain.
    ///
    /// A `bool` or an enum hides the niche of a reference beside it. But the compiler checks that a constant is valid, and
    /// so finds that reference, and atomics too.
    pub(crate) const CAN_CROSS: Self = if size_of::<F>() == 0 || is_marked::<F>() {
        Self::NotNeeded
    } else if takes_last_niche::<F, FifteenOptions<F>>() {
        panic!("this closure holds a marked one and more; put `omp::closure!(..)` around it, with lower-case variables")
    } else if needs_drop::<F>() || takes_last_niche::<F, Option<F>>() {
        panic!("this closure borrows, or owns heap data; put `omp::closure!(..)` around it, which maps what it uses")
    } else if size_of::<F>() > MOST_BYTES || align_of::<F>() > SLOT {
        panic!("this closure owns too large a value; put `omp::closure!(..)` around it, which maps what it uses")
    } else {
        // SAFETY: a sample is large and aligned enough, and the program does not build unless it is a valid `F`.
        Self::PutOmpClosureAroundAClosureThatBorrows(unsafe {
            [&*ptr::from_ref(SAMPLES[0]).cast(), &*ptr::from_ref(SAMPLES[1]).cast()]
        })
    };
}
