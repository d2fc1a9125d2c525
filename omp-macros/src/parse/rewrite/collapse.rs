//! Makes a rectangle of the loops that `collapse` joins.
//!
//! A triangle becomes the rectangle around it, whose other points do nothing. A statement between two loops runs
//! with the first item of the inner one. Where neither would give the serial result, or the rectangle could be far
//! too large, fewer loops are joined, and each iteration runs the others in order.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Error, Expr, ExprForLoop, Ident, Pat, Result, Stmt, UnOp, parse_quote};

use super::changes::Changes;
use super::nest::{Adapter, Names, Prelude, Range, as_statement, bare, early_exit, inner_loop, literal};
use super::written::Written;
use crate::emit::tokens::{near, runtime};
use crate::parse::words::{has_word, identifiers};

/// How many loops a directive stands on.
pub(super) fn depth(directive: &Written) -> usize {
    let count = directive.arguments("collapse").next().and_then(|it| syn::parse2(it.stream()).ok());
    count.and_then(|it| literal(&it)?.try_into().ok()).unwrap_or(1)
}

/// The variables to which it gives their values in the last iteration.
pub(super) fn results(directive: &Written) -> Vec<Ident> {
    [listed(directive, "lastprivate"), listed(directive, "linear")].concat()
}

fn listed(directive: &Written, clause: &str) -> Vec<Ident> {
    let is_colon = |it: &TokenTree| matches!(it, TokenTree::Punct(mark) if mark.as_char() == ':');
    let of_clause = |arguments: &proc_macro2::Group| {
        let tokens: Vec<_> = arguments.stream().into_iter().collect();
        match tokens.iter().position(is_colon) {
            // It takes the value of the last iteration that assigns, whichever that is.
            Some(_) if clause == "lastprivate" => Vec::new(),
            step => identifiers(tokens[..step.unwrap_or(tokens.len())].iter().cloned().collect()),
        }
    };
    directive.arguments(clause).flat_map(of_clause).collect()
}

/// The names that the `let`s among these declare.
pub(super) fn declared_in(statements: &[Stmt]) -> Names {
    let mut names = Names::default();
    for statement in statements {
        if let Stmt::Local(local) = statement {
            names.extend(Names::declared_by(&local.pat));
        }
    }
    names
}

pub(super) fn make_rectangular(directive: &mut Written, each: &mut ExprForLoop, prelude: &mut Prelude) -> Result<()> {
    let depth = depth(directive);
    // The later stages report a nest with too few loops.
    let Some(nest) = Nest::of(each, depth).filter(|nest| !nest.is_plain() && directive.is_loop()) else {
        return Ok(());
    };
    directive.set_arguments("collapse", quote!(1));
    if let Some(word) = numbering_clause(directive, &nest) {
        let needs = "only where the collapsed loops are a rectangle with just `let`s between them";
        return Err(Error::new(word.span(), format!("this counts iterations {needs}; collapse fewer loops")));
    } else if let results @ [_, ..] = &results(directive)[..] {
        return nest.end_at_last_iteration(each, results, prelude);
    } else if directive.leaves() == ["simd"] {
        // One thread runs it all.
        return Ok(());
    }
    for joined in (2..=depth).rev() {
        let (nest, earlier) = (Nest::of(each, joined).expect("it has more loops"), prelude.statements.len());
        if let Some(rectangle) = if nest.is_plain() { Some(each.clone()) } else { nest.rectangle(prelude) } {
            *each = rectangle;
            directive.set_arguments("collapse", proc_macro2::Literal::usize_unsuffixed(joined));
            break;
        }
        prelude.statements.truncate(earlier);
    }
    Ok(())
}

/// Something in a clause that needs the number of each iteration among all.
fn numbering_clause(directive: &Written, nest: &Nest) -> Option<Ident> {
    let scans = directive.arguments("reduction").flat_map(|it| identifiers(it.stream()).into_iter().next());
    let linear = listed(directive, "linear").into_iter().filter(|it| nest.depth_of(it).is_none());
    scans.filter(|first| first == "inscan").chain(linear).next()
}

/// Outermost first. Only the last has its body.
struct Nest(Vec<Level>);

struct Level {
    each: ExprForLoop,
    /// The statements around the next loop.
    before: Vec<Stmt>,
    after: Vec<Stmt>,
}

/// One of the rectangle's loops.
struct Side {
    /// The user's pattern, and the variable that it is bound to.
    counter: (Pat, Ident),
    range: Range,
    /// That the user's own range has the counter's value.
    guards: Vec<TokenStream>,
    /// 1 if it has items, and so have the sides that it follows; or else 0.
    has_items: Expr,
}

impl Level {
    fn statements(&self) -> impl Iterator<Item = &Stmt> {
        self.before.iter().chain(&self.after)
    }

    /// The statements that must run once.
    fn effects(&self) -> impl Iterator<Item = &Stmt> {
        self.before.iter().filter(|it| !matches!(it, Stmt::Local(_))).chain(&self.after)
    }
}

impl Nest {
    fn of(each: &ExprForLoop, depth: usize) -> Option<Self> {
        let mut levels = Vec::new();
        let mut each = (depth > 1).then(|| each.clone())?;
        while levels.len() + 1 < depth {
            let mut before = std::mem::take(&mut each.body.stmts);
            let (at, inner) = inner_loop(&mut before).map(|(at, inner)| (at, inner.clone()))?;
            let after = before.drain(at..).skip(1).collect();
            levels.push(Level { each: std::mem::replace(&mut each, inner), before, after });
        }
        levels.push(Level { each, before: Vec::new(), after: Vec::new() });
        Some(Self(levels))
    }

    fn innermost(&self) -> &ExprForLoop {
        &self.0.last().expect("there is a loop").each
    }

    fn depth_of(&self, counter: &Ident) -> Option<usize> {
        self.0.iter().rposition(|it| Names::declared_by(&it.each.pat).has(counter))
    }

    /// What the loops above this depth declare: their counters, and their `let`s.
    fn declared_above(&self, depth: usize) -> [Names; 2] {
        let [mut counters, mut lets] = <[Names; 2]>::default();
        for level in &self.0[..depth] {
            counters.extend(Names::declared_by(&level.each.pat));
            lets.extend(declared_in(&level.before));
        }
        [counters, lets]
    }

    fn varies(&self, depth: usize, code: impl ToTokens) -> bool {
        self.declared_above(depth).iter().any(|names| names.occur_in(&code))
    }

    fn is_rectangular(&self) -> bool {
        self.0.iter().enumerate().all(|(depth, level)| !self.varies(depth, &level.each.expr))
    }

    fn is_perfect(&self) -> bool {
        self.0.iter().all(|level| level.effects().next().is_none())
    }

    /// Whether the later stages take it as it is.
    fn is_plain(&self) -> bool {
        self.is_rectangular() && self.is_perfect()
    }

    /// Whether the statements between the loops can run beside the inner iterations, and the `let`s in each of them.
    fn are_parts_independent(&self) -> bool {
        let lets = || self.0.iter().flat_map(|it| &it.before).filter(|it| matches!(it, Stmt::Local(_)));
        let headers = self.0[1..].iter().map(|it| Stmt::Expr((*it.each.expr).clone(), None)).collect::<Vec<_>>();
        let mut parts: Vec<Vec<_>> = self.0.iter().map(|level| level.effects().collect()).collect();
        parts.push(lets().chain(&headers).chain(&self.innermost().body.stmts).collect());
        let ([counters, declared], changed) =
            (self.declared_above(self.0.len()), parts.iter().map(|part| Changes::of(part)).collect::<Vec<_>>());
        let is_apart = |(own, changes): (usize, &Changes)| {
            let mut others = parts.iter().enumerate().filter(|&(other, _)| other != own).flat_map(|(_, part)| part);
            let receivers = changes.receivers.without(&counters);
            !changes.assigned.meet(&declared)
                && !changes.assigned.meet(&counters)
                && !receivers.meet(&declared)
                && !others.any(|it| changes.assigned.occur_in(it) || receivers.occur_in(it))
        };
        let may_jump = |it: &Stmt| {
            has_word(it.to_token_stream(), &["break", "continue", "return"])
                || it.to_token_stream().to_string().contains('?')
        };
        changed.iter().enumerate().all(is_apart)
            && !self.0.iter().flat_map(Level::statements).any(|it| matches!(it, Stmt::Item(_)) || may_jump(it))
    }

    fn rectangle(&self, prelude: &mut Prelude) -> Option<ExprForLoop> {
        let ExprForLoop { body, label, .. } = self.innermost();
        if !self.are_parts_independent() || early_exit(body, label.as_ref()).is_some() {
            return None;
        }
        let mut sides = Vec::<Option<Side>>::new();
        for depth in 0..self.0.len() {
            let side = self.side(depth, &sides, prelude);
            // Only the outermost loop can stay as it is, since all else moves into the innermost.
            sides.push((side.is_some() || depth == 0).then_some(side)?);
        }
        let first_effect = self.0.iter().position(|level| level.effects().next().is_some()).unwrap_or(usize::MAX);
        for side in sides.iter_mut().skip(first_effect.saturating_add(1)).flatten() {
            side.keep_one_item(prelude);
        }
        let mut body = as_statement(body);
        for (depth, Level { before, after, .. }) in self.0.iter().enumerate().rev() {
            let firsts: Vec<_> = sides[depth + 1..].iter().flatten().map(Side::is_first).collect();
            let once =
                |statements: &[Stmt]| (!statements.is_empty()).then(|| quote!(if #(#firsts)&&* { #(#statements)*; }));
            let before = before.chunk_by(|a, b| !matches!(a, Stmt::Local(_)) && !matches!(b, Stmt::Local(_)));
            let before =
                before.map(|run| if let [local @ Stmt::Local(_)] = run { Some(quote!(#local)) } else { once(run) });
            let (after, side) = (once(after), sides[depth].as_ref());
            let counter = side.map(|Side { counter: (pattern, name), .. }| quote!(let #pattern = #name;));
            body = quote!(#counter #(#before)* #after #body);
            if let Some(guards @ [_, ..]) = side.map(|it| &it.guards[..]) {
                body = quote_spanned!(near(self.0[depth].each.for_token.span)=> if #(#guards)&&* { #body });
            }
        }
        for (Level { each, .. }, side) in self.0.iter().zip(&sides).rev() {
            let mut each = ExprForLoop { body: parse_quote!({ #body }), ..each.clone() };
            if let Some(Side { counter: (_, name), range, .. }) = side {
                (*each.pat, *each.expr) = (parse_quote!(#name), range.header());
            }
            body = each.into_token_stream();
        }
        Some(parse_quote!(#body))
    }

    /// `None` unless the loop has a range without steps, of which at most one end follows an outer counter.
    fn side(&self, depth: usize, outer: &[Option<Side>], prelude: &mut Prelude) -> Option<Side> {
        let each = &self.0[depth].each;
        let mut range = Range::of(&each.expr).filter(|it| !it.has_steps())?;
        let (name, mut guards, mut is_reached) = (prelude.counter("counter", each.pat.span()), Vec::new(), None);
        let compare = if range.is_inclusive { quote!(<=) } else { quote!(<) };
        if self.varies(depth, &range.start) && self.varies(depth, &range.end) {
            return None;
        }
        for (bound, is_start) in [(&mut range.start, true), (&mut range.end, false)] {
            if !self.varies(depth, &*bound) {
                *bound = prelude.bind(&*bound);
                continue;
            }
            let (counter, formula) = self.monotone(bound, depth, prelude)?;
            let followed = self.0[..depth].iter().rposition(|it| Names::declared_by(&it.each.pat).has(&counter))?;
            let followed = outer[followed].as_ref()?;
            let within = formula(followed.counter.1.to_token_stream());
            guards.push(if is_start { quote!(#within <= #name) } else { quote!(#name #compare #within) });
            let [first, last] = followed.corners().map(|corner| followed.without_overflow(formula(corner)));
            *bound = prelude.bind(if is_start { quote!((#first).min(#last)) } else { quote!((#first).max(#last)) });
            is_reached = Some(followed.has_items.clone());
        }
        let (own, is_reached) = (range.has_items(), is_reached.iter());
        let has_items = parse_quote!((#own #(* #is_reached)*));
        Some(Side { counter: ((*each.pat).clone(), name), range, guards, has_items })
    }

    /// The counter that occurs once in `bound`, and the bound as a function of that. Its other parts are bound.
    fn monotone(&self, bound: &Expr, depth: usize, prelude: &mut Prelude) -> Option<(Ident, Formula)> {
        match bare(bound) {
            Expr::Path(it) => {
                let name = it.path.get_ident().filter(|name| !self.declared_above(depth)[1].has(name))?;
                Some((name.clone(), Box::new(|value| value)))
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(minus), expr, .. }) => {
                let ((name, inner), minus) = (self.monotone(expr, depth, prelude)?, *minus);
                let formula = move |value| {
                    let inner = inner(value);
                    quote!((#minus #inner))
                };
                Some((name, Box::new(formula)))
            }
            &Expr::Binary(syn::ExprBinary { ref left, op, ref right, .. }) => {
                let is_left = match (op, self.varies(depth, left), self.varies(depth, right)) {
                    (BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_), true, false) => true,
                    (BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_), false, true) => false,
                    _ => return None,
                };
                let (varying, fixed) = if is_left { (left, right) } else { (right, left) };
                let ((name, inner), fixed) = (self.monotone(varying, depth, prelude)?, prelude.bind_operands(fixed));
                let formula = move |value| match (inner(value), is_left) {
                    (inner, true) => quote!((#inner #op #fixed)),
                    (inner, false) => quote!((#fixed #op #inner)),
                };
                Some((name, Box::new(formula)))
            }
            _ => None,
        }
    }

    /// For `lastprivate` where only the outer loop is shared out: that must end with the last item that has any
    /// inner iteration, and hand on the values that the counters would have after the serial loops.
    ///
    /// A run through the headers alone finds both.
    fn end_at_last_iteration(&self, each: &mut ExprForLoop, results: &[Ident], prelude: &mut Prelude) -> Result<()> {
        let (counters, others): (Vec<_>, Vec<_>) = results.iter().partition(|it| self.depth_of(it).is_some());
        let is_cut = !others.is_empty() && !self.is_rectangular();
        if !is_cut && counters.iter().all(|it| self.depth_of(it) == Some(0)) {
            return Ok(());
        }
        let [_, lets] = self.declared_above(self.0.len());
        let is_arithmetic = |range: &Range| !lets.occur_in(range.header()) && !range.ends().to_string().contains('[');
        let ranges: Option<Vec<_>> = self.0.iter().map(|it| Range::of(&it.each.expr).filter(is_arithmetic)).collect();
        let Some(ranges) = ranges.filter(|_| !is_cut || self.is_perfect()) else {
            let needs = "ranges that follow from the outer counters alone, and just `let`s between them";
            let message = format!("for its last value these collapsed loops need {needs}; collapse fewer loops");
            return Err(Error::new(others.iter().chain(&counters).next().expect("one is listed").span(), message));
        };
        let (runtime, [rows, number, item]) = (runtime(), ["rows", "number", "item"].map(|it| prelude.name(it)));
        let afters: Vec<_> = counters.iter().map(|_| prelude.name("after")).collect();
        let mut run = quote!(#rows = #number + 1;);
        for (depth, (Level { each: ExprForLoop { pat, expr, .. }, .. }, range)) in
            self.0.iter().zip(&ranges).enumerate().rev()
        {
            let space = range.space();
            let own = counters.iter().zip(&afters).filter(|(it, _)| self.depth_of(it) == Some(depth)).map(|it| it.1);
            let header = match depth {
                0 => quote!((#number, #pat) in (#expr).enumerate()),
                _ if depth + 1 == ranges.len() => quote!(#pat in (#expr).take(1)),
                _ => quote!(#pat in #expr),
            };
            run = quote!(#(#own = #runtime::Progression::after(&#space);)* for #header { #run });
        }
        prelude.statements.push(parse_quote! {
            #[allow(unused)]
            let (#rows, #(#afters,)*) = {
                let mut #rows = 0_usize;
                #(let mut #afters = #runtime::Integer::ZERO;)*
                #run
                (#rows, #(#afters,)*)
            };
        });
        let (pat, expr, body) = (&each.pat, &each.expr, as_statement(&each.body));
        let header = if is_cut { parse_quote!((#expr).take(#rows)) } else { (**expr).clone() };
        each.body = parse_quote!({ #(#counters = #afters;)* let #pat = #item; #body });
        (*each.pat, *each.expr) = (parse_quote!(#item), header);
        Ok(())
    }
}

/// An expression as a function of one of its variables.
type Formula = Box<dyn Fn(TokenStream) -> TokenStream>;

impl Side {
    /// The counter's least and greatest value.
    fn corners(&self) -> [TokenStream; 2] {
        let Range { start, end, is_inclusive, .. } = &self.range;
        [
            quote!(#start),
            if *is_inclusive { quote!(((#end).max(#start))) } else { quote!(((#end).max(#start + 1) - 1)) },
        ]
    }

    /// `value`, but subtracting nothing if there are no items, for then the serial loops would not evaluate it.
    /// Unlike an `if`, that is arithmetic which the proof follows.
    fn without_overflow(&self, value: TokenStream) -> Expr {
        struct Scale<'f>(&'f Expr);
        impl VisitMut for Scale<'_> {
            fn visit_expr_binary_mut(&mut self, binary: &mut syn::ExprBinary) {
                syn::visit_mut::visit_expr_binary_mut(self, binary);
                if let (BinOp::Sub(_), subtrahend, factor) = (binary.op, &binary.right, self.0) {
                    *binary.right = parse_quote!(#subtrahend * #factor);
                }
            }
        }
        let mut value = parse_quote!(#value);
        Scale(&self.has_items).visit_expr_mut(&mut value);
        value
    }

    fn is_first(&self) -> TokenStream {
        let (counter, start) = (&self.counter.1, &self.range.start);
        quote!(#counter == #start)
    }

    /// The statements around an empty loop still run.
    fn keep_one_item(&mut self, prelude: &mut Prelude) {
        let (counter, Range { start, end, is_inclusive, .. }) = (&self.counter.1, &self.range);
        let (guard, longer) = match is_inclusive {
            true => (quote!(#counter <= #end), quote!((#end).max(#start))),
            false => (quote!(#counter < #end), quote!((#end).max(#start + 1))),
        };
        self.guards.insert(0, guard);
        self.range.end = prelude.bind(longer);
    }
}

impl Range {
    /// As 1 or 0.
    fn has_items(&self) -> TokenStream {
        let Self { start, end, .. } = self;
        let past_first =
            if self.is_inclusive { quote!(((#end).min(#start) + 1)) } else { quote!((#end).min(#start + 1)) };
        quote!((#past_first.max(#start) - #start))
    }

    /// As one of the runtime's iteration spaces.
    fn space(&self) -> TokenStream {
        let (runtime, ends) = (runtime(), self.ends());
        self.adapters.iter().fold(quote!(#runtime::count::<false, _>(#ends)), |inner, adapter| match adapter {
            Adapter::Rev => quote!(#runtime::Space::rev(#inner)),
            Adapter::StepBy(step) => quote!(#runtime::Space::step_by(#inner, #step)),
        })
    }
}
