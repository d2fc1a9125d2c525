//! What a launch does for the variables whose accesses are not proved apart.

use super::Launch;
use crate::base::error::{Error, ErrorKind, OrRaise, Site};
use crate::base::trace;
use crate::device::Allocation;
use crate::kernel::HostNest;
use crate::kernel::claim::{OnCpu, Zeroed};
use crate::kernel::proof::host_nest::Accesses;
use crate::mapping::Captures;

/// The memory of a ledger, on either kind of device.
pub struct Storage {
    _on_gpu: Option<Allocation>,
    _on_cpu: Option<Zeroed<OnCpu>>,
}

impl Launch<Captures<'_>> {
    /// Whether the proof that the accesses are apart has needed their conditions, or `None` if there is no proof.
    /// It refuses the launch if two are sure to meet. Each has its site, and whether every iteration makes it.
    #[track_caller]
    pub fn separate(
        &self,
        nest: &HostNest,
        accesses: &Accesses,
        name: &'static str,
        all: &[(&Site, bool)],
    ) -> Option<bool> {
        separate(self.0.region.site, nest, accesses, name, all)
    }

    #[inline(always)]
    #[track_caller]
    pub fn zeroed(&self, bytes: Option<usize>, name: &'static str) -> Zeroed<Storage> {
        bytes.map_or(Zeroed::NONE, |bytes| self.ledger_memory(bytes, name))
    }

    #[cold]
    #[track_caller]
    fn ledger_memory(&self, bytes: usize, name: &'static str) -> Zeroed<Storage> {
        trace::note_checks();
        let Some(batch) = self.0.region.batch() else {
            let memory = Zeroed::on_cpu(bytes);
            return Zeroed::at(memory.address(), Some(Storage { _on_gpu: None, _on_cpu: Some(memory) }));
        };
        // A task's kernel is on another queue than the fill.
        let await_fill = || if self.0.region.route().batch().is_some() { Ok(()) } else { batch.wait() };
        let memory = batch.allocate_zeroed(bytes).and_then(|memory| await_fill().map(|()| memory));
        let memory = memory.map_err(|error| error.about(name)).or_raise(self.0.region.site);
        Zeroed::at(memory.address, Some(Storage { _on_gpu: Some(memory), _on_cpu: None }))
    }

    /// For a body whose teams check their own variables.
    pub fn note_checks(&self) {
        trace::note_checks();
    }
}

#[track_caller]
pub(super) fn separate(
    site: &'static Site,
    nest: &HostNest,
    accesses: &Accesses,
    name: &'static str,
    all: &[(&Site, bool)],
) -> Option<bool> {
    let rivals = match nest.separate(accesses) {
        Ok(needs_guards) => return Some(needs_guards),
        Err(rivals) => rivals,
    };
    if let [(write, true), (other, true)] = rivals.accesses.map(|number| all[number])
        && nest.do_meet(accesses, rivals)
    {
        let accesses = if write == other { write.to_string() } else { format!("{write} and {other}") };
        let cause = format!(
            "two iterations would touch the same element through {accesses}: \
                 with these strides and extents their indices overlap"
        );
        Error::new(ErrorKind::Race, cause).about(name).raise(site);
    }
    None
}
