//! OpenMP target offload for stable Rust.
//!
//! Annotate ordinary Rust with OpenMP's directives. Built with `cargo omp`, it runs on an NVIDIA
//! or Intel GPU where there is one, and otherwise on all host cores. Safe code cannot race.
//!
//! ```
//! use omp::prelude::*;
//!
//! #[target]
//! fn dot(x: &[f64], y: &[f64]) -> f64 {
//!     let mut sum = 0.0;
//!     #[omp(teams distribute parallel for reduction(+: sum))]
//!     for i in 0..x.len() {
//!         sum += x[i] * y[i];
//!     }
//!     sum
//! }
//!
//! assert_eq!(dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0);
//! ```
//!
//! OpenMP's routine `omp_name` is `omp::name`, and a search for the C name finds it. Extensions are in [`ext`].
//!
//! | Feature | Effect |
//! |---|---|
//! | `glam`, `half`, `nalgebra`, `ndarray`, `num-complex` | That crate's types can cross to a device, and its arrays are [`Strided`] |
//! | `bytemuck` | [`Bitwise`] takes the types that it vouches for without `unsafe` |
//! | `cust` | Under `cargo omp`, regions can use that crate's buffers, and it is `omp::cust` |
//! | `mpi` | Adds `omp::ext::mpi`, and makes device memory a buffer of the `mpi` crate |

// The modules and items that allow this lint are macro support, which is public only through `__private`.
#![warn(missing_docs)]

// The library's own regions expand to paths that start with this.
extern crate self as omp;

// The layers, in order. Each imports only those before it, as `layers.rs` checks.
mod base;

#[allow(missing_docs)]
mod types;

#[allow(missing_docs)]
mod exec;

mod backend;

mod device;

mod task;

#[allow(missing_docs)]
mod mapping;

mod memory;

#[allow(missing_docs)]
mod kernel;

#[allow(missing_docs)]
mod launch;

mod api;

#[cfg(test)]
mod layers;

/// The version of this crate whose `Vec` takes an [`Allocator`], and maps as the standard one does.
pub use allocator_api2;
pub use api::ext;
pub use api::interop::{ForeignRuntime, Interop};
pub use api::routines::*;
pub use base::error::{Error, ErrorKind, catch};
/// The version of this crate whose buffers regions can use. Only `cargo omp` builds it.
#[cfg(all(feature = "cust", omp_cuda))]
pub use cust;
pub use exec::cpu::statics::Declared;
pub use exec::cpu::statics::private::{GroupPrivate, ThreadPrivate};
pub use exec::sync::{Lock, NestLock};
pub use kernel::PerThread;
pub use mapping::{DeviceBuffer, DeviceSlice, DeviceSliceMut, HostView, Resident, ResidentError};
pub use memory::routines::*;
pub use memory::{Access, AllocError, AllocTrait, Allocator, Buffer, Fallback, MemorySpace, Partition, SyncHint};
pub use omp_macros::{
    Plain, closure, declare_mapper, declare_simd, declare_target, declare_variant, groupprivate, offload, omp, region,
    target, threadprivate,
};
pub use task::Depend;
pub use types::{Bitwise, Map, Plain, Strided};

/// The macros, and the types that most programs name.
pub mod prelude {
    // Not by way of the root, where `omp` also names this crate, privately.
    pub use omp_macros::{declare_mapper, declare_simd, declare_target, declare_variant, offload, omp, target};

    pub use crate::{Buffer, DeviceBuffer, Map, PerThread, Plain, Resident};
}

/// What the macros expand to. None of it is public interface.
#[doc(hidden)]
pub mod __private {
    pub const HAS_GPU_CODE: bool = cfg!(omp_gpu);

    /// The traits behind the expansion's method calls, whose names all start with `omp_`.
    pub mod methods {
        pub use crate::api::requires::Nothing as _;
        #[cfg(feature = "ndarray")]
        pub use crate::kernel::arrays::{GivesNoRanges as _, IsArraySource as _};
        pub use crate::kernel::probe::closure::{HoldsReference as _, HoldsValue as _, IsClosure as _, IsMapped as _};
        pub use crate::kernel::probe::depend::{LocatesReferent as _, LocatesRow as _, LocatesVariable as _};
        pub use crate::kernel::probe::moved::{MovesBorrow as _, MovesCopy as _};
        pub use crate::kernel::probe::{
            AreDifferent as _, AreSame as _, HasDeref as _, HasNoDeref as _, HasOtherLength as _, HasOtherType as _,
            HasOwnIndex as _, HasRowType as _, HasSealedIndex as _, HasSteadyLength as _, IsAggregateVariable as _,
            IsArray as _, IsMember as _, IsNoArray as _, IsNoMember as _, IsNoPlainRow as _, IsNotRow as _,
            IsOtherValue as _, IsPlainRow as _, IsPlainValue as _, IsRow as _, IsScalarVariable as _, KnownLength as _,
            KnownValue as _, MayLendFields as _, OwnsFields as _, UnknownLength as _, UnknownValue as _,
            ZeroByBits as _, ZeroByDefault as _,
        };
        pub use crate::kernel::proof::passed::{HasNoBytes as _, MayHaveBytes as _};
        pub use crate::kernel::simd::{HasAnyHint as _, HasLanes as _, HasNoLanes as _, HasTrueHint as _};
        pub use crate::kernel::sources::{MayBeRow as _, MayGiveRanges as _};
        pub use crate::launch::admission::Verdict as _;
        pub use crate::launch::hoisted::{
            AreNotPlain as _, ArePlain as _, ArePrimitive as _, HasOnlyFields as _, HasOwnDeref as _,
            HasOwnLength as _, HasSealedLength as _, IsNotPlain as _, IsPlain as _, IsPointer as _,
        };
        pub use crate::mapping::{
            Address as _, BorrowsToWrite as _, ExclusiveAccess as _, Reborrow as _, SharedAccess as _,
        };
        pub use crate::memory::variable::StaticAllocators as _;
    }

    pub use omp_macros::{declare_variant, omp};

    pub use crate::api::interop::*;
    pub use crate::api::{requires, selection};
    pub use crate::base::error::Site;
    pub use crate::base::requirement::Requirement;
    pub use crate::device::Sweep;
    pub use crate::exec::cpu::statics::private::{Declares, Initialises, copy_in};
    pub use crate::exec::cpu::statics::{OwnPages, Storage, Stores};
    pub use crate::exec::geometry::{Chunk, DEFAULT_THREADS, Limits, constant_threads};
    pub use crate::exec::gpu::is_running as is_gpu;
    pub use crate::exec::grid::Grid;
    pub use crate::exec::standing::{Inside, require_turn};
    pub use crate::exec::sync::{Critical, poll};
    pub use crate::kernel::probe::quiet;
    pub use crate::kernel::share::SharedAddress;
    pub use crate::kernel::space::{Progression, Space, count};
    pub use crate::kernel::*;
    pub use crate::launch::*;
    pub use crate::mapping::*;
    pub use crate::memory::variable::*;
    pub use crate::task::event::detach;
    pub use crate::task::{Depend, Landing, TaskGroup, Wait};
    pub use crate::types::integer::{Derivation, Exact, Integer, Width, Wrapped};
    pub use crate::types::strided::Coordinates;
    pub use crate::types::{Clause, FunctionAddress, Global, Scalar, Section, Static, StaticKind};
    pub use crate::types::{
        MappedField, Motion, Named, PlainField, Shape, SlicePointer, Unnamed, Visitor, part_rows, project, require_row,
    };
    pub use crate::{
        Allocator, GroupPrivate, Map, MemorySpace, Plain, ThreadPrivate, get_num_teams, get_schedule, get_team_num,
        get_thread_limit, get_thread_num, is_initial_device,
    };
}
