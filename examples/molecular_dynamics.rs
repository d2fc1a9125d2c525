//! Melts a crystal of Lennard-Jones atoms in a periodic box, and checks that energy and momentum are conserved.
//!
//! `cargo omp run --release --example molecular_dynamics -- --side 64 --steps 1000`
//!
//! The box is cut into cells as wide as the force's reach, so an atom feels only those in the 27 cells around it.
//! All data stay on the device, where the cells' lists are made anew for each step.

use std::array;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use omp::prelude::*;

// The units are the potential's own: its depth, the atoms' diameter, and their mass.
const DENSITY: f64 = 0.8;
const TEMPERATURE: f64 = 1.0;
/// The potential's minimum, at 2^(1/6), so that the atoms only repel, as in the model of Weeks, Chandler and Andersen.
const CUTOFF: f64 = 1.122_462_048_309_373;
const TIME_STEP: f64 = 0.004;

/// Ends a cell's list.
const NO_ATOM: usize = usize::MAX;

/// Runs the molecular dynamics of a Lennard-Jones liquid.
#[derive(Parser)]
struct Options {
    /// The number of atoms along each side of the crystal
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(4..=400))]
    side: u16,
    /// The number of time steps
    #[arg(long, value_name = "N", default_value_t = 200)]
    steps: u32,
}

type Vector = [f64; 3];

fn square(vector: Vector) -> f64 {
    vector.iter().map(|x| x * x).sum()
}

/// The energy of two atoms whose distance has this square, and their force over that distance. Both end at the cutoff.
fn lennard_jones(square: f64) -> (f64, f64) {
    let attraction = square.powi(-3);
    let repulsion = attraction * attraction;
    (4.0 * (repulsion - attraction) + 1.0, 24.0 * (2.0 * repulsion - attraction) / square)
}

#[derive(Clone, Copy, Plain)]
struct Atom {
    position: Vector,
    velocity: Vector,
    force: Vector,
}

/// A cube whose opposite faces are joined.
#[derive(Clone, Copy, Plain)]
struct PeriodicBox {
    length: f64,
    /// Along each side. There are at least three.
    cells: usize,
}

impl PeriodicBox {
    /// The shortest way from `b` to `a`.
    fn separation(self, a: Vector, b: Vector) -> Vector {
        array::from_fn(|k| a[k] - b[k] - self.length * ((a[k] - b[k]) / self.length).round())
    }

    fn cell_of(self, position: Vector) -> [usize; 3] {
        position.map(|x| ((x / self.length * self.cells as f64) as usize).min(self.cells - 1))
    }

    fn number(self, [x, y, z]: [usize; 3]) -> usize {
        (x * self.cells + y) * self.cells + z
    }

    /// The numbers of a cell and of the 26 that touch it.
    fn around(self, [x, y, z]: [usize; 3]) -> impl Iterator<Item = usize> {
        let beside = move |at: usize, side: usize| (at + self.cells + side - 1) % self.cells;
        (0..27).map(move |k| self.number([beside(x, k / 9), beside(y, k / 3 % 3), beside(z, k % 3)]))
    }
}

#[declare_mapper]
struct Liquid {
    space: PeriodicBox,
    atoms: Vec<Atom>,
    /// The cell list: for each cell its first atom, and for each atom the next in its cell.
    first: Vec<usize>,
    next: Vec<usize>,
}

impl Liquid {
    /// A cubic crystal with random velocities.
    fn new(side: usize) -> Self {
        let (count, spacing, mut random) = (side.pow(3), DENSITY.recip().cbrt(), fastrand::Rng::with_seed(1));
        let length = side as f64 * spacing;
        let space = PeriodicBox { length, cells: (length / CUTOFF) as usize };
        let atom = |i: usize| Atom {
            position: [i / side / side, i / side % side, i % side].map(|at| (at as f64 + 0.5) * spacing),
            velocity: array::from_fn(|_| (12.0 * TEMPERATURE).sqrt() * (random.f64() - 0.5)),
            force: [0.0; 3],
        };
        let atoms = (0..count).map(atom).collect();
        Self { space, atoms, first: vec![NO_ATOM; space.cells.pow(3)], next: vec![NO_ATOM; count] }
    }

    #[target]
    fn sort_into_cells(&mut self) {
        #[omp(teams distribute parallel for)]
        for first in &mut self.first {
            *first = NO_ATOM;
        }
        #[omp(teams distribute parallel for)]
        for i in 0..self.atoms.len() {
            let cell = self.space.number(self.space.cell_of(self.atoms[i].position));
            // The atom goes to the front of its cell's list, as others may at the same time.
            #[omp(atomic capture)]
            {
                self.next[i] = self.first[cell];
                self.first[cell] = i;
            }
        }
    }

    /// Finds the forces, and gives the potential energy.
    #[target]
    fn interact(&mut self) -> f64 {
        let mut energy = 0.0;
        // An atom writes only its own `force`, and reads only the others' `position`. So there is no race.
        #[omp(teams distribute parallel for reduction(+: energy))]
        for i in 0..self.atoms.len() {
            let (position, mut force) = (self.atoms[i].position, [0.0; 3]);
            for cell in self.space.around(self.space.cell_of(position)) {
                let mut j = self.first[cell];
                while j != NO_ATOM {
                    let apart = self.space.separation(position, self.atoms[j].position);
                    if j != i && square(apart) < CUTOFF * CUTOFF {
                        let (potential, push) = lennard_jones(square(apart));
                        force = array::from_fn(|k| force[k] + push * apart[k]);
                        // Each pair is met twice.
                        energy += 0.5 * potential;
                    }
                    j = self.next[j];
                }
            }
            self.atoms[i].force = force;
        }
        energy
    }

    /// Applies the forces for half a step, and gives the kinetic energy.
    #[target]
    fn kick(&mut self) -> f64 {
        let mut energy = 0.0;
        #[omp(teams distribute parallel for reduction(+: energy))]
        for atom in &mut self.atoms {
            atom.velocity = array::from_fn(|k| atom.velocity[k] + 0.5 * TIME_STEP * atom.force[k]);
            energy += 0.5 * square(atom.velocity);
        }
        energy
    }

    #[target]
    fn drift(&mut self) {
        #[omp(teams distribute parallel for)]
        for Atom { position, velocity, .. } in &mut self.atoms {
            *position = array::from_fn(|k| (position[k] + TIME_STEP * velocity[k]).rem_euclid(self.space.length));
        }
    }

    /// Integrates by velocity Verlet. It gives the total energy at the start and at the end.
    #[offload]
    fn run(&mut self, steps: u32) -> (f64, f64) {
        let kinetic: f64 = self.atoms.iter().map(|atom| 0.5 * square(atom.velocity)).sum();
        #[omp(target data map(self))]
        {
            self.sort_into_cells();
            let at_start = kinetic + self.interact();
            let mut energy = at_start;
            for _ in 0..steps {
                self.kick();
                self.drift();
                self.sort_into_cells();
                energy = self.interact() + self.kick();
            }
            (at_start, energy)
        }
    }

    fn momentum(&self) -> Vector {
        array::from_fn(|k| self.atoms.iter().map(|atom| atom.velocity[k]).sum())
    }
}

fn main() -> Result<()> {
    let Options { side, steps } = Options::parse();
    println!("device: {}", omp::catch(|| omp::ext::device_name(omp::get_default_device()))??);
    let mut liquid = Liquid::new(side.into());
    let (atoms, momentum) = (liquid.atoms.len() as f64, liquid.momentum());

    let start = Instant::now();
    let (before, after) = omp::catch(|| liquid.run(steps))?;
    println!("{steps} steps of {atoms} atoms in {:.3} s", start.elapsed().as_secs_f64());

    let gained = liquid.momentum();
    let gained = square(array::from_fn(|k| gained[k] - momentum[k])).sqrt() / atoms;
    println!("energy of an atom: {:.6} at the start, {:.6} at the end", before / atoms, after / atoms);
    println!("momentum that an atom has gained: {gained:.1e}");
    // Verlet's error in the energy goes with the square of the time step.
    ensure!((after - before).abs() / atoms < 300.0 * TIME_STEP * TIME_STEP, "the energy is not conserved");
    ensure!(gained < 1e-12, "the momentum is not conserved");
    Ok(())
}
