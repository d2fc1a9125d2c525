//! The statements of a region that the host runs for its device.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;

use super::Emitter;
use super::tokens::{chain, hidden, in_place_of, mapper_type, near, variant};
use crate::check::Place;
use crate::parse::print::{Print, as_written};
use crate::parse::tree::{Expr, Kind};
use crate::plan::hoist::Evaluation;
use crate::plan::mapping::Transfer;

impl<'a> Emitter<'a> {
    pub(super) fn evaluation(&mut self, expr: &Expr, evaluation: &'a Evaluation<'a>) -> TokenStream {
        let ([region, place], span) = (["region", "place"].map(hidden), near(expr.span()));
        let evaluated = match evaluation {
            Evaluation::Read(name, owners) => {
                let named = self.lowered(expr).unwrap_or_else(|| as_written(self, expr));
                let on_host = quote_spanned! {span=>
                    match &#named {
                        #place => (&__omp::probe::Probe(#place)).omp_reading().read(&#region, #place, #name)
                    }
                };
                owners.iter().rfold(on_host, |on_host, (owner, transfer)| self.followed(expr, owner, transfer, on_host))
            }
            Evaluation::Stores(statements, captures) => return self.stores(statements, captures),
            Evaluation::LaterStore => return quote_spanned!(span=> {}),
            Evaluation::Constant(_) => return as_written(self, expr),
            Evaluation::Comparison => return self.comparison(expr),
            Evaluation::Length(transfer) => {
                let receiver = expr.children()[0];
                let leading = self.model.leading_place(receiver).expect("a variable's length is asked for");
                let (named, rule, mapper) =
                    (self.expr(receiver), self.rule(&leading, transfer.rules), mapper_type(transfer.mapper));
                let call = self.substituting([(receiver, in_place_of(receiver.span(), quote!(*#place)))], |this| {
                    as_written(this, expr)
                });
                let probe = self.measured(&leading, &place, transfer).pass(quote!(&__omp::probe::Probe(#place)), span);
                quote_spanned!(span=> match &#named {
                    #place => #probe.omp_inspector()
                        .inspect::<#mapper, _, _, _>(&mut #region, __OmpStatement, (#place, #rule), |#place| #call)
                })
            }
            Evaluation::ConstantLength => {
                let receiver = expr.children()[0];
                let named = self.expr(receiver);
                let evaluator = quote_spanned!(span=> (&__omp::probe::Probe(&#named)).omp_inspector());
                self.operation(expr, indices_of(receiver), evaluator)
            }
            Evaluation::Operation(family) => self.operation(expr, expr.children(), by_operands(variant(family), span)),
            Evaluation::Call => self.operation(expr, expr.children().split_off(1), by_operands(quote!(Nothing), span)),
        };
        match &expr.kind {
            Kind::Assign(target, ..) => {
                let target = self.expr(target);
                quote_spanned!(expr.mark=> #target = #evaluated)
            }
            _ => quote_spanned!(expr.span()=> (#evaluated)),
        }
    }

    /// Reads a field on the device if its `owner` has a `Deref` of the user's, and else as `on_host` does.
    fn followed(&self, field: &Expr, owner: &Place, transfer: &Transfer, on_host: TokenStream) -> TokenStream {
        let ([region, place], span) = (["region", "owner"].map(hidden), near(field.span()));
        let members = self.model.place(field).expect("only a place has owners").members.split_off(owner.members.len());
        let star = (owner.is_variable() && self.model[owner.variable].is_reference()).then(|| quote!(*));
        let (named, rule, mapper) = (self.place(owner), self.rule(owner, transfer.rules), mapper_type(transfer.mapper));
        quote_spanned! {span=>
            (&&__omp::hoisted::owner(&#star #named, |#place| #place #(.#members)*))
                .omp_follower()
                .follow::<#mapper, _, _, _>(
                    &mut #region, __OmpStatement, (&#star #named, #rule), |#place| #place #(.#members)*,
                    |#[allow(unused_mut)] mut #region| #on_host,
                )
        }
    }

    /// An `assert_eq!` or `assert_ne!`, whose operands know already how they compare.
    fn comparison(&mut self, assertion: &Expr) -> TokenStream {
        let (parts, [left, right, is_equal]) = (&assertion.children()[..2], ["left", "right", "is_equal"].map(hidden));
        let (values, span) = (self.list(parts.iter().copied()), near(assertion.span()));
        let operands = parts.iter().zip([&left, &right]).map(|(part, name)| (self.constant(part), quote!(#name)));
        let evaluator = by_operands(quote!(Primitives), span);
        let compared = self.applied(operands.collect(), evaluator, span, |_, both| quote!(#(#both)==*));
        let pairs = parts.iter().zip([&left, &right]);
        let pairs = pairs.map(|(&part, name)| (part, quote!(__omp::hoisted::Compared(#name, #is_equal))));
        let checked = self.substituting(pairs.collect::<Vec<_>>(), |this| as_written(this, assertion));
        let Kind::Macro(invocation) = &assertion.kind else { unreachable!("only a macro asserts") };
        let is_for_debugging = invocation.standard_name().is_some_and(|name| name.to_string().starts_with("debug_"));
        let is_on = if is_for_debugging { quote!(::core::cfg!(debug_assertions)) } else { quote!(true) };
        quote_spanned!(span=> if #is_on { let (#left, #right) = (#(#values),*); let #is_equal = #compared; #checked })
    }

    /// The constant that an operand is.
    fn constant(&self, operand: &Expr) -> Option<TokenStream> {
        match self.evaluations?.get(&operand.bare().id) {
            Some(Evaluation::Constant(constant)) => Some(quote!(#constant)),
            _ => self.model.is_constant(operand).then(|| quote!(#operand)),
        }
    }

    /// Runs `expr` on the values of these parts of it.
    fn operation(&mut self, expr: &Expr, parts: Vec<&Expr>, evaluator: TokenStream) -> TokenStream {
        let operands = parts.iter().map(|part| (self.constant(part), self.expr(part))).collect();
        self.applied(operands, evaluator, near(expr.span()), |this, names| {
            let named = parts.iter().zip(&names).map(|(&part, name)| (part, in_place_of(part.span(), name)));
            let code = this.substituting(named.collect::<Vec<_>>(), |this| as_written(this, expr));
            match (&expr.kind, names.first()) {
                (Kind::Assign(..), Some(target)) => quote!({ let mut #target = #target; #code; #target }),
                _ => code,
            }
        })
    }

    /// Runs the `code` for the operands' names, where `evaluator` does.
    /// Each operand is a value, after the constant that it may be.
    fn applied(
        &mut self,
        operands: Vec<(Option<TokenStream>, TokenStream)>,
        evaluator: TokenStream,
        span: Span,
        code: impl FnOnce(&mut Self, Vec<Ident>) -> TokenStream,
    ) -> TokenStream {
        let [region, given, operation] = ["region", "operands", "operation"].map(hidden);
        let names: Vec<_> = (0..operands.len()).map(|index| hidden(format_args!("operand_{index}"))).collect();
        let made = operands.iter().zip(&names).filter(|((constant, _), _)| constant.is_some()).map(|(_, name)| name);
        let (made, pattern) = (quote!(#(let #made = #made.0();)*), chain(&names));
        let values = chain(operands.iter().map(|(constant, value)| match constant {
            Some(constant) => quote!({ let _ = &#value; __omp::hoisted::Constant(|| #constant) }),
            None => value.clone(),
        }));
        let code = code(self, names);
        quote_spanned! {span=>
            match #values {
                #given => {
                    let #operation = __omp::hoisted::operation(&#given, |#pattern| { #made #code });
                    #evaluator.apply(&mut #region, __OmpStatement, #given, #operation)
                }
            }
        }
    }
}

/// The evaluator that is the host if an operation's operands are primitives of `family`.
fn by_operands(family: impl ToTokens, span: Span) -> TokenStream {
    let [given, operation] = ["operands", "operation"].map(hidden);
    quote_spanned!(span=> (&&__omp::hoisted::operands(__omp::family::#family, &#given, &#operation)).omp_evaluator())
}

fn indices_of(place: &Expr) -> Vec<&Expr> {
    match &place.kind {
        Kind::Index(base, index) => [indices_of(base), vec![&**index]].concat(),
        Kind::Group(_, base) | Kind::Field(base, _) | Kind::Deref(base) => indices_of(base),
        _ => Vec::new(),
    }
}
