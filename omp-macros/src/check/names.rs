//! Which declaration a name refers to.
//!
//! The same spelling is not the same variable: a `macro_rules!` and its caller each have their own, and
//! a block's items hide the variables around it. Some items cannot be seen, since a macro or a glob
//! brings them. A name that one of those could hide is *in doubt*, and the expansion has the compiler
//! confirm it.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::{Ident, Item, UseTree};

use super::VariableId;
use crate::parse::words::is_capitalised;

#[derive(Clone, PartialEq, Eq)]
pub struct Name {
    spelling: String,
    /// Equal for the identifiers that one macro call has written.
    hygiene: String,
}

impl Name {
    pub fn of(ident: &Ident) -> Self {
        // Stable Rust shows a span's hygiene only in its `Debug` text. All of these have one location.
        let hygiene = format!("{:?}", Span::call_site().resolved_at(ident.span()));
        Self { spelling: ident.unraw().to_string(), hygiene }
    }
}

enum Entry {
    Variable(Name, VariableId),
    Item(String),
    /// An item that counts as a variable. It has no hygiene, and no `let` can hide it.
    Global(String, VariableId),
    /// With its number, if it is a local one.
    Reduction(Ident, Option<usize>),
    /// Whatever a macro or a glob may declare.
    Unseen,
}

#[derive(Clone, Copy)]
pub struct Found {
    pub variable: VariableId,
    pub is_in_doubt: bool,
}

#[derive(Default)]
pub struct Scope(Vec<Entry>);

impl Scope {
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn truncate(&mut self, depth: usize) {
        self.0.truncate(depth);
    }

    pub fn declare(&mut self, name: &Ident, variable: VariableId) {
        self.0.push(Entry::Variable(Name::of(name), variable));
    }

    pub fn declare_global(&mut self, name: &Ident, variable: VariableId) {
        self.0.push(Entry::Global(name.unraw().to_string(), variable));
    }

    pub fn declare_unseen(&mut self) {
        self.0.push(Entry::Unseen);
    }

    pub fn declare_reduction(&mut self, name: &Ident, local: Option<usize>) {
        self.0.push(Entry::Reduction(name.clone(), local));
    }

    /// The number of the local reduction that has this name.
    pub fn reduction(&self, name: &Ident) -> Option<usize> {
        self.0.iter().rev().find_map(|entry| match entry {
            Entry::Reduction(declared, local) if declared == name => Some(*local),
            _ => None,
        })?
    }

    pub fn declare_item(&mut self, item: &Item) {
        match item {
            Item::Const(_) | Item::Static(_) | Item::Fn(_) | Item::Use(_) | Item::Struct(_) => {
                self.0.extend(item_names(item).into_iter().map(|name| Entry::Item(name.unraw().to_string())));
            }
            _ => {}
        }
        if brings_unseen_names(item) {
            self.declare_unseen();
        }
    }

    /// The variable of this spelling and hygiene, unless an item hides it.
    pub fn exactly(&self, ident: &Ident) -> Option<Found> {
        let name = Name::of(ident);
        self.search(&name.spelling, |declared| *declared == name)
    }

    /// A procedural macro's identifiers may differ in hygiene and still be one variable, so a name that
    /// does not look like a constant's falls back on its spelling.
    pub fn find(&self, ident: &Ident) -> Option<Found> {
        self.exactly(ident).or_else(|| {
            let spelling = ident.unraw().to_string();
            let found = self.search(&spelling, |declared| declared.spelling == spelling)?;
            (!is_capitalised(ident)).then_some(Found { is_in_doubt: true, ..found })
        })
    }

    fn search(&self, spelling: &str, is_wanted: impl Fn(&Name) -> bool) -> Option<Found> {
        let mut is_in_doubt = false;
        for entry in self.0.iter().rev() {
            match entry {
                &Entry::Variable(ref name, variable) if is_wanted(name) => {
                    return Some(Found { variable, is_in_doubt });
                }
                Entry::Variable(name, _) => is_in_doubt |= name.spelling == spelling,
                Entry::Item(name) if name == spelling => return None,
                &Entry::Global(ref name, variable) if name == spelling => {
                    return Some(Found { variable, is_in_doubt: false });
                }
                Entry::Item(_) | Entry::Global(..) | Entry::Reduction(..) => {}
                Entry::Unseen => is_in_doubt = true,
            }
        }
        None
    }

    /// The variables, with their spellings.
    pub fn variables(&self) -> impl Iterator<Item = (&str, VariableId)> {
        self.0.iter().filter_map(|entry| match entry {
            Entry::Variable(name, variable) => Some((name.spelling.as_str(), *variable)),
            Entry::Global(name, variable) => Some((name.as_str(), *variable)),
            Entry::Item(_) | Entry::Reduction(..) | Entry::Unseen => None,
        })
    }
}

/// The names that an item declares in its block.
pub fn item_names(item: &Item) -> Vec<&Ident> {
    fn imported(tree: &UseTree) -> Vec<&Ident> {
        match tree {
            UseTree::Path(path) => {
                imported(&path.tree).into_iter().map(|name| if name == "self" { &path.ident } else { name }).collect()
            }
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { rename: ident, .. }) => {
                vec![ident]
            }
            UseTree::Group(group) => group.items.iter().flat_map(imported).collect(),
            UseTree::Glob(_) => Vec::new(),
        }
    }
    match item {
        Item::Const(syn::ItemConst { ident, .. })
        | Item::Static(syn::ItemStatic { ident, .. })
        | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
        | Item::Struct(syn::ItemStruct { ident, .. })
        | Item::Enum(syn::ItemEnum { ident, .. })
        | Item::Union(syn::ItemUnion { ident, .. })
        | Item::Type(syn::ItemType { ident, .. })
        | Item::Trait(syn::ItemTrait { ident, .. })
        | Item::Mod(syn::ItemMod { ident, .. }) => vec![ident],
        Item::Use(import) => imported(&import.tree),
        _ => Vec::new(),
    }
}

pub fn is_glob(item: &Item) -> bool {
    fn has_glob(tree: &UseTree) -> bool {
        match tree {
            UseTree::Path(path) => has_glob(&path.tree),
            UseTree::Group(group) => group.items.iter().any(has_glob),
            UseTree::Glob(_) => true,
            UseTree::Name(_) | UseTree::Rename(_) => false,
        }
    }
    matches!(item, Item::Use(import) if has_glob(&import.tree))
}

fn brings_unseen_names(item: &Item) -> bool {
    match item {
        Item::Macro(invocation) => !invocation.mac.path.is_ident("macro_rules"),
        Item::ForeignMod(_) | Item::Verbatim(_) => true,
        other => is_glob(other),
    }
}
