//! The writable statics. A use shows no more than a name, so they are read from the file.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Ident, Item, ItemStatic, StaticMutability, Type};

use super::unfold::text_around;
use super::words::{has_word, identifiers};

/// A static that can change.
#[derive(Clone)]
pub struct Global {
    pub name: Ident,
    pub is_mut: bool,
    /// Whether each device has a copy. If not, OpenMP maps it like any other variable.
    pub is_declared: bool,
    pub written: Type,
}

impl Global {
    pub fn of(item: &Item) -> Option<Self> {
        let Item::Static(ItemStatic { attrs, mutability, ident, ty, .. }) = item else { return None };
        let is_atomic = |word: &Ident| word.to_string().starts_with("Atomic") || word == "Lock" || word == "NestLock";
        let is_mut = matches!(mutability, StaticMutability::Mut(_));
        let has = |word| attrs.iter().any(|it| has_word(it.to_token_stream(), &[word]));
        (!has("threadprivate") && (is_mut || identifiers(ty.to_token_stream()).iter().any(is_atomic))).then(|| Self {
            name: ident.clone(),
            is_mut,
            is_declared: has("declare_target"),
            written: (**ty).clone(),
        })
    }

    /// Those that `code` may name. A name counts only if all that its file declares by it is of one kind.
    pub fn named_in(code: TokenStream) -> Vec<Self> {
        let mut names = identifiers(code);
        let Some(text) = names.first().and_then(text_around) else { return Vec::new() };
        // Few functions name a static, and only those pay for parsing the file.
        let declared: Vec<_> = text.split("static ").skip(1).filter_map(name_after_keyword).collect();
        names.retain(|name| declared.iter().any(|declared| name == declared));
        names.sort();
        names.dedup();
        let Some(file) = names.first().and_then(|_| syn::parse_file(&text).ok()) else { return Vec::new() };
        let find = |name: Ident| {
            let mut search = Namesakes { name: &name, found: Vec::new() };
            search.visit_file(&file);
            let all: Vec<_> = search.found.into_iter().collect::<Option<_>>()?;
            let first = all.first().filter(|first| {
                all.iter().all(|other| (other.is_mut, other.is_declared) == (first.is_mut, first.is_declared))
            })?;
            Some(Self { name, ..first.clone() })
        };
        names.into_iter().filter_map(find).collect()
    }
}

fn name_after_keyword(rest: &str) -> Option<&str> {
    rest.strip_prefix("mut ").unwrap_or(rest).split_once(':').map(|(name, _)| name.trim())
}

/// The statics and constants of one name, at any depth.
struct Namesakes<'a> {
    name: &'a Ident,
    found: Vec<Option<Global>>,
}

impl Visit<'_> for Namesakes<'_> {
    fn visit_item(&mut self, item: &Item) {
        if let Item::Static(ItemStatic { ident, .. }) | Item::Const(syn::ItemConst { ident, .. }) = item
            && ident == self.name
        {
            self.found.push(Global::of(item));
        }
        visit::visit_item(self, item);
    }
}
