//! Provides the large stack frames that the device linker has moved to device memory.

use super::Gpu;
use super::workspace::Workspace;
use crate::base::error::{Error, Result};
use crate::exec::gpu::Frames;

/// The frames of a launch take at most this part of the device's memory, unless one team needs more.
const SHARE: usize = 16;

impl Gpu {
    /// For the workspace's next kernel, of whose `teams` no more than `resident` run at once.
    pub(super) fn frames(
        &self,
        workspace: &mut Workspace,
        frame_bytes: usize,
        (teams, threads): (u32, u32),
        resident: usize,
    ) -> Result<Frames> {
        let (teams, berth_bytes) = (teams as usize, frame_bytes.saturating_mul(threads as usize));
        let berths = (self.hardware.memory / SHARE / berth_bytes).min(resident).clamp(1, teams);
        let tenant_bytes = if berths < teams { berths * size_of::<u64>() } else { 0 };
        let address = self.lease(workspace, berths * berth_bytes + tenant_bytes).map_err(|error| {
            let cause = format!("each of a team's {threads} threads has {frame_bytes} bytes of variables, and {error}");
            Error::new(error.kind(), cause)
        })?;
        let tenants = if berths < teams { address + berths * berth_bytes } else { 0 };
        // SAFETY: that is the end of the lease.
        unsafe { workspace.clear(tenants, tenant_bytes) }?;
        Ok(Frames { address, frame_bytes, berths, tenants })
    }
}
