//! The prices of random options, which is mostly maths functions.

use anyhow::Result;
use kernels::black_scholes;
use omp::Resident;
use rayon::prelude::*;

use super::{BLOCKS, cached};
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const RATE: f64 = 0.02;
const VOLATILITY: f64 = 0.3;

pub fn calls(bench: &Bench) -> Result<Outcome> {
    let n = bench.size(Sizes { small: 1 << 14, cache: cached(32), memory: 1 << 23, gpu: 1 << 25 });
    let between =
        |least: f64, most: f64| Resident::new(bench.random(n, |random| least + (most - least) * random.f64()));
    let options = [between(5.0, 30.0)?, between(1.0, 100.0)?, between(0.25, 10.0)?];
    let [spots, strikes, years] = options.each_ref().map(Resident::device);
    let price_of = |i: usize| black_scholes::call(spots[i], strikes[i], years[i], RATE, VOLATILITY);
    let copies;

    let work = Work { elements: n, amount: Amount::Bytes(32 * n) };
    let mut race = Race::new(bench, work, (0..n).map(price_of).collect(), 1e-12);
    race.ours(|prices| black_scholes::calls(prices, spots, strikes, years, RATE, VOLATILITY))?;
    if let Some(cuda) = &bench.peers.cuda {
        copies = [cuda.copy_of(spots)?, cuda.copy_of(strikes)?, cuda.copy_of(years)?];
        let [spots, strikes, years] = copies.each_ref().map(OnGpu::address);
        let arguments = &[spots, strikes, years, RATE.to_bits(), VOLATILITY.to_bits(), n as u64];
        let launches = BLOCKS.map(|block| cuda.launch("black_scholes", Shape::line(n, block), arguments));
        race.cuda("cuda", cuda.zeros(n)?, launches)?;
    }
    race.opencl(
        "black_scholes",
        BLOCKS.map(|block| Shape::line(n, block)),
        &[spots, strikes, years, &RATE, &VOLATILITY, &n],
    )?;
    if let Some(gcc) = &bench.peers.gcc {
        type Peer = unsafe extern "C" fn(*mut f64, *const f64, *const f64, *const f64, f64, f64, usize);
        // SAFETY: this is its type in `host.c`.
        let peer: Peer = unsafe { gcc.function("black_scholes") }?;
        // SAFETY: each has `n` elements.
        race.host("gcc", move |prices| unsafe {
            peer(prices.as_mut_ptr(), spots.as_ptr(), strikes.as_ptr(), years.as_ptr(), RATE, VOLATILITY, n);
        });
    }
    race.rayon(|prices| prices.par_iter_mut().enumerate().with_min_len(64).for_each(|(i, price)| *price = price_of(i)));
    race.finish()
}
