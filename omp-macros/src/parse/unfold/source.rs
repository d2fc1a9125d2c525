//! The `impl` blocks and the macros beside a function. An attribute is given only the function, so they are read from its file.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Block, Ident, ImplItem, Item, ItemImpl, ItemMacro, Signature, Stmt};

/// The `impl` blocks of the module or block that a function is in.
pub(super) struct Surroundings {
    pub impls: Vec<ItemImpl>,
    /// Which of them has the function, if one does.
    pub own: Option<usize>,
}

impl Surroundings {
    /// `None` unless the file has this very function, once. One that a macro has written it has not.
    pub fn of(signature: &Signature, body: &Block) -> Option<Self> {
        let file = syn::parse_file(&text_around(&signature.ident)?).ok()?;
        let mut search = Search { signature, body, found: Vec::new() };
        search.among(file.items.iter());
        search.visit_file(&file);
        search.found.pop().filter(|_| search.found.is_empty())
    }
}

/// The text of the file that `word` was written in.
pub fn text_around(word: &Ident) -> Option<String> {
    std::fs::read_to_string(proc_macro::is_available().then(|| word.span().unwrap().local_file())??).ok()
}

/// The `macro_rules!` at the top level of a function's file, if the file has no other of this name.
pub(super) fn macro_beside(signature: &Signature, name: &Ident) -> Option<ItemMacro> {
    let text = text_around(&signature.ident).filter(|text| text.contains(&format!("macro_rules! {name}")))?;
    let file = syn::parse_file(&text).ok()?;
    let [only] = macros_in(name, |search| search.visit_file(&file)).try_into().ok()?;
    file.items.iter().any(|item| matches!(item, Item::Macro(it) if it.ident == only.ident)).then_some(only)
}

/// The definitions of a macro in what `visit` shows the search.
pub(super) fn macros_in(name: &Ident, visit: impl FnOnce(&mut Definitions)) -> Vec<ItemMacro> {
    let mut search = Definitions { name, found: Vec::new() };
    visit(&mut search);
    search.found
}

pub(super) struct Definitions<'a> {
    name: &'a Ident,
    found: Vec<ItemMacro>,
}

impl Visit<'_> for Definitions<'_> {
    fn visit_item_macro(&mut self, item: &ItemMacro) {
        self.found.extend((item.ident.as_ref() == Some(self.name)).then(|| item.clone()));
    }
}

/// Tokens as text, which is the same wherever they have been.
pub(super) fn spelling(tokens: impl ToTokens) -> String {
    tokens.into_token_stream().to_string().split_whitespace().collect()
}

struct Search<'a> {
    signature: &'a Signature,
    body: &'a Block,
    found: Vec<Surroundings>,
}

impl Search<'_> {
    fn is_wanted(&self, signature: &Signature, body: &Block) -> bool {
        signature.ident == self.signature.ident
            && spelling(signature) == spelling(self.signature)
            && spelling(body) == spelling(self.body)
    }

    fn among<'i>(&mut self, items: impl Iterator<Item = &'i Item> + Clone) {
        let impls = || items.clone().filter_map(|item| if let Item::Impl(block) = item { Some(block) } else { None });
        let is_method = |item: &ImplItem| matches!(item, ImplItem::Fn(it) if self.is_wanted(&it.sig, &it.block));
        let in_impls = impls().enumerate().filter(|(_, it)| it.items.iter().any(is_method)).map(|(at, _)| Some(at));
        let free = items.clone().filter(|item| matches!(item, Item::Fn(it) if self.is_wanted(&it.sig, &it.block)));
        let found: Vec<_> = in_impls.chain(free.map(|_| None)).collect();
        self.found.extend(found.into_iter().map(|own| Surroundings { impls: impls().cloned().collect(), own }));
    }
}

impl Visit<'_> for Search<'_> {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.among(module.content.iter().flat_map(|(_, items)| items));
        visit::visit_item_mod(self, module);
    }

    fn visit_block(&mut self, block: &Block) {
        self.among(block.stmts.iter().filter_map(|it| if let Stmt::Item(item) = it { Some(item) } else { None }));
        visit::visit_block(self, block);
    }
}
