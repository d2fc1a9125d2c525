//! Kernels that are queued without a wait between them behave as if each had been waited for.

use conformance::assert_fails;
use omp::ErrorKind::Panic;
use omp::prelude::*;

#[test]
#[offload]
fn no_kernel_of_a_region_runs_after_a_panic() {
    let (mut started, mut ended) = (vec![0_u32; 4], vec![0_u32; 4]);
    #[omp(target data map(started, ended))]
    assert_fails(Panic, &[&format!("sequences.rs:{}:", line!() + 7), "at step 3"], || {
        #[omp(target)]
        for step in 0..10 {
            started[0] += 1;
            #[omp(teams distribute parallel for)]
            for i in 0..4 {
                // Each later step would panic too.
                assert!(step + i < 6, "at step {step}");
            }
            #[omp(teams distribute parallel for)]
            for i in 0..4 {
                ended[i] += 1;
            }
            assert!(step < 8, "the host has run ahead");
        }
    });
    assert_eq!((started[0], ended), (4, vec![3; 4]));
}

#[test]
#[offload]
fn nor_does_one_of_a_later_region() {
    let (mut x, mut done) = (vec![0_usize; 2], 0);
    for counts in [false, true] {
        x.fill(0);
        #[omp(target data map(x))]
        assert_fails(Panic, &[&format!("sequences.rs:{}: the region", line!() + 6), "the index is 2"], || {
            loop {
                #[omp(target teams distribute parallel for)]
                for i in 0..1 {
                    x[i] += 1;
                }
                #[omp(target)]
                {
                    let index = x[0] / 3 + 1;
                    x[index] += 1;
                }
                if counts {
                    done += 1;
                }
            }
        });
        assert_eq!(x, [3, 2]);
    }
    assert_eq!(done, 2);
}

#[test]
#[offload]
fn nor_is_data_on_the_device_replaced_after_one() {
    let mut x = vec![0_usize; 1];
    #[omp(target data map(x))]
    assert_fails(Panic, &["at step 0"], || {
        for step in 0..2 {
            #[omp(target map(always, to: x))]
            {
                x[0] += 1;
                assert!(step > 0, "at step {step}");
            }
        }
    });
    assert_eq!(x, [1]);
}

#[test]
#[offload]
fn regions_see_what_those_before_them_and_the_host_have_written() {
    let (mut kept, mut copied, mut weights) = (vec![1_u64; 3], vec![0_u64; 3], vec![0_u64; 3]);
    #[omp(target data map(kept))]
    for step in 1..=3 {
        weights[0] = step;
        #[omp(target teams distribute parallel for)]
        for i in 0..3 {
            kept[i] *= weights[0] + 1;
        }
        #[omp(target)]
        {
            copied[1] += kept[2];
        }
        weights[0] = copied[1];
        #[omp(target)]
        {
            kept[0] += weights[0];
        }
    }
    assert_eq!((kept, copied[1]), (vec![112, 24, 24], 2 + 6 + 24));
}
