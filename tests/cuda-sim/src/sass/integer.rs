//! Instructions on integers, bits and predicates.

use std::cmp::Ordering;

use super::lane::{Lane, Operand};
use super::listing::Line;
use super::{Binary, Compute, compute};

pub fn decode(line: &Line) -> Option<Compute> {
    let is_signed = !line.has("U32");
    let wide = move |word: u32| if is_signed { i64::from(word.cast_signed()) } else { word.into() };
    let extreme = move |is_least, a: u32, b: u32| if (wide(a) < wide(b)) == is_least { a } else { b };
    match (line.name, &line.operands[..]) {
        ("LDC", &[d, a]) if line.has("64") => compute(move |it| it.set_pair(d, it.pair(a))),
        ("LDC", &[d, a]) => {
            let mask = line.pick(&[("U8", 0xff), ("U16", 0xffff)]).or(line.modifiers.is_empty().then_some(!0))?;
            compute(move |it| it.set(d, it.word(a) & mask))
        }
        ("CS2R", &[d, a]) if !line.has("32") => compute(move |it| it.set_pair(d, it.pair(a))),
        ("MOV" | "S2R" | "S2UR" | "R2UR" | "CS2R", &[d, a]) => compute(move |it| it.set(d, it.word(a))),
        // The predicate says whether the lanes differ, which they do not where the code is uniform.
        ("R2UR", &[p, d, a]) => compute(move |it| {
            it.set(p, false);
            it.set(d, it.word(a));
        }),
        ("B2R", &[d, ..]) => compute(move |it| it.set(d, it.arrivals)),
        ("SEL", &[d, a, b, p]) => compute(move |it| it.set(d, it.word(if it.holds(p) { a } else { b }))),
        ("IADD3" | "VIADD", _) => {
            let (d, [carries, inputs, borrows]) = line.with_carries()?;
            compute(move |it| {
                let terms = inputs.iter().map(|&input| input.term(it.part(input, 0)));
                set_sum(it, d, &carries, terms.sum::<u64>() + count(it, &borrows));
            })
        }
        ("IMAD", _) => {
            let (d, [carries, inputs, borrows]) = line.with_carries()?;
            let ([a, b, c], is_wide, is_high) = (inputs.try_into().ok()?, line.has("WIDE"), line.has("HI"));
            compute(move |it| {
                let product = wide(it.word(a)).wrapping_mul(wide(it.word(b))).cast_unsigned();
                if !is_wide && !is_high {
                    return set_sum(
                        it,
                        d,
                        &carries,
                        (product & 0xffff_ffff) + c.term(it.part(c, 0)) + count(it, &borrows),
                    );
                }
                let addend = if c.is_negated || c.is_inverted { !it.pair(c) } else { it.pair(c) };
                let sum = u128::from(product)
                    + u128::from(addend)
                    + u128::from(count(it, &borrows) + u64::from(c.is_negated));
                carries.iter().for_each(|&carry| it.set(carry, sum >> 64 != 0));
                if is_wide { it.set_pair(d, sum as u64) } else { it.set(d, (sum >> 32) as u32) }
            })
        }
        ("LEA", _) => {
            let (d, [carries, inputs, borrows]) = line.with_carries()?;
            let (&[a, b, ref upper @ .., by], down) = (&inputs[..], if line.has("HI") { 32 } else { 0 }) else {
                return None;
            };
            let upper = upper.first().copied();
            compute(move |it| {
                let low = it.part(a, 0);
                let high = upper.map_or((low.cast_signed() >> 31).cast_unsigned(), |upper| it.part(upper, 0));
                let shifted = ((u64::from(high) << 32 | u64::from(low)) << it.word(by) >> down) as u32;
                set_sum(it, d, &carries, a.term(shifted) + b.term(it.part(b, 0)) + count(it, &borrows));
            })
        }
        ("SHF", &[d, low, by, high]) => {
            let (is_left, wraps, down) = (line.has("L"), line.has("W"), if line.has("HI") { 32 } else { 0 });
            let (bits, is_signed) =
                line.pick(&[("U32", (32, false)), ("S32", (32, true)), ("U64", (64, false)), ("S64", (64, true))])?;
            compute(move |it| {
                let both = u64::from(it.word(high)) << 32 | u64::from(it.word(low));
                let both = if is_signed { i128::from(both.cast_signed()) } else { both.into() };
                let by = if wraps { it.word(by) % bits } else { it.word(by).min(bits) };
                it.set(d, (if is_left { both << by } else { both >> by } >> down) as u32);
            })
        }
        ("LOP3", &[d, a, b, c, table, _]) => {
            compute(move |it| it.set(d, look_up(it.word(table), [a, b, c].map(|input| it.word(input)))))
        }
        ("LOP3", &[p, d, a, b, c, table, also]) => compute(move |it| {
            let result = look_up(it.word(table), [a, b, c].map(|input| it.word(input)));
            it.set(p, result != 0 || it.holds(also));
            it.set(d, result);
        }),
        ("PLOP3", &[p, _, a, b, c, table, _]) => {
            compute(move |it| it.set(p, look_up(it.word(table), [a, b, c].map(|input| it.holds(input).into()))))
        }
        ("ISETP", &[p, q, a, b, also, ref lower @ ..]) => {
            let (test, lower) = (Test::of(line)?, lower.first().copied());
            compute(move |it| {
                let order = wide(it.word(a)).cmp(&wide(it.word(b)));
                // Equal upper halves leave it to the lower ones.
                let holds = lower.filter(|_| order.is_eq()).map_or(test.accepts(Some(order)), |lower| it.holds(lower));
                test.set(it, [p, q], holds, also);
            })
        }
        ("VIMNMX" | "IMNMX", &[d, a, b, p]) => {
            compute(move |it| it.set(d, extreme(it.holds(p), it.word(a), it.word(b))))
        }
        ("VIMNMX3", &[d, a, b, c, p]) => compute(move |it| {
            it.set(d, extreme(it.holds(p), extreme(it.holds(p), it.word(a), it.word(b)), it.word(c)));
        }),
        ("VIADDMNMX", &[d, a, b, c, p]) => {
            compute(move |it| it.set(d, extreme(it.holds(p), it.word(a).wrapping_add(it.word(b)), it.word(c))))
        }
        ("IABS", &[d, a]) => compute(move |it| it.set(d, it.word(a).cast_signed().unsigned_abs())),
        ("POPC", &[d, a]) => compute(move |it| it.set(d, it.word(a).count_ones())),
        ("BREV", &[d, a]) => compute(move |it| it.set(d, it.word(a).reverse_bits())),
        ("FLO", &[d, a]) if !is_signed => {
            let flip = if line.has("SH") { 31 } else { 0 };
            compute(move |it| it.set(d, it.word(a).checked_ilog2().map_or(!0, |place| place ^ flip)))
        }
        ("SGXT", &[d, a, bits]) => compute(move |it| {
            let spare = 32_u32.saturating_sub(it.word(bits));
            it.set(d, (wide(it.word(a).unbounded_shl(spare)) >> spare) as u32);
        }),
        ("PRMT", &[d, a, picks, b]) if line.modifiers.is_empty() => compute(move |it| {
            let bytes = (u64::from(it.word(b)) << 32 | u64::from(it.word(a))).to_le_bytes();
            let byte = |pick: u32| (bytes[pick as usize & 7].cast_signed() >> if pick & 8 == 0 { 0 } else { 7 }) as u8;
            it.set(d, u32::from_le_bytes([0, 4, 8, 12].map(|place| byte(it.word(picks) >> place))));
        }),
        ("P2R", &[d, all, a, mask]) if line.modifiers.is_empty() => {
            compute(move |it| it.set(d, it.word(all) & it.word(mask) | it.word(a) & !it.word(mask)))
        }
        ("R2P", &[all, a, mask]) => {
            compute(move |it| it.set(all, it.word(a) & it.word(mask) | it.word(all) & !it.word(mask)))
        }
        _ => None,
    }
}

fn count(lane: &Lane, predicates: &[Operand]) -> u64 {
    predicates.iter().filter(|&&predicate| lane.holds(predicate)).count() as u64
}

fn set_sum(lane: &mut Lane, result: Operand, carries: &[Operand], sum: u64) {
    lane.set(result, sum as u32);
    carries.iter().zip(0..).for_each(|(&carry, earlier)| lane.set(carry, sum >> 32 > earlier));
}

/// Applies a truth table to each bit.
fn look_up(table: u32, inputs: [u32; 3]) -> u32 {
    let matches =
        |row: u32| (0..3).fold(!0, |all, at| all & if row >> (2 - at) & 1 == 1 { inputs[at] } else { !inputs[at] });
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |any, row| any | matches(row))
}

/// A comparison, and how it is combined with a predicate.
#[derive(Clone, Copy)]
pub struct Test {
    /// A bit each for less, equal, greater and unordered.
    outcomes: usize,
    combine: fn(bool, bool) -> bool,
}

impl Test {
    pub fn of(line: &Line) -> Option<Self> {
        let names =
            ["F", "LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU", "EQU", "LEU", "GTU", "NEU", "GEU", "T"];
        let ways: [(_, Binary<bool>); 3] = [("AND", |a, b| a & b), ("OR", |a, b| a | b), ("XOR", |a, b| a ^ b)];
        Some(Self { outcomes: names.iter().position(|name| line.has(name))?, combine: line.pick(&ways)? })
    }

    pub fn accepts(self, order: Option<Ordering>) -> bool {
        self.outcomes >> order.map_or(3, |order| order as i32 + 1) & 1 == 1
    }

    /// The second result is that of the opposite comparison.
    pub fn set(self, lane: &mut Lane, [first, second]: [Operand; 2], holds: bool, also: Operand) {
        let also = lane.holds(also);
        lane.set(first, (self.combine)(holds, also));
        lane.set(second, (self.combine)(!holds, also));
    }
}
