//! A region that one thread runs.

use std::marker::PhantomData;

use crate::exec::cpu::{self, Place};
use crate::exec::geometry::{Geometry, Limits, Work};
use crate::exec::parameters::{Header, Parameters};
use crate::kernel::argument::{Argument, Decoding};
use crate::kernel::job::{Construct, Job, body};
use crate::types::Map;

pub struct Serial<C, A, F, R> {
    arguments: A,
    limits: Limits,
    body: PhantomData<(C, F, R)>,
}

impl<C: Construct, A: Argument, F: Fn(A::View) -> R + Copy, R: Map> Serial<C, A, F, R> {
    #[inline(always)]
    pub fn new(_: C, limits: Limits, arguments: A, _body: F) -> Self {
        const { require_plain_result::<R>() };
        Self { arguments, limits, body: PhantomData }
    }
}

pub(crate) const fn require_plain_result<R: Map>() {
    assert!(
        R::SHAPE.is_plain(),
        "a region's result cannot hold a pointer or an atomic; write to a `&mut` argument instead"
    );
}

// SAFETY: both decode `A`, and the GPU's one thread writes the result.
unsafe impl<C: Construct, A: Argument, F: Fn(A::View) -> R, R> Job for Serial<C, A, F, R> {
    type Construct = C;
    type Arguments = A;
    type Output = R;

    fn arguments(&self) -> &A {
        &self.arguments
    }

    fn work(&self) -> Work {
        Work { limits: self.limits, ..Work::SERIAL }
    }

    #[inline(always)]
    unsafe fn on_gpu<const PROVEN: bool>(parameters: *const u8) {
        // SAFETY: the caller's promise; the result has room for an `R`.
        unsafe {
            let result = body::<F>()(Parameters::decode::<A>(parameters, Decoding { freeze: true, proven: false }));
            Header::of(parameters).result.cast::<R>().write(result);
        }
    }

    unsafe fn on_cpu(&self, parameters: &Parameters, geometry: &Geometry, place: Place) -> R {
        // SAFETY: the parameters are this job's.
        cpu::as_worker(place, geometry.team_memory, || unsafe {
            body::<F>()(Parameters::decode::<A>(parameters.as_ptr(), Decoding::CAUTIOUS))
        })
    }
}
