//! Computes indices in 32 bits. In 64, a GPU takes two instructions for a sum or a comparison, and four for a product.
//!
//! Each value that goes into an index, and is likely to fit, gets a *twin* of 32 bits. Its users then get the twin's
//! extension. Other arithmetic stays wide, since a seed or a hash would send every launch to the slower kernel.

use std::collections::{HashMap, HashSet};

use omp_abi::assumptions::{Rule, Span};

use super::facts::Place;
use super::ranges::{Ranges, extended};
use super::sheet::Trial;
use crate::compile::panic_paths::is_dead_end;
use crate::llvm::{Arithmetic, Block, Builder, Form, Kind, Module, Type, Value};

/// How 32 bits stand for 64.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Signed,
    Unsigned,
}

impl Fit {
    fn span(self) -> Span {
        match self {
            // Without the least number no division overflows.
            Self::Signed => Span::new(-i64::from(i32::MAX), i32::MAX.into()),
            Self::Unsigned => Span::new(0, u32::MAX.into()),
        }
    }

    fn extend<'m>(self, builder: &Builder<'m>, twin: Value<'m>) -> Value<'m> {
        builder.resize(twin, Type::int(64), self == Self::Signed)
    }
}

/// The sign asks the least of a launch, since `i - 1` may be computed where it is not used.
const ANY_FIT: &[Fit] = &[Fit::Signed, Fit::Unsigned];

/// An extension without one may save an instruction.
const UNSIGNED_FIRST: &[Fit] = &[Fit::Unsigned, Fit::Signed];

pub fn apply<'m>(module: &'m Module, entry: Value<'m>, ranges: &mut Ranges<'m>) {
    let hot = entry.blocks().into_iter().filter(|&block| ranges.is_reached(block) && !is_dead_end(block));
    let hot: Vec<_> = hot.flat_map(Block::instructions).collect();
    let (twins, visited, replacements, operands) = Default::default();
    let mut narrowing = Narrowing { module, entry, ranges, twins, visited, replacements, operands };
    for &address in hot.iter().filter(|it| matches!(it.form(), Some(Form::Offset(_)))) {
        (1..address.operands().count() as u32).for_each(|index| narrowing.narrow_operand(address, index, ANY_FIT));
    }
    for &instruction in &hot {
        match instruction.form() {
            Some(Form::CompareIntegers(_)) => narrowing.narrow_comparison(instruction),
            Some(Form::Integer(
                Arithmetic::Divide | Arithmetic::Remainder | Arithmetic::DivideSigned | Arithmetic::RemainderSigned,
            )) if is_wide(instruction) && narrowing.is_position(instruction.operand(0), 2) => {
                narrowing.twin(instruction, Trial::Both);
            }
            _ => {}
        }
    }
    // Only now, since the ranges are those of the code as it was.
    narrowing.operands.into_iter().for_each(|(user, index, new)| user.set_operand(index, new));
    narrowing.replacements.into_iter().for_each(|(old, new)| old.replace_uses_with(new));
}

fn is_wide(value: Value) -> bool {
    value.bits() == Some(64)
}

/// Whether a bounds check looks at it. Then it has no sign, and shares no address with its neighbours.
fn is_checked(index: Value) -> bool {
    let is_check = |branch: &Value| {
        branch.form() == Some(Form::Branch) && branch.block().successors().into_iter().any(is_dead_end)
    };
    index.users().iter().any(|user| user.comparison().is_some() && user.users().iter().any(is_check))
}

struct Narrowing<'a, 'm> {
    module: &'m Module,
    entry: Value<'m>,
    ranges: &'a mut Ranges<'m>,
    twins: HashMap<Value<'m>, Value<'m>>,
    /// The parts of indices that stay wide.
    visited: HashSet<Value<'m>>,
    replacements: Vec<(Value<'m>, Value<'m>)>,
    operands: Vec<(Value<'m>, u32, Value<'m>)>,
}

impl<'m> Narrowing<'_, 'm> {
    /// The first of `fits` that all `values` are likely to have in `block`. The launch will confirm it.
    fn require(&mut self, values: &[(Value<'m>, Trial)], block: Block<'m>, fits: &[Fit]) -> Option<Fit> {
        let ranges: Vec<_> = values.iter().map(|&(value, _)| self.ranges.at(value, &Place::within(block))).collect();
        let sheet = &mut self.ranges.sheet;
        fits.iter().copied().find(|fit| {
            let requirements: Vec<_> =
                ranges.iter().map(|&range| sheet.with(Rule::Within, range, fit.span())).collect();
            let is_likely = requirements.iter().zip(values).all(|(&it, &(_, trial))| sheet.is_likely(it, trial));
            requirements.into_iter().filter(|_| is_likely).for_each(|it| sheet.require(it));
            is_likely
        })
    }

    /// Narrows an index, or as much of it as fits.
    fn narrow_operand(&mut self, user: Value<'m>, index: u32, fits: &[Fit]) {
        let value = user.operand(index);
        if !is_wide(value) || value.kind() != Kind::Instruction {
            return;
        }
        let fits = if is_checked(value) { UNSIGNED_FIRST } else { fits };
        if let Some(fit) = self.require(&[(value, Trial::Small)], user.block(), fits) {
            let twin = self.twin(value, Trial::Small);
            self.operands.push((user, index, fit.extend(&Builder::before(user), twin)));
        } else {
            self.narrow_parts(value);
        }
    }

    fn narrow_parts(&mut self, value: Value<'m>) {
        use Arithmetic::{Add, Multiply, ShiftLeft, Subtract};
        if matches!(value.arithmetic(), Some(Add | Subtract | Multiply | ShiftLeft)) && self.visited.insert(value) {
            // What keeps it wide is as a rule a `u32` from memory, and a product needs its factors alike.
            (0..2).for_each(|index| self.narrow_operand(value, index, UNSIGNED_FIRST));
        }
    }

    /// Whether it is a counter or a part of an index, or is computed from one in so few steps.
    fn is_position(&self, value: Value<'m>, steps: u32) -> bool {
        let is_computed =
            || steps > 0 && value.arithmetic().is_some() && value.operands().any(|it| self.is_position(it, steps - 1));
        self.twins.contains_key(&value) || extended(value).is_some() || value.form() == Some(Form::Phi) || is_computed()
    }

    fn narrow_comparison(&mut self, comparison: Value<'m>) {
        let (Some(Form::CompareIntegers(relation)), sides) =
            (comparison.form(), [0, 1].map(|index| comparison.operand(index)))
        else {
            return;
        };
        if !is_wide(sides[0]) || !sides.iter().any(|&side| self.is_position(side, 2)) {
            return;
        }
        let sides = sides.map(|side| (side, if self.twins.contains_key(&side) { Trial::Small } else { Trial::Both }));
        if self
            .require(&sides, comparison.block(), if relation.is_signed() { &[Fit::Signed] } else { ANY_FIT })
            .is_some()
        {
            let [left, right] = sides.map(|(side, trial)| self.twin(side, trial));
            self.replacements.push((comparison, Builder::before(comparison).compare_as(comparison, left, right)));
        }
    }

    /// The low 32 bits of a wide value.
    fn twin(&mut self, value: Value<'m>, trial: Trial) -> Value<'m> {
        let word = Type::int(32);
        if let Some(&twin) = self.twins.get(&value) {
            return twin;
        } else if value.kind() != Kind::Instruction {
            return Builder::at_start(self.entry).narrow(value, word);
        }
        let builder =
            || if value.form() == Some(Form::Phi) { Builder::at_top(value.block()) } else { Builder::after(value) };
        let twin = if let Some((operand, is_signed)) = extended(value) {
            builder().resize(operand, word, is_signed)
        } else if let Some(fit) = self.require(&[(value, trial)], value.block(), ANY_FIT)
            && let Some(twin) = self.compute(value, fit, trial)
        {
            let builder = if value.form() == Some(Form::Phi) { builder() } else { Builder::before(value) };
            self.replacements.push((value, fit.extend(&builder, twin)));
            twin
        } else {
            builder().narrow(value, word)
        };
        self.twins.insert(value, twin);
        twin
    }

    /// Builds the same from twins, just before it. `None` if that would not give the same.
    fn compute(&mut self, value: Value<'m>, fit: Fit, trial: Trial) -> Option<Value<'m>> {
        use Arithmetic::*;
        let (builder, word) = (Builder::before(value), Type::int(32));
        let operands = |trial| [0, 1].map(|index| (value.operand(index), trial));
        // Where the operands' upper bits count they must fit too, and no array's length speaks for that.
        let exact_twins = |this: &mut Self, fit| {
            this.require(&operands(Trial::Both), value.block(), &[fit])?;
            Some(operands(Trial::Both).map(|(operand, trial)| this.twin(operand, trial)))
        };
        let is_short_shift = || value.operand(1).as_integer().is_some_and(|bits| bits < 32);
        Some(match value.form()? {
            Form::Load => {
                self.ranges.parameters.offset_of(value)?;
                let load = builder.load(word, value.operand(0));
                load.set_alignment(value.alignment().min(4));
                load.make_invariant();
                load
            }
            Form::Freeze => builder.freeze(self.twin(value.operand(0), trial)),
            Form::Select => {
                let [then, otherwise] = [1, 2].map(|index| self.twin(value.operand(index), trial));
                builder.select(value.operand(0), then, otherwise)
            }
            Form::Phi => {
                let phi = builder.phi(word);
                self.twins.insert(value, phi);
                for (operand, from) in value.operands().zip(value.incoming_blocks()) {
                    phi.add_incoming(from, self.twin(operand, trial));
                }
                phi
            }
            Form::Integer(ShiftLeft | ShiftRight | ShiftRightSigned) if !is_short_shift() => return None,
            Form::Integer(Add | Subtract | Multiply | ShiftLeft) => {
                let [left, right] = operands(trial).map(|(operand, trial)| self.twin(operand, trial));
                let twin = builder.compute_as(value, left, right);
                // Both readings of a sum are exact if those of its terms are. A sign keeps the unsigned order too.
                if self.require(&operands(trial), value.block(), &[fit]).is_some() {
                    twin.promise_not_to_wrap([fit == Fit::Signed, fit == Fit::Unsigned || value.never_wraps()[1]]);
                }
                twin
            }
            Form::Integer(And | Or | Xor) => {
                let trial = if value.arithmetic() == Some(Add) { trial } else { Trial::Both };
                let [left, right] = operands(trial).map(|(operand, trial)| self.twin(operand, trial));
                builder.compute_as(value, left, right)
            }
            Form::Integer(Divide | Remainder | ShiftRight) => {
                exact_twins(self, Fit::Unsigned).map(|[left, right]| builder.compute_as(value, left, right))?
            }
            Form::Integer(DivideSigned | RemainderSigned | ShiftRightSigned) => {
                exact_twins(self, Fit::Signed).map(|[left, right]| builder.compute_as(value, left, right))?
            }
            Form::Call => {
                let name = value.intrinsic()?;
                let fit = match &*name {
                    "umin" | "umax" | "usub.sat" => Fit::Unsigned,
                    "smin" | "smax" => Fit::Signed,
                    _ => return None,
                };
                builder.call_named(self.module, &format!("llvm.{name}.i32"), &exact_twins(self, fit)?, word)
            }
            _ => return None,
        })
    }
}
