//! The checks that make a variable of the wrong type one error. The runtime's module of this name tells how.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Type};

use super::Emitter;
use super::tokens::{hidden, mapper_type, near, relocated};
use crate::check::{Holds, Intent, Item, Place, Shows};
use crate::plan::Lowering;
use crate::plan::access::Access;
use crate::plan::captures::{Capture, Captures, View};
use crate::plan::lists::Entry;
use crate::plan::mapping::Transfer;
use crate::plan::region::Run;

/// How a launch passes a variable.
#[derive(Clone, Copy)]
pub(super) enum Passing {
    Whole,
    Indexed {
        writes: bool,
    },
    /// To threads that write it by so many indices at once.
    SharedOut(usize),
}

impl Passing {
    pub(super) fn of(captures: &Captures, capture: usize) -> Self {
        match captures.all[capture].view {
            View::Read | View::Write | View::Guarded | View::Callable => Self::Whole,
            View::Window => Self::Indexed { writes: false },
            View::WindowMut => Self::Indexed { writes: true },
            View::Cells => Self::SharedOut(captures.rank(capture).unwrap_or(1)),
        }
    }
}

/// An expression that compiles only if the runtime admits a use of a variable, unless none is needed.
pub(super) struct Admission(Option<TokenStream>);

impl Admission {
    fn of(a_use: TokenStream, span: Span) -> Self {
        let (span, device) = (near(span), quote!(<__omp::admission::Device as __omp::admission::Takes<_, _>>));
        let device = relocated(device, span);
        Self(Some(quote_spanned!(span=> #device::take((&&&&&#a_use).omp_verdict()))))
    }

    /// `value` as an operand, or else something of which rustc reports no more errors.
    pub(super) fn pass(&self, value: TokenStream, span: Span) -> TokenStream {
        match &self.0 {
            Some(admitted) => quote_spanned!(near(span)=> #admitted.pass(#value)),
            None => quote_spanned!(near(span)=> (#value)),
        }
    }

    /// The same for a variable whose method takes `&mut self`.
    pub(super) fn lend(&self, receiver: &Ident, span: Span) -> TokenStream {
        if self.0.is_some() { self.pass(quote!(&mut #receiver), span) } else { quote!(#receiver) }
    }
}

/// The statement that checks the value of a function which is a region, if its type could be a pointer.
pub(super) fn returned(value: &Ident, written: &TokenStream) -> Option<TokenStream> {
    let is_no_pointer = |it: Type| matches!(it, Type::Tuple(_)) || Shows::of_type(&it) == Shows::Number;
    (!syn::parse2(written.clone()).is_ok_and(is_no_pointer)).then(|| {
        let Admission(admitted) = Admission::of(quote!(__omp::admission::as_returned(&#value)), written.span());
        quote!(#admitted;)
    })
}

/// A call that bounds a region's value, with its errors at the return type, if there is one.
pub(super) fn returning(call: TokenStream, written: Option<&TokenStream>) -> TokenStream {
    let Some(span) = written.map(|written| near(written.span())) else { return call };
    let respan = |mut token: TokenTree| {
        token.set_span(span);
        token
    };
    call.into_iter().map(respan).collect()
}

impl Emitter<'_> {
    /// For the launch to pass `variable`, which stands for `place`.
    pub(super) fn passed(&self, place: &Place, variable: &TokenStream, transfer: &Transfer, how: Passing) -> Admission {
        let is_sure = match how {
            Passing::Whole => self.surely_crosses(place, transfer.mapper, false),
            Passing::Indexed { writes } => self.surely_crosses(place, transfer.mapper, writes),
            Passing::SharedOut(rank) => {
                let is_row = rank == 1 && self.model[place.variable].shows.is_row();
                is_row && self.surely_crosses(place, transfer.mapper, true)
            }
        };
        self.unless(is_sure, place, || {
            let (launch, mapper, span) = (hidden("launch"), mapper_type(transfer.mapper), near(place.span()));
            match how {
                Passing::Whole => quote_spanned!(span=> #launch.as_whole::<#mapper, _>(&#variable)),
                Passing::Indexed { writes } => {
                    quote_spanned!(span=> #launch.as_indexed::<#mapper, #writes, _>(&#variable))
                }
                Passing::SharedOut(rank) => {
                    quote_spanned!(span=> #launch.as_shared_out::<#mapper, #rank, _>(&#variable))
                }
            }
        })
    }

    /// For the host to ask the length of what `borrow` refers to, which lies in `place`.
    pub(super) fn measured(&self, place: &Place, borrow: &Ident, transfer: &Transfer) -> Admission {
        self.unless(self.surely_crosses(place, transfer.mapper, false), place, || {
            let mapper = mapper_type(transfer.mapper);
            quote!(__omp::admission::as_measured::<#mapper, _>(#borrow))
        })
    }

    /// The `&mut` to a variable that takes a construct's result.
    pub(super) fn combined(&self, item: &Item) -> TokenStream {
        let (span, place) = (near(item.span()), self.item(item));
        let borrow = quote_spanned!(span=> #place.omp_reborrow());
        let is_number = self.model[item.place.variable].shows == Shows::Number;
        let a_use = || quote_spanned!(span=> __omp::admission::as_combined(&*#borrow));
        self.unless(is_number, &item.place, a_use).pass(borrow, span)
    }

    /// For a reduction over the elements of `item`.
    pub(super) fn combined_each(&self, item: &Item) -> Admission {
        self.unless(self.surely_crosses(&item.place, None, true), &item.place, || {
            let place = self.item(item);
            quote_spanned!(near(item.span())=> __omp::admission::as_combined_each(&#place))
        })
    }

    /// For a list to add `entry`, which has been borrowed as `item`.
    pub(super) fn listed(&self, entry: &Entry, item: &Ident, must_write: bool) -> Admission {
        // The rows within a section need not be mappable themselves.
        let is_nested = entry.section.is_some_and(|section| section.dimensions.len() > 1);
        self.unless(is_nested || self.surely_crosses(&entry.place, entry.mapper, must_write), &entry.place, || {
            let mapper = mapper_type(entry.mapper);
            quote!(#item.as_listed::<#mapper, #must_write>())
        })
    }

    /// Whether a method, or a function that is given a `&mut`, could change a variable that threads only read.
    pub(super) fn may_change_shared(&self, access: &Access, capture: &Capture) -> bool {
        let variable = &self.model[access.place.variable];
        let may_reborrow = variable.holds == Holds::Exclusive && access.place.is_variable() && access.is_whole();
        !capture.is_rebound && (may_reborrow || (access.intent == Intent::Method && variable.may_write()))
    }

    /// Most variables are declared as numbers or their slices, and cost the compiler no check.
    fn surely_crosses(&self, place: &Place, mapper: Option<&Ident>, writes: bool) -> bool {
        let variable = &self.model[place.variable];
        variable.is_numeric && mapper.is_none() && (!writes || variable.may_write())
    }

    fn unless(&self, is_needless: bool, place: &Place, a_use: impl FnOnce() -> TokenStream) -> Admission {
        if is_needless {
            return Admission(None);
        }
        // rustc reports a bound that fails again at the same token only once.
        let first = self.crossing_places().find(|other| *other == place).unwrap_or(place);
        Admission::of(a_use(), first.members.last().map_or(first.span(), Spanned::span))
    }

    /// What the function's directives map or pass, in the order of the source.
    fn crossing_places(&self) -> impl Iterator<Item = &Place> {
        self.model.constructs().iter().flat_map(|construct| {
            let (entries, captures, rows): (&[Entry], _, _) = match self.plan.lowerings.get(&construct.id) {
                Some(Lowering::Data(entries, ..) | Lowering::Move(entries, _)) => (entries, None, None),
                Some(Lowering::Region(region)) => match &region.run {
                    Run::Kernel { captures, .. } => (&region.entries, Some(&**captures), None),
                    Run::Hoisted(_) => (&region.entries, None, None),
                },
                Some(Lowering::Launch(launch)) => (&[], Some(&launch.captures), Some(&launch.rows)),
                _ => (&[], None, None),
            };
            let rows = rows.into_iter().flat_map(|rows| rows.values()).map(|row| &row.place);
            let captured = captures.into_iter().flat_map(|captures| &captures.all).map(|capture| &capture.place);
            entries.iter().map(|entry| &entry.place).chain(rows).chain(captured)
        })
    }
}
