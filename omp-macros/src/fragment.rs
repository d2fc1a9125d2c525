//! Takes a part of a function through the four stages: a closure, or a few statements.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::{Error, Result, ReturnType, parse_quote};

use crate::check::{self, Holds, Model, Variable};
use crate::emit::tokens::{linked, near};
use crate::emit::{self, Emitter};
use crate::errors::Errors;
use crate::parse::print::{Print, Serial};
use crate::parse::rewrite::{Home, rewrite};
use crate::parse::tree::{Expr, Kind, all_within};
use crate::parse::{self, Global, words};
use crate::plan::{self, Plan};

/// `omp::closure!`.
pub fn closure(tokens: TokenStream) -> TokenStream {
    let closure = match only_closure.parse2(tokens) {
        Ok(closure) => closure,
        Err(error) => return error.into_compile_error(),
    };
    let mut errors = Errors::default();
    let uses = check::uses_of_marked(&closure, &mut errors);
    if !errors.is_empty() {
        let errors = errors.into_compile_errors();
        let Kind::Closure { head, .. } = &closure.bare().kind else { unreachable!("it was read as one") };
        return quote!({ #errors #[allow(unused_variables)] #head { ::core::unreachable!() } });
    }
    let marked = linked(Emitter::new(&Model::default(), &Plan::default(), String::new()).marked(&closure, &uses));
    quote!({ #marked })
}

fn only_closure(input: syn::parse::ParseStream) -> Result<Expr> {
    let closure: Expr = input.parse()?;
    input.parse::<Option<syn::Token![,]>>()?;
    match closure.bare().kind {
        Kind::Closure { .. } => Ok(closure),
        _ => Err(Error::new_spanned(closure, "expected a closure, written out: `omp::closure!(|i| f(i))`")),
    }
}

/// `omp::region!`.
pub fn region(tokens: TokenStream) -> TokenStream {
    let stmts = match syn::Block::parse_within.parse2(tokens.clone()) {
        Ok(statements) => statements,
        Err(error) => return error.into_compile_error(),
    };
    // What the function around it returns cannot be named.
    let returns: ReturnType = parse_quote!(-> impl Sized);
    let mut errors = Errors::default();
    let mut block = syn::Block { brace_token: Default::default(), stmts };
    rewrite(&mut block, Home::Host, &mut errors);
    let body = parse::body(block, &returns, Home::Host, &mut errors);
    // An `#[offload]` function around it has seen to its directives.
    if errors.is_empty() && !all_within(&body.statements).iter().any(|it| matches!(it.kind, Kind::Directive(..))) {
        return Serial.block(&body);
    }
    let globals = Global::named_in(tokens.clone());
    let mut variables = check::variables_around(&body, words::identifiers(tokens.clone()));
    variables.retain(|variable| globals.iter().all(|global| global.name != variable.name));
    let reborrows: TokenStream = variables.iter().filter_map(reborrow).collect();
    let model = check::statements(variables, &globals, &body, &mut errors);
    let function = plan::Function { returns: &returns, generic_constants: None };
    let plan = plan::function(&model, &body.statements, function, &mut errors);
    if !errors.is_empty() {
        let (errors, stand_in) = (errors.into_compile_errors(), emit::stand_in::statements(&body.statements, tokens));
        return quote!({ let () = { #errors }; #stand_in });
    }
    let statements = Emitter::new(&model, &plan, "region".into()).statements(&body.statements);
    let (statements, of_statics) = (linked(quote!(#reborrows #statements)), emit::lints_of_statics(&model));
    quote_spanned!(Span::mixed_site()=> { #[allow(unused_parens, unused_braces, #of_statics)] { #statements } })
}

/// Makes a variable the `&mut` that it was taken for.
fn reborrow(Variable { name, holds, .. }: &Variable) -> Option<TokenStream> {
    (*holds == Holds::Exclusive && name != "self")
        .then(|| quote_spanned!(near(name.span())=> #[allow(non_snake_case)] let #name = #name.omp_reborrow();))
}
