//! The product of a sparse matrix and a vector.

use anyhow::Result;
use fastrand::Rng;
use kernels::sparse::Csr;
use omp::Resident;
use rayon::prelude::*;

use super::{BLOCKS, cached};
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

/// A square matrix with 8 to 24 entries in each row, scattered over a band as a mesh's are.
fn banded(bench: &Bench, rows: usize) -> Csr {
    let mut start = vec![0];
    let mut entries = 0;
    start.extend(bench.random(rows, |random| {
        entries += random.u32(8..=24);
        entries
    }));
    let mut column = bench.random(entries as usize, |random| random.u32(1..256));
    for (row, range) in start.windows(2).enumerate() {
        let mut at = row as u32;
        for gap in &mut column[range[0] as usize..range[1] as usize] {
            at += *gap;
            *gap = at % rows as u32;
        }
    }
    Csr { start, column, value: bench.random(entries as usize, Rng::f64) }
}

pub fn product(bench: &Bench) -> Result<Outcome> {
    let rows = bench.size(Sizes { small: 1 << 12, cache: cached(212), memory: 1 << 21, gpu: 1 << 22 });
    let (matrix, vector) = (Resident::new(banded(bench, rows))?, Resident::new(bench.random(rows, Rng::f64))?);
    let (Csr { start, column, value }, x) = (matrix.device(), vector.device());
    let row_sum = |range: &[u32]| {
        let entries = range[0] as usize..range[1] as usize;
        value[entries.clone()].iter().zip(&column[entries]).map(|(value, &column)| value * x[column as usize]).sum()
    };
    let expected: Vec<f64> = start.windows(2).map(row_sum).collect();
    let copies;

    let work = Work { elements: value.len(), amount: Amount::Bytes(12 * value.len() + 20 * rows) };
    let mut race = Race::new(bench, work, expected, 1e-14);
    race.ours(|y| matrix.device().product(y, x))?;
    if let Some(cuda) = &bench.peers.cuda {
        copies = (cuda.copy_of(start)?, cuda.copy_of(column)?, cuda.copy_of(value)?, cuda.copy_of(x)?);
        let arguments = &[copies.0.address(), copies.1.address(), copies.2.address(), copies.3.address(), rows as u64];
        let launches = BLOCKS.map(|block| cuda.launch("sparse", Shape::line(rows, block), arguments));
        race.cuda("cuda", cuda.zeros(rows)?, launches)?;
    }
    race.opencl("sparse", BLOCKS.map(|block| Shape::line(rows, block)), &[start, column, value, x, &rows])?;
    if let Some(gcc) = &bench.peers.gcc {
        type Peer = unsafe extern "C" fn(*mut f64, *const u32, *const u32, *const f64, *const f64, usize);
        // SAFETY: this is its type in `host.c`.
        let peer: Peer = unsafe { gcc.function("sparse") }?;
        // SAFETY: the matrix is well formed, and both vectors have `rows` elements.
        race.host("gcc", move |y| unsafe {
            peer(y.as_mut_ptr(), start.as_ptr(), column.as_ptr(), value.as_ptr(), x.as_ptr(), rows);
        });
    }
    race.rayon(|y| {
        y.par_iter_mut().zip(start.par_windows(2)).with_min_len(64).for_each(|(y, range)| *y = row_sum(range))
    });
    race.finish()
}
