//! The declared statics, as the kernels of an emulated device see them.

use std::ptr;

use parking_lot::Mutex;

use super::environment::Environment;

/// Runs a kernel of an emulated device. Its code names the host's statics, so their contents
/// change places with the device's meanwhile, and such kernels take turns.
pub(crate) fn with_device_statics<R>(environment: Option<&Environment>, kernel: impl FnOnce() -> R) -> R {
    static TURN: Mutex<()> = Mutex::new(());
    let statics = || environment.into_iter().flat_map(|data| &data.statics).filter(|(item, _)| item.can_change());
    if statics().next().is_none() {
        return kernel();
    }
    let swap = || {
        for (item, block) in statics() {
            let device = ptr::with_exposed_provenance_mut::<u8>(block.device);
            let mut spare = [0_u64; 64];
            let (room, spare) = (size_of_val(&spare), spare.as_mut_ptr().cast());
            for start in (0..item.bytes()).step_by(room) {
                let (host, device) = (item.host.wrapping_add(start), device.wrapping_add(start));
                for (from, to) in [(host, spare), (device, host), (spare, device)] {
                    // SAFETY: all three have room for this part. Atomics are copied atomically, and whoever
                    // uses a `static mut` from two threads has promised to synchronise them.
                    unsafe { item.element.repr.copy(from, to, room.min(item.bytes() - start)) };
                }
            }
        }
    };
    let _turn = TURN.lock();
    swap();
    let outcome = kernel();
    swap();
    outcome
}
