//! Each function against the C library's.

use fastrand::Rng;

const DRAWS: usize = 20_000;

macro_rules! against_the_c_library {
    ($($module:ident: $float:ident, $bits:ident;)*) => {$(
        mod $module {
            use std::$float::consts::FRAC_PI_2;

            use super::super::$module::{GREATEST_ANGLE, cos, exp, log, pow, sin};
            use super::{DRAWS, Rng};

            const LEAST: $float = $float::from_bits(1);

            fn special() -> impl Iterator<Item = $float> + Clone {
                let whole = 1.0 / $float::EPSILON;
                let limits = [LEAST, $float::MIN_POSITIVE, $float::MAX, $float::INFINITY, $float::NAN];
                let others = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, whole + 1.0, 2.0 * whole];
                limits.into_iter().chain(others).flat_map(|x| [x, -x])
            }

            /// The special values, any bits at all, and what `usual` makes of numbers between -1 and 1.
            fn arguments(usual: impl Fn($float) -> $float) -> impl Iterator<Item = $float> {
                let mut random = Rng::with_seed(15);
                let mut draw = move || [$float::from_bits(random.$bits(..)), usual(2.0 * random.$float() - 1.0)];
                special().chain((0..DRAWS).flat_map(move |_| draw()))
            }

            /// A special argument must give the same zero, infinity or NaN.
            #[track_caller]
            fn assert_close(ours: $float, theirs: $float, arguments: &[$float]) {
                let is_exact = (theirs == 0.0 || theirs.is_infinite())
                    && arguments.iter().all(|&x| special().any(|special| special == x));
                let is_close = ours.to_bits().abs_diff(theirs.to_bits()) <= if is_exact { 0 } else { 2 };
                let agree = if theirs.is_nan() { ours.is_nan() } else { is_close && !ours.is_nan() };
                assert!(agree, "{arguments:?} gives {ours:?}, where the C library has {theirs:?}");
            }

            #[test]
            fn exponentials() {
                for x in arguments(|x| x * 1.01 * LEAST.ln()).chain(arguments(|x| x)) {
                    assert_close(exp(x), x.exp(), &[x]);
                }
            }

            #[test]
            fn logarithms() {
                for x in arguments(|x| 1.0 + x).chain(arguments(|x| x * $float::MIN_POSITIVE)) {
                    assert_close(log(x), x.ln(), &[x]);
                }
            }

            #[test]
            fn sines_and_cosines() {
                let near_zeros = arguments(|x| (x.powi(5) * GREATEST_ANGLE).round() * FRAC_PI_2);
                for x in arguments(|x| x.powi(5) * GREATEST_ANGLE).chain(arguments(|x| 7.0 * x)).chain(near_zeros) {
                    let (sine, cosine) = if x.abs() < GREATEST_ANGLE { x.sin_cos() } else { ($float::NAN, $float::NAN) };
                    assert_close(sin(x), sine, &[x]);
                    assert_close(cos(x), cosine, &[x]);
                }
            }

            #[test]
            fn powers() {
                let mut random = Rng::with_seed(16);
                let pairs = arguments(|x| 2.0 * x).flat_map(|x| {
                    // The exponents whose results are in range, where the logarithm's error grows most.
                    let y = (2.0 * random.$float() - 1.0) * LEAST.ln() / x.abs().ln();
                    [(x.abs(), y), (x, y.round()), (x, 1.5), (x, $float::from_bits(random.$bits(..)))]
                });
                for (x, y) in special().flat_map(|x| special().map(move |y| (x, y))).chain(pairs) {
                    // Rust leaves open whether a signalling NaN counts as any other.
                    let [x, y] = [x, y].map(|it| if it.is_nan() { $float::NAN } else { it });
                    assert_close(pow(x, y), x.powf(y), &[x, y]);
                }
            }
        }
    )*};
}

against_the_c_library! {
    double: f64, u64;
    single: f32, u32;
}
