//! The stack of a recursion, and large frames.

use conformance::in_own_process;
use omp::prelude::*;

/// Each level keeps 64 bytes until the deeper ones have returned.
fn descend(above: &[u64; 8], depth: usize) -> u64 {
    let mut own = *above;
    own[depth % 7] += 1;
    if depth == 0 { 0 } else { descend(&own, depth - 1).rotate_left(1) ^ own[depth % 8] }
}

#[target]
fn on_device(depth: usize) -> u64 {
    descend(&[0; 8], depth)
}

/// An H100 reserves 4 GiB for the default stacks, and 25 GiB for the larger ones.
mod large {
    use super::*;

    #[test]
    fn a_recursion_has_more_than_the_drivers_kibibyte() {
        assert_eq!(on_device(40), descend(&[0; 8], 40));
    }

    #[test]
    fn the_environment_gives_it_more() {
        in_own_process(&[("LIBOMPTARGET_STACK_SIZE", "96K")], || assert_eq!(on_device(300), descend(&[0; 8], 300)));
    }
}

/// Only `seed` says which elements are read, so the array must exist.
#[inline(never)]
fn shuffle<const N: usize>(seed: usize, inner: impl Fn(usize) -> usize) -> usize {
    let mut table = [1; N];
    (0..8).for_each(|step| table[(seed + 31 * step) % N] += seed + step);
    let first = inner(seed + 1);
    (0..16).fold(first, |sum, step| 3 * sum % 1009 + table[(seed + 31 * step / 2) % N])
}

fn nested(seed: usize) -> usize {
    shuffle::<{ 16 << 10 }>(seed, |seed| shuffle::<1024>(seed, |seed| seed))
}

/// The call through a pointer stays a call.
fn apart(seed: usize) -> usize {
    let inners: [fn(usize) -> usize; 2] =
        [|seed| shuffle::<600>(seed, |seed| seed), |seed| shuffle::<700>(seed, |_| 0)];
    shuffle::<800>(seed, inners[seed % 2])
}

#[target]
fn alone(seed: usize) -> usize {
    nested(seed)
}

#[target]
fn in_each_thread(results: &mut [usize], threads: usize) {
    #[omp(teams distribute parallel for thread_limit(threads))]
    for i in 0..results.len() {
        results[i] = apart(i);
    }
}

fn each_thread_has_its_own(len: usize, threads: usize) {
    let mut results = vec![0; len];
    in_each_thread(&mut results, threads);
    assert_eq!(results, (0..len).map(apart).collect::<Vec<_>>());
}

#[test]
fn large_frames_lie_apart() {
    assert_eq!(alone(5), nested(5));
    each_thread_has_its_own(70, 33);
}

#[cfg(omp_cuda)]
mod sim {
    use conformance::assert_fails;
    use conformance::library::increment;
    use conformance::sim::count;

    use super::*;

    const SMALL_HEAP: (&str, &str) = ("LIBOMPTARGET_HEAP_SIZE", "64K");

    #[test]
    fn only_a_kernel_that_recurses_costs_the_memory() {
        in_own_process(&[], || {
            increment(&mut 0);
            assert_eq!(count(c"cuCtxSetLimit"), 0);
            (1..3).for_each(|depth| _ = on_device(depth));
            assert_eq!(count(c"cuCtxSetLimit"), 1);
        });
    }

    #[test]
    fn a_large_frame_takes_memory_only_for_the_threads_that_run() {
        in_own_process(&[("CUDA_SIM_SHAPE", "h100"), SMALL_HEAP], || {
            assert_eq!(alone(9), nested(9));
            assert!(count(c"peak device bytes") < 1 << 20, "{}", count(c"peak device bytes"));
        });
    }

    /// The device holds 64 of these teams.
    #[test]
    fn more_teams_than_run_at_once_take_turns_with_the_frames() {
        in_own_process(&[("CUDA_SIM_SHAPE", "small"), ("LIBOMPTARGET_STACK_SIZE", "1K"), SMALL_HEAP], || {
            each_thread_has_its_own(900, 3);
            let frames = count(c"peak device bytes") - count(c"local bytes");
            assert!(count(c"teams") > 64 && frames < 900 * size_of::<[usize; 800]>() as u64, "{frames}");
        });
    }

    #[test]
    fn too_large_a_stack_is_refused_only_where_it_is_needed() {
        in_own_process(&[("LIBOMPTARGET_STACK_SIZE", "1G")], || {
            assert_fails(omp::ErrorKind::Driver, &["LIBOMPTARGET_STACK_SIZE"], || on_device(1));
            each_thread_has_its_own(2, 2);
        });
    }

    fn even(depth: usize) -> u64 {
        if depth == 0 { 1 } else { odd(depth - 1).rotate_left(3) ^ 5 }
    }

    fn odd(depth: usize) -> u64 {
        if depth == 0 { 2 } else { even(depth - 1).rotate_left(7) ^ depth as u64 }
    }

    static STEPS: [fn(u32) -> u64; 2] = [|depth| by_pointer(depth).rotate_left(3), |depth| !by_pointer(depth)];

    fn by_pointer(depth: u32) -> u64 {
        if depth == 0 { 3 } else { STEPS[depth as usize % 2](depth - 1) ^ 9 }
    }

    trait Walk {
        fn walk(&self, depth: usize) -> u64;
    }

    impl<const STEP: usize> Walk for [u8; STEP] {
        fn walk(&self, depth: usize) -> u64 {
            let next: [&dyn Walk; 2] = [&[1], &[2, 3]];
            if depth == 0 { 4 } else { next[depth % 2].walk(depth - 1).rotate_left(self[0].into()) ^ STEP as u64 }
        }
    }

    /// Directly, mutually, through a pointer, or through a trait object.
    fn recurse(way: usize, depth: usize) -> u64 {
        match way {
            0 => descend(&[0; 8], depth),
            1 => even(depth),
            2 => by_pointer(depth as u32),
            _ => [5].walk(depth),
        }
    }

    /// One thread goes deep, while the others wait for it at the reduction's barrier.
    #[target]
    fn one_of_many(way: usize, depth: usize) -> u64 {
        let mut all = 0;
        #[omp(teams distribute parallel for reduction(^: all))]
        for i in 0..40 {
            all ^= recurse(way, if i == 35 { depth } else { 2 });
        }
        all
    }

    #[test]
    fn too_deep_a_recursion_is_an_error_that_leaves_the_device_usable() {
        in_own_process(&[("LIBOMPTARGET_STACK_SIZE", "8K")], || {
            for way in 0..4 {
                let named = ["8192 bytes", "LIBOMPTARGET_STACK_SIZE"];
                assert_fails(omp::ErrorKind::Limit, &named, || one_of_many(way, 1 << 20));
                assert_eq!(one_of_many(way, 9), recurse(way, 9) ^ recurse(way, 2));
            }
        });
    }
}
