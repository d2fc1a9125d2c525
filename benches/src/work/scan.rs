//! Wrapping prefix sums.

use anyhow::Result;
use kernels::scan;
use omp::Resident;
use rayon::prelude::*;

use super::cached;
use crate::bench::{Bench, Sizes};
use crate::peers::{Cub, OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

fn scan_serially(sums: &mut [u32], x: &[u32], mut sum: u32) {
    for (place, &value) in sums.iter_mut().zip(x) {
        sum = sum.wrapping_add(value);
        *place = sum;
    }
}

pub fn inclusive(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 1 << 16, cache: cached(8), memory: 1 << 26, gpu: 1 << 27 });
    let values = Resident::new(bench.random(n, |random| random.u32(..)))?;
    let x = values.device();
    let mut expected = vec![0; n];
    scan_serially(&mut expected, x, 0);
    let (copy, words);

    let mut race = Race::new(bench, Work { elements: n, amount: Amount::Bytes(8 * n) }, expected, 0.0);
    race.ours(|sums| scan::inclusive(sums, x))?;
    if let Some((cuda, library)) = bench.peers.cuda.as_ref().zip(bench.peers.cub.as_ref()) {
        copy = cuda.copy_of(x)?;
        let (cub, input) = (Cub::new(cuda, library, "scan")?, copy.address());
        race.enter("cub", cuda.zeros(n)?, move |sums| cub.run(sums.address(), [input; 2], n));
    }
    if bench.peers.opencl.is_some() {
        /// `SCAN_ITEMS` in `kernels.cl`.
        const ITEMS: usize = 16;
        let shape = Shape::line(n.div_ceil(ITEMS), 256);
        words = Resident::new(vec![0_u64; 1 + shape.grid[0]])?;
        race.opencl("scan", [shape], &[x, words.device(), &n])?;
    }
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut u32, *const u32, usize) = unsafe { gcc.function("scan") }?;
        // SAFETY: both have `n` elements.
        race.host("gcc", move |sums| unsafe { peer(sums.as_mut_ptr(), x.as_ptr(), n) });
    }
    race.rayon(|sums| {
        let share = n.div_ceil(rayon::current_num_threads());
        let totals: Vec<_> = x.par_chunks(share).map(|part| part.iter().copied().fold(0, u32::wrapping_add)).collect();
        sums.par_chunks_mut(share).zip(x.par_chunks(share)).enumerate().for_each(|(part, (sums, x))| {
            scan_serially(sums, x, totals[..part].iter().copied().fold(0, u32::wrapping_add));
        });
    });
    race.finish()
}
