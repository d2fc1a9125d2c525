//! Team memory that each launch sizes.

use conformance::{assert_fails, in_own_process};
use omp::ErrorKind;
use omp::ext::target_dynamic_shared_alloc;
use omp::prelude::*;

#[target]
fn pass_through_raw_memory(seen: &mut [u8; 2]) {
    #[omp(parallel num_threads(2))]
    {
        let place = target_dynamic_shared_alloc().wrapping_add(252);
        if omp::get_thread_num() == 0 {
            // SAFETY: the caller has set the size to 256, and the others read after the barrier.
            unsafe { place.write(1) };
        }
        omp!(barrier);
        // SAFETY: as above.
        seen[omp::get_thread_num()] = unsafe { place.read() };
    }
}

/// Reverses the numbers below `len` through a team's array.
#[target]
fn first_of_reversed(len: usize, out: &mut [u32; 1]) {
    #[omp(teams num_teams(1))]
    {
        let mut numbers = [0_u32; len];
        #[omp(parallel for)]
        for i in 0..len {
            numbers[i] = (len - 1 - i) as u32;
        }
        out[0] = numbers[0];
    }
}

#[test]
fn the_environment_sizes_it() {
    in_own_process(&[("LIBOMPTARGET_SHARED_MEMORY_SIZE", "256")], || {
        let (mut seen, mut first) = ([0; 2], [0]);
        pass_through_raw_memory(&mut seen);
        first_of_reversed(64, &mut first);
        assert_eq!((seen, first), ([1, 1], [63]));
        assert_fails(ErrorKind::Panic, &["more memory than"], || first_of_reversed(65, &mut first));
        assert!(target_dynamic_shared_alloc().is_null());
    });
    in_own_process(&[("LIBOMPTARGET_SHARED_MEMORY_SIZE", "256M")], || {
        assert_fails(ErrorKind::Limit, &["268435456 bytes of team memory", "limit"], || first_of_reversed(1, &mut [0]));
    });
}

#[target]
fn sums_of_two_arrays(bytes: usize, len: usize, sums: &mut [u64; 3]) {
    #[omp(teams distribute dyn_groupprivate(bytes))]
    for team in 0..3 {
        let marks = [team as u8; len];
        let mut numbers = [0_u64; len];
        #[omp(parallel for)]
        for i in 0..len {
            numbers[i] = i as u64;
        }
        let mut sum = 0;
        #[omp(parallel for reduction(+: sum))]
        for i in 0..len {
            sum += numbers[len - 1 - i] + u64::from(marks[i]);
        }
        sums[team] = sum;
    }
}

#[test]
fn the_clause_sizes_it_past_48_kibibytes() {
    let mut sums = [0; 3];
    sums_of_two_arrays(9 * 6000, 6000, &mut sums);
    assert_eq!(sums, [0, 6000, 12000].map(|marks| marks + 5999 * 3000));
    assert_fails(ErrorKind::Panic, &["`dyn_groupprivate`"], || sums_of_two_arrays(9 * 16 - 1, 16, &mut sums));
    // A driver for CPUs may offer a whole cache.
    let bytes = if conformance::device() == "opencl" { 300_000_000 } else { 300_000 };
    assert_fails(ErrorKind::Limit, &[&format!("{bytes} bytes"), "limit"], || sums_of_two_arrays(bytes, 1, &mut sums));
}
