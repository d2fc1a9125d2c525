//! The items of `map`, `to` and `from` clauses, as the runtime's lists.

use syn::Ident;

use crate::check::{Holds, Map, Model, Origin, Place};
use crate::parse::{Dimension, MapType};

#[derive(Clone)]
pub struct Entry<'a> {
    pub place: Place,
    pub text: String,
    pub kind: MapType,
    /// Whether the type was written, not implied.
    pub explicit: bool,
    pub always: bool,
    pub present: bool,
    pub mapper: Option<&'a Ident>,
    pub section: Option<Section<'a>>,
    /// The further dimensions, which are found to be whole when the directive runs.
    pub rows: Option<Section<'a>>,
    /// Whether the same goes for the section, since the region uses all of the variable.
    pub is_used_whole: bool,
}

/// A section, which is evaluated once for its directive.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub number: usize,
    /// Up to the last that leaves something out.
    pub dimensions: &'a [Dimension],
}

pub struct List<'a> {
    /// All entries that name one place share one borrow of it.
    pub borrows: Vec<(Place, Borrow)>,
    /// Each with the number of its borrow, and whether that must be able to write.
    pub entries: Vec<(Entry<'a>, usize, bool)>,
}

#[derive(Clone, Copy)]
pub enum Borrow {
    Shared,
    Exclusive,
    /// Whichever of the two its type allows.
    Widest,
    /// A static that is copied back to.
    Static,
}

impl<'a> Entry<'a> {
    pub fn all(maps: &[Map<'a>]) -> Vec<Self> {
        let entry = |(number, &Map { ref item, kind, explicit, always, present, mapper }): (usize, &Map<'a>)| {
            let last = item.syntax.section.iter().rposition(|dimension| !dimension.is_everything());
            let section = last.map(|last| Section { number, dimensions: &item.syntax.section[..=last] });
            Self {
                place: item.place.clone(),
                text: item.syntax.text.clone(),
                kind,
                explicit,
                always,
                present,
                mapper,
                section,
                rows: item
                    .syntax
                    .rows
                    .iter()
                    .rposition(|dimension| !dimension.is_everything())
                    .map(|last| Section { number, dimensions: &item.syntax.rows[..=last] }),
                is_used_whole: false,
            }
        };
        maps.iter().enumerate().map(entry).collect()
    }

    /// As if a `map` clause without a type named it.
    pub fn implicit(place: Place) -> Self {
        let (text, kind) = (place.to_string(), MapType::ToFrom);
        Self {
            place,
            text,
            kind,
            explicit: false,
            always: false,
            present: false,
            mapper: None,
            section: None,
            rows: None,
            is_used_whole: false,
        }
    }
}

impl<'a> List<'a> {
    /// For a construct's entry, which writes nothing on the host.
    pub fn reading(entries: &[Entry<'a>], model: &Model) -> Self {
        Self::new(&entries.iter().collect::<Vec<_>>(), false, model)
    }

    /// For a construct's exit.
    pub fn returning(entries: &[Entry<'a>], model: &Model) -> Self {
        let mut list =
            Self::new(&entries.iter().filter(|entry| entry.kind.copies_back()).collect::<Vec<_>>(), true, model);
        // The entry has checked these.
        list.entries.iter_mut().for_each(|(entry, ..)| (entry.rows, entry.is_used_whole) = (None, false));
        list
    }

    /// For a stand-alone directive.
    pub fn whole(entries: &[Entry<'a>], model: &Model) -> Self {
        Self::new(&entries.iter().collect::<Vec<_>>(), true, model)
    }

    fn new(entries: &[&Entry<'a>], is_writing: bool, model: &Model) -> Self {
        let mut list = Self { borrows: Vec::new(), entries: Vec::new() };
        let returns = |entry: &Entry| is_writing && entry.kind.copies_back();
        for &entry in entries {
            let covers = |other: &&Entry| {
                returns(other)
                    && other.section.is_none()
                    && other.place != entry.place
                    && other.place.contains(&entry.place)
            };
            if entries.iter().any(covers) {
                continue;
            }
            let borrow = list.borrows.iter().position(|(place, _)| *place == entry.place).unwrap_or_else(|| {
                let returned = entries.iter().find(|other| other.place == entry.place && returns(other));
                list.borrows
                    .push((entry.place.clone(), returned.map_or(Borrow::Shared, |it| Borrow::for_writing(it, model))));
                list.borrows.len() - 1
            });
            list.entries.push((entry.clone(), borrow, returns(entry) && entry.explicit));
        }
        list
    }
}

impl Borrow {
    fn for_writing(Entry { place, explicit, .. }: &Entry, model: &Model) -> Self {
        let variable = &model[place.variable];
        let is_surely_writable = match variable.origin {
            Origin::Static(_) => return Self::Static,
            Origin::Unseen => *explicit,
            _ if variable.holds == Holds::Address => true,
            Origin::Parameter | Origin::Local | Origin::Allocator | Origin::Copy | Origin::Global(_) => {
                variable.may_write() || (*explicit && variable.holds != Holds::Shared && !place.is_variable())
            }
        };
        if is_surely_writable { Self::Exclusive } else { Self::Widest }
    }
}
