//! `atomic`, `critical`, locks, and the standard library's atomics.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use omp::Lock;
use omp::prelude::*;

#[test]
#[offload]
fn an_atomic_update_of_an_outer_scalar_is_kept() {
    let mut sum = 0;
    #[omp(target teams distribute parallel for)]
    for i in 1..20 {
        #[omp(atomic)]
        sum += i * i;
    }
    assert_eq!(sum, 2470);
}

#[test]
fn updates_of_integers_and_floats() {
    #[target]
    fn run(small: &mut [i8], wide: &mut [u64], single: &mut [f32], double: &mut [f64]) {
        #[omp(teams distribute parallel for)]
        for i in 1..=100_i8 {
            #[omp(atomic update)]
            small[0] ^= i;
            #[omp(atomic compare)]
            if small[1] > -i {
                small[1] = -i;
            }
            #[omp(atomic seq_cst)]
            wide[0] -= i as u64;
            #[omp(atomic)]
            wide[1] |= 1 << (i % 40);
            #[omp(atomic)]
            wide[2] = wide[2] * 3 % 1_000_003;
            #[omp(atomic)]
            single[0] += f32::from(i);
            #[omp(atomic)]
            single[1] = single[1].max(f32::from(i));
            #[omp(atomic acq_rel)]
            double[0] -= f64::from(i);
            #[omp(atomic)]
            double[1] = double[1].min(f64::from(-i));
            #[omp(atomic)]
            double[2] *= 2.0;
        }
    }
    let (mut small, mut wide, mut single, mut double) = ([0; 2], [6000, 0, 1], [0.5; 2], [1.0; 3]);
    run(&mut small, &mut wide, &mut single, &mut double);
    assert_eq!(small, [100, -100]);
    assert_eq!(wide, [950, (1 << 40) - 1, (0..100).fold(1, |power, _| power * 3 % 1_000_003)]);
    assert_eq!((single, double), ([5050.5, 100.0], [-5049.0, -100.0, 2_f64.powi(100)]));
}

/// Each sum has one addition, so it has one right answer.
#[test]
fn single_precision_keeps_subnormal_numbers() {
    #[target]
    fn run(sums: &mut [f32], differences: &mut [f32], in_team: &mut [f32], operands: &[f32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..operands.len() {
            #[omp(atomic)]
            sums[i] += operands[i];
            #[omp(atomic seq_cst)]
            differences[i] -= operands[i];
        }
        #[omp(teams distribute thread_limit(1))]
        for i in 0..operands.len() {
            let mut own = in_team[i];
            #[omp(parallel for)]
            for _ in 0..1 {
                #[omp(atomic)]
                own += operands[i];
            }
            in_team[i] = own;
        }
    }
    // The least and greatest numbers of the lowest exponents, and of those around the last that a subnormal one changes.
    let exponents = [0, 1, 2, 23, 24, 25, 26, 27, 127];
    let magnitudes = exponents.into_iter().flat_map(|exponent| [0, 1, 0x7f_ffff].map(|digits| exponent << 23 | digits));
    let numbers: Vec<_> = magnitudes.map(f32::from_bits).flat_map(|number| [number, -number]).collect();
    let (old, operands): (Vec<_>, Vec<_>) = numbers.iter().flat_map(|&a| numbers.iter().map(move |&b| (a, b))).unzip();
    let [mut sums, mut differences, mut in_team] = [(); 3].map(|()| old.clone());
    run(&mut sums, &mut differences, &mut in_team, &operands);
    for (i, (a, b)) in old.into_iter().zip(operands).enumerate() {
        let got = [sums[i], differences[i], in_team[i]];
        assert_eq!(got.map(f32::to_bits), [a + b, a - b, a + b].map(f32::to_bits), "{a:e} and {b:e}");
    }
}

#[test]
fn a_capture_hands_out_each_ticket_once() {
    #[target]
    fn run(next: &mut u32, before: &mut [u32], after: &mut [u32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..before.len() {
            #[omp(atomic capture)]
            {
                before[i] = *next;
                *next += 1;
            }
        }
        #[omp(teams distribute parallel for)]
        for ticket in after.iter_mut() {
            #[omp(atomic capture)]
            {
                *next -= 1;
                *ticket = *next;
            }
        }
    }
    let (mut next, mut tickets) = (0, [[0; 500]; 2]);
    let [before, after] = &mut tickets;
    run(&mut next, before, after);
    tickets.iter_mut().for_each(|tickets| tickets.sort_unstable());
    assert_eq!((next, tickets), (0, [std::array::from_fn(|i| i as u32); 2]));
}

#[test]
fn one_thread_wins_a_compare_and_swap() {
    #[target]
    fn run(owner: &mut usize) -> (u32, bool) {
        let (mut winners, mut taken) = (0, true);
        #[omp(teams distribute parallel for reduction(+: winners) reduction(&&: taken))]
        for i in 1..=400 {
            let seen;
            #[omp(atomic compare capture acq_rel)]
            {
                seen = *owner;
                if *owner == 0 {
                    *owner = i;
                }
            }
            #[omp(atomic read acquire)]
            let now = *owner;
            winners += u32::from(seen == 0);
            taken = taken && now != 0;
        }
        (winners, taken)
    }
    assert_eq!(run(&mut 0), (1, true));
}

#[test]
fn a_write_is_never_torn() {
    #[target]
    fn run(word: &mut u64) {
        #[omp(teams distribute parallel for)]
        for i in 1..200_u64 {
            #[omp(atomic write release)]
            *word = i << 32 | i;
        }
    }
    let mut word = 0;
    run(&mut word);
    assert!(word != 0 && word >> 32 == word & 0xffff_ffff);
}

#[test]
fn the_standard_atomics_come_back() {
    #[target]
    fn run(total: &AtomicU64, bins: &[AtomicU32], flag: &AtomicBool) {
        #[omp(teams distribute parallel for)]
        for i in 0..1000 {
            total.fetch_add(i as u64, Ordering::AcqRel);
            bins[i % 3].fetch_max(i as u32, Ordering::Relaxed);
            flag.store(true, Ordering::Release);
        }
    }
    let (total, bins, flag) = (AtomicU64::new(1), [0; 3].map(AtomicU32::new), AtomicBool::new(false));
    run(&total, &bins, &flag);
    assert_eq!(
        (total.into_inner(), bins.map(AtomicU32::into_inner), flag.into_inner()),
        (499_501, [999, 997, 998], true)
    );
}

#[test]
fn critical_guards_any_code() {
    #[target]
    fn run(log: &mut [usize], len: &mut usize, pair: &mut (u32, u32)) {
        #[omp(teams distribute parallel for)]
        for i in 0..log.len() {
            #[omp(critical(log))]
            {
                log[*len] = i;
                *len += 1;
            }
            #[omp(critical)]
            {
                *pair = (pair.1 + 1, pair.0 + 1);
            }
        }
    }
    let (mut log, mut len, mut pair) = ([0; 200], 0, (0, 5));
    run(&mut log, &mut len, &mut pair);
    log.sort_unstable();
    assert_eq!((log, len, pair), (std::array::from_fn(|i| i), 200, (200, 205)));
}

#[test]
fn an_array_of_locks_does_not_deadlock_a_warp() {
    #[target]
    fn run(locks: &[Lock], counts: &mut [u32]) {
        #[omp(teams distribute parallel for unsafe(ompx_disjoint(counts)))]
        for i in 0..300 {
            locks[i % 3].set();
            counts[i % 3] += 1;
            locks[i % 3].unset();
        }
    }
    let (locks, mut counts) = ([const { Lock::new() }; 3], [0; 3]);
    run(&locks, &mut counts);
    assert_eq!(counts, [100; 3]);
    assert!(locks[0].test() && !locks[0].test());
}

/// A team's own counts are plain numbers on a CPU, where the total must stay atomic.
#[test]
fn a_team_counts_alone_and_then_with_the_others() {
    #[target]
    fn count(totals: &mut [u32; 4], weight: &mut f64) {
        #[omp(teams distribute)]
        for _ in 0..500 {
            let mut own = [0; 4];
            let mut own_weight = 0.0;
            #[omp(parallel for)]
            for i in 0..10 {
                #[omp(atomic)]
                own[i % 4] += 1;
                #[omp(atomic)]
                own_weight += 0.5;
            }
            #[omp(parallel for)]
            for bin in 0..4 {
                #[omp(atomic)]
                totals[bin] += own[bin];
                #[omp(atomic)]
                *weight += own_weight;
            }
        }
    }
    let (mut totals, mut weight) = ([0; 4], 0.0);
    count(&mut totals, &mut weight);
    assert_eq!((totals, weight), ([1500, 1500, 1000, 1000], 10_000.0));
}

#[cfg(omp_cuda)]
mod sim {
    use conformance::sim::count;
    use conformance::{assert_fails, in_own_process};
    use omp::ext;

    use super::*;

    #[test]
    fn an_ordinary_f32_takes_one_atomic_instruction() {
        #[target]
        fn run(sum: &mut f32) {
            #[omp(teams distribute parallel for)]
            for i in 1..=100_u8 {
                #[omp(atomic)]
                *sum += f32::from(i) * 1e-30;
            }
        }
        in_own_process(&[], || {
            run(&mut 0.0);
            assert_eq!([c"global atomics", c"global atomic loads"].map(count), [100, 0]);
        });
    }

    #[test]
    fn those_who_wait_for_a_lock_poll_ever_less_often() {
        #[target]
        fn run(entered: &mut u32) {
            #[omp(teams distribute parallel for)]
            for _ in 0..2048 {
                #[omp(critical)]
                {
                    *entered += 1;
                }
            }
        }
        in_own_process(&[], || {
            let mut entered = 0;
            run(&mut entered);
            assert_eq!(entered, 2048);
            // The pauses grow with the crowd, but not without bound.
            let [sleeps, longest] = [c"sleeps", c"longest sleep"].map(count);
            assert!(sleeps < 15 * 2048 && (2048..100_000).contains(&longest), "{sleeps}, up to {longest} ns");
        });
    }

    #[derive(Default)]
    struct Shared {
        tickets: AtomicU64,
        flags: std::sync::atomic::AtomicU8,
        lock: Lock,
        latest: AtomicU32,
        sum: f32,
    }

    /// # Safety
    ///
    /// The device can use `shared`.
    #[target(is_device_ptr(shared))]
    unsafe fn update(shared: *mut Shared) {
        // SAFETY: the caller's promise.
        let (tickets, flags, lock, sum) =
            unsafe { (&(*shared).tickets, &(*shared).flags, &(*shared).lock, &mut (*shared).sum) };
        #[omp(teams distribute parallel for)]
        for i in 0..40 {
            tickets.fetch_add(1, Ordering::AcqRel);
            flags.fetch_or(1 << (i % 8), Ordering::Relaxed);
            lock.set();
            lock.unset();
            #[omp(atomic)]
            *sum += 0.5;
        }
    }

    /// # Safety
    ///
    /// As above.
    #[target(is_device_ptr(shared))]
    unsafe fn publish(shared: *mut Shared, calls: &AtomicU32) {
        // SAFETY: the caller's promise.
        let latest = unsafe { &(*shared).latest };
        latest.store(latest.load(Ordering::Acquire) + calls.fetch_add(1, Ordering::Relaxed), Ordering::Release);
    }

    /// The simulator fails an atomic access that a host thread could miss.
    const RIVAL: (&str, &str) = ("CUDA_SIM_RIVAL_HOST", "1");

    fn with_shared(allocate: fn(usize, i32) -> Result<*mut Shared, omp::Error>, test: impl FnOnce(*mut Shared)) {
        let shared = allocate(1, 0).unwrap();
        // SAFETY: the host can write it.
        unsafe { shared.write(Shared::default()) };
        test(shared);
    }

    fn updates_hold(shared: *mut Shared) {
        // SAFETY: it is managed or pinned, and initialised.
        let Shared { tickets, flags, sum, .. } = unsafe {
            update(shared);
            shared.read()
        };
        assert_eq!((tickets.into_inner(), flags.into_inner(), sum), (40, 0xff, 20.0));
    }

    #[test]
    fn atomics_hold_against_the_host_where_the_hardware_can() {
        in_own_process(&[RIVAL], || with_shared(ext::target_alloc_shared, updates_hold));
        let has_atomic_bus = ("CUDA_SIM_HOST_NATIVE_ATOMIC_SUPPORTED", "1");
        in_own_process(&[RIVAL, has_atomic_bus], || with_shared(ext::target_alloc_host, updates_hold));
        in_own_process(&[RIVAL], || {
            with_shared(ext::target_alloc_host, |shared| {
                // SAFETY: it is pinned, and initialised.
                let latest = unsafe {
                    publish(shared, &AtomicU32::new(7));
                    shared.read().latest
                };
                assert_eq!(latest.into_inner(), 7);
            });
        });
    }

    #[test]
    fn an_update_of_pinned_memory_is_refused_only_if_others_can_reach_it() {
        #[target(is_device_ptr(own))]
        fn exclusively(own: &mut Buffer<u32>) {
            #[omp(teams distribute parallel for)]
            for _ in 0..40 {
                #[omp(atomic)]
                own[0] += 1;
            }
        }
        in_own_process(&[], || {
            with_shared(ext::target_alloc_host, |shared| {
                // SAFETY: it is pinned, and initialised.
                assert_fails(omp::ErrorKind::Limit, &["pinned", "managed"], || unsafe { update(shared) });
            });
            let mut own = Buffer::filled_in(0, 1, ext::TARGET_HOST_MEM_ALLOC).unwrap();
            exclusively(&mut own);
            assert_eq!(own[0], 40);
        });
    }
}

#[test]
fn a_critical_name_is_one_lock_and_no_other_names() {
    #[target]
    fn run(count: &AtomicU32) {
        #[omp(parallel num_threads(34))]
        {
            conformance::library::tally(count);
            // The short hashes of the first two agree.
            #[omp(critical(stack))]
            {
                #[omp(critical(heap))]
                {
                    #[omp(critical)]
                    {
                        #[omp(critical(r#tally))]
                        {
                            let before = count.load(Ordering::Relaxed);
                            omp!(flush);
                            count.store(before + 1, Ordering::Relaxed);
                        }
                    }
                }
            }
            conformance::library::tally(count);
        }
    }
    let count = AtomicU32::new(0);
    run(&count);
    assert_eq!(count.into_inner(), 3 * 34);
}

#[test]
fn a_part_of_an_element_is_atomic_while_others_are_read() {
    #[derive(Clone, Copy, Plain)]
    struct Particle {
        position: i32,
        force: [i32; 2],
    }
    #[target]
    fn run(particles: &mut [Particle], bonds: &[(usize, usize)], axis: usize) {
        #[omp(teams distribute parallel for)]
        for &(i, j) in bonds {
            let pull = particles[j].position - particles[i].position;
            #[omp(atomic)]
            particles[i].force[axis] += pull;
            #[omp(atomic)]
            particles[j].force[axis] -= pull;
        }
    }
    let mut particles = [0, 1, 10].map(|position| Particle { position, force: [0; 2] });
    run(&mut particles, &[(0, 1), (0, 2), (1, 2)].repeat(100), 1);
    assert_eq!(particles.map(|it| it.force), [[0, 1100], [0, 800], [0, -1900]]);
    conformance::assert_fails(omp::ErrorKind::Panic, &["the index is 2"], || run(&mut particles, &[(0, 1)], 2));
}

#[test]
#[offload]
#[allow(deprecated)]
fn a_flag_or_a_lock_hands_over_a_plain_scalar() {
    let (mut message, mut flag, mut heard) = (0.0, 0, 0.0);
    #[omp(target parallel num_threads(2) map(message, flag, heard))]
    if omp::get_thread_num() == 0 {
        message = 2.5;
        #[omp(atomic write release)]
        flag = 1;
    } else {
        while flag != 5 {
            #[omp(atomic compare fail(acquire))]
            if flag == 1 {
                flag = 5;
            }
        }
        heard += message;
    }
    let (lock, mut product) = (Lock::new(), 1);
    #[omp(target parallel num_threads(4) map(product))]
    {
        lock.set();
        let before = product;
        product = 3 * before;
        lock.unset();
    }
    assert_eq!((heard, product), (2.5, 81));
}
