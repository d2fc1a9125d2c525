//! A panic in a region is a panic in its caller, and leaves the device usable.

use conformance::{assert_fails, in_own_process};
use omp::ErrorKind::Panic;
use omp::prelude::*;

#[target]
fn gather(y: &mut [u32], x: &[u32], shift: usize) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = x[i + shift];
    }
}

#[test]
fn an_affine_index_is_still_checked() {
    let mut y = [0; 3];
    assert_fails(Panic, &["the len is 4 but the index is 4"], || gather(&mut y, &[1, 2, 3, 4], 2));
    gather(&mut y, &[1, 2, 3, 4], 1);
    assert_eq!(y, [2, 3, 4]);
    assert!(omp::get_num_devices() == 0 || !omp::target_is_present(y.as_ptr(), 0).unwrap());
}

#[test]
fn the_message_names_the_line() {
    const LINE: u32 = line!() + 3;
    #[target]
    fn check(x: i32) {
        assert!(x > 0, "it must be positive");
    }
    let errors = in_own_process(&[], || assert!(std::panic::catch_unwind(|| check(0)).is_err()));
    let is_told =
        |errors: &String| errors.contains(&format!("panics.rs:{LINE}:")) && errors.contains("it must be positive");
    assert!(errors.iter().all(is_told), "{errors:?}");
}

#[test]
fn the_languages_own_checks() {
    #[target]
    fn fail(which: u8, zero: usize, x: &[u8]) -> usize {
        match which {
            0 => 1 / zero,
            1 => x.get(9).copied().unwrap().into(),
            2 => x[zero + 1..9].len(),
            3 => x.get(9).copied().expect("no tenth").into(),
            _ => unreachable!(),
        }
    }
    let messages = ["divide by zero", "`None` value", "index 9 out of range", "no tenth", "unreachable"];
    for (which, message) in (0..).zip(messages) {
        assert_fails(Panic, &[message], || fail(which, 0, &[1, 2]));
    }
}

#[test]
fn a_reduction_recovers() {
    #[target]
    fn sum(n: u64, bad: u64) -> u64 {
        let mut sum = 0;
        #[omp(teams distribute parallel for reduction(+: sum))]
        for i in 0..n {
            assert!(i != bad, "a bad item");
            sum += i;
        }
        sum
    }
    for bad in [0, 777, 4999] {
        assert_fails(Panic, &["a bad item"], || sum(5000, bad));
        assert_eq!(sum(5000, 5000), 5000 * 4999 / 2);
    }
}

#[test]
fn no_one_waits_at_a_barrier_for_a_thread_that_has_panicked() {
    #[target]
    fn run(bad: usize) {
        #[omp(teams num_teams(3) thread_limit(70))]
        {
            #[omp(parallel)]
            {
                assert!(omp::get_thread_num() != bad, "before the barrier");
                omp!(barrier);
            }
        }
    }
    for bad in [0, 69] {
        assert_fails(Panic, &["before the barrier"], || run(bad));
    }
    run(70);
}

#[test]
fn no_one_waits_for_the_lock_of_a_thread_that_has_panicked() {
    #[target]
    fn run(count: &mut u32, limit: u32) {
        #[omp(teams distribute parallel for)]
        for _ in 0..300 {
            #[omp(critical)]
            {
                assert!(*count < limit, "under the lock");
                *count += 1;
            }
        }
    }
    assert_fails(Panic, &["under the lock"], || run(&mut 0, 40));
    let mut count = 0;
    run(&mut count, 300);
    assert_eq!(count, 300);
}

#[test]
fn a_panic_between_constructs() {
    #[target]
    fn run(x: &mut [u8]) {
        #[omp(teams distribute parallel for)]
        for value in x.iter_mut() {
            *value += 1;
        }
        assert!(x.iter().all(|&value| value < 3), "too large");
    }
    assert_fails(Panic, &["too large"], || run(&mut [2]));
    let mut x = [1];
    run(&mut x);
    assert_eq!(x, [2]);
}

#[test]
fn a_message_has_the_values_that_serial_rust_shows() {
    #[derive(Debug, PartialEq)]
    enum Phase {
        Solid,
        Liquid { share: f32, cells: [i8; 2] },
    }

    #[derive(Debug)]
    struct Kelvin(f64);

    impl std::fmt::Display for Kelvin {
        fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            write!(f, "{:.1} K", self.0)
        }
    }

    fn fail(which: usize, x: &[f64]) {
        let (value, count) = (x[0], x.len());
        match which {
            0 => panic!(
                "{value} {value:>+9.2e} {count:#06x} {:?} {:count$}|{:.count$}",
                x,
                -(count as i128) << 70,
                1.0 / value
            ),
            1 => assert_eq!(count, 7, "in {:>5}, {:?} {}", "row", 'é', value < 0.0),
            2 => assert_eq!(Some(Phase::Liquid { share: value as f32, cells: [-1, count as i8] }), Some(Phase::Solid)),
            3 => _ = u8::try_from(count << 8).unwrap(),
            // The standard library has these two compiled already.
            4 => assert_ne!(count as u64, 3),
            5 => assert_eq!(-(count as i32), 3),
            _ => panic!("{} is {:?}", Kelvin(value), (Kelvin(value), "a\"b")),
        }
    }

    #[target]
    fn run(which: usize, x: &[f64]) {
        #[omp(teams distribute parallel for)]
        for _ in 0..40 {
            fail(which, x);
        }
    }

    for which in 0..7 {
        let x = [-0.375, 1e21, f64::NAN];
        let serial = std::panic::catch_unwind(|| fail(which, &x)).unwrap_err().downcast::<String>().unwrap();
        assert_fails(Panic, &[&serial], || run(which, &x));
    }
    assert_fails(Panic, &["[0.5, 0.5, 0.5, "], || run(0, &[0.5; 2000]));
}

#[test]
fn an_assertion_quotes_what_was_written() {
    #[target]
    fn drain(levels: &mut [i32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..levels.len() {
            levels[i] -= 2;
            assert!(levels[i] != -1, "level {} at {i}", levels[i]);
            assert!(levels[i] >= 0);
        }
    }
    assert_fails(Panic, &["level -1 at 2"], || drain(&mut [5, 5, 1]));
    assert_fails(Panic, &["assertion failed: levels[i] >= 0"], || drain(&mut [5, 0]));
}
