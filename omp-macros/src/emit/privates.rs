//! The data-sharing clauses: `private`, `firstprivate`, `lastprivate`, `linear` and `reduction`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::code::requirement;
use super::declared::Variables;
use super::loops::space_names;
use super::tokens::{chain, hidden, in_place_of, link, near};
use super::{Emitter, Storage};
use crate::check::{Construct, Form, Privacy, Private, Update, VariableId};
use crate::parse::Operator;
use crate::parse::print::{Print, symbol};
use crate::parse::tree::{Expr, Operation};
use crate::plan::privates::{Combination, Outcome, Overflow, Privates};

fn name(what: impl std::fmt::Display, construct: &Construct) -> Ident {
    hidden(format_args!("{what}_{}", construct.id.0))
}

/// A body's parameter for its thread's partial results.
pub(super) fn partial(construct: &Construct) -> Ident {
    name("partial", construct)
}

pub(super) fn iteration(construct: &Construct) -> Ident {
    name("iteration", construct)
}

/// A body's parameter for its thread's copies.
pub(super) fn copies(construct: &Construct) -> Ident {
    name("copies", construct)
}

pub(super) fn reducer(construct: &Construct, privates: &Privates) -> TokenStream {
    chain((0..privates.results.len()).map(|index| name(format_args!("reducer_{index}"), construct)))
}

/// Who writes a construct's results.
pub(super) enum Delivery<'d> {
    /// This does: a region, or the runtime's stand-in for one.
    Through(&'d TokenStream),
    /// The device does, when the launch of this region's task has ended.
    Later(&'d Ident),
}

impl<'a> Emitter<'a> {
    /// The value that a copy starts with, and whether that is a pointer to it.
    pub(super) fn first_value(&mut self, Private { item, heap, .. }: &Private) -> (TokenStream, Option<TokenStream>) {
        let on_host = self.model.constructs().iter().filter(|it| it.is_on_host && it.form != Form::Target);
        let original = self.item(item);
        let copy =
            match on_host.flat_map(|it| &it.clauses.privates).any(|it| it.item.id == item.id && it.is_only_a_copy()) {
                true => quote_spanned!(near(item.span())=> ::core::clone::Clone::clone(&#original)),
                false => quote_spanned!(near(item.span())=> __omp::reduce::Private::copy(&#original)),
            };
        match *heap {
            Some(heap) => (self.allocated(heap, quote!(_), copy, item.span()), Some(quote!(*))),
            None => (copy, None),
        }
    }

    /// The name under which a `let` declares a variable. None can be `self`, or hide a static.
    pub(super) fn declarable(&self, variable: VariableId) -> Ident {
        let name = &self.model[variable].name;
        if name == "self" || self.model.globals().any(|global| global.name == *name) {
            hidden(name)
        } else {
            name.clone()
        }
    }

    /// Declares the copies as variables, for a thread that runs all its iterations after this.
    pub(super) fn local_copies(&mut self, privates: &Privates<'a>) -> TokenStream {
        let declare = |&(private, copy): &(&Private, VariableId)| {
            let name = &self.declarable(copy);
            if let Some(written) = &self.model[copy].uninitialised {
                return quote!(#[allow(unused_mut)] let mut #name: #written;);
            }
            let (value, star) = self.first_value(private);
            if star.is_some() || *name != self.model[copy].name {
                self.storage.insert(copy, Storage::At(quote!(#star #name)));
            }
            quote_spanned!(near(private.item.span())=> #[allow(unused_mut, unused_assignments)] let mut #name = #value;)
        };
        privates.copies.iter().map(declare).collect()
    }

    /// The first value of the copies that the runtime keeps for a thread between its iterations, and the
    /// statements with which an iteration takes them up.
    pub(super) fn lasting_copies(
        &mut self,
        construct: &Construct,
        privates: &Privates<'a>,
    ) -> (Option<TokenStream>, TokenStream) {
        let (mut values, mut statements) = (Vec::new(), TokenStream::new());
        for &(private, copy) in &privates.copies {
            let variable = &self.model[copy];
            match (&variable.uninitialised, &variable.name) {
                // Each iteration must assign to it first, so none can tell that it is new.
                (Some(written), name) => statements.extend(quote!(#[allow(unused_mut)] let mut #name: #written;)),
                (None, _) => {
                    let ((value, star), place) = (self.first_value(private), link(copies(construct), values.len()));
                    statements.extend(self.redirect(copy, Storage::At(quote!(#star #place))));
                    values.push(value);
                }
            }
        }
        ((!values.is_empty()).then(|| chain(values)), statements)
    }

    /// What a construct's body starts with, whoever runs it.
    pub(super) fn promises(construct: &Construct) -> TokenStream {
        // A promise is the user's, so the `unsafe` that lints look for has the user's span.
        let promises = construct.clauses.promises.iter().map(|&(span, _)| quote_spanned!(span=> unsafe {}));
        let requirements = construct.requirements.iter().copied().map(requirement);
        quote! {
            #(#requirements)*
            #(#[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)] let __omp_promise = #promises;)*
        }
    }

    /// One iteration, of which `code` gives the user's part. `once` makes statements those of a whole team.
    pub(super) fn with_results(
        &mut self,
        construct: &Construct,
        privates: &Privates<'a>,
        once: fn(TokenStream) -> TokenStream,
        code: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let (iteration, mut before, mut after) = (iteration(construct), Self::promises(construct), TokenStream::new());
        before.extend(construct.nest.is_some().then(|| self.identities(construct)));
        for &(Private { item, privacy, .. }, copy) in &privates.copies {
            if let Privacy::Linear(step) = privacy {
                let (copy, original, step) =
                    (self.place(&self.model.whole(copy)), self.item(item), step.map_or(quote!(1), |it| self.expr(it)));
                before.extend(once(
                    quote_spanned!(near(item.span())=> #copy = __omp::reduce::linear(#original, #step, #iteration);),
                ));
            }
        }
        for (index, Outcome { copy, combination, assignments, .. }) in privates.results.iter().enumerate() {
            let own = link(partial(construct), index);
            match combination.map(|combination| combination.overflow) {
                None if let Some(assignments) = assignments => {
                    let copy = self.place(&self.model.whole(*copy));
                    let note = quote!(#own = ::core::option::Option::Some((#iteration.number, #copy)););
                    assignments.iter().for_each(|&id| self.epilogues.entry(id).or_default().extend(note.clone()));
                }
                None => {
                    let copy = self.place(&self.model.whole(*copy));
                    after.extend(once(quote!(if #iteration.is_last { #own = ::core::option::Option::Some(#copy); })));
                }
                Some(Overflow::Tallied(_)) => {
                    self.tallies.insert(*copy, quote!(#own.1));
                    before.extend(self.redirect(*copy, Storage::Partial(quote!(#own.0))));
                }
                Some(Overflow::Checked | Overflow::Wraps | Overflow::WrapsIfSigned) => {
                    before.extend(self.redirect(*copy, Storage::Partial(own)))
                }
            }
        }
        let code = code(self);
        quote!(#before { #code } #after)
    }

    /// Makes the reducers. `current` makes a reference to a variable's present value from one to its place.
    pub(super) fn reducers(
        &self,
        construct: &Construct,
        privates: &Privates,
        current: impl Fn(&Outcome, TokenStream) -> TokenStream,
    ) -> TokenStream {
        let [original, a, b] = ["original", "a", "b"].map(hidden);
        let make = |(index, outcome @ Outcome { item, combination, .. }): (usize, &Outcome)| {
            let (span, place) = (near(item.span()), self.combined(item));
            let last = if outcome.assignments.is_some() { quote!(LastAssigned) } else { quote!(Last) };
            let made = combination.map_or(quote!(__omp::reduce::#last::new(#original)), |combination| {
                let mut variables = combination.local.map(|local| self.variables_of(local)).unwrap_or_default();
                let (identity, combine) = operation_with(&mut variables, combination, span);
                let declarations = variables.declarations;
                let reduction = quote_spanned! {span=>
                    { #declarations __omp::reduce::Reduction::new(#original, #identity, move |#a, #b| #combine) }
                };
                match (combination.overflow, combination.operator) {
                    _ if combination.scans => quote!(__omp::Scanned(#reduction, *#original)),
                    (Overflow::Tallied(_), operator) => {
                        let step =
                            step(if matches!(operator, Operator::Mul) { Operation::Mul } else { Operation::Add });
                        quote_spanned!(span=> __omp::overflow::Tallied::<#step, _>(#reduction))
                    }
                    (Overflow::Checked | Overflow::Wraps | Overflow::WrapsIfSigned, _) => reduction,
                }
            });
            let (reducer, current) =
                (name(format_args!("reducer_{index}"), construct), current(outcome, quote_spanned!(span=> &*#place)));
            quote!(let #reducer = { let #original = #current; #made };)
        };
        let counters = (0..privates.counters.len()).map(|index| name(format_args!("after_{index}"), construct));
        let reducers = privates.results.iter().enumerate().map(make);
        quote!(#(#reducers)* #(let #counters;)*)
    }

    /// Works out where the counters end. The spaces have been declared.
    pub(super) fn counters(construct: &Construct, privates: &Privates) -> TokenStream {
        let end = |(index, &(item, depth)): (usize, &(&crate::check::Item, usize))| {
            let (after, space) = (name(format_args!("after_{index}"), construct), &space_names(depth + 1)[depth]);
            quote_spanned!(near(item.span())=> #after = __omp::Progression::after(&#space);)
        };
        privates.counters.iter().enumerate().map(end).collect()
    }

    /// Puts `total`, and the counters' last values, into the variables.
    pub(super) fn deliver(
        &self,
        construct: &Construct,
        privates: &Privates,
        total: &Ident,
        delivery: Delivery,
    ) -> TokenStream {
        self.deliveries(construct, privates, total, delivery).into_iter().map(|(_, statement)| statement).collect()
    }

    /// Those statements, each with its variable.
    pub(super) fn deliveries(
        &self,
        construct: &Construct,
        privates: &Privates,
        total: &Ident,
        delivery: Delivery,
    ) -> Vec<(VariableId, TokenStream)> {
        let old = hidden("old");
        let change = |item: &crate::check::Item, known: Ident, new: TokenStream| {
            let (place, text) = (self.combined(item), &item.syntax.text);
            match delivery {
                Delivery::Through(region) => {
                    quote_spanned!(near(item.span())=> #region.change(#place, #text, |#old| #new);)
                }
                Delivery::Later(region) => quote_spanned! {near(item.span())=>
                    #total.change(
                        &mut #region,
                        __OmpConstruct,
                        (#place, #text),
                        #known,
                        |#known, #old, #total| #new,
                    );
                },
            }
        };
        let result = |(index, Outcome { item, combination, .. }): (usize, &Outcome)| {
            let (reducer, own) = (name(format_args!("reducer_{index}"), construct), link(total, index));
            let new = match combination.map(|combination| combination.overflow) {
                Some(Overflow::Tallied(Some(outer))) => {
                    let tally = &self.tallies[&outer];
                    quote!(#reducer.hand_on(#old, #own, &mut #tally))
                }
                // An overflow of the total is reported at the clause.
                _ => {
                    let reducer = in_place_of(item.span(), &reducer);
                    quote_spanned!(item.span()=> #reducer.finish(#old, #own))
                }
            };
            (item.place.variable, change(item, reducer, new))
        };
        let counter = |(index, &(item, _)): (usize, &(&crate::check::Item, usize))| {
            let after = name(format_args!("after_{index}"), construct);
            (item.place.variable, change(item, after.clone(), quote!(#after)))
        };
        privates
            .results
            .iter()
            .enumerate()
            .map(result)
            .chain(privates.counters.iter().enumerate().map(counter))
            .collect()
    }

    /// An update of a reduction's copy, which wraps if that is an integer.
    pub(super) fn update(&mut self, assignment: &Expr, update: &Update, overflow: Overflow) -> TokenStream {
        let (place, target) = (hidden("place"), self.expr(update.target));
        let operands: Vec<_> = (0..update.steps.len()).map(|index| hidden(format_args!("operand_{index}"))).collect();
        let values = self.list(update.steps.iter().map(|&(_, operand)| operand));
        let tally = if let Overflow::Tallied(Some(copy)) = overflow {
            self.tallies[&copy].clone()
        } else {
            untallied(overflow)
        };
        let steps = update.steps.iter().zip(&operands).map(|(&(operation, _), operand)| {
            let [left, right] = [quote!(*#place), quote!(#operand)].map(|side| in_place_of(assignment.span(), side));
            let [plain, compound] = [operation.symbol().to_owned(), format!("{}=", operation.symbol())]
                .map(|it| symbol(&it, assignment.mark));
            let written = match (update.is_compound, update.is_reversed) {
                (true, _) => quote!(#left #compound #right),
                (false, false) => quote!(#left = #left #plain #right),
                (false, true) => quote!(#left = #right #plain #left),
            };
            wrapping(operation, &place, operand, &tally, written, near(assignment.mark))
        });
        quote_spanned! {near(assignment.span())=>
            match (#(#values,)*) { (#(#operands,)*) => { let #place = &mut #target; #(#steps)* } }
        }
    }
}

/// Applies `operand` to what `place` points to: wrapping for integers, and else as it is `written`.
fn wrapping(
    operation: Operation,
    place: &Ident,
    operand: &Ident,
    tally: &TokenStream,
    written: TokenStream,
    span: Span,
) -> TokenStream {
    let step = step(operation);
    without_lint(quote_spanned! {span=>
        __omp::overflow::update::<#step, _, _, _>(#place, #operand, &mut #tally, |#place, #operand| #written)
    })
}

/// What stands for the tally where none is kept.
fn untallied(overflow: Overflow) -> TokenStream {
    match overflow {
        Overflow::Checked | Overflow::Wraps => quote!(()),
        Overflow::WrapsIfSigned => quote!(__omp::overflow::IfSigned),
        Overflow::Tallied(_) => quote!(<__omp::overflow::Estimate as ::core::default::Default>::default()),
    }
}

fn step(operation: Operation) -> TokenStream {
    let name = Ident::new(&format!("{operation:?}").to_uppercase(), Span::call_site());
    quote!({ __omp::overflow::step::#name })
}

/// The statement for an update that the expansion has spelled as `a = a + b`.
fn without_lint(update: TokenStream) -> TokenStream {
    quote!(#[allow(clippy::assign_op_pattern)] { #update; })
}

/// The identity, from a reference `original`, and the combination of `a` and `b`. An operator that
/// is idempotent starts from the original itself.
pub(super) fn operation(combination: Combination, span: Span) -> (TokenStream, TokenStream) {
    operation_with(&mut Variables::default(), combination, span)
}

/// The same for an operator whose declaration may use variables.
fn operation_with(
    variables: &mut Variables,
    Combination { operator, local, levels, is_compound, overflow, .. }: Combination,
    span: Span,
) -> (TokenStream, TokenStream) {
    let [original, a, b, place] = ["original", "a", "b", "place"].map(hidden);
    let apply = |operation: Operation| {
        // A generic type need only have the operator that the body uses.
        let [plain, compound] =
            [operation.symbol().to_owned(), format!("{}=", operation.symbol())].map(|it| symbol(&it, span));
        let written = if is_compound {
            quote_spanned!(span=> *#place #compound #b)
        } else {
            quote_spanned!(span=> *#place = *#place #plain #b)
        };
        let applied = match overflow {
            Overflow::Checked => without_lint(written),
            _ => wrapping(operation, &place, &b, &untallied(overflow), written, span),
        };
        quote_spanned!(span=> { let mut #a = #a; let #place = &mut #a; #applied #a })
    };
    let zero = quote_spanned!(span=> (&__omp::probe::Probe(#original)).omp_zero());
    let comparable =
        quote_spanned!(span=> __omp::reduce::one_value((&__omp::probe::Probe(#original)).omp_rank(), #original));
    let truth = |value: bool| quote_spanned!(span=> __omp::reduce::truth(#original, #value));
    let element = match operator {
        Operator::Add => (zero, apply(Operation::Add)),
        Operator::BitXor => (zero, apply(Operation::BitXor)),
        Operator::Mul => (quote_spanned!(span=> __omp::probe::one(#original)), apply(Operation::Mul)),
        Operator::BitAnd => (quote!(*#original), apply(Operation::BitAnd)),
        Operator::BitOr => (quote!(*#original), apply(Operation::BitOr)),
        Operator::And => (truth(true), quote_spanned!(span=> __omp::reduce::and(#a, #b))),
        Operator::Or => (truth(false), quote_spanned!(span=> __omp::reduce::or(#a, #b))),
        Operator::Min => (comparable, quote_spanned!(span=> __omp::reduce::min(#a, #b))),
        Operator::Max => (comparable, quote_spanned!(span=> __omp::reduce::max(#a, #b))),
        Operator::Declared(_) if let Some(local) = local => variables.operation(local.syntax, [&original, &a, &b]),
        Operator::Declared(name) => (
            quote_spanned!(span=> <#name as __omp::reduce::Declared<_>>::identity(#original)),
            quote_spanned!(span=> <#name as __omp::reduce::Declared<_>>::combine(#a, #b)),
        ),
    };
    (0..levels).fold(element, |(identity, combine), _| {
        (
            quote_spanned!(span=> __omp::reduce::each(#original, |#original| #identity)),
            quote_spanned!(span=> __omp::reduce::pairwise(#a, #b, |#a, #b| #combine)),
        )
    })
}
