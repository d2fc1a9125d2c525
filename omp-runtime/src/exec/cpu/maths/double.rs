//! The functions of `f64`.

use std::f64::consts;
use std::ops::Range;

type Float = f64;
type Bits = u64;

/// What the constant of `std` leaves out.
const LN_2_REST: f64 = 2.3190468138462996e-17;
/// Beyond it, `exp` is zero or infinite.
const EXP_RANGE: Range<f64> = -746.0..710.0;
/// Its three parts leave an accurate remainder of any angle below the greatest.
const QUARTER_TURN: [f64; 3] = [consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
pub const GREATEST_ANGLE: f64 = 1e9;

/// `(eʳ - 1 - r) / r²`.
const EXP: [f64; 10] = [
    0.500000000000001,
    0.1666666666666642,
    0.041666666666533875,
    0.00833333333349144,
    0.0013888888942842883,
    0.00019841269510849339,
    2.480149376863593e-5,
    2.7557583827174568e-6,
    2.763005061852639e-7,
    2.5000619857071394e-8,
];
/// `(2 atanh s - 2s) / s³`, in `s²`.
const LOG: [f64; 7] = [
    0.6666666666666735,
    0.39999999999411107,
    0.285714287432593,
    0.22222198476358182,
    0.18183569719001433,
    0.1531390381624601,
    0.14797501657056847,
];
/// `(2 atanh s - 2s - 2s³/3) / s⁵`, in `s²`.
const LONG_LOG: [f64; 8] = [
    0.3999999999999998,
    0.2857142857144522,
    0.2222222221751075,
    0.18181818873474676,
    0.15384556655062978,
    0.1333632574028593,
    0.11674649310636842,
    0.11990424630953543,
];
/// `(sin r - r) / r³`, in `r²`.
const SIN: [f64; 6] = [
    -0.16666666666666627,
    0.008333333333321286,
    -0.00019841269828870303,
    2.7557313356070588e-6,
    -2.5050704047722656e-8,
    1.5893584353969526e-10,
];
/// `(cos r - 1) / r²`, in `r²`.
const COS: [f64; 7] = [
    -0.5,
    0.04166666666666646,
    -0.0013888888888861305,
    2.480158728364058e-5,
    -2.7557312978487454e-7,
    2.0875562200209904e-9,
    -1.1352196912286983e-11,
];

for_either_precision!();

#[inline(always)]
fn log_near_one(m: f64) -> f64 {
    log_by_atanh(m, LOG)
}

/// `ln m = 2 atanh s`, where `s = (m - 1) / (m + 1)`.
#[inline(always)]
fn log_by_atanh<const N: usize>(m: f64, coefficients: [f64; N]) -> f64 {
    let (f, s) = (m - 1.0, (m - 1.0) / (m + 1.0));
    // `2s = f - sf`, and `f` is exact.
    s.mul_add((s * s).mul_add(polynomial(s * s, coefficients), -f), f)
}

/// `(2ᵏ m)ʸ`, as accurately as an `f32` needs.
#[inline(always)]
pub(super) fn short_pow(k: f32, m: f32, y: f32) -> f32 {
    const LOG: [f64; 4] = [0.6666666564131846, 0.4000033621480837, 0.28537238577762536, 0.23583564282426053];
    const EXP: [f64; 6] = [
        0.5000000066727222,
        0.16666665876234465,
        0.041666296903893646,
        0.008333495818455544,
        0.0013944571760573497,
        0.00019790951107485997,
    ];
    let log = f64::from(k).mul_add(consts::LN_2, log_by_atanh(m.into(), LOG));
    exp_of_sum(log * f64::from(y), -0.0, EXP) as f32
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

/// The logarithm of a positive number to 64 bits, as a sum.
#[inline(always)]
fn long_log(x: f64) -> (f64, f64) {
    /// The first has room for a factor `k`.
    const LN_2: [f64; 2] = [0.6931471805598903, 5.497923018708371e-14];
    const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700743415417188e-17];

    let (k, m) = split(x);
    let (divisor, divisor_rest) = exact_sum(1.0, m);
    let reciprocal = divisor.recip();
    let s = (m - 1.0) * reciprocal;
    let s_rest = s.mul_add(-divisor_rest, s.mul_add(-divisor, m - 1.0)) * reciprocal;

    let (square, square_rest) = exact_product(s, s);
    let (cube, cube_rest) = exact_product(s, square);
    let (term, term_rest) = exact_product(cube, TWO_THIRDS[0]);
    let term_rest = s.mul_add(square_rest, cube_rest).mul_add(TWO_THIRDS[0], cube.mul_add(TWO_THIRDS[1], term_rest));
    let slope = square.mul_add(square.mul_add(2.0, 2.0), 2.0);

    let (sum, first_rest) = exact_sum(k * LN_2[0], 2.0 * s);
    let (sum, second_rest) = exact_sum(sum, term);
    let rest = k.mul_add(LN_2[1], s_rest.mul_add(slope, term_rest) + (first_rest + second_rest));
    exact_sum(sum, (cube * square).mul_add(polynomial(square, LONG_LOG), rest))
}

#[inline(always)]
fn pow_of_magnitude(x: f64, y: f64) -> f64 {
    let (log, log_rest) = long_log(x);
    let (product, rest) = exact_product(complete_log(x, log), y);
    let rest = y.mul_add(log_rest, rest);
    exp_of_sum(product, if product.abs() < -EXP_RANGE.start { rest } else { 0.0 }, EXP)
}
