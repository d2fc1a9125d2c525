//! A small layer in the style of Kokkos, built on the public API alone, and a program that uses it.
//!
//! `cargo omp run --release --example kokkos -- --rows 2000 --columns 1000`

mod parallel;
mod view;

use anyhow::{Result, ensure};
use clap::Parser;
use omp::closure as lambda;
use omp::ext::UniqueToken;
use parallel::{Max, Sum, TeamPolicy, parallel_for, parallel_for_teams, parallel_for_with_pool, parallel_reduce};
use view::{View, deep_copy};

/// Runs each pattern of a Kokkos-style layer on a matrix, and checks it against serial Rust.
#[derive(Parser)]
struct Options {
    /// The matrix's height
    #[arg(long, value_name = "N", default_value_t = 2000)]
    rows: u16,
    /// Its width; a row must fit in a team's memory
    #[arg(long, value_name = "N", default_value_t = 1000)]
    columns: u16,
}

fn entry(i: usize, j: usize) -> u64 {
    (i * 7 + j * j) as u64 % 10
}

fn check(pattern: &str, is_right: bool) -> Result<()> {
    ensure!(is_right, "{pattern} differs from serial Rust");
    println!("{pattern} is right");
    Ok(())
}

fn main() -> Result<()> {
    let Options { rows, columns } = Options::parse();
    omp::catch(|| run(rows.into(), columns.into()))?
}

fn run(rows: usize, columns: usize) -> Result<()> {
    println!("device: {}", omp::ext::device_name(omp::get_default_device())?);
    let indices = || (0..rows).flat_map(|i| (0..columns).map(move |j| [i, j]));

    let mut weights = View::<u64, 1>::new([columns]);
    let mut on_host = weights.create_mirror();
    (0..columns).for_each(|j| on_host[[j]] = j as u64 + 1);
    deep_copy(&mut weights, &on_host);

    let mut matrix = View::new([rows, columns]);
    let mut mirror = matrix.create_mirror();
    parallel_for(&mut matrix, lambda!(|[i, j], element| *element = entry(i, j)));
    deep_copy(&mut mirror, &matrix);
    check("parallel_for", indices().all(|[i, j]| mirror[[i, j]] == entry(i, j)))?;

    let mut product = View::<u64, 1>::new([rows]);
    parallel_for(&mut product, lambda!(|[i], sum| *sum = (0..columns).map(|j| matrix[[i, j]] * weights[[j]]).sum()));
    let total = parallel_reduce::<Sum<u64>>(rows, lambda!(|i, sum| *sum += product[[i]]));
    let largest = parallel_reduce::<Max<u64>>(rows, lambda!(|i, largest| *largest = product[[i]].max(*largest)));
    let serial = || (0..rows).map(|i| (0..columns).map(|j| entry(i, j) * on_host[[j]]).sum::<u64>());
    check("parallel_reduce", total == serial().sum() && largest == serial().fold(0, u64::max))?;

    let mut symmetric = View::new([rows, columns]);
    parallel_for_teams(
        TeamPolicy { team_size: 64, scratch: columns },
        &mut symmetric,
        lambda!(|[i, j]| matrix[[i, j]]),
        lambda!(|j, row| row[j] + row[columns - 1 - j]),
    );
    deep_copy(&mut mirror, &symmetric);
    check("parallel_for_teams", indices().all(|[i, j]| mirror[[i, j]] == entry(i, j) + entry(i, columns - 1 - j)))?;

    // Each token has a histogram, so counting needs no atomics.
    let tokens = UniqueToken::new()?;
    let (mut histograms, mut counts) = (View::<[usize; 10], 1>::new([tokens.size()]), View::<usize, 1>::new([10]));
    let count_row = lambda!(|i, histogram: &mut [usize; 10]| {
        (0..columns).for_each(|j| histogram[matrix[[i, j]] as usize] += 1);
    });
    parallel_for_with_pool(rows, &tokens, &mut histograms, count_row);
    parallel_for(
        &mut counts,
        lambda!(|[digit], count| *count = (0..histograms.extent(0)).map(|token| histograms[[token]][digit]).sum()),
    );
    let mut counted = counts.create_mirror();
    deep_copy(&mut counted, &counts);
    let count = |digit| indices().filter(|&[i, j]| entry(i, j) == digit as u64).count();
    check("parallel_for_with_pool", (0..10).all(|digit| count(digit) == counted[[digit]]))
}
