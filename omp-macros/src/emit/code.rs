//! The user's own code, with each variable where the plan has put it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Ident, Pat};

use super::tokens::{hidden, in_place_of, near};
use super::{Emitter, Storage};
use crate::check::{Body, Construct, Heap, Item, Model, Origin, Place, Supplier, VariableId, Vouched};
use crate::parse::Invocation;
use crate::parse::print::{self, Print};
use crate::parse::tree::{Expr, Kind, Let, Statement};
use crate::plan::tasks::GuardSite;

impl Print for Emitter<'_> {
    fn replace(&mut self, expr: &Expr) -> Option<TokenStream> {
        match (self.substitutions.get(&expr.id), self.evaluations.and_then(|all| all.get(&expr.id))) {
            (Some(substitute), _) => Some(substitute.clone()),
            (None, Some(evaluation)) => Some(self.evaluation(expr, evaluation)),
            (None, None) => self.lowered(expr),
        }
    }

    fn statements(&mut self, statements: &[Statement]) -> TokenStream {
        let is_guarded = |statement: &Statement| self.plan.guards.contains_key(&GuardSite::From(statement.id()));
        let (before, held) = statements.split_at(statements.iter().position(is_guarded).unwrap_or(statements.len()));
        // Items stay where the statements before can see them.
        let (items, held): (Vec<_>, Vec<_>) = held.iter().partition(|it| matches!(it, Statement::Item(..)));
        self.guarded(&before.iter().chain(items).chain(held).collect::<Vec<_>>())
    }
}

impl<'a> Emitter<'a> {
    /// The statements, of which any may start a guard for the rest.
    fn guarded(&mut self, statements: &[&Statement]) -> TokenStream {
        let (mut tokens, mut outer) = (TokenStream::new(), Vec::new());
        for (at, statement) in statements.iter().enumerate() {
            for site in self.plan.releases.get(&statement.id()).into_iter().flatten() {
                tokens.extend(self.release(&self.plan.guards[site], outer.pop().expect("the guard has started here")));
            }
            let site = GuardSite::From(statement.id());
            if self.plan.releases.values().any(|released| released.contains(&site)) {
                outer.push(self.storage.clone());
                tokens.extend(self.hold_until_released(&self.plan.guards[&site]));
            } else if let Some(guard) = self.plan.guards.get(&site) {
                let (landing, held) = self.hold(guard, |this| {
                    let (first, rest) = (this.statement(statement), this.guarded(&statements[at + 1..]));
                    quote!({ #first #rest })
                });
                return quote!(#tokens #landing #held);
            }
            tokens.extend(self.statement(statement));
        }
        tokens
    }

    /// What `expr` becomes wherever it is evaluated, if not its own tokens.
    pub(super) fn lowered(&mut self, expr: &Expr) -> Option<TokenStream> {
        match &expr.kind {
            Kind::Path(_) | Kind::Field(..) => {
                let Some(place) = self.model.place(expr) else { return self.field_of_element(expr) };
                self.access(expr.id, &place).or_else(|| self.redirected(&place))
            }
            Kind::Deref(inner) => {
                let is_partial = matches!(self.storage.get(&self.model.variable(inner)?)?, Storage::Partial(_));
                is_partial.then(|| self.expr(inner))
            }
            Kind::Index(..) => self.indexed(expr),
            Kind::Assign(..) if let Some(epilogue) = self.epilogues.remove(&expr.id) => {
                let assignment = self.lowered(expr).unwrap_or_else(|| print::as_written(self, expr));
                Some(quote!({ #assignment; #epilogue }))
            }
            Kind::Assign(..) => match self.plan.updates.get(&expr.id) {
                Some(&(update, overflow)) => Some(self.update(expr, update, overflow)),
                None => self.relaxed_assignment(expr).or_else(|| self.compound_assignment(expr)),
            },
            Kind::For(each) => self.serial_loop(expr, each),
            Kind::Closure { is_move: true, .. } => self.move_closure(expr),
            Kind::Macro(invocation) if let Some(declaration) = &invocation.reduction => {
                self.is_written_out(declaration).then(|| quote!({}))
            }
            Kind::Macro(invocation) if invocation.definition.is_some() => self.own_macro(invocation),
            Kind::Macro(invocation) => {
                let name = invocation.standard_name().filter(|_| self.trusted_macros.contains(&expr.id))?;
                let library = syn::Ident::new(if invocation.formats() { "std" } else { "core" }, name.span());
                let call = print::invocation(self, quote_spanned!(name.span()=> ::#library::#name), invocation);
                // The import is ambiguous if the name is another macro's. `std` and `core` each have a `panic`.
                let import = if name == "panic" { quote!(::core::panic) } else { quote!(__omp::names::macros::*) };
                let check = invocation.path.get_ident().map(
                    |_| quote!(#[allow(unused_imports)] { use #import; #[allow(unused_imports)] use #name as _; }),
                );
                Some(quote_spanned!(near(name.span())=> ({ #check #call })))
            }
            Kind::Directive(..) => {
                let construct = self.model.construct_at(expr)?;
                let lowered = |this: &mut Self| {
                    let statements = this.construct(construct);
                    quote_spanned!(near(construct.span())=> { #statements })
                };
                let Some(guard) = self.plan.guards.get(&GuardSite::Around(expr.id)) else { return Some(lowered(self)) };
                let (landing, held) = self.hold(guard, lowered);
                Some(quote!({ #landing #held }))
            }
            _ => None,
        }
    }

    /// A macro of the function's names its variables where it was defined. So it is defined again, after their copies.
    fn own_macro(&mut self, invocation: &Invocation) -> Option<TokenStream> {
        let copy = |name: &Expr| {
            let (variable, value) = (&self.model[self.model.variable(name)?], self.replace(name)?);
            let borrow = (variable.shows.is_row() && !variable.is_reference()).then(|| quote!(&));
            Some(quote!(#[allow(unused_variables)] let #name = #borrow #value;))
        };
        let (copies, definition): (TokenStream, _) =
            (invocation.implicit.iter().filter_map(copy).collect(), &invocation.definition);
        (!copies.is_empty()).then(|| {
            let call = print::invocation(self, invocation.path.to_token_stream(), invocation);
            quote_spanned!(near(invocation.brackets)=> ({ #copies #definition #call }))
        })
    }

    pub(super) fn statement(&mut self, statement: &Statement) -> TokenStream {
        let mut checks = self.confirmations(statement);
        checks.extend(self.prelude(statement));
        let printed = match statement {
            Statement::Let(local) => self.local(local),
            Statement::Item(_, item) if matches!(**item, syn::Item::Macro(syn::ItemMacro { ident: Some(_), .. })) => {
                quote!(#[allow(unused_macros)] #item)
            }
            Statement::Item(..) | Statement::Expr(..) => print::statement(self, statement),
        };
        let landings = self.plan.overwritten.get(&statement.id()).into_iter().flatten().map(|list| self.items(list));
        quote!(#checks #(__omp::Wait::All.land(#landings);)* #printed)
    }

    fn local(&mut self, local: &Let) -> TokenStream {
        let declared = self.model.declared(&local.pattern);
        let lints = declared.iter().any(|&variable| self.model[variable].is_privatised).then(unused_original);
        let (pattern, value) = match (declared, &local.value) {
            (&[only], Some(value)) if self.model[only].needs_mark => {
                let uses = self.model.uses_from_outside(value);
                (local.pattern.syntax.to_token_stream(), Some(self.marked(value, &uses)))
            }
            (_, value) => self.initialiser(local, &local.pattern.syntax, value.as_ref()),
        };
        if self.is_on_heap(local) {
            let name = &self.model[declared[0]].name;
            self.storage.insert(declared[0], Storage::At(quote_spanned!(near(name.span())=> *#name)));
        }
        let (declaration, requirement) = (print::declaration(self, local, pattern, value), self.requirement_of(local));
        let scopes = local.value.is_some().then(|| self.scopes(declared));
        quote!(#requirement #lints #declaration #scopes)
    }

    /// The guards that end the mappings of these variables' own bytes.
    pub fn scopes(&self, variables: &[VariableId]) -> TokenStream {
        let entered = variables.iter().filter(|variable| self.plan.entered.contains(variable));
        let (scope, names) = (hidden("scope"), entered.map(|&variable| &self.model[variable].name));
        quote!(#(let #scope = __omp::VariableScope::of(&raw const #names);)*)
    }

    pub(super) fn is_on_heap(&self, local: &Let) -> bool {
        self.model.placement(&local.pattern).is_some_and(|placement| placement.heap.is_some())
    }

    pub(super) fn requirement_of(&self, local: &Let) -> Option<TokenStream> {
        self.model.placement(&local.pattern)?.requirement.map(requirement)
    }

    /// The pattern and the value of a `let`, which `allocate` may move to the heap.
    pub(super) fn initialiser(
        &mut self,
        local: &Let,
        pattern: &Pat,
        value: Option<&Expr>,
    ) -> (TokenStream, Option<TokenStream>) {
        let value = value.map(|value| self.expr(value));
        let Some((heap, value)) = self.model.placement(&local.pattern).and_then(|it| it.heap).zip(value.clone()) else {
            return (pattern.to_token_stream(), value);
        };
        let (pattern, written) = if let Pat::Type(syn::PatType { pat, ty, .. }) = pattern {
            (&**pat, quote!(#ty))
        } else {
            (pattern, quote!(_))
        };
        (pattern.to_token_stream(), Some(self.allocated(heap, written, value, syn::spanned::Spanned::span(pattern))))
    }

    pub(super) fn allocated(
        &mut self,
        heap: Heap,
        written: TokenStream,
        value: TokenStream,
        span: Span,
    ) -> TokenStream {
        let allocator = match heap.allocator {
            Supplier::Value(allocator) => self.expr(allocator),
            Supplier::Predefined(predefined) => {
                let constant = Ident::new(&predefined.name().to_uppercase(), Span::call_site());
                quote!(__omp::Allocator::#constant)
            }
        };
        let alignment = heap
            .alignment
            .map_or(quote!(1), |bytes| quote_spanned!(near(bytes.span())=> const { __omp::alignment(#bytes) }));
        quote_spanned! {near(span)=>
            __omp::Allocated::<::core::mem::MaybeUninit<#written>>::room(#allocator, #alignment).omp_fill(#value)
        }
    }

    /// The block that a construct stands on.
    pub(super) fn body(&mut self, construct: &Construct<'a>) -> TokenStream {
        match construct.body {
            Body::Block(block) => self.block(block),
            Body::Construct(inner) => {
                let statements = self.construct(&self.model[inner]);
                quote!({ #statements })
            }
        }
    }

    /// A place that the expansion names itself.
    pub(super) fn place(&self, place: &Place) -> TokenStream {
        self.redirected(place).unwrap_or_else(|| self.by_name(place))
    }

    /// The same, where nothing has lent it.
    pub(super) fn by_name(&self, Place { variable, name, members }: &Place) -> TokenStream {
        let root = match &self.model[*variable].origin {
            Origin::Static(path) => quote!(#path),
            Origin::Global(Vouched::Always) => {
                let address = hidden("address");
                quote_spanned!(near(name.span())=> (**{
                    let #address = &raw mut #name;
                    unsafe { __omp::Global::at(#address) }
                }))
            }
            _ => quote!(#name),
        };
        quote_spanned!(name.span()=> #root #(.#members)*)
    }

    pub(super) fn item(&self, item: &Item) -> TokenStream {
        self.access(item.id, &item.place).unwrap_or_else(|| self.place(&item.place))
    }

    fn redirected(&self, place @ Place { members, .. }: &Place) -> Option<TokenStream> {
        let root = match self.storage.get(&place.variable)? {
            Storage::At(tokens) | Storage::InTeam(tokens) | Storage::Partial(tokens) => {
                in_place_of(place.span(), tokens)
            }
            Storage::Original(item) => in_place_of(place.span(), self.item(item)),
            Storage::Captured(captures) => {
                let capture = captures.all.iter().position(|capture| capture.place.contains(place))?;
                return Some(self.view(captures, capture, place, None));
            }
            Storage::Lent(parts) => {
                let (part, tokens) = parts.iter().find(|(part, _)| part.contains(place))?;
                let (part, members) = (in_place_of(place.span(), tokens), &members[part.members.len()..]);
                return Some(quote_spanned!(place.span()=> #part #(.#members)*));
            }
        };
        Some(quote_spanned!(place.span()=> #root #(.#members)*))
    }

    /// Says where a variable is from here on, and gives the statement that must say so too.
    pub(super) fn redirect(&mut self, variable: VariableId, storage: Storage<'a>) -> Option<TokenStream> {
        self.storage.insert(variable, storage);
        self.witness(variable)
    }

    /// Where a use of the variable is in doubt, its name leads to a value that [confirms](Self::confirmations) it.
    pub(super) fn witness(&mut self, variable: VariableId) -> Option<TokenStream> {
        let (name, number) = (&self.model[variable].name, variable.number());
        self.model[variable].is_doubted.then(|| {
            self.witnessed.insert(variable);
            quote!(#[allow(unused_variables, non_snake_case)] let #name = __omp::names::Witness::<#number>;)
        })
    }

    /// Statements that compile only if the names in doubt stand for what the macro has taken them for.
    pub(super) fn confirmations(&self, statement: &Statement) -> TokenStream {
        let doubts = self.model.doubts(statement).iter().filter(|(_, variable)| self.witnessed.contains(variable));
        let confirm = |(name, variable): &(Ident, VariableId)| {
            let number = variable.number();
            quote_spanned!(near(name.span())=> __omp::names::confirm::<#number>(&#name);)
        };
        doubts.map(confirm).collect()
    }
}

/// `statements`, which a closure runs, so that no macro among their `exprs` can `return` from just that.
pub(super) fn without_return(exprs: Vec<&Expr>, statements: TokenStream) -> TokenStream {
    if !exprs.iter().any(|expr| matches!(&expr.kind, Kind::Macro(it) if it.standard_name().is_none())) {
        return statements;
    }
    let end = quote!(__omp::names::NoReturnFromAConstruct);
    quote!(__omp::names::without_return(#[inline(always)] || -> #end { { #statements }; #[allow(unreachable_code)] #end });)
}

/// For a variable that may be declared only to be listed as private.
pub fn unused_original() -> TokenStream {
    quote!(#[allow(unused_mut, unused_variables, unused_assignments)])
}

/// The expansion borrows a `static mut`, and leaves no use of it in the body's `unsafe` blocks.
pub fn lints_of_statics(model: &Model) -> Option<TokenStream> {
    model.globals().next().map(|_| quote!(static_mut_refs, unused_unsafe))
}

/// An item that compiles only under `requires dynamic_allocators`.
pub(super) fn requirement(span: Span) -> TokenStream {
    let check = quote_spanned!(near(span)=> __omp::require_dynamic_allocators((&__omp::Requirements).omp_allocators()));
    quote!(const _: fn() = || #check;)
}
