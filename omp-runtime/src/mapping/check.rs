//! `OMPX_CHECK`: finds mapping mistakes on the emulated device by comparing both copies of a
//! block with what they held at its last transfer.

use std::ops::Range;
use std::sync::Once;
use std::{ptr, slice, thread};

use parking_lot::Mutex;

use super::block::Block;
use super::counts::Count;
use super::environment::Environment;
use crate::base::error::Site;
use crate::device::FILL;
use crate::types::{Clause, Leaf, Motion, Repr};

/// Runs of the fill byte that are shorter than this are too likely to be data.
const SURELY_UNWRITTEN: usize = 4;

fn report(severity: &str, site: &Site, name: &str, finding: &str) {
    eprintln!("omp check: {severity}: {site}: `{name}`: {finding}");
}

/// The record of one block.
pub(super) struct Watch {
    device: Range<usize>,
    /// How the block was first mapped. Storage that was only allocated is scratch.
    clause: Clause,
    site: &'static Site,
    seen: Mutex<Seen>,
}

struct Seen {
    host: Vec<u8>,
    /// Brought up to date by each kernel too, since results that a kernel has used are not lost.
    device: Vec<u8>,
    transferred: Vec<bool>,
}

impl Watch {
    pub fn new(device: Range<usize>, clause: Clause, site: &'static Site) -> Self {
        let bytes = device.len();
        let seen = Seen { host: vec![0; bytes], device: vec![FILL; bytes], transferred: vec![false; bytes] };
        Self { device, clause, site, seen: Mutex::new(seen) }
    }

    /// The part in the block of the leaf that starts at the device's `address`: its offsets, the host's bytes, and the device's.
    fn sides(&self, leaf: &Leaf, address: usize) -> (Range<usize>, Vec<u8>, &[u8]) {
        let start = leaf.host.addr().wrapping_add(self.device.start.wrapping_sub(address));
        let end = start + self.device.len();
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
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.device.start), self.device.len()) }
    }

    pub fn upload(&self, leaf: &Leaf, address: usize, site: &Site) {
        let (range, host, device) = self.sides(leaf, address);
        let mut seen = self.seen.lock();
        if host == device && seen.transferred[range.start] && leaf.bytes > leaf.element.size {
            report("warning", site, leaf.clause.name, "the copy to the device changes nothing");
        }
        seen.record(range, &host);
    }

    pub fn download(&self, leaf: &Leaf, address: usize, site: &Site) {
        let (range, host, device) = self.sides(leaf, address);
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

    pub fn kernel_use(&self, leaf: &Leaf, address: usize, site: &Site) {
        let (range, host, device) = self.sides(leaf, address);
        let mut seen = self.seen.lock();
        // Padding may change whenever the host stores a value.
        let comparable = leaf.element.repr != Repr::SomeBits || leaf.element.align == 1;
        let changed = |offset: &usize| seen.transferred[*offset] && seen.host[*offset] != host[offset - range.start];
        if let Some(offset) = range.clone().find(changed).filter(|_| comparable) {
            let index = (self.device.start + offset).wrapping_sub(address) / leaf.element.size;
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
        if self.clause.motion != Motion::ALLOC && self.seen.lock().device != self.device_bytes() && !thread::panicking()
        {
            let finding = "the device's results are dropped without being copied back; \
                map it `tofrom`, or `alloc` if it is scratch";
            report("warning", self.site, self.clause.name, finding);
        }
    }
}

pub(super) fn report_unmatched_entry(block: &Block) {
    report("error", block.storage.site, block.label().name, "it is still mapped at exit, or when its memory is freed");
}

pub(super) fn report_live_mappings_at_exit() {
    extern "C" fn at_exit() {
        for environment in Environment::all() {
            let state = environment.lock();
            for entry in state.table.entries().filter(|entry| matches!(entry.state.count, Count::Finite(_))) {
                report_unmatched_entry(&entry.block);
            }
        }
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler touches only statics that are never dropped.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(at_exit) });
}
