//! The host's side of what kernels [print](crate::exec::gpu::output).

use super::Gpu;
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::base::settings::settings;
use crate::device::Transfer;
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
}

impl Workspace {
    /// Prints what the kernels have, which have ended. It uses the macros, so that a test's harness captures it.
    pub(super) fn print_output(&mut self) -> Result<()> {
        let Some(Output { address, room }) = self.output.take() else { return Ok(()) };
        let mut asked = 0_usize;
        // SAFETY: the buffer starts with the count.
        unsafe { self.download(&[Transfer::new((&raw mut asked).cast(), address, COUNT_BYTES)]) }?;
        let mut records = vec![0_u8; asked.min(room)];
        if !records.is_empty() {
            // SAFETY: the records follow the count, and these are no more than the buffer has room for.
            unsafe { self.download(&[Transfer::new(records.as_mut_ptr(), address + COUNT_BYTES, records.len())]) }?;
        }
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
