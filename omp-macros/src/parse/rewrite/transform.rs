//! The loop transformations: `tile`, `unroll`, `interchange` and `reverse`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parse;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprForLoop, LitInt, Result, parse_quote_spanned};

use super::nest::{Adapter, Names, Prelude, Range, as_statement, bare, early_exit, inner_loop, literal};
use super::written::{Kind, Transformation, Written};
use super::{Stack, collapse};
use crate::emit::tokens::near;

/// What a transformation does.
enum Change {
    /// With a size for each loop. `unroll partial` under another directive is this too.
    Tile(Vec<Expr>),
    /// For each new loop, the depth of the old one.
    Interchange(Vec<usize>),
    /// With whether another directive stands on the loop that it makes.
    Reverse(bool),
    /// Unrolling changes nothing that a program can tell, and is left to the compiler.
    None,
}

/// Applies the transformations in a stack, and those on the inner loops that belong to it.
pub(super) fn all(stack: &mut Stack, prelude: &mut Prelude) -> Result<()> {
    let is_transformation = |it: &Written| matches!(it.kind, Kind::Transformation(_));
    let first = stack.directives.iter().position(is_transformation).unwrap_or(stack.directives.len());
    let own = stack.directives.split_off(first);
    let (own, misplaced): (Vec<_>, Vec<_>) = own.into_iter().partition(is_transformation);
    if !misplaced.is_empty() {
        stack.directives.extend(misplaced);
        return Err(own[0].error("stands below the loop's other directives, which apply to what it makes"));
    }
    while let Expr::Group(group) = &stack.subject {
        stack.subject = (*group.expr).clone();
    }
    let Expr::ForLoop(each) = &mut stack.subject else {
        return own.first().map_or(Ok(()), |first| Err(first.error("stands on a `for` loop")));
    };
    let shared = stack.directives.last().filter(|it| (!own.is_empty() || collapse::depth(it) > 1) && it.is_loop());
    let counters = shared.iter().flat_map(|it| collapse::results(it)).collect();
    Transformer { prelude, results: counters }.nest(each, &own, shared.map_or(0, collapse::depth))
}

struct Transformer<'p, 'n> {
    prelude: &'p mut Prelude<'n>,
    /// The variables in which the directive on the nest leaves a last value.
    results: Vec<syn::Ident>,
}

impl Transformer<'_, '_> {
    /// The directives around these take the `wanted` outer loops of what they make.
    fn nest(&mut self, each: &mut ExprForLoop, directives: &[Written], mut wanted: usize) -> Result<()> {
        let mut changes = Vec::new();
        for directive in directives {
            let change = Change::new(directive, wanted > 0)?;
            wanted = match &change {
                Change::Tile(sizes) => wanted.saturating_sub(sizes.len()).max(sizes.len()),
                Change::Interchange(order) => wanted.max(order.len()),
                Change::Reverse(_) | Change::None => wanted.max(1),
            };
            changes.push((directive, change));
        }
        self.prelude.varying.extend(Names::declared_by(&each.pat));
        if wanted > 1 {
            self.prelude.varying.extend(collapse::declared_in(&each.body.stmts));
            if let Some((_, inner)) = inner_loop(&mut each.body.stmts) {
                let own: Vec<_> = inner.attrs.iter().filter_map(Written::of_attribute).collect();
                inner.attrs.retain(|it| Written::of_attribute(it).is_none());
                self.nest(inner, &own, wanted - 1)?;
            }
        }
        changes.into_iter().rev().try_for_each(|(directive, change)| match change {
            Change::Tile(sizes) => self
                .perfect(directive, each, sizes.len())
                .and_then(|loops| tile(directive, loops, &sizes, self.prelude).map(|loops| join(loops, each))),
            Change::Interchange(order) => self.perfect(directive, each, order.len()).map(|loops| {
                join(interchange(&loops, &order), each);
            }),
            Change::Reverse(is_taken) => {
                self.refuse_results(directive, each).map(|()| reverse(each, is_taken, self.prelude))
            }
            Change::None => Ok(()),
        })
    }

    fn refuse_results(&self, directive: &Written, each: &ExprForLoop) -> Result<()> {
        let counters = Names::declared_by(&each.pat);
        self.results.iter().find(|it| counters.has(it)).map_or(Ok(()), |counter| {
            let word = directive.first_word();
            let advice = "assign it to another variable in the body, and list that";
            Err(Error::new(counter.span(), format!("`{word}` replaces the loop that `{counter}` counts; {advice}")))
        })
    }

    /// The first `depth` loops, if they are a rectangle with nothing between them.
    fn perfect(&self, directive: &Written, each: &ExprForLoop, depth: usize) -> Result<Vec<ExprForLoop>> {
        let (mut loops, mut counters) = (Vec::<ExprForLoop>::new(), Names::default());
        let mut each = each.clone();
        loop {
            if counters.occur_in(&each.expr) {
                let message = format!("under `{}` a range cannot depend on an outer loop", directive.first_word());
                return Err(Error::new_spanned(each.expr, message));
            }
            self.refuse_results(directive, &each)?;
            counters.extend(Names::declared_by(&each.pat));
            if loops.len() + 1 == depth {
                break;
            }
            let mut statements = std::mem::take(&mut each.body.stmts);
            let inner = inner_loop(&mut statements).map(|(_, inner)| inner.clone()).filter(|_| statements.len() == 1);
            let inner =
                inner.ok_or_else(|| directive.error(format!("takes {depth} loops with nothing between them")))?;
            loops.push(std::mem::replace(&mut each, inner));
        }
        if let Some(span) = early_exit(&each.body, each.label.as_ref()) {
            let word = directive.first_word();
            return Err(Error::new(span, format!("under `{word}` only `continue` of the innermost loop may jump")));
        }
        loops.push(each);
        Ok(loops)
    }
}

impl Change {
    /// With `is_taken`, another directive stands on the loop that it makes.
    fn new(directive: &Written, is_taken: bool) -> Result<Self> {
        let Kind::Transformation(transformation) = directive.kind else { unreachable!("only those are given") };
        match transformation {
            Transformation::Tile => match directive.clauses(&["sizes"], &[])?.first() {
                Some(sizes) => sizes.list(size).map(Self::Tile),
                None => Err(directive.error("needs `sizes(..)`, with a size for each loop")),
            },
            Transformation::Unroll => match &directive.clauses(&["full", "partial"], &[])?[..] {
                [_, second] => Err(second.error("contradicts an earlier clause")),
                [partial] if partial.name == "partial" => {
                    let factor = partial.arguments.as_ref().map(|_| partial.read(size)).transpose()?;
                    Ok(factor.filter(|_| is_taken).map_or(Self::None, |factor| Self::Tile(vec![factor])))
                }
                _ if is_taken => Err(directive.error("leaves no loop for the directive above; write `unroll partial`")),
                others => others.iter().try_for_each(|full| full.require_bare()).map(|()| Self::None),
            },
            Transformation::Interchange => {
                let Some(clause) = directive.clauses(&["permutation"], &[])?.pop() else {
                    return Ok(Self::Interchange(vec![1, 0]));
                };
                let order = clause.list(|input| input.parse::<LitInt>()?.base10_parse::<usize>())?;
                match order.len() > 1 && (1..=order.len()).all(|depth| order.contains(&depth)) {
                    true => Ok(Self::Interchange(order.iter().map(|depth| depth - 1).collect())),
                    false => Err(clause.error("lists each of two or more loops once, counted from 1")),
                }
            }
            Transformation::Reverse => directive.clauses(&[], &[]).map(|_| Self::Reverse(is_taken)),
        }
    }
}

fn size(input: syn::parse::ParseStream) -> Result<Expr> {
    let size = Expr::parse(input)?;
    match bare(&size) {
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) if literal(expr).is_some() => {}
        other if literal(other) == Some(0) => {}
        _ => return Ok(size),
    }
    Err(Error::new_spanned(size, "this must be positive"))
}

/// Puts each loop into the one before it, and all in place of `old`.
fn join(loops: Vec<ExprForLoop>, old: &mut ExprForLoop) {
    let nested = loops.into_iter().rev().reduce(|inner, mut outer| {
        outer.body.stmts = vec![syn::Stmt::Expr(Expr::ForLoop(inner), None)];
        outer
    });
    *old = nested.expect("there is a loop");
}

fn interchange(loops: &[ExprForLoop], order: &[usize]) -> Vec<ExprForLoop> {
    let moved = |(place, &from): (&ExprForLoop, &usize)| ExprForLoop {
        pat: loops[from].pat.clone(),
        expr: loops[from].expr.clone(),
        ..place.clone()
    };
    loops.iter().zip(order).map(moved).collect()
}

fn reverse(each: &mut ExprForLoop, is_taken: bool, prelude: &mut Prelude) {
    let (span, header) = (near(each.expr.span()), &each.expr);
    // Rust has no `rev` after the steps of an inclusive range, or of one of `i64`.
    if let Some(range) = Range::of(header).filter(|it| it.has_steps() && !is_taken) {
        let (run, number) = (Run::of(range, prelude), prelude.counter("number", each.pat.span()));
        let (numbers, guard, item) =
            (run.numbers(&run.length), run.guard(&quote!(#number)), run.item(&quote!(#number)));
        let (pattern, body) = (&each.pat, as_statement(&each.body));
        each.body = parse_quote_spanned!(span=> { if #guard { let #pattern = #item; #body } });
        (*each.pat, *each.expr) = (parse_quote_spanned!(span=> #number), parse_quote_spanned!(span=> (#numbers).rev()));
        return;
    }
    *each.expr = match bare(header) {
        Expr::Range(_) | Expr::MethodCall(_) => parse_quote_spanned!(span=> (#header).rev()),
        _ => parse_quote_spanned!(span=> (#header).into_iter().rev()),
    };
}

/// The floor loops, and then the tile loops.
///
/// All count from 0 in steps of 1, so that the proof can follow each counter wherever the nest stands. No sum
/// passes the end of a range, which may be that of its type.
fn tile(
    directive: &Written,
    loops: Vec<ExprForLoop>,
    sizes: &[Expr],
    prelude: &mut Prelude,
) -> Result<Vec<ExprForLoop>> {
    let (mut floors, mut tiles, mut guards) = (Vec::<ExprForLoop>::new(), Vec::<ExprForLoop>::new(), Vec::new());
    let (mut patterns, mut values) = (Vec::new(), Vec::new());
    for (each, size) in loops.iter().zip(sizes) {
        let Some(range) = Range::of(&each.expr) else {
            let word = directive.first_word();
            let message = format!("here `{word}` takes a range, as `a..b` or `a..=b`, with any of `rev` and `step_by`");
            return Err(Error::new_spanned(&each.expr, message));
        };
        let (span, size) = (near(size.span()), prelude.bind(size));
        if literal(&size).is_none() && !prelude.varying.occur_in(&size) {
            let check = parse_quote_spanned!(span=> ::core::assert!(#size > 0, "a tile's size must be positive"););
            prelude.statements.push(check);
        }
        let (run, [floor, offset]) =
            (Run::of(range, prelude), ["floor", "offset"].map(|it| prelude.counter(it, each.pat.span())));
        let (length, done) = (&run.length, quote_spanned!(span=> #floor * #size));
        let (for_token, numbers) = (each.for_token, run.numbers(&prelude.bind(run.groups(&size))));
        floors.push(parse_quote_spanned!(span=> #for_token #floor in #numbers {}));
        let left = quote_spanned!(span=> #length - #done);
        tiles.push(match run.is_inclusive {
            true => parse_quote_spanned!(span=> #for_token #offset in 0..=(#size - 1).min(#left) {}),
            false => parse_quote_spanned!(span=> #for_token #offset in 0..(#size).min(#left) {}),
        });
        let number = quote_spanned!(span=> (#done + #offset));
        guards.push(run.guard(&number));
        patterns.push(&each.pat);
        values.push(run.item(&number));
    }
    let (innermost, last) = (loops.last().expect("there is a size"), tiles.last_mut().expect("there is a size"));
    let (span, body) = (near(directive.span()), as_statement(&innermost.body));
    // The tile loops have seen to the guards, but the proof knows them only in this form.
    last.body = parse_quote_spanned!(span=> { if #(#guards)&&* { #(let #patterns = #values;)* #body } });
    last.label.clone_from(&innermost.label);
    floors[0].attrs.clone_from(&loops[0].attrs);
    Ok(floors.into_iter().chain(tiles).collect())
}

/// A range's items by their numbers, in the counter's own type. All of it is arithmetic that the proof follows.
struct Run {
    first: Expr,
    step: Option<Expr>,
    descends: bool,
    /// The number of items, or with `is_inclusive` the number of the last, since the type may not hold one more.
    length: Expr,
    is_inclusive: bool,
    /// For an inclusive range, that it has any.
    has_items: Option<TokenStream>,
}

impl Run {
    fn of(Range { start, end, is_inclusive, adapters }: Range, prelude: &mut Prelude) -> Self {
        let (first, end) = (prelude.bind(start), prelude.bind(end));
        let is_plain_zero = matches!(bare(&first), Expr::Lit(it) if quote!(#it).to_string() == "0");
        let length = match is_plain_zero && !is_inclusive {
            true => end.clone(),
            false => prelude.bind(quote!((#end).max(#first) - #first)),
        };
        let has_items = is_inclusive.then(|| quote!(#first <= #end));
        let mut run = Self { first, step: None, descends: false, length, is_inclusive, has_items };
        for adapter in adapters {
            let length = run.length.clone();
            match adapter {
                Adapter::Rev => {
                    let last = if is_inclusive { quote!(#length) } else { quote!(((#length).max(1) - 1)) };
                    (run.first, run.descends) = (prelude.bind(run.item(&last)), !run.descends);
                }
                Adapter::StepBy(step) => {
                    // A step is a `usize`, whatever the counter is.
                    let step = match literal(&step) {
                        Some(step) => prelude.bind(proc_macro2::Literal::u128_unsuffixed(step)),
                        None => prelude.bind(quote!(if false { #length } else { (#step) as _ })),
                    };
                    run.length = prelude.bind(run.groups(&step));
                    run.step = Some(run.step.map_or(step.clone(), |earlier| prelude.bind(quote!(#earlier * #step))));
                }
            }
        }
        run
    }

    /// The `length` of its groups of `size` items.
    fn groups(&self, size: &Expr) -> TokenStream {
        let (span, length) = (near(size.span()), &self.length);
        match self.is_inclusive {
            true => quote_spanned!(span=> #length / #size),
            // A lint refuses `% 1`.
            false => quote_spanned!(span=> #length / #size + (#length - #length / #size * #size).min(1)),
        }
    }

    /// The range from 0 that has such a length.
    fn numbers(&self, length: &Expr) -> TokenStream {
        if self.is_inclusive { quote!(0..=#length) } else { quote!(0..#length) }
    }

    /// That there is an item with this number.
    fn guard(&self, number: &TokenStream) -> TokenStream {
        let length = &self.length;
        match &self.has_items {
            Some(has_items) => quote!(#has_items && #number <= #length),
            None => quote!(#number < #length),
        }
    }

    fn item(&self, number: &TokenStream) -> TokenStream {
        let (first, step) = (&self.first, self.step.iter());
        let sign = if self.descends { quote!(-) } else { quote!(+) };
        quote!(#first #sign #number #(* #step)*)
    }
}
