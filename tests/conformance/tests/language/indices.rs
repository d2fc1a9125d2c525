//! The index that runs is the user's, whatever the launch has proved of its analysed form.

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

/// Runs a gather as a region and as serial Rust, and compares the two.
macro_rules! gathers {
    ($($name:ident: for $i:ident in $range:expr, with $k:ident = $value:expr => $index:expr;)*) => {$(
        #[test]
        #[offload]
        fn $name() {
            let (x, $k): (Vec<usize>, _) = ((0..1024).collect(), std::hint::black_box($value));
            let mut y = vec![0; 200];
            #[omp(target teams distribute parallel for)]
            for $i in $range {
                y[$i as usize] = x[$index];
            }
            for $i in $range {
                assert_eq!(y[$i as usize], x[$index], "at {}", $i);
            }
        }
    )*};
}

gathers! {
    a_shift_drops_high_bits: for i in 0..200_u8, with k = 0_u8 => ((i << 1) + k) as usize;
    a_shift_of_a_term_does_too: for i in 0..200_u32, with k = (1_u32 << 31) + 2 => (i + (k << 1)) as usize;
    a_negative_number_is_cast_to_a_large_one: for i in 1..200_u64, with k = -1 => i as usize + (k as usize).min(3);
    a_remainder_is_that_of_the_cast: for i in 7..200_u64, with k = -2_i64 => i as usize + k as usize % 7;
    a_signed_quotient_rounds_to_zero: for i in 9..200_i32, with k = -7_i32 => (i + k / 2 + k % 4) as usize;
}

#[test]
fn a_range_test_by_a_wrapping_cast_has_an_else() {
    #[target]
    fn shifted(x: &[u32], y: &mut [u32], by: isize) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            let from = i as isize + by;
            if (from as usize) < x.len() {
                y[i] = x[from as usize];
            } else {
                y[i] = 99;
            }
        }
    }
    let [mut left, mut right] = [[0; 4]; 2];
    shifted(&[1, 2, 3, 4], &mut left, -1);
    shifted(&[1, 2, 3, 4], &mut right, 2);
    assert_eq!([left, right], [[99, 1, 2, 3], [3, 4, 99, 99]]);
}

#[test]
fn a_let_chain_guards_its_branch() {
    #[target]
    fn previous(x: &[u32], y: &mut [u32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            if i > 0
                && let Some(half) = x[i - 1].checked_div(2)
                && i < x.len()
            {
                y[i] = half + x[i];
            }
        }
    }
    let mut y = [0; 4];
    previous(&[2, 4, 6], &mut y);
    assert_eq!(y, [0, 5, 8, 0]);
}

#[test]
fn a_written_index_that_wraps_onto_another_is_a_race() {
    #[target]
    fn scatter(y: &mut [u32], count: u8) {
        #[omp(teams distribute parallel for)]
        for i in 0..count {
            y[(i << 1) as usize] += 1;
        }
    }
    let (line, mut y) = (line!() - 3, [0; 512]);
    scatter(&mut y, 128);
    assert_eq!(y.iter().sum::<u32>(), 128);
    assert_fails(ErrorKind::Race, &[&format!("indices.rs:{line}")], || scatter(&mut y, 200));
}

#[test]
#[expect(deprecated, reason = "the write is checked as it runs")]
fn a_narrow_counter_may_wrap_onto_free_elements() {
    #[target]
    fn scatter(y: &mut [u8]) {
        #[omp(teams distribute parallel for)]
        for i in 2..6_u8 {
            y[(i << 6) as usize] = i;
        }
    }
    let mut y = [0; 256];
    scatter(&mut y);
    assert_eq!([y[0], y[64], y[128], y[192]], [4, 5, 2, 3]);
}

#[test]
fn an_iteration_that_makes_no_access_meets_none() {
    #[target]
    fn shift(y: &mut [[usize; 7]; 4]) {
        #[omp(teams distribute parallel for collapse(2))]
        for i in 0..4 {
            for j in i + 1..4 {
                y[j][i] += y[j][i + 3];
            }
        }
    }
    let mut y = [[0, 1, 2, 3, 4, 5, 6]; 4];
    shift(&mut y);
    assert_eq!(y.map(|row| [row[0], row[1], row[2], row[3]]), [[0, 1, 2, 3], [3, 1, 2, 3], [3, 5, 2, 3], [3, 5, 7, 3]]);
}

#[test]
fn an_offset_may_come_from_a_method_with_a_known_name() {
    #[derive(Clone, Copy, Plain)]
    struct Margin(usize);
    impl Margin {
        fn max(self, other: usize) -> usize {
            self.0.min(other)
        }
    }
    #[target]
    fn fill(y: &mut [usize], margin: Margin) {
        #[omp(teams distribute parallel for)]
        for i in 0..3 {
            y[i + margin.max(5)] = i + 1;
        }
    }
    let mut y = [0; 9];
    fill(&mut y, Margin(2));
    assert_eq!(y, [0, 0, 1, 2, 3, 0, 0, 0, 0]);

    #[target]
    fn fill_in_team(y: &mut [usize], margin: Margin) {
        #[omp(teams distribute)]
        for team in 0..2 {
            let mut tile = [0; 9];
            #[omp(parallel for)]
            for i in 0..3 {
                tile[2 * i + margin.max(5)] = i + 1;
            }
            y[team] = tile[4 + 2 * team];
        }
    }
    fill_in_team(&mut y, Margin(2));
    assert_eq!(y[..2], [2, 3]);

    #[target]
    fn mark(y: &mut [usize], margin: Margin) {
        #[omp(parallel num_threads(2))]
        {
            #[omp(for)]
            for i in 0..y.len() {
                y[i] = 0;
                if i == margin.max(5) {
                    y[i] = 1;
                }
            }
        }
    }
    mark(&mut y, Margin(2));
    assert_eq!(y, [0, 0, 1, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn a_part_of_an_index_may_be_unknown_though_another_keeps_accesses_apart() {
    #[derive(Clone, Copy, Plain)]
    struct Column(usize);
    impl Column {
        fn min(self, other: usize) -> usize {
            self.0.max(other)
        }
    }
    #[target]
    fn lift(a: &mut ndarray::Array2<usize>, column: Column, rows: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..rows {
            a[[i, column.min(1)]] = a[[i + 2, column.min(1)]];
        }
        #[omp(teams distribute parallel for)]
        for i in 0..rows {
            a[[i, column.min(0)]] += 100;
        }
    }
    let mut a = ndarray::Array2::from_shape_fn((4, 3), |(i, j)| 10 * i + j);
    lift(&mut a, Column(2), 2);
    assert_eq!(a.column(2).to_vec(), [122, 132, 22, 32]);
}

#[test]
#[expect(deprecated, reason = "the second write is checked as it runs")]
fn an_index_may_omit_a_loop_of_one_iteration_and_use_a_constant_that_a_macro_hides() {
    const GAP: usize = 1;
    macro_rules! constant {
        ($name:ident = $value:expr) => {
            const $name: usize = $value;
        };
    }
    #[target]
    fn fill(y: &mut [usize], z: &mut [usize]) {
        #[omp(teams distribute parallel for collapse(2))]
        for i in 1..2 {
            for j in 0..2 {
                constant!(GAP = 2);
                y[j] = i + j;
                z[j + GAP] = i + j;
            }
        }
    }
    let (mut y, mut z) = ([0; 2], [9 * GAP; 4]);
    fill(&mut y, &mut z);
    assert_eq!((y, z), ([1, 2], [9, 9, 1, 2]));
}

#[test]
fn threads_share_a_loop_at_the_end_of_its_type() {
    #[target]
    fn fill(y: &mut [u32]) {
        #[omp(parallel num_threads(2))]
        {
            #[omp(for)]
            for i in usize::MAX - 2..=usize::MAX {
                y[i - (usize::MAX - 2)] += 1;
            }
        }
        #[omp(teams num_teams(1))]
        {
            let mut tile = [0; 6];
            #[omp(parallel for)]
            for i in usize::MAX - 2..=usize::MAX {
                tile[2 * (i - (usize::MAX - 2))] = 2;
            }
            y[3] = tile.iter().sum();
        }
    }
    let mut y = [0; 4];
    fill(&mut y);
    assert_eq!(y, [1, 1, 1, 6]);
}

#[test]
fn an_index_that_the_host_tries_does_not_panic_ahead_of_its_turn() {
    fn place(i: usize) -> usize {
        i.checked_sub(1).expect("the second to fail")
    }
    #[target]
    fn fill(y: &mut [u32], x: &[u32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            let value = x[i];
            y[place(i)] = value;
        }
    }
    assert_fails(ErrorKind::Panic, &["the len is 0"], || fill(&mut [0; 3], &[]));
}

#[test]
fn a_refused_launch_names_both_accesses() {
    #[target]
    fn shift(y: &mut [u32], by: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..4 {
            let next = y[i + by];
            y[i] = next;
        }
    }
    let [read, write] = [4, 3].map(|above| format!("` at {}:{}", file!(), line!() - above));
    assert_fails(ErrorKind::Race, &[&format!("`y[i + by]{read}"), &format!("`y[i]{write}")], || shift(&mut [0; 8], 1));
}

#[test]
fn a_range_out_of_bounds_has_the_languages_message() {
    #[target]
    fn fill(y: &mut [u32], width: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            y[i * width..(i + 1) * width].fill(1);
        }
    }
    assert_fails(ErrorKind::Panic, &["range end index 10 out of range for slice of length 8"], || fill(&mut [0; 8], 5));
}

#[test]
fn a_failed_bounds_check_names_the_line_of_its_index() {
    #[target]
    fn gather(x: &[u32], at: &[usize], y: &mut [u32]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = x[at[i]];
        }
    }
    let place = format!("indices.rs:{}:", line!() - 3);
    assert_fails(ErrorKind::Panic, &[&place], || gather(&[1], &[0, 9], &mut [0; 2]));
}

#[target]
#[allow(deprecated, reason = "`ompx_checked` would leave the proof untried")]
fn inside_or_outside(y: &mut [usize], n: usize) {
    #[omp(teams distribute parallel for)]
    for i in 0..3_usize {
        let k = i as isize - 4;
        if (k as usize) < n {
            y[2 * i] = 9;
        } else {
            y[i] = i;
        }
    }
}

#[test]
fn a_range_test_by_a_cast_also_fails_below_zero() {
    let mut y = [7; 6];
    inside_or_outside(&mut y, 2);
    assert_eq!(y, [0, 1, 2, 7, 7, 7]);
}
