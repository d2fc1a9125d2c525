//! `sections`, `scope`, `ordered` and the combined forms, and the clauses that C programs put on them.

use omp::prelude::*;

#[target]
fn sections(x: &mut [i32], y: &mut [i32]) -> (i32, i32) {
    let (mut sum, mut last) = (0, 0);
    #[omp(parallel sections reduction(+: sum))]
    {
        #[omp(section)]
        x.fill(1);
        sum += 1;
        #[omp(section)]
        y.fill(2);
        sum += 10;
    }
    #[omp(parallel num_threads(3))]
    {
        #[omp(sections lastprivate(last))]
        {
            #[omp(section)]
            {
                x[0] += y[1];
                last = 1;
            }
            #[omp(section)]
            {
                last = 2;
            }
        }
        #[omp(scope reduction(+: sum) nowait)]
        {
            sum += 100 * omp::get_thread_num() as i32;
        }
    }
    (sum, last)
}

#[test]
fn each_section_runs_once_and_a_scope_on_all_threads() {
    let (mut x, mut y) = ([0; 2], [0; 2]);
    assert_eq!((sections(&mut x, &mut y), x, y), ((311, 2), [3, 1], [2, 2]));
}

#[target]
fn in_order(odd: &mut [usize], sums: &mut [usize]) {
    let mut next = 0;
    #[omp(parallel for ordered num_threads(5) schedule(monotonic: dynamic, 2))]
    for i in 0..2 * odd.len() {
        if i % 2 == 0 {
            continue;
        }
        #[omp(ordered threads)]
        {
            odd[next] = i;
            next += 1;
        }
    }
    #[omp(parallel for ordered(1) num_threads(3))]
    for i in 1..sums.len() {
        omp!(ordered doacross(sink: i - 1));
        sums[i] += sums[i - 1];
        omp!(ordered doacross(source:));
    }
}

#[test]
fn ordered_blocks_run_in_the_loops_order() {
    let (mut odd, mut sums) = ([0; 9], [1; 7]);
    in_order(&mut odd, &mut sums);
    assert_eq!((odd, sums), (std::array::from_fn(|i| 2 * i + 1), std::array::from_fn(|i| i + 1)));
}

#[test]
#[offload]
fn an_iteration_keeps_its_turn_through_several_ordered_blocks() {
    let (mut log, mut len) = ([0; 160], 0);
    #[omp(target parallel for ordered num_threads(4) schedule(static, 1) map(len))]
    for i in 0..40 {
        for j in 0..3 {
            #[omp(ordered)]
            {
                log[len] = 4 * i + j;
                len += 1;
            }
        }
        #[omp(ordered)]
        {
            log[len] = 4 * i + 3;
            len += 1;
        }
    }
    assert_eq!(log, std::array::from_fn(|number| number));
}

#[test]
#[offload]
fn one_thread_works_and_all_hear_of_it() {
    let (mut who, mut heard) = (0, [0; 3]);
    #[omp(target parallel masked num_threads(4) filter(2) map(who))]
    {
        who = omp::get_thread_num();
    }
    #[omp(target parallel num_threads(3) default(none) shared(heard, who))]
    {
        let mut news = 0;
        #[omp(single copyprivate(news))]
        {
            news = 40 + who;
        }
        heard[omp::get_thread_num()] = news;
    }
    assert_eq!(heard, [42; 3]);
}

#[test]
#[offload]
fn modifiers_have_their_meaning_and_hints_none() {
    let (x, least) = ([3, 8, 1, 9, 2, 0], 2);
    let (mut found, mut scratch, mut at, mut teams) = (0, 7, 0, 0);
    #[omp(target teams distribute parallel for simd num_teams(least: 3) lastprivate(conditional: found)
        default(firstprivate) reduction(max: teams) simdlen(4) safelen(8) aligned(x: 4) nontemporal(x)
        order(reproducible: concurrent) if(simd: least > 1))]
    for i in 0..x.len() {
        scratch = x[i];
        teams = teams.max(omp::get_num_teams());
        if scratch > 5 {
            found = i;
        }
    }
    assert_eq!((found, scratch, teams), (3, 7, 3));
    #[omp(target simd reduction(+: scratch) linear(at: val, step(2)))]
    for i in 0..x.len() {
        scratch += x[i];
        at += 2;
    }
    #[omp(target parallel num_threads(3) map(teams))]
    #[omp(loop bind(parallel))]
    for i in 0..10 {
        omp!(cancel for if(cancel: i == 3));
        omp!(cancellation point for);
        #[omp(atomic compare weak fail(acquire) hint(omp_sync_hint_contended))]
        if teams < i {
            teams = i;
        }
    }
    assert_eq!((scratch, at, teams), (30, 12, 9));
}

#[test]
#[offload]
fn the_last_assignment_may_be_any_threads() {
    let mut last = 9;
    #[omp(target parallel num_threads(2) map(last))]
    #[omp(for schedule(static, 1) lastprivate(conditional: last))]
    for i in 0..6 {
        if i < 3 {
            last = i;
        }
    }
    assert_eq!(last, 2);
}

#[test]
fn a_block_as_c_tests_write_it() {
    fn number(x: &mut [usize]) {
        x.iter_mut().zip(1..).for_each(|(value, number)| *value = number);
    }
    #[target]
    fn run(x: &mut [usize]) -> (i32, [usize; 4], [usize; 3]) {
        macro_rules! check {
            ($errors:expr, $failed:expr) => {
                $errors += i32::from($failed)
            };
        }
        let (mut errors, mut sum, mut bins, mut owner, mut winners, mut seen) = (0, 0, [1; 4], 0, 0, 0);
        #[omp(parallel num_threads(3))]
        {
            let thread = omp::get_thread_num() as i32;
            if thread == 0 {
                check!(errors, omp::get_num_threads() != 3);
            }
            #[omp(single)]
            number(x);
            #[omp(for reduction(inscan, +: sum))]
            for i in 0..4 {
                sum += x[i];
                omp!(scan inclusive(sum));
                x[i] = sum;
            }
            #[omp(for reduction(+: bins[0..2]))]
            for i in 0..4 {
                bins[i % 2] += x[i];
            }
            let (has_won, mut other);
            other = 0;
            #[omp(atomic compare capture)]
            {
                has_won = owner == 0;
                if has_won { owner = 7 } else { other = owner }
            }
            #[omp(critical)]
            {
                (winners, seen) = (winners + usize::from(has_won), seen + other);
                check!(errors, x[3] != 10);
            }
        }
        (errors, bins, [owner, winners, seen])
    }
    assert_eq!(run(&mut [0; 4]), (0, [8, 14, 1, 1], [7, 1, 14]));
}
