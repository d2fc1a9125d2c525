//! Reductions over sections, at the sizes where a GPU's threads, warps and launches each have a copy.

use conformance::in_own_process;
use omp::prelude::*;

/// For elements of 8 bytes.
const LENS: [usize; 3] = [50, 1100, 66_000];

/// Each multiprocessor has copies of its own, and cuda-sim takes seconds to fill an H100's. So only the
/// first test follows the shape that the suite is given.
const SMALL_GPU: (&str, &str) = ("CUDA_SIM_SHAPE", "small");

/// Half of the iterations crowd into three bins.
fn bin(i: usize, len: usize) -> usize {
    if i.is_multiple_of(2) { len - 1 - i % 3 } else { i * 7919 % len }
}

#[target]
fn weigh(h: &mut [f64], n: usize, threads: usize) -> usize {
    let (len, mut skipped) = (h.len(), 0);
    #[omp(teams distribute parallel for thread_limit(threads) reduction(+: h[..], skipped))]
    for i in 0..n {
        if i % 10 == 9 {
            skipped += 1;
            continue;
        }
        h[bin(i, len)] += 1.0 / (1 + i) as f64;
    }
    skipped
}

#[test]
fn sums_in_teams_of_any_size() {
    for (len, threads) in LENS.into_iter().zip([256, 33, 100]) {
        let (mut h, mut expected) = (vec![0.5; len], vec![0.5; len]);
        (0..3010).filter(|i| i % 10 != 9).for_each(|i| expected[bin(i, len)] += 1.0 / (1 + i) as f64);
        assert_eq!(weigh(&mut h, 3010, threads), 301);
        assert!(h.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-12), "{len}");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
struct Best {
    score: u32,
    who: u16,
}

fn better(a: Best, b: Best) -> Best {
    if (b.score, b.who) > (a.score, a.who) { b } else { a }
}

omp!(declare reduction(best: Best: omp_out = better(omp_out, omp_in)) initializer(omp_priv = omp_orig));

#[test]
fn other_operators_and_declared_reductions() {
    #[target]
    fn run(least: &mut [i64], winners: &mut [Best], n: usize) {
        let len = least.len();
        #[omp(teams distribute parallel for reduction(min: least[1..]) reduction(best: winners[..]))]
        for i in 0..n {
            let at = bin(i, len).max(1);
            if (i as i64 % 97) < least[at] {
                least[at] = i as i64 % 97;
            }
            winners[at] = better(winners[at], Best { score: i as u32 % 89, who: i as u16 });
        }
    }
    in_own_process(&[SMALL_GPU], || {
        for len in LENS {
            let mut least: Vec<_> = (0..len as i64).map(|at| at % 120).collect();
            let mut winners: Vec<_> = (0..len as u32).map(|at| Best { score: at % 100, who: 0 }).collect();
            let mut expected = (least.clone(), winners.clone());
            for i in 0..1500 {
                let at = bin(i, len).max(1);
                expected.0[at] = expected.0[at].min(i as i64 % 97);
                expected.1[at] = better(expected.1[at], Best { score: i as u32 % 89, who: i as u16 });
            }
            run(&mut least, &mut winners, 1500);
            assert!((least, winners) == expected, "{len}");
        }
    });
}

#[target]
fn spread(h: &mut [u64], n: usize, width: usize) {
    let len = h.len();
    #[omp(teams distribute parallel for reduction(+: h[..]))]
    for i in 0..n {
        for j in 0..i % width {
            h[(i + 5 * j) % len] += j as u64;
        }
    }
}

#[test]
fn an_iteration_may_update_many_elements() {
    in_own_process(&[SMALL_GPU], || {
        for len in LENS {
            let (mut h, mut expected) = (vec![1; len], vec![1; len]);
            (0..300).for_each(|i| (0..i).for_each(|j| expected[(i + 5 * j) % len] += j as u64));
            spread(&mut h, 300, 300);
            assert!(h == expected, "{len}");
        }
    });
}

fn add_one(part: &mut [u64]) {
    part.iter_mut().for_each(|value| *value += 1);
}

/// The two sections differ in size, and iterations take them in either order.
#[test]
fn an_iteration_sees_one_copy_through_elements_and_slices() {
    #[target]
    fn run(a: &mut [u64], b: &mut [u64]) {
        #[omp(teams distribute parallel for reduction(+: a[..], b[..]))]
        for i in 0..70 {
            a[i % 5] += 2;
            let (first, second) = (a[i % 5], a[7]);
            if i % 3 == 0 {
                add_one(&mut b[..4]);
            }
            if i % 2 == 0 {
                add_one(&mut a[10..20]);
                add_one(&mut b[2..6]);
            }
            (a[7], a[i % 5]) = (second + 1, first + 1);
        }
    }
    in_own_process(&[SMALL_GPU], || {
        for (a_len, b_len) in [(50, 1100), (1100, 66_000), (66_000, 70_000)] {
            let (mut a, mut b) = (vec![0; a_len], vec![0; b_len]);
            run(&mut a, &mut b);
            assert_eq!((&a[..10], &a[10..20]), (&[42, 42, 42, 42, 42, 0, 0, 70, 0, 0][..], &[35; 10][..]));
            assert_eq!(b[..6], [24, 24, 59, 59, 35, 35]);
            assert!(a[20..].iter().chain(&b[6..]).all(|&value| value == 0));
        }
    });
}

#[test]
fn a_slice_may_be_taken_inside_critical_and_before_it() {
    #[target]
    fn run(h: &mut [u64], entered: &mut u32) {
        #[omp(teams distribute parallel for reduction(+: h[..]))]
        for i in 0..70 {
            if i % 2 == 0 {
                add_one(&mut h[..1]);
            }
            #[omp(critical)]
            {
                add_one(&mut h[1..2]);
                *entered += 1;
            }
        }
    }
    in_own_process(&[SMALL_GPU], || {
        for len in LENS {
            let (mut h, mut entered) = (vec![0; len], 0);
            run(&mut h, &mut entered);
            assert_eq!((h[0], h[1], entered), (35, 70, 70));
        }
    });
}

#[test]
fn an_index_outside_a_large_section_panics_and_the_next_loop_works() {
    #[target]
    fn run(h: &mut [u64], stray: usize) {
        #[omp(teams distribute parallel for reduction(+: h[1..]))]
        for i in 0..100 {
            h[if i == 40 { stray } else { 1 }] += 1;
        }
    }
    in_own_process(&[SMALL_GPU], || {
        for len in LENS {
            let mut h = vec![0; len];
            conformance::assert_fails(omp::ErrorKind::Panic, &["outside"], || run(&mut h, 0));
            run(&mut h, 2);
            assert_eq!(h[..4], [0, 99, 1, 0]);
        }
    });
}

#[cfg(omp_cuda)]
mod sim {
    use conformance::sim::count;

    use super::*;

    /// The first launch fills the copies, and the second is the loop.
    #[test]
    fn a_large_section_fills_the_device_in_bounded_memory() {
        // Other tests' kernels make the program have a heap.
        in_own_process(&[SMALL_GPU, ("LIBOMPTARGET_HEAP_SIZE", "65536")], || {
            weigh(&mut vec![0.0; 1 << 18], 5000, 256);
            assert!(count(c"threads of launch 1") >= 2 * 256);
            assert!(count(c"peak device bytes") < 80 << 20);
        });
    }

    #[test]
    fn long_rows_are_not_moved_for_each_update() {
        #[target]
        fn run(h: &mut [[u64; 300]]) {
            #[omp(teams distribute parallel for reduction(+: h[..]))]
            for i in 0..100 {
                h[i % 2][i] += 1;
            }
        }
        in_own_process(&[SMALL_GPU], || {
            let mut h = vec![[0; 300]; 100];
            run(&mut h);
            assert_eq!((&h[0][..3], &h[1][..3]), (&[1, 0, 1][..], &[0, 1, 0][..]));
            assert!(count(c"instructions of launch 1") < 100 * 600, "{}", count(c"instructions of launch 1"));
        });
    }

    #[test]
    fn long_iterations_that_only_add_do_not_wait_for_a_whole_copy() {
        in_own_process(&[SMALL_GPU], || {
            spread(&mut vec![0; 66_000], 200, 200);
            assert!(count(c"longest thread of launch 1") < 66_000);
        });
    }

    #[test]
    fn no_thread_folds_all_the_copies() {
        in_own_process(&[SMALL_GPU], || {
            weigh(&mut [0.0; 4], 2048, 256);
            // There are 2048 copies, and each takes several instructions.
            assert!(count(c"longest thread of launch 2").max(count(c"longest thread of the last launch")) < 2048);
        });
    }

    #[test]
    fn a_section_that_warps_share_repeats_its_bits_in_any_order_of_threads() {
        let [first, second] = ["1", "2"].map(|seed| {
            in_own_process(&[SMALL_GPU, ("CUDA_SIM_SEED", seed)], || {
                let mut h = vec![0.0; 1100];
                weigh(&mut h, 5000, 100);
                eprintln!("{h:?}");
            })
        });
        assert_eq!(first, second);
    }
}
