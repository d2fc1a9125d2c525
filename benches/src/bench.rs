//! What a job has at hand: the device's peers, the scale, and random data.

use std::cell::RefCell;
use std::iter::repeat_with;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;

use crate::clock::Clock;
use crate::options::{Device, Options};
use crate::peers::{Cuda, Library, OpenCl, Source};
use crate::report::Section;

const SEED: u64 = 52;
/// How long a contender runs in each round, at least.
const TURN: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Small,
    Cache,
    Memory,
    Gpu,
}

/// A job's size at each scale.
pub struct Sizes {
    pub small: usize,
    /// Fits the second-level caches of the host's threads.
    pub cache: usize,
    pub memory: usize,
    pub gpu: usize,
}

/// Each is `None` where it does not belong to the device, or its compiler is absent.
#[derive(Default)]
pub struct Peers {
    pub cuda: Option<Cuda>,
    pub cub: Option<Library>,
    pub opencl: Option<OpenCl>,
    pub gcc: Option<Library>,
    pub rayon: Option<rayon::ThreadPool>,
    pub libomptarget: Option<Library>,
}

pub struct Bench {
    pub peers: Peers,
    pub rounds: usize,
    pub clock: Clock,
    pub scale: Scale,
    pub device: Device,
    pub is_simulated: bool,
    skipped: Vec<String>,
    random: RefCell<Rng>,
}

impl Bench {
    /// `None` if there is no such device.
    pub fn open(options: &Options, device: Device) -> Result<Option<Self>> {
        let (folder, mut peers, mut skipped) = (options.peers()?, Peers::default(), Vec::new());
        let mut is_simulated = false;
        match device {
            Device::Gpu if omp::ext::name(0)? != "cuda" => return Ok(None),
            Device::Gpu => {
                let mut cuda = Cuda::open()?;
                let arch = cuda.arch;
                is_simulated = cuda.launches().is_some();
                if let Some(ptx) = note(&mut skipped, "cuda", Source::Kernels { arch }.compile(&folder)) {
                    cuda.load(&ptx)?;
                    peers.cuda = Some(cuda);
                }
                if is_simulated {
                    skipped.push("cub: cuda-sim cannot run CUDA's runtime library".into());
                } else {
                    peers.cub = note(&mut skipped, "cub", Library::build(Source::Cub { arch }, &folder));
                }
            }
            Device::OpenCl => {
                let is_opencl = |&number: &i32| omp::ext::name(number) == Ok("opencl");
                let Some(number) = (0..omp::get_initial_device()).find(is_opencl) else { return Ok(None) };
                omp::set_default_device(number);
                peers.opencl = Some(OpenCl::open()?);
            }
            Device::Host => {
                peers.gcc = note(&mut skipped, "gcc", Library::build(Source::Host, &folder));
                peers.rayon = Some(rayon::ThreadPoolBuilder::new().num_threads(omp::get_max_threads()).build()?);
            }
            Device::Emulated => {
                peers.libomptarget = note(&mut skipped, "libomptarget", Library::build(Source::Offload, &folder));
            }
        }
        let (rounds, random) =
            (if options.code { 1 } else { options.repeat.get() }, RefCell::new(Rng::with_seed(SEED)));
        Ok(Some(Self {
            peers,
            rounds,
            clock: options.clock,
            scale: Scale::Small,
            device,
            is_simulated,
            skipped,
            random,
        }))
    }

    /// The heading of this device's part of the report.
    pub fn section(&self) -> Result<Section> {
        let caveat = match self.device {
            Device::Gpu if self.is_simulated => Some("cuda-sim interprets code on the CPU: these are not GPU timings"),
            Device::OpenCl if self.peers.opencl.as_ref().is_some_and(|opencl| !opencl.is_gpu) => {
                Some("this OpenCL device is no GPU: these are not GPU timings")
            }
            Device::Emulated => Some("the emulated device runs on the CPU: these are not GPU timings"),
            _ => None,
        };
        Ok(Section {
            device: self.device,
            name: omp::ext::device_name(omp::get_default_device())?.into(),
            caveat: caveat.map(Into::into),
            skipped: self.skipped.clone(),
            rows: Vec::new(),
            means: Vec::new(),
        })
    }

    /// Begins a job, whose data does not depend on the jobs before it.
    pub fn start(&mut self, scale: Scale) {
        self.scale = if self.is_simulated { Scale::Small } else { scale };
        self.random.get_mut().seed(SEED);
    }

    pub fn turn(&self) -> Duration {
        if self.scale == Scale::Small { Duration::ZERO } else { TURN }
    }

    pub fn size(&self, sizes: Sizes) -> usize {
        match self.scale {
            Scale::Small => sizes.small,
            Scale::Cache => sizes.cache,
            Scale::Memory => sizes.memory,
            Scale::Gpu => sizes.gpu,
        }
    }

    pub fn random<T>(&self, len: usize, mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
        let mut random = self.random.borrow_mut().fork();
        repeat_with(|| draw(&mut random)).take(len).collect()
    }
}

fn note<T>(skipped: &mut Vec<String>, name: &str, peer: Result<T>) -> Option<T> {
    peer.map_err(|error| skipped.push(format!("{name}: {error:#}"))).ok()
}
