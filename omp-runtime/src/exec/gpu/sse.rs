//! The SSE instructions that LLVM has no portable form for, and that libraries such as `glam` use without asking
//! the processor. Each gives the host's bits, also for NaNs and zeros.

#![expect(improper_ctypes_definitions, reason = "they stand for intrinsics, which take vectors")]

use std::arch::x86_64::{__m128, __m128i};
use std::mem::transmute;

use omp_abi::builtin;

#[inline(always)]
fn each(left: __m128, right: __m128, bits: impl Fn(f32, f32) -> u32) -> __m128 {
    // SAFETY: all three types are 16 bytes, of which every pattern is a value.
    unsafe {
        let [a, b] = transmute::<[__m128; 2], [[f32; 4]; 2]>([left, right]);
        transmute::<[u32; 4], __m128>([bits(a[0], b[0]), bits(a[1], b[1]), bits(a[2], b[2]), bits(a[3], b[3])])
    }
}

#[unsafe(export_name = builtin!(sse_min))]
extern "C" fn min(left: __m128, right: __m128) -> __m128 {
    each(left, right, |a, b| if a < b { a } else { b }.to_bits())
}

#[unsafe(export_name = builtin!(sse_max))]
extern "C" fn max(left: __m128, right: __m128) -> __m128 {
    each(left, right, |a, b| if a > b { a } else { b }.to_bits())
}

/// The predicate's third bit negates it. AVX's fourth turns the answer for a NaN round.
#[unsafe(export_name = builtin!(sse_compare))]
extern "C" fn compare(left: __m128, right: __m128, predicate: u8) -> __m128 {
    each(left, right, |a, b| {
        let is_unordered = a.is_nan() || b.is_nan();
        let holds = match predicate & 3 {
            0 => a == b,
            1 => a < b,
            2 => a <= b,
            _ => is_unordered,
        };
        u32::from(holds ^ (predicate & 4 != 0) ^ (predicate & 8 != 0 && is_unordered)).wrapping_neg()
    })
}

#[unsafe(export_name = builtin!(sse_truncate))]
extern "C" fn truncate(values: __m128) -> __m128i {
    let integer = |value: f32, _| if value < -(i32::MIN as f32) { value as i32 } else { i32::MIN }.cast_unsigned();
    // SAFETY: both are 16 bytes, of which every pattern is a value.
    unsafe { transmute::<__m128, __m128i>(each(values, values, integer)) }
}
