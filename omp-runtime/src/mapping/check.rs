//! `OMPX_CHECK`: finds mapping mistakes on the emulated device by comparing both copies of a
//! block with what they held at its last transfer.

use std::ops::Range;
use std::sync::Once;
use std::{ptr, slice, thread};

use parking_lot::Mutex;

use super::block::Block;
use super::environment::{Count, Environment};
use crate::base::error::Site;
use crate::device::FILL;
use crate::types::{Leaf, Motion, Repr};

/// Runs of the fill byte that are shorter than this are too likely to be data.
const SURELY_UNWRITTEN: usize = 4;

fn report(severity: &str, site: &Site, name: &str, finding: &str) {
    eprintln!("omp check: {severity}: {site}: `{name}`: {finding}");
}

pub(crate) struct Watch {
    block: Block,
    /// How the block was first mapped. Storage that was only allocated is scratch.
    motion: Motion,
    seen: Mutex<Seen>,
}

struct Seen {
    host: Vec<u8>,
    /// Brought up to date by each kernel too, since results that a kernel has used are not lost.
    device: Vec<u8>,
    transferred: Vec<bool>,
}

impl Watch {
    pub fn new(block: Block, motion: Motion) -> Self {
        let bytes = block.host.len();
        let seen = Seen { host: vec![0; bytes], device: vec![FILL; bytes], transferred: vec![false; bytes] };
        Self { block, motion, seen: Mutex::new(seen) }
    }

    /// The part of `leaf` in the block: its offsets, the host's bytes, and the device's.
    fn sides(&self, leaf: &Leaf) -> (Range<usize>, Vec<u8>, &[u8]) {
        let Range { start, end } = self.block.host;
        let range = leaf.host.addr().max(start) - start..leaf.range().end.min(end) - start;
        let mut words = vec![0_u64; range.len().div_ceil(8)];
        // SAFETY: a leaf is borrowed while the runtime works on it, and the words have room for it.
        unsafe {
            leaf.element.repr.copy(leaf.host.with_addr(start + range.start), words.as_mut_ptr().cast(), range.len())
        };
        let host = words.into_iter().flat_map(u64::to_ne_bytes).take(range.len()).collect();
        (range.clone(), host, &self.device_bytes()[range])
    }

    fn device_bytes(&self) -> &[u8] {
        // SAFETY: the emulated device's memory is the host's, and the block keeps it alive.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.block.device), self.block.host.len()) }
    }

    pub fn upload(&self, leaf: &Leaf, site: &Site) {
        let (range, host, device) = self.sides(leaf);
        let mut seen = self.seen.lock();
        if host == device && seen.transferred[range.start] && leaf.bytes > leaf.element.size {
            report("warning", site, leaf.clause.name, "the copy to the device changes nothing");
        }
        seen.record(range, &host);
    }

    pub fn download(&self, leaf: &Leaf, site: &Site) {
        let (range, host, device) = self.sides(leaf);
        let mut seen = self.seen.lock();
        let unit = leaf.element.size.max(SURELY_UNWRITTEN);
        let unwritten = (device.chunks_exact(unit).zip(seen.transferred[range.clone()].chunks(unit)))
            .position(|(bytes, transferred)| !transferred[0] && bytes.iter().all(|&byte| byte == FILL));
        if let Some(index) = unwritten {
            let index = index * unit / leaf.element.size;
            let finding =
                format!("it is copied back, but the device never wrote element {index} of it; map it `tofrom`");
            report("error", site, leaf.clause.name, &finding);
        } else if host == device && leaf.bytes > leaf.element.size {
            report("warning", site, leaf.clause.name, "the copy from the device changes nothing");
        }
        seen.record(range, device);
    }

    pub fn kernel_use(&self, leaf: &Leaf, site: &Site) {
        let (range, host, device) = self.sides(leaf);
        let mut seen = self.seen.lock();
        // Padding may change whenever the host stores a value.
        let comparable = leaf.element.repr != Repr::SomeBits || leaf.element.align == 1;
        let changed = |offset: &usize| seen.transferred[*offset] && seen.host[*offset] != host[offset - range.start];
        if let Some(offset) = range.clone().find(changed).filter(|_| comparable) {
            let index = (self.block.host.start + offset - leaf.host.addr()) / leaf.element.size;
            let finding = format!(
                "the region uses stale data: the host changed element {index} after the last transfer; \
                    `target update to` it"
            );
            report("error", site, leaf.clause.name, &finding);
            seen.host[range.clone()].copy_from_slice(&host);
        }
        seen.device[range].copy_from_slice(device);
    }
}

impl Seen {
    fn record(&mut self, range: Range<usize>, bytes: &[u8]) {
        self.host[range.clone()].copy_from_slice(bytes);
        self.device[range.clone()].copy_from_slice(bytes);
        self.transferred[range].fill(true);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.motion != Motion::ALLOC && self.seen.lock().device != self.device_bytes() && !thread::panicking() {
            let finding = "the device's results are dropped without being copied back; \
                map it `tofrom`, or `alloc` if it is scratch";
            report("warning", self.block.site, self.block.name, finding);
        }
    }
}

pub(super) fn report_live_mappings_at_exit() {
    extern "C" fn at_exit() {
        for environment in Environment::all() {
            let state = environment.lock();
            for entry in state.table.entries().filter(|entry| matches!(entry.state.count, Count::Finite(_))) {
                report("error", entry.block.site, entry.block.name, "it is still mapped at exit");
            }
        }
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler touches only statics that are never dropped.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(at_exit) });
}
