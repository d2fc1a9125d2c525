//! Closures that capture, `omp::region!`, and the closures of `declare reduction`.

use std::convert::identity;
use std::hint::black_box;
use std::ops::Add;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ndarray::Array2;
use omp::prelude::*;

const N: usize = 70;

#[target]
fn tabulate(f: impl Fn(usize) -> f64, y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = f(i);
    }
}

/// The device's calls give what the host's do.
#[track_caller]
fn assert_crosses(f: impl Fn(usize) -> f64 + Sync) {
    let (expected, mut y): (Vec<_>, _) = ((0..N).map(&f).collect(), [-1.0; N]);
    tabulate(f, &mut y);
    assert_eq!(y[..], expected);
}

fn ramp(step: f64) -> Vec<f64> {
    (0..N).map(|i| step * i as f64).collect()
}

#[test]
fn a_move_closure_crosses_with_its_plain_values() {
    let (a, is_odd, shift, table) = black_box((2.5, true, Some(7_u8), [1.0, 2.0, 4.0]));
    assert_crosses(move |i| if (i % 2 == 1) == is_odd { a * table[i % 3] } else { shift.map_or(0.0, f64::from) });
}

struct Grid {
    offset: f64,
    weights: Vec<f64>,
    _label: String,
}

fn square(x: f64) -> f64 {
    x * x
}

fn total(terms: impl Iterator<Item = f64>) -> f64 {
    terms.sum()
}

#[test]
fn a_marked_closure_maps_what_it_uses() {
    let (a, x, large) = (black_box(2.0), ramp(1.0), [0.5; 500]);
    let (part, grid) = (Some(&x[1..4]), &Grid { offset: 3.0, weights: ramp(0.25), _label: "stays".into() });
    let matrix = &Array2::from_shape_fn((N, 2), |(i, j)| (3 * i + j) as f64);
    let f = omp::closure!(|i| {
        let sum = total(part.unwrap().iter().map(|x| a * x));
        square(x[i]) + grid.offset * grid.weights[i] + identity(large[identity(7 * i)]) + matrix[[i, 1]] + sum
    });
    assert_eq!(f(2), 4.0 + 1.5 + 0.5 + 7.0 + 12.0);
    assert_crosses(f);
}

fn scaled(f: impl Fn(usize) -> f64 + Sync, factors: Vec<f64>) -> impl Fn(usize) -> f64 + Sync {
    omp::closure!(move |i| f(i) * factors[i])
}

#[test]
fn marked_closures_call_others_and_may_own_buffers() {
    let (x, b) = (ramp(1.0), black_box(3.0));
    let plus = move |value: f64| value + b;
    let f = scaled(omp::closure!(|i| plus(x[i])), ramp(2.0));
    let f = omp::closure!(|i| f(i) - f(i / 2));
    assert_eq!(f(4), 56.0 - 20.0);
    assert_crosses(f);
}

#[test]
#[offload]
fn a_marked_closure_reads_the_devices_copies_and_changes_atomics() {
    let (mut x, mut small, calls, mut y) = (ramp(1.0), [0.0; 2], AtomicU32::new(0), [0.0; N]);
    #[omp(target data map(to: x, small))]
    {
        #[omp(target)]
        {
            (x[5], small[1]) = (50.0, 0.5);
        }
        let counted = omp::closure!(|i| {
            calls.fetch_add(1, Relaxed);
            x[i] + small[1]
        });
        tabulate(counted, &mut y);
    }
    assert_eq!((y[4], y[5], calls.into_inner()), (4.5, 50.5, N as u32));
}

#[test]
fn a_marked_closure_sees_the_fields_that_a_mapper_leaves_on_the_host() {
    #[declare_mapper(map(factor))]
    struct Logged {
        factor: f64,
        log: Mutex<Vec<usize>>,
    }
    impl Logged {
        fn note(&self, i: usize) -> f64 {
            self.log.lock().unwrap().push(i);
            self.factor
        }
    }
    let logged = Logged { factor: 2.0, log: Mutex::default() };
    assert_eq!(omp::closure!(|i| logged.note(i))(9), 2.0);
    assert_eq!(logged.log.into_inner().unwrap(), [9]);
}

#[test]
#[offload]
fn a_closure_of_the_same_function_needs_no_mark() {
    let (u, width) = (Array2::from_shape_fn((6, 5), |(i, j)| (i * i + 7 * j) as f64), black_box(5));
    let at = |i: usize, j: usize| u[[i, j]];
    let around = |i, j| at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1);
    let place = |i: usize, j: usize| i * width + j;
    let mut v = [0.0; 30];
    #[omp(target teams distribute parallel for collapse(2))]
    for i in 1..5 {
        for j in 1..4 {
            v[place(i, j)] = around(i, j);
        }
    }
    let is_inner = |i, j| (1..5).contains(&i) && (1..4).contains(&j);
    assert!(u.indexed_iter().all(|((i, j), u)| v[place(i, j)] == if is_inner(i, j) { 4.0 * u + 2.0 } else { 0.0 }));
}

#[test]
#[offload]
fn an_index_from_a_closure_is_the_one_that_the_device_finds() {
    let (mut places, mut y): (Vec<_>, _) = ((0..N).collect(), [0; N]);
    let plus = black_box(|step| move |i| i + step)(1);
    #[omp(target data map(to: places))]
    {
        #[omp(target)]
        places.reverse();
        let place = |i: usize| places[i];
        #[omp(target teams distribute parallel for)]
        for i in 0..N {
            y[place(i)] = Some(i).map_or(0, plus);
        }
    }
    assert!(y.into_iter().eq((1..=N).rev()));
}

#[test]
fn a_region_may_borrow_a_closure_and_make_its_own() {
    #[target]
    fn relative(y: &mut [f64], f: &impl Fn(usize) -> f64) {
        let last = f(y.len() - 1);
        let share = |i| f(i) / last;
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = share(i);
        }
    }
    let (x, mut y) = (ramp(2.0), [0.0; 5]);
    relative(&mut y, &omp::closure!(|i| x[i]));
    assert_eq!(y, [0.0, 0.25, 0.5, 0.75, 1.0]);
}

#[test]
fn a_host_construct_calls_any_closure_in_place() {
    let (words, mut lengths) = (["one".to_owned(), "three".to_owned()], [0; 2]);
    let length = |i: usize| words[i].len();
    omp::region! {
        #[omp(parallel for)]
        for i in 0..2 {
            lengths[i] = length(i);
        }
    }
    assert_eq!(lengths, [3, 5]);
}

macro_rules! parallel_for {
    ($i:ident in $range:expr => $body:expr) => {
        omp::region! {
            #[omp(target teams distribute parallel for)]
            for $i in $range {
                $body;
            }
        }
    };
}

#[test]
fn a_region_stands_in_a_closure_or_a_macro() {
    let (a, x, mut y) = (black_box(2.0), ramp(1.0), ramp(3.0));
    let axpy = |y: &mut [f64], n: usize| {
        omp::region! {
            #[omp(target teams distribute parallel for)]
            for i in 0..n {
                y[i] += a * x[i];
            }
        }
    };
    axpy(&mut y, N);
    let twice = omp::closure!(|i: usize| 2.0 * x[i]);
    parallel_for!(i in 0..N => y[i] += twice(i));
    assert_eq!(y, ramp(7.0));

    let (mut grid, mut sum) = (Grid { offset: a, weights: y, _label: String::new() }, 0.0);
    omp::region! {
        #[omp(target data map(tofrom: grid.weights))]
        {
            #[omp(target teams distribute parallel for reduction(+: sum))]
            for value in grid.weights.iter_mut() {
                sum += square(*value);
                *value = grid.offset;
            }
        }
    }
    assert_eq!((sum, grid.weights), (49.0 * ((N - 1) * N * (2 * N - 1) / 6) as f64, vec![2.0; N]));
}

#[test]
fn a_declared_reduction_may_use_its_functions_types_and_closures() {
    #[target]
    fn map_reduce<T: Plain, R: Plain>(x: &[T], identity: R, map: impl Fn(T) -> R, combine: impl Fn(R, R) -> R) -> R {
        omp!(declare reduction(user: R: omp_out = combine(omp_out, omp_in)) initializer(omp_priv = identity));
        let mut result = identity;
        #[omp(teams distribute parallel for reduction(user: result))]
        for &value in x {
            result = combine(result, map(value));
        }
        result
    }
    let (x, shift): (Vec<i64>, _) = ((0..300).map(|i| (i * 37 + 11) % 101).collect(), black_box(500));
    assert_eq!(map_reduce(&x, i64::MIN, move |value| value - shift, i64::max), 100 - 500);

    #[target]
    fn by_rows<T: Plain>(x: &[[T; 8]], results: &mut [T], first: impl Fn() -> T, combine: impl Fn(T, T) -> T) {
        omp!(declare reduction(user: T: combine) initializer(omp_priv = first()));
        #[omp(teams distribute)]
        for row in 0..x.len() {
            let mut result = first();
            #[omp(parallel for reduction(user: result))]
            for column in 0..8 {
                result = combine(result, x[row][column]);
            }
            results[row] = result;
        }
    }
    let (one, mut products) = (black_box(1), [0; 2]);
    by_rows(&[[1, 2, 3, 4, 5, 6, 7, 8], [2; 8]], &mut products, move || one, |a, b| a * b);
    assert_eq!(products, [40320, 256]);
}

omp!(declare reduction<T: Copy + Default + Add<Output = T>>(pairs: (T, T): |a, b| (a.0 + b.0, a.1 + b.1)));

#[test]
#[offload]
fn a_declared_reduction_may_be_generic() {
    let mut moments = (1_u32, 0);
    #[omp(target teams distribute parallel for reduction(pairs: moments))]
    for i in 0..100 {
        moments = (moments.0 + 1, moments.1 + i);
    }
    assert_eq!(moments, (101, 4950));
}

#[target]
fn moved_and_used_again(y: &mut [usize], x: &[usize], n: usize) -> usize {
    let shifted = move |at: usize| at + n;
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        let scaled = move |at: usize| x[at] * n;
        y[i] = scaled(i) + x[i] + n;
    }
    shifted(1) + n
}

#[test]
fn a_move_closure_leaves_a_region_its_variables() {
    let mut y = [0; 2];
    assert_eq!((moved_and_used_again(&mut y, &[1, 2], 10), y), (21, [21, 32]));
}
