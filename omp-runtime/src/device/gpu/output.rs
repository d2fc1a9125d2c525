//! The host's side of what kernels [print](crate::exec::gpu::output).

use super::Gpu;
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::base::settings::settings;
use crate::exec::gpu::output::{self, Output, Stream};

const COUNT_BYTES: usize = size_of::<usize>();

impl Gpu {
    /// The buffer for a kernel that can print. The workspace's kernels share it until they are waited for.
    pub(super) fn output(&self, workspace: &mut Workspace) -> Result<Output> {
        if let Some(output) = workspace.output {
            return Ok(output);
        }
        let room = settings()?.print_bytes / COUNT_BYTES * COUNT_BYTES;
        let address = self.lease(workspace, room.saturating_add(COUNT_BYTES))?;
        // SAFETY: the lease is this workspace's own, and starts with the count.
        unsafe { workspace.clear(address, COUNT_BYTES) }?;
        Ok(*workspace.output.insert(Output { address, room }))
    }

    /// Prints what kernels have, which have ended. It uses the macros, so that a test's harness captures it.
    pub(super) fn print(&self, Output { address, room }: Output) -> Result<()> {
        let mut count = [0; COUNT_BYTES];
        self.read_back(address, &mut count)?;
        let asked = usize::from_ne_bytes(count);
        let mut records = vec![0_u8; asked.min(room)];
        self.read_back(address + COUNT_BYTES, &mut records)?;
        output::for_each_line(&records, asked > room, |stream, line| match stream {
            Stream::Out => print!("{line}"),
            Stream::Error => eprint!("{line}"),
        });
        if asked > room {
            eprintln!("omp: a kernel's output was cut: it needs {asked} bytes, but OMPX_PRINT_BUFFER_SIZE is {room}");
        }
        Ok(())
    }
}
