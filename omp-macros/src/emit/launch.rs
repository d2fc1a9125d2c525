//! The statements that launch a kernel, and deliver its results.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;

use super::arguments::Arguments;
use super::claims::ledger;
use super::code::without_return;
use super::guesses::guess_names;
use super::host::site_of;
use super::loops::{chunk, item_names, own_axis, product, space_names};
use super::privates::{Delivery, copies, iteration, operation, partial, reducer};
use super::proof::Symbols;
use super::tokens::{chain, exact, hidden, near, option, relocated, variant};
use super::{Emitter, Storage};
use crate::check::{Construct, Distribution, Form, Sizes, Threads};
use crate::parse::print::Print;
use crate::parse::tree::{Expr, all_within};
use crate::parse::{ListItem, Operator, Prefix};
use crate::plan::launch::Launch;
use crate::plan::overlap;
use crate::plan::privates::Outcome;

/// A bare region has a loop for its teams and one for its threads along each of three axes.
const GRID_LOOPS: usize = 6;

/// The `num_threads` clause as an `Option<Exact>`, which a false `if` makes 1.
pub(super) fn num_threads(
    Threads { conditions, number, filter: _, hints, is_final: _, copied_in }: &Threads,
    mut value: impl FnMut(&Expr) -> TokenStream,
) -> TokenStream {
    let (mut asked, hints): (_, Vec<_>) =
        (exact(number.map(&mut value)), hints.iter().map(|hint| value(hint)).collect());
    let copies: Vec<_> =
        copied_in.iter().map(|ListItem { path, .. }| quote!(__omp::copy_in(&raw const #path);)).collect();
    if !hints.is_empty() || !copies.is_empty() {
        asked = quote!({ #(let _ = #hints;)* #(#copies)* #asked });
    }
    conditions.iter().map(|condition| value(condition)).fold(
        asked,
        |asked, condition| quote!(if #condition { #asked } else { ::core::option::Option::Some(__omp::Exact::of(1)) }),
    )
}

fn loop_count(construct: &Construct) -> usize {
    construct.nest.as_ref().map_or(if construct.form == Form::Bare { GRID_LOOPS } else { 1 }, |nest| nest.loops.len())
}

impl<'a> Emitter<'a> {
    pub(super) fn launch(
        &mut self,
        launch @ Launch { construct, privates, captures, .. }: &'a Launch<'a>,
    ) -> TokenStream {
        let [region, launcher, job, total, proven] = ["region", "launch", "job", "total", "proven"].map(hidden);
        let target = self.model.enclosing(construct.parent).find(|outer| outer.form == Form::Target);
        let is_deferred = launch.is_from_host && target.is_some_and(|target| target.clauses.task.is_deferred);
        let (description, shape) =
            (self.description(construct, &launch.description, quote!(__OmpConstruct)), self.shape(launch));
        let reducers = self.reducers(construct, privates, |Outcome { item, combination, .. }, place| {
            let text = &item.syntax.text;
            if combination.is_some_and(|it| it.needs_value()) { quote!(&#region.current(#place, #text)) } else { place }
        });
        let (mut arguments, symbols) = (Arguments::default(), Symbols(captures));
        let spaces = self.spaces(launch, &mut arguments);
        self.arguments(captures, &mut arguments);
        self.section_reductions(launch, &mut arguments);
        let (terms, nest) =
            (self.terms(captures), symbols.nest(&space_names(loop_count(construct)), launch.is_from_host));
        let (separation, in_bounds) = (symbols.separation(launch.is_from_host), symbols.in_bounds());
        let sweeps = overlap::sweeps(launch, self.model)
            .map(|it| relocated(self.sweeps(&it, captures, &mut arguments), construct.span()));
        let ledgers = Self::ledgers(captures, launch.is_from_host);
        let kept: Vec<_> =
            captures.claims().map(|(index, _)| ledger(captures, index)).chain(guess_names(captures)).collect();
        let guesses = self.guesses(captures);
        let note = self.note_teams_checks(construct).filter(|_| launch.is_from_host);
        arguments.handles.extend(kept.iter().cloned());
        let make_job = at_directive(self.job(launch, &arguments.handles), construct.span());
        let variety = match (&construct.phases, construct.form) {
            (Some(phases), _) => {
                let is_inclusive = phases.prefix == Prefix::Inclusive;
                Some(quote!(.scanning::<#is_inclusive>()))
            }
            (None, form) => (form == Form::Bare).then(|| quote!(.bare())),
        };
        let (in_place, new_launch, wait) = match (launch.host_threads.map(variant), launch.is_from_host) {
            (Some(threads), _) => {
                let site = site_of(construct);
                let host = quote!(__omp::OnHost { site: #site, threads: __omp::HostThreads::#threads });
                // The copies of a section are made as for a region.
                let own = match privates.sections.is_empty() {
                    true => host.clone(),
                    false => {
                        quote!(__omp::Region::new(#site, __omp::Choice { offload: false, device: ::core::option::Option::None }))
                    }
                };
                (Some(quote!(#[allow(unused)] let mut #region = #own;)), quote!(__omp::Launch::on_host(#host)), None)
            }
            (None, true) if sweeps.is_some() => (None, quote!(__omp::Launch::in_chunks(&mut #region)), None),
            (None, true) => (None, quote!(__omp::Launch::new(&mut #region)), None),
            (None, false) => {
                (Some(quote!(let #region = __omp::InPlace;)), quote!(__omp::Launch::IN_PLACE), Some(quote!(.await)))
            }
        };
        let through = region.to_token_stream();
        let (run, delivery) = if is_deferred {
            (quote!(defer), Delivery::Later(&region))
        } else {
            (quote!(run), Delivery::Through(&through))
        };
        let (counters, deliver) =
            (Self::counters(construct, privates), self.deliver(construct, privates, &total, delivery));
        let Arguments { first, before, making, after, .. } = arguments;
        quote_spanned! {near(construct.span())=>
            #description
            #in_place
            #shape
            #reducers
            #first
            #before
            let #total = {
                #[allow(unused_mut)]
                let mut #launcher = #new_launch;
                #spaces
                #counters
                #guesses
                #making
                #terms
                #nest
                #separation
                #sweeps
                #ledgers
                #note
                let #proven = #in_bounds #(& #kept.admits_proof())*;
                let #job = #make_job;
                #launcher.#run(unsafe { #job.proven(#proven) } #variety) #wait
            };
            #after
            #deliver
        }
    }

    /// Declares the clauses' limits and, where the body can see them, the numbers of teams and threads.
    fn shape(&mut self, Launch { construct, team_sizes, steps, .. }: &Launch) -> TokenStream {
        let [region, limits, shape, grid] = ["region", "limits", "shape", "grid"].map(hidden);
        // The description has the other two.
        let Sizes { num_teams, thread_limit, team_memory, contracts: _, is_bare: _ } = &construct.clauses.sizes;
        let Distribution { schedule, dist_schedule, division: _, is_ordered: _, nowait: _, is_among_teams: _ } =
            &construct.clauses.distribution;
        let (mut teams, mut threads) = (quote!(::core::option::Option::None), quote!(::core::option::Option::None));
        let declaration = if construct.form == Form::Bare {
            let [teams, threads] =
                [num_teams, thread_limit].map(|extents| self.along_axes(extents.map_or(&[][..], |(_, all)| all)));
            Some(quote! {
                let #grid = __omp::Grid::new(
                    [#(__omp::Integer::exact(#teams)),*], [#(__omp::Integer::exact(#threads)),*]
                );
                let #shape = #grid.extents();
            })
        } else {
            [teams, threads] =
                [num_teams, thread_limit].map(|extents| exact(extents.map(|(_, all)| self.expr(&all[0]))));
            let counts_teams = construct.nest.is_none();
            steps.as_ref().map(|_| quote!(let #shape = #region.settle(&mut #limits, #counts_teams);))
        };
        let teams = if construct.has_one_team { exact(Some(quote!(1))) } else { teams };
        let asked = match team_sizes {
            Some(sizes) => {
                let sizes =
                    sizes.iter().map(|size| size.map_or(quote!(__omp::DEFAULT_THREADS), |size| self.expr(size)));
                option(Some(quote!(__omp::Exact::of(1) #(.max(__omp::Integer::exact(#sizes)))*)))
            }
            None => num_threads(&construct.clauses.threads, |value| self.expr(value)),
        };
        let (league, team_memory) = (construct.form.has_teams(), exact(team_memory.map(|bytes| self.expr(bytes))));
        let [dist_schedule, schedule] =
            [dist_schedule, schedule].map(|schedule| chunk(*schedule, |len| self.expr(len)));
        quote_spanned! {near(construct.span())=>
            #[allow(unused_mut)]
            let mut #limits = __omp::Limits {
                league: #league,
                num_teams: #teams,
                thread_limit: #threads,
                num_threads: #asked,
                team_memory: #team_memory,
                dist_schedule: #dist_schedule,
                schedule: #schedule,
            };
            #declaration
        }
    }

    /// The extents along x, y and z.
    pub(super) fn along_axes(&mut self, given: &[Expr]) -> [TokenStream; 3] {
        [0, 1, 2].map(|axis| given.get(axis).map_or(quote!(1), |extent| self.expr(extent)))
    }

    /// Declares each loop's space. Its numbers are evaluated before the launch is begun, and its rows go through that.
    fn spaces(&mut self, launch: &Launch<'a>, arguments: &mut Arguments) -> TokenStream {
        let (shape, names) = (hidden("shape"), space_names(loop_count(launch.construct)));
        let Some(nest) = &launch.construct.nest else {
            let extent = |depth: usize| {
                if launch.construct.form == Form::Bare { quote!(#shape[#depth]) } else { quote!(#shape.0) }
            };
            let extents = (0..names.len()).map(extent);
            return quote!(#(let #names = __omp::count::<true, _>(0..#extents);)*);
        };
        let ranges =
            nest.loops.iter().flat_map(|each| each.space.rows()).filter_map(|(row, _)| launch.rows.get(&row.id)?.range);
        // A variable is only read there, and may be a range that must not be moved.
        let is_variable = |value: &&Expr| {
            self.model.place(value).is_some() && self.evaluations.is_none_or(|all| !all.contains_key(&value.bare().id))
        };
        let values: Vec<_> = nest
            .loops
            .iter()
            .flat_map(|each| each.space.values())
            .chain(ranges)
            .filter(|it| !is_variable(it))
            .collect();
        let held: Vec<_> = (0..values.len()).map(|index| hidden(format_args!("header_{index}"))).collect();
        let evaluated = self.list(values.iter().copied());
        arguments.first.extend(quote!(#(let #held = #evaluated;)*));
        let mut number = 0;
        let mut window = |this: &mut Self, row: &'a Expr, need| {
            number += 1;
            match launch.rows.get(&row.id) {
                Some(planned) => this.window_through_launch(planned, need, (number, row.span()), arguments),
                None => this.window_here(row, need),
            }
        };
        let spaces = self
            .substituting(values.iter().copied().zip(held.iter().map(ToTokens::to_token_stream)), |this| {
                nest.loops.iter().map(|each| this.space(&each.space, &mut window)).collect::<Vec<_>>()
            });
        quote!(#(let #names = #spaces;)*)
    }

    fn section_reductions(&mut self, Launch { privates, is_from_host, .. }: &Launch<'a>, arguments: &mut Arguments) {
        let [region, original, a, b] = ["region", "original", "a", "b"].map(hidden);
        let (kind, region, wait) = match is_from_host {
            true => (quote!(PrivateCopies), quote!(&mut #region), None),
            false => (quote!(StagedCopies), quote!(&#region), Some(quote!(.await))),
        };
        for (index, Outcome { item, combination, .. }) in privates.sections.iter().enumerate() {
            let [handle, copies, count] = section_names(index);
            let (place, text, span) = (self.item(item), &item.syntax.text, near(item.span()));
            let combination = combination.expect("a section is reduced");
            let ((identity, combine), adds, are_blind) =
                (operation(combination, span), matches!(combination.operator, Operator::Add), !combination.is_observed);
            let section =
                item.syntax.section.first().map_or(quote!(__omp::Section::ALL), |dimension| self.dimension(dimension));
            let admission = self.combined_each(item);
            let row = admission.pass(quote_spanned!(span=> &#place), span);
            let made = quote_spanned! {span=>
                __omp::#kind::new(#region, __OmpConstruct, (#row, #count, #text), |#original| #identity) #wait
            };
            let made = admission.pass(made, span);
            arguments.first.extend(quote_spanned! {span=>
                let #count = #section;
                let mut #copies = #made;
                let #count = #copies.copies();
            });
            arguments.making.extend(
                quote!(let #handle = #copies.argument(__omp::KnownUpdates::<#adds, #are_blind>, |#a, #b| #combine);),
            );
            arguments.after.extend(quote_spanned! {span=>
                #copies.finish(#region, __OmpConstruct, (#place.omp_reborrow(), #text), |#a, #b| #combine) #wait;
            });
            arguments.handles.push(handle);
        }
    }

    /// The runtime's job, whose closure has a view in the place of each of `handles`.
    fn job(
        &mut self,
        launch @ Launch { construct, privates, captures, steps, .. }: &'a Launch<'a>,
        handles: &[Ident],
    ) -> TokenStream {
        let [limits, shape, team, element, views, grid] =
            ["limits", "shape", "team", "element", "views", "grid"].map(hidden);
        let (symbols, (space, item)) = (Symbols(captures), product(loop_count(construct)));
        let mut passed: Vec<_> = handles.iter().map(|handle| (quote!(#handle), quote!(mut #handle))).collect();
        let (proof, needs_guards) = (symbols.proof(), symbols.needs_guards());
        passed.push((quote!(__omp::Proof::PENDING), quote!(#proof)));
        passed.extend(
            captures.proof.may_need_guards.then(|| (quote!(__omp::Bits(#needs_guards)), quote!(#needs_guards))),
        );
        if steps.is_some() || construct.form == Form::Bare {
            passed.insert(0, (quote!(__omp::Bits(#shape)), quote!(#shape)));
        }
        let (arguments, each_view): (Vec<_>, Vec<_>) = passed.into_iter().unzip();
        let (arguments, each_view) = (chain(arguments), chain(each_view));
        let (first_copies, body) = self.in_kernel(captures, |this| this.kernel_body(launch));
        let (reducer, partial, iteration) = (reducer(construct, privates), partial(construct), iteration(construct));
        let take_views = quote!(#[allow(unused_mut)] let #each_view = #views;);
        let (copies, first_copies) = match (first_copies, steps) {
            (None, None) => (quote!(_), quote!(__omp::unused)),
            (None, Some(_)) => (quote!(_), quote!(|| ())),
            (Some(values), None) => {
                let sections = (0..privates.sections.len()).map(|index| section_names(index)[0].clone());
                let closure = quote!(#[inline(always)] |#views| { #take_views #(__omp::unused(#sections);)* #values });
                (copies(construct).to_token_stream(), closure)
            }
            (Some(values), Some(_)) => (copies(construct).to_token_stream(), quote!(|| #values)),
        };
        let (kind, space, parameters, take_item) = match (steps, construct.form) {
            (Some(_), _) => (
                quote!(League),
                space,
                quote!(#element, #partial, #iteration, #team),
                Some(quote!(let #item = #element.take();)),
            ),
            (None, Form::Bare) => {
                let items = item_names(GRID_LOOPS);
                (quote!(FlatLoop), quote!(#grid), quote!([#(#items),*], _, #iteration), None)
            }
            (None, _) => (quote!(FlatLoop), space, quote!(#item, #partial, #iteration), None),
        };
        let closure = quote!(#[inline(always)] |#views, #parameters, #copies| { #take_views #take_item #body });
        let counts = (0..privates.sections.len()).map(|index| section_names(index)[2].clone());
        quote! {
            __omp::#kind::new(
                __OmpConstruct, #limits, #arguments, #space, #reducer, #first_copies, #closure
            ) #(.at_most(#counts))*
        }
    }

    /// The first value of a thread's copies, if it has lasting ones, and what one iteration runs.
    fn kernel_body(
        &mut self,
        Launch { construct, privates, captures, steps, .. }: &'a Launch<'a>,
    ) -> (Option<TokenStream>, TokenStream) {
        let (terms, mut start) = (self.terms(captures), self.witnesses(captures));
        start.extend([Self::claimants(captures)].into_iter().chain(self.clock(captures)));
        for (index, outcome) in privates.sections.iter().enumerate() {
            start.extend(self.redirect(outcome.copy, Storage::Partial(section_names(index)[0].to_token_stream())));
        }
        if construct.nest.is_none() {
            start.extend(
                item_names(loop_count(construct))
                    .iter()
                    .enumerate()
                    .filter_map(|(depth, item)| own_axis(captures, depth, item)),
            );
        }
        let (first_copies, copies) = match (steps, construct.form) {
            (Some(_), _) => self.teams_copies(construct, privates),
            (None, Form::Bare) => (None, self.local_copies(privates)),
            (None, _) => self.lasting_copies(construct, privates),
        };
        let code = match steps {
            Some(steps) => self.team_iteration(construct, privates, steps, Some(captures)),
            None => self.with_results(construct, privates, |it| it, |this| this.thread_code(construct, Some(captures))),
        };
        let exprs = all_within(construct.statements(self.model));
        (first_copies, without_return(exprs, quote!(#terms #start #copies #code)))
    }
}

/// For a reduction over a slice: its argument, its copies, and their number.
fn section_names(index: usize) -> [Ident; 3] {
    ["private", "private_copies", "private_count"].map(|what| hidden(format_args!("{what}_{index}")))
}

/// Moves the outer tokens of the job's constructor, so that its errors show at the directive.
fn at_directive(call: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    let with_arguments = |token| match token {
        TokenTree::Group(it) => {
            proc_macro2::Group::new(it.delimiter(), it.stream().into_iter().map(relocate).collect()).into()
        }
        other => other,
    };
    call.into_iter().map(with_arguments).map(relocate).collect()
}
