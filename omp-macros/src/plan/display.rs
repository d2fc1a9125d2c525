//! A plan as an outline that a person can read.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::access::{Analysis, Axis, Index, Polynomial, Protection, Term, axes_in};
use super::captures::{Capture, Captures, Keeping};
use super::claims::{Cause, Claims};
use super::hoist::Evaluation;
use super::lists::{Entry, List};
use super::mapping::{Rule, Rules, Transfer};
use super::privates::{Combination, Outcome, Overflow, Privates};
use super::races::{Meeting, Obstacle};
use super::region::{Region, Run};
use super::team::{Control, Declaration, Home, Step};
use super::{Lowering, Plan};
use crate::check::{Construct, Model, Privacy};
use crate::parse::tree::Statement;

pub struct Outline<'a> {
    model: &'a Model<'a>,
    text: String,
    depth: usize,
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl<'a> Outline<'a> {
    pub fn of(model: &'a Model<'a>, plan: &Plan) -> String {
        let mut outline = Self { model, text: String::new(), depth: 0 };
        for (&id, lowering) in &plan.lowerings {
            outline.depth = model.enclosing(Some(id)).count();
            outline.construct(&model[id], lowering);
            if plan.sequences.regions.contains(&id) {
                outline.line("  is in a sequence");
            }
        }
        outline.text
    }

    fn line(&mut self, line: impl Display) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
    }

    fn under(&mut self, heading: impl Display, write: impl FnOnce(&mut Self)) {
        self.line(heading);
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }

    /// Nothing, if there are no items.
    fn list(&mut self, heading: &str, items: impl IntoIterator<Item = impl Display>) {
        Some(joined(items, ", "))
            .filter(|it| !it.is_empty())
            .into_iter()
            .for_each(|it| self.line(format!("{heading} {it}")));
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn construct(&mut self, construct: &Construct, lowering: &Lowering) {
        self.under(format!("{:?}", construct.form), |this| match lowering {
            Lowering::Region(region) => this.region(region),
            Lowering::Data(entries, ..) | Lowering::Move(entries, _) => this.list("maps", entries.iter().map(entry)),
            Lowering::Launch(launch) => {
                this.line(if launch.is_from_host { "is launched by the host" } else { "is launched for the device" });
                let sweeps = super::overlap::sweeps(launch, this.model).into_iter();
                let swept = sweeps.flat_map(|it| {
                    it.indexed.into_iter().map(|(capture, _)| &launch.captures.all[capture].place).chain(it.iterated)
                });
                this.list("can copy in chunks", swept);
                let rows = launch.rows.values().map(|row| format!("{}{}", row.place, transfer(&row.transfer)));
                this.list("runs over", rows.collect::<BTreeSet<_>>());
                this.privates(&launch.privates);
                this.captures(&launch.captures);
                launch.steps.iter().for_each(|steps| this.steps("each team runs", steps));
            }
            Lowering::Distribute(privates, steps) => {
                this.privates(privates);
                this.steps("each team runs", steps);
            }
            Lowering::Parallel(parallel) => {
                this.privates(&parallel.privates);
                let model = this.model;
                this.list("gives every thread the total of", parallel.replicated.iter().map(|&it| &model[it].name));
                this.captures(&parallel.captures);
            }
            Lowering::For(privates) | Lowering::OneOfTheThreads(privates) | Lowering::Scope(privates) => {
                this.privates(privates)
            }
            Lowering::Alone(privates, lanes) => {
                this.line("is run by the thread that meets it");
                this.privates(privates);
                this.list("has lanes for", lanes.iter().map(|(item, _)| &item.place));
            }
            Lowering::Interop
            | Lowering::TaskGroup
            | Lowering::TaskWait
            | Lowering::DepObj
            | Lowering::Barrier
            | Lowering::Critical
            | Lowering::Atomic
            | Lowering::Flush
            | Lowering::Scan => {}
        });
    }

    fn region(&mut self, Region { enter, keep, exit, run, .. }: &Region) {
        for (heading, List { entries, .. }) in [("enters", enter), ("keeps", keep), ("exits", exit)] {
            self.list(heading, entries.iter().map(|(it, ..)| entry(it)));
        }
        match run {
            Run::Hoisted(evaluations) => {
                self.line("has its statements run by the host");
                let describe = |evaluation: &Evaluation| match evaluation {
                    Evaluation::Read(name, _) => format!("a read of {name}"),
                    Evaluation::Constant(constant) => format!("the constant {}", constant.text()),
                    Evaluation::Comparison => "a comparison unless of primitives".to_owned(),
                    Evaluation::Operation(family) => format!("an operation unless on {family:?}"),
                    Evaluation::Length(_) | Evaluation::ConstantLength => "a length unless of a row".to_owned(),
                    Evaluation::Call => "a call".to_owned(),
                    Evaluation::Stores(..) | Evaluation::LaterStore => "stores".to_owned(),
                };
                self.list("asks the device for", evaluations.values().map(describe).collect::<BTreeSet<_>>());
            }
            Run::Kernel { is_staged, privates, captures } => {
                self.line(if *is_staged { "is run in stages by one thread" } else { "is run by one thread" });
                self.privates(privates);
                self.captures(captures);
            }
        }
    }

    fn privates(&mut self, Privates { copies, results, sections, counters }: &Privates) {
        let copies = copies.iter().map(|(private, _)| match private.privacy {
            Privacy::Linear(_) => format!("{} (linear)", private.item.place),
            _ => private.item.place.to_string(),
        });
        self.list("keeps a copy of", copies);
        self.list("delivers", results.iter().map(outcome));
        self.list("delivers, through device memory,", sections.iter().map(outcome));
        self.list("leaves the counter's next value in", counters.iter().map(|(item, _)| &item.place));
    }

    fn captures(&mut self, captures @ Captures { analysis, proof, .. }: &Captures) {
        proof.axes.iter().for_each(|&axis| self.line(format!("axis v{axis}: {}", analysis.describe_axis(axis))));
        for (index, Capture { place, view, verdict, claims, transfer: how, keeping, .. }) in
            captures.all.iter().enumerate()
        {
            let keeping = match keeping {
                Keeping::Kept => "",
                Keeping::Copy => ", a copy",
                Keeping::UnlessScalar => ", a copy if a scalar",
                Keeping::Unlisted(_) => ", read-only if a scalar",
            };
            self.under(format!("{place}: {view:?}{}{keeping}", transfer(how)), |this| {
                for (access, served) in
                    captures.accesses_of(index).filter(|(it, served)| it.is_indexed() || served.writes)
                {
                    let forms =
                        served.key.iter().flat_map(|key| &key.indices).map(|index| analysis.describe_index(index));
                    let how = match (&access.context.concurrency.protection, joined(forms, "")) {
                        (Protection::Atomic, _) => " atomically".to_owned(),
                        (Protection::Critical(_) | Protection::Ordered(_), _) => " under a lock".to_owned(),
                        (Protection::None, forms) if !forms.is_empty() => format!(" as {forms}"),
                        (Protection::None, _) => {
                            if access.is_indexed() { ", with a bounds check" } else { "" }.to_owned()
                        }
                    };
                    this.line(format!("{} {}{how}", if served.writes { "writes" } else { "reads" }, access.text()));
                }
                if let Some(Claims { cause, accesses, levels, fields, is_once, .. }) = claims {
                    let cause = match cause {
                        Cause::Clause => "as its clause says".to_owned(),
                        Cause::Obstacle(Obstacle::Term(it) | Obstacle::Control(it)) => {
                            format!("because of {}", it.text())
                        }
                        Cause::FailedProof => "if the proof fails".to_owned(),
                        Cause::Promise => "in a debug build".to_owned(),
                    };
                    let texts = joined(accesses.iter().map(|&it| analysis.accesses[it].text()), ", ");
                    let how = if *is_once {
                        ", with one bit"
                    } else if fields.is_empty() {
                        ""
                    } else {
                        ", by field"
                    };
                    this.line(format!("claims {cause}, at depth {levels}{how}: {texts}"));
                }
                for Meeting { writes, others, parallel } in &verdict.meetings {
                    let texts = |run: &std::ops::Range<usize>| {
                        joined(verdict.forms[run.clone()].iter().map(|&it| analysis.accesses[it].text()), ", ")
                    };
                    let axes = joined(axes_in(*parallel).map(|axis| format!("v{axis}")), ", ");
                    this.line(format!("to prove: {} meets {} only at equal {axes}", texts(writes), texts(others)));
                }
            });
        }
    }

    fn steps(&mut self, heading: impl Display, steps: &[Step]) {
        self.under(heading, |this| steps.iter().for_each(|step| this.step(step)));
    }

    fn step(&mut self, step: &Step) {
        let text = |statement: &&Statement| joined(statement.expressions().map(|expr| expr.text()), " ");
        match step {
            Step::Barrier => self.line("a barrier"),
            Step::Once(statements, _) => self.list("in its first thread:", statements.iter().map(text)),
            Step::Assign(statement, _) => self.list("in every thread, if on primitives:", [text(statement)]),
            Step::AsWritten(_) => self.line("an item or closure, as it is written"),
            Step::Declare(_, Declaration { variables, home, .. }) => {
                let heading = match home {
                    Home::PerThread => "a value for each thread:",
                    Home::Registers => "in every thread's registers:",
                    Home::Replicated(_) => "in every thread's registers, if a primitive:",
                    Home::Filled { .. } => "in team memory, filled by all threads:",
                    Home::Memory => "in team memory:",
                };
                let model = self.model;
                self.list(heading, variables.iter().map(|&variable| &model[variable].name));
            }
            Step::Control(_, control) => self.control(control),
        }
    }

    fn control(&mut self, control: &Control) {
        match control {
            Control::Construct(construct) => self.line(format!("the {:?}", construct.form)),
            Control::Block(.., steps) => self.steps("a block", steps),
            Control::Loop(_, steps) => self.steps("loop", steps),
            Control::While(_, condition, steps) => self.steps(format!("while {}", condition.written.text()), steps),
            Control::For(_, each, steps) => self.steps(format!("for each of {}", each.header.text()), steps),
            Control::If(condition, then, otherwise) => {
                self.steps(format!("if {}", condition.written.text()), then);
                otherwise.iter().for_each(|otherwise| self.under("else", |this| this.control(otherwise)));
            }
            Control::Match(value, arms) => {
                self.under(format!("match {}", value.text()), |this| {
                    arms.iter().for_each(|(.., arm)| this.control(arm))
                });
            }
            Control::Jump(jump) => self.line(jump.text()),
            Control::Once(expr) => self.list("in its first thread:", [expr.text()]),
        }
    }
}

fn entry(Entry { text, kind, .. }: &Entry) -> String {
    format!("{text} ({kind:?})")
}

fn transfer(Transfer { rules: Rules { scalar, aggregate }, section, is_on_device, .. }: &Transfer) -> String {
    let rule = |rule: &Option<Rule>| match rule {
        Some(Rule { kind, copies_in, copies_back, .. }) => {
            format!("{kind:?}{}{}", if *copies_in { " to" } else { "" }, if *copies_back { " from" } else { "" })
        }
        None => "barred".to_owned(),
    };
    let rules = match (scalar, aggregate) {
        _ if *is_on_device => "a device address".to_owned(),
        (None, None) => return String::new(),
        _ if scalar == aggregate => rule(scalar),
        _ => format!("{} if a scalar, else {}", rule(scalar), rule(aggregate)),
    };
    format!(" ({rules}{})", if section.is_some() { ", a section" } else { "" })
}

fn outcome(Outcome { item, combination, .. }: &Outcome) -> String {
    let Some(Combination { operator, overflow, scans, .. }) = combination else {
        return format!("the last {}", item.place);
    };
    let overflow = match overflow {
        Overflow::Checked => "",
        Overflow::Wraps => " (wrapping)",
        Overflow::WrapsIfSigned => " (wrapping if signed)",
        Overflow::Tallied(_) => " (tallied)",
    };
    format!("the `{}` {} of {}{overflow}", operator.text(), if *scans { "scan" } else { "reduction" }, item.place)
}

impl Analysis<'_> {
    fn describe_axis(&self, axis: usize) -> String {
        let bound = |bound: &Option<Polynomial>| bound.as_ref().map(|it| self.describe(it)).unwrap_or_default();
        match &self.axes[axis] {
            Axis::Own { depth, .. } => format!("the construct's own loop {depth}"),
            Axis::Between { start, end, .. } => format!("{}..{}", self.describe(start), self.describe(end)),
            Axis::Guarded { value, at_least, below } => {
                format!("{}, where it is in {}..{}", self.describe(value), bound(at_least), bound(below))
            }
            Axis::Opaque(_) => "unknown".to_owned(),
        }
    }

    fn describe_index(&self, index: &Index) -> String {
        format!("[{}]", self.describe(&index.proved))
    }

    fn describe(&self, polynomial: &Polynomial) -> String {
        let monomials = polynomial.0.iter().rev().map(|((axis, terms), &factor)| {
            let names = axis
                .map(|axis| format!("v{axis}"))
                .into_iter()
                .chain(terms.iter().map(|&term| self.describe_term(term)));
            let size = (factor.abs() != 1 || (axis.is_none() && terms.is_empty())).then(|| factor.abs().to_string());
            format!("{}{}", if factor < 0 { "-" } else { "" }, joined(size.into_iter().chain(names), "*"))
        });
        if polynomial.0.is_empty() { "0".to_owned() } else { joined(monomials, " + ").replace("+ -", "- ") }
    }

    fn describe_term(&self, term: usize) -> String {
        match &self.terms[term] {
            Term::Value(place) => place.to_string(),
            Term::Length(place) => format!("{place}.len()"),
            Term::Constant(it) => format!("{}{}", it.path.text(), if it.is_length { ".len()" } else { "" }),
            Term::League { capture, is_length, .. } => {
                format!("capture{capture}{}", if *is_length { ".len()" } else { "" })
            }
            Term::Guessed { guess, axis } => {
                let part = axis.map_or("offset".to_owned(), |axis| format!("factor of v{axis}"));
                format!("({part} in {})", self.guesses[*guess].call.text())
            }
            Term::Teams => "teams".to_owned(),
            Term::ThreadLimit => "thread_limit".to_owned(),
            Term::Threads => "threads".to_owned(),
            Term::Extent(depth) => format!("extent{depth}"),
            Term::Derived(derivation, left, right, _) => {
                format!("{derivation:?}({}, {})", self.describe(left), self.describe(right))
            }
        }
    }
}
