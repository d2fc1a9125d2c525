//! The statements of a region that the host runs for its device.
//!
//! The host does only the language's own arithmetic. What turns out to be the user's code gets a kernel.

use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};

use crate::base::error::{Site, resume_region_panic};
use crate::exec::geometry::Limits;
use crate::kernel::argument::Bits;
use crate::kernel::construct::serial::{Serial, require_plain_result};
use crate::kernel::job::Construct;
use crate::kernel::probe::family::Member;
use crate::kernel::probe::{Probe, Sealed, answers};
use crate::kernel::view::whole::{Variable, mode};
use crate::launch::Launch;
use crate::mapping::{Item, Region};
use crate::types::{Map, Plain, Scalar};

/// A panic in the statements is the region's.
#[inline(always)]
pub fn run<R: Map>(site: &'static Site, statements: impl FnOnce() -> R) -> R {
    const { require_plain_result::<R>() };
    panic::catch_unwind(AssertUnwindSafe(statements)).unwrap_or_else(|payload| resume_region_panic(payload, site))
}

/// A chain of operands, and the family whose operation the first must have. Constants that cannot cross
/// stay on the host too; a borrow, whose data may be newer on the device, does not compile there.
pub struct Operands<Family, Chain>(PhantomData<(Family, Chain)>);

#[inline(always)]
pub fn operands<Family, Chain>(_: Family, _: &Chain) -> Operands<Family, Chain> {
    Operands(PhantomData)
}

pub trait Scalars {}
impl Scalars for () {}
impl<First: Scalar, Rest: Scalars> Scalars for (First, Rest) {}

answers! {
    IsPlain for [T: Plain] Probe<'_, T> { fn omp_reading(&self) -> FromDevice { FromDevice } }
    IsNotPlain for [T: ?Sized] &Probe<'_, T> { fn omp_reading(&self) -> FromHost { FromHost } }

    ArePrimitive for [F, First: Member<F>, Rest: Scalars] &Operands<F, (First, Rest)> {
        fn omp_evaluator(&self) -> OnHost { OnHost }
    }
    ArePlain for [F, Chain: Plain] &&Operands<F, Chain> { fn omp_evaluator(&self) -> OnDevice { OnDevice } }
    AreNotPlain for [F, Chain] Operands<F, Chain> { fn omp_evaluator(&self) -> OnHost { OnHost } }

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
}

impl OnDevice {
    #[track_caller]
    pub fn apply<C: Construct, Chain: Plain, R: Map>(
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
}
