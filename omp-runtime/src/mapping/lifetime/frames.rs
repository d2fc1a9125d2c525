//! Ends the mappings that `enter data` has made of stack memory, once the function that owned it has returned.
//!
//! A frame is known by its return address, and by the place where the call has left that. Before any thread next uses a
//! device, it looks whether each frame is still there.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::mapping::counts::Claim;
use crate::mapping::environment::Environment;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Frame {
    /// The frame lies below this, and the return address in it.
    slot: usize,
    returns_to: usize,
}

/// By device and start.
type Mappings = BTreeMap<(i32, usize), (&'static Environment, Claim)>;

/// A thread takes its own out before its stack goes.
static FRAMES: Mutex<BTreeMap<Frame, Mappings>> = Mutex::new(BTreeMap::new());
static HAS_FRAMES: AtomicBool = AtomicBool::new(false);

struct Stack(Range<usize>);

thread_local! {
    static STACK: Stack = Stack(extent());
}

/// Has each of the claimed blocks that lies on this thread's stack end with its frame.
pub(in crate::mapping) fn tie_to_frames(environment: &'static Environment, claims: &[Claim]) {
    _ = STACK.try_with(|Stack(extent)| {
        for &claim in claims.iter().filter(|claim| extent.contains(&claim.start)) {
            let (Some(frame), mut frames) = (Frame::around(claim.start), FRAMES.lock()) else { continue };
            frames.entry(frame).or_default().insert((environment.device.number(), claim.start), (environment, claim));
            HAS_FRAMES.store(true, Relaxed);
        }
    });
}

#[inline]
pub(in crate::mapping) fn end_with_returned_frames() {
    if HAS_FRAMES.load(Relaxed) {
        let marker = 0_u8;
        let here = ptr::from_ref(std::hint::black_box(&marker)).addr();
        // A program may also run on stacks of its own making.
        let own = STACK.try_with(|Stack(extent)| extent.clone()).ok().filter(|extent| extent.contains(&here));
        let unused = own.map_or(0..0, |extent| extent.start..here);
        end(|frame| unused.contains(&frame.slot) || !frame.is_intact());
    }
}

fn end(has_returned: impl Fn(&Frame) -> bool) {
    let mut frames = FRAMES.lock();
    let mappings =
        frames.extract_if(.., |frame, _| has_returned(frame)).flat_map(|(_, mappings)| mappings.into_values());
    mappings.for_each(|(environment, claim)| environment.end_claimed(claim));
    HAS_FRAMES.store(!frames.is_empty(), Relaxed);
}

impl Drop for Stack {
    fn drop(&mut self) {
        end(|frame| self.0.contains(&frame.slot));
    }
}

/// The calling thread's stack.
fn extent() -> Range<usize> {
    let (mut attributes, mut start, mut bytes) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if the first call has made them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + bytes
}

// The unwinder that `std` links.
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    /// The stack pointer with which the context's function has made its call.
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    /// Where that call returns to.
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

impl Frame {
    /// The live frame that holds `address`, on a processor whose calls push their return address.
    fn around(address: usize) -> Option<Self> {
        const GO_ON: c_int = 0;
        const STOP: c_int = 4;
        unsafe extern "C" fn visit(context: *mut c_void, search: *mut c_void) -> c_int {
            // SAFETY: the unwinder passes a live context, and the search below.
            unsafe {
                let (address, found) = &mut *search.cast::<(usize, Option<Frame>)>();
                let (top, returns_to) = (_Unwind_GetCFA(context), _Unwind_GetIP(context));
                *found = (top > *address).then(|| Frame { slot: top - size_of::<usize>(), returns_to });
                if found.is_some() { STOP } else { GO_ON }
            }
        }
        let mut search = (address, None::<Self>);
        // SAFETY: `visit` takes this type of state.
        unsafe { _Unwind_Backtrace(visit, (&raw mut search).cast()) };
        search.1.filter(Self::is_intact)
    }

    fn is_intact(&self) -> bool {
        // SAFETY: the slot is an aligned word in the stack of a thread that has not ended.
        unsafe {
            crate::base::bytes::are_equal(
                ptr::with_exposed_provenance(self.slot),
                (&raw const self.returns_to).cast(),
                size_of::<usize>(),
            )
        }
    }
}
