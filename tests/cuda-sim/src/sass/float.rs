//! Instructions on floating-point numbers. The approximate ones are more exact than a GPU's.

use super::integer::Test;
use super::lane::{Lane, Operand, Place};
use super::listing::Line;
use super::{Compute, Unary, compute};
use crate::float::Format::{self, F16, F32, F64};
use crate::float::Rounding;

const ROUNDINGS: [(&str, Rounding); 6] = [
    ("RZ", Rounding::Zero),
    ("TRUNC", Rounding::Zero),
    ("RM", Rounding::Down),
    ("FLOOR", Rounding::Down),
    ("RP", Rounding::Up),
    ("CEIL", Rounding::Up),
];

/// The bits, and whether there is a sign.
const INTEGERS: [(&str, (u32, bool)); 6] = [
    ("U8", (8, false)),
    ("U16", (16, false)),
    ("S16", (16, true)),
    ("U32", (32, false)),
    ("U64", (64, false)),
    ("S64", (64, true)),
];

pub fn decode(line: &Line) -> Option<Compute> {
    let format = if line.name.starts_with('D') || line.has("F64") { F64 } else { F32 };
    let (rounding, flushes) = (line.pick(&ROUNDINGS).unwrap_or(Rounding::Nearest), line.has("FTZ"));
    let (bits, is_signed) = line.pick(&INTEGERS).unwrap_or((32, true));
    let saturates = line.has("SAT");
    let get = move |lane: &Lane, operand| {
        let bits = read(lane, operand, format);
        format.decode(if flushes { format.flush(bits) } else { bits })
    };
    let put = move |lane: &mut Lane, operand, bits| {
        #[expect(clippy::manual_clamp, reason = "a NaN saturates to 0")]
        let clamped = || format.encode(format.decode(bits).max(0.0).min(1.0), rounding);
        write(lane, operand, format, if saturates { clamped() } else { bits });
    };
    let fused = move |a: f64, b: f64, c: f64| match (format, rounding) {
        (F32, Rounding::Nearest) => (a as f32).mul_add(b as f32, c as f32).to_bits().into(),
        (F64, Rounding::Nearest) => a.mul_add(b, c).to_bits(),
        _ => format.fused(a, b, c, rounding),
    };
    match (line.name, &line.operands[..]) {
        ("FADD" | "DADD", &[d, a, b]) => compute(move |it| put(it, d, fused(get(it, a), 1.0, get(it, b)))),
        ("FMUL" | "DMUL", &[d, a, b]) => {
            let scales = [("D2", 0.5), ("D4", 0.25), ("D8", 0.125), ("M2", 2.0), ("M4", 4.0), ("M8", 8.0)];
            let scale = line.pick(&scales).unwrap_or(1.0);
            compute(move |it| put(it, d, fused(scale * get(it, a), get(it, b), -0.0)))
        }
        ("FFMA" | "DFMA", &[d, a, b, c]) => compute(move |it| put(it, d, fused(get(it, a), get(it, b), get(it, c)))),
        ("FMNMX", &[d, a, b, p]) => compute(move |it| {
            let extreme = if it.holds(p) { f64::min } else { f64::max };
            put(it, d, format.encode(extreme(get(it, a), get(it, b)), rounding));
        }),
        ("FSEL", &[d, a, b, p]) => compute(move |it| put(it, d, read(it, if it.holds(p) { a } else { b }, F32))),
        ("FSETP" | "DSETP", &[p, q, a, b, also]) => {
            let test = Test::of(line)?;
            compute(move |it| test.set(it, [p, q], test.accepts(get(it, a).partial_cmp(&get(it, b))), also))
        }
        // Whether a division needs its slow way. The hardware's bounds are not known, but lie further out.
        ("FCHK", &[p, a, b]) => {
            compute(move |it| it.set(p, ![a, b].iter().all(|&side| (1e-18..1e18).contains(&get(it, side).abs()))))
        }
        ("MUFU", &[d, a]) if line.has("RCP64H") || line.has("RSQ64H") => {
            let power = if line.has("RCP64H") { -1.0 } else { -0.5 };
            compute(move |it| {
                let result = f64::from_bits(read(it, a, F32) << 32).powf(power);
                it.set(d, (result.to_bits() >> 32) as u32);
            })
        }
        ("MUFU", &[d, a]) => {
            let functions: [(_, Unary<f64>); 5] = [
                ("RCP", f64::recip),
                ("RSQ", |x| x.sqrt().recip()),
                ("SQRT", f64::sqrt),
                ("EX2", f64::exp2),
                ("LG2", f64::log2),
            ];
            let function = line.pick(&functions)?;
            compute(move |it| put(it, d, F32.encode(function(get(it, a)), rounding)))
        }
        ("FRND", &[d, a]) => {
            compute(move |it| put(it, d, format.encode(rounding.to_integer(get(it, a)), Rounding::Nearest)))
        }
        ("F2F", &[d, a]) => {
            let [to, from] = if line.modifiers.starts_with(&["F64", "F32"]) { [F64, F32] } else { [F32, F64] };
            compute(move |it| write(it, d, to, to.encode(from.decode(read(it, a, from)), rounding)))
        }
        ("I2F" | "I2FP", &[d, a]) => compute(move |it| {
            let top = if bits == 64 { it.pair(a) } else { it.word(a).into() } << (64 - bits);
            let value = if is_signed { i128::from(top.cast_signed()) } else { top.into() } >> (64 - bits);
            put(it, d, format.encode_integer(value, rounding));
        }),
        ("F2I", &[d, a]) => compute(move |it| {
            let least = if is_signed { -1 << (bits - 1) } else { 0 };
            let value = (rounding.to_integer(get(it, a)) as i128).clamp(least, least + (1 << bits) - 1);
            if bits == 64 { it.set_pair(d, value as u64) } else { it.set(d, value as u32) }
        }),
        // `ptxas` loads a constant as two halves, to which it adds zero.
        ("HFMA2", &[d, _, _, Operand { place: Place::Float(high), .. }, Operand { place: Place::Float(low), .. }]) => {
            let word = (F16.encode(high, rounding) << 16 | F16.encode(low, rounding)) as u32;
            compute(move |it| it.set(d, word))
        }
        _ => None,
    }
}

fn read(lane: &Lane, operand: Operand, format: Format) -> u64 {
    let bits = match operand.place {
        Place::Float(value) if format == F64 => value.to_bits(),
        _ if format == F64 => lane.pair(operand),
        _ => lane.part(operand, 0).into(),
    };
    let sign_if = |is_so| if is_so { format.sign() } else { 0 };
    bits & !sign_if(operand.is_absolute) ^ sign_if(operand.is_negated)
}

fn write(lane: &mut Lane, operand: Operand, format: Format, bits: u64) {
    if format == F64 { lane.set_pair(operand, bits) } else { lane.set(operand, bits as u32) }
}
