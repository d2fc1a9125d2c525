//! The memory of ledgers.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use crate::exec::gpu;
use crate::kernel::construct::team::Team;
use crate::memory::Allocator;

/// Zeroed memory of the device that makes the claims, which lasts as long as its owner. It is null if none was needed.
pub struct Zeroed<Owner> {
    pub(super) start: *mut u8,
    _owner: Option<Owner>,
}

impl<Owner> Zeroed<Owner> {
    pub(crate) const NONE: Self = Self { start: ptr::null_mut(), _owner: None };

    #[inline(always)]
    pub(crate) fn at(address: usize, owner: Option<Owner>) -> Self {
        Self { start: ptr::with_exposed_provenance_mut(address), _owner: owner }
    }

    pub(crate) fn address(&self) -> usize {
        self.start.expose_provenance()
    }
}

#[inline(always)]
#[track_caller]
fn layout(bytes: usize) -> Layout {
    let Ok(layout) = Layout::from_size_align(bytes.max(8), 8) else {
        panic!("the variable is too large for its writes to be checked")
    };
    layout
}

/// Memory of the process, for a region on host cores.
pub struct OnCpu(NonNull<u8>, Layout);

impl Zeroed<OnCpu> {
    #[track_caller]
    pub(crate) fn on_cpu(bytes: usize) -> Self {
        let layout = layout(bytes);
        // SAFETY: it has a size.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let start = start.expect("there is no memory to check the writes of a parallel loop");
        Self { start: start.as_ptr(), _owner: Some(OnCpu(start, layout)) }
    }
}

impl Drop for OnCpu {
    #[inline(always)]
    fn drop(&mut self) {
        if !gpu::is_running() {
            // SAFETY: it came from there, and the claims have ended.
            unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
        }
    }
}

/// Memory for one construct of a team. Each of a GPU team's threads holds one of these.
pub struct OfTeam {
    _on_cpu: Option<OnCpu>,
    on_heap: Option<(Team, NonNull<u8>, Layout)>,
}

impl Team {
    /// All threads of the team call it, with this call's own `Tag`, and drop what it gives together.
    #[inline(always)]
    #[track_caller]
    pub fn zeroed<Tag>(self, tag: Tag, bytes: Option<usize>) -> Zeroed<OfTeam> {
        let Some(bytes) = bytes else { return Zeroed::NONE };
        if !self.on_gpu {
            let Zeroed { start, _owner: _on_cpu } = Zeroed::on_cpu(bytes);
            return Zeroed { start, _owner: Some(OfTeam { _on_cpu, on_heap: None }) };
        }
        let layout = layout(bytes);
        let start = self.uniform(
            tag,
            false,
            #[inline(always)]
            || Allocator::DEFAULT.obtain(layout).ok(),
        );
        let start = start.expect("the heap of LIBOMPTARGET_HEAP_SIZE has no room to check the writes of a team");
        // SAFETY: there is room for so many words.
        unsafe { self.fill(start.cast().as_ptr(), layout.size() / 8, 0_u64) };
        self.barrier();
        Zeroed { start: start.as_ptr(), _owner: Some(OfTeam { _on_cpu: None, on_heap: Some((self, start, layout)) }) }
    }
}

impl Drop for OfTeam {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((team, start, layout)) = self.on_heap {
            team.barrier();
            // SAFETY: it came from there, and all threads have made their last claim.
            team.once(|| unsafe { Allocator::DEFAULT.relinquish(start, layout) });
            team.barrier();
        }
    }
}
