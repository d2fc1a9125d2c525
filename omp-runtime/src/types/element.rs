//! A bitwise type, described at run time.

use std::any::TypeId;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::{Map, Repr, has_part};

pub struct Element {
    pub size: usize,
    pub align: usize,
    pub repr: Repr,
    pub name: fn() -> &'static str,
    id: fn() -> TypeId,
    has_part: fn(usize, usize, TypeId) -> bool,
}

impl Element {
    pub const fn of<T: Map<M>, M>() -> &'static Self {
        &const {
            Self {
                size: size_of::<T>(),
                align: align_of::<T>(),
                repr: T::SHAPE.repr,
                name: std::any::type_name::<T>,
                id: typeid::of::<T>,
                has_part: has_part::<T, M>,
            }
        }
    }

    /// Whether storage made for `self` may be used as `count` of `other`, from `offset` on.
    ///
    /// Mapped memory may come to hold another type, as when `collect` reuses a buffer. The bytes of a number
    /// could then be no `bool` or enum at all.
    pub fn may_hold(&self, other: &Self, offset: usize, count: usize) -> bool {
        // An atomic of one byte may be an `AtomicBool`.
        let any_bits = |element: &Self| !matches!(element.repr, Repr::SomeBits | Repr::Atomic(1));
        if any_bits(self) && any_bits(other) {
            return true;
        }
        let period = self.size.max(other.size);
        let holds = |n: usize| (self.has_part)(0, (offset + n * other.size) % self.size, (other.id)());
        let wraps = || self.size.is_multiple_of(other.size).then(|| period / other.size);
        (0..wraps().unwrap_or(count).min(count)).all(holds)
            // Rows of an array, where the storage was made for their elements.
            || (offset.is_multiple_of(self.size)
                && other.size.is_multiple_of(self.size)
                && (0..other.size / self.size).all(|n| (other.has_part)(0, n * self.size, (self.id)())))
    }
}

impl Repr {
    /// Copies `bytes` of values of this representation within host memory.
    ///
    /// # Safety
    ///
    /// Both ranges are valid and apart. For atomics, both are aligned.
    pub(crate) unsafe fn copy(self, from: *const u8, to: *mut u8, bytes: usize) {
        macro_rules! atomically {
            ($atomic:ty) => {
                for n in 0..bytes / size_of::<$atomic>() {
                    let value = (*from.cast::<$atomic>().add(n)).load(Relaxed);
                    (*to.cast::<$atomic>().add(n)).store(value, Relaxed);
                }
            };
        }
        // SAFETY: the caller's promise. Other host threads may use the atomics meanwhile.
        unsafe {
            match self {
                Self::Atomic(1) => atomically!(AtomicU8),
                Self::Atomic(2) => atomically!(AtomicU16),
                Self::Atomic(4) => atomically!(AtomicU32),
                Self::Atomic(_) => atomically!(AtomicU64),
                _ => from.copy_to_nonoverlapping(to, bytes),
            }
        }
    }
}
