//! The `atomic` directive, on ordinary numbers.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{self, Ordering, fence};

use crate::exec::{cpu, gpu};
use crate::kernel::probe::TypeOf;
use crate::kernel::view::cells::Nested;
use crate::types::Row;

/// An update that processors have an instruction for.
#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Min,
    Max,
    /// `if x > e { x = e }`, which differs from `Min` where one is a NaN.
    Lower,
    /// `if x < e { x = e }`.
    Raise,
    Swap,
}

/// A number that `atomic` works on.
///
/// # Safety
///
/// For each method: `place` is valid and aligned, and all concurrent accesses to it are atomic.
#[diagnostic::on_unimplemented(
    message = "`atomic` cannot work on `{Self}`",
    note = "it takes integers of up to 64 bits, `bool`, `f32` and `f64`; use `critical` for the rest"
)]
#[allow(clippy::missing_safety_doc, reason = "it stands on the trait")]
pub trait Atomic: Copy {
    unsafe fn read(place: *mut Self, order: Ordering) -> Self;
    unsafe fn write(place: *mut Self, value: Self, order: Ordering);

    /// Replaces the value by what `change` makes of it, unless that is `None`; gives the old one.
    unsafe fn update(place: *mut Self, order: Ordering, change: impl Fn(Self) -> Option<Self>) -> Self;

    /// Gives the old value. Integers wrap, as Rust's own atomics do.
    unsafe fn apply(place: *mut Self, operation: Operation, operand: Self, order: Ordering) -> Self;

    /// What `apply` has stored.
    fn applied(old: Self, operation: Operation, operand: Self) -> Self;

    /// `apply`, without the cost of an atomic instruction where no other thread can see that.
    #[inline(always)]
    unsafe fn apply_among(
        rivals: Rivals,
        place: *mut Self,
        operation: Operation,
        operand: Self,
        order: Ordering,
    ) -> Self {
        // SAFETY: the place is valid and aligned, and all who share it use it atomically.
        unsafe {
            if rivals.are_none.get() && order == Ordering::Relaxed {
                cpu::depend();
                place.replace(Self::applied(place.read(), operation, operand))
            } else {
                Self::apply(place, operation, operand, order)
            }
        }
    }
}

/// The threads that can reach a place at the same time: any, until told otherwise.
#[derive(Default)]
pub struct Rivals {
    are_none: Cell<bool>,
}

impl Rivals {
    /// On a CPU one thread runs all iterations of a team's loop.
    ///
    /// # Safety
    ///
    /// The caller is such an iteration, and no other team can reach the place.
    #[inline(always)]
    pub unsafe fn are_in_team(&self) {
        self.are_none.set(!gpu::is_running());
    }
}

#[inline(always)]
pub fn pointee<'a, T: ?Sized>(_: *mut T) -> TypeOf<&'a T> {
    TypeOf(PhantomData)
}

/// What a probe says of a type without a `Deref`.
pub struct OwnFields;
pub struct OtherFields;

#[diagnostic::on_unimplemented(
    message = "`atomic` cannot reach a field through a type that has a `Deref`",
    label = "use `critical` here, or keep the numbers in an array"
)]
pub trait Reachable {}
impl Reachable for OwnFields {}

/// Compiles only if the field is the type's own, and safe code can borrow it.
#[inline(always)]
pub fn admit_field<T: ?Sized, F: ?Sized>(_: *mut T, _: impl Reachable, _: impl FnOnce(&T) -> &F) {}

/// # Safety
///
/// `row` is valid, and no thread changes its length.
#[inline(always)]
#[track_caller]
pub unsafe fn component<R: Row>(row: *mut R, index: usize) -> *mut R::Item {
    // SAFETY: the row is valid, and keeps its length.
    unsafe { <R as Nested<2>>::descend(row, [0, index]) }
}

/// Tells a closure the type of its parameter.
#[inline(always)]
pub fn change<T: Atomic, F: Fn(T) -> T>(_: *mut T, change: F) -> F {
    change
}

/// Gives the old value and the new.
///
/// # Safety
///
/// As for the methods of [`Atomic`].
#[inline(always)]
pub unsafe fn replace<T: Atomic>(place: *mut T, order: Ordering, change: impl Fn(T) -> T) -> (T, T) {
    let new = Cell::new(None);
    // SAFETY: the place is valid and aligned, and all who share it use it atomically.
    let old = unsafe {
        T::update(place, order, |old| {
            new.set(Some(change(old)));
            new.get()
        })
    };
    (old, new.get().unwrap_or(old))
}

#[inline(always)]
fn on_failure(order: Ordering) -> Ordering {
    match order {
        Ordering::Release => Ordering::Relaxed,
        Ordering::AcqRel => Ordering::Acquire,
        order => order,
    }
}

macro_rules! through_bits {
    ($atomic:ident, $to_bits:expr, $from_bits:expr) => {
        #[inline(always)]
        unsafe fn read(place: *mut Self, order: Ordering) -> Self {
            crate::exec::sync::poll();
            // SAFETY: the place is valid and aligned, and all who share it use it atomically.
            $from_bits(unsafe { atomic::$atomic::from_ptr(place.cast()) }.load(order))
        }

        #[inline(always)]
        unsafe fn write(place: *mut Self, value: Self, order: Ordering) {
            // SAFETY: the place is valid and aligned, and all who share it use it atomically.
            unsafe { atomic::$atomic::from_ptr(place.cast()) }.store($to_bits(value), order);
        }

        #[inline(always)]
        unsafe fn update(place: *mut Self, order: Ordering, change: impl Fn(Self) -> Option<Self>) -> Self {
            // SAFETY: the place is valid and aligned, and all who share it use it atomically.
            let atomic = unsafe { atomic::$atomic::from_ptr(place.cast()) };
            let (Ok(old) | Err(old)) =
                atomic.fetch_update(order, on_failure(order), |old| change($from_bits(old)).map($to_bits));
            $from_bits(old)
        }
    };
}

macro_rules! integers {
    ($($integer:ty: $atomic:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Atomic for $integer {
            through_bits!($atomic, std::convert::identity, std::convert::identity);

            #[inline(always)]
            unsafe fn apply(place: *mut Self, operation: Operation, operand: Self, order: Ordering) -> Self {
                // SAFETY: the place is valid and aligned, and all who share it use it atomically.
                let atomic = unsafe { atomic::$atomic::from_ptr(place) };
                match operation {
                    Operation::Add => atomic.fetch_add(operand, order),
                    Operation::Sub => atomic.fetch_sub(operand, order),
                    Operation::And => atomic.fetch_and(operand, order),
                    Operation::Or => atomic.fetch_or(operand, order),
                    Operation::Xor => atomic.fetch_xor(operand, order),
                    Operation::Min | Operation::Lower => atomic.fetch_min(operand, order),
                    Operation::Max | Operation::Raise => atomic.fetch_max(operand, order),
                    Operation::Swap => atomic.swap(operand, order),
                }
            }

            #[inline(always)]
            fn applied(old: Self, operation: Operation, operand: Self) -> Self {
                match operation {
                    Operation::Add => old.wrapping_add(operand),
                    Operation::Sub => old.wrapping_sub(operand),
                    Operation::And => old & operand,
                    Operation::Or => old | operand,
                    Operation::Xor => old ^ operand,
                    Operation::Min | Operation::Lower => old.min(operand),
                    Operation::Max | Operation::Raise => old.max(operand),
                    Operation::Swap => operand,
                }
            }
        }
    )*};
}
integers!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64, usize: AtomicUsize);
integers!(i8: AtomicI8, i16: AtomicI16, i32: AtomicI32, i64: AtomicI64, isize: AtomicIsize);

#[diagnostic::do_not_recommend]
impl Atomic for bool {
    through_bits!(AtomicBool, std::convert::identity, std::convert::identity);

    #[inline(always)]
    unsafe fn apply(place: *mut Self, operation: Operation, operand: Self, order: Ordering) -> Self {
        // SAFETY: the place is valid and aligned, and all who share it use it atomically.
        unsafe { Self::update(place, order, |old| Some(Self::applied(old, operation, operand))) }
    }

    #[inline(always)]
    fn applied(old: Self, operation: Operation, operand: Self) -> Self {
        u8::applied(old.into(), operation, operand.into()) != 0
    }
}

/// Whether a GPU's atomic addition gives the host's bits, whatever `place` holds. Outside team memory
/// it flushes a subnormal operand or sum to zero.
#[inline(always)]
fn adds_f32_exactly(place: *mut f32, addend: f32) -> bool {
    /// 2⁻¹⁰¹. From here up a number is at least 2⁻¹²⁵ from its neighbours, so a subnormal one is lost
    /// in rounding, and a sum that cancels is zero or normal.
    const LEAST_SAFE: f32 = f32::MIN_POSITIVE * (1 << 25) as f32;
    addend.abs() >= LEAST_SAFE || gpu::is_in_team_memory(place)
}

macro_rules! floats {
    ($($float:ident: $atomic:ident, $native_add:ident if $is_exact:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Atomic for $float {
            through_bits!($atomic, $float::to_bits, $float::from_bits);

            #[inline(always)]
            unsafe fn apply(place: *mut Self, operation: Operation, operand: Self, order: Ordering) -> Self {
                if gpu::is_running() && matches!(operation, Operation::Add | Operation::Sub) && $is_exact(place, operand) {
                    let ordered = order != Ordering::Relaxed;
                    ordered.then(|| fence(order));
                    // SAFETY: the place is valid and aligned, and all who share it use it atomically.
                    let old = unsafe { gpu::$native_add(place, Self::applied(-0.0, operation, operand)) };
                    ordered.then(|| fence(order));
                    return old;
                }
                let changed = |old: Self| {
                    let new = Self::applied(old, operation, operand);
                    (new.to_bits() != old.to_bits() || order != Ordering::Relaxed).then_some(new)
                };
                // SAFETY: the place is valid and aligned, and all who share it use it atomically.
                unsafe { Self::update(place, order, changed) }
            }

            #[inline(always)]
            fn applied(old: Self, operation: Operation, operand: Self) -> Self {
                match operation {
                    Operation::Add => old + operand,
                    Operation::Sub => old - operand,
                    Operation::Min => old.min(operand),
                    Operation::Max => old.max(operand),
                    Operation::Lower => if old > operand { operand } else { old },
                    Operation::Raise => if old < operand { operand } else { old },
                    Operation::Swap => operand,
                    Operation::And | Operation::Or | Operation::Xor => {
                        unreachable!("the expansion has type-checked the operator")
                    }
                }
            }
        }
    )*};
}

floats! {
    f32: AtomicU32, atomic_add_f32 if adds_f32_exactly;
    f64: AtomicU64, atomic_add_f64 if |_, _| true;
}
