//! The handle of an allocator, and the predefined ones.

use std::fmt;

use super::traits::{Fallback, MemorySpace, Recipe};
use crate::types::{Map, Plain, Repr, Shape};

/// Says where memory comes from: a predefined allocator, or one that
/// [`init_allocator`](crate::init_allocator) or a `uses_allocators` clause has made.
///
/// The predefined ones work everywhere. Any other works only where it was made: on the host
/// outside regions, or in the regions of one device.
#[doc(alias = "omp_allocator_handle_t")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Allocator(pub(super) u64);

// SAFETY: it is one integer, which each store checks before it relies on it.
#[diagnostic::do_not_recommend]
unsafe impl Map for Allocator {
    const SHAPE: Shape = Shape::aggregate(Repr::AnyBits);
}
// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl Plain for Allocator {}

macro_rules! predefined {
    ($($(#[$doc:meta])* $visibility:vis $constant:ident = $number:literal,
        $name:literal, $space:ident, $fallback:ident;)*) => {
        impl Allocator {
            $(
                $(#[$doc])*
                #[doc(alias = $name)]
                $visibility const $constant: Self = Self($number);
            )*

            pub(super) const NAMED: &[(&str, Self)] = &[$(($name, Self::$constant)),*];

            #[inline]
            pub(super) fn predefined(self) -> Option<Recipe> {
                let (space, fallback) = match self {
                    $(Self::$constant => (MemorySpace::$space, Fallback::$fallback),)*
                    _ => return None,
                };
                Some(Recipe { fallback, ..Recipe::of(space) })
            }
        }
    };
}

predefined! {
    /// Ordinary memory.
    pub DEFAULT = 1, "omp_default_mem_alloc", Default, Null;
    /// Memory of [`MemorySpace::LargeCap`].
    pub LARGE_CAP = 2, "omp_large_cap_mem_alloc", LargeCap, DefaultMemory;
    /// Memory of [`MemorySpace::Const`].
    pub CONST = 3, "omp_const_mem_alloc", Const, DefaultMemory;
    /// Memory of [`MemorySpace::HighBw`].
    pub HIGH_BW = 4, "omp_high_bw_mem_alloc", HighBw, DefaultMemory;
    /// Memory of [`MemorySpace::LowLat`]. For a team's variable, `allocate` takes team memory.
    pub LOW_LAT = 5, "omp_low_lat_mem_alloc", LowLat, DefaultMemory;
    /// Memory for one contention group. For a team's variable, `allocate` takes team memory.
    pub CGROUP = 6, "omp_cgroup_mem_alloc", Default, DefaultMemory;
    /// Memory for one team. For a team's variable, `allocate` takes team memory.
    pub PTEAM = 7, "omp_pteam_mem_alloc", Default, DefaultMemory;
    /// Memory for one thread. For a thread's variable, `allocate` takes its stack.
    pub THREAD = 8, "omp_thread_mem_alloc", Default, DefaultMemory;
    pub(crate) TARGET_HOST = 9, "llvm_omp_target_host_mem_alloc", TargetHost, Null;
    pub(crate) TARGET_SHARED = 10, "llvm_omp_target_shared_mem_alloc", TargetShared, Null;
    pub(crate) TARGET_DEVICE = 11, "llvm_omp_target_device_mem_alloc", TargetDevice, Null;
}

impl Allocator {
    /// To allocate, the default allocator. To free, whichever one the memory came from.
    #[doc(alias = "omp_null_allocator")]
    pub const NULL: Self = Self(0);

    /// What a mapped container has on a device, where its elements are the runtime's.
    pub(super) const LENT: Self = Self(12);

    pub(super) const FIRST_CUSTOM: u64 = 16;

    const HOME_SHIFT: u32 = 48;

    /// The `key` is the heap's own business, and has no more than 48 bits.
    #[inline]
    pub(super) fn on_device(device: i32, key: u64) -> Self {
        Self((device as u64 + 1) << Self::HOME_SHIFT | key)
    }

    /// The device whose heap knows it, and its key there.
    #[inline]
    pub(super) fn home(self) -> Option<(i32, u64)> {
        let device = (self.0 >> Self::HOME_SHIFT).checked_sub(1)?;
        Some((device as i32, self.0 & ((1 << Self::HOME_SHIFT) - 1)))
    }

    /// Whether it is to be taken for the default allocator.
    #[inline]
    pub(super) fn is_unspecified(self) -> bool {
        self == Self::NULL || self == Self::LENT
    }
}

/// [`Allocator::NULL`].
impl Default for Allocator {
    fn default() -> Self {
        Self::NULL
    }
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (Self::NAMED.iter().find(|(_, named)| named == self), self.home()) {
            (Some((name, _)), _) => f.write_str(name),
            _ if self.is_unspecified() => f.write_str("omp_null_allocator"),
            (_, Some((device, key))) => write!(f, "allocator {key:#x} of device {device}"),
            (_, None) => write!(f, "allocator {}", self.0),
        }
    }
}
