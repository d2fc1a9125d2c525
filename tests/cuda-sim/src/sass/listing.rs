//! Reads what `nvdisasm` prints of one kernel.

use std::collections::HashMap;

use super::STEP;
use super::lane::{Address, Operand, Place, Special, TRUE, UNIFORM, UNIFORM_PREDICATES, ZERO};

pub struct Listing<'t> {
    pub lines: Vec<Line<'t>>,
    pub constants: HashMap<u32, Vec<u8>>,
}

/// An instruction, such as `@!P0 LDG.E.64 R2, desc[UR4][R2.64+0x8]`.
pub struct Line<'t> {
    pub text: &'t str,
    pub guard: Operand,
    /// Without the `U` of a uniform instruction, which means the same.
    pub name: &'t str,
    pub modifiers: Vec<&'t str>,
    pub operands: Vec<Operand>,
    /// Whether all operands could be read.
    pub is_understood: bool,
}

pub fn read<'t>(text: &'t str, entry: &str, address_of: impl Fn(&str) -> Option<u64>) -> Listing<'t> {
    let (mut texts, mut labels, mut constants) = (Vec::new(), HashMap::new(), HashMap::new());
    let content = |line: &'t str| Some(line.trim().strip_prefix("/*")?.split_once("*/")?.1.trim());
    for (name, body) in text.split("\t.section\t").filter_map(|section| section.split_once(',')) {
        let name = name.strip_suffix(entry).and_then(|name| name.strip_suffix('.')).unwrap_or(name);
        if name == ".text" {
            for line in body.lines() {
                labels.extend(line.strip_suffix(':').map(|label| (label.trim(), STEP * texts.len() as u32)));
                texts.extend(content(line).and_then(|content| Some(content.split_once(';')?.0.trim())));
            }
        } else if let Some(Ok(bank)) = name.strip_prefix(".nv.constant").map(str::parse) {
            constants.insert(bank, body.lines().filter_map(content).flat_map(|it| data(it, &address_of)).collect());
        }
    }
    Listing { lines: texts.into_iter().map(|text| Line::read(text, &labels)).collect(), constants }
}

/// The bytes of a directive such as `.byte 0x01, 0x02` or `.dword name`.
fn data(directive: &str, address_of: impl Fn(&str) -> Option<u64>) -> Vec<u8> {
    let (kind, values) = directive.split_once(char::is_whitespace).unwrap_or_default();
    let size = [(".short", 2), (".word", 4), (".dword", 8)].iter().find(|it| it.0 == kind).map_or(1, |it| it.1);
    let value = |text: &str| integer(text).map(i64::cast_unsigned).or_else(|| address_of(text)).unwrap_or(u64::MAX);
    values.split(',').flat_map(|text| value(text.trim()).to_le_bytes().into_iter().take(size)).collect()
}

impl<'t> Line<'t> {
    fn read(text: &'t str, labels: &HashMap<&str, u32>) -> Self {
        let mut words = text.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
        let guard = words.next_if(|word| word.starts_with('@')).and_then(|word| operand(&word[1..], labels));
        let mut modifiers: Vec<_> = words.next().unwrap_or_default().split('.').collect();
        let name = modifiers.remove(0);
        let operands: Option<Vec<_>> = words.map(|word| operand(word, labels)).collect();
        Self {
            text,
            guard: guard.unwrap_or(Place::Predicate(TRUE).into()),
            name: name.strip_prefix('U').unwrap_or(name),
            modifiers,
            is_understood: operands.is_some(),
            operands: operands.unwrap_or_default(),
        }
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The meaning of the first modifier that has one.
    pub fn pick<T: Copy>(&self, meanings: &[(&str, T)]) -> Option<T> {
        self.modifiers.iter().find_map(|modifier| Some(meanings.iter().find(|(name, _)| name == modifier)?.1))
    }

    /// The result, the carries that it sets, the other inputs, and the carries that it adds.
    pub fn with_carries(&self) -> Option<(Operand, [Vec<Operand>; 3])> {
        let (&result, rest) = self.operands.split_first()?;
        let (carries, rest) = rest.split_at(rest.iter().position(|it| !it.is_predicate())?);
        let (inputs, borrows) = rest.iter().partition(|it| !it.is_predicate());
        Some((result, [carries.into(), inputs, borrows]))
    }
}

fn operand(word: &str, labels: &HashMap<&str, u32>) -> Option<Operand> {
    let word = word.trim_end_matches(".reuse");
    if let Some(label) = word.strip_prefix("`(") {
        return Some(Place::Integer((*labels.get(label.strip_suffix(')')?)?).into()).into());
    }
    if let Some(number) = integer(word).map(Place::Integer).or_else(|| float(word).map(Place::Float)) {
        return Some(number.into());
    }
    let bare = word.trim_start_matches(['-', '~', '!']);
    Some(Operand {
        place: place(bare.trim_matches('|'))?,
        is_negated: word.starts_with('-'),
        is_inverted: word.starts_with(['~', '!']),
        is_absolute: bare.starts_with('|'),
    })
}

fn place(word: &str) -> Option<Place> {
    if let Some((before, inside)) = word.strip_suffix(']').and_then(|word| word.rsplit_once('[')) {
        return Some(match before.strip_prefix("c[") {
            Some(bank) => Place::Constant(integer(bank.strip_suffix(']')?)? as u32, address(inside)?),
            None => Place::Memory(address(inside)?),
        });
    }
    let axis = |prefix| ["X", "Y", "Z"].iter().position(|&axis| word.strip_prefix(prefix) == Some(axis));
    let numbered = |prefix| word.strip_prefix(prefix)?.parse::<u8>().ok();
    Some(match word {
        "PT" | "UPT" => Place::Predicate(TRUE),
        "SRZ" | "SR_CgaCtaId" => Place::Register(ZERO),
        "SR_LANEID" => Place::Special(Special::Lane),
        "SR_LTMASK" => Place::Special(Special::LanesBelow),
        "PR" => Place::Special(Special::Predicates),
        _ if let Some(axis) = axis("SR_TID.") => Place::Special(Special::Thread(axis)),
        _ if let Some(axis) = axis("SR_CTAID.") => Place::Special(Special::Team(axis)),
        _ if let Some(number) = numbered("P") => Place::Predicate(number),
        _ if let Some(number) = numbered("UP") => Place::Predicate(UNIFORM_PREDICATES + number),
        _ if let Some(number) = numbered("B") => Place::Integer(number.into()),
        _ => Place::Register(register(word)?),
    })
}

fn register(word: &str) -> Option<usize> {
    match word {
        "RZ" | "URZ" => Some(ZERO),
        _ if let Some(number) = word.strip_prefix("UR") => Some(UNIFORM + number.parse::<usize>().ok()?),
        _ => word.strip_prefix('R')?.parse().ok(),
    }
}

/// A sum such as `R2.64+UR4+-0x8`.
fn address(text: &str) -> Option<Address> {
    let mut address = Address { registers: [ZERO; 2], offset: 0 };
    let mut free = address.registers.iter_mut();
    for term in text.split('+') {
        match integer(term) {
            Some(offset) => address.offset = offset,
            None => *free.next()? = register(term.trim_end_matches(".64"))?,
        }
    }
    Some(address)
}

fn integer(word: &str) -> Option<i64> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    Some(sign * u64::from_str_radix(digits.strip_prefix("0x")?, 16).ok()?.cast_signed())
}

fn float(word: &str) -> Option<f64> {
    word.replace("QNAN", "NAN").parse().ok()
}
