//! Target directives that the threads of a host construct meet.

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

#[declare_mapper]
struct Fields {
    u: Vec<i32>,
    v: Vec<i32>,
}

#[offload]
fn advance(fields: &mut Fields, x: &[i32], w: &mut [i32], device: i32) -> i32 {
    let mut sum = 0;
    #[omp(parallel sections)]
    {
        #[omp(section)]
        #[omp(target teams distribute parallel for device(device))]
        for i in 0..x.len() {
            fields.u[i] += x[i];
        }
        #[omp(section)]
        #[omp(target map(from: fields.v[1]))]
        {
            fields.v[1] = x[2];
        }
        #[omp(section)]
        {
            #[omp(target teams distribute parallel for nowait depend(out: w))]
            for i in 0..x.len() {
                w[i] = 2 * x[i];
            }
            #[omp(target teams distribute parallel for nowait depend(in: w) reduction(+: sum))]
            for i in 0..x.len() {
                sum += w[i];
            }
            omp!(taskwait);
            w[0] += sum;
        }
    }
    sum
}

#[test]
fn each_section_offloads_what_it_alone_writes() {
    let (mut fields, mut w) = (Fields { u: vec![1; 3], v: vec![5; 3] }, [0; 3]);
    assert_eq!(advance(&mut fields, &[1, 2, 3], &mut w, omp::get_default_device()), 12);
    assert_eq!((&fields.u[..], &fields.v[..], w), (&[2, 3, 4][..], &[5, 3, 5][..], [14, 4, 6]));
    assert_fails(ErrorKind::NoDevice, &["no device 99"], || advance(&mut fields, &[1, 2, 3], &mut w, 99));
}

#[test]
#[offload]
fn each_iteration_offloads_its_own_part() {
    let (mut chunked, mut sectioned, mut total, scale) = (vec![1; 12], vec![1; 12], 0, 3);
    #[omp(parallel for num_threads(3) reduction(+: total))]
    for (part, chunk) in chunked.chunks_mut(4).enumerate() {
        #[omp(target teams distribute parallel for reduction(+: total))]
        for i in 0..chunk.len() {
            chunk[i] += scale * part;
            total += chunk[i];
        }
    }
    #[omp(parallel num_threads(3))]
    {
        let first = omp::get_thread_num() * 4;
        #[omp(target teams distribute parallel for map(tofrom: sectioned[first..first + 4]))]
        for i in first..first + 4 {
            sectioned[i] += scale * (i / 4);
        }
    }
    let expected = [1, 1, 1, 1, 4, 4, 4, 4, 7, 7, 7, 7];
    assert_eq!((&chunked[..], &sectioned[..], total), (&expected[..], &expected[..], 48));
}

#[test]
#[offload]
fn a_loop_stays_in_its_threads_section() {
    let mut y = [0; 8];
    assert_fails(ErrorKind::Panic, &["outside the mapped section"], || {
        #[omp(parallel for num_threads(2))]
        for part in 0..2 {
            #[omp(target teams distribute parallel for map(y[4 * part..4 * part + 4]))]
            for value in y[4..].iter_mut() {
                *value += 1;
            }
        }
    });
}

#[target]
fn count_threads() -> i32 {
    let mut count = 0;
    #[omp(parallel num_threads(2))]
    #[omp(critical)]
    {
        count += 1;
    }
    count
}

#[test]
#[offload]
fn a_region_has_locks_of_its_own() {
    let mut total = 0;
    #[omp(parallel num_threads(3))]
    #[omp(critical)]
    {
        total += count_threads();
    }
    assert_eq!(total, 6);
}

#[test]
#[offload]
fn a_barrier_and_a_taskloop_wait_for_target_tasks() {
    let (mut x, step) = (vec![0; 2], 2);
    #[omp(taskloop firstprivate(step))]
    for i in 0..2 {
        #[omp(target nowait)]
        {
            x[i] = step;
        }
    }
    assert_eq!(x, [2, 2]);
    #[omp(target nowait)]
    {
        x[0] += 1;
    }
    omp!(barrier);
    assert_eq!(x, [3, 2]);
}

#[offload]
fn reduce_on_devices() -> i32 {
    let mut sum = 0;
    #[omp(parallel sections reduction(+: sum))]
    {
        #[omp(target map(sum))]
        {
            sum += 100;
        }
        #[omp(section)]
        #[omp(target teams distribute parallel for reduction(+: sum) nowait)]
        for i in 0..4 {
            sum += i;
        }
    }
    sum
}

#[offload]
fn ends_with_a_task(is_twice: bool) -> i32 {
    let mut count = 0;
    #[omp(target map(count) nowait)]
    {
        count += 1;
    }
    if is_twice {
        #[omp(target map(count) nowait)]
        {
            count += 1;
        }
        count
    } else {
        count
    }
}

#[test]
fn what_regions_leave_reaches_a_reduction_and_a_functions_value() {
    assert_eq!((reduce_on_devices(), [false, true].map(ends_with_a_task)), (106, [1, 2]));
}

#[test]
#[offload]
fn each_thread_keeps_its_own_section_on_the_device() {
    let mut y = vec![0; 6];
    #[omp(parallel for num_threads(3))]
    for part in 0..3 {
        #[omp(target data map(y[2 * part..2 * part + 2]))]
        {
            #[omp(target)]
            for i in 2 * part..2 * part + 2 {
                y[i] = i;
            }
        }
    }
    #[omp(parallel num_threads(2))]
    {
        #[omp(masked)]
        #[omp(target map(y[0..3]) nowait)]
        for i in 0..3 {
            y[i] += 10;
        }
        #[omp(for schedule(dynamic))]
        for i in 3..6 {
            y[i] += 20;
        }
    }
    assert_eq!(y, [10, 11, 12, 23, 24, 25]);
    assert_fails(ErrorKind::Mapping, &["0..3 is not within this thread's, 0..2"], || {
        #[omp(parallel for num_threads(1))]
        for part in 0..1 {
            #[omp(target data map(y[2 * part..2 * part + 2]))]
            {
                omp!(target update from(y[0..3]));
            }
        }
    });
}

#[test]
#[offload]
fn a_task_joins_its_callers_reduction_and_depends_on_scattered_elements() {
    #[offload]
    fn gather(sum: &mut u32, values: &[u32], places: &[usize]) {
        #[omp(task in_reduction(+: sum) depend(iterator(k = 0..2), in: values[places[k]])
            affinity(iterator(k = 0..2): places[k]))]
        {
            *sum += values[places[0]] + values[places[1]];
        }
    }
    let (mut values, mut sum, places) = ([0; 4], 1, [3, 0]);
    #[omp(target nowait depend(out: values[3]))]
    {
        values[3] = 20;
    }
    omp!(taskwait depend(iterator(k = 0..2), in: values[places[k]]));
    #[omp(taskgroup task_reduction(+: sum))]
    gather(&mut sum, &values, &places);
    assert_eq!(sum, 21);
}
