//! The functions of `f32`.

use std::f32::consts;
use std::ops::Range;

use super::double;

type Float = f32;
type Bits = u32;

/// What the constant of `std` leaves out.
const LN_2_REST: f32 = -1.9046542e-9;
/// Beyond it, `exp` is zero or infinite.
const EXP_RANGE: Range<f32> = -104.0..89.0;
/// Its three parts leave an accurate remainder of any angle below the greatest.
const QUARTER_TURN: [f32; 3] = [consts::FRAC_PI_2, -4.371139e-8, -1.7151245e-15];
pub const GREATEST_ANGLE: f32 = 1e5;

/// `(eʳ - 1 - r) / r²`.
const EXP: [f32; 5] = [0.49999994, 0.16666521, 0.041668348, 0.00836871, 0.0013816707];
/// `(ln(1 + f) - f) / f²`.
const LOG: [f32; 9] =
    [-0.4999999, 0.33333308, -0.2500146, 0.2000298, -0.16612393, 0.14164513, -0.13200608, 0.12996721, -0.0783274];
/// `(sin r - r) / r³`, in `r²`.
const SIN: [f32; 3] = [-0.16666654, 0.008332131, -0.0001951084];
/// `(cos r - 1) / r²`, in `r²`.
const COS: [f32; 4] = [-0.5, 0.04166662, -0.0013886678, 2.4382252e-5];

for_either_precision!();

#[inline(always)]
fn log_near_one(m: f32) -> f32 {
    let f = m - 1.0;
    (f * f).mul_add(polynomial(f, LOG), f)
}

#[inline(always)]
fn pow_of_magnitude(x: f32, y: f32) -> f32 {
    let (k, m) = split(x);
    // An infinite `k` makes the logarithm so.
    double::short_pow(complete_log(x, k), m, y)
}
