//! Team-level code, and the constructs in it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::accesses::handle;
use super::arguments::indexing;
use super::code::without_return;
use super::launch::num_threads;
use super::loops::{chunk, item_names, own_axis, product, space_names};
use super::privates::{Delivery, copies, iteration, partial, reducer};
use super::proof::Symbols;
use super::replicas::{change, is_replicated};
use super::tokens::{all, chain, hidden, link, near, relocated, tag, variant};
use super::{Emitter, Storage};
use crate::check::{Construct, Holds, Nest, Place, Variable};
use crate::parse::Prefix;
use crate::parse::print::{self, Print};
use crate::parse::tree::{Arm, Expr, Kind, all_within};
use crate::plan::access::{Level, LoopSite};
use crate::plan::captures::{Capture, Captures, View};
use crate::plan::privates::Privates;
use crate::plan::team::{Condition, Control, Declaration, Home, Parallel, Reserved, Step};
use crate::plan::uniform::TypeTest;

/// The first thread runs `statements` for the team.
fn once(statements: TokenStream) -> TokenStream {
    let team = hidden("team");
    quote!(#team.once(#[inline(always)] || { #statements }); #team.barrier();)
}

/// For a team's variable that is declared without a value. The compiler cannot follow its assignments across threads.
fn stand_in_value(written: impl ToTokens, span: Span) -> TokenStream {
    quote_spanned!(span=> <#written as ::core::default::Default>::default())
}

/// What a branch starts with, if the threads have come there by a pattern.
fn after_match(has_pattern: bool) -> Option<TokenStream> {
    let team = hidden("team");
    has_pattern.then(|| quote!(#team.barrier();))
}

/// `statements`, in a form that does not compile if a macro among them declares one of the names.
fn without_declaring(
    Reserved { variables, lasting, items, unsure }: &Reserved,
    statements: TokenStream,
) -> TokenStream {
    let borrow = |name: &Ident| relocated(quote!(&#name), name.span());
    let (borrows, lasting) = (hidden("borrows"), lasting.iter().map(|variable| borrow(variables[variable])));
    // No `let mut` may hide a constant or a static, and an import of a name that a macro has hidden is ambiguous.
    let variables = variables.values().map(|name| relocated(quote!(let mut #name = ();), name.span()));
    let items = items.iter().map(|name| relocated(quote!(use #name as _;), name.span()));
    quote! {
        let #borrows;
        {
            // With a module of its name, any can be imported.
            #(#[allow(non_snake_case)] mod #unsure {})*
            #statements;
            #[allow(unreachable_code)] { #borrows = (#(#lasting,)*); }
            #[allow(unused, non_snake_case)] { #(#variables)* #(#items)* }
        }
        __omp::names::a_macro_must_not_declare_a_teams_variable_again(#borrows);
    }
}

impl<'a> Emitter<'a> {
    /// Whether each thread may evaluate `expr` for itself.
    pub(super) fn is_uniform(&mut self, expr: &Expr) -> TokenStream {
        let Some(tests) = self.plan.uniform.get(&expr.id) else { return quote!(false) };
        all(tests.iter().map(|test| self.type_test(test)).collect::<Vec<_>>())
    }

    /// `value`, which is made of `expr`, as one value for all threads.
    fn uniform(&mut self, expr: &Expr, value: TokenStream) -> TokenStream {
        let (tests, [team, is_primitive], tag) = (self.is_uniform(expr), ["team", "primitive"].map(hidden), tag());
        quote_spanned!(near(expr.span())=> ({
            let #is_primitive = #tests;
            #team.uniform(#tag, #is_primitive, #[inline(always)] || #value)
        }))
    }

    fn uniform_value(&mut self, expr: &Expr) -> TokenStream {
        let value = self.expr(expr);
        self.uniform(expr, value)
    }

    fn type_test(&mut self, test: &TypeTest) -> TokenStream {
        match *test {
            TypeTest::Primitive(value, family) => {
                let (value, family) = (self.expr(value), variant(family));
                quote! {
                    (&__omp::probe::type_of(|| (__omp::family::#family, __omp::probe::type_at(&#value))))
                        .omp_is_primitive()
                }
            }
            TypeTest::SealedVariable(variable) => {
                let variable = self.expr(variable);
                quote!((&__omp::probe::Probe(&#variable)).omp_is_sealed())
            }
            TypeTest::SealedCapture(capture, view) => {
                let league = self.kernels.iter().find(|it| it.level == Level::League).expect("a team is in a league");
                let (handle, star) = (handle(league, capture), (view == View::Read).then(|| quote!(*)));
                quote!((&__omp::probe::Probe(&#star #handle)).omp_is_sealed())
            }
            TypeTest::Steady(place) => {
                let place = self.expr(place);
                quote!((&__omp::probe::type_of(|| &#place)).omp_is_steady())
            }
            TypeTest::Replicated(variable) => is_replicated(variable),
            TypeTest::Routine(function, name) => {
                quote!((&__omp::probe::Probe(&(__omp::#name, #function))).omp_are_same())
            }
        }
    }

    /// Whether no `Deref` lies on the way to `place`.
    fn has_no_deref(&self, place: &Place) -> TokenStream {
        let owners = (0..place.members.len())
            .map(|len| self.place(&Place { members: place.members[..len].to_vec(), ..place.root() }));
        all(owners.map(|owner| quote!(!(&__omp::probe::type_of(|| &#owner)).omp_has_deref())))
    }

    /// `borrow` of `place`, for all threads. The first alone makes it if a `Deref` could lead to a field.
    fn for_team(&self, place: &Place, borrow: TokenStream) -> TokenStream {
        // The league's own captures were reached before the launch.
        if place.is_variable()
            || self.kernels.iter().any(|it| it.level == Level::League && it.construct.is_outer(place.variable))
        {
            return borrow;
        }
        let ([team, is_direct], tag, has_no_deref) = (["team", "direct"].map(hidden), tag(), self.has_no_deref(place));
        quote!({
            let #is_direct = #has_no_deref;
            #team.handle(#tag, #is_direct, #[inline(always)] || #borrow)
        })
    }

    /// As [`lasting_copies`](Self::lasting_copies), in team memory.
    pub(super) fn teams_copies(
        &mut self,
        construct: &Construct,
        privates: &Privates<'a>,
    ) -> (Option<TokenStream>, TokenStream) {
        let mut statements = TokenStream::new();
        for (index, &(private, copy)) in privates.copies.iter().enumerate() {
            let (value, star) = match &self.model[copy].uninitialised {
                Some(written) => (stand_in_value(written, near(private.item.span())), None),
                None => self.first_value(private),
            };
            let kept = link(copies(construct), index);
            let (team, variable, tag) = (hidden("team"), hidden(format_args!("variable_{}", copy.number())), tag());
            statements.extend(quote! {
                #[allow(unused_mut)] let mut #variable = #team.lasting(#tag, &mut #kept, #[inline(always)] || #value);
            });
            statements.extend(self.redirect(copy, Storage::InTeam(quote!(#star **#variable))));
        }
        let empty = privates.copies.iter().map(|_| quote!(<__omp::Lasting<_> as ::core::default::Default>::default()));
        ((!privates.copies.is_empty()).then(|| chain(empty)), statements)
    }

    /// What a team runs for one item of `construct`. `own` has its captures, if it has any.
    pub(super) fn team_iteration(
        &mut self,
        construct: &Construct,
        privates: &Privates<'a>,
        steps: &'a [Step<'a>],
        own: Option<&Captures>,
    ) -> TokenStream {
        self.with_results(construct, privates, once, |this| {
            let bindings = construct.nest.as_ref().map(|nest @ Nest { loops, .. }| {
                let (axes, patterns, items) =
                    (this.axes(nest, own), loops.iter().map(|it| &it.pattern.syntax), item_names(loops.len()));
                quote!(#axes #(let #patterns = #items;)*)
            });
            let steps = this.continued(construct.nest.as_ref(), |this| this.steps(steps));
            quote!(#bindings #steps)
        })
    }

    /// A block of them.
    fn steps(&mut self, steps: &'a [Step<'a>]) -> TokenStream {
        let team = hidden("team");
        let steps = steps.iter().map(|step| match step {
            Step::Barrier => quote!(#team.barrier();),
            Step::Once(statements, reserved) => {
                let mut run = statements.iter().map(|statement| self.statement(statement)).collect();
                if let Some(reserved) = reserved {
                    run = without_declaring(reserved, run);
                }
                once(without_return(all_within(statements.iter().copied()), run))
            }
            Step::AsWritten(statement) => self.statement(statement),
            Step::Declare(statement, declaration) => {
                [self.confirmations(statement), self.declaration(declaration)].into_iter().collect()
            }
            Step::Assign(statement, variable) => self.assign_replica(statement, *variable),
            Step::Control(statement, control) => {
                let attributes = statement.and_then(|it| it.as_expr()).into_iter().flat_map(|expr| &expr.attributes);
                let (checks, control) =
                    (statement.map(|statement| self.confirmations(statement)), self.control(control));
                quote!(#checks #(#attributes)* { #control; })
            }
        });
        quote!({ #(#steps)* })
    }

    fn condition(&mut self, Condition { written, values, .. }: &Condition) -> TokenStream {
        let values: Vec<_> = values.iter().map(|&value| (value, self.uniform_value(value))).collect();
        self.substituting(values, |this| this.expr(written))
    }

    fn control(&mut self, control: &'a Control<'a>) -> TokenStream {
        match control {
            Control::Construct(construct) => {
                let statements = self.construct(construct);
                quote_spanned!(near(construct.span())=> { #statements })
            }
            Control::Block(block, opening, steps) => {
                [print::opening(opening, block.mark), self.steps(steps)].into_iter().collect()
            }
            Control::Loop(label, steps) => {
                let steps = self.steps(steps);
                quote!(#label loop #steps)
            }
            Control::While(label, test, steps) => {
                let (barrier, test, steps) = (after_match(test.has_pattern), self.condition(test), self.steps(steps));
                quote!({ #label while #test { #barrier #steps } #barrier })
            }
            Control::If(test, then, otherwise) => {
                let (barrier, test, then) = (after_match(test.has_pattern), self.condition(test), self.steps(then));
                let otherwise = otherwise.as_ref().map(|otherwise| self.control(otherwise));
                quote!(if #test { #barrier #then } else { #barrier #otherwise })
            }
            Control::Match(value, arms) => {
                let (value, barrier) = (self.uniform_value(value), after_match(true));
                let arms = arms.iter().map(|(Arm { attributes, pattern, .. }, guard, body)| {
                    let guard = guard.as_ref().map(|guard| self.condition(guard)).into_iter();
                    let (pattern, body) = (&pattern.syntax, self.control(body));
                    quote!(#(#attributes)* #pattern #(if #guard)* => { #barrier #body; })
                });
                quote!(match #value { #(#arms)* })
            }
            Control::Once(expr) => {
                let effect = self.expr(expr);
                let run = once(without_return(expr.all(), quote!(#effect;)));
                quote!({ #run })
            }
            Control::For(label, each, steps) => {
                let ([team, element], (space, item)) =
                    (["team", "element"].map(hidden), (&space_names(1)[0], &item_names(1)[0]));
                let spaces = self.spaces_here(std::slice::from_ref(each), Self::uniform);
                let (axes, pattern, steps) =
                    (self.inner_axes(each.header, item), &each.pattern.syntax, self.steps(steps));
                quote!({
                    #spaces
                    #label for #element in #team.walk(#space) {
                        let #item = #element.take(); #axes let #pattern = #item; #steps
                    }
                })
            }
            Control::Jump(jump) => self.replace(jump).unwrap_or_else(|| print::as_written(self, jump)),
        }
    }

    fn declaration(&mut self, Declaration { local, pattern, value, variables, home }: &Declaration) -> TokenStream {
        let (span, attributes) = (near(pattern.span()), &local.attributes);
        let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let cfg = quote!(#(#cfgs)*);
        let name = match variables[..] {
            // Of several that `cfg` chooses among, the last that is left hides the others, as the variable would.
            [only] if !cfg.is_empty() => self.model[only].name.unraw().to_string(),
            _ => format!("{}_{}", variables.first().map_or(0, |variable| variable.number()), variables.len()),
        };
        let ([variable, room], team) =
            (["variable", "room"].map(|what| hidden(format_args!("{what}_{name}"))), hidden("team"));
        let (declared, places) = match (home, value) {
            (Home::PerThread, Some(value)) if let Kind::Call(new, initial) = &value.bare().kind => {
                let initial = initial.iter().map(|initial| self.uniform_value(initial));
                let new = quote_spanned!(span=> __omp::probe::same(__omp::PerThread::new, #new));
                return quote!(#(#attributes)* let #pattern = #new(#(#initial),*););
            }
            (Home::PerThread | Home::Registers, Some(value)) => {
                let value = self.uniform_value(value);
                return quote!(#(#attributes)* let #pattern = #value;);
            }
            (Home::Replicated(replica), Some(value)) => {
                let (declared, place) = self.declare_replica(variables[0], replica, pattern, value, &room);
                (declared, vec![place])
            }
            (Home::Filled { element, lengths, is_dynamic, written }, _) => {
                let [filler, shaper] = ["filler", "shaper"].map(hidden);
                let shape = lengths[usize::from(*is_dynamic)..]
                    .iter()
                    .rfold(quote!(#filler), |inner, len| quote!([#inner; #len]));
                let shape =
                    written.map_or(shape.clone(), |written| quote!({ let #filler: #written = #shape; #filler }));
                let (element, mutability) =
                    (self.uniform_value(element), self.model[variables[0]].is_mut.then(|| quote!(mut)));
                let declared = match is_dynamic.then(|| self.uniform_value(lengths[0])) {
                    Some(len) => quote_spanned! {span=>
                        #cfg let #filler = (#element, #len);
                        #cfg #[allow(unused_mut)]
                        let (#team, #mutability #variable) = #team.slice(
                            &mut #room, { let #filler = #filler.0; #shape }, #filler.1
                        );
                    },
                    None => {
                        let tag = tag();
                        quote_spanned! {span=>
                            #cfg let (#filler, #shaper) = (#element, |#filler| #shape);
                            #cfg #[allow(unused_mut)]
                            let #mutability #variable = unsafe { #team.array(#tag, &mut #room, #filler, #shaper) };
                        }
                    }
                };
                (declared, vec![quote!(*#variable)])
            }
            (Home::Memory, _) | (_, None) => {
                let ((pattern, value), tag) = (self.initialiser(local, pattern, *value), tag());
                let value = value.unwrap_or_else(|| stand_in_value(quote!(_), span));
                // A tuple drops its parts from the first on, and a `let` its variables from the last.
                let all = || variables.iter().rev().map(|&it| &self.model[it]);
                let is_on_heap = self.is_on_heap(local);
                let is_address = |variable: &Variable| variable.holds == Holds::Address && !is_on_heap;
                let names = all().map(|it @ Variable { name, .. }| match is_address(it) {
                    true => quote!(__omp::SharedAddress::new(#name)),
                    false => quote!(#name),
                });
                let declared = quote_spanned! {span=>
                    #cfg #[allow(unused_mut)]
                    let mut #variable = #team.variable(#tag, &mut #room, #[inline(always)] || {
                        #(#attributes)*
                        #[allow(unused_mut)]
                        let #pattern = #value;
                        (#(#names,)*)
                    });
                    #team.barrier();
                };
                let place = |(index, it)| {
                    let (index, star) = (syn::Index::from(index), (is_on_heap || is_address(it)).then(|| quote!(*)));
                    quote!(#star (*#variable).#index)
                };
                (declared, all().enumerate().rev().map(place).collect())
            }
        };
        let (requirement, places) = (self.requirement_of(local), variables.iter().zip(places));
        let witnesses = places.filter_map(|(&variable, place)| self.redirect(variable, Storage::InTeam(place)));
        quote!(#requirement #cfg let mut #room = __omp::Room::uninit(); #declared #(#cfg #witnesses)*)
    }

    /// The loops' spaces, and their product, or this team's portion of it.
    fn teams_spaces(&mut self, construct: &Construct<'a>, nest: &Nest<'a>) -> (TokenStream, TokenStream) {
        let (spaces, (mut product, _)) = (self.spaces_here(&nest.loops, Self::uniform), product(nest.loops.len()));
        if construct.form.has_distribute() {
            let (team, chunk) =
                (hidden("team"), chunk(construct.clauses.distribution.dist_schedule, |len| self.uniform_value(len)));
            product = quote!(#team.portion(#product, #chunk));
        }
        (spaces, product)
    }

    pub(super) fn distribute(
        &mut self,
        construct: &Construct<'a>,
        privates: &Privates<'a>,
        steps: &'a [Step<'a>],
    ) -> TokenStream {
        let nest = construct.nest.as_ref().expect("it is a loop");
        let ((spaces, portion), (_, item)) = (self.teams_spaces(construct, nest), product(nest.loops.len()));
        let ([team, element], kept) = (["team", "element"].map(hidden), copies(construct));
        let ((empty, copies), body) =
            (self.teams_copies(construct, privates), self.team_iteration(construct, privates, steps, None));
        let empty = empty.into_iter();
        quote! {
            #spaces
            #(let mut #kept = #empty;)*
            for #element in #team.walk(#portion) {
                let #item = #element.take();
                #copies
                #body
            }
        }
    }

    pub(super) fn parallel(
        &mut self,
        construct: &'a Construct<'a>,
        plan @ Parallel { privates, captures, replicated, .. }: &'a Parallel<'a>,
    ) -> TokenStream {
        let ([team, total], symbols) = (["team", "total"].map(hidden), Symbols(captures));
        let fence = self.fence(construct.id, construct.span());
        let reducers = self.with_originals(replicated, |this| {
            this.reducers(construct, privates, |outcome, place| this.for_team(&outcome.item.place, place))
        });
        let (setup, run) = self.scoped(|this| match &construct.nest {
            Some(nest) => this.parallel_for(construct, nest, plan),
            None => this.parallel_block(construct, plan),
        });
        let has_proofs = captures.all.iter().any(|capture| !capture.verdict.meetings.is_empty());
        let loops = space_names(construct.nest.as_ref().map_or(1, |nest| nest.loops.len()));
        let separation =
            has_proofs.then(|| [symbols.nest(&loops, false), symbols.separation(false)]).into_iter().flatten();
        let (ledgers, actors) = (Self::ledgers(captures, false), self.actors(construct).map(|[before, _]| before));
        let (terms, handles, proof) = (self.terms(captures), self.teams_handles(captures), symbols.proof());
        let has_results = !privates.results.is_empty() || !privates.counters.is_empty();
        let deliver = has_results.then(|| self.deliver_to_team(construct, plan, &total));
        // A block's threads have met at its end.
        let barrier = (construct.nest.is_some() && !has_results).then(|| quote!(#team.barrier();));
        quote_spanned! {near(construct.span())=>
            #fence
            #reducers
            let #total = {
                #setup
                #terms
                #handles
                #(#separation)*
                #ledgers
                #actors
                let #proof = __omp::Proof::PENDING;
                #run
            };
            #deliver
            #barrier
        }
    }

    /// Combines the threads' partial results in `total`, and puts them into the variables.
    fn deliver_to_team(&self, construct: &Construct, plan: &Parallel, total: &Ident) -> TokenStream {
        let Parallel { privates, replicated, .. } = plan;
        let (team, reducer, for_all) = (hidden("team"), reducer(construct, privates), hidden("for_all"));
        let (to_replicas, others): (Vec<_>, Vec<_>) = self
            .deliveries(construct, privates, total, Delivery::Through(&quote!(__omp::InPlace)))
            .into_iter()
            .partition(|(variable, _)| replicated.contains(variable));
        let sum = |method: TokenStream| {
            let tag = tag();
            quote!(unsafe { #team.#method(#tag, #reducer, #total) })
        };
        let sum = match (&construct.phases, others.is_empty()) {
            (Some(_), _) => quote!(let #for_all = false;),
            (None, false) => {
                let sum = sum(quote!(total));
                quote!(let (#for_all, #total) = (false, #sum);)
            }
            (None, true) => {
                let are_replicated = all(replicated.iter().copied().map(is_replicated));
                let [in_all, in_first] = [quote!(total_for_all), quote!(total)].map(sum);
                quote!(let #for_all = #are_replicated; let #total = if #for_all { #in_all } else { #in_first };)
            }
        };
        let to_replicas = to_replicas.into_iter().map(|(variable, delivery)| change(variable, &for_all, delivery));
        let others = (!others.is_empty()).then(|| once(others.into_iter().map(|(_, delivery)| delivery).collect()));
        quote!(#sum #(#to_replicas)* #others)
    }

    /// Makes the handles of the team's variables that a construct's threads write.
    fn teams_handles(&self, captures: &Captures) -> TokenStream {
        let make = |(index, Capture { place, view, is_reborrowed, .. }): (usize, &Capture)| {
            let (span, handle, named) = (near(place.span()), handle(captures, index), self.place(place));
            let made = match view {
                View::Cells => {
                    let ((indexing, rank), tag) = (indexing(captures, index, &named), tag());
                    let [team, is_direct] = ["team", "direct"].map(hidden);
                    let made = quote_spanned!(span=> #indexing.share_in_place::<#rank, _>(#named.omp_reborrow()));
                    // What is no row runs the user's `Strided::lend`, which only one thread may do.
                    let is_row = match captures.rank(index) {
                        Some(_) => quote!(false),
                        None => quote!((&__omp::probe::type_of(|| &#named)).omp_is_row()),
                    };
                    let has_no_deref = self.has_no_deref(place);
                    return quote_spanned! {span=>
                        let #is_direct = #is_row & #has_no_deref;
                        let #handle = #team.handle(#tag, #is_direct, #[inline(always)] || #made);
                    };
                }
                _ if *is_reborrowed => {
                    let reborrowed = hidden(format_args!("reborrowed_{index}"));
                    return quote_spanned! {span=>
                        let mut #reborrowed = #named.omp_reborrow();
                        let #handle = __omp::Guarded::new(&mut #reborrowed);
                    };
                }
                _ => quote_spanned!(span=> __omp::Guarded::new(&mut #named)),
            };
            let made = self.for_team(place, made);
            quote_spanned!(span=> let #handle = #made;)
        };
        captures.all.iter().enumerate().map(make).collect()
    }

    /// What each thread runs in a parallel construct, after `start`.
    fn threads_body(
        &mut self,
        construct: &'a Construct<'a>,
        Parallel { privates, captures, .. }: &'a Parallel<'a>,
        start: TokenStream,
    ) -> TokenStream {
        self.in_kernel(captures, |this| {
            let (lend, texts) = (this.lend(construct.id), Self::claimants(captures));
            let actor = this.actors(construct).map(|[_, own]| own);
            let code =
                this.with_results(construct, privates, |it| it, |this| this.thread_code(construct, Some(captures)));
            let body =
                without_return(all_within(construct.statements(this.model)), quote!(#lend #texts #actor #start #code));
            quote!({ #body })
        })
    }

    /// What precedes a `parallel for`, and the call that runs it.
    fn parallel_for(
        &mut self,
        construct: &'a Construct<'a>,
        nest: &Nest<'a>,
        plan: &'a Parallel<'a>,
    ) -> (TokenStream, TokenStream) {
        let [team, sharing, space] = ["team", "sharing", "space"].map(hidden);
        let (reducer, partial, iteration, kept) =
            (reducer(construct, &plan.privates), partial(construct), iteration(construct), copies(construct));
        let (asked, (_, item)) =
            (num_threads(&construct.clauses.threads, |value| self.uniform_value(value)), product(nest.loops.len()));
        let schedule = chunk(construct.clauses.distribution.schedule, |len| self.uniform_value(len));
        let ((spaces, product), counters) =
            (self.teams_spaces(construct, nest), Self::counters(construct, &plan.privates));
        let per_thread: Vec<_> = plan.per_thread.iter().map(|&variable| &self.model[variable].name).collect();
        let (first_copies, copies) = self.lasting_copies(construct, &plan.privates);
        let first_copies = first_copies.unwrap_or(quote!(()));
        let setup = quote! {
            let #sharing = __omp::LoopClauses { num_threads: #asked, schedule: #schedule };
            #spaces
            #counters
            let #space = #product;
            let #kept = #first_copies;
            #(#per_thread.omp_prepare(#team, #sharing, __omp::Space::len(&#space));)*
        };
        let start =
            quote!(#(let #per_thread = unsafe { __omp::PerThread::omp_value(&#per_thread, #iteration) };)* #copies);
        let (method, together) =
            match construct.phases.as_ref().map(|phases| (phases.prefix == Prefix::Inclusive, tag())) {
                Some((is_inclusive, tag)) => {
                    (quote!(scan::<#is_inclusive, _, _, _, _>), Some(quote!(unsafe { __omp::Together::new(#tag) },)))
                }
                None => (quote!(parallel_for), None),
            };
        let body = self.threads_body(construct, plan, start);
        let run = quote_spanned! {near(construct.span())=>
            #team.#method(
                #together #sharing, #space, #reducer, #kept,
                #[inline(always)] |#item, #partial, #iteration, #kept| #body
            )
        };
        (setup, run)
    }

    /// The same for a `parallel` block.
    fn parallel_block(&mut self, construct: &'a Construct<'a>, plan: &'a Parallel<'a>) -> (TokenStream, TokenStream) {
        let ([team, thread, threads], own) = (["team", "thread", "threads"].map(hidden), &space_names(1)[0]);
        let asked = num_threads(&construct.clauses.threads, |value| self.uniform_value(value));
        let setup = quote!(let #threads = #team.threads(#asked); let #own = __omp::count::<true, _>(0..#threads););
        let number = quote!(#thread.number());
        let mut start = own_axis(&plan.captures, 0, &number).to_token_stream();
        for (symbols, each) in self.axes_at(LoopSite::Threads(construct.id)) {
            start.extend(symbols.bind_and_check(each, &number));
        }
        start.extend(self.local_copies(&plan.privates));
        let (reducer, partial, body) =
            (reducer(construct, &plan.privates), partial(construct), self.threads_body(construct, plan, start));
        (
            setup,
            quote_spanned! {near(construct.span())=>
                #team.parallel(#threads, #reducer, #[inline(always)] |#thread, #partial| #body)
            },
        )
    }
}
