//! The product and the transpose of square matrices, whose sides are multiples of the tile.

use std::array;

use anyhow::Result;
use fastrand::Rng;
use kernels::dense;
use omp::Resident;
use rayon::prelude::*;

use super::cached;
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const TILE: usize = 32;
type Tile = [[f32; TILE]; TILE];

fn tile_at(matrix: &[f32], n: usize, top: usize, left: usize) -> Tile {
    array::from_fn(|y| *matrix[(top + y) * n + left..].first_chunk().expect("the tile is inside"))
}

fn side_in_cache(element_bytes: usize) -> usize {
    cached(element_bytes).isqrt().next_multiple_of(TILE)
}

pub fn product(bench: &Bench) -> Result<Outcome> {
    /// Each row of `a` is one of this many, so that serial Rust soon knows the whole product.
    const KINDS: usize = 61;

    let n = bench.size(Sizes { small: 128, cache: side_in_cache(12), memory: 1536, gpu: 4096 });
    let (kinds, picks) = (bench.random(KINDS * n, Rng::f32), bench.random(n, |random| random.usize(..KINDS)));
    let pick_rows = |rows: &[f32]| picks.iter().map(|pick| &rows[pick * n..][..n]).collect::<Vec<_>>().concat();
    let factors = [Resident::new(pick_rows(&kinds))?, Resident::new(bench.random(n * n, Rng::f32))?];
    let [a, b] = factors.each_ref().map(Resident::device);
    let mut products = vec![0.0; KINDS * n];
    for (sums, kind) in products.chunks_mut(n).zip(kinds.chunks(n)) {
        for (factor, row) in kind.iter().zip(b.chunks(n)) {
            sums.iter_mut().zip(row).for_each(|(sum, entry)| *sum += factor * entry);
        }
    }
    let copies;

    let work = Work { elements: n * n, amount: Amount::Flops(2 * n.pow(3)) };
    let mut race = Race::new(bench, work, pick_rows(&products), 2e-5);
    race.ours(|c| dense::product(c, a, b, n, n, n))?;
    if let Some(cuda) = &bench.peers.cuda {
        copies = [cuda.copy_of(a)?, cuda.copy_of(b)?];
        let arguments = &[copies[0].address(), copies[1].address(), n as u64, n as u64, n as u64];
        let launch = cuda.launch("product", Shape::covering([n, n, 1], [TILE, TILE, 1]), arguments);
        race.cuda("cuda", cuda.zeros(n * n)?, [launch])?;
    }
    race.opencl("product", [Shape::covering([n, n, 1], [TILE, TILE, 1])], &[a, b, &n, &n, &n])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f32, *const f32, *const f32, usize) = unsafe { gcc.function("product") }?;
        // SAFETY: each matrix is `n` by `n`.
        race.host("gcc", move |c| unsafe { peer(c.as_mut_ptr(), a.as_ptr(), b.as_ptr(), n) });
    }
    race.rayon(|c| {
        by_tiles(c, n, |top, left| {
            let mut sums = [[0.0; TILE]; TILE];
            for step in (0..n).step_by(TILE) {
                let (from_a, from_b) = (tile_at(a, n, top, step), tile_at(b, n, step, left));
                for (sums, factors) in sums.iter_mut().zip(&from_a) {
                    for (factor, row) in factors.iter().zip(&from_b) {
                        sums.iter_mut().zip(row).for_each(|(sum, entry)| *sum += factor * entry);
                    }
                }
            }
            sums
        });
    });
    race.finish()
}

pub fn transpose(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 256, cache: side_in_cache(8), memory: 6400, gpu: 8192 });
    let matrix = Resident::new(bench.random(n * n, Rng::f32))?;
    let a = matrix.device();
    let mut expected = vec![0.0; n * n];
    for (band, rows) in a.chunks(TILE * n).enumerate() {
        for (j, turned) in expected.chunks_mut(n).enumerate() {
            (0..TILE).for_each(|y| turned[band * TILE + y] = rows[y * n + j]);
        }
    }
    let copy;

    let mut race = Race::new(bench, Work { elements: n * n, amount: Amount::Bytes(8 * n * n) }, expected, 0.0);
    race.ours(|turned| dense::transpose(turned, a, n, n))?;
    if let Some(cuda) = &bench.peers.cuda {
        copy = cuda.copy_of(a)?;
        let launches = [("transpose", 8), ("transpose_low", 4)].map(|(kernel, height)| {
            let shape = Shape { grid: [n / TILE, n / TILE, 1], block: [TILE, height, 1] };
            cuda.launch(kernel, shape, &[copy.address(), n as u64, n as u64])
        });
        race.cuda("cuda", cuda.zeros(n * n)?, launches)?;
    }
    let shapes = [4, 8, 32].map(|height| Shape { grid: [n / TILE, n / TILE, 1], block: [TILE, height, 1] });
    race.opencl("transpose", shapes, &[a, &n, &n])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f32, *const f32, usize) = unsafe { gcc.function("transpose") }?;
        // SAFETY: each matrix is `n` by `n`.
        race.host("gcc", move |turned| unsafe { peer(turned.as_mut_ptr(), a.as_ptr(), n) });
    }
    race.rayon(|turned| {
        by_tiles(turned, n, |top, left| {
            let tile = tile_at(a, n, left, top);
            array::from_fn(|y| array::from_fn(|x| tile[x][y]))
        });
    });
    race.finish()
}

/// Fills `matrix` with the tile for each top and left, a band of tiles to each of rayon's tasks.
fn by_tiles(matrix: &mut [f32], n: usize, tile: impl Fn(usize, usize) -> Tile + Sync) {
    matrix.par_chunks_mut(TILE * n).enumerate().for_each(|(band, rows)| {
        for left in (0..n).step_by(TILE) {
            for (row, values) in rows.chunks_mut(n).zip(&tile(band * TILE, left)) {
                row[left..][..TILE].copy_from_slice(values);
            }
        }
    });
}
