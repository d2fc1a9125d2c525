//! The C library's maths functions, for targets that have no library of their own.

macro_rules! export {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {
        #[unsafe(export_name = omp_abi::maths!($name))]
        extern "C" fn $name($($argument: $type),*) -> $result {
            libm::$name($($argument),*)
        }
    };
}

macro_rules! unary {
    ($($double:ident $single:ident,)*) => {$(
        export!($double(x: f64) -> f64);
        export!($single(x: f32) -> f32);
    )*};
}

macro_rules! binary {
    ($($double:ident $single:ident,)*) => {$(
        export!($double(x: f64, y: f64) -> f64);
        export!($single(x: f32, y: f32) -> f32);
    )*};
}

unary! {
    acos acosf, acosh acoshf, asin asinf, asinh asinhf, atan atanf,
    atanh atanhf, cbrt cbrtf, cos cosf, cosh coshf, erf erff,
    erfc erfcf, exp expf, exp10 exp10f, exp2 exp2f, expm1 expm1f,
    lgamma lgammaf, log logf, log10 log10f, log1p log1pf, log2 log2f,
    sin sinf, sinh sinhf, tan tanf, tanh tanhf, tgamma tgammaf,
}

binary! {
    atan2 atan2f, fdim fdimf, fmod fmodf, hypot hypotf, pow powf,
}

export!(ldexp(x: f64, exponent: i32) -> f64);
export!(ldexpf(x: f32, exponent: i32) -> f32);
