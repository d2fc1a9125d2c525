//! What the linker has taken for granted about a kernel's parameters, and each launch must confirm.
//!
//! The linker cannot know that `(z * ny + y) * nx + x` fits in 32 bits, but it can say how the range of that follows from
//! the parameters. It leaves those sums as a list of [steps](Step), some of which are requirements.

/// Integers, both ends included. A value lies in a span if one of these has its bits, so wrapping needs no care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first.
    pub least: i64,
    /// The last.
    pub most: i64,
}

impl Span {
    /// Every value of up to 64 bits lies in it.
    pub const ANY: Self = Self::new(i64::MIN, i64::MAX);

    /// That of a value in code which does not run.
    pub const EMPTY: Self = Self::new(i64::MAX, i64::MIN);

    /// `least..=most`.
    pub const fn new(least: i64, most: i64) -> Self {
        Self { least, most }
    }

    /// Whether it has all of `other`.
    pub fn holds(self, other: Self) -> bool {
        self.least <= other.least && other.most <= self.most
    }

    fn around<const N: usize>(ends: [Option<i64>; N]) -> Self {
        let widen = |span: Self, end: Option<i64>| Some(Self::new(span.least.min(end?), span.most.max(end?)));
        ends.into_iter().try_fold(Self::EMPTY, widen).unwrap_or(Self::ANY)
    }

    fn cut(self, least: i64, most: i64) -> Self {
        let rest = Self::new(self.least.max(least), self.most.min(most));
        if rest.least <= rest.most { rest } else { Self::EMPTY }
    }
}

/// How a span follows from two others, `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// `a + b`.
    Sum,
    /// `a - b`.
    Difference,
    /// `a * b`.
    Product,
    /// `a / b`, without signs.
    Quotient,
    /// Either.
    Hull,
    /// `a`, as a value of the type whose span is `b`.
    Reading,
    /// What is left of `a` if it is at most `b`.
    AtMost,
    /// What is left of `a` if it is at least `b`.
    AtLeast,
    /// Likewise, where a negative number stands for a huge one.
    UnsignedAtMost,
    /// Likewise.
    UnsignedBelow,
    /// Likewise.
    UnsignedAtLeast,
    /// Requires that `a` lies in `b`.
    Within,
    /// Requires that `a` is one number, and a multiple of `b`.
    Multiple,
}

impl Rule {
    /// In the order of their declarations.
    const ALL: [Self; 13] = {
        use Rule::*;
        [
            Sum,
            Difference,
            Product,
            Quotient,
            Hull,
            Reading,
            AtMost,
            AtLeast,
            UnsignedAtMost,
            UnsignedBelow,
            UnsignedAtLeast,
            Within,
            Multiple,
        ]
    };

    /// `None` for a requirement that is not met.
    pub fn apply(self, a: Span, b: Span) -> Option<Span> {
        let unsigned = if a.least < 0 { Span::new(0, i64::MAX) } else { a };
        Some(match self {
            Self::Hull => Span::new(a.least.min(b.least), a.most.max(b.most)),
            Self::Within => b.holds(a).then_some(a)?,
            _ if a == Span::EMPTY || b == Span::EMPTY => Span::EMPTY,
            Self::Sum => Span::around([a.least.checked_add(b.least), a.most.checked_add(b.most)]),
            Self::Difference => Span::around([a.least.checked_sub(b.most), a.most.checked_sub(b.least)]),
            Self::Product => {
                let corners = [(a.least, b.least), (a.least, b.most), (a.most, b.least), (a.most, b.most)];
                Span::around(corners.map(|(a, b)| a.checked_mul(b)))
            }
            Self::Quotient if a.least >= 0 && b.least >= 0 => {
                Span::new(a.least / b.most.max(1), a.most / b.least.max(1))
            }
            Self::Quotient if b.least >= 2 => Span::new(0, (u64::MAX / b.least.cast_unsigned()).cast_signed()),
            Self::Quotient => Span::ANY,
            Self::Reading if b.holds(a) => a,
            Self::Reading => b,
            Self::AtMost => a.cut(i64::MIN, b.most),
            Self::AtLeast => a.cut(b.least, i64::MAX),
            Self::UnsignedAtMost if b.least >= 0 => unsigned.cut(i64::MIN, b.most),
            Self::UnsignedBelow if b.least >= 0 => unsigned.cut(i64::MIN, b.most - 1),
            Self::UnsignedAtLeast if a.least >= 0 => a.cut(b.least, i64::MAX),
            Self::UnsignedAtMost | Self::UnsignedBelow | Self::UnsignedAtLeast => a,
            Self::Multiple => (a.least == a.most && a.least.checked_rem(b.least) == Some(0)).then_some(a)?,
        })
    }
}

/// It gives one span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// This one.
    Constant(Span),
    /// That of a signed number among the parameters.
    Parameter {
        /// From their start.
        offset: usize,
        /// From 1 to 8.
        bytes: usize,
    },
    /// That which follows from the earlier steps with these numbers.
    Apply(Rule, usize, usize),
}

/// Each step is three little-endian numbers: what it is, and its two fields.
pub fn encode(steps: &[Step]) -> Vec<u8> {
    let numbers = |step: &Step| match *step {
        Step::Constant(Span { least, most }) => [-2, least, most],
        Step::Parameter { offset, bytes } => [-1, offset as i64, bytes as i64],
        Step::Apply(rule, a, b) => [rule as i64, a as i64, b as i64],
    };
    steps.iter().flat_map(numbers).flat_map(i64::to_le_bytes).collect()
}

/// Whether a launch meets all requirements among the [encoded](encode) steps. `parameter` gives the bytes
/// from an offset on, as many as its buffer takes. `Spans` is a list to work in.
pub fn hold<Spans>(steps: &[u8], parameter: impl Fn(usize, &mut [u8])) -> bool
where
    Spans: Default + Extend<Span> + AsRef<[Span]>,
{
    let steps = steps.as_chunks::<8>().0.as_chunks::<3>().0;
    let mut spans = Spans::default();
    steps.iter().all(|step| {
        let span = match step.map(i64::from_le_bytes) {
            [-2, least, most] => Some(Span::new(least, most)),
            [-1, offset, bytes] => {
                let mut word = [0; 8];
                parameter(offset as usize, &mut word[8 - bytes as usize..]);
                let value = i64::from_le_bytes(word) >> (64 - 8 * bytes);
                Some(Span::new(value, value))
            }
            [rule, a, b] => Rule::ALL[rule as usize].apply(spans.as_ref()[a as usize], spans.as_ref()[b as usize]),
        };
        span.map(|span| spans.extend([span])).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rule's span has the result of every pair of values from near the ends of the operands' spans.
    #[test]
    fn no_rule_leaves_out_a_value() {
        let numbers =
            [i64::MIN, i64::MIN + 1, -(1 << 32), -2, -1, 0, 1, 2, 3, 1 << 31, 1 << 32, i64::MAX - 1, i64::MAX];
        let ends = numbers.iter().flat_map(|&least| numbers.iter().map(move |&most| Span::new(least, most)));
        let members = ends
            .flat_map(|span| numbers.iter().filter(move |&&x| span.holds(Span::new(x, x))).map(move |&x| (span, x)));
        let members: Vec<_> = members.collect();
        for (rule, number) in Rule::ALL.into_iter().zip(0..) {
            assert_eq!(rule as usize, number);
            for (&(a, x), &(b, y)) in members.iter().flat_map(|a| members.iter().map(move |b| (a, b))) {
                let (u, v) = (x.cast_unsigned(), y.cast_unsigned());
                let result = match rule {
                    Rule::Sum => Some(x.wrapping_add(y)),
                    Rule::Difference => Some(x.wrapping_sub(y)),
                    Rule::Product => Some(x.wrapping_mul(y)),
                    Rule::Quotient => u.checked_div(v).map(u64::cast_signed),
                    Rule::Hull => Some(y),
                    Rule::AtMost => (x <= y).then_some(x),
                    Rule::AtLeast => (x >= y).then_some(x),
                    Rule::UnsignedAtMost => (u <= v).then_some(x),
                    Rule::UnsignedBelow => (u < v).then_some(x),
                    Rule::UnsignedAtLeast => (u >= v).then_some(x),
                    Rule::Reading | Rule::Within | Rule::Multiple => None,
                };
                let is_inside = |result| rule.apply(a, b).unwrap().holds(Span::new(result, result));
                assert!(result.is_none_or(is_inside), "{rule:?} of {x} in {a:?} and {y} in {b:?}");
            }
        }
    }

    #[test]
    fn a_requirement_holds_up_to_its_limit() {
        let (wide, narrow) = (Step::Parameter { offset: 0, bytes: 8 }, Step::Parameter { offset: 8, bytes: 4 });
        let word = Step::Constant(Span::new(-6, i32::MAX.into()));
        let steps = encode(&[wide, narrow, Step::Apply(Rule::Product, 0, 1), word, Step::Apply(Rule::Within, 2, 3)]);
        let holds = |a: i64, b: i32| {
            let bytes = [&a.to_le_bytes()[..], &b.to_le_bytes()].concat();
            hold::<Vec<_>>(&steps, |offset, into| into.copy_from_slice(&bytes[offset..][..into.len()]))
        };
        assert!(holds(i32::MAX.into(), 1) && holds(2, -3));
        assert!(!holds(1 << 30, 2) && !holds(7, -1) && !holds(1 << 62, 4));
    }
}
