//! Streams for other libraries, and modules that other compilers have built.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;

use cust::function::FunctionAttribute;
use cust::module::Module;
use cust::stream::{Stream, StreamFlags};

use super::Cuda;
use super::driver::Checked;
use super::program::compile;
use crate::backend::interop::{Foreign, ForeignCuda, ForeignGrid, ForeignModule, ForeignStream, Handles};
use crate::backend::{Backend, Function, Queue};
use crate::base::error::{Error, ErrorKind, Result};
use crate::exec::grid::Grid;

/// A handle of the driver's, which can be dropped only while its context is current.
struct Owned<T> {
    cuda: &'static Cuda,
    handle: ManuallyDrop<T>,
}

// SAFETY: the driver's handles may be used from any thread that has made the context current.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // This fails only once the driver has shut down, which has freed everything.
        if self.cuda.bind().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.handle) }
        }
    }
}

impl Foreign for Cuda {
    fn enter(&self) -> Result<Handles> {
        self.bind()?;
        Ok(Handles::Cuda { device: self.device.as_raw(), context: self.context()?.as_raw().expose_provenance() })
    }

    fn open_stream(&'static self) -> Result<Box<dyn ForeignStream>> {
        self.bind()?;
        let stream = Stream::new(StreamFlags::DEFAULT, None).check("make a stream")?;
        Ok(Box::new(InteropStream(Owned { cuda: self, handle: ManuallyDrop::new(stream) })))
    }

    #[cfg(feature = "mpi")]
    fn mpi_query(&self) -> Option<&'static CStr> {
        Some(c"MPIX_Query_cuda_support")
    }

    fn cuda(&'static self) -> Option<&'static dyn ForeignCuda> {
        Some(self)
    }
}

impl ForeignCuda for Cuda {
    #[cfg(feature = "cust")]
    fn wait_for_default_stream(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: null is the default stream.
        unsafe { cust::sys::cuStreamSynchronize(std::ptr::null_mut()) }.check("finish the default stream's work")
    }

    fn load(&'static self, ptx: &CStr) -> Result<Box<dyn ForeignModule>> {
        self.bind()?;
        Ok(Box::new(Owned { cuda: self, handle: ManuallyDrop::new(compile(ptx, "compile the module")?) }))
    }
}

struct InteropStream(Owned<Stream>);

impl ForeignStream for InteropStream {
    fn handle(&self) -> *mut c_void {
        self.0.handle.as_inner().cast()
    }

    fn wait(&self) -> Result<()> {
        self.0.cuda.bind()?;
        self.0.handle.synchronize().check("finish the stream's work")
    }
}

impl Drop for InteropStream {
    fn drop(&mut self) {
        _ = self.wait();
    }
}

fn within(what: &str, asked: usize, limit: usize) -> Result<()> {
    let cause = || format!("it asks for {asked} {what}, but the limit is {limit}");
    if asked <= limit { Ok(()) } else { Err(Error::new(ErrorKind::Limit, cause())) }
}

impl ForeignModule for Owned<Module> {
    unsafe fn launch(&self, queue: Queue, entry: &str, grid: ForeignGrid, arguments: &[*mut c_void]) -> Result<()> {
        let ForeignGrid { teams: [x, y, z], threads, team_memory } = grid;
        let function = self.handle.get_function(entry).check("find the entry")?;
        let code = Function(function.to_raw().expose_provenance());
        let attribute = |attribute| function.get_attribute(attribute).check("describe a kernel").map(|n| n as usize);
        let team_size = threads.iter().fold(1_usize, |all, &extent| all.saturating_mul(extent as usize));
        within("threads in a team", team_size, attribute(FunctionAttribute::MaxThreadsPerBlock)?)?;
        within("threads along z", threads[2] as usize, 64)?;
        within("teams along y or z", y.max(z) as usize, u16::MAX.into())?;
        let fixed = attribute(FunctionAttribute::SharedMemorySizeBytes)?;
        let most = self.cuda.hardware.most_team_memory.saturating_sub(fixed);
        within("bytes of team memory", team_memory, most)?;
        if fixed + team_memory > self.cuda.hardware.usual_team_memory {
            self.cuda.grant_team_memory(code, most)?;
        }
        // SAFETY: this function's contract is the same.
        unsafe { self.cuda.launch(queue, code, Grid { teams: [x, y, z], threads }, team_memory, arguments) }
    }
}
