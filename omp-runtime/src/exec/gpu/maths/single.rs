//! The functions of `f32`, for which a GPU has estimates that are nearly good enough.

use std::f32::consts;
use std::hint::cold_path;
use std::ops::Range;

use omp_abi::hooks;

type Float = f32;
type Bits = u32;

/// What the constants of `std` leave out.
const LN_2_REST: f32 = -1.9046542e-9;
const LOG2_E_REST: f32 = 1.925963e-8;
const LOG10_2_REST: f32 = -1.4320989e-8;
/// Its three parts leave an accurate rest of any angle that is not great.
const QUARTER_TURN: [f32; 3] = [consts::FRAC_PI_2, -4.371139e-8, -1.7151245e-15];
const GREAT_ANGLE: f32 = 1e5;
/// Beyond it, the result is -1 or infinite.
const EXPM1_RANGE: Range<f32> = -18.0..89.0;

/// `(eʳ - 1 - r) / r²`.
const EXP: [f32; 5] = [0.49999997, 0.16666542, 0.041667577, 0.008366684, 0.0013856359];
/// `(ln(1 + f) - f) / f²`.
const LOG: [f32; 9] =
    [-0.49999988, 0.33333337, -0.25001603, 0.20001271, -0.16608115, 0.14194217, -0.13262753, 0.12837084, -0.074954];
/// `(cos r - 1) / r²`, in `r²`.
const COS: [f32; 4] = [-0.5, 0.041666646, -0.0013887299, 2.4430305e-5];
// These are for `odd_series`.
const SIN: [f32; 3] = [-0.16666654, 0.008332109, -0.00019508434];
const SINH: [f32; 3] = [0.16666716, 0.008330277, 0.00020372456];
const TANH: [f32; 4] = [-0.33332568, 0.13312685, -0.052192945, 0.015587275];
const ASIN: [f32; 5] = [0.16667004, 0.07485491, 0.046645742, 0.01868021, 0.0509727];
const ATAN: [f32; 8] =
    [-0.33333126, 0.19993141, -0.14205909, 0.10645805, -0.075094156, 0.042710453, -0.0160622, 0.0028449572];
/// `2 atanh(s / 2)`, which is `ln(1 + f)` where `s = 2f / (2 + f)`.
const ATANH: [f32; 4] = [0.08333333, 0.012500266, 0.0022273546, 0.0004693229];

for_either_precision!();

#[inline(always)]
fn reciprocal(x: f32) -> f32 {
    // SAFETY: it is arithmetic, and only a GPU runs this module.
    unsafe { hooks::estimate_reciprocal(x) }
}

/// It gives 0 in place of a subnormal number.
#[inline(always)]
fn normal_exp2(x: f32) -> f32 {
    // SAFETY: as above.
    unsafe { hooks::estimate_exp2(x) }
}

/// A NaN gives either end.
#[inline(always)]
fn within(x: f32, range: Range<f32>) -> f32 {
    x.max(range.start).min(range.end)
}

/// `scale` times 2 to the power of `x (high + low)`.
#[inline(always)]
fn exp2_of_product(x: f32, high: f32, low: f32, scale: f32) -> f32 {
    // The power is held between -126 and 127 as a fraction of that range, since a GPU clamps to 0 and 1 for free.
    let fraction = within(x.mul_add(high / 253.0, 126.0 / 253.0), 0.0..1.0);
    let rounded = fraction.mul_add(253.0, ROUNDER - 126.0);
    let rest = x.mul_add(low, x.mul_add(high, ROUNDER - rounded));
    normal_exp2(rest) * times_power_of_two(scale, rounded.to_bits().cast_signed())
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2_of_product(x, consts::LOG2_E, LOG2_E_REST, 1.0)
}

/// Of a positive number.
#[inline(always)]
fn half_exp(x: f32) -> f32 {
    exp2_of_product(x, consts::LOG2_E, LOG2_E_REST, 0.5)
}

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    let is_subnormal = x < -126.0;
    let power = normal_exp2(if is_subnormal { 0.5 * x } else { x });
    if is_subnormal { power * power } else { power }
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let far = reciprocal(normal_exp2(x.abs() * (2.0 * consts::LOG2_E)) + 1.0).mul_add(-2.0, 1.0);
    with_sign_of(x, if x.abs() < 0.6 { odd_series(x.abs(), x * x, TANH) } else { far })
}

#[inline(always)]
fn log1p_near_zero(f: f32) -> f32 {
    (f * f).mul_add(polynomial(f, LOG), f)
}

#[inline(always)]
fn pow_of_positive(x: f32, y: f32) -> f32 {
    let (k, f) = split(x);
    let inverse = reciprocal(2.0 + f);
    let s = 2.0 * f * inverse;
    let s_rest = s.mul_add(-f, 2.0 * (f - s)) * inverse;
    let square = s * s;
    let tail = (square * polynomial(square, ATANH)).mul_add(s_rest.mul_add(3.0, s), s_rest);
    // The logarithm to the base 2, as a sum.
    let high = s.mul_add(consts::LOG2_E, k);
    let low = tail.mul_add(consts::LOG2_E, s.mul_add(LOG2_E_REST, s.mul_add(consts::LOG2_E, k - high)));
    let log = high + low;
    exp2_of_product(y, log, low - (log - high), 1.0)
}

#[inline(always)]
fn sine_or_cosine(rest: f32, is_cosine: bool) -> f32 {
    let (sine, cosine) = sine_and_cosine(rest);
    if is_cosine { cosine } else { sine }
}

/// Of a positive and normal number.
#[inline(always)]
pub(super) fn estimate_cbrt(x: f32) -> f32 {
    // SAFETY: as above.
    normal_exp2(unsafe { hooks::estimate_log2(x) } * (1.0 / 3.0))
}

#[inline(always)]
fn normal_cbrt(x: f32) -> f32 {
    let guess = estimate_cbrt(x);
    x.mul_add(reciprocal(guess * guess), -guess).mul_add(1.0 / 3.0, guess)
}

#[inline(always)]
pub fn cbrt(x: f32) -> f32 {
    const SCALE: f32 = 256.0;
    let is_subnormal = x.abs() < f32::MIN_POSITIVE;
    let root = normal_cbrt(if is_subnormal { x.abs() * (SCALE * SCALE * SCALE) } else { x.abs() });
    // Zeros and infinities are their own roots.
    if root.is_nan() { x } else { with_sign_of(x, if is_subnormal { root / SCALE } else { root }) }
}
