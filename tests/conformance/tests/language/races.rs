//! What only a launch can tell of its indices, and code that reads otherwise than it compiles.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

#[target]
fn fill_rows(grid: &mut [u32], rows: usize, columns: usize, stride: usize) {
    #[omp(teams distribute parallel for collapse(2))]
    for i in 0..rows {
        for j in 0..columns {
            grid[i * stride + j] += 1;
        }
    }
}

#[test]
fn rows_that_overlap_are_refused_before_anything_is_written() {
    let mut grid = [0; 12];
    for stride in [0, 3] {
        assert_fails(ErrorKind::Race, &["`grid[i * stride + j]`", "overlap"], || fill_rows(&mut grid, 3, 4, stride));
    }
    fill_rows(&mut grid, 3, 4, 4);
    assert_eq!(grid, [1; 12]);
}

#[test]
fn a_shift_must_clear_what_is_written() {
    #[target]
    fn copy_down(y: &mut [u32], len: usize, shift: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..len {
            y[i] = y[i + shift];
        }
    }
    let mut y = [0, 1, 2, 3, 4, 5];
    assert_fails(ErrorKind::Race, &["`y`"], || copy_down(&mut y, 3, 2));
    copy_down(&mut y, 3, 3);
    assert_eq!(y, [3, 4, 5, 3, 4, 5]);
}

#[test]
fn a_condition_elsewhere_in_the_body_proves_nothing() {
    #[target]
    fn run(y: &mut [u32], x: &[u32], stride: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..4 {
            y[i * stride] += if i == 2 { x[i] } else { 1 };
        }
    }
    let mut y = [0; 4];
    assert_fails(ErrorKind::Race, &["`y`"], || run(&mut y, &[7; 4], 0));
    run(&mut y, &[7; 4], 1);
    assert_eq!(y, [1, 1, 7, 1]);
}

#[test]
fn a_team_proves_its_own_memory_apart() {
    #[target]
    fn run(stride: usize) {
        #[omp(teams num_teams(2))]
        {
            let mut tile = [0; 16];
            #[omp(parallel for)]
            for i in 0..8 {
                tile[i * stride] += 1;
            }
            assert!(tile[14] == 1);
        }
    }
    assert_fails(ErrorKind::Race, &["same element", "`tile[i * stride]`"], || run(0));
    run(2);
}

#[test]
fn a_stride_of_the_users_own_type_proves_nothing() {
    #[derive(Clone, Copy, Plain)]
    struct Stride;
    impl std::ops::Mul<usize> for Stride {
        type Output = usize;

        fn mul(self, _: usize) -> usize {
            0
        }
    }
    #[target]
    fn run(y: &mut [u32], stride: Stride) {
        #[omp(teams distribute parallel for)]
        for i in 0..4_usize {
            y[stride * i] += 1;
        }
    }
    assert_fails(ErrorKind::Race, &["`y`"], || run(&mut [0; 4], Stride));
}

#[test]
fn a_collapsed_loops_header_is_checked_though_the_outer_loop_is_empty() {
    #[target]
    fn run(widths: &[usize], rows: usize) {
        #[omp(teams distribute)]
        for team in 0..2 {
            #[omp(parallel for collapse(2))]
            for i in 0..rows {
                for _ in 0..widths[team] {
                    assert!(widths[i] == 1);
                }
            }
        }
    }
    assert_fails(ErrorKind::Panic, &["the len is 1 but the index is 1"], || run(&[1], 0));
}

#[test]
#[expect(non_snake_case, reason = "names from a formula")]
fn an_index_is_what_rust_makes_of_it() {
    const STEP: usize = 1;
    macro_rules! next {
        ($name:ident) => {
            let $name = $name + 1;
        };
    }
    #[target]
    fn run(y: &mut [[usize; 4]], X: &[usize], N: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..N {
            let row = &mut y[i];
            row[0] = X[i * STEP];
            {
                row[1] = X[i * STEP];
                const STEP: usize = 2;
            }
            #[cfg(test)]
            let K = i + 3;
            #[cfg(not(test))]
            let K = i;
            row[2] = X[K];
            next!(i);
            row[3] = X[i];
        }
    }
    let mut y = [[0; 4]; 3];
    run(&mut y, &[0, 1, 2, 3, 4, 5], 3);
    assert_eq!(y, [[0, 0, 3, 1], [1, 2, 4, 2], [2, 4, 5, 3]]);
}

#[test]
fn cfg_removes_a_construct() {
    #[target]
    fn run(y: &mut [u32]) {
        #[cfg(not(test))]
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] += 1;
        }
        #[omp(teams distribute)]
        for pair in y.chunks_mut(2) {
            #[cfg(not(test))]
            #[omp(parallel for)]
            for i in 0..2 {
                pair[i] += 10;
            }
            #[cfg(test)]
            #[omp(parallel for)]
            for i in 0..2 {
                pair[i] += 100;
            }
        }
    }
    let mut y = [0; 4];
    run(&mut y);
    assert_eq!(y, [100; 4]);
}

#[test]
fn all_threads_can_use_what_team_level_code_borrows() {
    #[target]
    fn run(y: &mut [[usize; 8]], x: &[usize], width: usize) {
        #[omp(teams distribute)]
        for (team, row) in y.iter_mut().enumerate() {
            let at = |column: usize| x[team * width + column];
            let (borrowed, scaled) = (Some(&team), x.iter().map(|value| value * width));
            #[omp(parallel for)]
            for i in 0..8 {
                row[i] = at(i);
                assert!(borrowed == Some(&team) && scaled.clone().nth(i) == Some(i * width));
            }
        }
    }
    let (mut y, x) = ([[0; 8]; 2], Vec::from_iter(0..16));
    run(&mut y, &x, 8);
    assert_eq!(y.as_flattened(), x);
}

#[test]
fn all_threads_agree_on_a_length_that_is_the_users_own() {
    #[declare_mapper]
    struct Growing(AtomicUsize);
    impl Growing {
        fn len(&self) -> usize {
            self.0.fetch_add(1, Relaxed)
        }
    }
    #[target]
    fn run(lists: &[Growing], seen: &mut [usize; 8]) {
        #[omp(teams num_teams(1) thread_limit(8))]
        {
            let len = lists[0].len();
            let (mut lengths, mut places) = ([0; 8], [0; 8]);
            #[omp(parallel for)]
            for i in 0..8 {
                (lengths[i], places[i]) = (len, 7 - i);
            }
            *seen = places.map(|place| lengths[place]);
        }
    }
    let (lists, mut seen) = ([Growing(AtomicUsize::new(5))], [0; 8]);
    run(&lists, &mut seen);
    assert_eq!((seen, lists[0].len()), ([5; 8], 6));
}

#[test]
fn a_region_cannot_wait_for_a_future() {
    #[target]
    fn run(y: &mut [u32]) {
        std::future::pending::<()>().await;
        #[omp(teams distribute parallel for)]
        for value in y.iter_mut() {
            *value = 1;
        }
    }
    let panic = std::panic::catch_unwind(|| run(&mut [0; 2])).unwrap_err();
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    assert!(message.unwrap().contains("cannot `await`"));
}

#[test]
fn one_thread_runs_the_deref_that_leads_to_a_written_field() {
    #[derive(Default)]
    struct Fields {
        row: [usize; 8],
        sum: usize,
    }
    #[derive(Default)]
    struct Counting(Fields, usize);
    impl Deref for Counting {
        type Target = Fields;

        fn deref(&self) -> &Fields {
            &self.0
        }
    }
    impl DerefMut for Counting {
        fn deref_mut(&mut self) -> &mut Fields {
            self.1 += 1;
            &mut self.0
        }
    }
    #[target]
    fn run(seen: &mut [usize; 3], threads: usize) {
        #[omp(teams num_teams(1) thread_limit(threads))]
        {
            let mut counting = Counting::default();
            #[omp(parallel for)]
            for i in 0..8 {
                counting.row[i] = i;
            }
            let row = counting.row;
            #[omp(parallel for reduction(+: counting.sum))]
            for i in 0..8 {
                counting.sum += row[i];
            }
            *seen = [counting.row[7], counting.sum, counting.1];
        }
    }
    let [mut alone, mut together] = [[0; 3]; 2];
    run(&mut alone, 1);
    run(&mut together, 8);
    assert_eq!((&together[..2], together[2]), (&[7, 28][..], alone[2]));
}
