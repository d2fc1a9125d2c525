//! The functions of `f64`.

use std::f64::consts;
use std::hint::cold_path;
use std::ops::Range;

use omp_abi::hooks;

use super::single;

type Float = f64;
type Bits = u64;

/// What the constants of `std` leave out.
const LN_2_REST: f64 = 2.3190468138462996e-17;
const LOG10_2_REST: f64 = -2.8037281277851704e-18;
/// Its three parts leave an accurate rest of any angle that is not great.
pub(super) const QUARTER_TURN: [f64; 3] = [consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
const GREAT_ANGLE: f64 = 1_073_741_824.0;
/// Beyond it, the result is -1 or infinite.
const EXPM1_RANGE: Range<f64> = -40.0..710.0;

/// `(eʳ - 1 - r) / r²`.
const EXP: [f64; 10] = [
    0.5000000000000006,
    0.1666666666666659,
    0.0416666666665737,
    0.008333333333391037,
    0.0013888888932361097,
    0.00019841269710592474,
    2.4801504450822072e-5,
    2.7557419572309704e-6,
    2.7626331896685484e-7,
    2.5048577371757032e-8,
];
/// `(cos r - 1) / r²`, in `r²`.
const COS: [f64; 7] = [
    -0.5,
    0.04166666666666658,
    -0.0013888888888871059,
    2.4801587287621758e-5,
    -2.755731382674831e-7,
    2.0875653108565352e-9,
    -1.1356068766275694e-11,
];
// These are for `odd_series`.
const SIN: [f64; 6] = [
    -0.16666666666666624,
    0.008333333333320586,
    -0.00019841269828404126,
    2.7557313216953515e-6,
    -2.505068492510297e-8,
    1.589259749338782e-10,
];
const SINH: [f64; 7] = [
    0.16666666666666669,
    0.00833333333333297,
    0.00019841269841531223,
    2.7557319130367457e-6,
    2.5052126858356162e-8,
    1.60570003397861e-10,
    7.765902702230647e-13,
];
const ASIN: [f64; 13] = [
    0.1666666666667003,
    0.07499999999178678,
    0.04464285784647688,
    0.030381914090977867,
    0.022372929772829966,
    0.017340237696919402,
    0.014101614556399463,
    0.010522712546913613,
    0.015140052720472127,
    -0.010941079149677272,
    0.05348092195566598,
    -0.06119559557773684,
    0.05516834887549342,
];
const ATAN: [f64; 19] = [
    -0.33333333333331594,
    0.19999999999719295,
    -0.14285714269589397,
    0.11111110634654485,
    -0.09090900560935664,
    0.07692206099703779,
    -0.06665811886901439,
    0.058770574346712824,
    -0.05238267903222611,
    0.04671124775921912,
    -0.04086297939693914,
    0.03395826778957146,
    -0.02568144228131352,
    0.01683127923620524,
    -0.009073885979245034,
    0.0037956305721672753,
    -0.0011416080514032275,
    0.00021791536557019708,
    -1.9723764065441946e-5,
];
/// `2 atanh(s / 2)`, which is `ln(1 + f)` where `s = 2f / (2 + f)`.
const ATANH: [f64; 7] = [
    0.0833333333333342,
    0.012499999999814252,
    0.0022321428706272386,
    0.0004340273130709472,
    8.878696747811508e-5,
    1.8693722309857483e-5,
    4.515797083164651e-6,
];
/// The same from `s⁵` on, to 64 bits.
const LONG_ATANH: [f64; 7] = [
    0.012500000000000743,
    0.0022321428570351506,
    0.0004340277837440976,
    8.877824100027968e-5,
    1.8782694036113025e-5,
    4.045491740091081e-6,
    1.0071629127933459e-6,
];

for_either_precision!();

/// Of a number that is not near zero.
#[inline(always)]
fn reciprocal(x: f64) -> f64 {
    // SAFETY: it is arithmetic, and only a GPU runs this module.
    let guess = unsafe { hooks::estimate_double_reciprocal(x) };
    let error = guess.mul_add(-x, 1.0);
    if guess == 0.0 { guess } else { error.mul_add(error, error).mul_add(guess, guess) }
}

#[inline(always)]
fn within(x: f64, range: Range<f64>) -> f64 {
    x.clamp(range.start, range.end)
}

/// `2ᵏ (1 + excess)`, which is `e` or 2 to the power of about `exponent`. If that is far out, the rest does not count.
#[inline(always)]
fn complete_exp(exponent: f64, k: i32, excess: f64) -> f64 {
    if exponent.abs() < 700.0 {
        return times_power_of_two(1.0 + excess, k);
    }
    cold_path();
    match exponent {
        ..-1100.0 => 0.0,
        ..1100.0 => times_power_of_two(1.0 + excess, k >> 1) * times_power_of_two(1.0, k.wrapping_sub(k >> 1)),
        _ => exponent + f64::INFINITY,
    }
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let (k, excess) = exp_in_parts(x, -0.0);
    complete_exp(x, k, excess)
}

#[inline(always)]
fn half_exp(x: f64) -> f64 {
    let (k, excess) = exp_in_parts(x, -0.0);
    complete_exp(x, k.wrapping_sub(1), excess)
}

#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    let rounded = x + ROUNDER;
    let r = (x - (rounded - ROUNDER)) * consts::LN_2;
    complete_exp(x, rounded.to_bits() as i32, (r * r).mul_add(polynomial(r, EXP), r))
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    let excess = expm1(2.0 * x.abs());
    with_sign_of(x, if x.abs() > 20.0 { 1.0 } else { quotient(excess, excess + 2.0) })
}

#[inline(always)]
fn log1p_near_zero(f: f64) -> f64 {
    let s = 2.0 * f * reciprocal(2.0 + f);
    // `s = f - sf / 2`, and `f` is exact.
    s.mul_add((s * s).mul_add(polynomial(s * s, ATANH), -0.5 * f), f)
}

/// A product, and what its rounding has left out.
#[inline(always)]
fn exact_product(a: f64, b: f64) -> (f64, f64) {
    (a * b, a.mul_add(b, -(a * b)))
}

/// The same for a sum.
#[inline(always)]
fn exact_sum(greater: f64, lesser: f64) -> (f64, f64) {
    let sum = greater + lesser;
    (sum, lesser - (sum - greater))
}

#[inline(always)]
fn pow_of_positive(x: f64, y: f64) -> f64 {
    /// The first has room for a factor `k`.
    const LN_2: [f64; 2] = [0.6931471805598903, 5.497923018708371e-14];
    const TWELFTH: [f64; 2] = [1.0 / 12.0, 4.625929269271485e-18];

    let (k, f) = split(x);
    let inverse = reciprocal(2.0 + f);
    let s = 2.0 * f * inverse;
    let s_rest = s.mul_add(-f, 2.0 * (f - s)) * inverse;

    // The logarithm to 64 bits, as a sum.
    let (square, square_rest) = exact_product(s, s);
    let (cube, cube_rest) = exact_product(s, square);
    let (factor, factor_rest) = exact_sum(TWELFTH[0], square.mul_add(polynomial(square, LONG_ATANH), TWELFTH[1]));
    let (tail, tail_rest) = exact_product(cube, factor);
    let cube_rest = (3.0 * s_rest).mul_add(square, s.mul_add(square_rest, cube_rest));
    let tail_rest = cube_rest.mul_add(factor, cube.mul_add(factor_rest, tail_rest));
    let (sum, first_rest) = exact_sum(k * LN_2[0], s);
    let (sum, second_rest) = exact_sum(sum, tail);
    let (log, log_rest) = exact_sum(sum, k.mul_add(LN_2[1], s_rest + tail_rest + first_rest + second_rest));

    let (exponent, rest) = exact_product(log, y);
    let (k, excess) = exp_in_parts(exponent, y.mul_add(log_rest, rest));
    complete_exp(exponent, k, excess)
}

/// The coefficients come from memory, since a constant of 64 bits takes two instructions, and a choice two more.
#[inline(always)]
fn sine_or_cosine(rest: f64, is_cosine: bool) -> f64 {
    #[repr(align(16))]
    struct Row([f64; 7]);
    const ROWS: &[Row; 2] = &[Row([SIN[0], SIN[1], SIN[2], SIN[3], SIN[4], SIN[5], 0.0]), Row(COS)];
    odd_series(if is_cosine { 1.0 } else { rest }, rest * rest, ROWS[usize::from(is_cosine)].0)
}

#[inline(always)]
fn biased_exponent(x: f64) -> u32 {
    (x.to_bits() >> FRACTION_BITS) as u32 & 0x7ff
}

#[inline(always)]
fn normal_cbrt(x: f64) -> f64 {
    let third = (biased_exponent(x) / 3).cast_signed().wrapping_sub(341);
    let small = times_power_of_two(x, third.wrapping_mul(-3));
    let guess = f64::from(single::estimate_cbrt((small as f32).abs()).copysign(small as f32));
    // SAFETY: it is arithmetic, and only a GPU runs this module.
    let inverse = unsafe { hooks::estimate_double_reciprocal(small) };
    // The root is `guess (1 - error)^(-1/3)`.
    let error = (guess * guess).mul_add(-guess, small) * inverse.mul_add(-small, 1.0).mul_add(inverse, inverse);
    times_power_of_two((error * error.mul_add(2.0 / 9.0, 1.0 / 3.0)).mul_add(guess, guess), third)
}

#[inline(always)]
pub fn cbrt(x: f64) -> f64 {
    const SCALE: f64 = (1 << 18) as f64;
    if biased_exponent(x).wrapping_sub(1) < 0x7fe {
        return normal_cbrt(x);
    }
    cold_path();
    if x.is_subnormal() { normal_cbrt(x * (SCALE * SCALE * SCALE)) / SCALE } else { x }
}
