//! Takes the quarter turns out of a great angle, in integers, as Payne and Hanek do.

use super::double::QUARTER_TURN;

/// The bits of `2 / π`, from 64 before the point.
const TWO_BY_PI: &[u64; 20] = &[
    0,
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

/// Two bits of their nearest number, and the angle that is left. `angle` is at least 1.
#[inline(always)]
pub fn in_quarters(angle: f64) -> (u32, f64) {
    const UNIT: u64 = 1 << 52;
    let digits = u128::from((angle.to_bits() % UNIT) | UNIT);
    // The angle is `digits` times 2 to the power of this less 62. The bits before it give only whole turns.
    let start = (angle.to_bits() / UNIT).wrapping_sub(1013) as usize;
    let times = |part: usize| {
        let first = (start / 64 + part).min(TWO_BY_PI.len() - 2);
        let word = TWO_BY_PI[first] << (start % 64) | TWO_BY_PI[first + 1] >> 1 >> (63 - start % 64);
        digits.wrapping_mul(word.into())
    };
    let turns = (times(0) << 64).wrapping_add(times(1)).wrapping_add(times(2) >> 64);

    let (quarters, fraction) = ((turns.wrapping_add(1 << 125) >> 126) as u32, (turns << 2).cast_signed());
    let size = fraction.unsigned_abs();
    let (high, low) = ((size >> 75) as u64 as f64 * 0.5_f64.powi(53), (size >> 11) as u64 as f64 * 0.5_f64.powi(117));
    let rest = high.mul_add(QUARTER_TURN[0], high.mul_add(QUARTER_TURN[1], low * QUARTER_TURN[0]));
    (
        quarters,
        if angle.is_infinite() {
            f64::NAN
        } else if fraction < 0 {
            -rest
        } else {
            rest
        },
    )
}
