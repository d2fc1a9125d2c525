//! The work: each job makes its data, and enters ours and the device's peers in a race.

mod black_scholes;
mod boltzmann;
mod dense;
mod histogram;
mod lattice;
mod nbody;
mod neighbours;
mod overhead;
mod scan;
mod search;
mod softmax;
mod sparse;
mod stencil;
mod stream;
mod transfer;

use anyhow::Result;

use crate::bench::{Bench, Scale};
use crate::options::{Device, Options};
use crate::report::Outcome;

type Run = fn(&Bench) -> Result<Outcome>;
type List = &'static [(&'static str, Run)];

const STREAMS: List = &[
    ("copy", stream::copy),
    ("mul", stream::mul),
    ("add", stream::add),
    ("triad", stream::triad),
    ("dot", stream::dot),
];
const KERNELS: List = &[
    ("five_point", stencil::five_point),
    ("seven_point", stencil::seven_point),
    ("sparse", sparse::product),
    ("product", dense::product),
    ("transpose", dense::transpose),
    ("histogram", histogram::count),
    ("scan", scan::inclusive),
    ("nbody", nbody::accelerate),
    ("dslash", lattice::dslash),
    ("boltzmann", boltzmann::step),
    ("neighbours", neighbours::forces),
    ("search", search::lower_bounds),
    ("softmax", softmax::by_rows),
    ("black_scholes", black_scholes::calls),
];
const LAUNCHES: List = &[("empty", overhead::empty), ("eight_arrays", overhead::eight_arrays)];
const MAPPINGS: List = &[("enter_exit", overhead::enter_exit)];
const TRANSFERS: List = &[
    ("vec_to", transfer::vec_to),
    ("vec_from", transfer::vec_from),
    ("pinned_to", transfer::pinned_to),
    ("pinned_from", transfer::pinned_from),
];
const MEMORY: List = &[("footprint", transfer::footprint)];

/// The sizes of block that a GPU's peer with a thread for each item tries.
const BLOCKS: [usize; 5] = [64, 128, 256, 512, 1024];

pub struct Job {
    pub group: &'static str,
    pub name: &'static str,
    pub scale: Scale,
    pub run: Run,
}

/// The device's jobs that the options select, by their group and name.
pub fn jobs(options: &Options, device: Device) -> Vec<Job> {
    let groups: &[(_, _, &[List])] = match device {
        Device::Gpu if options.code => &[("streams", Scale::Small, &[STREAMS]), ("kernels", Scale::Small, &[KERNELS])],
        // The footprint comes first, before the runtime has any staging buffer.
        Device::Gpu => &[
            ("memory", Scale::Gpu, if options.small { &[] } else { &[MEMORY] }),
            ("streams", Scale::Gpu, &[STREAMS]),
            ("kernels", Scale::Gpu, &[KERNELS]),
            ("overhead", Scale::Gpu, &[LAUNCHES]),
            ("transfers", Scale::Gpu, &[TRANSFERS]),
        ],
        Device::OpenCl => &[("streams", Scale::Memory, &[STREAMS]), ("kernels", Scale::Memory, &[KERNELS])],
        Device::Host if options.small => &[("small", Scale::Small, &[STREAMS, KERNELS])],
        Device::Host => {
            &[("in-cache", Scale::Cache, &[STREAMS, KERNELS]), ("out-of-cache", Scale::Memory, &[STREAMS, KERNELS])]
        }
        Device::Emulated => &[("overhead", Scale::Memory, &[LAUNCHES, MAPPINGS])],
    };
    let mut jobs = Vec::new();
    for &(group, scale, lists) in groups {
        let scale = if options.small { Scale::Small } else { scale };
        jobs.extend(lists.iter().copied().flatten().map(|&(name, run)| Job { group, name, scale, run }));
    }
    let is_named = |job: &Job| options.names.iter().any(|part| format!("{}/{}", job.group, job.name).contains(part));
    jobs.retain(|job| options.names.is_empty() || is_named(job));
    jobs
}

/// How many elements of this size fill half of a 512 KiB cache for each of the host's threads.
fn cached(element_bytes: usize) -> usize {
    omp::get_max_threads() * (256 << 10) / element_bytes
}
