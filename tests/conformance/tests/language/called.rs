//! What a function sees of the constructs that it is called from, and the directives in it that belong to those.

use conformance::assert_fails;
use omp::prelude::*;
use omp::{ErrorKind, NestLock};

/// The caller's thread, the size of its team, its level, and its ancestor's thread at the first.
fn standing() -> [usize; 4] {
    [omp::get_thread_num(), omp::get_num_threads(), omp::get_level(), omp::get_ancestor_thread_num(1).unwrap_or(9)]
}

#[declare_target]
fn count_to(limit: usize) -> usize {
    let mut count = 0;
    #[omp(for)]
    for _ in 0..limit {
        count += 1;
    }
    count
}

#[test]
fn a_nested_parallel_is_a_team_of_one() {
    #[target]
    fn look(seen: &mut [[[usize; 4]; 3]; 3]) -> [usize; 4] {
        #[omp(parallel num_threads(3))]
        {
            let me = omp::get_thread_num();
            #[omp(parallel)]
            {
                seen[me][0] = standing();
                seen[me][1] = [count_to(5), omp::get_active_level(), omp::get_team_size(1).unwrap(), 0];
            }
            #[omp(task final(me == 1))]
            {
                seen[me][1][3] = usize::from(omp::in_explicit_task()) + usize::from(omp::in_final());
            }
            seen[me][2] = standing();
        }
        standing()
    }
    let mut seen = [[[0; 4]; 3]; 3];
    assert_eq!(look(&mut seen), [0, 1, 0, 9]);
    assert_eq!(seen, [0, 1, 2].map(|me| [[0, 1, 2, me], [5, 1, 3, 1 + me % 2], [me, 3, 1, me]]));
}

#[omp::groupprivate]
static mut VISITS: [usize; 2];

#[declare_target]
fn visit_own_share() {
    #[omp(distribute dist_schedule(static, 2))]
    for i in 0..7 {
        // SAFETY: one thread of the team runs this, after it has set the elements.
        unsafe { VISITS[0] += i };
    }
}

#[test]
fn a_function_distributes_a_loop_and_has_its_teams_static() {
    #[target]
    fn visit(sums: &mut [[usize; 2]; 3]) {
        #[omp(teams num_teams(3))]
        // SAFETY: each iteration has its own element, and the loop ends in a barrier.
        unsafe {
            #[omp(parallel for)]
            for i in 0..2 {
                VISITS[i] = i * omp::get_level();
            }
            visit_own_share();
            sums[omp::get_team_num()] = *VISITS;
        }
    }
    let mut sums = [[0; 2]; 3];
    visit(&mut sums);
    assert_eq!(sums, [[7, 1], [5, 1], [9, 1]]);
}

#[declare_target]
fn append(digits: &mut usize, digit: usize) {
    #[omp(ordered)]
    {
        *digits = *digits * 10 + digit;
    }
}

#[test]
fn an_ordered_block_may_stand_in_a_function() {
    #[target]
    fn append_all(digits: &mut usize) {
        #[omp(parallel for ordered num_threads(3) schedule(static, 1))]
        for digit in 1..6 {
            if digit == 3 {
                continue;
            }
            append(digits, digit);
        }
    }
    #[offload]
    fn without_the_clause() {
        #[omp(parallel num_threads(2))]
        append(&mut 0, 1);
    }
    let mut digits = 0;
    append_all(&mut digits);
    assert_eq!(digits, 1245);
    assert_fails(ErrorKind::Panic, &["a loop that has the `ordered` clause"], without_the_clause);
}

#[test]
fn a_nestable_lock_is_its_holders_alone() {
    #[target]
    fn take_turns(lock: &NestLock, depths: &mut [usize; 2]) {
        #[omp(parallel num_threads(2))]
        {
            let me = omp::get_thread_num();
            (me == 0).then(|| lock.set());
            omp!(barrier);
            depths[me] = lock.test();
            omp!(barrier);
            (0..depths[me]).for_each(|_| lock.unset());
            lock.set();
            lock.unset();
        }
    }
    let (lock, mut depths) = (NestLock::new(), [9; 2]);
    take_turns(&lock, &mut depths);
    assert_eq!((depths, lock.test()), ([2, 0], 1));
    lock.unset();
    assert!(std::panic::catch_unwind(|| lock.unset()).is_err());
}
