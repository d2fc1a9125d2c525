//! What a macro or `cfg` hides from the analysis is not taken on trust.

use omp::prelude::*;

macro_rules! halve {
    ($name:ident) => {
        let $name = $name / 2;
    };
}

macro_rules! with_the_index_of {
    ($first:tt[$own:expr], $second:tt[$other:expr]) => {
        $first[$other] += $second[$own]
    };
}

#[target]
fn indices_that_change_places(y: &mut [f64], z: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        (y[i], z[i + 1]) = (1.0, 1.0);
        with_the_index_of!(y[i], z[i + 1]);
    }
}

#[target]
fn a_write_that_the_macro_brings(y: &mut [f64]) {
    macro_rules! bump {
        ($(,)?) => {
            y[0] += 1.0
        };
    }
    #[omp(teams distribute parallel for)]
    for _ in 0..8 {
        bump!();
    }
}

macro_rules! wait {
    () => {
        omp!(barrier)
    };
}

#[target]
fn a_barrier_that_the_macro_brings() {
    #[omp(parallel)]
    {
        wait!();
    }
}

macro_rules! leave {
    () => {
        return
    };
}

#[target]
fn a_return_that_the_macro_brings(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = 1.0;
        leave!();
    }
}

macro_rules! hide {
    () => {
        const ROW: usize = 0;
    };
}

#[target]
#[allow(non_snake_case)]
fn an_item_that_only_one_thread_would_see(y: &mut [usize]) {
    #[omp(teams distribute)]
    for ROW in 0..2_usize {
        hide!();
        #[omp(parallel for)]
        for j in 0..2 {
            y[ROW * 2 + j] = 1;
        }
    }
}

#[target]
fn a_let_that_only_one_thread_would_see(y: &mut [usize]) {
    #[omp(teams distribute)]
    for team in 0..2_usize {
        let k = team + 1;
        halve!(k);
        #[omp(parallel for)]
        for j in 0..2 {
            y[team * 2 + j] = k;
        }
    }
}

macro_rules! declare {
    ($($item:item)*) => { $($item)* };
}

const WIDTH: usize = 2;

#[target]
#[allow(non_upper_case_globals)]
fn a_static_and_a_constant_that_only_one_thread_would_see(y: &mut [usize], n: usize) {
    #[omp(teams distribute)]
    for team in 0..2_usize {
        #[omp(parallel for)]
        for j in 0..2 {
            y[team * 2 + j] = n + WIDTH;
        }
        declare!(static n: usize = 0; const WIDTH: usize = 3;);
    }
}

#[target]
fn a_constant_that_only_another_macro_names(y: &mut [usize]) {
    #[omp(teams distribute)]
    for team in 0..2_usize {
        declare!(const WIDTH: usize = 3;);
        #[omp(parallel for)]
        for j in 0..2 {
            y[team * 2 + j] = vec![WIDTH][0];
        }
    }
}

macro_rules! debug_assert_ne {
    ($place:expr, $value:expr $(,)?) => {
        $place = $value
    };
}

#[target]
fn a_macro_that_is_named_like_the_languages(y: &mut [usize]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = 0;
        debug_assert_ne!(y[i], 1);
    }
}

macro_rules! assert_ne {
    ($name:ident, $value:expr) => {
        let $name = $value;
    };
}

#[target]
fn a_let_in_such_a_macro(y: &mut [usize]) {
    #[omp(teams distribute)]
    for team in 0..2_usize {
        assert_ne!(team, team + 1);
        #[omp(parallel for)]
        for j in 0..2 {
            y[team * 2 + j] = 1;
        }
    }
}

fn main() {}
