//! The range of each integer in a kernel, in terms of its parameters.
//!
//! That of a variable which a loop carries is guessed from its first value and the loop's limits. The guess comes with the
//! requirement that what the loop hands on lies in it again, so by induction it is true of a launch that meets that.

use std::collections::HashMap;

use omp_abi::assumptions::{Rule, Span};

use super::Parameters;
use super::facts::{Fact, Facts, Place};
use super::sheet::{Range, Sheet, Trial};
use crate::llvm::{Arithmetic, Block, Cast, Form, Kind, Predicate, Value};

const POSITIVE: Span = Span::new(1, i64::MAX);
const NATURAL: Span = Span::new(0, i64::MAX);
/// A thread's number, or the size of its team.
const IN_TEAM: Span = Span::new(0, 1024);

/// What is tried for a loop's variable, in this order.
#[derive(Clone, Copy, Default)]
enum Guess {
    /// It stays between its first value and the limits that it is compared with.
    #[default]
    Counter,
    /// Or below the first values of the loop's other variables, as the start of an interval does that shrinks.
    BelowOthers,
    /// Or between them, as its end does.
    AmongOthers,
    Nothing,
}

pub struct Ranges<'m> {
    pub sheet: Sheet,
    pub parameters: Parameters<'m>,
    thread_readers: [Option<Value<'m>>; 2],
    facts: Facts<'m>,
    guesses: HashMap<Value<'m>, Guess>,
    known: HashMap<Value<'m>, Range>,
    /// For each counter that stops when it equals its limit, the requirements that it starts on the near side of that.
    counted: HashMap<Value<'m>, Vec<Range>>,
}

impl<'m> Ranges<'m> {
    pub fn new(function: Value<'m>, parameters: Parameters<'m>, thread_readers: [Option<Value<'m>>; 2]) -> Self {
        let (sheet, guesses, known, counted) = Default::default();
        let mut this = Self { sheet, parameters, thread_readers, facts: Facts::of(function), guesses, known, counted };
        let mut carried: Vec<_> = function.blocks().into_iter().flat_map(Block::phis).collect();
        carried.retain(|&phi| phi.bits().is_some_and(|bits| bits <= 64) && !this.edges(phi, true).is_empty());
        // A wrong guess spoils those that follow from it, so only the first is dropped.
        while let Some(&wrong) = carried.iter().find(|&&phi| !this.justify(phi)) {
            let guess = this.guesses.entry(wrong).or_default();
            *guess = match *guess {
                Guess::Counter => Guess::BelowOthers,
                Guess::BelowOthers => Guess::AmongOthers,
                Guess::AmongOthers | Guess::Nothing => Guess::Nothing,
            };
            (this.sheet, this.known, this.counted) = Default::default();
        }
        this
    }

    pub fn is_reached(&self, block: Block<'m>) -> bool {
        self.facts.dominators.is_reached(block)
    }

    /// Has the launch confirm that `fact` holds throughout `block`, if that is likely.
    pub fn assume(&mut self, fact: Fact<'m>, block: Block<'m>) -> bool {
        let requirements = self.requirements(fact, &Place::within(block));
        let likely = requirements.filter(|all| all.iter().all(|&it| self.sheet.is_likely(it, Trial::Both)));
        likely.map(|all| all.into_iter().for_each(|it| self.sheet.require(it))).is_some()
    }

    /// Those under which an unsigned comparison holds for any values of its two sides.
    fn requirements(&mut self, fact: Fact<'m>, place: &Place<'m>) -> Option<[Range; 2]> {
        let (lesser, greater, gap) = match fact.relation {
            Predicate::Below => (fact.subject, fact.other, POSITIVE),
            Predicate::AtMost => (fact.subject, fact.other, NATURAL),
            Predicate::Above | Predicate::AtLeast => return self.requirements(fact.mirrored(), place),
            Predicate::NotEqual if fact.other.as_integer() == Some(0) => (fact.other, fact.subject, POSITIVE),
            _ => return None,
        };
        let [lesser, greater] = [lesser, greater].map(|side| self.read(side, place, false));
        let difference = self.sheet.apply(Rule::Difference, greater, lesser);
        Some([self.sheet.with(Rule::Within, lesser, NATURAL), self.sheet.with(Rule::Within, difference, gap)])
    }

    /// The range of a value of at most 64 bits, where it is used.
    pub fn at(&mut self, value: Value<'m>, place: &Place<'m>) -> Range {
        let mut range = match extended(value) {
            Some((operand, is_signed)) => self.read(operand, place, is_signed),
            None => self.of(value),
        };
        for fact in self.facts.about(value, place) {
            let other = self.of(fact.other);
            let refined = self.compared(range, fact, other);
            // Reading it with the wrong sign may lose more than the comparison tells.
            range = if self.sheet.width(refined) <= self.sheet.width(range) { refined } else { range };
        }
        range
    }

    /// The same as a number with a sign, or without. Of 64 bits, the huge ones are negative either way.
    fn read(&mut self, value: Value<'m>, place: &Place<'m>, is_signed: bool) -> Range {
        let range = self.at(value, place);
        self.reading(range, value, is_signed)
    }

    fn reading(&mut self, range: Range, value: Value<'m>, is_signed: bool) -> Range {
        match value.bits() {
            Some(bits @ ..64) => {
                let least = if is_signed { -1 << (bits - 1) } else { 0 };
                self.sheet.with(Rule::Reading, range, Span::new(least, least + (i64::MAX >> (63 - bits))))
            }
            _ => range,
        }
    }

    /// What `fact` leaves of the range of its subject.
    fn compared(&mut self, range: Range, fact: Fact<'m>, other: Range) -> Range {
        let (rule, margin) = match fact.relation {
            Predicate::Below => (Rule::UnsignedBelow, 0),
            Predicate::AtMost | Predicate::Equal => (Rule::UnsignedAtMost, 0),
            Predicate::Above => (Rule::UnsignedAtLeast, 1),
            Predicate::NotEqual if fact.other.as_integer() == Some(0) => (Rule::UnsignedAtLeast, 1),
            Predicate::NotEqual => return range,
            Predicate::AtLeast => (Rule::UnsignedAtLeast, 0),
            Predicate::Less => (Rule::AtMost, -1),
            Predicate::LessOrEqual => (Rule::AtMost, 0),
            Predicate::Greater => (Rule::AtLeast, 1),
            Predicate::GreaterOrEqual => (Rule::AtLeast, 0),
        };
        let [range, other] = [range, other].map(|side| self.reading(side, fact.subject, fact.relation.is_signed()));
        let other = self.plus(other, margin);
        self.sheet.apply(rule, range, other)
    }

    fn plus(&mut self, range: Range, number: i64) -> Range {
        if number == 0 { range } else { self.sheet.with(Rule::Sum, range, Span::new(number, number)) }
    }

    /// The range of a value wherever it is used.
    fn of(&mut self, value: Value<'m>) -> Range {
        if let Some(&range) = self.known.get(&value) {
            return range;
        }
        // This stands while it is worked out, for any way that leads back to it.
        let any = self.sheet.constant(Span::ANY);
        self.known.insert(value, any);
        let range = self.derive(value).unwrap_or(any);
        self.known.insert(value, range);
        range
    }

    fn derive(&mut self, value: Value<'m>) -> Option<Range> {
        let bits = value.bits().filter(|&bits| bits <= 64)?;
        if value.kind() != Kind::Instruction {
            return Some(self.sheet.number(value.as_signed_integer()?));
        }
        let here = Place::within(value.block());
        Some(match value.form()? {
            _ if let Some((operand, is_signed)) = extended(value) => self.read(operand, &here, is_signed),
            Form::Cast(Cast::Resize) | Form::Freeze => self.at(value.operand(0), &here),
            Form::Load if bits % 8 == 0 => self.sheet.parameter(self.parameters.offset_of(value)?, bits as usize / 8),
            Form::Integer(_) => self.computed(value, &here)?,
            Form::Select => {
                let [then, otherwise] = [(1, true), (2, false)].map(|(index, outcome)| {
                    let also = Fact::implied_by(value.operand(0), outcome);
                    self.at(value.operand(index), &Place { block: here.block, also })
                });
                self.sheet.apply(Rule::Hull, then, otherwise)
            }
            Form::Phi if self.edges(value, true).is_empty() => self.incoming(value, false)?,
            Form::Phi => self.guess(value)?,
            Form::Call if self.thread_readers.contains(&value.callee()) => self.sheet.constant(IN_TEAM),
            Form::Call => {
                let (rule, is_signed) = match &*value.intrinsic()? {
                    "umin" => (Rule::UnsignedAtMost, false),
                    "umax" => (Rule::UnsignedAtLeast, false),
                    "smin" => (Rule::AtMost, true),
                    "smax" => (Rule::AtLeast, true),
                    "usub.sat" => return Some(self.at_most(value.operand(0), &here)),
                    _ => return None,
                };
                let [a, b] = [0, 1].map(|index| self.read(value.operand(index), &here, is_signed));
                let either = self.sheet.apply(Rule::Hull, a, b);
                [a, b].into_iter().fold(either, |range, operand| self.sheet.apply(rule, range, operand))
            }
            _ => return None,
        })
    }

    /// From 0 up to `limit`.
    fn at_most(&mut self, limit: Value<'m>, place: &Place<'m>) -> Range {
        let (any, limit) = (self.sheet.constant(Span::ANY), self.read(limit, place, false));
        self.sheet.apply(Rule::UnsignedAtMost, any, limit)
    }

    fn computed(&mut self, value: Value<'m>, here: &Place<'m>) -> Option<Range> {
        use Arithmetic::*;
        let (arithmetic, operands) = (value.arithmetic()?, [value.operand(0), value.operand(1)]);
        let [a, b] = operands.map(|operand| match arithmetic {
            Add | Subtract | Multiply | ShiftLeft => self.at(operand, here),
            DivideSigned | RemainderSigned | ShiftRightSigned => self.read(operand, here, true),
            Divide | Remainder | ShiftRight | And | Or | Xor => self.read(operand, here, false),
        });
        let power = || operands[1].as_integer().filter(|&bits| bits < 63).map(|bits| Span::new(1 << bits, 1 << bits));
        let any = self.sheet.constant(Span::ANY);
        Some(match arithmetic {
            Add => self.sheet.apply(Rule::Sum, a, b),
            Subtract if self.order(operands[1], operands[0], here) == Some(Predicate::Below) => {
                let range = self.at_most(operands[0], here);
                self.sheet.with(Rule::UnsignedAtLeast, range, POSITIVE)
            }
            Subtract => self.sheet.apply(Rule::Difference, a, b),
            Multiply => self.sheet.apply(Rule::Product, a, b),
            ShiftLeft => self.sheet.with(Rule::Product, a, power()?),
            Divide => self.sheet.apply(Rule::Quotient, a, b),
            ShiftRight if let Some(power) = power() => self.sheet.with(Rule::Quotient, a, power),
            ShiftRight => self.sheet.apply(Rule::UnsignedAtMost, any, a),
            Remainder => self.sheet.apply(Rule::UnsignedBelow, any, b),
            And => {
                [a, b].into_iter().fold(any, |range, operand| self.sheet.apply(Rule::UnsignedAtMost, range, operand))
            }
            Xor if operands[1].as_signed_integer() == Some(-1) => {
                let (all_ones, a) = (self.sheet.number(-1), self.at(operands[0], here));
                self.sheet.apply(Rule::Difference, all_ones, a)
            }
            Or | Xor => {
                let [a, b] = [a, b].map(|operand| self.sheet.apply(Rule::UnsignedAtMost, any, operand));
                let sum = self.sheet.apply(Rule::Sum, a, b);
                self.sheet.apply(Rule::UnsignedAtMost, any, sum)
            }
            DivideSigned | ShiftRightSigned => self.sheet.with(Rule::Product, a, Span::new(-1, 1)),
            RemainderSigned => self.sheet.with(Rule::Product, b, Span::new(-1, 1)),
        })
    }

    /// How two values have been compared on the way to `place`, if it has shown `lesser` to be strictly so.
    fn order(&self, lesser: Value<'m>, greater: Value<'m>, place: &Place<'m>) -> Option<Predicate> {
        let mut facts = self
            .facts
            .about(lesser, place)
            .into_iter()
            .chain(self.facts.about(greater, place).into_iter().map(Fact::mirrored));
        let is_it = |fact: &Fact| {
            fact.subject == lesser
                && fact.other == greater
                && matches!(fact.relation, Predicate::Below | Predicate::Less)
        };
        facts.find(is_it).map(|fact| fact.relation).or_else(|| {
            let ((lesser, a), (greater, b)) = (extended(lesser)?, extended(greater)?);
            self.order(lesser, greater, place).filter(|it| [a, b] == [it.is_signed(); 2])
        })
    }

    /// A phi's operands that come round a loop, or the others, each with its edge.
    fn edges(&self, phi: Value<'m>, are_back: bool) -> Vec<(Value<'m>, Place<'m>)> {
        let edges = phi.operands().zip(phi.incoming_blocks());
        let edges = edges.filter(|&(_, from)| self.facts.dominators.dominates(phi.block(), from) == are_back);
        edges.map(|(value, from)| (value, Place::between(from, phi.block()))).collect()
    }

    fn incoming(&mut self, phi: Value<'m>, are_back: bool) -> Option<Range> {
        let ranges: Vec<_> = self.edges(phi, are_back).iter().map(|(value, edge)| self.at(*value, edge)).collect();
        ranges.into_iter().reduce(|a, b| self.sheet.apply(Rule::Hull, a, b))
    }

    fn guess(&mut self, phi: Value<'m>) -> Option<Range> {
        let (guess, first) = (self.guesses.get(&phi).copied().unwrap_or_default(), self.incoming(phi, false)?);
        let mut others = phi.block().phis();
        others.retain(|&other| other != phi && other.ty() == phi.ty());
        // Each with what to add to it, and whether it bounds the variable only from above.
        let mut ends = Vec::new();
        match guess {
            Guess::Counter if let Some(range) = self.count_to_limit(phi) => return Some(self.sheet.guess(range)),
            Guess::Counter => {}
            Guess::BelowOthers => {
                ends.extend(others.into_iter().filter_map(|it| Some((self.incoming(it, false)?, -1, true))))
            }
            Guess::AmongOthers => {
                ends.extend(others.into_iter().filter_map(|it| Some((self.incoming(it, false)?, 0, false))))
            }
            Guess::Nothing => return None,
        }
        for fact in self.limits(phi) {
            let is_strict = matches!(fact.relation, Predicate::Below | Predicate::Less);
            let is_upper = is_strict || matches!(fact.relation, Predicate::AtMost | Predicate::LessOrEqual);
            let limit = self.read(fact.other, &Place::within(phi.block()), fact.relation.is_signed());
            ends.push((limit, -i64::from(is_strict && fact.subject != phi), is_upper));
        }
        let range = ends.into_iter().fold(first, |range, (end, margin, is_upper)| {
            let end = self.plus(end, margin);
            let wider = self.sheet.apply(Rule::Hull, range, end);
            if is_upper { self.sheet.apply(Rule::AtLeast, wider, range) } else { wider }
        });
        Some(self.sheet.guess(range))
    }

    /// The comparisons of a loop's variable, or of its next value, with something that is known before the loop.
    fn limits(&self, phi: Value<'m>) -> Vec<Fact<'m>> {
        let is_before = |value: Value<'m>| {
            value.kind() != Kind::Instruction || !self.facts.dominators.dominates(phi.block(), value.block())
        };
        let edges = self.edges(phi, true).into_iter();
        let facts =
            edges.flat_map(|(next, edge)| [next, phi].map(|subject| self.facts.about(subject, &edge))).flatten();
        facts.filter(|fact| is_before(fact.other)).collect()
    }

    /// The range of a counter that takes steps of one, and stops when it equals its limit.
    fn count_to_limit(&mut self, phi: Value<'m>) -> Option<Range> {
        let ([(first, entry)], [(next, _)]) = (&self.edges(phi, false)[..], &self.edges(phi, true)[..]) else {
            return None;
        };
        let is_step = next.arithmetic() == Some(Arithmetic::Add) && next.operand(0) == phi;
        let step = is_step.then(|| next.operand(1))?.as_signed_integer().filter(|step| step.unsigned_abs() == 1)?;
        let limit = self.limits(phi).into_iter().find(|fact| fact.relation == Predicate::NotEqual)?;
        // If its next value is tested, it never gets to the limit, and must not start there.
        let gap = i64::from(limit.subject != phi);
        let [lesser, greater] = if step == 1 { [*first, limit.other] } else { [limit.other, *first] };
        let order = self.order(lesser, greater, entry);
        let [low, high] = [lesser, greater].map(|end| self.read(end, entry, order.is_some_and(Predicate::is_signed)));
        let requirement = match order {
            Some(Predicate::Less) => None,
            Some(_) => Some(self.sheet.with(Rule::Within, high, NATURAL)),
            None => {
                let distance = self.sheet.apply(Rule::Difference, high, low);
                Some(self.sheet.with(Rule::Within, distance, Span::new(gap, i64::MAX)))
            }
        };
        self.counted.insert(phi, requirement.into_iter().collect());
        let low = if order == Some(Predicate::Below) { self.sheet.apply(Rule::UnsignedAtMost, low, high) } else { low };
        let [low, high] = if step == 1 { [low, self.plus(high, -gap)] } else { [self.plus(low, gap), high] };
        let either = self.sheet.apply(Rule::Hull, low, high);
        let from_low = self.sheet.apply(Rule::AtLeast, either, low);
        Some(self.sheet.apply(Rule::AtMost, from_low, high))
    }

    /// Ties the requirements to a guess that make it true, and says whether they are likely to be met.
    fn justify(&mut self, phi: Value<'m>) -> bool {
        let guess = self.of(phi);
        if guess == self.sheet.constant(Span::ANY) {
            return true;
        }
        let requirements = self.counted.get(&phi).cloned().unwrap_or_else(|| {
            self.incoming(phi, true).map(|next| self.sheet.apply(Rule::Within, next, guess)).into_iter().collect()
        });
        requirements.iter().for_each(|&requirement| self.sheet.add_condition(guess, requirement));
        requirements.iter().all(|&requirement| self.sheet.is_likely(requirement, Trial::Small))
    }
}

/// What an instruction extends, and whether with its sign.
pub fn extended(value: Value<'_>) -> Option<(Value<'_>, bool)> {
    let Form::Cast(cast @ (Cast::Resize | Cast::ExtendSign)) = value.form()? else { return None };
    let operand = value.operand(0);
    (operand.bits()? < value.bits()? && value.bits()? <= 64).then_some((operand, cast == Cast::ExtendSign))
}
