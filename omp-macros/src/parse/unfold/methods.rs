//! The methods of a struct whose fields threads write, as their bodies.
//!
//! A call that is left as it is does not compile, so this may give up wherever a name could change its meaning.

use std::cell::OnceCell;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, ExprMethodCall, FnArg, Ident, ImplItem, ImplItemFn, Item, ItemImpl, Signature, Type, parse_quote,
};

use super::source::{Surroundings, spelling};
use super::{Declared, as_name, bare, owner};
use crate::check::{Holds, is_glob, item_names, ungrouped};
use crate::emit::tokens::{hidden, near};
use crate::parse::print::delimited;
use crate::parse::words::{has_word, identifiers, mentions};

/// How many calls may lie in one another, which also ends a recursion.
const MOST_NESTED: usize = 4;
/// The attributes that leave a method's meaning as it is written.
const INERT: &[&str] = &["allow", "doc", "expect", "inline", "must_use", "track_caller"];

pub(super) struct Unfolder<'a> {
    signature: &'a Signature,
    body: &'a Block,
    /// They are read only for a function that needs them.
    surroundings: OnceCell<Option<Surroundings>>,
}

/// A parameter that is an exclusive borrow of a struct.
struct Receiver {
    name: Ident,
    /// `None` for `self`.
    written: Option<Ident>,
}

impl<'a> Unfolder<'a> {
    pub fn new(signature: &'a Signature, body: &'a Block) -> Self {
        Self { signature, body, surroundings: OnceCell::new() }
    }

    pub fn unfold(&self, body: &mut Block) {
        for receiver in self.signature.inputs.iter().filter_map(Receiver::new) {
            let mut unfolded = body.clone();
            Calls { unfolder: self, receiver: &receiver, depth: 0 }.visit_block_mut(&mut unfolded);
            let mut search = Writes { name: &receiver.name, found: false };
            search.visit_block(&unfolded);
            if search.found {
                *body = unfolded;
            }
        }
    }

    /// The method that a call on `receiver` is sure to reach.
    fn method(&self, Receiver { name, written }: &Receiver, called: &Ident) -> Option<&ImplItemFn> {
        let mut declared = Declared::default();
        declared.visit_block(self.body);
        let surroundings = self.surroundings.get_or_init(|| Surroundings::of(self.signature, self.body));
        let Surroundings { impls, own } = surroundings.as_ref().filter(|_| !declared.0.contains(name))?;
        let header = |it: &ItemImpl| [spelling(&it.generics), spelling(&it.self_ty)];
        let wanted = match written {
            Some(written) => [String::new(), written.to_string()],
            None => header(&impls[(*own)?]),
        };
        let blocks = impls.iter().filter(|it| it.trait_.is_none() && are_inert(&it.attrs) && header(it) == wanted);
        let method = blocks.flat_map(|it| &it.items).find_map(|item| match item {
            ImplItem::Fn(method) if method.sig.ident == *called => Some(method),
            _ => None,
        })?;
        let Signature { generics, inputs, output, .. } = &method.sig;
        let is_plain = are_inert(&method.attrs)
            && generics.params.is_empty()
            && matches!(inputs.first(), Some(first @ FnArg::Receiver(_)) if spelling(first).starts_with('&'))
            && !has_word(quote!(#inputs #output), &["impl", "cfg"])
            && !has_word(method.sig.to_token_stream(), &["async", "unsafe"]);
        let has_namesake = written.is_some() && mentions(method.to_token_stream(), name);
        (is_plain && !has_namesake && !self.may_hide_names_of(method)).then_some(method)
    }

    /// Whether the function has an item or a generic parameter that the method's names could come to mean.
    fn may_hide_names_of(&self, method: &ImplItemFn) -> bool {
        struct Search(Vec<Ident>, bool);
        impl Visit<'_> for Search {
            fn visit_item(&mut self, item: &Item) {
                let is_macro =
                    matches!(item, Item::Macro(it) if it.ident.as_ref().is_none_or(|it| self.0.contains(it)));
                self.1 |= is_macro || is_glob(item) || item_names(item).iter().any(|name| self.0.contains(name));
            }
        }
        let (mut search, generics) = (Search(identifiers(method.to_token_stream()), false), &self.signature.generics);
        search.visit_block(self.body);
        let mut parameters =
            generics.type_params().map(|it| &it.ident).chain(generics.const_params().map(|it| &it.ident));
        search.1 || parameters.any(|name| search.0.contains(name))
    }
}

fn are_inert(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().all(|attribute| INERT.iter().any(|name| attribute.path().is_ident(name)))
}

impl Receiver {
    fn new(parameter: &FnArg) -> Option<Self> {
        match parameter {
            FnArg::Receiver(it) => {
                has_word(it.to_token_stream(), &["mut"]).then(|| Self { name: it.self_token.into(), written: None })
            }
            FnArg::Typed(syn::PatType { pat, ty, .. })
                if let (syn::Pat::Ident(simple), Type::Reference(to)) = (&**pat, ungrouped(ty))
                    && let (Holds::Exclusive, Type::Path(named)) = (Holds::of_type(ty), ungrouped(&to.elem)) =>
            {
                Some(Self { name: simple.ident.clone(), written: Some(named.path.get_ident()?.clone()) })
            }
            FnArg::Typed(_) => None,
        }
    }
}

/// Replaces the calls on one receiver.
struct Calls<'a> {
    unfolder: &'a Unfolder<'a>,
    receiver: &'a Receiver,
    depth: usize,
}

impl VisitMut for Calls<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::MethodCall(call) = expr
            && let Some(unfolded) = self.unfolded(call)
        {
            *expr = unfolded;
        }
    }

    /// Its `self` is another.
    fn visit_item_mut(&mut self, _: &mut Item) {}
}

impl Calls<'_> {
    fn unfolded(&self, ExprMethodCall { attrs, receiver, method: called, args, .. }: &ExprMethodCall) -> Option<Expr> {
        let name = as_name(receiver)
            .filter(|&it| *it == self.receiver.name && attrs.is_empty() && self.depth < MOST_NESTED)?;
        let (method, span) = (self.unfolder.method(self.receiver, called)?, near(called.span()));
        let owner = self.receiver.written.clone().unwrap_or(Ident::new("Self", span));
        let moved = |tokens: &dyn ToTokens| moved(tokens.to_token_stream(), name, &owner, span);
        let parameters =
            method.sig.inputs.iter().filter_map(|it| if let FnArg::Typed(it) = it { Some(it) } else { None });
        let (patterns, types): (Vec<_>, Vec<_>) = parameters.map(|it| (moved(&it.pat), moved(&it.ty))).unzip();
        let (mut body, mut exits) = (syn::parse2(moved(&method.block)).ok()?, Exits::default());
        exits.visit_block_mut(&mut body);
        if exits.has_question_mark || patterns.len() != args.len() {
            return None;
        }
        Calls { depth: self.depth + 1, ..*self }.visit_block_mut(&mut body);
        let returned =
            if let syn::ReturnType::Type(_, returned) = &method.sig.output { moved(returned) } else { quote!(()) };
        let (args, label, value) = (args.iter(), exits.label.iter(), hidden("value"));
        // The method stays in use, for the lint.
        let unfolded = quote_spanned!(span=> ({
            let _ = #owner::#called;
            let (#(#patterns,)*): (#(#types,)*) = (#(#args,)*);
            let #value: #returned = #(#label:)* #body;
            #value
        }));
        syn::parse2(unfolded).ok()
    }
}

/// A method's tokens at its call. With the hygiene of `span`, its variables and the caller's stay apart.
fn moved(tokens: TokenStream, receiver: &Ident, owner: &Ident, span: Span) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let mut next = || {
        let is_path = |next: Option<&TokenTree>| matches!(next, Some(TokenTree::Punct(it)) if it.as_char() == ':' && it.spacing() == proc_macro2::Spacing::Joint);
        Some(match tokens.next()? {
            TokenTree::Ident(word) if word == "self" && !is_path(tokens.peek()) => receiver.to_token_stream(),
            TokenTree::Ident(word) if word == "Self" => owner.to_token_stream(),
            TokenTree::Group(it) => delimited(it.delimiter(), span, moved(it.stream(), receiver, owner, span)),
            mut other => {
                other.set_span(span);
                other.into()
            }
        })
    };
    std::iter::from_fn(&mut next).collect()
}

/// Has a method's `return`s leave its block.
#[derive(Default)]
struct Exits {
    label: Option<syn::Lifetime>,
    has_question_mark: bool,
}

impl VisitMut for Exits {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(expr, Expr::Closure(_) | Expr::Async(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        self.has_question_mark |= matches!(expr, Expr::Try(_));
        if let Expr::Return(syn::ExprReturn { attrs, expr: value, .. }) = expr {
            let label = self.label.get_or_insert_with(|| syn::Lifetime::new("'__omp_method", Span::mixed_site()));
            let value = value.iter();
            *expr = parse_quote!(#(#attrs)* break #label #((#value))*);
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// Looks for what may write an element of a variable's field.
struct Writes<'a> {
    name: &'a Ident,
    found: bool,
}

impl Writes<'_> {
    fn note(&mut self, place: &Expr) {
        match bare(place) {
            Expr::Index(element) if owner(&element.expr).is_some() => {
                self.found |= owner(&element.expr) == Some(self.name) && as_name(&element.expr).is_none();
            }
            Expr::Index(syn::ExprIndex { expr: whole, .. }) | Expr::Field(syn::ExprField { base: whole, .. }) => {
                self.note(whole)
            }
            Expr::Tuple(parts) => parts.elems.iter().for_each(|part| self.note(part)),
            _ => {}
        }
    }
}

impl Visit<'_> for Writes<'_> {
    fn visit_stmt(&mut self, statement: &syn::Stmt) {
        if let syn::Stmt::Expr(Expr::MethodCall(for_effect), Some(_)) = statement {
            self.note(&for_effect.receiver);
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        let assigns = |symbol: String| symbol.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*symbol);
        match expr {
            Expr::Assign(it) => self.note(&it.left),
            Expr::Binary(it) if assigns(spelling(it.op)) => self.note(&it.left),
            Expr::Reference(it) if it.mutability.is_some() => self.note(&it.expr),
            Expr::MethodCall(it) if it.method == "swap" => self.found |= owner(&it.receiver) == Some(self.name),
            Expr::MethodCall(it) if it.method.to_string().ends_with("_mut") => self.note(&it.receiver),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}
