//! A function's body as serial Rust, so that it and its callers are still checked while a directive has an error.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::parse::print::{self, Print};
use crate::parse::tree::{Expr, Kind, Statement};
use crate::parse::words::{has_word, is_capitalised};

/// Only a region can index these, so a body with them would have errors of its own.
const DEVICE_MEMORY: &[&str] = &[
    "DeviceBuffer",
    "DeviceSlice",
    "DeviceSliceMut",
    "is_device_ptr",
    "has_device_addr",
    "use_device_ptr",
    "use_device_addr",
];

/// `function` is all that the user has written of it.
pub fn statements(statements: &[Statement], function: TokenStream) -> TokenStream {
    if has_word(function, DEVICE_MEMORY) { quote!(::core::unreachable!()) } else { StandIn.statements(statements) }
}

struct StandIn;

impl Print for StandIn {
    fn replace(&mut self, expr: &Expr) -> Option<TokenStream> {
        matches!(&expr.kind, Kind::Macro(it) if it.reduction.is_some()).then(|| quote!({}))
    }

    fn statements(&mut self, statements: &[Statement]) -> TokenStream {
        let print = |statement: &Statement| match statement {
            Statement::Let(local) if let Some(value) = local.value.as_ref().and_then(team_variable) => {
                print::declaration(self, local, local.pattern.syntax.to_token_stream(), Some(value))
            }
            other => print::statement(self, other),
        };
        statements.iter().map(print).collect()
    }
}

/// What serial Rust has for a value that only team-level code can declare.
fn team_variable(value: &Expr) -> Option<TokenStream> {
    let is_variable =
        |part: &&Expr| matches!(part.kind, Kind::Path(_)) && part.as_name().is_some_and(|name| !is_capitalised(name));
    match &value.kind {
        Kind::Call(function, initial) if function.text().ends_with("PerThread::new") => {
            Some(quote!(::std::boxed::Box::new(#(#initial),*)))
        }
        Kind::Repeat(element, len) if !matches!(len.kind, Kind::Call(..)) && len.all().iter().any(is_variable) => {
            Some(quote!(::std::vec![#element; #len]))
        }
        _ => None,
    }
}
