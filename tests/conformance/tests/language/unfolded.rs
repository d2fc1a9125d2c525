//! Methods, macros and variables that hide which elements a loop uses of what it writes.

#![deny(unused, reason = "what is spelled out is still in use")]

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

const EDGE: u32 = 100;

#[declare_mapper]
struct Ring {
    cells: Vec<u32>,
}

impl Ring {
    fn get(&self, i: usize) -> u32 {
        if i >= self.cells.len() {
            return EDGE;
        }
        self.cells[i]
    }

    fn at(&mut self, i: usize) -> &mut u32 {
        &mut self.cells[i]
    }

    /// Its names are the caller's, the other way round.
    fn add(&mut self, step: usize, i: u32) {
        *self.at(step) = self.get(step) + i;
    }
}

#[test]
fn a_method_reads_and_writes_as_its_body_says() {
    let mut ring = Ring { cells: vec![1, 2, 3, 4, 5] };
    add_neighbours(&mut ring, 2);
    assert_eq!(ring.cells, [1 + 2 + 2, 2, 3 + 2 * 4, 4, 5 + 2 * EDGE]);
    let line = format!("panicked at {}:{}", file!(), line!() + 10);
    assert_fails(ErrorKind::Race, &["`ring.cells[i]`", &line], || add_neighbours(&mut ring, 1));
}

#[target]
fn add_neighbours(ring: &mut Ring, step: usize) {
    #[omp(teams distribute parallel for)]
    for i in (0..ring.cells.len()).step_by(step) {
        for _ in 0..2 {
            assert!(matches!(ring.get(i), 1..));
            ring.add(i, ring.get(i + 1));
        }
    }
}

#[test]
#[deny(deprecated, reason = "it is proved")]
fn a_swap_uses_two_elements() {
    #[target]
    fn run(y: &mut [u32], stride: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            y.swap(stride * i, stride * i + 1);
        }
    }
    let mut y = [1, 2, 3, 4];
    run(&mut y, 2);
    assert_eq!(y, [2, 1, 4, 3]);
    assert_fails(ErrorKind::Race, &["`y"], || run(&mut y, 1));
}

#[test]
#[expect(deprecated, reason = "the second loop is checked as it runs")]
fn the_length_of_a_row_is_not_among_its_elements() {
    #[target]
    fn run(y: &mut [Vec<usize>], cells: &[(usize, usize)]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            for j in 0..y[0].len() {
                y[i][j] = 10 * i + j;
            }
        }
        #[omp(teams distribute parallel for)]
        for &(i, j) in cells {
            y[i][j] = y[i].len();
        }
    }
    let mut y = [vec![9; 2], vec![9; 3]];
    run(&mut y, &[(1, 0), (1, 2)]);
    assert_eq!(y, [vec![0, 1], vec![3, 11, 3]]);
    assert_fails(ErrorKind::Race, &["element [1, 0] of `y`"], || run(&mut y, &[(1, 0), (1, 0)]));
}

#[test]
#[expect(deprecated, reason = "without the clause, the check comes with a warning")]
fn a_method_whose_result_is_dropped_may_write() {
    #[derive(Clone, Copy, Plain)]
    struct Count(u32);
    impl Count {
        fn bump(&mut self) {
            self.0 += 1;
        }
    }
    #[target]
    fn run(counts: &mut [Count], places: &[usize]) {
        #[omp(teams distribute parallel for)]
        for &place in places {
            counts[place].bump();
        }
    }
    let mut counts = [Count(0); 3];
    run(&mut counts, &[2, 0]);
    assert_eq!(counts.map(|it| it.0), [1, 0, 1]);
    assert_fails(ErrorKind::Race, &["element 2 of `counts`"], || run(&mut counts, &[2, 2]));
}

#[allow(unused_macros, reason = "rustc sees only its expansions")]
macro_rules! at {
    ($grid:ident[$i:expr, $j:expr]) => {
        $grid[$i * 3 + $j]
    };
}

#[test]
#[deny(deprecated, reason = "it is proved")]
fn a_macro_reads_and_writes_as_its_expansion_says() {
    #[offload]
    fn run(u: &mut [usize], scale: usize) {
        macro_rules! exchange {
            (scaled $a:expr, $b:expr) => {{
                let kept = $a;
                $a = $b * scale;
                $b = kept;
            }};
        }
        #[omp(target teams distribute parallel for)]
        for kept in 0..2 {
            at!(u[kept, 1]) += 1;
            exchange!(scaled at!(u[kept, 0]), at!(u[kept, 1 + 1]));
        }
    }
    let mut u = [1, 2, 3, 4, 5, 6];
    run(&mut u, 10);
    assert_eq!(u, [30, 3, 1, 60, 6, 4]);
}

#[test]
#[deny(deprecated, reason = "it is proved")]
fn a_variable_may_hold_both_indices() {
    #[target]
    fn run(a: &mut ndarray::Array2<usize>) {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            let last = (i, 2);
            a[last] += a[last];
            a.swap([i, 0], [i, 1]);
        }
    }
    let mut a = ndarray::array![[1, 2, 3], [4, 5, 6]];
    run(&mut a);
    assert_eq!(a, ndarray::array![[2, 1, 6], [5, 4, 12]]);
}
