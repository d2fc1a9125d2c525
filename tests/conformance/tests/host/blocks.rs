//! `parallel` blocks, whose threads are the host's own.

use std::sync::Barrier;

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

#[test]
#[offload]
fn a_blocks_threads_run_at_once_and_share_work() {
    let (all_here, mut x, mut log, mut sum, mut count) = (Barrier::new(4), [0; 4], Vec::new(), 0, 0);
    #[omp(parallel num_threads(4) proc_bind(spread))]
    {
        let (me, mut word) = (omp::get_thread_num(), String::new());
        all_here.wait();
        x[me] = me * 10;
        omp!(barrier);
        let next = x[(me + 1) % 4];
        omp!(barrier);
        x[me] = next;
        #[omp(single copyprivate(word))]
        {
            word += "same";
        }
        #[omp(for ordered schedule(static, 1) reduction(+: sum))]
        for i in 0..8 {
            sum += i;
            #[omp(ordered)]
            log.push(format!("{word} {i} {}", omp::get_thread_num()));
        }
        #[omp(atomic)]
        {
            count += 1;
        }
    }
    assert_eq!((x, sum, count), ([10, 20, 30, 0], 28, 4));
    assert_eq!(log, Vec::from_iter((0..8).map(|i| format!("same {i} {}", i % 4))));
}

/// Its directives bind to whichever team calls it.
#[offload]
fn orphan(visits: &[std::sync::atomic::AtomicUsize]) -> usize {
    #[omp(for)]
    for visit in visits.iter() {
        visit.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    }
    let mut threads = 0;
    #[omp(parallel num_threads(2) reduction(+: threads))]
    {
        assert!(omp::in_parallel());
        threads += 1;
    }
    threads
}

#[test]
#[offload]
fn a_called_function_finds_its_team() {
    let visits: [_; 7] = Default::default();
    assert_eq!(orphan(&visits), 2);
    #[omp(parallel num_threads(3))]
    assert_eq!(orphan(&visits), 1, "one level is active");
    assert_eq!(visits.map(|it| it.into_inner()), [2; 7]);
}

#[offload]
fn wait_unless(skipper: usize, panicker: usize) {
    #[omp(parallel num_threads(3))]
    {
        assert!(omp::get_thread_num() != panicker, "it gives up");
        if omp::get_thread_num() != skipper {
            omp!(barrier);
        }
    }
}

#[test]
fn no_thread_waits_for_one_that_will_not_come() {
    for thread in 0..3 {
        assert_fails(ErrorKind::Panic, &["not all threads"], || wait_unless(thread, 9));
        assert_fails(ErrorKind::Panic, &["it gives up"], || wait_unless(9, thread));
    }
    wait_unless(9, 9);
}

#[test]
#[offload]
fn a_nested_construct_has_a_team_of_one() {
    let numbers = || (omp::get_thread_num(), omp::get_num_threads(), omp::in_parallel());
    let mut seen = [[(9, 9, false); 2]; 3];
    #[omp(parallel num_threads(3))]
    {
        let me = omp::get_thread_num();
        #[omp(parallel num_threads(2))]
        if omp::get_thread_num() == 0 {
            seen[me][0] = numbers();
        }
        seen[me][1] = numbers();
    }
    assert_eq!(seen, [0, 1, 2].map(|me| [(0, 1, true), (me, 3, true)]));
}

#[test]
fn barriers_hold_in_a_destructor_during_a_panic() {
    struct Exchange<'a>(&'a mut [[usize; 2]; 2]);
    impl Drop for Exchange<'_> {
        #[offload]
        fn drop(&mut self) {
            let ([in_region, on_host], mut sent) = (&mut *self.0, [0; 2]);
            #[omp(target parallel num_threads(2) map(sent))]
            {
                sent[omp::get_thread_num()] = 1;
                omp!(barrier);
                in_region[omp::get_thread_num()] = sent[0] + sent[1];
            }
            #[omp(parallel num_threads(2))]
            {
                sent[omp::get_thread_num()] = 2;
                omp!(barrier);
                on_host[omp::get_thread_num()] = sent[0] + sent[1];
            }
        }
    }
    let mut sums = [[0; 2]; 2];
    let unwind = std::panic::AssertUnwindSafe(|| {
        let _exchange = Exchange(&mut sums);
        std::panic::resume_unwind(Box::new(()))
    });
    assert!(std::panic::catch_unwind(unwind).is_err());
    assert_eq!(sums, [[2; 2], [4; 2]]);
}

#[offload]
fn set_up_and_count(x: &mut [i32], y: &mut [i32], mut report: impl FnMut(String) + Send + Sync) {
    let set_up = |row: &mut [i32], value| row.fill(value);
    #[omp(parallel num_threads(3))]
    {
        #[omp(sections)]
        {
            set_up(x, 1);
            #[omp(section)]
            set_up(y, 2);
        }
        #[omp(for)]
        for i in 0..x.len() {
            x[i] += y[i];
        }
        #[omp(critical)]
        report(format!("{x:?}"));
    }
}

#[test]
fn one_thread_at_a_time_may_pass_on_what_is_exclusive() {
    let mut reports = Vec::new();
    set_up_and_count(&mut [0; 2], &mut [0; 2], |it| reports.push(it));
    assert_eq!(reports, ["[3, 3]"; 3]);
}

#[test]
#[offload]
fn each_thread_clones_its_copy_and_takes_one_stretch() {
    let (mine, mut all) = (vec![9], Vec::new());
    #[omp(parallel num_threads(2) firstprivate(mine))]
    {
        #[omp(for nowait)]
        for i in 0..4 {
            mine.push(i);
        }
        #[omp(critical)]
        all.push(mine.clone());
    }
    all.sort();
    assert_eq!((mine, all), (vec![9], vec![vec![9, 0, 1], vec![9, 2, 3]]));
}

#[offload]
fn team_as_its_threads_see_it() -> usize {
    let mut sum = 0;
    #[omp(parallel num_threads(2) reduction(+: sum))]
    {
        sum += 10 * omp::get_num_teams() + omp::get_team_num();
    }
    sum
}

#[test]
#[offload]
fn a_called_block_stays_in_its_team() {
    let mut seen = [0; 3];
    #[omp(teams num_teams(3) thread_limit(2))]
    {
        seen[omp::get_team_num()] = team_as_its_threads_see_it();
    }
    assert_eq!(seen, [60, 62, 64]);
}
