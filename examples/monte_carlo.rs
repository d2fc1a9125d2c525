//! Samples the thermal motion of a particle in a harmonic well by the Metropolis algorithm, and checks equipartition.
//!
//! `cargo omp run --release --example monte_carlo -- --walkers 1000000`
//!
//! Each walker has a generator of its own, so its path is the same on every device and for any number of threads.
//! The walkers and their generators stay on the device from one launch to the next.

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use omp::Bitwise;
use omp::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

/// Energies are in units of `kT`, and lengths in those of the thermal spread.
const LONGEST_STEP: f64 = 3.0;
/// The steps in which the walkers forget where they have started.
const WARM_UP: u32 = 30;

/// Estimates the mean potential energy of a harmonic oscillator in a heat bath.
#[derive(Parser)]
struct Options {
    /// The number of independent walkers
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(100..))]
    walkers: u32,
    /// How often the energy is measured
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The steps that each walker takes between two measurements
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(10..))]
    steps: u32,
    /// The seed of the generators
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// `Bitwise` takes another crate's type to the device, and dereferences to it.
type Generator = Bitwise<Xoshiro256PlusPlus>;

/// Generators whose sequences do not overlap: each starts 2¹²⁸ numbers after the one before.
fn generators(count: usize, seed: u64) -> Vec<Generator> {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    let next = || {
        generator.jump();
        // SAFETY: the generator is four integers.
        unsafe { Bitwise::new_unchecked(generator.clone()) }
    };
    std::iter::repeat_with(next).take(count).collect()
}

/// A number in `0.0..1.0`.
fn uniform(generator: &mut Generator) -> f64 {
    (generator.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
}

fn potential(x: f64) -> f64 {
    0.5 * x * x
}

/// Moves each walker by so many steps. It gives the number of steps that were accepted, and the energy at the end.
#[target]
fn walk(positions: &mut [f64], generators: &mut [Generator], steps: u32) -> (u64, f64) {
    let (mut accepted, mut energy) = (0, 0.0);
    #[omp(teams distribute parallel for reduction(+: accepted, energy))]
    for (x, generator) in positions.iter_mut().zip(generators.iter_mut()) {
        for _ in 0..steps {
            let proposed = *x + LONGEST_STEP * (2.0 * uniform(generator) - 1.0);
            if uniform(generator) < (potential(*x) - potential(proposed)).exp() {
                *x = proposed;
                accepted += 1;
            }
        }
        energy += potential(*x);
    }
    (accepted, energy)
}

fn main() -> Result<()> {
    let Options { walkers, rounds, steps, seed } = Options::parse();
    println!("device: {}", omp::catch(|| omp::ext::device_name(omp::get_default_device()))??);
    let mut positions = Resident::new(vec![0.0; walkers as usize])?;
    let mut generators = Resident::new(generators(walkers as usize, seed))?;
    let mut advance = |steps| omp::catch(|| walk(positions.device_mut(), generators.device_mut(), steps));

    let (start, walkers, mut total) = (Instant::now(), f64::from(walkers), 0.0);
    advance(WARM_UP)?;
    for round in 1..=rounds {
        let (accepted, energy) = advance(steps)?;
        let percent = 100.0 * accepted as f64 / (walkers * f64::from(steps));
        println!("round {round}: energy {:.4} kT, with {percent:.1}% of the steps accepted", energy / walkers);
        total += energy;
    }
    println!("{rounds} rounds in {:.3} s", start.elapsed().as_secs_f64());

    // By equipartition the energy has the mean kT/2, and the variance (kT)²/2.
    let samples = walkers * f64::from(rounds);
    let (mean, error) = (total / samples, (0.5 / samples).sqrt());
    println!("mean energy: {mean:.4} ± {error:.4} kT, where theory gives 0.5");
    ensure!((mean - 0.5).abs() < 5.0 * error, "the mean is wrong");
    Ok(())
}
