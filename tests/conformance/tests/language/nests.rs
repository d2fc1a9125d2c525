//! Loop transformations, and `collapse` of nests that are no rectangles. All writes here are proved.
#![deny(deprecated)]

use omp::prelude::*;

/// The items that a nest visits on the host, in order.
macro_rules! order {
    ($seen:ident, $($nest:tt)*) => {{
        #[offload]
        fn order() -> Vec<i64> {
            let mut $seen = Vec::new();
            $($nest)*
            $seen.into_iter().map(i64::from).collect()
        }
        order()
    }};
}

#[test]
fn iterations_come_in_the_order_of_the_specification() {
    let tiled = order! { seen, #[omp(tile sizes(2, 3))] for i in 0..3 { for j in 1..=4 { seen.push(10 * i + j) } } };
    assert_eq!(tiled, [1, 2, 3, 11, 12, 13, 4, 14, 21, 22, 23, 24]);
    let turned = order! { seen,
        #[omp(interchange permutation(3, 1, 2))]
        for i in 0..2 { for j in 0..2 { #[omp(reverse)] for k in 0..2 { seen.push(100 * i + 10 * j + k) } } }
    };
    assert_eq!(turned, [1, 11, 101, 111, 0, 10, 100, 110]);
    let tiles = order! { seen, #[omp(reverse)] #[omp(tile sizes(3))] for i in (-5..9).step_by(2) { seen.push(i) } };
    assert_eq!(tiles, [7, 1, 3, 5, -5, -3, -1]);
    let unrolled = order! { seen,
        #[omp(interchange)]
        for i in 0..2 { #[omp(unroll partial(2))] for j in 0..3 { if j == 0 { continue; } seen.push(10 * i + j) } }
    };
    assert_eq!(unrolled, [1, 11, 2, 12]);
    assert_eq!(order! { seen, #[omp(reverse)] for i in (1_i64..=8).step_by(3) { seen.push(i) } }, [7, 4, 1]);
    assert_eq!(order! { seen, #[omp(unroll full)] for i in [3, 1] { seen.push(i) } }, [3, 1]);
}

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn one_tiled_loop_keeps_its_items() {
    macro_rules! keep {
        ($($header:expr;)*) => {$(
            let items = order!(seen, let size = 7; #[omp(tile sizes(size))] for i in $header { seen.push(i) });
            assert_eq!(items, Vec::from_iter($header.map(i64::from)), stringify!($header));
        )*};
    }
    const STEP: usize = 3;
    keep! {
        0..=u8::MAX;
        3_u8..255;
        (1_u8..=255).rev();
        (-20_i16..30).step_by(STEP).rev();
        (5_u32..99).rev().step_by(2).step_by(STEP);
        (9_u32..3).rev();
        9_u32..=3;
        0..-4;
    }
}

#[test]
fn threads_share_the_loops_that_a_transformation_makes() {
    const SIDE: usize = 4;
    #[target]
    fn fill(a: &mut [usize], rows: usize, columns: usize) -> usize {
        let mut sum = 0;
        #[omp(teams distribute parallel for collapse(2) reduction(+: sum))]
        #[omp(tile sizes(SIDE, 3))]
        for i in 1..rows {
            for j in 0..columns {
                a[i * columns + j] += 100 * i + j;
                sum += j;
            }
        }
        sum
    }
    for (rows, columns) in [(10, 8), (0, 2)] {
        let mut a = vec![0; rows * columns];
        assert_eq!(fill(&mut a, rows, columns), rows.saturating_sub(1) * (0..columns).sum::<usize>());
        assert!(
            a.iter()
                .enumerate()
                .all(|(at, &it)| it == if at < columns { 0 } else { at / columns * 100 + at % columns })
        );
    }
}

#[test]
#[offload]
fn a_schedule_deals_out_whole_tiles() {
    let (mut threads, mut a) = ([9; 8], [[0; 3]; 2]);
    #[omp(target parallel num_threads(2))]
    #[omp(for schedule(static, 1))]
    #[omp(unroll partial(3))]
    for i in 0..8 {
        threads[i] = omp::get_thread_num();
    }
    assert_eq!(threads, [0, 0, 0, 1, 1, 1, 0, 0]);
    #[omp(target teams distribute num_teams(3) dist_schedule(static, 1))]
    #[omp(reverse)]
    #[omp(interchange)]
    for i in 0..2 {
        for j in 0..3 {
            a[i][j] = omp::get_team_num();
        }
    }
    assert_eq!(a, [[2, 1, 0]; 2]);
}

#[test]
#[offload]
fn triangles_are_collapsed() {
    for n in [0, 1, 7] {
        let (mut a, mut b, mut count) = (vec![[0; 7]; n], vec![0; n * n], 0);
        #[omp(target teams distribute parallel for collapse(2))]
        for i in 0..n {
            for j in i + 1..n {
                a[i][j] += 1;
                b[j * n + i] += 1;
            }
        }
        assert!((0..n * n).all(|at| [a[at / n][at % n], b[at % n * n + at / n]] == [i32::from(at / n < at % n); 2]));
        #[omp(target teams distribute parallel for collapse(3) reduction(+: count))]
        for i in 0..n {
            for j in (0..=n - 1 - i).rev() {
                let weight = n - 1 - i - j;
                for _ in 0..2 * j {
                    count += weight;
                }
            }
        }
        assert_eq!(count, (0..n).flat_map(|i| (0..n - i).map(move |j| 2 * j * (n - 1 - i - j))).sum());
    }
}

#[test]
fn the_threads_of_a_block_share_a_triangle() {
    #[target]
    fn mark(a: &mut [usize], n: usize) {
        #[omp(parallel num_threads(3))]
        #[omp(for collapse(2))]
        for i in 0..n {
            for j in 0..n - i {
                a[i * n + j] += 1 + omp::get_thread_num();
            }
        }
    }
    let mut a = [0; 36];
    mark(&mut a, 0);
    mark(&mut a, 6);
    assert!((0..36).all(|at| (a[at] > 0) == (at / 6 + at % 6 < 6)) && (1..=3).all(|thread| a.contains(&thread)));
}

#[test]
#[offload]
fn all_threads_share_an_imperfect_nest() {
    for columns in [8, 0] {
        let (mut before, mut after, mut teams) = ([0; 2], [0; 2], [[0; 8]; 2]);
        #[omp(target teams distribute num_teams(4) dist_schedule(static, 4) collapse(2))]
        for i in 0..2 {
            before[i] += i + 1;
            for j in 0..columns {
                teams[i][j] = omp::get_team_num();
            }
            after[i] += 5;
        }
        assert_eq!((before, after), ([1, 2], [5, 5]));
        assert!(columns == 0 || teams == [[0, 0, 0, 0, 1, 1, 1, 1], [2, 2, 2, 2, 3, 3, 3, 3]]);
    }
}

#[test]
#[offload]
fn what_cannot_be_dealt_out_runs_in_order() {
    let (starts, mut sums) = ([0, 2, 2, 5], [9; 3]);
    #[omp(target teams distribute parallel for collapse(2))]
    for row in 0..3 {
        sums[row] = 0;
        for at in starts[row]..starts[row + 1] {
            sums[row] += at;
        }
    }
    assert_eq!(sums, [1, 0, 9]);

    let (n, mut last, mut i, mut j) = (9, 0, 0, 0);
    #[omp(target teams distribute parallel for collapse(2) lastprivate(last, i, j))]
    for i in 0..n {
        for j in i + 2..n {
            last = 10 * i + j;
        }
    }
    assert_eq!((last, i, j), (68, 9, 10));
}

#[test]
fn a_return_between_the_loops_guards_the_inner_one() {
    #[target]
    fn fill(a: &mut [[u8; 2]]) -> Result<(), usize> {
        #[omp(teams distribute parallel for collapse(2))]
        for i in 0..3 {
            if i >= a.len() {
                return Err(i);
            }
            for j in 0..2 {
                a[i][j] = 1;
            }
        }
        Ok(())
    }
    assert_eq!(fill(&mut [[0; 2]; 2]), Err(2));
}

#[test]
#[offload]
fn host_threads_keep_the_order_of_a_triangle() {
    let (mut seen, mut last) = (Vec::new(), 0);
    #[omp(parallel for collapse(2) ordered num_threads(3) lastprivate(conditional: last))]
    for i in 0..4 {
        for j in i + 1..4 {
            last = 10 * i + j;
            #[omp(ordered)]
            seen.push(10 * i + j);
        }
    }
    assert_eq!((seen, last), (vec![1, 2, 3, 12, 13, 23], 23));
}
