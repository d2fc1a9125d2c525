//! The directives in code that each thread runs for itself.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::code::without_return;
use super::loops::{chunk, product};
use super::privates::{Delivery, iteration, partial, reducer};
use super::tokens::{chain, hash, hidden, link, long_hash, near, tag, variant};
use super::{Emitter, Storage};
use crate::check::{Construct, Distribution, Form, Item, Privacy, Private, Role, Threads};
use crate::parse::print::Print;
use crate::parse::tree::{Kind, all_within};
use crate::parse::{Clause, Leaf, MemoryOrder, Operator};

use crate::plan::privates::Privates;

/// Sets the barriers before and after a loop's results apart from the one at its end.
const BEFORE_RESULTS: u32 = 1 << 28;
const AT_RESULTS: u32 = 1 << 29;
const AT_START: u32 = BEFORE_RESULTS | AT_RESULTS;
/// A function's barriers must not be taken for those of the block that calls it.
const IN_FUNCTION: u32 = 1 << 30;

fn turnstile(ordered: &Construct) -> syn::Ident {
    hidden(format_args!("turnstile_{}", ordered.id.0))
}

impl<'a> Emitter<'a> {
    pub(super) fn flush(construct: &Construct) -> TokenStream {
        let order = variant(construct.clauses.order.unwrap_or(MemoryOrder::AcqRel));
        quote!(::core::sync::atomic::fence(::core::sync::atomic::Ordering::#order); __omp::poll();)
    }

    pub(super) fn critical(&mut self, construct: &Construct<'a>) -> TokenStream {
        // The lock keeps apart the blocks of other teams, which have turns of their own.
        let is_ordered = construct.directive.has(Leaf::Ordered);
        let ordered = self.model.ordered_loop(construct.parent).filter(|_| is_ordered);
        let number = ordered.map_or(0, |it| it.id.0 + 1);
        let of_ordered = is_ordered.then(|| long_hash(&hidden(format_args!("ordered_{}_{number}", self.name))));
        let name = construct.directive.name.as_ref().map(long_hash).or(of_ordered);
        let name =
            name.map_or(quote!(::core::option::Option::None), |hash| quote!(::core::option::Option::Some(#hash)));
        let ([guard, value], fence, lend) =
            (["guard", "value"].map(hidden), self.fence(construct.id, construct.span()), self.lend(construct.id));
        let body = self.body(construct);
        let lock = match ordered.is_some_and(|it| self.has_only_team(it)) {
            true => quote!(of_host_team()),
            false => quote!(enter(#name)),
        };
        let is_orphaned =
            is_ordered && construct.directive.clauses.iter().all(|(_, it)| !matches!(it, Clause::InLanes));
        let turn = match ordered {
            Some(_) => construct.directive.is_implied.then(|| quote!(let __omp_turn = __omp::Inside::turn();)),
            None => is_orphaned.then(|| quote_spanned!(near(construct.span())=> __omp::require_turn();)),
        };
        let locked = quote_spanned! {near(construct.span())=>
            #turn
            #fence
            let #guard = __omp::Critical::#lock;
            #lend
            let #value = #body;
            #value
        };
        let Some(ordered) = ordered.filter(|it| it.role != Role::Alone) else { return locked };
        let (turnstile, iteration) = (turnstile(ordered), iteration(ordered));
        // Otherwise the iteration keeps its turn until it ends.
        let pass = self.model.is_last_turn(construct, ordered).then(|| quote!(#turnstile.pass(#iteration);));
        quote!(#turnstile.wait(#iteration); let #value = { #locked }; #pass #value)
    }

    /// Whether the host threads that share this loop are all that have its variables.
    fn has_only_team(&self, of_loop: &Construct) -> bool {
        let Role::Collective(Some(block)) = of_loop.role else { return false };
        of_loop.is_on_host && self.model[block].parent.is_some_and(|teams| self.model[teams].has_one_team)
    }

    fn barrier_number(&self, construct: &Construct) -> u32 {
        match construct.role {
            Role::Collective(None) => (hash(&format!("{}{}", self.name, construct.id.0)) as u32 >> 2) | IN_FUNCTION,
            _ => construct.id.0 as u32 + 1,
        }
    }

    /// The threads that carry out `construct` meet at the barrier with this number.
    fn meet(&self, construct: &Construct, number: u32) -> Option<TokenStream> {
        let Role::Collective(block) = construct.role else { return None };
        let (thread, fence) = (hidden("thread"), block.map(|block| self.fence(block, construct.span())));
        let next_turn = block.and_then(|block| self.next_turn(block));
        Some(quote_spanned!(near(construct.span())=> #fence #thread.barrier(#number); #next_turn))
    }

    /// `work`, for the threads that carry out `construct`.
    fn collective(&self, construct: &Construct, work: TokenStream) -> TokenStream {
        let thread = hidden("thread");
        let find = match construct.role {
            _ if construct.clauses.distribution.is_among_teams => {
                Some(quote!(let #thread = __omp::Thread::as_its_team();))
            }
            Role::Collective(None) => {
                Some(quote_spanned!(near(construct.span())=> let #thread = __omp::Thread::current();))
            }
            Role::Alone => Some(quote!(let #thread = __omp::Thread::ALONE;)),
            _ => None,
        };
        let at_end = self.meet(construct, self.barrier_number(construct)).filter(|_| construct.ends_in_barrier());
        quote!(#find #work #at_end)
    }

    pub(super) fn barrier(&self, construct: &Construct) -> TokenStream {
        self.collective(construct, TokenStream::new())
    }

    pub(super) fn one_of_the_threads(&mut self, construct: &Construct<'a>, privates: &Privates<'a>) -> TokenStream {
        let (thread, chosen) =
            (hidden("thread"), construct.clauses.threads.filter.map_or(quote!(0), |filter| self.expr(filter)));
        let (promises, copies, body) = (Self::promises(construct), self.local_copies(privates), self.body(construct));
        let number = self.barrier_number(construct) | AT_RESULTS;
        let broadcasts = construct.clauses.broadcast.iter().map(|item| {
            let (variable, tag, place) = (hidden("variable"), tag(), self.item(item));
            quote_spanned!(near(item.span())=> let #variable = &mut #place; unsafe { #thread.broadcast(#tag, #number, #variable) };)
        });
        let work = quote! {
            if __omp::Integer::exact(#thread.number()) == __omp::Integer::exact(#chosen) { #promises #copies #body; }
            #(#broadcasts)*
        };
        self.collective(construct, work)
    }

    pub(super) fn worksharing_loop(&mut self, construct: &Construct<'a>, privates: &Privates<'a>) -> TokenStream {
        let [thread, all, len, size, room] = ["thread", "items", "len", "size", "room"].map(hidden);
        let nest = construct.nest.as_ref().expect("it is a loop");
        let Distribution { schedule, dist_schedule: _, division, is_ordered, nowait: _, is_among_teams: _ } =
            &construct.clauses.distribution;
        let (schedule, entering) = (chunk(*schedule, |len| self.expr(len)), self.entering(construct));
        let work = self.delivering(construct, privates, |this| {
            let ((space, item), spaces) = (product(nest.loops.len()), this.spaces_here(&nest.loops, |_, _, it| it));
            let (counters, iteration) = (Self::counters(construct, privates), iteration(construct));
            // A `linear` variable is worked out from the original, which a copy must not hide.
            let ((first_copies, copies), kept) = (this.lasting_copies(construct, privates), super::privates::copies(construct));
            let [mut before, mut start, mut end] = [(); 3].map(|()| TokenStream::new());
            if let Some((division, value)) = division.and_then(|it| Some((variant(it.kind), it.size.chunk()?))) {
                let (value, first_copies) = (this.expr(value), first_copies.iter());
                before = quote!(#[allow(unused)] let (#size, #len) = (__omp::Integer::exact(#value), __omp::Space::len(&#all)););
                start = quote!(#(if __omp::Division::#division.starts_task(#size, #iteration.number, #len) { #kept = #first_copies; })*);
            }
            if *is_ordered && construct.role != Role::Alone {
                let (turnstile, tag, number) = (turnstile(construct), tag(), this.barrier_number(construct) | AT_START);
                before = quote_spanned! {near(construct.span())=>
                    let #room = ::core::default::Default::default();
                    let #turnstile = unsafe { __omp::Turnstile::new(#thread, #tag, #number, &#room) };
                };
                end = quote!(#turnstile.pass(#iteration););
            }
            let body = this.with_results(construct, privates, |it| it, |this| this.thread_code(construct, None));
            let body = without_return(all_within(construct.statements(this.model)), quote!(#copies #body));
            let first_copies = first_copies.into_iter();
            quote_spanned! {near(construct.span())=>
                #spaces
                #counters
                let #all = #space;
                #before
                #(let mut #kept = #first_copies;)*
                #thread.share(#all, #schedule, #[inline(always)] |#item, #iteration| { #start { #body } #end });
            }
        });
        self.collective(construct, quote!(#entering #work))
    }

    pub(super) fn scope(&mut self, construct: &Construct<'a>, privates: &Privates<'a>) -> TokenStream {
        let work = self.delivering(construct, privates, |this| {
            let copies = this.local_copies(privates);
            let body = this.with_results(construct, privates, |it| it, |this| this.thread_code(construct, None));
            quote!({ #copies #body })
        });
        self.collective(construct, work)
    }

    /// What `work` gives for each thread, which leaves partial results, and then their delivery.
    fn delivering(
        &mut self,
        construct: &Construct<'a>,
        privates: &Privates<'a>,
        work: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let [thread, total, finish] = ["thread", "total", "finish"].map(hidden);
        let reducers = self.reducers(construct, privates, |_, place| place);
        let (reducer, partial, work) = (reducer(construct, privates), partial(construct), work(self));
        let has_results = !privates.results.is_empty() || !privates.counters.is_empty();
        let (number, deliver) = (
            self.barrier_number(construct),
            self.deliver(construct, privates, &total, Delivery::Through(&quote!(__omp::InPlace))),
        );
        let before = self.meet(construct, number | BEFORE_RESULTS).filter(|_| has_results);
        let after = has_results.then(|| {
            let (tag, number) = (tag(), number | AT_RESULTS);
            let total_up = match construct.role {
                Role::Alone => quote!(#finish(#partial)),
                _ => quote!(unsafe { #thread.total(#tag, #number, #reducer, #partial, #finish) }),
            };
            quote_spanned! {near(construct.span())=>
                let #finish = __omp::reduce::finisher(&#partial, |#total| { #deliver }); #total_up;
            }
        });
        quote_spanned! {near(construct.span())=>
            #before
            #reducers
            #[allow(unused_mut)]
            let mut #partial = __omp::reduce::Reducer::identity(&#reducer);
            #work
            #after
        }
    }

    /// A construct that the present thread runs alone, as OpenMP allows of nested parallelism.
    pub(super) fn alone(
        &mut self,
        construct: &Construct<'a>,
        privates: &Privates<'a>,
        lanes: &[(&Item, &Operator)],
    ) -> TokenStream {
        let (unused, entering) = (self.list(construct.clauses.distribution.expressions()), self.entering(construct));
        let filter = (construct.clauses.threads.filter)
            .map(|thread| self.expr(thread))
            .map(|thread| quote!(if __omp::Integer::exact(#thread) == __omp::Exact::of(0)));
        let mut setup = [Self::promises(construct), self.local_copies(privates)].into_iter().collect::<TokenStream>();

        let construct = &self.model[construct.id];
        for private @ Private { item, copy, .. } in construct.clauses.privates.iter().filter(|it| !it.is_only_a_copy())
        {
            self.storage.extend(copy.map(|copy| (copy, Storage::Original(item))));
            setup.extend(self.linear_in_place(construct, private));
        }
        let body = if lanes.is_empty() { self.body(construct) } else { self.in_lanes(construct, lanes) };
        // Directives stand on counted loops, here as where the loop is shared out.
        let lints = construct.form.is_loop().then(|| quote!(#[allow(clippy::needless_range_loop)]));
        quote!(#(let _ = #unused;)* #entering #setup #lints #filter #body)
    }

    /// Evaluates the clauses that have no say where one thread runs a construct, and has the routines answer for its body.
    fn entering(&mut self, construct: &Construct<'a>) -> TokenStream {
        let Threads { conditions, number, filter: _, hints, is_final, copied_in: _ } = &construct.clauses.threads;
        let (inside, unused) = (hidden("inside"), self.list(conditions.iter().chain(number).chain(hints).copied()));
        let entered = match construct.form {
            Form::Task | Form::TaskLoop => {
                let is_final = is_final.map_or(quote!(false), |condition| self.expr(condition));
                Some(quote_spanned!(near(construct.span())=> __omp::Inside::task(#is_final)))
            }
            _ => construct.is_inactive().then(|| quote!(__omp::Inside::own_team())),
        };
        let (detach, entered) = (self.detach(construct), entered.into_iter());
        quote!(#(let _ = #unused;)* #detach #(let #inside = #entered;)*)
    }

    /// Has each iteration set a `linear` variable, and gives the statement that must precede the loop.
    fn linear_in_place(
        &mut self,
        construct: &Construct<'a>,
        Private { item, privacy, .. }: &Private,
    ) -> Option<TokenStream> {
        let (Privacy::Linear(step), Kind::For(each)) =
            (privacy, &construct.statements(self.model).first()?.as_expr()?.bare().kind)
        else {
            return None;
        };
        let (next, original) = (hidden(format_args!("next_{}", item.place.variable.number())), self.item(item));
        let step = step.map_or(quote!(1), |step| self.expr(step));
        self.prologues.entry(each.header.id).or_default().extend(quote! {
            #original = #next;
            #next = __omp::Integer::advance(#next, __omp::Integer::wrapped(#step).index());
        });
        Some(quote!(let mut #next = #original;))
    }

    /// The loop of a `simd` construct, with lanes for these variables.
    fn in_lanes(&mut self, construct: &Construct<'a>, variables: &[(&Item, &Operator)]) -> TokenStream {
        let header = construct.nest.as_ref().expect("a loop with lanes has a nest").loops[0].header;
        let ([items, lane, total], (_, item)) = (["items", "lane", "total"].map(hidden), product(1));
        let names: Vec<_> = (0..variables.len()).map(|index| hidden(format_args!("lanes_{index}"))).collect();
        let places: Vec<_> =
            variables.iter().map(|(item, _)| self.item(item)).map(|place| quote!(#place.omp_reborrow())).collect();
        let operators = variables.iter().map(|(_, operator)| match operator {
            Operator::Add => quote!(Add),
            Operator::Mul => quote!(Mul),
            Operator::Min => quote!(Min),
            _ => quote!(Max),
        });
        let [in_lane, in_total] =
            [&lane, &total].map(|values| (0..names.len()).map(|index| link(values, index)).collect::<Vec<_>>());
        let exchange = quote! {
            if let ::core::option::Option::Some(#lane) = &mut #lane { #(#names.exchange(#places, &mut #in_lane);)* }
        };
        let ([checked, values], body, reducer) =
            (self.iterator(&items, header), self.thread_code(construct, None), chain(&names));
        quote_spanned!(near(construct.span())=> {
            #(let #names = (&__omp::probe::Probe(&*#places)).omp_lanes(__omp::simd::#operators);)*
            // As in a `for` loop, the header's temporaries live to the end.
            let #total = match (#values) {
                #checked => {
                    let #items = ::core::iter::IntoIterator::into_iter(#items);
                    __omp::simd::run(
                        (&__omp::probe::Probe(&#items)).omp_hint(),
                        #items,
                        #reducer,
                        #[inline(always)]
                        |#item, mut #lane| { #exchange { #body } #exchange },
                    )
                }
            };
            if let ::core::option::Option::Some(#total) = #total {
                #(#names.finish(#places, #in_total);)*
            }
        })
    }
}
