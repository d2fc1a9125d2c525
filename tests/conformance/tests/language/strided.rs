//! Writes that are proved though they are not spelled `y[i * n + j]`.

#![deny(deprecated, reason = "none of these is checked as it runs")]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use conformance::{assert_fails, in_own_process};
use nalgebra::{Matrix2x3, Vector2};
use ndarray::{Array1, Array2, ShapeBuilder};
use omp::ErrorKind;
use omp::prelude::*;

/// Runs `test`, and asserts that no launch of it has fallen back on claims.
#[track_caller]
fn is_proved(test: impl FnOnce()) {
    let Some(errors) = in_own_process(&[("OMPX_SUMMARY", "true")], test) else { return };
    assert!(errors.contains("omp summary") && !errors.contains("checked as it runs"), "{errors}");
}

#[offload]
fn number(a: &mut Array2<usize>, sums: &mut Array1<usize>, m: &mut Matrix2x3<usize>, rows: usize) {
    #[omp(target teams distribute parallel for)]
    for i in 0..rows {
        for j in 0..a.ncols() {
            a[[i, j]] = 10 * i + j;
            sums[i] += a[(i, j)];
        }
        for j in 0..3 {
            m[(i, j)] = 10 * i + j;
        }
    }
}

#[test]
fn arrays_and_matrices_take_their_own_indices() {
    is_proved(|| {
        for is_column_major in [false, true] {
            let (mut a, mut sums, mut m) =
                (Array2::zeros((2, 4).set_f(is_column_major)), Array1::zeros(2), Matrix2x3::zeros());
            number(&mut a, &mut sums, &mut m, 2);
            assert_eq!(a, ndarray::array![[0, 1, 2, 3], [10, 11, 12, 13]]);
            assert_eq!((sums.to_vec(), m), (vec![6, 46], Matrix2x3::new(0, 1, 2, 10, 11, 12)));
            assert_fails(ErrorKind::Panic, &["ndarray: index", "strided.rs:23"], || {
                number(&mut a, &mut sums, &mut m, 3)
            });
        }
    });
}

#[test]
fn a_grid_of_the_users_own_must_lend_what_it_says() {
    #[declare_mapper]
    struct Grid {
        cells: Vec<usize>,
        pitch: usize,
    }
    impl omp::Strided<2> for Grid {
        type Element = usize;

        fn lend(&mut self) -> (&mut [usize], [usize; 2], [usize; 2]) {
            (&mut self.cells, [2, 3], [self.pitch, 1])
        }
    }
    #[target]
    fn run(grid: &mut Grid, shift: usize) {
        #[omp(teams distribute parallel for collapse(2))]
        for i in 0..2 {
            for j in 0..3 {
                grid[(i, j + shift)] = 10 * i + j + 1;
            }
        }
    }
    is_proved(|| {
        let mut grid = Grid { cells: vec![0; 7], pitch: 4 };
        run(&mut grid, 0);
        assert_eq!(grid.cells, [1, 2, 3, 0, 11, 12, 13]);
        assert_fails(ErrorKind::Panic, &["the len is 3 but the index is 3"], || run(&mut grid, 1));
        for (pitch, words) in [(2, "must nest"), (5, "exceed its buffer")] {
            assert_fails(ErrorKind::Panic, &[words], || run(&mut Grid { cells: vec![0; 7], pitch }, 0));
        }
    });
}

/// Two buffers, of which it lends one.
#[derive(Clone, Copy, Default, Plain)]
struct Pair {
    current: usize,
    loans: u32,
    buffers: [[u32; 4]; 2],
}

impl omp::Strided<1> for Pair {
    type Element = u32;

    fn lend(&mut self) -> (&mut [u32], [usize; 1], [usize; 1]) {
        self.loans += 1;
        (&mut self.buffers[self.current], [4], [1])
    }
}

#[test]
fn one_thread_lends_a_teams_grid() {
    #[target]
    fn run(out: &mut [Pair]) {
        #[omp(teams distribute thread_limit(4))]
        for team in 0..out.len() {
            let mut pair = Pair::default();
            #[omp(parallel for)]
            for i in 0..4 {
                pair[i] = 7;
            }
            out[team] = pair;
        }
    }
    let mut out = [Pair::default(); 2];
    run(&mut out);
    assert_eq!(out.map(|it| (it.loans, it.buffers)), [(1, [[7; 4], [0; 4]]); 2]);
}

#[test]
fn a_stale_grid_does_not_lend() {
    #[offload]
    fn run() -> Pair {
        let mut pair = Pair::default();
        #[omp(target data map(tofrom: pair))]
        {
            #[omp(target)]
            {
                pair.current = 1;
            }
            #[omp(target teams distribute parallel for)]
            for i in 0..4 {
                pair[i] = 7;
            }
        }
        pair
    }
    match omp::catch(run) {
        // The device works in the host's memory.
        Ok(pair) => assert_eq!(pair.buffers, [[0; 4], [7; 4]]),
        Err(error) => assert_eq!((error.kind(), error.variable()), (ErrorKind::Mapping, Some("pair"))),
    }
}

#[test]
fn an_elements_fields_are_apart() {
    #[derive(Clone, Copy, Plain)]
    struct Particle {
        position: Vector2<f64>,
        force: Vector2<f64>,
    }
    #[target]
    fn pull(p: &mut [Particle]) {
        #[omp(teams distribute parallel for)]
        for i in 0..p.len() {
            for j in 0..p.len() {
                p[i].force += p[j].position - p[i].position;
            }
        }
    }
    is_proved(|| {
        let at = |x| Particle { position: Vector2::new(x, 1.0), force: Vector2::zeros() };
        let mut particles = [0.0, 1.0, 5.0].map(at);
        pull(&mut particles);
        assert_eq!(particles.map(|it| it.force), [6.0, 3.0, -9.0].map(|x| Vector2::new(x, 0.0)));
    });
}

#[test]
fn fields_that_a_deref_leads_to_are_not_taken_to_be_apart() {
    #[target]
    fn run(v: &mut [Vector2<u32>], shift: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            v[i].x = v[i + shift].y;
        }
    }
    let mut v = [1, 2, 3, 4].map(|y| Vector2::new(0, y));
    run(&mut v, 2);
    assert_eq!(v.map(|it| it.x), [3, 4, 0, 0]);
    assert_fails(ErrorKind::Race, &["element 1 of `v`"], || run(&mut v, 1));
}

#[test]
fn the_count_of_an_inner_enumerate_is_affine() {
    const SIGNS: [i32; 2] = [1, -1];
    #[target]
    fn run(y: &mut [i32], x: &[i32], width: usize) {
        #[omp(teams distribute parallel for)]
        for (i, row) in x.chunks(width).enumerate() {
            for (j, value) in row.iter().enumerate() {
                for (k, sign) in SIGNS.iter().enumerate() {
                    y[2 * (i * width + j) + k] = sign * value;
                }
            }
        }
    }
    is_proved(|| {
        let mut y = [0; 10];
        run(&mut y, &[1, 2, 3, 4, 5], 3);
        assert_eq!(y, [1, -1, 2, -2, 3, -3, 4, -4, 5, -5]);
    });
}

const fn at(i: usize, j: usize, columns: usize) -> usize {
    i * columns + j
}

#[test]
fn a_function_or_a_macro_may_give_the_index() {
    #[derive(Clone, Copy, Plain)]
    struct Layout(usize);
    impl Layout {
        fn transposed(&self, i: usize, j: usize) -> usize {
            at(j, i, self.0)
        }
    }
    #[offload]
    fn run(y: &mut [usize], z: &mut [usize], layout: &Layout, columns: usize) {
        macro_rules! at {
            ($i:ident, $j:expr) => {
                $i * columns + $j
            };
        }
        #[omp(target teams distribute parallel for)]
        for i in (0..2).rev() {
            for j in 1..4 {
                let left = j - 1;
                y[at(i, left, columns)] = 10 * i + j;
                z[layout.transposed(i, left)] = y[at!(i, j - 1)];
            }
        }
    }
    is_proved(|| {
        let [mut y, mut z] = [[0; 6]; 2];
        run(&mut y, &mut z, &Layout(2), 3);
        assert_eq!([y, z], [[1, 2, 3, 11, 12, 13], [1, 11, 2, 12, 3, 13]]);
        assert_fails(ErrorKind::Race, &["`y[at(i, left, columns)]`", "overlap"], || run(&mut y, &mut z, &Layout(2), 2));
        assert_eq!(y, [1, 2, 3, 11, 12, 13]);
    });
}

#[test]
fn a_wrong_guess_costs_neither_a_result_nor_an_error() {
    /// It is affine but for two places in the middle.
    fn swapped(i: usize, [a, b]: [usize; 2]) -> usize {
        [(5, a), (7, b)].iter().find(|&&(from, _)| from == i).map_or(i, |&(_, to)| to)
    }
    fn pair(i: usize) -> std::ops::Range<usize> {
        2 * i..2 * i + 2
    }
    #[target]
    fn run(y: &mut [usize], z: &mut [usize], targets: [usize; 2]) {
        #[omp(teams distribute parallel for)]
        for i in 0..10 {
            y[swapped(i, targets)] = i;
            z[pair(i)].fill(i);
        }
    }
    let (mut y, mut z) = ([0; 10], [0; 20]);
    run(&mut y, &mut z, [7, 5]);
    assert_eq!((y, z), ([0, 1, 2, 3, 4, 7, 6, 5, 8, 9], std::array::from_fn(|k| k / 2)));
    assert_fails(ErrorKind::Race, &["element 7 of `y`"], || run(&mut y, &mut z, [7, 7]));
}

#[test]
fn a_long_test_of_a_guess_is_made_once_for_the_same_inputs() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    /// It exchanges `first` and its successor.
    fn place(i: usize, first: usize) -> usize {
        #[cfg(not(omp_gpu))]
        CALLS.fetch_add(1, Relaxed);
        if i == first { i + 1 } else { i - usize::from(i == first + 1) }
    }
    #[target]
    fn run(y: &mut [usize], first: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[place(i, first)] = i;
        }
    }
    let calls = [2000, 2000, 500].map(|first| {
        let mut y = [0; 1024];
        run(&mut y, first);
        let calls = CALLS.swap(0, Relaxed);
        assert_eq!(y[499..503], if first == 500 { [499, 501, 500, 502] } else { [499, 500, 501, 502] });
        calls
    });
    // The body makes one call for each element, and the guess a few.
    assert!(cfg!(omp_gpu) || (calls[0] > 2 * 1024 && calls[1] < 1024 + 10), "{calls:?}");
}
