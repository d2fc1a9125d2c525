//! The combiner and the initializer of a `declare reduction`.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;

use super::Emitter;
use super::tokens::{hidden, in_place_of, near, runtime};
use crate::check::{LocalReduction, Use};
use crate::parse::DeclaredReduction;
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Id, Kind};

pub fn operands(declaration: &DeclaredReduction) -> [Ident; 3] {
    ["omp_out", "omp_in", "omp_orig"].map(|variable| Ident::new(variable, declaration.name.span()))
}

/// The statements that end in the combined value. A combiner changes `omp_out`, as in C, or is that value, or a function.
pub fn combined(declaration: &DeclaredReduction, printer: &mut impl Print) -> TokenStream {
    let ([out, other, _], combiner) = (operands(declaration), printer.expr(&declaration.combiner));
    let is_operand = declaration.combiner.as_name().is_some_and(|name| [&out, &other].contains(&name));
    match declaration.combiner.bare().kind {
        Kind::Assign(..) | Kind::If(_, _, None) => quote!(#combiner; #out),
        Kind::Closure { .. } | Kind::Path(_) if !is_operand => {
            let runtime = runtime();
            quote!(#runtime::reduce::declared::combine(#out, #other, &#combiner))
        }
        _ => combiner,
    }
}

pub fn initial(declaration: &DeclaredReduction, printer: &mut impl Print) -> TokenStream {
    let Some(initial) = &declaration.initial else { return quote!(::core::default::Default::default()) };
    match &initial.bare().kind {
        Kind::Closure { parameters, .. } if parameters.is_empty() => {
            let closure = printer.expr(initial);
            quote_spanned!(near(initial.span())=> (#closure)())
        }
        _ => printer.expr(initial),
    }
}

/// What stands for the variables that a local declaration uses.
#[derive(Default)]
pub(super) struct Variables {
    /// The statements before the combiner, which must move what they declare.
    pub declarations: TokenStream,
    places: HashMap<Id, TokenStream>,
}

impl Print for Variables {
    fn replace(&mut self, expr: &Expr) -> Option<TokenStream> {
        self.places.get(&expr.id).cloned()
    }
}

impl Variables {
    /// The identity from the reference `original`, and the combination of `a` and `b`.
    pub fn operation(
        &mut self,
        declaration: &DeclaredReduction,
        [original, a, b]: [&Ident; 3],
    ) -> (TokenStream, TokenStream) {
        let [out, other, first] = operands(declaration);
        let written = if let [only] = &declaration.types[..] { quote!(#only) } else { quote!(_) };
        let (initial, combined) = (initial(declaration, self), combined(declaration, self));
        (
            quote!({ #[allow(unused_variables)] let #first: #written = *#original; #initial }),
            quote!({ #[allow(unused_mut, unused_variables)] let (mut #out, #other) = (#a, #b); #combined }),
        )
    }

    fn add(&mut self, used: &Use, tokens: &TokenStream) {
        self.places.extend(used.places.iter().map(|place| (place.id, in_place_of(place.span(), tokens))));
    }
}

impl Emitter<'_> {
    pub(super) fn variables_of(
        &self,
        LocalReduction { in_combiner, in_initializer, .. }: &LocalReduction,
    ) -> Variables {
        let reach = |used: &Use| {
            let Some(place) = self.model.place(used.place()) else { return Variables::default().expr(used.place()) };
            self.access(used.place().id, &place).unwrap_or_else(|| self.place(&place))
        };
        let mut variables = Variables::default();
        in_initializer.iter().for_each(|used| variables.add(used, &reach(used)));
        for (index, used) in in_combiner.iter().enumerate() {
            let (name, place) = (hidden(format_args!("combiner_{index}")), reach(used));
            variables.declarations.extend(quote_spanned! {near(used.place().span())=>
                let #name = (&__omp::probe::Probe(&#place)).omp_holding().value(&#place);
                let #name = __omp::reduce::declared::Stateless::new(#name);
            });
            variables.add(used, &quote!(*#name));
        }
        variables
    }

    /// Whether the clauses that name it have its code, so that it is no item.
    pub(super) fn is_written_out(&self, declaration: &DeclaredReduction) -> bool {
        let privates = self.model.constructs().iter().flat_map(|construct| &construct.clauses.privates);
        let mut locals = privates.filter_map(|private| private.reduction()?.local.as_ref());
        locals.any(|local| std::ptr::eq(local.syntax, declaration))
            || declaration.expressions().any(|expr| !self.model.uses_from_outside(expr).is_empty())
    }
}
