//! What the host writes after it has made a task comes after that task.

use conformance::assert_fails;
use omp::prelude::*;

#[test]
#[offload]
fn they_stay_and_later_tasks_see_them() {
    let mut y = vec![0; 1000];
    #[omp(taskgroup)]
    {
        #[omp(target nowait)]
        {
            (y[0], y[1], y[999]) = (7, 256, 7);
        }
        (y[1], y[2], y[500]) = (1, 9, 9);
        #[omp(target nowait)]
        {
            y[3] = y[0] + y[2];
        }
        y[4] = 5;
    }
    assert_eq!((&y[..6], y[500], y[999]), (&[7, 1, 9, 16, 5, 0][..], 9, 7));

    omp!(target enter data map(to: y));
    conformance::library::increment(&mut y[0]);
    #[omp(taskgroup)]
    {
        omp!(target exit data map(from: y) nowait);
        y[1] = 2;
    }
    assert_eq!(y[..2], [8, 2]);
}

#[test]
#[offload]
fn one_of_the_old_value_counts_too() {
    let (mut y, mut x) = (vec![0; 4], 0);
    #[omp(taskgroup)]
    for _ in 0..3 {
        y.fill(0);
        x = 0;
        #[omp(target map(x) nowait)]
        {
            (y[0], y[1], x) = (y[0] + 1, 1, x + 1);
        }
        y[1] += 10;
    }
    assert_eq!((y, x), (vec![1, 11, 0, 0], 1));
}

#[test]
fn one_that_the_macro_cannot_see_stays_or_is_an_error() {
    fn set(pairs: &mut [(u32, u32)], index: usize) {
        pairs[index].1 = 9;
    }

    #[offload]
    fn both(pairs: &mut [(u32, u32)], index: usize) {
        #[omp(taskgroup)]
        {
            #[omp(target nowait)]
            {
                pairs[0].0 = 7;
            }
            set(pairs, index);
        }
    }

    let (mut apart, mut same) = ([(0, 0); 2], [(0, 0); 2]);
    both(&mut apart, 1);
    assert_eq!(apart, [(7, 0), (0, 9)]);
    if crate::has_own_memory() {
        assert_fails(omp::ErrorKind::Mapping, &["`pairs`", "both changed element 0"], || both(&mut same, 0));
        assert_eq!(same[0], (0, 9));
    } else {
        both(&mut same, 0);
        assert_eq!(same[0], (7, 9));
    }
}
