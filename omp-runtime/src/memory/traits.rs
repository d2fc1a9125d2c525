//! What an allocator is made from: a memory space, and traits.

use super::Allocator;
use super::error::{Cause, Refusal, Result};

/// A kind of memory.
///
/// OpenMP's five spaces are all ordinary memory on the host, and all the device's heap in a region.
/// The last three are LLVM's, and are for host code.
#[doc(alias = "omp_memspace_handle_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemorySpace {
    /// Ordinary memory.
    #[doc(alias = "omp_default_mem_space")]
    Default,
    /// Memory of large capacity.
    #[doc(alias = "omp_large_cap_mem_space")]
    LargeCap,
    /// Memory for values that do not change.
    #[doc(alias = "omp_const_mem_space")]
    Const,
    /// Memory of high bandwidth.
    #[doc(alias = "omp_high_bw_mem_space")]
    HighBw,
    /// Memory of low latency.
    #[doc(alias = "omp_low_lat_mem_space")]
    LowLat,
    /// Page-locked host memory, which devices can use in place.
    #[doc(alias = "llvm_omp_target_host_mem_space")]
    TargetHost,
    /// Managed memory, which moves between the host and the devices as they use it.
    #[doc(alias = "llvm_omp_target_shared_mem_space")]
    TargetShared,
    /// Memory of the default device, which the host cannot read.
    #[doc(alias = "llvm_omp_target_device_mem_space")]
    TargetDevice,
}

/// A property of an allocator.
#[doc(alias = "omp_alloctrait_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AllocTrait {
    /// How many threads will allocate at once. Every allocator is safe for any number.
    #[doc(alias = "omp_atk_sync_hint")]
    SyncHint(SyncHint),
    /// A power of two that divides every address, also of memory from the fallback.
    #[doc(alias = "omp_atk_alignment")]
    Alignment(usize),
    /// Which threads must be able to use the memory. All can, whichever is asked for.
    #[doc(alias = "omp_atk_access")]
    Access(Access),
    /// The most bytes that may be allocated at a time, without padding.
    #[doc(alias = "omp_atk_pool_size")]
    PoolSize(usize),
    /// What happens to a request that the allocator cannot meet.
    #[doc(alias = "omp_atk_fallback", alias = "omp_atk_fb_data")]
    Fallback(Fallback),
    /// Whether the memory is page-locked: by the driver where there is a GPU, and else by `mlock`.
    #[doc(alias = "omp_atk_pinned")]
    Pinned(bool),
    /// How the memory is spread over the host's NUMA nodes. A device's heap is a single node.
    #[doc(alias = "omp_atk_partition")]
    Partition(Partition),
}

/// The values of [`AllocTrait::SyncHint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SyncHint {
    /// Many threads, which is the default.
    Contended,
    /// Few threads.
    Uncontended,
    /// One thread at a time.
    Serialized,
    /// Always the same thread.
    Private,
}

/// The values of [`AllocTrait::Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// All threads of the device, which is the default.
    All,
    /// The contention group of the thread that allocates.
    Cgroup,
    /// Its team.
    Pteam,
    /// That thread.
    Thread,
}

/// The values of [`AllocTrait::Fallback`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// Ask [`Allocator::DEFAULT`], which is the default.
    #[doc(alias = "omp_atv_default_mem_fb")]
    DefaultMemory,
    /// Give an error.
    #[doc(alias = "omp_atv_null_fb")]
    Null,
    /// Panic.
    #[doc(alias = "omp_atv_abort_fb")]
    Abort,
    /// Ask this allocator, which is OpenMP's `fb_data`.
    #[doc(alias = "omp_atv_allocator_fb")]
    Allocator(Allocator),
}

/// The values of [`AllocTrait::Partition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partition {
    /// As the operating system chooses, which is the default.
    Environment,
    /// On the node of the thread that allocates.
    Nearest,
    /// One equal part on each node.
    Blocked,
    /// Page by page, on each node in turn.
    Interleaved,
}

/// The traits that bear on an allocation, checked.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub space: MemorySpace,
    pub alignment: usize,
    pub pool: usize,
    pub fallback: Fallback,
    pub pinned: bool,
    pub partition: Partition,
}

impl MemorySpace {
    /// Whether it is one of those that a driver provides.
    #[inline]
    pub(super) fn is_target(self) -> bool {
        matches!(self, Self::TargetHost | Self::TargetShared | Self::TargetDevice)
    }
}

impl Recipe {
    #[inline]
    pub const fn of(space: MemorySpace) -> Self {
        let (fallback, partition) = (Fallback::DefaultMemory, Partition::Environment);
        Self { space, alignment: 1, pool: usize::MAX, fallback, pinned: false, partition }
    }

    pub fn new(space: MemorySpace, traits: &[AllocTrait]) -> Result<Self> {
        let (mut this, mut seen) = (Self::of(space), 0_u8);
        for &each in traits {
            let key = this.apply(each)?;
            if seen & 1 << key != 0 {
                return Err(Cause::Refused(Refusal::Repeated).into());
            }
            seen |= 1 << key;
        }
        if this.pinned && matches!(space, MemorySpace::TargetShared | MemorySpace::TargetDevice) {
            return Err(Cause::Refused(Refusal::PinnedSpace).into());
        }
        if this.partition != Partition::Environment && (this.pinned || space.is_target()) {
            return Err(Cause::Refused(Refusal::Partition).into());
        }
        Ok(this)
    }

    /// Gives the trait's key.
    fn apply(&mut self, each: AllocTrait) -> Result<u8> {
        Ok(match each {
            AllocTrait::SyncHint(_) => 0,
            AllocTrait::Access(_) => 1,
            AllocTrait::Alignment(alignment) if !alignment.is_power_of_two() => {
                return Err(Cause::Alignment(alignment).into());
            }
            AllocTrait::Alignment(alignment) => {
                self.alignment = alignment;
                2
            }
            AllocTrait::PoolSize(0) => return Err(Cause::Refused(Refusal::EmptyPool).into()),
            AllocTrait::PoolSize(bytes) => {
                self.pool = bytes;
                3
            }
            AllocTrait::Fallback(Fallback::Allocator(next)) if next.is_unspecified() => {
                return Err(Cause::Refused(Refusal::NullFallback).into());
            }
            AllocTrait::Fallback(fallback) => {
                self.fallback = fallback;
                4
            }
            AllocTrait::Pinned(pinned) => {
                self.pinned = pinned;
                5
            }
            AllocTrait::Partition(partition) => {
                self.partition = partition;
                6
            }
        })
    }
}
