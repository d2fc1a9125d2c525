//! A write that just one team, thread or iteration makes is no race.

use omp::prelude::*;
use omp::{get_num_teams, get_num_threads, get_team_num, get_thread_num};

#[test]
#[offload]
fn one_team_or_iteration_may_write_anything() {
    let (mut seen, mut teams, k) = ([0; 4], 0, 2);
    #[omp(target teams num_teams(3) map(teams))]
    if get_team_num() == 0 {
        teams = get_num_teams();
    }
    #[omp(target teams distribute num_teams(4) map(seen))]
    for _ in 0..8 {
        if get_team_num() == 0 {
            seen[0] = get_num_teams();
        }
    }
    #[omp(target teams distribute parallel for map(seen))]
    for i in 0..8 {
        if i == k {
            seen[1] = i;
        }
    }
    #[omp(target teams distribute parallel for collapse(2) map(seen))]
    for i in 0..3 {
        for j in 0..3 {
            if i == 1 && j == k {
                seen[2] = i + j;
            }
        }
    }
    assert_eq!((teams, seen), (3, [4, 2, 3, 0]));
}

#[test]
#[offload]
fn one_thread_may_write_anything() {
    let (mut threads, mut per_team, mut first, mut teams, k) = ([0; 2], [0; 2], 0, 0, 1);
    #[omp(target parallel num_threads(3))]
    if get_thread_num() == k {
        threads[0] = get_num_threads();
    }
    #[omp(target parallel for num_threads(4) map(first))]
    for _ in 0..8 {
        if get_thread_num() == 0 {
            first = 5;
        }
    }
    #[omp(target teams distribute parallel for num_teams(2) map(teams))]
    for _ in 0..600 {
        if get_team_num() == 0 && get_thread_num() == 0 {
            teams = get_num_teams();
        }
    }
    #[omp(target teams distribute parallel for num_teams(2) dist_schedule(static, 4))]
    for _ in 0..8 {
        if get_thread_num() == 0 {
            per_team[get_team_num()] = 7;
        }
    }
    #[omp(target teams num_teams(2))]
    {
        #[omp(parallel for num_threads(2))]
        for _ in 0..4 {
            if get_team_num() == 1 && get_thread_num() == 0 {
                threads[1] = 9;
            }
        }
    }
    assert_eq!((threads, per_team, first, teams), ([3, 9], [7; 2], 5, 2));
}

#[target]
fn partial_sums(sums: &mut [[usize; 4]; 3]) {
    #[omp(parallel for num_threads(4))]
    for i in 0..100 {
        sums[0][get_thread_num()] += i;
    }
    #[omp(parallel num_threads(4))]
    {
        let me = get_thread_num();
        #[omp(for)]
        for i in 0..100 {
            sums[1][me] += i;
        }
    }
    #[omp(teams distribute num_teams(4))]
    for i in 0..100 {
        sums[2][get_team_num()] += i;
    }
}

/// All threads take themselves for the first.
#[target]
fn misled(count: &mut usize) {
    fn get_thread_num() -> usize {
        0
    }
    #[omp(parallel for num_threads(4))]
    for _ in 0..100 {
        if get_thread_num() == 0 {
            *count += 1;
        }
    }
}

#[test]
fn each_thread_or_team_may_keep_an_element() {
    let mut sums = [[0; 4]; 3];
    partial_sums(&mut sums);
    assert_eq!(sums.map(|parts| parts.iter().sum::<usize>()), [4950; 3]);
    conformance::assert_fails(omp::ErrorKind::Race, &[], || misled(&mut 0));
}

#[test]
#[offload]
fn a_nested_construct_numbers_its_own_thread() {
    let mut seen = [[9; 3]; 3];
    #[omp(target parallel num_threads(3))]
    {
        let me = get_thread_num();
        #[omp(parallel num_threads(2))]
        if get_thread_num() == 0 {
            seen[me] = [me, get_thread_num(), get_num_threads()];
        }
    }
    assert_eq!(seen, [0, 1, 2].map(|me| [me, 0, 1]));
}

#[test]
#[offload]
fn a_private_variable_may_hold_the_number() {
    let (mut tid, mut k, mut threads, mut squares) = (0, 0, 0, [0; 4]);
    #[omp(target parallel num_threads(3) private(tid) map(threads))]
    {
        tid = get_thread_num();
        if tid == 0 {
            threads = get_num_threads();
        }
    }
    #[omp(target teams distribute parallel for private(k))]
    for i in 0..2 {
        k = 2 * i + 1;
        squares[k] = k * k;
    }
    assert_eq!((threads, squares), (3, [0, 1, 0, 9]));
}

#[derive(Clone, Copy, Plain)]
struct Odd(usize);

impl Odd {
    fn len(self) -> usize {
        self.0
    }
}

#[test]
#[offload]
fn a_method_of_the_users_may_choose_the_iteration() {
    let (mut y, mut z, odd) = ([0; 3], [0; 2], Odd(1));
    #[omp(target teams distribute parallel for ompx_checked(z))]
    for i in 0..3 {
        if i == odd.len() {
            y[2 * i] = 5;
            z[0] = i;
        }
    }
    assert_eq!((y, z), ([0, 0, 5], [1, 0]));
}

#[test]
#[offload]
fn a_filter_a_named_test_or_a_size_may_choose_the_writer() {
    let (mut writer, mut count, chosen) = (0, 0, 2);
    #[omp(target teams num_teams(2) thread_limit(4) map(writer))]
    {
        let is_first = get_team_num() == 0;
        if is_first {
            #[omp(parallel masked filter(chosen))]
            {
                writer += get_thread_num();
            }
        }
    }
    #[omp(target parallel num_threads(1) map(count))]
    {
        count += 1;
    }
    assert_eq!((writer, count), (2, 1));
}

#[test]
#[offload]
fn a_false_if_is_for_the_target_and_for_its_threads() {
    let (mut threads, mut tests) = (0, 0);
    let mut is_large = || {
        tests += 1;
        false
    };
    #[omp(target parallel num_threads(4) if(is_large()) reduction(+: threads))]
    {
        threads += usize::from(omp::is_initial_device());
    }
    assert_eq!((threads, tests), (1, 1));
}
