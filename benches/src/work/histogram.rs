//! The histogram of random bytes.

use std::array;

use anyhow::Result;
use kernels::histogram;
use omp::Resident;
use rayon::prelude::*;

use super::cached;
use crate::bench::{Bench, Sizes};
use crate::peers::{Cub, OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

/// How many samples a team of ours counts.
const BATCH: usize = 1 << 16;

fn count_serially(samples: &[u8]) -> [u32; 256] {
    let mut counts = [0; 256];
    samples.iter().for_each(|&sample| counts[usize::from(sample)] += 1);
    counts
}

pub fn count(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 1 << 18, cache: cached(1), memory: 1 << 28, gpu: 1 << 29 });
    let bytes = Resident::new(bench.random(n / 8, |random| random.u64(..).to_le_bytes()).into_flattened())?;
    let samples = bytes.device();
    let copy;

    let work = Work { elements: n, amount: Amount::Bytes(n) };
    let mut race = Race::new(bench, work, count_serially(samples).into(), 0.0);
    race.ours(|counts| histogram::count(counts.try_into().expect("there are 256"), samples))?;
    if let Some(cuda) = &bench.peers.cuda {
        copy = cuda.copy_of(samples)?;
        let input = copy.address();
        let launches = [1 << 14, 1 << 16, 1 << 18].map(|batch: usize| {
            cuda.launch("histogram", Shape::line(n.div_ceil(batch) * 256, 256), &[input, n as u64, batch as u64])
        });
        race.cuda("cuda", cuda.zeros(256)?, launches)?;
        if let Some(library) = &bench.peers.cub {
            let cub = Cub::new(cuda, library, "histogram")?;
            race.enter("cub", cuda.zeros(256)?, move |counts| cub.run(counts.address(), [input; 2], n));
        }
    }
    race.opencl("histogram", [Shape::line(n.div_ceil(BATCH) * 256, 256)], &[samples, &n, &BATCH])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut u32, *const u8, usize) = unsafe { gcc.function("histogram") }?;
        // SAFETY: there are 256 counts and `n` samples.
        race.host("gcc", move |counts| unsafe { peer(counts.as_mut_ptr(), samples.as_ptr(), n) });
    }
    race.rayon(|counts| {
        let merge = |a: [u32; 256], b: [u32; 256]| array::from_fn(|bin| a[bin] + b[bin]);
        counts.copy_from_slice(&samples.par_chunks(1 << 16).map(count_serially).reduce(|| [0; 256], merge));
    });
    race.finish()
}
