//! What a module `requires`.
//!
//! The directive imports a trait for each requirement. Where that is in scope, `(&Requirements).omp_self_maps()`
//! finds its method before that of [`Nothing`].

use std::sync::atomic::Ordering;

use crate::memory::variable::Requirements;

macro_rules! requirements {
    ($(fn $method:ident() -> $type:ty = $default:expr, but $($name:ident: $value:expr),*;)*) => {
        pub trait Nothing {$(
            #[inline(always)]
            fn $method(&self) -> $type {
                $default
            }
        )*}
        impl Nothing for &Requirements {}

        $($(
            pub trait $name {
                #[inline(always)]
                fn $method(&self) -> $type {
                    $value
                }
            }
            impl $name for Requirements {}
        )*)*
    };
}

requirements! {
    fn omp_unified_address() -> bool = false, but UnifiedAddress: true;
    fn omp_unified_shared_memory() -> bool = false, but UnifiedSharedMemory: true;
    fn omp_self_maps() -> bool = false, but SelfMaps: true;
    fn omp_dynamic_allocators() -> bool = false, but DynamicAllocators: true;
    fn omp_atomic_default_mem_order() -> Ordering = Ordering::Relaxed, but
        Relaxed: Ordering::Relaxed,
        Acquire: Ordering::Acquire,
        Release: Ordering::Release,
        AcqRel: Ordering::AcqRel,
        SeqCst: Ordering::SeqCst;
}

/// The part of a default order that an `atomic read` can have.
#[inline(always)]
pub fn for_read(order: Ordering) -> Ordering {
    match order {
        Ordering::AcqRel => Ordering::Acquire,
        Ordering::Release => Ordering::Relaxed,
        other => other,
    }
}

/// The same for an `atomic write`.
#[inline(always)]
pub fn for_write(order: Ordering) -> Ordering {
    match order {
        Ordering::AcqRel => Ordering::Release,
        Ordering::Acquire => Ordering::Relaxed,
        other => other,
    }
}
