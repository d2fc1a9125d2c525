//! Checking a launch, and queueing it.

use std::sync::Arc;

use super::module::LoadedKernel;
use super::stream::Work;
use super::{Driver, Handle};
use crate::hardware::{JUNK_BYTE, MAX_BLOCK, MAX_GRID};
use crate::machine::{Extent, Launch};
use crate::status::{Error, Result, bail};

pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_size: usize,
}

pub enum Arguments<'a> {
    /// A pointer to each argument.
    Separate(*const *const u8),
    Packed(&'a [u8]),
}

impl Driver {
    /// # Safety
    /// Separate arguments are as many, and as large, as the kernel's parameters.
    pub unsafe fn launch(
        &mut self,
        function: Handle,
        geometry: Geometry,
        arguments: Arguments,
        stream: Handle,
    ) -> Result {
        let multiprocessors = self.config.multiprocessors;
        let loaded = self.kernel(function)?;
        let name = &loaded.module.functions[loaded.kernel.entry].name;
        let blame = |error: Error| error.at(format_args!("kernel `{name}`"));
        geometry.check(loaded).map_err(blame)?;
        let threads = Extent(geometry.block).volume() as usize;
        let mut launch = Launch {
            module: Arc::clone(&loaded.module),
            kernel: Arc::clone(&loaded.kernel),
            sass: loaded.sass.clone(),
            grid: Extent(geometry.grid),
            block: Extent(geometry.block),
            dynamic_shared_size: geometry.dynamic_shared_size,
            registers: loaded.registers(),
            resident_teams: loaded.occupancy(threads, geometry.dynamic_shared_size) * multiprocessors,
            stack_limit: 0,
            // SAFETY: the caller's promise.
            parameters: unsafe { arguments.pack(loaded) }.map_err(blame)?,
        };
        let (name, device, stream) = (name.clone(), loaded.device, self.stream(stream)?);
        if self.streams.get(stream)?.device != device {
            bail!(InvalidHandle, "the stream belongs to another context");
        }
        let stacks = self.grow_stacks(device, launch.kernel.stack_size);
        launch.stack_limit = stacks.map_err(|error| error.at(format_args!("kernel `{name}`")))?;
        self.enqueue(stream, Work::Launch(launch))
    }
}

impl Geometry {
    fn check(&self, loaded: &LoadedKernel) -> Result {
        let Self { grid, block, dynamic_shared_size } = *self;
        for (noun, shape, limits) in [("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)] {
            if shape.contains(&0) {
                bail!(InvalidValue, "empty {noun} {shape:?}");
            }
            if shape.iter().zip(&limits).any(|(size, limit)| size > limit) {
                bail!(InvalidValue, "{noun} {shape:?} is past the limit of {limits:?}");
            }
        }
        let limit = loaded.kernel.max_threads;
        if Extent(block).volume() > limit as u64 {
            bail!(InvalidValue, "block {block:?} is past the limit of {limit} threads");
        }
        let (registers, limit) = (loaded.registers(), loaded.max_threads());
        if Extent(block).volume() > limit as u64 {
            bail!(
                LaunchOutOfResources,
                "block {block:?} is past the limit of {limit} threads of {registers} registers"
            );
        }
        let required = loaded.module.functions[loaded.kernel.entry].required_block;
        if let Some(required) = required.filter(|&required| required != block) {
            bail!(InvalidValue, "block {block:?} is not the required {required:?}");
        }
        let limit = loaded.dynamic_shared_limit;
        if dynamic_shared_size > limit {
            bail!(InvalidValue, "{dynamic_shared_size} bytes of dynamic shared memory are past the limit of {limit}");
        }
        Ok(())
    }
}

impl Arguments<'_> {
    /// # Safety
    /// As for [`Driver::launch`].
    unsafe fn pack(self, loaded: &LoadedKernel) -> Result<Vec<u8>> {
        let size = loaded.kernel.parameter_size;
        let pointers = match self {
            Self::Packed(bytes) if bytes.len() >= size => return Ok(bytes[..size].to_vec()),
            Self::Separate(pointers) if size == 0 || !pointers.is_null() => pointers,
            _ => bail!(InvalidValue, "the arguments do not fill {size} bytes of parameters"),
        };
        let mut bytes = vec![JUNK_BYTE; size];
        let parameters = &loaded.module.functions[loaded.kernel.entry].parameters;
        for (index, place) in parameters.iter().enumerate() {
            let target = &mut bytes[place.offset..][..place.size];
            // SAFETY: the caller gives a pointer for each parameter, to as many bytes as it has.
            unsafe { pointers.add(index).read().copy_to(target.as_mut_ptr(), target.len()) };
        }
        Ok(bytes)
    }
}
