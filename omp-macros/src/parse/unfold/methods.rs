//! The methods of a struct whose fields threads write, as their bodies.
//!
//! A call that is left as it is does not compile, so this may give up wherever a name could change its meaning.

use proc_macro2::{Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Expr, ExprForLoop, ExprMethodCall, FnArg, Ident, ImplItem, ImplItemFn, Item, ItemImpl, Signature, Type, parse_quote,
};

use super::source::{Surroundings, spelling};
use super::writes::written_by;
use super::{Function, MOST_NESTED, as_name, owner, visit_arguments};
use crate::check::{Holds, is_glob, item_names, ungrouped};
use crate::emit::tokens::{hidden, near};
use crate::parse::print::delimited;
use crate::parse::words::{has_word, identifiers, mentions};

/// The attributes that leave a method's meaning as it is written.
const INERT: &[&str] = &["allow", "doc", "expect", "inline", "must_use", "track_caller"];

/// A parameter that is an exclusive borrow of a struct.
struct Receiver {
    name: Ident,
    /// `None` for `self`.
    written: Option<Ident>,
}

pub(super) fn unfold(each: &mut ExprForLoop, function: &Function) {
    for receiver in function.signature.inputs.iter().filter_map(Receiver::new) {
        let mut unfolded = each.clone();
        Calls { function, receiver: &receiver, depth: 0 }.visit_block_mut(&mut unfolded.body);
        let is_field = |row: &Expr| owner(row) == Some(&receiver.name) && as_name(row).is_none();
        if written_by(&unfolded).into_iter().any(is_field) {
            *each = unfolded;
        }
    }
}

impl Function<'_> {
    /// The method that a call on `receiver` is sure to reach.
    fn method(&self, Receiver { name, written }: &Receiver, called: &Ident) -> Option<&ImplItemFn> {
        let surroundings = self.surroundings.get_or_init(|| Surroundings::of(self.signature, self.body));
        let Surroundings { impls, own } = surroundings.as_ref().filter(|_| self.declarations_of(name) <= 1)?;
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
    function: &'a Function<'a>,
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

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, call);
    }

    /// Its `self` is another.
    fn visit_item_mut(&mut self, _: &mut Item) {}
}

impl Calls<'_> {
    fn unfolded(&self, ExprMethodCall { attrs, receiver, method: called, args, .. }: &ExprMethodCall) -> Option<Expr> {
        let name = as_name(receiver)
            .filter(|&it| *it == self.receiver.name && attrs.is_empty() && self.depth < MOST_NESTED)?;
        let (method, span) = (self.function.method(self.receiver, called)?, near(called.span()));
        let owner = self.receiver.written.clone().unwrap_or(Ident::new("Self", span));
        let moved = |tokens: &dyn ToTokens| moved(tokens.to_token_stream(), name, &owner, name.span());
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

/// A method's tokens at its `call`, where a panic then points. Its names get a hygiene apart from the caller's.
fn moved(tokens: TokenStream, receiver: &Ident, owner: &Ident, call: Span) -> TokenStream {
    let starts_path = |next: Option<&TokenTree>| matches!(next, Some(TokenTree::Punct(it)) if it.as_char() == ':' && it.spacing() == Spacing::Joint);
    let mut tokens = tokens.into_iter().peekable();
    let next = || {
        Some(match tokens.next()? {
            TokenTree::Ident(word) if word == "self" && !starts_path(tokens.peek()) => receiver.to_token_stream(),
            TokenTree::Ident(word) if word == "Self" => owner.to_token_stream(),
            TokenTree::Group(it) => delimited(it.delimiter(), call, moved(it.stream(), receiver, owner, call)),
            mut other => {
                let is_symbol = matches!(&other, TokenTree::Punct(it) if it.as_char() != '\'');
                other.set_span(if is_symbol { call } else { near(call) });
                other.into()
            }
        })
    };
    std::iter::from_fn(next).collect()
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
