//! The function at which a GPU thread starts.

use super::job::{Construct, Description, Job};
use crate::exec::geometry::MAX_THREADS;
use crate::exec::gpu::{halts, hooks, id, is_running};
use crate::exec::parameters::{Header, Parameters};
use crate::exec::standing::Standing;

struct Kernel<J, const PROVEN: bool>(J);

/// The id of a job's kernel. Using it has the kernel compiled.
#[inline(always)]
pub(crate) fn kernel<J: Job, const PROVEN: bool>() -> u128 {
    #[inline(never)]
    unsafe extern "C" fn entry<J: Job, const PROVEN: bool>(parameters: *const u8) {
        let Description { site, name, threads, contract, .. } = J::Construct::DESCRIPTION;
        let threads = if threads == 0 && J::NEEDS_WHOLE_TEAM && !PROVEN { MAX_THREADS } else { threads };
        let id = id::<Kernel<J, PROVEN>>();
        let bytes = const { Parameters::bytes::<J::Arguments>() };
        // SAFETY: only the driver calls this, with the job's parameters.
        unsafe {
            let (file, line) = (site.file, site.line);
            hooks::kernel(
                (id >> 64) as u64,
                id as u64,
                bytes,
                threads,
                contract,
                name.as_ptr(),
                name.len(),
                file.as_ptr(),
                file.len(),
                line,
            );
            if const { PROVEN } {
                hooks::may_assume(size_of::<Header>());
            }
            // The host's link finds this false, and so spends no time on the kernel.
            if is_running() {
                if const { J::Construct::DESCRIPTION.in_sequence } && halts(parameters, J::HAS_PROVEN_FORM && !PROVEN) {
                    return;
                }
                Standing::NONE.set();
                J::on_gpu::<PROVEN>(parameters);
            }
        }
    }
    if cfg!(omp_gpu) && !is_running() {
        // `black_box` would carry a place in the source, which any edit moves, and so spoil the linker's cache.
        let mut kept = None::<unsafe extern "C" fn(*const u8)>;
        // SAFETY: it is a local variable.
        unsafe { (&raw mut kept).write_volatile(Some(entry::<J, PROVEN>)) };
    }
    id::<Kernel<J, PROVEN>>()
}
