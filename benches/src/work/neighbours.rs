//! Forces in a shaken cubic crystal, by lists of neighbours.

use std::array;

use anyhow::Result;
use kernels::neighbours::{self, Atom};
use omp::Resident;
use rayon::prelude::*;

use super::{BLOCKS, cached};
use crate::bench::{Bench, Sizes};
use crate::peers::{OnGpu, Shape};
use crate::race::Race;
use crate::report::{Amount, Outcome, Work};

const SPACING: f32 = 1.1;
/// The square of the distance at which the force ends. About two thirds of a list are nearer.
const REACH: f32 = 6.5;
/// The lists have the sites whose squared distance, in spacings, is at most this.
const LISTED: isize = 6;
const LONGEST_LIST: usize = 80;

/// The counts and the lists, in a cube of this side.
fn lists(side: usize) -> (Vec<u32>, Vec<u32>) {
    let steps = (0..125).map(|k| [k % 5 - 2, k / 5 % 5 - 2, k / 25 - 2]);
    let steps: Vec<_> = steps.filter(|[x, y, z]| (1..=LISTED).contains(&(x * x + y * y + z * z))).collect();
    let n = side.pow(3);
    let (mut counts, mut lists) = (vec![0; n], vec![0; LONGEST_LIST * n]);
    for (i, count) in counts.iter_mut().enumerate() {
        for step in &steps {
            let [x, y, z] = array::from_fn(|axis| site(i, side)[axis].wrapping_add_signed(step[axis]));
            if x.max(y).max(z) < side {
                lists[*count as usize * n + i] = ((z * side + y) * side + x) as u32;
                *count += 1;
            }
        }
    }
    (counts, lists)
}

fn site(number: usize, side: usize) -> [usize; 3] {
    [number % side, number / side % side, number / side / side]
}

pub fn forces(bench: &Bench) -> Result<Outcome> {
    let side = bench.size(Sizes { small: 8, cache: (cached(352) as f64).cbrt() as usize, memory: 75, gpu: 150 });
    let (n, (counts, lists)) = (side.pow(3), lists(side));
    let shake = |(i, by): (usize, [f32; 4])| Atom {
        position: array::from_fn(|axis| SPACING * site(i, side)[axis] as f32 + 0.1 * by[axis]),
        depth: 0.5 + by[3],
    };
    let atoms: Vec<_> =
        bench.random(n, |random| [(); 4].map(|()| random.f32())).into_iter().enumerate().map(shake).collect();
    let pairs = counts.iter().map(|&count| count as usize).sum();
    let system = (Resident::new(atoms)?, Resident::new(counts)?, Resident::new(lists)?);
    let (atoms, counts, lists) = (system.0.device(), system.1.device(), system.2.device());
    let force_on = |i: usize| {
        let others = (0..counts[i] as usize).map(|k| atoms[lists[k * n + i] as usize]);
        let forces = others.filter_map(|other| atoms[i].force_from(other, REACH));
        forces.fold([0.0; 3], |total, [x, y, z]| [total[0] + x, total[1] + y, total[2] + z])
    };
    let copies;

    let work = Work { elements: pairs, amount: Amount::Bytes(4 * pairs + 32 * n) };
    let mut race = Race::new(bench, work, (0..n).flat_map(force_on).collect(), 1e-3);
    race.ours(|forces| neighbours::forces(forces.as_chunks_mut().0, atoms, counts, lists, REACH))?;
    if let Some(cuda) = &bench.peers.cuda {
        copies = (cuda.copy_of(atoms)?, cuda.copy_of(counts)?, cuda.copy_of(lists)?);
        let arguments = &[copies.0.address(), copies.1.address(), copies.2.address(), n as u64, REACH.to_bits().into()];
        let launches = BLOCKS.map(|block| cuda.launch("neighbours", Shape::line(n, block), arguments));
        race.cuda("cuda", cuda.zeros(3 * n)?, launches)?;
    }
    race.opencl("neighbours", BLOCKS.map(|block| Shape::line(n, block)), &[atoms, counts, lists, &n, &REACH])?;
    if let Some(gcc) = &bench.peers.gcc {
        type Peer = unsafe extern "C" fn(*mut f32, *const Atom, *const u32, *const u32, usize, f32);
        // SAFETY: this is its type in `host.c`.
        let peer: Peer = unsafe { gcc.function("neighbours") }?;
        // SAFETY: there are `n` atoms, with a count and a force for each, and the lists name only those.
        race.host("gcc", move |forces| unsafe {
            peer(forces.as_mut_ptr(), atoms.as_ptr(), counts.as_ptr(), lists.as_ptr(), n, REACH);
        });
    }
    race.rayon(|forces| {
        let forces = forces.as_chunks_mut().0.par_iter_mut();
        forces.enumerate().with_min_len(16).for_each(|(i, force)| *force = force_on(i));
    });
    race.finish()
}
