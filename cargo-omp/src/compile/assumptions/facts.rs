//! The comparisons that are known to hold in a block, from the branches and the promises on the way there.

use std::collections::HashMap;

use crate::llvm::{Arithmetic, Block, Dominators, Form, Predicate, Value};

/// A comparison of two integers of at most 64 bits.
#[derive(Clone, Copy)]
pub struct Fact<'m> {
    pub subject: Value<'m>,
    pub relation: Predicate,
    pub other: Value<'m>,
}

impl<'m> Fact<'m> {
    /// What it means that `condition` has this outcome, if it is a comparison.
    pub fn of(condition: Value<'m>, outcome: bool) -> Option<Self> {
        let Form::CompareIntegers(relation) = condition.form()? else { return None };
        let (subject, other) = (condition.operand(0), condition.operand(1));
        (subject.bits()? <= 64).then(|| Self {
            subject,
            relation: if outcome { relation } else { relation.negated() },
            other,
        })
    }

    pub fn mirrored(self) -> Self {
        Self { subject: self.other, relation: self.relation.mirrored(), other: self.subject }
    }

    /// All that follows from that outcome, each both ways round.
    pub fn implied_by(condition: Value<'m>, outcome: bool) -> Vec<Self> {
        let is_outcome = |index, outcome: bool| condition.operand(index).as_integer() == Some(outcome.into());
        let parts = match condition.form() {
            Some(Form::Integer(Arithmetic::And)) if outcome => [0, 1],
            Some(Form::Integer(Arithmetic::Or)) if !outcome => [0, 1],
            Some(Form::Select) if is_outcome(2, false) && outcome => [0, 1],
            Some(Form::Select) if is_outcome(1, true) && !outcome => [0, 2],
            _ => return Self::of(condition, outcome).into_iter().flat_map(|fact| [fact, fact.mirrored()]).collect(),
        };
        parts.into_iter().flat_map(|index| Self::implied_by(condition.operand(index), outcome)).collect()
    }

    pub fn on_edge(from: Block<'m>, to: Block<'m>) -> Vec<Self> {
        match (from.terminator(), &from.successors()[..]) {
            (branch, &[then, otherwise]) if branch.form() == Some(Form::Branch) && then != otherwise => {
                Self::implied_by(branch.operand(0), to == then)
            }
            _ => Vec::new(),
        }
    }
}

pub struct Facts<'m> {
    pub dominators: Dominators<'m>,
    /// By subject, with the block from which each holds.
    all: HashMap<Value<'m>, Vec<(Block<'m>, Fact<'m>)>>,
}

impl<'m> Facts<'m> {
    pub fn of(function: Value<'m>) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for block in function.blocks() {
            let mut facts = if let [from] = block.predecessors()[..] { Fact::on_edge(from, block) } else { Vec::new() };
            // A promise holds for its whole block, unless a thread could stop before it.
            let calls = block.instructions().into_iter().filter_map(|call| Some((call, call.callee()?)));
            for (call, _) in
                calls.take_while(|(call, callee)| call.intrinsic().is_some() && !callee.has_flag("convergent"))
            {
                if call.intrinsic().is_some_and(|name| name == "assume") {
                    facts.extend(Fact::implied_by(call.operand(0), true));
                }
            }
            for fact in facts.into_iter().filter(|fact| fact.subject.as_integer().is_none()) {
                all.entry(fact.subject).or_default().push((block, fact));
            }
        }
        Self { dominators: Dominators::of(function), all }
    }

    pub fn about(&self, subject: Value<'m>, place: &Place<'m>) -> Vec<Fact<'m>> {
        let all = self.all.get(&subject).into_iter().flatten();
        let earlier = all.filter(|&&(start, _)| self.dominators.dominates(start, place.block)).map(|(_, fact)| fact);
        earlier.chain(place.also.iter().filter(|fact| fact.subject == subject)).copied().collect()
    }
}

/// Where a value is used.
pub struct Place<'m> {
    pub block: Block<'m>,
    /// What holds besides on one edge from it, or for one side of a `select`.
    pub also: Vec<Fact<'m>>,
}

impl<'m> Place<'m> {
    pub fn within(block: Block<'m>) -> Self {
        Self { block, also: Vec::new() }
    }

    pub fn between(from: Block<'m>, to: Block<'m>) -> Self {
        Self { block: from, also: Fact::on_edge(from, to) }
    }
}
