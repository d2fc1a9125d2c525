//! One step of gravity between all pairs of bodies.

use std::array;

use anyhow::Result;
use kernels::nbody::{self, Body, SOFTENING};
use omp::Resident;
use rayon::prelude::*;

use super::BLOCKS;
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const DT: f32 = 0.01;
/// The customary count for one pair.
const FLOPS: usize = 20;
/// Each body stands at one of this many places, so that serial Rust soon knows every pull.
const PLACES: usize = 251;
/// The bodies that one of rayon's tasks moves side by side, so that it vectorises.
const LANES: usize = 8;

pub fn accelerate(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 256, cache: 1024, memory: 8192, gpu: 1 << 17 });
    let places = bench.random(PLACES, |random| [(); 3].map(|()| random.f32()));
    let picks = bench.random(n, |random| (random.usize(..PLACES), random.f32()));
    let system =
        Resident::new(picks.iter().map(|&(place, mass)| Body { position: places[place], mass }).collect::<Vec<_>>())?;
    let bodies = system.device();
    let change_at = |&place: &[f32; 3]| {
        let add = |total: [f64; 3], pull: [f32; 3]| array::from_fn(|axis| total[axis] + f64::from(pull[axis]));
        bodies.iter().map(|body| body.pull(place)).fold([0.0; 3], add).map(|total| DT * total as f32)
    };
    let changes: Vec<_> = places.iter().map(change_at).collect();
    let expected = picks.iter().flat_map(|&(place, _)| changes[place]).collect();
    let copy;

    let mut race = Race::new(bench, Work { elements: n * n, amount: Amount::Flops(FLOPS * n * n) }, expected, 2e-4);
    race.ours(|velocities| nbody::accelerate(velocities.as_chunks_mut().0, bodies, DT))?;
    if let Some(cuda) = &bench.peers.cuda {
        copy = cuda.copy_of(bodies)?;
        let arguments = &[copy.address(), n as u64, DT.to_bits().into(), SOFTENING.to_bits().into()];
        let launches = BLOCKS.map(|block| cuda.launch("nbody", Shape::line(n, block), arguments));
        race.cuda("cuda", cuda.zeros(3 * n)?, launches)?;
    }
    race.opencl("nbody", BLOCKS.map(|block| Shape::line(n, block)), &[bodies, &n, &DT, &SOFTENING])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f32, *const Body, usize, f32, f32) = unsafe { gcc.function("nbody") }?;
        // SAFETY: there are `n` bodies, and three numbers for each.
        race.host("gcc", move |velocities| unsafe { peer(velocities.as_mut_ptr(), bodies.as_ptr(), n, DT, SOFTENING) });
    }
    race.rayon(|velocities| {
        velocities.par_chunks_mut(3 * LANES).zip(bodies.par_chunks(LANES)).for_each(|(velocities, own)| {
            let [xs, ys, zs]: [[f32; LANES]; 3] =
                array::from_fn(|axis| array::from_fn(|lane| own[lane].position[axis]));
            let mut totals = [[0.0; LANES]; 3];
            for other in bodies {
                for lane in 0..LANES {
                    let pull = other.pull([xs[lane], ys[lane], zs[lane]]);
                    totals.iter_mut().zip(pull).for_each(|(totals, pull)| totals[lane] += pull);
                }
            }
            velocities.iter_mut().enumerate().for_each(|(k, speed)| *speed += DT * totals[k % 3][k / 3]);
        });
    });
    race.finish()
}
