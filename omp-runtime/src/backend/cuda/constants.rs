//! Puts a launch's sizes into a kernel's PTX, where the driver's compiler can fold them.
//!
//! The loads of the parameters stay, and a move of the constant follows each. So any that is not understood is still right.

use std::fmt::Write;

use crate::backend::Sizes;

pub(super) fn insert(kernel: &str, entry: &str, sizes: Sizes) -> String {
    let parameters = format!("{entry}_param_0");
    let statements =
        || kernel.lines().filter_map(|line| line.trim().strip_suffix(';')?.split_once(char::is_whitespace));
    let moves = statements().filter(|&(opcode, _)| opcode == "mov.b64").filter_map(|(_, rest)| rest.split_once(','));
    let mut bases: Vec<_> = moves.filter(|(_, from)| from.trim() == parameters).map(|(to, _)| to.trim()).collect();
    // A register that is assigned again may lead elsewhere.
    bases.retain(|&base| statements().filter(|(_, operands)| destinations(operands).any(|it| it == base)).count() == 1);
    bases.push(&parameters);

    let mut text = String::new();
    for line in kernel.split_inclusive('\n') {
        text += line;
        let Some(Load { registers, bytes, base, offset }) = Load::read(line) else { continue };
        for (index, register) in destinations(registers).enumerate().filter(|_| bases.contains(&base)) {
            if let (Some(bits), Some(value)) = (width(register), sizes.value(offset + index * bytes, bytes)) {
                _ = writeln!(text, "\tmov.b{bits} {register}, {value:#x};");
            }
        }
    }
    text
}

/// The registers of the first operand, which is one, or a vector in braces.
fn destinations(operands: &str) -> impl Iterator<Item = &str> {
    let end = if operands.trim_start().starts_with('{') { '}' } else { ',' };
    operands.split(end).take(1).flat_map(|first| first.split(['{', ','])).map(str::trim).filter(|it| !it.is_empty())
}

fn width(register: &str) -> Option<u32> {
    match register.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "%rs" => Some(16),
        "%r" => Some(32),
        "%rd" => Some(64),
        _ => None,
    }
}

/// `ld.param.v2.b32 {%r1, %r2}, [base+8];`, which fills wider registers up with zeros.
struct Load<'p> {
    registers: &'p str,
    /// Of each element.
    bytes: usize,
    base: &'p str,
    offset: usize,
}

impl<'p> Load<'p> {
    fn read(line: &'p str) -> Option<Self> {
        let (types, operands) = line.trim().strip_prefix("ld.param.")?.split_once(char::is_whitespace)?;
        let bits: usize = types.rsplit('.').next()?.strip_prefix(['b', 'u'])?.parse().ok()?;
        let (registers, address) = operands.strip_suffix("];")?.split_once('[')?;
        let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
        Some(Self { registers, bytes: bits / 8, base, offset: offset.parse().ok()? })
    }
}
