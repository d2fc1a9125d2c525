//! The stencils in two and three dimensions.

use anyhow::Result;
use fastrand::Rng;
use kernels::stencil;
use omp::Resident;
use rayon::prelude::*;

use super::cached;
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const RATE: f64 = 0.1;
const BLOCKS: [[usize; 3]; 8] =
    [[32, 4, 1], [32, 8, 1], [64, 4, 1], [64, 8, 1], [128, 1, 1], [128, 2, 1], [128, 4, 1], [256, 1, 1]];

pub fn five_point(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 258, cache: cached(16).isqrt(), memory: 6000, gpu: 8192 });
    let grid = Resident::new(bench.random(n * n, Rng::f64))?;
    let u = grid.device();
    let sweep_row = |(i, next): (usize, &mut [f64])| {
        if (1..n - 1).contains(&i) {
            let [west, east, north, south] = [i * n, i * n + 2, i * n + 1 - n, i * n + 1 + n].map(|k| &u[k..][..n - 2]);
            for (j, next) in next[1..][..n - 2].iter_mut().enumerate() {
                *next = 0.25 * (west[j] + east[j] + north[j] + south[j]);
            }
        }
    };
    let mut expected = vec![0.0; n * n];
    expected.chunks_mut(n).enumerate().for_each(sweep_row);
    let copy;

    let elements = (n - 2).pow(2);
    let mut race = Race::new(bench, Work { elements, amount: Amount::Bytes(16 * elements) }, expected, 0.0);
    race.ours(|next| stencil::five_point(next, u, n, n))?;
    if let Some(cuda) = &bench.peers.cuda {
        copy = cuda.copy_of(u)?;
        let launch = |block| {
            cuda.launch("five_point", Shape::covering([n - 2, n - 2, 1], block), &[copy.address(), n as u64, n as u64])
        };
        race.cuda("cuda", cuda.zeros(n * n)?, BLOCKS.map(launch))?;
    }
    race.opencl("five_point", BLOCKS.map(|block| Shape::covering([n - 2, n - 2, 1], block)), &[u, &n, &n])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f64, *const f64, usize, usize) = unsafe { gcc.function("five_point") }?;
        // SAFETY: both grids are `n` by `n`.
        race.host("gcc", move |next| unsafe { peer(next.as_mut_ptr(), u.as_ptr(), n, n) });
    }
    race.rayon(|next| next.par_chunks_mut(n).enumerate().for_each(sweep_row));
    race.finish()
}

pub fn seven_point(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 34, cache: (cached(16) as f64).cbrt() as usize, memory: 320, gpu: 416 });
    let grid = Resident::new(bench.random(n.pow(3), Rng::f64))?;
    let u = grid.device();
    let sweep_plane = |(z, plane): (usize, &mut [f64])| {
        for y in (1..n - 1).filter(|_| (1..n - 1).contains(&z)) {
            let k = (z * n + y) * n + 1;
            let [centre, west, east, north, south, below, above] =
                [k, k - 1, k + 1, k - n, k + n, k - n * n, k + n * n].map(|k| &u[k..][..n - 2]);
            for (x, next) in plane[y * n + 1..][..n - 2].iter_mut().enumerate() {
                let around = west[x] + east[x] + north[x] + south[x] + below[x] + above[x];
                *next = centre[x] + RATE * (around - 6.0 * centre[x]);
            }
        }
    };
    let mut expected = vec![0.0; u.len()];
    expected.chunks_mut(n * n).enumerate().for_each(sweep_plane);
    let copy;

    let elements = (n - 2).pow(3);
    let mut race = Race::new(bench, Work { elements, amount: Amount::Bytes(16 * elements) }, expected, 1e-14);
    race.ours(|next| stencil::seven_point(next, u, n, RATE))?;
    if let Some(cuda) = &bench.peers.cuda {
        copy = cuda.copy_of(u)?;
        let arguments = &[copy.address(), n as u64, RATE.to_bits()];
        let blocks = BLOCKS.into_iter().chain([[32, 4, 2], [32, 4, 4], [64, 2, 2]]);
        let launches = blocks.map(|block| cuda.launch("seven_point", Shape::covering([n - 2; 3], block), arguments));
        race.cuda("cuda", cuda.zeros(u.len())?, launches)?;
    }
    race.opencl("seven_point", BLOCKS.map(|block| Shape::covering([n - 2; 3], block)), &[u, &n, &RATE])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f64, *const f64, usize, f64) = unsafe { gcc.function("seven_point") }?;
        // SAFETY: both cubes have a side of `n`.
        race.host("gcc", move |next| unsafe { peer(next.as_mut_ptr(), u.as_ptr(), n, RATE) });
    }
    race.rayon(|next| next.par_chunks_mut(n * n).enumerate().for_each(sweep_plane));
    race.finish()
}
