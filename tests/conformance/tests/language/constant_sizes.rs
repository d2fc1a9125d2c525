//! CUDA compiles a kernel again for the sizes with which it runs most. Only the trace can tell.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use conformance::{assert_fails, device, in_own_process};
use omp::ErrorKind;
use omp::prelude::*;

/// Asserts which launches of `work` are of a copy with constant sizes: `c` for those, and `-` for the others.
#[track_caller]
fn assert_launches(after: &str, expected: &str, work: impl FnOnce()) {
    // A copy is refused if it takes more registers, which only cuda-sim can be told not to.
    let variables = [("OMPX_SPECIALISE_AFTER", after), ("LIBOMPTARGET_INFO", "16"), ("CUDA_SIM_REGISTERS", "32")];
    let Some(trace) = in_own_process(&variables, work) else { return };
    let launches = trace.lines().filter(|line| line.contains(" teams of ") && !line.contains("1 teams of 1 threads"));
    let seen: String = launches.map(|line| if line.ends_with("with constant sizes") { 'c' } else { '-' }).collect();
    if device() == "cuda" && std::env::var_os("OMPX_CUDA_DRIVER").is_some() {
        assert_eq!(seen, expected, "{trace}");
    }
}

#[target(map(tofrom: v))]
fn smooth(v: &mut [f32], u: &[f32], rows: usize, columns: usize, weight: f32) {
    #[omp(teams distribute parallel for collapse(2))]
    for i in 1..rows - 1 {
        for j in 0..columns {
            v[i * columns + j] = weight * (u[(i - 1) * columns + j] + u[(i + 1) * columns + j]);
        }
    }
}

fn check_smooth(rows: usize, columns: usize, weight: f32) {
    let (u, mut v) = (Vec::from_iter((0..rows * columns).map(|k| (k * k % 101) as f32)), vec![0.0; rows * columns]);
    let inner = columns..(rows - 1) * columns;
    let at = |k| if inner.contains(&k) { weight * (u[k - columns] + u[k + columns]) } else { 0.0 };
    smooth(&mut v, &u, rows, columns, weight);
    assert_eq!(v, Vec::from_iter((0..rows * columns).map(at)), "{rows} by {columns}");
}

#[test]
fn a_copy_serves_only_its_own_sizes_but_any_data() {
    assert_launches("2", "--c-c-c", || {
        let launches =
            [(9, 20, 1.0), (9, 20, 2.0), (9, 20, 3.0), (20, 9, 4.0), (9, 20, 5.0), (20, 9, 6.0), (20, 9, 7.0)];
        launches.into_iter().for_each(|(rows, columns, weight)| check_smooth(rows, columns, weight));
    });
}

#[test]
fn copies_are_few_and_only_for_much_work() {
    let work = || [5, 6, 7, 8, 9, 10, 5].into_iter().for_each(|columns| check_smooth(12, columns, 0.5));
    assert_launches("0", "cccc--c", work);
    assert_launches("never", "-------", work);
    assert_launches("", &"-".repeat(40), || (0..40).for_each(|_| check_smooth(12, 5, 0.5)));
}

#[test]
fn a_size_may_be_of_any_integer_type() {
    fn pick(x: &[u32], i: usize, (tiny, short, signed, wide): (u8, i16, i32, u64)) -> [u32; 4] {
        let wrapped = |place: i64| x[place.rem_euclid(37) as usize];
        let i = i as i64;
        [i + i64::from(tiny), i * i64::from(short), i + i64::from(signed), (wide >> i) as i64].map(wrapped)
    }
    #[target]
    fn gather(y: &mut [[u32; 4]], x: &[u32], tiny: u8, short: i16, signed: i32, wide: u64) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = pick(x, i, (tiny, short, signed, wide));
        }
    }
    assert_launches("0", "ccc", || {
        let (x, mut y) = (Vec::from_iter(100..137), [[0; 4]; 40]);
        for sizes in
            [(200, -3, -70_000, 0x0123_4567_89ab_cdef), (200, -3, -70_000, 0x0321_4567_89ab_cdef), (0, 9, 5, 7)]
        {
            gather(&mut y, &x, sizes.0, sizes.1, sizes.2, sizes.3);
            assert_eq!(y, std::array::from_fn(|i| pick(&x, i, sizes)));
        }
    });
}

#[test]
fn a_copy_reports_its_panics() {
    const LINE: u32 = line!();
    #[target]
    fn gather(y: &mut [u32], x: &[u32], places: &[usize]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = x[places[i]];
            assert!(y[i] != 13, "unlucky at {i}");
        }
    }
    assert_launches("0", "ccc", || {
        let (mut y, x) = ([0; 3], [11, 12, 13]);
        let place = format!("{}:{}", file!(), LINE + 5);
        assert_fails(ErrorKind::Panic, &["the len is 3 but the index is 8", &place], || gather(&mut y, &x, &[0, 8, 1]));
        assert_fails(ErrorKind::Panic, &["unlucky at 1"], || gather(&mut y, &x, &[0, 2, 1]));
        gather(&mut y, &x, &[1, 0, 1]);
        assert_eq!(y, [12, 11, 12]);
    });
}

#[test]
fn a_kernel_that_shares_the_programs_variables_has_no_copy() {
    #[declare_target]
    static VISITS: AtomicUsize = AtomicUsize::new(0);
    #[target]
    fn visit(y: &mut [usize]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            VISITS.fetch_add(i, Relaxed);
            y[i] = i;
        }
    }
    #[target]
    fn allocate(y: &mut [usize]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = (0..30).filter(|k| k % (i + 1) == 0).collect::<Vec<_>>()[2];
        }
    }
    #[target]
    fn visits() -> usize {
        VISITS.load(Relaxed)
    }
    assert_launches("0", "---", || {
        let mut y = [0; 10];
        visit(&mut y);
        visit(&mut y[..5]);
        assert_eq!(visits(), 45 + 10);
        allocate(&mut y);
        assert_eq!(y, std::array::from_fn(|i| 2 * (i + 1)));
    });
}

#[test]
fn a_launch_with_more_team_memory_than_usual_keeps_its_kernel() {
    #[target]
    fn reverse(x: &mut [u32], len: usize) {
        #[omp(teams distribute dyn_groupprivate(4 * len))]
        for row in x.chunks_exact_mut(len) {
            let mut copy = [0; len];
            #[omp(parallel for)]
            for i in 0..len {
                copy[i] = row[i];
            }
            #[omp(parallel for)]
            for i in 0..len {
                row[i] = copy[len - 1 - i];
            }
        }
    }
    assert_launches("0", "c-", || {
        for len in [100, 14_000] {
            let mut x = Vec::from_iter(0..len as u32);
            reverse(&mut x, len);
            assert_eq!(x, Vec::from_iter((0..len as u32).rev()));
        }
    });
}

#[cfg(omp_cuda)]
mod sim {
    use super::*;

    #[test]
    fn a_copy_that_the_driver_cannot_load_costs_no_launch() {
        const OUT_OF_MEMORY: i32 = 2;
        assert_launches("1", "----c", || {
            check_smooth(9, 20, 1.0);
            conformance::sim::fail_next(c"cuModuleLoadDataEx", OUT_OF_MEMORY);
            [20, 20, 30, 30].into_iter().for_each(|columns| check_smooth(9, columns, 1.0));
        });
    }
}
