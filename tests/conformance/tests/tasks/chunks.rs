//! On a GPU a large loop runs in chunks that overlap its copies, and only the driver can tell.

use conformance::assert_fails;
use omp::ErrorKind::Panic;
use omp::prelude::*;

/// The loops use its ends only, since cuda-sim copies far faster than it computes.
type Cell = [u64; 6];

/// Enough for chunks, each of which must fill the device.
fn cells() -> Vec<Cell> {
    let is_real = conformance::device() == "cuda" && std::env::var_os("OMPX_CUDA_DRIVER").is_none();
    (0..if is_real { 1_500_000 } else { 50_000 }).map(|i| [i, 1, 2, 3, 4, 7 * i]).collect()
}

#[target]
fn smooth(x: &[Cell], y: &mut [Cell]) {
    #[omp(teams distribute parallel for)]
    for (i, cell) in y[1..x.len() - 2].iter_mut().enumerate() {
        cell[5] ^= x[i][5] ^ x[i + 3][0];
    }
}

fn smoothed(x: &[Cell]) -> Vec<Cell> {
    let mut y = x.to_vec();
    (1..x.len() - 2).for_each(|i| y[i][5] ^= x[i - 1][5] ^ x[i + 2][0]);
    y
}

#[test]
#[offload]
fn a_stencil_reads_across_the_ends_of_chunks() {
    let (mut x, mut y) = (cells(), cells());
    let expected = smoothed(&x);
    smooth(&x, &mut y);
    assert!(y == expected);

    // What is present is neither uploaded nor copied back. The host has no copy of its own.
    if conformance::device() == "host" {
        return;
    }
    let mut z = cells();
    #[omp(target data map(to: x, y))]
    {
        x.fill([0; 6]);
        smooth(&x, &mut z);
        smooth(&z, &mut y);
    }
    assert!(y == expected && z == expected);
}

#[test]
#[offload]
fn map_clauses_say_what_travels() {
    const WIDTH: usize = 250;
    let (mut x, mut y) = (cells(), vec![[0; 6]; cells().len()]);
    let (rows, len) = (x.len() / WIDTH, x.len());
    #[omp(target teams distribute parallel for map(to: x) map(from: y))]
    for i in 0..len {
        x[i][0] = 9;
        y[i] = x[i];
    }
    assert!(x == cells() || conformance::device() == "host");
    assert!(x.iter().zip(&y).all(|(x, y)| y[0] == 9 && x[1..] == y[1..]));

    let mut expected = y.clone();
    for i in WIDTH..len - WIDTH {
        expected[i][0] = x[i - WIDTH][0] + x[i + WIDTH][5];
    }
    #[omp(target teams distribute parallel for collapse(2) map(to: x[..len]) map(y))]
    for i in 1..rows - 1 {
        for j in 0..WIDTH {
            y[i * WIDTH + j][0] = x[(i - 1) * WIDTH + j][0] + x[(i + 1) * WIDTH + j][5];
        }
    }
    assert!(y == expected);
}

#[test]
#[offload]
fn loops_that_cannot_be_divided_get_all_their_data() {
    let (x, mut y, mut sum) = (cells(), cells(), 0);
    let len = x.len();
    #[omp(target teams distribute parallel for)]
    for i in 0..len {
        y[i][0] = x[len - 1 - i][0];
    }
    #[omp(target teams distribute parallel for reduction(+: sum))]
    for i in 0..len {
        sum += x[i][0] + y[i][0];
    }
    assert_eq!(sum, (len * (len - 1)) as u64);
}

#[offload]
fn fail_halfway(x: &[Cell], y: &mut [Cell]) {
    let middle = x.len() as u64 / 2;
    assert_fails(Panic, &[&format!("chunks.rs:{}:", line!() + 4), "halfway"], || {
        #[omp(target teams distribute parallel for)]
        for i in 0..x.len() {
            y[i][1] = 0;
            assert!(x[i][0] != middle, "halfway");
        }
    });
}

#[test]
fn nothing_is_copied_back_after_a_panic_in_a_middle_chunk() {
    let (x, mut y) = (cells(), cells());
    fail_halfway(&x, &mut y);
    assert!(y == x || !super::has_own_memory());
    y.copy_from_slice(&x);
    smooth(&x, &mut y);
    assert!(y == smoothed(&x));
}

#[cfg(omp_cuda)]
mod under_sim {
    use conformance::sim::take_calls;

    use super::*;

    /// The copies up and down, the kernels and the host's waits.
    fn order_of(work: impl FnOnce()) -> String {
        take_calls();
        work();
        let letter = |call: String| match &*call {
            "cuMemcpyHtoDAsync" => Some('u'),
            "cuLaunchKernel" => Some('K'),
            "cuMemcpyDtoHAsync" => Some('d'),
            _ => call.ends_with("Synchronize").then_some('.'),
        };
        take_calls().into_iter().filter_map(letter).collect()
    }

    #[test]
    fn three_chunks_are_in_flight() {
        conformance::in_own_process(&[("CUDA_SIM_SHUFFLE_STREAMS", "1")], || {
            let (x, mut y) = (cells(), cells());
            smooth(&x, &mut y);
            assert!(y == smoothed(&x));
            // The results of a kernel that can panic wait for its end. In a debug build each checks its pointers.
            let uploads_only = "uuKuuKuuK.uuK.uuK...";
            let order = order_of(|| smooth(&x, &mut y));
            match cfg!(debug_assertions) {
                true => assert!(order.starts_with(uploads_only), "{order}"),
                false => assert_eq!(order, "uuKduuKduuKd.uuKd.uuKd..."),
            }
            assert!(order_of(|| fail_halfway(&x, &mut y)).starts_with(uploads_only));
        });
    }
}
