//! `metadirective`, as an `if` with a branch for each directive that it may select.

use proc_macro2::{TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Expr, Result, Stmt, Token, parse_quote};

use super::selector::{Context, Device, Selector, ranked};
use super::written::{Kind, Written};
use super::{Home, Rewriter, Stack, utility};
use crate::emit::tokens::{near, runtime};
use crate::errors::Errors;

/// `None` stands for `nothing`.
type Variant = Option<Written>;

struct Metadirective {
    whens: Vec<(Selector, Variant)>,
    otherwise: Variant,
}

impl Metadirective {
    fn new(written: &Written, errors: &mut Errors) -> Result<Self> {
        let mut variant = |input: ParseStream| {
            let tokens: TokenStream = input.parse()?;
            let variant = (!tokens.is_empty()).then(|| Written::new(tokens, written.span()));
            match &variant {
                Some(inner) if inner.kind == Kind::Metadirective => Err(inner.error("cannot be a variant of another")),
                // A mistake counts even in one that is never selected.
                Some(inner) => {
                    inner.read(errors);
                    Ok(variant)
                }
                None => Ok(None),
            }
        };
        let (mut whens, mut otherwise) = (Vec::new(), None);
        for clause in written.clauses(&["otherwise", "default"], &["when"])? {
            if clause.name == "when" {
                whens.push(clause.read(|input| {
                    let selector = input.parse()?;
                    input.parse::<Token![:]>()?;
                    Ok((selector, variant(input)?))
                })?);
            } else if otherwise.replace(clause.arguments.as_ref().map(|_| clause.read(&mut variant))).is_some() {
                return Err(clause.error("repeats an earlier clause: `default` is the older name of `otherwise`"));
            }
        }
        // Between equal scores, one that names a directive is preferred.
        whens.sort_by_key(|(_, variant): &(Selector, Variant)| variant.is_none());
        Ok(Self { whens, otherwise: otherwise.flatten().transpose()?.flatten() })
    }

    fn variants(&self) -> impl Iterator<Item = &Written> {
        self.whens.iter().map(|(_, variant)| variant).chain([&self.otherwise]).flatten()
    }

    /// `branch` makes the code for a variant.
    fn select(&self, written: &Written, context: &Context, branch: impl Fn(Variant) -> Expr) -> Expr {
        let candidates = self.whens.iter().filter_map(|(selector, variant)| selector.candidate(context, variant));
        let (mut tested, mut last) = (Vec::new(), &self.otherwise);
        for candidate in ranked(candidates) {
            let Some(test) = candidate.test else {
                last = candidate.choice;
                break;
            };
            tested.push((test, candidate.choice));
        }
        if tested.is_empty() {
            return branch(last.clone());
        }
        let block = |variant: &Variant| match branch(variant.clone().map(utility::when_reached)) {
            Expr::Block(block) if block.attrs.is_empty() && block.label.is_none() => quote!(#block),
            other => quote!({ #other }),
        };
        let (branches, last) = (tested.iter().map(|(test, variant)| (test, block(variant))), block(last));
        let branches = branches.map(|(test, block)| quote_spanned!(near(written.span())=> if #test #block else));
        parse_quote!(#(#branches)* #last)
    }
}

/// Makes one stack of directives on a block and a metadirective that is all of that block.
pub(super) fn join_block(stack: &mut Stack) {
    if let Expr::Block(syn::ExprBlock { attrs, label: None, block }) = &stack.subject
        && let [Stmt::Expr(only @ Expr::ForLoop(syn::ExprForLoop { attrs: stacked, .. }), _)] = &block.stmts[..]
        && stacked.first().and_then(super::kind_of) == Some(Kind::Metadirective)
        && let Some((others, inner)) = Stack::take(&mut only.clone())
        && attrs.is_empty()
        && others.is_empty()
    {
        stack.directives.extend(inner.directives);
        stack.subject = inner.subject;
    }
}

impl Rewriter<'_> {
    pub(super) fn metadirective(&mut self, stack: Stack, at: usize) -> Expr {
        let (mut outer, written, inner) = stack.split(at);
        let read = Metadirective::new(&written, self.errors);
        let Some(metadirective) = self.errors.keep(read) else {
            return Stack { directives: [outer, inner.directives].concat(), ..inner }.into_expr();
        };
        let mut context = self.context(&outer);
        let repeated = outer.split_off(outer.len() - repeated(&metadirective, &outer, &mut context));
        let selected = metadirective.select(&written, &context, |variant| {
            let (alone, applied): (Vec<_>, _) = variant.into_iter().partition(stands_alone);
            let mut inner = Stack { directives: [applied, inner.directives.clone()].concat(), ..inner.clone() };
            if let Some(first) = alone.first().map(Written::call) {
                let rest = inner.into_expr();
                inner = Stack { directives: Vec::new(), subject: parse_quote!({ #first #rest }) };
            }
            Stack { directives: [repeated.clone(), inner.directives].concat(), ..inner }.into_expr()
        });
        Stack { directives: outer, subject: selected }.into_expr()
    }

    pub(super) fn stand_alone_metadirective(&mut self, written: &Written) -> Result<Expr> {
        let metadirective = Metadirective::new(written, self.errors)?;
        Ok(metadirective.select(written, &self.context(&[]), |variant| {
            let call = variant.as_ref().map(Written::call);
            parse_quote!({ #call })
        }))
    }

    /// That of code under these directives, and under those around it.
    pub(super) fn context(&self, stacked: &[Written]) -> Context {
        let runtime = runtime();
        let (mut constructs, mut device) = match self.home {
            Home::Host => (Vec::new(), Device::Host),
            Home::Region => (vec![("target".to_owned(), None)], Device::Caller),
            Home::Caller => {
                (vec![("target".to_owned(), Some(quote!(#runtime::selection::is_in_region())))], Device::Caller)
            }
        };
        for leaves in self.around.iter().chain(stacked).map(Written::leaves) {
            if starts_region(&leaves) {
                (constructs, device) = (Vec::new(), Device::Caller);
            } else if leaves.first().is_some_and(|first| first == "target") {
                continue;
            }
            constructs.extend(leaves.into_iter().map(|leaf| (leaf, None)));
        }
        Context { constructs, device }
    }
}

fn stands_alone(variant: &Written) -> bool {
    variant.kind == Kind::Error || variant.read(&mut Errors::default()).is_some_and(|it| it.is_stand_alone())
}

fn starts_region(leaves: &[String]) -> bool {
    leaves.first().is_some_and(|first| first == "target") && leaves.last().is_some_and(|last| last != "data")
}

/// How many of the `outer` directives go into each branch, with the test before them.
///
/// Those on the same loop must. The others do where the test gives the same before them, since each branch is then
/// as fast as if it had been written alone.
fn repeated(metadirective: &Metadirective, outer: &[Written], context: &mut Context) -> usize {
    let is_steady = metadirective.whens.iter().all(|(selector, _)| selector.is_steady())
        && !metadirective.variants().any(stands_alone);
    let mut count = 0;
    for directive in outer.iter().rev() {
        let is_needed = matches!(directive.kind, Kind::Transformation(_)) || directive.is_loop();
        let leaves = directive.leaves();
        if !is_needed && (!is_steady || leaves.last().is_some_and(|last| last == "data")) {
            break;
        } else if starts_region(&leaves) {
            let Some(device) = chosen_device(directive, is_needed) else { break };
            context.device = device;
            return count + 1;
        }
        count += 1;
    }
    count
}

/// That of a `target` construct, if the host can tell it without a side effect, or else `is_needed`.
fn chosen_device(target: &Written, is_needed: bool) -> Option<Device> {
    let value = |input: ParseStream| {
        if crate::parse::words::has_colon(input) {
            input.parse::<TokenTree>().and_then(|_| input.parse::<Token![:]>())?;
        }
        Expr::parse(input)
    };
    let values = |name| target.arguments(name).filter_map(|it| value.parse2(it.stream()).ok()).collect::<Vec<_>>();
    let is_for_target = |it: &&proc_macro2::Group| {
        let leaf = it.stream().into_iter().next().map(|first| first.to_string()).unwrap_or_default();
        !["parallel", "simd", "teams"].contains(&&*leaf)
    };
    let conditions = target.arguments("if").filter(is_for_target).filter_map(|it| value.parse2(it.stream()).ok());
    let (conditions, number) = (conditions.collect::<Vec<_>>(), values("device").pop());
    let is_plain = |it: &Expr| matches!(it, Expr::Lit(_) | Expr::Path(_));
    if !is_needed && !conditions.iter().chain(&number).all(is_plain) {
        return None;
    } else if conditions.is_empty() {
        return Some(Device::Chosen(number));
    }
    let runtime = runtime();
    let number = number
        .map_or(quote!(#runtime::selection::get_default_device()), |it| quote!(#runtime::Integer::saturated(#it)));
    Some(Device::Chosen(Some(parse_quote! {
        if #((#conditions))&&* { #number } else { #runtime::selection::INITIAL_DEVICE }
    })))
}
