//! Moves the `map`s and `filter`s of a parallel loop's header into its body, and the `mut`s of its pattern.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprForLoop, ExprMethodCall, Ident, Pat, parse_quote};

use crate::emit::tokens::{hidden, near, runtime};

/// A loop with more loops in it cannot skip an item, since they are dealt out together.
pub fn move_to_body(each: &mut ExprForLoop, is_innermost: bool) {
    move_steps(each, is_innermost);
    if is_innermost {
        let mut mutable = MutableItems(Vec::new());
        mutable.visit_pat_mut(&mut each.pat);
        each.body.stmts.splice(..0, mutable.0);
    }
}

/// Declares the pattern's `mut` variables in the body. Each thread of a team has the item, but they share the body's.
struct MutableItems(Vec<syn::Stmt>);

impl VisitMut for MutableItems {
    fn visit_pat_ident_mut(&mut self, simple: &mut syn::PatIdent) {
        if let syn::PatIdent { by_ref: None, mutability: Some(_), subpat: None, .. } = simple {
            let item = hidden(format_args!("mutable_{}", self.0.len()));
            self.0.push(parse_quote!(let #simple = #item;));
            (simple.mutability, simple.ident) = (None, item);
        }
    }

    /// Each alternative would get other names.
    fn visit_pat_or_mut(&mut self, _: &mut syn::PatOr) {}
}

fn move_steps(each: &mut ExprForLoop, is_innermost: bool) {
    let (mut header, mut steps) = ((*each.expr).clone(), Steps::default());
    let Some((pattern, item)) = steps.peel(&mut header) else { return };
    if steps.statements.is_empty() || (steps.skips && !is_innermost) {
        return;
    }
    let (bound, statements) = (item.bind(&each.pat), steps.statements);
    let first = syn::Block::parse_within.parse2(quote!(#statements #bound)).expect("they are statements");
    each.body.stmts.splice(..0, first);
    (*each.pat, *each.expr) = (parse_quote!(#pattern), header);
}

/// The variables that hold an item. A counter keeps one of its own, which the proof can follow.
enum Item {
    Whole(Ident),
    Pair(Box<Self>, Box<Self>),
}

impl Item {
    fn value(&self) -> TokenStream {
        match self {
            Self::Whole(name) => quote!(#name),
            Self::Pair(first, second) => pair(first.value(), second.value()),
        }
    }

    fn bind(&self, pattern: &Pat) -> TokenStream {
        match (self, pattern) {
            (Self::Pair(first, second), Pat::Tuple(parts))
                if parts.elems.len() == 2 && !parts.elems.iter().any(|part| matches!(part, Pat::Rest(_))) =>
            {
                [first.bind(&parts.elems[0]), second.bind(&parts.elems[1])].into_iter().collect()
            }
            _ => {
                let value = self.value();
                quote!(let #pattern = #value;)
            }
        }
    }
}

fn pair(first: TokenStream, second: TokenStream) -> TokenStream {
    quote!((#first, #second))
}

#[derive(Default)]
struct Steps {
    statements: TokenStream,
    skips: bool,
    names: usize,
    /// Those of `enumerate`, which can be copied.
    counts: Vec<Ident>,
}

impl Steps {
    fn name(&mut self) -> Ident {
        self.names += 1;
        hidden(format_args!("step_{}", self.names))
    }

    fn whole(&mut self) -> Option<(TokenStream, Item)> {
        let name = self.name();
        Some((quote!(#name), Item::Whole(name)))
    }

    /// New variables for the same item.
    fn alike(&mut self, item: &Item) -> Item {
        match item {
            Item::Whole(_) => Item::Whole(self.name()),
            Item::Pair(first, second) => Item::Pair(Box::new(self.alike(first)), Box::new(self.alike(second))),
        }
    }

    /// Takes the steps out of `header`. It gives the pattern for what remains, and the item after the steps.
    fn peel(&mut self, header: &mut Expr) -> Option<(TokenStream, Item)> {
        if let Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) = header {
            return self.peel(expr);
        }
        let Expr::MethodCall(ExprMethodCall { receiver, method, args, .. }) = header else { return self.whole() };
        let name = method.to_string();
        if ["map", "filter", "filter_map", "cloned", "copied"].contains(&&*name) {
            // An array has a `map` of its own. A closure that moves could keep what the body goes on to change.
            let is_made_anew =
                |it: &Expr| matches!(it, Expr::Path(_) | Expr::Closure(syn::ExprClosure { capture: None, .. }));
            if !matches!(**receiver, Expr::MethodCall(_) | Expr::Paren(_)) || !args.iter().all(is_made_anew) {
                return None;
            }
            let (pattern, item) = self.peel(receiver)?;
            if name == "copied" && self.statements.is_empty() {
                return self.whole();
            }
            let item = self.step(method, args.first(), item);
            *header = (**receiver).clone();
            return Some((pattern, item));
        } else if !["enumerate", "zip", "rev", "skip", "take", "step_by"].contains(&&*name) {
            return self.whole();
        }
        let (pattern, item) = self.peel(receiver)?;
        let ((first_pattern, first), (second_pattern, second)) = match &*name {
            "enumerate" => {
                let count = self.name();
                self.counts.push(count.clone());
                ((quote!(#count), Item::Whole(count)), (pattern, item))
            }
            "zip" => ((pattern, item), self.peel(args.first_mut()?)?),
            _ => return (!self.skips).then_some((pattern, item)),
        };
        (!self.skips).then(|| (pair(first_pattern, second_pattern), Item::Pair(Box::new(first), Box::new(second))))
    }

    fn step(&mut self, method: &Ident, function: Option<&Expr>, item: Item) -> Item {
        let (span, runtime, value, result) = (near(method.span()), runtime(), item.value(), Item::Whole(self.name()));
        let (name, mapped) = (result.value(), quote_spanned!(span=> #runtime::adapters::map(#value, #function)));
        let skip = quote_spanned!(span=> continue);
        self.skips |= method.to_string().starts_with("filter");
        let (statements, result) = match &*method.to_string() {
            "map" => (quote!(let #name = #mapped;), result),
            "filter_map" => (quote!(let ::core::option::Option::Some(#name) = #mapped else { #skip };), result),
            "cloned" => (quote_spanned!(span=> let #name = ::core::clone::Clone::clone(#value);), result),
            "copied" => (quote_spanned!(span=> let #name = *#value;), result),
            _ => {
                let test = |item| quote_spanned!(span=> if !#runtime::adapters::filter(&#item, #function) { #skip });
                let Item::Pair(first, second) = item else {
                    self.statements.extend(test(&value));
                    return item;
                };
                let is_counted = matches!(&*first, Item::Whole(name) if self.counts.contains(name));
                let (first, second) = (if is_counted { *first } else { self.alike(&first) }, self.alike(&second));
                let parts = pair(if is_counted { quote!(_) } else { first.value() }, second.value());
                let test = test(&name);
                (quote!(let #name = #value; #test let #parts = #name;), Item::Pair(Box::new(first), Box::new(second)))
            }
        };
        self.statements.extend(statements);
        result
    }
}
