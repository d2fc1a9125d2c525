//! `target data`: every way out of it, and values that move inside it.

use std::panic::{self, AssertUnwindSafe};

use conformance::library::increment;
use omp::prelude::*;

use crate::support::*;

#[offload]
pub fn jacobi(u: &mut Vec<f64>, v: &mut Vec<f64>, n: usize, steps: usize) {
    #[omp(target data map(tofrom: u) map(to: v))]
    for step in 0..steps {
        #[omp(target teams distribute parallel for collapse(2))]
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let k = i * n + j;
                v[k] = 0.25 * (u[k - 1] + u[k + 1] + u[k - n] + u[k + n]);
            }
        }
        std::mem::swap(u, v);
        if step % 100 == 0 {
            omp!(target update from(u[n..2 * n]));
            println!("{}", u[n + 1]);
        }
    }
}

#[test]
fn jacobi_swaps_its_buffers_and_matches_serial_rust() {
    const N: usize = 9;
    for steps in [0, 1, 4, 7] {
        let start: Vec<f64> = (0..N * N).map(|k| (k * k % 17) as f64).collect();
        let (mut u, mut v, mut expected) = (start.clone(), start.clone(), start);
        jacobi(&mut u, &mut v, N, steps);
        for _ in 0..steps {
            let old = expected.clone();
            for k in (N..N * N - N).filter(|k| (1..N - 1).contains(&(k % N))) {
                expected[k] = 0.25 * (old[k - 1] + old[k + 1] + old[k - N] + old[k + N]);
            }
        }
        assert_eq!(u, expected);
        assert!(!is_present(&u[0]) && !is_present(&v[0]));
    }
}

#[test]
fn return_and_question_mark_copy_back_and_unmap() {
    #[offload]
    fn count(x: &mut i32, text: &str) -> Result<i32, std::num::ParseIntError> {
        #[omp(target data map(tofrom: x))]
        {
            increment(x);
            if text.parse::<i32>()? == 0 {
                return Ok(*x);
            }
            increment(x);
        }
        Ok(*x)
    }

    let mut x = 1;
    assert_eq!((count(&mut x, "0"), x, is_present(&x)), (Ok(1), 2, false));
    assert_eq!((count(&mut x, "?").is_err(), x, is_present(&x)), (true, 3, false));
    assert_eq!((count(&mut x, "1"), x, is_present(&x)), (Ok(5), 5, false));
}

#[test]
#[offload]
fn break_and_continue_copy_back_and_unmap() {
    let mut x = 0;
    for round in 0.. {
        assert_eq!((x, is_present(&x)), (round, false));
        #[omp(target data map(tofrom: x))]
        {
            increment(&mut x);
            if round < 2 {
                continue;
            } else if round == 2 {
                break;
            }
        }
        unreachable!();
    }
    assert_eq!((x, is_present(&x)), (3, false));
}

#[test]
#[offload]
fn a_panic_copies_back_and_unmaps() {
    let (mut x, a) = (1, DIGITS);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        #[omp(target data map(tofrom: x) map(to: a))]
        {
            increment(&mut x);
            assert!(!is_present(&a), "leaving");
        }
    }));
    assert_eq!((outcome.is_err(), x, is_present(&x), is_present(&a)), (true, 2, false, false));
}

#[test]
#[offload]
fn only_the_outermost_region_copies() {
    let mut x = 1;
    #[omp(target data map(tofrom: x))]
    {
        #[omp(target data map(tofrom: x))]
        {
            increment(&mut x);
        }
        assert_eq!((x, on_device(&x)), (1, 2));
    }
    assert_eq!(x, 2);
}

#[test]
#[offload]
fn a_missing_update_shows_on_both_sides() {
    let mut x = 1;
    #[omp(target data map(to: x))]
    {
        x = 10;
        increment(&mut x);
        assert_eq!(x, 10);
        omp!(target update from(x));
        assert_eq!(x, 2);
        x = 20;
        omp!(target update to(x));
        increment(&mut x);
        assert_eq!(on_device(&x), 21);
    }
    assert_eq!(x, 20);
}

#[test]
#[offload]
fn a_vector_that_moves_stays_mapped() {
    let v = vec![1, 2];
    let mut moved;
    #[omp(target data map(to: v))]
    {
        moved = Box::new(v);
        increment(&mut moved[1]);
        assert_eq!(*moved, [1, 2]);
        omp!(target update from(moved));
    }
    assert_eq!((is_present(&moved[0]), *moved), (false, vec![1, 3]));
}

#[test]
#[offload]
fn from_applies_to_the_buffer_that_the_name_holds_at_the_exit() {
    let (mut u, mut v) = (vec![1], vec![10]);
    #[omp(target data map(tofrom: u) map(to: v))]
    {
        increment(&mut u[0]);
        increment(&mut v[0]);
        std::mem::swap(&mut u, &mut v);
    }
    assert_eq!((u, v), (vec![11], vec![1]));
}

#[test]
#[offload]
fn a_data_region_has_a_value() {
    let a = DIGITS;
    let seen = #[omp(target data map(to: a))]
    {
        on_device(&a[5])
    };
    assert_eq!((seen, is_present(&a)), (5, false));
}

#[test]
#[offload]
fn storage_that_is_not_copied_in_holds_valid_values() {
    let (mut flags, mut numbers) = ([true, false], [0_u32; 2]);
    #[omp(target data map(from: flags) map(alloc: numbers))]
    {
        fill_on_device(&numbers, 1);
        numbers[0] = 2;
    }
    assert_eq!((flags.map(u8::from), numbers), ([1, 0], [2, 0]));
}

#[test]
#[offload]
fn a_data_regions_variables_can_be_formatted() {
    let mut v = vec![1, 2];
    #[omp(target data map(tofrom: v))]
    assert_eq!(format!("{v:?}"), "[1, 2]");
}
