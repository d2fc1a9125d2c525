//! What a block's threads get on host cores: stacks, and progress whatever they wait with.

use std::hint::black_box;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Barrier, Mutex};

use conformance::{assert_fails, in_own_process};
use omp::prelude::*;
use omp::{ErrorKind, ext, get_thread_num};

/// Uses `N` bytes of stack, and gives `seed`.
#[inline(never)]
fn deep<const N: usize>(seed: u8, at_depth: impl Fn()) -> u8 {
    let mut bytes = [0; N];
    black_box(&mut bytes)[N - 1] = seed;
    at_depth();
    black_box(&bytes)[N - 1]
}

#[declare_target]
fn meet() {
    omp!(barrier);
}

#[target]
fn deep_everywhere<const N: usize>(seen: &mut [[u8; 4]; 3]) {
    let [in_block, in_loop, in_grid] = seen;
    #[omp(parallel num_threads(4))]
    {
        in_block[get_thread_num()] = deep::<N>(get_thread_num() as u8, meet);
    }
    #[omp(teams distribute parallel for)]
    for i in 0..4 {
        in_loop[i] = deep::<N>(i as u8, || {});
    }
    #[omp(teams ompx_bare num_teams(1) thread_limit(4))]
    {
        in_grid[ext::thread_id_x()] = deep::<N>(ext::thread_id_x() as u8, ext::sync_block);
    }
}

fn has_room<const N: usize>() {
    let mut seen = [[9; 4]; 3];
    deep_everywhere::<N>(&mut seen);
    assert_eq!(seen, [[0, 1, 2, 3]; 3]);
}

#[test]
fn every_thread_has_the_stack_that_the_environment_says() {
    in_own_process(&[], has_room::<{ 1 << 20 }>);
    for size in ["24 M", "24576"] {
        in_own_process(&[("OMP_STACKSIZE", size)], has_room::<{ 20 << 20 }>);
    }
    in_own_process(&[("OMP_STACKSIZE", "0")], || {
        assert_fails(ErrorKind::Environment, &["OMP_STACKSIZE"], has_room::<1>)
    });
}

#[test]
fn many_workers_share_a_bounded_number_of_stacks() {
    const TEAMS: usize = 40;

    #[target]
    fn rotate(rows: &mut [[u32; 1024]], maps: &AtomicUsize) {
        #[omp(teams distribute thread_limit(1024))]
        for row in rows.iter_mut() {
            #[omp(parallel)]
            {
                let me = get_thread_num();
                let next = row[(me + 1) % 1024];
                omp!(barrier);
                row[me] = next;
                #[omp(masked)]
                {
                    // Long enough for all workers to want their stacks at once.
                    std::thread::sleep(std::time::Duration::from_millis(30));
                }
            }
        }
        maps.store(std::fs::read_to_string("/proc/self/maps").unwrap().lines().count(), Relaxed);
    }

    in_own_process(&[("OMP_NUM_THREADS", "256")], || {
        let (mut rows, maps) = (vec![std::array::from_fn(|i| i as u32); TEAMS], AtomicUsize::new(0));
        rotate(&mut rows, &maps);
        assert!(rows.iter().all(|row| (0..1024).all(|i| row[i] as usize == (i + 1) % 1024)));
        assert!(maps.into_inner() < 45_000, "a stack for each thread would take 81,920");
    });
}

#[test]
fn threads_that_spin_on_each_other_keep_their_numbers_and_their_order() {
    const THREADS: usize = 6;

    /// A token goes from the last thread down to the first, before and after each barrier.
    #[target]
    fn relay(token: &AtomicUsize, log: &mut [usize; THREADS]) -> (u32, f64) {
        let (mut count, mut sum) = (0, 0.0);
        #[omp(parallel num_threads(THREADS))]
        {
            let me = get_thread_num();
            for round in 0..4 {
                while token.load(Acquire) != round * THREADS + THREADS - 1 - me {
                    std::thread::yield_now();
                }
                token.fetch_add(1, Release);
                omp!(barrier);
                log[me] += get_thread_num();
            }
            for _ in 0..20_000 {
                #[omp(atomic)]
                count += 1;
            }
            // Only the order of the threads' numbers loses all the ones.
            #[omp(for reduction(+: sum))]
            for i in 0..THREADS {
                sum += if i == 0 { 1e16 } else { 1.0 };
            }
        }
        (count, sum)
    }

    let mut log = [0; THREADS];
    assert_eq!(relay(&AtomicUsize::new(0), &mut log), (120_000, 1e16));
    assert_eq!(log, [0, 4, 8, 12, 16, 20]);
}

#[test]
fn a_thread_that_has_paused_is_not_starved_by_one_that_spins() {
    #[target]
    fn run(flags: &[AtomicU32], seen: &mut [[usize; 3]]) {
        #[omp(teams ompx_bare num_teams(flags.len()) thread_limit(3))]
        {
            let (team, before) = (ext::block_id_x(), ext::thread_id_x());
            ext::sync_block();
            match before {
                0 => while flags[team].load(Acquire) == 0 {},
                2 => flags[team].store(1, Release),
                _ => {}
            }
            seen[ext::block_id_x()][ext::thread_id_x()] = ext::shuffle_down(0b111, before + ext::thread_id_x(), 1);
        }
    }

    let mut seen = [[0; 3]; 20];
    run(&[const { AtomicU32::new(0) }; 20], &mut seen);
    assert_eq!(seen, [[2, 4, 4]; 20]);
}

#[test]
fn threads_may_block_in_the_operating_system() {
    static ALL_HERE: Barrier = Barrier::new(5);
    static LOG: Mutex<Vec<usize>> = Mutex::new(Vec::new());

    #[target]
    fn run() {
        #[omp(parallel num_threads(5))]
        {
            ALL_HERE.wait();
            LOG.lock().unwrap().push(get_thread_num());
        }
    }

    run();
    assert_eq!(LOG.lock().unwrap().iter().sum::<usize>(), 10);
}

#[test]
fn a_panic_on_another_carrier_unwinds_the_whole_block() {
    struct Counted<'a>(&'a AtomicU32);
    impl Drop for Counted<'_> {
        fn drop(&mut self) {
            self.0.fetch_add(1, Release);
        }
    }

    #[target]
    fn run(dropped: &AtomicU32) {
        #[omp(parallel num_threads(4))]
        {
            let _counted = Counted(dropped);
            omp!(barrier);
            match get_thread_num() {
                1 => while dropped.load(Acquire) < 3 {},
                2 => panic!("thread {} gives up", get_thread_num()),
                _ => {}
            }
            omp!(barrier);
        }
    }

    assert_fails(ErrorKind::Panic, &["thread 2 gives up", "host_cores.rs"], || run(&AtomicU32::new(0)));
}
