//! Expansions raise no warning, need no `unsafe` of the user's, and find the runtime under any name.
//! The compiler and clippy are the test; the results only show that the code is live.

#![cfg(test)]
#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic, rust_2018_idioms, trivial_casts, unreachable_pub, unused_qualifications)]

mod selection;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use offloading::prelude::*;

// A user may have taken names from the standard prelude.
#[expect(dead_code, reason = "only their names matter")]
enum Taken {
    Some,
    None,
    Ok,
    Err,
}
#[expect(unused_imports, reason = "only their names matter")]
use Taken::{Err, None, Ok, Some};

#[derive(Clone, Copy, Debug, Default, PartialEq, Plain)]
struct Best {
    value: u32,
    place: usize,
}

omp!(declare reduction(best: Best: if omp_in.value > omp_out.value { omp_in } else { omp_out }));

#[declare_mapper(map(values[..used], used))]
struct Samples {
    label: String,
    used: usize,
    values: Vec<u32>,
}

#[declare_mapper]
enum Weights {
    Even,
    Given(Vec<u32>),
}

#[declare_target]
static CALLS: AtomicU32 = AtomicU32::new(0);

#[declare_target]
fn count_once() {
    #[omp(single)]
    {
        CALLS.fetch_add(1, Relaxed);
    }
}

impl Samples {
    #[target]
    fn best(&self, weights: &Weights) -> Best {
        let mut found = Best::default();
        #[omp(teams distribute parallel for simd reduction(best: found) schedule(static, 2))]
        for place in 0..self.used {
            let value = self.values[place] * if let Weights::Given(all) = weights { all[place] } else { 1 };
            if value <= found.value {
                continue;
            }
            found = Best { value, place };
        }
        found
    }
}

#[target(uses_allocators(pteam))]
fn in_teams(rows: &mut [u32], width: usize, total: &mut u32) {
    #[omp(teams distribute thread_limit(8) dyn_groupprivate(4 * width))]
    for row in rows.chunks_exact_mut(width) {
        #[omp(allocate allocator(pteam))]
        let mut sum = 0;
        let mut copy = [0; width];
        let mut own = PerThread::new(0);
        #[omp(parallel for reduction(+: sum))]
        for i in 0..width {
            for _ in (0..2).rev() {
                *own += 1;
            }
            copy[i] = row[i] + *own;
            sum += row[i];
        }
        #[omp(parallel)]
        {
            #[omp(for nowait)]
            for i in 0..width {
                row[i] = copy[width - 1 - i];
            }
            omp!(barrier);
            #[omp(masked)]
            #[omp(critical)]
            {
                sum += 1;
            }
        }
        #[omp(atomic)]
        *total += sum;
    }
}

#[target]
fn staged(sums: &mut [u32], counts: &mut [u32]) -> usize {
    let (mut running, mut last) = (sums.iter().sum::<u32>(), 0);
    #[omp(teams distribute parallel for reduction(inscan, +: running))]
    for sum in sums.iter_mut() {
        running += *sum;
        omp!(scan inclusive(running));
        *sum = running;
    }
    #[omp(teams distribute parallel for lastprivate(last))]
    for i in (0..counts.len()).step_by(2) {
        #[omp(atomic compare)]
        if counts[0] < sums[i] {
            counts[0] = sums[i];
        }
        last = i;
    }
    #[omp(parallel num_threads(4))]
    count_once();
    last
}

#[target]
fn whole_mean(x: &[f32]) -> u8 {
    let (mut sum, mut count) = (0.0, 0_u8);
    #[omp(simd reduction(+: sum, count))]
    for value in x {
        sum += value;
        count += 1;
    }
    (0..u8::MAX).find(|&mean| f32::from(mean) * f32::from(count) >= sum).unwrap_or(u8::MAX)
}

#[test]
fn functions() {
    assert_eq!(whole_mean(&[3.0; 40]), 3);

    let samples = Samples { label: "few".into(), used: 3, values: vec![1, 5, 2, 9] };
    assert_eq!(samples.best(&Weights::Even), Best { value: 5, place: 1 }, "{}", samples.label);
    assert_eq!(samples.best(&Weights::Given(vec![1, 1, 4])), Best { value: 8, place: 2 });

    let (mut rows, mut total) = ([1, 2, 3, 4], 0);
    in_teams(&mut rows, 2, &mut total);
    assert_eq!((rows, total), ([4, 3, 6, 5], 12));

    let (mut sums, mut counts) = ([1, 2, 3], [0; 3]);
    assert_eq!((staged(&mut sums, &mut counts), sums, counts[0]), (2, [7, 9, 12], 12));
}

#[test]
#[offload]
fn blocks() {
    let (mut grid, mut columns, mut first, side) = (vec![0; 4], vec![0; 2], 0, 2);
    omp!(target enter data map(to: grid));
    #[omp(target data map(tofrom: columns))]
    {
        #[omp(target teams distribute parallel for collapse(2) reduction(+: columns[..]) if(side > 1))]
        for i in 0..side {
            for j in 0..side {
                grid[i * side + j] = i + j;
                columns[j] += i + j;
            }
        }
        omp!(target update from(grid[1..; 2]));
    }
    #[omp(target map(tofrom: first) firstprivate(side))]
    {
        first += grid[1] + side;
    }
    omp!(target exit data map(from: grid));
    assert_eq!((grid, columns, first), (vec![0, 1, 1, 2], vec![1, 3], 3));
}
