//! The `target` construct.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::accesses::handle;
use super::admission::{returned, returning};
use super::arguments::Arguments;
use super::host::site_of;
use super::tokens::{chain, exact, hidden, near, relocated, valued};
use super::{Emitter, Storage};
use crate::check::{Construct, DataClauses, Form, Sizes};
use crate::parse::print::Print;
use crate::parse::tree::Statement;
use crate::parse::{Custom, Listed};
use crate::plan::Lowering;
use crate::plan::captures::{Captures, View};
use crate::plan::hoist::Evaluations;
use crate::plan::launch::Description;
use crate::plan::privates::Privates;
use crate::plan::region::{Region, Run};

impl<'a> Emitter<'a> {
    pub(super) fn region(&mut self, target: &'a Construct<'a>, plan: &'a Region<'a>) -> TokenStream {
        let Region {
            entries,
            enter,
            keep,
            exit,
            run,
            has_several_launches: _,
            lost,
            handover,
            foreign,
            returns,
            returned: _,
        } = plan;
        // The plan has the others, as each variable's transfer.
        let DataClauses { allocators, maps: _, defaults: _, on_device: _, use_device: _ } = &target.clauses.data;
        let ([region, value, task], site) = (["region", "value", "task"].map(hidden), site_of(target));
        let (choice, sections, allocators) =
            (self.choice(&target.clauses.device), self.sections(entries), self.allocators(allocators));
        let mut run = match run {
            Run::Hoisted(evaluations) => self.hoisted(target, evaluations, returns.as_ref()),
            Run::Kernel { is_staged, privates, captures } => {
                self.one_thread(target, *is_staged, privates, captures, returns.as_ref())
            }
        };
        if let Some(foreign) = foreign {
            run = self.foreign(target, foreign, run);
        }
        let span = near(target.span());
        let [enter, keep, exit] = [enter, keep, exit].map(|list| (!list.entries.is_empty()).then(|| self.items(list)));
        let (enter, keep, exit) = (
            enter.into_iter(),
            keep.into_iter(),
            exit.map_or(quote_spanned!(span=> end()), |list| quote_spanned!(span=> exit(#list))),
        );
        let defer = target.clauses.task.is_deferred.then(|| quote!(#region.defer_to(#task);));
        let sequence = hidden("sequence");
        let admit = self
            .plan
            .sequences
            .regions
            .contains(&target.id)
            .then(|| quote_spanned!(span=> #sequence.admit(&mut #region);));
        let handover = handover.as_ref().map(|handover| self.handover(handover));
        let check = returns.as_ref().and_then(|written| returned(&value, written));
        let lost = lost.iter().map(|place| {
            let named = self.place(place);
            relocated(quote!(__omp::probe::require_kept((&__omp::probe::Probe(&#named)).omp_category());), place.span())
        });
        quote_spanned! {span=>
            #(#lost)*
            #sections
            let mut #region = __omp::Region::new(#site, #choice);
            #defer
            #admit
            #allocators
            #handover
            #(#region.enter(#enter);)*
            #(#region.enter_absent(#keep);)*
            let #value = #run;
            #check
            #region.#exit;
            #value
        }
    }

    /// Makes the region's own allocators.
    fn allocators(&mut self, listed: &[&Listed]) -> TokenStream {
        let make = |Custom { name, space, traits }: &Custom| {
            let (region, owner) =
                (hidden("region"), quote::format_ident!("__omp_allocator_{name}", span = Span::mixed_site()));
            let (text, space) = (name.to_string(), Ident::new(space, Span::call_site()));
            let traits =
                traits.as_ref().map(|traits| self.expr(traits)).map_or(quote!([]), |traits| quote!((#traits)[..]));
            quote_spanned! {near(name.span())=>
                let #owner = __omp::RegionAllocator::new(&#region, #text, __omp::MemorySpace::#space, &#traits);
                let #name = #owner.handle;
            }
        };
        listed.iter().filter_map(|listed| listed.as_custom()).map(make).collect()
    }

    fn hoisted(
        &mut self,
        target: &'a Construct<'a>,
        evaluations: &'a Evaluations<'a>,
        returns: Option<&TokenStream>,
    ) -> TokenStream {
        let outer = self.evaluations.replace(evaluations);
        // Its launches inherit these, where a name may be another variable's.
        let sizes = target
            .clauses
            .sizes
            .expressions()
            .filter(|size| target.clauses.entry.is_none() && self.model.uses_among(size.all()).next().is_some());
        let sizes: Vec<_> = sizes.collect();
        let names: Vec<_> = (0..sizes.len()).map(|index| hidden(format_args!("size_{index}"))).collect();
        let values = self.list(sizes.iter().copied());
        let body =
            self.substituting(sizes.into_iter().zip(names.iter().map(|name| quote!(#name))), |this| this.body(target));
        self.evaluations = outer;
        let description = (!evaluations.is_empty())
            .then(|| self.description(target, &Description::default(), quote!(__OmpStatement)));
        let (site, written) = (site_of(target), returns.into_iter());
        let statements = quote!(|| #(-> #written)* { #description #(let #names = #values;)* #body });
        let region = hidden("region");
        returning(quote!(__omp::hoisted::run(#site, #region.queued_kernels(), #statements)), returns)
    }

    fn one_thread(
        &mut self,
        target: &'a Construct<'a>,
        is_staged: bool,
        privates: &Privates<'a>,
        captures: &'a Captures<'a>,
        returns: Option<&TokenStream>,
    ) -> TokenStream {
        let body = |this: &mut Self| {
            let (promises, copies) = (Self::promises(target), this.local_copies(privates));
            let body = valued(this.body(target));
            quote!(#promises #copies #body)
        };
        self.serial_kernel(captures, is_staged, returns, body)
    }

    /// The kernel for statements among those that the host runs.
    pub(super) fn stores(&mut self, statements: &[Statement], captures: &'a Captures<'a>) -> TokenStream {
        self.serial_kernel(captures, false, None, |this| this.statements(statements))
    }

    fn serial_kernel(
        &mut self,
        captures: &'a Captures<'a>,
        is_staged: bool,
        returns: Option<&TokenStream>,
        body: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let [region, launch, value, job, limits, views] =
            ["region", "launch", "value", "job", "limits", "views"].map(hidden);
        let (target, mut arguments) = (captures.construct, Arguments::default());
        let is_deferred = target.clauses.task.is_deferred;
        self.arguments(captures, &mut arguments);
        let Arguments { before, making, after, handles, .. } = arguments;
        let statements = self.in_kernel(captures, |this| {
            captures
                .all
                .iter()
                .for_each(|capture| _ = this.storage.insert(capture.place.variable, Storage::Captured(captures)));
            let (rebound, witnesses) = (this.rebound(captures, returns.is_some()), this.witnesses(captures));
            let (each_view, body) = (chain(handles.iter().map(|handle| quote!(mut #handle))), body(this));
            quote!(#[allow(unused_mut)] let #each_view = #views; #rebound #witnesses #body)
        });
        // A task has no value.
        let returned = returns.cloned().unwrap_or(if is_deferred { quote!(()) } else { quote!(_) });
        let (kind, closure) = if is_staged {
            let hint = quote! {
                if let ::core::option::Option::Some(#value) = ::core::option::Option::None::<#returned> {
                    return #value;
                }
            };
            (quote!(Staged), quote!(|#views| async move { #hint #statements }))
        } else {
            (quote!(Serial), quote!(|#views| -> #returned { #statements }))
        };
        // The sizes of a function with an entry are the entry's.
        let sizes = if target.clauses.entry.is_some() { &Sizes::default() } else { &target.clauses.sizes };
        let Sizes { thread_limit, team_memory, .. } = sizes;
        let [thread_limit, team_memory] =
            [thread_limit.map(|(_, all)| &all[0]), *team_memory].map(|size| exact(size.map(|it| self.expr(it))));
        let description =
            Description { contracts: target.clauses.sizes.contracts, is_capped: true, ..Description::default() };
        let (description, arguments, span) =
            (self.description(target, &description, quote!(__OmpConstruct)), chain(&handles), near(target.span()));
        let note = self.note_teams_checks(target);
        let made =
            returning(quote_spanned!(span=> __omp::#kind::new(__OmpConstruct, #limits, #arguments, #closure)), returns);
        let run = if is_deferred && !is_staged {
            quote_spanned!(span=> _ = #launch.defer(#job))
        } else {
            quote_spanned!(span=> #launch.run(#job))
        };
        quote_spanned!(span=> {
            #description
            let #limits = __omp::Limits {
                team_memory: #team_memory, thread_limit: #thread_limit, ..__omp::Limits::NONE
            };
            #before
            #[allow(unused_mut)]
            let mut #launch = __omp::Launch::new(&mut #region);
            #making
            #note
            let #job = #made;
            let #value = #run;
            #after
            #value
        })
    }

    /// Gives the only thread its copies of references.
    fn rebound(&self, captures: &Captures, is_function: bool) -> TokenStream {
        let rebind = |(index, capture): (usize, &crate::plan::captures::Capture)| {
            let handle = handle(captures, index);
            let copy = if capture.view == View::Read { quote!(*#handle) } else { quote!(&mut **#handle) };
            // Outside a function, pointing the copy elsewhere would be lost, so it must not compile.
            let mutability = (self.model[capture.place.variable].is_mut && is_function).then(|| quote!(mut));
            quote!(#[allow(unused_mut)] let #mutability #handle = #copy;)
        };
        captures.all.iter().enumerate().filter(|(_, capture)| capture.is_rebound).map(rebind).collect()
    }

    /// The type `name`, which stands for a construct.
    pub(super) fn description(
        &self,
        construct: &Construct,
        description: &Description,
        name: TokenStream,
    ) -> TokenStream {
        let Description { threads, contracts, is_light, is_scheduled, is_capped } = description;
        let threads = threads.map_or(quote!(0), |limit| quote!(__omp::constant_threads((#limit) as i128)));
        let (site, function) = (site_of(construct), &self.name);
        let target = self.model.enclosing(Some(construct.id)).find(|outer| outer.form == Form::Target);
        let is_in_sequence = target.is_some_and(|target| {
            self.plan.sequences.regions.contains(&target.id)
                || matches!(&self.plan.lowerings[&target.id], Lowering::Region(region) if region.has_several_launches)
        });
        quote! {
            #[allow(dead_code)]
            struct #name;
            impl __omp::Construct for #name {
                const DESCRIPTION: __omp::Description = __omp::Description {
                    site: #site,
                    name: #function,
                    threads: #threads,
                    contract: #contracts,
                    light: #is_light,
                    scheduled: #is_scheduled,
                    capped: #is_capped,
                    in_sequence: #is_in_sequence,
                };
            }
        }
    }
}
