//! The `atomic` directive.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::Emitter;
use super::accesses::handle;
use super::claims::unproved;
use super::tokens::{hidden, in_place_of, near, variant};
use crate::check::{Atomic, AtomicAction, Construct, Intent, Moment};
use crate::parse::print::{Print, as_written};
use crate::parse::tree::{Expr, Kind};

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, construct: &Construct) -> TokenStream {
        let Atomic { place, action, order, delivery } = construct.atomic.as_ref().expect("it was checked");
        let ([operand, old, value, compute, rivals], order) =
            (["operand", "old", "value", "compute", "rivals"].map(hidden), variant(order));
        // Errors show this variable as the place.
        let span = near(place.span());
        let order = match construct.clauses.order {
            Some(_) => quote!(::core::sync::atomic::Ordering::#order),
            None => default_order(action),
        };
        let pointer = Ident::new("__omp_pointer", span);
        let atomic = quote_spanned!(span=> __omp::atomic::Atomic);
        let changes = !matches!(action, AtomicAction::Read);
        let address = self.shared_address(construct.id, changes.then_some(&rivals)).unwrap_or_else(|| {
            // Its thread can borrow it by Rust's own rules.
            let place = self.expr(place);
            if changes {
                quote_spanned!(span=> ::core::ptr::from_mut(&mut #place))
            } else {
                quote_spanned!(span=> ::core::ptr::from_ref(&#place).cast_mut())
            }
        });
        let locate = quote! {
            let #rivals = <__omp::atomic::Rivals as ::core::default::Default>::default(); let #pointer = #address;
        };
        // Each gives the old value and the new.
        let performed = match action {
            AtomicAction::Read => {
                quote!({ #locate let #old = unsafe { #atomic::read(#pointer, #order) }; (#old, #old) })
            }
            AtomicAction::Write(given) => {
                let given = self.expr(given);
                quote! {
                    {
                        let #operand = #given;
                        #locate unsafe { #atomic::write(#pointer, #operand, #order) }
                    }
                }
            }
            AtomicAction::Apply(operation, given) => {
                let type_check = ["And", "Or", "Xor"].contains(operation).then(|| quote!(let _ = #operand & #operand;));
                let (operation, given) = (Ident::new(operation, Span::call_site()), self.expr(given));
                let operation = quote!(__omp::atomic::Operation::#operation);
                quote!({
                    let #operand = #given;
                    #type_check
                    #locate
                    let #old = unsafe {
                        #atomic::apply_among(#rivals, #pointer, #operation, #operand, #order)
                    };
                    (#old, #atomic::applied(#old, #operation, #operand))
                })
            }
            AtomicAction::Retry { change, occurrences, operand: given } => {
                let evaluated = self.list(*given);
                let parts = change.all().into_iter().filter(|part| occurrences.contains(&part.id));
                let named = parts
                    .map(|part| (part, in_place_of(part.span(), &value)))
                    .chain(given.map(|it| (it, in_place_of(it.span(), &operand))));
                let change = self.substituting(named.collect::<Vec<_>>(), |this| this.expr(change));
                quote!({
                    #(let #operand = #evaluated;)*
                    #locate
                    let #compute = __omp::atomic::change(#pointer, |mut #value| { #change; #value });
                    unsafe { __omp::atomic::replace(#pointer, #order, #compute) }
                })
            }
        };
        let Some((statements, replaced, moment)) = delivery else { return quote!(let _ = #performed;) };
        let which = syn::Index::from(usize::from(matches!(moment, Moment::After)));
        self.substitutions.insert(*replaced, quote!((#performed).#which));
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    /// An assignment to a scalar that threads [hand over](crate::plan::handover).
    pub(super) fn relaxed_assignment(&mut self, expr: &Expr) -> Option<TokenStream> {
        let Kind::Assign(place, _, given) = &expr.kind else { return None };
        let (captures, number) = self.served(place.id).filter(|(captures, it)| captures.served[*it].is_relaxed)?;
        let (capture, [operand, value, compute]) =
            (captures.served[number].capture?, ["operand", "value", "compute"].map(hidden));
        let mut writes =
            captures.accesses_of(capture).filter(|(it, served)| it.intent == Intent::Write && served.is_relaxed);
        let warning = writes.next().filter(|(first, _)| first.id == place.id).map(|(first, _)| {
            let cause = format!("no proof can follow how threads take turns at `{}`", first.place);
            unproved(
                &format!("{cause}, so each access to it is atomic; if that is meant, put `atomic` on each"),
                place.span(),
            )
        });
        let named = [(&**place, in_place_of(place.span(), &value)), (&**given, in_place_of(given.span(), &operand))];
        let (given, change) = (self.expr(given), self.substituting(named, |this| as_written(this, expr)));
        let view = handle(captures, capture);
        Some(quote_spanned!(near(place.span())=> {
            #warning
            let #operand = #given;
            #[allow(unused_assignments, unused_variables)]
            let #compute = __omp::atomic::change(#view.omp_pointer(), |mut #value| { #change; #value });
            unsafe { __omp::atomic::replace(#view.omp_pointer(), ::core::sync::atomic::Ordering::Relaxed, #compute) };
        }))
    }
}

/// The order that the module `requires`, as far as this action can have it.
fn default_order(action: &AtomicAction) -> TokenStream {
    let order = quote!((&__omp::Requirements).omp_atomic_default_mem_order());
    match action {
        AtomicAction::Read => quote!(__omp::requires::for_read(#order)),
        AtomicAction::Write(_) => quote!(__omp::requires::for_write(#order)),
        AtomicAction::Apply(..) | AtomicAction::Retry { .. } => order,
    }
}
