//! `OMP_ALLOCATOR`.

use std::env;
use std::sync::OnceLock;

use super::host::Host;
use super::store::Store;
use super::traits::Recipe;
use super::{Access, AllocTrait, Allocator, Fallback, MemorySpace, Partition, SyncHint};
use crate::base::error::{Error, ErrorKind, Result};

static CHOSEN: OnceLock<Result<Allocator>> = OnceLock::new();

const SPACES: &[(&str, MemorySpace)] = &[
    ("omp_default_mem_space", MemorySpace::Default),
    ("omp_large_cap_mem_space", MemorySpace::LargeCap),
    ("omp_const_mem_space", MemorySpace::Const),
    ("omp_high_bw_mem_space", MemorySpace::HighBw),
    ("omp_low_lat_mem_space", MemorySpace::LowLat),
    ("llvm_omp_target_host_mem_space", MemorySpace::TargetHost),
    ("llvm_omp_target_shared_mem_space", MemorySpace::TargetShared),
    ("llvm_omp_target_device_mem_space", MemorySpace::TargetDevice),
];

pub(super) fn default_allocator() -> Result<Allocator> {
    let read = || {
        let given = env::var_os("OMP_ALLOCATOR").unwrap_or_default();
        make(&given.to_string_lossy().to_lowercase())
            .map_err(|why| Error::new(ErrorKind::Environment, format!("OMP_ALLOCATOR is {given:?}, but {why}")))
    };
    CHOSEN.get_or_init(read).clone()
}

pub(super) fn has_made(allocator: Allocator) -> bool {
    CHOSEN.get() == Some(&Ok(allocator))
}

fn make(text: &str) -> Result<Allocator, String> {
    let (name, traits) = text.split_once(':').unwrap_or((text, ""));
    let name = name.trim().trim_end_matches([',', ' ']);
    let traits: Vec<_> = traits.split(',').map(str::trim).filter(|each| !each.is_empty()).collect();
    match choice("", name, Allocator::NAMED) {
        Ok(allocator) if traits.is_empty() => return Ok(allocator),
        Ok(_) => return Err("traits follow a memory space, such as omp_default_mem_space, not an allocator".into()),
        Err(_) if name.is_empty() && traits.is_empty() => return Ok(Allocator::DEFAULT),
        Err(_) => {}
    }
    let space = choice("it must name a predefined allocator, or the memory space", name, SPACES)?;
    let pairs = traits.iter().map(|each| each.split_once('=').ok_or_else(|| format!("`{each}` needs `=` and a value")));
    let mut pairs =
        pairs.map(|pair| pair.map(|(key, value)| (key.trim(), value.trim()))).collect::<Result<Vec<_>, _>>()?;

    let data: Vec<_> = pairs.extract_if(.., |(key, _)| *key == "fb_data").collect();
    let next = match (pairs.contains(&("fallback", "allocator_fb")), &data[..]) {
        (true, [(_, name)]) => choice("`fb_data` must be", name, Allocator::NAMED)?,
        (false, []) => Allocator::NULL,
        _ => return Err("`fallback=allocator_fb` goes with exactly one `fb_data`".into()),
    };
    let traits = pairs.iter().map(|(key, value)| parse_trait(key, value, next)).collect::<Result<Vec<_>, _>>()?;
    Recipe::new(space, &traits).and_then(|recipe| Host.init(recipe)).map_err(|error| error.to_string())
}

fn parse_trait(key: &str, value: &str, next: Allocator) -> Result<AllocTrait, String> {
    let must_be = format!("`{key}` must be");
    let number = || crate::base::settings::bytes(value).ok_or_else(|| format!("{must_be} a number of bytes"));
    match key {
        "alignment" => number().map(AllocTrait::Alignment),
        "pool_size" => number().map(AllocTrait::PoolSize),
        "pinned" => choice(&must_be, value, &[("true", true), ("false", false)]).map(AllocTrait::Pinned),
        "sync_hint" => {
            use SyncHint::*;
            let hints = [
                ("contended", Contended),
                ("uncontended", Uncontended),
                ("serialized", Serialized),
                ("private", Private),
            ];
            choice(&must_be, value, &hints).map(AllocTrait::SyncHint)
        }
        "access" => {
            use Access::*;
            let groups = [("all", All), ("cgroup", Cgroup), ("pteam", Pteam), ("thread", Thread)];
            choice(&must_be, value, &groups).map(AllocTrait::Access)
        }
        "fallback" => {
            let fallbacks = [
                ("default_mem_fb", Fallback::DefaultMemory),
                ("null_fb", Fallback::Null),
                ("abort_fb", Fallback::Abort),
                ("allocator_fb", Fallback::Allocator(next)),
            ];
            choice(&must_be, value, &fallbacks).map(AllocTrait::Fallback)
        }
        "partition" => {
            use Partition::*;
            let partitions = [
                ("environment", Environment),
                ("nearest", Nearest),
                ("blocked", Blocked),
                ("interleaved", Interleaved),
            ];
            choice(&must_be, value, &partitions).map(AllocTrait::Partition)
        }
        _ => Err(format!("`{key}` is not a trait")),
    }
}

/// The value for `word`, or else `complaint` and the words that there are.
fn choice<T: Copy>(complaint: &str, word: &str, words: &[(&str, T)]) -> Result<T, String> {
    words.iter().find(|(known, _)| *known == word).map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = words.iter().map(|&(name, _)| name).collect();
        format!("{complaint} {}", names.join(" or "))
    })
}
