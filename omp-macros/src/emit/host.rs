//! The directives of host code: the data directives, `interop`, and tasks.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::tokens::{hidden, near, option, relocated, site, valued};
use super::{Emitter, Storage};
use crate::check::{Construct, DeviceChoice, Form, Item, Shows, TaskClauses, VariableId};
use crate::parse::print::Print;
use crate::parse::{Action, Dependence};
use crate::plan::lists::{Entry, List};
use crate::plan::tasks::Guard;

pub(super) fn site_of(construct: &Construct) -> TokenStream {
    site(&construct.directive.text, construct.span())
}

fn landing(guard: &Guard) -> Ident {
    hidden(format_args!("landing_{}", guard.lists[0].borrows[0].0.variable.number()))
}

impl<'a> Emitter<'a> {
    /// A directive's `if` and `device` clauses.
    pub(super) fn choice(&mut self, DeviceChoice { conditions, number }: &DeviceChoice) -> TokenStream {
        let (condition, conditions) = (hidden("condition"), self.list(conditions.iter().copied()));
        let device = number.map_or(option(None::<TokenStream>), |number| {
            let value = self.expr(number);
            quote_spanned!(near(number.span())=> __omp::Choice::device(#value))
        });
        quote! {
            __omp::Choice { offload: true #(& { let #condition: bool = #conditions; #condition })*, device: #device }
        }
    }

    pub(super) fn movement(&mut self, construct: &Construct, entries: &[Entry], list: &List) -> TokenStream {
        let routine = match construct.form {
            Form::EnterData => quote!(enter_data),
            Form::ExitData => quote!(exit_data),
            _ => quote!(update),
        };
        let (site, choice, sections) =
            (site_of(construct), self.choice(&construct.clauses.device), self.sections(entries));
        let (task, list) = (option(construct.clauses.task.is_deferred.then(|| hidden("task"))), self.items(list));
        quote_spanned!(near(construct.span())=> #sections __omp::#routine(#site, #choice, #task, #list);)
    }

    /// The region holds the borrows of the variables that it copies back to, and the body uses them through it.
    pub(super) fn data_region(
        &mut self,
        construct: &'a Construct<'a>,
        entries: &[Entry],
        list: &List,
        guard: &Guard,
    ) -> TokenStream {
        let (data, [roots, chosen]) =
            (hidden(format_args!("data_{}", construct.id.0)), ["roots", "section"].map(hidden));
        let (site, choice, sections) =
            (site_of(construct), self.choice(&construct.clauses.device), self.sections(entries));
        let (at_entry, borrows, at_exit) = (self.items(list), self.borrows(guard), self.guards_lists(guard, &roots));
        let body = self.scoped(|this| {
            let loans = this.loans(guard, quote!(#data.roots));
            let addresses = construct.clauses.data.use_device.iter().zip(&construct.declared).map(|(item, &variable)| {
                let (name, original, text) = (this.declarable(variable), this.item(item), &item.syntax.text);
                let reborrow = this.model[variable].is_mut.then(|| quote!(.omp_reborrow()));
                if name != this.model[variable].name {
                    this.storage.insert(variable, Storage::At(quote!(#name)));
                }
                let is_number = this.model[item.place.variable].shows == Shows::Number;
                let section = item.syntax.section.first().map_or(quote!(__omp::Section::ALL), |it| this.dimension(it));
                // The type of a number may not have been inferred yet.
                let kind = if is_number { quote!(__omp::DeviceValue) } else { quote!(__omp::UseDevice) };
                quote_spanned! {near(item.span())=>
                    let #chosen = #section;
                    #[allow(unused_mut)]
                    let mut #name = #kind::on_device(#original #reborrow.omp_access(), #chosen, &#data.region, #text);
                }
            });
            let (addresses, body) = (addresses.collect::<TokenStream>(), this.body(construct));
            let value = valued(quote!({ #addresses #body }));
            quote!(#loans #value)
        });
        quote_spanned! {near(construct.span())=>
            #sections
            let #data = __omp::DataRegion::enter(#site, #choice, #at_entry);
            #[allow(unused_mut)]
            let mut #data = __omp::OwningDataRegion::new(#data, #borrows, move |#roots| #(#at_exit)*);
            #body
        }
    }

    pub(super) fn interop(&mut self, construct: &Construct) -> TokenStream {
        let (site, chosen, actions) = (site_of(construct), hidden("choice"), &construct.clauses.interop);
        let initialises = actions.iter().any(|(action, _)| matches!(action, Action::Init { .. }));
        let choice = initialises.then(|| self.choice(&construct.clauses.device)).into_iter();
        let calls = actions.iter().map(|(action, object)| {
            let (span, object) = (near(object.span()), self.expr(object));
            match action {
                Action::Init { preferred, targetsync } => {
                    let preferred = preferred.iter().flatten().map(|runtime| Ident::new(runtime, Span::call_site()));
                    let request = quote! {
                        __omp::InteropRequest { preferred: &[#(__omp::ForeignRuntime::#preferred),*], targetsync: #targetsync }
                    };
                    quote_spanned!(span=> __omp::init_interop(#site, #chosen, #request, (#object).omp_reborrow());)
                }
                Action::Use => quote_spanned!(span=> __omp::use_interop(#site, &#object);),
                Action::Destroy => quote_spanned!(span=> __omp::destroy_interop(#site, (#object).omp_reborrow());),
            }
        });
        quote!(#(let #chosen = #choice;)* #(#calls)*)
    }

    pub(super) fn task_group(&mut self, construct: &Construct<'a>) -> TokenStream {
        let (group, body) = (hidden("group"), valued(self.body(construct)));
        quote!(let #group = __omp::TaskGroup::open(); #body)
    }

    /// Makes the code of a directive a task, or has it wait, as its clauses say.
    pub(super) fn scheduled(
        &mut self,
        construct: &Construct,
        code: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        // `in_reduction` has become a `map`, and `task_reduction` asks for no more than that.
        let TaskClauses { is_deferred, depends, reductions: _ } = &construct.clauses.task;
        if !is_deferred {
            let (wait, code) = ((!depends.is_empty()).then(|| self.wait(construct)), code(self));
            return quote!(#wait #code);
        }
        let ([group, task], site, depends, code) =
            (["group", "task"].map(hidden), site_of(construct), self.depends(construct), code(self));
        quote_spanned!(near(construct.span())=> #group.spawn(#site, &#depends, |#task| { #code });)
    }

    /// Waits for the tasks that the directive's `depend` clauses name, or else for all.
    pub(super) fn wait(&mut self, construct: &Construct) -> TokenStream {
        let wait = hidden("wait");
        let start = match (!construct.clauses.task.depends.is_empty()).then(|| self.depends(construct)) {
            Some(depends) => quote!(__omp::Wait::for_predecessors(&#depends)),
            None => quote!(__omp::Wait::All),
        };
        let lists = self
            .plan
            .waits
            .get(&construct.id)
            .into_iter()
            .flatten()
            .map(|list| relocated(self.items(list), construct.span()));
        quote_spanned!(near(construct.span())=> { let #wait = #start; #(#wait.land(#lists);)* #wait.end(); })
    }

    /// The statement that makes a guard for tasks, and those that run `body` with the guard holding what it must.
    pub(super) fn hold(
        &mut self,
        guard: &Guard,
        body: impl FnOnce(&mut Self) -> TokenStream,
    ) -> (TokenStream, TokenStream) {
        let (landing, (loans, body)) = (landing(guard), self.scoped(|this| (this.fill(guard), valued(body(this)))));
        (quote!(let mut #landing = __omp::Landing::empty();), quote!(#loans #body))
    }

    /// Gives a guard its variables, which the code from here on uses through it.
    fn fill(&mut self, guard: &Guard) -> TokenStream {
        let ([roots, wait], landing) = (["roots", "wait"].map(hidden), landing(guard));
        let (borrows, lists) = (self.borrows(guard), self.guards_lists(guard, &roots));
        let loans = self.loans(guard, quote!(#roots));
        quote!(let #roots = #landing.hold(#borrows, |#roots, #wait| { #(#wait.land(#lists);)* }); #loans)
    }

    pub(super) fn hold_until_released(&mut self, guard: &Guard) -> TokenStream {
        let (landing, loans) = (landing(guard), self.fill(guard));
        quote!(let mut #landing = __omp::Landing::empty(); #loans)
    }

    /// Ends such a guard. Its variables were where `before` says.
    pub(super) fn release(&mut self, guard: &Guard, mut before: HashMap<VariableId, Storage<'a>>) -> TokenStream {
        for variable in &guard.variables {
            self.storage.remove(variable);
            self.storage.extend(before.remove_entry(variable));
        }
        let landing = landing(guard);
        quote!(::core::mem::drop(#landing);)
    }

    /// Makes the event of a task's `detach` clause, if it has one.
    pub(super) fn detach(&mut self, task: &Construct) -> Option<TokenStream> {
        let (event, depends) = (self.expr(task.clauses.object?), self.depends(task));
        Some(quote_spanned!(near(task.span())=> #event = __omp::detach(&#depends);))
    }

    pub(super) fn dependence_object(&mut self, construct: &Construct) -> TokenStream {
        let object = self.expr(construct.clauses.object.expect("`depobj` has an object"));
        let value = match construct.clauses.renewal {
            None => {
                let depends = self.depends(construct);
                quote!((#depends)[0])
            }
            Some(Some(dependence)) => {
                let writes = dependence == Dependence::Writes;
                quote!(__omp::Depend::omp_object(&#object).omp_writes(#writes))
            }
            Some(None) => quote!(::core::default::Default::default()),
        };
        quote_spanned!(near(construct.span())=> #object = #value; __omp::Depend::omp_object(&#object);)
    }

    /// An array of the runtime's `Depend`s.
    fn depends(&mut self, construct: &Construct) -> TokenStream {
        let lower = |(dependence, item): &(Dependence, Option<Item>)| {
            let Some(item) = item else { return quote!(__omp::Depend::ALL_MEMORY) };
            let (span, place, text, writes) =
                (near(item.span()), self.item(item), &item.syntax.text, *dependence == Dependence::Writes);
            match (dependence, item.syntax.section.first()) {
                (Dependence::Object, element) => {
                    let index = self.list(element.map(|it| &it.range));
                    quote_spanned!(span=> __omp::Depend::omp_object(&#place #([#index])*))
                }
                (_, Some(dimension)) => {
                    let (section, site) = (self.dimension(dimension), site_of(construct));
                    quote_spanned! {span=>
                        __omp::Depend::omp_section(&#place, #section, #text, #site).omp_writes(#writes)
                    }
                }
                (_, None) => quote_spanned!(span=> (&&&__omp::probe::Probe(&#place)).omp_depend().omp_writes(#writes)),
            }
        };
        let (all, depends) = (hidden("depends"), construct.clauses.task.depends.iter().map(lower));
        quote!({
            #[allow(static_mut_refs)]
            let #all = [#(#depends),*];
            #all
        })
    }
}
