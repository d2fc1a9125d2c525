//! The ledgers of the variables whose accesses are checked as they run, and the claims in them.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::Emitter;
use super::accesses::handle;
use super::privates::iteration;
use super::proof::Symbols;
use super::tokens::{hidden, near, option, tag};
use crate::check::{Construct, ConstructId};
use crate::plan::Lowering;
use crate::plan::access::Level;
use crate::plan::captures::Captures;
use crate::plan::claims::{Cause, Claims};
use crate::plan::races::Obstacle;

/// The most of an expression that a warning quotes.
const MOST_QUOTED: usize = 60;

fn name(what: &str, captures: &Captures, capture: usize) -> Ident {
    hidden(format_args!("{what}_{}_{capture}", captures.construct.id.0))
}

pub(super) fn ledger(captures: &Captures, capture: usize) -> Ident {
    name("ledger", captures, capture)
}

/// What stands for the type of a capture's elements, without borrowing them.
pub(super) fn element_type(captures: &Captures, capture: usize) -> Ident {
    name("element", captures, capture)
}

/// A `parallel for`'s actor, or the turn of a block's thread.
fn turn(construct: ConstructId) -> Ident {
    hidden(format_args!("turn_{}", construct.0))
}

fn lanes(Claims { fields, in_league, in_team, .. }: &Claims) -> TokenStream {
    let (fields, scopes) = (fields.len().max(1), usize::from(*in_league) + usize::from(*in_team));
    quote!(__omp::claim::Lanes { fields: #fields, scopes: #scopes })
}

fn checks(claims: &Claims) -> TokenStream {
    let always = if claims.is_once { quote!(__omp::claim::checks::ONCE) } else { quote!(__omp::claim::checks::ALWAYS) };
    match claims.cause {
        Cause::Clause | Cause::Obstacle(_) => always,
        Cause::FailedProof => quote!(__omp::claim::checks::IF_UNPROVED),
        Cause::Promise => {
            quote!(if ::core::cfg!(debug_assertions) { #always } else { __omp::claim::checks::IF_UNPROVED })
        }
    }
}

fn warning(variable: &str, obstacle: Obstacle) -> TokenStream {
    let (Obstacle::Term(cause) | Obstacle::Control(cause)) = obstacle;
    let mut text = cause.text().replace('\n', " ");
    if let Some((end, _)) = text.char_indices().nth(MOST_QUOTED) {
        text.replace_range(end.., " ..");
    }
    let what = if matches!(obstacle, Obstacle::Term(_)) { "the index" } else { "which iterations pass" };
    let note = format!(
        "no proof can follow {what} `{text}`, so each access to `{variable}` is checked for a race as it runs; \
         if that is meant, add `ompx_checked({variable})` to the directive"
    );
    unproved(&note, cause.span())
}

/// Stable Rust lets a macro warn only by way of a deprecation.
pub(super) fn unproved(note: &str, span: Span) -> TokenStream {
    let used = Ident::new("UnprovedWrite", span);
    quote!({ #[deprecated(note = #note)] struct #used; let _ = #used; };)
}

impl<'a> Emitter<'a> {
    /// Measures the rows of a capture, where a launch can still read them. `source` is its place.
    pub(super) fn widths(captures: &Captures, capture: usize, source: &TokenStream) -> Option<TokenStream> {
        let (Claims { levels, .. }, widths) =
            (captures.all[capture].claims.as_ref()?, name("widths", captures, capture));
        let span = near(captures.all[capture].place.span());
        Some(match (levels, captures.rank(capture)) {
            (1, _) | (_, Some(_)) => quote!(let #widths = [0; #levels];),
            _ => quote_spanned!(span=> let #widths = __omp::window(&#source).omp_widths::<#levels>();),
        })
    }

    /// Declares the ledgers. It follows the proofs of [`separation`](Symbols::separation).
    pub(super) fn ledgers(captures: &Captures, is_from_host: bool) -> TokenStream {
        let declare = |(index, claims @ Claims { cause, levels, fields, .. }): (usize, &Claims)| {
            let (place, handle) = (&captures.all[index].place, handle(captures, index));
            let [ledger, memory, widths] = ["ledger", "memory", "widths"].map(|what| name(what, captures, index));
            let ([launch, team], text, span) = (["launch", "team"].map(hidden), place.to_string(), near(place.span()));
            let widths =
                if captures.level == Level::Team { quote!(#handle.omp_widths::<#levels>()) } else { quote!(#widths) };
            let overlap = match cause {
                _ if fields.is_empty() => quote!(false),
                Cause::Promise => {
                    quote!(::core::cfg!(debug_assertions) & (&#handle.omp_element_type::<#levels>()).omp_has_deref())
                }
                _ => quote!((&#handle.omp_element_type::<#levels>()).omp_has_deref()),
            };
            let (checks, lanes, is_proved) = (checks(claims), lanes(claims), Symbols(captures).is_proved(index));
            let (bytes, tag) = (quote!(#ledger.bytes(&#handle, #lanes, #is_proved)), tag());
            let zeroed = match (captures.level, is_from_host) {
                (Level::Team, _) => quote!(#team.zeroed(#tag, #bytes)),
                (_, true) => quote!(#launch.zeroed(#bytes, #text)),
                (_, false) => quote!(#launch.zeroed(#bytes, #text).await),
            };
            let warning = if let Cause::Obstacle(obstacle) = cause { Some(warning(&text, *obstacle)) } else { None };
            quote_spanned! {span=>
                #warning
                let #ledger = __omp::claim::Ledger::<#levels, { #checks }>::new(#widths, #overlap);
                let #memory = #zeroed;
                let #ledger = unsafe { #ledger.keep_in(&#memory) };
            }
        };
        captures.claims().map(declare).collect()
    }

    /// Declares, in the body, the league's actor, and what a conflict says of each variable's accesses.
    pub(super) fn claimants(captures: &Captures) -> TokenStream {
        let declare = |(index, claims): (usize, &Claims)| {
            let lines = claims.accesses.iter().map(|&number| {
                let access = &captures.analysis.accesses[number];
                let start = format!("\n`{}` at ", access.text().replace('\n', " "));
                quote_spanned!(access.place.span()=> #start, ::core::file!(), ":", ::core::line!())
            });
            let (text, variable) = (name("text", captures, index), captures.all[index].place.to_string());
            // A block that borrowed the iteration instead would pin the body's other parameters in memory.
            let (actor, iteration) = (name("actor", captures, index), iteration(captures.construct));
            let actor =
                claims.in_league.then(|| quote!(let #actor = __omp::claim::Actor::in_league(#iteration.number);));
            let (element, handle, levels) = (element_type(captures, index), handle(captures, index), claims.levels);
            let element =
                (!claims.fields.is_empty()).then(|| quote!(let #element = #handle.omp_element_type::<#levels>();));
            quote!(let #text = ::core::concat!(#variable #(, #lines)*); #actor #element)
        };
        captures.claims().map(declare).collect()
    }

    /// What an access claims its elements with. It must stand in an `unsafe` block.
    pub(super) fn claim(&self, captures: &Captures, number: usize) -> Option<TokenStream> {
        let ((claims, position), capture) = (captures.claim_of(number)?, captures.served[number].capture?);
        let access = &captures.analysis.accesses[number];
        let (concurrency, actor) = (&access.context.concurrency, name("actor", captures, capture));
        let league = option(claims.in_league.then(|| quote!(#actor)));
        let team = option(concurrency.team.as_ref().map(|team| {
            let turn = turn(team.construct);
            if self.model[team.construct].nest.is_some() { quote!(#turn) } else { quote!(#turn.actor()) }
        }));
        let field = claims.fields.iter().position(|field| Some(field) == access.field().as_ref()).unwrap_or(0);
        let protection = claims.protections.iter().position(|it| *it == concurrency.protection).unwrap_or(0) as u32;
        let ([ledger, text], lanes) = (["ledger", "text"].map(|what| name(what, captures, capture)), lanes(claims));
        let position = u16::try_from(position).unwrap_or(u16::MAX);
        Some(quote! {
            #ledger.claim(
                #lanes, [#league, #team], __omp::claim::Use { number: #position, field: #field, protection: #protection }, #text
            )
        })
    }

    /// The captures of a launch's parallel constructs.
    pub(super) fn teams_captures(&self, launch: &Construct) -> impl Iterator<Item = &'a Captures<'a>> + use<'a> {
        let lowerings = &self.plan.lowerings;
        self.model.constructs_in(launch).iter().filter_map(|inner| match lowerings.get(&inner.id) {
            Some(Lowering::Parallel(parallel)) => Some(&parallel.captures),
            _ => None,
        })
    }

    /// Tells the trace if a team in `construct` checks variables of its own, which a device cannot.
    pub(super) fn note_teams_checks(&self, construct: &Construct) -> Option<TokenStream> {
        let (mut claims, launch) = (self.teams_captures(construct).flat_map(Captures::claims), hidden("launch"));
        claims.any(|(_, claims)| claims.are_certain()).then(|| quote!(#launch.note_checks();))
    }

    /// Declares a team's clock, if its threads make claims.
    pub(super) fn clock(&self, league: &'a Captures<'a>) -> Option<TokenStream> {
        let mut claims = self.teams_captures(league.construct).chain([league]).flat_map(Captures::claims);
        let clock = hidden("clock");
        let declare = || quote!(let #clock = <__omp::claim::Clock as ::core::default::Default>::default(););
        claims.any(|(_, claims)| claims.in_team).then(declare)
    }

    /// The ledgers in which the threads of a team's construct make claims.
    fn ledgers_of(&self, construct: ConstructId) -> Vec<Ident> {
        let Some(Lowering::Parallel(parallel)) = self.plan.lowerings.get(&construct) else { return Vec::new() };
        let league = self.kernels.iter().copied().filter(|it| it.level == Level::League);
        let of = |captures: &'a Captures<'a>| {
            let is_here = move |&number: &usize| {
                captures.analysis.accesses[number]
                    .context
                    .concurrency
                    .team
                    .as_ref()
                    .is_some_and(|it| it.construct == construct)
            };
            let used = captures.claims().filter(move |(_, claims)| claims.accesses.iter().any(is_here));
            used.map(|(index, _)| ledger(captures, index))
        };
        league.chain([&parallel.captures]).flat_map(of).collect()
    }

    /// Makes actors of a construct's threads: what precedes the construct, and what each thread starts with.
    pub(super) fn actors(&self, construct: &Construct) -> Option<[TokenStream; 2]> {
        let ledgers = Some(self.ledgers_of(construct.id)).filter(|all| !all.is_empty())?;
        let [clock, since, team, space, thread, threads] =
            ["clock", "since", "team", "space", "thread", "threads"].map(hidden);
        let (turn, iteration, tag) = (turn(construct.id), iteration(construct), tag());
        let (count, actor) = match construct.nest {
            Some(_) => (quote!(__omp::Space::len(&#space)), quote!(Actor::after(#since, #iteration.number))),
            None => (quote!(#threads), quote!(Turn::new(#since, #thread))),
        };
        Some([
            quote!(let #since = #clock.start(#team, #tag, #(#ledgers.is_on())|*, #count);),
            quote!(let #turn = __omp::claim::#actor;),
        ])
    }

    /// What follows a barrier of this block.
    pub(super) fn next_turn(&self, block: ConstructId) -> Option<TokenStream> {
        let (turn, clock) = (turn(block), hidden("clock"));
        (!self.ledgers_of(block).is_empty()).then(|| quote!(#turn.pass_barrier(&#clock);))
    }
}
