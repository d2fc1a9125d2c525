//! Maths functions without branches or tables, which the linker inlines into the loops of host cores.
//!
//! A vector's lane and a lone element run the same operations, and so get the same bits. Each function is within
//! 2 ulp of the C library's. The polynomials are minimax fits, with their lowest coefficient first.

/// What `f32` and `f64` have in common, in terms of a module's `Float`, `Bits` and constants.
macro_rules! for_either_precision {
    () => {
        const FRACTION_BITS: u32 = Float::MANTISSA_DIGITS - 1;
        const SIGN: Bits = (-0.0 as Float).to_bits();
        const ONE: Bits = (1.0 as Float).to_bits();
        /// From here up to its double, numbers are whole, and their lowest bits count them.
        const WHOLE: Float = ((1 as Bits) << FRACTION_BITS) as Float;
        /// Adding it rounds to a whole number of either sign.
        const ROUNDER: Float = 1.5 * WHOLE;

        /// Its even and its odd terms apart, which halves the wait for the result.
        #[inline(always)]
        fn polynomial<const N: usize>(x: Float, coefficients: [Float; N]) -> Float {
            let square = x * x;
            let mut sums = [coefficients[(N - 1) & !1], coefficients[(N - 2) | 1]];
            for power in (0..N - 2).rev() {
                sums[power % 2] = sums[power % 2].mul_add(square, coefficients[power]);
            }
            sums[1].mul_add(x, sums[0])
        }

        /// `e` to the power of `high + low`, as `2ᵏ eʳ`. `low` is far below 1.
        #[inline(always)]
        fn exp_of_sum<const N: usize>(high: Float, low: Float, coefficients: [Float; N]) -> Float {
            // To underflow would take some processors a hundred times as long.
            let vanishes = high < EXP_RANGE.start;
            let x = if high > EXP_RANGE.end { EXP_RANGE.end } else { high };
            let x = if vanishes { 0.0 } else { x };
            let rounded = x.mul_add(consts::LOG2_E, ROUNDER);
            let k = rounded - ROUNDER;
            let r = k.mul_add(-LN_2_REST, k.mul_add(-consts::LN_2, x) + low);
            let power = (r * r).mul_add(polynomial(r, coefficients), r) + 1.0;
            // `2ᵏ` may be out of range where the result is not.
            let half = rounded.to_bits() >> 1 << FRACTION_BITS;
            let rest = (rounded.to_bits() << FRACTION_BITS).wrapping_sub(half);
            let result = power * Float::from_bits(half.wrapping_add(ONE)) * Float::from_bits(rest.wrapping_add(ONE));
            if vanishes { 0.0 } else { result }
        }

        #[inline(always)]
        pub fn exp(x: Float) -> Float {
            exp_of_sum(x, -0.0, EXP)
        }

        /// The `k` and `m` of a positive `2ᵏ m`, where `m` is between `√½` and `√2`.
        #[inline(always)]
        fn split(x: Float) -> (Float, Float) {
            const LEAST: Bits = consts::FRAC_1_SQRT_2.to_bits();
            const BIAS: Float = WHOLE + (Float::MAX_EXP - 1) as Float;
            let (normal, bias) =
                if x < Float::MIN_POSITIVE { (x * WHOLE, BIAS + FRACTION_BITS as Float) } else { (x, BIAS) };
            let bits = normal.to_bits().wrapping_add(ONE - LEAST);
            let k = Float::from_bits(bits >> FRACTION_BITS | WHOLE.to_bits()) - bias;
            (k, Float::from_bits((bits & ((1 << FRACTION_BITS) - 1)) + LEAST))
        }

        /// The logarithm of any `x`, given what it would be if `x` were positive and finite.
        #[inline(always)]
        fn complete_log(x: Float, usual: Float) -> Float {
            // Valgrind gets a NaN wrong in the instruction for `x < INFINITY`.
            let not_negative = if x <= Float::MAX { usual } else { x };
            let not_zero = if x < 0.0 { Float::NAN } else { not_negative };
            if x == 0.0 { Float::NEG_INFINITY } else { not_zero }
        }

        #[inline(always)]
        pub fn log(x: Float) -> Float {
            let (k, m) = split(x);
            complete_log(x, k.mul_add(consts::LN_2, k.mul_add(LN_2_REST, log_near_one(m))))
        }

        #[inline(always)]
        pub fn pow(x: Float, y: Float) -> Float {
            let is_whole = |number: Float| number.trunc() == number;
            let is_one = (y == 0.0) | (x == 1.0) | (x == -1.0) & y.is_infinite();
            let is_undefined = (x < 0.0) & (x > Float::NEG_INFINITY) & !is_whole(y);
            let sign = if is_whole(y) & !is_whole(0.5 * y) { x.to_bits() & SIGN } else { 0 };
            let signed = Float::from_bits(pow_of_magnitude(x.abs(), y).to_bits() | sign);
            let defined = if is_undefined { Float::NAN } else { signed };
            if is_one { 1.0 } else { defined }
        }

        /// The sine of `|x|` and so many quarters of a turn.
        #[inline(always)]
        fn turned_sine(x: Float, quarters: Bits) -> Float {
            let rounded = x.abs().mul_add(consts::FRAC_2_PI, ROUNDER);
            let (n, [first, second, third]) = (ROUNDER - rounded, QUARTER_TURN);
            let r = n.mul_add(third, n.mul_add(second, n.mul_add(first, x.abs())));
            let square = r * r;
            let sine = (r * square).mul_add(polynomial(square, SIN), r);
            let cosine = square.mul_add(polynomial(square, COS), 1.0);
            let quarters = rounded.to_bits().wrapping_add(quarters);
            let unsigned = if quarters & 1 == 0 { sine } else { cosine };
            let result = Float::from_bits(unsigned.to_bits() ^ (quarters << (Bits::BITS - 2) & SIGN));
            if x.abs() < GREATEST_ANGLE { result } else { Float::NAN }
        }

        /// A NaN from [`GREATEST_ANGLE`] on.
        #[inline(always)]
        pub fn sin(x: Float) -> Float {
            Float::from_bits(turned_sine(x, 0).to_bits() ^ (x.to_bits() & SIGN))
        }

        /// A NaN from [`GREATEST_ANGLE`] on.
        #[inline(always)]
        pub fn cos(x: Float) -> Float {
            turned_sine(x, 1)
        }
    };
}

mod double;
mod single;

macro_rules! export {
    ($($double:ident $single:ident($($argument:ident),*);)*) => {$(
        #[unsafe(export_name = omp_abi::host!($double))]
        extern "C" fn $double($($argument: f64),*) -> f64 {
            double::$double($($argument),*)
        }

        #[unsafe(export_name = omp_abi::host!($single))]
        extern "C" fn $single($($argument: f32),*) -> f32 {
            single::$double($($argument),*)
        }
    )*};
}

export! {
    cos cosf(x);
    exp expf(x);
    log logf(x);
    pow powf(x, y);
    sin sinf(x);
}

#[cfg(test)]
mod tests;
