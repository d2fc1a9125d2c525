//! The softmax of each row of a matrix.

use anyhow::Result;
use kernels::softmax;
use omp::Resident;
use rayon::prelude::*;

use super::cached;
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const COLUMNS: usize = 1000;
/// `ROW_THREADS` in `kernels.cu`.
const THREADS: usize = 128;

fn of_row((y, x): (&mut [f32], &[f32])) {
    let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let scale = 1.0 / x.iter().map(|x| (x - top).exp()).sum::<f32>();
    y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - top).exp() * scale);
}

pub fn by_rows(bench: &Bench) -> Result<Outcome> {
    let rows = bench.size(Sizes { small: 16, cache: cached(8 * COLUMNS), memory: 1 << 15, gpu: 1 << 17 });
    let matrix = Resident::new(bench.random(rows * COLUMNS, |random| 10.0 * random.f32()))?;
    let x = matrix.device();
    let mut expected = vec![0.0; x.len()];
    expected.chunks_mut(COLUMNS).zip(x.chunks(COLUMNS)).for_each(of_row);
    let copy;

    let mut race = Race::new(bench, Work { elements: x.len(), amount: Amount::Bytes(8 * x.len()) }, expected, 2e-5);
    race.ours(|y| softmax::by_rows(y, x, rows, COLUMNS))?;
    if let Some(cuda) = &bench.peers.cuda {
        copy = cuda.copy_of(x)?;
        let launch = cuda.launch("softmax", Shape::line(rows * THREADS, THREADS), &[copy.address(), COLUMNS as u64]);
        race.cuda("cuda", cuda.zeros(x.len())?, [launch])?;
    }
    race.opencl("softmax", [Shape::line(rows * THREADS, THREADS)], &[x, &COLUMNS])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f32, *const f32, usize, usize) = unsafe { gcc.function("softmax") }?;
        // SAFETY: both matrices have that shape.
        race.host("gcc", move |y| unsafe { peer(y.as_mut_ptr(), x.as_ptr(), rows, COLUMNS) });
    }
    race.rayon(|y| y.par_chunks_mut(COLUMNS).zip(x.par_chunks(COLUMNS)).for_each(of_row));
    race.finish()
}
