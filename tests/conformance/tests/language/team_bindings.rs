//! Patterns and closures in team-level code, which take values that the team goes on to change.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use omp::prelude::*;

const WIDTH: usize = 70;

/// A test in which each team runs the statements on a row of ones, and then every element is `$expected`.
macro_rules! on_rows {
    ($($name:ident($row:ident) == $expected:literal { $($statements:tt)* })*) => {$(
        #[test]
        fn $name() {
            #[target]
            fn run(x: &mut [i64]) {
                #[omp(teams distribute thread_limit(64))]
                for $row in x.chunks_exact_mut(WIDTH) {
                    $($statements)*
                }
            }
            let mut x = [1; 2 * WIDTH];
            run(&mut x);
            assert_eq!(x, [$expected; 2 * WIDTH]);
        }
    )*};
}

on_rows! {
    a_loops_pattern_reads_before_the_team_writes(row) == 70 {
        let mut sum = 0;
        for &value in row.iter() {
            if value < 0 {
                continue;
            }
            if value > 100 {
                #[omp(parallel for reduction(+: sum))]
                for _ in 0..WIDTH {
                    sum += 1000;
                }
            }
            sum += value;
        }
        #[omp(parallel for)]
        for j in 0..WIDTH {
            row[j] = sum;
        }
    }

    so_does_copied(row) == 2485 {
        let mut sum = 0;
        for (value, weight) in row.iter().copied().zip(1..100_i64) {
            if value > 1 {
                #[omp(parallel for reduction(+: sum))]
                for _ in 0..WIDTH {
                    sum += 1000;
                }
            }
            sum += value * weight;
        }
        #[omp(parallel for)]
        for j in 0..WIDTH {
            row[j] = sum;
        }
    }

    so_does_the_pattern_of_a_let(row) == 2 {
        let &pivot = &row[0];
        #[omp(parallel for)]
        for j in 0..WIDTH {
            row[j] += pivot;
        }
    }

    only_the_first_thread_tests_what_it_changes(row) == 121 {
        let (mut c, mut tile) = (row.len() as i64, [3; 8]);
        if c < 80 {
            tile[7] = 2;
            c = (c * 9) & 127;
        }
        #[omp(parallel for)]
        for j in 0..WIDTH {
            row[j] = c + tile[j & 3];
        }
    }

    a_later_use_may_settle_a_casts_type(row) == 70 {
        let mut len = row.len() as _;
        len = std::convert::identity::<i64>(len);
        #[omp(parallel for)]
        for j in 0..WIDTH {
            row[j] = len;
        }
    }

    a_move_closure_copies_a_number(row) == 63 {
        let mut a = 2_i64;
        a += 1;
        let add = move |k: i64| k + a;
        let squares = (1..3).map(move |k| { a *= k; a }).sum::<i64>();
        a += squares;
        #[omp(parallel for)]
        for j in 0..WIDTH {
            row[j] = add(row[j]) + (0..2).flat_map(move |k| (0..2).map(move |l| k + l + a)).sum::<i64>() + 7;
        }
    }

    a_move_closure_reads_a_teams_array(row) == 16 {
        let mut tile = [0; WIDTH];
        #[omp(parallel for)]
        for j in 0..WIDTH {
            tile[j] = row[j] * 2;
        }
        let first = (0..3).map(move |k| tile[k]).sum::<i64>();
        #[omp(parallel for)]
        for j in 0..WIDTH {
            row[j] = first + (0..5).map(move |k| tile[(j + k) % WIDTH]).sum::<i64>();
        }
    }
}

#[test]
fn the_pattern_of_an_inner_distribute_reads_before_the_team_writes() {
    #[target]
    fn run(out: &mut [i64; WIDTH]) {
        #[omp(teams num_teams(1) thread_limit(64))]
        {
            let (mut tile, mut sum) = ([1; WIDTH], 0);
            #[omp(distribute)]
            for &value in tile.iter() {
                if value > 1 {
                    #[omp(parallel for reduction(+: sum))]
                    for _ in 0..WIDTH {
                        sum += 1;
                    }
                }
            }
            #[omp(parallel for)]
            for j in 0..WIDTH {
                tile[j] = 5 + sum;
                out[j] = tile[j];
            }
        }
    }
    let mut out = [0; WIDTH];
    run(&mut out);
    assert_eq!(out, [5; WIDTH]);
}

#[test]
fn what_a_move_closure_has_taken_is_dropped_once() {
    struct Counted<'a>(&'a AtomicU32, u32);

    impl Counted<'_> {
        fn value(&self) -> u32 {
            self.1
        }

        fn advance(&mut self) -> u32 {
            self.1 += 1;
            self.1
        }
    }

    impl Drop for Counted<'_> {
        fn drop(&mut self) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    #[target]
    fn run(out: &mut [u32; WIDTH], drops: &AtomicU32) {
        #[omp(teams num_teams(1) thread_limit(64))]
        {
            let fixed = Counted(drops, 10);
            let mut changing = Counted(drops, 0);
            let sum = (0..3).map(move |_| fixed.value() + changing.advance()).sum::<u32>();
            #[omp(parallel for)]
            for j in 0..WIDTH {
                out[j] = sum;
            }
        }
    }
    let (mut out, drops) = ([0; WIDTH], AtomicU32::new(0));
    run(&mut out, &drops);
    assert_eq!((out, drops.into_inner()), ([36; WIDTH], 2));
}
