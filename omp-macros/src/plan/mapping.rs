//! OpenMP's rules for how each variable of a region gets to the device.

use syn::{Error, Ident, Result};

use super::lists::Entry;
use super::scalars::{Assigned, assigned_by};
use crate::check::{Construct, Holds, Model, Origin, Place};
use crate::parse::{Behaviour, Category, Dimension, Subject};

/// What a `target` construct says of its variables.
pub struct Mapping<'a> {
    pub model: &'a Model<'a>,
    /// `None` for a construct whose variables are on the device already.
    pub target: Option<&'a Construct<'a>>,
    pub entries: Vec<Entry<'a>>,
    /// The `private` and `firstprivate` items of the construct that is being launched.
    pub copied: Vec<Place>,
    /// What its launches copy back although no clause names it.
    pub written: Vec<Entry<'a>>,
    /// The variables without a clause that it assigns to.
    assigned: Vec<Assigned>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// It is a device address.
    OnDevice,
    Private,
    Mapped,
    /// A parameter that is passed by value, or a variable that the region declares.
    Value,
    Implicit,
}

/// How one place gets to a kernel.
#[derive(Default)]
pub struct Transfer<'a> {
    pub rules: Rules,
    pub mapper: Option<&'a Ident>,
    pub section: Option<Extent>,
    pub is_on_device: bool,
    /// Whether it is a raw pointer to host memory, which must become one to the device's copy.
    pub is_translated: bool,
}

#[derive(Clone, Copy)]
pub enum Extent {
    /// The section of this number.
    Listed(usize),
    /// With several sections, what is present decides.
    Present,
}

/// Only the compiler knows whether a variable is a scalar. `None` is a category that needs a clause.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub scalar: Option<Rule>,
    pub aggregate: Option<Rule>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Rule {
    pub kind: RuleKind,
    pub copies_in: bool,
    pub copies_back: bool,
    pub must_be_present: bool,
}

/// The variants of the runtime's `Rule`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleKind {
    Mapped,
    Implicit,
    Variable,
    Value,
    Private,
}

impl Rule {
    fn new(kind: RuleKind, copies_in: bool, copies_back: bool) -> Self {
        Self { kind, copies_in, copies_back, must_be_present: false }
    }
}

impl<'a> Mapping<'a> {
    pub fn of(target: &'a Construct<'a>, model: &'a Model<'a>) -> Self {
        let unassigned =
            Self { target: Some(target), entries: Entry::all(&target.clauses.data.maps), ..Self::in_place(model) };
        let is_unlisted = |Assigned { place, .. }: &Assigned| {
            unassigned.treatment(place) == Treatment::Implicit
                && unassigned.default_map(place, true) == Behaviour::Default
                && !model[place.variable].is_reference()
        };
        Self { assigned: assigned_by(target, model).into_iter().filter(is_unlisted).collect(), ..unassigned }
    }

    /// Those of which the region has a use for a copy, if they are scalars.
    pub fn scratch(&self) -> impl Iterator<Item = &Place> {
        self.assigned.iter().filter(|it| it.is_read).map(|it| &it.place)
    }

    /// Those whose assignments would just be lost, if they are scalars.
    pub fn lost(&self) -> impl Iterator<Item = &Place> {
        self.assigned.iter().filter(|it| !it.is_read).map(|it| &it.place)
    }

    pub fn in_place(model: &'a Model<'a>) -> Self {
        Self { model, target: None, entries: Vec::new(), copied: Vec::new(), written: Vec::new(), assigned: Vec::new() }
    }

    pub fn crosses(&self) -> bool {
        self.target.is_some()
    }

    pub fn is_function(&self) -> bool {
        self.target.is_some_and(|target| target.directive.stands_on == Subject::Function)
    }

    /// For an outer variable: whether it is one of a `#[target]` function's own.
    fn is_parameter(&self, place: &Place) -> bool {
        self.is_function() && !self.model[place.variable].is_global()
    }

    /// Whether the variable was there before the region.
    fn is_outer(&self, place: &Place) -> bool {
        let is_allocator = matches!(self.model[place.variable].origin, Origin::Allocator);
        self.target.is_some_and(|target| target.is_outer(place.variable)) && !is_allocator
    }

    /// The first clause item that holds `place`.
    pub fn entry(&self, place: &Place) -> Option<&Entry<'a>> {
        self.entries.iter().find(|entry| entry.place.contains(place))
    }

    fn device_addresses(&self) -> impl Iterator<Item = &'a Place> + use<'a> {
        self.target.into_iter().flat_map(|target| &target.clauses.data.on_device).map(|item| &item.place)
    }

    fn is_listed_as_on_device(&self, place: &Place) -> bool {
        self.device_addresses().any(|address| address.contains(place))
    }

    fn is_translated(&self, place: &Place) -> bool {
        self.is_outer(place)
            && self.model[place.variable].holds == Holds::Address
            && !self.is_listed_as_on_device(place)
    }

    pub fn treatment(&self, place: &Place) -> Treatment {
        let Some(target) = self.target else { return Treatment::Implicit };
        let mut copies = target.clauses.privates.iter().map(|private| &private.item.place).chain(&self.copied);
        let is_own = self.is_parameter(place) || !self.is_outer(place);
        if self.is_listed_as_on_device(place) || self.is_translated(place) {
            Treatment::OnDevice
        } else if copies.any(|copy| copy.contains(place)) {
            Treatment::Private
        } else if self.entry(place).is_some() {
            Treatment::Mapped
        } else if is_own && place.is_variable() && !self.model[place.variable].is_reference() {
            Treatment::Value
        } else {
            Treatment::Implicit
        }
    }

    /// Whether a directive around the region could have mapped only a section of it.
    pub fn may_be_partly_present(&self, place: &Place) -> bool {
        self.crosses() && !self.is_parameter(place) && self.treatment(place) == Treatment::Implicit
    }

    pub fn note_write(&mut self, place: &Place) {
        if self.is_outer(place) && self.treatment(place) == Treatment::Implicit {
            self.written.push(Entry { explicit: true, ..Entry::implicit(place.clone()) });
        }
    }

    /// The place that a use of `place` as a whole should bring: the item that a clause or the
    /// parameter list names, so that its mapper applies.
    pub fn anchor(&self, place: &Place) -> Place {
        let is_whole = self.is_parameter(place) || self.treatment(&place.root()) == Treatment::Private;
        let named = self.entry(place).map(|entry| &entry.place).cloned().or_else(|| is_whole.then(|| place.root()));
        let sections = self.entries.iter().filter(|entry| entry.section.is_some()).map(|entry| &entry.place);
        let mut special = sections.chain(self.device_addresses().map(|address| -> &Place { address }));
        let anchor = named
            .filter(|anchor| special.all(|it| !anchor.contains(it)))
            .or_else(|| self.device_addresses().find(|address| address.contains(place)).cloned());
        Place { members: anchor.map_or_else(|| place.members.clone(), |anchor| anchor.members), ..place.root() }
    }

    pub fn section(&self, place: &Place) -> Option<Extent> {
        let mut sections = self.entries.iter().filter(|entry| entry.place == *place).map(|entry| entry.section);
        let first = sections.next()??;
        Some(if sections.next().is_some() { Extent::Present } else { Extent::Listed(first.number) })
    }

    /// Notes a use of all of `place`. A section of it must then be all too, as C's `x[0:n]` mostly is.
    pub fn use_whole(&mut self, place: &Place) -> Result<()> {
        if self.is_translated(place) {
            return Ok(());
        }
        let has_one = matches!(self.section(place), Some(Extent::Listed(_)));
        let mut sections =
            self.entries.iter_mut().filter(|entry| entry.section.is_some() && place.contains(&entry.place));
        sections.try_for_each(|entry| {
            let is_partial = entry.section.iter().flat_map(|it| it.dimensions).any(Dimension::plainly_omits);
            if has_one && entry.place == *place && !is_partial {
                entry.is_used_whole = true;
                return Ok(());
            }
            let text = &entry.text;
            let advice = format!("index it, or reslice it as `{text}`");
            Err(Error::new(
                place.span(),
                format!("only `{text}` is mapped, so `{place}` cannot be used whole; {advice}"),
            ))
        })
    }

    pub fn default_map(&self, place: &Place, is_scalar: bool) -> Behaviour {
        let is_pointer = place.is_variable() && self.model[place.variable].is_reference();
        let defaults = self
            .target
            .filter(|_| self.is_outer(place) && !self.model[place.variable].is_unwritten())
            .map_or(&[][..], |target| &target.clauses.data.defaults);
        let find = |wanted| defaults.iter().find(|(_, category)| category.is_none_or(|it| it == wanted));
        // A field goes by its variable.
        let found = match is_scalar && place.is_variable() {
            true => find(Category::Scalar),
            false => find(Category::Pointer).filter(|_| is_pointer).or_else(|| find(Category::Aggregate)),
        };
        match found.map_or(Behaviour::Default, |&(behaviour, _)| behaviour) {
            Behaviour::Default if is_scalar && self.scratch().any(|it| it == place) => Behaviour::FirstPrivate,
            behaviour => behaviour,
        }
    }

    /// With `is_variable` it keeps the rules for whole variables: a scalar or a by-value parameter is a copy.
    pub fn transfer(&mut self, place: &Place, is_variable: bool, writes: bool) -> Result<Transfer<'a>> {
        if writes {
            self.note_write(place);
        }
        let treatment = self.treatment(place);
        let kinds = || self.entries.iter().filter(|entry| entry.place.contains(place)).map(|entry| entry.kind);
        let rule = |is_scalar| {
            Some(match (treatment, self.default_map(place, is_scalar)) {
                (Treatment::Mapped, _) => {
                    Rule::new(RuleKind::Mapped, kinds().any(|it| it.copies_in()), kinds().any(|it| it.copies_back()))
                }
                (Treatment::OnDevice | Treatment::Private, _) | (_, Behaviour::FirstPrivate) => {
                    Rule::new(RuleKind::Private, true, false)
                }
                (_, Behaviour::None) => return None,
                (_, Behaviour::Map(kind)) => Rule::new(RuleKind::Implicit, kind.copies_in(), kind.copies_back()),
                (_, Behaviour::Present) => Rule { must_be_present: true, ..Rule::new(RuleKind::Implicit, true, true) },
                (Treatment::Value, Behaviour::Default) if is_variable => Rule::new(RuleKind::Value, true, true),
                (_, Behaviour::Default) if is_variable && place.is_variable() => {
                    Rule::new(RuleKind::Variable, true, true)
                }
                (_, Behaviour::Default) => Rule::new(RuleKind::Implicit, true, true),
            })
        };
        let rules = Rules { scalar: rule(true), aggregate: rule(false) };
        if rules.scalar.or(rules.aggregate).is_none() {
            return Err(Error::new(place.span(), format!("`{place}` needs a clause, since `defaultmap` says `none`")));
        }
        let mapper = self.entries.iter().find(|entry| entry.place == *place).and_then(|entry| entry.mapper);
        Ok(Transfer {
            rules,
            mapper,
            section: self.section(place),
            is_on_device: treatment == Treatment::OnDevice,
            is_translated: self.is_translated(place),
        })
    }
}
