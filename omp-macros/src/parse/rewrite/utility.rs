//! `nothing`, `error`, `assume` and `assumes`.
//!
//! An assumption is checked for its form and then dropped: to rely on a false one would be undefined behaviour.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Lit, Result, parse_quote, parse_quote_spanned};

use super::written::{Kind, Written};
use crate::emit::tokens::near;
use crate::parse::words::keyword;

const ABSENCES: &[&str] = &["no_openmp", "no_openmp_constructs", "no_openmp_routines", "no_parallelism"];

/// What stands for `omp!(directive)`. It is an item, unless it acts when the program runs.
pub fn stand_alone(directive: &Written) -> Result<TokenStream> {
    match directive.kind {
        Kind::Nothing => directive.clauses(&[], &[]).map(|_| TokenStream::new()),
        Kind::Assumes if directive.first_word() == "end" => directive.clauses(&[], &[]).map(|_| TokenStream::new()),
        Kind::Assumes => assumptions(directive).map(|_| TokenStream::new()),
        Kind::Error => error(directive),
        Kind::Assume | Kind::Dispatch | Kind::Transformation(_) | Kind::Metadirective | Kind::Other => {
            Err(directive.error("stands on a loop, block or statement, as `#[omp(...)]`"))
        }
    }
}

/// What stands for `#[omp(directive)] subject`.
pub(super) fn on_statement(directive: &Written, subject: Expr) -> Result<Expr> {
    if directive.kind == Kind::Nothing {
        return directive.clauses(&[], &[]).map(|_| subject);
    } else if directive.kind != Kind::Assume {
        return Err(directive.error(format!("stands alone: write `omp!({} ..);`", directive.first_word())));
    }
    let conditions = assumptions(directive)?;
    if conditions.is_empty() {
        return Ok(subject);
    }
    // They are not evaluated, but their names and types are checked.
    Ok(parse_quote_spanned!(near(directive.span())=> { if false { #(let _: bool = #conditions;)* } #subject }))
}

/// The conditions of its `holds` clauses.
fn assumptions(directive: &Written) -> Result<Vec<Expr>> {
    let directive_name = |input: ParseStream| {
        input.call(Ident::parse_any)?;
        while input.call(Ident::parse_any).is_ok() {}
        Ok(())
    };
    let (clauses, mut conditions) = (directive.clauses(ABSENCES, &["holds", "absent", "contains"])?, Vec::new());
    if clauses.is_empty() {
        return Err(directive.error("needs a clause, such as `holds(..)` or `no_parallelism`"));
    }
    for clause in clauses {
        match &*clause.name.to_string() {
            "holds" => conditions.push(clause.read(Expr::parse)?),
            "absent" | "contains" => _ = clause.list(directive_name)?,
            _ => clause.require_bare()?,
        }
    }
    Ok(conditions)
}

/// A metadirective's variant that is selected when the program runs. An `error` can only act then.
pub(super) fn when_reached(mut variant: Written) -> Written {
    if variant.kind != Kind::Error {
        return variant;
    } else if variant.arguments("at").next().is_none() {
        return Written::new(quote!(#variant at(execution)), variant.span());
    }
    variant.set_arguments("at", quote!(execution));
    variant
}

fn error(directive: &Written) -> Result<TokenStream> {
    let (mut at_execution, mut is_fatal, span) = (false, true, directive.span());
    let mut message: Expr = parse_quote!("an `error` directive was reached");
    for clause in directive.clauses(&["at", "severity", "message"], &[])? {
        let either =
            |what, [no, yes]: [&str; 2]| clause.read(|input| keyword(input, what, &[(no, false), (yes, true)]));
        match &*clause.name.to_string() {
            "at" => at_execution = either("time", ["compilation", "execution"])?,
            "severity" => is_fatal = either("severity", ["warning", "fatal"])?,
            _ => message = clause.read(Expr::parse)?,
        }
    }
    if at_execution {
        return Ok(match is_fatal {
            // The `if` keeps what follows from counting as dead code.
            true => quote_spanned!(near(span)=> if true { ::core::panic!("{}", #message); }),
            false => quote_spanned!(near(span)=> ::std::eprintln!("warning: {}", #message);),
        });
    }
    while let Expr::Group(inner) = message {
        message = *inner.expr;
    }
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = message else {
        return Err(Error::new_spanned(message, "without `at(execution)` the message is a string literal"));
    };
    if is_fatal {
        return Err(Error::new(span, text.value()));
    }
    let used = Ident::new("ErrorDirective", span);
    Ok(quote!(const _: () = { #[deprecated(note = #text)] struct #used; let _ = #used; };))
}
