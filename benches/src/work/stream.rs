//! The five kernels that measure memory bandwidth.

use anyhow::Result;
use fastrand::Rng;
use kernels::stream;
use omp::Resident;
use rayon::prelude::*;

use super::{BLOCKS, cached};
use crate::bench::{Bench, Scale, Sizes};
use crate::peers::{Cub, OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const SCALAR: f64 = 0.4;
/// The elements that rayon takes at a time, in a loop that vectorises.
const CHUNK: usize = 2048;

pub fn copy(bench: &Bench) -> Result<Outcome> {
    elementwise(bench, "copy", 1, |out, x, _| stream::copy(out, x), |x, _| x)
}

pub fn mul(bench: &Bench) -> Result<Outcome> {
    elementwise(bench, "mul", 1, |out, x, _| stream::mul(out, SCALAR, x), |x, _| SCALAR * x)
}

pub fn add(bench: &Bench) -> Result<Outcome> {
    elementwise(bench, "add", 2, stream::add, |x, y| x + y)
}

pub fn triad(bench: &Bench) -> Result<Outcome> {
    elementwise(bench, "triad", 2, |out, x, y| stream::triad(out, x, SCALAR, y), |x, y| x + SCALAR * y)
}

fn len(bench: &Bench) -> usize {
    bench.size(Sizes { small: 1 << 16, cache: cached(16), memory: 1 << 25, gpu: 1 << 26 })
}

/// With one input, it stands for both `x` and `y`.
fn elementwise(
    bench: &Bench,
    name: &str,
    inputs: usize,
    ours: fn(&mut [f64], &[f64], &[f64]),
    element: impl Fn(f64, f64) -> f64 + Sync,
) -> Result<Outcome> {
    let n = len(bench);
    let arrays = (0..inputs).map(|_| Resident::new(bench.random(n, Rng::f64))).collect::<Result<Vec<_>, _>>()?;
    let (x, y) = (arrays[0].device(), arrays[inputs - 1].device());
    let expected = x.iter().zip(y).map(|(&x, &y)| element(x, y)).collect();
    let copies: Vec<_>;

    let mut race = Race::new(bench, Work { elements: n, amount: Amount::Bytes(8 * n * (inputs + 1)) }, expected, 1e-15);
    race.ours(|out| ours(out, x, y))?;
    if let Some(cuda) = &bench.peers.cuda {
        copies = arrays.iter().map(|array| cuda.copy_of(array.device())).collect::<Result<_>>()?;
        let arguments = &[copies[0].address(), copies[inputs - 1].address(), SCALAR.to_bits(), n as u64];
        race.cuda("cuda", cuda.zeros(n)?, BLOCKS.map(|block| cuda.launch(name, Shape::line(n, block), arguments)))?;
        let wide = |pairs: usize| {
            let kernel = format!("{name}_wide{pairs}");
            BLOCKS.map(|block| cuda.launch(&kernel, Shape::line(n.div_ceil(2 * pairs), block), arguments))
        };
        race.cuda("cuda-wide", cuda.zeros(n)?, [1, 2, 4].into_iter().flat_map(wide))?;
    }
    race.opencl(&format!("stream_{name}"), BLOCKS.map(|block| Shape::line(n, block)), &[x, y, &SCALAR, &n])?;
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*mut f64, *const f64, *const f64, f64, usize) = unsafe { gcc.function(name) }?;
        // SAFETY: each array has `n` elements.
        race.host("gcc", move |out| unsafe { peer(out.as_mut_ptr(), x.as_ptr(), y.as_ptr(), SCALAR, n) });
    }
    race.rayon(|out| {
        (out.par_chunks_mut(CHUNK), x.par_chunks(CHUNK), y.par_chunks(CHUNK)).into_par_iter().for_each(
            |(out, x, y)| {
                out.iter_mut().zip(x).zip(y).for_each(|((out, &x), &y)| *out = element(x, y));
            },
        );
    });
    race.finish()
}

pub fn dot(bench: &Bench) -> Result<Outcome> {
    /// The most threads that a multiprocessor holds, and how many times over a grid may fill it.
    const RESIDENT: usize = 2048;
    const WAVES: [usize; 2] = [1, 4];

    // As on a GPU, each of cuda-sim's threads adds up some hundred elements.
    let n = if bench.scale == Scale::Small { 1 << 20 } else { len(bench) };
    let arrays = [Resident::new(bench.random(n, Rng::f64))?, Resident::new(bench.random(n, Rng::f64))?];
    let [x, y] = arrays.each_ref().map(Resident::device);
    let expected = vec![x.iter().zip(y).map(|(x, y)| x * y).sum()];
    let (copies, partials, scratch);

    let mut race = Race::new(bench, Work { elements: n, amount: Amount::Bytes(16 * n) }, expected, 1e-11);
    race.host("ours", |total| total[0] = stream::dot(x, y));
    if let Some(cuda) = &bench.peers.cuda {
        copies = [cuda.copy_of(x)?, cuda.copy_of(y)?];
        partials = cuda.array::<f64>(cuda.processors * RESIDENT)?;
        let inputs = copies.each_ref().map(OnGpu::address);
        let arguments = &[partials.address(), inputs[0], inputs[1], n as u64];
        // The sum goes straight to pinned memory, so that no copy follows.
        for (name, kernel) in [("cuda", "dot"), ("cuda-wide", "dot_wide")] {
            let shapes =
                WAVES.map(|waves| [256, 512, 1024].map(|block| Shape::line(waves * cuda.processors * RESIDENT, block)));
            let launches = shapes.as_flattened().iter().map(|&shape| cuda.launch(kernel, shape, arguments));
            race.cuda(name, cuda.pinned(&[0.0])?, launches)?;
        }
        if let Some(library) = &bench.peers.cub {
            let cub = Cub::new(cuda, library, "dot")?;
            race.enter("cub", cuda.pinned(&[0.0])?, move |total| cub.run(total.address(), inputs, n));
        }
    }
    if bench.peers.opencl.is_some() {
        let filling = omp::ext::concurrency(omp::get_default_device())?;
        let grids = [1, 4, 16, 64, 256].map(|waves| [256, 1024].map(|block| Shape::line(waves * filling, block)));
        scratch = (Resident::new(vec![0.0_f64; filling])?, Resident::new(vec![0_u32])?);
        let (partials, finished) = (scratch.0.device(), scratch.1.device());
        race.opencl("stream_dot", grids.into_iter().flatten(), &[partials, finished, x, y, &n])?;
    }
    if let Some(gcc) = &bench.peers.gcc {
        // SAFETY: this is its type in `host.c`.
        let peer: unsafe extern "C" fn(*const f64, *const f64, usize) -> f64 = unsafe { gcc.function("dot") }?;
        // SAFETY: each array has `n` elements.
        race.host("gcc", move |total| total[0] = unsafe { peer(x.as_ptr(), y.as_ptr(), n) });
    }
    race.rayon(|total| total[0] = x.par_chunks(CHUNK).zip(y.par_chunks(CHUNK)).map(|(x, y)| dot_by_lanes(x, y)).sum());
    race.finish()
}

/// With a sum for each lane, so that it vectorises. The length is a multiple of the lanes.
fn dot_by_lanes(x: &[f64], y: &[f64]) -> f64 {
    let mut sums = [0.0; 8];
    for (x, y) in x.as_chunks::<8>().0.iter().zip(y.as_chunks::<8>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + x[lane] * y[lane]);
    }
    sums.iter().sum()
}
