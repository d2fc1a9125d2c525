//! The staggered Dslash of lattice QCD, onto the even sites.

use std::array;

use anyhow::{Context, Result};
use kernels::lattice::{Colour, Complex, Fermion, Gauge, LANES, Lattice, Parity, Site, Su3, Tile};
use omp::Resident;
use rayon::prelude::*;

use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

/// What a site must move: eight links, and one colour vector each way, since caches can serve the other seven.
const BYTES: usize = 8 * size_of::<Su3>() + 2 * size_of::<Colour>();
/// The fields repeat this many random values, so that they are soon made.
const VALUES: usize = 1009;

fn tiles(numbers: &mut [f64]) -> &mut [Tile<3>] {
    // SAFETY: a tile is nothing but numbers.
    let (before, tiles, after) = unsafe { numbers.align_to_mut() };
    assert!(before.is_empty() && after.is_empty(), "the allocator aligns vectors to 16 bytes");
    tiles
}

fn serial(gauge: &Gauge, psi: &Fermion, site: Site) -> Colour {
    (0..4).fold(Colour::default(), |sum, axis| {
        let (ahead, behind) = (gauge.lattice.ahead(site, axis), gauge.lattice.behind(site, axis));
        let hop = gauge.at(site, axis) * psi.at(ahead) - gauge.at(behind, axis).adjoint() * psi.at(behind);
        if site[..axis].iter().sum::<u32>() % 2 == 0 { sum + hop } else { sum - hop }
    })
}

pub fn dslash(bench: &Bench) -> Result<Outcome> {
    let side = bench.size(Sizes { small: 8, cache: 6, memory: 24, gpu: 40 }) as u32;
    let lattice = Lattice::new([side; 4]).context("the side is odd")?;
    let colours =
        bench.random(VALUES + 1, |random| Colour(array::from_fn(|_| Complex { re: random.f64(), im: random.f64() })));
    let links: Vec<_> = colours.windows(2).map(|rows| Su3::from_rows(rows[0], rows[1])).collect();
    let (mut next_link, mut next_colour) = (links.iter().cycle(), colours[..VALUES].iter().cycle());
    let gauge = Resident::new(Gauge::from_fn(lattice, |_, _| *next_link.next().expect("a cycle has no end")))?;
    let psi = Resident::new(Fermion::from_fn(lattice, |_| *next_colour.next().expect("a cycle has no end")))?;
    let (gauge, psi, sites) = (gauge.device(), psi.device(), lattice.volume() / 2);
    let on_even = |site| if Parity::of(site) == Parity::Even { serial(gauge, psi, site) } else { Colour::default() };
    let even = Fermion::from_fn(lattice, on_even).even;
    let expected = even.as_flattened().as_flattened().iter().flat_map(|number| [number.re, number.im]).collect();
    let copies;

    let mut race = Race::new(bench, Work { elements: sites, amount: Amount::Bytes(BYTES * sites) }, expected, 1e-14);
    race.ours(|result| gauge.dslash_onto(Parity::Even, tiles(result), &psi.odd))?;
    if let Some(cuda) = &bench.peers.cuda {
        copies = (cuda.copy_of(&gauge.links)?, cuda.copy_of(&psi.odd)?);
        let [x, y, z, t] = lattice.extents().map(u64::from);
        let arguments = &[copies.0.address(), copies.1.address(), x, y, z, t, Parity::Even as u64];
        let launches = [64, 128, 256].map(|block| cuda.launch("dslash", Shape::line(sites, block), arguments));
        race.cuda("cuda", cuda.zeros(6 * sites)?, launches)?;
    }
    let [x, y, z, t] = lattice.extents().map(|extent| extent as usize);
    let shapes = [64, 128, 256].map(|block| Shape::line(sites, block));
    race.opencl("dslash", shapes, &[&gauge.links, &psi.odd, &x, &y, &z, &t, &(Parity::Even as usize)])?;
    if let Some(gcc) = &bench.peers.gcc {
        type Peer = unsafe extern "C" fn(*mut f64, *const [Tile<9>; 4], *const Tile<3>, &[u32; 4], u32);
        // SAFETY: this is its type in `host.c`.
        let peer: Peer = unsafe { gcc.function("dslash") }?;
        // SAFETY: all three fields are of this lattice.
        race.host("gcc", move |result| unsafe {
            peer(result.as_mut_ptr(), gauge.links.as_ptr(), psi.odd.as_ptr(), &lattice.extents(), Parity::Even as u32);
        });
    }
    race.rayon(|result| {
        tiles(result).par_iter_mut().enumerate().for_each(|(number, tile)| {
            for lane in 0..LANES {
                let sum = gauge.hops(Parity::Even, (number * LANES + lane) as u32, &psi.odd);
                tile.iter_mut().zip(sum.0).for_each(|(lanes, value)| lanes[lane] = value);
            }
        });
    });
    race.finish()
}
