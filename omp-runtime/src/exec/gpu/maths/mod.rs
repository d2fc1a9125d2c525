//! The C library's maths functions, for targets that have no library of their own.
//!
//! `libm` has code for each range of an argument, and a warp runs all that any of its lanes needs. So those that Rust's
//! floats call are written here, with one way for all usual arguments. Each is within 4 ulp.

/// What `f32` and `f64` have in common, in terms of a module's `Float`, `Bits`, constants and helpers.
///
/// The polynomials are weighted fits of the least squares, with their lowest coefficient first.
macro_rules! for_either_precision {
    () => {
        // Two branches on one condition would have the optimiser copy what lies between them.
        use std::hint::select_unpredictable as select;

        const FRACTION_BITS: u32 = Float::MANTISSA_DIGITS - 1;
        /// Adding it rounds to a whole number, which the sum's lowest bits then hold.
        const ROUNDER: Float = 1.5 / Float::EPSILON;

        #[inline(always)]
        fn polynomial<const N: usize>(x: Float, coefficients: [Float; N]) -> Float {
            (0..N - 1).rev().fold(coefficients[N - 1], |sum, power| sum.mul_add(x, coefficients[power]))
        }

        /// `x + x³ P(x²)`.
        #[inline(always)]
        fn odd_series<const N: usize>(x: Float, square: Float, coefficients: [Float; N]) -> Float {
            (square * polynomial(square, coefficients)).mul_add(x, x)
        }

        /// Faster than `/`, for numbers that are far from the ends of the range.
        #[inline(always)]
        fn quotient(dividend: Float, divisor: Float) -> Float {
            let inverse = reciprocal(divisor);
            let guess = dividend * inverse;
            guess.mul_add(-divisor, dividend).mul_add(inverse, guess)
        }

        /// Faster than `copysign`, for a positive `size`.
        #[inline(always)]
        fn with_sign_of(x: Float, size: Float) -> Float {
            Float::from_bits(size.to_bits() ^ x.to_bits() & (-0.0 as Float).to_bits())
        }

        #[inline(always)]
        fn is_positive_and_finite(x: Float) -> bool {
            x.to_bits().wrapping_sub(1) < Float::MAX.to_bits()
        }

        /// The `k` and `eʳ - 1` of `2ᵏ eʳ`, which is `e` to the power of `high + low`.
        #[inline(always)]
        fn exp_in_parts(high: Float, low: Float) -> (i32, Float) {
            let rounded = high.mul_add(consts::LOG2_E, ROUNDER);
            let k = rounded - ROUNDER;
            let r = k.mul_add(-LN_2_REST, k.mul_add(-consts::LN_2, high)) + low;
            (rounded.to_bits() as i32, (r * r).mul_add(polynomial(r, EXP), r))
        }

        /// Of a normal number, to a normal one. Only as many bits of `k` count as an exponent has, and one more.
        #[inline(always)]
        fn times_power_of_two(x: Float, k: i32) -> Float {
            Float::from_bits(x.to_bits().wrapping_add((k as Bits) << FRACTION_BITS))
        }

        #[inline(always)]
        pub fn expm1(x: Float) -> Float {
            let (k, excess) = exp_in_parts(within(x, EXPM1_RANGE), -0.0);
            // `2ᵏ` may be out of range where the result is not.
            let half = times_power_of_two(0.5, k);
            if x.abs() > 0.25 * Float::EPSILON { 2.0 * half.mul_add(excess, half - 0.5) } else { x }
        }

        #[inline(always)]
        pub fn sinh(x: Float) -> Float {
            let half = half_exp(x.abs());
            let far = reciprocal(half).mul_add(-0.25, half);
            if x.abs() < 1.0 { odd_series(x, x * x, SINH) } else { with_sign_of(x, far) }
        }

        #[inline(always)]
        pub fn cosh(x: Float) -> Float {
            let half = half_exp(x.abs());
            reciprocal(half).mul_add(0.25, half)
        }

        /// The `k` that makes `x / 2ᵏ` lie between `√½` and `√2`, for a positive and normal `x`.
        #[inline(always)]
        fn nearest_exponent(x: Float) -> i32 {
            (x.to_bits().wrapping_sub(consts::FRAC_1_SQRT_2.to_bits()).cast_signed() >> FRACTION_BITS) as i32
        }

        /// The `k` and `f` of a positive `2ᵏ (1 + f)`, where `f` is small.
        #[inline(always)]
        fn split(x: Float) -> (Float, Float) {
            let (x, shift) =
                if x < Float::MIN_POSITIVE { (x / Float::EPSILON, FRACTION_BITS as Float) } else { (x, 0.0) };
            let k = nearest_exponent(x);
            (k as Float - shift, times_power_of_two(x, k.wrapping_neg()) - 1.0)
        }

        /// A logarithm of any `x`, given what it is if `x` is positive and finite.
        #[inline(always)]
        fn complete_log(x: Float, usual: Float) -> Float {
            let not_zero = if is_positive_and_finite(x) { usual } else { x.mul_add(Float::INFINITY, Float::INFINITY) };
            if x == 0.0 { Float::NEG_INFINITY } else { not_zero }
        }

        #[inline(always)]
        pub fn log(x: Float) -> Float {
            let (k, f) = split(x);
            complete_log(x, k.mul_add(consts::LN_2, log1p_near_zero(f)))
        }

        #[inline(always)]
        pub fn log2(x: Float) -> Float {
            let (k, f) = split(x);
            complete_log(x, log1p_near_zero(f).mul_add(consts::LOG2_E, k))
        }

        #[inline(always)]
        pub fn log10(x: Float) -> Float {
            let (k, f) = split(x);
            complete_log(x, k.mul_add(consts::LOG10_2, k.mul_add(LOG10_2_REST, log1p_near_zero(f) * consts::LOG10_E)))
        }

        #[inline(always)]
        pub fn log1p(x: Float) -> Float {
            let k = nearest_exponent(1.0 + x);
            // `(1 + x) / 2ᵏ - 1`, without the rounding of `1 + x`. `2⁻ᵏ` itself may not be normal.
            let [scaled, four] = [x, 4.0].map(|it| times_power_of_two(it, k.wrapping_neg()));
            let f = scaled - four.mul_add(-0.25, 1.0);
            complete_log(1.0 + x, (k as Float).mul_add(consts::LN_2, log1p_near_zero(f)).copysign(x))
        }

        #[inline(always)]
        pub fn pow(x: Float, y: Float) -> Float {
            let usual = pow_of_positive(x.abs(), y);
            if is_positive_and_finite(x) && y.is_finite() {
                return usual;
            }
            cold_path();
            let is_whole = |number: Float| number.trunc() == number;
            let size = match x.abs() {
                base if base == 1.0 && !y.is_nan() || x == 1.0 || y == 0.0 => 1.0,
                _ if x.is_nan() || y.is_nan() => Float::NAN,
                base if is_positive_and_finite(base) && y.is_finite() => usual,
                base if (base > 1.0) == (y > 0.0) => Float::INFINITY,
                _ => 0.0,
            };
            match is_whole(y) {
                true if !is_whole(0.5 * y) => with_sign_of(x, size),
                false if is_positive_and_finite(-x) => Float::NAN,
                _ => size,
            }
        }

        /// The nearest number of quarter turns, of which two bits count, and the angle that is left.
        #[inline(always)]
        fn in_quarters(angle: Float) -> (u32, Float) {
            if angle >= GREAT_ANGLE {
                cold_path();
                let (quarters, rest) = super::angles::in_quarters(angle.into());
                return (quarters, rest as Float);
            }
            let rounded = angle.mul_add(consts::FRAC_2_PI, ROUNDER);
            let back = ROUNDER - rounded;
            (rounded.to_bits() as u32, QUARTER_TURN.into_iter().fold(angle, |rest, part| back.mul_add(part, rest)))
        }

        /// The sine of `|x|` and so many quarter turns.
        #[inline(always)]
        fn turned_sine(x: Float, more: u32) -> Float {
            let (quarters, rest) = in_quarters(x.abs());
            let quarters = quarters.wrapping_add(more);
            let half_turn = Float::from_bits(Bits::from(quarters) << (Bits::BITS - 2));
            with_sign_of(half_turn, sine_or_cosine(rest, quarters & 1 == 1))
        }

        #[inline(always)]
        pub fn sin(x: Float) -> Float {
            with_sign_of(x, turned_sine(x, 0))
        }

        #[inline(always)]
        pub fn cos(x: Float) -> Float {
            turned_sine(x, 1)
        }

        #[inline(always)]
        fn sine_and_cosine(rest: Float) -> (Float, Float) {
            let square = rest * rest;
            (odd_series(rest, square, SIN), square.mul_add(polynomial(square, COS), 1.0))
        }

        #[inline(always)]
        pub fn tan(x: Float) -> Float {
            let (quarters, rest) = in_quarters(x.abs());
            let (sine, cosine) = sine_and_cosine(rest);
            let (dividend, divisor) = if quarters & 1 == 0 { (sine, cosine) } else { (-cosine, sine) };
            with_sign_of(x, quotient(dividend, divisor))
        }

        /// The arcsine of `x`, or if that is steep, half its arccosine.
        #[inline(always)]
        fn gentle_arc(x: Float) -> (Float, bool) {
            let (is_steep, square) = (x > 0.5625, x.mul_add(-0.5, 0.5));
            let (sine, square) = (select(is_steep, square.sqrt(), x), select(is_steep, square, x * x));
            (odd_series(sine, square, ASIN), is_steep)
        }

        #[inline(always)]
        pub fn asin(x: Float) -> Float {
            let (arc, is_steep) = gentle_arc(x.abs());
            with_sign_of(x, select(is_steep, arc.mul_add(-2.0, consts::FRAC_PI_2), arc))
        }

        #[inline(always)]
        pub fn acos(x: Float) -> Float {
            let (arc, is_steep) = gentle_arc(x.abs());
            let (arc, start) = (with_sign_of(x, arc), if x < 0.0 { consts::PI } else { 0.0 });
            select(is_steep, arc.mul_add(2.0, start), consts::FRAC_PI_2 - arc)
        }

        /// The angle of a slope, or of its reciprocal.
        #[inline(always)]
        fn incline(slope: Float, is_reciprocal: bool) -> Float {
            let angle = odd_series(slope, slope * slope, ATAN);
            select(is_reciprocal, consts::FRAC_PI_2 - angle, angle)
        }

        #[inline(always)]
        pub fn atan(x: Float) -> Float {
            let is_steep = x.abs() > 1.0;
            with_sign_of(x, incline(select(is_steep, reciprocal(x.abs()), x.abs()), is_steep))
        }

        #[inline(always)]
        pub fn atan2(y: Float, x: Float) -> Float {
            let is_steep = y.abs() > x.abs();
            let (rise, run) = (select(is_steep, x, y).abs(), select(is_steep, y, x).abs());
            // Two zeros, or two infinities, have no quotient.
            let slope = if rise == run { Float::from(u8::from(run != 0.0)) } else { rise / run };
            let angle = incline(slope, is_steep);
            with_sign_of(y, if x.is_sign_negative() { consts::PI - angle } else { angle })
        }

        #[inline(always)]
        pub fn hypot(x: Float, y: Float) -> Float {
            let square = x.mul_add(x, y * y);
            if (Float::MIN_POSITIVE / Float::EPSILON..Float::INFINITY).contains(&square) {
                return square.sqrt();
            }
            cold_path();
            let up = times_power_of_two(1.0, Float::MAX_EXP * 3 / 4);
            let (scale, back) = if square < 1.0 { (up, up.recip()) } else { (up.recip(), up) };
            let [a, b] = [x * scale, y * scale];
            if x.is_infinite() || y.is_infinite() { Float::INFINITY } else { a.mul_add(a, b * b).sqrt() * back }
        }
    };
}

mod angles;
mod double;
mod single;

macro_rules! export {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $function:path) => {
        #[unsafe(export_name = omp_abi::maths!($name))]
        extern "C" fn $name($($argument: $type),*) -> $result {
            $function($($argument),*)
        }
    };
}

macro_rules! own {
    ($($double:ident $single:ident($($argument:ident),*),)*) => {$(
        export!($double($($argument: f64),*) -> f64 = double::$double);
        export!($single($($argument: f32),*) -> f32 = single::$double);
    )*};
}

macro_rules! from_libm {
    ($($double:ident $single:ident($($argument:ident),*),)*) => {$(
        export!($double($($argument: f64),*) -> f64 = libm::$double);
        export!($single($($argument: f32),*) -> f32 = libm::$single);
    )*};
}

own! {
    acos acosf(x), asin asinf(x), atan atanf(x), atan2 atan2f(y, x), cbrt cbrtf(x),
    cos cosf(x), cosh coshf(x), exp expf(x), exp2 exp2f(x), expm1 expm1f(x),
    hypot hypotf(x, y), log logf(x), log10 log10f(x), log1p log1pf(x), log2 log2f(x),
    pow powf(x, y), sin sinf(x), sinh sinhf(x), tan tanf(x), tanh tanhf(x),
}

from_libm! {
    acosh acoshf(x), asinh asinhf(x), atanh atanhf(x), erf erff(x), erfc erfcf(x),
    exp10 exp10f(x), fdim fdimf(x, y), fmod fmodf(x, y), lgamma lgammaf(x), tgamma tgammaf(x),
}

export!(ldexp(x: f64, exponent: i32) -> f64 = libm::ldexp);
export!(ldexpf(x: f32, exponent: i32) -> f32 = libm::ldexpf);
