//! A lattice Boltzmann fluid on a periodic plane, with nine velocities and one relaxation time.

use omp::prelude::*;

/// How many populations a cell has. Number `q` moves by `q % 3 - 1` along x, and by `q / 3 - 1` along y.
pub const SPEEDS: usize = 9;

const WEIGHTS: [f32; 3] = [1.0 / 6.0, 2.0 / 3.0, 1.0 / 6.0];

/// Moves a cell's populations towards their equilibrium, by the part `rate` of the way.
#[inline]
pub fn collide(mut cell: [f32; SPEEDS], rate: f32) -> [f32; SPEEDS] {
    let [a, b, c, d, e, f, g, h, i] = cell;
    let density = a + b + c + d + e + f + g + h + i;
    let inverse = 1.0 / density;
    let (u, v) = ((c + f + i - a - d - g) * inverse, (g + h + i - a - b - c) * inverse);
    let rest = 1.0 - 1.5 * (u * u + v * v);
    let speeds = [-u - v, -v, u - v, -u, 0.0, u, v - u, v, u + v];
    for q in 0..SPEEDS {
        let equilibrium = WEIGHTS[q % 3] * WEIGHTS[q / 3] * density * (rest + speeds[q] * (3.0 + 4.5 * speeds[q]));
        cell[q] += rate * (equilibrium - cell[q]);
    }
    cell
}

/// Streams and collides once. Each population has a plane of `ny` rows by `nx` columns.
#[target(map(from: next), ompx_contract)]
pub fn step(next: &mut [f32], now: &[f32], nx: usize, ny: usize, rate: f32) {
    #[omp(teams distribute parallel for collapse(2))]
    for y in 0..ny {
        for x in 0..nx {
            let columns = [if x + 1 == nx { 0 } else { x + 1 }, x, if x == 0 { nx - 1 } else { x - 1 }];
            let rows = [if y + 1 == ny { 0 } else { y + 1 }, y, if y == 0 { ny - 1 } else { y - 1 }];
            let mut cell = [0.0; SPEEDS];
            for q in 0..SPEEDS {
                cell[q] = now[(q * ny + rows[q / 3]) * nx + columns[q % 3]];
            }
            let cell = collide(cell, rate);
            for q in 0..SPEEDS {
                next[(q * ny + y) * nx + x] = cell[q];
            }
        }
    }
}
