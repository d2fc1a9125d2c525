//! One step of a lattice Boltzmann fluid on a square.

use std::array;

use anyhow::Result;
use kernels::boltzmann::{self, SPEEDS};
use omp::Resident;
use rayon::prelude::*;

use super::cached;
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const RATE: f32 = 1.2;
const BLOCKS: [[usize; 3]; 4] = [[32, 4, 1], [32, 8, 1], [64, 4, 1], [128, 1, 1]];

pub fn step(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 128, cache: cached(8 * SPEEDS).isqrt(), memory: 2500, gpu: 5120 });
    let fluid = Resident::new(bench.random(SPEEDS * n * n, |random| 0.1 + 0.02 * random.f32()))?;
    let now = fluid.device();
    let step_row = |(y, next): (usize, [&mut [f32]; SPEEDS])| {
        let sources: [_; SPEEDS] = array::from_fn(|q| &now[(q * n + (y + n + 1 - q / 3) % n) * n..][..n]);
        let mut next = next.map(|row| &mut row[..n]);
        for x in 0..n {
            let columns = [if x + 1 == n { 0 } else { x + 1 }, x, if x == 0 { n - 1 } else { x - 1 }];
            let cell = boltzmann::collide(array::from_fn(|q| sources[q][columns[q % 3]]), RATE);
            next.iter_mut().zip(cell).for_each(|(row, population)| row[x] = population);
        }
    };
    let mut expected = vec![0.0; now.len()];
    rows_of(&mut expected, n).into_iter().enumerate().for_each(step_row);
    let copy;

    let mut race = Race::new(bench, Work { elements: n * n, amount: Amount::Bytes(8 * now.len()) }, expected, 1e-5);
    race.ours(|next| boltzmann::step(next, now, n, n, RATE))?;
    if let Some(cuda) = &bench.peers.cuda {
        copy = cuda.copy_of(now)?;
        let arguments = &[copy.address(), n as u64, n as u64, RATE.to_bits().into()];
        let launches = BLOCKS.map(|block| cuda.launch("boltzmann", Shape::covering([n, n, 1], block), arguments));
        race.cuda("cuda", cuda.zeros(now.len())?, launches)?;
    }
    race.opencl("boltzmann", BLOCKS.map(|block| Shape::covering([n, n, 1], block)), &[now, &n, &n, &RATE])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f32, *const f32, usize, usize, f32) = unsafe { gcc.function("boltzmann") }?;
        // SAFETY: both fluids have nine planes of `n` by `n`.
        race.host("gcc", move |next| unsafe { peer(next.as_mut_ptr(), now.as_ptr(), n, n, RATE) });
    }
    race.rayon(|next| rows_of(next, n).into_par_iter().enumerate().for_each(step_row));
    race.finish()
}

/// For each `y`, that row of every population's plane.
fn rows_of(fluid: &mut [f32], n: usize) -> Vec<[&mut [f32]; SPEEDS]> {
    let mut planes: Vec<_> = fluid.chunks_mut(n * n).map(|plane| plane.chunks_mut(n)).collect();
    (0..n).map(|_| array::from_fn(|q| planes[q].next().expect("a plane has `n` rows"))).collect()
}
