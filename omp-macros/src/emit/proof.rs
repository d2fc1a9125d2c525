//! The code with which a launch proves its indices in bounds and apart, and the body checks the premises.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;

use super::Emitter;
use super::accesses::handle;
use super::guesses::guessed_term;
use super::tokens::{all, hidden, near, option, site, variant};
use crate::parse::print::symbol;
use crate::plan::access::{Access, Axis, Constant, Index, InnerLoop, Level, Mirror, Polynomial, Term, Width};
use crate::plan::captures::{Capture, Captures, View};
use crate::plan::proof::{Bounds, Signs};
use crate::plan::races::{Meeting, is_sure};

/// The most accesses that a device's message names, which it cannot put together when it runs.
const MOST_NAMED: usize = 4;

/// The variables of one construct's proof.
#[derive(Clone, Copy)]
pub(super) struct Symbols<'c, 'a>(pub &'c Captures<'a>);

/// How a polynomial is evaluated: checked, for a proof, or wrapping, in the body.
#[derive(Clone, Copy)]
enum Arithmetic {
    Exact,
    Wrapped,
}

impl<'c> Symbols<'c, '_> {
    fn name(self, what: impl std::fmt::Display) -> Ident {
        hidden(format_args!("{what}_{}", self.0.construct.id.0))
    }

    pub fn axis(self, axis: usize) -> Ident {
        self.name(format_args!("axis_{axis}"))
    }

    fn counter(self, axis: usize) -> Ident {
        self.name(format_args!("counter_{axis}"))
    }

    fn term(self, term: usize) -> Ident {
        self.name(format_args!("term_{term}"))
    }

    /// Whether an inner loop's range is as it was analysed.
    pub fn is_within(self, axis: usize) -> Ident {
        self.name(format_args!("is_within_{axis}"))
    }

    /// Whether two accesses are apart only by the conditions around them.
    pub fn needs_guards(self) -> Ident {
        self.name("needs_guards")
    }

    /// Whether this is the copy of the body for a launch that has proved its bounds.
    pub fn proof(self) -> Ident {
        self.name("proof")
    }

    pub fn wrapped(self, polynomial: &Polynomial) -> TokenStream {
        self.evaluate(polynomial, Arithmetic::Wrapped)
    }

    fn evaluate(self, polynomial: &Polynomial, arithmetic: Arithmetic) -> TokenStream {
        let (number, field) = match arithmetic {
            Arithmetic::Exact => (quote!(__omp::Exact), quote!(exact)),
            Arithmetic::Wrapped => (quote!(__omp::Wrapped), quote!(wrapped)),
        };
        let term = |&term: &usize| match &self.0.analysis.terms[term] {
            Term::Derived(derivation, left, right, width) => {
                let ([left, right], width) =
                    ([left, right].map(|it| self.evaluate(it, arithmetic)), self.width(*width));
                let derivation = variant(derivation);
                quote!(#left.derive(__omp::Derivation::#derivation, #right, #width))
            }
            _ => {
                let variable = self.term(term);
                quote!(#variable.#field)
            }
        };
        let monomials = polynomial.0.iter().map(|((axis, terms), &factor)| {
            let variable = axis.map(|axis| self.axis(axis)).map(|variable| quote!(#variable));
            let constant = (factor != 1 || (axis.is_none() && terms.is_empty())).then(|| quote!(#number::of(#factor)));
            constant
                .into_iter()
                .chain(terms.iter().map(term))
                .chain(variable)
                .reduce(|left, right| quote!(#left * #right))
        });
        if polynomial.0.is_empty() { quote!(#number::of(0)) } else { quote!((#(#monomials)+*)) }
    }

    fn width(self, width: Width) -> TokenStream {
        match width {
            Width::Signed => quote!(__omp::Width::I64),
            Width::Unsigned => quote!(__omp::Width::U64),
            Width::OfTerm(term) => {
                let term = self.term(term);
                quote!(#term.width)
            }
        }
    }

    pub fn mirror(self, mirror: &Mirror) -> TokenStream {
        match mirror {
            Mirror::Polynomial(polynomial) => self.wrapped(polynomial),
            Mirror::Counter(axis) => quote::ToTokens::into_token_stream(self.counter(*axis)),
            Mirror::Ring(left, operation, right) => {
                let (left, right) = (self.mirror(left), self.mirror(right));
                let symbol = symbol(operation.symbol(), proc_macro2::Span::call_site());
                quote!((#left #symbol #right))
            }
            Mirror::Derived(derivation, left, right, width) => {
                let (left, right, width, derivation) =
                    (self.mirror(left), self.mirror(right), self.width(*width), variant(derivation));
                quote!(#left.derive(__omp::Derivation::#derivation, #right, #width))
            }
        }
    }

    /// The conditions that the analysis has taken to hold of an axis.
    pub fn guard(self, axis: usize) -> Option<TokenStream> {
        let axis @ Axis::Guarded { value, at_least, below } = &self.0.analysis.axes[axis] else { return None };
        let (signs, proof, value) = (self.0.proof.signs(axis), self.proof(), self.wrapped(value));
        let [least, below] = [at_least, below].map(|bound| bound.as_ref().map(|bound| self.wrapped(bound)));
        let lower = least.as_ref().map(|least| {
            let unsigned = signs.value.map(|_| quote!(| #proof.shows(#value.index() >= #least.index())));
            quote!((!#value.is_below(#least) #unsigned))
        });
        let upper = below.map(|below| {
            let unsigned = signs.limit.map(|_| quote!(| #proof.shows(#value.index() < #below.index())));
            quote!((#value.is_below(#below) #unsigned))
        });
        let width = signs.width.map(|width| self.wrapped(&width));
        let at_once = width.map(|width| quote!(| #proof.shows((#value - #least).index() < #width.index())));
        let each = all(lower.into_iter().chain(upper));
        Some(quote!(((#each) #at_once)))
    }

    /// The conditions that only one team or thread makes an access.
    pub fn pins(self, access: &'c Access) -> impl Iterator<Item = TokenStream> {
        access.context.concurrency.pins.iter().map(move |(axis, value)| {
            let (variable, value) = (self.axis(*axis), self.wrapped(value));
            quote!(#variable.equals(#value))
        })
    }

    /// Whether `range` lies in the axis of this loop.
    pub fn check_range(self, InnerLoop { start, end, ends_there, .. }: &InnerLoop, range: &Ident) -> TokenStream {
        let ([start, end], has_casts) = ([start, end].map(|bound| self.mirror(&bound.mirror)), self.0.proof.has_casts);
        let proof = self.proof();
        quote!(#proof.is_within::<#has_casts, #ends_there, _>(&#range, #start, #end))
    }

    /// Declares the axis of an inner loop whose variable has the value of `item`.
    pub fn bind(self, InnerLoop { axis, offset, .. }: &InnerLoop, item: &TokenStream) -> TokenStream {
        let (counter, variable, offset) = (self.counter(*axis), self.axis(*axis), self.wrapped(offset));
        quote!(let #counter = __omp::Integer::wrapped(#item); let #variable = #counter - #offset;)
    }

    /// The same for a `usize` that counts from 0, and is compared with the axis's end each time.
    pub fn bind_and_check(self, each: &InnerLoop, count: &TokenStream) -> TokenStream {
        let (bound, is_within, end) =
            (self.bind(each, count), self.is_within(each.axis), self.mirror(&each.end.mirror));
        quote!(#bound let #is_within = #end.exceeds(#count);)
    }

    /// A team's tables are arrays, and the others' slices.
    fn list(self, items: impl Iterator<Item = TokenStream>) -> TokenStream {
        if self.0.level == Level::Team { quote!([#(#items),*]) } else { quote!(&[#(#items),*] as &[_]) }
    }

    pub fn form(self, polynomial: &Polynomial) -> TokenStream {
        let exact = |axis| self.evaluate(&polynomial.stride(axis), Arithmetic::Exact);
        let is_listed = |&axis: &usize| self.0.level == Level::Team || polynomial.axes() >> axis & 1 == 1;
        let strides = (0..self.0.analysis.axes.len()).filter(is_listed).map(|axis| {
            let stride = exact(Some(axis));
            quote!((#axis, #stride))
        });
        let (offset, strides) = (exact(None), self.list(strides));
        let typed = (self.0.level != Level::Team).then(|| quote!(::<&[(usize, __omp::Exact)]>));
        quote!(__omp::Form #typed { offset: #offset, strides: #strides })
    }

    fn accesses<'i>(self, all: impl Iterator<Item = (Vec<&'i Polynomial>, u64)>) -> TokenStream {
        let access = |(indices, enclosing): (Vec<&Polynomial>, u64)| {
            let forms = self.list(indices.into_iter().map(|index| self.form(index)));
            quote!(__omp::Indexing { indices: #forms, enclosing: #enclosing })
        };
        let all = all.map(access);
        quote!(&[#(#all),*])
    }

    /// Describes the axes. `spaces` are the construct's own loops.
    pub fn nest(self, spaces: &[Ident], is_from_host: bool) -> TokenStream {
        let (nest, axes) = (hidden("nest"), &self.0.analysis.axes);
        let bound =
            |bound: &Option<Polynomial>| option(bound.as_ref().map(|bound| self.evaluate(bound, Arithmetic::Exact)));
        let described = axes.iter().enumerate().filter_map(|(number, axis)| match axis {
            Axis::Own { depth, .. } if self.0.construct.nest.iter().any(|nest| !nest.coordinates().is_empty()) => {
                let space = &spaces[0];
                Some(quote!(#nest.set(#number, #space.coordinate(#depth));))
            }
            Axis::Own { depth, .. } => {
                let space = &spaces[*depth];
                Some(quote!(#nest.set(#number, __omp::Space::axis(&#space));))
            }
            _ if !self.0.proof.axes.contains(&number) => None,
            Axis::Between { start, end, .. } => {
                let (start, end) = (self.form(start), self.form(end));
                Some(quote!(#nest.between(#number, &#start, &#end);))
            }
            Axis::Guarded { value, at_least, below } => {
                let (value, at_least, below) = (self.form(value), bound(at_least), bound(below));
                Some(quote!(#nest.guarded(#number, &#value, #at_least, #below);))
            }
            Axis::Opaque(_) => None,
        });
        let count = axes.len();
        let kind = if is_from_host { quote!(HostNest) } else { quote!(Nest::<#count>) };
        quote! {
            #[allow(unused_mut)]
            let mut #nest = __omp::#kind::new(#count);
            #(#described)*
        }
    }

    /// The outcome of a capture's proof: whether it has needed the conditions, or `None` if it has failed.
    fn outcome(self, capture: usize) -> Ident {
        self.name(format_args!("outcome_{capture}"))
    }

    pub fn is_proved(self, capture: usize) -> TokenStream {
        let outcome = self.outcome(capture);
        if self.0.all[capture].verdict.meetings.is_empty() { quote!(true) } else { quote!(#outcome.is_some()) }
    }

    /// Tries to prove that all writes are apart. It follows [`nest`](Self::nest).
    pub fn separation(self, is_from_host: bool) -> TokenStream {
        let captures = self.0.all.iter().enumerate().filter(|(_, capture)| !capture.verdict.meetings.is_empty());
        let (outcomes, proofs): (Vec<_>, Vec<_>) =
            captures.map(|(index, capture)| (self.outcome(index), self.separate(capture, is_from_host))).unzip();
        let needs_guards = self.needs_guards();
        quote!(#(let #outcomes = #proofs;)* let #needs_guards = false #(| #outcomes.unwrap_or(false))*;)
    }

    fn separate(self, Capture { place, verdict, claims, .. }: &Capture, is_from_host: bool) -> TokenStream {
        let accesses: Vec<_> = verdict.forms.iter().map(|&number| &self.0.analysis.accesses[number]).collect();
        let indices =
            || accesses.iter().map(|it| (it.affine(verdict.levels).unwrap_or_default(), it.context.enclosing));
        let table = |form: fn(&Index) -> &Polynomial| {
            self.accesses(indices().map(|(all, enclosing)| (all.into_iter().map(form).collect(), enclosing)))
        };
        let has_guards = indices().flat_map(|(all, _)| all).any(|index| !index.guards.is_empty());
        let (plain, guarded) =
            (table(|index| &index.unguarded), option(has_guards.then(|| table(|index| &index.proved))));
        let meetings = verdict.meetings.iter().map(|Meeting { writes, others, parallel }| {
            let [writes, others] = [writes, others].map(|std::ops::Range { start, end }| quote!(#start..#end));
            quote!(__omp::Meeting { writes: #writes, others: #others, parallel: #parallel })
        });
        let (nest, table) = (
            hidden("nest"),
            quote!(&__omp::Accesses { plain: #plain, guarded: #guarded, meetings: &[#(#meetings),*] }),
        );
        if is_from_host {
            let sites = accesses.iter().map(|access| {
                let (site, is_sure) = (site(&access.text(), access.place.span()), is_sure(access, &self.0.analysis));
                quote!((#site, #is_sure))
            });
            let (launch, name) = (hidden("launch"), place.to_string());
            return quote_spanned!(near(place.span())=> #launch.separate(&#nest, #table, #name, &[#(#sites),*]));
        } else if claims.is_some() {
            return quote!(#nest.separate(#table).ok());
        }
        let mut named: Vec<_> = accesses.iter().take(MOST_NAMED).map(|it| format!("`{}`", it.text())).collect();
        named.extend((accesses.len() > MOST_NAMED).then(|| "others".to_owned()));
        let message = format!(
            "data race: two iterations could touch the same element through {}: \
             with these strides and extents their indices overlap or overflow",
            named.join(" and ").replace('{', "{{").replace('}', "}}")
        );
        let refusal = quote_spanned!(accesses[0].place.span()=> ::core::panic!(#message));
        quote!((match #nest.separate(#table) {
            ::core::result::Result::Ok(it) => ::core::option::Option::Some(it),
            ::core::result::Result::Err(_) => #refusal,
        }))
    }

    /// Whether the body may run without checking its affine indices. It follows [`nest`](Self::nest).
    pub fn in_bounds(self) -> TokenStream {
        let (nest, proof, analysis) = (hidden("nest"), &self.0.proof, &self.0.analysis);
        let has_casts = proof.has_casts;
        let rows = proof.bounds.iter().flat_map(|Bounds { capture, level, indices, has_checked_indices }| {
            let handle = handle(self.0, *capture);
            let table = self.accesses(indices.iter().map(|(index, enclosing)| (vec![index], *enclosing)));
            let fit =
                (!indices.is_empty()).then(|| quote!(#nest.all_fit(#table, #handle.omp_bounds(#level), #has_casts)));
            fit.into_iter().chain(has_checked_indices.then(|| quote!(#handle.omp_starts_at_zero())))
        });
        let ranges = proof.loops(analysis).map(|InnerLoop { start, end, .. }| {
            let [start, end] = [start, end].map(|bound| self.form(&bound.polynomial));
            quote!(#nest.is_plain_range(&#start, &#end, #has_casts))
        });
        let signs = proof.axes.iter().map(|&axis| proof.signs(&analysis.axes[axis]));
        let signs = signs.flat_map(|Signs { value, limit, width }| [value, limit, width]).flatten();
        let signs = signs.map(|polynomial| self.form(&polynomial)).map(|form| quote!(#nest.is_natural(&#form)));
        all(rows.chain(ranges).chain(signs))
    }
}

impl Emitter<'_> {
    /// Reads the terms. The same statements serve the launch and the body, whose handles have the same names.
    pub(super) fn terms(&self, captures: &Captures) -> TokenStream {
        let probe = |source: TokenStream, is_length: bool| {
            let method = if is_length { quote!(omp_length) } else { quote!(omp_value) };
            quote!((&__omp::probe::Probe(&#source)).#method())
        };
        let of_place =
            |place, views: &[View], is_length| match captures.find(place, views).map(|it| handle(captures, it)) {
                _ if captures.level == Level::Team => probe(self.place(place), is_length),
                Some(handle) => probe(quote!(#handle), is_length),
                None => probe(quote!(()), is_length),
            };
        let (shape, threads) = (hidden("shape"), hidden("threads"));
        let read = |&number: &usize| {
            let value = match &captures.analysis.terms[number] {
                Term::Value(place) => of_place(place, &[View::Read], false),
                Term::Length(place) => of_place(place, &[View::Cells, View::Window], true),
                Term::Constant(Constant { path, items, is_length }) => items.iter().rfold(
                    probe(quote!(#path), *is_length),
                    |inner, items| quote!({ #(#[allow(unused)] #items)* #inner }),
                ),
                &Term::League { capture, view, is_length } => {
                    let league =
                        self.kernels.iter().find(|it| it.level == Level::League).expect("a team is in a league");
                    let (handle, star) =
                        (handle(league, capture), (is_length && view == View::Read).then(|| quote!(*)));
                    probe(quote!(#star #handle), is_length)
                }
                Term::Teams => probe(quote!(#shape.0), false),
                Term::ThreadLimit => probe(quote!(#shape.1), false),
                Term::Threads => probe(quote!(#threads), false),
                Term::Extent(depth) => probe(quote!(#shape[#depth]), false),
                &Term::Guessed { guess, axis } => guessed_term(captures, guess, axis),
                Term::Derived(..) => return None,
            };
            let variable = Symbols(captures).term(number);
            Some(quote!(let #variable = #value;))
        };
        captures.proof.terms.iter().filter_map(read).collect()
    }
}
