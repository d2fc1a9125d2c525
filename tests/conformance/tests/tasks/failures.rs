//! A task's failure surfaces at the wait, with the task's line, and leaves the device usable.

use conformance::library::increment;
use conformance::{assert_fails, in_own_process};
use omp::ErrorKind::{Mapping, NoDevice, Panic};
use omp::prelude::*;

/// These failures need a device with memory of its own.
#[track_caller]
fn on_a_device(test: impl FnOnce()) {
    in_own_process(if cfg!(omp_cuda) { &[] } else { &[("OMPX_DEVICES", "emulated")] }, test);
}

#[test]
#[offload]
fn a_panic_surfaces_at_the_wait_and_other_tasks_go_on() {
    let (mut a, mut b, mut passed, end) = (vec![0; 4], [0], 0, 5);
    assert_fails(Panic, &[&format!("failures.rs:{}:", line!() + 3), "index"], || {
        #[omp(taskgroup)]
        {
            #[omp(target teams distribute parallel for nowait)]
            for i in 0..end {
                a[i] = 1;
            }
            #[omp(target nowait)]
            {
                b[0] = 2;
            }
            passed += 1;
            omp!(taskwait);
            passed += 1;
        }
    });
    increment(&mut b[0]);
    assert_eq!((passed, b), (1, [3]));
    assert!(!crate::has_own_memory() || a == [0; 4]);
}

#[test]
#[offload]
fn each_failure_is_reported_once() {
    let (a, mut passed) = ([0; 4], false);
    assert_fails(NoDevice, &[&format!("failures.rs:{}:", line!() + 3), "no device 99", "\nalso ", "`a[..5]`"], || {
        #[omp(taskgroup)]
        {
            omp!(target enter data map(to: a) device(99) nowait);
            omp!(target update to(a[..5]) nowait);
            passed = true;
        }
    });
    assert!(passed);
    #[omp(taskgroup)]
    {
        omp!(target update to(a[..5]) nowait);
        assert_fails(Mapping, &["`a[..5]`", "0..4"], || omp!(taskwait));
        omp!(taskwait);
    }
}

#[test]
#[offload]
fn a_reduction_whose_loop_panics_changes_nothing() {
    let (mut sum, end) = (1, 300);
    #[omp(target data map(tofrom: sum))]
    assert_fails(Panic, &["too far"], || {
        #[omp(taskgroup)]
        #[omp(target teams distribute parallel for reduction(+: sum) nowait)]
        for i in 0..end {
            assert!(i < 299, "too far");
            sum += i;
        }
    });
    assert_eq!(sum, 1);
}

#[test]
#[offload]
fn results_for_a_buffer_that_has_left_its_variable_are_an_error() {
    on_a_device(|| {
        let (mut v, mut taken) = (vec![1, 2], Vec::new());
        assert_fails(Mapping, &["`v`", &format!("failures.rs:{}:", line!() + 3), "moved, regrown or replaced"], || {
            #[omp(taskgroup)]
            {
                #[omp(target map(v) nowait)]
                {
                    v[0] = 9;
                }
                taken = std::mem::take(&mut v);
            }
        });
        assert_eq!((v, taken), (vec![], vec![1, 2]));
    });
}

#[test]
#[offload]
fn results_never_land_in_a_value_of_another_type() {
    #[declare_mapper]
    #[derive(Debug, PartialEq)]
    enum Either {
        Byte(Vec<u8>),
        Flag(Vec<bool>),
    }

    on_a_device(|| {
        let mut value = Either::Byte(vec![1]);
        assert_fails(Mapping, &["`value`", "replaced"], || {
            #[omp(taskgroup)]
            {
                #[omp(target nowait)]
                if let Either::Byte(bytes) = &mut value {
                    bytes[0] = 7;
                }
                // Collecting reuses the buffer.
                let Either::Byte(bytes) = std::mem::replace(&mut value, Either::Flag(vec![])) else { unreachable!() };
                value = Either::Flag(bytes.into_iter().map(|byte| byte == 0).collect());
            }
        });
        assert_eq!(value, Either::Flag(vec![false]));
    });
}

#[test]
#[offload]
fn a_task_may_not_change_a_values_shape() {
    on_a_device(|| {
        let mut pair = [vec![1], vec![2, 3]];
        assert_fails(Mapping, &["`pair`", "moved, replaced or regrew"], || {
            #[omp(taskgroup)]
            #[omp(target nowait)]
            {
                pair.swap(0, 1);
                pair[0][0] = 9;
            }
        });
        assert_eq!(pair, [vec![1], vec![2, 3]]);
    });
}
