//! The steps that a launch may be asked to work out, with what they give for two imagined launches.
//!
//! The linker cannot know a launch's sizes. It assumes only what holds if each integer parameter is 64, or where
//! nothing but the sizes' own magnitude speaks for it, if each is a million too. That is a matter of speed alone.

use std::collections::{BTreeSet, HashMap};

use omp_abi::assumptions::{Rule, Span, Step};

const SAMPLES: [i64; 2] = [64, 1 << 20];

/// The number of a step.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Range(usize);

/// The imagined launches in which something must hold before it is assumed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Trial {
    /// For a part of an index, which a real array keeps small however many sizes are multiplied in it.
    Small,
    Both,
}

#[derive(Default)]
pub struct Sheet {
    steps: Vec<(Step, [Option<Span>; 2])>,
    numbers: HashMap<Step, Range>,
    required: Vec<Range>,
    /// The requirements without which a guess is not true.
    conditions: HashMap<Range, Vec<Range>>,
}

impl Sheet {
    pub fn constant(&mut self, span: Span) -> Range {
        self.step(Step::Constant(span), [Some(span); 2])
    }

    pub fn number(&mut self, number: i64) -> Range {
        self.constant(Span::new(number, number))
    }

    pub fn parameter(&mut self, offset: usize, bytes: usize) -> Range {
        self.step(Step::Parameter { offset, bytes }, SAMPLES.map(|it| Some(Span::new(it, it))))
    }

    pub fn apply(&mut self, rule: Rule, a: Range, b: Range) -> Range {
        let ((first, x), (second, y)) = (self.steps[a.0], self.steps[b.0]);
        match (first, second, [0, 1].map(|sample| rule.apply(x[sample]?, y[sample]?))) {
            (Step::Constant(_), Step::Constant(_), [Some(span), _]) => self.constant(span),
            (.., samples) => self.step(Step::Apply(rule, a.0, b.0), samples),
        }
    }

    pub fn with(&mut self, rule: Rule, a: Range, b: Span) -> Range {
        let b = self.constant(b);
        self.apply(rule, a, b)
    }

    fn step(&mut self, step: Step, samples: [Option<Span>; 2]) -> Range {
        *self.numbers.entry(step).or_insert_with(|| {
            self.steps.push((step, samples));
            Range(self.steps.len() - 1)
        })
    }

    /// The same span, as a step of its own that [conditions](Self::add_condition) can be tied to.
    pub fn guess(&mut self, range: Range) -> Range {
        self.steps.push((Step::Apply(Rule::Hull, range.0, range.0), self.steps[range.0].1));
        Range(self.steps.len() - 1)
    }

    /// Has the launch confirm `requirement` if it relies on `guess`.
    pub fn add_condition(&mut self, guess: Range, requirement: Range) {
        self.conditions.entry(guess).or_default().push(requirement);
    }

    /// Whether a requirement is met in the imagined launches.
    pub fn is_likely(&self, requirement: Range, trial: Trial) -> bool {
        let [small, large] = self.steps[requirement.0].1;
        // Code that the small one does not reach has shown nothing in it.
        small.is_some_and(|span| trial == Trial::Small && span != Span::EMPTY || large.is_some())
    }

    /// How many numbers it has in the small one.
    pub fn width(&self, range: Range) -> u64 {
        self.steps[range.0].1[0].map_or(u64::MAX, |span| span.most.max(span.least).abs_diff(span.least))
    }

    pub fn require(&mut self, requirement: Range) {
        self.required.push(requirement);
    }

    /// The requirements, and all that they rest on.
    pub fn required_steps(&self) -> Vec<Step> {
        let (mut needed, mut pending) = (BTreeSet::new(), self.required.clone());
        pending.retain(|range| !matches!(self.steps[range.0].0, Step::Constant(_)));
        while let Some(range) = pending.pop() {
            if needed.insert(range) {
                pending.extend(self.conditions.get(&range).into_iter().flatten());
                if let Step::Apply(_, a, b) = self.steps[range.0].0 {
                    pending.extend([Range(a), Range(b)]);
                }
            }
        }
        let places: HashMap<_, _> = needed.iter().map(|range| range.0).zip(0..).collect();
        let renumbered = |range: &Range| match self.steps[range.0].0 {
            Step::Apply(rule, a, b) => Step::Apply(rule, places[&a], places[&b]),
            step @ (Step::Constant(_) | Step::Parameter { .. }) => step,
        };
        needed.iter().map(renumbered).collect()
    }
}
