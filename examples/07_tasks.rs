//! Lesson 7: work that the host does not wait for.
//!
//! `cargo omp run --example 07_tasks`
//!
//! `pipeline.rs` goes on from here, and overlaps copies with kernels.

use omp::prelude::*;

const LEN: usize = 1000;

/// Gives the sum of the first squares and cubes, by the device and by the host.
#[offload]
fn sums() -> (usize, usize) {
    let (mut squares, mut cubes, mut total) = (vec![0; LEN], vec![0; LEN], 0);
    let on_host;
    #[omp(target data map(alloc: squares, cubes))]
    // A group waits for its tasks however it is left. Without one, the function would.
    #[omp(taskgroup)]
    {
        // `nowait` makes a task of a region. These two have nothing in common, so they may overlap.
        #[omp(target teams distribute parallel for nowait depend(out: squares))]
        for i in 0..LEN {
            squares[i] = i * i;
        }
        #[omp(target teams distribute parallel for nowait depend(out: cubes))]
        for i in 0..LEN {
            cubes[i] = i * i * i;
        }
        // This one starts when both have ended.
        #[omp(target teams distribute parallel for nowait depend(in: squares, cubes) reduction(+: total))]
        for i in 0..LEN {
            total += squares[i] + cubes[i];
        }
        // Meanwhile the host is free. `total` changes only at a wait.
        on_host = (0..LEN).map(|i| i * i + i * i * i).sum();
    }
    (total, on_host)
}

fn main() {
    let (on_device, on_host) = sums();
    println!("the device has {on_device}, and the host {on_host}");
    assert_eq!(on_device, on_host);
}
