//! A region with statements of its own around its `teams` constructs.
//!
//! Its body is an `async` block, so the compiler splits it at each construct and keeps its locals
//! in one value. On a GPU that value lives in device memory; one thread polls it, and each time it
//! is pending the host launches the kernel that it asks for. On host cores it never waits.

use std::future::{self, Future};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, RawWakerVTable, Waker};

use crate::base::error::Result;
use crate::base::settings::settings;
use crate::base::trace;
use crate::device::{Allocation, Batch, GpuLaunch, KernelIds, Transfer};
use crate::exec::cpu::{self, Place};
use crate::exec::geometry::{Geometry, Limits, Work};
use crate::exec::gpu;
use crate::exec::parameters::{Header, Parameters};
use crate::kernel::argument::{Argument, Bits, Decoding};
use crate::kernel::claim::{OnCpu, Zeroed};
use crate::kernel::construct::serial::require_plain_result;
use crate::kernel::job::{Construct, Job, body};
use crate::kernel::share::InPlace;
use crate::launch::Launch;
use crate::types::{ALIGN, Map};

/// What a pending body asks for.
#[repr(C)]
struct Request {
    parameters: Parameters,
    /// `None` if the body has waited for something of its own.
    wish: Option<Wish>,
    work: Work,
    /// Where in the body's frame the kernel's output goes.
    output: *mut u8,
    output_bytes: usize,
}

#[derive(Clone, Copy)]
enum Wish {
    Launch(KernelIds),
    /// The address of so many zeroed bytes, which last through the next launch.
    Zeroed(usize),
    /// The address of so many bytes, which last until they are released or the region ends.
    Scratch(usize),
    Release(usize),
}

/// What each poll leaves for the host.
#[repr(C)]
struct Step<R> {
    request: MaybeUninit<Request>,
    result: Option<R>,
}

#[repr(C)]
struct Frame<Body> {
    /// A copy that outlives the first launch, since the body's views point into it.
    parameters: Parameters,
    body: Body,
}

/// The frame's address, and whether the body has started. They follow the region's own arguments.
type Progress = Bits<(*mut u8, bool)>;

pub struct Staged<C, A, F, Body> {
    arguments: (Progress, A),
    limits: Limits,
    body: PhantomData<(C, F, Body)>,
}

impl<C: Construct, A: Argument, F: Fn(A::View) -> Body + Copy, Body: Future<Output: Map>> Staged<C, A, F, Body> {
    pub fn new(_: C, limits: Limits, arguments: A, _body: F) -> Self {
        const { require_plain_result::<Body::Output>() };
        Self { arguments: (Bits((std::ptr::null_mut(), false)), arguments), limits, body: PhantomData }
    }
}

// SAFETY: both decode the arguments; `drive` knows that the GPU's result is a `Step`.
unsafe impl<C: Construct, A: Argument, F: Fn(A::View) -> Body, Body: Future> Job for Staged<C, A, F, Body> {
    type Construct = C;
    type Arguments = (Progress, A);
    type Output = Body::Output;

    fn arguments(&self) -> &Self::Arguments {
        &self.arguments
    }

    fn work(&self) -> Work {
        Work { limits: self.limits, ..Work::SERIAL }
    }

    #[inline(always)]
    unsafe fn on_gpu<const PROVEN: bool>(parameters: *const u8) {
        static NEVER_WOKEN: RawWakerVTable = RawWakerVTable::new(|_| unreachable!(), |_| (), |_| (), |_| ());
        // SAFETY: the caller's promise. The frame has room for the body, and stays where it is.
        unsafe {
            let (frame, started) = Parameters::decode::<Progress>(parameters, Decoding::CAUTIOUS);
            let frame = frame.cast::<Frame<Body>>();
            if !started {
                let copy = (&raw mut (*frame).parameters).cast::<u8>();
                copy.copy_from_nonoverlapping(parameters, Parameters::bytes::<Self::Arguments>());
                let (_, views) = Parameters::decode::<Self::Arguments>(copy, Decoding::CAUTIOUS);
                (&raw mut (*frame).body).write(body::<F>()(views));
            }
            let step = Header::of(parameters).result.cast::<Step<Body::Output>>();
            (&raw mut (*(&raw mut (*step).request).cast::<Request>()).wish).write(None);
            let waker = std::mem::ManuallyDrop::new(Waker::new(step.cast(), &NEVER_WOKEN));
            let result = match Pin::new_unchecked(&mut (*frame).body).poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => Some(result),
                Poll::Pending => None,
            };
            (&raw mut (*step).result).write(result);
        }
    }

    unsafe fn on_cpu(&self, parameters: &Parameters, geometry: &Geometry, place: Place) -> Body::Output {
        cpu::as_worker(place, geometry.team_memory, || {
            // SAFETY: the parameters hold this job's arguments, and outlive the body.
            let running = pin!(unsafe {
                body::<F>()(Parameters::decode::<Self::Arguments>(parameters.as_ptr(), Decoding::CAUTIOUS).1)
            });
            match running.poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => result,
                Poll::Pending => panic!("a target region cannot `await`"),
            }
        })
    }

    unsafe fn drive(batch: &Batch, launch: GpuLaunch<'_>) -> Result<Body::Output> {
        let GpuLaunch { site, name, kernels, parameters, geometry, exposed, turns, overlap: _ } = launch;
        let frame = batch.allocate(size_of::<Frame<Body>>())?;
        let (mut started, mut ledgers, mut scratch) = (false, Vec::new(), Vec::<Allocation>::new());
        loop {
            let mut step = MaybeUninit::<Step<Body::Output>>::uninit();
            // SAFETY: the caller's promise. Only `ask` below makes a wish, and with that for a launch
            // a whole request for a kernel of this program.
            unsafe {
                Parameters::encode(parameters, &Bits((frame.address as *mut u8, started)));
                let poll = GpuLaunch { site, name, kernels, parameters, geometry, exposed, turns, overlap: None };
                batch.run(poll, step.as_mut_ptr().cast(), size_of_val(&step))?;
                let Step { request, result } = step.assume_init();
                if let Some(result) = result {
                    return Ok(result);
                }
                started = true;
                let answer = |memory: &Allocation| {
                    let (address, output) = (&raw const memory.address, (*request.as_ptr()).output);
                    batch.upload(&[Transfer::new(address.cast(), output.addr(), size_of::<usize>())])
                };
                let ids = match (*request.as_ptr()).wish.expect("a target region cannot `await`") {
                    Wish::Launch(ids) => ids,
                    Wish::Zeroed(bytes) => {
                        trace::note_checks();
                        answer(ledgers.push_mut(batch.allocate_zeroed(bytes)?))?;
                        continue;
                    }
                    Wish::Scratch(bytes) => {
                        answer(scratch.push_mut(batch.allocate(bytes.max(1))?))?;
                        continue;
                    }
                    Wish::Release(address) => {
                        scratch.retain(|memory| memory.address != address);
                        continue;
                    }
                };
                let mut request = request.assume_init();
                let geometry = Geometry::new(request.work, settings()?)?;
                let mut output = Box::<[u8]>::new_uninit_slice(request.output_bytes);
                let launch = GpuLaunch {
                    site,
                    name,
                    kernels: ids,
                    parameters: &mut request.parameters,
                    geometry,
                    exposed,
                    turns,
                    overlap: None,
                };
                batch.run(launch, output.as_mut_ptr().cast(), output.len())?;
                batch.upload(&[Transfer::new(output.as_ptr().cast(), request.output.addr(), output.len())])?;
            }
            ledgers.clear();
        }
    }
}

impl Launch<InPlace> {
    /// Runs a construct of a staged region.
    pub async fn run<J: Job>(self, job: J) -> J::Output {
        let ids = KernelIds::of(&job);
        if !gpu::is_running() {
            return super::run::on_cpu(&job, Place::current());
        }
        // SAFETY: it fills in the rest of the request, and a launch's output is a job's.
        unsafe {
            ask(Wish::Launch(ids), |request| {
                Parameters::encode(&raw mut (*request).parameters, job.arguments());
                (&raw mut (*request).work).write(job.work());
            })
            .await
        }
    }

    /// The memory of a ledger for the next launch.
    pub async fn zeroed(&self, bytes: Option<usize>, _: &'static str) -> Zeroed<OnCpu> {
        match bytes {
            None => Zeroed::NONE,
            // SAFETY: the answer to this wish is an address.
            Some(bytes) if gpu::is_running() => Zeroed::at(unsafe { ask(Wish::Zeroed(bytes), |_| ()) }.await, None),
            Some(bytes) => {
                trace::note_checks();
                Zeroed::on_cpu(bytes)
            }
        }
    }
}

/// Memory that a body has for several launches. It is aligned as the device's allocations are.
pub(super) struct Scratch {
    address: usize,
    _on_cpu: Option<Zeroed<OnCpu>>,
}

impl Scratch {
    pub async fn new(bytes: usize) -> Self {
        if gpu::is_running() {
            // SAFETY: the answer to this wish is an address.
            return Self { address: unsafe { ask(Wish::Scratch(bytes), |_| ()) }.await, _on_cpu: None };
        }
        let memory = Zeroed::on_cpu(bytes.saturating_add(ALIGN));
        Self { address: memory.address().next_multiple_of(ALIGN), _on_cpu: Some(memory) }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub async fn release(self) {
        if gpu::is_running() {
            // SAFETY: this wish has no answer.
            unsafe { ask::<()>(Wish::Release(self.address), |_| ()) }.await;
        }
    }
}

/// Pauses a GPU's body until the host has granted a wish.
///
/// # Safety
///
/// `complete` writes what else of the request the wish needs, and the answer is a `T`.
async unsafe fn ask<T>(wish: Wish, complete: impl Fn(*mut Request)) -> T {
    let (mut answer, mut asked) = (MaybeUninit::<T>::uninit(), false);
    future::poll_fn(|context| {
        if std::mem::replace(&mut asked, true) {
            return Poll::Ready(());
        }
        let request = context.waker().data().cast::<Request>().cast_mut();
        complete(request);
        // SAFETY: on a GPU only `on_gpu` polls this, and its waker carries the step's address.
        unsafe {
            (&raw mut (*request).wish).write(Some(wish));
            (&raw mut (*request).output).write(answer.as_mut_ptr().cast());
            (&raw mut (*request).output_bytes).write(size_of::<T>());
        }
        Poll::Pending
    })
    .await;
    // SAFETY: the host has written it before polling again.
    unsafe { answer.assume_init() }
}
