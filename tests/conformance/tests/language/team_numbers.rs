//! Team-level numbers that reductions and assignments change. On a GPU each thread has a copy of those that are primitives.

use std::ops::{Add, AddAssign};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

/// One warp and less, whole warps, a last warp with fewer lanes than there are warps, and the most.
const TEAM_SIZES: [usize; 8] = [1, 7, 32, 33, 96, 100, 290, 1024];

fn numbers(len: usize) -> Vec<i64> {
    (0..len as i64).map(|i| (i * 7919 + 13) % 1009 - 400).collect()
}

/// The team's size is a constant or not, as `$threads` is.
macro_rules! centred {
    ($x:ident, $width:ident, $threads:expr) => {
        omp::region! {
            #[omp(target teams distribute thread_limit($threads))]
            for row in $x.chunks_exact_mut($width) {
                let (mut mean, mut top) = (0, row[0]);
                #[omp(parallel for reduction(+: mean) reduction(max: top))]
                for j in 0..$width {
                    mean += row[j];
                    top = top.max(row[j]);
                }
                mean /= $width as i64;
                let spread = top - mean;
                #[omp(parallel for)]
                for j in 0..$width {
                    row[j] = (row[j] - mean) * spread;
                }
            }
        }
    };
}

#[test]
fn every_thread_gets_the_total() {
    let width = 1100;
    let mut expected = numbers(2 * width);
    for row in expected.chunks_exact_mut(width) {
        let mean = row.iter().sum::<i64>() / width as i64;
        let spread = row.iter().max().unwrap() - mean;
        row.iter_mut().for_each(|value| *value = (*value - mean) * spread);
    }
    for threads in TEAM_SIZES {
        let mut x = numbers(2 * width);
        centred!(x, width, threads);
        assert_eq!(x, expected, "{threads} threads");
    }
    let [mut few_warps, mut many_warps, mut broken_warp] = [0; 3].map(|_| numbers(2 * width));
    centred!(few_warps, width, 96);
    centred!(many_warps, width, 352);
    centred!(broken_warp, width, 290);
    assert!([few_warps, many_warps, broken_warp].iter().all(|x| *x == expected));
}

#[test]
fn all_threads_hold_the_same_bits_of_a_rounded_sum() {
    #[target]
    fn run(seen: &mut [f32], x: &[f32], threads: usize) {
        #[omp(teams num_teams(1) thread_limit(threads))]
        {
            let mut sum = 0.1;
            #[omp(parallel for reduction(+: sum))]
            for j in 0..x.len() {
                sum += x[j];
            }
            #[omp(parallel for)]
            for j in 0..seen.len() {
                seen[j] = sum;
            }
        }
    }
    let x: Vec<_> = (1..2000).map(|i| 1.0 / i as f32).collect();
    let expected = 0.1 + x.iter().map(|&value| f64::from(value)).sum::<f64>();
    for threads in TEAM_SIZES {
        let mut seen = [0.0; 1024];
        run(&mut seen, &x, threads);
        assert!((f64::from(seen[0]) - expected).abs() < 1e-4 && seen == [seen[0]; 1024], "{threads} threads");
    }
}

/// Each round depends on the last, and uses the same team memory.
#[test]
fn reductions_steer_a_loop() {
    #[target]
    fn medians(out: &mut [(i64, u32)], x: &[i64], width: usize, threads: usize) {
        #[omp(teams distribute num_teams(2) thread_limit(threads))]
        for row in 0..out.len() {
            let (mut low, mut step, mut rounds) = (-512, 512, 0);
            while step > 0 {
                let mut below = 0;
                #[omp(parallel for reduction(+: below))]
                for j in 0..width {
                    below += usize::from(x[row * width + j] < low + step);
                }
                step /= 2;
                if below > width / 2 {
                    continue;
                }
                low += (2 * step).max(1);
                rounds += 1;
            }
            out[row] = (low, rounds);
        }
    }
    let (width, x) = (75, numbers(5 * 75));
    let search = |row: &[i64]| {
        let steps = (0..10).rev().map(|bit| 1 << bit);
        steps.fold((-512, 0), |(low, rounds), step| {
            let below = row.iter().filter(|&&value| value < low + step).count();
            if below > width / 2 { (low, rounds) } else { (low + step, rounds + 1) }
        })
    };
    for threads in [1, 33, 96] {
        let mut out = [(0, 0); 5];
        medians(&mut out, &x, width, threads);
        assert_eq!(out[..], x.chunks(width).map(search).collect::<Vec<_>>(), "{threads} threads");
    }
}

#[test]
fn threads_that_a_construct_leaves_out_get_its_total_too() {
    #[target]
    fn run(seen: &mut [(usize, bool, f64)], asked: usize) {
        #[omp(teams num_teams(1) thread_limit(100))]
        {
            let (mut count, mut is_small, mut power) = (1000, true, 3.0);
            #[omp(parallel num_threads(asked) reduction(+: count) reduction(&&: is_small))]
            {
                count += 1;
                is_small = is_small && omp::get_thread_num() < 33;
            }
            #[omp(parallel for num_threads(count - 1000) reduction(*: power))]
            for _ in 0..40 {
                power *= 2.0;
            }
            #[omp(parallel for)]
            for j in 0..seen.len() {
                seen[j] = (count, is_small, power);
            }
        }
    }
    for asked in [1, 5, 33, 70] {
        let mut seen = [(0, false, 0.0); 100];
        run(&mut seen, asked);
        assert_eq!(seen, [(1000 + asked, asked <= 33, 3.0 * 2_f64.powi(40)); 100]);
    }
}

#[test]
fn a_panic_before_the_total_leaves_no_thread_waiting() {
    #[target]
    fn run(out: &mut [u32], x: &[u32], places: &[usize], threads: usize) {
        #[omp(teams num_teams(1) thread_limit(threads))]
        {
            let mut sum = 0;
            #[omp(parallel for reduction(+: sum))]
            for j in 0..places.len() {
                sum += x[places[j]];
            }
            let share = 1000 / sum;
            #[omp(parallel for)]
            for j in 0..out.len() {
                out[j] = share;
            }
        }
    }
    for threads in [7, 64, 100] {
        let mut out = [0; 100];
        for wrong in [0, 5, 32, 99] {
            let places: [_; 100] = std::array::from_fn(|j| if j == wrong { 9 } else { 0 });
            assert_fails(ErrorKind::Panic, &["the index is 9"], || run(&mut out, &[2], &places, threads));
        }
        assert_fails(ErrorKind::Panic, &["divide by zero"], || run(&mut out, &[0], &[0; 100], threads));
        run(&mut out, &[2], &[0; 100], threads);
        assert_eq!(out, [5; 100]);
    }
}

#[test]
fn the_users_code_in_a_change_runs_once() {
    struct Counted<'a>(&'a AtomicU32);
    impl AddAssign<Counted<'_>> for u32 {
        fn add_assign(&mut self, Counted(calls): Counted) {
            *self += calls.fetch_add(1, Relaxed);
        }
    }
    fn next(calls: &AtomicU32) -> u32 {
        calls.fetch_add(1, Relaxed)
    }
    #[target]
    fn run(seen: &mut [u32], calls: &AtomicU32) {
        #[omp(teams num_teams(1) thread_limit(70))]
        {
            let mut sum: u32 = next(calls);
            for _ in 0..2 {
                sum += Counted(calls);
                #[omp(parallel for reduction(+: sum))]
                for j in 0..10 {
                    sum += j;
                }
                sum = 2 * sum + next(calls);
            }
            #[omp(parallel for)]
            for j in 0..seen.len() {
                seen[j] = sum;
            }
        }
    }
    let (mut seen, calls) = ([0; 70], AtomicU32::new(10));
    run(&mut seen, &calls);
    assert_eq!((seen, calls.into_inner()), ([2 * (2 * (10 + 11 + 45) + 12 + 13 + 45) + 14; 70], 15));
}

/// Each addition leaves a trace, which threads that repeated it for themselves would disagree on.
#[derive(Clone, Copy, Default, Plain)]
struct Traced {
    value: u32,
    last_thread: usize,
}

const UNTRACED: Traced = Traced { value: 1, last_thread: 0 };

impl Add for Traced {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, last_thread: omp::get_thread_num() }
    }
}

impl Traced {
    /// It is named like a method that only reads.
    fn round(&mut self) {
        self.value = self.value.next_multiple_of(100);
    }
}

#[test]
fn a_type_of_the_users_stays_in_one_place() {
    #[target]
    fn run(seen: &mut [(Traced, u32)]) {
        #[omp(teams num_teams(1) thread_limit(70))]
        {
            let (mut sum, mut count) = (UNTRACED, 0);
            #[omp(parallel for reduction(+: sum, count))]
            for value in 0..30 {
                sum = sum + Traced { value, last_thread: 0 };
                count += 1;
            }
            sum.round();
            let twice = sum + sum;
            #[omp(parallel for)]
            for j in 0..seen.len() {
                seen[j] = (twice, count);
            }
        }
    }
    let mut seen = [(UNTRACED, 0); 70];
    run(&mut seen);
    assert_eq!(seen.map(|(sum, count)| (sum.value, sum.last_thread, count)), [(1000, 0, 30); 70]);
}

#[test]
fn a_change_that_is_no_plain_assignment_reaches_all_threads() {
    trait Halve {
        /// Integers have no such method of their own.
        fn floor(&mut self);
    }
    impl Halve for u32 {
        fn floor(&mut self) {
            *self /= 2;
        }
    }
    macro_rules! double {
        ($variable:expr) => {
            $variable *= 2
        };
    }
    #[target]
    fn run(seen: &mut [[u32; 7]]) {
        #[omp(teams num_teams(1) thread_limit(40))]
        {
            let (mut a, mut b, mut c, mut d, mut e, mut f, mut g) = (0_u32, 1, 2, 3, 4, 5, 6);
            #[omp(parallel for reduction(+: a, b, c, d, e, f, g))]
            for j in 0..5 {
                (a, b, c, d, e, f, g) = (a + j, b + j, c + j, d + j, e + j, f + j, g + j);
            }
            a.floor();
            double!(b);
            match c {
                0 => {}
                ref mut other => *other += 100,
            }
            if g > 0 {
                d = 0;
            }
            [e, _] = [e + 1, 0];
            let lent = &f;
            #[omp(parallel for)]
            for j in 0..seen.len() {
                seen[j] = [a, b, c, d, e, *lent, g];
            }
        }
    }
    let mut seen = [[0; 7]; 40];
    run(&mut seen);
    assert_eq!(seen, [[5, 22, 112, 0, 15, 15, 16]; 40]);
}

#[test]
#[allow(clippy::partialeq_to_none, reason = "the comparison is what is tested")]
fn a_constant_may_take_its_type_from_a_changing_variable() {
    #[target]
    fn run(seen: &mut [Option<u32>], given: Option<u32>) {
        #[omp(teams num_teams(1) thread_limit(40))]
        {
            let (mut found, mut other) = (given, None);
            if found != None {
                #[omp(parallel for)]
                for j in 0..seen.len() {
                    seen[j] = found;
                }
                other = found;
                found = None;
            }
            seen[omp::get_team_num()] = if other == given { found } else { Some(0) };
        }
    }
    let mut seen = [Some(1); 3];
    run(&mut seen, Some(7));
    assert_eq!(seen, [None, Some(7), Some(7)]);
}

#[test]
fn a_changing_number_may_be_a_term_of_an_index() {
    #[target]
    fn sums(out: &mut [i64], x: &[i64]) {
        #[omp(teams distribute thread_limit(48))]
        for row in 0..out.len() {
            let mut tile = [0; 128];
            #[omp(parallel for)]
            for j in 0..128 {
                tile[j] = x[128 * row + j];
            }
            let mut half = 64;
            while half > 0 {
                #[omp(parallel for)]
                for j in 0..half {
                    tile[j] += tile[j + half];
                }
                half /= 2;
            }
            out[row] = tile[0];
        }
    }
    let (mut out, x) = ([0; 3], numbers(3 * 128));
    sums(&mut out, &x);
    assert_eq!(out[..], x.chunks(128).map(|row| row.iter().sum()).collect::<Vec<i64>>());
}

mod disguised {
    use super::*;

    macro_rules! debug_assert {
        ($variable:tt > $value:tt $(, $($message:tt)*)?) => {
            $variable = $value
        };
    }

    #[test]
    fn a_write_that_looks_like_a_read_reaches_all_threads() {
        #[target]
        fn run(seen: &mut [u32]) {
            #[omp(teams num_teams(1) thread_limit(40))]
            {
                let mut value = 1;
                debug_assert!(value > 7);
                #[omp(parallel for)]
                for j in 0..seen.len() {
                    seen[j] = value;
                }
            }
        }
        let mut seen = [0; 40];
        run(&mut seen);
        assert_eq!(seen, [7; 40]);
    }
}
