//! The same Rust, in a region and in a plain serial loop. It is built without libdevice too, so it is a suite of its own.

use std::hint::spin_loop;

use conformance::library::{self, Shape};
use nalgebra::Matrix3;
use num_complex::Complex;
use omp::prelude::*;

const INTEGERS: [i64; 14] =
    [0, 1, -1, 2, 7, -13, 63, 64, 255, 1 << 31, -(1 << 31), 0x0123_4567_89ab_cdef, i64::MAX, i64::MIN];
const FLOATS: [f64; 16] = [
    0.0,
    -0.0,
    1.0,
    0.1,
    -2.5,
    3.5,
    0.75,
    1e-40,
    5e-324,
    1e15,
    -3e38,
    1e300,
    f64::MAX,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];
const MODERATE: [f64; 9] = [0.001, 0.1, 0.5, 0.99, 1.0, 2.5, -0.3, -7.25, 40.0];

/// Compares `function` on all pairs of `values`.
#[track_caller]
fn compare<T: Plain + std::fmt::Debug, R: Plain + Default + std::fmt::Debug>(
    values: &[T],
    function: impl Fn(T, T) -> R + Sync + Copy,
    agree: impl Fn(R, R) -> bool,
) {
    let pairs: Vec<_> = values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect();
    compare_pairs(&pairs, function, agree);
}

#[track_caller]
fn compare_pairs<T: Plain + std::fmt::Debug, R: Plain + Default + std::fmt::Debug>(
    pairs: &[[T; 2]],
    function: impl Fn(T, T) -> R + Sync + Copy,
    agree: impl Fn(R, R) -> bool,
) {
    #[target]
    fn tabulate<T: Plain, R: Plain>(table: &mut [R], pairs: &[[T; 2]], function: impl Fn(T, T) -> R + Sync) {
        #[omp(teams distribute parallel for)]
        for (k, result) in table.iter_mut().enumerate() {
            *result = function(pairs[k][0], pairs[k][1]);
        }
    }
    let mut table = vec![R::default(); pairs.len()];
    tabulate(&mut table, pairs, function);
    for (&[a, b], result) in pairs.iter().zip(table) {
        let expected = function(a, b);
        assert!(agree(result, expected), "for {a:?} and {b:?}: {result:?}, not {expected:?}");
    }
}

fn equal<R: PartialEq>(a: R, b: R) -> bool {
    a == b
}

/// Rust leaves a NaN's sign and payload open.
fn same_bits<const N: usize>(a: [f64; N], b: [f64; N]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()))
}

fn within<const N: usize>(tolerance: f64) -> impl Fn([f64; N], [f64; N]) -> bool {
    move |a, b| a.into_iter().zip(b).all(|(a, b)| same_bits([a], [b]) || (a - b).abs() <= tolerance * b.abs())
}

macro_rules! cases {
    ($($name:ident: $values:ident, $agree:expr, $function:expr;)*) => {$(
        #[test]
        fn $name() {
            compare(&$values, $function, $agree);
        }
    )*};
}

trait Weigh {
    fn weight(&self) -> i64;
}

impl Weigh for i64 {
    fn weight(&self) -> i64 {
        self.count_ones().into()
    }
}

impl Weigh for Shape {
    fn weight(&self) -> i64 {
        library::area(*self) as i64
    }
}

fn shape(a: i64, b: i64) -> Shape {
    match a.rem_euclid(3) {
        0 => Shape::Point,
        1 => Shape::Square((b % 100) as f64),
        _ => Shape::Box { width: (a % 100) as f64, height: (b % 100) as f64 },
    }
}

fn fibonacci(n: u64) -> u64 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

static PRIMES: [u16; 8] = [2, 3, 5, 7, 11, 13, 17, 19];

cases! {
    checked_arithmetic: INTEGERS, equal, |a, b| [a.checked_add(b), a.checked_mul(b), a.checked_div(b), a.checked_rem_euclid(b)];
    saturating_and_wrapping: INTEGERS, equal, |a, b| [a.saturating_sub(b), a.saturating_mul(b), a.wrapping_neg(), a.wrapping_pow(b as u32 % 9)];
    narrow_integers: INTEGERS, equal, |a, b| ((a as i8).wrapping_mul(b as i8), (a as u16).checked_div(b as u16), (a as i16).saturating_add(b as i16), (a as u8).abs_diff(b as u8));
    shifts_and_rotations: INTEGERS, equal, |a, b| (a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), (a as u32).rotate_left(b as u32), (a as u64).rotate_right(b as u32));
    bit_counts: INTEGERS, equal, |a, b| (a.leading_zeros(), b.trailing_zeros(), a.swap_bytes(), b.reverse_bits(), (a as u64).isqrt(), (b as u64).checked_ilog10());
    wide_integers: INTEGERS, equal, |a, b| { let product = i128::from(a) * i128::from(b); (product, product.checked_div(i128::from(b) + 3), (product as u128) % 1_000_000_007, product >> (b & 127)) };
    integers_to_floats: INTEGERS, same_bits, |a, b| [a as f64, b as u64 as f64, f64::from(a as f32), (i128::from(a) * i128::from(b)) as f64, f64::from(((a as u128) << 40) as f32)];
    floats_to_integers: FLOATS, equal, |a, b| (a as i32, a as u64, b as u8, (b as f32) as i64, a as u128, b as i128);
    double_arithmetic: FLOATS, same_bits, |a, b| [a + b, a - b, a * b, a / b, a.sqrt(), a * b + a, a.mul_add(b, a)];
    single_arithmetic: FLOATS, same_bits, |a, b| { let (a, b) = (a as f32, b as f32); [a + b, a * b, a / b, a.sqrt(), a * b - b].map(f64::from) };
    remainders: FLOATS, same_bits, |a, b| [a % b, f64::from(a as f32 % b as f32), a.rem_euclid(b)];
    rounding: FLOATS, same_bits, |a, b| [a.floor(), a.ceil(), a.round(), a.round_ties_even(), a.trunc(), a.abs(), (a + 0.0).min(b + 0.0), f64::from((b as f32).round())];
    float_classes: FLOATS, equal, |a, b| (a.partial_cmp(&b), a.total_cmp(&b) as i8, a.is_normal(), a.is_subnormal(), a == b);
    half_precision: FLOATS, same_bits, |a, b| [half::f16::from_f64_const(a).to_f64_const(), half::bf16::from_f32_const(b as f32).to_f64_const()];
    exponentials: MODERATE, within(1e-14), |a, b| [a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.log2(), a.log10(), a.ln_1p(), a.powf(b), a.cbrt(), a.hypot(b)];
    trigonometry: MODERATE, within(1e-14), |a, b| [a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), a.atan(), a.atan2(b), a.sin_cos().1];
    hyperbolic: MODERATE, within(1e-14), |a, _| [a.sinh(), a.cosh(), a.tanh(), a.asinh(), a.atanh()];
    single_functions: MODERATE, within(1e-5), |a, b| { let (a, b) = (a as f32, b as f32); [a.exp(), a.ln(), a.sin(), a.cos(), a.tanh(), a.abs().powf(b / 8.0), a.atan2(b)].map(f64::from) };
    functions_at_the_edges: FLOATS, within(1e-13), |a, b| [a.exp(), a.ln(), a.atan2(b), a.tanh()];
    variable_powers: MODERATE, within(1e-14), |a, b| [a.powi(b as i32), a.powi(3)];
    complex_numbers: MODERATE, same_bits, |a, b| { let z = Complex::new(a, b) * Complex::new(b, 1.0) / Complex::new(2.0, a); [z.re, z.im, z.norm_sqr()] };
    matrix_inverse: MODERATE, within(1e-13), |a, b| { let inverse = Matrix3::new(a, 1.0, 0.0, 2.0, b, 1.0, 0.0, 3.0, 50.0).try_inverse().unwrap_or_default(); [inverse.m11, inverse.m23] };
    enums_of_another_crate: INTEGERS, equal, |a, b| library::area(shape(a, b));
    trait_objects: INTEGERS, equal, |a, b| { let figure = shape(a, b); let chosen: &dyn Weigh = if a < b { &a } else { &figure }; chosen.weight() };
    function_pointers: INTEGERS, equal, |a, b| [i64::wrapping_add, i64::wrapping_sub, i64::max][a.rem_euclid(3) as usize](a, b);
    recursion: INTEGERS, equal, |a, _| fibonacci(a.unsigned_abs() % 11);
    tables: INTEGERS, equal, |a, b| (PRIMES[a as usize % 8], PRIMES.binary_search(&(b as u16)).ok(), b"kernel"[b as usize % 6]);
    sorting: INTEGERS, equal, |a, b| { let mut bytes = (a ^ b.rotate_left(9)).to_le_bytes(); bytes.sort_unstable_by(|a, b| b.cmp(a)); bytes };
    slice_comparison: INTEGERS, equal, |a, b| { let (len, a, b) = (a as usize % 9, a.to_be_bytes(), b.to_be_bytes()); (a[..len] == b[..len], a[..len].cmp(&b) as i8) };
    iterator_chains: INTEGERS, equal, |a, b| (0..a.rem_euclid(20)).flat_map(|i| [i, b % 7]).filter(|i| i % 2 == 0).scan(0, |sum, i| { *sum += i; Some(*sum) }).max();
    text: INTEGERS, equal, |a, _| { let word = ["12", "größe", "-7x"][a as usize % 3]; (word.chars().rev().nth(1), word.parse::<i32>().ok(), word.ends_with('e')) };
    spinning: INTEGERS, equal, |a, b| { spin_loop(); a.midpoint(b) };
    large_copies: INTEGERS, equal, |a, b| { let mut block = [a as u16; 100]; block[b as usize % 100] = 1; block.copy_within(..70, a as usize % 30); block.iter().map(|&word| u64::from(word)).sum::<u64>() };
}

/// The maths functions on special values, on any bits at all, and on numbers of the usual sizes.
macro_rules! maths {
    ($($name:ident: $float:ident, $bits:ident;)*) => {$(
        #[test]
        fn $name() {
            let least = $float::from_bits(1);
            let special = [0.0, 0.5, 1.0, 2.0, 3.0, least, $float::MAX, $float::INFINITY, $float::NAN];
            let special = special.into_iter().flat_map(|x| [x, -x]);
            let mut pairs: Vec<_> = special.clone().flat_map(|a| special.clone().map(move |b| [a, b])).collect();
            for k in 1..200_u64 {
                let bits = (k.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - $bits::BITS)) as $bits;
                let (any, x) = ($float::from_bits(bits), 2.0 * (bits as $float / $bits::MAX as $float) - 1.0);
                let any = if any.is_nan() { 0.0 } else { any };
                pairs.extend([[any, x], [x, any], [9.0 * x, (k % 19) as $float - 9.0], [x * least.ln(), x], [1.0 + x, 99.0 * x]]);
            }
            let all = |a: $float, b| {
                [
                    a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.log2(), a.log10(), a.ln_1p(), a.powf(b), a.cbrt(), a.hypot(b),
                    a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), a.atan(), a.atan2(b), a.sinh(), a.cosh(), a.tanh(),
                ]
            };
            // OpenCL allows its drivers more.
            let ulp = if conformance::device() == "opencl" { 16 } else { 4 };
            let is_close = |(a, b): ($float, $float)| match (a == 0.0) == (b == 0.0) {
                _ if a.is_nan() || b.is_nan() => a.is_nan() && b.is_nan(),
                true => a.to_bits().abs_diff(b.to_bits()) <= ulp,
                // A zero of either sign is next to the least numbers.
                false => (a + b).abs().to_bits() <= ulp,
            };
            compare_pairs(&pairs, all, |ours, theirs| ours.into_iter().zip(theirs).all(is_close));
        }
    )*};
}

maths! {
    double_maths_is_close_everywhere: f64, u64;
    single_maths_is_close_everywhere: f32, u32;
}

#[test]
fn only_a_clause_fuses_a_multiplication_and_an_addition() {
    #[target]
    fn exact(a: f64, b: f64) -> f64 {
        a * a - b
    }
    #[target(ompx_contract)]
    fn either(a: f64, b: f64) -> f64 {
        a * a - b
    }
    let a = 1.0 + 2_f64.powi(-30);
    assert_eq!(exact(a, a * a), 0.0);
    assert!([0.0, 2_f64.powi(-60)].contains(&either(a, a * a)));
}

/// The linker must not take the value of the `if` for the loop's counter.
#[test]
fn an_inner_loop_goes_on_from_the_value_of_a_branch() {
    let jumps: [usize; 40] = std::array::from_fn(|k| k + 1 + k % 5);
    let walk = move |mut at: usize, end: usize| {
        let mut hash = 1_usize;
        while at < end {
            hash = hash.wrapping_mul(31) ^ at;
            at = if hash.is_multiple_of(3) { jumps[at] } else { at.wrapping_add(1) };
        }
        hash
    };
    compare(&[0, 1, 7, 22, 40], walk, |ours, theirs| ours == theirs);
}

#[test]
#[offload]
fn a_lone_thread_takes_the_iterations_in_order() {
    let (mut line, mut nest, mut count) = ([0; 1100], [0; 45], 0);
    #[omp(target parallel for num_threads(1) firstprivate(count))]
    for i in 0..1100 {
        count += 1;
        line[i] = count;
    }
    #[omp(target parallel for num_threads(1) collapse(2) firstprivate(count))]
    for i in 0..9 {
        for j in 0..5 {
            count += 1;
            nest[5 * i + j] = count;
        }
    }
    assert!(line.into_iter().eq(1..=1100) && nest.into_iter().eq(1..=45), "{line:?} {nest:?}");
}
