//! Times `enter data` and `exit data` of structs that each own a buffer, beside plain Rust that
//! clones the buffers and copies them back. It also times what a mapping costs other allocations.

use std::hint::black_box;
use std::time::{Duration, Instant};

use omp::prelude::*;

const ROUNDS: usize = 15;
const COUNTS: [u32; 2] = [100_000, 1_000_000];

#[declare_mapper]
struct Cell {
    id: u32,
    members: Vec<u32>,
}

/// `round_trip` saves the members, has them cleared, and brings them back.
fn median(cells: &mut [Cell], round_trip: impl Fn(&mut [Cell], &dyn Fn(&mut [Cell]))) -> Duration {
    let mut times = [(); ROUNDS].map(|()| {
        let start = Instant::now();
        round_trip(cells, &|cells| cells.iter_mut().for_each(|cell| cell.members[0] = 0));
        let time = start.elapsed();
        assert!(cells.iter().all(|cell| cell.members[0] == cell.id), "the members did not come back");
        time
    });
    times.sort();
    times[ROUNDS / 2]
}

fn clone_and_copy_back(cells: &mut [Cell], clear: &dyn Fn(&mut [Cell])) {
    let copies: Vec<_> = black_box(cells.iter().map(|cell| cell.members.clone()).collect());
    clear(cells);
    cells.iter_mut().zip(copies).for_each(|(cell, copy)| cell.members.copy_from_slice(&copy));
}

fn enter_and_exit(cells: &mut [Cell], clear: &dyn Fn(&mut [Cell])) {
    omp!(target enter data map(to: cells));
    clear(cells);
    omp!(target exit data map(from: cells));
}

/// The best time for a million small allocations and frees.
fn churn() -> Duration {
    let time = |_| {
        let start = Instant::now();
        (0..1_000_000).for_each(|number| drop(black_box(Box::new(number))));
        start.elapsed()
    };
    (0..ROUNDS).map(time).min().expect("there are rounds")
}

fn main() -> Result<(), omp::Error> {
    if omp::get_num_devices() == 0 {
        println!("skipped: the host copies nothing; set OMPX_DEVICES=emulated, or use `cargo omp bench` on a GPU");
        return Ok(());
    }
    println!("device: {}", omp::ext::device_name(omp::get_default_device())?);
    // Plain Rust runs before the first directive, when nothing watches its frees.
    let unwatched = churn();
    let sets = COUNTS.map(|count| {
        let mut cells: Vec<_> = (0..count).map(|id| Cell { id, members: vec![id; 1 + id as usize % 16] }).collect();
        (median(&mut cells, clone_and_copy_back), cells)
    });
    for (cloned, mut cells) in sets {
        let mapped = median(&mut cells, enter_and_exit);
        println!("{:>9} structs: enter and exit {mapped:>8.1?}, clone and copy back {cloned:>8.1?}", cells.len());
    }
    let _present = Resident::new(vec![0_u8; 1 << 20])?;
    println!("a million allocations and frees: {unwatched:.1?} before any directive, {:.1?} beside a mapping", churn());
    Ok(())
}
