//! A name means what it does in serial Rust, and no spelling gives code another meaning.

#![allow(non_snake_case)]

use std::sync::atomic::{AtomicU32, Ordering};

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

#[test]
fn a_macros_variable_is_not_its_callers() {
    macro_rules! kernel {
        ($name:ident($parameter:ident), |$value:ident| $body:expr) => {
            #[target]
            fn $name(y: &mut [u32], $parameter: u32) {
                let n = y.len() as u32;
                #[omp(teams distribute parallel for)]
                for i in 0..y.len() {
                    let $value = y[i];
                    y[i] = $body + n;
                }
            }
        };
    }
    kernel!(scale(n), |i| i * n);
    let mut y = [1, 2, 3];
    scale(&mut y, 10);
    assert_eq!(y, [13, 23, 33]);
}

#[test]
fn an_upper_case_pattern_declares_a_variable() {
    #[target]
    fn lessen(x: &[u32], y: &mut [u32], K: u32) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = K;
            if let Some(K) = x[i].checked_sub(1) {
                y[i] = K;
            }
        }
    }
    let mut y = [0; 3];
    lessen(&[0, 5, 6], &mut y, 100);
    assert_eq!(y, [100, 4, 5]);
}

#[test]
#[offload]
fn a_local_item_hides_an_outer_one() {
    struct Layout;
    struct Padded;
    impl Layout {
        const OFFSET: usize = 0;
    }
    impl Padded {
        const OFFSET: usize = 4;
    }
    let (x, mut y) = ([0, 1, 2, 3, 4, 5, 6, 7], [0; 4]);
    #[omp(target teams distribute parallel for)]
    for i in 0..4 {
        type Layout = Padded;
        y[i] = x[i + Layout::OFFSET];
    }
    assert_eq!((y, x[Layout::OFFSET]), ([4, 5, 6, 7], 0));
}

#[test]
#[expect(deprecated, reason = "no proof follows a name that may be hidden")]
fn an_import_that_hides_a_loop_variable_cannot_write_out_of_bounds() {
    mod sizes {
        pub const K: usize = 12;
    }
    #[target]
    #[allow(unused_variables)]
    fn fill(y: &mut [u32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            for K in 0..4 {
                use sizes::*;
                y[i * 4 + K] = 1;
            }
        }
    }
    let mut all = [0; 24];
    assert_fails(ErrorKind::Panic, &["the len is 8"], || fill(&mut all[..8]));
    assert_eq!(all, [0; 24]);
}

#[test]
fn a_function_named_like_a_routine_cannot_race() {
    fn thread_id_x() -> usize {
        0
    }
    #[target]
    fn fill(x: &mut [u32]) {
        #[omp(teams ompx_bare num_teams(1) thread_limit(4))]
        {
            x[thread_id_x()] = 1;
        }
    }
    assert_fails(ErrorKind::Race, &["same element"], || fill(&mut [0; 4]));
}

#[test]
fn the_users_functions_run_on_the_device() {
    #[derive(Clone, Copy, Plain)]
    struct Place(u32);
    impl Place {
        fn new() -> Self {
            Self(u32::from(omp::is_initial_device()))
        }

        fn abs(self) -> u32 {
            Self::new().0
        }

        fn len(&self) -> u32 {
            Self::new().0
        }
    }
    impl std::ops::Neg for Place {
        type Output = u32;

        fn neg(self) -> u32 {
            Self::new().0
        }
    }
    #[target]
    fn constructed(y: &mut [u32]) {
        let place = Place::new();
        #[omp(teams distribute parallel for)]
        for i in 0..1 {
            y[i] = place.0;
        }
    }
    #[target]
    fn like_arithmetic(y: &mut [[u32; 4]], place: Place) {
        let (method, length, operator) = (place.abs(), place.len(), -place);
        #[omp(teams distribute parallel for)]
        for i in 0..1 {
            y[i] = [Place::new().0, method, length, operator];
        }
    }
    #[target]
    fn of_constants(y: &mut [[u32; 4]], k: usize) {
        const ONE: Place = Place(9);
        const TABLE: [Place; 3] = [ONE; 3];
        let lengths = [ONE.len(), TABLE[k].len(), TABLE.len() as u32, TABLE[k..].len() as u32];
        #[omp(teams distribute parallel for)]
        for i in 0..1 {
            y[i] = lengths;
        }
    }
    let (mut first, mut others) = ([9], [[9; 4]]);
    constructed(&mut first);
    like_arithmetic(&mut others, Place(9));
    let on_host = u32::from(omp::get_default_device() == omp::get_initial_device());
    assert_eq!((first, others), ([on_host], [[on_host; 4]]));
    of_constants(&mut others, 1);
    assert_eq!(others, [[on_host, on_host, 3, 2]]);
}

#[test]
fn a_teams_statement_takes_effect_once() {
    #[declare_target]
    static CALLS: AtomicU32 = AtomicU32::new(0);
    trait Counted {
        fn abs(self) -> u32;
    }
    impl Counted for usize {
        fn abs(self) -> u32 {
            CALLS.fetch_add(1, Ordering::Relaxed)
        }
    }
    #[target]
    fn run(y: &mut [u32]) {
        #[omp(teams distribute thread_limit(4))]
        for team in 0..1_usize {
            let earlier_calls = (team + 1).abs();
            #[omp(parallel for)]
            for j in 0..4 {
                y[team * 4 + j] = earlier_calls;
            }
        }
    }
    let mut y = [9; 4];
    run(&mut y);
    assert_eq!(y, [0; 4]);
}

#[test]
#[offload]
fn atomic_compare_is_the_statement_as_it_is_written() {
    let (x, mut bounds) = ([1.0, f64::NAN, 3.0], [f64::NAN, 2.0, f64::NAN, 2.0]);
    #[omp(target teams distribute parallel for collapse(2))]
    for i in 0..3 {
        for j in 0..2 {
            #[omp(atomic compare)]
            if bounds[j] < x[i] {
                bounds[j] = x[i];
            }
            #[omp(atomic compare)]
            if x[i] < bounds[j + 2] {
                bounds[j + 2] = x[i];
            }
        }
    }
    assert_eq!(format!("{bounds:?}"), "[NaN, 3.0, NaN, 1.0]");
}

#[test]
#[expect(deprecated, reason = "no proof follows a name that may be hidden")]
fn an_item_cannot_hide_the_runtime() {
    macro_rules! hide {
        () => {
            #[allow(dead_code)]
            mod __omp {}
        };
    }
    #[target]
    fn fill(y: &mut [u32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            hide!();
            y[i] = 1;
        }
    }
    let mut y = [0; 2];
    fill(&mut y);
    assert_eq!(y, [1; 2]);
}

#[test]
fn the_users_comparisons_and_derefs_run_on_the_device() {
    #[derive(Clone, Copy, Debug, Plain)]
    struct Wrapper([Inner; 2]);
    #[derive(Clone, Copy, Debug, Plain)]
    struct Inner {
        on_host: u32,
    }
    impl std::ops::Deref for Wrapper {
        type Target = Inner;

        fn deref(&self) -> &Inner {
            &self.0[usize::from(omp::is_initial_device())]
        }
    }
    impl PartialEq<u32> for Wrapper {
        fn eq(&self, on_host: &u32) -> bool {
            self.on_host == *on_host
        }
    }
    /// It is not `Plain`.
    struct Name(#[expect(dead_code)] &'static str);
    impl std::ops::Not for Name {
        type Output = u32;

        fn not(self) -> u32 {
            omp::is_initial_device().into()
        }
    }
    const NAME: Name = Name("");
    #[target]
    fn run(y: &mut [[u32; 2]], wrapper: Wrapper, on_host: u32) {
        assert_eq!(wrapper, on_host);
        let name = NAME;
        let seen = [wrapper.on_host, !name];
        #[omp(teams distribute parallel for)]
        for i in 0..1 {
            y[i] = seen;
        }
    }
    let on_host = u32::from(omp::get_default_device() == omp::get_initial_device());
    let (mut y, wrapper) = ([[9; 2]], Wrapper([0, 1].map(|on_host| Inner { on_host })));
    run(&mut y, wrapper, on_host);
    assert_eq!(y, [[on_host; 2]]);
    assert_fails(ErrorKind::Panic, &["left == right", "right: 2"], || run(&mut y, wrapper, 2));
}

#[test]
fn a_teams_lets_are_rusts() {
    struct Digit<'a>(&'a AtomicU32, u32);
    impl Drop for Digit<'_> {
        fn drop(&mut self) {
            self.0.store(self.0.load(Ordering::Relaxed) * 10 + self.1, Ordering::Relaxed);
        }
    }
    #[target]
    fn run(y: &mut [u32], dropped: &AtomicU32) {
        #[omp(teams num_teams(1))]
        {
            let (_first, _second) = (Digit(dropped, 1), Digit(dropped, 2));
            #[cfg(test)]
            let weights = [1; 2];
            #[cfg(not(test))]
            let weights = [2; 2];
            #[omp(parallel for)]
            for j in 0..2 {
                y[j] = weights[j];
            }
        }
    }
    let (mut y, dropped) = ([0; 2], AtomicU32::new(0));
    run(&mut y, &dropped);
    assert_eq!((y, dropped.into_inner()), ([1; 2], 21));
}

#[test]
fn a_copy_is_one_whatever_changes_or_reads_it() {
    macro_rules! pick {
        ($condition:expr => $value:expr) => {
            if $condition { $value } else { 0 }
        };
    }
    #[derive(Clone, Copy)]
    struct Register(usize);
    impl Register {
        fn store(&mut self, value: usize) {
            self.0 = value;
        }
    }
    #[target]
    fn run(y: &mut [usize]) {
        #[omp(teams num_teams(1))]
        {
            let k = 0;
            #[omp(parallel for private(k))]
            for i in 0..2 {
                let mut register = Register(1);
                #[omp(simd private(register))]
                for j in 0..4 {
                    register.store(j);
                }
                k = i + 1;
                let picked = pick!(k != 0 => 5);
                y[i] = picked + register.0;
            }
        }
    }
    let mut y = [0; 2];
    run(&mut y);
    assert_eq!(y, [6; 2]);
}

#[test]
#[allow(clippy::toplevel_ref_arg)]
fn statements_between_constructs_see_the_devices_data() {
    #[derive(Clone, Copy, PartialEq)]
    enum Mode {
        Add,
    }
    const MODE: Mode = Mode::Add;
    #[target]
    fn through_borrows(y: &mut [[u32; 2]]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = [2, 3];
        }
        let [p, q] = &y[0];
        let product = p * q;
        let ref mut row = y[1];
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            row[i] += product;
        }
    }
    #[target]
    fn with_a_constant_that_cannot_cross(y: &mut [u32]) {
        let mode = MODE;
        let step = if mode == Mode::Add { 1 } else { 0 };
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] += step;
        }
    }
    let mut y = [[0; 2]; 2];
    through_borrows(&mut y);
    with_a_constant_that_cannot_cross(&mut y[0]);
    assert_eq!(y, [[3, 4], [8, 9]]);
}

#[test]
fn a_macro_may_name_a_teams_variable() {
    #[target]
    fn run(y: &mut [usize]) {
        #[omp(teams distribute)]
        for team in 0..y.len() {
            let k = 1;
            let k = usize::pow(k + team, 2);
            macro_rules! value {
                () => {
                    k
                };
            }
            y[team] = value!();
        }
    }
    let mut y = [0; 3];
    run(&mut y);
    assert_eq!(y, [1, 4, 9]);
}
