//! Binary search for random keys.

use anyhow::Result;
use fastrand::Rng;
use kernels::search;
use omp::Resident;
use rayon::prelude::*;

use super::{BLOCKS, cached};
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

pub fn lower_bounds(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 1 << 11, cache: cached(32), memory: 1 << 18, gpu: 1 << 24 });
    let entries = bench.size(Sizes { small: 100_000, cache: 30_000, memory: 30_000_000, gpu: 30_000_000 });
    let mut sorted = bench.random(entries, Rng::f32);
    sorted
        .iter_mut()
        .enumerate()
        .for_each(|(k, entry)| *entry = ((k as f64 + f64::from(*entry)) / entries as f64) as f32);
    let data = [Resident::new(sorted)?, Resident::new(bench.random(n, Rng::f32))?];
    let [table, keys] = data.each_ref().map(Resident::device);
    let place_of = |key: &f32| table.partition_point(|entry| entry < key) as u32;
    let copies;

    let work = Work { elements: n, amount: Amount::Bytes(4 * n * (entries.ilog2() as usize + 3)) };
    let mut race = Race::new(bench, work, keys.iter().map(place_of).collect(), 0.0);
    race.ours(|places| search::lower_bounds(places, table, keys))?;
    if let Some(cuda) = &bench.peers.cuda {
        copies = [cuda.copy_of(table)?, cuda.copy_of(keys)?];
        let arguments = &[copies[0].address(), copies[1].address(), entries as u64, n as u64];
        let launches = BLOCKS.map(|block| cuda.launch("search", Shape::line(n, block), arguments));
        race.cuda("cuda", cuda.zeros(n)?, launches)?;
    }
    race.opencl("search", BLOCKS.map(|block| Shape::line(n, block)), &[table, keys, &entries, &n])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut u32, *const f32, *const f32, usize, usize) =
            unsafe { gcc.function("search") }?;
        // SAFETY: the table has that many entries, and there are `n` keys and places.
        race.host("gcc", move |places| unsafe { peer(places.as_mut_ptr(), table.as_ptr(), keys.as_ptr(), entries, n) });
    }
    race.rayon(|places| {
        places.par_iter_mut().zip(keys).with_min_len(64).for_each(|(place, key)| *place = place_of(key))
    });
    race.finish()
}
