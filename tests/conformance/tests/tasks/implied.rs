//! Tasks outside any `taskgroup`, which their function waits for.

use conformance::assert_fails;
use omp::prelude::*;
use omp::{Depend, ErrorKind};

#[offload]
fn both(x: &mut [f64], y: &mut [f64]) {
    #[omp(target teams distribute parallel for nowait depend(inout: x))]
    for i in 0..x.len() {
        x[i] += y[i];
    }
    #[omp(parallel for schedule(dynamic))]
    for i in 0..y.len() {
        y[i] += 1.0;
    }
}

#[test]
fn a_function_waits_for_its_tasks() {
    let (mut x, mut y) = ([1.0; 3], [2.0; 3]);
    both(&mut x, &mut y);
    assert_eq!((x, y), ([3.0; 3], [3.0; 3]));
    assert_fails(ErrorKind::Panic, &["out of bounds"], || both(&mut x, &mut y[..2]));
}

/// Each way out has what the tasks have made.
#[offload]
fn squares(count: usize, way: u8) -> (Vec<usize>, usize) {
    let (mut all, mut sum) = (vec![0; count], 0);
    for _ in 0..2 {
        #[omp(target teams distribute parallel for nowait reduction(+: sum))]
        for i in 0..all.len() {
            all[i] = i * i;
            sum += i;
        }
        if way == 0 {
            return (all.clone(), sum);
        }
    }
    if way == 1 {
        return (all, sum);
    }
    #[omp(target nowait map(sum))]
    {
        sum += 100;
    }
    omp!(taskwait);
    let mut moved = all;
    #[omp(target nowait)]
    {
        moved[0] = 7;
    }
    (moved, sum)
}

#[test]
fn results_arrive_before_they_are_moved_or_returned() {
    assert_eq!([0, 1, 2].map(|way| squares(3, way)), [(vec![0, 1, 4], 3), (vec![0, 1, 4], 6), (vec![7, 1, 4], 106)]);
}

#[test]
#[offload]
fn host_tasks_and_objects_follow_target_tasks() {
    let (mut x, mut seen, mut object) = ([1, 2], Vec::new(), Depend::default());
    omp!(depobj(object) depend(out: x));
    #[omp(target nowait depend(depobj: object))]
    {
        x[0] = 10;
    }
    omp!(depobj(object) update(in));
    #[omp(task depend(depobj: object) priority(1) untied)]
    seen.push(x[0]);
    omp!(taskyield);
    omp!(depobj(object) destroy);
    let mut twice = || {
        #[omp(target nowait)]
        {
            seen[0] *= 2;
        }
    };
    twice();
    assert_eq!((seen, object), (vec![20], Depend::default()));
}
