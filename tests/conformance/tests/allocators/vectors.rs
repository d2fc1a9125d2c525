//! `Vec`, `Box` and `String`, made inside a region.

use omp::prelude::*;

#[repr(align(512))]
struct Aligned(u64);

/// It grows, shrinks, zeroes, nests and over-aligns.
fn mix(seed: usize) -> u64 {
    let mut odd = Vec::new();
    (0..seed).for_each(|i| odd.push(Box::new(2 * i as u64 + 1)));
    odd.truncate(seed / 2);
    odd.shrink_to_fit();
    let (zeros, aligned) = (vec![0_u16; seed + 3], std::hint::black_box(Box::new(Aligned(seed as u64))));
    assert!((&raw const *aligned).addr().is_multiple_of(512) && zeros.iter().all(|&zero| zero == 0));
    let text = format!("{}-{}", odd.iter().map(|it| **it).sum::<u64>(), aligned.0);
    text.bytes().fold(0, |hash, byte| hash * 31 + u64::from(byte))
}

#[test]
fn threads_teams_and_the_region_each_have_their_own() {
    #[target]
    fn run(results: &mut [[u64; 9]]) {
        let seeds: Vec<_> = (0..9).map(|i| 3 * i).collect();
        #[omp(teams distribute thread_limit(9))]
        for row in results.iter_mut() {
            let mut scratch = vec![0; 9];
            #[omp(parallel for)]
            for i in 0..9 {
                scratch[i] = mix(seeds[i]);
            }
            row.copy_from_slice(&scratch);
        }
    }
    let mut results = [[0; 9]; 3];
    run(&mut results);
    assert_eq!(results, [std::array::from_fn(|i| mix(3 * i)); 3]);
}

#[cfg(omp_gpu)]
#[test]
fn a_full_heap_is_an_error_and_a_panic_leaks_nothing() {
    #[target]
    fn hold(vectors: usize) -> usize {
        std::hint::black_box(Vec::from_iter((0..vectors).map(|_| Vec::<u8>::with_capacity(10_000)))).len()
    }

    #[target]
    fn regrow(mapped: &mut Vec<u8>) {
        mapped.push(2);
    }

    if omp::get_num_devices() == 0 {
        return conformance::skip("there is no GPU");
    }
    conformance::in_own_process(&[("LIBOMPTARGET_HEAP_SIZE", "64K")], || {
        for _ in 0..2 {
            assert_eq!([hold(5), hold(5)], [5, 5]);
            conformance::assert_fails(omp::ErrorKind::Panic, &["LIBOMPTARGET_HEAP_SIZE"], || hold(7));
        }
        let mut mapped = vec![1];
        conformance::assert_fails(omp::ErrorKind::Mapping, &["`mapped`"], || regrow(&mut mapped));
        assert_eq!(mapped, [1]);
    });
}
