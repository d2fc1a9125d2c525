//! The clauses `map`, `to`, `from` and `defaultmap`.

use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Ident, Result, Token};

use super::iterator::{Coverage, Iterators};
use super::words::{has_colon, keyword};
use super::{Clause, Dimension, Directive, Leaf, ListItem};

pub struct MapClause {
    pub kind: MapType,
    /// Whether the type was written, not implied.
    pub explicit: bool,
    pub always: bool,
    pub present: bool,
    pub mapper: Option<Ident>,
    pub items: Vec<ListItem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapType {
    To,
    From,
    ToFrom,
    Alloc,
    Release,
    Delete,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Map(MapType),
    FirstPrivate,
    Present,
    None,
    Default,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    Scalar,
    Aggregate,
    Pointer,
}

const MAP_TYPES: &[(&str, MapType)] = &[
    ("to", MapType::To),
    ("from", MapType::From),
    ("tofrom", MapType::ToFrom),
    ("alloc", MapType::Alloc),
    ("release", MapType::Release),
    ("delete", MapType::Delete),
];

pub(super) fn default_map(input: ParseStream, _: &Directive) -> Result<Clause> {
    let maps = MAP_TYPES[..4].iter().map(|&(name, kind)| (name, Behaviour::Map(kind)));
    let others = [
        ("firstprivate", Behaviour::FirstPrivate),
        ("present", Behaviour::Present),
        ("none", Behaviour::None),
        ("default", Behaviour::Default),
    ];
    let behaviour = keyword(input, "behaviour", &maps.chain(others).collect::<Vec<_>>())?;
    let categories = [
        ("scalar", Some(Category::Scalar)),
        ("aggregate", Some(Category::Aggregate)),
        ("pointer", Some(Category::Pointer)),
        ("all", None),
    ];
    let category =
        input.parse::<Option<Token![:]>>()?.map(|_| keyword(input, "category", &categories)).transpose()?.flatten();
    Ok(Clause::DefaultMap(behaviour, category))
}

impl MapType {
    pub fn copies_in(self) -> bool {
        matches!(self, Self::To | Self::ToFrom)
    }

    pub fn copies_back(self) -> bool {
        matches!(self, Self::From | Self::ToFrom)
    }
}

impl MapClause {
    /// `clause` is `map`, `to` or `from`.
    pub fn parse(clause: &str, input: ParseStream, on: Leaf) -> Result<Self> {
        use MapType::*;
        let (default, allowed): (_, &[_]) = match (on, clause) {
            (Leaf::EnterData, _) => (To, &[To, ToFrom, Alloc]),
            (Leaf::ExitData, _) => (From, &[From, ToFrom, Release, Delete]),
            (Leaf::Update, "to") => (To, &[]),
            (Leaf::Update, _) => (From, &[]),
            _ => (ToFrom, &[To, From, ToFrom, Alloc]),
        };
        let mut this = Self {
            kind: default,
            explicit: default != ToFrom,
            always: false,
            present: false,
            mapper: None,
            items: Vec::new(),
        };
        let (mut typed, mut iterators) = (false, Iterators::default());
        let modifiers = if on == Leaf::Update {
            &["present", "mapper", "iterator"][..]
        } else {
            &["always", "close", "present", "mapper", "iterator"]
        };
        let types = MAP_TYPES.iter().filter(|_| !allowed.is_empty()).map(|&(name, kind)| (name, Ok(kind)));
        let words: Vec<_> = types.chain(modifiers.iter().map(|&name| (name, Err(name)))).collect();
        while has_colon(input) && input.parse::<Option<Token![:]>>()?.is_none() {
            let span = input.span();
            match keyword(input, "map type or modifier", &words)? {
                Ok(_) if typed => {
                    return Err(Error::new(span, "a `map` clause has one map type; `to` with `from` is `tofrom`"));
                }
                Ok(kind) if !allowed.contains(&kind) => {
                    let names: Vec<_> = MAP_TYPES
                        .iter()
                        .filter(|(_, kind)| allowed.contains(kind))
                        .map(|(name, _)| format!("`{name}`"))
                        .collect();
                    return Err(Error::new(span, format!("this directive takes the map types {}", names.join(", "))));
                }
                Ok(kind) => {
                    (this.kind, this.explicit, typed) = (if kind == ToFrom { default } else { kind }, true, true)
                }
                Err("always") => this.always = true,
                Err("present") => this.present = true,
                Err("iterator") => iterators = Iterators::parse(input, Coverage::Exact)?,
                Err("mapper") => {
                    let name;
                    syn::parenthesized!(name in input);
                    this.mapper = Some(name.call(Ident::parse_any)?).filter(|name| name != "default");
                }
                // Mapped storage is always the device's own, which is all that `close` asks.
                Err(_) => {}
            }
            input.parse::<Option<Token![,]>>()?;
        }
        this.items = iterators.items(input, on != Leaf::Update)?;
        for item in this.items.iter_mut().filter(|item| on != Leaf::Update && item.section.len() > 1) {
            item.rows = item.section.split_off(1);
        }
        let scattered = |item: &&ListItem| {
            item.section.iter().any(|it| it.step.is_some()) || item.rows.iter().any(Dimension::plainly_omits)
        };
        match this.items.iter().find(scattered).filter(|_| on != Leaf::Update) {
            Some(item) => Err(item
                .error("a mapped section must be contiguous; only `target update` takes strided and rectangular ones")),
            None => Ok(this),
        }
    }
}
