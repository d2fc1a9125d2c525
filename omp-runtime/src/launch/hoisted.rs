//! The statements of a region that the host runs for its device.
//!
//! The host does only the language's own arithmetic. What turns out to be the user's code gets a kernel.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe};

use crate::base::error::{OrRaise, Site, resume_region_panic};
use crate::exec::geometry::Limits;
use crate::kernel::argument::Bits;
use crate::kernel::construct::serial::{Serial, require_plain_result};
use crate::kernel::job::Construct;
use crate::kernel::probe::family::{Member, Primitives};
use crate::kernel::probe::{Probe, Sealed, answers};
use crate::kernel::view::whole::{Variable, mode};
use crate::launch::Launch;
use crate::mapping::{Item, QueuedKernels, Region};
use crate::types::{Map, Plain};

/// A panic in the statements is the region's, unless one of the `kernels` before it has panicked.
#[inline(always)]
pub fn run<R: Map>(site: &'static Site, kernels: QueuedKernels, statements: impl FnOnce() -> R) -> R {
    /// It is not generic, so that the statements are not optimised again in each layer of `catch_unwind`.
    fn guarded(site: &'static Site, kernels: QueuedKernels, statements: &mut dyn FnMut()) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(statements)) {
            kernels.wait().or_raise(site);
            resume_region_panic(payload, site);
        }
    }
    const { require_plain_result::<R>() };
    let (mut statements, mut value) = (Some(statements), None);
    guarded(site, kernels, &mut || value = statements.take().map(|statements| statements()));
    value.expect("they have not panicked")
}

/// A constant among operands. It need not cross, since a device can make it again.
#[derive(Clone, Copy)]
pub struct Constant<F>(pub F);

impl<Family, T: Member<Family>, F: Fn() -> T> Member<Family> for Constant<F> {}

/// A chain of operands, the family whose operation the first must have, and the result. What cannot cross
/// stays on the host; a borrow, whose data may be newer on the device, does not compile there.
pub struct Operands<Family, Chain, R>(PhantomData<(Family, Chain, R)>);

#[inline(always)]
pub fn operation<Chain, R, F: Fn(Chain) -> R>(_: &Chain, operation: F) -> F {
    operation
}

#[inline(always)]
pub fn operands<Family, Chain, R>(_: Family, _: &Chain, _: &impl FnOnce(Chain) -> R) -> Operands<Family, Chain, R> {
    Operands(PhantomData)
}

pub trait Scalars {}
impl Scalars for () {}
impl<First: Member<Primitives>, Rest: Scalars> Scalars for (First, Rest) {}

/// Operands that a kernel can be given bit for bit.
pub trait Crossing: Copy {}
impl Crossing for () {}
impl<First: Plain, Rest: Crossing> Crossing for (First, Rest) {}
impl<F: Copy, Rest: Crossing> Crossing for (Constant<F>, Rest) {}

/// A variable or a field, and what is read of a field of it.
pub struct Owner<T: ?Sized, R>(PhantomData<R>, PhantomData<T>);

#[inline(always)]
pub fn owner<T: ?Sized, R>(_: &T, _: impl Fn(&T) -> R) -> Owner<T, R> {
    Owner(PhantomData, PhantomData)
}

/// A pointer whose `Deref` is the language's own.
pub trait Pointer {}
impl<T: ?Sized> Pointer for &T {}
impl<T: ?Sized> Pointer for &mut T {}
impl<T: ?Sized> Pointer for Box<T> {}

/// An operand of `assert_eq!` or `assert_ne!`, with whether the device has found it equal to the other.
pub struct Compared<T>(pub T, pub bool);

impl<T, U> PartialEq<Compared<U>> for Compared<T> {
    fn eq(&self, _: &Compared<U>) -> bool {
        self.1
    }
}

impl<T: fmt::Debug> fmt::Debug for Compared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

answers! {
    IsPlain for [T: Plain] Probe<'_, T> { fn omp_reading(&self) -> FromDevice { FromDevice } }
    IsNotPlain for [T: ?Sized] &Probe<'_, T> { fn omp_reading(&self) -> FromHost { FromHost } }

    ArePrimitive for [F, First: Member<F>, Rest: Scalars, R] &Operands<F, (First, Rest), R> {
        fn omp_evaluator(&self) -> OnHost { OnHost }
    }
    ArePlain for [F, Chain: Crossing, R: Map] &&Operands<F, Chain, R> { fn omp_evaluator(&self) -> OnDevice { OnDevice } }
    AreNotPlain for [F, Chain, R] Operands<F, Chain, R> { fn omp_evaluator(&self) -> OnHost { OnHost } }

    IsPointer for [T: Pointer, R] &Owner<T, R> { fn omp_follower(&self) -> OnHost { OnHost } }
    HasOwnDeref for [T: Deref + Map, R: Plain] &&Owner<T, R> { fn omp_follower(&self) -> OnDevice { OnDevice } }
    HasOnlyFields for [T: ?Sized, R] Owner<T, R> { fn omp_follower(&self) -> OnHost { OnHost } }

    HasSealedLength for [T: Sealed + ?Sized] Probe<'_, T> { fn omp_inspector(&self) -> OnHost { OnHost } }
    HasOwnLength for [T: ?Sized] &Probe<'_, T> { fn omp_inspector(&self) -> OnDevice { OnDevice } }
}

/// A place that the host reads for the device: plain data may be newer there, and the rest cannot be.
pub struct FromDevice;
pub struct FromHost;

impl FromDevice {
    #[inline(always)]
    #[track_caller]
    pub fn read<T: Plain>(self, region: &Region, place: &T, name: &'static str) -> T {
        region.current(place, name)
    }
}

impl FromHost {
    #[inline(always)]
    pub fn read<T: Copy>(self, _: &Region, place: &T, _: &'static str) -> T {
        *place
    }
}

pub struct OnHost;
pub struct OnDevice;

impl OnHost {
    #[inline(always)]
    pub fn apply<C, Chain: 'static, R>(
        self,
        _: &mut Region,
        _: C,
        operands: Chain,
        operation: impl FnOnce(Chain) -> R,
    ) -> R {
        operation(operands)
    }

    #[inline(always)]
    pub fn inspect<M, C, T: ?Sized, R>(
        self,
        _: &mut Region,
        _: C,
        (place, _): (&T, Item),
        method: impl FnOnce(&T) -> R,
    ) -> R {
        method(place)
    }

    #[inline(always)]
    pub fn follow<M, C, T: ?Sized, R>(
        self,
        region: &mut Region,
        _: C,
        _: (&T, Item),
        _: impl Fn(&T) -> R,
        on_host: impl FnOnce(&mut Region) -> R,
    ) -> R {
        on_host(region)
    }
}

impl OnDevice {
    #[track_caller]
    pub fn apply<C: Construct, Chain: Crossing, R: Map>(
        self,
        region: &mut Region,
        construct: C,
        operands: Chain,
        operation: impl Fn(Chain) -> R + Copy,
    ) -> R {
        Launch::new(region).run(Serial::new(construct, Limits::NONE, Bits(operands), operation))
    }

    #[track_caller]
    pub fn inspect<M, C: Construct, T: Map<M>, R: Map>(
        self,
        region: &mut Region,
        construct: C,
        (place, item): (&T, Item),
        method: impl Fn(&T) -> R + Copy,
    ) -> R {
        let mut launch = Launch::new(region);
        let variable = launch.read::<M, { mode::READ }, T>(place, item);
        launch.run(Serial::new(construct, Limits::NONE, variable, move |it: Variable<T, _>| method(&it)))
    }

    /// Reads a field that a `Deref` of the user's may lead to.
    #[track_caller]
    pub fn follow<M, C: Construct, T: Map<M>, R: Map>(
        self,
        region: &mut Region,
        construct: C,
        owner: (&T, Item),
        field: impl Fn(&T) -> R + Copy,
        _: impl FnOnce(&mut Region) -> R,
    ) -> R {
        self.inspect(region, construct, owner, field)
    }
}
