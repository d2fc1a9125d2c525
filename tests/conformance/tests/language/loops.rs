//! What a parallel loop runs over, and where it may write.

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

/// Runs `$header` in a region and serially, and compares how often each of 256 bins is hit.
macro_rules! visits_like_serial_rust {
    ($($header:expr;)*) => {$({
        #[target]
        fn visit(bins: &mut [u32; 256]) {
            #[omp(teams distribute parallel for)]
            for i in $header {
                #[omp(atomic)]
bins[i as u8 as usize] += 1;
            }
        }
        let (mut bins, mut expected) = ([0; 256], [0; 256]);
        visit(&mut bins);
        $header.for_each(|i| expected[i as u8 as usize] += 1);
        assert_eq!(bins, expected, stringify!($header));
    })*};
}

#[test]
#[allow(clippy::reversed_empty_ranges, clippy::unnecessary_cast)]
fn ranges_of_every_integer_type() {
    visits_like_serial_rust! {
        0..=u8::MAX;
        i8::MIN..=i8::MAX;
        (-300_i16..300).step_by(7);
        (5_u32..1000).rev().step_by(9);
        (5_i32..1000).step_by(9).rev();
        i64::MAX - 3..=i64::MAX;
        u128::MAX - 70..u128::MAX;
        (3_usize..50).skip(4).take(20);
        7_isize..3;
    }
}

#[test]
fn items_of_slices() {
    #[target]
    fn mix(out: &mut [usize], x: &[usize], y: &Vec<usize>) {
        #[omp(teams distribute parallel for)]
        for (i, ((out, x), &y)) in out.iter_mut().zip(x).zip(y.iter().rev()).enumerate() {
            *out = 100 * i + 10 * x + y;
        }
    }
    let mut out = [0; 5];
    mix(&mut out, &[1, 2, 3, 4], &vec![5, 6, 7]);
    assert_eq!(out, [17, 126, 235, 0, 0]);
}

#[test]
fn chunks_and_windows() {
    #[target]
    fn reverse_chunks(x: &mut [u8], size: usize) {
        #[omp(teams distribute parallel for)]
        for chunk in x.chunks_mut(size) {
            chunk.reverse();
        }
    }
    #[target]
    fn differences(out: &mut [u8], x: &[u8]) {
        #[omp(teams distribute parallel for)]
        for (pair, window) in out[1..].chunks_exact_mut(2).zip(x.windows(2)) {
            pair.fill(window[0].abs_diff(window[1]));
        }
    }
    let (mut x, mut out) = ([1, 2, 3, 4, 5, 6, 7, 8], [0; 8]);
    reverse_chunks(&mut x, 3);
    assert_eq!(x, [3, 2, 1, 6, 5, 4, 8, 7]);
    differences(&mut out, &x);
    assert_eq!(out, [0, 1, 1, 1, 1, 5, 5, 0]);
    assert_fails(ErrorKind::Panic, &["size 0"], || reverse_chunks(&mut x, 0));
}

#[test]
fn collapsed_loops_over_nested_rows() {
    #[target]
    fn number(cube: &mut [Vec<[usize; 3]>], height: usize) {
        #[omp(teams distribute parallel for collapse(3))]
        for i in 0..cube.len() {
            for j in (0..height).rev() {
                let row = 100 * i + 10 * j;
                for k in 1..=2 {
                    cube[i][j][k] = row + k;
                }
            }
        }
    }
    let mut cube = vec![vec![[0; 3]; 2]; 2];
    number(&mut cube, 2);
    assert_eq!(cube, [[[0, 1, 2], [0, 11, 12]], [[0, 101, 102], [0, 111, 112]]]);
    number(&mut cube, 0);
}

#[declare_mapper]
struct Grid {
    nx: usize,
    u: Vec<usize>,
}

#[target]
fn fill(g: &mut Grid, rows: usize, columns: usize) {
    #[omp(teams distribute parallel for collapse(2))]
    for i in 0..rows {
        for j in 0..columns {
            g.u[i * g.nx + j] += 10 * i + j;
        }
    }
}

#[test]
fn strides_are_checked_at_the_launch() {
    let mut grid = Grid { nx: 3, u: vec![0; 6] };
    fill(&mut grid, 2, 2);
    assert_eq!(grid.u, [0, 1, 0, 10, 11, 0]);
    assert_fails(ErrorKind::Race, &["`g.u`", "same element"], || fill(&mut grid, 2, 4));
    assert_eq!(grid.u, [0, 1, 0, 10, 11, 0]);
    grid.nx = usize::MAX / 4;
    assert_fails(ErrorKind::Panic, &["the len is 6"], || fill(&mut grid, 3, 2));
}

#[test]
fn an_iteration_owns_a_run_of_elements() {
    #[target]
    fn spread(y: &mut [usize], z: &mut [usize], n: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..n {
            for d in 0..3 {
                y[3 * i + d] = i + d;
            }
            z[2 * i..2 * i + 2].copy_from_slice(&y[3 * i + 1..3 * i + 3]);
        }
    }
    let (mut y, mut z) = ([0; 6], [0; 4]);
    spread(&mut y, &mut z, 2);
    assert_eq!((y, z), ([0, 1, 2, 1, 2, 3], [1, 2, 2, 3]));
}

#[test]
fn one_half_reads_the_other() {
    #[target]
    fn fold(x: &mut [u32], half: usize, count: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..count {
            x[i] += x[i + half];
        }
    }
    let mut x = [1, 2, 3, 10, 20, 30];
    fold(&mut x, 3, 3);
    assert_eq!(x, [11, 22, 33, 10, 20, 30]);
    assert_fails(ErrorKind::Race, &["`x`"], || fold(&mut x, 2, 3));
}

#[test]
fn a_guard_keeps_an_index_in_bounds() {
    #[target]
    fn shift(out: &mut [i32], x: &[i32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..out.len() {
            out[i] = if i > 0 { x[i - 1] } else { -1 };
            if i + 1 < x.len() {
                out[i] += 10 * x[i + 1];
            }
        }
    }
    let mut out = [0; 3];
    shift(&mut out, &[1, 2, 3]);
    assert_eq!(out, [19, 31, 2]);
}

#[test]
fn a_scatter_takes_a_promise() {
    #[target]
    fn scatter(y: &mut [usize], permutation: &[usize]) {
        #[omp(teams distribute parallel for unsafe(ompx_disjoint(y)))]
        for i in 0..permutation.len() {
            y[permutation[i]] = i;
        }
    }
    let mut y = [0; 4];
    scatter(&mut y, &[2, 0, 3, 1]);
    assert_eq!(y, [1, 3, 0, 2]);
    assert_fails(ErrorKind::Panic, &["the len is 4 but the index is 9"], || scatter(&mut y, &[9]));
}

#[test]
fn schedules_deal_iterations_as_they_say() {
    #[target]
    fn owners(teams: &mut [usize], threads: &mut [usize]) {
        #[omp(teams distribute num_teams(3) dist_schedule(static, 2))]
        for i in 0..teams.len() {
            teams[i] = omp::get_team_num();
        }
        #[omp(parallel for num_threads(3) schedule(static, 2))]
        for i in 0..threads.len() {
            threads[i] = omp::get_thread_num();
        }
    }
    let (mut teams, mut threads) = ([9; 9], [9; 9]);
    owners(&mut teams, &mut threads);
    assert_eq!([teams, threads], [[0, 0, 1, 1, 2, 2, 0, 0, 1]; 2]);
}

#[test]
fn any_geometry_covers_a_loop_once() {
    #[target(num_teams(teams), thread_limit(threads))]
    fn count(hits: &mut [u8], teams: u32, threads: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..hits.len() {
            hits[i] += 1;
        }
        #[omp(teams distribute parallel for schedule(dynamic, 3) dist_schedule(static))]
        for i in 0..hits.len() {
            hits[i] += 2;
        }
        #[omp(teams loop)]
        for hit in hits.iter_mut() {
            *hit += 4;
        }
    }
    for (teams, threads) in [(1, 1), (3, 33), (2, 256), (40, 1024)] {
        let mut hits = vec![0; 4099];
        count(&mut hits, teams, threads);
        assert_eq!(hits, [7; 4099], "{teams} teams of {threads}");
    }
}

#[test]
fn a_header_may_map_and_filter() {
    #[target]
    fn run(x: &[u32], y: &mut [u32], least: u32) -> u32 {
        let mut sum = 0;
        #[omp(teams distribute parallel for reduction(+: sum))]
        for half in x.iter().cloned().filter_map(|it| it.checked_sub(least)).map(|it| it / 2).filter(|it| it % 3 == 0) {
            sum += half;
        }
        #[omp(teams distribute parallel for)]
        for (i, square) in x.iter().map(|it| it * it).rev().enumerate().filter(|&(i, _)| i != 1) {
            y[i] = square;
        }
        sum
    }
    let mut y = [0; 4];
    assert_eq!((run(&[1, 8, 10, 14], &mut y, 2), y), (9, [196, 0, 64, 1]));
}

#[test]
fn the_earliest_iteration_that_leaves_gives_the_result() {
    #[offload]
    fn halves(x: &[u32]) -> Result<Vec<u32>, u64> {
        let mut y = vec![0; x.len()];
        #[omp(target teams distribute parallel for)]
        for i in 0..x.len() {
            y[i] = x[i].is_multiple_of(2).then_some(x[i] / 2).ok_or(x[i])?;
        }
        Ok(y)
    }
    #[target]
    fn find(grid: &[[u8; 40]; 30], wanted: u8, in_teams: bool) -> Option<(usize, usize)> {
        if in_teams {
            #[omp(teams distribute)]
            for (i, row) in grid.iter().enumerate() {
                #[omp(parallel for)]
                for j in 0..row.len() {
                    if row[j] == wanted {
                        return Some((i, j));
                    }
                }
            }
        }
        #[omp(teams distribute parallel for collapse(2))]
        for i in (0..30).rev() {
            for j in 0..40 {
                if grid[i][j] == wanted {
                    return Some((i, j));
                }
            }
        }
        None
    }
    assert_eq!(halves(&[2, 4]), Ok(vec![1, 2]));
    assert_eq!(halves(&Vec::from_iter((0..3000).map(|i| if i < 700 { 0 } else { 9001 - i }))), Err(8301));
    let grid = std::array::from_fn(|i| std::array::from_fn(|j| u8::from((4..20).contains(&i) && j > i)));
    assert_eq!(
        [find(&grid, 1, true), find(&grid, 1, false), find(&grid, 2, true)],
        [Some((4, 5)), Some((19, 20)), None]
    );
}

#[test]
fn a_team_may_return_none_from_a_reversed_loop_over_clones() {
    #[offload]
    fn all_positive(x: &[i32]) -> Option<usize> {
        #[omp(target teams distribute)]
        #[omp(reverse)]
        for value in x.iter().cloned().take(3) {
            if value <= 0 {
                return None;
            }
        }
        Some(x.len())
    }
    assert_eq!([all_positive(&[1, 2, 3, 0]), all_positive(&[1, 0])], [Some(4), None]);
}
