//! Allocators, on the host and in regions, and dynamic team memory.

mod buffers;
mod environment;
mod heap;
mod host;
mod pointers;
#[cfg(omp_cuda)]
mod sim;
mod stack;
mod team_memory;
mod variables;
mod vectors;

use omp::{AllocTrait, Allocator, MemorySpace};

const PREDEFINED: [Allocator; 8] = [
    Allocator::DEFAULT,
    Allocator::LARGE_CAP,
    Allocator::CONST,
    Allocator::HIGH_BW,
    Allocator::LOW_LAT,
    Allocator::CGROUP,
    Allocator::PTEAM,
    Allocator::THREAD,
];

fn allocator(traits: &[AllocTrait]) -> Allocator {
    omp::init_allocator(MemorySpace::Default, traits).unwrap()
}

#[track_caller]
fn assert_error<T>(outcome: Result<T, impl Into<omp::Error>>, kind: omp::ErrorKind, words: &str) {
    let Err(error) = outcome.map_err(Into::into) else { panic!("it did not fail") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
}

/// The kibibytes that the operating system keeps locked for this process.
fn locked_kibibytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmLck:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

conformance::warms_the_drivers_cache!();
